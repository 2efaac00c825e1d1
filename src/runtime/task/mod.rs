//! A task: one shuffle partition, its share of the inputs, and the engine that they feed.
//!
//! It is a [`Sender`] of the events that it reads, and a [`Receiver`] of the events whose keys are
//! its own. All that it does between two calls of [`Task::seal`] is committed or lost as one.

pub mod checkpoint;
pub mod dead_letter;
pub mod matcher;
mod outputs;
mod receiver;
mod sealed;
mod sender;

use std::sync::Arc;

use self::checkpoint::{Checkpointer, Head, Stored};
use self::matcher::Matcher;
use self::receiver::Receiver;
pub use self::sealed::Sealed;
use self::sender::Sender;
use crate::engine::Engine;
use crate::event::{Corrupt, Micros, SECOND, Text};
use crate::runtime::log::{Fetch, LogError, Question};
use crate::runtime::pace::Pace;
use crate::runtime::source::assignment::Assignment;
use crate::runtime::source::partition::Scratch;
use crate::runtime::time::progress::{BEGINNING, WatermarkTable};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::starts::Starts;
use crate::runtime::worker::context::Context;

/// How much the engine does before the worker looks at its commits and its group again.
const ENGINE_STEPS_A_STEP: u64 = 200_000;

pub struct Task {
    id: u32,
    sender: Sender,
    receiver: Receiver,
    matcher: Matcher,
    checkpointer: Checkpointer,
    /// Whether there is anything to commit.
    dirty: bool,
    /// Whether a clock may have moved, or the engine has yet to reach one.
    needs_advance: bool,
    /// Whether a clock has made matches due, which should not wait a whole commit interval.
    urgent: bool,
    /// Whether it has committed a first position for every input. Later inputs don't undo that.
    ready: bool,
    stalled: Pace,
}

