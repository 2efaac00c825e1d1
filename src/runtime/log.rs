//! What the runtime needs of Kafka, and no more.
//!
//! A worker runs on a [`Log`], whose calls never wait for the broker. The controller runs on an
//! [`Admin`], whose calls may. Both read partitions through a [`Fetch`].

use std::sync::Arc;

use super::records::Records;
use crate::event::{Micros, Text};

/// Named for the recovery that it needs. The text is for the operator, and names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    /// May pass by itself: say so, and try again.
    #[error("{0}")]
    Retry(String),
    /// The offset being read is no longer in its partition.
    #[error("{0}")]
    OutOfRange(String),
    /// Needs a person: the service stops.
    #[error("{0}")]
    Stop(String),
}

/// A record lent by a [`Fetch`].
pub trait Fetched {
    fn offset(&self) -> i64;
    fn key(&self) -> Option<&[u8]>;
    /// None for a tombstone.
    fn value(&self) -> Option<&[u8]>;
    fn timestamp(&self) -> Option<Micros>;
    fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)>;
}

pub struct Batch<'a, R> {
    pub records: &'a [R],
    /// The next offset to read. It also moves past markers, aborted and compacted stretches.
    pub position: i64,
}

/// Reads committed records from partitions chosen by hand. A partition is paused by not taking
/// from it.
pub trait Fetch {
    type Record: Fetched;

    /// Starts reading, or starts again and forgets what was fetched. None is the earliest offset.
    fn start(&mut self, topic: &str, partition: i32, offset: Option<i64>) -> Result<(), LogError>;

    fn stop(&mut self, topic: &str, partition: i32);

    /// Takes up to `most` records that have already arrived. It never waits.
    fn take(
        &mut self,
        topic: &str,
        partition: i32,
        most: usize,
    ) -> Result<Batch<'_, Self::Record>, LogError>;

    /// Sleeps for at most `longest`, or until records or a [`Notice`] may have arrived since the
    /// last call.
    fn wait(&mut self, longest: Micros);
}

/// A worker's member of the consumer group, which subscribes to the shuffle topic, with its
/// fetcher and its producer.
pub trait Log: Fetch {
    type History: Fetch;

    /// Another client, which can read a partition at another offset than this one. What arrives for
    /// it ends this one's [`Fetch::wait`].
    fn history(&mut self) -> Result<Self::History, LogError>;

    /// Serves the group, and returns the next thing that has happened. It never waits.
    fn notice(&mut self) -> Option<Notice>;

    /// Asks in the background. Exactly one [`Notice::Answer`] follows, with this `ticket`. A slow
    /// question should not hold up the others.
    fn ask(&mut self, ticket: u64, question: Question);

