//! Gathers the figures of a worker's counters and tasks into a [`Status`].

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::baselines::Baselines;
use super::status::{
    PartitionStatus, PatternStatus, Restoring, Status, TaskStatus, least, seconds,
};
use crate::engine::{Input, audit};
use crate::event::{MILLISECOND, Micros, MismatchKind, SECOND, Text};
use crate::plan::Observed;
use crate::runtime::pace::Pace;
use crate::runtime::task::Task;
use crate::runtime::time::progress::{BEGINNING, NEVER};

use crate::runtime::worker::context::Context;

const INTERVAL: Micros = 250 * MILLISECOND;
/// Patterns are gathered less often when there are many: this much longer for each, in each task.
const INTERVAL_A_PATTERN: Micros = 20;
const MOST_OBSERVED: usize = 500;
const MOST_AUDITED: usize = 10_000;

#[derive(Default)]
pub struct Collector {
    tasks: Series,
    patterns: Series,
    baselines: Baselines,
    /// The mismatches of the last audit, by pattern, kind and field. They are logged already.
    audited: BTreeSet<(Text, MismatchKind, Text)>,
}

/// Figures of one kind, with those of the last second or two to take rates against.
#[derive(Default)]
struct Series {
    pace: Pace,
    recent: VecDeque<Arc<Status>>,
}

impl Series {
    /// The figures to compare with, and their age in seconds.
    fn earlier(&mut self, now: Micros) -> Option<(&Status, f64)> {
        while self.recent.get(1).is_some_and(|next| now - next.at >= 2 * SECOND) {
            self.recent.pop_front();
        }
        let earlier = self.recent.front().filter(|earlier| earlier.at < now)?;
        Some((earlier, seconds(now - earlier.at)))
    }

    fn keep(&mut self, status: Status) -> Arc<Status> {
        let status = Arc::new(status);
        if self.recent.back().is_none_or(|last| last.at.abs_diff(status.at) >= SECOND as u64) {
            self.recent.retain(|earlier| earlier.at < status.at);
            self.recent.push_back(status.clone());
        }
        status
    }
}

impl Collector {
    /// Makes the next call gather everything.
    pub fn hurry(&mut self) {
        (self.tasks.pace, self.patterns.pace) = Default::default();
    }

    /// The figures of tasks, streams and commits, and those of patterns, each if they are due.
    pub fn gather(
        &mut self,
        worker: usize,
        restoring: impl Iterator<Item = (u32, Restoring)>,
        running: &BTreeMap<u32, Task>,
        context: &mut Context,
    ) -> (Option<Arc<Status>>, Option<Arc<Status>>) {
        let now = context.now;
        let tasks = self.tasks.pace.is_due(INTERVAL, now).then(|| {
            let mut status = of_streams(running, context);
            let restoring = restoring.map(|(task, progress)| TaskStatus {
                task,
                restoring: Some(progress),
                ..TaskStatus::default()
            });
            let tasks = running.values().map(|task| of_task(task, context)).chain(restoring);
            status.tasks = tasks.map(|task| TaskStatus { worker, ..task }).collect();
            status.add_handovers(running.values().flat_map(Task::handovers));
            if let Some((earlier, age)) = self.tasks.earlier(now) {
                for (name, stream) in &mut status.streams {
                    let before = earlier.streams.get(name).map_or(0, |stream| stream.events);
                    stream.events_per_second = stream.events.saturating_sub(before) as f64 / age;
                }
            }
            self.tasks.keep(status)
        });
        let work = (context.deployment.plan.patterns.len() * running.len()) as Micros;
        let patterns = self.patterns.pace.is_due(INTERVAL.max(work * INTERVAL_A_PATTERN), now);
        let patterns = patterns.then(|| {
            for task in running.values() {
                context.counters.take_mismatches(task.engine(), &context.deployment);
            }
            let mut status = of_patterns(running, context);
            self.add_plan_counts(&mut status, running, context);
            // An audit speaks for the whole instance.
            if worker == 0 {
                self.add_audit(&mut status, context);
            }
            if let Some((earlier, age)) = self.patterns.earlier(now) {
                for (name, pattern) in &mut status.patterns {
                    let before =
                        earlier.patterns.get(name).map_or((0, 0), |it| (it.matches, it.steps));
                    pattern.matches_per_second =
                        pattern.matches.saturating_sub(before.0) as f64 / age;
                    pattern.steps_per_second = pattern.steps.saturating_sub(before.1) as f64 / age;
                }
            }
            self.patterns.keep(status)
        });
        (tasks, patterns)
    }

    fn add_plan_counts(
        &mut self,
        status: &mut Status,
        running: &BTreeMap<u32, Task>,
        context: &Context,
    ) {
        let plan = &context.deployment.plan;
        self.baselines.follow(context.deployment.version, running.keys().copied().collect());
        let mut ranked: Vec<_> = status.patterns.iter_mut().collect();
        ranked.sort_by_key(|(_, pattern)| std::cmp::Reverse(pattern.weight()));
        for (name, pattern) in ranked.into_iter().take(MOST_OBSERVED) {
            let Some(id) = plan.pattern_id(name) else { continue };
            let mut total = Observed::default();
            running.values().for_each(|task| total.merge(&task.engine().observed(id)));
            let (since, observed) = self.baselines.within_period(name, &total, context.now);
            (pattern.observed_since, pattern.observed) = (Some(since), Some(observed));
        }
    }

