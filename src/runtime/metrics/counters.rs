//! Counts what a worker does.

use std::collections::BTreeMap;

use super::status::{CommitStatus, PatternStatus, StreamStatus};
use crate::engine::Engine;
use crate::event::Text;
use crate::runtime::versions::deployment::Deployment;

/// A worker's counters. Those that its engines keep are added when it is gathered.
#[derive(Default)]
pub struct Counters {
    /// By stream, since they were last moved to `streams`.
    pub read: Vec<Read>,
    pub commits: CommitStatus,
    names: Vec<Text>,
    streams: BTreeMap<Text, StreamStatus>,
    patterns: BTreeMap<Text, PatternStatus>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Read {
    pub events: u64,
    pub bytes: u64,
    pub late: u64,
    pub tombstones: u64,
    pub shuffled: u64,
}

impl Counters {
    pub fn pattern(&mut self, name: &Text) -> &mut PatternStatus {
        self.patterns.entry(name.clone()).or_default()
    }

    pub fn dead_letter(&mut self, stream: &str, reason: &'static str) {
        let stream = self.streams.entry(stream.into()).or_default();
        *stream.dead_letters.entry(Text::const_new(reason)).or_default() += 1;
    }

    pub fn switch(&mut self, deployment: &Deployment) {
        self.name_streams();
        let streams = deployment.plan.streams.iter();
        self.names = streams.map(|stream| stream.definition.name.clone()).collect();
        self.read = vec![Read::default(); self.names.len()];
        self.patterns.retain(|name, _| {
            deployment.plan.pattern_id(name).is_some() || deployment.stopped.contains_key(name)
        });
    }

    pub fn patterns(&self) -> &BTreeMap<Text, PatternStatus> {
        &self.patterns
    }

    pub fn streams(&mut self) -> &BTreeMap<Text, StreamStatus> {
        self.name_streams();
        &self.streams
    }

    fn name_streams(&mut self) {
        for (name, read) in self.names.iter().zip(&mut self.read) {
            if *read != Read::default() {
                let Read { events, bytes, late, tombstones, shuffled } = std::mem::take(read);
                let more = StreamStatus {
                    events,
                    bytes,
                    late,
                    tombstones,
                    shuffled,
                    ..Default::default()
                };
                self.streams.entry(name.clone()).or_default().merge(&more);
            }
        }
    }

    pub fn take_mismatches(&mut self, engine: &Engine, deployment: &Deployment) {
        for mismatch in engine.take_mismatches() {
            let name = deployment.plan.patterns[mismatch.pattern].name();
            self.pattern(name).add_mismatch(&(&mismatch).into());
        }
    }

    /// Keeps the counts of an engine that is about to be dropped or replanned.
    pub fn bank(&mut self, engine: &Engine, deployment: &Deployment) {
        self.take_mismatches(engine, deployment);
        self.transfer(engine, deployment, u64::wrapping_add);
    }

    /// Takes back the counts that an engine kept through a replan.
    pub fn unbank(&mut self, engine: &Engine, deployment: &Deployment) {
        self.transfer(engine, deployment, u64::saturating_sub);
    }

    fn transfer(&mut self, engine: &Engine, deployment: &Deployment, apply: fn(u64, u64) -> u64) {
        for id in &deployment.wiring.read {
            let stream = self.streams.entry(deployment.stream(*id).name.clone()).or_default();
            stream.keyless = apply(stream.keyless, engine.keyless(*id));
        }
        for (id, pattern) in deployment.plan.patterns.iter().enumerate() {
            let counts = engine.counts(id);
            if counts.steps > 0 || counts.suppressed > 0 || counts.mismatches > 0 {
                let pattern = self.pattern(&pattern.definition.pattern.name);
                pattern.steps = apply(pattern.steps, counts.steps);
                pattern.suppressed = apply(pattern.suppressed, counts.suppressed);
                pattern.mismatches = apply(pattern.mismatches, counts.mismatches);
            }
        }
    }
}
