//! Protobuf. `protox` compiles schemas; reading follows a plan that is made once for each.

mod built_in;
mod indexes;
mod known;
mod plan;
mod read;
mod source;

pub use indexes::{Readers, read_indexes};
pub use plan::{Messages, Projector};
pub use source::compile;
