//! Topic administration, and writes outside any transaction.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::metadata::{Metadata, MetadataPartition};
use rdkafka::{Offset, TopicPartitionList};
use serde::Deserialize;

use super::admin_requests::{self, BROKERS_CHOICE, Described, NewTopic, Resource};
use super::client::Client;
use super::cluster::{Cluster, PATIENCE};
use super::context::{Context, is_news};
use super::error::{Error, code_of};
use super::producer::Producer;
use super::{replication, topic_creation, topic_rules};
use crate::event::{MILLISECOND, Text};
use crate::runtime::{Admin, LogError, Purpose, Records, Seek, TopicInfo};

/// Room for the headers of a batch and of its one record.
const FRAMING_BYTES: usize = 200;

/// For the topics that the service creates. What is not given follows from the cluster.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewTopics {
    pub replication_factor: Option<u16>,
    /// Of output and dead-letter topics.
    pub partitions: Option<u16>,
}

pub type AdminLog = Client<Administering>;

pub struct Administering {
    cluster: Arc<Cluster>,
    new_topics: NewTopics,
    exactly_once: bool,
    client: AdminClient<Context>,
    executor: tokio::runtime::Runtime,
    producer: Option<Producer>,
    /// The topics whose risks have been told.
    assessed: RefCell<BTreeSet<String>>,
}

impl AdminLog {
    pub fn new(
        cluster: &Arc<Cluster>,
        new_topics: NewTopics,
        exactly_once: bool,
    ) -> Result<Self, Error> {
        let executor = tokio::runtime::Builder::new_current_thread().build();
        let role = Administering {
            cluster: cluster.clone(),
            new_topics,
            exactly_once,
            client: cluster
                .connection
                .admin()
                .create_with_context(Context::new(&cluster.connection))
                .map_err(Error::creating)?,
            executor: executor.map_err(|error| Error::Lasting(error.to_string()))?,
            producer: None,
            assessed: RefCell::default(),
        };
        Ok(Self { role, fetcher: cluster.fetcher()? })
    }

    /// Whether the topic exists and is compacted. Creates nothing.
    pub fn is_compacted(&self, topic: &str) -> Result<bool, Error> {
        let exists = self.role.cluster.partitions(topic)?.is_some();
        Ok(exists
            && self
                .role
                .settings(topic)?
                .get("cleanup.policy")
                .is_some_and(|it| it.contains("compact")))
    }

    /// Returns once the broker no longer lists it.
    pub fn delete_topic(&self, topic: &str) -> Result<(), Error> {
        let role = &self.role;
        role.locate(topic)?;
        let answers = role.answer(role.client.delete_topics(&[topic], &options()));
        match answers.and_then(first_refusal) {
            Ok(()) | Err(RDKafkaErrorCode::UnknownTopicOrPartition) => {}
            Err(code) => return Err(role.refusal(code, "Delete", topic)),
        }
        role.settle(topic, |metadata| partitions_in(metadata).is_empty().then_some(()))
    }

    /// Deletes its committed offsets too.
    pub fn delete_group(&self, group: &str) -> Result<(), Error> {
        let answers = self.role.answer(self.role.client.delete_groups(&[group], &options()));
        match answers.and_then(first_refusal) {
            Ok(()) | Err(RDKafkaErrorCode::GroupIdNotFound) => Ok(()),
            Err(RDKafkaErrorCode::GroupAuthorizationFailed) => {
                Err(Error::denied_group("Delete", group))
            }
            Err(code) => Err(Error::Lasting(format!("cannot delete group `{group}`: {code}"))),
        }
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(2 * PATIENCE)).operation_timeout(Some(PATIENCE))
}

fn partitions_in(metadata: &Metadata) -> &[MetadataPartition] {
    metadata.topics().first().map_or(&[], |topic| topic.partitions())
}

/// Whether the request went unanswered. librdkafka's own codes are negative.
fn is_outage(code: RDKafkaErrorCode) -> bool {
    (code as i32) < -1 && code != RDKafkaErrorCode::UnsupportedFeature
}