    /// Writes in the background. Exactly one [`Notice::Outcome`] follows, and `commit` isn't called
    /// again before it.
    ///
    /// It is called only right after `notice` returned None. The group's metadata must be captured
    /// inside this call, so that it belongs to the assignment that the worker knows.
    fn commit(&mut self, transaction: Transaction);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// These shuffle partitions are now ours too. Empty if we joined and were given none.
    Assigned(Vec<u32>),
    /// These are to go to other members.
    Revoked(Vec<u32>),
    /// We are out of the group, and so without these. They may come back.
    Lost(Vec<u32>),
    /// One offset for each partition of the question, in order.
    Answer(u64, Result<Vec<i64>, LogError>),
    Outcome(Outcome),
    /// The group or a client is in trouble.
    Trouble(LogError),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// An offset in each partition, fetched from the broker after the question was put.
    Offsets(Vec<(Text, i32)>, Seek),
    /// Where input partitions that were never read begin: where `sequela reset` said, or else as
    /// for `Offsets`.
    Start(Vec<(Text, i32)>, Seek),
    /// Where a restore must read to. First wait until the group has no pending offset for this
    /// task's shuffle partition, and only then fetch [`Seek::End`] of its changelog partition.
    TrueEnd { task: u32, shuffle: Text, changelog: Text },
    /// Waits as `TrueEnd` does. Then 1 if the last commit for this task was surely our own, or else 0.
    Untouched { task: u32 },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Seek {
    #[default]
    Earliest,
    /// The high watermark, which counts open transactions. Not the last stable offset.
    End,
    /// The first record with this timestamp or a later one, or the end if there is none.
    Time(Micros),
}

/// One commit.
///
/// Exactly once, it is one Kafka transaction: `records`, `state`, `offsets`. At least once, it is
/// three steps, each begun when the last is acknowledged: `records`; then `offsets`, which the
/// group refuses from a former member; then `state`. A partition's records keep their order.
#[derive(Clone, Debug, Default)]
pub struct Transaction {
    /// Outputs, dead letters and shuffle records.
    pub records: Vec<Arc<Records>>,
    /// Changelog records.
    pub state: Vec<Arc<Records>>,
    /// Topic, partition and next offset, for the group. It holds the shuffle offset of every task
    /// in the transaction, and is never empty: that is the fence.
    pub offsets: Vec<(Text, i32, i64)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Committed,
    /// Known not to have committed, and already aborted. The worker sends it again, for the tasks
    /// that it still owns.
    Aborted(String),
    /// The same, for taking longer than a transaction may while the cluster was within reach.
    TimedOut {
        why: String,
        /// Whether a broker's connection failed meanwhile, so that the size may not be the cause.
        broker_failed: bool,
    },
    /// The same, because these topics won't take some of its records.
    Refused(Vec<TopicRefusal>),
    /// The producer was fenced, or the result is unknown. The log makes a new producer before the
    /// next commit, and the worker restores all its tasks.
    Fatal(String),
    /// Needs a person, as a missing ACL does: the service stops.
    Stop(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicRefusal {
    pub topic: Text,
    pub objection: Objection,
    /// For the operator.
    pub why: String,
}

/// What a topic has against a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Objection {
    Timestamp,
    /// Such as one without a key in a compacted topic.
    Invalid,
    /// The record or its batch is too large.
    Size,
    /// It would refuse any record, as for a missing ACL.
    Any,
}

/// The controller's client: topics, and writes outside any transaction.
pub trait Admin: Fetch {
    /// What the broker now knows of each topic: None for one that doesn't exist. Creates nothing.
    fn describe(&mut self, topics: &[Text]) -> Result<Vec<Option<TopicInfo>>, LogError>;

    /// Creates the topic if it is missing. If it exists, checks it against `purpose`, and fails
    /// with [`LogError::Stop`] if it could lose records. The caller checks the partition count.
    fn ensure(&mut self, topic: &str, purpose: Purpose) -> Result<TopicInfo, LogError>;

    fn offsets(&mut self, partitions: &[(Text, i32)], seek: Seek) -> Result<Vec<i64>, LogError>;

    /// The client ids of the group's members.
    fn members(&mut self, group: &str) -> Result<Vec<String>, LogError>;

    /// Writes the records in order, and returns when all are acknowledged.
    fn append(&mut self, records: &Records) -> Result<(), LogError>;

    /// Deletes the records below these offsets, given by partition.
    fn purge(&mut self, topic: &str, below: &[(i32, i64)]) -> Result<(), LogError>;
}

/// Only `ensure` need know more than the partitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TopicInfo {
    pub partitions: u32,
    /// The largest record that both the topic and the producer accept.
    pub max_record_bytes: usize,
    pub compacted: bool,
    /// How far before and after the broker's clock a record's timestamp may be.
    pub max_age: Option<Micros>,
    pub max_ahead: Option<Micros>,
}

/// What a topic is for, which decides its settings. No internal record is above 600 KiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Matches or dead letters. The broker's defaults apply.
    Output,
    /// Not compacted, and no retention by time or size. It is purged.
    Shuffle { tasks: u32 },
    /// Compacted, and never deleted by time. Created with `min.compaction.lag.ms` of an hour.
    Changelog { tasks: u32 },
    /// One partition, and no retention by time or size. Keys are unique, so compaction is harmless.
    Catalog,
    /// One partition, compacted, in small segments.
    Status,
}
