//! What one due event or timer does to a group's state. `advance` decides when each is due.
//!
//! An event is processed in two steps: it is *stored* in the stores whose filters it passed, which
//! may set timers, and later it *wakes* the patterns that it could complete or reset.

mod alarms;
mod waking;

use std::sync::Arc;

use crate::event::{Micros, Value};
use crate::plan::{Cause, Group, GroupId, Stage};

use super::condense::{condense, is_due};
use super::context::{Context, Work};
use super::deadlines::{Deadlines, Stored};
use super::operators::Operators;
use super::output::Usage;
use super::row::Row;
use super::search::{Bindings, View, index_value};
use super::state::{
    Address, Buffer, Entry, Holder, KeyId, KeyedState, Mark, NamedTimer, Pane, Timers, Waiting,
};
use alarms::set_alarms;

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
    #[inline(never)]
    pub fn store(
        &mut self,
        group: &Group,
        waiting: &mut Waiting,
        timers: &mut Timers,
        clock: Micros,
        work: &mut Work,
    ) {
        self.store_inline(group, waiting, timers, clock, work);
    }

    /// The same, for the one loop that is worth a copy of it.
    #[inline(always)]
    pub fn store_inline(
        &mut self,
        group: &Group,
        waiting: &mut Waiting,
        timers: &mut Timers,
        clock: Micros,
        work: &mut Work,
    ) {
        const REFUSED: u32 = u32::MAX;
        let mut is_refused = false;
        for hit in &mut waiting.hits[..] {
            self.state.touch(hit.1, waiting.row.time);
            if !self.enter(group, *hit, &waiting.row, timers, clock, work) {
                self.state.drop_hold(hit.1);
                (hit.0, is_refused) = (REFUSED, true);
            }
        }
        if is_refused {
            waiting.hits.retain(|(store, _)| *store != REFUSED);
        }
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
    #[inline(always)]
    pub fn finish(&mut self, waiting: &Waiting) {
        waiting.hits.iter().for_each(|(_, key)| self.state.drop_hold(*key));
    }

    /// Searches for the matches that a timer ends. Returns the steps taken.
    pub fn fire(&mut self, due: Micros, holder: Holder, work: &mut Work) -> u64 {
        let lasts = self.deadlines.take(due, holder);
        self.operators.fire(&mut self.state, holder, due, &lasts, work)
            + self.state.take_disk_steps()
    }

    /// After a timer of a member with a heartbeat, sets its next one.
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

    /// False if the store's gate or index turns the event away.
    #[inline(always)]
    fn enter(
        &mut self,
        group: &Group,
        (number, key): (u32, KeyId),
        row: &Row,
        timers: &mut Timers,
        clock: Micros,
        work: &mut Work,
    ) -> bool {
        let entry = self.state.stores().entry(number);
        if entry == Entry::OnTerms {
            return self.enter_on_terms(group, (number, key), row, timers, clock, work);
        }
        self.state.count_fed(number);
        if entry == Entry::Kept {
            let address = Address { store: number, key, index: key };
            let entries = self.push(group, address, row, timers, clock).entries();
            self.enforce_limit(group, (address, entries), row.time, clock, work);
        }
        true
    }

    /// As [`Processor::enter`], for a store that has a gate or an index, or is condensed.
    #[inline(never)]
    fn enter_on_terms(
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
        let buffer = self.push(group, address, row, timers, clock);
        let mut entries = buffer.entries();
        if let Some(rule) = &store.condensing
            && (entries > work.limits.entries_per_key as u64 || is_due(rule, buffer, row.time))
        {
            condense((group, rule), (&self.operators, &mut self.state), address, row.time, work);
            entries = self.state.stores().get(address).map_or(0, Buffer::entries);
        }
        self.enforce_limit(group, (address, entries), row.time, clock, work);
        index.into_iter().for_each(|index| self.state.drop_hold(index));
        true
    }

    /// Appends a row to its buffer, and sets its timers.
    #[inline(always)]
    fn push(
        &mut self,
        group: &Group,
        address: Address,
        row: &Row,
        timers: &mut Timers,
        clock: Micros,
    ) -> &Buffer {
        let has_alarms = self.state.stores().has_alarms(address.store);
        let buffer = self.state.push(address, row);
        if has_alarms {
            set_alarms(group, address, (buffer.rows.previous(), row.time), timers, clock);
        }
        buffer
    }

    #[inline(always)]
    fn enforce_limit(
        &mut self,
        group: &Group,
        (address, entries): (Address, u64),
        time: Micros,
        clock: Micros,
        work: &mut Work,
    ) {
        if entries > work.limits.entries_per_key as u64 {
            self.overflow(group, address, time, clock, work);
        }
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
}
