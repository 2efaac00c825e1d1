//! A worker: one member of the consumer group, and the tasks that the group gives it.
//!
//! ```text
//!            assigned            true end reached          catalog as new as the state
//! (nobody's) ───────▶ restoring ─────────────────▶ stored ───────────────────────────▶ running
//!     ▲                  │ ▲                         │                                  │  │
//!     └───── revoked ────┴─┼─────────────────────────┴──────────────────────────────────┘  │
//!                          └─────────────────── the producer failed ───────────────────────┘
//! ```

pub mod commit;
pub mod context;
mod restore;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::commit::Commits;
use self::context::Context;
use self::restore::Restore;
use super::{Fault, Next};
use crate::event::{MILLISECOND, Micros, SECOND};
use crate::runtime::log::{Log, LogError, Notice, Outcome, Question};
use crate::runtime::metrics::collector::Collector;
use crate::runtime::pace::Throttle;
use crate::runtime::service::Service;
use crate::runtime::shared::SharedState;
use crate::runtime::source::partition::Scratch;
use crate::runtime::task::Task;
use crate::runtime::task::checkpoint::Stored;
use crate::runtime::time::end_offsets::EndOffsets;
use crate::runtime::versions::deployment::Deployment;

/// Gathering stops at about this size, until the batch is handed over.
const BATCH_BYTES: usize = 16 << 20;
const LONGEST_WAIT: Micros = 50 * MILLISECOND;
/// A stopping worker gives up on a transaction after this many. Nothing is lost by that.
const ABORTS_WHEN_STOPPING: u32 = 3;

pub struct Worker<L> {
    shared: Arc<SharedState>,
    index: usize,
    log: L,
    /// None until there is a deployment.
    context: Option<Context>,
    joined: bool,
    restoring: BTreeMap<u32, Restore>,
    stored: BTreeMap<u32, Stored>,
    running: BTreeMap<u32, Task>,
    commits: Commits,
    ends: EndOffsets,
    tickets: u64,
    scratch: Scratch,
    collector: Collector,
    throttle: Throttle,
}

impl<L: Log> Worker<L> {
    /// `index` is below the configured number of workers.
    pub fn new(service: Service, index: usize, log: L) -> Self {
        Self {
            shared: service.0,
            index,
            log,
            context: None,
            joined: false,
            restoring: BTreeMap::new(),
            stored: BTreeMap::new(),
            running: BTreeMap::new(),
            commits: Commits::default(),
            ends: EndOffsets::default(),
            tickets: 0,
            scratch: Scratch::default(),
            collector: Collector::default(),
            throttle: Throttle::default(),
        }
    }

