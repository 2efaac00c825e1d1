//! Puts waiting events into processing order.
//!
//! Events arrive in long stretches that are sorted already, or nearly. So each batch is sorted into
//! a run, and the runs are merged: an event costs a few comparisons however many are waiting.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::vec::IntoIter;

use smallvec::SmallVec;

use crate::engine::output::Usage;
use crate::engine::row::Row;
use crate::engine::spill::{Chunks, Shelf};
use crate::event::{Corrupt, Event, Micros, Reader, Value, Writer};

use super::keyed::KeyedState;
use super::keys::KeyId;

/// A batch is sorted at this size, while it is in the processor's cache, and so never moves to grow.
const LONGEST_RUN: usize = if cfg!(test) { 16 } else { 4_096 };

/// Later than any event or timer.
pub const NO_TIME: Micros = Micros::MAX;

/// The stores whose filters an event passed, each with the event's key there. Each is a hold.
pub type Hits = SmallVec<[(u32, KeyId); 2]>;

#[derive(Debug)]
pub struct Waiting {
    pub row: Row,
    pub hits: Hits,
}

#[derive(Debug)]
pub struct Sequencer {
    unsorted: Vec<Waiting>,
    /// The room that `unsorted` gets with its first event: as much as it last needed.
    room: usize,
    earliest_unsorted: Micros,
    /// The run that events were last taken from.
    current: IntoIter<Waiting>,
    runs: BinaryHeap<Run>,
    /// The runs on disk, by time. Their events hold no keys.
    spilled: Chunks<Micros>,
    /// The time of the earliest event outside `current`.
    earliest_other: Micros,
    usage: Usage,
}

/// A sorted batch, never empty. Runs compare in reverse, so the heap yields the earliest event.
#[derive(Debug)]
struct Run(IntoIter<Waiting>);

impl Run {
    #[inline(always)]
    fn first(&self) -> &Row {
        &self.0.as_slice()[0].row
    }
}

impl Default for Sequencer {
    fn default() -> Self {
        let (unsorted, room, current, runs, spilled, usage) = Default::default();
        let (earliest_unsorted, earliest_other) = (NO_TIME, NO_TIME);
        Self { unsorted, room, earliest_unsorted, current, runs, spilled, earliest_other, usage }
    }
}

impl Sequencer {
    /// Takes an event of one of the group's inputs, with its values in `slots`.
    #[inline(always)]
    pub fn push(&mut self, event: &Event, (input, slots): (u8, &[u32]), hits: Hits) -> &Waiting {
        if self.unsorted.len() == self.unsorted.capacity() {
            self.make_room();
        }
        if event.time < self.earliest_unsorted {
            self.earliest_unsorted = event.time;
            self.earliest_other = self.earliest_other.min(event.time);
        }
        let waiting = self.unsorted.push_mut(Waiting { row: Row::bare(event, input), hits });
        waiting.row.fill(event, slots);
        self.usage.waiting += 1;
        self.usage.bytes += waiting.row.bytes();
        waiting
    }

    #[inline(never)]
    fn make_room(&mut self) {
        if self.unsorted.len() >= LONGEST_RUN {
            self.sort();
        }
        let length = self.unsorted.len();
        self.unsorted.reserve_exact((2 * length).max(self.room).clamp(4, LONGEST_RUN) - length);
    }

    /// [`NO_TIME`] if no event waits.
    #[inline(always)]
    pub fn next_time(&self) -> Micros {
        self.upcoming().first().map_or(NO_TIME, |first| first.row.time).min(self.earliest_other)
    }

    /// Takes the first event, if it is at `time`. No waiting event may be earlier than `time`, and
    /// [`Sequencer::recall`] must have brought that time into memory.
    #[inline(always)]
    pub fn pop_at(&mut self, time: Micros) -> Option<Waiting> {
        self.first_at(time)?;
        self.pop()
    }

