//! The values of the pattern language, and how they compare.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;

use super::decimal::{Decimal, PAST_INTEGERS};
use super::text::same_text;
use super::time::{MILLISECOND, Micros, Rfc3339};

pub type Text = compact_str::CompactString;

/// An object's fields in written order. Names are distinct.
pub type Object = Arc<[(Text, Value)]>;

/// A value. `==` and `Hash` follow the language: `1` is `1.0`, and the order of fields is no matter.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// Always finite: see [`Value::float`].
    Float(f64),
    Decimal(Decimal),
    Str(Text),
    Timestamp(Micros),
    Duration(Micros),
    List(Arc<[Value]>),
    Object(Object),
}

/// The sets of values that can be compared with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    Text,
    Timestamp,
    Duration,
    List,
    Object,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Number => "number",
            Self::Text => "text",
            Self::Timestamp => "timestamp",
            Self::Duration => "duration",
            Self::List => "list",
            Self::Object => "object",
        }
    }
}

impl Value {
    /// A float, or null for an infinity or a NaN.
    #[inline]
    pub fn float(number: f64) -> Self {
        if number.is_finite() { Self::Float(number) } else { Self::Null }
    }

    /// A decimal by its digits, as [`Decimal::parse`] reads them, or a float if its whole part
    /// doesn't fit. None if the text is no finite number.
    pub fn decimal(digits: &str) -> Option<Self> {
        let float = || digits.parse().ok().filter(|it: &f64| it.is_finite()).map(Self::Float);
        Decimal::parse(digits).map(Self::Decimal).or_else(float)
    }

    /// As [`Value::decimal`], of a big-endian two's complement integer over ten to the `scale`.
    pub fn unscaled(bytes: &[u8], scale: i64) -> Option<Self> {
        /// Some 2,400 digits. Spelling a number takes time by the square of its length.
        const MAX_BYTES: usize = 1024;
        if let (Some(padding), Ok(scale)) = (16_usize.checked_sub(bytes.len()), scale.try_into()) {
            let mut wide = [bytes.first().map_or(0, |first| (*first as i8 >> 7) as u8); 16];
            wide[padding..].copy_from_slice(bytes);
            if let Some(number) = Decimal::new(i128::from_be_bytes(wide), scale) {
                return Some(Self::Decimal(number));
            }
        }
        let whole = (bytes.len() <= MAX_BYTES).then(|| BigInt::from_signed_bytes_be(bytes))?;
        Self::exact(&BigDecimal::new(whole, scale))
    }

    /// As [`Value::decimal`], of a number of any length.
    pub fn exact(number: &BigDecimal) -> Option<Self> {
        let (whole, scale) = number.as_bigint_and_scale();
        let small = || Decimal::new(whole.as_ref().try_into().ok()?, scale.try_into().ok()?);
        let spelled = || Self::decimal(&format!("{whole}e{}", -i128::from(scale)));
        small().map(Self::Decimal).or_else(spelled)
    }

    /// An integer, or past 64 bits a decimal, or past 38 digits a float.
    #[inline]
    pub fn whole(number: i128) -> Self {
        let wide =
            |_| Decimal::new(number, 0).map_or_else(|| Self::Float(number as f64), Self::Decimal);
        number.try_into().map_or_else(wide, Self::Int)
    }

    /// This float, unless it lacks some of the `digits` that it was read from: then their decimal.
    pub fn or_exactly(self, digits: &str) -> Self {
        Self::decimal(digits).filter(|exact| *exact != self).unwrap_or(self)
    }

    /// Whether it is a decimal, or holds one.
    pub fn has_decimals(&self) -> bool {
        match self {
            Self::List(items) => items.iter().any(Self::has_decimals),
            Self::Object(fields) => fields.iter().any(|(_, value)| value.has_decimals()),
            other => matches!(other, Self::Decimal(_)),
        }
    }

    /// As the first stored format has it: with the nearest float in place of each decimal.
    pub fn without_decimals(&self) -> Self {
        match self {
            Self::Decimal(number) => Self::Float(number.to_f64()),
            Self::List(items) => Self::List(items.iter().map(Self::without_decimals).collect()),
            Self::Object(fields) => Self::Object(
                fields.iter().map(|(name, v)| (name.clone(), v.without_decimals())).collect(),
            ),
            other => other.clone(),
        }
    }

