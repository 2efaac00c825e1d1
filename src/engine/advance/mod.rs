//! Advances a group's clock. An event or timer is *due* once the clock is to pass its time, and due
//! ones are processed in the order of time, events before timers.
//!
//! A *tick* is all the events of one time. They are all stored before any of them wakes a pattern,
//! since a negated event blocks its simultaneous neighbours whichever is processed first.
//!
//! One time can hold any amount of work: a burst of events, or the close of a window for every key.
//! Where the caller allows it, a spent budget therefore stops within a time, at a [`Cursor`].

mod spilling;

use std::collections::VecDeque;

use crate::event::{Event, Micros, Value, stable_hash};
use crate::plan::Group;

use super::context::Work;
use super::cursor::Cursor;
use super::head_starts::HeadStarts;
use super::journal::Journal;
use super::lookahead::{AHEAD, look_ahead};
use super::output::Usage;
use super::processor::Processor;
use super::row::Row;
use super::spill::Shelf;
use super::state::{Hits, Holder, NO_TIME, Pane, Sequencer, Timers, Waiting};

/// Searches go by time, so expiry can wait for this many ticks and timers, and run in a tight loop.
const EXPIRY_INTERVAL: u64 = 128;

const GROWN_BYTES_A_STEP: u64 = 128;

const CAUGHT_UP_AT_ONCE: u64 = if cfg!(test) { 5 } else { 8_000 };

/// A group's clock, and the events and timers that wait for it.
///
/// Every event and timer below the clock has been processed, and of those at the clock, the ones up
/// to the cursor. The clock never goes back.
#[derive(Debug)]
pub struct Schedule {
    clock: Micros,
    cursor: Option<Cursor>,
    pub head_starts: HeadStarts,
    sequencer: Sequencer,
    timers: Timers,
    /// The events that are stored and have yet to wake their patterns.
    tick: VecDeque<Waiting>,
    /// The timers of one time that have yet to fire, each after its key's hash.
    firing: VecDeque<(u64, Holder)>,
    /// The memory of the keys that timers have brought back since the last spill.
    recalled: u64,
}

impl Schedule {
    pub fn new(group: &Group) -> Self {
        Self {
            clock: Micros::MIN,
            cursor: None,
            head_starts: HeadStarts::default(),
            sequencer: Sequencer::default(),
            timers: Timers::new(group.members.len()),
            tick: VecDeque::new(),
            firing: VecDeque::new(),
            recalled: 0,
        }
    }

    #[inline]
    pub fn clock(&self) -> Micros {
        self.clock
    }

    pub fn cursor(&self) -> Option<&Cursor> {
        self.cursor.as_ref()
    }

    /// Whether work at this time has begun, so that an event of it can only be a repeat.
    #[inline]
    pub fn has_reached(&self, time: Micros) -> bool {
        time < self.clock || time == self.clock && self.cursor.is_some()
    }

    /// Takes over the clock of a checkpoint or of an older plan. [`Self::catch_up`] must follow,
    /// once the events have been pushed again.
    pub fn resume_at(&mut self, clock: Micros, cursor: Option<Cursor>) {
        (self.clock, self.cursor) = (clock, cursor);
    }

    /// See [`Sequencer::push`].
    #[inline(always)]
    pub fn push(&mut self, event: &Event, columns: (u8, &[u32]), hits: Hits) -> &Waiting {
        self.sequencer.push(event, columns, hits)
    }

    /// The time of the earliest event or timer.
    pub fn next_time(&self) -> Option<Micros> {
        let begun = self.cursor.as_ref().map_or(NO_TIME, |_| self.clock);
        Some(begun.min(self.sequencer.next_time()).min(self.timers.next_time()))
            .filter(|time| *time != NO_TIME)
    }

    /// Goes through the waiting events in no order, each once for every store that it will enter.
    pub fn each_waiting(&self, shelf: Option<&Shelf>, visit: &mut dyn FnMut(u32, &Row)) {
        for Waiting { row, hits } in self.sequencer.iter().chain(&self.tick) {
            hits.iter().for_each(|(store, _)| visit(*store, row));
        }
        shelf.into_iter().for_each(|shelf| self.sequencer.each_spilled(shelf, visit));
    }

    pub fn sequencer(&self) -> &Sequencer {
        &self.sequencer
    }

    pub fn timers(&self) -> &Timers {
        &self.timers
    }

    pub fn restore_panes(
        &mut self,
        group: &Group,
        processor: &mut Processor,
        place: (u32, &Value),
        panes: &[Pane],
    ) {
        processor.restore_panes(group, place, panes, (&mut self.timers, self.clock));
    }

    /// The number of distinct timers of the members that `of` picks.
    pub fn count_timers(&self, of: impl Fn(u32) -> bool) -> u64 {
        let firing = self.firing.iter().filter(|(_, (member, _))| of(*member)).count();
        self.timers.count(of) + firing as u64
    }

    pub fn usage(&self) -> Usage {
        let timers = Usage { bytes: self.timers.bytes(), ..Usage::default() };
        [self.sequencer.usage(), timers].into_iter().sum()
    }

