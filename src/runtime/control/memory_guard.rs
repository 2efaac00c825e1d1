//! Stops patterns when neither memory nor the disk has room for them.

use std::collections::BTreeMap;

use super::amend::Amendment;
use crate::event::{MINUTE, Micros, SECOND, Text};
use crate::runtime::pace::Pace;
use crate::runtime::shared::SharedState;
use crate::runtime::versions::catalog_record::{Cause, Stopped};

/// A moment's excess may pass by itself.
const PATIENCE: Micros = SECOND;
/// While a task was away the others' events have gathered, and they need a while to go.
const AFTER_A_TAKEOVER: Micros = 15 * SECOND;
const DISTRUST_A_DISK_FOR: Micros = 10 * MINUTE;

#[derive(Default)]
pub struct MemoryGuard {
    /// No pattern is stopped before this time.
    not_before: Micros,
    trusted: Pace,
}

impl MemoryGuard {
    /// `running` is the version that the workers have.
    pub fn check(&mut self, shared: &SharedState, running: u64, now: Micros) -> Option<Amendment> {
        let budget = &shared.budget;
        budget.reserve(shared.tables.bytes());
        if self.trusted.is_due(DISTRUST_A_DISK_FOR, now) {
            budget.trust_disk();
        }
        let workers: Vec<_> = shared.workers().collect();
        let tasks = || workers.iter().flat_map(|worker| &worker.figures.tasks);
        // The running tasks may be a quarter over, by the events that wait for the missing ones.
        let running_bytes: u64 = tasks().map(|task| task.bytes).sum();
        let others_fit = running_bytes - running_bytes / 5 <= budget.memory_limit();
        if others_fit
            && tasks().any(|task| task.restoring.is_some_and(|it| it.lacks_memory.is_some()))
        {
            self.not_before = now + AFTER_A_TAKEOVER;
        } else if !budget.is_spent() {
            self.not_before = self.not_before.max(now + PATIENCE);
        }
        // Figures from before the last change would blame a second pattern for the first.
        if now < self.not_before || workers.iter().any(|worker| worker.burdens.0 != running) {
            return None;
        }
        let mut burdens: BTreeMap<&Text, u64> = BTreeMap::new();
        for (name, bytes) in workers.iter().flat_map(|worker| worker.burdens.1.iter()) {
            *burdens.entry(name).or_default() += bytes;
        }
        let mut burdens = Vec::from_iter(burdens);
        burdens.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
        let (used, largest) = (budget.memory_used(), burdens.first()?.1);
        let (mut names, mut freed) = (Vec::new(), 0);
        for (name, bytes) in burdens {
            if used.saturating_sub(freed) <= budget.memory_limit() {
                break;
            }
            names.push(name.clone());
            freed += bytes;
        }
        self.not_before = now + PATIENCE;
        let disk = match budget.disk_limit() {
            0 => "there is no `state_dir` to spill to".into(),
            limit => format!("the disk had no more room (`limits.disk` is {limit} bytes)"),
        };
        let reason = format!(
            "state took {used} bytes on instance {}, past `limits.memory` ({} bytes), and {disk}. \
             Stopping this pattern freed the most (up to {largest} bytes). Edit it, or raise a limit \
             and start it again",
            shared.config.instance, shared.config.memory
        );
        (!names.is_empty())
            .then_some(Amendment::Stop(names, Stopped { cause: Cause::Memory, reason }))
    }
}
