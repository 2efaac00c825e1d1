//! One engine's share of a replay: batches in, JSON lines out.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::lines::Lines;
use super::source::Batch;
use crate::engine::{Limits, Match, Mismatch, Output, Pipeline, Tables, Turn};
use crate::event::{Micros, StreamId};
use crate::plan::{CommonKeys, GroupId, Plan};

/// The steps between two chances to print, which bounds the matches held in memory.
const STEPS_A_SLICE: u64 = 50_000;

/// What every shard is made from.
pub struct Setup {
    pub plan: Arc<Plan>,
    pub tables: Tables,
    pub limits: Limits,
    /// Nothing is known of earlier times, and no clock passes the end.
    pub span: Range<Micros>,
    pub lines: Lines,
    /// None if one engine must see all events.
    pub keys: Option<CommonKeys>,
}

/// Where a match stands among those of one batch, whichever shard found it.
pub type Rank = (Option<GroupId>, Micros, Turn);

/// What one slice of work gave.
pub struct Slice {
    pub text: Vec<u8>,
    /// Each match, with its place in `text`.
    pub matches: VecDeque<(Rank, Range<usize>)>,
    /// How many of them left a flow.
    pub matched: u64,
    pub warnings: Output,
    /// Those that were counted since the last slice.
    pub mismatches: Vec<Mismatch>,
    /// By stream, since the start.
    pub keyless: Vec<u64>,
    pub ends_batch: bool,
}

pub struct Shard {
    setup: Arc<Setup>,
    pub pipeline: Pipeline,
    /// Given, and not begun.
    pub batches: VecDeque<Batch>,
    within_batch: bool,
}

impl Shard {
    pub fn new(setup: Arc<Setup>) -> Self {
        let mut pipeline = Pipeline::new(setup.plan.clone(), setup.tables.clone(), setup.limits);
        pipeline.engine_mut().set_starts(&|_| setup.span.start.saturating_sub(1));
        pipeline.stop_at(setup.span.end);
        Self { setup, pipeline, batches: VecDeque::new(), within_batch: false }
    }

    /// None when every batch is done.
    pub fn work(&mut self) -> Option<Slice> {
        if !self.within_batch {
            self.batches.pop_front()?.give(&mut self.pipeline);
        }
        self.within_batch = !self.pipeline.advance_by(STEPS_A_SLICE);

        let Setup { plan, lines, keys, .. } = &*self.setup;
        let rank = |found: &Match| (plan.group_of(found.pattern), found.time, found.turn);
        let Output { matches, resets, mismatches, .. } = &mut self.pipeline.output;
        // Only deadlines of one time can be out of order, by the numbers that their keys were given.
        if keys.is_some() && !matches.is_sorted_by_key(rank) {
            matches.sort_by_key(rank);
        }
        let (mut text, mut matched) = (Vec::with_capacity(64 * matches.len()), 0);
        let written = matches.drain(..).map(|found| {
            let start = text.len();
            matched += u64::from(lines.write(&found, &mut text));
            (rank(&found), start..text.len())
        });
        let matches = written.collect();
        let (resets, mismatches) = (std::mem::take(resets), std::mem::take(mismatches));
        let streams = (0..plan.streams.len() as u32).map(StreamId);
        Some(Slice {
            text,
            matches,
            matched,
            warnings: Output { resets, mismatches, ..Output::default() },
            mismatches: self.pipeline.engine().take_mismatches(),
            keyless: streams.map(|id| self.pipeline.engine().keyless(id)).collect(),
            ends_batch: !self.within_batch,
        })
    }
}
