//! A task: one shuffle partition, its share of the inputs, and the engine that they feed.
//!
//! It is a [`Sender`] of the events that it reads, and a [`Receiver`] of the events whose keys are
//! its own. All that it does between two calls of [`Task::seal`] is committed or lost as one.

pub mod checkpoint;
pub mod dead_letter;
mod deferred;
pub mod matcher;
mod outputs;
mod quiet;
mod receiver;
mod scheduler;
mod sealed;
mod sender;

use std::sync::Arc;

use self::checkpoint::{Checkpointer, Head, Stored};
use self::deferred::Deferred;
use self::matcher::{Matcher, new_engine};
use self::quiet::Quiet;
use self::receiver::Receiver;
use self::scheduler::Scheduler;
pub use self::sealed::{Ownership, Sealed};
use self::sender::Sender;
use crate::engine::{DiskError, Engine, Usage};
use crate::event::{Corrupt, MILLISECOND, Micros, StoredFormat, Text};
use crate::plan::PatternId;
use crate::runtime::log::{Fetch, Log, LogError, Question};
use crate::runtime::metrics::status::HandoverStatus;
use crate::runtime::pace::Pace;
use crate::runtime::source::assignment::Assignment;
use crate::runtime::source::intake::Scratch;
use crate::runtime::time::progress::WatermarkTable;
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::starts::Starts;
use crate::runtime::warming::Warming;
use crate::runtime::warming::fetchers::Fetchers;
use crate::runtime::warming::ledger::Ledger;
use crate::runtime::worker::context::Context;
use crate::runtime::worker::time_share::Lane;

/// How often deferred matches are tried again.
const RETRY_INTERVAL: Micros = 50 * MILLISECOND;

pub struct Task {
    id: u32,
    sender: Sender,
    receiver: Receiver,
    matcher: Matcher,
    scheduler: Scheduler,
    warming: Warming,
    checkpointer: Checkpointer,
    /// Whether there is anything to commit.
    dirty: bool,
    /// Whether a clock may have moved, or a group that isn't slow has yet to reach one.
    needs_advance: bool,
    /// Whether a clock has made matches due, which should not wait a whole commit interval.
    urgent: bool,
    /// Whether it has committed a first position for every input. Later inputs don't undo that.
    ready: bool,
    /// Whether deferred matches can be checkpointed. If not, the whole task waits with them.
    can_defer: bool,
    retried: Pace,
    quiet: Quiet,
}

impl Task {
    /// The context's deployment must be at least as new as the stored one.
    pub fn new(
        id: u32,
        mut stored: Stored,
        log: &mut impl Fetch,
        context: &mut Context,
    ) -> Result<Self, Corrupt> {
        let (tasks, deployment, head) =
            (context.shared.config.tasks, &context.deployment, stored.head);
        let warming = Warming::new(id, Ledger::from_bytes(&stored.ledger)?, &mut stored.engine);
        let mut matcher = Matcher::new(new_engine(deployment.plan.clone(), id, context), id, tasks);
        matcher.configure(deployment);
        matcher.deferred = Deferred::restore(&stored.deferred, &deployment.plan, context.now)?;
        let watermarks = WatermarkTable::new(head.reports, tasks);
        let starts = stored.starts.unwrap_or_else(|| Starts::new(tasks));
        matcher.engine.set_starts(&|pattern| starts.of(pattern, deployment));
        matcher.engine.restore(stored.engine)?;
        let mut task = Self {
            id,
            sender: Sender::new(Assignment::new(id, head.inputs, head.growth)),
            receiver: Receiver::new(id, head.shuffle_position, watermarks, starts),
            matcher,
            scheduler: Scheduler::default(),
            warming,
            checkpointer: stored.checkpointer,
            dirty: true,
            needs_advance: true,
            urgent: false,
            ready: false,
            can_defer: false,
            retried: Pace::default(),
            quiet: Quiet::default(),
        };
        task.adopt(head.catalog_version, log, context);
        task.warming.restore()?;
        task.matcher.resume_clocks(&head.clocks, context);
        Ok(task)
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn engine(&self) -> &Engine {
        &self.matcher.engine
    }

    /// What it holds, its rehearsals included: all of it, or one pattern's part.
    pub fn usage(&self, of: Option<PatternId>) -> Usage {
        let live = of.map_or_else(|| self.engine().usage(), |id| self.engine().pattern_usage(id));
        [live, self.warming.usage(of)].into_iter().sum()
    }

    /// Its own engine, and those of its rehearsals.
    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        [self.engine()].into_iter().chain(self.warming.engines())
    }

