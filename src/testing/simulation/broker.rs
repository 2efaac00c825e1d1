//! A model of Kafka's log: transactions, the last stable offset, compaction and retention.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::group::Group;
use crate::event::{Micros, SECOND, Text, java_partition};
use crate::runtime::records::Header;
use crate::runtime::{Fetched, Objection, Outgoing, Seek, TopicInfo};

/// Longer than the group's session, so that a former owner can still commit.
const TRANSACTION_TIMEOUT: Micros = 3 * SECOND / 2;
pub const MAX_RECORD_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Stored {
    pub partition: i32,
    pub offset: i64,
    pub timestamp: Micros,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    transaction: Option<usize>,
}

impl Fetched for Rc<Stored> {
    fn offset(&self) -> i64 {
        self.offset
    }

    fn key(&self) -> Option<&[u8]> {
        self.key.as_deref()
    }

    fn value(&self) -> Option<&[u8]> {
        self.value.as_deref()
    }

    fn timestamp(&self) -> Option<Micros> {
        Some(self.timestamp)
    }

    fn headers(&self) -> impl Iterator<Item = Header<'_>> {
        self.headers.iter().map(|(name, value)| (&name[..], value.as_deref()))
    }
}

#[derive(Default)]
pub struct Partition {
    pub start: i64,
    /// The high watermark. A marker takes an offset, and has no record.
    pub end: i64,
    pub records: Vec<Rc<Stored>>,
    /// The open transactions, each with its first offset here.
    open: Vec<(usize, i64)>,
    /// Nothing can be fetched from it before this time.
    pub slow_until: Micros,
}

impl Partition {
    pub fn last_stable_offset(&self) -> i64 {
        self.open.iter().map(|(_, first)| *first).min().unwrap_or(self.end)
    }

    pub fn delete_below(&mut self, offset: i64) {
        self.records.retain(|record| record.offset >= offset);
        self.start = self.start.max(offset);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open { since: Micros },
    Committed,
    Aborted,
}

/// The safeguards that a test may take out, to show that the simulation then fails.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Sabotage {
    #[default]
    None,
    /// Offsets are accepted from anyone.
    NoFence,
    /// A restore reads to the last stable offset, and waits for nothing.
    NoTrueEnd,
    /// Instances see nothing of each other, so the format gate opens at once.
    EarlyGate,
    /// A task that was lost always counts as untouched.
    AlwaysUntouched,
}

/// What a topic refuses.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    pub compacted: bool,
    pub max_age: Option<Micros>,
    pub max_ahead: Option<Micros>,
    /// The client may neither write it nor create it.
    pub denied: bool,
    /// The client may not read these settings.
    pub hidden: bool,
}

pub struct Broker {
    pub now: Micros,
    pub random: fastrand::Rng,
    /// Whether clients meet delays, short batches, aborts and failed producers.
    pub stormy: bool,
    pub reachable: bool,
    pub sabotage: Sabotage,
    pub topics: BTreeMap<Text, Vec<Partition>>,
    pub group: Group,
    pub rules: BTreeMap<Text, Rules>,
    /// The bytes a second that commits may write, and how many they may write now.
    pub quota: Option<(i64, i64)>,
    /// The size of the largest transaction that was handed over, and how many have timed out.
    pub largest_commit: usize,
    pub timeouts: u32,
    /// When a worker last began or ended a commit.
    pub last_commit: Micros,
    transactions: Vec<State>,
    open: Vec<usize>,
}

impl Broker {
    pub fn new(seed: u64, now: Micros) -> Self {
        Self {
            now,
            random: fastrand::Rng::with_seed(seed),
            stormy: false,
            reachable: true,
            sabotage: Sabotage::None,
            topics: BTreeMap::new(),
            group: Group::default(),
            rules: BTreeMap::new(),
            quota: None,
            largest_commit: 0,
            timeouts: 0,
            last_commit: now,
            transactions: Vec::new(),
            open: Vec::new(),
        }
    }

    /// In a storm, true once in `times`.
    pub fn mishap(&mut self, times: u32) -> bool {
        self.stormy && self.random.u32(..times) == 0
    }

    /// Creates the topic, or adds partitions to it.
    pub fn create(&mut self, topic: &str, partitions: u32) {
        let topic = self.topics.entry(topic.into()).or_default();
        topic.resize_with(topic.len().max(partitions as usize), Partition::default);
    }

    pub fn partition(&mut self, topic: &str, partition: i32) -> &mut Partition {
        &mut self.topics.get_mut(topic).expect("no such topic")[partition as usize]
    }

    pub fn describe(&self, topic: &str) -> Option<TopicInfo> {
        let rules =
            self.rules.get(topic).filter(|rules| !rules.hidden).copied().unwrap_or_default();
        let Rules { compacted, max_age, max_ahead, .. } = rules;
        let partitions = self.topics.get(topic)?.len() as u32;
        Some(TopicInfo {
            partitions,
            max_record_bytes: MAX_RECORD_BYTES,
            compacted,
            max_age,
            max_ahead,
        })
    }

    pub fn objection_to(&self, record: &Outgoing) -> Option<Objection> {
        let rules = self.rules.get(record.topic)?;
        let ahead = record.timestamp.map_or(0, |time| time - self.now);
        let untimely = rules.max_age.is_some_and(|age| -ahead > age)
            || rules.max_ahead.is_some_and(|most| ahead > most);
        match () {
            _ if rules.denied => Some(Objection::Any),
            _ if untimely => Some(Objection::Timestamp),
            _ => (rules.compacted && record.key.is_none()).then_some(Objection::Invalid),
        }
    }

