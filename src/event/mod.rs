//! Values, times, events, projections and source coordinates: the words that every layer shares.

mod census;
mod decimal;
mod key;
mod mismatch;
mod partitioning;
mod path;
mod projection;
mod stored;
mod stored_format;
mod text;
mod time;
mod value;

pub use census::{Census, ColumnSightings, Paths, Sightings};
pub use decimal::{Decimal, quotient};
pub use key::{canonical, stable_hash, wide_hash};
pub use mismatch::{MismatchKind, is_numeral, spelt_integer};
pub use partitioning::{Partitioner, Partitioning, Readers, Ring, Serializer, java_partition};
pub use projection::{Column, Projection};
pub use stored::{ColumnMap, Corrupt, Reader, Writer};
pub use stored_format::StoredFormat;
pub use text::{first_word, same_text, short_text};
pub use time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, Rfc3339, SECOND, Spelled};
pub use value::{Kind, Text, Value};

/// A stream's index in the plan. It holds within one process only: store the stream's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(pub u32);

impl StreamId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where an event came from. Orders the events of one stream that have equal times.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    /// For an event that is another pattern's match: bytes that sort as such matches must.
    pub lineage: Option<Box<[u8]>>,
    pub partition: i32,
    pub offset: i64,
    /// The event's place in its record, which may hold a list of them.
    pub index: u32,
}

impl Origin {
    pub fn at(partition: i32, offset: i64) -> Self {
        Self { partition, offset, ..Self::default() }
    }
}

/// A few values lie within their event, which saves an allocation and a cache miss.
pub type Values = smallvec::SmallVec<[Value; INLINE]>;

const INLINE: usize = 4;

/// One event, cut down to the columns of its stream's [`Projection`].
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub time: Micros,
    pub stream: StreamId,
    pub origin: Origin,
    /// One value for each slot of the projection as it was when the event was read.
    pub values: Values,
}

impl Event {
    /// An event with a null in each of `width` slots.
    pub fn blank(stream: StreamId, origin: Origin, width: usize) -> Self {
        Self { time: 0, stream, origin, values: Values::from_elem(Value::Null, width) }
    }

    /// Appends such an event, with no origin yet. It is made where it will stay, since it is large.
    #[inline(always)]
    pub fn push_blank(events: &mut Vec<Self>, stream: StreamId, width: usize) -> &mut Self {
        let nulls = || Values::from_buf_and_len(Default::default(), width.min(INLINE));
        let blank = |_| Self { time: 0, stream, origin: Origin::default(), values: nulls() };
        let at = events.len();
        events.extend((0..1).map(blank));
        if width > INLINE {
            events[at].values = Values::from_vec(vec![Value::Null; width]);
        }
        &mut events[at]
    }

    /// Empties a batch. Most hold nothing that must be freed, and one look at all is quicker than
    /// a call for each value.
    pub fn clear_all(events: &mut Vec<Self>) {
        let owns_memory = |Self { origin, values, .. }: &Self| {
            values.spilled() || origin.lineage.is_some() || values.iter().any(Value::owns_memory)
        };
        match events.iter().any(owns_memory) {
            true => events.clear(),
            false => events.drain(..).for_each(std::mem::forget),
        }
    }

    /// The value in `slot`. A column that was added after the event was read is null.
    #[inline]
    pub fn value(&self, slot: usize) -> &Value {
        static NULL: Value = Value::Null;
        self.values.get(slot).unwrap_or(&NULL)
    }

    /// An estimate of the memory that the event holds.
    pub fn bytes(&self) -> usize {
        let inline = if self.values.spilled() { 0 } else { size_of_val(&*self.values) };
        size_of::<Self>() + self.values.iter().map(Value::bytes).sum::<usize>() - inline
    }
}
