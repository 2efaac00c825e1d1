//! The `{"schema": .., "payload": ..}` that Connect's JSON converter puts around a key or a value.

use super::schema::Conversion;
use crate::event::Value;
use crate::format::digits::Digits;
use crate::format::json::{parse_json, parse_keeping};

/// What an envelope holds, with its named types read. None if `value` is no envelope.
pub fn payload(value: &Value) -> Option<Value> {
    let Value::Object(fields) = value else { return None };
    let (schema, payload) = (value.field("schema")?, value.field("payload")?);
    (fields.len() == 2 && is_schema(schema)).then(|| {
        let mut payload = payload.clone();
        Conversion::of_json(schema).apply(&mut payload);
        payload
    })
}

fn is_schema(schema: &Value) -> bool {
    matches!(schema, Value::Null | Value::Object(_))
}

/// Every record repeats its schema, which is often ten times as long as its payload. This
/// remembers the last one, so that it is compared and not read.
#[derive(Default)]
pub struct Envelopes {
    /// The bytes up to the payload, and what their schema asks for.
    last: Option<(Vec<u8>, Conversion)>,
}

impl Envelopes {
    /// As [`payload`], for a record that is laid out just as Connect does it.
    pub fn payload(&mut self, record: &[u8], digits: &Digits) -> Option<Value> {
        const BEFORE: &[u8] = br#"{"schema":"#;
        const BETWEEN: &[u8] = br#","payload":"#;
        if self.last.as_ref().is_none_or(|(lead, _)| !record.starts_with(lead)) {
            let rest = record.strip_prefix(BEFORE)?;
            let length = memchr::memmem::find(rest, BETWEEN)?;
            let schema = parse_json(&rest[..length]).ok().filter(is_schema)?;
            let lead = &record[..BEFORE.len() + length + BETWEEN.len()];
            self.last = Some((lead.to_vec(), Conversion::of_json(&schema)));
        }
        let (lead, conversion) = self.last.as_ref()?;
        let rest = record[lead.len()..].trim_ascii_end().strip_suffix(b"}")?;
        let mut payload = parse_keeping(rest, digits).ok()?;
        conversion.apply(&mut payload);
        Some(payload)
    }
}
