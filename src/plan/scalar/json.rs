//! `PARSE_JSON`. Numbers are read as in a record, where an integer past 64 bits is a decimal.

use std::fmt;

use ahash::AHashMap;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::event::{Text, Value};

/// As for a record.
const MAX_DEPTH: usize = 100;

/// None if the text is not one JSON value, or nests too deeply.
pub fn parse(text: &str) -> Option<Value> {
    value(serde_json::from_str(text).ok()?, 0)
}

/// A raw value still has a number's digits, which `serde_json` would round.
fn value(raw: &RawValue, depth: usize) -> Option<Value> {
    let text = raw.get();
    Some(match text.as_bytes().first()? {
        b'[' | b'{' if depth == MAX_DEPTH => return None,
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            Value::List(items.iter().map(|item| value(item, depth + 1)).collect::<Option<_>>()?)
        }
        b'{' => {
            let fields = serde_json::Deserializer::from_str(text).deserialize_map(Fields).ok()?;
            let fields = fields.into_iter().map(|(name, raw)| Some((name, value(raw, depth + 1)?)));
            Value::Object(fields.collect::<Option<_>>()?)
        }
        _ if let Ok(integer) = text.parse() => Value::whole(integer),
        _ => Value::from(&serde_json::from_str::<serde_json::Value>(text).ok()?),
    })
}

/// An object's fields in written order. Of two with one name, the later value counts.
struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<(Text, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut fields, mut places) = (Self::Value::new(), AHashMap::new());
        while let Some((name, raw)) = map.next_entry::<Text, &RawValue>()? {
            let place = *places.entry(name.clone()).or_insert(fields.len());
            match fields.get_mut(place) {
                Some(known) => known.1 = raw,
                None => fields.push((name, raw)),
            }
        }
        Ok(fields)
    }
}
