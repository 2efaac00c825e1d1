//! One engine's share of a replay: batches in, JSON lines out.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::lines::Lines;
use super::source::Batch;
use crate::engine::{Budget, DiskError, Limits, Match, Mismatch, Output, Pipeline, Tables, Turn};
use crate::event::{Micros, StreamId, Text};
use crate::plan::{CommonKeys, GroupId, Plan};
use crate::runtime::set_gaps;

/// The steps between two chances to print, which bounds the matches held in memory.
pub const STEPS_A_SLICE: u64 = 50_000;

/// What every shard is made from.
pub struct Setup {
    pub plan: Arc<Plan>,
    pub tables: Tables,
    pub limits: Limits,
    /// Shared by the shards.
    pub budget: Arc<Budget>,
    /// Earlier matches only warm up the state, and no clock passes the end.
    pub span: Range<Micros>,
    /// By stream, the time up to which some of its events may be unknown.
    pub gaps: BTreeMap<Text, Micros>,
    pub lines: Lines,
    /// None if one engine must see all events.
    pub keys: Option<CommonKeys>,
}

impl Setup {
    pub fn pipeline(&self) -> Pipeline {
        let mut pipeline = Pipeline::new(self.plan.clone(), self.tables.clone(), self.limits);
        pipeline.engine_mut().set_budget(self.budget.clone());
        set_gaps(pipeline.engine_mut(), &self.plan, &self.gaps);
        pipeline.stop_at(self.span.end);
        pipeline
    }

    /// Drops what was found before the span.
    pub fn drop_warm_up(&self, output: &mut Output) {
        if self.span.start > Micros::MIN {
            output.matches.retain(|found| found.time >= self.span.start);
            output.withheld.retain(|(_, time)| *time >= self.span.start);
        }
    }
}

/// Where a match stands among those of one batch, whichever shard found it.
pub type Rank = (Option<GroupId>, Micros, Turn);

/// What one slice of work gave.
pub struct Slice {
    pub text: Vec<u8>,
    /// Each match, with its place in `text`. For a shard that is alone, the first stands for all.
    pub matches: VecDeque<(Rank, Range<usize>)>,
    /// How many of them left a flow.
    pub matched: u64,
    pub warnings: Output,
    /// Those that were counted since the last slice.
    pub mismatches: Vec<Mismatch>,
    /// By stream, since the start.
    pub keyless: Vec<u64>,
    pub ends_batch: bool,
    /// With one, the slice is void.
    pub failure: Option<DiskError>,
}

pub struct Shard {
    setup: Arc<Setup>,
    pub pipeline: Pipeline,
    /// Given, and not begun.
    pub batches: VecDeque<Batch>,
    within_batch: bool,
    is_alone: bool,
}

impl Shard {
    pub fn new(setup: Arc<Setup>, is_alone: bool) -> Self {
        let pipeline = setup.pipeline();
        Self { setup, pipeline, batches: VecDeque::new(), within_batch: false, is_alone }
    }

    /// None when every batch is done.
    pub fn work(&mut self) -> Option<Slice> {
        if !self.within_batch {
            self.batches.pop_front()?.give(&mut self.pipeline);
        }
        self.within_batch = !self.pipeline.advance_by(STEPS_A_SLICE);

        let Setup { plan, lines, keys, .. } = &*self.setup;
        let rank = |found: &Match| (plan.group_of(found.pattern), found.time, found.turn);
        self.setup.drop_warm_up(&mut self.pipeline.output);
        let Output { matches, resets, mismatches, withheld, .. } = &mut self.pipeline.output;
        // Only deadlines of one time can be out of order, by the numbers that their keys were given.
        if keys.is_some() && !matches.is_sorted_by_key(rank) {
            matches.sort_by_key(rank);
        }
        let (mut text, mut matched) = (Vec::with_capacity(64 * matches.len()), 0);
        let mut places = VecDeque::new();
        for found in matches.iter() {
            let start = text.len();
            matched += u64::from(lines.write(found, &mut text));
            match places.back_mut() {
                Some((_, Range { end, .. })) if self.is_alone => *end = text.len(),
                _ => places.push_back((rank(found), start..text.len())),
            }
        }
        matches.clear();
        let (resets, mismatches) = (std::mem::take(resets), std::mem::take(mismatches));
        let withheld = std::mem::take(withheld);
        let streams = (0..plan.streams.len() as u32).map(StreamId);
        Some(Slice {
            text,
            matches: places,
            matched,
            warnings: Output { resets, mismatches, withheld, ..Output::default() },
            mismatches: self.pipeline.engine().take_mismatches(),
            keyless: streams.map(|id| self.pipeline.engine().keyless(id)).collect(),
            ends_batch: !self.within_batch,
            failure: self.pipeline.engine().failure().cloned(),
        })
    }
}
