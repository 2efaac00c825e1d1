//! Which tasks read which topic.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::event::{Readers, StreamId, Text};
use crate::plan::Plan;

/// The places on the ring of tasks that each topic was given when it was first read. Tasks keep their
/// positions in a topic for ever, so it never moves or leaves.
///
/// An application that began in stored format 1 has none, since nothing tells which topics it read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seating(Option<BTreeMap<Text, Range<u32>>>);

impl Seating {
    pub fn of_new_application() -> Self {
        Self(Some(BTreeMap::new()))
    }

    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }

    pub fn readers(&self, topic: &str) -> Readers {
        Readers(self.0.as_ref().and_then(|topics| Some(topics.get(topic)?.start)))
    }

    /// Seats the plan's new topics: each beside one that it is joined with, or else after all others.
    pub fn extend(&mut self, plan: &Plan, partitions: &dyn Fn(&str) -> Option<u32>) {
        let Some(seats) = &mut self.0 else { return };
        let mut next = seats.values().map(|places| places.end).max().unwrap_or(0);
        let read = (0..).map(StreamId).zip(&plan.streams).filter(|(_, stream)| stream.read);
        let joined = plan.groups.iter().map(|group| group.inputs.clone());
        for streams in joined.chain(read.map(|(id, _)| vec![id])) {
            let topics = streams.iter().filter_map(|id| plan.streams[id.index()].input_topic());
            let first = topics.clone().find_map(|it| seats.get(it)).map_or(next, |it| it.start);
            for topic in topics {
                let new = || first..first.saturating_add(partitions(topic).unwrap_or(1));
                next = next.max(seats.entry(topic.clone()).or_insert_with(new).end);
            }
        }
    }
}
