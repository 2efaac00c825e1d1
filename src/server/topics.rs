//! How the server reads topics: for tails, samples, dry runs and `why`.

use std::ops::Range;
use std::time::Duration;

use crate::event::Micros;
use crate::format::{Headers, Record};

/// Reads committed records without a consumer group. Calls block, so the server makes them on
/// threads of its own. Errors are in words for the user.
pub trait Topics: Send + Sync {
    /// The offsets that each partition holds, by partition. Empty if there is no such topic.
    fn offsets(&self, topic: &str) -> Result<Vec<Range<i64>>, String>;

    /// For each partition, the first offset whose timestamp is `time` or later, if there is one.
    fn offsets_at(&self, topic: &str, time: Micros) -> Result<Vec<Option<i64>>, String>;

    /// Opens a reader at these places.
    fn read(&self, from: &[Place]) -> Result<Box<dyn TopicReader>, String>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}

pub trait TopicReader {
    /// The next record, or None if none came within `wait`.
    fn next(&mut self, wait: Duration) -> Result<Option<TopicRecord>, String>;

    /// The next offset to be read in a partition, which also moves past transaction markers.
    /// None while it is not known.
    fn position(&self, topic: &str, partition: i32) -> Option<i64>;
}

#[derive(Clone, Debug)]
pub struct TopicRecord {
    pub place: Place,
    pub timestamp: Option<Micros>,
    pub key: Option<Vec<u8>>,
    /// None for a tombstone.
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Vec<u8>)>,
}

impl TopicRecord {
    /// None for a tombstone.
    pub fn for_decoding(&self) -> Option<Record<'_>> {
        Some(Record {
            key: self.key.as_deref(),
            value: self.value.as_deref()?,
            headers: self,
            timestamp: self.timestamp,
            partition: self.place.partition,
            offset: self.place.offset,
        })
    }
}

impl Headers for TopicRecord {
    fn last(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rev().find(|(known, _)| known == name).map(|(_, value)| &value[..])
    }
}
