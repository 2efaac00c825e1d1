//! The times at which a pattern must search a key without an event: deadlines and window ends.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ahash::AHashSet;

use crate::event::Micros;

use super::marks::Holder;

/// A timer only asks for a search, so it doesn't hold its key: if the key's number has gone to
/// another key by then, the search finds just what is due for that one. Equal timers fire once.
#[derive(Debug, Default)]
pub struct Timers(BinaryHeap<Reverse<(Micros, Holder)>>);

impl Timers {
    #[inline]
    pub fn set(&mut self, due: Micros, holder: Holder) {
        self.0.push(Reverse((due, holder)));
    }

    #[inline]
    pub fn next_time(&self) -> Option<Micros> {
        self.0.peek().map(|Reverse((due, _))| *due)
    }

    /// Takes the earliest timer, with its duplicates, if it is at `time`.
    #[inline]
    pub fn pop_at(&mut self, time: Micros) -> Option<Holder> {
        self.next_time().filter(|due| *due == time)?;
        let timer = self.0.pop()?;
        while self.0.peek() == Some(&timer) {
            self.0.pop();
        }
        Some(timer.0.1)
    }

    /// The number of distinct timers of the members that `of` picks.
    pub fn count(&self, of: impl Fn(u32) -> bool) -> u64 {
        let timers = self.0.iter().filter(|Reverse((_, (member, _)))| of(*member));
        timers.collect::<AHashSet<_>>().len() as u64
    }
}
