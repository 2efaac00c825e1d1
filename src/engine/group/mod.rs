//! One group of patterns in one task, made of three parts:
//!
//! - the [`Schedule`] has the clock, and the events and timers that wait for it;
//! - the [`Processor`] has the stored events and marks, and applies each due event or timer to them;
//! - the [`Journal`] knows what the changelog holds of the other two, and what it lacks.

mod contents;
mod saving;

use std::sync::Arc;

use super::cursor::Cursor;
use crate::event::{Event, Micros, Value};
use crate::plan::{Group, GroupId, PatternPlan, Taker};

use super::advance::Schedule;
use super::context::{Context, Work};
use super::head_starts::HeadStart;
use super::journal::{Changes, Journal, life};
use super::operators::Operators;
use super::placement::Placement;
use super::processor::Processor;
use super::row::Row;
use super::segments::{Life, Segment};
use super::snapshot::Snapshots;
use super::spill::Budget;
use super::state::{Hits, KeyId, KeyedState, Mark, Pane, Waiting};

/// What a group made of a new event.
pub struct Taken {
    /// About what the event adds to a checkpoint.
    pub bytes: usize,
    /// Whether it had every key that a store asked for.
    pub has_keys: bool,
}

/// Keeps the parts in step: the journal hears of each new event that the schedule takes.
#[derive(Debug)]
pub struct GroupState {
    plan: Arc<Group>,
    in_place: bool,
    schedule: Schedule,
    processor: Processor,
    journal: Journal,
    snapshots: Snapshots,
}

impl GroupState {
    pub fn new(id: GroupId, plan: Arc<Group>) -> Self {
        Self {
            in_place: false,
            schedule: Schedule::new(&plan),
            processor: Processor::new(id, Arc::clone(&plan)),
            journal: Journal::default(),
            snapshots: Snapshots::default(),
            plan,
        }
    }

    #[inline]
    pub fn plan(&self) -> &Arc<Group> {
        &self.plan
    }

    pub fn state(&self) -> &KeyedState {
        self.processor.state()
    }

    /// Whether the group takes its events where they are read, and none from the shuffle.
    #[inline]
    pub fn is_in_place(&self) -> bool {
        self.in_place
    }

    pub fn set_in_place(&mut self, in_place: bool) {
        self.in_place = in_place;
    }

    pub fn set_starts(&mut self, start: &dyn Fn(&PatternPlan) -> Micros) {
        for (number, member) in self.plan.members.iter().enumerate() {
            self.processor.operators_mut().set_start(number, start(&member.plan));
        }
    }

    pub fn clock(&self) -> Micros {
        self.schedule.clock()
    }

    /// The earliest time of an event, a timer or an expiry.
    pub fn next_due(&self) -> Option<Micros> {
        let times =
            [self.schedule.next_time(), self.state().next_expiry(), self.journal.next_expiry()];
        times.into_iter().flatten().min()
    }

    /// True if the clock reached `target`, and false if the budget ran out first.
    pub fn advance(&mut self, target: Micros, budget: &mut u64, work: &mut Work) -> bool {
        let Self { plan, schedule, processor, journal, .. } = self;
        schedule.advance(target, budget, plan, processor, journal, work)
    }

    /// Stores some of the events below the clock that [`Self::take_again`] took, without searching.
    /// True when all are stored.
    pub fn catch_up(&mut self, work: &mut Work) -> bool {
        self.schedule.catch_up(&self.plan, &mut self.processor, &mut self.journal, work)
    }

    /// Moves about `bytes` from memory to the budget's disk.
    pub fn spill(&mut self, bytes: u64, budget: &Arc<Budget>) {
        self.processor.state_mut().prepare_to_spill(budget);
        self.schedule.spill(bytes, &self.plan, &mut self.processor);
        self.state().shelf().into_iter().for_each(|shelf| shelf.flush());
    }