    /// The committed lines of `PRINT` sinks.
    pub fn take_printed(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.commits.printed)
    }

    /// Does a bounded amount of work, or waits briefly if there is none.
    pub fn step(&mut self, now: Micros) -> Result<Next, Fault> {
        let stopping = self.follow_controller(now);
        let mut busy = false;
        if !stopping {
            self.take_notices(now)?;
            busy |= self.restore(now)?;
            busy |= self.work()?;
        }
        // No notice may be waiting when a transaction is handed over.
        self.take_notices(now)?;
        let wait = self.commit(stopping, busy);
        let done =
            stopping && (self.commits.are_settled() || self.commits.aborts >= ABORTS_WHEN_STOPPING);
        self.publish_state(done, now);
        if done {
            return Ok(Next::Done);
        }
        if !busy {
            self.log.wait(wait);
        }
        Ok(Next::Step)
    }

    /// Takes up the controller's deployment and topics. Returns whether the service is stopping.
    fn follow_controller(&mut self, now: Micros) -> bool {
        let control = self.shared.control();
        let (deployment, known_topics) = (control.deployment.clone(), control.known_topics.clone());
        drop(control);
        let stopping = self.shared.is_stopping();
        let Some(deployment) = deployment else { return stopping };
        let new = || Context::new(self.shared.clone(), deployment.clone(), now);
        let context = self.context.get_or_insert_with(new);
        context.now = now;
        let old_topics = std::mem::replace(&mut context.known_topics, known_topics);
        let topics_changed = !Arc::ptr_eq(&old_topics, &context.known_topics);
        if deployment.version > context.deployment.version {
            Self::switch(&mut self.running, deployment, &mut self.log, context);
            self.collector.hurry();
        } else if topics_changed {
            self.running.values_mut().for_each(|task| task.grow(&mut self.log, context));
        }
        stopping
    }

    fn switch(
        tasks: &mut BTreeMap<u32, Task>,
        new: Arc<Deployment>,
        log: &mut L,
        context: &mut Context,
    ) {
        let (old, dropped) = (context.deployment.clone(), context.counters.commits.dropped_matches);
        tasks.values().for_each(|task| context.counters.bank(task.engine(), &old));
        context.switch(new.clone());
        for task in tasks.values_mut() {
            task.switch(&old, log, context);
            context.counters.unbank(task.engine(), &new);
        }
        let dropped = context.counters.commits.dropped_matches - dropped;
        if dropped > 0 {
            tracing::info!(dropped, "dropped the waiting matches of changed or removed patterns");
        }
    }

    fn take_notices(&mut self, now: Micros) -> Result<(), Fault> {
        while let Some(notice) = self.log.notice() {
            match notice {
                Notice::Assigned(tasks) => {
                    self.joined = true;
                    tasks.into_iter().for_each(|task| self.assign(task, now));
                }
                Notice::Revoked(tasks) => {
                    if !tasks.is_empty() {
                        tracing::info!(worker = self.index, "giving up tasks {tasks:?}");
                    }
                    tasks.into_iter().for_each(|task| self.revoke(task));
                }
                Notice::Answer(ticket, Ok(offsets)) => self.answer(ticket, Some(&offsets), now),
                Notice::Answer(ticket, Err(error)) => {
                    self.tolerate(error, now)?;
                    self.answer(ticket, None, now);
                }
                Notice::Outcome(outcome) => self.conclude(outcome, now)?,
                Notice::Trouble(error) => self.tolerate(error, now)?,
            }
        }
        Ok(())
    }

    fn tolerate(&mut self, error: LogError, now: Micros) -> Result<(), Fault> {
        match error {
            LogError::Retry(why) => self.throttle.warn("trying again", "", now, &why),
            LogError::OutOfRange(why) | LogError::Stop(why) => return Err(Fault(why)),
        }
        Ok(())
    }

    fn assign(&mut self, task: u32, now: Micros) {
        // The shuffle topic may have been given more partitions by mistake.
        if task < self.shared.config.tasks {
            self.revoke(task);
            self.restoring.insert(task, Restore::new(now));
        }
    }

    /// Forgets the task, and all that it hasn't committed.
    fn revoke(&mut self, id: u32) {
        self.commits.revoke(id);
        self.stored.remove(&id);
        if self.restoring.remove(&id).is_some() {
            self.log.stop(&self.shared.topics.changelog, id as i32);
        }
        if let Some((mut task, context)) = self.running.remove(&id).zip(self.context.as_mut()) {
            task.close(&mut self.log, context);
            context.counters.bank(task.engine(), &context.deployment);
        }
        self.collector.hurry();
    }

    fn answer(&mut self, ticket: u64, offsets: Option<&[i64]>, now: Micros) {
        let first = offsets.and_then(<[i64]>::first).copied();
        if let Some(restore) = self.restoring.values_mut().find(|it| it.ticket == Some(ticket)) {
            (restore.ticket, restore.end) = (None, first);
        } else if let Some(context) = &self.context
            && !self.ends.answer(ticket, offsets, &mut self.running, context)
        {
            for task in self.running.values_mut() {
                task.take_positions(ticket, first, now);
            }
        }
    }

    fn conclude(&mut self, outcome: Outcome, now: Micros) -> Result<(), Fault> {
        let Some(context) = &mut self.context else { return Ok(()) };
        match outcome {
            Outcome::Committed => {
                for id in self.commits.opening() {
                    self.running.entry(id).and_modify(Task::mark_ready);
                }
                self.commits.committed(context);
            }
            Outcome::Aborted(why) => {
                self.commits.aborted(context);
                // A rebalance aborts a transaction or two, and is no trouble.
                if self.commits.aborts > 3 {
                    context.warn("commits keep being aborted", "", &why);
                } else {
                    tracing::debug!("a commit was aborted, and is sent again: {why}");
                }
            }
            Outcome::Fatal(why) => {
                self.commits.aborted(context);
                context.warn("restoring the last committed state", "", &why);
                let tasks: Vec<_> = self.running.keys().copied().collect();
                tasks.into_iter().for_each(|task| self.assign(task, now));
            }
            Outcome::Stop(why) => return Err(Fault(why)),
        }
        Ok(())
    }

    fn restore(&mut self, now: Micros) -> Result<bool, Fault> {
        let (shared, mut busy) = (self.shared.clone(), false);
        let (shuffle, changelog) = (&shared.topics.shuffle, &shared.topics.changelog);
        let damaged = |task, error| Fault(format!("{changelog}[{task}]: {error}"));
        let mut failures = Vec::new();
        for (task, restore) in &mut self.restoring {
            // Our own last transaction for the task may not have reached the broker yet.
            let may_ask = restore.ticket.is_none() && !self.commits.involve(*task);
            if may_ask && restore.end.is_none() && restore.asked.is_due(SECOND / 2, now) {
                let (task, shuffle, changelog) = (*task, shuffle.clone(), changelog.clone());
                let question = Question::TrueEnd { task, shuffle, changelog };
                restore.ticket = Some(ask(&mut self.log, &mut self.tickets, question));
            }
            match restore.read(&mut self.log, (changelog, *task), now) {
                Ok(read) => busy |= read,
                Err(error) => failures.push(error),
            }
        }
        failures.into_iter().try_for_each(|error| self.tolerate(error, now))?;
        for (task, restore) in self.restoring.extract_if(.., |_, restore| restore.is_done()) {
            self.log.stop(changelog, task as i32);
            let stored = Stored::new(restore.finish()).map_err(|error| damaged(task, error))?;
            self.stored.insert(task, stored);
        }
        let Some(context) = &mut self.context else { return Ok(busy) };
        let version = context.deployment.version;
        // One in a step: loading a large state takes a while.
        let loadable =
            self.stored.extract_if(.., |_, it| it.head.catalog_version <= version).next();
        if let Some((id, stored)) = loadable {
            let task = Task::new(id, stored, &mut self.log, context);
            let task = task.map_err(|error| damaged(id, error))?;
            let entries = task.engine().usage().entries;
            tracing::info!(task = id, worker = self.index, entries, "restored and running");
            self.running.insert(id, task);
            self.collector.hurry();
            busy = true;
        } else if let Some((task, stored)) = self.stored.first_key_value() {
            let needed = stored.head.catalog_version;
            tracing::debug!(task, "waiting for catalog version {needed}");
        }
        Ok(busy)
    }

    fn batch_is_full(&self) -> bool {
        self.running.values().map(Task::sealable_bytes).sum::<usize>() >= BATCH_BYTES
    }

    fn work(&mut self) -> Result<bool, Fault> {
        let full = self.batch_is_full();
        let Some(context) = &mut self.context else { return Ok(false) };
        let mut busy = false;
        for task in self.running.values_mut().filter(|_| !full) {
            let worked = task.work(&mut self.log, &mut self.scratch, context);
            busy |= worked.map_err(|error| Fault(error.to_string()))?;
        }
        let mut ask = |question| ask(&mut self.log, &mut self.tickets, question);
        self.running.values_mut().for_each(|task| task.ask_positions(&mut ask, context));
        self.ends.ask(&mut self.running, &mut ask, context);
        Ok(busy)
    }

    /// Hands a transaction over if one is due. Returns how long the worker may wait.
    fn commit(&mut self, stopping: bool, busy: bool) -> Micros {
        let Some(context) = &self.context else { return LONGEST_WAIT };
        if !self.commits.are_settled() {
            self.commits.resend(&mut self.log, context);
            return LONGEST_WAIT / 5;
        }
        if !self.running.values().any(Task::is_sealable) {
            return LONGEST_WAIT;
        }
        // A match has already waited for one commit on its way through the shuffle. With time to
        // spare, don't make it wait a whole interval again.
        let urgent = !busy && self.running.values().any(Task::is_urgent);
        let interval = context.shared.config.commit_interval / if urgent { 2 } else { 1 };
        if stopping || self.batch_is_full() || self.commits.pace.has_passed(interval, context.now) {
            let tasks = self.running.values_mut().filter(|task| task.is_sealable());
            self.commits.send(
                tasks.map(|task| task.seal(context)).collect(),
                &mut self.log,
                context,
            );
            return 0;
        }
        self.commits.pace.remaining(interval, context.now).min(LONGEST_WAIT)
    }

    fn publish_state(&mut self, done: bool, now: Micros) {
        let mut ready = false;
        let mut gathered = (None, None);
        if let Some(context) = &mut self.context {
            ready = self.joined
                && self.restoring.is_empty()
                && self.stored.is_empty()
                && self.running.values().all(Task::is_ready);
            let restoring = self.restoring.iter().map(|(task, it)| (*task, it.progress()));
            let restoring =
                restoring.chain(self.stored.keys().map(|task| (*task, Default::default())));
            gathered = self.collector.gather(self.index, restoring, &self.running, context);
        }
        let mut slot = self.shared.worker(self.index);
        (slot.stepped_at, slot.ready, slot.done) = (Some(now), ready, done);
        if let Some(figures) = gathered.0 {
            slot.figures = figures;
        }
        if let Some(figures) = gathered.1 {
            slot.pattern_figures = figures;
        }
    }
}

fn ask(log: &mut impl Log, tickets: &mut u64, question: Question) -> u64 {
    *tickets += 1;
    log.ask(*tickets, question);
    *tickets
}
