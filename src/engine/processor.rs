//! What one due event or timer does to a group's state. `advance` decides when each is due.
//!
//! An event is processed in two steps: it is *stored* in the stores whose filters it passed, which
//! may set timers, and later it *wakes* the patterns that it could complete or reset.

use std::cell::LazyCell;
use std::sync::Arc;

use crate::event::{Micros, Value};
use crate::plan::{Cause, Due, Group, GroupId, Stage, Wake};

use super::condense::{condense, is_due};
use super::context::{Context, Work};
use super::deadlines::{Deadlines, Stored};
use super::memory::prefetch;
use super::operators::{Occasion, Operators};
use super::output::Usage;
use super::row::Row;
use super::search::{Bindings, View, index_value, windows};
use super::state::{
    Address, Buffer, Holder, KeyId, KeyedState, Mark, NamedTimer, Pane, Sequencer, Timers, Waiting,
};

const WAKES_A_LINE: usize = 64 / size_of::<Wake>();

/// Events must be stored in processing order. No call leaves work half done for the next.
#[derive(Debug)]
pub struct Processor {
    state: KeyedState,
    operators: Operators,
    deadlines: Deadlines,
    /// Empty between calls, and kept for its capacity.
    wakes: Vec<(Holder, Cause)>,
}

impl Processor {
    pub fn new(id: GroupId, plan: Arc<Group>) -> Self {
        Self {
            state: KeyedState::new(&plan),
            operators: Operators::new(id, plan),
            deadlines: Deadlines::default(),
            wakes: Vec::new(),
        }
    }

    #[inline]
    pub fn state(&self) -> &KeyedState {
        &self.state
    }

    #[inline]
    pub fn state_mut(&mut self) -> &mut KeyedState {
        &mut self.state
    }

    pub fn operators(&self) -> &Operators {
        &self.operators
    }

    pub fn operators_mut(&mut self) -> &mut Operators {
        &mut self.operators
    }

    /// Stores an event, and takes the stores that turn it away off its hits. Timers below `clock`
    /// have fired before, and are not set again.
    #[inline]
    pub fn store(
        &mut self,
        group: &Group,
        waiting: &mut Waiting,
        timers: &mut Timers,
        clock: Micros,
        work: &mut Work,
    ) {
        let Waiting { row, hits } = waiting;
        hits.retain(|&mut (store, key)| {
            self.state.touch(key, row.time);
            let entered = self.enter(group, (store, key), row, timers, clock, work);
            if !entered {
                self.state.drop_hold(key);
            }
            entered
        });
        if group.computes_deadlines {
            let stored =
                Stored { group, operators: &self.operators, state: &mut self.state, clock };
            self.deadlines.set(waiting, stored, timers, work);
        }
    }

    /// What it holds beside the keyed state.
    pub fn usage(&self) -> Usage {
        self.deadlines.usage()
    }

    /// Ends an event's wait: drops its holds on its keys.
    #[inline]
    pub fn finish(&mut self, waiting: Waiting) {
        waiting.hits.iter().for_each(|(_, key)| self.state.drop_hold(*key));
    }

    /// Searches for the matches that a timer ends. Returns the steps taken.
    pub fn fire(&mut self, due: Micros, holder: Holder, work: &mut Work) -> u64 {
        let lasts = self.deadlines.take(due, holder);
        self.operators.fire(&mut self.state, holder, due, &lasts, work)
            + self.state.take_disk_steps()
    }

    /// After a timer of a member with a [`Due::AfterNewest`], sets its next one.
    #[inline]
    pub fn set_again(&self, group: &Group, due: Micros, holder: Holder, timers: &mut Timers) {
        let (Some((store, wait)), key) = (group.members[holder.0 as usize].heartbeat, holder.1)
        else {
            return;
        };
        let buffer = self.state.stores().get(Address { store, key, index: key });
        let next = buffer.and_then(Buffer::newest).map(|newest| newest.saturating_add(wait));
        next.filter(|next| *next > due).into_iter().for_each(|next| timers.set(next, holder));
    }

    /// A timer as it must be to outlast its key's number. None if the key has gone.
    pub fn name_timer(
        &mut self,
        due: Micros,
        holder @ (member, key): Holder,
    ) -> Option<NamedTimer> {
        let (lasts, keys) = (self.deadlines.remove(due, holder), self.state.keys());
        keys.is_held(key).then(|| NamedTimer { member, key: keys.get(key).clone(), lasts })
    }

