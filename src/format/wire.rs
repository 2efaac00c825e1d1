//! The Confluent wire format: which schema a key or a value was written with.

use super::record::Headers;
use super::schemas::SchemaId;

/// Which part of a record is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Key,
    Value,
}

pub struct Frame<'a> {
    pub id: SchemaId,
    /// What follows the id when that is in a header: Protobuf's message indexes.
    pub in_header: Option<&'a [u8]>,
    pub body: &'a [u8],
}

/// Finds the schema's id in the part's header, or else at the start of its bytes.
#[inline]
pub fn frame<'a>(part: Part, bytes: &'a [u8], headers: &'a dyn Headers) -> Option<Frame<'a>> {
    let header = if part == Part::Key { "__key_schema_id" } else { "__value_schema_id" };
    match headers.last(header).and_then(split_id) {
        Some((id, rest)) => Some(Frame { id, in_header: Some(rest), body: bytes }),
        None => split_id(bytes).map(|(id, body)| Frame { id, in_header: None, body }),
    }
}

#[inline]
fn split_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => {
            let (id, rest) = rest.split_first_chunk()?;
            Some((SchemaId::Number(u32::from_be_bytes(*id)), rest))
        }
        (1, rest) => {
            let (guid, rest) = rest.split_first_chunk()?;
            Some((SchemaId::Guid(u128::from_be_bytes(*guid)), rest))
        }
        _ => None,
    }
}

pub fn write_id(id: u32, out: &mut Vec<u8>) {
    out.push(0);
    out.extend_from_slice(&id.to_be_bytes());
}
