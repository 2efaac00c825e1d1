//! Topic administration, and writes outside any transaction.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};
use serde::Deserialize;

use super::client::Client;
use super::cluster::{Cluster, PATIENCE};
use super::context::{Context, is_news};
use super::error::{Error, code_of};
use super::producer::Producer;
use super::topic_rules::{self, Described};
use crate::event::{MILLISECOND, Text};
use crate::runtime::{Admin, LogError, Purpose, Records, Seek, TopicInfo};

/// Room for the headers of a batch and of its one record.
const FRAMING_BYTES: usize = 200;

/// For the topics that the service creates. What is not given is left to the broker.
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
        };
        Ok(Self { role, fetcher: cluster.fetcher()? })
    }

    /// Returns once the broker no longer lists it.
    pub fn delete_topic(&self, topic: &str) -> Result<(), Error> {
        let role = &self.role;
        let answers = role.answer(role.client.delete_topics(&[topic], &options()));
        match answers.and_then(first_refusal) {
            Ok(()) | Err(RDKafkaErrorCode::UnknownTopicOrPartition) => {}
            Err(code) => return Err(role.refusal(code, "Delete", topic)),
        }
        role.settle(topic, |partitions| partitions.is_none().then_some(()))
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
            InvalidReplicationFactor => Error::Lasting(format!(
                "cannot create topic `{topic}`: the cluster has fewer brokers than \
                 `topics.replication_factor` or its own default asks for"
            )),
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
    fn settle<T>(&self, topic: &str, done: impl Fn(Option<i32>) -> Option<T>) -> Result<T, Error> {
        let started = Instant::now();
        while started.elapsed() < 2 * PATIENCE {
            if let Some(found) = self.cluster.partitions(topic).ok().and_then(&done) {
                return Ok(found);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Error::Passing(format!("a change to topic `{topic}` is slow to take effect")))
    }

    fn create(&self, topic: &str, purpose: Purpose) -> Result<i32, Error> {
        const BROKERS_CHOICE: i32 = -1;
        let NewTopics { replication_factor, partitions } = self.new_topics;
        let partitions = topic_rules::partitions(purpose).or(partitions.map(u32::from));
        let mut new = NewTopic {
            name: topic,
            num_partitions: partitions.map_or(BROKERS_CHOICE, |count| count as i32),
            replication: TopicReplication::Fixed(
                replication_factor.map_or(BROKERS_CHOICE, i32::from),
            ),
            config: [
                topic_rules::needed(purpose),
                &topic_rules::tuning(purpose, self.exactly_once),
            ]
            .concat(),
        };
        let create = |new: &NewTopic| {
            self.answer(self.client.create_topics([new], &options())).and_then(first_refusal)
        };
        let mut created = create(&new);
        // Managed clusters allow only some values for segments and compaction.
        if let Err(RDKafkaErrorCode::PolicyViolation | RDKafkaErrorCode::InvalidConfig) = created {
            new.config = topic_rules::needed(purpose).to_vec();
            created = create(&new);
        }
        match created {
            Ok(()) => tracing::info!("created topic `{topic}`"),
            Err(RDKafkaErrorCode::TopicAlreadyExists) => {}
            Err(code) => return Err(self.refusal(code, "Create", topic)),
        }
        self.settle(topic, |partitions| partitions)
    }

    /// Empty if they can't be had. The service can run without them.
    fn settings(&self, topic: &str) -> Result<Described, Error> {
        let (resource, options) = ([ResourceSpecifier::Topic(topic)], options());
        let request = self.client.describe_configs(&resource, &options);
        let resources = match self.answer(request) {
            Err(RDKafkaErrorCode::UnsupportedFeature) => return Ok(Described::new()),
            answer => answer.map_err(|code| self.cluster.describe(code, topic))?,
        };
        let entries = resources.into_iter().flatten().flat_map(|resource| resource.entries);
        let described: Described = entries.filter_map(|it| Some((it.name, it.value?))).collect();
        if described.is_empty() {
            let denied = Error::denied_topic("DescribeConfigs", topic);
            tracing::warn!("the retention and compaction of a topic go unchecked: {denied}");
        }
        Ok(described)
    }

    fn ensure(&self, topic: &str, purpose: Purpose) -> Result<TopicInfo, Error> {
        let partitions = match self.cluster.partitions(topic)? {
            Some(partitions) => partitions,
            None => self.create(topic, purpose)?,
        };
        let described = self.settings(topic)?;
        topic_rules::check(purpose, &described)
            .map_err(|why| Error::Lasting(format!("topic `{topic}` {why}")))?;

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
        Ok(TopicInfo {
            partitions: partitions as u32,
            max_record_bytes: most.saturating_sub(FRAMING_BYTES),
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
            Ok(count) => Ok(count.map(|n| TopicInfo { partitions: n as u32, max_record_bytes })),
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
        match self.role.purge(topic, below) {
            Ok(()) | Err(RDKafkaErrorCode::UnsupportedFeature) => Ok(()),
            // A topic that grows is no reason to stop matching.
            Err(code) => Err(LogError::Retry(self.role.refusal(code, "Delete", topic).to_string())),
        }
    }
}
