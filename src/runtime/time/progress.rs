//! What each task tells all tasks about its inputs, and what they conclude from it.

use serde::{Deserialize, Serialize};

use crate::event::{Micros, Ring, StreamId, Text};
use crate::runtime::versions::deployment::Deployment;

/// Below every time: nothing is known yet.
pub const BEGINNING: Micros = Micros::MIN;
/// Above every time: nothing holds the clock.
pub const NEVER: Micros = Micros::MAX;

/// One task's progress. It follows the task's events in each shuffle partition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// By name.
    pub streams: Vec<StreamReport>,
    /// By topic, from the reader of its partition 0 alone.
    pub topics: Vec<(Text, Vec<Growth>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamReport {
    pub stream: Text,
    /// The task reads its share of this many partitions. 0 for a stream that patterns feed.
    pub partitions: u32,
    /// No event that the task sends from now on has a smaller time.
    pub watermark: Micros,
    pub activity: Activity,
}

/// A topic was found to have this many partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Growth {
    pub partitions: u32,
    /// The finder's watermark at that moment. No clock had passed it, so new partitions start there.
    pub floor: Micros,
}

/// A summary of some partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    /// How many of them are not idle.
    pub busy: u32,
    /// The least time that any of them has seen.
    pub least_seen: Micros,
    /// The same among those that are not idle. [`NEVER`] if all are.
    pub least_busy: Micros,
    /// The greatest time of any event.
    pub newest: Micros,
    /// The same, with no event counting as later than the moment when it was read.
    pub capped: Micros,
    /// By the wall clock.
    pub last_read: Micros,
    /// Whether time runs on through silence.
    pub live: bool,
    /// The earliest event, deadline or expiry that waits for them.
    pub due: Micros,
}

impl Activity {
    pub const NONE: Self = Self {
        busy: 0,
        least_seen: NEVER,
        least_busy: NEVER,
        newest: BEGINNING,
        capped: BEGINNING,
        last_read: BEGINNING,
        live: false,
        due: NEVER,
    };

    /// Of partitions that nobody has told of: they may hold anything.
    const UNKNOWN: Self = Self { least_seen: BEGINNING, least_busy: BEGINNING, ..Self::NONE };

    pub fn merge(&mut self, other: &Self) {
        self.busy = self.busy.saturating_add(other.busy);
        self.least_seen = self.least_seen.min(other.least_seen);
        self.least_busy = self.least_busy.min(other.least_busy);
        self.newest = self.newest.max(other.newest);
        self.capped = self.capped.max(other.capped);
        self.last_read = self.last_read.max(other.last_read);
        self.live |= other.live;
        self.due = self.due.min(other.due);
    }

    pub fn all_idle(&self) -> bool {
        self.least_busy == NEVER
    }
}

impl Report {
    fn stream(&self, name: &str) -> Option<&StreamReport> {
        let found = self.streams.binary_search_by(|known| known.stream.as_str().cmp(name));
        found.ok().map(|index| &self.streams[index])
    }
}

/// The last report of each task, as one shuffle partition has delivered them.
pub struct WatermarkTable {
    /// By task.
    pub reports: Vec<Report>,
    ring: Ring,
    /// By stream.
    watermarks: Vec<Micros>,
    /// By component.
    components: Vec<Activity>,
}

impl WatermarkTable {
    pub fn new(mut reports: Vec<Report>, tasks: u32) -> Self {
        reports.resize(tasks as usize, Report::default());
        Self { reports, ring: Ring::new(tasks), watermarks: Vec::new(), components: Vec::new() }
    }

    /// The least over all tasks.
    pub fn watermark(&self, stream: StreamId) -> Micros {
        self.watermarks[stream.index()]
    }

    pub fn component(&self, component: usize) -> &Activity {
        &self.components[component]
    }

    /// The watermark that a task last reported for a stream.
    pub fn told(&self, task: u32, stream: &str) -> Option<Micros> {
        Some(self.reports.get(task as usize)?.stream(stream)?.watermark)
    }

    /// How many partitions of all streams are not idle.
    pub fn busy(&self) -> u64 {
        self.components.iter().map(|component| u64::from(component.busy)).sum()
    }

    pub fn growth(&self, topic: &str) -> &[Growth] {
        let mut topics = self.reports.iter().flat_map(|report| &report.topics);
        topics.find(|(name, _)| name == topic).map_or(&[], |(_, growth)| growth)
    }

    /// Call it after the reports or the deployment changed.
    pub fn conclude(&mut self, deployment: &Deployment) {
        let wiring = &deployment.wiring;
        self.watermarks.resize(deployment.plan.streams.len(), BEGINNING);
        self.components.clear();
        self.components.resize(wiring.components, Activity::NONE);
        for id in &wiring.read {
            let (stream, component) = (deployment.stream(*id), wiring.component[id.index()]);
            let told: Vec<_> = self.reports.iter().map(|all| all.stream(&stream.name)).collect();
            let partitions = told.iter().flatten().map(|told| told.partitions).max().unwrap_or(0);
            let readers = deployment.seating.readers(stream.topic.as_deref().unwrap_or_default());
            let mut watermark = NEVER;
            for (task, told) in (0..).zip(told) {
                let opened = told.map_or(0, |told| told.partitions);
                let complete = match stream.fed_by_patterns {
                    true => told.is_some(),
                    false => {
                        partitions > 0
                            && !(opened..partitions).any(|it| self.ring.reader(readers, it) == task)
                    }
                };
                if let Some(told) = told {
                    watermark = watermark.min(told.watermark);
                    self.components[component].merge(&told.activity);
                }
                if !complete {
                    watermark = BEGINNING;
                    self.components[component].merge(&Activity::UNKNOWN);
                }
            }
            self.watermarks[id.index()] = watermark;
        }
        // A task that has yet to open a partition can't vouch for what derives from it either.
        for (input, derived) in &wiring.feeds {
            if self.watermarks[input.index()] == BEGINNING {
                self.watermarks[derived.index()] = BEGINNING;
            }
        }
    }
}