impl Task {
    /// The context's deployment must be at least as new as the stored one.
    pub fn new(
        id: u32,
        stored: Stored,
        log: &mut impl Fetch,
        context: &mut Context,
    ) -> Result<Self, Corrupt> {
        let (shared, deployment, head) = (&context.shared, &context.deployment, stored.head);
        let (tables, limits, tasks) =
            (shared.tables.clone(), shared.config.limits, shared.config.tasks);
        let engine = Engine::new(deployment.plan.clone(), tables, limits, id, tasks);
        let mut matcher = Matcher::new(engine, id, tasks);
        matcher.place_groups(deployment);
        matcher.engine.restore(stored.engine)?;
        let watermarks = WatermarkTable::new(head.reports, tasks);
        let starts = stored.starts.unwrap_or_else(|| Starts::new(tasks));
        let mut task = Self {
            id,
            sender: Sender::new(id, Assignment::new(id, head.inputs, head.growth)),
            receiver: Receiver::new(id, head.shuffle_position, watermarks, starts),
            matcher,
            checkpointer: stored.checkpointer,
            dirty: true,
            needs_advance: true,
            urgent: false,
            ready: false,
            stalled: Pace::default(),
        };
        task.adopt(head.catalog_version, log, context);
        task.matcher.resume_clocks(&head.clocks, context);
        Ok(task)
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn engine(&self) -> &Engine {
        &self.matcher.engine
    }

    pub fn inputs(&self) -> &Assignment {
        &self.sender.inputs
    }

    pub fn watermarks(&self) -> &WatermarkTable {
        self.receiver.watermarks()
    }

    pub fn shuffle_lag(&self) -> u64 {
        self.receiver.lag()
    }

    pub fn is_ready(&self) -> bool {
        self.ready
    }

    /// A commit has held a position for each of its inputs.
    pub fn mark_ready(&mut self) {
        self.ready = true;
    }

    pub fn is_urgent(&self) -> bool {
        self.urgent
    }

    /// Whether it has anything to commit, and may be sealed now.
    pub fn is_sealable(&self) -> bool {
        self.dirty && !self.matcher.is_stalled()
    }

    /// About how large its part of a transaction would be now.
    pub fn sealable_bytes(&self) -> usize {
        if self.matcher.is_stalled() { 0 } else { self.matcher.bytes() }
    }

    /// Moves from `old` to the context's deployment.
    pub fn switch(&mut self, old: &Deployment, log: &mut impl Fetch, context: &mut Context) {
        context.counters.commits.dropped_matches += self.matcher.replan(old, &context.deployment);
        self.adopt(old.version, log, context);
    }

    fn adopt(&mut self, from: u64, log: &mut impl Fetch, context: &Context) {
        self.sender.adopt(from, &mut self.matcher, log, context);
        self.receiver.adopt(&mut self.matcher.engine, &context.deployment);
        self.grow(log, context);
        (self.dirty, self.needs_advance) = (true, true);
    }

    /// Opens the input partitions that are new.
    pub fn grow(&mut self, log: &mut impl Fetch, context: &Context) {
        self.dirty |= self.sender.inputs.grow(self.receiver.watermarks(), log, context);
    }

    pub fn close(&mut self, log: &mut impl Fetch, context: &Context) {
        self.sender.close(log);
        self.receiver.close(log, context);
    }

    /// Asks where to begin, for each input that has no position.
    pub fn ask_positions(&mut self, ask: &mut impl FnMut(Question) -> u64, context: &Context) {
        self.sender.inputs.ask_positions(ask, context);
    }

    /// Takes the answer if the question was its own. None is a failed question.
    pub fn take_positions(&mut self, ticket: u64, offset: Option<i64>, now: Micros) {
        self.dirty |= self.sender.inputs.answer(ticket, offset, now);
    }

    /// Has each silent partition propose a watermark. Call it just before asking for end offsets.
    pub fn propose_watermarks(&mut self, now: Micros) {
        for tracker in self.sender.inputs.trackers_mut() {
            tracker.propose(self.receiver.watermarks().component(tracker.component), now);
        }
    }

    /// Takes fresh end offsets, and confirms the proposals of the partitions that are read to their
    /// ends. `outage` is how long the broker was out of reach before this answer, if it was.
    pub fn take_ends(
        &mut self,
        end_of: impl Fn(&Text, i32) -> Option<i64>,
        outage: Option<Micros>,
        context: &Context,
    ) {
        let now = context.now;
        self.receiver.note_end(end_of(&context.shared.topics.shuffle, self.id as i32));
        for input in &mut self.sender.inputs.all {
            input.note_end(end_of(&input.topic, input.partition), now);
            let at_end = input.is_at_end();
            for tracker in &mut input.trackers {
                if let Some(length) = outage {
                    tracker.discount(length, now);
                }
                let around = self.receiver.watermarks().component(tracker.component);
                self.needs_advance |= tracker.confirm(at_end, around, now) || outage.is_some();
            }
        }
    }

    /// Reads and matches for a bounded while. Returns whether there was anything to do.
    pub fn work(
        &mut self,
        log: &mut impl Fetch,
        scratch: &mut Scratch,
        context: &mut Context,
    ) -> Result<bool, LogError> {
        if self.matcher.is_stalled() {
            if self.stalled.is_due(SECOND, context.now) {
                self.matcher.drain(context);
            }
            return Ok(false);
        }
        // The engine catches up first, so that the backlog stays in Kafka and not in memory.
        if !self.needs_advance {
            let received = self.receiver.read(log, &mut self.matcher, context)?;
            if received {
                self.grow(log, context);
            }
            let watermarks = self.receiver.watermarks();
            let read = self.sender.read(log, watermarks, &mut self.matcher, scratch, context)?;
            self.needs_advance = received || read;
            self.dirty |= self.needs_advance;
        }
        let busy = self.needs_advance;
        if busy && !self.matcher.is_stalled() {
            self.advance(context);
        }
        Ok(busy)
    }

    fn advance(&mut self, context: &mut Context) {
        let own = self.sender.inputs.watermarks(context);
        let Matcher { engine, output, .. } = &mut self.matcher;
        let mut budget = ENGINE_STEPS_A_STEP;
        self.needs_advance = (0..context.deployment.plan.groups.len()).any(|group| {
            let clock = self.receiver.clock(group, &own, &context.deployment);
            clock > BEGINNING
                && !engine.advance(group, clock.max(engine.clock(group)), &mut budget, output)
        });
        self.urgent |= !output.matches.is_empty();
        self.dirty = true;
        self.matcher.drain(context);
    }

    /// Closes the batch: all that it has done since the last one, ready to be committed.
    pub fn seal(&mut self, context: &Context) -> Sealed {
        let (topics, version) = (&context.shared.topics, context.deployment.version);
        let shuffle_position = self.receiver.resume_position();
        let mut offsets = vec![(topics.shuffle.clone(), self.id as i32, shuffle_position)];
        offsets.extend(self.sender.seal(&mut self.matcher, context));
        let inputs = &self.sender.inputs;
        let head = Head {
            catalog_version: version,
            shuffle_position,
            growth: inputs.growth.clone(),
            inputs: inputs.all.iter().map(|input| input.stored()).collect(),
            reports: self.receiver.watermarks().reports.clone(),
            clocks: self.matcher.clocks(&context.deployment),
        };
        let (place, starts) = ((&*topics.changelog, self.id), self.receiver.take_changed_starts());
        let state = self.checkpointer.checkpoint(place, &mut self.matcher.engine, starts, &head);

        (self.dirty, self.urgent, self.matcher.admitted) = (false, false, 0);
        let outputs = std::mem::take(&mut self.matcher.outputs);
        Sealed {
            task: self.id,
            owned: true,
            all_open: self.ready || inputs.are_open(context),
            outputs: Arc::new(outputs.records),
            frames: self.matcher.outbox.take(version),
            state: Arc::new(state),
            shuffle_position,
            offsets,
            printed: outputs.printed,
            match_times: outputs.match_times,
        }
    }
}
