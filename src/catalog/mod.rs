//! Streams, tables, patterns, flows and tests as one validated set.

mod model;

pub use model::*;
