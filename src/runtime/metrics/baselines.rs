//! Makes all the counts on a plan cover one period.
//!
//! An engine counts a stream's events from its own start, a store's from the last change of its
//! group, and a pattern's searches from the last change of that pattern. So a worker notes where they
//! all stand whenever its catalog version or its tasks change, and reports what is counted after that.

use ahash::AHashMap;

use crate::event::{Micros, Text};
use crate::plan::Observed;

#[derive(Default)]
pub struct Baselines {
    /// The catalog version and the tasks that they were taken under.
    taken_under: (u64, Vec<u32>),
    /// By pattern.
    taken: AHashMap<Text, (Micros, Observed)>,
}

impl Baselines {
    /// Begins a new period, unless these are what they were.
    pub fn follow(&mut self, version: u64, tasks: Vec<u32>) {
        let current = (version, tasks);
        if self.taken_under != current {
            *self = Self { taken_under: current, ..Self::default() };
        }
    }

    /// When the pattern's period began, and what of `total` lies within it.
    pub fn within_period(
        &mut self,
        name: &Text,
        total: &Observed,
        now: Micros,
    ) -> (Micros, Observed) {
        let (since, base) = self.taken.entry(name.clone()).or_insert_with(|| (now, total.clone()));
        (*since, total.since(base))
    }
}
