//! An instance's figures, for its own metrics and for every instance's console.
//!
//! Counters run from the start of the process. Times are microseconds since the epoch.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::Mismatch;
use crate::event::{MILLISECOND, Micros, StoredFormat, Text};
use crate::plan::Observed;
use crate::runtime::versions::handover::HandoverId;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub instance: Text,
    /// The release of sequela that it runs.
    pub build: Text,
    /// The newest stored format that its release reads.
    pub newest_format: StoredFormat,
    pub started_at: Micros,
    /// When the figures were gathered.
    pub at: Micros,
    /// Of a peer: when its next report is overdue, by the clock of the instance that read this one.
    #[serde(skip)]
    pub overdue_at: Option<Micros>,
    /// The longest that it means to leave between two reports. 0 from releases that don't say.
    pub heartbeat: Micros,
    pub ready: bool,
    pub workers: usize,
    pub catalog_version: u64,
    /// A hash of the pattern files that it last read.
    pub files: u64,
    /// Why the last reload of its pattern files or tables failed. None if it succeeded.
    pub reload_error: Option<String>,
    /// The topics of streams and tables that it waits for.
    pub missing_topics: Vec<Text>,
    /// The output topics that don't exist and can't be made, with the cause.
    pub broken_sinks: BTreeMap<Text, String>,
    /// What keeps it from running the newest catalog version.
    pub change_waits_for: Option<String>,
    pub memory_budget: u64,
    /// Zero without a disk.
    #[serde(default)]
    pub disk_budget: u64,
    /// The tasks that it owns, in order.
    pub tasks: Vec<TaskStatus>,
    pub streams: BTreeMap<Text, StreamStatus>,
    /// Patterns with nothing to report are left out. In the status topic only the busiest are
    /// named, and the rest are summed in `other_patterns`.
    pub patterns: BTreeMap<Text, PatternStatus>,
    pub other_patterns: PatternStatus,
    /// Those that are under way, as far as any of its tasks knows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub handovers: Vec<HandoverStatus>,
    pub commits: CommitStatus,
    /// The longest among its workers.
    pub stall: Option<Stall>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HandoverStatus {
    pub id: HandoverId,
    /// Offsets of its history, over all tasks.
    pub read: u64,
    pub total: u64,
    pub switch: Option<Micros>,
}

impl HandoverStatus {
    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        self.read as f64 / self.total.max(1) as f64
    }
}

/// A worker has had work, and has committed none of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stall {
    pub since: Micros,
    /// For the operator.
    pub cause: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskStatus {
    pub task: u32,
    pub worker: usize,
    /// None once it runs.
    pub restoring: Option<Restoring>,
    pub catalog_version: u64,
    pub entries: u64,
    pub bytes: u64,
    /// What it counts for against `limits.disk`.
    #[serde(default)]
    pub disk_bytes: u64,
    /// Events that wait for the clock.
    pub waiting: u64,
    /// Offsets of its shuffle partition that it has yet to read.
    pub shuffle_lag: u64,
    pub partitions: Vec<PartitionStatus>,
}

/// Offsets of the changelog. `total` is 0 until the end is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Restoring {
    pub done: u64,
    pub total: u64,
    /// About the bytes that it needs, if it waits because neither memory nor the disk has room.
    #[serde(default)]
    pub lacks_memory: Option<u64>,
}

