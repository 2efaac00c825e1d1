//! JSON, read in one pass. It accepts what `serde_json` accepts, up to the limit of nesting,
//! and reads the numbers that aren't finite as null.

mod plain;
mod project;
mod record;
mod scan;
mod source;
mod tree;
mod write;

pub use project::Projector;
pub use record::parse_record;
pub use tree::{object_of, parse_json, parse_keeping};
pub use write::{write_json, write_string};
