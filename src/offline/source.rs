//! The input of an offline run: its partitions, and the batches that are made of their events.

use std::ops::Range;

use super::observer::Observer;
use crate::engine::Pipeline;
use crate::event::{Event, Micros, StreamId};
use crate::plan::Plan;

/// Why a run can't go on, in words for the user.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Files, or the partitions of topics.
pub trait Partitions {
    /// The stream of each partition.
    fn streams(&self) -> Vec<StreamId>;

    /// The partition's next events, which may be none. None at its end.
    fn read(
        &mut self,
        index: usize,
        observer: &mut dyn Observer,
    ) -> Result<Option<Vec<Event>>, Failure>;

    /// Where the user will find an event that the last `read` gave.
    fn place(&self, index: usize, event: &Event) -> String;
}

/// Events in nearly the order of time. The last batch closes every stream.
pub trait Source {
    fn next(&mut self, observer: &mut dyn Observer) -> Result<Option<Batch>, Failure>;
}

#[derive(Debug, Default)]
pub struct Batch {
    pub events: Vec<Event>,
    /// The indexes of the late events, in order.
    pub late: Vec<usize>,
    /// What holds after these events. None closes the stream.
    pub watermarks: Vec<(StreamId, Option<Micros>)>,
}

impl Batch {
    /// Closes the streams that patterns read from outside, but for those that are `open`.
    pub(super) fn closing(plan: &Plan, open: &[StreamId]) -> Self {
        let ids = (0..plan.streams.len() as u32).map(StreamId);
        let is_input = |id: &StreamId| !plan.streams[id.index()].definition.fed_by_patterns;
        let closed = ids.filter(is_input).filter(|id| !open.contains(id));
        Self { watermarks: closed.map(|id| (id, None)).collect(), ..Self::default() }
    }

    /// Deals the events to `count` batches, which all get the watermarks.
    pub fn split(self, count: usize, owner: impl Fn(&Event) -> usize) -> Vec<Self> {
        let share = |_| Self {
            events: Vec::with_capacity(self.events.len() * 5 / (4 * count)),
            late: Vec::new(),
            watermarks: self.watermarks.clone(),
        };
        let mut shares: Vec<_> = (0..count).map(share).collect();
        let mut late = self.late.into_iter().peekable();
        for (index, event) in self.events.into_iter().enumerate() {
            let share = &mut shares[owner(&event)];
            if late.next_if_eq(&index).is_some() {
                share.late.push(share.events.len());
            }
            share.events.push(event);
        }
        shares
    }

    /// The caller then advances the pipeline.
    pub fn give(self, pipeline: &mut Pipeline) {
        let mut late = self.late.into_iter().peekable();
        for (index, event) in self.events.into_iter().enumerate() {
            pipeline.push_judged(event, late.next_if_eq(&index).is_some());
        }
        for (stream, watermark) in self.watermarks {
            match watermark {
                Some(watermark) => pipeline.raise_watermark(stream, watermark),
                None => pipeline.close(stream),
            }
        }
    }
}

/// Keeps the events inside `span`, and tells `observer` how many there were.
pub fn within(
    span: &Range<Micros>,
    mut events: Vec<Event>,
    observer: &mut dyn Observer,
) -> Vec<Event> {
    let all = events.len();
    if *span != (Micros::MIN..Micros::MAX) {
        events.retain(|event| span.contains(&event.time));
    }
    observer.decoded(events.len() as u64, (all - events.len()) as u64);
    events
}