/// One partition of one input stream.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PartitionStatus {
    pub stream: Text,
    pub topic: Text,
    pub partition: i32,
    pub position: Option<i64>,
    pub end: Option<i64>,
    pub lag: u64,
    pub watermark: Option<Micros>,
    /// When it last gave an event, by the wall clock.
    pub last_read: Option<Micros>,
    pub idle: bool,
    /// Too far ahead of the others, or waiting for the schema registry.
    pub paused: bool,
    /// Why it can't be read on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halted: Option<String>,
    /// Whether its watermark is the least of all that patterns connect it to, and it isn't idle.
    pub holds_clock: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StreamStatus {
    /// Events read from its topic, or taken from the patterns that feed it.
    pub events: u64,
    /// Of the records read.
    pub bytes: u64,
    pub events_per_second: f64,
    pub late: u64,
    pub keyless: u64,
    pub tombstones: u64,
    /// Copies of its events that were sent through the shuffle.
    pub shuffled: u64,
    /// By reason.
    pub dead_letters: BTreeMap<Text, u64>,
    /// The least over all partitions, those of other instances too.
    pub watermark: Option<Micros>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PatternStatus {
    pub matches: u64,
    pub matches_per_second: f64,
    pub suppressed: u64,
    /// Matches that could have been false, as part of their history is missing.
    pub withheld: u64,
    /// The time until which it may withhold more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withholds_until: Option<Micros>,
    /// Keys reset for passing a limit.
    pub resets: u64,
    /// The work of its searches, which tells the costly patterns.
    pub steps: u64,
    pub steps_per_second: f64,
    /// Comparisons of unlike types.
    pub mismatches: u64,
    /// Mismatches of every kind, in the order of their kinds and fields.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub data_mismatches: Vec<MismatchStatus>,
    /// The sum and the count of its committed matches' detection latencies.
    pub latency_seconds: f64,
    pub latency_count: u64,
    pub entries: u64,
    pub bytes: u64,
    /// What it counts for against `limits.disk`.
    #[serde(default)]
    pub disk_bytes: u64,
    pub waiting: u64,
    /// The least over the tasks. None if it needs no order, or its clock hasn't started.
    pub clock: Option<Micros>,
    /// Kept for the busiest patterns only, once there are thousands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
    /// When the period of `observed` began. Of several workers', the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_since: Option<Micros>,
}

/// One way in which a pattern and its data don't fit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MismatchStatus {
    pub kind: Text,
    pub field: Text,
    pub count: u64,
    /// Of the first, with the cure.
    pub message: String,
}

