//! Functions of numbers.

use bigdecimal::RoundingMode;

use crate::event::Value;

pub fn abs(value: &Value) -> Option<Value> {
    match *value {
        Value::Int(number) => number.checked_abs().map(Value::Int),
        Value::Float(number) => Some(Value::Float(number.abs())),
        Value::Decimal(number) => Some(Value::Decimal(number.abs())),
        Value::Duration(length) => length.checked_abs().map(Value::Duration),
        _ => None,
    }
}

pub fn nearest_integer(number: f64) -> Option<i64> {
    Value::float(number.round()).as_i64()
}

pub fn floor(value: &Value) -> Option<Value> {
    match value {
        Value::Decimal(number) => Value::exact(&number.rounded(0, RoundingMode::Floor)),
        _ => to_whole(value, f64::floor),
    }
}

pub fn ceil(value: &Value) -> Option<Value> {
    match value {
        Value::Decimal(number) => Value::exact(&number.rounded(0, RoundingMode::Ceiling)),
        _ => to_whole(value, f64::ceil),
    }
}

/// An integer, unless the number is too large to be one.
fn to_whole(value: &Value, rounding: impl Fn(f64) -> f64) -> Option<Value> {
    match *value {
        Value::Int(number) => Some(Value::Int(number)),
        Value::Float(number) => {
            let whole = Value::float(rounding(number));
            Some(whole.as_i64().map_or(whole, Value::Int))
        }
        _ => None,
    }
}

/// Halves go away from zero. Negative `digits` round to tens, hundreds and so on.
pub fn round(value: &Value, digits: i64) -> Option<Value> {
    let places = digits.unsigned_abs().min(308) as i32;
    match *value {
        Value::Decimal(number) => Value::exact(&number.rounded(digits, RoundingMode::HalfUp)),
        Value::Int(number) if digits < 0 => {
            let step = 10_i128.pow(places.min(20) as u32);
            let rounded = (i128::from(number) + i128::from(number.signum()) * step / 2) / step;
            i64::try_from(rounded * step).ok().map(Value::Int)
        }
        Value::Float(number) if digits > 0 => Some(Value::Float(to_decimals(number, places))),
        _ => {
            let step = 10_f64.powi(places);
            to_whole(value, |number| (number / step).round() * step)
        }
    }
}

fn to_decimals(number: f64, places: i32) -> f64 {
    let scale = 10_f64.powi(places);
    let (size, scaled) = (number.abs(), number.abs() * scale);
    if scaled >= (1_u64 << 52) as f64 {
        return number;
    }
    // Comparing with the half as a float rounds 1.005 as it is written, though it is stored
    // a little below that.
    let below = scaled.floor();
    let rounded = if size >= (below + 0.5) / scale { below + 1.0 } else { below };
    if rounded == 0.0 { 0.0 } else { (rounded / scale).copysign(number) }
}

/// The great-circle distance between two points, each a latitude and a longitude in degrees.
pub fn distance_km(from: (f64, f64), to: (f64, f64)) -> Option<Value> {
    const MEAN_EARTH_RADIUS_KM: f64 = 6371.0;
    if from.0.abs() > 90.0 || to.0.abs() > 90.0 {
        return None;
    }
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let narrowing = from.0.to_radians().cos() * to.0.to_radians().cos();
    let angle = haversine(to.0 - from.0) + narrowing * haversine(to.1 - from.1);
    Some(Value::float(2.0 * MEAN_EARTH_RADIUS_KM * angle.clamp(0.0, 1.0).sqrt().asin()))
}