fn first_refusal(
    answers: Vec<Result<String, (String, RDKafkaErrorCode)>>,
) -> Result<(), RDKafkaErrorCode> {
    answers.into_iter().try_for_each(|answer| answer.map(drop).map_err(|(_, code)| code))
}

impl Administering {
    fn answer<T>(
        &self,
        request: impl Future<Output = KafkaResult<T>>,
    ) -> Result<T, RDKafkaErrorCode> {
        if self.cluster.is_mock() {
            return Err(RDKafkaErrorCode::UnsupportedFeature);
        }
        self.client.inner().context().authorize(self.client.inner());
        self.executor.block_on(request).map_err(|error| code_of(&error))
    }

    fn refusal(&self, code: RDKafkaErrorCode, operation: &'static str, topic: &str) -> Error {
        use RDKafkaErrorCode::*;
        match code {
            TopicAuthorizationFailed | ClusterAuthorizationFailed => {
                Error::denied_topic(operation, topic)
            }
            InvalidPartitions
            | InvalidConfig
            | InvalidRequest
            | PolicyViolation
            | UnsupportedFeature
            | TopicDeletionDisabled => Error::Lasting(format!(
                "the cluster refuses {operation} on topic `{topic}`: {code}"
            )),
            _ => self.cluster.describe(code, topic),
        }
    }

