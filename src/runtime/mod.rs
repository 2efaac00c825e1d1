//! Watermarks, tasks, shuffle, commit and restore: state machines over a small log interface.
//!
//! An instance is one [`Controller`] and some [`Worker`]s, which meet in a [`Service`]. Each is driven
//! by calls of `step`, with the time passed in. Nothing here owns a thread, a clock or a socket, so
//! the simulation runs the very code that runs on Kafka.

mod config;
mod control;
mod log;
mod metrics;
mod pace;
mod partition_reader;
mod read_size;
pub mod records;
mod requests;
mod rescale;
mod schema_wait;
mod service;
mod shared;
pub mod shuffle;
pub mod source;
mod step;
pub mod task;
pub mod time;
pub mod versions;
mod warming;
mod worker;

pub use config::{Config, InternalTopics};
pub use control::{
    Controller, Edit, Effect, Opened, Preview, ReadTable, Takeover, Timing, keyless_warning,
};
pub use log::*;
pub use metrics::status::*;
pub use metrics::warmth::Warming;
pub use partition_reader::{PartitionReader, for_decoding};
pub use records::{Outgoing, Records};
pub use requests::{Change, Refusal};
pub use rescale::Rescaler;
pub use service::Service;
pub use step::{Fault, Next};
pub use versions::catalog_record::{Cause, Stopped};
pub use versions::deployment::Deployment;
pub use warming::gaps::tell_rehearsal as set_gaps;
pub use worker::Worker;
pub use worker::restore::Restore;