    pub fn text(text: impl Into<Text>) -> Self {
        Self::Str(text.into())
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Puts `value` in its place. A slot is nearly always null, and then has nothing to drop.
    #[inline(always)]
    pub fn fill(&mut self, value: Self) {
        #[cold]
        fn clear(slot: &mut Value) {
            *slot = Value::Null;
        }
        if !self.is_null() {
            clear(self);
        }
        std::mem::forget(std::mem::replace(self, value));
    }

    /// If not, it needn't be dropped, which spares a call.
    #[inline(always)]
    pub fn owns_memory(&self) -> bool {
        match self {
            Self::Str(text) => text.is_heap_allocated(),
            Self::List(_) | Self::Object(_) => true,
            _ => false,
        }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        match self.owns_memory() {
            true => *self = Self::Null,
            false => std::mem::forget(std::mem::take(self)),
        }
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Boolean,
            Self::Int(_) | Self::Float(_) | Self::Decimal(_) => Kind::Number,
            Self::Str(_) => Kind::Text,
            Self::Timestamp(_) => Kind::Timestamp,
            Self::Duration(_) => Kind::Duration,
            Self::List(_) => Kind::List,
            Self::Object(_) => Kind::Object,
        }
    }

    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Decimal(number) => Some(number.to_f64()),
            _ => None,
        }
    }

    /// The integer that this number equals exactly, if any.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Int(number) => Some(number),
            Self::Float(number)
                if number.fract() == 0.0 && (-PAST_INTEGERS..PAST_INTEGERS).contains(&number) =>
            {
                Some(number as i64)
            }
            Self::Decimal(number) => number.as_i64(),
            _ => None,
        }
    }

    /// The decimal that this number stands for, unless it is a float that is too large.
    #[inline]
    pub fn as_decimal(&self) -> Option<Decimal> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Float(number) => Decimal::from_float(number),
            Self::Decimal(number) => Some(number),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            _ => None,
        }
    }

    /// The named field of an object.
    pub fn field(&self, name: &str) -> Option<&Value> {
        match self {
            Self::Object(fields) => fields.iter().find(|(key, _)| key == name).map(|(_, v)| v),
            _ => None,
        }
    }

    /// Orders two values of one ordered kind. Null, lists, objects and unlike kinds have no order.
    #[inline]
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b))
            | (Self::Timestamp(a), Self::Timestamp(b))
            | (Self::Duration(a), Self::Duration(b)) => Some(a.cmp(b)),
            (Self::Str(a), Self::Str(b)) => Some(a.cmp(b)),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b),
            (Self::Int(a), Self::Float(b)) => compare_mixed(*a, *b),
            (Self::Float(a), Self::Int(b)) => compare_mixed(*b, *a).map(Ordering::reverse),
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Decimal(a), _) => compare_decimal(a, other),
            (_, Self::Decimal(b)) => compare_decimal(b, self).map(Ordering::reverse),
            _ => None,
        }
    }

    /// An estimate of the memory that the value holds, itself included.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Str(text) if text.is_heap_allocated() => text.len(),
                Self::List(items) => items.iter().map(Self::bytes).sum(),
                Self::Object(fields) => {
                    fields.iter().map(|(_, value)| size_of::<Text>() + value.bytes()).sum()
                }
                _ => 0,
            }
    }
}

/// Exact, where converting the integer would round above 2^53.
fn compare_mixed(integer: i64, float: f64) -> Option<Ordering> {
    match (integer as f64).partial_cmp(&float)? {
        Ordering::Equal => Some(i128::from(integer).cmp(&(float as i128))),
        unequal => Some(unequal),
    }
}

#[inline(never)]
fn compare_decimal(decimal: &Decimal, other: &Value) -> Option<Ordering> {
    match other {
        Value::Float(float) => decimal.compare_float(*float),
        _ => Some(decimal.cmp(&other.as_decimal()?)),
    }
}

impl PartialEq for Value {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Str(a), Self::Str(b)) => same_text(a.as_bytes(), b.as_bytes()),
            (Self::Int(a), Self::Int(b)) => a == b,
            _ => self.equals(other),
        }
    }
}