    /// Takes a new event for its keys that are ours, unless the clock has passed it.
    #[inline(always)]
    pub fn take_new(
        &mut self,
        event: &Event,
        takers: &[Taker],
        is_ours: impl FnMut(&Group, u32, &Value) -> bool,
        context: Context,
    ) -> Taken {
        let (hits, has_keys) = self.hold_keys(event, takers, is_ours, context);
        if hits.is_empty() || self.schedule.has_reached(event.time) {
            hits.iter().for_each(|(_, key)| self.processor.state_mut().drop_hold(*key));
            return Taken { bytes: 0, has_keys };
        }
        let waiting = enqueue(event, hits, &self.plan, &mut self.schedule);
        self.journal.note(waiting, &self.plan);
        Taken { bytes: waiting.row.bytes() as usize - size_of::<Row>(), has_keys }
    }

    /// Takes an event that the group had before a restore or a change of plan.
    pub fn take_again(
        &mut self,
        event: &Event,
        takers: &[Taker],
        placement: Placement,
        context: Context,
    ) -> Life {
        match self.hold_keys(event, takers, placement.local(), context) {
            (hits, _) if hits.is_empty() => Life::NONE,
            (hits, _) => life(enqueue(event, hits, &self.plan, &mut self.schedule), &self.plan),
        }
    }

    /// Finds the event's key for each store, and holds those that this task owns. Also returns
    /// whether it had every key that was asked for.
    #[inline(always)]
    fn hold_keys(
        &mut self,
        event: &Event,
        takers: &[Taker],
        mut is_ours: impl FnMut(&Group, u32, &Value) -> bool,
        context: Context,
    ) -> (Hits, bool) {
        if let [Taker::Store { store, .. }] = *takers {
            let key = self.hold_key(event, store, &mut is_ours, context);
            let hits = Hits::from_buf_and_len(
                [(store, key.flatten().unwrap_or(0)); 2],
                key.flatten().is_some().into(),
            );
            return (hits, key.is_some());
        }
        let (mut hits, mut keyed) = (Hits::new(), true);
        let mut known: Option<(u32, Option<KeyId>)> = None;
        for taker in takers {
            let Taker::Store { store, .. } = *taker else { continue };
            let route = self.plan.route_of(store);
            let key = match known {
                Some((same, key)) if same == route => {
                    key.inspect(|key| self.state_mut().hold(*key))
                }
                _ => {
                    let key = self.hold_key(event, store, &mut is_ours, context);
                    keyed &= key.is_some();
                    key.flatten()
                }
            };
            known = Some((route, key));
            if let Some(key) = key {
                hits.push((store, key));
            }
        }
        if self.plan.has_stages {
            hits.sort_by_key(|(store, _)| self.plan.stores[*store as usize].stage);
        }
        (hits, keyed)
    }

    /// None if the event lacks the store's key. Otherwise the key's number, if this task owns it.
    #[inline(always)]
    fn hold_key(
        &mut self,
        event: &Event,
        store: u32,
        is_ours: &mut impl FnMut(&Group, u32, &Value) -> bool,
        context: Context,
    ) -> Option<Option<KeyId>> {
        let (group, route, mut computed) = (&*self.plan, self.plan.route_of(store), None);
        let key = context.key(&group.routes[route as usize].key, event, &mut computed)?;
        if !self.in_place && !is_ours(group, route, key) {
            return Some(None);
        }
        Some(Some(self.processor.state_mut().acquire(key)))
    }
}

/// Lets an event wait that some store takes, so one of the group's inputs.
#[inline(always)]
fn enqueue<'a>(
    event: &Event,
    hits: Hits,
    group: &Group,
    schedule: &'a mut Schedule,
) -> &'a Waiting {
    let input = match group.inputs[..] {
        [_] => 0,
        ref inputs => inputs.iter().position(|input| *input == event.stream).unwrap_or(0),
    };
    schedule.push(event, (input as u8, &group.columns[input]), hits)
}

