//! `replay --config`: reads a stretch of the input topics. It only fetches: no group is joined, no
//! offset is committed, and no topic is made.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::observer::Observer;
use super::source::{Failure, Partitions};
use crate::catalog::{Catalog, Table, TableSource};
use crate::engine::{Tables, WallClock};
use crate::event::{Event, MILLISECOND, Micros, Rfc3339, StreamId, Text};
use crate::format::{DecodeError, Decoder, Record, Schemas, TableDecoder};
use crate::plan::Plan;
use crate::runtime::{Fetch, Fetched, LogError, PartitionReader, Seek, for_decoding};

const BATCH_RECORDS: usize = 1024;
/// How long the broker or the registry may give nothing. The service would wait for ever.
const PATIENCE: Duration = Duration::from_secs(30);

/// What a backtest needs of Kafka. Calls block.
pub trait Broker {
    type Fetcher: Fetch;

    fn fetcher(&self) -> Result<Self::Fetcher, LogError>;

    /// Each partition's offsets from `start` to its present end. None if there is no such topic.
    fn offsets_from(&self, topic: &str, start: Seek) -> Result<Option<Vec<Range<i64>>>, LogError>;
}

pub struct Topics<F> {
    plan: Arc<Plan>,
    fetcher: F,
    partitions: Vec<Partition<F>>,
    until: Micros,
    /// The wall clock, for `max_future` alone.
    now: fn() -> Micros,
}

struct Partition<F> {
    stretch: Stretch<F>,
    stream: StreamId,
    decoder: Decoder,
    /// Of the events that were not refused.
    greatest: Micros,
}

/// Some offsets of one partition.
struct Stretch<F> {
    reader: PartitionReader,
    /// A fetcher reads a partition at one position, so a topic's second stream needs its own.
    fetcher: Option<F>,
}

impl<F: Fetch> Topics<F> {
    /// Also loads the tables that come from topics, as they stand now.
    pub fn open(
        (broker, schemas): (&impl Broker<Fetcher = F>, Arc<dyn Schemas>),
        now: fn() -> Micros,
        catalog: &Catalog,
        plan: &Arc<Plan>,
        tables: &Tables,
        span: &Range<Micros>,
        observer: &mut dyn Observer,
    ) -> Result<Self, Failure> {
        let mut fetcher = broker.fetcher()?;
        for table in catalog.tables.values() {
            if let TableSource::Topic(topic, _) = &table.source {
                let stretches = stretches(broker, topic, Seek::Earliest, observer)?;
                load_table(table, stretches, &mut fetcher, schemas.clone(), tables, observer)?;
            }
        }
        let mut partitions: Vec<Partition<F>> = Vec::new();
        for (stream, id) in plan.streams.iter().zip((0..).map(StreamId)) {
            let definition = &stream.definition;
            let is_input = stream.read && !definition.fed_by_patterns;
            let Some(topic) = definition.topic.as_ref().filter(|_| is_input) else { continue };
            // Offsets are found by record timestamps, and an event's time may be up to `max_future`
            // later than its record's.
            let start = Seek::Time(span.start.saturating_sub(definition.max_future));
            let is_shared =
                partitions.iter().any(|other| other.stretch.reader.topic() == topic.as_str());
            for mut stretch in stretches(broker, topic, start, observer)? {
                stretch.fetcher = is_shared.then(|| broker.fetcher()).transpose()?;
                let decoder = Decoder::new(definition, id, &stream.projection, schemas.clone())
                    .watching(&stream.census, &stream.projection);
                partitions.push(Partition { stretch, stream: id, decoder, greatest: Micros::MIN });
            }
        }
        Ok(Self { plan: plan.clone(), fetcher, partitions, until: span.end, now })
    }
}

impl<F: Fetch> Partitions for Topics<F> {
    fn streams(&self) -> Vec<StreamId> {
        self.partitions.iter().map(|partition| partition.stream).collect()
    }

    fn read(
        &mut self,
        index: usize,
        observer: &mut dyn Observer,
    ) -> Result<Option<Vec<Event>>, Failure> {
        let Partition { stretch, stream, decoder, greatest } = &mut self.partitions[index];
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
            decoder.follow(*greatest);
            decoder.decode(record, &|event| plan.may_use(event), &mut events)?;
            let newest =
                events[before..].iter().map(|event| event.time).fold(*greatest, Micros::max);
            let Some(time) = Some(newest).filter(|time| clock.refuses(*time, definition)) else {
                *greatest = newest;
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
            stretch.reader.skip_rest();
        }
        Ok(more.then_some(events))
    }

