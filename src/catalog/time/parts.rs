//! Times that serializers write as lists or objects of numbers.

use jiff::civil::DateTime;

use super::epoch::{scaled, with_text};
use super::written::{Mark, Written};
use crate::event::Value;

/// As Protobuf, Java, Firestore, Rust and C name them.
const SECONDS: &[&str] = &[
    "seconds",
    "epochSecond",
    "epochSeconds",
    "_seconds",
    "secs_since_epoch",
    "secs",
    "sec",
    "tv_sec",
];
/// The names of a fraction, by the power of ten that makes it microseconds.
#[rustfmt::skip]
const FRACTIONS: &[(i32, &[&str])] = &[
    (-3, &["nanos", "nano", "nanoOfSecond", "nanoseconds", "nanosecondsOfSecond", "_nanoseconds"]),
    (-3, &["nanos_since_epoch", "nsec", "nsecs", "nanosec", "tv_nsec"]),
    (0, &["micros", "microseconds", "usec", "tv_usec"]),
    (3, &["millis", "milliseconds"]),
];
/// MongoDB's extended JSON, and the branch of a union in Avro's JSON.
const WRAPPERS: &[&str] = &["$date", "$numberLong", "long", "string"];

/// Jackson's `[year, month, day, hour, minute, second, nanosecond]`, which may stop after the day,
/// the minute or the second, and may end with a zone.
pub fn list(items: &[Value]) -> Option<Written> {
    let (numbers, mark) = match items {
        [numbers @ .., Value::Str(zone)] => (numbers, Mark::parse(zone)?),
        _ => (items, Mark::Nothing),
    };
    if !matches!(numbers.len(), 3 | 5..=7) {
        return None;
    }
    let number = |at: usize| numbers.get(at).map_or(Some(0), Value::as_i64);
    let small = |at| i8::try_from(number(at)?).ok();
    let year = i16::try_from(number(0)?).ok().filter(|year| *year >= 1000)?;
    let nanos = number(6)?.try_into().ok()?;
    let clock = DateTime::new(year, small(1)?, small(2)?, small(3)?, small(4)?, small(5)?, nanos);
    Some(Written::Clock(clock.ok()?, mark))
}

/// `{seconds, nanos}`. A field of any other name might change the time, so it refuses the object.
pub fn object(value: &Value) -> Option<Written> {
    let Value::Object(fields) = value else { return None };
    let (mut seconds, mut fraction) = (None, None);
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        let is_among = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name));
        let (part, power) = match is_among(SECONDS) {
            true => (&mut seconds, 6),
            false => (&mut fraction, FRACTIONS.iter().find(|it| is_among(it.1))?.0),
        };
        if part.replace(with_text(value, |text| scaled(text, power))??).is_some() {
            return None;
        }
    }
    Some(Written::Instant(seconds? + fraction.unwrap_or(0)))
}

/// The time inside `{"$date": ...}`.
pub fn unwrapped(value: &Value) -> Option<&Value> {
    match value {
        Value::Object(fields) if let [(name, inner)] = &fields[..] => {
            WRAPPERS.contains(&name.as_str()).then_some(inner)
        }
        _ => None,
    }
}
