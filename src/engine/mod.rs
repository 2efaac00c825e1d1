//! Events and time in; matches and state changes out. No I/O, clocks, threads or formats.
//!
//! An event is filtered and keyed (`router`), and waits in its `group` until the clock makes it due
//! (`advance`). It is then stored, and wakes the patterns that it could complete (`processor`). Their
//! stored events are joined (`search`), and the matches are thinned out (`operators`) and emitted
//! (`record`).

mod admission;
mod advance;
mod aggregate;
mod arrival;
mod cells;
mod checkpoint;
mod condense;
mod context;
mod cursor;
mod deadlines;
mod filtering;
mod fit;
mod gaps;
mod group;
mod handover;
mod head_starts;
mod journal;
mod live_records;
mod lookahead;
mod mismatch;
mod operators;
mod output;
mod pipeline;
mod placement;
mod processor;
mod record;
mod replan;
mod router;
mod row;
mod search;
mod segments;
mod sessions;
mod snapshot;
mod spill;
mod split;
mod state;
mod tables;
mod tally;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::event::{Micros, StreamId};
use crate::plan::{GroupId, Observed, PatternId, PatternPlan, Plan, Taker};

use context::{Context, Work};
use group::GroupState;
use journal::Changes;
use mismatch::Ledger;
use placement::Placement;
use tally::Tallies;

pub use arrival::{ABSURD_LATENESS, PartitionTime, Timeliness, WallClock};
pub use journal::group_of_key;
pub use live_records::LiveRecords;
pub use mismatch::{Input, Mismatch, PATIENCE, audit, reveal};
pub use output::{Counts, KeyReset, Limits, Match, Output, Turn, Usage};
pub use pipeline::Pipeline;
use spill::Account;
#[cfg(test)]
pub use spill::MemoryDisk;
pub use spill::{Budget, Disk, DiskError, DiskFile, DiskSpace};
pub use split::Splitter;
pub use tables::Tables;

/// The patterns' state and work for one task.
pub struct Engine {
    plan: Arc<Plan>,
    tables: Tables,
    limits: Limits,
    stops_within_time: bool,
    placement: Placement,
    keeps_own: bool,
    groups: Vec<GroupState>,
    streams: Vec<StreamCounts>,
    /// For patterns that need no order, the times of the matches that they report, unless that is all.
    unordered_shares: BTreeMap<PatternId, Range<Micros>>,
    tallies: Tallies,
    /// The mismatches that are counted and reported.
    ledger: Ledger,
    /// Absorbs the mismatches of events that are filtered a second time, so none counts twice.
    unheard: Ledger,
    /// Tombstones for state that no pattern uses any longer.
    retired: Changes,
    /// The result of filtering one event. It is a field only to keep its capacity.
    takers: Vec<Taker>,
    /// None where all state stays in memory.
    account: Option<Account>,
    /// Counts small pieces of work, for [`Engine::fit_now_and_then`].
    unfitted: u64,
    /// That of the disk of a group that it no longer has.
    failure: Option<DiskError>,
}

#[derive(Clone, Copy, Debug, Default)]
struct StreamCounts {
    read: u64,
    keyless: u64,
}

impl Engine {
    pub fn new(plan: Arc<Plan>, tables: Tables, limits: Limits, task: u32, tasks: u32) -> Self {
        let groups = plan.groups.iter().enumerate();
        Self {
            groups: groups.map(|(id, group)| GroupState::new(id, Arc::clone(group))).collect(),
            streams: vec![StreamCounts::default(); plan.streams.len()],
            unordered_shares: BTreeMap::new(),
            tallies: Tallies::new(&plan),
            plan,
            tables,
            limits,
            stops_within_time: false,
            placement: Placement::new(task, tasks),
            keeps_own: false,
            ledger: Ledger::default(),
            unheard: Ledger::default(),
            retired: Vec::new(),
            takers: Vec::new(),
            account: None,
            unfitted: 0,
            failure: None,
        }
    }

    /// A group in place takes its events in [`Engine::route`], and none from the shuffle.
    pub fn set_in_place(&mut self, group: GroupId, in_place: bool) {
        self.groups[group].set_in_place(in_place);
    }

