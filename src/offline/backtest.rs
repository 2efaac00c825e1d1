//! `replay --config`: reads a stretch of the input topics. It only fetches: no group is joined, no
//! offset is committed, and no topic is made.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::history::{self, Probe};
use super::observer::Observer;
use super::source::{Failure, Partitions};
use super::stretch::{Broker, Stretch, place};
use crate::catalog::{Catalog, Table, TableSource};
use crate::engine::{Tables, WallClock};
use crate::event::{Event, Micros, Rfc3339, StreamId, Text};
use crate::format::{Decoder, Record, Schemas, TableDecoder};
use crate::plan::Plan;
use crate::runtime::{Fetch, Seek};

pub struct Topics<F> {
    plan: Arc<Plan>,
    fetcher: F,
    partitions: Vec<Partition<F>>,
    /// Where the longest of the streams' histories begins.
    pub beginning: Micros,
    /// By stream, the time up to which its events are not read, or may be deleted.
    pub gaps: BTreeMap<Text, Micros>,
    until: Micros,
    /// The wall clock, for `max_future` alone.
    now: fn() -> Micros,
}

struct Partition<F> {
    stretch: Stretch<F>,
    stream: StreamId,
    /// Where its stream's history begins.
    beginning: Micros,
    decoder: Decoder,
    /// Of the events that were not refused.
    greatest: Micros,
}

impl<F: Fetch> Topics<F> {
    /// Reads `span`, and the history that the patterns need before it. Also loads the tables that
    /// come from topics, as they stand now.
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
        let (mut partitions, mut gaps) = (Vec::<Partition<F>>::new(), BTreeMap::new());
        let (needed, mut probe) =
            (history::needed(plan), Probe::new(broker, schemas.clone(), plan)?);
        for (stream, id) in plan.streams.iter().zip((0..).map(StreamId)) {
            let definition = &stream.definition;
            let is_input = stream.read && !definition.fed_by_patterns;
            let Some(topic) = definition.topic.as_ref().filter(|_| is_input) else { continue };
            let beginning = span.start.saturating_sub(needed[id.index()]);
            let deleted = probe.gap(id, now())?.unwrap_or(Micros::MIN);
            gaps.insert(definition.name.clone(), deleted.max(beginning.saturating_sub(1)));
            // Offsets are found by record timestamps, and an event's time may be up to `max_future`
            // later than its record's.
            let start = Seek::Time(beginning.saturating_sub(definition.max_future));
            let is_shared =
                partitions.iter().any(|other| other.stretch.reader.topic() == topic.as_str());
            for mut stretch in stretches(broker, topic, start, observer)? {
                stretch.fetcher = is_shared.then(|| broker.fetcher()).transpose()?;
                let decoder = Decoder::new(definition, id, &stream.projection, schemas.clone())
                    .watching(&stream.census, &stream.projection);
                partitions.push(Partition {
                    stretch,
                    stream: id,
                    beginning,
                    decoder,
                    greatest: Micros::MIN,
                });
            }
        }
        let beginning = partitions.iter().map(|it| it.beginning).fold(span.start, Micros::min);
        Ok(Self { plan: plan.clone(), fetcher, partitions, beginning, gaps, until: span.end, now })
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
        let Partition { stretch, stream, beginning, decoder, greatest } =
            &mut self.partitions[index];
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
        let all = events.len();
        events.retain(|event| event.time >= *beginning);
        observer.decoded(0, (all - events.len()) as u64);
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
        Stretch::new(topic, partition, offsets)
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
