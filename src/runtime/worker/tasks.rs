//! A worker's tasks, each in one state.
//!
//! ```text
//!            assigned            true end reached          catalog as new as the state
//! (nobody's) ───────▶ restoring ─────────────────▶ stored ───────────────────────────▶ running
//!                        ▲ ▲                                                            │ │ ▲
//!                        │ └────────────── a commit's result is unknown ────────────────┘ │ │
//!                        │   assigned, and another                  the group was lost    │ │
//!                        └── has committed for it ─── suspended ◀─────────────────────────┘ │
//!                                                         └─── assigned, and nobody has ────┘
//! ```
//!
//! A task that is revoked is forgotten, from any state. One whose disk fails is restored again. One
//! that doesn't fit the budget is *postponed*, and restored again when there is room.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::commit::Commits;
use super::context::Context;
use super::questions::Tickets;
use super::restore::Restore;
use crate::engine::{DiskError, Usage};
use crate::event::{Micros, SECOND};
use crate::runtime::log::{Fetch, Log, LogError, Question};
use crate::runtime::metrics::status::Restoring;
use crate::runtime::pace::Pace;
use crate::runtime::shared::SharedState;
use crate::runtime::task::checkpoint::Stored;
use crate::runtime::task::{Ownership, Task};
use crate::runtime::versions::deployment::Deployment;

const ASK_AGAIN_AFTER: Micros = SECOND / 2;
/// A member that rejoins is often given nothing at first, while the others give its share up.
const AWAIT_ASSIGNMENT_FOR: Micros = 30 * SECOND;
const RETRY_POSTPONED_AFTER: Micros = 2 * SECOND;

pub struct Tasks {
    shared: Arc<SharedState>,
    worker: usize,
    restoring: BTreeMap<u32, Restore>,
    stored: BTreeMap<u32, Stored>,
    pub running: BTreeMap<u32, Task>,
    suspended: BTreeMap<u32, Suspended>,
    postponed: BTreeMap<u32, Postponed>,
}

struct Postponed {
    /// The least memory that it needs.
    bytes: u64,
    since: Micros,
    /// Under another version it may need less.
    version: u64,
}

/// A task that was running when its worker lost the group. It keeps its state, and does nothing.
struct Suspended {
    task: Task,
    claim: Claim,
    asked: Pace,
}

/// How far a suspended task is from running again.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    /// When the worker rejoined without it, if it has.
    Unassigned(Option<Micros>),
    /// The ticket of the question whether it is untouched, if that is out.
    Assigned(Option<u64>),
    Untouched,
    Touched,
}

/// What a change of a task's state reaches into.
pub struct Parts<'a, L> {
    pub log: &'a mut L,
    pub commits: &'a mut Commits,
    /// None before the first deployment, when no task runs.
    pub context: Option<&'a mut Context>,
}

impl Tasks {
    pub fn new(shared: Arc<SharedState>, worker: usize) -> Self {
        let (restoring, stored, running, suspended, postponed) = Default::default();
        Self { shared, worker, restoring, stored, running, suspended, postponed }
    }

    /// Whether all run, and none has anything to commit.
    pub fn are_at_rest(&self) -> bool {
        self.suspended.is_empty()
            && self.not_running().next().is_none()
            && !self.running.values().any(Task::is_sealable)
    }

    /// The tasks that are ours and don't run yet.
    pub fn not_running(&self) -> impl Iterator<Item = (u32, Restoring)> {
        let restoring = self.restoring.iter().map(|(task, it)| (*task, it.progress()));
        let resuming =
            self.suspended.iter().filter(|(_, it)| !matches!(it.claim, Claim::Unassigned(_)));
        let waiting = self.stored.keys().chain(resuming.map(|(task, _)| task));
        let postponed = self.postponed.iter().map(|(task, Postponed { bytes, .. })| {
            (*task, Restoring { lacks_memory: Some(*bytes), ..Restoring::default() })
        });
        restoring.chain(waiting.map(|task| (*task, Restoring::default()))).chain(postponed)
    }

