//! What the controller has learnt of the topics that are written, for the producers to heed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::event::{Micros, Rfc3339, Spelled};

pub struct TopicLimits {
    batch_bytes: AtomicUsize,
    /// Of the topics that delete by a record's own timestamp, until each has been warned of.
    retention: Mutex<HashMap<String, Micros>>,
}

impl TopicLimits {
    pub fn new(batch_bytes: usize) -> Self {
        Self { batch_bytes: batch_bytes.into(), retention: Mutex::default() }
    }

    pub fn learn(&self, topic: &str, batch_bytes: usize, retention: Option<Micros>) {
        self.batch_bytes.fetch_min(batch_bytes, Ordering::Relaxed);
        let mut known = self.retention.lock().unwrap_or_else(PoisonError::into_inner);
        known.extend(retention.map(|retention| (topic.into(), retention)));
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
