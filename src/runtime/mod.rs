//! Watermarks, tasks, shuffle, commit and restore: state machines over a small log interface.

mod config;
mod log;
mod pending;
mod records;
mod service;
mod status;

pub use config::{Config, InternalTopics};
pub use log::*;
pub use pending::{Fault, Next, ReadTable, Steward, Worker};
pub use records::{Header, Outgoing, Records};
pub use service::{Cause, Change, Refusal, Release, Service, Stopped};
pub use status::*;
