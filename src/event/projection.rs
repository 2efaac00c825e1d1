//! Which parts of a stream's records are in use, and the slot of each in an event.

use super::value::Text;

/// One thing to take from a record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Column {
    /// A field by its path through nested objects: `geo.lat` is `["geo", "lat"]`. Never empty.
    Field(Vec<Text>),
    /// The whole event, as an object.
    Whole,
    /// The record's key.
    RecordKey,
    /// The last record header of this name, as text.
    Header(Text),
    /// Filled in after decoding, by the expression that this text spells. Decoders leave it null.
    Derived(Text),
    /// A slot that no pattern reads any longer. Decoders leave it null.
    Unused,
}

/// A stream's columns in slot order. A slot keeps its number while its column is in use, so events
/// in memory stay valid when patterns change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Projection {
    pub columns: Vec<Column>,
}

impl Projection {
    pub fn slot(&self, column: &Column) -> Option<usize> {
        self.columns.iter().position(|known| known == column)
    }

    /// The slot of `column`, added at the end if it is new.
    pub fn require(&mut self, column: Column) -> usize {
        self.slot(&column).unwrap_or_else(|| {
            self.columns.push(column);
            self.columns.len() - 1
        })
    }
}