    /// Brings a timer's key into memory. None if it has no state.
    pub fn number_timer(&mut self, due: Micros, timer: NamedTimer) -> Option<Holder> {
        let holder @ (_, key) = (timer.member, self.state.acquire(&timer.key));
        self.state.touch_once(key, due);
        self.state.drop_hold(key);
        self.state.keys().is_held(key).then(|| {
            self.deadlines.put_back(due, holder, timer.lasts);
            holder
        })
    }

    /// Gives a key its panes in one store, unless it has later ones. It must have no rows there yet.
    pub fn restore_panes(
        &mut self,
        group: &Group,
        (store, key): (u32, &Value),
        panes: &[Pane],
        (timers, clock): (&mut Timers, Micros),
    ) {
        let key = self.state.acquire(key);
        let address = Address { store, key, index: key };
        self.state.touch_once(key, Micros::MIN);
        if panes.last().is_some_and(|newest| !self.is_in_panes(address, &newest.last)) {
            self.state.condense(address, 0, |known| *known = panes.to_vec());
            let mut previous = None;
            for time in panes.iter().map(|pane| pane.last.time) {
                set_alarms(group, address, (previous.replace(time), time), timers, clock);
            }
        }
        self.state.drop_hold(key);
    }

    /// A restore goes through events that a snapshot has counted already.
    #[inline]
    fn is_in_panes(&self, address: Address, row: &Row) -> bool {
        let newest = self.state.stores().get(address).and_then(|buffer| buffer.panes().last());
        newest.is_some_and(|pane| row.order(&pane.last).is_le())
    }

    /// Starts to load what the next events will touch. A row is reached through its buffer, so
    /// buffers are fetched six events ahead, and rows three.
    #[inline]
    pub fn prefetch_upcoming(&self, group: &Group, sequencer: &Sequencer) {
        let key_of = |upcoming: &Waiting| upcoming.hits.first().map(|(_, key)| *key);
        if let Some(upcoming) = sequencer.upcoming(6) {
            for &(store, key) in upcoming.hits.iter().take(2) {
                prefetch(&group.stores[store as usize]);
                self.state.stores().prefetch(Address { store, key, index: key });
            }
            let buffers =
                key_of(upcoming).into_iter().flat_map(|key| self.state.stores().of_key(key));
            buffers.for_each(|buffer| prefetch(&buffer.rows));
        }
        if let Some(upcoming) = sequencer.upcoming(3) {
            let buffers =
                key_of(upcoming).into_iter().flat_map(|key| self.state.stores().of_key(key));
            buffers.filter_map(|buffer| buffer.rows.held().back()).for_each(prefetch);
            for &(store, _) in upcoming.hits.iter().take(2) {
                let wakes = group.stores[store as usize].wakes.iter();
                wakes.step_by(WAKES_A_LINE).take(12).for_each(prefetch);
            }
        }
    }

    /// False if the store's gate or index turns the event away.
    #[inline]
    fn enter(
        &mut self,
        group: &Group,
        (number, key): (u32, KeyId),
        row: &Row,
        timers: &mut Timers,
        clock: Micros,
        work: &mut Work,
    ) -> bool {
        let store = &group.stores[number as usize];
        let mut index = None;
        if store.stage != Stage::Plain {
            let admitted = self.pass_gate(group, number, key, row, work.context);
            work.blame(self.operators.pattern(store.users[0].0, work.context.plan));
            let Some(values) = admitted else { return false };
            index = values.map(|values| self.state.acquire_index(number, key, &values, row.time));
        }
        self.state.count_fed(number);
        if store.retention.is_none() {
            return true;
        }
        let address = Address { store: number, key, index: index.unwrap_or(key) };
        if store.condensing.is_some() && self.is_in_panes(address, row) {
            return true;
        }
        let mut buffer = Some(self.state.push(address, row.clone()));
        if !store.alarms.is_empty() {
            let previous = buffer.and_then(|buffer| buffer.rows.previous());
            set_alarms(group, address, (previous, row.time), timers, clock);
        }
        let is_over = |buffer: &Buffer| buffer.entries() > work.limits.entries_per_key as u64;
        if let Some(rule) = &store.condensing
            && buffer.is_some_and(|buffer| is_over(buffer) || is_due(rule, buffer, row.time))
        {
            condense((group, rule), (&self.operators, &mut self.state), address, row.time, work);
            buffer = self.state.stores().get(address);
        }
        if buffer.is_some_and(|buffer| buffer.entries() > work.limits.entries_per_key as u64) {
            self.overflow(group, address, row.time, clock, work);
        }
        index.into_iter().for_each(|index| self.state.drop_hold(index));
        true
    }

