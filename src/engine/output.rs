//! What the engine gives back.

use super::mismatch::Mismatch;
use crate::event::{Event, Micros, Text, Value};
use crate::plan::PatternId;

#[derive(Debug, Default)]
pub struct Output {
    pub matches: Vec<Match>,
    /// Matches as events of the streams that other patterns read. Each goes to `Engine::route`.
    pub derived: Vec<Event>,
    pub resets: Vec<KeyReset>,
    /// The pattern and the time of each match that a gap in the history has put in doubt.
    pub withheld: Vec<(PatternId, Micros)>,
    /// One for each place in a pattern, the first time that there is a mismatch there.
    pub mismatches: Vec<Mismatch>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Match {
    pub pattern: PatternId,
    /// That of `KEYED BY`. Otherwise null without `PARTITION BY`, the lone value, or an object of
    /// the parts.
    pub key: Value,
    /// Those of `HEADERS` and `LABELS`.
    pub headers: Vec<(Text, Text)>,
    pub time: Micros,
    /// A hash of the pattern's name, the branch, the window and the source coordinates.
    pub id: u128,
    pub record: Value,
    pub turn: Turn,
}

impl Match {
    /// Its headers as an object.
    pub fn header_object(&self) -> Value {
        Value::Object(
            self.headers
                .iter()
                .map(|(name, text)| (name.clone(), Value::Str(text.clone())))
                .collect(),
        )
    }
}

/// Orders a group's matches of one time, however its keys are shared among engines: by the events
/// that end them, and then those that the clock ends, by their first events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub(super) by_clock: bool,
    /// Its time, input, partition, offset and index.
    pub(super) event: (Micros, u32, i32, i64, u32),
}

/// A key passed a limit, and the pattern has forgotten its events up to `time`.
#[derive(Clone, Debug, PartialEq)]
pub struct KeyReset {
    pub pattern: PatternId,
    pub key: Value,
    pub time: Micros,
    /// The name of the field of [`Limits`].
    pub limit: &'static str,
}

/// What one key may cost. Past a limit it is reset, and all other keys go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Events, panes and distinct values stored for one variable.
    pub entries_per_key: usize,
    /// Matches of one pattern that one event or deadline ends.
    pub matches_per_event: usize,
    /// Stored events tried in the search for them.
    pub steps_per_event: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            entries_per_key: 1_000_000,
            matches_per_event: 1_000_000,
            steps_per_event: 50_000_000,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Stored events, panes and marks, in memory or on disk.
    pub entries: u64,
    /// An estimate of its memory.
    pub bytes: u64,
    /// What it counts for against the disk's limit.
    pub disk: u64,
    /// Events in the sequencer.
    pub waiting: u64,
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            entries: sum.entries + part.entries,
            bytes: sum.bytes + part.bytes,
            disk: sum.disk + part.disk,
            waiting: sum.waiting + part.waiting,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub matches: u64,
    /// Events and deadlines whose matches `SUPPRESS` dropped.
    pub suppressed: u64,
    pub resets: u64,
    /// The work of its searches: stored events tried, and matches built.
    pub steps: u64,
    /// Those of unlike types.
    pub mismatches: u64,
}

impl Counts {
    pub(super) fn add(&mut self, more: Self) {
        let Self { matches, suppressed, resets, steps, mismatches } = more;
        self.matches += matches;
        self.suppressed += suppressed;
        self.resets += resets;
        self.steps += steps;
        self.mismatches += mismatches;
    }
}
