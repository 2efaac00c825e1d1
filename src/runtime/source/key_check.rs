//! Checks a stream's declared `key` against where its records really are.

use crate::event::{Event, Value, canonical, java_partition};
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