    /// Keeps it within the budget. Call it after each turn.
    pub fn fit(&mut self) {
        self.matcher.engine.fit();
        self.warming.fit();
    }

    /// After a failure of the disk it must not commit, and has to be restored.
    pub fn failure(&self) -> Option<&DiskError> {
        self.engines().find_map(Engine::failure)
    }

    pub fn handovers(&self) -> impl Iterator<Item = HandoverStatus> {
        self.warming.status()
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

    /// Whether it reads old records, and more of them wait.
    pub fn has_backlog(&self) -> bool {
        self.sender.inputs.active().any(|input| input.has_backlog)
    }

    pub fn has_slow_groups(&self) -> bool {
        self.scheduler.has_slow() && !self.is_stalled()
    }

    fn is_stalled(&self) -> bool {
        !self.can_defer && !self.matcher.deferred.is_empty()
    }

    /// Whether it has anything to commit, and may be sealed now.
    pub fn is_sealable(&self) -> bool {
        self.dirty && !self.is_stalled()
    }

    /// About how large its part of a transaction would be now.
    pub fn sealable_bytes(&self) -> usize {
        if self.is_stalled() { 0 } else { self.matcher.bytes() }
    }

    /// Moves from `old` to the context's deployment.
    pub fn switch(&mut self, old: &Deployment, log: &mut impl Fetch, context: &mut Context) {
        context.counters.commits.dropped_matches += self.matcher.replan(old, &context.deployment);
        self.adopt(old.version, log, context);
    }

    fn adopt(&mut self, from: u64, log: &mut impl Fetch, context: &Context) {
        self.scheduler = Scheduler::new(context.deployment.plan.groups.len());
        self.can_defer = context.deployment.format >= StoredFormat::V2;
        self.sender.adopt(from, &mut self.matcher, log, context);
        self.receiver.adopt(&mut self.matcher.engine, &context.deployment);
        self.warming.adopt(&mut self.matcher.engine, &self.sender.inputs, context);
        self.warming.conclude(&mut self.matcher, context);
        self.grow(log, context);
        self.follow_gaps(context);
        (self.dirty, self.needs_advance) = (true, true);
    }

    fn follow_gaps(&mut self, context: &Context) {
        let inputs = (&mut self.sender.inputs, self.receiver.watermarks());
        self.dirty |= self.warming.follow_gaps(&mut self.matcher.engine, inputs, context);
    }

    /// Opens the input partitions that are new.
    pub fn grow(&mut self, log: &mut impl Fetch, context: &Context) {
        self.dirty |= self.sender.inputs.grow(self.receiver.watermarks(), log, context);
    }

    pub fn close(&mut self, log: &mut impl Fetch, context: &Context) {
        self.sender.close(log);
        self.receiver.close(log, context);
    }

    /// Goes on after [`Self::close`]. The answers that it missed are asked for again, and the time in
    /// between is not silence.
    pub fn resume(&mut self, log: &mut impl Fetch, context: &Context) {
        self.sender.inputs.forget_questions();
        self.warming.forget_questions();
        self.quiet = Quiet::default();
        self.sender.inputs.trackers_mut().for_each(|tracker| tracker.break_silence(context.now));
        self.grow(log, context);
        (self.dirty, self.needs_advance) = (true, true);
    }

    /// Asks where to begin, for each input that has no position.
    pub fn ask_positions(&mut self, ask: &mut impl FnMut(Question) -> u64, context: &Context) {
        self.sender.inputs.ask_positions(ask, context);
        self.warming.ask_positions(&self.sender.inputs, ask, context);
    }

    /// Takes the answer if the question was its own. None is a failed question.
    pub fn take_positions(&mut self, ticket: u64, offsets: Option<&[i64]>, context: &Context) {
        if self.sender.inputs.answer(ticket, offsets, context.now) {
            self.follow_gaps(context);
            self.dirty = true;
        }
        self.warming.take_positions((ticket, offsets), &self.sender.inputs, context.now);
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
        let Matcher { deferred, outputs, .. } = &mut self.matcher;
        if !deferred.is_empty()
            && self.retried.is_due(RETRY_INTERVAL, context.now)
            && outputs.write_deferred(deferred, context)
        {
            (self.dirty, self.needs_advance) = (true, true);
        }
        if self.is_stalled() {
            return Ok(false);
        }
        self.dirty |= self.quiet.is_over(context.now);
        if !self.needs_advance {
            let received =
                self.receiver.read(log, (&mut self.matcher, &mut self.warming), context)?;
            if received {
                self.grow(log, context);
            }
            let watermarks = self.receiver.watermarks();
            let read = self.sender.read(log, watermarks, &mut self.matcher, scratch, context)?;
            self.needs_advance = received || read;
            self.dirty |= self.needs_advance;
            if self.needs_advance && self.warming.has_open_gaps() {
                self.follow_gaps(context);
            }
        }
        let busy = self.needs_advance;
        if busy && !self.is_stalled() {
            self.needs_advance = self.advance(Lane::Prompt, context);
        }
        Ok(busy)
    }

    /// Gives one slow group a turn. Returns whether there was one.
    pub fn work_on_slow_group(&mut self, context: &mut Context) -> bool {
        self.has_slow_groups() && self.advance(Lane::Slow, context)
    }

    /// Gives its rehearsals a turn. Returns whether there was anything to do.
    pub fn rehearse<L: Log>(
        &mut self,
        clients: (&mut L, &mut Fetchers<L::History>),
        context: &mut Context,
    ) -> bool {
        let inputs = (&self.sender.inputs, self.receiver.watermarks());
        let busy = self.warming.is_rehearsing()
            && self.warming.rehearse(inputs, &mut self.matcher, clients, context);
        self.needs_advance |= busy && self.warming.switch(&mut self.matcher, context);
        self.dirty |= busy;
        busy
    }

    /// Returns whether the lane may have work left.
    fn advance(&mut self, lane: Lane, context: &mut Context) -> bool {
        let own = self.sender.inputs.watermarks(context);
        let target = |group| {
            let ceiling = self.warming.ceiling(group);
            let clock = self.receiver.clock(group, &own, ceiling.is_some(), &context.deployment);
            ceiling.map_or(clock, |ceiling| clock.min(ceiling))
        };
        let unfinished = self.scheduler.run(lane, target, &mut self.matcher, context);
        self.urgent |= !self.matcher.output.matches.is_empty();
        self.dirty = true;
        self.matcher.drain(context);
        let switched = self.warming.switch(&mut self.matcher, context);
        self.needs_advance |= switched;
        unfinished || switched
    }

    /// Closes the batch: all that it has done since the last one, ready to be committed. None if
    /// it has only listened, and need not write that down yet.
    pub fn seal(&mut self, context: &Context) -> Option<Sealed> {
        let (topics, version) = (&context.shared.topics, context.deployment.version);
        let shuffle_position = self.receiver.resume_position();
        let mut offsets = vec![(topics.shuffle.clone(), self.id as i32, shuffle_position)];
        let bytes = self.matcher.bytes();
        let has_more = self.warming.seal(&self.sender.inputs, &mut self.matcher, context);
        offsets.extend(self.sender.seal(
            &mut self.matcher,
            |group| self.scheduler.is_slow(group),
            &self.warming.reported(&context.deployment),
            context,
        ));
        let inputs = &self.sender.inputs;
        let mut head = Head {
            catalog_version: version,
            shuffle_position,
            growth: inputs.growth.clone(),
            inputs: inputs.all.iter().map(|input| input.stored()).collect(),
            ..Head::default()
        };
        let Matcher { engine, deferred, .. } = &mut self.matcher;
        let deferred = deferred.take_changed(&context.deployment.plan);
        let (changes, ledger) = self.warming.checkpoint(engine);
        (self.dirty, self.urgent, self.matcher.admitted) = (has_more, false, 0);
        let has_state = !changes.is_empty() || deferred.is_some() || ledger.is_some();
        let has_news = has_state || self.matcher.has_records() || self.receiver.has_new_starts();
        if self.quiet.may_skip(has_news || has_more || !self.ready, &head, context.now) {
            return None;
        }
        head.reports = self.receiver.watermarks().reports.clone();
        head.clocks = self.matcher.clocks(&context.deployment);
        let (place, starts) = ((&*topics.changelog, self.id), self.receiver.take_changed_starts());
        let state = self.checkpointer.checkpoint(place, changes, starts, (deferred, ledger), &head);
        let outputs = std::mem::take(&mut self.matcher.outputs);
        Some(Sealed {
            task: self.id,
            ownership: Ownership::Owned,
            bytes,
            all_open: self.ready || inputs.are_open(context),
            outputs: Arc::new(outputs.records),
            originals: outputs.originals,
            frames: self.matcher.outbox.take(version),
            state: Arc::new(state),
            shuffle_position,
            offsets,
            printed: outputs.printed,
            match_times: outputs.match_times,
        })
    }
}
