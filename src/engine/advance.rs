//! Advances a group's clock. An event or timer is *due* once the clock is to pass its time, and due
//! ones are processed in the order of time, events before timers.
//!
//! A *tick* is all the events of one time. They are all stored before any of them wakes a pattern,
//! since a negated event blocks its simultaneous neighbours whichever is processed first.

use crate::event::Micros;
use crate::plan::Group;

use super::context::Work;
use super::journal::Journal;
use super::output::Usage;
use super::processor::Processor;
use super::state::{Sequencer, Timers, Waiting};

/// Searches go by time, so expiry can wait for this many ticks and timers, and run in a tight loop.
const EXPIRY_INTERVAL: u64 = 128;

/// A group's clock, and the events and timers that wait for it.
///
/// Every event and timer below the clock has been processed, and no other. So the clock never
/// stops inside a tick, and never goes back.
#[derive(Debug)]
pub struct Schedule {
    clock: Micros,
    sequencer: Sequencer,
    timers: Timers,
    /// The events that are stored and have yet to wake their patterns. Empty between calls.
    tick: Vec<Waiting>,
}

impl Schedule {
    pub fn new() -> Self {
        Self {
            clock: Micros::MIN,
            sequencer: Sequencer::default(),
            timers: Timers::default(),
            tick: Vec::new(),
        }
    }

    #[inline]
    pub fn clock(&self) -> Micros {
        self.clock
    }

    /// Takes over the clock of a checkpoint or of an older plan. [`Self::catch_up`] must follow,
    /// once the events have been pushed again.
    pub fn resume_at(&mut self, clock: Micros) {
        self.clock = clock;
    }

    #[inline]
    pub fn push(&mut self, waiting: Waiting) {
        self.sequencer.push(waiting);
    }

    /// The time of the earliest event or timer.
    pub fn next_time(&self) -> Option<Micros> {
        [self.sequencer.next_time(), self.timers.next_time()].into_iter().flatten().min()
    }

    /// The waiting events, in no order.
    pub fn events(&self) -> impl Iterator<Item = &Waiting> {
        self.sequencer.iter()
    }

    pub fn timers(&self) -> &Timers {
        &self.timers
    }

    pub fn usage(&self) -> Usage {
        self.sequencer.usage()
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
        let (mut last, mut since_expiry) = (None, 0);
        loop {
            let event = self.sequencer.next_time().unwrap_or(Micros::MAX);
            let timer = self.timers.next_time().unwrap_or(Micros::MAX);
            let now = event.min(timer);
            // A spent budget stops the clock only once all work of the last time is done.
            let spent = *budget == 0 && last.is_some_and(|last| last < now);
            if now >= target || spent {
                self.clock = self.clock.max(now.min(target));
                expire(self.clock, processor, journal, work);
                return now >= target;
            }
            journal.note_progress();
            since_expiry += 1;
            if since_expiry % EXPIRY_INTERVAL == 0 {
                expire(now, processor, journal, work);
            }
            let steps = if event <= timer {
                self.store_tick(now, group, processor, work);
                self.wake_tick(group, processor, work)
            } else {
                self.timers.pop().map_or(0, |(due, holder)| 1 + processor.fire(due, holder, work))
            };
            *budget = budget.saturating_sub(steps);
            last = Some(now);
        }
    }

    /// Stores the waiting events below the clock. They wake no pattern, since they did so before
    /// the restore or the change of plan.
    pub fn catch_up(
        &mut self,
        group: &Group,
        processor: &mut Processor,
        journal: &mut Journal,
        work: &mut Work,
    ) {
        while let Some(time) = self.sequencer.next_time().filter(|time| *time < self.clock) {
            self.store_tick(time, group, processor, work);
            self.tick.drain(..).for_each(|waiting| processor.finish(waiting, work));
        }
        expire(self.clock, processor, journal, work);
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
        while let Some(mut waiting) = self.sequencer.pop_at(time) {
            processor.prefetch_upcoming(group, &self.sequencer);
            // Without transactions an event may arrive twice, and one copy may lack the columns
            // that only newer patterns read. The copy with more values is kept.
            while let Some(mut copy) = self.sequencer.pop_copy(&waiting.row) {
                let known = |one: &Waiting| {
                    one.row.event.values.iter().filter(|value| !value.is_null()).count()
                };
                if known(&copy) > known(&waiting) {
                    std::mem::swap(&mut copy, &mut waiting);
                }
                processor.finish(copy, work);
            }
            processor.store(group, &mut waiting, &mut self.timers, self.clock, work);
            self.tick.push(waiting);
        }
    }

    /// Lets each event in `tick` wake its patterns. Returns the steps taken.
    #[inline]
    fn wake_tick(&mut self, group: &Group, processor: &mut Processor, work: &mut Work) -> u64 {
        let mut steps = 0;
        for waiting in self.tick.drain(..) {
            steps += 1 + processor.wake(group, &waiting, work);
            processor.finish(waiting, work);
        }
        steps
    }
}

fn expire(now: Micros, processor: &mut Processor, journal: &mut Journal, work: &mut Work) {
    journal.forget_expired(now, work.spares);
    processor.state_mut().expire(now, work.spares);
}