    /// Waits for a change to reach the broker that answers questions.
    fn settle<T>(&self, topic: &str, done: impl Fn(&Metadata) -> Option<T>) -> Result<T, Error> {
        let started = Instant::now();
        while started.elapsed() < 2 * PATIENCE {
            if let Some(found) = self.cluster.metadata(topic).ok().as_ref().and_then(&done) {
                return Ok(found);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Error::Passing(format!("a change to topic `{topic}` is slow to take effect")))
    }

    /// Asks where a topic is. Call it before each request about one: an admin client goes by the
    /// leaders and the controller that it last heard of, and no error makes it ask again.
    fn locate(&self, topic: &str) -> Result<Metadata, Error> {
        let client = self.client.inner();
        client.context().authorize(client);
        let found = client.fetch_metadata(Some(topic), PATIENCE);
        found.map_err(|error| self.cluster.describe(code_of(&error), topic))
    }

    /// Those of a cluster with several brokers, where they may be read.
    fn broker_defaults(&self, metadata: &Metadata, topic: &str) -> Result<Described, Error> {
        if metadata.brokers().len() < 2 {
            return Ok(Described::new());
        }
        let broker = Resource::Broker(metadata.orig_broker_id());
        match admin_requests::describe(self.client.inner(), broker) {
            Err((code, _)) if is_outage(code) => Err(self.cluster.describe(code, topic)),
            answer => Ok(answer.unwrap_or_default()),
        }
    }

    fn create(&self, topic: &str, purpose: Purpose) -> Result<i32, Error> {
        use RDKafkaErrorCode::*;
        if self.cluster.is_mock() {
            return Err(self.refusal(UnsupportedFeature, "Create", topic));
        }
        let partitions =
            topic_rules::partitions(purpose).or(self.new_topics.partitions.map(u32::from));
        let replicas = self.new_topics.replication_factor.map(i32::from);
        let least = NewTopic {
            name: topic,
            partitions: partitions.map_or(BROKERS_CHOICE, |count| count as i32),
            replicas: replicas.unwrap_or(BROKERS_CHOICE),
            settings: topic_rules::needed(purpose).into(),
        };
        let metadata = self.locate(topic)?;
        let defaults = self.broker_defaults(&metadata, topic)?;
        let mut wishes = topic_rules::wishes(purpose, self.exactly_once);
        wishes.extend(replication::wishes(metadata.brokers().len(), &defaults, replicas));
        let request = |new: &NewTopic, rehearsal| {
            admin_requests::create_topic(self.client.inner(), new, rehearsal)
        };
        match topic_creation::create(least, &wishes, request) {
            Ok(None) => tracing::info!("created topic `{topic}`"),
            Ok(Some(why)) => {
                tracing::info!("created topic `{topic}`, without what the cluster refuses: {why}")
            }
            Err((TopicAlreadyExists, _)) => {}
            Err((InvalidReplicationFactor, why)) => {
                return Err(Error::Lasting(format!(
                    "cannot create topic `{topic}`: the cluster refuses \
                     `topics.replication_factor`, or else its own default: {why}"
                )));
            }
            Err((PolicyViolation | InvalidConfig | InvalidRequest | InvalidPartitions, why)) => {
                let why = format!("the cluster refuses to create topic `{topic}`: {why}");
                return Err(Error::Lasting(why));
            }
            Err((code, _)) => return Err(self.refusal(code, "Create", topic)),
        }
        self.settle(topic, |metadata| Some(partitions_in(metadata).len() as i32).filter(|n| *n > 0))
    }

    /// Empty if they can't be had. The service can run without them.
    fn settings(&self, topic: &str) -> Result<Described, Error> {
        use RDKafkaErrorCode::*;
        if self.cluster.is_mock() {
            return Ok(Described::new());
        }
        let started = Instant::now();
        let why = loop {
            self.locate(topic)?;
            match admin_requests::describe(self.client.inner(), Resource::Topic(topic)) {
                Ok(described) => return Ok(described),
                // This broker has yet to hear of a new topic.
                Err((UnknownTopicOrPartition, _)) if started.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(20));
                }
                Err((TopicAuthorizationFailed, _)) => {
                    break Error::denied_topic("DescribeConfigs", topic).to_string();
                }
                Err((UnsupportedFeature | UnsupportedVersion | InvalidRequest, why)) => {
                    break format!("the cluster doesn't describe topic `{topic}`: {why}");
                }
                Err((code, _)) => return Err(self.cluster.describe(code, topic)),
            }
        };
        tracing::warn!("the retention and compaction of a topic go unchecked: {why}");
        Ok(Described::new())
    }

    /// Warns, once, of what could lose a topic's records though the service may run.
    fn assess(&self, topic: &str, purpose: Purpose, described: &Described) -> Result<(), Error> {
        if self.assessed.borrow().contains(topic) || self.cluster.is_mock() {
            return Ok(());
        }
        let (brokers, copies) = self.settle(topic, |metadata| {
            let copies = partitions_in(metadata).iter().map(|partition| partition.replicas().len());
            Some((metadata.brokers().len(), copies.min()?))
        })?;
        let risks = replication::risks(brokers, copies, described);
        for risk in risks.into_iter().chain(topic_rules::risk(purpose, described)) {
            tracing::warn!("topic `{topic}` {risk}");
        }
        self.assessed.borrow_mut().insert(topic.into());
        Ok(())
    }

    fn ensure(&self, topic: &str, purpose: Purpose) -> Result<TopicInfo, Error> {
        let found = self.cluster.partitions(topic);
        if matches!(found, Ok(None) | Err(Error::Denied { .. })) {
            self.cluster.limits.note_presence(topic, false);
        }
        let partitions = match found? {
            Some(partitions) => partitions,
            None => self.create(topic, purpose)?,
        };
        let described = self.settings(topic)?;
        topic_rules::check(purpose, &described)
            .map_err(|why| Error::Lasting(format!("topic `{topic}` {why}")))?;
        self.assess(topic, purpose, &described)?;

        let number = |name| topic_rules::number(&described, name).filter(|number| *number >= 0);
        let is = |name, value| described.get(name).is_some_and(|given| given.contains(value));
        let is_changelog = matches!(purpose, Purpose::Changelog { .. });
        if is_changelog && !self.exactly_once && number("min.compaction.lag.ms") == Some(0) {
            tracing::warn!(
                "with `at_least_once`, give topic `{topic}` a `min.compaction.lag.ms` of an hour: \
                 compaction could otherwise remove state that a restart needs"
            );
        }
        let own_limit = self.cluster.connection.max_message_bytes();
        let most =
            number("max.message.bytes").map_or(own_limit, |most| own_limit.min(most as usize));
        let by_timestamp = is("cleanup.policy", "delete") && is("message.timestamp.type", "Create");
        let retention = number("retention.ms").filter(|_| by_timestamp);
        self.cluster.limits.learn(topic, most, retention.map(|ms| ms.saturating_mul(MILLISECOND)));
        // Before Kafka 3.6, one setting was both bounds. The greatest number stands for none.
        let bound = |name| {
            let both =
                number(name).into_iter().chain(number("message.timestamp.difference.max.ms"));
            both.min()?.checked_mul(MILLISECOND).filter(|_| is("message.timestamp.type", "Create"))
        };
        Ok(TopicInfo {
            partitions: partitions as u32,
            max_record_bytes: most.saturating_sub(FRAMING_BYTES),
            compacted: is("cleanup.policy", "compact"),
            max_age: bound("message.timestamp.before.max.ms"),
            max_ahead: bound("message.timestamp.after.max.ms"),
        })
    }

    fn purge(&self, topic: &str, below: &[(i32, i64)]) -> Result<(), RDKafkaErrorCode> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in below {
            list.add_partition_offset(topic, *partition, Offset::Offset(*offset))
                .map_err(|error| code_of(&error))?;
        }
        let answers = self.answer(self.client.delete_records(&list, &options()))?;
        answers.elements().iter().try_for_each(|it| it.error()).map_err(|error| code_of(&error))
    }
}

