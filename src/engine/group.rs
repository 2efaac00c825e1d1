//! One group of patterns in one task, made of three parts:
//!
//! - the [`Schedule`] has the clock, and the events and timers that wait for it;
//! - the [`Processor`] has the stored events and marks, and applies each due event or timer to them;
//! - the [`Journal`] knows what the changelog holds of the other two, and what it lacks.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::cursor::Cursor;
use crate::event::{Event, Micros, Value};
use crate::plan::{Group, GroupId, PatternPlan, Plan, Stage, Taker};

use super::advance::Schedule;
use super::context::{Context, Work};
use super::head_starts::HeadStart;
use super::journal::{Changes, Journal};
use super::operators::Operators;
use super::output::Usage;
use super::placement::Placement;
use super::processor::Processor;
use super::row::Row;
use super::state::{KeyId, KeyedState, Mark, Unwritten, Waiting};

/// Keeps the parts in step: the journal hears of each new event that the schedule takes.
#[derive(Debug)]
pub struct GroupState {
    plan: Arc<Group>,
    in_place: bool,
    schedule: Schedule,
    processor: Processor,
    journal: Journal,
}

impl GroupState {
    pub fn new(id: GroupId, plan: Arc<Group>) -> Self {
        Self {
            in_place: false,
            schedule: Schedule::new(),
            processor: Processor::new(id, Arc::clone(&plan)),
            journal: Journal::default(),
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

    /// Stores the events below the clock that [`Self::take_again`] took, without searching.
    pub fn catch_up(&mut self, work: &mut Work) {
        self.schedule.catch_up(&self.plan, &mut self.processor, &mut self.journal, work);
    }

    /// Takes a new event, unless the clock has passed it. False if the event lacks a key that some
    /// store asks for.
    #[inline]
    pub fn take_new(
        &mut self,
        event: &Event,
        takers: &[Taker],
        placement: Placement,
        context: Context,
    ) -> bool {
        if self.schedule.has_reached(event.time) {
            return true;
        }
        let (waiting, keyed) = self.prepare(event, takers, placement, context);
        if let Some(waiting) = waiting {
            self.journal.note(&waiting, &self.plan);
            self.schedule.push(waiting);
        }
        keyed
    }

    /// Takes an event that the group had before a restore or a change of plan.
    pub fn take_again(
        &mut self,
        event: &Event,
        takers: &[Taker],
        placement: Placement,
        context: Context,
    ) {
        if let (Some(waiting), _) = self.prepare(event, takers, placement, context) {
            self.schedule.push(waiting);
        }
    }

    /// Finds the event's key for each store, and holds those that this task owns. Returns the event
    /// ready to wait, unless it holds no key, and whether it had every key that was asked for.
    #[inline]
    fn prepare(
        &mut self,
        event: &Event,
        takers: &[Taker],
        placement: Placement,
        context: Context,
    ) -> (Option<Waiting>, bool) {
        let (group, state) = (&*self.plan, self.processor.state_mut());
        let (mut hits, mut keyed, mut staged) = (SmallVec::<[(u32, KeyId); 2]>::new(), true, false);
        let mut known: Option<(u32, Option<KeyId>)> = None;
        for taker in takers {
            let Taker::Store { store, .. } = *taker else { continue };
            let route = group.stores[store as usize].route;
            staged |= group.stores[store as usize].stage != Stage::Plain;
            let key = match known {
                Some((same, key)) if same == route => key.inspect(|key| state.hold(*key)),
                _ => {
                    let key = context.key(&group.routes[route as usize].key, event);
                    keyed &= key.is_some();
                    let ours =
                        |key: &Cow<Value>| self.in_place || placement.is_local(group, route, key);
                    key.filter(ours).map(|key| state.acquire(&key))
                }
            };
            known = Some((route, key));
            if let Some(key) = key {
                hits.push((store, key));
            }
        }
        if staged {
            hits.sort_by_key(|(store, _)| group.stores[*store as usize].stage);
        }
        let input = group
            .inputs
            .iter()
            .position(|input| *input == event.stream)
            .filter(|_| !hits.is_empty());
        let row = |input: usize| Row::new(event, input as u8, group.columns[input].iter().copied());
        (input.map(|input| Waiting { row: row(input), hits }), keyed)
    }

    /// Each waiting or stored event once, in processing order, with how long it is kept.
    pub fn rows(&self) -> Vec<(Row, Micros)> {
        let waiting = self.schedule.events();
        let waiting = waiting.flat_map(|one| one.hits.iter().map(|(store, _)| (*store, &one.row)));
        let retention = |store: u32| self.plan.stores[store as usize].retention.unwrap_or(0);
        let mut rows: Vec<_> = self
            .state()
            .stores()
            .rows()
            .chain(waiting)
            .map(|(store, row)| (row.clone(), retention(store)))
            .collect();
        rows.sort_unstable_by(|a, b| a.0.order(&b.0).then(b.1.cmp(&a.1)));
        rows.dedup_by(|a, b| a.0.order(&b.0).is_eq());
        rows
    }

    pub fn usage(&self) -> Usage {
        [self.state().usage(), self.processor.usage(), self.schedule.usage()].into_iter().sum()
    }

    /// Shared stores and waiting events count for each pattern that they serve.
    pub fn usage_of(&self, member: usize) -> Usage {
        let waiting = Usage { bytes: 0, ..self.schedule.usage() };
        [self.state().usage_of(&self.plan, member), waiting].into_iter().sum()
    }
}

/// Checkpoints and restores.
impl GroupState {
    pub fn checkpoint(&mut self, plan: &Plan, changes: &mut Changes) {
        let clock = self.clock();
        let rows = self.journal.take_unwritten().unwrap_or_else(|| self.rows().into());
        self.journal.write_events(plan, &self.plan, &rows, clock, changes);
        let marks = self.processor.state_mut().take_unwritten_marks();
        self.journal.write_marks(&self.plan, marks, clock, changes);
        self.journal.write_clock(self.plan.id, clock, self.schedule.cursor(), changes);
    }

    pub fn restore_clock(&mut self, (clock, cursor): (Micros, Option<Cursor>)) {
        self.schedule.resume_at(clock, cursor);
        self.journal.restore_clock();
    }

    pub fn restore_segment(&mut self, number: u64, expires: Micros, chunks: u32) {
        self.journal.restore_segment(number, expires, chunks);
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
        self.processor.state_mut().set_unwritten_marks(Unwritten::Only(Default::default()));
    }
}

/// Changes of plan. A member's *heir* is the member of the new group that continues its state.
impl GroupState {
    /// Follows an unchanged group to its place in a new plan.
    pub fn renumber(&mut self, id: GroupId) {
        self.processor.operators_mut().renumber(id);
    }

    /// Takes over the clock of `old`, and the starts and marks of its members that have heirs.
    /// Returns the marks among them that the changelog records of `old` lack.
    pub fn inherit(&mut self, old: &Self, heirs: &[Option<u32>]) -> Unwritten {
        self.in_place = old.in_place;
        self.schedule.resume_at(old.clock(), old.schedule.cursor().cloned());
        self.schedule.head_starts = old.schedule.head_starts.clone();
        for (member, heir) in heirs.iter().enumerate() {
            let Some(heir) = *heir else { continue };
            let start = old.processor.operators().start(member);
            self.processor.operators_mut().set_start(heir as usize, start);
        }
        self.processor.state_mut().inherit_marks(old.state(), heirs)
    }

    /// Carries on the changelog records of `old`, so that the next checkpoint only adds to them.
    pub fn continue_journal(&mut self, old: Self, marks: Unwritten) {
        self.journal = old.journal;
        self.processor.state_mut().set_unwritten_marks(marks);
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

    /// The events that wait for the clock, in no order.
    pub fn waiting_rows(&self) -> impl Iterator<Item = &Row> {
        self.schedule.events().map(|waiting| &waiting.row)
    }

    /// Does what a member's timer for `due` would have done.
    pub fn fire(&mut self, due: Micros, member: u32, key: &Value, work: &mut Work) {
        let key = self.state_mut().acquire(key);
        self.processor.fire(due, (member, key), work);
        self.state_mut().drop_hold(key);
        self.journal.note_progress();
    }

    /// The number of deadlines that wait for the members that `of` picks.
    pub fn waiting_deadlines(&self, of: impl Fn(u32) -> bool) -> u64 {
        self.schedule.count_timers(of)
    }
}
