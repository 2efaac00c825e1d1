//! What an offline run tells its caller, apart from the matches.

use std::io::Read;

use super::leap::Leap;
use crate::engine::{Mismatch, Output};
use crate::event::{Event, Micros, StreamId};

/// Hears of progress, and of input that was not used. A *place* says where the user will find a
/// record, such as `logins.csv:12`.
pub trait Observer {
    /// A file was opened, whose `size` is known unless it is a pipe. It is read through the result.
    fn watch(&self, bytes: Box<dyn Read + Send>, _size: Option<u64>) -> Box<dyn Read + Send> {
        bytes
    }

    /// This many more offsets of topics are to be read.
    fn expect_offsets(&self, _count: i64) {}

    fn passed_offsets(&self, _count: i64) {}

    /// The same warning may come many times.
    fn warn(&mut self, _warning: String) {}

    /// Events were decoded: some inside the times asked for, and some outside them.
    fn decoded(&mut self, _inside: u64, _outside: u64) {}

    fn tombstones(&mut self, _count: u64) {}

    /// A record gave no events. `stream` is given for the records of files.
    fn unreadable(&mut self, _stream: Option<StreamId>, _place: &str, _cause: &str) {}

    /// An event was late, and a `lateness` of `needed` would have saved it. A `leap` is to blame.
    fn late(
        &mut self,
        _event: &Event,
        _needed: Micros,
        _leap: Option<&Leap>,
        _place: &dyn Fn() -> String,
    ) {
    }

    /// A shard found `count` more matches. `warnings` holds its resets and its new mismatches.
    fn matched(&mut self, _count: u64, _warnings: Output) {}

    /// A shard met these mismatches so many more times.
    fn mismatched(&mut self, _mismatches: Vec<Mismatch>) {}
}

/// Hears nothing.
impl Observer for () {}
