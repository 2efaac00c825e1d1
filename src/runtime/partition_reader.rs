//! Reads a range of one partition's offsets, outside any consumer group.
//!
//! The controller's followers, `replay --config` and the API all read through this.

use std::ops::{ControlFlow, Range};

use super::log::{Fetch, Fetched, LogError};
use crate::event::Text;
use crate::format::{Headers, Record};

/// Gives out each record of its range in order, and never moves past one that was not taken.
pub struct PartitionReader {
    topic: Text,
    partition: i32,
    unread: Range<i64>,
    fetching: bool,
}

impl PartitionReader {
    /// A range that ends at `i64::MAX` follows the partition for ever.
    pub fn new(topic: &str, partition: i32, offsets: Range<i64>) -> Self {
        Self { topic: topic.into(), partition, unread: offsets, fetching: false }
    }

    pub fn topic(&self) -> &str {
        &self.topic
    }

    pub fn partition(&self) -> i32 {
        self.partition
    }

    /// The next offset to read. It also moves past transaction markers.
    pub fn position(&self) -> i64 {
        self.unread.start
    }

    pub fn is_done(&self) -> bool {
        self.unread.is_empty()
    }

    /// Ends the range at the present position.
    pub fn skip_rest(&mut self) {
        self.unread.end = self.unread.start;
    }

    /// Begins to fetch, unless it has. The first [`PartitionReader::read`] does so too.
    pub fn start(&mut self, log: &mut impl Fetch) -> Result<(), LogError> {
        if !self.fetching {
            log.start(&self.topic, self.partition, Some(self.unread.start))?;
            self.fetching = true;
        }
        Ok(())
    }

    /// Gives `take` up to `most` records that have arrived, and returns whether there were any. If
    /// `take` breaks, its error is returned, and the next call begins with the same record.
    pub fn read<F: Fetch>(
        &mut self,
        log: &mut F,
        most: usize,
        mut take: impl FnMut(&F::Record) -> ControlFlow<LogError>,
    ) -> Result<bool, LogError> {
        self.start(log)?;
        let batch = log.take(&self.topic, self.partition, most)?;
        let end = self.unread.end;
        for record in batch.records.iter().take_while(|record| record.offset() < end) {
            if let ControlFlow::Break(error) = take(record) {
                (self.unread.start, self.fetching) = (record.offset(), false);
                return Err(error);
            }
        }
        self.unread.start = self.unread.start.max(batch.position.min(end));
        Ok(!batch.records.is_empty())
    }
}

/// A fetched record as the decoders take it. A tombstone's value is empty.
#[inline]
pub fn for_decoding(fetched: &impl Fetched, partition: i32) -> Record<'_> {
    Record {
        key: fetched.key(),
        value: fetched.value().unwrap_or_default(),
        headers: fetched,
        timestamp: fetched.timestamp(),
        partition,
        offset: fetched.offset(),
    }
}

impl<R: Fetched> Headers for R {
    fn last(&self, name: &str) -> Option<&[u8]> {
        self.headers().filter(|(known, _)| *known == name.as_bytes()).last()?.1
    }
}
