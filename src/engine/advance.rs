//! Moves a group's clock: stores the events that it passes, sets and fires timers, and expires.
//!
//! Events of one time are all stored before any is searched from, since a negated event blocks its
//! simultaneous neighbours whichever is processed first.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::sync::Arc;

use crate::event::{Micros, Value};
use crate::plan::{Cause, Due, Group, Stage, Wake};

use super::context::{Context, Work};
use super::memory::{prefetch, prefetch_event};
use super::operators::Occasion;
use super::row::Row;
use super::search::{Bindings, View, index_value, windows};
use super::state::{Address, GroupState, KeyId, Mark, Waiting};

/// Searches go by time, so expiry can wait for this many times to pass, and run in a tight loop.
const EXPIRY_INTERVAL: u64 = 128;

const WAKES_A_LINE: usize = 64 / size_of::<Wake>();

impl GroupState {
    /// True if it reached `clock`, and false if the budget ran out first.
    pub fn advance(&mut self, clock: Micros, budget: &mut u64, work: &mut Work) -> bool {
        let group = Arc::clone(&self.plan);
        let (mut last, mut since_expiry) = (None, 0);
        loop {
            let event = self.sequencer.next_time().unwrap_or(Micros::MAX);
            let timer = self.next_timer().unwrap_or(Micros::MAX);
            let now = event.min(timer);
            // The clock only ever stands between two times.
            let spent = *budget == 0 && last.is_some_and(|last| last < now);
            if now >= clock || spent {
                self.clock = self.clock.max(now.min(clock));
                self.expire(self.clock, work);
                return now >= clock;
            }
            self.journal.note_progress();
            since_expiry += 1;
            if since_expiry % EXPIRY_INTERVAL == 0 {
                self.expire(now, work);
            }
            let steps = if event <= timer { self.tick(&group, now, work) } else { self.fire(work) };
            *budget = budget.saturating_sub(steps);
            last = Some(now);
        }
    }

    /// Stores the waiting events below the clock, which were processed before a restore or a replan.
    pub fn catch_up(&mut self, work: &mut Work) {
        let group = Arc::clone(&self.plan);
        while let Some(time) = self.sequencer.next_time().filter(|time| *time < self.clock) {
            self.store_tick(&group, time, work);
            for (_, key) in self.tick.drain(..).flat_map(|waiting| waiting.hits) {
                self.keys.drop_hold(key);
            }
        }
        self.expire(self.clock, work);
    }

    fn expire(&mut self, now: Micros, work: &mut Work) {
        self.journal.forget_expired(now, work.spares);
        self.stores.expire(now, &mut self.keys, work.spares);
        self.marks.expire(now, &mut self.keys);
    }

    fn fire(&mut self, work: &mut Work) -> u64 {
        let Some(timer) = self.timers.pop() else { return 0 };
        while self.timers.peek() == Some(&timer) {
            self.timers.pop();
        }
        let Reverse((due, holder)) = timer;
        1 + self.report(holder, Occasion::Clock(due), work)
    }

    #[inline]
    fn tick(&mut self, group: &Group, time: Micros, work: &mut Work) -> u64 {
        self.store_tick(group, time, work);
        let mut tick = std::mem::take(&mut self.tick);
        let mut steps = 0;
        for waiting in tick.drain(..) {
            steps += 1 + self.wake(group, &waiting, work);
            waiting.hits.iter().for_each(|(_, key)| self.keys.drop_hold(*key));
            work.spares.recycle(waiting.row.event);
        }
        self.tick = tick;
        steps
    }

    #[inline]
    fn store_tick(&mut self, group: &Group, time: Micros, work: &mut Work) {
        while let Some(mut waiting) = self.sequencer.pop_at(time) {
            self.prefetch_upcoming();
            // Without transactions, an event may come twice, once cut down for older patterns.
            while let Some(mut copy) = self.sequencer.pop_copy(&waiting.row) {
                let known = |one: &Waiting| {
                    one.row.event.values.iter().filter(|value| !value.is_null()).count()
                };
                if known(&copy) > known(&waiting) {
                    std::mem::swap(&mut copy, &mut waiting);
                }
                copy.hits.iter().for_each(|(_, key)| self.keys.drop_hold(*key));
            }
            let Waiting { row, hits } = &mut waiting;
            hits.retain(|(store, key)| {
                let entered = self.enter(group, *store, *key, row, work);
                if !entered {
                    self.keys.drop_hold(*key);
                }
                entered
            });
            self.tick.push(waiting);
        }
    }

