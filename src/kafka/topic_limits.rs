//! What the controller has learnt of the topics that are written, for the producers to heed.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::event::{Micros, Rfc3339, Spelled};

pub struct TopicLimits {
    batch_bytes: AtomicUsize,
    /// Rises whenever what a producer knows of its topics is out of date.
    epoch: AtomicUsize,
    /// Whether each topic was there when last looked for.
    present: Mutex<HashMap<String, bool>>,
    /// Of the topics that delete by a record's own timestamp, until each has been warned of.
    retention: Mutex<HashMap<String, Micros>>,
}

impl TopicLimits {
    pub fn new(batch_bytes: usize) -> Self {
        Self {
            batch_bytes: batch_bytes.into(),
            epoch: 0.into(),
            present: Mutex::default(),
            retention: Mutex::default(),
        }
    }

    pub fn learn(&self, topic: &str, batch_bytes: usize, retention: Option<Micros>) {
        self.note_presence(topic, true);
        self.lower_batch_bytes(batch_bytes);
        let mut known = self.retention.lock().unwrap_or_else(PoisonError::into_inner);
        known.extend(retention.map(|retention| (topic.into(), retention)));
    }

    pub fn note_presence(&self, topic: &str, present: bool) {
        let mut known = self.present.lock().unwrap_or_else(PoisonError::into_inner);
        if known.insert(topic.into(), present) == Some(true) && !present {
            self.epoch.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// One of the topics that is known to be gone.
    pub fn missing<'a>(&self, topics: &'a BTreeSet<String>) -> Option<&'a String> {
        let known = self.present.lock().unwrap_or_else(PoisonError::into_inner);
        topics.iter().find(|topic| known.get(*topic) == Some(&false))
    }

    pub fn lower_batch_bytes(&self, bytes: usize) {
        if self.batch_bytes.fetch_min(bytes, Ordering::Relaxed) > bytes {
            self.epoch.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub fn epoch(&self) -> usize {
        self.epoch.load(Ordering::Relaxed)
    }

    /// The largest batch that every topic accepts.
    pub fn batch_bytes(&self) -> usize {
        self.batch_bytes.load(Ordering::Relaxed)
    }

    /// Records with an earlier timestamp may be deleted as soon as they are written.
    pub fn kept_from(&self, topic: &str) -> Option<Micros> {
        let retention =
            *self.retention.lock().unwrap_or_else(PoisonError::into_inner).get(topic)?;
        Some(jiff::Timestamp::now().as_microsecond().saturating_sub(retention))
    }

    pub fn warn_of_retention(&self, topic: &str, time: Micros) {
        let retention = self.retention.lock().unwrap_or_else(PoisonError::into_inner).remove(topic);
        if let Some(retention) = retention {
            tracing::warn!(
                "topic `{topic}` keeps records for {} by their timestamps, so the broker may delete \
                 a match from {} within minutes; for a backfill, raise its `retention.ms` or set \
                 its `message.timestamp.type` to LogAppendTime",
                Spelled(retention),
                Rfc3339(time),
            );
        }
    }
}
