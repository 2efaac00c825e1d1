//! A worker: one member of the consumer group. It works on the tasks that the group gives it, and
//! commits for them.

mod batch_limit;
mod commit;
pub mod context;
mod questions;
mod rehearser;
pub mod restore;
mod sink_rules;
mod tasks;
pub mod time_share;

use std::sync::Arc;

use self::commit::Commits;
use self::context::Context;
use self::questions::Tickets;
use self::rehearser::Rehearser;
use self::tasks::{Parts, Tasks};
use self::time_share::{Lane, TimeShare};
use crate::engine::Engine;
use crate::event::{MILLISECOND, Micros, SECOND, Spelled, Text};
use crate::runtime::log::{Log, LogError, Notice, Outcome};
use crate::runtime::metrics::collector::Collector;
use crate::runtime::pace::Throttle;
use crate::runtime::service::Service;
use crate::runtime::shared::SharedState;
use crate::runtime::source::intake::Scratch;
use crate::runtime::step::{Fault, Next};
use crate::runtime::task::Task;
use crate::runtime::time::end_offsets::EndOffsets;

const LONGEST_WAIT: Micros = 50 * MILLISECOND;
/// A commit costs the broker the same whatever its size, and a backlog's matches are late as it is.
const BACKLOG_INTERVAL: Micros = 400 * MILLISECOND;
/// A stopping worker gives up on a transaction after this many. Nothing is lost by that.
const ABORTS_WHEN_STOPPING: u32 = 3;

pub struct Worker<L: Log> {
    shared: Arc<SharedState>,
    index: usize,
    log: L,
    rehearser: Rehearser<L::History>,
    /// Whether the last turn of the rehearsals found anything to do.
    is_rehearsing: bool,
    /// None until there is a deployment.
    context: Option<Context>,
    joined: bool,
    tasks: Tasks,
    commits: Commits,
    ends: EndOffsets,
    tickets: Tickets,
    time_share: TimeShare,
    /// By lane, the task that is first in the next step.
    next_task: [u32; 2],
    scratch: Scratch,
    collector: Collector,
    throttle: Throttle,
}

impl<L: Log> Worker<L> {
    /// `index` is below the configured number of workers.
    pub fn new(service: Service, index: usize, log: L) -> Self {
        Self {
            tasks: Tasks::new(service.0.clone(), index),
            commits: Commits::new(service.0.config.batch_bytes),
            shared: service.0,
            index,
            log,
            rehearser: Rehearser::new(),
            is_rehearsing: false,
            context: None,
            joined: false,
            ends: EndOffsets::default(),
            tickets: Tickets::default(),
            time_share: TimeShare::default(),
            next_task: [0; 2],
            scratch: Scratch::default(),
            collector: Collector::default(),
            throttle: Throttle::default(),
        }
    }

    /// The committed lines of `PRINT` sinks.
    pub fn take_printed(&mut self) -> Vec<u8> {
        self.commits.take_printed()
    }

    /// Does a bounded amount of work, or waits briefly if there is none.
    pub fn step(&mut self, now: Micros) -> Result<Next, Fault> {
        let stopping = self.shared.is_stopping();
        self.follow_controller(now);
        let mut busy = false;
        if !stopping {
            self.take_notices(now)?;
            busy |= self.bring_up(now)?;
            busy |= self.work().map_err(|error| Fault(error.to_string()))?;
        }
        self.keep_within_budget(now);
        // No notice may be waiting when a transaction is handed over.
        self.take_notices(now)?;
        let wait = self.commit(stopping, busy);
        let given_up = self.commits.aborts() >= ABORTS_WHEN_STOPPING;
        let done = stopping && (self.commits.are_settled() || given_up);
        self.publish_state(done, now);
        if done {
            return Ok(Next::Done);
        }
        if !busy {
            self.log.wait(wait);
        }
        Ok(Next::Step)
    }

    fn keep_within_budget(&mut self, now: Micros) {
        self.tasks.running.values_mut().for_each(Task::fit);
        if self.tasks.running.values().any(|task| task.failure().is_some()) {
            self.change_tasks(|tasks, parts| tasks.restore_failed(parts, now));
        }
    }

    /// Changes the states of tasks, after which the figures are out of date.
    fn change_tasks(&mut self, change: impl FnOnce(&mut Tasks, &mut Parts<L>)) {
        let Self { log, commits, context, tasks, .. } = self;
        change(tasks, &mut Parts { log, commits, context: context.as_mut() });
        self.collector.hurry();
    }

