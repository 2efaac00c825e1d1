//! Partition keys: equal values have one form, and one hash on every machine and in every release.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::stored::Writer;
use super::value::Value;

/// The hash that places keys on tasks. State is stored by task, so it must never change.
#[inline]
pub fn stable_hash(key: &Value) -> u64 {
    match (key, key.as_i64()) {
        (Value::Str(text), _) => xxh3_64(text.as_bytes()),
        (_, Some(number)) => xxh3_64(&number.to_le_bytes()),
        _ => {
            let mut bytes = Vec::new();
            Writer(&mut bytes).value(&one_form(key.clone(), true));
            xxh3_64(&bytes)
        }
    }
}

/// A hash that is wide enough to stand for the key. It may change from release to release.
pub fn wide_hash(key: &Value, seed: u64) -> u128 {
    let mut bytes = Vec::with_capacity(64);
    Writer(&mut bytes).value(&one_form(key.clone(), true));
    xxh3_128_with_seed(&bytes, seed)
}

/// The form in which a key is kept and shown: whole numbers as integers, fields by name.
pub fn canonical(value: Value) -> Value {
    one_form(value, false)
}

/// In what is `hashed`, a decimal also gives way to the float that equals it.
fn one_form(value: Value, hashed: bool) -> Value {
    let inner = |value: &Value| one_form(value.clone(), hashed);
    match value {
        Value::Float(_) | Value::Decimal(_) if let Some(whole) = value.as_i64() => {
            Value::Int(whole)
        }
        Value::Decimal(number) if hashed => number.as_float().map_or(value, Value::Float),
        Value::List(items) => Value::List(items.iter().map(inner).collect()),
        Value::Object(fields) => {
            let mut fields: Vec<_> =
                fields.iter().map(|(name, v)| (name.clone(), inner(v))).collect();
            fields.sort_by(|a, b| a.0.cmp(&b.0));
            Value::Object(fields.into())
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_has_the_hash_of_the_number_that_equals_it() {
        let hash = |digits| stable_hash(&Value::decimal(digits).unwrap());
        assert_eq!(hash("5.00"), stable_hash(&Value::Int(5)));
        assert_eq!(hash("0.10"), stable_hash(&Value::Float(0.1)));
        assert_eq!(hash("10000000000000000000"), stable_hash(&Value::Float(1e19)));
        assert_ne!(hash("12345678901234567001"), hash("12345678901234567002"));
    }

    #[test]
    fn equal_numbers_are_one_key_and_text_is_another() {
        assert_eq!(stable_hash(&Value::Int(1)), stable_hash(&Value::Float(1.0)));
        assert_ne!(stable_hash(&Value::Int(1)), stable_hash(&Value::text("1")));
        let nested = |number| Value::List([number].into());
        assert_eq!(stable_hash(&nested(Value::Int(1))), stable_hash(&nested(Value::Float(1.0))));
        assert_eq!(canonical(nested(Value::Float(1.0))).to_string(), "[1]");
    }
}