    /// Processes what is below `target`. True if the clock got there, and false if the budget ran
    /// out first.
    pub fn advance(
        &mut self,
        target: Micros,
        budget: &mut u64,
        group: &Group,
        processor: &mut Processor,
        journal: &mut Journal,
        work: &mut Work,
    ) -> bool {
        if self.cursor.is_some() && target <= self.clock {
            return true;
        }
        let (mut last, mut since_expiry, mut held) = (None, 0, None);
        loop {
            let (event, timer) = (self.sequencer.next_time(), self.timers.next_time());
            let begun = !self.tick.is_empty() || !self.firing.is_empty();
            let now = if begun { self.clock } else { event.min(timer) };
            let spent = *budget == 0 && last.is_some_and(|last| last < now);
            if now >= target || spent {
                (self.clock, self.cursor) = (self.clock.max(now.min(target)), None);
                expire(self.clock, processor, journal);
                self.sequencer.rest();
                self.head_starts.expire(self.clock);
                processor.state_mut().expire_spilled(self.clock);
                return now >= target;
            }
            journal.note_progress();
            since_expiry += 1;
            if since_expiry >= EXPIRY_INTERVAL {
                since_expiry = 0;
                expire(now, processor, journal);
                *budget = budget.saturating_sub(self.steps_of_growth(&mut held, processor));
            }
            if !begun && event <= timer && now > self.clock && !self.head_starts.reach(now) {
                let limits = (target, &mut *budget, &mut since_expiry);
                if let Some(time) = self.process_lone_events(limits, group, processor, work) {
                    last = Some(time);
                    continue;
                }
            }
            if !begun {
                match event <= timer {
                    true => self.store_tick(now, group, processor, work),
                    false => self.take_timers(now, group, processor, work),
                }
                if now == self.clock {
                    self.skip_to_cursor(processor);
                }
            }
            let stopped = match self.tick.is_empty() {
                false => self.wake_tick(budget, group, processor, work),
                true => self.fire_timers(now, budget, group, processor, work),
            };
            if stopped.is_some() {
                (self.clock, self.cursor) = (now, stopped);
                expire(now, processor, journal);
                return false;
            }
            last = Some(now);
        }
    }

    /// Processes events for as long as each is a whole tick, as most are, and nothing else is due
    /// before it. Returns the time of the last.
    #[inline(never)]
    fn process_lone_events(
        &mut self,
        (target, budget, since_expiry): (Micros, &mut u64, &mut u64),
        group: &Group,
        processor: &mut Processor,
        work: &mut Work,
    ) -> Option<Micros> {
        let (mut last, mut time) = (None, self.sequencer.next_time());
        let (mut steps, mut left) = (0, EXPIRY_INTERVAL - *since_expiry);
        while let Some(waiting) = self.sequencer.first_if_alone(time) {
            processor.store_inline(group, waiting, &mut self.timers, self.clock, work);
            steps += 1 + processor.wake(group, waiting, work);
            processor.finish(waiting);
            self.sequencer.drop_first();
            self.look_ahead(group, processor, work);
            last = Some(std::mem::replace(&mut time, self.sequencer.next_time()));
            left -= 1;
            if left == 0 || steps >= *budget || time >= target || time > self.timers.next_time() {
                break;
            }
        }
        (*budget, *since_expiry) = (budget.saturating_sub(steps), EXPIRY_INTERVAL - left);
        last
    }

    /// Call it after each event that leaves the sequencer.
    #[inline(always)]
    fn look_ahead(&self, group: &Group, processor: &Processor, work: &Work) {
        let upcoming = self.sequencer.upcoming();
        if upcoming.len().is_multiple_of(AHEAD) && processor.state().stores().outgrows_cache() {
            look_ahead(upcoming, group, processor, work);
        }
    }

    /// Stores some of the waiting events below the clock. They wake no pattern, since they did so
    /// before the restore or the change of plan. True when all are stored.
    pub fn catch_up(
        &mut self,
        group: &Group,
        processor: &mut Processor,
        journal: &mut Journal,
        work: &mut Work,
    ) -> bool {
        let (mut steps, mut held) = (0, None);
        while let time = self.sequencer.next_time()
            && time < self.clock
        {
            if steps >= CAUGHT_UP_AT_ONCE {
                return false;
            }
            self.store_tick(time, group, processor, work);
            steps += self.tick.len() as u64 + processor.state().take_disk_steps();
            steps += self.steps_of_growth(&mut held, processor);
            self.tick.drain(..).for_each(|waiting| processor.finish(&waiting));
        }
        expire(self.clock, processor, journal);
        self.sequencer.rest();
        true
    }

    /// What the state has grown by since it was `held`, as steps. One event may enter thousands of
    /// stores, and set as many timers, and nothing is spilled before the steps are spent.
    fn steps_of_growth(&self, held: &mut Option<u64>, processor: &Processor) -> u64 {
        let now = processor.state().held_bytes() + self.timers.bytes();
        now.saturating_sub(held.replace(now).unwrap_or(now)) / GROWN_BYTES_A_STEP
    }

