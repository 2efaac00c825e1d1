//! Reads times: epoch numbers in four units, RFC 3339 and its cousins, or a given format and zone.

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;

use super::error::excerpt;
use crate::catalog::{TimeFormat, TimeUnit};
use crate::event::{DAY, Micros, Text, Value};
use crate::language::parse_zone;

const YEAR: Micros = 365 * DAY + DAY / 4;

/// The years 0 to 9999, but for the last day, which no zone could show.
const TIMES: std::ops::RangeInclusive<i128> = -62_167_219_200_000_000..=253_402_207_200_000_000;

/// Each unit, its spelling in the settings, and the power of ten that makes it microseconds.
const UNITS: [(TimeUnit, &str, i32); 4] = [
    (TimeUnit::Seconds, "s", 6),
    (TimeUnit::Milliseconds, "ms", 3),
    (TimeUnit::Microseconds, "us", 0),
    (TimeUnit::Nanoseconds, "ns", -3),
];

/// Reads epoch milliseconds, or RFC 3339 and its cousins.
pub fn parse_time(text: &str) -> Result<Micros, String> {
    TimeReader::new(&TimeFormat::default()).read(&Value::text(text))
}

#[derive(Clone, Debug)]
pub struct TimeReader {
    power: i32,
    format: Option<Text>,
    zone: Result<TimeZone, String>,
}

impl TimeReader {
    pub fn new(format: &TimeFormat) -> Self {
        let unit = UNITS.iter().find(|(unit, ..)| Some(*unit) == format.unit);
        let zone = format.zone.as_deref().map_or(Ok(TimeZone::UTC), zone_named);
        Self { power: unit.map_or(3, |unit| unit.2), format: format.format.clone(), zone }
    }

    #[inline]
    pub fn read(&self, value: &Value) -> Result<Micros, String> {
        let time = match *value {
            Value::Int(number) if self.format.is_none() => match self.power {
                6 => i128::from(number) * 1_000_000,
                3 => i128::from(number) * 1_000,
                0 => i128::from(number),
                _ => i128::from(number.div_euclid(1_000)),
            },
            Value::Timestamp(time) => time.into(),
            _ => self.read_written(value)?,
        };
        if TIMES.contains(&time) { Ok(time as Micros) } else { Err(self.out_of_range(value)) }
    }

    fn read_written(&self, value: &Value) -> Result<i128, String> {
        let time = with_text(value, |text| match &self.format {
            Some(format) => self.formatted(format, text).map_err(|cause| {
                format!("{} doesn't fit the format \"{format}\": {cause}", excerpt(value))
            }),
            None => match scaled(text, self.power) {
                Some(time) => Ok(time),
                None => self.standard(text).ok_or_else(|| {
                    let value = excerpt(value);
                    format!(
                        "{value} is neither an epoch time nor RFC 3339; set the time's `format`"
                    )
                }),
            },
        });
        time.unwrap_or_else(|| Err(format!("{} is not a time", excerpt(value))))
    }

    fn standard(&self, text: &str) -> Option<i128> {
        let read = |text: &str| {
            let pieces = Pieces::parse(text).ok()?;
            let civil = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
            let zone = match pieces.to_numeric_offset() {
                Some(offset) => return offset.to_timestamp(civil).ok(),
                None => pieces.to_time_zone().ok()?,
            };
            self.in_zone(civil, zone.as_ref()).ok()
        };
        read(text).or_else(|| read(&tidied(text))).map(micros)
    }

    fn formatted(&self, format: &str, text: &str) -> Result<i128, String> {
        let mut parts = BrokenDownTime::parse(format, text)
            .or_else(|error| match text.strip_suffix('Z') {
                // `%z` takes only digits.
                Some(rest) => BrokenDownTime::parse(format, format!("{rest}+0000"))
                    .or_else(|_| BrokenDownTime::parse(format, format!("{rest}+00:00")))
                    .map_err(|_| error),
                None => Err(error),
            })
            .map_err(|error| error.to_string())?;
        if parts.day().is_none() && parts.month().is_some() {
            parts.set_day(Some(1)).map_err(|error| error.to_string())?;
        }
        if parts.timestamp().is_some() || parts.offset().is_some() {
            return parts.to_timestamp().map(micros).map_err(|error| error.to_string());
        }
        let civil = parts.to_datetime().map_err(|error| error.to_string())?;
        let zone = parts.iana_time_zone().map(zone_named).transpose()?;
        self.in_zone(civil, zone.as_ref()).map(micros)
    }

