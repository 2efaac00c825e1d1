//! The spellings of a time zone.

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};

use super::function::Function;
use super::tree::{Expr, ExprKind, Pattern};
use crate::event::Value;

/// `Europe/Berlin`, `UTC`, an offset such as `+05:30` or `UTC+8`, or a POSIX rule.
pub fn parse_zone(text: &str) -> Option<TimeZone> {
    let text = text.trim();
    parse_offset(text).map(TimeZone::fixed).or_else(|| by_posix(text))
}

/// `Z`, `UTC`, `+8`, `-0330`, `GMT+08:00`, `UTC +5.5`. A plus is east of Greenwich.
pub fn parse_offset(text: &str) -> Option<Offset> {
    let letters = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    let (name, rest) = (&text[..letters], text[letters..].trim_start());
    let is_greenwich = ["UTC", "GMT", "UT", "Z"].iter().any(|it| it.eq_ignore_ascii_case(name));
    if !is_greenwich && letters > 0 {
        return None;
    } else if rest.is_empty() {
        return is_greenwich.then_some(Offset::UTC);
    }
    let sign = if rest.starts_with('+') { 1 } else { -1 };
    let size = rest.strip_prefix(['+', '-', '\u{2212}', '\u{2013}'])?.trim_start();
    Offset::from_seconds(sign * seconds(size)?).ok()
}

fn seconds(size: &str) -> Option<i32> {
    let (hours, rest) = match size.bytes().take_while(u8::is_ascii_digit).count() {
        digits @ 1..=2 => size.split_at(digits),
        digits @ 3..=4 => size.split_at(digits - 2),
        _ => return None,
    };
    let minutes = match rest {
        "" | ".0" | ".00" => "00",
        ".5" | ".50" | ".30" => "30",
        ".75" | ".45" => "45",
        _ => rest.strip_prefix(':').unwrap_or(rest),
    };
    let [tens @ b'0'..=b'5', ones @ b'0'..=b'9'] = *minutes.as_bytes() else { return None };
    let hours: i32 = hours.parse().ok().filter(|hours| *hours < 24)?;
    Some(hours * 3600 + i32::from((tens - b'0') * 10 + ones - b'0') * 60)
}

fn by_posix(text: &str) -> Option<TimeZone> {
    DateTimeParser::new().parse_time_zone(text).ok()
}

/// Whether release 0.1.0 refuses this zone, or puts it on the other side of Greenwich.
pub fn is_new_zone(text: &str) -> bool {
    let offset = |zone: TimeZone| zone.to_offset(jiff::Timestamp::UNIX_EPOCH);
    parse_zone(text).map(offset) != by_posix(text).map(offset)
}

impl Pattern {
    /// Whether a constant zone in it [is new](is_new_zone).
    pub fn names_a_new_zone(&self) -> bool {
        let mut found = false;
        let mut visit = |expr: &Expr| {
            if let ExprKind::Call(Function::Hour | Function::Weekday, arguments) = &expr.kind
                && let [_, Expr { kind: ExprKind::Literal(Value::Str(zone)), .. }] = &arguments[..]
            {
                found |= is_new_zone(zone);
            }
        };
        self.expressions().for_each(|expr| expr.walk(&mut visit));
        found
    }
}

/// A warning for `Etc/GMT+8` and `JST+9`, whose standards count hours to the west.
pub fn zone_trap(text: &str) -> Option<String> {
    let has_hours = text.ends_with(|last: char| last.is_ascii_digit()) && !text.contains(',');
    if !has_hours || text.starts_with(['+', '-']) || parse_offset(text.trim()).is_some() {
        return None;
    }
    let offset = parse_zone(text)?.to_offset(jiff::Timestamp::UNIX_EPOCH);
    let side = if offset.is_negative() { "west" } else { "east" };
    (offset != Offset::UTC).then(|| format!("`{text}` is UTC{offset}, {side} of Greenwich"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(minutes: Option<i32>, spellings: &[&str]) {
        for text in spellings {
            let offset = parse_zone(text).map(|it| it.to_offset(jiff::Timestamp::UNIX_EPOCH));
            assert_eq!(offset.map(|it| it.seconds() / 60), minutes, "{text}");
        }
    }

    #[test]
    fn a_plus_is_east_of_greenwich() {
        check(Some(480), &["UTC+8", "GMT+08:00", "utc+08", "GMT +8", "UT+0800", "+8", " +08:00"]);
        check(Some(330), &["UTC+5:30", "GMT+530", "UTC+5.5", "UTC+5.30", "+0530", "asia/kolkata"]);
        check(Some(-300), &["UTC-5", "GMT\u{2212}05:00", "UTC - 5", "-5", "EST5EDT"]);
        check(Some(0), &["Z", "utc", "GMT", "GMT+0", "UTC-00:00"]);
        check(None, &["", "+", "8", "UTC+", "UTC+99", "UTC+8:75", "UTC+5.1", "Berlin", "+é"]);
    }

    #[test]
    fn names_that_count_westward_keep_their_meaning_and_are_told() {
        check(Some(-480), &["Etc/GMT+8", "PST8"]);
        assert_eq!(zone_trap("Etc/GMT+8").unwrap(), "`Etc/GMT+8` is UTC-08, west of Greenwich");
        assert!(zone_trap("JST+9").is_some());
        assert_eq!(["UTC+8", "+08:00", "Etc/GMT+0", "EST5EDT"].map(zone_trap), [const { None }; 4]);
    }
}
