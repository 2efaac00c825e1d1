//! What each task tells all tasks about handovers and missing history, from stored format 2 on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::handover::HandoverId;
use crate::event::{Micros, Text};

/// A time for some streams, by their names.
pub type StreamTimes = BTreeMap<Text, Micros>;

/// A task's last notes stand for all its earlier ones. They follow the events that they speak of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notes {
    /// The gaps that retention had left in its partitions before it first read them.
    pub gaps: StreamTimes,
    /// By incarnation, its watermarks when it first ran that. Streams that it hadn't read are left out.
    pub openings: BTreeMap<u64, StreamTimes>,
    pub handovers: BTreeMap<HandoverId, Progress>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub step: Step,
    /// Once all tasks are ready: a time above all that this one has read. The greatest is the switch.
    pub bid: Option<Micros>,
    /// None once its rehearsal has ended, and holds no clock.
    pub rehearsal: Option<Rehearsed>,
    /// Where the history that it has read is incomplete.
    pub gaps: StreamTimes,
}

impl Progress {
    pub fn digested(&self) -> Micros {
        self.rehearsal.as_ref().map_or(Micros::MAX, |rehearsed| rehearsed.digested)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Step {
    #[default]
    Reading,
    /// It has caught up with the live input.
    Ready,
    /// Its new versions have their state.
    Rehearsed,
    /// Its formers have reported their last.
    Finished,
}

/// How far one task's rehearsal has got.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rehearsed {
    /// No event of history that it sends from now on has a smaller time.
    pub watermarks: StreamTimes,
    /// It has processed the history below this time, so senders may send more.
    pub digested: Micros,
    /// How many offsets it has read, and of how many.
    pub offsets: (u64, u64),
}

/// Raises a stream's time to at least `time`.
pub fn raise(times: &mut StreamTimes, stream: &Text, time: Micros) {
    times.entry(stream.clone()).and_modify(|known| *known = time.max(*known)).or_insert(time);
}
