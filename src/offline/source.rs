//! The input of an offline run: its partitions, and the batches that are made of their events.

use std::ops::Range;

use super::observer::Observer;
use crate::engine::{Pipeline, Timeliness};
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

    /// Whether it may be a topic's partitions, printed as one.
    fn may_mix_partitions(&self, _index: usize) -> bool {
        false
    }
}

/// Events in nearly the order of time. The last batch closes every stream.
pub trait Source {
    fn next(&mut self, observer: &mut dyn Observer) -> Result<Option<Batch>, Failure>;
}

#[derive(Debug, Default)]
pub struct Batch {
    pub events: Vec<Event>,
    /// The indexes of the late events, in order, each with the `lateness` that it needed.
    pub late: Vec<(usize, Micros)>,
    /// The watermarks that hold after these events. None closes the stream.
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

    /// Takes the events out, each with how it was judged.
    #[inline]
    pub fn take_events(&mut self) -> impl Iterator<Item = (Event, Timeliness)> + use<> {
        let mut late = std::mem::take(&mut self.late).into_iter().peekable();
        std::mem::take(&mut self.events).into_iter().enumerate().map(move |(index, event)| {
            match late.next_if(|(at, _)| *at == index) {
                Some((_, needed)) => (event, Timeliness::Late { needed }),
                None => (event, Timeliness::OnTime),
            }
        })
    }

    /// Deals the events to `count` batches, which all get the watermarks.
    pub fn split(mut self, count: usize, owner: impl Fn(&Event) -> usize) -> Vec<Self> {
        let share = |_| Self {
            events: Vec::with_capacity(self.events.len() * 5 / (4 * count)),
            late: Vec::new(),
            watermarks: self.watermarks.clone(),
        };
        let mut shares: Vec<_> = (0..count).map(share).collect();
        for (event, timeliness) in self.take_events() {
            let share = &mut shares[owner(&event)];
            if let Timeliness::Late { needed } = timeliness {
                share.late.push((share.events.len(), needed));
            }
            share.events.push(event);
        }
        shares
    }

    /// Gives the events and watermarks to a pipeline, which the caller then advances.
    pub fn give(mut self, pipeline: &mut Pipeline) {
        let mut start = 0;
        for (late, _) in self.late {
            pipeline.push_on_time(&mut self.events[start..late]);
            pipeline.push_judged(&mut self.events[late], true);
            start = late + 1;
        }
        pipeline.push_on_time(&mut self.events[start..]);
        Event::clear_all(&mut self.events);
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
