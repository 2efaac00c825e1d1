//! What the tasks of one worker share while they run one release.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::event::{Micros, Text};
use crate::format::{Decoder, Encoder};
use crate::runtime::log::TopicInfo;
use crate::runtime::metrics::collector::Tally;
use crate::runtime::pace::Throttle;
use crate::runtime::service::Shared;
use crate::runtime::versions::deployment::Release;

/// Kafka's default limit, for a topic whose own isn't known.
const USUAL_RECORD_BYTES: usize = 1_000_000;

pub struct Context {
    pub shared: Arc<Shared>,
    pub release: Arc<Release>,
    pub known_topics: Arc<BTreeMap<Text, TopicInfo>>,
    pub now: Micros,
    /// By stream, for those that are read from topics.
    pub decoders: Vec<Option<Decoder>>,
    /// By outlet, made when first used.
    pub encoders: Vec<Option<Encoder>>,
    pub tally: Tally,
    pub throttle: Throttle,
}

impl Context {
    pub fn new(shared: Arc<Shared>, release: Arc<Release>, now: Micros) -> Self {
        let mut context = Self {
            shared,
            release: release.clone(),
            known_topics: Arc::default(),
            now,
            decoders: Vec::new(),
            encoders: Vec::new(),
            tally: Tally::default(),
            throttle: Throttle::default(),
        };
        context.switch(release);
        context
    }

    pub fn switch(&mut self, release: Arc<Release>) {
        self.decoders = release.plan.streams.iter().map(|_| None).collect();
        for id in release.wiring.topics.values().flatten() {
            let stream = &release.plan.streams[id.index()];
            let schemas = self.shared.schemas.clone();
            self.decoders[id.index()] =
                Some(Decoder::new(&stream.definition, *id, &stream.projection, schemas));
        }
        self.encoders = release.wiring.outlets.iter().map(|_| None).collect();
        self.tally.switch(&release);
        self.release = release;
    }

    /// How many bytes of key, value and headers fit in one record of the topic.
    pub fn room_in(&self, topic: &str) -> usize {
        const FRAMING: usize = 512;
        let known = self.known_topics.get(topic).map(|topic| topic.max_record_bytes);
        known.unwrap_or(USUAL_RECORD_BYTES).saturating_sub(FRAMING)
    }

    pub fn warn(&mut self, kind: &'static str, subject: &str, text: &str) {
        self.throttle.warn(kind, subject, self.now, text);
    }
}
