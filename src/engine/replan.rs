//! Moves an engine to a new plan. A group whose patterns changed is rebuilt from its own events.

use std::sync::Arc;

use ahash::AHashMap;

use crate::plan::{GroupId, Plan};

use super::Engine;
use super::context::{Context, Work};
use super::group::GroupState;
use super::output::Output;

/// When patterns leave a group, its stored records are replaced by what the others need, if that is
/// at most this many events. Otherwise they are left to expire, since one transaction can't be huge.
const MOST_REWRITTEN: u64 = 200_000;

impl Engine {
    /// Unchanged patterns keep their state, and that of the others is tombstoned at the next
    /// checkpoint. Returns how many deadlines of theirs were still waiting.
    pub fn replan(&mut self, plan: Arc<Plan>) -> u64 {
        let old_plan = std::mem::replace(&mut self.plan, Arc::clone(&plan));
        self.tallies.replan(&old_plan, &plan);
        self.streams.resize_with(plan.streams.len(), Default::default);
        (self.ledger, self.unheard) = Default::default();

        let mut old: AHashMap<_, _> =
            self.groups.drain(..).map(|state| (state.plan().id, state)).collect();
        let mut dropped = 0;
        for (id, group) in plan.groups.iter().enumerate() {
            match old.remove(&group.id) {
                Some(mut state) if Arc::ptr_eq(state.plan(), group) => {
                    state.renumber(id);
                    self.groups.push(state);
                }
                state => {
                    self.groups.push(GroupState::new(id, Arc::clone(group)));
                    dropped += state.map_or(0, |state| self.inherit(id, state));
                }
            }
        }
        for state in old_plan.groups.iter().filter_map(|group| old.remove(&group.id)) {
            dropped += state.waiting_deadlines(|_| true);
            state.erase(&mut self.retired);
        }
        dropped
    }

    /// Fills a new group from the one that it replaces. Returns how many deadlines were dropped.
    fn inherit(&mut self, group: GroupId, old: GroupState) -> u64 {
        let plan = Arc::clone(&self.plan);
        let heirs: Vec<Option<u32>> = (old.plan().members.iter())
            .map(|member| {
                let id = plan.pattern_id(member.plan.name())?;
                let (own, heir) = plan.placement(id)?;
                (own == group && plan.patterns[id].continues(&member.plan)).then_some(heir as u32)
            })
            .collect();
        let unwritten_marks = self.groups[group].inherit(&old, &heirs);
        let new = &plan.groups[group];
        let mut inherited = vec![false; new.stores.len()];
        for heir in heirs.iter().flatten() {
            let stores = new.members[*heir as usize].stores.iter();
            stores.for_each(|store| inherited[*store as usize] = true);
        }
        for (row, _) in old.rows() {
            self.readmit(group, &row.event(new.inputs[usize::from(row.input())]), |store| {
                inherited[store as usize]
            });
        }
        self.catch_up(group);

        let dropped = old.waiting_deadlines(|member| heirs[member as usize].is_none());
        let state = &mut self.groups[group];
        let left = state.usage();
        let is_rewritable = left.entries + left.waiting <= MOST_REWRITTEN && !old.has_head_starts();
        if heirs.contains(&None) && is_rewritable {
            old.erase(&mut self.retired);
        } else {
            state.continue_journal(old, unwritten_marks);
        }
        dropped
    }

    /// Stores the readmitted events that were processed before, without searching from them.
    pub(super) fn catch_up(&mut self, group: GroupId) {
        let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.unheard };
        let (tallies, out) = (&mut self.tallies, &mut Output::default());
        self.groups[group].catch_up(&mut Work {
            context,
            limits: self.limits,
            stops_within_time: self.stops_within_time,
            tallies,
            out,
        });
    }
}
