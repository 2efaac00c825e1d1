//! Where Kafka's producers put a key, and which task reads it there. State is stored by task, so
//! none of this may change.

use serde::{Deserialize, Serialize};

use super::value::Value;

/// A task may be left without keys, but no more than three in four.
const MOST_TASKS_A_PARTITION: u32 = 4;

/// How a topic is thought to be partitioned by a group's key. A wrong thought only costs time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Partitioning {
    pub partitioner: Partitioner,
    pub serializer: Serializer,
    /// For a key of several parts, the one that the records are keyed by.
    pub part: Option<u8>,
    pub partitions: u32,
    pub readers: Readers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Partitioner {
    /// The default of the Java client.
    Murmur2,
    /// The default of librdkafka.
    Crc32,
}

/// How a value becomes a record's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Serializer {
    /// Text as it is, and an integer as its digits.
    Text,
    /// The same in double quotes, as JSON has a string.
    Quoted,
    /// Java's eight bytes of an integer, and its four.
    Long,
    Integer,
}

/// Which tasks read a topic: from this place of the [`Ring`] on, one for each partition. Without a
/// place, as in an application of the first release, task *p* mod `tasks` reads partition *p*.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Readers(pub Option<u32>);

/// All tasks, in an order that leaps about. Any few in a row then fall to different threads, whether
/// the consumer group deals the tasks out in turn or in ranges.
#[derive(Clone, Copy, Debug)]
pub struct Ring {
    tasks: u32,
    stride: u32,
}

impl Ring {
    pub fn new(tasks: u32) -> Self {
        let tasks = tasks.max(1);
        let is_coprime = |stride: &u32| {
            (2..=*stride).all(|by| !stride.is_multiple_of(by) || !tasks.is_multiple_of(by))
        };
        // The golden ratio leaves the widest gaps.
        let golden = (u64::from(tasks) * 618).div_ceil(1_000) as u32;
        Self { tasks, stride: (1..=golden).rfind(is_coprime).unwrap_or(1) }
    }

    #[inline]
    pub fn tasks(self) -> u32 {
        self.tasks
    }

    #[inline]
    pub fn reader(self, readers: Readers, partition: u32) -> u32 {
        let Readers(Some(first)) = readers else { return partition % self.tasks };
        let place = u64::from(first) + u64::from(partition);
        (place * u64::from(self.stride) % u64::from(self.tasks)) as u32
    }
}

impl Partitioning {
    /// Whether following it leaves enough tasks with keys.
    #[inline]
    pub fn suits(&self, tasks: u32) -> bool {
        self.partitions > 1 && self.partitions.saturating_mul(MOST_TASKS_A_PARTITION) >= tasks
    }

    /// None for a key that the serializer doesn't take. Equal keys give the same.
    #[inline]
    pub fn partition_of(&self, key: &Value) -> Option<u32> {
        let key = match (self.part, key) {
            (Some(part), Value::List(parts)) => parts.get(usize::from(part))?,
            _ => key,
        };
        let of = |bytes: &[u8]| self.partitioner.partition(bytes, self.partitions);
        Some(match (self.serializer, key) {
            (Serializer::Text, Value::Str(text)) => of(text.as_bytes()),
            (Serializer::Text, _) => of(itoa::Buffer::new().format(key.as_i64()?).as_bytes()),
            (Serializer::Quoted, _) => of(&[b"\"", key.as_str()?.as_bytes(), b"\""].concat()),
            (Serializer::Long, _) => of(&key.as_i64()?.to_be_bytes()),
            (Serializer::Integer, _) => of(&i32::try_from(key.as_i64()?).ok()?.to_be_bytes()),
        })
    }

