//! Turns matches into the records of a sink.

use std::sync::Arc;

use super::error::DecodeError;
use super::json::write_json;
use super::schemas::Schemas;
use crate::catalog::{Catalog, Stream};
use crate::event::Value;

pub struct Encoder {}

impl Encoder {
    /// `catalog` gives the patterns that write the stream, from which a schema may be derived.
    pub fn new(_stream: &Stream, _catalog: &Catalog, _schemas: Arc<dyn Schemas>) -> Self {
        Self {}
    }

    /// Appends the record's value to `out`, or nothing if it fails.
    pub fn encode(&mut self, record: &Value, out: &mut Vec<u8>) -> Result<(), DecodeError> {
        write_json(record, out);
        Ok(())
    }
}

/// A record's key: none for null, a lone string as plain text, and anything else as JSON.
pub fn write_key(key: &Value) -> Option<Vec<u8>> {
    match key {
        Value::Null => None,
        Value::Str(text) => Some(text.as_bytes().to_vec()),
        other => {
            let mut json = Vec::new();
            write_json(other, &mut json);
            Some(json)
        }
    }
}
