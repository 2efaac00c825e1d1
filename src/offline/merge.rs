//! Reads partitions side by side, always the one that is furthest behind, so that few events wait.

use std::ops::Range;

use super::observer::Observer;
use super::source::{Batch, Failure, Partitions, Source, within};
use crate::event::{Micros, StreamId};
use crate::plan::Plan;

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
    fn next(&mut self, observer: &mut dyn Observer) -> Result<Option<Batch>, Failure> {
        let mut batch = self.first.take().unwrap_or_default();
        let Some(behind) = (0..self.open.len()).min_by_key(|i| self.open[*i].watermark()) else {
            return Ok(Some(batch).filter(|batch| !batch.watermarks.is_empty()));
        };
        let partition = &mut self.open[behind];
        let stream = partition.stream;
        match self.partitions.read(partition.index, observer)? {
            None => drop(self.open.remove(behind)),
            Some(events) => {
                batch.events = within(&self.span, events, observer);
                for (index, event) in batch.events.iter().enumerate() {
                    if event.time < partition.watermark() {
                        batch.late.push(index);
                        let place = || self.partitions.place(partition.index, event);
                        observer.late(event, partition.greatest - event.time, &place);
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
