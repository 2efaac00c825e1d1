//! What each pattern is waiting for: a topic, a partition that holds its clock, or a sink.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use ahash::AHashMap;
use serde::Serialize;

use super::overview::Overview;
use crate::catalog::Stream;
use crate::event::{MINUTE, Micros, SECOND, StreamId, Text};
use crate::plan::PatternId;
use crate::runtime::{Deployment, PartitionStatus};

/// A partition with no event for this long is silent. The default `idle_after` is shorter.
const SILENCE: Micros = 5 * SECOND;
/// A watermark is behind once it trails by this much more than its stream's `lateness`.
const BEHIND: Micros = MINUTE;
const MOST_NAMED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    TopicMissing,
    InputLost,
    PartitionSilent,
    PartitionBehind,
    SinkBroken,
    KafkaUnreachable,
    TasksUnplaced,
    Restoring,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Wait {
    pub kind: Cause,
    pub message: String,
    pub stream: Option<Text>,
    pub partitions: Vec<i32>,
    /// Whether it lasts until someone acts.
    #[serde(skip)]
    pub is_problem: bool,
    /// Whether it is for a stream that only other patterns connect to this one's inputs.
    #[serde(skip)]
    is_indirect: bool,
}

impl Wait {
    fn new(kind: Cause, message: String) -> Self {
        Self {
            kind,
            message,
            stream: None,
            partitions: Vec::new(),
            is_problem: false,
            is_indirect: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PartitionState {
    Halted,
    Paused,
    Idle,
    /// Without events, but not idle: time waits for it.
    Silent,
    Busy,
}

impl PartitionState {
    pub fn of(partition: &PartitionStatus, now: Micros) -> Self {
        let is_quiet = partition.last_read.is_none_or(|at| now.saturating_sub(at) >= SILENCE);
        match partition {
            PartitionStatus { halted: Some(_), .. } => Self::Halted,
            PartitionStatus { paused: true, .. } => Self::Paused,
            PartitionStatus { idle: true, .. } => Self::Idle,
            PartitionStatus { lag: 0, .. } if is_quiet => Self::Silent,
            _ => Self::Busy,
        }
    }
}

pub struct Waits<'a> {
    overview: &'a Overview,
    deployment: &'a Deployment,
    /// By stream.
    partitions: BTreeMap<&'a Text, Vec<&'a PartitionStatus>>,
    missing: BTreeSet<&'a Text>,
    broken_sinks: BTreeMap<&'a Text, &'a String>,
    /// The streams that hold time back until someone acts.
    stuck: Vec<StreamId>,
    /// By inputs, and whether they are needed in order. Large sets have few of these.
    known: AHashMap<(&'a [StreamId], bool), Rc<[Wait]>>,
}

impl<'a> Waits<'a> {
    pub fn new(overview: &'a Overview, deployment: &'a Deployment) -> Self {
        let mut partitions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        overview.partitions().for_each(|it| partitions.entry(&it.stream).or_default().push(it));
        let instances = overview.instances.iter();
        let mut waits = Self {
            overview,
            deployment,
            partitions,
            missing: instances.clone().flat_map(|status| &status.missing_topics).collect(),
            broken_sinks: instances.flat_map(|status| &status.broken_sinks).collect(),
            stuck: Vec::new(),
            known: AHashMap::new(),
        };
        let inputs = deployment.wiring.topics.values().flatten().copied();
        waits.stuck = inputs.filter(|id| waits.is_stuck(deployment.stream(*id))).collect();
        waits
    }

    /// Empty for a pattern that is stopped.
    pub fn of(&mut self, name: &str) -> Vec<Wait> {
        let Some(id) = self.deployment.plan.pattern_id(name) else { return Vec::new() };
        let mut waits = self.for_inputs(id).to_vec();
        for wait in waits.iter_mut().filter(|wait| wait.is_indirect) {
            wait.message += "; other patterns connect that stream to this one's quiet inputs";
        }
        waits.extend(self.for_sinks(id));
        waits.extend(self.for_tasks());
        waits
    }

    /// Each wait for an input, with the patterns that it holds.
    pub fn all(&mut self) -> BTreeMap<Wait, Vec<&'a Text>> {
        let mut all: BTreeMap<Wait, Vec<_>> = BTreeMap::new();
        for (id, pattern) in self.deployment.plan.patterns.iter().enumerate() {
            for wait in &*self.for_inputs(id) {
                match all.get_mut(wait) {
                    Some(held) => held.push(pattern.name()),
                    None => _ = all.insert(wait.clone(), vec![pattern.name()]),
                }
            }
        }
        all
    }

    fn for_sinks(&self, id: PatternId) -> impl Iterator<Item = Wait> {
        let wiring = &self.deployment.wiring;
        let topics = wiring.sinks[id].outlets.iter().flat_map(|at| &wiring.outlets[*at].topic);
        let causes = topics.filter_map(|topic| self.broken_sinks.get(topic));
        causes.map(|why| Wait::new(Cause::SinkBroken, (*why).clone()))
    }

    fn for_tasks(&self) -> Option<Wait> {
        let (unplaced, all) = (self.overview.unplaced(), self.overview.tasks);
        let restoring = self.overview.tasks().filter(|task| task.restoring.is_some()).count();
        if self.overview.unreachable_since.is_some() {
            Some(Wait::new(Cause::KafkaUnreachable, "Kafka is out of reach".into()))
        } else if unplaced > 0 {
            let message = format!("no instance runs {unplaced} of the {all} tasks");
            Some(Wait::new(Cause::TasksUnplaced, message))
        } else {
            let message = format!("the state of {restoring} of the {all} tasks is being restored");
            (restoring > 0).then(|| Wait::new(Cause::Restoring, message))
        }
    }

    fn for_inputs(&mut self, id: PatternId) -> Rc<[Wait]> {
        let pattern = &self.deployment.plan.patterns[id];
        let key = (&pattern.inputs[..], pattern.ordered);
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let waits: Rc<[Wait]> = self.find(&pattern.inputs, pattern.ordered).into();
        self.known.insert(key, waits.clone());
        waits
    }

    fn find(&self, inputs: &[StreamId], ordered: bool) -> Vec<Wait> {
        let Deployment { plan, wiring, .. } = self.deployment;
        let has_clock = |input: &StreamId| !plan.streams[input.index()].upstream.0.is_empty();
        let has_clock = ordered || inputs.iter().any(has_clock);
        let mut reached: BTreeSet<_> = inputs.iter().map(|id| id.index()).collect();
        for (input, derived) in wiring.feeds.iter().rev() {
            if reached.contains(&derived.index()) {
                reached.insert(input.index());
            }
        }
        let sources = reached.iter().map(|index| &*plan.streams[*index].definition);
        let sources = sources.filter(|stream| !stream.fed_by_patterns);
        let partitions = sources.clone().flat_map(|stream| self.partitions_of(stream));
        let span = Span::of(partitions.clone());
        let mut waits: Vec<_> = sources.flat_map(|it| self.for_stream(it, &span)).collect();
        waits.retain(|wait| {
            has_clock || matches!(wait.kind, Cause::TopicMissing | Cause::InputLost)
        });

        // An idle partition follows the slowest of its component, and a paused one waits for it.
        let mut partitions = partitions;
        if span.greatest.is_some() && partitions.any(|it| it.paused || has_clock && it.idle) {
            let component = inputs.first().map(|id| wiring.component[id.index()]);
            let connected = self.stuck.iter().filter(|id| {
                Some(wiring.component[id.index()]) == component && !reached.contains(&id.index())
            });
            let found =
                connected.flat_map(|id| self.for_stream(self.deployment.stream(*id), &span));
            let lasting = found.filter(|wait| wait.is_problem);
            waits.extend(lasting.map(|wait| Wait { is_indirect: true, ..wait }));
        }
        waits
    }

    fn partitions_of(&self, stream: &Stream) -> impl Iterator<Item = &'a PartitionStatus> + Clone {
        self.partitions.get(&stream.name).into_iter().flatten().copied()
    }

    fn is_missing(&self, stream: &Stream) -> bool {
        stream.topic.as_ref().is_some_and(|topic| self.missing.contains(topic))
    }

    fn is_stuck(&self, stream: &Stream) -> bool {
        let state = |partition| PartitionState::of(partition, self.overview.now);
        let lasts = |state| {
            state == PartitionState::Halted
                || state == PartitionState::Silent && stream.idle_after.is_none()
        };
        self.is_missing(stream) || self.partitions_of(stream).map(state).any(lasts)
    }

    fn for_stream(&self, stream: &Stream, span: &Span) -> Vec<Wait> {
        let mut holding: BTreeMap<Cause, Vec<&PartitionStatus>> = BTreeMap::new();
        if self.is_missing(stream) {
            holding.insert(Cause::TopicMissing, Vec::new());
        }
        for partition in self.partitions_of(stream) {
            if let Some(cause) = span.held_by(partition, stream, self.overview.now) {
                holding.entry(cause).or_default().push(partition);
            }
        }
        holding.into_iter().map(|(cause, held)| span.wait(cause, stream, &held)).collect()
    }
}

/// The watermarks of all partitions that one pattern depends on. None is below every time.
struct Span {
    least: Option<Micros>,
    greatest: Option<Micros>,
}

impl Span {
    fn of<'a>(partitions: impl Iterator<Item = &'a PartitionStatus> + Clone) -> Self {
        let watermarks = partitions.map(|partition| partition.watermark);
        Self { least: watermarks.clone().min().flatten(), greatest: watermarks.max().flatten() }
    }

