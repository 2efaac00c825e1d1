//! Puts waiting events into processing order.
//!
//! Events arrive in long stretches that are sorted already, or nearly. So each batch is sorted into
//! a run, and the runs are merged: an event costs a few comparisons however many are waiting.

use std::cmp::Ordering;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};

use smallvec::SmallVec;

use crate::engine::output::Usage;
use crate::engine::row::Row;
use crate::engine::spill::{Chunks, Shelf};
use crate::event::{Corrupt, Micros, Reader, Value, Writer};

use super::keyed::KeyedState;
use super::keys::KeyId;

/// A batch is sorted at this size, while it is in the processor's cache, and so never moves to grow.
const LONGEST_RUN: usize = if cfg!(test) { 16 } else { 4_096 };

/// The stores whose filters an event passed, each with the event's key there. Each is a hold.
pub type Hits = SmallVec<[(u32, KeyId); 2]>;

#[derive(Debug)]
pub struct Waiting {
    pub row: Row,
    pub hits: Hits,
}

#[derive(Debug, Default)]
pub struct Sequencer {
    unsorted: Vec<Waiting>,
    earliest_unsorted: Option<Micros>,
    runs: BinaryHeap<Run>,
    /// The runs on disk, by time. Their events hold no keys.
    spilled: Chunks<Micros>,
    usage: Usage,
}

/// A sorted batch, never empty. Runs compare in reverse, so the heap yields the earliest event.
#[derive(Debug)]
struct Run(VecDeque<Waiting>);

impl Sequencer {
    #[inline]
    pub fn push(&mut self, waiting: Waiting) {
        let time = waiting.row.time;
        self.earliest_unsorted = Some(self.earliest_unsorted.map_or(time, |known| known.min(time)));
        self.usage.waiting += 1;
        self.usage.bytes += waiting.row.bytes();
        self.unsorted.push(waiting);
        if self.unsorted.len() >= LONGEST_RUN {
            self.sort();
        }
    }

    #[inline]
    pub fn next_time(&self) -> Option<Micros> {
        let least = |a: Option<Micros>, b: Option<Micros>| match (a, b) {
            (Some(a), Some(b)) => Some(a.min(b)),
            _ => a.or(b),
        };
        let sorted = self.runs.peek().map(|run| run.0[0].row.time);
        least(least(sorted, self.earliest_unsorted), self.spilled.first())
    }

    /// Takes the first event, if it is at `time`. No waiting event may be earlier than `time`, and
    /// [`Sequencer::recall`] must have brought that time into memory.
    #[inline]
    pub fn pop_at(&mut self, time: Micros) -> Option<Waiting> {
        if self.earliest_unsorted == Some(time) {
            self.sort();
        }
        // Comparing first leaves the heap untouched when nothing is taken.
        let mut run = self.runs.peek_mut().filter(|run| run.0[0].row.time == time)?;
        let waiting =
            if run.0.len() == 1 { PeekMut::pop(run).0.pop_front() } else { run.0.pop_front() }?;
        self.usage.waiting -= 1;
        self.usage.bytes -= waiting.row.bytes();
        Some(waiting)
    }

    /// Takes the first event, if it is a duplicate of `taken`.
    #[inline]
    pub fn pop_copy(&mut self, taken: &Row) -> Option<Waiting> {
        self.upcoming(0).filter(|next| next.row.order(taken).is_eq())?;
        self.pop_at(taken.time)
    }

    /// An event that will be taken soon, unless other runs come between.
    #[inline]
    pub fn upcoming(&self, ahead: usize) -> Option<&Waiting> {
        self.runs.peek()?.0.get(ahead)
    }

    #[inline(never)]
    fn sort(&mut self) {
        let mut run = std::mem::take(&mut self.unsorted);
        self.unsorted.reserve(run.len().min(LONGEST_RUN));
        run.shrink_to(2 * run.len());
        run.sort_by(|a, b| a.row.order(&b.row));
        self.runs.push(Run(run.into()));
        self.earliest_unsorted = None;
    }

    /// The events in memory, in no order.
    pub fn iter(&self) -> impl Iterator<Item = &Waiting> {
        self.runs.iter().flat_map(|run| &run.0).chain(&self.unsorted)
    }

    /// About `count` of the events in memory, spread evenly over them.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = &Waiting> {
        self.iter().step_by((self.iter().count() / count) | 1)
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }
}

/// Moving events to the disk and back.
impl Sequencer {
    /// Spills the latest events, about `bytes` of them.
    pub fn spill(&mut self, bytes: u64, shelf: &Shelf, state: &mut KeyedState) {
        self.runs.drain().for_each(|run| self.unsorted.extend(run.0));
        self.unsorted.sort_by(|a, b| a.row.order(&b.row));
        let (mut kept, floor) = (self.unsorted.len(), self.usage.bytes.saturating_sub(bytes));
        while kept > 0 && self.usage.bytes > floor {
            kept -= 1;
            self.usage.bytes -= self.unsorted[kept].row.bytes();
        }
        self.spilled.put(shelf, self.unsorted.drain(kept..), |Waiting { row, hits }, bytes| {
            let out = &mut Writer(bytes);
            row.spill(out);
            out.unsigned(hits.len() as u64);
            for (store, key) in hits {
                out.unsigned(store.into());
                out.value(state.keys().get(key));
                state.drop_hold(key);
            }
            row.time
        });
        self.unsorted.shrink_to_fit();
        self.earliest_unsorted = self.unsorted.first().map(|first| first.row.time);
    }

    /// Brings the events at `time` into memory.
    #[inline]
    pub fn recall(&mut self, time: Micros, state: &mut KeyedState) {
        if self.spilled.first().is_some_and(|first| first <= time) {
            self.recall_chunks(time, state);
        }
    }

    #[inline(never)]
    fn recall_chunks(&mut self, time: Micros, state: &mut KeyedState) {
        let Some(shelf) = state.shelf().cloned() else { return };
        while let Some(chunk) = self.spilled.pop_up_to(time) {
            let mut run = VecDeque::new();
            shelf.take_each(chunk, |reader| {
                let (row, hits) = read_spilled(reader)?;
                let hits = hits.iter().map(|(store, key)| (*store, state.acquire(key))).collect();
                self.usage.bytes += row.bytes();
                run.push_back(Waiting { row, hits });
                Ok(())
            });
            self.runs.extend((!run.is_empty()).then_some(Run(run)));
        }
    }

    /// Goes through the events on disk, each once for every store that it will enter.
    pub fn each_spilled(&self, shelf: &Shelf, visit: &mut dyn FnMut(u32, &Row)) {
        for bytes in self.spilled.blobs().filter_map(|chunk| shelf.read(chunk)) {
            let mut reader = Reader(&bytes);
            while !reader.is_empty()
                && let Some((row, hits)) = shelf.checked(read_spilled(&mut reader))
            {
                hits.iter().for_each(|(store, _)| visit(*store, &row));
            }
        }
    }
}

type SpilledHits = SmallVec<[(u32, Value); 2]>;

fn read_spilled(reader: &mut Reader) -> Result<(Row, SpilledHits), Corrupt> {
    let row = Row::recall(reader)?;
    let hits = (0..reader.count()?).map(|_| Ok((reader.unsigned()? as u32, reader.value()?)));
    Ok((row, hits.collect::<Result<_, _>>()?))
}

impl Ord for Run {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.0[0].row.order(&self.0[0].row)
    }
}

impl PartialOrd for Run {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Run {}
