//! Partition keys: equal values have one form, and one hash on every machine and in every release.

use super::stored::Writer;
use super::value::Value;

/// A key in its canonical form. A key of several parts is a list; no key at all is null.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(Value);

impl Key {
    #[inline]
    pub fn new(value: Value) -> Self {
        Self(canonical(value))
    }

    pub fn value(&self) -> &Value {
        &self.0
    }

    /// The hash that places keys on tasks. State is stored by task, so it must never change.
    pub fn stable_hash(&self) -> u64 {
        use xxhash_rust::xxh3::xxh3_64;
        match &self.0 {
            Value::Str(text) => xxh3_64(text.as_bytes()),
            Value::Int(number) => xxh3_64(&number.to_le_bytes()),
            other => {
                let mut bytes = Vec::new();
                Writer(&mut bytes).value(other);
                xxh3_64(&bytes)
            }
        }
    }
}

#[inline]
fn canonical(value: Value) -> Value {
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
        let (int, float) = (Key::new(Value::Int(1)), Key::new(Value::Float(1.0)));
        assert_eq!(int.stable_hash(), float.stable_hash());
        assert_eq!(float.value().to_string(), "1");
        assert_ne!(int, Key::new(Value::text("1")));
    }
}
