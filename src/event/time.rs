//! Times and durations, both in microseconds, and how they are written.

use std::fmt;

/// Microseconds: since the Unix epoch for a time, or the length of a duration.
pub type Micros = i64;

pub const MILLISECOND: Micros = 1_000;
pub const SECOND: Micros = 1_000 * MILLISECOND;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;

/// Shows a time as RFC 3339 in UTC, with three decimals, or six where needed.
#[derive(Clone, Copy, Debug)]
pub struct Rfc3339(pub Micros);

impl fmt::Display for Rfc3339 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_microsecond(self.0) {
            Ok(time) if self.0 % MILLISECOND == 0 => write!(f, "{time:.3}"),
            Ok(time) => write!(f, "{time:.6}"),
            Err(_) => write!(f, "{}us after the epoch", self.0),
        }
    }
}

/// Shows a duration as a pattern would spell it, in the largest unit that divides it: `90s`, `5m`.
#[derive(Clone, Copy, Debug)]
pub struct Spelled(pub Micros);

impl fmt::Display for Spelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(Micros, &str); 5] =
            [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s"), (MILLISECOND, "ms")];
        match UNITS.iter().find(|(length, _)| self.0 % length == 0) {
            _ if self.0 == 0 => f.write_str("0s"),
            Some((length, unit)) => write!(f, "{}{unit}", self.0 / length),
            None => write!(f, "{} MICROSECONDS", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_three_decimals_or_six() {
        assert_eq!(Rfc3339(0).to_string(), "1970-01-01T00:00:00.000Z");
        assert_eq!(Rfc3339(1_000_001).to_string(), "1970-01-01T00:00:01.000001Z");
        assert_eq!(Rfc3339(-MILLISECOND).to_string(), "1969-12-31T23:59:59.999Z");
    }

    #[test]
    fn durations_use_the_largest_whole_unit() {
        assert_eq!(Spelled(90 * SECOND).to_string(), "90s");
        assert_eq!(Spelled(48 * HOUR).to_string(), "2d");
        assert_eq!(Spelled(0).to_string(), "0s");
    }
}
