//! What each sink takes, so that a match which it would refuse never fails a transaction twice.
//!
//! Most of it is known beforehand from the topic's settings. The rest is learnt from refusals: the
//! first only has the settings read again, and each further one makes the rule stricter.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;

use crate::event::{MILLISECOND, Micros, SECOND, Text};
use crate::format::Reason;
use crate::runtime::log::{Objection, TopicInfo, TopicRefusal};
use crate::runtime::records::{Header, Outgoing};

/// Kafka's default limit, for a topic whose own isn't known.
const USUAL_RECORD_BYTES: usize = 1_000_000;
const FRAMING_BYTES: usize = 512;
/// After this a sink is tried again, at the cost of an aborted transaction if it still refuses.
const LEARNT_FOR: Micros = 15 * SECOND;
/// How far inside a sink's range of timestamps to stay: a record ages until it is committed, and
/// the broker's clock may differ from ours.
const AGE_MARGIN: Micros = 30 * SECOND;
const AHEAD_MARGIN: Micros = 5 * SECOND;
/// The log makes its batches smaller at each of these. After them, one record is too large alone.
const REFUSALS_OF_BATCHES: u32 = 4;

#[derive(Default)]
pub struct SinkRules {
    pub topics: Arc<BTreeMap<Text, TopicInfo>>,
    /// The sinks that don't exist and can't be made, with the cause.
    pub broken: Arc<BTreeMap<Text, String>>,
    learnt: AHashMap<Text, Learnt>,
}

#[derive(Default)]
struct Learnt {
    at: Micros,
    refusals: AHashMap<Objection, u32>,
    without_timestamps: bool,
    needs_key: bool,
    room: Option<usize>,
    /// Why it takes nothing.
    closed: Option<String>,
}

impl SinkRules {
    /// Whether a record that passed [`Self::fit`] a moment ago might not pass now.
    pub fn are_changing(&self) -> bool {
        !self.learnt.is_empty() || !self.broken.is_empty()
    }

    pub fn forget_old(&mut self, now: Micros) {
        self.learnt.retain(|_, learnt| (0..LEARNT_FOR).contains(&(now - learnt.at)));
    }

    /// `largest` is the size of the largest record that was sent to the topic. Returns whether the
    /// refusal changed a rule.
    pub fn learn(&mut self, refusal: &TopicRefusal, largest: usize, now: Micros) -> bool {
        let learnt = self.learnt.entry(refusal.topic.clone()).or_default();
        let count = learnt.refusals.entry(refusal.objection).or_default();
        (learnt.at, *count) = (now, *count + 1);
        match (refusal.objection, *count) {
            (Objection::Timestamp | Objection::Invalid, 1) => return false,
            (Objection::Size, ..=REFUSALS_OF_BATCHES) => return false,
            (Objection::Timestamp, 2) => learnt.without_timestamps = true,
            (Objection::Invalid, 2) => learnt.needs_key = true,
            (Objection::Size, _) => learnt.room = Some(largest * 3 / 4),
            _ => learnt.closed = Some(refusal.why.clone()),
        }
        true
    }

    /// How many bytes of key, value and headers fit in one record of the topic.
    pub fn room_in(&self, topic: &str) -> usize {
        room(self.topics.get(topic))
    }

    pub fn is_compacted(&self, topic: &str) -> bool {
        self.topics.get(topic).is_some_and(|topic| topic.compacted)
    }

    /// Gives a match the nearest timestamp that its sink takes, or says why the sink
    /// would refuse it.
    #[inline]
    pub fn fit(
        &self,
        record: &mut Outgoing,
        headers: &[Header],
        now: Micros,
    ) -> Result<(), (Reason, String)> {
        let (topic, learnt) = (self.topics.get(record.topic), self.learnt.get(record.topic));
        if let Some(why) =
            self.broken.get(record.topic).or(learnt.and_then(|it| it.closed.as_ref()))
        {
            return Err((Reason::Unwritable, why.clone()));
        }
        let needs_key =
            topic.is_some_and(|it| it.compacted) || learnt.is_some_and(|it| it.needs_key);
        if needs_key && record.key.is_none() {
            let why = "it has no key, which a compacted topic needs: add PARTITION BY, or write to \
                       a topic with `cleanup.policy=delete`";
            return Err((Reason::Unwritable, why.into()));
        }
        let room = room(topic).min(learnt.and_then(|it| it.room).unwrap_or(usize::MAX));
        let bytes = record.bytes(headers);
        if bytes > room {
            let why = format!(
                "it takes {bytes} bytes and the topic has room for {room}: SELECT less, or raise the \
                 topic's max.message.bytes and the producer's message.max.bytes"
            );
            return Err((Reason::TooLarge, why));
        }
        let time = record.timestamp.filter(|_| learnt.is_none_or(|it| !it.without_timestamps));
        // Kafka has no timestamp before the epoch, and takes 0 to mean now.
        record.timestamp = time.map(|time| nearest(time, topic, now).max(MILLISECOND));
        Ok(())
    }
}

fn room(topic: Option<&TopicInfo>) -> usize {
    topic.map_or(USUAL_RECORD_BYTES, |topic| topic.max_record_bytes).saturating_sub(FRAMING_BYTES)
}

fn nearest(time: Micros, topic: Option<&TopicInfo>, now: Micros) -> Micros {
    let inside = |most: Micros, margin: Micros| most - margin.min(most / 2);
    let oldest =
        topic.and_then(|it| it.max_age).map(|age| now.saturating_sub(inside(age, AGE_MARGIN)));
    let newest = topic
        .and_then(|it| it.max_ahead)
        .map(|ahead| now.saturating_add(inside(ahead, AHEAD_MARGIN)));
    time.max(oldest.unwrap_or(time)).min(newest.unwrap_or(Micros::MAX))
}
