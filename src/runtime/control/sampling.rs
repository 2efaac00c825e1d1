//! Finds how a topic is partitioned by a group's key, from its newest records.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::catalog::{Catalog, TableSource};
use crate::event::{
    Event, MILLISECOND, Micros, Partitioner, Partitioning, Serializer, StreamId, Text, Value,
};
use crate::format::{DecodeError, Decoder, Schemas};
use crate::plan::{Expr, Group, Plan};
use crate::runtime::log::{Admin, Fetch, Fetched, LogError, Seek};
use crate::runtime::partition_reader::{PartitionReader, for_decoding};
use crate::runtime::versions::seating::Seating;

const RECORDS_A_PARTITION: i64 = 32;
const PARTITIONS_A_TOPIC: u32 = 8;
const MOST_TOPICS: usize = 64;
/// The change waits for the sample, so all of it may take only this many waits.
const MOST_WAITS: usize = 100;
const WAIT: Micros = 10 * MILLISECOND;

#[derive(Default)]
pub struct Sample {
    events: Vec<Event>,
    /// How many offsets the topic has had, by estimate.
    volume: u64,
}

/// One partition of a topic, and the streams that are wanted of it.
struct Probe<'a> {
    reader: PartitionReader,
    streams: &'a [StreamId],
}

/// What can't be read in time is left out.
pub fn sample(
    admin: &mut impl Admin,
    (catalog, plan, streams): (&Catalog, &Plan, BTreeSet<StreamId>),
    partitions: &dyn Fn(&str) -> Option<u32>,
    schemas: &Arc<dyn Schemas>,
) -> BTreeMap<StreamId, Sample> {
    // The client reads a partition at one position, and a table's topic has its own.
    let is_table = |topic: &Text| {
        catalog
            .tables
            .values()
            .any(|it| matches!(&it.source, TableSource::Topic(own, _) if own == topic))
    };
    let mut topics = BTreeMap::<&Text, Vec<StreamId>>::new();
    for id in streams {
        let topic = plan.streams[id.index()].input_topic();
        if let Some(topic) = topic.filter(|it| partitions(it) > Some(1) && !is_table(it)) {
            topics.entry(topic).or_default().push(id);
        }
    }
    let (mut samples, mut probes) = (BTreeMap::<_, Sample>::new(), Vec::new());
    for (topic, streams) in topics.iter().take(MOST_TOPICS) {
        let count = partitions(topic).unwrap_or(0);
        let sampled = count.min(PARTITIONS_A_TOPIC);
        let places = Vec::from_iter((0..sampled as i32).map(|it| ((*topic).clone(), it)));
        let mut find = |seek| admin.offsets(&places, seek);
        let Ok(ranges) = find(Seek::Earliest).and_then(|it| Ok((it, find(Seek::End)?))) else {
            break;
        };
        let volume = ranges.1.iter().sum::<i64>() as u64 * u64::from(count) / u64::from(sampled);
        samples.extend(streams.iter().map(|id| (*id, Sample { events: Vec::new(), volume })));
        for (partition, (earliest, end)) in (0..).zip(ranges.0.into_iter().zip(ranges.1)) {
            let newest = earliest.max(end - RECORDS_A_PARTITION)..end;
            probes.push(Probe { reader: PartitionReader::new(topic, partition, newest), streams });
        }
    }
    let decoder = |id: &StreamId| {
        let stream = &plan.streams[id.index()];
        (*id, Decoder::new(&stream.definition, *id, &stream.projection, schemas.clone()))
    };
    let mut decoders = BTreeMap::from_iter(samples.keys().map(decoder));
    for _ in 0..MOST_WAITS {
        probes.retain_mut(|probe| probe.read(admin, &mut decoders, &mut samples));
        if probes.is_empty() {
            break;
        }
        admin.wait(WAIT);
    }
    probes.iter().for_each(|it| admin.stop(it.reader.topic(), it.reader.partition()));
    samples
}

impl Probe<'_> {
    /// Returns whether more may come.
    fn read(
        &mut self,
        log: &mut impl Fetch,
        decoders: &mut BTreeMap<StreamId, Decoder>,
        samples: &mut BTreeMap<StreamId, Sample>,
    ) -> bool {
        if self.reader.is_done() {
            return false;
        }
        let partition = self.reader.partition();
        let read = self.reader.read(log, RECORDS_A_PARTITION as usize, |record| {
            for id in self.streams.iter().filter(|_| record.value().is_some()) {
                let Some((decoder, sample)) = decoders.get_mut(id).zip(samples.get_mut(id)) else {
                    continue;
                };
                let decoded = decoder.decode(
                    &for_decoding(record, partition),
                    &|_| false,
                    &mut sample.events,
                );
                if let Err(DecodeError::Unavailable(why)) = decoded {
                    return ControlFlow::Break(LogError::Retry(why));
                }
            }
            ControlFlow::Continue(())
        });
        let goes_on = matches!(read, Ok(_) | Err(LogError::Retry(_))) && !self.reader.is_done();
        if !goes_on {
            log.stop(self.reader.topic(), partition);
        }
        goes_on
    }
}

/// The partitioning that keeps the most of the group's events in the tasks that read them. If no event
/// tells, it is the commonest: the key as text, by Java's partitioner.
pub fn infer_partitioning(
    group: &Group,
    samples: &BTreeMap<StreamId, Sample>,
    (plan, seating): (&Plan, &Seating),
    partitions: &dyn Fn(&str) -> Option<u32>,
) -> Option<Partitioning> {
    use Serializer::{Integer, Long, Quoted, Text};
    let (mut best, mut guess, mut has_evidence) = (None::<(u64, Partitioning)>, None, false);
    for route in &group.routes {
        let Some(topic) = plan.streams[route.stream.index()].input_topic() else { continue };
        let Some(partitions) = partitions(topic).filter(|count| *count > 1) else { continue };
        let (partitioner, readers) = (Partitioner::Murmur2, seating.readers(topic));
        let usual = Partitioning { partitioner, serializer: Text, part: None, partitions, readers };
        if matches!(&route.key[..], [only] if matches!(only.expr, Expr::Field(_))) {
            guess.get_or_insert(usual);
        }
        let Some(sample) = samples.get(&route.stream) else { continue };
        for (number, part) in (0..u8::MAX).zip(&route.key) {
            let keys =
                sample.events.iter().map(|it| (part.expr.value(it), it.origin.partition as u32));
            let keys: Vec<(Value, u32)> = keys.filter(|(key, _)| !key.is_null()).collect();
            has_evidence |= !keys.is_empty();
            for partitioner in [Partitioner::Murmur2, Partitioner::Crc32] {
                for serializer in [Text, Quoted, Long, Integer] {
                    let tried = Partitioning { partitioner, serializer, ..usual };
                    let hits = keys.iter().filter(|(key, at)| tried.partition_of(key) == Some(*at));
                    let (hits, all) = (hits.count() as u64, keys.len().max(1) as u64);
                    // Chance alone puts one key in `partitions` right. This asks for a third of the rest.
                    let count = u64::from(partitions);
                    let is_shown = 3 * hits * count >= all * (count + 2);
                    let kept = sample.volume.saturating_mul(hits) / all;
                    if is_shown && best.is_none_or(|(most, _)| kept > most) {
                        let part = (route.key.len() > 1).then_some(number);
                        best = Some((kept, Partitioning { part, ..tried }));
                    }
                }
            }
        }
    }
    if has_evidence { best.map(|(_, partitioning)| partitioning) } else { guess }
}
