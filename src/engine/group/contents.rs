//! What a group holds: its events wherever they are, and the memory and disk that they take.

use crate::engine::journal::life_in;
use crate::engine::output::Usage;
use crate::engine::row::Row;
use crate::engine::segments::Life;
use crate::engine::spill::Shelf;

use super::GroupState;

/// How many entries are in memory at once, of a state that may be far larger than that.
pub const BATCH: usize = if cfg!(test) { 9 } else { 16_384 };

/// How many waiting events are looked at to learn whose they are.
const SAMPLE: usize = 1_000;

type Take<'a> = &'a mut dyn FnMut(&[(Row, Life)]);

/// Gathers events, and passes them on sorted, a batch at a time. An event that several stores hold
/// comes once in a batch, but may come in several.
pub struct Batches<'a> {
    rows: Vec<(Row, Life)>,
    take: Take<'a>,
}

impl<'a> Batches<'a> {
    pub fn new(take: Take<'a>) -> Self {
        Self { rows: Vec::new(), take }
    }

    pub fn add(&mut self, row: &Row, life: Life) {
        self.rows.push((row.clone(), life));
        if self.rows.len() == BATCH {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        self.rows.sort_unstable_by(|a, b| a.0.order(&b.0));
        self.rows.dedup_by(|copy, kept| {
            copy.0.is(&kept.0) && {
                kept.1 = kept.1.max(copy.1);
                true
            }
        });
        (self.take)(&self.rows);
        self.rows.clear();
    }
}

impl GroupState {
    /// Goes through the stored and the waiting events, each with how long it is kept.
    pub fn each_row(&self, take: Take) {
        let mut batches = Batches::new(take);
        let mut add =
            |store: u32, row: &Row| batches.add(row, life_in(&self.plan, store).from(row.time));
        self.state().each_buffer(&self.plan, &mut |store, _, buffer| {
            buffer.rows.for_each(|row| add(store, row));
        });
        self.schedule.each_waiting(self.shelf(), &mut add);
        batches.flush();
    }

    /// Goes through the events that wait for the clock.
    pub fn each_waiting(&self, take: Take) {
        let mut batches = Batches::new(take);
        self.schedule.each_waiting(self.shelf(), &mut |_, row| batches.add(row, Life::NONE));
        batches.flush();
    }

    pub fn shelf(&self) -> Option<&Shelf> {
        self.state().shelf().map(|shelf| &**shelf)
    }

    pub fn usage(&self) -> Usage {
        let snapshot = self.snapshots.under_way.as_ref().map_or(0, |snapshot| snapshot.bytes);
        let unsent = Usage { bytes: snapshot, ..Usage::default() };
        [self.state().usage(), self.processor.usage(), self.schedule.usage(), unsent]
            .into_iter()
            .sum()
    }

    /// Shared stores and waiting events count for each pattern that they serve.
    pub fn usage_of(&self, member: usize) -> Usage {
        let own = self.state().usage_of(&self.plan, member);
        let (waiting, timers) = (self.schedule.sequencer().usage(), self.schedule.timers());
        Usage {
            entries: own.entries,
            bytes: own.bytes + timers.bytes_of(member),
            disk: self.disk_share(own.entries),
            waiting: waiting.waiting,
        }
    }

    /// The disk that so many entries take, if they are like the group's others.
    pub(super) fn disk_share(&self, entries: u64) -> u64 {
        let Some(shelf) = self.shelf() else { return 0 };
        let all = self.state().usage().entries + self.schedule.sequencer().usage().waiting;
        (u128::from(shelf.charged()) * u128::from(entries) / u128::from(all.max(1))) as u64
    }

    /// By member, the memory and disk that it answers for, its waiting events included. What several
    /// share is divided among them.
    pub fn burdens(&self) -> Vec<u64> {
        let (stores, sequencer) = (self.state().stores(), self.schedule.sequencer());
        let weight = |usage: Usage| usage.bytes + self.disk_share(usage.entries + usage.waiting);
        let numbers = 0..self.plan.stores.len() as u32;
        let mut by_store: Vec<_> = numbers.map(|store| weight(stores.usage_of(store))).collect();
        let sample: Vec<_> = sequencer.sample(SAMPLE).collect();
        let each = weight(sequencer.usage()) / sample.len().max(1) as u64;
        for hits in sample.iter().map(|waiting| &waiting.hits) {
            hits.iter()
                .for_each(|(store, _)| by_store[*store as usize] += each / hits.len() as u64);
        }
        let own = |member| {
            weight(self.state().marks_usage(member)) + self.schedule.timers().bytes_of(member)
        };
        let mut burdens: Vec<_> = (0..self.plan.members.len()).map(own).collect();
        for (store, bytes) in self.plan.stores.iter().zip(by_store) {
            let share = bytes / store.users.len() as u64;
            store.users.iter().for_each(|(member, _)| burdens[*member as usize] += share);
        }
        burdens
    }
}