    /// The first event, which must be at `time`, unless another may be at that time too.
    #[inline(always)]
    pub fn first_if_alone(&mut self, time: Micros) -> Option<&mut Waiting> {
        if self.earliest_other <= time {
            self.change_run(time);
        }
        let (first, rest) = self.current.as_mut_slice().split_first_mut()?;
        let second = rest.first().map_or(NO_TIME, |second| second.row.time);
        (second.min(self.earliest_other) > time).then_some(first)
    }

    /// Drops what [`Sequencer::first_if_alone`] gave.
    #[inline(always)]
    pub fn drop_first(&mut self) {
        self.usage.bytes -= self.upcoming().first().map_or(0, |first| first.row.bytes());
        self.usage.waiting -= 1;
        self.current.next();
    }

    /// Takes the first event, if it is a duplicate of `taken`.
    #[inline]
    pub fn pop_copy(&mut self, taken: &Row) -> Option<Waiting> {
        self.first_at(taken.time).filter(|next| next.row.is(taken))?;
        self.pop()
    }

    #[inline(always)]
    fn first_at(&mut self, time: Micros) -> Option<&Waiting> {
        if self.earliest_other <= time {
            self.change_run(time);
        }
        self.upcoming().first().filter(|first| first.row.time == time)
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Waiting> {
        let waiting = self.current.next()?;
        self.usage.waiting -= 1;
        self.usage.bytes -= waiting.row.bytes();
        Some(waiting)
    }

    /// Makes the run with the first event in memory the current one, if that is at `time`.
    #[inline(never)]
    fn change_run(&mut self, time: Micros) {
        if self.earliest_unsorted <= time {
            self.sort();
        }
        if let Some(mut other) = self.runs.peek_mut() {
            match self.current.as_slice().first() {
                None => self.current = PeekMut::pop(other).0,
                Some(own) if other.first().order(&own.row).is_lt() => {
                    std::mem::swap(&mut self.current, &mut other.0);
                }
                Some(_) => {}
            }
        }
        self.find_earliest_other();
    }

    #[inline]
    fn find_earliest_other(&mut self) {
        let sorted = self.runs.peek().map_or(NO_TIME, |run| run.first().time);
        self.earliest_other =
            sorted.min(self.earliest_unsorted).min(self.spilled.first().unwrap_or(NO_TIME));
    }

    /// The events that will be taken next, unless other runs come between.
    #[inline(always)]
    pub fn upcoming(&self) -> &[Waiting] {
        self.current.as_slice()
    }

    /// Frees the room of a run that is used up, which `usage` doesn't count.
    pub fn rest(&mut self) {
        if self.current.len() == 0 {
            self.current = IntoIter::default();
        }
    }

    #[inline(never)]
    fn sort(&mut self) {
        let mut run = std::mem::take(&mut self.unsorted);
        self.room = run.len();
        run.shrink_to(2 * run.len());
        run.sort_by(|a, b| a.row.order(&b.row));
        self.runs.push(Run(run.into_iter()));
        self.earliest_unsorted = NO_TIME;
    }

    /// The events in memory, in no order.
    pub fn iter(&self) -> impl Iterator<Item = &Waiting> {
        let sorted = self.runs.iter().map(|run| &run.0).chain([&self.current]);
        sorted.flat_map(IntoIter::as_slice).chain(&self.unsorted)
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
        self.unsorted.extend(std::mem::take(&mut self.current));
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
        self.earliest_unsorted = self.unsorted.first().map_or(NO_TIME, |first| first.row.time);
        self.find_earliest_other();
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
            let mut run = Vec::new();
            shelf.take_each(chunk, |reader| {
                let (row, hits) = read_spilled(reader)?;
                let hits = hits.iter().map(|(store, key)| (*store, state.acquire(key))).collect();
                self.usage.bytes += row.bytes();
                run.push(Waiting { row, hits });
                Ok(())
            });
            self.runs.extend((!run.is_empty()).then_some(Run(run.into_iter())));
        }
        self.find_earliest_other();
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
        other.first().order(self.first())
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
