//! Bytes to events and back. Schemas come through the [`Schemas`] trait.
//!
//! A [`Decoder`] turns the columns in use into a tree of paths once. Each format walks a record
//! along that tree, builds the values that the tree names, and only checks the rest.

pub mod avro;
pub mod binary;
mod coerce;
mod connect;
mod decoder;
mod digits;
mod encoder;
mod error;
mod explode;
#[cfg(any(feature = "service", test, fuzzing))]
mod file;
pub mod json;
mod key;
mod outline;
mod payload;
pub mod protobuf;
mod record;
mod reshape;
mod schemas;
pub mod shape;
pub mod stray;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod unpack;
mod watch;
mod wire;

pub use decoder::Decoder;
pub use encoder::{Encoder, write_key};
pub use error::{DecodeError, Reason};
#[cfg(any(feature = "service", test, fuzzing))]
pub use file::{Chunk, Dump, Expected, FileReader};
pub use json::{parse_json, write_json};
pub use outline::check_against_schemas;
pub use record::{Headers, Record};
pub use schemas::{NoRegistry, Registered, SchemaId, SchemaKind, Schemas};
pub use table::TableDecoder;
pub use time::parse_time;

/// The largest record that is read.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// How deep lists and objects may nest in a record.
pub const MAX_DEPTH: usize = 100;
