//! A worker's membership of the consumer group.
//!
//! The member only learns which shuffle partitions are its own. It fetches nothing: librdkafka's
//! batch call would swallow rebalances, and each rebalance would throw away what was fetched.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::{RDKafkaConsumerGroupMetadata, RDKafkaRespErr};
use rdkafka::{ClientContext, TopicPartitionList, bindings as raw};

use super::cluster::PATIENCE;
use super::connection::Connection;
use super::context::Context;
use super::error::{Error, code_of};
use super::fetcher::Bell;
use crate::runtime::Notice;

pub struct Member {
    pub group: String,
    pub shuffle: String,
    client: BaseConsumer<Rebalances>,
}

/// The group's generation and our name in it, which the broker checks when offsets are sent.
pub struct Generation {
    pub metadata: *mut RDKafkaConsumerGroupMetadata,
    member_id: String,
}

// SAFETY: the metadata is a copy that nothing else points to.
unsafe impl Send for Generation {}

impl Generation {
    /// None while we are outside the group. The broker takes a transaction's offsets *unchecked*
    /// from a member with no id and no generation, so those must never be sent.
    fn current(client: &BaseConsumer<Rebalances>) -> Option<Self> {
        // SAFETY: the client is alive. The id lives as long as the metadata, which `drop` frees.
        unsafe {
            let metadata = raw::rd_kafka_consumer_group_metadata(client.client().native_ptr());
            if metadata.is_null() {
                return None;
            }
            let id = CStr::from_ptr(raw::rd_kafka_consumer_group_metadata_member_id(metadata));
            let current = Self { metadata, member_id: id.to_string_lossy().into_owned() };
            let generation = raw::rd_kafka_consumer_group_metadata_generation_id(metadata);
            (generation >= 0 && !id.is_empty()).then_some(current)
        }
    }
}

impl Drop for Generation {
    fn drop(&mut self) {
        // SAFETY: the metadata is ours.
        unsafe { raw::rd_kafka_consumer_group_metadata_destroy(self.metadata) }
    }
}

impl Member {
    pub fn join(
        connection: &Connection,
        group: &str,
        shuffle: &str,
        (name, worker): (&str, usize),
        bell: Arc<Bell>,
    ) -> Result<Self, Error> {
        let context = Rebalances { context: Context::new(connection), state: Mutex::default() };
        let client = connection.member(group, name, worker).create_with_context(context);
        let mut client: BaseConsumer<_> = client.map_err(Error::creating)?;
        client.set_nonempty_callback(move || bell.ring());
        client.subscribe(&[shuffle]).map_err(Error::creating)?;
        Ok(Self { group: group.into(), shuffle: shuffle.into(), client })
    }

    /// Serves the group. Until it is called, no task of ours can go to another member, unless we
    /// are thrown out of the group.
    pub fn poll(&self) -> Vec<Notice> {
        self.client.context().context.authorize(self.client.client());
        // SAFETY: the client is alive. For a consumer this is the length of its queue.
        let waiting = unsafe { raw::rd_kafka_outq_len(self.client.client().native_ptr()) };
        // `poll` gives None for an event that it has served, just as for an empty queue.
        for _ in 0..waiting.max(1) {
            if let Some(Err(error)) = self.client.poll(Duration::ZERO) {
                let trouble = self.trouble(&error).map(|error| Notice::Trouble(error.into()));
                self.client.context().state().notices.extend(trouble);
            }
        }
        std::mem::take(&mut self.client.context().state().notices)
    }

    fn trouble(&self, error: &KafkaError) -> Option<Error> {
        use RDKafkaErrorCode::*;
        let lasting =
            |why: &str| Error::Lasting(format!("cannot join group `{}`: {why}", self.group));
        if let Some((_, reason)) = self.client.client().fatal_error() {
            return Some(lasting(&reason));
        }
        Some(match code_of(error) {
            GroupAuthorizationFailed => Error::denied_group("Read", &self.group),
            TopicAuthorizationFailed => Error::denied_topic("Read", &self.shuffle),
            InvalidSessionTimeout => lasting(
                "the broker refuses its `session.timeout.ms`; set that in `kafka.properties`",
            ),
            InconsistentGroupProtocol => {
                lasting("another program uses that name; choose another `application_id`")
            }
            // The context has logged these.
            BrokerTransportFailure | AllBrokersDown | Resolve | SSL | Authentication => {
                return None;
            }
            code => Error::Passing(format!("group `{}`: {code}", self.group)),
        })
    }

    /// The present generation, provided that we are still the member that was given our tasks.
    pub fn generation(&self) -> Result<Generation, Error> {
        Generation::current(&self.client)
            .filter(|current| current.member_id == self.client.context().state().member_id)
            .filter(|_| !self.client.assignment_lost())
            .ok_or_else(|| Error::Passing(format!("no longer a member of group `{}`", self.group)))
    }

