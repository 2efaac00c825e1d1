//! Connect's and Debezium's named types, which are numbers and strings that stand for something else.

use base64::Engine;
use jiff::Timestamp;
use jiff::civil::Date;

use crate::catalog::scaled;
use crate::event::{DAY, HOUR, MINUTE, Micros, SECOND, Value};
use crate::format::outline::Outline;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Named {
    /// With its scale.
    Decimal(i64),
    /// A struct of `scale` and `value`.
    VariableScaleDecimal,
    /// A count since the epoch, of this many nanoseconds.
    Timestamp(i64),
    /// A count of this many nanoseconds. A time of day is the duration since midnight.
    Duration(i64),
    IsoTimestamp,
    IsoTime,
    Interval,
}

impl Named {
    /// `scale` is the schema's parameter of that name.
    pub fn of(name: &str, scale: Option<i64>) -> Option<Self> {
        const MILLI: i64 = 1_000_000;
        let (package, name) = name.rsplit_once('.')?;
        Some(match (package, name) {
            ("org.apache.kafka.connect.data", "Decimal") => Self::Decimal(scale?),
            ("io.debezium.data", "VariableScaleDecimal") => Self::VariableScaleDecimal,
            ("org.apache.kafka.connect.data" | "io.debezium.time", _) => match name {
                "Date" => Self::Timestamp(DAY * 1_000),
                "Timestamp" => Self::Timestamp(MILLI),
                "MicroTimestamp" => Self::Timestamp(1_000),
                "NanoTimestamp" => Self::Timestamp(1),
                "Time" => Self::Duration(MILLI),
                "MicroTime" | "MicroDuration" => Self::Duration(1_000),
                "NanoTime" | "NanoDuration" => Self::Duration(1),
                "ZonedTimestamp" | "IsoTimestamp" | "IsoDate" => Self::IsoTimestamp,
                "ZonedTime" | "IsoTime" => Self::IsoTime,
                "Interval" => Self::Interval,
                _ => return None,
            },
            _ => return None,
        })
    }

    pub fn outline(self) -> Outline {
        match self {
            Self::Decimal(_) | Self::VariableScaleDecimal => Outline::Float,
            Self::Timestamp(_) | Self::IsoTimestamp => Outline::Timestamp,
            Self::Duration(_) | Self::IsoTime | Self::Interval => Outline::Duration,
        }
    }

    /// None for a value that isn't written as its type says, which then stays as it is: Avro has
    /// read its own types already. A time that no calendar holds, as PostgreSQL's infinity, is null.
    pub fn read(self, value: &Value) -> Option<Value> {
        let micros = |nanos: i64| {
            let count = value.as_i64().or_else(|| Some(value.as_f64()?.round() as i64))?;
            Some(Micros::try_from((i128::from(count) * i128::from(nanos)).div_euclid(1_000)).ok())
        };
        match self {
            Self::Decimal(scale) => decimal(value, scale),
            Self::VariableScaleDecimal => {
                decimal(value.field("value")?, value.field("scale")?.as_i64()?)
            }
            Self::Timestamp(nanos) => {
                let time = micros(nanos)?.filter(|time| Timestamp::from_microsecond(*time).is_ok());
                Some(time.map_or(Value::Null, Value::Timestamp))
            }
            Self::Duration(nanos) => Some(micros(nanos)?.map_or(Value::Null, Value::Duration)),
            Self::IsoTimestamp => match value.as_str()? {
                "infinity" | "-infinity" => Some(Value::Null),
                text => timestamp(text).map(Value::Timestamp),
            },
            Self::IsoTime => time_of_day(value.as_str()?).map(Value::Duration),
            Self::Interval => interval(value.as_str()?).map(Value::Duration),
        }
    }
}

/// The unscaled number in Base64, or with `decimal.format=NUMERIC` the number itself.
fn decimal(value: &Value, scale: i64) -> Option<Value> {
    match value {
        Value::Str(text) => {
            Value::unscaled(&base64::prelude::BASE64_STANDARD.decode(text).ok()?, scale)
        }
        _ => value.as_decimal().map(Value::Decimal),
    }
}

/// `2025-01-15T08:00:00Z`, or a day such as `2025-01-15Z`.
fn timestamp(text: &str) -> Option<Micros> {
    let day = || text.strip_suffix('Z')?.parse::<Date>().ok()?.in_tz("UTC").ok();
    let time = text.parse::<Timestamp>().ok().or_else(|| Some(day()?.timestamp()))?;
    time.as_nanosecond().div_euclid(1_000).try_into().ok()
}

/// `08:00:00Z` or `09:00:00+01:00`, since midnight in UTC.
fn time_of_day(text: &str) -> Option<Micros> {
    timestamp(&format!("1970-01-01T{text}")).map(|time| time.rem_euclid(DAY))
}

/// `P1Y2M3DT4H5M6.78S`, where each number has a sign of its own. A month is a twelfth of 365.25
/// days, as it is in Debezium's `MicroDuration`.
fn interval(text: &str) -> Option<Micros> {
    const MONTH: Micros = (365 * DAY + DAY / 4) / 12;
    let rest = text.strip_prefix('P')?;
    let (date, time) = rest.split_once('T').unwrap_or((rest, ""));
    let sum = |text: &str, units: [(char, Micros); 3]| {
        text.split_inclusive(char::is_alphabetic).try_fold(0, |sum: i128, part| {
            let (count, unit) =
                units.iter().find_map(|it| Some((part.strip_suffix(it.0)?, it.1)))?;
            sum.checked_add(scaled(count, 6)?.checked_mul(unit.into())? / i128::from(SECOND))
        })
    };
    let days = sum(date, [('Y', 12 * MONTH), ('M', MONTH), ('D', DAY)])?;
    days.checked_add(sum(time, [('H', HOUR), ('M', MINUTE), ('S', SECOND)])?)?.try_into().ok()
}
