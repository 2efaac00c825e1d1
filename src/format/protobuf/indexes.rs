//! From a record's message indexes to the reader of its message type.
//!
//! A `map` field has a hidden message type for its entries. Python's serializer counts those among
//! the nested messages and Java's doesn't, so the same indexes may name two messages.

use prost_reflect::{DynamicMessage, FileDescriptor, MessageDescriptor};
use smallvec::SmallVec;

use super::plan::{Messages, Projector};
use super::source::{compile, lists_map_entries};
use crate::format::binary::{Fault, unzigzag, varint};
use crate::format::shape::Shape;
use crate::format::{DecodeError, MAX_DEPTH, Reason};

/// A message's place at each level of nesting.
type Indexes = SmallVec<[usize; 4]>;

/// A schema, with a reader for each of its message types that was seen so far.
pub struct Readers {
    file: FileDescriptor,
    /// How the client that registered the schema counts.
    counts_map_entries: bool,
    /// With the one or two types that the indexes may name, the likelier first.
    seen: Vec<(Indexes, Vec<(MessageDescriptor, Projector)>)>,
}

impl Readers {
    pub fn new(text: &str, references: &[(String, String)]) -> Result<Self, String> {
        let file = compile(text, references)?;
        Ok(Self { file, counts_map_entries: lists_map_entries(text), seen: Vec::new() })
    }

    /// The reader of `message`, whose type is at `indexes`.
    #[inline]
    pub fn pick(
        &mut self,
        indexes: Indexes,
        message: &[u8],
        shape: &Shape,
    ) -> Result<&Projector, DecodeError> {
        let place = match self.seen.iter().position(|(known, _)| *known == indexes) {
            Some(place) => place,
            None => self.learn(indexes, shape)?,
        };
        Ok(match &self.seen[place].1[..] {
            [(likely, _), (other, reader)] if !fits(likely, message) && fits(other, message) => {
                reader
            }
            readers => &readers[0].1,
        })
    }

    fn learn(&mut self, indexes: Indexes, shape: &Shape) -> Result<usize, DecodeError> {
        let ways = [self.counts_map_entries, !self.counts_map_entries].into_iter();
        let mut types: Vec<_> = ways.filter_map(|way| self.message_at(&indexes, way)).collect();
        types.dedup();
        if types.is_empty() {
            let message = format!("the schema has no message at {indexes:?}");
            return Err(Reason::UnknownSchema.because(message));
        }
        let reader = |of: MessageDescriptor| (of.clone(), Projector::new(Messages::new(of), shape));
        self.seen.push((indexes, types.into_iter().map(reader).collect()));
        Ok(self.seen.len() - 1)
    }

    fn message_at(&self, indexes: &[usize], counts_entries: bool) -> Option<MessageDescriptor> {
        let (first, nested) = indexes.split_first()?;
        nested.iter().try_fold(self.file.messages().nth(*first)?, |message, index| {
            let mut counted =
                message.child_messages().filter(|it| counts_entries || !it.is_map_entry());
            counted.nth(*index).filter(|it| !it.is_map_entry())
        })
    }
}

/// Whether the type has every field that the bytes hold, in the form that they hold it.
#[cold]
fn fits(of: &MessageDescriptor, bytes: &[u8]) -> bool {
    DynamicMessage::decode(of.clone(), bytes).is_ok_and(|it| it.unknown_fields().next().is_none())
}

/// Reads which of a file's messages a record holds.
#[inline]
pub fn read_indexes(bytes: &mut &[u8]) -> Result<Indexes, Fault> {
    let mut index = || usize::try_from(unzigzag(varint(bytes)?)).map_err(|_| Fault::Length);
    match index()? {
        0 => Ok(SmallVec::from_slice(&[0])),
        count @ ..MAX_DEPTH => (0..count).map(|_| index()).collect(),
        _ => Err(Fault::Depth),
    }
}
