//! Reads partitions side by side, always the one that is furthest behind, so that few events wait.

use std::ops::Range;

use super::report::Report;
use crate::cli::Failure;
use crate::engine::Pipeline;
use crate::event::{Event, Micros, StreamId};
use crate::plan::Plan;

/// Files, or the partitions of topics.
pub trait Partitions {
    /// The stream of each partition.
    fn streams(&self) -> Vec<StreamId>;

    /// The partition's next events, which may be none. None at its end.
    fn read(&mut self, index: usize, report: &mut Report) -> Result<Option<Vec<Event>>, Failure>;

    /// Where the user will find an event that the last `read` gave.
    fn place(&self, index: usize, event: &Event) -> String;
}

/// Events in nearly the order of time. The last batch closes every stream.
pub trait Source {
    fn next(&mut self, report: &mut Report) -> Result<Option<Batch>, Failure>;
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

pub struct Merge<P> {
    partitions: P,
    /// Those that haven't ended.
    open: Vec<Partition>,
    /// Events outside it are left out.
    span: Range<Micros>,
    first: Option<Batch>,
}

struct Partition {
    index: usize,
    stream: StreamId,
    lateness: Micros,
    greatest: Micros,
}

impl Partition {
    fn watermark(&self) -> Micros {
        self.greatest.saturating_sub(self.lateness)
    }
}

impl<P: Partitions> Merge<P> {
    pub fn new(partitions: P, plan: &Plan, span: Range<Micros>) -> Self {
        let streams = partitions.streams();
        let open = streams.iter().enumerate().map(|(index, &stream)| {
            let lateness = plan.streams[stream.index()].definition.lateness;
            Partition { index, stream, lateness, greatest: Micros::MIN }
        });
        Self { partitions, open: open.collect(), span, first: Some(Batch::closing(plan, &streams)) }
    }
}

impl<P: Partitions> Source for Merge<P> {
    fn next(&mut self, report: &mut Report) -> Result<Option<Batch>, Failure> {
        let mut batch = self.first.take().unwrap_or_default();
        let Some(behind) = (0..self.open.len()).min_by_key(|i| self.open[*i].watermark()) else {
            return Ok(Some(batch).filter(|batch| !batch.watermarks.is_empty()));
        };
        let partition = &mut self.open[behind];
        let stream = partition.stream;
        match self.partitions.read(partition.index, report)? {
            None => drop(self.open.remove(behind)),
            Some(events) => {
                batch.events = report.within(&self.span, events);
                for (index, event) in batch.events.iter().enumerate() {
                    if event.time < partition.watermark() {
                        batch.late.push(index);
                        let place = || self.partitions.place(partition.index, event);
                        report.late(event, partition.greatest - event.time, place);
                    }
                    partition.greatest = partition.greatest.max(event.time);
                }
            }
        }
        let siblings = self.open.iter().filter(|partition| partition.stream == stream);
        batch.watermarks.push((stream, siblings.map(Partition::watermark).min()));
        Ok(Some(batch))
    }
}
