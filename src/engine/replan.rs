//! Moves an engine to a new plan. A group whose patterns changed is rebuilt from its own events.

use std::cmp::Reverse;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use crate::event::Value;
use crate::plan::{GroupId, Plan};

use super::Engine;
use super::context::{Context, Work};
use super::output::Output;
use super::state::{GroupState, Mark};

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
        (self.unlike, self.unheard) = Default::default();

        let mut old: AHashMap<_, _> =
            self.groups.drain(..).map(|state| (state.plan.id, state)).collect();
        let mut dropped = 0;
        for (id, group) in plan.groups.iter().enumerate() {
            match old.remove(&group.id) {
                Some(state) if Arc::ptr_eq(&state.plan, group) => {
                    self.groups.push(GroupState { id, ..state })
                }
                state => {
                    self.groups.push(GroupState::new(id, Arc::clone(group)));
                    dropped += state.map_or(0, |state| self.inherit(id, state));
                }
            }
        }
        let mut retired: Vec<_> = old.into_values().collect();
        retired.sort_by_key(|state| state.id);
        for state in retired {
            dropped += waiting_deadlines(&state, |_| true);
            state.journal.erase(state.plan.id, &mut self.retired);
        }
        dropped
    }

    fn inherit(&mut self, group: GroupId, mut old: GroupState) -> u64 {
        let plan = Arc::clone(&self.plan);
        let heirs: Vec<Option<u32>> = (old.plan.members.iter())
            .map(|member| {
                let id = plan.pattern_id(member.plan.name())?;
                let (own, heir) = plan.placement(id)?;
                (own == group && plan.patterns[id].continues(&member.plan)).then_some(heir as u32)
            })
            .collect();
        let state = &mut self.groups[group];
        let mut inherited = vec![false; state.plan.stores.len()];
        for (heir, start) in
            heirs.iter().zip(&old.starts).filter_map(|(heir, start)| Some(((*heir)?, start)))
        {
            state.starts[heir as usize] = *start;
            state.plan.members[heir as usize]
                .stores
                .iter()
                .for_each(|store| inherited[*store as usize] = true);
        }
        (state.in_place, state.clock) = (old.in_place, old.clock);

        let unwritten = old.marks.changed.take();
        let mut changed = AHashSet::new();
        for (holder @ (member, key), mark) in old.marks.iter() {
            let Some(heir) = heirs[member as usize] else { continue };
            let key = state.put_mark(heir, old.keys.get(key), mark.clone());
            changed.extend(
                unwritten.as_ref().filter(|all| all.contains(&holder)).map(|_| (heir, key)),
            );
        }
        for (row, _) in old.rows() {
            self.readmit(group, &row.event, |store| inherited[store as usize]);
        }
        self.catch_up(group);

        let dropped = waiting_deadlines(&old, |member| heirs[member as usize].is_none());
        let state = &mut self.groups[group];
        let left = state.usage();
        if heirs.contains(&None) && left.entries + left.waiting <= MOST_REWRITTEN {
            old.journal.erase(old.plan.id, &mut self.retired);
        } else {
            state.journal = old.journal;
            state.marks.changed = unwritten.map(|_| changed);
        }
        dropped
    }

    /// Stores the readmitted events that were processed before, without searching from them.
    pub(super) fn catch_up(&mut self, group: GroupId) {
        let context = Context { plan: &self.plan, tables: &self.tables, unlike: &self.unheard };
        let (tallies, spares, out) = (&mut self.tallies, &mut self.spares, &mut Output::default());
        self.groups[group].catch_up(&mut Work {
            context,
            limits: self.limits,
            tallies,
            spares,
            out,
        });
    }
}

impl GroupState {
    /// Replaces a member's mark for a key, and returns the key's number.
    pub fn put_mark(&mut self, member: u32, key: &Value, mark: Mark) -> u32 {
        let key = self.keys.acquire(key);
        self.marks.update((member, key), mark.expires, &mut self.keys, |known| *known = mark);
        self.keys.drop_hold(key);
        key
    }
}

fn waiting_deadlines(state: &GroupState, of: impl Fn(u32) -> bool) -> u64 {
    let timers = state.timers.iter().filter(|Reverse((_, (member, _)))| of(*member));
    timers.collect::<AHashSet<_>>().len() as u64
}
