//! Writes a value by a schema, converting it where nothing is lost but precision that the schema
//! has no room for.

use base64::Engine;
use bigdecimal::num_bigint::{BigInt, Sign};
use bigdecimal::{BigDecimal, RoundingMode};

use super::types::{Type, Types};

use crate::event::{MILLISECOND, Rfc3339, Value, Writer};
use crate::format::MAX_DEPTH;
use crate::format::error::excerpt;
use crate::format::time::parse_time;

/// Why a value doesn't fit, and the fields around it from the innermost out.
struct Misfit(String, Vec<String>);

impl Types {
    /// Appends `value` to `out`. After an error `out` holds part of it.
    pub fn write(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), String> {
        self.put(self.root, value, 0, out).map_err(|Misfit(cause, mut path)| {
            path.reverse();
            if path.is_empty() { cause } else { format!("`{}`: {cause}", path.join(".")) }
        })
    }

    fn put(&self, of: Type, value: &Value, depth: usize, out: &mut Vec<u8>) -> Result<(), Misfit> {
        let misfit = || {
            Misfit(format!("{} doesn't fit the schema's {}", excerpt(value), name(of)), Vec::new())
        };
        match (of, value) {
            _ if depth > 4 * MAX_DEPTH => return Err(misfit()),
            (Type::Union(index), _) => {
                return self
                    .put_branch(index, value, depth, out)
                    .map_err(|inner| inner.unwrap_or_else(misfit));
            }
            (Type::Record(index), Value::Object(_)) => {
                for field in &self.records[index as usize] {
                    let default = || field.default.as_ref().map_or(Value::Null, Value::from);
                    let own = value.field(&field.name).cloned().unwrap_or_else(default);
                    self.put(field.of, &own, depth + 1, out).map_err(|mut misfit| {
                        misfit.1.push(field.name.to_string());
                        misfit
                    })?;
                }
            }
            (Type::Array(index), Value::List(items)) => {
                Writer(out).signed(items.len() as i64);
                for item in items.iter() {
                    self.put(self.items[index as usize], item, depth + 1, out)?;
                }
                out.extend((!items.is_empty()).then_some(0));
            }
            (Type::Map(index), Value::Object(fields)) => {
                Writer(out).signed(fields.len() as i64);
                for (name, item) in fields.iter() {
                    put_bytes(None, name.as_bytes(), out);
                    self.put(self.items[index as usize], item, depth + 1, out)?;
                }
                out.extend((!fields.is_empty()).then_some(0));
            }
            _ => self.put_scalar(of, value, out).ok_or_else(misfit)?,
        }
        Ok(())
    }

