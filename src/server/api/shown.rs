//! Times, values and records as the API shows them, cut to a size that a browser can take.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use crate::catalog::{Dialect, Stream, TimeSource};
use crate::event::{Column, Event, Micros, Projection, Rfc3339, StreamId, Value};
use crate::format::{DecodeError, Decoder, Headers, Schemas, write_json};
use crate::server::topics::TopicRecord;

/// The most that is shown of one value.
pub const MOST_BYTES: usize = 64 << 10;

pub fn time(time: Option<Micros>) -> Json {
    json!(time.map(|time| Rfc3339(time).to_string()))
}

/// Bytes as text, whatever they hold.
pub fn text(bytes: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(&bytes[..bytes.len().min(MOST_BYTES)]).into_owned();
    if bytes.len() > MOST_BYTES {
        text.push('…');
    }
    text
}

pub fn header(record: &TopicRecord, name: &str) -> Option<String> {
    record.last(name).map(text)
}

/// Adds a record's time, key and place to what else is shown of it.
pub fn placed(record: &TopicRecord, mut shown: Json) -> Json {
    shown["time"] = time(record.timestamp);
    shown["key"] = json!(record.key.as_deref().map(text));
    shown["topic"] = json!(record.place.topic);
    shown["partition"] = json!(record.place.partition);
    shown["offset"] = json!(record.place.offset);
    shown
}

/// A value as a sink would write it. One that is too large becomes the start of its JSON, as text.
pub fn value(value: &Value) -> Json {
    let mut bytes = Vec::new();
    write_json(&unrounded(value), &mut bytes);
    let parsed = (bytes.len() <= MOST_BYTES).then(|| serde_json::from_slice(&bytes).ok());
    parsed.flatten().unwrap_or_else(|| text(&bytes).into())
}

/// The answers' JSON holds 64-bit numbers only, so a decimal that it would round is its digits, as text.
fn unrounded(value: &Value) -> Value {
    match value {
        Value::Decimal(_) => {
            let digits = value.to_string();
            let held = serde_json::from_str::<Json>(&digits)
                .ok()
                .and_then(|number| Value::decimal(&number.to_string()));
            if held.as_ref() == Some(value) { value.clone() } else { Value::text(digits) }
        }
        Value::List(items) => Value::List(items.iter().map(unrounded).collect()),
        Value::Object(fields) => {
            Value::Object(fields.iter().map(|(name, it)| (name.clone(), unrounded(it))).collect())
        }
        other => other.clone(),
    }
}

/// Reads a stream's records as whole events.
pub struct WholeEvents(Decoder);

impl WholeEvents {
    pub fn new(stream: &Stream, schemas: Arc<dyn Schemas>) -> Self {
        let mut stream = stream.clone();
        if stream.fed_by_patterns {
            // A match is one record, stamped with its time.
            (stream.time, stream.unnest, stream.explode) = (TimeSource::Record, None, None);
            stream.dialect = Dialect::default();
        }
        let projection = Projection { columns: vec![Column::Whole] };
        Self(Decoder::new(&stream, StreamId::default(), &projection, schemas))
    }

    /// The whole event is in slot 0. A tombstone holds no events.
    pub fn of(&mut self, record: &TopicRecord) -> Result<Vec<Event>, DecodeError> {
        let mut events = Vec::new();
        if let Some(record) = record.for_decoding() {
            self.0.decode(&record, &|_| true, &mut events)?;
        }
        Ok(events)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_number_is_shown_rounded() {
        let numbers =
            ["19.9", "18446744073709551615", "18446744073709551617", "0.12345678901234567891"];
        let list = Value::List(numbers.map(|digits| Value::decimal(digits).unwrap()).into());
        assert_eq!(value(&list), json!([19.9, u64::MAX, numbers[2], numbers[3]]));
    }
}
