//! A worker's commits: one transaction in flight, while its tasks gather the next.
//!
//! A later batch builds on the one in flight, so an aborted transaction is sent again before any
//! other. A task that was revoked meanwhile is left out: its next owner does that work anew.

use std::sync::Arc;

use super::context::Context;
use crate::event::{MILLISECOND, Micros, SECOND};
use crate::runtime::log::{Log, Transaction};
use crate::runtime::metrics::status::seconds;
use crate::runtime::pace::Pace;
use crate::runtime::shuffle;
use crate::runtime::task::Sealed;

#[derive(Default)]
pub struct Commits {
    /// In flight, or aborted and to be sent again.
    parts: Vec<Sealed>,
    /// When the transaction in flight was handed over.
    in_flight: Option<Micros>,
    /// When the last transaction was handed over, or was aborted.
    pub pace: Pace,
    /// In a row.
    pub aborts: u32,
    /// The committed lines of `PRINT` sinks.
    pub printed: Vec<u8>,
}

impl Commits {
    /// Whether all that was sealed is committed or forgotten.
    pub fn are_settled(&self) -> bool {
        self.in_flight.is_none() && self.parts.is_empty()
    }

    pub fn involve(&self, task: u32) -> bool {
        self.parts.iter().any(|part| part.task == task)
    }

    /// The tasks that are ready once the transaction in flight is committed.
    pub fn opening(&self) -> impl Iterator<Item = u32> {
        self.parts.iter().filter(|part| part.owned && part.all_open).map(|part| part.task)
    }

    pub fn send(&mut self, parts: Vec<Sealed>, log: &mut impl Log, context: &Context) {
        let (config, topics) = (&context.shared.config, &context.shared.topics);
        let frames: Vec<_> = parts.iter().map(|part| &part.frames).collect();
        let shuffled = Arc::new(shuffle::pack(&frames, &topics.shuffle, config.tasks));
        let records = parts.iter().map(|part| part.outputs.clone()).chain([shuffled]);
        log.commit(Transaction {
            records: records.filter(|records| !records.is_empty()).collect(),
            state: parts.iter().map(|part| part.state.clone()).collect(),
            offsets: parts.iter().flat_map(|part| part.offsets.iter().cloned()).collect(),
        });
        (self.parts, self.in_flight) = (parts, Some(context.now));
        self.pace.mark(context.now);
    }

    /// Sends an aborted transaction again, after a pause that grows.
    pub fn resend(&mut self, log: &mut impl Log, context: &Context) {
        let pause = ((10 * MILLISECOND) << self.aborts.min(8)).min(2 * SECOND);
        if self.in_flight.is_none()
            && !self.parts.is_empty()
            && self.pace.has_passed(pause, context.now)
        {
            let parts = std::mem::take(&mut self.parts);
            self.send(parts, log, context);
        }
    }

    pub fn revoke(&mut self, task: u32) {
        self.parts.iter_mut().filter(|part| part.task == task).for_each(|part| part.owned = false);
        if self.in_flight.is_none() {
            self.parts.retain(|part| part.owned);
        }
    }

    pub fn aborted(&mut self, context: &mut Context) {
        self.in_flight = None;
        self.parts.retain(|part| part.owned);
        self.aborts += 1;
        self.pace.mark(context.now);
        context.counters.commits.aborts += 1;
    }

    pub fn committed(&mut self, context: &mut Context) {
        let (now, counters) = (context.now, &mut context.counters);
        if let Some(sent_at) = self.in_flight.take() {
            counters.commits.time.observe(now - sent_at);
        }
        self.aborts = 0;
        let positions = self.parts.iter().map(|part| (part.task, part.shuffle_position));
        context.shared.findings().purgeable.extend(positions);
        for part in self.parts.drain(..) {
            self.printed.extend(part.printed);
            for (name, times) in part.match_times {
                let latencies = times.iter().map(|time| now.saturating_sub(*time));
                latencies
                    .clone()
                    .for_each(|length| counters.commits.detection_latency.observe(length));
                let pattern = counters.pattern(&name);
                pattern.matches += times.len() as u64;
                pattern.latency_count += times.len() as u64;
                pattern.latency_seconds += latencies.map(seconds).sum::<f64>();
            }
        }
    }
}
