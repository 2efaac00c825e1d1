//! Reads partitions side by side, always the one that is furthest behind, so that few events wait.

use std::ops::Range;
use std::sync::Arc;

use super::leap::Leaps;
use super::observer::Observer;
use super::source::{Batch, Failure, Partitions, Source, within};
use crate::catalog::Stream;
use crate::engine::{PartitionTime, Timeliness, WallClock};
use crate::event::{Event, Micros, StreamId};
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
    leaps: Leaps,
}

impl Partition {
    /// Tells of the batch's late events, and looks for leaps. `greatest` is the time before it.
    #[cold]
    fn explain(
        &mut self,
        batch: &Batch,
        mut greatest: Micros,
        partitions: &dyn Partitions,
        observer: &mut dyn Observer,
    ) {
        let (place, mut start) = (|event: &Event| partitions.place(self.index, event), 0);
        for &(at, needed) in &batch.late {
            greatest =
                self.leaps.pass(&batch.events[start..at], greatest, &self.definition, &place);
            let event = &batch.events[at];
            observer.late(event, needed, self.leaps.blame(event.time), &|| place(event));
            start = at + 1;
        }
        self.leaps.pass(&batch.events[start..], greatest, &self.definition, &place);
        if !batch.late.is_empty() && partitions.may_mix_partitions(self.index) {
            observer
                .warn("a pipe is one partition; print a topic that has more with `kcat -J`".into());
        }
    }
}

impl<P: Partitions> Merge<P> {
    pub fn new(partitions: P, plan: &Plan, span: Range<Micros>) -> Self {
        let streams = partitions.streams();
        let open = streams.iter().enumerate().map(|(index, &stream)| {
            let definition = plan.streams[stream.index()].definition.clone();
            Partition {
                index,
                stream,
                definition,
                time: PartitionTime::default(),
                leaps: Leaps::default(),
            }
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
                let before = partition.time.greatest;
                for (index, event) in batch.events.iter().enumerate() {
                    let judged =
                        partition.time.judge(event.time, &partition.definition, WallClock::Ignored);
                    if let Timeliness::Late { needed } = judged {
                        batch.late.push((index, needed));
                    }
                }
                let advance = partition.time.greatest.saturating_sub(before);
                if batch.late.is_empty() && advance <= partition.definition.max_future {
                    partition.leaps.skip(batch.events.len());
                } else {
                    partition.explain(&batch, before, &self.partitions, observer);
                }
            }
        }
        let siblings = self.open.iter().filter(|partition| partition.stream == stream);
        batch.watermarks.push((stream, siblings.map(|it| it.time.watermark).min()));
        Ok(Some(batch))
    }
}
