//! What the tasks of one worker share while they run one deployment.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::sink_rules::SinkRules;
use crate::engine::Mismatch;
use crate::event::{Micros, Ring, Text};
use crate::format::{Decoder, Encoder};
use crate::runtime::log::TopicInfo;
use crate::runtime::metrics::counters::Counters;
use crate::runtime::pace::Throttle;
use crate::runtime::shared::SharedState;
use crate::runtime::versions::deployment::Deployment;

pub struct Context {
    pub shared: Arc<SharedState>,
    pub deployment: Arc<Deployment>,
    pub known_topics: Arc<BTreeMap<Text, TopicInfo>>,
    pub ring: Ring,
    pub now: Micros,
    /// The size at which the worker's batch is full.
    pub batch_bytes: usize,
    pub sinks: SinkRules,
    /// By stream, for those that are read from topics.
    pub decoders: Vec<Option<Decoder>>,
    /// By outlet, made when first used.
    pub encoders: Vec<Option<Encoder>>,
    pub counters: Counters,
    pub throttle: Throttle,
}

impl Context {
    pub fn new(shared: Arc<SharedState>, deployment: Arc<Deployment>, now: Micros) -> Self {
        let mut context = Self {
            batch_bytes: shared.config.batch_bytes,
            sinks: SinkRules::default(),
            ring: Ring::new(shared.config.tasks),
            shared,
            deployment: deployment.clone(),
            known_topics: Arc::default(),
            now,
            decoders: Vec::new(),
            encoders: Vec::new(),
            counters: Counters::default(),
            throttle: Throttle::default(),
        };
        context.switch(deployment);
        context
    }

    pub fn switch(&mut self, deployment: Arc<Deployment>) {
        self.decoders = deployment.plan.streams.iter().map(|_| None).collect();
        for id in deployment.wiring.topics.values().flatten() {
            let stream = &deployment.plan.streams[id.index()];
            let schemas = self.shared.schemas.clone();
            self.decoders[id.index()] = Some(
                Decoder::new(&stream.definition, *id, &stream.projection, schemas)
                    .watching(&stream.census, &stream.projection),
            );
        }
        self.encoders = deployment.wiring.outlets.iter().map(|_| None).collect();
        self.counters.switch(&deployment);
        self.deployment = deployment;
    }

    pub fn log_mismatch(&mut self, mismatch: &Mismatch) {
        let Mismatch { pattern, kind, field, message, .. } = mismatch;
        let patterns = &self.deployment.plan.patterns;
        // With thousands of patterns on one field, a line for each would be a flood.
        let subject = if patterns.len() > 100 { "" } else { &**message };
        if self.throttle.admit(kind.name(), subject, self.now).is_some() {
            let (pattern, field) = (patterns[*pattern].name().as_str(), field.as_str());
            tracing::warn!(pattern, kind = kind.name(), field, "{message}");
        }
    }

    pub fn warn(&mut self, kind: &'static str, subject: &str, text: &str) {
        self.throttle.warn(kind, subject, self.now, text);
    }
}