impl Value {
    fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Object(a), Self::Object(b)) => {
                a.len() == b.len()
                    && (a == b || a.iter().all(|(name, value)| other.field(name) == Some(value)))
            }
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => state.write_u8(0),
            Self::Bool(flag) => state.write_u8(1 + u8::from(*flag)),
            Self::Int(number) | Self::Timestamp(number) | Self::Duration(number) => {
                state.write_i64(*number);
            }
            Self::Float(number) => {
                state.write_i64(self.as_i64().unwrap_or(number.to_bits() as i64));
            }
            Self::Decimal(number) => match number.as_i64() {
                Some(integer) => state.write_i64(integer),
                None if let Some(float) = number.as_float() => {
                    state.write_i64(float.to_bits() as i64)
                }
                None => number.hash(state),
            },
            Self::Str(text) => state.write(text.as_bytes()),
            Self::List(items) => items.hash(state),
            Self::Object(fields) => {
                let mut sorted: Vec<_> = fields.iter().collect();
                sorted.sort_by(|a, b| a.0.cmp(&b.0));
                sorted.hash(state);
            }
        }
    }
}

/// The output form: timestamps as RFC 3339 text, durations as milliseconds.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(*flag),
            Self::Int(number) => out.serialize_i64(*number),
            Self::Float(number) => out.serialize_f64(*number),
            Self::Decimal(number) => {
                RawValue::from_string(number.to_string()).map_err(S::Error::custom)?.serialize(out)
            }
            Self::Str(text) => out.serialize_str(text),
            Self::Timestamp(time) => out.collect_str(&Rfc3339(*time)),
            Self::Duration(length) if length % MILLISECOND == 0 => {
                out.serialize_i64(length / MILLISECOND)
            }
            Self::Duration(length) => out.serialize_f64(*length as f64 / MILLISECOND as f64),
            Self::List(items) => out.collect_seq(items.iter()),
            Self::Object(fields) => out.collect_map(fields.iter().map(|(name, v)| (name, v))),
        }
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => match number.as_i128() {
                Some(integer) => Self::whole(integer),
                None => number.as_f64().map_or(Self::Null, Self::float),
            },
            Json::String(text) => Self::text(text.as_str()),
            Json::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Json::Object(fields) => Self::Object(
                fields.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            ),
        }
    }
}

/// As JSON, for messages.
impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| std::fmt::Error)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_and_floats_compare_exactly() {
        let above = Value::Int((1 << 53) + 1);
        assert_eq!(above.compare(&Value::Float((1u64 << 53) as f64)), Some(Ordering::Greater));
        assert_eq!(
            Value::Int(i64::MAX).compare(&Value::Float(PAST_INTEGERS)),
            Some(Ordering::Less)
        );
        assert_eq!(Value::Int(3), Value::Float(3.0));
        assert_eq!(Value::Int(3).compare(&Value::text("3")), None);
    }

    #[test]
    fn a_float_meets_a_decimal_as_its_shortest_spelling() {
        let order = |digits, float| Value::decimal(digits).unwrap().compare(&Value::Float(float));
        assert_eq!(order("0.30", 0.3), Some(Ordering::Equal));
        assert_eq!(order("0.30", 0.1 + 0.2), Some(Ordering::Less));
        assert_eq!(order("0.30000000000000000001", 0.3), Some(Ordering::Greater));
        assert_eq!(order(&"9".repeat(38), 1e38), Some(Ordering::Less));
    }

    #[test]
    fn unscaled_bytes_are_read_at_any_scale() {
        let read = |bytes: &[u8], scale| Value::unscaled(bytes, scale).map(|it| it.to_string());
        assert_eq!(read(&[0x01, 0x86, 0xa0], 2).unwrap(), "1000");
        assert_eq!(read(&[0xff; 20], 3).unwrap(), "-0.001");
        assert_eq!(read(&[7], -2).unwrap(), "700");
        assert_eq!(read(&[7], -40).unwrap(), "7e+40");
        assert_eq!(read(&[7], i64::MIN), None);
    }

    #[test]
    fn a_value_is_three_words() {
        assert_eq!(size_of::<Value>(), 3 * size_of::<usize>());
    }
}
