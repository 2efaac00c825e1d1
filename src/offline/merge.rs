//! Reads partitions side by side, always the one that is furthest behind, so that few events wait.

use std::ops::Range;
use std::sync::Arc;

use super::observer::Observer;
use super::source::{Batch, Failure, Partitions, Source, within};
use crate::catalog::Stream;
use crate::engine::{PartitionTime, Timeliness, WallClock};
use crate::event::{Micros, StreamId};
use crate::plan::Plan;

pub struct Merge<P> {
    partitions: P,
    /// The partitions that haven't ended.
    open: Vec<Partition>,
    /// Events outside it are left out.
    span: Range<Micros>,
    /// Closes the streams that have no partition.
    first: Option<Batch>,
}

struct Partition {
    index: usize,
    stream: StreamId,
    definition: Arc<Stream>,
    time: PartitionTime,
}

impl<P: Partitions> Merge<P> {
    pub fn new(partitions: P, plan: &Plan, span: Range<Micros>) -> Self {
        let streams = partitions.streams();
        let open = streams.iter().enumerate().map(|(index, &stream)| {
            let definition = plan.streams[stream.index()].definition.clone();
            Partition { index, stream, definition, time: PartitionTime::default() }
        });
        Self { partitions, open: open.collect(), span, first: Some(Batch::closing(plan, &streams)) }
    }
}

impl<P: Partitions> Source for Merge<P> {
    fn next(&mut self, observer: &mut dyn Observer) -> Result<Option<Batch>, Failure> {
        let mut batch = self.first.take().unwrap_or_default();
        let Some(behind) = (0..self.open.len()).min_by_key(|i| self.open[*i].time.watermark) else {
            return Ok(Some(batch).filter(|batch| !batch.watermarks.is_empty()));
        };
        let partition = &mut self.open[behind];
        let stream = partition.stream;
        match self.partitions.read(partition.index, observer)? {
            None => drop(self.open.remove(behind)),
            Some(events) => {
                batch.events = within(&self.span, events, observer);
                for (index, event) in batch.events.iter().enumerate() {
                    let judged =
                        partition.time.judge(event.time, &partition.definition, WallClock::Ignored);
                    if let Timeliness::Late { needed } = judged {
                        batch.late.push((index, needed));
                        observer
                            .late(event, needed, &|| self.partitions.place(partition.index, event));
                    }
                }
            }
        }
        let siblings = self.open.iter().filter(|partition| partition.stream == stream);
        batch.watermarks.push((stream, siblings.map(|it| it.time.watermark).min()));
        Ok(Some(batch))
    }
}
