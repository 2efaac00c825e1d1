//! Runs patterns on bounded input: files, or a stretch of their topics.
//!
//! [`Partitions`] decode the input, a [`Source`] puts their events in batches in nearly the order
//! of time, and a [`ShardPool`] runs the patterns on the batches. Nothing here prints: matches go
//! to a writer, and all else to an [`Observer`].

mod backtest;
mod compare;
mod feed;
mod history;
mod leap;
mod lines;
mod merge;
mod observer;
mod pool;
mod readers;
mod shard;
mod sort;
mod source;
mod spool;
mod stored;
mod stretch;

pub use backtest::Topics;
pub use compare::{Difference, Frozen, Harvest, harvest};
pub use feed::InputFile;
pub use history::Probe;
pub use leap::Leap;
pub use lines::Lines;
pub use merge::Merge;
pub use observer::Observer;
pub use pool::ShardPool;
pub use readers::Readers;
pub use shard::Setup;
pub use sort::{RUN_BYTES, Sorted};
pub use source::{Partitions, Source};
pub use stored::{read_catalog, read_partition, read_task, waiting_deadlines};
pub use stretch::Broker;