    /// Lets [`Engine::route`] keep the events of topics whose keys are this task's, and not send them.
    /// No clock may then pass the task's own watermarks.
    pub fn keep_own_events(&mut self) {
        self.keeps_own = true;
    }

    /// Lets [`Engine::advance`] stop within one time, which only stored format 2 can checkpoint. The
    /// matches of one time's deadlines then come in the order of their keys' hashes.
    pub fn allow_stops_within_time(&mut self) {
        self.stops_within_time = true;
    }

    /// Events up to a pattern's start are invisible to it, and matches that would reach back there
    /// are withheld. Starts are not stored, and must be set before a restore.
    pub fn set_starts(&mut self, start: &dyn Fn(&PatternPlan) -> Micros) {
        self.groups.iter_mut().for_each(|group| group.set_starts(start));
    }

    /// Processes the events and deadlines below `clock`, spending about `budget` steps. True when it
    /// got there; otherwise call it again.
    pub fn advance(
        &mut self,
        group: GroupId,
        clock: Micros,
        budget: &mut u64,
        out: &mut Output,
    ) -> bool {
        let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.ledger };
        let mut work = Work {
            context,
            limits: self.limits,
            stops_within_time: self.stops_within_time,
            tallies: &mut self.tallies,
            out,
        };
        self.groups[group].advance(clock, budget, &mut work)
    }

    pub fn clock(&self, group: GroupId) -> Micros {
        self.groups[group].clock()
    }

    /// The earliest time that gives the group work once its clock has passed it.
    pub fn next_due(&self, group: GroupId) -> Option<Micros> {
        self.groups[group].next_due()
    }

    /// No later event that this task gives `stream` has a smaller time. `local` is this task's own
    /// watermark of a stream that a topic feeds.
    pub fn produced_watermark(
        &self,
        stream: StreamId,
        local: &dyn Fn(StreamId) -> Micros,
    ) -> Micros {
        let plan = &self.plan.streams[stream.index()];
        if !plan.definition.fed_by_patterns {
            return local(stream);
        }
        let (groups, topics) = &plan.upstream;
        let clocks = groups.iter().map(|&group| self.clock(group));
        // A stream whose writers are all stopped has no watermark, since they may start again.
        clocks.chain(topics.iter().map(|&topic| local(topic))).min().unwrap_or(Micros::MIN)
    }

    pub fn usage(&self) -> Usage {
        self.groups.iter().map(GroupState::usage).sum()
    }

    pub fn pattern_usage(&self, pattern: PatternId) -> Usage {
        let placement = self.plan.placement(pattern);
        placement.map(|(group, member)| self.groups[group].usage_of(member)).unwrap_or_default()
    }

    pub fn counts(&self, pattern: PatternId) -> Counts {
        self.tallies.get(pattern).map(|tally| tally.counts).unwrap_or_default()
    }

    /// The mismatches that evaluation has met since the last call, or since the last plan.
    pub fn take_mismatches(&self) -> Vec<Mismatch> {
        self.ledger.take(&self.plan)
    }

    /// The mismatches that no evaluation meets, as they stand. All engines of one plan share them.
    pub fn audit(&self, input: Input) -> Vec<Mismatch> {
        audit(&self.plan, &self.tables, input)
    }

    /// Events that passed some pattern's filter but lacked its key.
    pub fn keyless(&self, stream: StreamId) -> u64 {
        self.streams[stream.index()].keyless
    }

    pub fn observed(&self, pattern: PatternId) -> Observed {
        let branches =
            self.tallies.get(pattern).map(|tally| tally.branches.clone()).unwrap_or_default();
        let fed = match self.plan.placement(pattern) {
            Some((group, member)) => {
                let group = &self.groups[group];
                group.plan().members[member]
                    .stores
                    .iter()
                    .map(|&store| group.state().stores().fed(store))
                    .collect()
            }
            None => branches.iter().map(|branch| branch.searches).collect(),
        };
        let inputs = self.plan.patterns[pattern].inputs.iter();
        let Counts { matches, suppressed, .. } = self.counts(pattern);
        let read = inputs.map(|input| self.streams[input.index()].read).collect();
        Observed { read, fed, branches, kept: matches + suppressed, matches }
    }
}
