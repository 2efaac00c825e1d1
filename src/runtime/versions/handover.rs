//! What the catalog records of *handovers*.
//!
//! A pattern that is added, changed or started again takes over at one *switch* time, on which the
//! tasks agree. Until all have passed it, the version that it replaces runs on as a *former*. The
//! patterns that a catalog version changes on connected streams share one handover.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct HandoverId {
    /// The catalog version that formed it.
    pub version: u64,
    pub number: u32,
}

/// A pattern's part in a handover.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Handover {
    pub id: HandoverId,
    pub phase: Phase,
    /// Whether it takes over from a former. If not, it reports from its inputs' clock at the change.
    pub replaces: bool,
    /// Whether it is its former's own text, which moves to a shared group once that has seen its reach.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rejoins: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It needs history, and too many others are reading theirs.
    Queued,
    /// The tasks rehearse it on its history.
    Rehearsing,
    /// It has its state, and waits for the clocks to pass the switch.
    Switching,
}

/// Where a pattern's state is, and since when it has been gathered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Footing {
    /// The catalog version whose warm-up made its group. 0 for the group that its keys alone give it.
    pub salt: u64,
    /// The incarnation after whose start it sees events, unless that is its own. 0 if it sees all.
    pub start: Option<u64>,
}

impl Footing {
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }
}

/// The handovers that every task has brought to the end of a phase.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settled {
    pub rehearsed: Vec<HandoverId>,
    pub finished: Vec<HandoverId>,
}

#[cfg(test)]
thread_local! {
    /// The times of events. The simulation sets them, to show that it catches a former that goes on
    /// for one event too long.
    pub static OVERRUN: std::cell::RefCell<std::collections::BTreeSet<crate::event::Micros>> = Default::default();
}
