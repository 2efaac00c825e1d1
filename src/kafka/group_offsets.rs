//! The group's committed offsets, by which `sequela reset --to` says where to start again.
//!
//! Positions live in the changelog, which a reset deletes. It leaves the new ones as the group's
//! committed offsets, marked so that they aren't mistaken for those that are kept for lag tools.

use std::collections::BTreeSet;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::cluster::{Cluster, PATIENCE};
use super::context::{self, Context};
use super::error::{Error, code_of};
use crate::event::Text;
use crate::runtime::Seek;

const MARK: &str = "1 reset";

/// A group's committed offsets, seen from outside the group. Pending ones aren't waited for.
pub struct GroupOffsets<'a> {
    cluster: &'a Cluster,
    group: &'a str,
    client: BaseConsumer<Context>,
}

impl<'a> GroupOffsets<'a> {
    pub fn new(cluster: &'a Cluster, group: &'a str) -> Result<Self, Error> {
        let mut config = cluster.connection.lookup();
        config.set("group.id", group).set("enable.auto.commit", "false");
        let client = config.create_with_context(Context::new(&cluster.connection));
        let client = client.map_err(Error::creating)?;
        context::serve(&client);
        Ok(Self { cluster, group, client })
    }

    /// The committed offset of each partition, with its metadata.
    pub(super) fn committed(
        &self,
        partitions: &[(Text, i32)],
    ) -> Result<Vec<Option<(i64, String)>>, Error> {
        let mut list = TopicPartitionList::with_capacity(partitions.len());
        for (topic, partition) in partitions {
            list.add_partition(topic, *partition);
        }
        let list = self.client.committed_offsets(list, PATIENCE).map_err(|e| self.describe(e))?;
        let found = list.elements().into_iter().map(|element| match element.offset() {
            Offset::Offset(offset) => Some((offset, element.metadata().to_owned())),
            _ => None,
        });
        Ok(found.collect())
    }

    /// Every topic in which the group has an offset.
    pub fn topics(&self) -> Result<BTreeSet<Text>, Error> {
        let metadata = self.client.fetch_metadata(None, PATIENCE).map_err(|e| self.describe(e))?;
        let partitions = metadata.topics().iter().flat_map(|topic| {
            topic.partitions().iter().map(|partition| (topic.name().into(), partition.id()))
        });
        let partitions: Vec<_> = partitions.collect();
        let committed = self.committed(&partitions)?;
        let used = partitions.into_iter().zip(committed).filter(|(_, offset)| offset.is_some());
        Ok(used.map(|((topic, _), _)| topic).collect())
    }

    /// The group must have no members.
    pub fn set_starts(&self, starts: &[(Text, i32, i64)]) -> Result<(), Error> {
        let mut list = TopicPartitionList::with_capacity(starts.len());
        for (topic, partition, offset) in starts {
            let mut element = list.add_partition(topic, *partition);
            element.set_metadata(MARK);
            element.set_offset(Offset::Offset(*offset)).map_err(|e| self.describe(e))?;
        }
        self.client.commit(&list, CommitMode::Sync).map_err(|e| self.describe(e))
    }

    /// Where each partition begins: where a reset said, or else at `otherwise`.
    pub(super) fn starts(
        &self,
        partitions: &[(Text, i32)],
        otherwise: Seek,
    ) -> Result<Vec<i64>, Error> {
        let starts = self.cluster.offsets(partitions, otherwise)?.into_iter();
        let starts = starts.zip(self.committed(partitions)?).map(|pair| match pair {
            (_, Some((offset, mark))) if mark == MARK => offset,
            (offset, _) => offset,
        });
        Ok(starts.collect())
    }

    fn describe(&self, error: KafkaError) -> Error {
        match code_of(&error) {
            RDKafkaErrorCode::GroupAuthorizationFailed => Error::denied_group("Read", self.group),
            code => Error::Passing(format!("offsets of group `{}`: {code}", self.group)),
        }
    }
}