impl Admin for AdminLog {
    fn describe(&mut self, topics: &[Text]) -> Result<Vec<Option<TopicInfo>>, LogError> {
        let max_record_bytes = self.role.cluster.connection.max_message_bytes();
        let describe = |topic: &Text| match self.role.cluster.partitions(topic) {
            Ok(count) => Ok(count.map(|n| TopicInfo {
                partitions: n as u32,
                max_record_bytes,
                ..TopicInfo::default()
            })),
            // The broker hides whether it exists. Like a missing topic, it is waited for.
            Err(denied @ Error::Denied { .. }) => {
                if is_news(RDKafkaErrorCode::TopicAuthorizationFailed) {
                    tracing::warn!("{denied}");
                }
                Ok(None)
            }
            Err(error) => Err(error.into()),
        };
        topics.iter().map(describe).collect()
    }

    fn ensure(&mut self, topic: &str, purpose: Purpose) -> Result<TopicInfo, LogError> {
        Ok(self.role.ensure(topic, purpose)?)
    }

    fn offsets(&mut self, partitions: &[(Text, i32)], seek: Seek) -> Result<Vec<i64>, LogError> {
        Ok(self.role.cluster.offsets(partitions, seek)?)
    }

    fn members(&mut self, group: &str) -> Result<Vec<String>, LogError> {
        Ok(self.role.cluster.members(group)?)
    }

    fn append(&mut self, records: &Records) -> Result<(), LogError> {
        // One that fails is dropped, with all that it still holds.
        let mut producer = match self.role.producer.take() {
            Some(producer) => producer,
            None => Producer::new(&self.role.cluster, None)?,
        };
        producer.send(records)?;
        producer.flush()?;
        producer.acknowledged();
        self.role.producer = Some(producer);
        Ok(())
    }

    fn purge(&mut self, topic: &str, below: &[(i32, i64)]) -> Result<(), LogError> {
        if self.role.cluster.is_mock() {
            return Ok(());
        }
        let purged = self.role.locate(topic).and_then(|_| {
            self.role.purge(topic, below).map_err(|code| match code {
                RDKafkaErrorCode::UnsupportedFeature | RDKafkaErrorCode::UnsupportedVersion => {
                    Error::Lasting(format!(
                        "this cluster can't delete records, so give topic `{topic}` a \
                         `retention.ms` that is longer than any outage"
                    ))
                }
                code => self.role.refusal(code, "Delete", topic),
            })
        });
        // A topic that grows is no reason to stop matching.
        purged.map_err(|error| LogError::Retry(error.to_string()))
    }
}
