//! `CAST`. As in input and output, numbers stand for times and durations in milliseconds.

use std::fmt::Write;

use bigdecimal::RoundingMode;

use super::arithmetic::timestamp;
use super::number::{nearest_integer, round};
use super::time::any_time;
use crate::event::{Decimal, MILLISECOND, Micros, Rfc3339, Spelled, Text, Value};
use crate::language::{Type, parse_duration};

pub fn cast(value: &Value, to: Type) -> Option<Value> {
    match to {
        Type::Boolean => to_boolean(value).map(Value::Bool),
        Type::Integer => match to_exact_number(value)? {
            Value::Float(number) => Value::Float(number.trunc()).as_i64().map(Value::Int),
            Value::Decimal(number) => {
                Value::exact(&number.rounded(0, RoundingMode::Down))?.as_i64().map(Value::Int)
            }
            integer => Some(integer),
        },
        Type::Decimal(digits) => {
            let number = to_exact_number(value)?;
            let number = number.as_decimal().map_or(number, Value::Decimal);
            match (digits, &number) {
                (Some((_, scale)), Value::Decimal(_)) => round(&number, scale.into()),
                _ => Some(number),
            }
        }
        Type::Float => to_number(value)?.as_f64().map(Value::Float),
        Type::String => as_text(value).map(Value::Str),
        Type::Timestamp => timestamp(to_timestamp(value)?),
        Type::Duration => match value {
            Value::Duration(length) => Some(*length),
            Value::Str(text) => from_milliseconds(value).or_else(|| parse_duration(text).ok()),
            _ => from_milliseconds(value),
        }
        .map(Value::Duration),
    }
}

/// None for null.
pub fn as_text(value: &Value) -> Option<Text> {
    let mut text = Text::default();
    append_as_text(Some(value).filter(|value| !value.is_null())?, &mut text);
    Some(text)
}

pub fn append_as_text(value: &Value, out: &mut Text) {
    // Writing to a string can't fail.
    let _ = match value {
        Value::Str(text) => out.write_str(text),
        Value::Timestamp(time) => write!(out, "{}", Rfc3339(*time)),
        Value::Duration(length) => write!(out, "{}", Spelled(*length)),
        other => write!(out, "{other}"),
    };
}

/// Text without an offset is in UTC.
pub fn to_timestamp(value: &Value) -> Option<Micros> {
    match value {
        Value::Timestamp(time) => Some(*time),
        Value::Str(_) => from_milliseconds(value).or_else(|| any_time(value)),
        Value::List(_) | Value::Object(_) => any_time(value),
        _ => from_milliseconds(value),
    }
}

fn from_milliseconds(value: &Value) -> Option<Micros> {
    match value {
        Value::Int(count) => count.checked_mul(MILLISECOND),
        Value::Float(count) => nearest_integer(count * MILLISECOND as f64),
        Value::Decimal(count) => {
            Value::exact(&(count.rounded(3, RoundingMode::HalfUp) * MILLISECOND))?.as_i64()
        }
        Value::Str(_) => from_milliseconds(&to_number(value)?),
        _ => None,
    }
}

/// As [`to_number`], without the rounding of a float.
fn to_exact_number(value: &Value) -> Option<Value> {
    match value {
        Value::Str(text) => {
            text.trim().parse().ok().map(Value::Int).or_else(|| Value::decimal(text.trim()))
        }
        Value::Timestamp(micros) | Value::Duration(micros) if micros % MILLISECOND != 0 => {
            Decimal::new((*micros).into(), 3).map(Value::Decimal)
        }
        _ => to_number(value),
    }
}

fn to_number(value: &Value) -> Option<Value> {
    match value {
        Value::Int(_) | Value::Float(_) | Value::Decimal(_) => Some(value.clone()),
        Value::Bool(flag) => Some(Value::Int(i64::from(*flag))),
        Value::Str(text) => {
            let text = text.trim();
            let float = || text.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Float);
            text.parse().ok().map(Value::Int).or_else(float)
        }
        Value::Timestamp(micros) | Value::Duration(micros) => Some(match micros % MILLISECOND {
            0 => Value::Int(micros / MILLISECOND),
            _ => Value::Float(*micros as f64 / MILLISECOND as f64),
        }),
        Value::Null | Value::List(_) | Value::Object(_) => None,
    }
}

fn to_boolean(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(flag) => Some(*flag),
        Value::Str(text) => match Text::from_str_to_lowercase(text.trim()).as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" => Some(true),
            "false" | "f" | "no" | "n" | "off" | "0" => Some(false),
            _ => None,
        },
        Value::Decimal(number) => Some(number.coefficient() != 0),
        _ => value.as_f64().map(|number| number != 0.0),
    }
}