    /// Moves the events at `time` from the sequencer into their stores and into `tick`.
    #[inline]
    fn store_tick(
        &mut self,
        time: Micros,
        group: &Group,
        processor: &mut Processor,
        work: &mut Work,
    ) {
        self.sequencer.recall(time, processor.state_mut());
        while let Some(mut waiting) = self.sequencer.pop_at(time) {
            self.look_ahead(group, processor, work);
            // Without transactions an event may arrive twice, and one copy may lack the columns
            // that only newer patterns read. The copy with more values is kept.
            while let Some(mut copy) = self.sequencer.pop_copy(&waiting.row) {
                if copy.row.known() > waiting.row.known() {
                    std::mem::swap(&mut copy, &mut waiting);
                }
                processor.finish(&copy);
            }
            if self.head_starts.reach(time) {
                self.store_for_keys_ahead(&mut waiting, group, processor, work);
            }
            processor.store(group, &mut waiting, &mut self.timers, self.clock, work);
            self.tick.push_back(waiting);
        }
    }

    /// Stores the event for the keys that have processed it before, and takes them off its hits.
    #[cold]
    fn store_for_keys_ahead(
        &mut self,
        Waiting { row, hits }: &mut Waiting,
        group: &Group,
        processor: &mut Processor,
        work: &mut Work,
    ) {
        for (_, key) in hits.clone() {
            let head_start = self.head_starts.of(processor.state().keys().get(key));
            if let Some(ahead) = head_start.filter(|it| it.covers(row.time, Cursor::at(row))) {
                let own = hits.iter().copied().filter(|hit| hit.1 == key).collect();
                hits.retain(|hit| hit.1 != key);
                let (mut done, clock) = (Waiting { row: row.clone(), hits: own }, ahead.clock);
                processor.store(group, &mut done, &mut self.timers, clock.max(self.clock), work);
                processor.finish(&done);
            }
        }
    }

    /// Moves the timers at `time` into `firing`. A key's number differs from process to process, so a
    /// cursor needs them in the order of the keys' hashes.
    #[inline]
    fn take_timers(&mut self, time: Micros, group: &Group, processor: &mut Processor, work: &Work) {
        while let Some(holder) = self.timers.pop_at(time) {
            self.firing.push_back((0, holder));
        }
        let is_named = self.timers.next_spilled() == Some(time);
        if is_named {
            self.take_named_timers(time, group, processor, work);
        }
        if self.head_starts.reach(time) {
            self.firing.retain(|(_, (_, key))| {
                let key = processor.state().keys().get(*key);
                let piece = Cursor::Timers { key_hash: stable_hash(key) };
                !self.head_starts.of(key).is_some_and(|ahead| ahead.covers(time, piece))
            });
        }
        if !is_named && (work.stops_within_time && self.firing.len() > 1 || self.cursor.is_some()) {
            let (firing, keys) = (self.firing.make_contiguous(), processor.state().keys());
            firing.iter_mut().for_each(|(hash, (_, key))| *hash = stable_hash(keys.get(*key)));
            firing.sort_unstable();
        }
    }

    /// Drops the work that was done before a restore or a change of plan.
    #[cold]
    fn skip_to_cursor(&mut self, processor: &mut Processor) {
        let Some(cursor) = &self.cursor else { return };
        while let Some(done) = self.tick.pop_front_if(|next| Cursor::at(&next.row) <= *cursor) {
            processor.finish(&done);
        }
        self.firing.retain(|&(key_hash, _)| Cursor::Timers { key_hash } > *cursor);
    }

    /// Lets each event in `tick` wake its patterns. Returns where it stopped, if some are left.
    #[inline]
    fn wake_tick(
        &mut self,
        budget: &mut u64,
        group: &Group,
        processor: &mut Processor,
        work: &mut Work,
    ) -> Option<Cursor> {
        while let Some(waiting) = self.tick.pop_front() {
            *budget = budget.saturating_sub(1 + processor.wake(group, &waiting, work));
            if *budget == 0 && work.stops_within_time && !self.tick.is_empty() {
                let cursor = Cursor::at(&waiting.row);
                processor.finish(&waiting);
                return Some(cursor);
            }
            processor.finish(&waiting);
        }
        None
    }

    /// Fires the timers in `firing`. Returns where it stopped, if some are left.
    #[inline]
    fn fire_timers(
        &mut self,
        time: Micros,
        budget: &mut u64,
        group: &Group,
        processor: &mut Processor,
        work: &mut Work,
    ) -> Option<Cursor> {
        while let Some((key_hash, holder)) = self.firing.pop_front() {
            *budget = budget.saturating_sub(1 + processor.fire(time, holder, work));
            processor.set_again(group, time, holder, &mut self.timers);
            let between_keys = || match self.firing.front() {
                Some(next) => next.0 != key_hash,
                None => self.timers.next_spilled() == Some(time),
            };
            if *budget == 0 && work.stops_within_time && between_keys() {
                return Some(Cursor::Timers { key_hash });
            }
        }
        None
    }
}

fn expire(now: Micros, processor: &mut Processor, journal: &mut Journal) {
    journal.forget_expired(now);
    processor.state_mut().expire(now);
}
