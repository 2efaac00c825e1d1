//! Records on their way to the log, packed so that adding one allocates nothing.

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::event::{Corrupt, Micros, Text};

/// Internal records are cut to about this size, far below the broker's usual limit.
pub const PIECE_BYTES: usize = 480 << 10;

#[derive(Clone, Debug, Default)]
pub struct Records {
    bytes: Vec<u8>,
    /// A topic stands here once for each stretch of its records.
    topics: Vec<Text>,
    entries: Vec<Entry>,
    headers: Vec<(Range<usize>, Option<Range<usize>>)>,
}

#[derive(Clone, Debug)]
struct Entry {
    topic: usize,
    partition: Option<i32>,
    timestamp: Option<Micros>,
    key: Option<Range<usize>>,
    value: Option<Range<usize>>,
    headers: Range<usize>,
}

/// A record without its headers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outgoing<'a> {
    pub topic: &'a str,
    /// None places it as the Java client would: by murmur2 of the key, or anywhere without one.
    pub partition: Option<i32>,
    /// None for the time of sending. Otherwise at least a millisecond after the epoch.
    pub timestamp: Option<Micros>,
    pub key: Option<&'a [u8]>,
    /// None for a tombstone.
    pub value: Option<&'a [u8]>,
}

/// A header's name and value.
pub type Header<'a> = (&'a [u8], Option<&'a [u8]>);

impl Outgoing<'_> {
    /// The size of its key and value, with these headers.
    pub fn bytes(&self, headers: &[Header]) -> usize {
        const LENGTHS: usize = 6;
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let headers = headers.iter().map(|(name, value)| name.len() + length(*value) + LENGTHS);
        length(self.key) + length(self.value) + headers.sum::<usize>()
    }
}

impl Records {
    pub fn push<'a>(&mut self, record: Outgoing, headers: impl IntoIterator<Item = Header<'a>>) {
        let first_header = self.headers.len();
        for (name, value) in headers {
            let header = (self.keep(name), value.map(|value| self.keep(value)));
            self.headers.push(header);
        }
        if self.topics.last().is_none_or(|last| last != record.topic) {
            self.topics.push(record.topic.into());
        }
        let entry = Entry {
            topic: self.topics.len() - 1,
            partition: record.partition,
            timestamp: record.timestamp,
            key: record.key.map(|key| self.keep(key)),
            value: record.value.map(|value| self.keep(value)),
            headers: first_header..self.headers.len(),
        };
        self.entries.push(entry);
    }

    /// Adds a record of an internal topic.
    pub fn push_to(&mut self, topic: &str, partition: u32, key: &[u8], value: Option<&[u8]>) {
        let partition = Some(partition as i32);
        self.push(Outgoing { topic, partition, timestamp: None, key: Some(key), value }, []);
    }

    fn keep(&mut self, bytes: &[u8]) -> Range<usize> {
        self.bytes.extend_from_slice(bytes);
        self.bytes.len() - bytes.len()..self.bytes.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Outgoing<'_>, impl Iterator<Item = Header<'_>>)> {
        let at = move |range: &Range<usize>| &self.bytes[range.clone()];
        self.entries.iter().map(move |entry| {
            let record = Outgoing {
                topic: &self.topics[entry.topic],
                partition: entry.partition,
                timestamp: entry.timestamp,
                key: entry.key.as_ref().map(at),
                value: entry.value.as_ref().map(at),
            };
            let headers = self.headers[entry.headers.clone()].iter();
            (record, headers.map(move |(name, value)| (at(name), value.as_ref().map(at))))
        })
    }

    /// The size of the largest record for the topic, as [`Outgoing::bytes`] counts it.
    pub fn largest_for(&self, topic: &str) -> usize {
        let own = self.iter().filter(|(record, _)| record.topic == topic);
        own.map(|(record, headers)| record.bytes(&headers.collect::<Vec<_>>())).max().unwrap_or(0)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// With what each takes beside its key, value and headers.
    pub fn bytes(&self) -> usize {
        const OVERHEAD: usize = 16;
        self.bytes.len() + OVERHEAD * self.entries.len()
    }
}

/// Appends `value` in postcard, as internal records hold their structures.
pub fn append(bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("plain data always serialises into a vector")
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Corrupt> {
    postcard::from_bytes(bytes).map_err(|_| Corrupt("a task's record can't be read"))
}
