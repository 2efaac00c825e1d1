//! Times, values and records as the API shows them, cut to a size that a browser can take.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use crate::catalog::{Dialect, Stream, TimeSource};
use crate::event::{Column, Event, Micros, Projection, Rfc3339, StreamId, Value};
use crate::format::{DecodeError, Decoder, Schemas, write_json};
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

/// A value as a sink would write it. One that is too large becomes the start of its JSON, as text.
pub fn value(value: &Value) -> Json {
    let mut bytes = Vec::new();
    write_json(value, &mut bytes);
    let parsed = (bytes.len() <= MOST_BYTES).then(|| serde_json::from_slice(&bytes).ok());
    parsed.flatten().unwrap_or_else(|| text(&bytes).into())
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
