//! Checks a stream's declared `key` against where its records really are.

use crate::event::{Event, Value, canonical};
use crate::format::write_json;

/// That the value in `slot` decides an event's partition, as it would for Kafka's Java client.
#[derive(Clone, Copy, Debug)]
pub struct KeyCheck {
    pub slot: usize,
    pub partitions: u32,
}

impl KeyCheck {
    /// The partition that the event belongs in, if it is in another.
    ///
    /// The field is hashed, not the record's key: a match needs equal values to meet in one task,
    /// however each topic spells its keys.
    #[inline]
    pub fn broken_by(&self, event: &Event, scratch: &mut Vec<u8>) -> Option<i32> {
        let due = self.partition_of(event.value(self.slot), scratch);
        due.filter(|due| *due != event.origin.partition)
    }

    /// None for null, which is no key.
    #[inline]
    pub fn partition_of(&self, key: &Value, scratch: &mut Vec<u8>) -> Option<i32> {
        let bytes = match key {
            Value::Null => return None,
            Value::Str(text) => text.as_bytes(),
            other => {
                scratch.clear();
                write_json(&canonical(other.clone()), scratch);
                scratch
            }
        };
        Some(java_partition(bytes, self.partitions))
    }
}

pub fn java_partition(key: &[u8], partitions: u32) -> i32 {
    ((murmur2(key) & 0x7fff_ffff) % partitions) as i32
}

/// MurmurHash2, with Kafka's seed.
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
}
