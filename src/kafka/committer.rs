//! Commits a worker's transactions, on a thread of its own so that the worker goes on meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::Producer as _;
use rdkafka::{Offset, TopicPartitionList};

use super::cluster::{Cluster, PATIENCE};
use super::error::{Error, code_of};
use super::fencing::signature;
use super::member::{Generation, Member};
use super::producer::Producer;
use super::send_offsets::offer;
use crate::runtime::{Notice, Outcome, Transaction};

/// How often an idle producer's logs are served, or a missing one is made again.
const IDLE: Duration = Duration::from_millis(500);

/// After a failure, so that one that recurs at once doesn't spin.
const BACKOFF: Duration = Duration::from_millis(20);

/// After this, a new producer is made, which looks for the cluster afresh.
const LONGEST_COMMIT: Duration = Duration::from_secs(60);

pub struct Committer {
    pub cluster: Arc<Cluster>,
    pub member: Arc<Member>,
    /// None for at least once.
    pub transactional_id: Option<String>,
    pub closing: Arc<AtomicBool>,
}

/// A transaction, with the group's generation at the moment when the worker handed it over.
pub struct Commit {
    pub transaction: Transaction,
    pub generation: Result<Generation, Error>,
}

enum Failure {
    /// Nothing of the transaction counts, or ever will.
    Before(Error),
    /// It may have been committed, or in part.
    Unknown(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Before(error)
    }
}

