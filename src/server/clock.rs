//! The wall clock, and lengths of time in seconds.

use crate::event::Micros;

pub fn now() -> Micros {
    jiff::Timestamp::now().as_microsecond()
}

pub fn seconds(length: Micros) -> f64 {
    length as f64 / 1e6
}

/// How far `time` is behind `now`, in seconds.
pub fn behind(now: Micros, time: Micros) -> f64 {
    seconds(now.saturating_sub(time).max(0))
}
