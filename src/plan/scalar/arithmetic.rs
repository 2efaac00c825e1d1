//! `+ - * / %` on numbers, timestamps and durations.

use bigdecimal::BigDecimal;

use super::number::nearest_integer;
use crate::event::{Decimal, Micros, Value, quotient};
use crate::language::Arithmetic::{self, Add, Divide, Multiply, Remainder, Subtract};

/// Overflow and division by zero give null.
#[inline]
pub fn arithmetic(operator: Arithmetic, left: &Value, right: &Value) -> Value {
    if let (Value::Int(a), Value::Int(b)) = (left, right)
        && operator != Divide
    {
        return on_integers(operator, *a, *b).map_or(Value::Null, Value::Int);
    }
    if (matches!(left, Value::Decimal(_)) || matches!(right, Value::Decimal(_)))
        && let (Some(a), Some(b)) = (left.as_decimal(), right.as_decimal())
    {
        return on_decimals(operator, a, b).unwrap_or_default();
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
        Value::Decimal(number) => Value::Decimal(-number),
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

#[inline(never)]
fn on_decimals(operator: Arithmetic, a: Decimal, b: Decimal) -> Option<Value> {
    if let Some(result) = within_128_bits(operator, a, b) {
        return Some(Value::Decimal(result));
    }
    let is_zero = b.coefficient() == 0;
    let (a, b) = (BigDecimal::from(a), BigDecimal::from(b));
    match operator {
        Add => Value::exact(&(a + b)),
        Subtract => Value::exact(&(a - b)),
        Multiply => Value::exact(&(a * b)),
        Divide => quotient(&a, &b).map(Value::float),
        Remainder if is_zero => None,
        Remainder => Value::exact(&(a % b)),
    }
}

/// Most decimals are short, and are worked on with no allocation.
fn within_128_bits(operator: Arithmetic, a: Decimal, b: Decimal) -> Option<Decimal> {
    let aligned = |on: fn(i128, i128) -> Option<i128>| {
        let (a, b, scale) = a.aligned(b)?;
        Decimal::new(on(a, b)?, scale)
    };
    match operator {
        Add => aligned(i128::checked_add),
        Subtract => aligned(i128::checked_sub),
        Remainder => aligned(i128::checked_rem),
        Multiply => {
            Decimal::new(a.coefficient().checked_mul(b.coefficient())?, a.scale() + b.scale())
        }
        Divide => None,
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
