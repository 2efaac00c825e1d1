//! Partition keys: equal values have one form, and one hash on every machine and in every release.

use xxhash_rust::xxh3::xxh3_64;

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
            Writer(&mut bytes).value(&canonical(key.clone()));
            xxh3_64(&bytes)
        }
    }
}

/// The one form of all values that are equal to this: whole floats as integers, fields by name.
pub fn canonical(value: Value) -> Value {
    match value {
        Value::Float(_) => value.as_i64().map_or(value, Value::Int),
        Value::List(items) => Value::List(items.iter().cloned().map(canonical).collect()),
        Value::Object(fields) => {
            let mut fields: Vec<_> =
                fields.iter().map(|(name, v)| (name.clone(), canonical(v.clone()))).collect();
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
    fn equal_numbers_are_one_key_and_text_is_another() {
        assert_eq!(stable_hash(&Value::Int(1)), stable_hash(&Value::Float(1.0)));
        assert_ne!(stable_hash(&Value::Int(1)), stable_hash(&Value::text("1")));
        let nested = |number| Value::List([number].into());
        assert_eq!(stable_hash(&nested(Value::Int(1))), stable_hash(&nested(Value::Float(1.0))));
        assert_eq!(canonical(nested(Value::Float(1.0))).to_string(), "[1]");
    }
}
