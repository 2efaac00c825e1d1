//! Spares a task the checkpoints in which it has nothing to say.
//!
//! A task that has only heard others' reports would hear them again after a restore. So it writes its
//! place in the shuffle only now and then, for the topic to be purged.

use super::checkpoint::Head;
use crate::event::{Micros, SECOND};
use crate::runtime::pace::Pace;

const LONGEST: Micros = SECOND;

#[derive(Default)]
pub struct Quiet {
    /// That of the last checkpoint.
    head: Option<Head>,
    written: Pace,
    has_skipped: bool,
}

impl Quiet {
    /// Whether a checkpoint with this head may be left out. If not, it counts as written.
    pub fn may_skip(&mut self, has_news: bool, head: &Head, now: Micros) -> bool {
        let is_alike = |last: &Head| {
            (last.catalog_version, &last.growth, &last.inputs)
                == (head.catalog_version, &head.growth, &head.inputs)
        };
        self.has_skipped = !has_news
            && !self.written.has_passed(LONGEST, now)
            && self.head.as_ref().is_some_and(is_alike);
        if !self.has_skipped {
            self.head = Some(head.clone());
            self.written.mark(now);
        }
        self.has_skipped
    }

    /// Whether the checkpoint that was left out is due.
    pub fn is_over(&self, now: Micros) -> bool {
        self.has_skipped && self.written.has_passed(LONGEST, now)
    }
}
