//! What is wrong with the application, for the API, every page of the console, and a metric.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::clock::behind;
use super::overview::Overview;
use super::waits::{self, Waits, some_of, topic_missing};
use crate::event::Text;
use crate::runtime::{Cause, Deployment, Stall, Status};

/// Of one kind. Those past it are only counted.
const MOST_LISTED: usize = 10;

pub const KAFKA_UNREACHABLE: &str = "kafka_unreachable";
const INSTANCE_SILENT: &str = "instance_silent";
const TASKS_UNPLACED: &str = "tasks_unplaced";
const MEMORY_SPENT: &str = "memory_spent";
const COMMITS_STALLED: &str = "commits_stalled";
const INPUT_LOST: &str = "input_lost";
const TOPIC_MISSING: &str = "topic_missing";
const PARTITION_SILENT: &str = "partition_silent";
const SINK_BROKEN: &str = "sink_broken";
const CHANGE_WAITING: &str = "change_waiting";
const RELOAD_FAILED: &str = "reload_failed";
const PATTERN_STOPPED: &str = "pattern_stopped";

/// The gravest first.
pub const KINDS: [&str; 12] = [
    KAFKA_UNREACHABLE,
    INSTANCE_SILENT,
    TASKS_UNPLACED,
    MEMORY_SPENT,
    COMMITS_STALLED,
    INPUT_LOST,
    TOPIC_MISSING,
    PARTITION_SILENT,
    SINK_BROKEN,
    CHANGE_WAITING,
    RELOAD_FAILED,
    PATTERN_STOPPED,
];

#[derive(Debug, Serialize)]
pub struct Problem {
    pub kind: &'static str,
    pub message: String,
}

