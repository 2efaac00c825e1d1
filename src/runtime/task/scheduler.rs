//! Gives a task's groups their turns, so that none holds up the others.
//!
//! A task lets its groups reach their clocks before it reads more, so that a backlog stays in Kafka
//! and not in memory. A group that hasn't got there after a while is *slow*: the task then reads on
//! without it, and it has its turns in the worker's slow lane until it has caught up.

use super::matcher::Matcher;
use crate::event::{MILLISECOND, Micros};
use crate::plan::GroupId;
use crate::runtime::time::progress::BEGINNING;
use crate::runtime::worker::context::Context;
use crate::runtime::worker::time_share::Lane;

const SLOW_AFTER: Micros = 200 * MILLISECOND;
/// The engine's steps in one turn of a group: some milliseconds' work.
const LONGEST_TURN: u64 = 50_000;
/// With this, the matches of one turn are a fraction of the batch.
const BATCH_BYTES_A_STEP: u64 = 64;

#[derive(Clone, Copy, Default, PartialEq)]
enum Standing {
    #[default]
    CaughtUp,
    Behind {
        since: Micros,
    },
    Slow,
}

#[derive(Default)]
pub struct Scheduler {
    /// By group.
    standings: Vec<Standing>,
    slow: usize,
    /// Where the next round begins, since a round ends early once it has many matches.
    next: GroupId,
}

impl Scheduler {
    pub fn new(groups: usize) -> Self {
        Self { standings: vec![Standing::CaughtUp; groups], ..Self::default() }
    }

    pub fn has_slow(&self) -> bool {
        self.slow > 0
    }

    pub fn is_slow(&self, group: GroupId) -> bool {
        self.standings[group] == Standing::Slow
    }

    /// Gives each group of the lane a turn towards its `target`. Returns whether the lane has work
    /// left. In the slow lane only one group has its turn, as a single search may take long.
    pub fn run(
        &mut self,
        lane: Lane,
        target: impl Fn(GroupId) -> Micros,
        matcher: &mut Matcher,
        context: &Context,
    ) -> bool {
        let turn = (context.batch_bytes as u64 / BATCH_BYTES_A_STEP).clamp(1, LONGEST_TURN);
        let (count, mut unfinished) = (self.standings.len(), false);
        for group in (self.next..count).chain(0..self.next) {
            if self.is_slow(group) != (lane == Lane::Slow) {
                continue;
            }
            let (Matcher { engine, output, deferred, .. }, target) = (&mut *matcher, target(group));
            let done = target == BEGINNING
                || deferred.holds_group(group)
                || engine.advance(group, target.max(engine.clock(group)), &mut { turn }, output);
            let standing = match self.standings[group] {
                _ if done => Standing::CaughtUp,
                Standing::CaughtUp => Standing::Behind { since: context.now },
                Standing::Behind { since } if context.now - since >= SLOW_AFTER => Standing::Slow,
                same => same,
            };
            self.slow += usize::from(standing == Standing::Slow);
            self.slow -= usize::from(lane == Lane::Slow);
            self.standings[group] = standing;
            unfinished |= matches!(standing, Standing::Behind { .. });
            if lane == Lane::Slow || output.matches.len() as u64 > turn {
                self.next = (group + 1) % count;
                return true;
            }
        }
        unfinished
    }
}
