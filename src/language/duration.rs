//! Durations as they are written, in patterns and in settings.

use crate::event::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};

/// The longest duration, 100 years. Sums of times and durations then stay far from overflow.
pub const LONGEST: Micros = 36_525 * DAY;

pub(super) const UNITS: &[(&str, Micros)] = &[
    ("microsecond", 1),
    ("millisecond", MILLISECOND),
    ("second", SECOND),
    ("minute", MINUTE),
    ("hour", HOUR),
    ("day", DAY),
    ("week", 7 * DAY),
    ("sec", SECOND),
    ("min", MINUTE),
];

const SYMBOLS: &[(&str, Micros)] = &[
    ("us", 1),
    ("ms", MILLISECOND),
    ("s", SECOND),
    ("m", MINUTE),
    ("h", HOUR),
    ("d", DAY),
    ("w", 7 * DAY),
];

/// The length of the unit that `word` names.
pub(super) fn unit(word: &str) -> Option<Micros> {
    let find = |units: &[(&str, Micros)], word: &str| {
        units.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, length)| *length)
    };
    find(SYMBOLS, word).or_else(|| find(UNITS, word.strip_suffix(['s', 'S']).unwrap_or(word)))
}

/// Reads `500ms`, `1.5h`, `1h30m` or `10 MINUTES`. Only `0` needs no unit.
pub fn parse_duration(text: &str) -> Result<Micros, String> {
    let text = text.trim();
    if text == "0" {
        return Ok(0);
    }
    let malformed = || {
        format!("`{text}` is not a duration; write it like 500ms, 10s, 5m, 2h, 1d or 10 MINUTES")
    };
    let (mut rest, mut total) = (text, 0);
    loop {
        let (number, after) = split(rest, |c| c.is_ascii_digit() || c == '.');
        let (word, after) = split(after, |c| c.is_ascii_alphabetic());
        let (unit, number) = unit(word).zip(number.parse::<f64>().ok()).ok_or_else(malformed)?;
        // Whole and fraction apart, so that large counts of a small unit stay exact.
        let fraction = number.fract() * unit as f64;
        let length =
            (number as Micros).saturating_mul(unit).saturating_add(fraction.round() as i64);
        if length == 0 && number > 0.0 {
            return Err(format!("`{text}` is shorter than a microsecond, the finest time kept"));
        }
        total = length.saturating_add(total);
        if total > LONGEST {
            return Err(format!("`{text}` is longer than the limit of 100 years"));
        }
        if after.is_empty() {
            return Ok(total);
        }
        rest = after;
    }
}

/// The leading characters that are `wanted`, and what follows them and any spaces.
fn split(text: &str, wanted: impl Fn(char) -> bool) -> (&str, &str) {
    let (head, tail) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
    (head, tail.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_in_every_spelling() {
        for (text, length) in [
            ("0", 0),
            ("7us", 7),
            ("500ms", 500 * MILLISECOND),
            (" 10 MINUTES ", 10 * MINUTE),
            ("1 week", 7 * DAY),
            ("0.1s", 100 * MILLISECOND),
            ("1h30m", 90 * MINUTE),
            ("36525d", LONGEST),
        ] {
            assert_eq!(parse_duration(text), Ok(length), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "5", "s", "-5s", "5 mss", "1.2.3s", "1 MONTH", "5s!", "5é"] {
            assert!(parse_duration(text).unwrap_err().contains("is not a duration"), "{text}");
        }
        assert!(parse_duration("36526d").unwrap_err().contains("100 years"));
        assert!(parse_duration("99999999999999999999999w").unwrap_err().contains("100 years"));
        assert!(parse_duration("0.1us").unwrap_err().contains("shorter than a microsecond"));
    }
}
