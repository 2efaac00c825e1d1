//! Reads a value as a time: an epoch number in four units, a text, or a list or object of parts.

use jiff::tz::TimeZone;

use super::epoch::{YEAR, better_unit, compact_format, power_of, scaled, with_text};
use super::layout::Layout;
use super::written::Written;
use super::{parts, text};
use crate::catalog::model::TimeFormat;
use crate::event::{Micros, Value};
use crate::language::parse_zone;

/// The years 0 to 9999, but for the last day, which no zone could show.
const TIMES: std::ops::RangeInclusive<i128> = -62_167_219_200_000_000..=253_402_207_200_000_000;

/// What a time may stand for. The two differ only in the hour that the clocks show twice.
#[derive(Clone, Copy, Debug)]
pub struct Readings {
    pub earlier: Micros,
    pub later: Micros,
}

/// Its errors go on from the value: "is not a time".
#[derive(Clone, Debug)]
pub struct TimeReader {
    power: i32,
    layout: Option<Layout>,
    zone: TimeZone,
}

impl TimeReader {
    pub fn new(format: &TimeFormat) -> Self {
        Self {
            power: power_of(format.unit),
            layout: format.format.as_ref().map(|text| Layout::new(text, format.year)),
            zone: format.zone.as_deref().and_then(parse_zone).unwrap_or(TimeZone::UTC),
        }
    }

    /// A whole number in the reader's unit, whatever its format.
    #[inline]
    pub fn epoch(&self, number: i64) -> Option<Micros> {
        in_range(match self.power {
            6 => i128::from(number) * 1_000_000,
            3 => i128::from(number) * 1_000,
            0 => i128::from(number),
            _ => i128::from(number.div_euclid(1_000)),
        })
    }

    /// The earlier reading. A format with no year has none to go by, and puts the time near 1970.
    pub fn read(&self, value: &Value) -> Result<Micros, String> {
        self.readings(value, &|| 0).map(|readings| readings.earlier)
    }

    /// A time with no year is put nearest to `near`.
    pub fn readings(&self, value: &Value, near: &dyn Fn() -> Micros) -> Result<Readings, String> {
        let (earlier, later) = self.written(value, near)?.instants(&self.zone)?;
        let both = in_range(earlier).zip(in_range(later));
        both.map(|(earlier, later)| Readings { earlier, later }).ok_or_else(|| out_of_range(value))
    }

    fn written(&self, value: &Value, near: &dyn Fn() -> Micros) -> Result<Written, String> {
        let written = match value {
            Value::Timestamp(time) => Some(Written::Instant((*time).into())),
            Value::Int(number)
                if self.layout.is_none()
                    && let Some(time) = self.epoch(*number) =>
            {
                Some(Written::Instant(time.into()))
            }
            Value::List(items) => parts::list(items),
            _ if let Some(inner) = parts::unwrapped(value) => return self.written(inner, near),
            Value::Object(_) => parts::object(value),
            _ => with_text(value, |text| self.text(text, near)).transpose()?,
        };
        written.ok_or_else(|| "is not a time".into())
    }

    fn text(&self, text: &str, near: &dyn Fn() -> Micros) -> Result<Written, String> {
        match &self.layout {
            Some(layout) => (layout.read(text, near))
                .map_err(|cause| format!("doesn't fit the format \"{}\": {cause}", layout.format)),
            None => (scaled(text, self.power).map(Written::Instant).or_else(|| text::read(text)))
                .ok_or_else(|| {
                    "is neither an epoch time nor RFC 3339; set the time's `format`".into()
                }),
        }
    }

    /// Whether `value` is read as an epoch number that lands in 1970, or after the year 2500.
    pub fn is_implausible(&self, value: &Value) -> bool {
        let time = with_text(value, |text| scaled(text, self.power)).flatten();
        let plausible = i128::from(YEAR)..i128::from(530 * YEAR);
        self.layout.is_none() && time.is_some_and(|time| !plausible.contains(&time))
    }
}

#[inline]
fn in_range(time: i128) -> Option<Micros> {
    TIMES.contains(&time).then_some(time as Micros)
}

#[cold]
fn out_of_range(value: &Value) -> String {
    let fault = "is outside the years 0 to 9999";
    match (compact_format(value), better_unit(value)) {
        (Some(format), _) => format!("{fault}; set the time's `format: \"{format}\"`"),
        (None, Some(unit)) => format!("{fault}; set the time's `unit: {unit}`"),
        (None, None) => fault.into(),
    }
}
