//! Moves an engine to a new plan. A group whose patterns changed is rebuilt from its own events.

use std::sync::Arc;

use ahash::AHashMap;

use crate::plan::{GroupId, PatternId, PatternPlan, Plan};

use super::Engine;
use super::context::{Context, Work};
use super::group::GroupState;
use super::output::Output;

/// When patterns leave a group, its stored records are replaced by what the others need, if that is
/// at most this many events. Otherwise they are left to expire, since one transaction can't be huge.
const MOST_REWRITTEN: u64 = 200_000;

/// The pattern that carries on the state of `old`. In a service, where no incarnation is 0, a former
/// does so even if its streams are defined anew.
fn heir_of(old: &PatternPlan, plan: &Plan) -> Option<PatternId> {
    let same = plan.version_id(old.name(), old.incarnation);
    same.filter(|new| old.incarnation > 0 || plan.patterns[*new].continues(old))
}

impl Engine {
    /// Unchanged patterns keep their state, and that of the others is tombstoned at the next
    /// checkpoint. Returns how many deadlines of theirs were still waiting.
    pub fn replan(&mut self, plan: Arc<Plan>) -> u64 {
        let old_plan = std::mem::replace(&mut self.plan, Arc::clone(&plan));
        self.tallies.replan(&old_plan, &plan);
        self.streams.resize_with(plan.streams.len(), Default::default);
        (self.ledger, self.unheard, self.unordered_shares) = Default::default();

        let mut old: AHashMap<_, _> =
            self.groups.drain(..).map(|state| (state.plan().id, state)).collect();
        // A former's deadlines have gone to the version that took over.
        let is_lost = |pattern: &PatternPlan| {
            let mut versions = old_plan.versions(pattern.name()).map(|id| &old_plan.patterns[id]);
            versions.all(|old| heir_of(old, &plan).is_none())
        };
        let lost = |state: &GroupState| {
            let lost: Vec<_> = state.plan().members.iter().map(|it| is_lost(&it.plan)).collect();
            state.waiting_deadlines(|member| lost[member as usize])
        };
        let mut dropped = 0;
        for (id, group) in plan.groups.iter().enumerate() {
            match old.remove(&group.id) {
                Some(mut state) if Arc::ptr_eq(state.plan(), group) => {
                    state.renumber(id);
                    self.groups.push(state);
                }
                state => {
                    self.groups.push(GroupState::new(id, Arc::clone(group)));
                    dropped += state.as_ref().map_or(0, lost);
                    state.into_iter().for_each(|state| self.inherit(id, state));
                }
            }
        }
        for state in old_plan.groups.iter().filter_map(|group| old.remove(&group.id)) {
            dropped += lost(&state);
            self.note_failure(&state);
            state.erase(&mut self.retired);
        }
        dropped
    }

    /// Fills a new group from the one that it replaces.
    fn inherit(&mut self, group: GroupId, mut old: GroupState) {
        let plan = Arc::clone(&self.plan);
        let heirs: Vec<Option<u32>> = (old.plan().members.iter())
            .map(|member| {
                let id = heir_of(&member.plan, &plan)?;
                let (own, heir) = plan.placement(id)?;
                (own == group).then_some(heir as u32)
            })
            .collect();
        self.groups[group].inherit(&old, &heirs);
        let new = &plan.groups[group];
        let mut inherited = vec![false; new.stores.len()];
        for heir in heirs.iter().flatten() {
            let stores = new.members[*heir as usize].stores.iter();
            stores.for_each(|store| inherited[*store as usize] = true);
        }
        self.make_room_beside(&mut old);
        let totals = new.stores_of_totals();
        old.state().each_mark(&mut |member, key, mark| {
            let Some(heir) = heirs[member as usize] else { return };
            self.groups[group].restore_mark(heir, key, mark.clone());
            self.fit_now_and_then();
        });
        if !totals.is_empty() {
            old.state().each_buffer(old.plan(), &mut |store, key, buffer| {
                let rule = old.plan().stores[store as usize].condensing.as_ref();
                let stores = rule.and_then(|rule| totals.get(&rule.id)).into_iter().flatten();
                for (store, _) in stores.filter(|(store, _)| inherited[*store as usize]) {
                    self.groups[group].restore_panes(*store, key, buffer.panes(), self.placement);
                    self.fit_now_and_then();
                }
            });
        }
        old.each_row(&mut |rows| {
            for (row, _) in rows {
                let event = row.event(new.inputs[usize::from(row.input())]);
                self.readmit(group, &event, |store| inherited[store as usize]);
            }
            self.fit();
        });
        self.note_failure(&old);
        self.catch_up(group);

        let state = &mut self.groups[group];
        let left = state.usage();
        let is_rewritable = left.entries + left.waiting <= MOST_REWRITTEN && !old.has_head_starts();
        if heirs.contains(&None) && is_rewritable {
            old.erase(&mut self.retired);
        } else {
            state.continue_journal(old, &heirs);
        }
    }

    /// Stores the readmitted events that were processed before, without searching from them.
    pub(super) fn catch_up(&mut self, group: GroupId) {
        let mut is_done = false;
        while !is_done {
            let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.unheard };
            is_done = self.groups[group].catch_up(&mut Work {
                context,
                limits: self.limits,
                stops_within_time: self.stops_within_time,
                tallies: &mut self.tallies,
                out: &mut Output::default(),
            });
            self.fit();
        }
    }
}
