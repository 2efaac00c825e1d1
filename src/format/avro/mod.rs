//! Avro. Reading follows a plan that is compiled once for each schema.

mod derive;
mod parse;
mod project;
mod read;
mod types;
mod write;

pub use derive::schema_of;
pub use project::Projector;
pub use types::Types;