    /// Takes the first branch of the value's own kind that fits, and else the first that fits at
    /// all. The error is that of a branch of its own kind.
    fn put_branch(
        &self,
        union: u32,
        value: &Value,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Option<Misfit>> {
        let (start, mut closest) = (out.len(), None);
        for own_kind in [true, false] {
            for (place, branch) in self.unions[union as usize].iter().enumerate() {
                if self.is_own_kind(*branch, value) == own_kind {
                    Writer(out).signed(place as i64);
                    match self.put(*branch, value, depth, out) {
                        Ok(()) => return Ok(()),
                        Err(misfit) => closest = closest.or(own_kind.then_some(misfit)),
                    }
                    out.truncate(start);
                }
            }
        }
        Err(closest)
    }

    fn is_own_kind(&self, of: Type, value: &Value) -> bool {
        match (of, value) {
            (Type::Record(index), Value::Object(fields)) => {
                let declared = &self.records[index as usize];
                fields.iter().all(|(name, _)| declared.iter().any(|field| field.name == *name))
            }
            (Type::Double, Value::Decimal(number)) => number.as_float().is_some(),
            (Type::Long, Value::Decimal(number)) => number.as_float().is_none(),
            (Type::Null, Value::Null)
            | (Type::Boolean, Value::Bool(_))
            | (Type::Int | Type::Long, Value::Int(_))
            | (Type::Decimal { .. }, Value::Decimal(_))
            | (Type::Double | Type::Decimal { .. }, Value::Float(_))
            | (Type::String | Type::UuidText | Type::Enum(_), Value::Str(_))
            | (Type::Timestamp(_), Value::Timestamp(_))
            | (Type::TimeOfDay(_), Value::Duration(_))
            | (Type::Array(_), Value::List(_))
            | (Type::Map(_), Value::Object(_)) => true,
            _ => false,
        }
    }

    fn put_scalar(&self, of: Type, value: &Value, out: &mut Vec<u8>) -> Option<()> {
        // As in JSON, a duration is its milliseconds.
        let number = match *value {
            Value::Duration(length) => Value::Float(length as f64 / MILLISECOND as f64),
            _ => value.clone(),
        };
        match (of, value) {
            (Type::Null, Value::Null) => {}
            (_, Value::Null) => return None,
            (Type::Boolean, Value::Bool(flag)) => out.push(u8::from(*flag)),
            (Type::Int, _) => Writer(out).signed(i32::try_from(number.as_i64()?).ok()?.into()),
            (Type::Long, _) => Writer(out).signed(number.as_i64()?),
            (Type::Float, _) => {
                let narrow = Some(number.as_f64()? as f32).filter(|narrow| narrow.is_finite())?;
                out.extend(narrow.to_le_bytes());
            }
            (Type::Double, _) => out.extend(number.as_f64()?.to_le_bytes()),
            (Type::String, Value::Str(text)) => put_bytes(None, text.as_bytes(), out)?,
            (Type::String, Value::Timestamp(time)) => {
                put_bytes(None, Rfc3339(*time).to_string().as_bytes(), out)?
            }
            (Type::String, _) => put_bytes(None, value.to_string().as_bytes(), out)?,
            (Type::Bytes(size), Value::Str(text)) => {
                put_bytes(size, &base64::prelude::BASE64_STANDARD.decode(text).ok()?, out)?;
            }
            (Type::UuidText, Value::Str(text)) => {
                apache_avro::Uuid::parse_str(text).ok()?;
                put_bytes(None, text.as_bytes(), out)?;
            }
            (Type::Uuid(size), Value::Str(text)) => {
                put_bytes(size, apache_avro::Uuid::parse_str(text).ok()?.as_bytes(), out)?;
            }
            (
                Type::Decimal { size, scale, precision },
                Value::Int(_) | Value::Float(_) | Value::Decimal(_),
            ) => {
                let exact = value.to_string().parse::<BigDecimal>().ok()?;
                let rounded = exact.with_scale_round(scale.into(), RoundingMode::HalfUp);
                let fits = rounded.digits() <= precision.into();
                let unscaled = fits.then_some(rounded)?.into_bigint_and_scale().0;
                put_bytes(size, &twos_complement(&unscaled, size), out)?;
            }
            (Type::Timestamp(unit), Value::Timestamp(micros))
            | (Type::TimeOfDay(unit), Value::Duration(micros)) => {
                Writer(out).signed(unit.count(*micros)?)
            }
            (Type::Timestamp(unit), Value::Str(_) | Value::Int(_)) => {
                let time =
                    parse_time(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
                Writer(out).signed(unit.count(time.ok()?)?);
            }
            (Type::Enum(index), Value::Str(text)) => {
                let place = self.enums[index as usize].iter().position(|symbol| symbol == text)?;
                Writer(out).signed(place as i64);
            }
            _ => return None,
        }
        Some(())
    }
}

fn put_bytes(size: Option<u32>, bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match size {
        Some(size) if size as usize != bytes.len() => return None,
        Some(_) => {}
        None => Writer(out).signed(bytes.len() as i64),
    }
    out.extend_from_slice(bytes);
    Some(())
}

/// Big-endian, in `size` bytes if it fits, and otherwise in as few as it needs.
fn twos_complement(number: &BigInt, size: Option<u32>) -> Vec<u8> {
    let mut bytes = number.to_signed_bytes_le();
    let padding = if number.sign() == Sign::Minus { 0xff } else { 0 };
    bytes.resize(bytes.len().max(size.unwrap_or(0) as usize), padding);
    bytes.reverse();
    bytes
}

fn name(of: Type) -> &'static str {
    match of {
        Type::Null => "null",
        Type::Boolean => "boolean",
        Type::Int => "int",
        Type::Long => "long",
        Type::Float => "float",
        Type::Double => "double",
        Type::String => "string",
        Type::Bytes(_) => "bytes, which are given in Base64",
        Type::Uuid(_) | Type::UuidText => "uuid",
        Type::Decimal { .. } => "decimal",
        Type::BigDecimal => "big-decimal, which is only read",
        Type::Timestamp(_) => "date or timestamp",
        Type::TimeOfDay(_) => "time",
        Type::Period => "duration, which is only read",
        Type::Enum(_) => "enum",
        Type::Array(_) => "array",
        Type::Map(_) => "map",
        Type::Union(_) => "union",
        Type::Record(_) => "record",
    }
}
