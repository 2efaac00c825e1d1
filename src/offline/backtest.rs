//! `replay --config`: reads a stretch of the input topics. It only fetches: no group is joined, no
//! offset is committed, and no topic is made.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::observer::Observer;
use super::source::{Failure, Partitions};
use crate::catalog::{Catalog, Table, TableSource};
use crate::engine::{Tables, WallClock};
use crate::event::{Event, Micros, Rfc3339, StreamId, Text};
use crate::format::{DecodeError, Decoder, Headers, Record, Schemas, TableDecoder};
use crate::kafka::{Cluster, Fetcher, Message};
use crate::plan::Plan;
use crate::runtime::Seek;

const BATCH_RECORDS: usize = 1024;
/// How long the broker or the registry may give nothing. The service would wait for ever.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Topics {
    plan: Arc<Plan>,
    fetcher: Fetcher,
    partitions: Vec<Partition>,
    until: Micros,
    /// The wall clock, for `max_future` alone.
    now: fn() -> Micros,
}

struct Partition {
    stretch: Stretch,
    stream: StreamId,
    decoder: Decoder,
}

/// Some offsets of one partition.
struct Stretch {
    topic: Text,
    partition: i32,
    unread: Range<i64>,
    /// Its own, where two streams read one topic.
    fetcher: Option<Fetcher>,
    is_started: bool,
}

impl Topics {
    /// Also loads the tables that come from topics, as they stand now.
    pub fn open(
        (cluster, schemas): (&Cluster, Arc<dyn Schemas>),
        now: fn() -> Micros,
        catalog: &Catalog,
        plan: &Arc<Plan>,
        tables: &Tables,
        span: &Range<Micros>,
        observer: &mut dyn Observer,
    ) -> Result<Self, Failure> {
        let mut fetcher = cluster.fetcher()?;
        for table in catalog.tables.values() {
            if let TableSource::Topic(topic, _) = &table.source {
                let stretches = stretches(cluster, topic, Seek::Earliest, observer)?;
                load_table(table, stretches, &mut fetcher, schemas.clone(), tables, observer)?;
            }
        }
        let mut partitions: Vec<Partition> = Vec::new();
        for (stream, id) in plan.streams.iter().zip((0..).map(StreamId)) {
            let definition = &stream.definition;
            let is_input = stream.read && !definition.fed_by_patterns;
            let Some(topic) = definition.topic.as_ref().filter(|_| is_input) else { continue };
            // Offsets are found by record timestamps, which an event's time may be this far past.
            let start = Seek::Time(span.start.saturating_sub(definition.max_future));
            let is_shared = partitions.iter().any(|other| other.stretch.topic == *topic);
            for mut stretch in stretches(cluster, topic, start, observer)? {
                stretch.fetcher = is_shared.then(|| cluster.fetcher()).transpose()?;
                let decoder = Decoder::new(definition, id, &stream.projection, schemas.clone());
                partitions.push(Partition { stretch, stream: id, decoder });
            }
        }
        Ok(Self { plan: plan.clone(), fetcher, partitions, until: span.end, now })
    }
}

impl Partitions for Topics {
    fn streams(&self) -> Vec<StreamId> {
        self.partitions.iter().map(|partition| partition.stream).collect()
    }

    fn read(
        &mut self,
        index: usize,
        observer: &mut dyn Observer,
    ) -> Result<Option<Vec<Event>>, Failure> {
        let Partition { stretch, stream, decoder } = &mut self.partitions[index];
        let (plan, mut events) = (&self.plan, Vec::new());
        let definition = &plan.streams[stream.index()].definition;
        let clock = WallClock::At((self.now)());
        let mut tombstones = 0;
        let more = stretch.read(&mut self.fetcher, observer, &mut |record, is_tombstone| {
            if is_tombstone {
                tombstones += 1;
                return Ok(());
            }
            let before = events.len();
            decoder.decode(record, &|event| plan.may_use(event), &mut events)?;
            let mut times = events[before..].iter().map(|event| event.time);
            let Some(time) = times.find(|time| clock.refuses(*time, definition)) else {
                return Ok(());
            };
            events.truncate(before);
            let cause = format!("{} is more than `max_future` ahead", Rfc3339(time));
            Err(crate::format::Reason::BadTime.because(cause))
        })?;
        observer.tombstones(tombstones);
        decoder.take_warning().into_iter().for_each(|warning| observer.warn(warning));
        // Once the watermark is past the end, whatever else falls inside the span is late.
        let end = self.until.saturating_add(definition.lateness);
        if let Some(last) = events.iter().position(|event| event.time >= end) {
            events.truncate(last);
            stretch.unread.end = stretch.unread.start;
        }
        Ok(more.then_some(events))
    }

    fn place(&self, index: usize, event: &Event) -> String {
        self.partitions[index].stretch.place(event.origin.offset)
    }
}