    pub fn assign(&mut self, tasks: &[u32], parts: &mut Parts<impl Fetch>, now: Micros) {
        // The shuffle topic may have been given more partitions by mistake.
        let count = self.shared.config.tasks;
        for &task in tasks.iter().filter(|task| **task < count) {
            match self.suspended.get_mut(&task) {
                Some(suspended) => suspended.claim = Claim::Assigned(None),
                None => self.restore_anew(task, parts, now),
            }
        }
        // Those that went to others must make room for those that came in their place.
        let since = if tasks.is_empty() { now } else { now - AWAIT_ASSIGNMENT_FOR };
        for Suspended { claim, .. } in self.suspended.values_mut() {
            if let Claim::Unassigned(known) = claim {
                *known = Some(known.map_or(since, |known| known.min(since)));
            }
        }
    }

    fn restore_anew(&mut self, task: u32, parts: &mut Parts<impl Fetch>, now: Micros) {
        self.revoke(task, parts);
        self.restoring.insert(task, Restore::new(self.shared.budget.clone(), now));
    }

    /// Drops all that is uncommitted, and goes back to the changelog.
    pub fn restore_all(&mut self, parts: &mut Parts<impl Fetch>, now: Micros) {
        self.drop_suspended(parts, now);
        for task in self.running.keys().copied().collect::<Vec<_>>() {
            self.restore_anew(task, parts, now);
        }
    }

    fn drop_suspended(&mut self, parts: &mut Parts<impl Fetch>, now: Micros) {
        for (task, Suspended { claim, .. }) in std::mem::take(&mut self.suspended) {
            match claim {
                Claim::Unassigned(_) => self.revoke(task, parts),
                _ => self.restore_anew(task, parts, now),
            }
        }
    }

    /// Forgets the task, and all that it hasn't committed.
    pub fn revoke(&mut self, id: u32, parts: &mut Parts<impl Fetch>) {
        parts.commits.set_ownership(id, Ownership::Revoked);
        self.stored.remove(&id);
        self.suspended.remove(&id);
        self.postponed.remove(&id);
        if self.restoring.remove(&id).is_some() {
            parts.log.stop(&self.shared.topics.changelog, id as i32);
        }
        self.take_running(id, parts);
    }

    pub fn suspend(&mut self, id: u32, parts: &mut Parts<impl Fetch>) {
        let suspended = self.suspended.remove(&id).map(|suspended| suspended.task);
        let Some(task) = self.take_running(id, parts).or(suspended) else {
            return self.revoke(id, parts);
        };
        parts.commits.set_ownership(id, Ownership::Suspended);
        self.suspended
            .insert(id, Suspended { task, claim: Claim::Unassigned(None), asked: Pace::default() });
    }

    fn take_running(&mut self, id: u32, parts: &mut Parts<impl Fetch>) -> Option<Task> {
        let (mut task, context) = (self.running.remove(&id)?, parts.context.as_deref_mut()?);
        task.close(parts.log, context);
        context.counters.bank(task.engine(), &context.deployment);
        Some(task)
    }

    /// Moves to a newer deployment.
    pub fn switch(&mut self, new: Arc<Deployment>, parts: &mut Parts<impl Fetch>, now: Micros) {
        self.drop_suspended(parts, now);
        let Some(context) = parts.context.as_deref_mut() else { return };
        let (old, dropped) = (context.deployment.clone(), context.counters.commits.dropped_matches);
        self.running.values().for_each(|task| context.counters.bank(task.engine(), &old));
        context.switch(new.clone());
        for task in self.running.values_mut() {
            task.switch(&old, parts.log, context);
            context.counters.unbank(task.engine(), &new);
        }
        let dropped = context.counters.commits.dropped_matches - dropped;
        if dropped > 0 {
            tracing::info!(dropped, "dropped the waiting matches of changed or removed patterns");
        }
    }

