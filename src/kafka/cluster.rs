//! Questions about topics and offsets. Every call blocks, and any thread may make it.

use std::ops::Range;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;
use rdkafka::{Offset, TopicPartitionList};

use super::connection::{Connection, check_topic_name};
use super::context::{self, Context};
use super::error::{Error, code_of};
use super::fetcher::Fetcher;
use super::topic_limits::TopicLimits;
use crate::event::MILLISECOND;
use crate::runtime::Seek;

/// How long a request may go unanswered.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

pub struct Cluster {
    pub(super) connection: Connection,
    pub(super) limits: TopicLimits,
    lookup: BaseConsumer<Context>,
}

impl Cluster {
    /// Makes no request yet.
    pub fn new(connection: &Connection) -> Result<Self, Error> {
        let lookup = connection.lookup().create_with_context(Context::new(connection));
        let limits = TopicLimits::new(connection.max_message_bytes());
        Ok(Self {
            connection: connection.clone(),
            limits,
            lookup: lookup.map_err(Error::creating)?,
        })
    }

    pub fn fetcher(&self) -> Result<Fetcher, Error> {
        Fetcher::new(&self.connection)
    }

    /// The brokers, and where the topic is. Later questions about it go to the leaders found here.
    pub(super) fn metadata(&self, topic: &str) -> Result<Metadata, Error> {
        self.answer(self.lookup().fetch_metadata(Some(topic), PATIENCE), topic)
    }

    /// How many partitions the topic has. None if there is no such topic.
    pub fn partitions(&self, topic: &str) -> Result<Option<i32>, Error> {
        use RDKafkaErrorCode::*;
        check_topic_name(topic).map_err(|why| Error::Lasting(format!("topic `{topic}` {why}")))?;
        let metadata = self.metadata(topic)?;
        let Some(found) = metadata.topics().first() else { return Ok(None) };
        match found.error().map(RDKafkaErrorCode::from) {
            None if !found.partitions().is_empty() => Ok(Some(found.partitions().len() as i32)),
            None | Some(UnknownTopicOrPartition | UnknownTopic) => Ok(None),
            Some(code) => Err(self.describe(code, topic)),
        }
    }

    /// The offsets that each partition holds, by partition. Empty if there is no such topic.
    pub fn ranges(&self, topic: &str) -> Result<Vec<Range<i64>>, Error> {
        let count = self.partitions(topic)?.unwrap_or(0);
        let partitions: Vec<_> = (0..count).map(|partition| (topic, partition)).collect();
        let starts = self.offsets(&partitions, Seek::Earliest)?;
        let ends = self.offsets(&partitions, Seek::End)?;
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end).collect())
    }

    /// The offset of `place` in each of `partitions`, which are distinct, fresh from their leaders.
    pub fn offsets(
        &self,
        partitions: &[(impl AsRef<str>, i32)],
        place: Seek,
    ) -> Result<Vec<i64>, Error> {
        let Some((first_topic, _)) = partitions.first() else { return Ok(Vec::new()) };
        let (query, ends) = match place {
            Seek::Earliest => (Offset::Beginning, None),
            Seek::End => (Offset::End, None),
            // The ends are asked for first, so that no record slips in between the two requests.
            Seek::Time(time) => (
                Offset::Offset(time.max(0) / MILLISECOND),
                Some(self.offsets(partitions, Seek::End)?),
            ),
        };
        let mut list = TopicPartitionList::with_capacity(partitions.len());
        for (topic, partition) in partitions {
            let topic = topic.as_ref();
            self.answer(list.add_partition_offset(topic, *partition, query), topic)?;
        }
        let list =
            self.answer(self.lookup().offsets_for_times(list, PATIENCE), first_topic.as_ref())?;
        let found = list.elements().into_iter().enumerate().map(|(index, element)| {
            self.answer(element.error(), element.topic())?;
            match (element.offset(), ends.as_ref().and_then(|ends| ends.get(index))) {
                (Offset::Offset(offset), _) | (_, Some(&offset)) => Ok(offset),
                _ => Err(self.describe(RDKafkaErrorCode::OffsetNotAvailable, element.topic())),
            }
        });
        found.collect()
    }

    /// The client ids of a group's members.
    pub fn members(&self, group: &str) -> Result<Vec<String>, Error> {
        let list = self.lookup().fetch_group_list(Some(group), PATIENCE).map_err(|error| {
            Error::Passing(format!("cannot list the members of group `{group}`: {error}"))
        })?;
        let members = list.groups().iter().flat_map(|group| group.members());
        Ok(members.map(|member| member.client_id().to_owned()).collect())
    }

    /// librdkafka's own imitation, which the demo runs on. It answers no admin request, and the
    /// client would wait out each one.
    pub(super) fn is_mock(&self) -> bool {
        self.lookup
            .client()
            .fetch_cluster_id(PATIENCE)
            .is_some_and(|id| id.starts_with("mockCluster"))
    }

    fn lookup(&self) -> &BaseConsumer<Context> {
        context::serve(&self.lookup);
        &self.lookup
    }

    fn answer<T>(&self, outcome: Result<T, KafkaError>, topic: &str) -> Result<T, Error> {
        context::serve(&self.lookup);
        let answer = outcome.map_err(|error| self.describe(code_of(&error), topic))?;
        self.lookup.context().answered();
        Ok(answer)
    }

    pub(super) fn describe(&self, code: RDKafkaErrorCode, topic: &str) -> Error {
        use RDKafkaErrorCode::*;
        match code {
            BrokerTransportFailure | AllBrokersDown | OperationTimedOut | TimedOutQueue => {
                self.lookup.context().no_answer()
            }
            TopicAuthorizationFailed => Error::denied_topic("Describe", topic),
            InvalidTopic => Error::Lasting(format!("topic `{topic}`: {code}")),
            // With every broker gone, librdkafka forgets the topics and calls them unknown.
            _ => (self.lookup.context().trouble())
                .unwrap_or_else(|| Error::Passing(format!("topic `{topic}`: {code}"))),
        }
    }
}