    /// A time that the clocks showed twice is the earlier; one that they skipped moves forward.
    fn in_zone(&self, civil: DateTime, named: Option<&TimeZone>) -> Result<Timestamp, String> {
        let zone = named.map_or(self.zone.as_ref(), Ok)?;
        zone.to_timestamp(civil).map_err(|error| error.to_string())
    }

    #[cold]
    fn out_of_range(&self, value: &Value) -> String {
        let fault = format!("{} is outside the years 0 to 9999", excerpt(value));
        match self.better_unit(value) {
            Some(unit) => format!("{fault}; set the time's `unit: {unit}`"),
            None => fault,
        }
    }

    /// Whether `value` is read as an epoch number that lands in 1970, or after the year 2500.
    pub fn is_implausible(&self, value: &Value) -> bool {
        let time = with_text(value, |text| scaled(text, self.power)).flatten();
        let plausible = i128::from(YEAR)..i128::from(530 * YEAR);
        self.format.is_none() && time.is_some_and(|time| !plausible.contains(&time))
    }

    /// The unit that puts `value` between the years 1980 and 2200.
    pub fn better_unit(&self, value: &Value) -> Option<&'static str> {
        let recent = i128::from(10 * YEAR)..i128::from(230 * YEAR);
        let fits = |power| with_text(value, |text| scaled(text, power)).flatten();
        let unit = UNITS.iter().find(|unit| fits(unit.2).is_some_and(|t| recent.contains(&t)));
        unit.map(|unit| unit.1)
    }
}

/// A float goes by its shortest spelling, so that 9.999 seconds is not a microsecond short.
fn with_text<T>(value: &Value, read: impl FnOnce(&str) -> T) -> Option<T> {
    match value {
        Value::Str(text) => Some(read(text.trim())),
        _ if let Some(whole) = value.as_i64() => Some(read(itoa::Buffer::new().format(whole))),
        Value::Float(number) => Some(read(zmij::Buffer::new().format_finite(*number))),
        _ => None,
    }
}

fn zone_named(name: &str) -> Result<TimeZone, String> {
    parse_zone(name).ok_or_else(|| format!("there is no time zone `{name}`"))
}

fn micros(time: Timestamp) -> i128 {
    time.as_nanosecond().div_euclid(1_000)
}

/// `2025/01/15 08:00:00 +0100` and `2025-01-15 08:00:00 UTC`, as RFC 3339 would have them.
fn tidied(text: &str) -> String {
    let text = match text.get(4..5) {
        Some("/") => text.replacen('/', "-", 2),
        _ => text.to_owned(),
    };
    let text = text.replace(" +", "+").replace(" -", "-").replace(" Z", "Z");
    match text.strip_suffix("UTC").or_else(|| text.strip_suffix("GMT")).map(str::trim_end) {
        Some(rest) if rest.ends_with("+0000") => rest.to_owned(),
        Some(rest) => format!("{rest}Z"),
        None => text,
    }
}

/// The decimal number `text` times ten to the `power`, rounded down. Saturates far past any time.
pub fn scaled(text: &str, power: i32) -> Option<i128> {
    const HUGE: i128 = 1 << 100;
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let length = unsigned.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
    let (number, rest) = unsigned.split_at(length);
    let exponent: i16 =
        if rest.is_empty() { 0 } else { rest.strip_prefix(['e', 'E'])?.parse().ok()? };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
        return None;
    }
    let kept = usize::try_from(whole.len() as i64 + i64::from(power) + i64::from(exponent));
    let mut digits = whole.bytes().chain(fraction.bytes()).map(|digit| i128::from(digit - b'0'));
    let size =
        (0..kept.unwrap_or(0)).fold(0, |size, _| HUGE.min(size * 10 + digits.next().unwrap_or(0)));
    let inexact = digits.any(|digit| digit != 0);
    Some(if text.starts_with('-') { -size - i128::from(inexact) } else { size })
}