    /// Returns whether the answer was for a task that doesn't run yet. None is a failed question.
    pub fn answer(&mut self, ticket: u64, answer: Option<i64>) -> bool {
        if let Some(restore) = self.restoring.values_mut().find(|it| it.ticket == Some(ticket)) {
            (restore.ticket, restore.end) = (None, answer);
            return true;
        }
        let mut claims = self.suspended.values_mut().map(|suspended| &mut suspended.claim);
        let Some(claim) = claims.find(|claim| **claim == Claim::Assigned(Some(ticket))) else {
            return false;
        };
        *claim = match answer {
            None => Claim::Assigned(None),
            Some(0) => Claim::Touched,
            Some(_) => Claim::Untouched,
        };
        true
    }

    /// Takes each task that doesn't run one step further. Returns whether there was anything to do.
    pub fn bring_up(
        &mut self,
        parts: &mut Parts<impl Log>,
        tickets: &mut Tickets,
        now: Micros,
    ) -> Result<bool, LogError> {
        let resumed = self.resume(parts, tickets, now);
        self.retry_postponed(parts, now);
        let read = self.read_changelogs(parts, tickets, now);
        Ok(self.load_one(parts, now)? | read? | resumed)
    }

    /// Restores the running tasks whose disk has failed.
    pub fn restore_failed(&mut self, parts: &mut Parts<impl Fetch>, now: Micros) {
        let failed = self.running.iter().filter_map(|(id, it)| Some((*id, it.failure()?.clone())));
        for (task, why) in Vec::from_iter(failed) {
            self.restore_after(&why, task, parts, now);
        }
    }

    fn restore_after(
        &mut self,
        why: &DiskError,
        task: u32,
        parts: &mut Parts<impl Fetch>,
        now: Micros,
    ) {
        tracing::error!(
            task,
            "{why}. Nothing is lost: the task is restored, and uses less of the disk"
        );
        self.restore_anew(task, parts, now);
    }

    /// Whether the budget has no room for `bytes` of a task that doesn't run yet.
    fn is_too_large(&self, bytes: u64) -> bool {
        bytes > 0 && self.shared.budget.is_spent()
    }

    fn postpone(&mut self, task: u32, bytes: u64, parts: &mut Parts<impl Fetch>, now: Micros) {
        tracing::error!(
            task,
            "the task waits for memory: it needs {bytes} bytes or more, and neither `limits.memory` nor \
             `limits.disk` has room. Add an instance, raise a limit or stop a pattern"
        );
        self.revoke(task, parts);
        let version = parts.context.as_ref().map_or(0, |context| context.deployment.version);
        self.postponed.insert(task, Postponed { bytes, since: now, version });
    }

    /// One at a time, since the room may be enough for only one.
    fn retry_postponed(&mut self, parts: &mut Parts<impl Fetch>, now: Micros) {
        let (budget, is_idle) =
            (&self.shared.budget, self.restoring.is_empty() && self.stored.is_empty());
        let version = parts.context.as_ref().map_or(0, |context| context.deployment.version);
        let may_fit = |task: &Postponed| {
            let has_room =
                budget.can_spill() || budget.memory_used() + task.bytes <= budget.memory_limit();
            now - task.since >= RETRY_POSTPONED_AFTER && (has_room || task.version != version)
        };
        if let Some((&task, _)) = self.postponed.iter().find(|(_, task)| is_idle && may_fit(task)) {
            self.restore_anew(task, parts, now);
        }
    }

    fn resume(&mut self, parts: &mut Parts<impl Log>, tickets: &mut Tickets, now: Micros) -> bool {
        // Our own last transaction for a task may not have ended, and its aborted part can't join
        // one that is under way.
        if self.suspended.is_empty() || parts.commits.is_in_flight() {
            return false;
        }
        let mut resumed = false;
        for (id, mut suspended) in std::mem::take(&mut self.suspended) {
            match (suspended.claim, parts.context.as_deref_mut()) {
                (Claim::Untouched, Some(context)) => {
                    tracing::info!(
                        task = id,
                        worker = self.worker,
                        "came back unchanged, and goes on"
                    );
                    suspended.task.resume(parts.log, context);
                    context.counters.unbank(suspended.task.engine(), &context.deployment);
                    parts.commits.set_ownership(id, Ownership::Owned);
                    self.running.insert(id, suspended.task);
                    resumed = true;
                }
                (Claim::Touched, _) => self.restore_anew(id, parts, now),
                (Claim::Unassigned(Some(since)), _) if now - since >= AWAIT_ASSIGNMENT_FOR => {
                    self.revoke(id, parts)
                }
                (claim, _) => {
                    if claim == Claim::Assigned(None)
                        && suspended.asked.is_due(ASK_AGAIN_AFTER, now)
                    {
                        let ticket = tickets.ask(parts.log, Question::Untouched { task: id });
                        suspended.claim = Claim::Assigned(Some(ticket));
                    }
                    self.suspended.insert(id, suspended);
                }
            }
        }
        resumed
    }