impl From<&Mismatch> for MismatchStatus {
    fn from(mismatch: &Mismatch) -> Self {
        const LONGEST: usize = 600;
        Self {
            kind: mismatch.kind.name().into(),
            field: mismatch.field.chars().take(LONGEST / 4).collect(),
            count: mismatch.count,
            message: mismatch.message.chars().take(LONGEST).collect(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommitStatus {
    /// From handing a transaction over until it is known to be committed.
    pub time: Histogram,
    pub aborts: u64,
    /// From a match's time until it is committed.
    pub detection_latency: Histogram,
    /// Matches that were waiting for a deadline when their pattern was changed or removed.
    pub dropped_matches: u64,
}

/// Counts of durations. Each bucket counts those above the bound before it, up to its own. The
/// last counts the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    pub buckets: [u64; Histogram::BOUNDS_MS.len() + 1],
    pub sum_seconds: f64,
}

impl Histogram {
    pub const BOUNDS_MS: [i64; 16] = [
        5, 10, 25, 50, 100, 200, 300, 500, 1_000, 2_500, 5_000, 10_000, 30_000, 60_000, 300_000,
        3_600_000,
    ];

    pub fn observe(&mut self, length: Micros) {
        self.buckets[Self::BOUNDS_MS.partition_point(|bound| bound * MILLISECOND < length)] += 1;
        self.sum_seconds += seconds(length);
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    pub fn merge(&mut self, other: &Self) {
        self.buckets.iter_mut().zip(other.buckets).for_each(|(own, other)| *own += other);
        self.sum_seconds += other.sum_seconds;
    }
}

pub fn seconds(length: Micros) -> f64 {
    length.max(0) as f64 / 1e6
}

pub fn least(a: Option<Micros>, b: Option<Micros>) -> Option<Micros> {
    a.into_iter().chain(b).min()
}

impl Status {
    /// Whether it is a peer's, whose next report is overdue.
    pub fn is_silent(&self, now: Micros) -> bool {
        self.overdue_at.is_some_and(|due| now > due)
    }

    /// Adds the tasks, streams, patterns and commits of another worker or instance.
    pub fn merge(&mut self, other: &Self) {
        self.tasks.extend(other.tasks.iter().cloned());
        self.tasks.sort_by_key(|task| task.task);
        for (name, stream) in &other.streams {
            self.streams.entry(name.clone()).or_default().merge(stream);
        }
        for (name, pattern) in &other.patterns {
            self.patterns.entry(name.clone()).or_default().merge(pattern);
        }
        self.other_patterns.merge(&other.other_patterns);
        self.add_handovers(other.handovers.iter().copied());
        self.commits.time.merge(&other.commits.time);
        self.commits.aborts += other.commits.aborts;
        self.commits.detection_latency.merge(&other.commits.detection_latency);
        self.commits.dropped_matches += other.commits.dropped_matches;
    }

    /// Keeps the newest word on each.
    pub fn add_handovers(&mut self, more: impl Iterator<Item = HandoverStatus>) {
        self.handovers.extend(more);
        self.handovers.sort_by_key(|it| (it.id, std::cmp::Reverse((it.switch, it.read))));
        self.handovers.dedup_by_key(|it| it.id);
    }

    /// A copy that names at most `most` patterns: those with the most matches, state and work.
    pub fn bounded(&self, most: usize) -> Self {
        let mut ranked: Vec<_> = self.patterns.iter().collect();
        ranked.sort_by_key(|(_, pattern)| std::cmp::Reverse(pattern.weight()));
        let mut other_patterns = self.other_patterns.clone();
        ranked.iter().skip(most).for_each(|(_, pattern)| other_patterns.merge(pattern));
        other_patterns.observed = None;
        let named = ranked.into_iter().take(most);
        Self {
            instance: self.instance.clone(),
            build: self.build.clone(),
            reload_error: self.reload_error.clone(),
            missing_topics: self.missing_topics.clone(),
            broken_sinks: self.broken_sinks.clone(),
            change_waits_for: self.change_waits_for.clone(),
            tasks: self.tasks.clone(),
            streams: self.streams.clone(),
            patterns: named.map(|(name, pattern)| (name.clone(), pattern.clone())).collect(),
            other_patterns,
            handovers: self.handovers.clone(),
            commits: self.commits.clone(),
            stall: self.stall.clone(),
            ..*self
        }
    }
}

impl StreamStatus {
    pub fn merge(&mut self, other: &Self) {
        self.events += other.events;
        self.bytes += other.bytes;
        self.events_per_second += other.events_per_second;
        self.late += other.late;
        self.keyless += other.keyless;
        self.tombstones += other.tombstones;
        self.shuffled += other.shuffled;
        for (reason, count) in &other.dead_letters {
            *self.dead_letters.entry(reason.clone()).or_default() += count;
        }
        self.watermark = least(self.watermark, other.watermark);
    }
}

impl PatternStatus {
    /// Past this many kinds and fields, further ones are only logged.
    const MOST_MISMATCHES: usize = 16;

    pub fn add_mismatch(&mut self, more: &MismatchStatus) {
        let known = &mut self.data_mismatches;
        match known.binary_search_by_key(&(&more.kind, &more.field), |it| (&it.kind, &it.field)) {
            Ok(at) => known[at].count += more.count,
            Err(at) if known.len() < Self::MOST_MISMATCHES => known.insert(at, more.clone()),
            Err(_) => {}
        }
    }

    /// How much there is to tell of it.
    pub fn weight(&self) -> u64 {
        let misfits: u64 = self.data_mismatches.iter().map(|it| it.count).sum();
        misfits
            + u64::from(self.withholds_until.is_some())
            + self.withheld
            + self.matches
            + self.entries
            + self.steps_per_second as u64
    }

    pub fn merge(&mut self, other: &Self) {
        self.matches += other.matches;
        self.matches_per_second += other.matches_per_second;
        self.suppressed += other.suppressed;
        self.withheld += other.withheld;
        self.withholds_until = self.withholds_until.max(other.withholds_until);
        self.resets += other.resets;
        self.steps += other.steps;
        self.steps_per_second += other.steps_per_second;
        self.mismatches += other.mismatches;
        other.data_mismatches.iter().for_each(|more| self.add_mismatch(more));
        self.latency_seconds += other.latency_seconds;
        self.latency_count += other.latency_count;
        self.entries += other.entries;
        self.bytes += other.bytes;
        self.disk_bytes += other.disk_bytes;
        self.waiting += other.waiting;
        self.clock = least(self.clock, other.clock);
        self.observed_since = self.observed_since.max(other.observed_since);
        if let Some(observed) = &other.observed {
            self.observed.get_or_insert_default().merge(observed);
        }
    }
}
