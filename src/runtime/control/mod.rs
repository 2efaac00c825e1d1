//! The control plane: what an instance does once, and not for each task.

mod amend;
mod builder;
mod catalog_sync;
mod controller;
mod files;
mod follower;
mod format_gate;
mod handovers;
mod memory_guard;
mod open;
mod peers;
mod placing;
mod preview;
mod request;
mod sampling;
mod sinks;
mod tables;
mod topics;
mod trim;
mod warm_up_watch;

pub use controller::Controller;
pub use open::Opened;
pub use preview::{Edit, Effect, Preview, Takeover, Timing};
pub use tables::ReadTable;

pub use sinks::keyless_warning;
