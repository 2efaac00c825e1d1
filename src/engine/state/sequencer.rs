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
use crate::event::Micros;

use super::keys::KeyId;

#[derive(Debug)]
pub struct Waiting {
    pub row: Row,
    /// The stores whose filters the event passed, each with the event's key there. Each is a hold.
    pub hits: SmallVec<[(u32, KeyId); 2]>,
}

#[derive(Debug, Default)]
pub struct Sequencer {
    unsorted: Vec<Waiting>,
    earliest_unsorted: Option<Micros>,
    runs: BinaryHeap<Run>,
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
    }

    #[inline]
    pub fn next_time(&self) -> Option<Micros> {
        match (self.runs.peek().map(|run| run.0[0].row.time), self.earliest_unsorted) {
            (Some(sorted), Some(unsorted)) => Some(sorted.min(unsorted)),
            (sorted, unsorted) => sorted.or(unsorted),
        }
    }

    /// Takes the first event, if it is at `time`. No waiting event may be earlier than `time`.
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

    fn sort(&mut self) {
        let mut run = std::mem::take(&mut self.unsorted);
        self.unsorted.reserve(run.len().min(1024));
        run.shrink_to(2 * run.len());
        run.sort_by(|a, b| a.row.order(&b.row));
        self.runs.push(Run(run.into()));
        self.earliest_unsorted = None;
    }

    pub fn iter(&self) -> impl Iterator<Item = &Waiting> {
        self.runs.iter().flat_map(|run| &run.0).chain(&self.unsorted)
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }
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
