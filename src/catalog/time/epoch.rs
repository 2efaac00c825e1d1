//! Times that are numbers, and numbers that only look like such times.

use jiff::fmt::strtime::BrokenDownTime;

use crate::catalog::model::TimeUnit;
use crate::event::{DAY, Micros, Value};

pub const YEAR: Micros = 365 * DAY + DAY / 4;

/// Each unit, its spelling in the settings, and the power of ten that makes it microseconds.
const UNITS: [(TimeUnit, &str, i32); 4] = [
    (TimeUnit::Seconds, "s", 6),
    (TimeUnit::Milliseconds, "ms", 3),
    (TimeUnit::Microseconds, "us", 0),
    (TimeUnit::Nanoseconds, "ns", -3),
];

pub fn power_of(unit: Option<TimeUnit>) -> i32 {
    UNITS.iter().find(|known| Some(known.0) == unit).map_or(3, |known| known.2)
}

/// The unit that puts `value` between the years 1980 and 2200.
pub fn better_unit(value: &Value) -> Option<&'static str> {
    let recent = i128::from(10 * YEAR)..i128::from(230 * YEAR);
    let fits = |power| with_text(value, |text| scaled(text, power)).flatten();
    let unit = UNITS.iter().find(|unit| fits(unit.2).is_some_and(|t| recent.contains(&t)));
    unit.map(|unit| unit.1)
}

/// The format of a number such as `202501150800`, whose digits spell a date from 1990 to 2099.
pub fn compact_format(value: &Value) -> Option<&'static str> {
    let format = |text: &str| {
        let format = match text.bytes().all(|byte| byte.is_ascii_digit()).then_some(text.len())? {
            8 => "%Y%m%d",
            10 => "%Y%m%d%H",
            12 => "%Y%m%d%H%M",
            14 => "%Y%m%d%H%M%S",
            17 | 20 => "%Y%m%d%H%M%S%f",
            _ => return None,
        };
        let date = BrokenDownTime::parse(format, text).ok()?.to_date().ok()?;
        (1990..2100).contains(&date.year()).then_some(format)
    };
    with_text(value, format).flatten()
}

/// Gives `read` a text, or a number's digits. A float goes by its shortest spelling, so that 9.999
/// seconds is not a microsecond short.
pub fn with_text<T>(value: &Value, read: impl FnOnce(&str) -> T) -> Option<T> {
    match value {
        Value::Str(text) => Some(read(text.trim())),
        _ if let Some(whole) = value.as_i64() => Some(read(itoa::Buffer::new().format(whole))),
        Value::Float(number) => Some(read(zmij::Buffer::new().format_finite(*number))),
        _ => value.as_f64().map(|_| read(&value.to_string())),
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
