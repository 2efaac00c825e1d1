//! What schemas say about values before any is read: enough to find a misspelt field or a wrong
//! type, and to derive a sink's schema.

mod check;
mod infer;
mod json_schema;
mod model;
mod streams;

pub use check::check_against_schemas;
pub use model::{Outline, Tracer};
pub use streams::Outlines;