    fn held_by(&self, partition: &PartitionStatus, stream: &Stream, now: Micros) -> Option<Cause> {
        let watermark = partition.watermark;
        let trails = |time: Micros| {
            let allowed = stream.lateness.saturating_add(BEHIND);
            watermark.is_none_or(|watermark| time.saturating_sub(watermark) > allowed)
        };
        match PartitionState::of(partition, now) {
            PartitionState::Halted => Some(Cause::InputLost),
            PartitionState::Idle => None,
            // Before the first event there is nothing to hold back.
            _ if self.greatest.is_none() => None,
            PartitionState::Silent => (watermark < self.greatest || watermark == self.least)
                .then_some(Cause::PartitionSilent),
            PartitionState::Paused | PartitionState::Busy => {
                let is_behind =
                    self.greatest.is_some_and(trails) || partition.lag > 0 && trails(now);
                (watermark == self.least && is_behind).then_some(Cause::PartitionBehind)
            }
        }
    }

    fn wait(&self, kind: Cause, stream: &Stream, holding: &[&PartitionStatus]) -> Wait {
        let mut partitions: Vec<_> = holding.iter().map(|it| it.partition).collect();
        partitions.sort_unstable();
        partitions.dedup();
        let (name, topic) = (&stream.name, stream.topic.as_deref().unwrap_or_default());
        let numbers = some_of(partitions.iter());
        let subject = match partitions.len() {
            1 => format!("partition {numbers} of stream `{name}` is"),
            _ => format!("partitions {numbers} of stream `{name}` are"),
        };
        let (message, is_problem) = match kind {
            Cause::TopicMissing => (topic_missing(topic), true),
            Cause::InputLost => {
                (holding.iter().find_map(|it| it.halted.clone()).unwrap_or_default(), true)
            }
            Cause::PartitionSilent if stream.idle_after.is_none() => (
                format!("{subject} silent, and with `idle_after: never` that holds the clock"),
                holding.iter().any(|it| it.watermark < self.greatest),
            ),
            Cause::PartitionSilent => (
                format!("{subject} silent, which holds the clock until `idle_after` has passed"),
                false,
            ),
            _ if holding.iter().any(|it| it.paused) => {
                (format!("{subject} paused, for the schema registry or for other inputs"), false)
            }
            _ => match holding.iter().map(|it| it.lag).sum::<u64>() {
                0 => (format!("{subject} behind the other inputs in event time"), false),
                lag => (format!("{subject} behind, with {lag} offsets yet to be read"), false),
            },
        };
        Wait {
            kind,
            message,
            stream: Some(name.clone()),
            partitions,
            is_problem,
            is_indirect: false,
        }
    }
}

