//! Doing things no more often than they are wanted.

use ahash::AHashMap;

use crate::event::{Micros, SECOND, Text};

/// When something was last done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pace(Option<Micros>);

impl Pace {
    /// Also true if the wall clock was set back, which must not stall anything.
    pub fn has_passed(&self, length: Micros, now: Micros) -> bool {
        self.0.is_none_or(|last| now < last || now - last >= length)
    }

    pub fn mark(&mut self, now: Micros) {
        self.0 = Some(now);
    }

    /// True at most once in `interval`.
    pub fn is_due(&mut self, interval: Micros, now: Micros) -> bool {
        let due = self.has_passed(interval, now);
        if due {
            self.mark(now);
        }
        due
    }

    /// How long until `length` has passed.
    pub fn remaining(&self, length: Micros, now: Micros) -> Micros {
        self.0.map_or(0, |last| (last + length - now).clamp(0, length))
    }
}

/// Bounds the log: one line in ten seconds for each kind of trouble with each subject.
#[derive(Default)]
pub struct Throttle(AHashMap<(&'static str, Text), (Pace, u64)>);

impl Throttle {
    /// If a line is due, how often this has happened since the last one.
    pub fn admit(&mut self, kind: &'static str, subject: &str, now: Micros) -> Option<u64> {
        let (pace, count) = self.0.entry((kind, subject.into())).or_default();
        *count += 1;
        pace.is_due(10 * SECOND, now).then(|| std::mem::take(count))
    }

    pub fn warn(&mut self, kind: &'static str, subject: &str, now: Micros, text: &str) {
        if self.admit(kind, subject, now).is_some() {
            tracing::warn!("{kind}: {text}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gives_one_line_in_ten_seconds_with_its_count() {
        let mut throttle = Throttle::default();
        let lines: Vec<_> =
            (0..25).filter_map(|second| throttle.admit("late", "a", second * SECOND)).collect();
        assert_eq!(lines, [1, 10, 10]);
        assert_eq!(throttle.admit("late", "b", 24 * SECOND), Some(1));
    }

    #[test]
    fn a_clock_that_was_set_back_stalls_nothing() {
        let mut pace = Pace::default();
        pace.mark(100 * SECOND);
        assert!(!pace.is_due(SECOND, 100 * SECOND));
        assert!(pace.is_due(SECOND, 50 * SECOND));
    }
}
