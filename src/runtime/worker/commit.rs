//! A worker's commits: one transaction in flight, while its tasks gather the next.
//!
//! A later batch builds on the one in flight, so an aborted transaction is sent again before any
//! other. A task that was revoked meanwhile is left out: its next owner does that work anew.

use std::sync::Arc;

use super::batch_limit::BatchLimit;
use super::context::Context;
use crate::event::{MILLISECOND, Micros, SECOND};
use crate::runtime::log::{Log, TopicRefusal, Transaction};
use crate::runtime::metrics::status::{Stall, seconds};
use crate::runtime::pace::Pace;
use crate::runtime::shuffle;
use crate::runtime::step::Fault;
use crate::runtime::task::{Ownership, Sealed};

/// A worker whose work has gone uncommitted for this long says so.
const STALL: Micros = 10 * SECOND;
/// Long enough for the controller to read a sink's settings again.
const SETTINGS_PAUSE: Micros = 500 * MILLISECOND;
/// No quota or network is too slow for a transaction this small, so it timed out for another cause.
const SMALL_BYTES: usize = 32 << 10;

pub struct Commits {
    /// In flight, or aborted and to be sent again.
    parts: Vec<Sealed>,
    /// The aborted parts of suspended tasks.
    set_aside: Vec<Sealed>,
    /// When the transaction in flight was handed over.
    in_flight: Option<Micros>,
    /// When the last transaction was handed over, or was aborted.
    pace: Pace,
    /// How long after an abort to send again.
    pause: Micros,
    /// Since the last commit.
    aborts: u32,
    timeouts: u32,
    /// Since when there has been work and no commit, and the last word on why.
    uncommitted: Option<Stall>,
    limit: BatchLimit,
    /// The committed lines of `PRINT` sinks.
    printed: Vec<u8>,
}

impl Commits {
    pub fn new(most_bytes: usize) -> Self {
        Self {
            parts: Vec::new(),
            set_aside: Vec::new(),
            in_flight: None,
            pace: Pace::default(),
            pause: 0,
            aborts: 0,
            timeouts: 0,
            uncommitted: None,
            limit: BatchLimit::new(most_bytes),
            printed: Vec::new(),
        }
    }

    /// Whether all that was sealed is committed, forgotten or set aside.
    pub fn are_settled(&self) -> bool {
        self.in_flight.is_none() && self.parts.is_empty()
    }

    pub fn is_in_flight(&self) -> bool {
        self.in_flight.is_some()
    }

    pub fn aborts(&self) -> u32 {
        self.aborts
    }

    /// The size at which gathering stops, until the batch is handed over.
    pub fn batch_bytes(&self) -> usize {
        self.limit.bytes()
    }

    /// How long until `interval` has passed since the last transaction.
    pub fn remaining(&self, interval: Micros, now: Micros) -> Micros {
        if self.pace.has_passed(interval, now) { 0 } else { self.pace.remaining(interval, now) }
    }

