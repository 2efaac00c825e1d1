//! Commits a worker's transactions, on a thread of its own so that the worker goes on meanwhile.

use std::cell::Cell;
use std::collections::BTreeMap;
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
use super::producer::{Producer, refusal};
use crate::runtime::{Notice, Objection, Outcome, Records, TopicRefusal, Transaction};

/// How often an idle producer's logs are served, or a missing one is made again.
const IDLE: Duration = Duration::from_millis(500);

/// After a failure, so that one that recurs at once doesn't spin.
const BACKOFF: Duration = Duration::from_millis(20);

/// By default, Kafka has given up on a silent broker within this.
const LEADERS_MOVE: Duration = Duration::from_secs(11);

/// After this, a new producer is made, which looks for the cluster afresh.
const LONGEST_COMMIT: Duration = Duration::from_secs(60);

/// After the group has refused the offsets of an input, they are left out for this long.
const INPUTS_UNCOMMITTED: Duration = Duration::from_secs(60);

/// Stands for a topic that a broker has denied to a transaction without saying which.
const SOME_TOPIC: &str = "";

pub struct Committer {
    pub cluster: Arc<Cluster>,
    pub member: Arc<Member>,
    /// None for at least once.
    pub transactional_id: Option<String>,
    pub closing: Arc<AtomicBool>,
    /// When the group last refused an input's offsets.
    pub inputs_denied: Cell<Option<Instant>>,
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
        let started = Instant::now();
        let written = self.connect(slot).map_err(Failure::from).and_then(|producer| {
            match &self.transactional_id {
                Some(id) => self.exactly_once(producer, id, transaction, generation)?,
                None => self.at_least_once(producer, transaction)?,
            }
            producer.acknowledged();
            Ok(())
        });
        let Err(failure) = written else { return Outcome::Committed };
        let took = started.elapsed();
        let broker_failed = slot.as_ref().is_none_or(Producer::has_lost_a_broker);
        if took >= PATIENCE.mul_f32(0.8) {
            self.await_leaders(started);
        }
        // A producer that can't abort is replaced, and the next one aborts what it began.
        let abortable = self.transactional_id.is_some() && matches!(failure, Failure::Before(_));
        slot.take_if(|producer| !(abortable && producer.abort()));
        std::thread::sleep(BACKOFF);
        match failure {
            Failure::Before(Error::Refused(refusals)) => self.refused(refusals, slot, transaction),
            Failure::Before(error) if error.may_pass() => match self.overload(took, transaction) {
                Some(why) if broker_failed => {
                    Outcome::TimedOut { why: format!("{why}; {error}"), broker_failed }
                }
                Some(why) => Outcome::TimedOut { why, broker_failed },
                None => Outcome::Aborted(error.to_string()),
            },
            Failure::Unknown(error) if error.may_pass() => Outcome::Fatal(
                self.overload(took, transaction).unwrap_or_else(|| error.to_string()),
            ),
            Failure::Before(error) | Failure::Unknown(error) => Outcome::Stop(error.to_string()),
        }
    }

    /// Holds back an abort until a silent broker's partitions have moved. Otherwise the coordinator
    /// sends that broker the abort's markers, and waits 30 seconds for it.
    fn await_leaders(&self, commit_began: Instant) {
        while commit_began.elapsed() < LEADERS_MOVE
            && !self.closing.load(Ordering::Relaxed)
            && self.cluster.ranges(&self.member.shuffle).is_err()
        {
            std::thread::sleep(BACKOFF);
        }
    }

    /// The cause, if a commit failed for taking too long on a cluster that is within reach.
    fn overload(&self, took: Duration, transaction: &Transaction) -> Option<String> {
        let name = self
            .transactional_id
            .as_ref()
            .map_or("message.timeout.ms", |_| "transaction.timeout.ms");
        let given = self.cluster.connection.property(name).and_then(|ms| ms.parse().ok());
        let timeout = given.map_or(PATIENCE, Duration::from_millis).min(PATIENCE);
        let timed_out =
            took >= timeout.mul_f32(0.8) && self.cluster.partitions(&self.member.shuffle).is_ok();
        let bytes: usize =
            transaction.records.iter().chain(&transaction.state).map(|it| it.bytes()).sum();
        timed_out.then(|| format!("Kafka answers, but did not take {bytes} bytes in {took:.1?}: it holds this client to a \
                 produce quota, or a broker is overloaded or frozen (see `{name}`)"))
    }

    fn refused(
        &self,
        mut refusals: Vec<TopicRefusal>,
        slot: &mut Option<Producer>,
        transaction: &Transaction,
    ) -> Outcome {
        if refusals.iter().any(|it| it.objection == Objection::Size) {
            // The topic's limit is unknown or out of date, and may be below that of a batch.
            const LEAST_BATCH_BYTES: usize = 4 << 10;
            let limits = &self.cluster.limits;
            limits.lower_batch_bytes((limits.batch_bytes() / 4).max(LEAST_BATCH_BYTES));
        }
        if refusals.iter().any(|it| it.topic == SOME_TOPIC) {
            refusals = self.find_denied(slot, transaction);
        }
        match refusals.is_empty() {
            true => Outcome::Aborted("a topic may not be written".into()),
            false => Outcome::Refused(refusals),
        }
    }

    /// Tries each topic of the transaction alone, in a transaction that is always aborted.
    fn find_denied(
        &self,
        slot: &mut Option<Producer>,
        transaction: &Transaction,
    ) -> Vec<TopicRefusal> {
        let mut samples: BTreeMap<&str, Records> = BTreeMap::new();
        for (record, headers) in
            transaction.records.iter().chain(&transaction.state).flat_map(|it| it.iter())
        {
            let sample = samples.entry(record.topic).or_default();
            if sample.is_empty() {
                sample.push(record, headers);
            }
        }
        samples.retain(|_, sample| self.is_denied(slot, sample));
        samples
            .keys()
            .filter_map(|topic| refusal(RDKafkaErrorCode::TopicAuthorizationFailed, topic))
            .collect()
    }

    fn is_denied(&self, slot: &mut Option<Producer>, sample: &Records) -> bool {
        let Ok(producer) = self.connect(slot) else { return false };
        let failure = match producer.client.begin_transaction() {
            Ok(()) => producer.send(sample).and_then(|()| producer.flush()).err(),
            Err(_) => None,
        };
        let cause = failure.map(|error| self.root_cause(producer, error));
        slot.take_if(|producer| !producer.abort());
        let Some(Error::Refused(refusals)) = cause else { return false };
        refusals.iter().any(|it| it.objection == Objection::Any)
    }

    /// A transaction that the broker refused purges its records, and says why only to the next call.
    fn root_cause(&self, producer: &Producer, error: Error) -> Error {
        if !error.may_pass() {
            return error;
        }
        let refusal = producer.client.begin_transaction().err().map(|e| self.explain(producer, e));
        refusal.filter(|refusal| !refusal.may_pass()).unwrap_or(error)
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
            return Err(self.root_cause(producer, error).into());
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
        self.member.commit(&self.offsets(transaction, "")?).map_err(|error| match error {
            Error::Denied { resource: "topic", .. } => self.offsets_denied(transaction),
            other => other,
        })?;
        let sent = transaction.state.iter().try_for_each(|records| producer.send(records));
        sent.and_then(|()| producer.flush()).map_err(Failure::Unknown)
    }

    fn offsets(
        &self,
        transaction: &Transaction,
        signature: &str,
    ) -> Result<TopicPartitionList, Error> {
        let mut list = TopicPartitionList::with_capacity(transaction.offsets.len());
        let with_inputs =
            self.inputs_denied.get().is_none_or(|at| at.elapsed() > INPUTS_UNCOMMITTED);
        let wanted =
            transaction.offsets.iter().filter(|at| with_inputs || at.0 == self.member.shuffle);
        for (topic, partition, offset) in wanted {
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
        let Err((code, reason)) = producer.offsets.offer(&producer.client, offsets, generation)
        else {
            return Ok(());
        };
        Err(match code {
            RDKafkaErrorCode::TopicAuthorizationFailed if reason.contains("commit offsets") => {
                self.offsets_denied(transaction)
            }
            _ => self.describe(producer, code, &reason),
        })
    }

    /// The broker doesn't say which topic it means. The inputs' offsets are only for lag tools, so they
    /// are left out first, and the patterns on other topics run on.
    fn offsets_denied(&self, transaction: &Transaction) -> Error {
        let mut inputs: Vec<&str> = transaction.offsets.iter().map(|at| &*at.0).collect();
        inputs.retain(|topic| *topic != self.member.shuffle);
        inputs.sort_unstable();
        inputs.dedup();
        let left_out = self
            .inputs_denied
            .replace(Some(Instant::now()))
            .is_some_and(|at| at.elapsed() <= INPUTS_UNCOMMITTED);
        if left_out || inputs.is_empty() {
            return Error::denied_topic("Read", &self.member.shuffle);
        }
        let why = Error::denied_topic("Read", &inputs.join("`, or `")).to_string();
        tracing::warn!("the inputs' offsets are not shown to lag tools: {why}");
        Error::Passing(why)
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
            code @ TopicAuthorizationFailed => {
                Error::Refused(refusal(code, SOME_TOPIC).into_iter().collect())
            }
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
