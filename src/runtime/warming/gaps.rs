//! Works out each stream's *gap*: the time up to which some of its events may be unknown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::event::{Micros, StreamId, Text};
use crate::plan::{PatternId, Plan};
use crate::runtime::source::assignment::Assignment;
use crate::runtime::time::progress::{BEGINNING, WatermarkTable};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::notes::{StreamTimes, raise};

/// The gaps that a task keeps for good.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gaps {
    /// Those of its own partitions, where retention had deleted records that were never read.
    closed: StreamTimes,
    /// The same, for partitions that have shown no event since.
    open: Vec<OpenGap>,
    /// By the salt of a warm-up's groups, where their history fell short.
    pub of_warm_ups: BTreeMap<u64, StreamTimes>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct OpenGap {
    stream: Text,
    partition: i32,
    /// What was deleted was written before this, by the wall clock.
    found_at: Micros,
    /// The greatest time that had been read from the partition.
    newest: Micros,
}

impl Gaps {
    /// Opens the gaps that the inputs have found, and closes each at the first event that follows.
    /// Returns whether any changed.
    pub fn follow(&mut self, inputs: &mut Assignment, table: &WatermarkTable, now: Micros) -> bool {
        let before = self.open.len();
        let mut opened = false;
        for input in &mut inputs.all {
            for tracker in input.trackers.iter().filter(|_| input.is_truncated) {
                let (stream, newest) = (tracker.stream.name.clone(), tracker.times.newest);
                self.open.push(OpenGap {
                    stream,
                    partition: input.partition,
                    found_at: now,
                    newest,
                });
                opened = true;
            }
            (input.is_truncated, input.reads_singly) = (false, false);
        }
        self.open.retain(|gap| {
            let inputs = inputs.all.iter_mut().filter(|input| input.partition == gap.partition);
            for input in inputs {
                let mut trackers = input.trackers.iter();
                let Some(tracker) = trackers.find(|it| it.stream.name == gap.stream) else {
                    continue;
                };
                let around = table.component(tracker.component);
                let until = if tracker.times.newest > gap.newest {
                    tracker.times.newest.saturating_add(tracker.stream.lateness)
                } else if around.all_idle() && around.newest != BEGINNING {
                    around.newest
                } else {
                    input.reads_singly = true;
                    return true;
                };
                raise(&mut self.closed, &gap.stream, until.min(gap.found_at));
                return false;
            }
            true
        });
        opened || self.open.len() != before
    }

    pub fn any_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// Those of the task's own partitions.
    pub fn own(&self) -> StreamTimes {
        let mut own = self.closed.clone();
        self.open.iter().for_each(|gap| raise(&mut own, &gap.stream, gap.found_at));
        own
    }

    /// Takes on another task's gaps, as a task does that may get any of its partitions and keys.
    pub fn absorb(&mut self, other: Self) {
        self.closed = greatest([&self.closed, &other.own()].into_iter());
        self.of_warm_ups.extend(other.of_warm_ups);
    }
}

pub fn greatest<'a>(all: impl Iterator<Item = &'a StreamTimes>) -> StreamTimes {
    let mut greatest = StreamTimes::new();
    all.flatten().for_each(|(stream, time)| raise(&mut greatest, stream, *time));
    greatest
}

/// By stream, with the gaps of the streams that patterns derive. `more` is a pattern's own gap.
fn spread(
    plan: &Plan,
    gaps: &StreamTimes,
    more: impl Fn(PatternId, StreamId) -> Micros,
) -> Vec<Micros> {
    let mut spread = vec![BEGINNING; plan.streams.len()];
    for (id, gap) in gaps.iter().filter_map(|(name, gap)| Some((plan.stream_id(name)?, gap))) {
        spread[id.index()] = *gap;
    }
    for (id, pattern) in plan.patterns.iter().enumerate() {
        for stream in plan.chained(id) {
            let gaps =
                pattern.inputs.iter().map(|input| spread[input.index()].max(more(id, *input)));
            if let Some(gap) = gaps.max().filter(|gap| *gap != BEGINNING) {
                let own = &mut spread[stream.index()];
                *own = gap.saturating_add(pattern.horizon()).max(*own);
            }
        }
    }
    spread
}

/// These gaps, and those that follow from them in a rehearsal's plan.
pub fn with_derived(plan: &Plan, gaps: &StreamTimes) -> StreamTimes {
    let all = plan.streams.iter().zip(spread(plan, gaps, |_, _| BEGINNING));
    let all = all.filter(|(_, gap)| *gap != BEGINNING);
    all.map(|(stream, gap)| (stream.definition.name.clone(), gap)).collect()
}

pub fn tell_rehearsal(engine: &mut Engine, plan: &Plan, gaps: &StreamTimes) {
    let spread = spread(plan, gaps, |_, _| BEGINNING);
    (0..plan.groups.len()).for_each(|group| engine.set_gaps(group, |id| spread[id.index()]));
}

/// `all` has the gaps of every task's partitions. A group in place has only `own`.
pub fn tell_engine(
    engine: &mut Engine,
    deployment: &Deployment,
    (all, own): (&StreamTimes, &StreamTimes),
    of_warm_ups: &BTreeMap<u64, StreamTimes>,
) {
    let plan = &deployment.plan;
    let of = |gaps: Option<&StreamTimes>, id: StreamId| {
        gaps.and_then(|gaps| gaps.get(&deployment.stream(id).name)).copied().unwrap_or(BEGINNING)
    };
    let of_warm_up = |pattern: PatternId, id| of(of_warm_ups.get(&plan.salt(pattern)), id);
    let spread = spread(plan, all, of_warm_up);
    for (group, wiring) in deployment.wiring.groups.iter().enumerate() {
        let Some(&member) = plan.members(group).first() else { continue };
        engine.set_gaps(group, |id| {
            let unread = if wiring.in_place { of(Some(own), id) } else { spread[id.index()] };
            unread.max(of_warm_up(member, id))
        });
    }
}
