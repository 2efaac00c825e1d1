//! Keeps an engine within the budget that it shares with the others of its process.

use std::sync::Arc;

use crate::event::Text;

use super::Engine;
use super::group::GroupState;
use super::spill::{Account, Budget, DiskError};

/// A group that holds less isn't worth a file.
const LEAST_SPILLED: u64 = if cfg!(test) { 1 } else { 128 << 10 };

const FITTED_EVERY: u64 = if cfg!(test) { 2 } else { 1_024 };

impl Engine {
    /// Without a budget, all state stays in memory. Set it before a restore.
    pub fn set_budget(&mut self, budget: Arc<Budget>) {
        self.account = Some(Account::new(budget));
    }

    /// Tells the budget what the engine holds, and spills if memory is tight. Call it after each
    /// bounded amount of work.
    pub fn fit(&mut self) {
        let Some(account) = &mut self.account else { return };
        let held = |groups: &[GroupState]| groups.iter().map(|group| group.usage().bytes).sum();
        let before: u64 = held(&self.groups);
        account.set(before);
        let Some(excess) = account.excess() else { return };
        let largest = self.groups.iter().map(|group| group.usage().bytes).max().unwrap_or(0);
        for group in &mut self.groups {
            let bytes = group.usage().bytes;
            if bytes >= LEAST_SPILLED.max(largest / 16) {
                let share = u128::from(bytes) * u128::from(excess) / u128::from(before);
                group.spill(share as u64, account.budget());
            }
        }
        account.spilled(excess, held(&self.groups));
    }

    /// As [`Engine::fit`], after a piece of work that is too small to be worth it.
    pub(super) fn fit_now_and_then(&mut self) {
        self.unfitted += 1;
        if self.unfitted.is_multiple_of(FITTED_EVERY) {
            self.fit();
        }
    }

    /// Spills a group that is about to be copied, unless memory has room for both.
    pub(super) fn make_room_beside(&self, old: &mut GroupState) {
        let (Some(account), bytes) = (&self.account, old.usage().bytes) else { return };
        let budget = account.budget();
        let is_crowded = budget.memory_used() + bytes > budget.memory_limit();
        if is_crowded && bytes >= LEAST_SPILLED && budget.can_spill() {
            old.spill(bytes, budget);
        }
    }

    /// Call it before a group is dropped.
    pub(super) fn note_failure(&mut self, group: &GroupState) {
        let failure = group.shelf().and_then(|shelf| shelf.failure());
        self.failure = self.failure.take().or_else(|| failure.cloned());
    }

    /// The memory and disk that each pattern answers for, where that is any.
    pub fn burdens(&self) -> impl Iterator<Item = (Text, u64)> {
        let groups = self.groups.iter().enumerate();
        let all =
            groups.flat_map(|(id, it)| self.plan.members(id).iter().copied().zip(it.burdens()));
        all.filter(|(_, bytes)| *bytes > 0)
            .map(|(id, it)| (self.plan.patterns[id].name().clone(), it))
    }

    /// If the disk has failed, all that the engine has given since its last checkpoint is void, that
    /// checkpoint included unless this was asked after it.
    pub fn failure(&self) -> Option<&DiskError> {
        let mut shelves = self.groups.iter().filter_map(|group| group.shelf());
        self.failure.as_ref().or_else(|| shelves.find_map(|shelf| shelf.failure()))
    }
}
