//! Reads a task's changelog partition to its true end.

use std::sync::Arc;

use crate::engine::Budget;
use crate::event::{Micros, SECOND};
use crate::runtime::log::{Fetch, Fetched, LogError};
use crate::runtime::metrics::status::Restoring;
use crate::runtime::pace::Pace;
use crate::runtime::task::checkpoint::{Change, HEAD, Live};

const RECORDS_A_STEP: usize = 4_096;

#[derive(Default)]
pub struct Restore {
    /// The question that is out.
    pub ticket: Option<u64>,
    pub asked: Pace,
    /// Where to read to, once it is known.
    pub end: Option<i64>,
    started: bool,
    position: i64,
    pub live: Live,
    /// What has come since the last head. It counts when the next head does.
    tail: Vec<Change>,
    logged: Pace,
}

impl Restore {
    pub fn new(budget: Arc<Budget>, now: Micros) -> Self {
        let mut restore = Self { live: Live::within(budget), ..Self::default() };
        restore.logged.mark(now);
        restore
    }

    /// Returns whether it read anything.
    pub fn read(
        &mut self,
        log: &mut impl Fetch,
        (topic, task): (&str, u32),
        now: Micros,
    ) -> Result<bool, LogError> {
        if !self.started {
            log.start(topic, task as i32, None)?;
            self.started = true;
        }
        let batch = log.take(topic, task as i32, RECORDS_A_STEP)?;
        for record in batch.records {
            let key = record.key().unwrap_or_default();
            self.tail.push((key.to_vec(), record.value().map(<[u8]>::to_vec)));
            if key == [HEAD] {
                for (key, value) in self.tail.drain(..) {
                    self.live.set(key, value);
                }
            }
        }
        self.live.fit();
        self.position = self.position.max(batch.position);
        if !self.is_done() && self.logged.is_due(5 * SECOND, now) {
            match self.end {
                Some(end) => {
                    tracing::info!(task, "restoring: at offset {} of {end}", self.position)
                }
                None => tracing::info!(task, "restoring: waiting for the last owner's transaction"),
            }
        }
        Ok(!batch.records.is_empty())
    }

    pub fn is_done(&self) -> bool {
        self.end.is_some_and(|end| self.position >= end)
    }

    pub fn progress(&self) -> Restoring {
        let total = self.end.unwrap_or(0);
        Restoring { done: self.position.min(total) as u64, total: total as u64, lacks_memory: None }
    }

    /// The state of the last whole checkpoint, and the changes that undo what follows it. Only
    /// without transactions can a checkpoint be cut short.
    pub fn finish(mut self) -> (Live, Vec<Change>) {
        let undo = |(key, _): Change| (key.clone(), self.live.get(&key));
        let repairs = self.tail.into_iter().map(undo).collect();
        (self.live, repairs)
    }
}
