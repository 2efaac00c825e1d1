//! How much history patterns need before their first match, and how much of it the topics hold.

use std::ops::Range;
use std::sync::Arc;

use super::source::Failure;
use super::stretch::{Broker, Stretch};
use crate::event::{Micros, StreamId};
use crate::format::{Decoder, Schemas};
use crate::plan::Plan;
use crate::runtime::Seek;

/// How many offsets before a partition's end are searched for its newest event.
const LAST_OFFSETS: i64 = 64;

/// By stream, the longest history that its readers need, or those of the streams derived from it.
pub fn needed(plan: &Plan) -> Vec<Micros> {
    let (histories, mut needed) = (plan.histories(), vec![0; plan.streams.len()]);
    for (id, pattern) in plan.patterns.iter().enumerate().rev() {
        let downstream = plan.chained(id).iter().map(|stream| needed[stream.index()]);
        let longest = downstream.fold(histories[id], Micros::max);
        for input in &pattern.inputs {
            needed[input.index()] = longest.max(needed[input.index()]);
        }
    }
    needed
}

/// Looks at the first and last events of a stream's partitions.
pub struct Probe<'a, B: Broker> {
    broker: &'a B,
    fetcher: B::Fetcher,
    schemas: Arc<dyn Schemas>,
    plan: &'a Plan,
}

impl<'a, B: Broker> Probe<'a, B> {
    pub fn new(broker: &'a B, schemas: Arc<dyn Schemas>, plan: &'a Plan) -> Result<Self, Failure> {
        Ok(Self { broker, fetcher: broker.fetcher()?, schemas, plan })
    }

    /// The time up to which retention may have deleted the stream's events. None if it has deleted
    /// nothing. A partition that it has emptied goes by the others, or else by `now`.
    pub fn gap(&mut self, stream: StreamId, now: Micros) -> Result<Option<Micros>, Failure> {
        let partitions = self.partitions(stream)?;
        let is_emptied = |offsets: &Range<i64>| offsets.start > 0 && offsets.is_empty();
        let (any_emptied, mut gap) = (partitions.iter().any(is_emptied), None);
        for (partition, offsets) in (0..).zip(partitions) {
            if offsets.start > 0 || any_emptied {
                gap = gap.max(self.times(stream, partition, offsets)?.first().copied());
            }
        }
        let lateness = self.plan.streams[stream.index()].definition.lateness;
        Ok(gap.map(|gap| gap.saturating_add(lateness).min(now)).or(any_emptied.then_some(now)))
    }

    pub fn has_topic(&self, stream: StreamId) -> Result<bool, Failure> {
        Ok(!self.partitions(stream)?.is_empty())
    }

    pub fn newest(&mut self, stream: StreamId) -> Result<Option<Micros>, Failure> {
        let mut newest = None;
        for (partition, Range { start, end }) in (0..).zip(self.partitions(stream)?) {
            let last = start.max(end - LAST_OFFSETS)..end;
            newest = newest.max(self.times(stream, partition, last)?.into_iter().max());
        }
        Ok(newest)
    }

    fn partitions(&self, stream: StreamId) -> Result<Vec<Range<i64>>, Failure> {
        let topic = self.plan.streams[stream.index()].definition.topic.as_deref();
        let found = topic.map(|topic| self.broker.offsets_from(topic, Seek::Earliest));
        Ok(found.transpose()?.flatten().unwrap_or_default())
    }

    /// Those of the first batch of events at these offsets.
    fn times(
        &mut self,
        id: StreamId,
        partition: i32,
        offsets: Range<i64>,
    ) -> Result<Vec<Micros>, Failure> {
        let (stream, mut events) = (&self.plan.streams[id.index()], Vec::new());
        let topic = stream.definition.topic.as_deref().unwrap_or_default();
        let mut decoder =
            Decoder::new(&stream.definition, id, &stream.projection, self.schemas.clone());
        let mut stretch = Stretch::new(topic, partition, offsets);
        while stretch.read(&mut self.fetcher, &mut (), &mut |record, _| {
            decoder.decode(record, &|_| false, &mut events)
        })? {
            if !events.is_empty() {
                stretch.reader.skip_rest();
            }
        }
        Ok(events.iter().map(|event| event.time).collect())
    }
}
