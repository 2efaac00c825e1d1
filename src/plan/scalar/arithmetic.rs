//! `+ - * / %` on numbers, timestamps and durations.

use super::number::nearest_integer;
use crate::event::{Micros, Value};
use crate::language::Arithmetic::{self, Add, Divide, Multiply, Remainder, Subtract};

/// Overflow and division by zero give null.
#[inline]
pub fn arithmetic(operator: Arithmetic, left: &Value, right: &Value) -> Value {
    if let (Value::Int(a), Value::Int(b)) = (left, right)
        && operator != Divide
    {
        return on_integers(operator, *a, *b).map_or(Value::Null, Value::Int);
    }
    match (left.as_f64(), right.as_f64()) {
        (Some(a), Some(b)) => Value::float(on_floats(operator, a, b)),
        _ => on_times(operator, left, right).unwrap_or_default(),
    }
}

pub fn negate(value: &Value) -> Value {
    match *value {
        Value::Int(number) => number.checked_neg().map_or(Value::Null, Value::Int),
        Value::Float(number) => Value::Float(0.0 - number),
        Value::Duration(length) => length.checked_neg().map_or(Value::Null, Value::Duration),
        _ => Value::Null,
    }
}

#[inline]
fn on_integers(operator: Arithmetic, a: i64, b: i64) -> Option<i64> {
    match operator {
        Add => a.checked_add(b),
        Subtract => a.checked_sub(b),
        Multiply => a.checked_mul(b),
        Divide => a.checked_div(b),
        Remainder => (b != 0).then(|| a.wrapping_rem(b)),
    }
}

#[inline]
fn on_floats(operator: Arithmetic, a: f64, b: f64) -> f64 {
    match operator {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide => a / b,
        Remainder => a % b,
    }
}

fn on_times(operator: Arithmetic, left: &Value, right: &Value) -> Option<Value> {
    use Value::{Duration, Timestamp};
    match (left, operator, right) {
        (Timestamp(a), Subtract, Timestamp(b))
        | (Duration(a), Add | Subtract | Remainder, Duration(b)) => {
            on_integers(operator, *a, *b).map(Duration)
        }
        (Timestamp(a), Add | Subtract, Duration(b)) | (Duration(a), Add, Timestamp(b)) => {
            on_integers(operator, *a, *b).and_then(timestamp)
        }
        (Duration(a), Divide, Duration(b)) => Some(Value::float(*a as f64 / *b as f64)),
        (Duration(length), Multiply | Divide, factor) | (factor, Multiply, Duration(length)) => {
            match factor {
                Value::Int(factor) if operator == Multiply => length.checked_mul(*factor),
                _ => nearest_integer(on_floats(operator, *length as f64, factor.as_f64()?)),
            }
            .map(Duration)
        }
        _ => None,
    }
}

/// A time outside the years that RFC 3339 can write has overflowed.
pub(super) fn timestamp(time: Micros) -> Option<Value> {
    jiff::Timestamp::from_microsecond(time).ok().map(|_| Value::Timestamp(time))
}