/// Each partition of the topic, from `start` to where it ends now.
fn stretches(
    cluster: &Cluster,
    topic: &Text,
    start: Seek,
    observer: &dyn Observer,
) -> Result<Vec<Stretch>, Failure> {
    let count = cluster.partitions(topic)?.ok_or_else(|| format!("there is no topic `{topic}`"))?;
    let partitions: Vec<_> = (0..count).map(|partition| (topic.as_str(), partition)).collect();
    let (starts, ends) =
        (cluster.offsets(&partitions, start)?, cluster.offsets(&partitions, Seek::End)?);
    let stretches = (0..).zip(starts).zip(ends).map(|((partition, start), end)| {
        observer.expect_offsets(end - start);
        Stretch {
            topic: topic.clone(),
            partition,
            unread: start..end,
            fetcher: None,
            is_started: false,
        }
    });
    Ok(stretches.collect())
}

fn load_table(
    table: &Table,
    stretches: Vec<Stretch>,
    fetcher: &mut Fetcher,
    schemas: Arc<dyn Schemas>,
    tables: &Tables,
    observer: &mut dyn Observer,
) -> Result<(), Failure> {
    let mut decoder = TableDecoder::new(table, schemas);
    let mut apply = |record: &Record, _| {
        decoder
            .decode(record)?
            .into_iter()
            .for_each(|(key, row)| tables.set(&table.name, key, row));
        Ok(())
    };
    for mut stretch in stretches {
        while stretch.read(fetcher, observer, &mut apply)? {}
    }
    Ok(())
}

/// Takes a record, and whether it is a tombstone.
type Take<'a> = dyn FnMut(&Record, bool) -> Result<(), DecodeError> + 'a;

impl Stretch {
    /// Gives the next records to `take`. False if there were none left.
    fn read(
        &mut self,
        shared: &mut Fetcher,
        observer: &mut dyn Observer,
        take: &mut Take,
    ) -> Result<bool, Failure> {
        let mut own = self.fetcher.take();
        let fetcher = own.as_mut().unwrap_or(shared);
        if self.unread.is_empty() {
            fetcher.stop(&self.topic, self.partition);
            return Ok(false);
        }
        if !std::mem::replace(&mut self.is_started, true) {
            fetcher.start(&self.topic, self.partition, self.unread.start)?;
        }
        let began = Instant::now();
        let position = loop {
            let cause = match fetcher.take(&self.topic, self.partition, BATCH_RECORDS) {
                Ok(batch) if batch.position > self.unread.start => {
                    self.give(batch.records, observer, take)?;
                    break batch.position.min(self.unread.end);
                }
                Ok(_) => "the broker is unreachable, or a transaction is open there".to_owned(),
                Err(error) if error.may_pass() => error.to_string(),
                Err(lasting) => return Err(lasting.into()),
            };
            if began.elapsed() > PATIENCE {
                let place = self.place(self.unread.start);
                return Err(format!("{place} gave nothing for {PATIENCE:?}: {cause}").into());
            }
            fetcher.wait(Duration::from_millis(100));
        };
        observer.passed_offsets(position - self.unread.start);
        self.unread.start = position;
        self.fetcher = own;
        Ok(true)
    }

    fn give(
        &self,
        messages: &[Message],
        observer: &mut dyn Observer,
        take: &mut Take,
    ) -> Result<(), Failure> {
        for message in messages.iter().filter(|message| self.unread.contains(&message.offset())) {
            let record = Record {
                key: message.key(),
                value: message.value().unwrap_or_default(),
                headers: &HeadersOf(message),
                timestamp: message.timestamp(),
                partition: self.partition,
                offset: message.offset(),
            };
            if let Some(cause) =
                patiently(observer, &mut || take(&record, message.value().is_none()))?
            {
                observer.unreadable(None, &self.place(record.offset), &cause);
            }
        }
        Ok(())
    }

    fn place(&self, offset: i64) -> String {
        format!("{}[{}] offset {offset}", self.topic, self.partition)
    }
}

/// Waits out a short outage of the registry. Gives the cause if the record is bad.
fn patiently(
    observer: &mut dyn Observer,
    attempt: &mut dyn FnMut() -> Result<(), DecodeError>,
) -> Result<Option<String>, Failure> {
    let mut began = None;
    loop {
        match attempt() {
            Ok(()) => return Ok(None),
            Err(DecodeError::Bad { message, .. }) => return Ok(Some(message)),
            Err(outage) if began.get_or_insert_with(Instant::now).elapsed() > PATIENCE => {
                return Err(outage.into());
            }
            Err(outage) => observer.warn(format!("waiting: {outage}")),
        }
        std::thread::sleep(Duration::from_millis(250));
    }
}

struct HeadersOf<'a>(&'a Message);

impl Headers for HeadersOf<'_> {
    fn last(&self, name: &str) -> Option<&[u8]> {
        self.0.headers().filter(|(known, _)| *known == name.as_bytes()).last()?.1
    }
}