/// The messages of each kind. Instances that say the same say it once.
#[derive(Default)]
pub struct Problems(BTreeMap<&'static str, BTreeSet<String>>);

impl Problems {
    pub fn of(overview: &Overview) -> Self {
        let mut problems = Self::default();
        if let Some(since) = overview.unreachable_since {
            let seconds = behind(overview.now, since);
            let message = format!("Kafka has given this instance no answer for {seconds:.0} s");
            problems.add(KAFKA_UNREACHABLE, message);
        } else {
            // Without Kafka, peers only seem to be gone.
            problems.add_membership(overview);
        }
        overview.instances.iter().for_each(|status| problems.add_instance(status, overview));
        if let Some(deployment) = &overview.deployment {
            problems.add_inputs(overview, deployment);
            problems.add_stops(deployment);
        }
        problems
    }

    pub fn count(&self, kind: &str) -> usize {
        self.0.get(kind).map_or(0, BTreeSet::len)
    }

    pub fn list(mut self) -> Vec<Problem> {
        let mut list = Vec::new();
        for kind in KINDS {
            let messages = self.0.remove(kind).unwrap_or_default();
            let more = messages.len().saturating_sub(MOST_LISTED);
            let more = (more > 0).then(|| format!("and {more} more of this kind"));
            let listed = messages.into_iter().take(MOST_LISTED).chain(more);
            list.extend(listed.map(|message| Problem { kind, message }));
        }
        list
    }

    fn add(&mut self, kind: &'static str, message: String) {
        self.0.entry(kind).or_default().insert(message);
    }

    fn add_membership(&mut self, overview: &Overview) {
        for Status { instance, at, .. } in overview.silent.iter().map(|it| &**it) {
            let seconds = behind(overview.now, *at);
            let message = format!(
                "`{instance}` has not reported for {seconds:.0} s, so its figures are left out"
            );
            self.add(INSTANCE_SILENT, message);
        }
        let (unplaced, all) = (overview.unplaced(), overview.tasks);
        if unplaced > 0 && overview.deployment.is_some() {
            let message = format!(
                "no instance runs {unplaced} of the {all} tasks; matching waits until the consumer \
                 group has placed them"
            );
            self.add(TASKS_UNPLACED, message);
        }
    }

    fn add_instance(&mut self, status: &Status, overview: &Overview) {
        if let Some(Stall { since, cause }) = &status.stall {
            let (instance, seconds) = (&status.instance, behind(overview.now, *since));
            let message = format!("{instance} has committed nothing for {seconds:.0} s: {cause}");
            self.add(COMMITS_STALLED, message);
        }
        let lacking =
            status.tasks.iter().filter_map(|it| Some((it.task, it.restoring?.lacks_memory?)));
        for (task, bytes) in lacking {
            let (instance, mebibytes) = (&status.instance, bytes.div_ceil(1 << 20));
            let message = format!(
                "task {task} needs about {mebibytes} MiB to be restored, and `{instance}` has no room; \
                 raise `limits.memory` or `limits.disk`, or add an instance"
            );
            self.add(MEMORY_SPENT, message);
        }
        let (memory, disk) =
            status.tasks.iter().fold((0, 0), |sum, it| (sum.0 + it.bytes, sum.1 + it.disk_bytes));
        if memory > status.memory_budget && disk >= status.disk_budget {
            let message = format!(
                "the state on `{}` is past `limits.memory`, and the disk has no room for it",
                status.instance
            );
            self.add(MEMORY_SPENT, message);
        }
        status.broken_sinks.values().for_each(|why| self.add(SINK_BROKEN, why.clone()));
        let meanwhile = match status.catalog_version {
            0 => "no pattern runs until then",
            _ => "the old patterns run on",
        };
        if let Some(awaited) = &status.change_waits_for {
            self.add(CHANGE_WAITING, format!("the newest change waits for {awaited}; {meanwhile}"));
        }
        if let Some(error) = &status.reload_error {
            let first = error.lines().next().unwrap_or_default().trim_start_matches("error: ");
            self.add(RELOAD_FAILED, format!("{first}; {meanwhile}"));
        }
    }

    fn add_inputs(&mut self, overview: &Overview, deployment: &Deployment) {
        let mut held: BTreeMap<_, BTreeSet<&Text>> = BTreeMap::new();
        let waits = Waits::new(overview, deployment).all();
        for (wait, patterns) in waits.into_iter().filter(|(wait, _)| wait.is_problem) {
            let kind = match wait.kind {
                waits::Cause::TopicMissing => TOPIC_MISSING,
                waits::Cause::InputLost => INPUT_LOST,
                _ => PARTITION_SILENT,
            };
            held.entry((kind, wait.message)).or_default().extend(patterns);
        }
        // A table's topic holds no pattern, and the change that waits for one says so itself.
        let settled = overview.instances.iter().filter(|it| it.change_waits_for.is_none());
        for topic in settled.flat_map(|status| &status.missing_topics) {
            held.entry((TOPIC_MISSING, topic_missing(topic))).or_default();
        }
        for ((kind, mut message), patterns) in held {
            if !patterns.is_empty() {
                let names = some_of(patterns.iter().map(|name| format!("`{name}`")));
                message += &format!(". Waiting: {names}");
            }
            self.add(kind, message);
        }
    }

    fn add_stops(&mut self, deployment: &Deployment) {
        for (name, stopped) in &deployment.stopped {
            if !matches!(stopped.cause, Cause::Request | Cause::Upstream) {
                self.add(PATTERN_STOPPED, format!("`{name}` was stopped: {}", stopped.reason));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::catalog::Catalog;
    use crate::plan::Plan;
    use crate::runtime::Stopped;

    #[test]
    fn the_gravest_come_first_and_many_of_a_kind_are_summed_up() {
        let mut problems = Problems::default();
        (0..50).for_each(|n| problems.add(TOPIC_MISSING, format!("{:02}", n / 2)));
        problems.add(KAFKA_UNREACHABLE, "gone".into());
        assert_eq!(problems.count(TOPIC_MISSING), 25);
        let messages: Vec<_> = problems.list().into_iter().map(|it| it.message).collect();
        assert_eq!(
            messages.join(" "),
            "gone 00 01 02 03 04 05 06 07 08 09 and 15 more of this kind"
        );
    }

    #[test]
    fn a_broken_sink_is_named_once_and_only_a_stop_that_nobody_asked_for() {
        let catalog = Arc::new(Catalog::default());
        let mut deployment = Deployment::new(1, &Default::default(), catalog, Plan::default());
        let causes = [Cause::Request, Cause::Memory, Cause::FalseKey, Cause::Upstream];
        let stop = |cause| (format!("{cause:?}").into(), Stopped { cause, reason: "why".into() });
        deployment.stopped = causes.map(stop).into();
        let broken_sinks = [("out".into(), "`out` can't be made".into())].into();
        let status = Arc::new(Status { broken_sinks, ..Status::default() });
        let overview = Overview {
            now: 0,
            deployment: Some(deployment.into()),
            instances: vec![status.clone(), status],
            silent: Vec::new(),
            unreachable_since: None,
            tasks: 0,
        };
        let listed = Problems::of(&overview).list();
        assert_eq!(
            listed.iter().map(|it| (it.kind, &*it.message)).collect::<Vec<_>>(),
            [
                (SINK_BROKEN, "`out` can't be made"),
                (PATTERN_STOPPED, "`FalseKey` was stopped: why"),
                (PATTERN_STOPPED, "`Memory` was stopped: why"),
            ]
        );
    }

    #[test]
    fn the_manual_and_the_console_know_every_kind() {
        for kind in KINDS {
            assert!(include_str!("../../docs/api.md").contains(&format!("| `{kind}` |")), "{kind}");
            assert!(
                include_str!("console/parts/problems.js").contains(&format!("{kind}: [")),
                "{kind}"
            );
        }
    }
}
