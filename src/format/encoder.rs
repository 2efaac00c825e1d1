//! Turns matches into the records of a sink.

use std::sync::Arc;

use super::avro::{self, Types};
use super::error::{DecodeError, Reason};
use super::json::write_json;
use super::outline::Outlines;
use super::schemas::Schemas;
use super::wire;
use crate::catalog::{Catalog, Format, Stream};
use crate::event::Value;

pub struct Encoder(State);

enum State {
    Json,
    /// The registry is first asked when there is something to write.
    Unprepared(Box<(Stream, Catalog, Arc<dyn Schemas>)>),
    /// With the schema's id, unless the records are plain.
    Avro(Types, Option<u32>),
}

impl Encoder {
    /// `catalog` gives the patterns that write the stream, from which a schema may be derived.
    pub fn new(stream: &Stream, catalog: &Catalog, schemas: Arc<dyn Schemas>) -> Self {
        Self(match stream.format {
            Format::Json => State::Json,
            _ => State::Unprepared(Box::new((stream.clone(), catalog.clone(), schemas))),
        })
    }

    /// Appends the record's value to `out`, or nothing if it fails.
    pub fn encode(&mut self, record: &Value, out: &mut Vec<u8>) -> Result<(), DecodeError> {
        match &self.0 {
            State::Json => write_json(record, out),
            State::Unprepared(parts) => {
                self.0 = prepare(&parts.0, &parts.1, &*parts.2)?;
                self.encode(record, out)?;
            }
            State::Avro(types, id) => {
                let start = out.len();
                id.iter().for_each(|id| wire::write_id(*id, out));
                if let Err(cause) = types.write(record, out) {
                    out.truncate(start);
                    return Err(Reason::Unwritable.because(cause));
                }
            }
        }
        Ok(())
    }
}

fn prepare(
    stream: &Stream,
    catalog: &Catalog,
    schemas: &dyn Schemas,
) -> Result<State, DecodeError> {
    let (text, types) = sink_schema(stream, &mut Outlines::new(catalog, schemas))?;
    if stream.schema.is_some() && !schemas.is_configured() {
        return Ok(State::Avro(types, None));
    }
    let subject = format!("{}-value", stream.topic.as_ref().unwrap_or(&stream.name));
    Ok(State::Avro(types, Some(schemas.register(&subject, &text)?)))
}

/// The schema that a sink is given, or else the one that its patterns imply.
pub(super) fn sink_schema(
    stream: &Stream,
    outlines: &mut Outlines,
) -> Result<(String, Types), DecodeError> {
    let unwritable = |cause: String| Reason::Unwritable.because(cause);
    let text = match (stream.format, &stream.schema) {
        (Format::Avro, Some(schema)) => schema.0.to_string(),
        (Format::Avro, None) => {
            avro::schema_of(&stream.name, &outlines.of_events(stream)?).map_err(unwritable)?
        }
        _ => return Err(unwritable("a sink's `format` is json or avro".into())),
    };
    let types = Types::parse(&text, &[]).map_err(unwritable)?;
    Ok((text, types))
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