    /// Takes up the controller's deployment and topics.
    fn follow_controller(&mut self, now: Micros) {
        let control = self.shared.control();
        let (deployment, topics, broken) = (
            control.deployment.clone(),
            control.known_topics.clone(),
            control.broken_sinks.clone(),
        );
        drop(control);
        let Some(deployment) = deployment else { return };
        let new = || Context::new(self.shared.clone(), deployment.clone(), now);
        let context = self.context.get_or_insert_with(new);
        (context.now, context.batch_bytes) = (now, self.commits.batch_bytes());
        let topics_changed = !Arc::ptr_eq(&topics, &context.known_topics);
        (context.sinks.topics, context.sinks.broken) = (topics.clone(), broken);
        context.known_topics = topics;
        if self.commits.aborts() == 0 {
            context.sinks.forget_old(now);
        }
        if deployment.version > context.deployment.version {
            self.change_tasks(|tasks, parts| tasks.switch(deployment, parts, now));
        } else if topics_changed {
            self.tasks.running.values_mut().for_each(|task| task.grow(&mut self.log, context));
        }
    }

    fn take_notices(&mut self, now: Micros) -> Result<(), Fault> {
        while let Some(notice) = self.log.notice() {
            match notice {
                Notice::Assigned(ids) => {
                    self.joined = true;
                    self.change_tasks(|tasks, parts| tasks.assign(&ids, parts, now));
                }
                Notice::Revoked(ids) | Notice::Lost(ids) if ids.is_empty() => {}
                Notice::Revoked(ids) => {
                    tracing::info!(worker = self.index, "giving up tasks {ids:?}");
                    self.change_tasks(|tasks, parts| {
                        ids.iter().for_each(|id| tasks.revoke(*id, parts))
                    });
                }
                Notice::Lost(ids) => {
                    tracing::info!(
                        worker = self.index,
                        "lost the group, and suspends tasks {ids:?}"
                    );
                    self.change_tasks(|tasks, parts| {
                        ids.iter().for_each(|id| tasks.suspend(*id, parts))
                    });
                }
                Notice::Answer(ticket, Ok(offsets)) => self.answer(ticket, Some(&offsets)),
                Notice::Answer(ticket, Err(error)) => {
                    self.tolerate(error, now)?;
                    self.answer(ticket, None);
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

    fn answer(&mut self, ticket: u64, offsets: Option<&[i64]>) {
        if !self.tasks.answer(ticket, offsets.and_then(<[i64]>::first).copied())
            && let Some(context) = &self.context
            && !self.ends.answer(ticket, offsets, &mut self.tasks.running, context)
        {
            let running = self.tasks.running.values_mut();
            running.for_each(|task| task.take_positions(ticket, offsets, context));
        }
    }

    fn conclude(&mut self, outcome: Outcome, now: Micros) -> Result<(), Fault> {
        let Some(context) = &mut self.context else { return Ok(()) };
        match outcome {
            Outcome::Committed => {
                for id in self.commits.opening() {
                    self.tasks.running.entry(id).and_modify(Task::mark_ready);
                }
                self.commits.committed(context);
            }
            Outcome::Aborted(why) => {
                self.commits.aborted(&why, context);
                // A rebalance aborts a transaction or two, and is no trouble.
                if self.commits.aborts() > 3 {
                    context.warn("commits keep being aborted", "", &why);
                } else {
                    tracing::debug!("a commit was aborted, and is sent again: {why}");
                }
            }
            Outcome::TimedOut { why, broker_failed } => {
                if self.commits.timed_out(&why, broker_failed, context) {
                    context.warn("a commit timed out, and is sent again", "", &why);
                } else {
                    context.warn(
                        "a commit timed out, and its work is done again in smaller ones",
                        "",
                        &why,
                    );
                    self.change_tasks(|tasks, parts| tasks.restore_all(parts, now));
                }
            }
            Outcome::Refused(refusals) => self.commits.refused(&refusals, context)?,
            Outcome::Fatal(why) => {
                self.commits.aborted(&why, context);
                context.warn("restoring the last committed state", "", &why);
                self.change_tasks(|tasks, parts| tasks.restore_all(parts, now));
            }
            Outcome::Stop(why) => return Err(Fault(why)),
        }
        Ok(())
    }

    fn bring_up(&mut self, now: Micros) -> Result<bool, Fault> {
        let Self { log, commits, context, tasks, tickets, .. } = self;
        let running = tasks.running.len();
        let busy =
            tasks.bring_up(&mut Parts { log, commits, context: context.as_mut() }, tickets, now);
        if tasks.running.len() != running {
            self.collector.hurry();
        }
        busy.or_else(|error| self.tolerate(error, now).map(|()| false))
    }

    fn batch_bytes(&self) -> usize {
        self.tasks.running.values().map(Task::sealable_bytes).sum()
    }

    /// Gives the tasks a turn each, until the batch is full.
    fn work(&mut self) -> Result<bool, LogError> {
        let mut bytes = self.batch_bytes();
        let (Some(context), running) = (&mut self.context, &mut self.tasks.running) else {
            return Ok(false);
        };
        let mut busy = false;
        if self.shared.budget.is_overdrawn() {
            context.warn("memory is spent", "", "all work waits until a pattern has been stopped");
        } else if bytes < context.batch_bytes {
            let any_slow = self.is_rehearsing || running.values().any(Task::has_slow_groups);
            let lane = self.time_share.next(any_slow, context.now);
            let first = &mut self.next_task[lane as usize];
            let ids: Vec<u32> =
                running.range(*first..).chain(running.range(..*first)).map(|(id, _)| *id).collect();
            for id in ids {
                let Some(task) = running.get_mut(&id) else { continue };
                bytes -= task.sealable_bytes();
                busy |= match lane {
                    Lane::Prompt => task.work(&mut self.log, &mut self.scratch, context)?,
                    Lane::Slow => task.work_on_slow_group(context),
                };
                bytes += task.sealable_bytes();
                if bytes >= context.batch_bytes || lane == Lane::Slow && busy {
                    *first = id + 1;
                    break;
                }
            }
            if lane == Lane::Slow || !self.is_rehearsing {
                self.is_rehearsing = self.rehearser.work(running, bytes, &mut self.log, context);
                busy |= self.is_rehearsing;
            }
            if !busy {
                self.time_share.found_nothing();
            }
            busy |= any_slow;
        }
        let mut ask = |question| self.tickets.ask(&mut self.log, question);
        running.values_mut().for_each(|task| task.ask_positions(&mut ask, context));
        self.ends.ask(running, &mut ask, context);
        Ok(busy)
    }

    /// Hands a transaction over if one is due. Returns how long the worker may wait.
    fn commit(&mut self, stopping: bool, busy: bool) -> Micros {
        let full = self.batch_bytes() >= self.commits.batch_bytes();
        let (Some(context), running) = (&mut self.context, &mut self.tasks.running) else {
            return LONGEST_WAIT;
        };
        if !self.commits.are_settled() {
            self.commits.resend(&mut self.log, context);
            return LONGEST_WAIT / 5;
        }
        if !running.values().any(Task::is_sealable) {
            return LONGEST_WAIT;
        }
        // A match has already waited for one commit on its way through the shuffle. With time to
        // spare, don't make it wait a whole interval again.
        let urgent = !busy && running.values().any(Task::is_urgent);
        let usual = context.shared.config.commit_interval;
        let interval = match urgent {
            true => usual / 2,
            false if busy && running.values().any(Task::has_backlog) => usual.max(BACKLOG_INTERVAL),
            false => usual,
        };
        let remaining = self.commits.remaining(interval, context.now);
        if stopping || full || remaining == 0 {
            let tasks = running.values_mut().filter(|task| task.is_sealable());
            // A checkpoint may read the disk.
            let sealed = tasks.filter_map(|it| it.seal(context).filter(|_| it.failure().is_none()));
            let parts: Vec<_> = sealed.collect();
            if !parts.is_empty() {
                self.commits.send(parts, &mut self.log, context);
            }
            return 0;
        }
        remaining.min(LONGEST_WAIT)
    }

    /// See [`WorkerState::burdens`](crate::runtime::shared::WorkerState::burdens).
    fn burdens(&self) -> (u64, Arc<[(Text, u64)]>) {
        let Some(context) = self.context.as_ref().filter(|_| self.shared.budget.is_spent()) else {
            return Default::default();
        };
        let engines = self.tasks.running.values().flat_map(Task::engines);
        (context.deployment.version, engines.flat_map(Engine::burdens).collect())
    }

    fn publish_state(&mut self, done: bool, now: Micros) {
        if self.commits.are_settled() && self.tasks.are_at_rest() {
            self.commits.rest();
        }
        let stall = self.commits.stall(now).cloned();
        if let Some(stall) = &stall
            && self.throttle.admit("stall", "", now).is_some()
        {
            let length = Spelled((now - stall.since) / SECOND * SECOND);
            tracing::error!(
                worker = self.index,
                "nothing was committed for {length}: {}",
                stall.cause
            );
        }
        let mut ready = false;
        let mut gathered = (None, None);
        if let Some(context) = &mut self.context {
            let tasks = &self.tasks;
            ready = self.joined
                && tasks.not_running().next().is_none()
                && tasks.running.values().all(Task::is_ready);
            gathered =
                self.collector.gather(self.index, tasks.not_running(), &tasks.running, context);
        }
        let burdens = gathered.0.as_ref().map(|_| self.burdens());
        let mut slot = self.shared.worker(self.index);
        burdens.into_iter().for_each(|burdens| slot.burdens = burdens);
        (slot.stepped_at, slot.ready, slot.done, slot.stall) = (Some(now), ready, done, stall);
        if let Some(figures) = gathered.0 {
            slot.figures = figures;
        }
        if let Some(figures) = gathered.1 {
            slot.pattern_figures = figures;
        }
    }
}