    fn read_changelogs(
        &mut self,
        parts: &mut Parts<impl Log>,
        tickets: &mut Tickets,
        now: Micros,
    ) -> Result<bool, LogError> {
        let (shuffle, changelog) = (&self.shared.topics.shuffle, &self.shared.topics.changelog);
        let mut busy = Ok(false);
        for (task, restore) in &mut self.restoring {
            // Our own last transaction for the task may not have reached the broker yet.
            let may_ask = restore.ticket.is_none() && !parts.commits.involve(*task);
            if may_ask && restore.end.is_none() && restore.asked.is_due(ASK_AGAIN_AFTER, now) {
                let (task, shuffle, changelog) = (*task, shuffle.clone(), changelog.clone());
                restore.ticket =
                    Some(tickets.ask(parts.log, Question::TrueEnd { task, shuffle, changelog }));
            }
            match restore.read(parts.log, (changelog, *task), now) {
                Ok(read) => busy = busy.map(|busy| busy | read),
                Err(passing @ LogError::Retry(_)) => busy = Err(passing),
                Err(lasting) => return Err(lasting),
            }
        }
        let (changelog, tasks) =
            (&changelog.clone(), Vec::from_iter(self.restoring.keys().copied()));
        for task in tasks {
            let live = &self.restoring[&task].live;
            if let Some(why) = live.witness().failure() {
                self.restore_after(&why, task, parts, now);
            } else if self.is_too_large(live.bytes()) {
                self.postpone(task, live.bytes(), parts, now);
            }
        }
        for (task, restore) in self.restoring.extract_if(.., |_, restore| restore.is_done()) {
            parts.log.stop(changelog, task as i32);
            let stored = Stored::new(restore.finish());
            self.stored.insert(task, stored.map_err(|error| damaged(changelog, task, error))?);
        }
        busy
    }

    /// One in a step, since loading a large state takes a while.
    fn load_one(&mut self, parts: &mut Parts<impl Fetch>, now: Micros) -> Result<bool, LogError> {
        let Some(context) = parts.context.as_deref_mut() else { return Ok(false) };
        let version = context.deployment.version;
        let loadable =
            self.stored.extract_if(.., |_, it| it.head.catalog_version <= version).next();
        let Some((id, stored)) = loadable else {
            if let Some((task, stored)) = self.stored.first_key_value() {
                tracing::debug!(
                    task,
                    "waiting for catalog version {}",
                    stored.head.catalog_version
                );
            }
            return Ok(false);
        };
        let witness = stored.engine.witness();
        let task = Task::new(id, stored, parts.log, context);
        let failure = witness.failure();
        let mut usage = Usage::default();
        match task {
            Ok(mut task) => {
                task.fit();
                usage = task.usage(None);
                self.running.insert(id, task);
            }
            Err(_) if failure.is_some() => {}
            Err(error) => return Err(damaged(&self.shared.topics.changelog, id, error)),
        }
        if let Some(why) = failure {
            self.restore_after(&why, id, parts, now);
        } else if self.is_too_large(usage.bytes) {
            self.postpone(id, usage.bytes, parts, now);
        } else {
            let entries = usage.entries;
            tracing::info!(task = id, worker = self.worker, entries, "restored and running");
        }
        Ok(true)
    }
}

fn damaged(changelog: &str, task: u32, error: impl std::fmt::Display) -> LogError {
    LogError::Stop(format!("{changelog}[{task}]: {error}"))
}