impl Committer {
    pub fn run(self, commits: Receiver<Commit>, notify: impl Fn(Notice)) {
        let mut producer = None;
        while !self.closing.load(Ordering::Relaxed) {
            // Not left until the next commit: a new producer aborts what the last one left open,
            // and a restore may be waiting for that.
            if let Err(error) = self.connect(&mut producer).and_then(|producer| producer.serve()) {
                notify(Notice::Trouble(error.into()));
            }
            let commit = match commits.recv_timeout(IDLE) {
                Ok(commit) => commit,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            notify(Notice::Outcome(self.commit(&mut producer, commit)));
        }
    }

    fn connect<'a>(&self, slot: &'a mut Option<Producer>) -> Result<&'a mut Producer, Error> {
        if let Some(producer) = slot.take().filter(|producer| !producer.is_outdated()) {
            return Ok(slot.insert(producer));
        }
        let producer = Producer::new(&self.cluster, self.transactional_id.as_deref())?;
        if self.transactional_id.is_some() {
            let initialized = producer.client.init_transactions(PATIENCE);
            initialized.map_err(|error| self.explain(&producer, error))?;
        }
        Ok(slot.insert(producer))
    }

    fn commit(&self, slot: &mut Option<Producer>, commit: Commit) -> Outcome {
        let (transaction, generation) = match commit.generation {
            Ok(generation) => (&commit.transaction, generation),
            Err(outside) => return Outcome::Aborted(outside.to_string()),
        };
        let written = self.connect(slot).map_err(Failure::from).and_then(|producer| {
            match &self.transactional_id {
                Some(id) => self.exactly_once(producer, id, transaction, generation)?,
                None => self.at_least_once(producer, transaction)?,
            }
            producer.acknowledged();
            Ok(())
        });
        let Err(failure) = written else { return Outcome::Committed };
        // A producer that can't abort is replaced, and the next one aborts what it began.
        let abortable = self.transactional_id.is_some() && matches!(failure, Failure::Before(_));
        *slot = slot.take().filter(|producer| abortable && producer.abort());
        std::thread::sleep(BACKOFF);
        match failure {
            Failure::Before(error) if error.may_pass() => Outcome::Aborted(error.to_string()),
            Failure::Unknown(error) if error.may_pass() => Outcome::Fatal(error.to_string()),
            Failure::Before(error) | Failure::Unknown(error) => Outcome::Stop(error.to_string()),
        }
    }

    fn exactly_once(
        &self,
        producer: &mut Producer,
        id: &str,
        transaction: &Transaction,
        generation: Generation,
    ) -> Result<(), Failure> {
        producer.client.begin_transaction().map_err(|error| self.explain(producer, error))?;
        let mut all = transaction.records.iter().chain(&transaction.state);
        let sent = all.try_for_each(|records| producer.send(records));
        // The records are on their way meanwhile. Once the broker holds the offsets, any new owner
        // waits for this transaction to end.
        let offered = self
            .offsets(transaction, &signature(id))
            .and_then(|offsets| self.send_offsets(producer, offsets, generation, transaction));
        let flushed =
            if sent.is_ok() && offered.is_ok() { producer.flush() } else { producer.serve() };
        // One failure causes others. That which needs a person is the cause.
        let errors = [sent, offered, flushed].into_iter().filter_map(Result::err);
        if let Some(error) = errors.min_by_key(Error::may_pass) {
            if !error.may_pass() {
                return Err(error.into());
            }
            // A transaction that the broker refused purges its records, and says why only to the
            // next call.
            let refusal =
                producer.client.begin_transaction().err().map(|e| self.explain(producer, e));
            return Err(refusal.filter(|refusal| !refusal.may_pass()).unwrap_or(error).into());
        }
        let started = Instant::now();
        loop {
            match producer.client.commit_transaction(PATIENCE) {
                Ok(()) => return Ok(()),
                // Asking again costs less than the restore that an unknown result needs.
                Err(KafkaError::Transaction(error))
                    if error.is_retriable()
                        && started.elapsed() < LONGEST_COMMIT
                        && !self.closing.load(Ordering::Relaxed) =>
                {
                    producer.serve().map_err(Failure::Unknown)?;
                }
                Err(error) => return Err(Failure::Unknown(self.explain(producer, error))),
            }
        }
    }

    fn at_least_once(
        &self,
        producer: &mut Producer,
        transaction: &Transaction,
    ) -> Result<(), Failure> {
        transaction.records.iter().try_for_each(|records| producer.send(records))?;
        producer.flush()?;
        self.member.generation()?;
        self.member.commit(&self.offsets(transaction, "")?)?;
        let sent = transaction.state.iter().try_for_each(|records| producer.send(records));
        sent.and_then(|()| producer.flush()).map_err(Failure::Unknown)
    }

    fn offsets(
        &self,
        transaction: &Transaction,
        signature: &str,
    ) -> Result<TopicPartitionList, Error> {
        let mut list = TopicPartitionList::with_capacity(transaction.offsets.len());
        for (topic, partition, offset) in &transaction.offsets {
            let mut element = list.add_partition(topic, *partition);
            element.set_offset(Offset::Offset(*offset)).map_err(Error::creating)?;
            if *topic == self.member.shuffle {
                element.set_metadata(signature);
            }
        }
        // With none, librdkafka would succeed without asking the broker.
        match list.count() {
            0 => Err(Error::Lasting("a commit without offsets would not be fenced".into())),
            _ => Ok(list),
        }
    }

    fn send_offsets(
        &self,
        producer: &Producer,
        offsets: TopicPartitionList,
        generation: Generation,
        transaction: &Transaction,
    ) -> Result<(), Error> {
        let Err((code, reason)) = offer(&producer.client, offsets, generation) else {
            return Ok(());
        };
        Err(match code {
            RDKafkaErrorCode::TopicAuthorizationFailed if reason.contains("commit offsets") => {
                let mut topics: Vec<&str> = transaction.offsets.iter().map(|at| &*at.0).collect();
                // The broker doesn't say which. An input is the likelier, so those come first.
                topics.sort_unstable_by_key(|topic| (*topic == self.member.shuffle, *topic));
                topics.dedup();
                Error::denied_topic("Read", &topics.join("`, `"))
            }
            _ => self.describe(producer, code, &reason),
        })
    }

    fn explain(&self, producer: &Producer, error: KafkaError) -> Error {
        producer.serve().ok();
        match error {
            KafkaError::Transaction(error) => {
                self.describe(producer, error.code(), &error.string())
            }
            other => self.describe(producer, code_of(&other), &other.to_string()),
        }
    }

    fn describe(&self, producer: &Producer, code: RDKafkaErrorCode, reason: &str) -> Error {
        use RDKafkaErrorCode::*;
        let fatal = producer.client.client().fatal_error();
        match fatal.as_ref().map_or(code, |(code, _)| *code) {
            TransactionalIdAuthorizationFailed => Error::Denied {
                operation: "Write",
                resource: "transactional ids with the prefix",
                name: format!("{}-", self.member.group),
            },
            GroupAuthorizationFailed => Error::denied_group("Read", &self.member.group),
            TopicAuthorizationFailed => producer.denied(),
            InvalidTransactionTimeout | UnsupportedFeature | ClusterAuthorizationFailed => {
                Error::Lasting(format!("the cluster refuses transactions: {reason}"))
            }
            IllegalGeneration | UnknownMemberId | RebalanceInProgress => {
                Error::Passing("the group was rebalancing".into())
            }
            OperationTimedOut => producer.no_answer(),
            _ => Error::Passing(reason.into()),
        }
    }
}