    /// None if the event is turned away. Otherwise its index values, if the store has an index.
    fn pass_gate(
        &self,
        group: &Group,
        store: u32,
        key: KeyId,
        row: &Row,
        context: Context,
    ) -> Option<Option<Value>> {
        let (member, feed) = group.feed(store as usize);
        let view = View::of_key(context, member, &self.state, key);
        let scope = Bindings::of_row(&view, row);
        if !feed.gate.iter().all(|condition| condition.holds(&scope)) {
            return None;
        }
        if feed.index.is_empty() { Some(None) } else { index_value(&feed.index, &scope).map(Some) }
    }

    /// Handles a buffer that is over its limit. Patterns with different windows share it, so its key is
    /// reset only for those that can see too many of its rows, and the rows that the others need stay.
    /// An event below `clock` was judged before.
    #[cold]
    fn overflow(
        &mut self,
        group: &Group,
        address: Address,
        time: Micros,
        clock: Micros,
        work: &mut Work,
    ) {
        self.state.expire(time);
        let mut needed_from = Micros::MAX;
        for &(member, feed) in &group.stores[address.store as usize].users {
            let plan = &group.members[member as usize].plan;
            let Some(retention) = plan.retention_of(feed as usize) else { continue };
            let holder = (member, address.key);
            let cut = self.state.mark(holder).unwrap_or(&Mark::NONE).cut;
            let mut from = time.saturating_sub(retention).max(cut.saturating_add(1));
            let visible = self.state.stores().get(address).map_or(0, |it| it.entries_since(from));
            if time >= clock && visible > work.limits.entries_per_key as u64 {
                self.operators.cut(&mut self.state, holder, time, "entries_per_key", work);
                from = time + 1;
            }
            needed_from = needed_from.min(from);
        }
        self.state.trim(address, needed_from);
    }

    /// Searches each pattern that the event could complete, and applies its resets. Returns the
    /// steps taken.
    #[inline]
    pub fn wake(&mut self, group: &Group, waiting: &Waiting, work: &mut Work) -> u64 {
        let stores = self.state.stores();
        for &(store, key) in &waiting.hits {
            let previous = LazyCell::new(|| {
                let rows = &stores.get(Address { store, key, index: key })?.rows;
                rows.previous().filter(|time| *time < waiting.row.time)
            });
            for wake in &group.stores[store as usize].wakes {
                let open = |guard: u32| {
                    stores.is_occupied(guard)
                        && !(wake.fenced
                            && previous.is_some_and(|time| stores.newest(guard) < time))
                };
                if wake.guard.is_none_or(open) {
                    self.wakes.push(((wake.member, key), wake.cause));
                }
            }
        }
        if self.wakes.is_empty() {
            return self.state.take_disk_steps();
        }
        let mut wakes = std::mem::take(&mut self.wakes);
        wakes.sort_unstable();
        let mut steps = 0;
        for causes in wakes.chunk_by(|a, b| a.0 == b.0) {
            let (holder, last) = causes[causes.len() - 1];
            let ends = &causes[..causes.len() - usize::from(last == Cause::Resets)];
            if !ends.is_empty() {
                steps += self.operators.report(
                    &mut self.state,
                    holder,
                    Occasion::Event(&waiting.row, ends),
                    work,
                );
            }
            if last == Cause::Resets {
                self.operators.reset(&mut self.state, holder, &waiting.row);
            }
        }
        wakes.clear();
        self.wakes = wakes;
        steps + self.state.take_disk_steps()
    }
}

/// Sets the timers of an event at `time`. `previous` is the time of the one before it in its buffer.
#[inline]
fn set_alarms(
    group: &Group,
    Address { store, key, .. }: Address,
    (previous, time): (Option<Micros>, Micros),
    timers: &mut Timers,
    clock: Micros,
) {
    let previous = previous.unwrap_or(Micros::MIN);
    for alarm in &group.stores[store as usize].alarms {
        let mut set = |due: Micros| {
            if due >= clock {
                timers.set(due, (alarm.member, key));
            }
        };
        match alarm.due {
            Due::AfterNewest(wait) if previous.saturating_add(wait) > clock.max(time) => {}
            Due::After(wait) | Due::AfterNewest(wait) => set(time.saturating_add(wait)),
            Due::Computed { .. } => {}
            Due::LocalClose(size) => {
                let plan = &group.members[alarm.member as usize].plan;
                let (start, close) = plan.local_window(time, size);
                if previous < start {
                    set(close - 1);
                }
            }
            Due::WindowClose { size, slide } => {
                // Windows that also hold the buffer's previous event already have timers.
                let fresh = windows(time, size, slide).take_while(|start| *start > previous);
                fresh.for_each(|start| set(start + size - 1));
            }
        }
    }
}
