//! Protobuf. `protox` compiles schemas; reading follows a plan that is made once for each.

mod known;
mod plan;
mod read;
mod source;

pub use plan::{Messages, Projector};
pub use source::{compile, message_at, read_indexes};