    /// The way to an event's rows goes through their buffers, so those are fetched a stage earlier.
    #[inline]
    fn prefetch_upcoming(&self) {
        let key_of = |upcoming: &Waiting| upcoming.hits.first().map(|(_, key)| *key);
        if let Some(upcoming) = self.sequencer.upcoming(6) {
            prefetch_event(&upcoming.row.event);
            for &(store, key) in upcoming.hits.iter().take(2) {
                prefetch(&self.plan.stores[store as usize]);
                self.stores.prefetch(Address { store, key, index: key });
            }
            let buffers = key_of(upcoming).into_iter().flat_map(|key| self.stores.of_key(key));
            buffers.for_each(|buffer| prefetch(&buffer.rows));
        }
        if let Some(upcoming) = self.sequencer.upcoming(3) {
            let buffers = key_of(upcoming).into_iter().flat_map(|key| self.stores.of_key(key));
            buffers.filter_map(|buffer| buffer.rows.back()).for_each(prefetch);
            for &(store, _) in upcoming.hits.iter().take(2) {
                let wakes = self.plan.stores[store as usize].wakes.iter();
                wakes.step_by(WAKES_A_LINE).take(12).for_each(prefetch);
            }
        }
    }

    /// False if the store's gate or index turns the event away.
    #[inline]
    fn enter(
        &mut self,
        group: &Group,
        number: u32,
        key: KeyId,
        row: &Row,
        work: &mut Work,
    ) -> bool {
        let store = &group.stores[number as usize];
        let mut index = None;
        if store.stage != Stage::Plain {
            let admitted = self.pass_gate(group, number, key, row, work.context);
            work.blame(work.context.plan.members(self.id)[store.users[0].0 as usize]);
            let Some(values) = admitted else { return false };
            index = values.map(|values| self.keys.acquire(&values));
        }
        self.stores.count_fed(number);
        if store.retention.is_none() {
            return true;
        }
        let address = Address { store: number, key, index: index.unwrap_or(key) };
        let rows = &self.stores.push(address, row.clone(), &mut self.keys).rows;
        for alarm in &store.alarms {
            let mut set = |due: Micros| {
                if due >= self.clock {
                    self.timers.push(Reverse((due, (alarm.member, key))));
                }
            };
            match alarm.due {
                Due::After(wait) => set(row.time.saturating_add(wait)),
                Due::WindowClose { size, slide } => {
                    // The windows that hold the event before this one have their timers.
                    let previous = rows.iter().nth_back(1).map_or(Micros::MIN, |row| row.time);
                    let fresh =
                        windows(row.time, size, slide).take_while(|start| *start > previous);
                    fresh.for_each(|start| set(start + size - 1));
                }
            }
        }
        if rows.len() > work.limits.entries_per_key {
            self.overflow(group, address, row.time, work);
        }
        index.into_iter().for_each(|index| self.keys.drop_hold(index));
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
        let view = View::of_key(context, member, &self.stores, &self.keys, key);
        let scope = Bindings::of_row(&view, row);
        if !feed.gate.iter().all(|condition| condition.holds(&scope)) {
            return None;
        }
        if feed.index.is_empty() { Some(None) } else { index_value(&feed.index, &scope).map(Some) }
    }

    #[cold]
    fn overflow(&mut self, group: &Group, address: Address, time: Micros, work: &mut Work) {
        self.expire(time, work);
        let users = &group.stores[address.store as usize].users;
        let holders = || users.iter().map(|(member, _)| (*member, address.key));
        // A restore brings back events that an earlier reset had dropped.
        let cut = holders().map(|holder| self.marks.get(holder).unwrap_or(&Mark::NONE).cut).min();
        self.stores.trim(address, cut.unwrap_or(Micros::MIN).saturating_add(1), &mut self.keys);
        let full = |rows: usize| rows > work.limits.entries_per_key;
        if time >= self.clock && self.stores.get(address).is_some_and(|left| full(left.rows.len()))
        {
            holders().for_each(|holder| self.cut(holder, time, "entries_per_key", work));
            self.stores.trim(address, time + 1, &mut self.keys);
        }
    }

    /// Searches each pattern that the event could complete, and applies its resets.
    #[inline]
    fn wake(&mut self, group: &Group, waiting: &Waiting, work: &mut Work) -> u64 {
        for &(store, key) in &waiting.hits {
            let previous = LazyCell::new(|| {
                let mut rows =
                    self.stores.get(Address { store, key, index: key })?.rows.iter().rev();
                rows.nth(1).map(|row| row.time).filter(|time| *time < waiting.row.time)
            });
            for wake in &group.stores[store as usize].wakes {
                let open = |guard: u32| {
                    self.stores.is_occupied(guard)
                        && !(wake.fenced
                            && previous.is_some_and(|time| self.stores.newest(guard) < time))
                };
                if wake.guard.is_none_or(open) {
                    self.wakes.push(((wake.member, key), wake.cause));
                }
            }
        }
        if self.wakes.is_empty() {
            return 0;
        }
        let mut wakes = std::mem::take(&mut self.wakes);
        wakes.sort_unstable();
        let mut steps = 0;
        for causes in wakes.chunk_by(|a, b| a.0 == b.0) {
            let (holder, last) = causes[causes.len() - 1];
            let ends = &causes[..causes.len() - usize::from(last == Cause::Resets)];
            if !ends.is_empty() {
                steps += self.report(holder, Occasion::Event(&waiting.row, ends), work);
            }
            if last == Cause::Resets {
                self.reset(holder, &waiting.row);
            }
        }
        wakes.clear();
        self.wakes = wakes;
        steps
    }
}
