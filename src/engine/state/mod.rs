//! One group's state in one task: waiting events, stored events, marks and timers.
//!
//! There are no partial matches. Timers and running totals follow from the events, so only events,
//! marks and the clock are ever checkpointed.

mod buffer;
mod directory;
mod keys;
mod marks;
mod sequencer;
mod stores;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use crate::event::Micros;
use crate::plan::{Cause, Group, GroupId};

use super::checkpoint::Journal;
use super::output::Usage;
use super::row::Row;

pub use buffer::{BLOCK, BlockTest, Buffer};
pub use directory::Address;
pub use keys::{KeyId, Keys};
pub use marks::{Holder, Mark, Marks};
pub use sequencer::{Sequencer, Waiting};
pub use stores::Stores;

#[derive(Debug)]
pub struct GroupState {
    pub id: GroupId,
    pub plan: Arc<Group>,
    pub in_place: bool,
    /// Every event and deadline below it has been processed, and no other.
    pub clock: Micros,
    /// By member: events up to this time are invisible to it.
    pub starts: Vec<Micros>,
    pub keys: Keys,
    pub sequencer: Sequencer,
    pub stores: Stores,
    pub marks: Marks,
    /// A timer only says to look: one that is set twice, or for a key since freed, does no harm.
    pub timers: BinaryHeap<Reverse<(Micros, Holder)>>,
    pub journal: Journal,
    /// Kept for their capacity.
    pub tick: Vec<Waiting>,
    pub wakes: Vec<(Holder, Cause)>,
}

impl GroupState {
    pub fn new(id: GroupId, plan: Arc<Group>) -> Self {
        Self {
            id,
            in_place: false,
            clock: Micros::MIN,
            starts: vec![Micros::MIN; plan.members.len()],
            keys: Keys::default(),
            sequencer: Sequencer::default(),
            stores: Stores::new(&plan),
            marks: Marks::default(),
            timers: BinaryHeap::new(),
            journal: Journal::default(),
            tick: Vec::new(),
            wakes: Vec::new(),
            plan,
        }
    }

    #[inline]
    pub fn next_timer(&self) -> Option<Micros> {
        self.timers.peek().map(|Reverse((due, _))| *due)
    }

    pub fn next_due(&self) -> Option<Micros> {
        let expiries =
            [self.stores.next_expiry(), self.marks.next_expiry(), self.journal.next_expiry()];
        [self.sequencer.next_time(), self.next_timer()].into_iter().chain(expiries).flatten().min()
    }

    /// Each waiting or stored event once, in processing order, with how long it is kept.
    pub fn rows(&self) -> Vec<(Row, Micros)> {
        let waiting = self.sequencer.iter();
        let waiting = waiting.flat_map(|one| one.hits.iter().map(|(store, _)| (*store, &one.row)));
        let retention = |store: u32| self.plan.stores[store as usize].retention.unwrap_or(0);
        let mut rows: Vec<_> = self
            .stores
            .rows()
            .chain(waiting)
            .map(|(store, row)| (row.clone(), retention(store)))
            .collect();
        rows.sort_unstable_by(|a, b| a.0.order(&b.0).then(b.1.cmp(&a.1)));
        rows.dedup_by(|a, b| a.0.order(&b.0).is_eq());
        rows
    }

    pub fn usage(&self) -> Usage {
        [self.stores.usage(), self.marks.usage(None), self.sequencer.usage()].into_iter().sum()
    }

    /// Shared stores and waiting events count for each pattern that they serve.
    pub fn usage_of(&self, member: usize) -> Usage {
        let mut stores = self.plan.members[member].stores.to_vec();
        stores.sort_unstable();
        stores.dedup();
        let waiting = Usage { bytes: 0, ..self.sequencer.usage() };
        let stored = stores.into_iter().map(|store| self.stores.usage_of(store));
        stored.chain([self.marks.usage(Some(member as u32)), waiting]).sum()
    }
}
