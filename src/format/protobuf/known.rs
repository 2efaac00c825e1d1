//! Message types that stand for one value.

use crate::event::{SECOND, Value};
use crate::format::binary::{self, Fault};
use crate::format::outline::Outline;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Known {
    Timestamp,
    Duration,
    Date,
    TimeOfDay,
    Decimal,
    /// The wrappers, `Struct`, `ListValue` and `Value`: whichever field is set.
    Wrapper,
}

impl Known {
    pub fn named(full_name: &str) -> Option<Self> {
        Some(match full_name {
            "google.protobuf.Timestamp" => Self::Timestamp,
            "google.protobuf.Duration" => Self::Duration,
            "google.type.Date" => Self::Date,
            "google.type.TimeOfDay" => Self::TimeOfDay,
            "confluent.type.Decimal" => Self::Decimal,
            _ => match full_name.strip_prefix("google.protobuf.")? {
                "DoubleValue" | "FloatValue" | "Int64Value" | "UInt64Value" | "Int32Value"
                | "UInt32Value" | "BoolValue" | "StringValue" | "BytesValue" | "Struct"
                | "ListValue" | "Value" => Self::Wrapper,
                _ => return None,
            },
        })
    }

    /// None for a wrapper, which has the outline of what it wraps.
    pub fn outline(self) -> Option<Outline> {
        match self {
            Self::Timestamp | Self::Date => Some(Outline::Timestamp),
            Self::Duration | Self::TimeOfDay => Some(Outline::Duration),
            Self::Decimal => Some(Outline::Float),
            Self::Wrapper => None,
        }
    }

    /// The value of a message with these fields, in the order of their numbers.
    pub fn value(self, fields: &[Value]) -> Result<Value, Fault> {
        use base64::Engine;
        let part = |index: usize| fields.get(index).and_then(Value::as_i64).unwrap_or(0);
        let micros = |seconds: Option<i64>, nanos: i64| {
            seconds?.checked_mul(SECOND)?.checked_add(nanos / 1_000)
        };
        let date = || {
            let (month, day) = (part(1).try_into().ok()?, part(2).try_into().ok()?);
            let date = jiff::civil::Date::new(part(0).try_into().ok()?, month, day).ok()?;
            let midnight = date.to_datetime(jiff::civil::Time::midnight());
            Some(jiff::tz::Offset::UTC.to_timestamp(midnight).ok()?.as_microsecond())
        };
        let value = match self {
            Self::Timestamp => micros(Some(part(0)), part(1)).map(Value::Timestamp),
            Self::Duration => micros(Some(part(0)), part(1)).map(Value::Duration),
            // A date may leave out its day or its month, and is then no moment.
            Self::Date => Some(date().map_or(Value::Null, Value::Timestamp)),
            Self::TimeOfDay => {
                let seconds =
                    (0..3).try_fold(0, |sum: i64, i| sum.checked_mul(60)?.checked_add(part(i)));
                micros(seconds, part(3)).map(Value::Duration)
            }
            Self::Decimal => {
                let text = fields.first().and_then(Value::as_str).unwrap_or_default();
                let unscaled = base64::prelude::BASE64_STANDARD.decode(text).unwrap_or_default();
                Some(binary::decimal(&unscaled, part(2))?)
            }
            Self::Wrapper => {
                Some(fields.iter().find(|it| !it.is_null()).cloned().unwrap_or_default())
            }
        };
        value.ok_or(Fault::Range)
    }
}
