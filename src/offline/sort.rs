//! `--sort`: an external merge sort. Sorted runs go to one temporary file, and are merged from it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use super::observer::Observer;
use super::source::{Batch, Failure, Partitions, Source, within};
use crate::event::{ColumnMap, Event, Micros, Reader, StreamId, Writer};
use crate::plan::Plan;

/// The events held in memory at once.
pub const RUN_BYTES: usize = 32 << 20;
/// What is read from a run at once.
const BLOCK_BYTES: usize = 8 << 10;
const BATCH_EVENTS: usize = 1024;

pub struct Sorted {
    spill: Spill,
    runs: Vec<Run>,
    /// The time of each run's next event.
    heads: BinaryHeap<Reverse<(Micros, usize)>>,
    /// The batch that closes every stream.
    last: Option<Batch>,
}

struct Run {
    /// Read and not yet given out, the next one last.
    events: Vec<Event>,
    /// The rest, as blocks in the file that each begin with their length.
    stored: Range<u64>,
}

struct Spill {
    /// None as long as everything fits in memory.
    file: Option<File>,
    length: u64,
    /// By stream.
    columns: Vec<ColumnMap>,
}

impl Sorted {
    /// Reads all the input.
    pub fn new(
        mut partitions: impl Partitions,
        plan: &Plan,
        span: &Range<Micros>,
        run_bytes: usize,
        observer: &mut dyn Observer,
    ) -> Result<Self, Failure> {
        let mut spill = Spill::new(plan)?;
        let (mut runs, mut events, mut bytes) = (Vec::new(), Vec::new(), 0);
        for index in 0..partitions.streams().len() {
            while let Some(read) = partitions.read(index, observer)? {
                let read = within(span, read, observer);
                bytes += read.iter().map(Event::bytes).sum::<usize>();
                events.extend(read);
                if bytes >= run_bytes {
                    runs.push(spill.store(&mut events).map_err(no_room)?);
                    bytes = 0;
                }
            }
        }
        sort(&mut events);
        events.reverse();
        runs.push(Run { events, stored: 0..0 });
        let last = Some(Batch::closing(plan, &[]));
        let mut sorted = Self { spill, runs, heads: BinaryHeap::new(), last };
        (0..sorted.runs.len()).try_for_each(|run| sorted.offer(run))?;
        Ok(sorted)
    }

    /// Enters the run's next event, if it has one.
    fn offer(&mut self, index: usize) -> Result<(), Failure> {
        let run = &mut self.runs[index];
        if run.events.is_empty() && !run.stored.is_empty() {
            self.spill.load(run)?;
        }
        self.heads.extend(run.events.last().map(|event| Reverse((event.time, index))));
        Ok(())
    }
}

impl Source for Sorted {
    fn next(&mut self, _: &mut dyn Observer) -> Result<Option<Batch>, Failure> {
        let mut batch = Batch::default();
        while batch.events.len() < BATCH_EVENTS
            && let Some(Reverse((_, run))) = self.heads.pop()
        {
            batch.events.extend(self.runs[run].events.pop());
            self.offer(run)?;
        }
        let (Some(newest), Some(last)) = (batch.events.last(), &self.last) else {
            return Ok(self.last.take());
        };
        batch.watermarks.extend(last.watermarks.iter().map(|it| (it.0, Some(newest.time))));
        Ok(Some(batch))
    }
}

/// Equal times keep the order in which they were read.
fn sort(events: &mut [Event]) {
    events.sort_by_key(|event| event.time);
}

impl Spill {
    fn new(plan: &Plan) -> Result<Self, Failure> {
        let columns = plan.streams.iter().map(|stream| {
            let mut written = Vec::new();
            Writer(&mut written).columns(&stream.projection);
            Reader(&written).columns(&stream.projection)
        });
        Ok(Self { file: None, length: 0, columns: columns.collect::<Result<_, _>>()? })
    }

    /// Moves `events` to the file.
    fn store(&mut self, events: &mut Vec<Event>) -> io::Result<Run> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        sort(events);
        let (start, mut block) = (self.length, Vec::new());
        let mut events = events.drain(..).peekable();
        while let Some(event) = events.next() {
            Writer(&mut block).unsigned(event.stream.0.into());
            Writer(&mut block).event(&event);
            if block.len() >= BLOCK_BYTES || events.peek().is_none() {
                file.write_all(&(block.len() as u64).to_le_bytes())?;
                file.write_all(&block)?;
                self.length += 8 + block.len() as u64;
                block.clear();
            }
        }
        Ok(Run { events: Vec::new(), stored: start..self.length })
    }

    fn load(&mut self, run: &mut Run) -> Result<(), Failure> {
        let Some(file) = &mut self.file else { return Ok(()) };
        let mut length = [0; 8];
        file.seek(SeekFrom::Start(run.stored.start))?;
        file.read_exact(&mut length)?;
        let mut block = vec![0; u64::from_le_bytes(length) as usize];
        file.read_exact(&mut block)?;
        run.stored.start += 8 + block.len() as u64;
        let mut reader = Reader(&block);
        while !reader.is_empty() {
            let stream = StreamId(reader.unsigned()? as u32);
            run.events.push(reader.event(stream, &self.columns[stream.index()])?);
        }
        run.events.reverse();
        Ok(())
    }
}

fn no_room(error: io::Error) -> String {
    let folder = std::env::temp_dir();
    format!(
        "--sort cannot write in {}: {error}; set TMPDIR to a folder with room",
        folder.display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;
    use crate::event::{Origin, Value};
    use crate::plan::Rules;

    struct InMemory(Vec<Event>);

    impl Partitions for InMemory {
        fn streams(&self) -> Vec<StreamId> {
            vec![StreamId::default()]
        }

        fn read(&mut self, _: usize, _: &mut dyn Observer) -> Result<Option<Vec<Event>>, Failure> {
            let some: Vec<_> = self.0.drain(..self.0.len().min(100)).collect();
            Ok(Some(some).filter(|some| !some.is_empty()))
        }

        fn place(&self, _: usize, _: &Event) -> String {
            String::new()
        }
    }

    #[test]
    fn runs_on_disk_merge_as_a_stable_sort_would() {
        let yaml = "patterns: ['PATTERN p := A FROM s AS A SELECT A.x INTO out']";
        let plan = Plan::new(&Catalog::from_yaml(yaml).unwrap(), Rules::default());
        let (stream, mut random) = (plan.stream_id("s").unwrap(), fastrand::Rng::with_seed(1));
        let event = |offset| Event {
            time: random.i64(-500..500),
            stream,
            origin: Origin::at(0, offset),
            values: vec![Value::text(format!("event number {offset}"))].into(),
        };
        let mut events: Vec<_> = (0..10_050).map(event).collect();
        let (mut observer, span) = ((), Micros::MIN..Micros::MAX);
        let mut sorted =
            Sorted::new(InMemory(events.clone()), &plan, &span, 100_000, &mut observer).unwrap();
        assert!(sorted.runs.len() > 5);
        let batches = std::iter::from_fn(|| sorted.next(&mut observer).unwrap());
        events.sort_by_key(|event| event.time);
        assert_eq!(batches.flat_map(|batch| batch.events).collect::<Vec<_>>(), events);
    }
}