    /// The bytes that set a group with it apart from others.
    pub fn identity(&self) -> [u8; 12] {
        let mut bytes = [0; 12];
        let part = self.part.map_or(0, |part| part.wrapping_add(1));
        let (kinds, has_place) = ((self.partitioner, self.serializer), self.readers.0.is_some());
        bytes[..4].copy_from_slice(&[kinds.0 as u8, kinds.1 as u8, part, has_place.into()]);
        bytes[4..8].copy_from_slice(&self.partitions.to_le_bytes());
        bytes[8..].copy_from_slice(&self.readers.0.unwrap_or(0).to_le_bytes());
        bytes
    }
}

impl Partitioner {
    #[inline]
    pub fn partition(self, key: &[u8], partitions: u32) -> u32 {
        let hash = match self {
            Self::Murmur2 => murmur2(key) & 0x7fff_ffff,
            Self::Crc32 => crc32fast::hash(key),
        };
        hash % partitions.max(1)
    }
}

pub fn java_partition(key: &[u8], partitions: u32) -> i32 {
    Partitioner::Murmur2.partition(key, partitions) as i32
}

/// MurmurHash2, with Kafka's seed.
#[inline]
fn murmur2(bytes: &[u8]) -> u32 {
    const MIX: u32 = 0x5bd1_e995;
    let (words, tail) = bytes.as_chunks::<4>();
    let mut hash = 0x9747_b28c ^ bytes.len() as u32;
    for word in words {
        let word = u32::from_le_bytes(*word).wrapping_mul(MIX);
        hash = hash.wrapping_mul(MIX) ^ (word ^ (word >> 24)).wrapping_mul(MIX);
    }
    if !tail.is_empty() {
        hash ^= tail.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte));
        hash = hash.wrapping_mul(MIX);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(MIX);
    hash ^ (hash >> 15)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn murmur2_agrees_with_the_java_client() {
        let known = [
            ("21", -973_932_308),
            ("abc", 479_470_107),
            ("foobar", -790_332_482),
            ("a-little-bit-long-string", -985_981_536),
        ];
        for (key, hash) in known {
            assert_eq!(murmur2(key.as_bytes()) as i32, hash, "{key}");
        }
    }

    #[test]
    fn the_bytes_that_name_a_group_are_pinned() {
        let (partitioner, serializer) = (Partitioner::Crc32, Serializer::Long);
        let (part, readers) = (Some(2), Readers(Some(7)));
        let topic = Partitioning { partitioner, serializer, part, partitions: 300, readers };
        assert_eq!(topic.identity(), [1, 2, 3, 1, 44, 1, 0, 0, 7, 0, 0, 0]);
    }

    #[test]
    fn the_ring_has_every_task_once_and_keeps_its_order() {
        let order = |tasks| {
            let ring = Ring::new(tasks);
            Vec::from_iter((0..tasks).map(|partition| ring.reader(Readers(Some(0)), partition)))
        };
        assert_eq!(order(8), [0, 5, 2, 7, 4, 1, 6, 3]);
        assert_eq!(order(12)[..4], [0, 7, 2, 9]);
        for tasks in 1..200 {
            assert_eq!(BTreeSet::from_iter(order(tasks)), BTreeSet::from_iter(0..tasks));
        }
        assert_eq!(Ring::new(8).reader(Readers(None), 11), 3);
    }

    #[test]
    fn equal_keys_have_one_partition_under_every_serializer() {
        use Serializer::*;
        let spellings: [(_, &[u8]); 3] =
            [(Text, b"258"), (Long, &[0, 0, 0, 0, 0, 0, 1, 2]), (Integer, &[0, 0, 1, 2])];
        for (serializer, bytes) in spellings {
            let (partitioner, readers) = (Partitioner::Murmur2, Readers(None));
            let topic =
                Partitioning { partitioner, serializer, part: None, partitions: 97, readers };
            for key in [Value::Int(258), Value::Float(258.0), Value::decimal("258.00").unwrap()] {
                assert_eq!(topic.partition_of(&key), Some(java_partition(bytes, 97) as u32));
            }
            assert_eq!(topic.partition_of(&Value::Float(0.5)), None);
        }
    }
}