    pub fn take_printed(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.printed)
    }

    pub fn involve(&self, task: u32) -> bool {
        self.parts.iter().any(|part| part.task == task)
    }

    /// The tasks that are ready once the transaction in flight is committed.
    pub fn opening(&self) -> impl Iterator<Item = u32> {
        let owned = self.parts.iter().filter(|part| part.ownership == Ownership::Owned);
        owned.filter(|part| part.all_open).map(|part| part.task)
    }

    pub fn stall(&self, now: Micros) -> Option<&Stall> {
        self.uncommitted.as_ref().filter(|stall| now - stall.since >= STALL)
    }

    fn blame(&mut self, why: &str) {
        self.uncommitted.iter_mut().for_each(|stall| stall.cause = why.into());
    }

    /// The worker has nothing that waits to be committed.
    pub fn rest(&mut self) {
        self.uncommitted = None;
    }

    pub fn send(&mut self, mut parts: Vec<Sealed>, log: &mut impl Log, context: &mut Context) {
        if self.aborts > 0 || context.sinks.are_changing() {
            parts.iter_mut().for_each(|part| part.screen(context));
        }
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
        let cause = || "Kafka has not answered a commit".into();
        self.uncommitted.get_or_insert_with(|| Stall { since: context.now, cause: cause() });
    }

    /// Sends an aborted transaction again, once its pause is over.
    pub fn resend(&mut self, log: &mut impl Log, context: &mut Context) {
        if self.in_flight.is_none()
            && !self.parts.is_empty()
            && self.pace.has_passed(self.pause, context.now)
        {
            let parts = std::mem::take(&mut self.parts);
            self.send(parts, log, context);
        }
    }

    /// A task is revoked or suspended. Or it is owned again, while nothing is in flight.
    pub fn set_ownership(&mut self, task: u32, ownership: Ownership) {
        let parts = self.parts.iter_mut().chain(&mut self.set_aside);
        let live = parts.filter(|part| part.task == task && part.ownership != Ownership::Revoked);
        live.for_each(|part| part.ownership = ownership);
        if self.in_flight.is_none() {
            self.sort_parts();
        }
    }

    fn sort_parts(&mut self) {
        self.parts.append(&mut self.set_aside);
        self.parts.retain(|part| part.ownership != Ownership::Revoked);
        let suspended = self.parts.extract_if(.., |part| part.ownership == Ownership::Suspended);
        self.set_aside.extend(suspended);
    }

    fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.bytes).sum()
    }

    pub fn aborted(&mut self, why: &str, context: &mut Context) {
        if let Some(sent_at) = self.in_flight.take() {
            self.limit.ended(0, context.now - sent_at, context.now);
        }
        self.sort_parts();
        self.aborts += 1;
        self.pause = ((10 * MILLISECOND) << self.aborts.min(8)).min(2 * SECOND);
        self.pace.mark(context.now);
        self.blame(why);
        context.counters.commits.aborts += 1;
    }

    /// Returns whether the transaction may be sent again. It can't be cut in two, so otherwise its
    /// tasks must be restored, and do the work again in smaller batches.
    pub fn timed_out(&mut self, why: &str, broker_failed: bool, context: &mut Context) -> bool {
        let bytes = self.bytes();
        self.timeouts += 1;
        self.aborted(why, context);
        let excused = bytes <= SMALL_BYTES || broker_failed && self.timeouts == 1;
        if !excused {
            self.limit.timed_out(bytes, context.now);
        }
        excused
    }

    /// Learns what the sinks refuse, so that the transaction goes again without it. A refusal by
    /// any other topic affects every pattern.
    pub fn refused(
        &mut self,
        refusals: &[TopicRefusal],
        context: &mut Context,
    ) -> Result<(), Fault> {
        let mut all_learnt = true;
        for refusal @ TopicRefusal { topic, why, .. } in refusals {
            let (config, internal) = (&context.shared.config, &context.shared.topics);
            if [&config.dead_letter_topic, &internal.shuffle, &internal.changelog].contains(&topic)
            {
                return Err(Fault(why.clone()));
            }
            let largest = self.parts.iter().map(|part| part.outputs.largest_for(topic)).max();
            all_learnt &= context.sinks.learn(refusal, largest.unwrap_or(0), context.now);
            context.shared.findings().refusing_sinks.insert(topic.clone());
            context.warn("a sink refused a match", topic, why);
        }
        self.aborted(refusals.first().map_or("", |first| &first.why), context);
        self.pause = if all_learnt { 0 } else { SETTINGS_PAUSE };
        Ok(())
    }

    pub fn committed(&mut self, context: &mut Context) {
        let (now, counters) = (context.now, &mut context.counters);
        if let Some(sent_at) = self.in_flight.take() {
            counters.commits.time.observe(now - sent_at);
            self.limit.ended(self.bytes().max(1), now - sent_at, now);
        }
        if self.stall(now).is_some() {
            tracing::info!("committing again");
        }
        (self.aborts, self.timeouts, self.uncommitted) = (0, 0, None);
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
        self.sort_parts();
    }
}
