//! Avro. `apache-avro` parses schemas; reading follows a plan that is compiled once for each.

mod derive;
mod project;
mod read;
mod types;
mod write;

pub use derive::schema_of;
pub use project::Projector;
pub use types::Types;