pub fn topic_missing(topic: &str) -> String {
    format!("the topic `{topic}` doesn't exist, or may not be read")
}

/// The first few, and how many more there are.
pub fn some_of(items: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let more = items.len().saturating_sub(MOST_NAMED);
    let named = items.take(MOST_NAMED).map(|it| it.to_string()).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{named} and {more} more") } else { named }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::HOUR;

    const NOW: Micros = 100 * HOUR;

    fn busy(watermark: Micros) -> PartitionStatus {
        PartitionStatus { watermark: Some(watermark), last_read: Some(NOW), ..Default::default() }
    }

    #[track_caller]
    fn check(partitions: [PartitionStatus; 2], expected: [Option<Cause>; 2]) {
        let (span, stream) = (Span::of(partitions.iter()), Stream::undeclared("s"));
        assert_eq!(partitions.each_ref().map(|it| span.held_by(it, &stream, NOW)), expected);
    }

    #[test]
    fn the_least_watermark_holds_nothing_back_while_all_keep_up() {
        check([busy(NOW - 9 * SECOND), PartitionStatus { lag: 50, ..busy(NOW) }], [None, None]);
        check([busy(NOW - HOUR), busy(NOW - HOUR)], [None, None]);
        check([PartitionStatus { idle: true, ..busy(NOW - HOUR) }, busy(NOW)], [None, None]);
        check(Default::default(), [None, None]);
    }

    #[test]
    fn a_backlog_or_old_times_hold_the_clock_and_the_partition_that_is_ahead_does_not() {
        let (behind, backlog) =
            (Some(Cause::PartitionBehind), PartitionStatus { lag: 9, ..busy(0) });
        check([busy(NOW - HOUR), busy(NOW)], [behind, None]);
        check([backlog.clone(), PartitionStatus { watermark: Some(1), ..backlog }], [behind, None]);
    }

    #[test]
    fn a_partition_without_events_holds_the_clock_once_another_has_some() {
        check([PartitionStatus::default(), busy(NOW)], [Some(Cause::PartitionSilent), None]);
    }
}