    /// Whether the quota lets a record through now. As on Kafka, the debt is paid afterwards.
    pub fn admits(&mut self, bytes: usize) -> bool {
        let Some((_, allowed)) = &mut self.quota else { return true };
        let admitted = *allowed > 0;
        *allowed -= if admitted { bytes as i64 } else { 0 };
        admitted
    }

    pub fn append<'a>(
        &mut self,
        record: Outgoing,
        headers: impl IntoIterator<Item = Header<'a>>,
        transaction: Option<usize>,
    ) {
        let count = self.topics[record.topic].len() as u32;
        let by_key = || record.key.map_or(0, |key| java_partition(key, count));
        let (number, timestamp) = (record.partition.unwrap_or_else(by_key), self.now);
        let owned = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
        let headers: Vec<_> =
            headers.into_iter().map(|(name, value)| (name.to_vec(), owned(value))).collect();
        let parts = headers.iter().flat_map(|(name, value)| [Some(&name[..]), value.as_deref()]);
        let bytes: usize = parts.chain([record.key, record.value]).flatten().map(<[u8]>::len).sum();
        assert!(bytes <= MAX_RECORD_BYTES || !record.topic.starts_with("app-"), "too large");
        let partition = self.partition(record.topic, number);
        if let Some(id) = transaction.filter(|id| partition.open.iter().all(|(open, _)| open != id))
        {
            partition.open.push((id, partition.end));
        }
        partition.records.push(Rc::new(Stored {
            partition: number,
            offset: partition.end,
            timestamp: record.timestamp.unwrap_or(timestamp),
            key: owned(record.key),
            value: owned(record.value),
            headers,
            transaction,
        }));
        partition.end += 1;
    }

    pub fn begin(&mut self) -> usize {
        self.transactions.push(State::Open { since: self.now });
        self.open.push(self.transactions.len() - 1);
        self.transactions.len() - 1
    }

    pub fn is_open(&self, transaction: usize) -> bool {
        matches!(self.transactions[transaction], State::Open { .. })
    }

    pub fn end(&mut self, transaction: usize, commit: bool) {
        assert!(self.is_open(transaction));
        self.transactions[transaction] = if commit { State::Committed } else { State::Aborted };
        self.open.retain(|open| *open != transaction);
        self.group.settle(transaction, commit);
        for partition in self.topics.values_mut().flatten() {
            partition.end +=
                partition.open.extract_if(.., |(id, _)| *id == transaction).count() as i64;
        }
    }

    pub fn tick(&mut self, now: Micros) {
        if let Some((rate, allowed)) = &mut self.quota {
            *allowed = (*allowed + *rate * (now - self.now) / SECOND).min(*rate);
        }
        self.now = now;
        for transaction in self.open.clone() {
            if matches!(self.transactions[transaction], State::Open { since } if now - since > TRANSACTION_TIMEOUT)
            {
                self.end(transaction, false);
            }
        }
        self.group.expire(now, &mut self.random);
    }

    fn is_visible(&self, record: &Stored) -> bool {
        record.transaction.is_none_or(|id| self.transactions[id] == State::Committed)
    }

    /// Appends up to `most` committed records from `position` on, and returns the next position.
    pub fn fetch(
        &self,
        partition: &Partition,
        position: i64,
        most: usize,
        out: &mut Vec<Rc<Stored>>,
    ) -> i64 {
        let stable = partition.last_stable_offset();
        let first = partition.records.partition_point(|record| record.offset < position);
        for record in partition.records[first..].iter().take_while(|record| record.offset < stable)
        {
            if out.len() == most {
                return record.offset;
            } else if self.is_visible(record) {
                out.push(record.clone());
            }
        }
        stable.max(position)
    }

    pub fn committed(&self, topic: &str) -> Vec<Rc<Stored>> {
        let records = self.topics.get(topic).into_iter().flatten().flat_map(|it| &it.records);
        records.filter(|record| self.is_visible(record)).cloned().collect()
    }

    pub fn offset(&self, topic: &str, partition: i32, seek: Seek) -> i64 {
        let partition = &self.topics[topic][partition as usize];
        match seek {
            Seek::Earliest => partition.start,
            Seek::End => partition.end,
            Seek::Time(time) => {
                let first = partition.records.iter().find(|record| record.timestamp >= time);
                first.map_or(partition.end, |record| record.offset)
            }
        }
    }

    /// Keeps each key's last committed record, up to the last stable record whose key is `bound`.
    /// Stopping there stands for the compaction lag, which keeps what a torn checkpoint overwrote.
    pub fn compact(&mut self, topic: &str, partition: i32, bound: &[u8]) {
        let (source, mut stable) = (&self.topics[topic][partition as usize], Vec::new());
        self.fetch(source, source.start, usize::MAX, &mut stable);
        let last = stable.iter().rev().find(|record| record.key.as_deref() == Some(bound));
        let Some(through) = last.map(|record| record.offset) else { return };
        let cleanable = stable.iter().filter(|record| record.offset <= through);
        let latest: BTreeMap<_, _> = cleanable.map(|record| (&record.key, record.offset)).collect();
        self.partition(topic, partition).records.retain(|record| {
            record.offset > through || latest.get(&record.key) == Some(&record.offset)
        });
    }
}
