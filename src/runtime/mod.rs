//! Watermarks, tasks, shuffle, commit and restore: state machines over a small log interface.
//!
//! An instance is one [`Steward`] and some [`Worker`]s, which meet in a [`Service`]. Each is driven
//! by calls of `step`, with the time passed in. Nothing here owns a thread, a clock or a socket, so
//! the simulation runs the very code that runs on Kafka.

mod checkpoint;
mod claim;
mod commit;
mod config;
mod context;
mod dead_letter;
mod edition;
mod ends;
mod figures;
#[cfg(test)]
mod golden;
mod input;
mod inputs;
mod log;
mod matcher;
mod outputs;
mod pace;
mod progress;
mod records;
mod release;
mod restore;
mod service;
mod shuffle;
#[cfg(test)]
mod simulation;
mod starts;
mod status;
mod steward;
mod task;
mod track;
mod worker;

pub use config::{Config, InternalTopics};
pub use edition::{Cause, Stopped};
pub use log::*;
pub use records::{Outgoing, Records};
pub use release::Release;
pub use service::{Change, Refusal, Service};
pub use status::*;
pub use steward::{ReadTable, Steward};
pub use worker::Worker;

/// Why the service must stop, in words for the operator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);

/// What the caller of `step` does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Step again. The step has already waited, if there was nothing to do.
    Step,
    /// The service was stopped and all is committed: close the log.
    Done,
}
