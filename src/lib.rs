//! Complex event processing: compile patterns, push events, advance time, take matches.
//!
#![doc = include_str!("../docs/library.md")]
#![cfg_attr(not(feature = "service"), allow(dead_code, unused_imports))]

mod catalog;
#[cfg(feature = "service")]
mod cli;
#[cfg(feature = "service")]
mod disk;
mod engine;
mod event;
mod format;
#[cfg(feature = "service")]
mod kafka;
mod language;
mod library;
#[cfg(feature = "service")]
mod offline;
mod plan;
mod runtime;
#[cfg(feature = "service")]
mod secret;
#[cfg(feature = "service")]
mod server;
#[cfg(any(test, fuzzing))]
mod testing;
#[cfg(feature = "service")]
mod why;

pub use library::{Arrival, Error, ErrorKind, Match, Matcher, Patterns};
#[cfg(any(test, fuzzing))]
pub use testing::fuzzing;

/// The entry point of the binary. Not part of the library's API.
#[cfg(feature = "service")]
#[doc(hidden)]
pub use cli::main as run_command_line;
