//! A time as it is written, and the instants that it may stand for.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::event::Text;
use crate::language::{parse_offset, parse_zone};

/// Abbreviations that have one meaning in common use, with their minutes east of Greenwich. `CST`,
/// `IST` and `BST` have several, so only the stream's `zone` can explain them.
#[rustfmt::skip]
const ABBREVIATIONS: &[(&str, i32)] = &[
    ("HST", -600), ("AKST", -540), ("AKDT", -480), ("PST", -480), ("PDT", -420), ("MST", -420),
    ("MDT", -360), ("EST", -300), ("EDT", -240), ("WET", 0), ("WEST", 60), ("CET", 60),
    ("CEST", 120), ("EET", 120), ("EEST", 180), ("SAST", 120), ("MSK", 180), ("HKT", 480),
    ("SGT", 480), ("AWST", 480), ("JST", 540), ("KST", 540), ("ACST", 570), ("ACDT", 630),
    ("AEST", 600), ("AEDT", 660), ("NZST", 720), ("NZDT", 780),
];

pub enum Written {
    /// Microseconds since the epoch.
    Instant(i128),
    /// What a clock showed, and what stands beside it.
    Clock(DateTime, Mark),
}

/// What a text says of its zone.
#[derive(Clone, Default)]
pub enum Mark {
    #[default]
    Nothing,
    Offset(Offset),
    Zone(TimeZone),
    Abbreviation(Text),
}

impl Mark {
    pub fn parse(word: &str) -> Option<Self> {
        let is_short = (2..=5).contains(&word.len());
        Some(match parse_offset(word) {
            Some(offset) => Self::Offset(offset),
            None if is_short && word.bytes().all(|byte| byte.is_ascii_uppercase()) => {
                Self::Abbreviation(word.into())
            }
            // `CET+1` would be a POSIX rule, which counts to the west.
            None => Self::Zone(parse_zone(word).filter(|it| it.iana_name().is_some())?),
        })
    }

    /// Of `+0100 CET`, the offset counts.
    pub fn and(self, next: Self) -> Self {
        if matches!(self, Self::Offset(_)) { self } else { next }
    }
}

impl Written {
    /// The earlier and the later instant, which differ where the clocks showed the time twice. A
    /// time that they skipped moves forward.
    pub fn instants(&self, zone: &TimeZone) -> Result<(i128, i128), String> {
        let (clock, mark) = match self {
            Self::Instant(time) => return Ok((*time, *time)),
            Self::Clock(clock, mark) => (*clock, mark),
        };
        let (earlier, later) = match mark {
            Mark::Nothing => offsets(zone, clock),
            Mark::Zone(named) => offsets(named, clock),
            Mark::Offset(offset) => (*offset, *offset),
            Mark::Abbreviation(name) => {
                let offset = abbreviated(name, zone, clock).ok_or_else(|| {
                    format!("has `{name}`, which names no one zone; set the time's `zone` to one that uses it")
                })?;
                (offset, offset)
            }
        };
        let in_utc = clock.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0));
        let in_utc = in_utc.as_nanos().div_euclid(1_000);
        let at = |offset: Offset| in_utc - i128::from(offset.seconds()) * 1_000_000;
        Ok((at(earlier), at(later)))
    }
}

pub fn micros(time: Timestamp) -> i128 {
    time.as_nanosecond().div_euclid(1_000)
}

fn offsets(zone: &TimeZone, clock: DateTime) -> (Offset, Offset) {
    match zone.to_ambiguous_timestamp(clock).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
            (offset, offset)
        }
        AmbiguousOffset::Fold { before, after } => (before, after),
    }
}

/// What `zone` means by the abbreviation, then or in another season; else its usual meaning.
fn abbreviated(name: &str, zone: &TimeZone, clock: DateTime) -> Option<Offset> {
    let then = zone.to_timestamp(clock).ok()?;
    let in_zone = [0, 2, -2_400, 2_400, -4_400, 4_400].into_iter().find_map(|hours| {
        let info =
            zone.to_offset_info(then.checked_add(jiff::SignedDuration::from_hours(hours)).ok()?);
        (info.abbreviation() == name).then(|| info.offset())
    });
    in_zone.or_else(|| {
        let (_, minutes) = ABBREVIATIONS.iter().find(|(known, _)| *known == name)?;
        Offset::from_seconds(minutes * 60).ok()
    })
}