    fn place(&self, index: usize, event: &Event) -> String {
        let reader = &self.partitions[index].stretch.reader;
        place(reader.topic(), reader.partition(), event.origin.offset)
    }
}

/// Each partition of the topic, from `start` to where it ends now.
fn stretches<B: Broker>(
    broker: &B,
    topic: &Text,
    start: Seek,
    observer: &dyn Observer,
) -> Result<Vec<Stretch<B::Fetcher>>, Failure> {
    let ranges =
        broker.offsets_from(topic, start)?.ok_or_else(|| format!("there is no topic `{topic}`"))?;
    let stretches = (0..).zip(ranges).map(|(partition, offsets)| {
        observer.expect_offsets(offsets.end - offsets.start);
        Stretch { reader: PartitionReader::new(topic, partition, offsets), fetcher: None }
    });
    Ok(stretches.collect())
}

fn load_table<F: Fetch>(
    table: &Table,
    stretches: Vec<Stretch<F>>,
    fetcher: &mut F,
    schemas: Arc<dyn Schemas>,
    tables: &Tables,
    observer: &mut dyn Observer,
) -> Result<(), Failure> {
    let mut decoder = TableDecoder::new(table, schemas);
    let mut apply = |record: &Record, _| {
        decoder.decode(record)?.into_iter().for_each(|(key, row)| tables.set(table, key, row));
        Ok(())
    };
    for mut stretch in stretches {
        while stretch.read(fetcher, observer, &mut apply)? {}
    }
    Ok(())
}

/// Takes a record, and whether it is a tombstone.
type Take<'a> = dyn FnMut(&Record, bool) -> Result<(), DecodeError> + 'a;

impl<F: Fetch> Stretch<F> {
    /// Gives the next records to `take`. False if there were none left.
    fn read(
        &mut self,
        shared: &mut F,
        observer: &mut dyn Observer,
        take: &mut Take,
    ) -> Result<bool, Failure> {
        let Self { reader, fetcher } = self;
        if reader.is_done() {
            fetcher.take().as_mut().unwrap_or(shared).stop(reader.topic(), reader.partition());
            return Ok(false);
        }
        let fetcher = fetcher.as_mut().unwrap_or(shared);
        let (topic, partition) = (Text::from(reader.topic()), reader.partition());
        let (start, began) = (reader.position(), Instant::now());
        loop {
            let read = reader.read(fetcher, BATCH_RECORDS, |message| {
                let record = for_decoding(message, partition);
                match patiently(observer, &mut || take(&record, message.value().is_none())) {
                    Ok(None) => {}
                    Ok(Some(cause)) => {
                        observer.unreadable(None, &place(&topic, partition, record.offset), &cause)
                    }
                    Err(outage) => return ControlFlow::Break(LogError::Stop(outage.to_string())),
                }
                ControlFlow::Continue(())
            });
            let cause = match read {
                Ok(_) if reader.position() > start => break,
                Ok(_) => "the broker is unreachable, or a transaction is open there".to_owned(),
                Err(LogError::Retry(cause)) => cause,
                Err(lasting) => return Err(lasting.into()),
            };
            if began.elapsed() > PATIENCE {
                let place = place(&topic, partition, start);
                return Err(format!("{place} gave nothing for {PATIENCE:?}: {cause}").into());
            }
            fetcher.wait(100 * MILLISECOND);
        }
        observer.passed_offsets(reader.position() - start);
        Ok(true)
    }
}

fn place(topic: &str, partition: i32, offset: i64) -> String {
    format!("{topic}[{partition}] offset {offset}")
}

/// Waits out a short outage of the registry. Gives the cause if the record is bad.
fn patiently(
    observer: &mut dyn Observer,
    attempt: &mut dyn FnMut() -> Result<(), DecodeError>,
) -> Result<Option<String>, DecodeError> {
    let mut began = None;
    loop {
        match attempt() {
            Ok(()) => return Ok(None),
            Err(DecodeError::Bad { message, .. }) => return Ok(Some(message)),
            Err(outage) if began.get_or_insert_with(Instant::now).elapsed() > PATIENCE => {
                return Err(outage);
            }
            Err(outage) => observer.warn(format!("waiting: {outage}")),
        }
        std::thread::sleep(Duration::from_millis(250));
    }
}