/// Restores.
impl GroupState {
    pub fn restore_clock(&mut self, (clock, cursor): (Micros, Option<Cursor>)) {
        self.schedule.resume_at(clock, cursor);
        self.journal.restore_clock();
    }

    pub fn restore_segment(&mut self, segment: Segment, bytes: usize, life: Life) {
        self.journal.segments.add(segment, bytes, life, self.clock());
    }

    /// Gives a key its panes in one store, if it is this task's.
    pub fn restore_panes(&mut self, store: u32, key: &Value, panes: &[Pane], placement: Placement) {
        let Self { plan, schedule, processor, .. } = self;
        if self.in_place || placement.local()(plan, plan.stores[store as usize].route, key) {
            schedule.restore_panes(plan, processor, (store, key), panes);
        }
    }

    pub fn restore_mark(&mut self, member: u32, key: &Value, mark: Mark) {
        self.processor.state_mut().put_mark(member, key, mark);
    }

    pub fn restore_head_start(&mut self, key: Value, head_start: HeadStart) {
        self.schedule.head_starts.give(key, head_start);
    }

    /// Head starts are written once, so their records must stay while this holds.
    pub fn has_head_starts(&self) -> bool {
        self.schedule.head_starts.reach(self.clock())
    }

    /// Counts all that the group now has as written.
    pub fn finish_restore(&mut self) {
        self.journal.take_unwritten();
        self.processor.state_mut().track_marks(std::iter::empty());
    }
}

/// Changes of plan. A member's *heir* is the member of the new group that continues its state.
impl GroupState {
    /// Follows an unchanged group to its place in a new plan.
    pub fn renumber(&mut self, id: GroupId) {
        self.processor.operators_mut().renumber(id);
    }

    /// Takes over the clock of `old`, and the starts of its members that have heirs.
    pub fn inherit(&mut self, old: &Self, heirs: &[Option<u32>]) {
        self.in_place = old.in_place;
        self.schedule.resume_at(old.clock(), old.schedule.cursor().cloned());
        self.schedule.head_starts = old.schedule.head_starts.clone();
        for (member, heir) in heirs.iter().enumerate() {
            let Some(heir) = *heir else { continue };
            let start = old.processor.operators().start(member);
            self.processor.operators_mut().set_start(heir as usize, start);
        }
    }

    /// Carries on the changelog records of `old`, so that the next checkpoint only adds to them.
    pub fn continue_journal(&mut self, old: Self, heirs: &[Option<u32>]) {
        if let Some(marks) = old.state().unwritten_marks() {
            let heir = |(member, key): (u32, Value)| Some((heirs[member as usize]?, key));
            self.processor.state_mut().track_marks(marks.into_iter().filter_map(heir));
        }
        self.journal = old.journal;
    }

    /// Tombstones all of the group's changelog records.
    pub fn erase(self, changes: &mut Changes) {
        self.journal.erase(self.plan.id, changes);
    }

    pub fn state_mut(&mut self) -> &mut KeyedState {
        self.processor.state_mut()
    }

    pub fn operators(&self) -> &Operators {
        self.processor.operators()
    }

    pub fn operators_mut(&mut self) -> &mut Operators {
        self.processor.operators_mut()
    }

    /// Does what a member's timer for `due` would have done.
    pub fn fire(&mut self, due: Micros, member: u32, key: &Value, work: &mut Work) {
        let key = self.state_mut().acquire(key);
        self.state_mut().touch_once(key, Micros::MIN);
        self.processor.fire(due, (member, key), work);
        self.state_mut().drop_hold(key);
        self.journal.note_progress();
    }

    /// The number of deadlines that wait for the members that `of` picks.
    pub fn waiting_deadlines(&self, of: impl Fn(u32) -> bool) -> u64 {
        self.schedule.count_timers(of)
    }
}