    fn add_audit(&mut self, status: &mut Status, context: &mut Context) {
        let (plan, logged) = (context.deployment.plan.clone(), std::mem::take(&mut self.audited));
        for mismatch in
            audit(&plan, &context.shared.tables, Input::GoesOn).iter().take(MOST_AUDITED)
        {
            let name = plan.patterns[mismatch.pattern].name();
            status.patterns.entry(name.clone()).or_default().add_mismatch(&mismatch.into());
            let subject = (name.clone(), mismatch.kind, mismatch.field.clone());
            if !logged.contains(&subject) {
                context.log_mismatch(mismatch);
            }
            self.audited.insert(subject);
        }
    }
}

fn known(time: Micros) -> Option<Micros> {
    (time != BEGINNING && time != NEVER).then_some(time)
}

fn lag(position: Option<i64>, end: Option<i64>) -> u64 {
    position.zip(end).map_or(0, |(position, end)| (end - position).max(0) as u64)
}

fn of_task(task: &Task, context: &Context) -> TaskStatus {
    let wiring = &context.deployment.wiring;
    let mut clocks = vec![NEVER; wiring.components];
    for id in wiring.topics.values().flatten() {
        let clock = &mut clocks[wiring.component[id.index()]];
        *clock = task.watermarks().watermark(*id).min(*clock);
    }
    let mut partitions = Vec::new();
    for input in task.inputs().active() {
        partitions.extend(input.trackers.iter().map(|tracker| {
            // Its own last report is what the clocks have seen, however far it has read since.
            let told = task.watermarks().told(task.id(), &tracker.stream.name);
            let mut siblings = task.inputs().trackers().filter(|other| other.id == tracker.id);
            PartitionStatus {
                stream: tracker.stream.name.clone(),
                topic: input.topic.clone(),
                partition: input.partition,
                position: input.position,
                end: input.end,
                lag: lag(input.position, input.end),
                watermark: known(tracker.times.watermark),
                last_read: known(tracker.times.last_read),
                idle: tracker.idle,
                paused: input.paused,
                halted: input.halted.clone(),
                // An idle partition only follows the others.
                holds_clock: !tracker.idle
                    && told.is_none_or(|told| told <= clocks[tracker.component])
                    && siblings.all(|other| other.times.watermark >= tracker.times.watermark),
            }
        }));
    }
    let usage = task.usage(None);
    TaskStatus {
        task: task.id(),
        catalog_version: context.deployment.version,
        entries: usage.entries,
        bytes: usage.bytes,
        disk_bytes: usage.disk,
        waiting: usage.waiting,
        shuffle_lag: task.shuffle_lag(),
        partitions,
        ..TaskStatus::default()
    }
}

fn of_streams(running: &BTreeMap<u32, Task>, context: &mut Context) -> Status {
    let Context { counters, deployment, now, .. } = context;
    let mut streams = counters.streams().clone();
    for id in &deployment.wiring.read {
        let stream = streams.entry(deployment.stream(*id).name.clone()).or_default();
        for task in running.values() {
            stream.keyless += task.engine().keyless(*id);
            stream.watermark = least(stream.watermark, known(task.watermarks().watermark(*id)));
        }
    }
    Status { at: *now, streams, commits: counters.commits.clone(), ..Status::default() }
}

fn of_patterns(running: &BTreeMap<u32, Task>, context: &Context) -> Status {
    let plan = &context.deployment.plan;
    let mut patterns = context.counters.patterns().clone();
    let few = plan.patterns.len() <= MOST_OBSERVED;
    for (id, pattern) in plan.patterns.iter().enumerate() {
        let mut live = PatternStatus::default();
        for (task, engine) in running.values().map(|task| (task, task.engine())) {
            let (counts, usage) = (engine.counts(id), task.usage(Some(id)));
            live.withholds_until = live.withholds_until.max(engine.withholds_until(id));
            live.steps += counts.steps;
            live.suppressed += counts.suppressed;
            live.mismatches += counts.mismatches;
            live.entries += usage.entries;
            live.bytes += usage.bytes;
            live.disk_bytes += usage.disk;
            live.waiting += usage.waiting;
            live.clock =
                least(live.clock, plan.group_of(id).and_then(|it| known(engine.clock(it))));
        }
        let name = &pattern.definition.pattern.name;
        if few
            || live.steps + live.suppressed + live.mismatches + live.entries > 0
            || live.withholds_until.is_some()
            || patterns.contains_key(name)
        {
            patterns.entry(name.clone()).or_default().merge(&live);
        }
    }
    Status { at: context.now, patterns, ..Status::default() }
}