    /// Outside any transaction.
    pub fn commit(&self, offsets: &TopicPartitionList) -> Result<(), Error> {
        self.client
            .commit(offsets, CommitMode::Sync)
            .map_err(|error| self.describe(code_of(&error)))
    }

    /// Waits until no open transaction holds an offset of this task. Returns the signature of its last
    /// commit.
    pub fn await_settled(&self, task: u32) -> Result<String, Error> {
        let started = Instant::now();
        loop {
            let mut list = TopicPartitionList::new();
            list.add_partition(&self.shuffle, task as i32);
            let answer = self.client.committed_offsets(list, PATIENCE);
            let signature = |list: TopicPartitionList| {
                list.elements()
                    .iter()
                    .map(|it| it.error().map(|()| it.metadata().to_owned()))
                    .collect()
            };
            let error = match answer.and_then(signature) {
                Ok(signature) => return Ok(signature),
                Err(error) => error,
            };
            match code_of(&error) {
                RDKafkaErrorCode::UnstableOffsetCommit if started.elapsed() < 6 * PATIENCE => {
                    std::thread::sleep(Duration::from_millis(20));
                }
                code => return Err(self.describe(code)),
            }
        }
    }

    fn describe(&self, code: RDKafkaErrorCode) -> Error {
        use RDKafkaErrorCode::*;
        match code {
            GroupAuthorizationFailed => Error::denied_group("Read", &self.group),
            TopicAuthorizationFailed => Error::denied_topic("Read", &self.shuffle),
            OperationTimedOut | WaitingForCoordinator => self.client.context().context.no_answer(),
            code => Error::Passing(format!("offsets of group `{}`: {code}", self.group)),
        }
    }

    /// Leaves the group, so that others get our tasks at once. False if the broker didn't answer:
    /// dropping the client could then wait for ever.
    pub fn leave(&self) -> bool {
        let started = Instant::now();
        let closing = self.client.close_queue().is_ok();
        while closing && !self.client.closed() && started.elapsed() < PATIENCE {
            self.client.poll(Duration::from_millis(10));
        }
        self.client.closed()
    }
}

struct Rebalances {
    context: Context,
    state: Mutex<Assignment>,
}

#[derive(Default)]
struct Assignment {
    member_id: String,
    tasks: BTreeSet<u32>,
    notices: Vec<Notice>,
}

impl Assignment {
    fn assign(&mut self, mut tasks: Vec<u32>, member_id: String) {
        // Under a new id we have been out of the group, and others may have run what we kept.
        if member_id != self.member_id && !self.tasks.is_empty() {
            self.notices.push(Notice::Lost(self.tasks.iter().copied().collect()));
            tasks.extend(&self.tasks);
        }
        self.member_id = member_id;
        self.tasks.extend(&tasks);
        self.notices.push(Notice::Assigned(tasks));
    }

    fn revoke(&mut self, tasks: Vec<u32>, lost: bool) {
        self.tasks.retain(|task| !tasks.contains(task));
        self.notices.push(if lost { Notice::Lost(tasks) } else { Notice::Revoked(tasks) });
    }
}

impl Rebalances {
    fn state(&self) -> MutexGuard<'_, Assignment> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClientContext for Rebalances {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.context.log(level, facility, message);
    }

    fn stats_raw(&self, _: &[u8]) {}

    fn error(&self, error: KafkaError, reason: &str) {
        self.context.error(error, reason);
    }
}

impl ConsumerContext for Rebalances {
    fn rebalance(
        &self,
        client: &BaseConsumer<Self>,
        kind: RDKafkaRespErr,
        partitions: &mut TopicPartitionList,
    ) {
        let tasks =
            partitions.elements().iter().map(|element| element.partition() as u32).collect();
        // librdkafka goes on once it gets an answer, and an empty one starts no fetching.
        let nothing = TopicPartitionList::new();
        let answered = if kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            let member_id = Generation::current(client).map(|current| current.member_id.clone());
            self.state().assign(tasks, member_id.unwrap_or_default());
            client.incremental_assign(&nothing)
        } else {
            self.state().revoke(tasks, client.assignment_lost());
            client.incremental_unassign(&nothing)
        };
        if let Err(error) = answered {
            tracing::debug!("a rebalance was overtaken: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_kept_under_a_new_member_id_count_as_lost_and_assigned_again() {
        let mut assignment = Assignment::default();
        assignment.assign(vec![0, 1], "first".into());
        assignment.revoke(vec![1], false);
        assignment.assign(vec![2], "first".into());
        assignment.assign(vec![3], "second".into());
        let expected = [
            Notice::Assigned(vec![0, 1]),
            Notice::Revoked(vec![1]),
            Notice::Assigned(vec![2]),
            Notice::Lost(vec![0, 2]),
            Notice::Assigned(vec![3, 0, 2]),
        ];
        assert_eq!(assignment.notices, expected);
    }
}
