//! The texts that need no format: RFC 3339 and its cousins, and what .NET, Go, Java, JavaScript
//! and mail print.

use std::sync::LazyLock;

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;

use super::layout::Layout;
use super::written::{Mark, Written};

/// Each has its year and a month's name, so none can be misread.
static SPELT_OUT: LazyLock<[Layout; 5]> = LazyLock::new(|| {
    [
        "%a, %d %b %Y %T %Z",
        "%a %b %d %Y %T %Z",
        "%a %b %d %T %Z %Y",
        "%a %b %d %T %Y",
        "%d/%b/%Y:%T %z",
    ]
    .map(|format| Layout::new(format, None))
});

pub fn read(text: &str) -> Option<Written> {
    rfc_3339(text).or_else(|| with_zone_apart(text)).or_else(|| dot_net(text)).or_else(|| {
        // JavaScript ends with the zone's long name in parentheses.
        let text = text.split_once(" (").map_or(text, |(time, _)| time);
        SPELT_OUT.iter().find_map(|layout| layout.read(text, &|| 0).ok())
    })
}

fn rfc_3339(text: &str) -> Option<Written> {
    let pieces = Pieces::parse(text).ok()?;
    let mark = match pieces.to_numeric_offset() {
        Some(offset) => Mark::Offset(offset),
        None => pieces.to_time_zone().ok()?.map_or(Mark::Nothing, Mark::Zone),
    };
    Some(Written::Clock(clock(&pieces), mark))
}

fn clock(pieces: &Pieces) -> DateTime {
    pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()))
}

/// `2025/01/15 08:00 UTC+8`, or Go's `2025-01-15 09:00:00.1 +0100 CET m=+0.5`.
fn with_zone_apart(text: &str) -> Option<Written> {
    let date = text.get(..10)?;
    let is_of_clock = |at: usize, byte: u8| {
        matches!(byte, b'0'..=b'9' | b':' | b'.' | b',') || at == 0 && b"Tt ".contains(&byte)
    };
    // A date without hyphens is two bytes shorter, so its clock has begun.
    let length = text[10..].bytes().enumerate().take_while(|it| is_of_clock(it.0, it.1)).count();
    let (time, zone) = text[10..].split_at(length);
    let date = if date.as_bytes()[4] == b'/' { date.replace('/', "-") } else { date.to_owned() };
    let local = date + time.trim_end();
    let pieces = Pieces::parse(&local).ok()?;
    let zone = zone.split_once(" m=").map_or(zone, |(zone, _)| zone).trim();
    let mut words = zone.split([' ', '[', ']', '(', ')']).filter(|word| !word.is_empty());
    if words.clone().any(|word| word == "AM" || word == "PM") {
        return None;
    }
    let mark = Mark::parse(zone)
        .or_else(|| words.try_fold(Mark::Nothing, |mark, word| Some(mark.and(Mark::parse(word)?))));
    Some(Written::Clock(clock(&pieces), mark?))
}

/// `/Date(1736928000123)/`. An offset after the number says only where it was written.
fn dot_net(text: &str) -> Option<Written> {
    let inner = text.trim_matches(['/', '\\']).strip_prefix("Date(")?.strip_suffix(')')?;
    let (number, offset) = match inner.rfind(['+', '-']) {
        Some(at @ 1..) => inner.split_at(at),
        _ => (inner, "Z"),
    };
    Mark::parse(offset)?;
    Some(Written::Instant(i128::from(number.parse::<i64>().ok()?) * 1_000))
}
