//! Takes a record's key and value out of their encoding, their format and their wrappings. Streams
//! and tables share it.

use std::borrow::Cow;
use std::sync::Arc;

use super::connect::{self, Envelopes};
use super::digits::Digits;
use super::error::DecodeError;
use super::json::parse_record;
use super::key::plain_key;
use super::payload::{Body, Payloads};
use super::record::Record;
use super::schemas::Schemas;
use super::shape::Shape;
use super::stray::{self, Parsed};
use super::text::LineParser;
use crate::catalog::{Dialect, Format, Schema, Stream, Table, TableSource};
use crate::event::Value;

/// Enough for a string that holds an envelope that holds a string that was encoded twice.
const MAX_WRAPPINGS: usize = 4;

pub struct Unpacker {
    pub payloads: Payloads,
    /// For `format: text`.
    lines: Option<LineParser>,
    dialect: Dialect,
    digits: Digits,
    values: Envelopes,
    keys: Envelopes,
    /// Whether the last value had bytes that aren't text.
    pub has_strays: bool,
}

impl Unpacker {
    pub fn of_stream(stream: &Stream, shape: &Shape, schemas: Arc<dyn Schemas>) -> Self {
        let topic = stream.topic.as_ref().unwrap_or(&stream.name);
        let payloads =
            Payloads::new(framed(stream.format), stream.schema.as_ref(), shape, (schemas, topic));
        Self::new(
            payloads,
            stream.format,
            stream.parse.as_deref(),
            stream.dialect.clone(),
            Digits::of(&stream.fields),
        )
    }

    /// `file_schema` is that of an Avro file.
    pub fn of_table(
        table: &Table,
        file_schema: Option<&Schema>,
        schemas: Arc<dyn Schemas>,
    ) -> Self {
        let (topic, format, encoding) = match (&table.source, file_schema) {
            (TableSource::Topic(topic, format), _) => (topic, *format, table.dialect.encoding),
            (_, Some(_)) => (&table.name, Format::Avro, None),
            (_, None) => (&table.name, Format::Json, None),
        };
        let payloads =
            Payloads::new(framed(format), file_schema, &Shape::default(), (schemas, topic));
        Self::new(
            payloads,
            format,
            None,
            Dialect { encoding, ..table.dialect.clone() },
            Digits::of(&table.fields),
        )
    }

    fn new(
        payloads: Payloads,
        format: Format,
        parse: Option<&str>,
        dialect: Dialect,
        digits: Digits,
    ) -> Self {
        let lines = (format == Format::Text).then(|| LineParser::new(parse));
        let (values, keys) = Default::default();
        let digits = if dialect.connect { Digits::All } else { digits };
        Self { payloads, lines, dialect, digits, values, keys, has_strays: false }
    }

    /// Whether the fields in use can be picked straight from a record's bytes.
    pub fn is_direct(&self) -> bool {
        self.lines.is_none() && !self.dialect.connect && self.dialect.encoding.is_none()
    }

    /// The whole value. None where Connect wrote null in place of a tombstone.
    pub fn value(&mut self, record: &Record) -> Result<Option<Value>, DecodeError> {
        self.has_strays = false;
        if self.lines.is_some() {
            return self.line(record.value);
        }
        let parsed = match (self.payloads.body(record)?, self.dialect.encoding) {
            (Body::Json(json, bytes), Some(encoding)) => {
                let (text, _, has_strays) = encoding.decode(bytes);
                self.has_strays = has_strays;
                parse(
                    Body::Json(json, text.as_bytes()),
                    &self.dialect,
                    &self.digits,
                    &mut self.values,
                )?
            }
            (body, _) => parse(body, &self.dialect, &self.digits, &mut self.values)?,
        };
        self.has_strays |= parsed.has_strays;
        Ok(self.opened(parsed.value))
    }

    /// The value, or if that is a list, its elements.
    pub fn objects(&mut self, record: &Record) -> Result<Vec<Value>, DecodeError> {
        Ok(match self.value(record)? {
            Some(list @ Value::List(_)) => self.elements(list),
            one => one.into_iter().collect(),
        })
    }

    /// The elements of a list, or else the value alone, each out of its wrappings.
    pub fn elements(&mut self, value: Value) -> Vec<Value> {
        match self.opened(value) {
            Some(Value::List(items)) => {
                items.iter().filter_map(|it| self.opened(it.clone())).collect()
            }
            one => one.into_iter().collect(),
        }
    }

    /// Takes off Connect's envelope, and the quotes around JSON that was written as a string.
    fn opened(&mut self, mut value: Value) -> Option<Value> {
        for _ in 0..MAX_WRAPPINGS {
            value = match &value {
                Value::Null if self.dialect.connect => return None,
                Value::Str(text)
                    if text.trim_start().starts_with(['{', '[', '"'])
                        && let Ok(inner) = parse_record(text.as_bytes(), 0, &self.digits) =>
                {
                    self.has_strays |= inner.has_strays;
                    inner.value
                }
                _ if self.dialect.connect
                    && let Some(payload) = connect::payload(&value) =>
                {
                    payload
                }
                _ => break,
            };
        }
        Some(value)
    }

    fn line(&mut self, bytes: &[u8]) -> Result<Option<Value>, DecodeError> {
        let (mut text, _, has_strays) = match self.dialect.encoding {
            Some(encoding) => encoding.decode(bytes),
            None => encoding_rs::UTF_8.decode(bytes),
        };
        self.has_strays = has_strays;
        // Connect's JSON converter quotes a line.
        if self.dialect.connect
            && let Ok(Parsed { value, .. }) = parse_record(text.as_bytes(), 0, Digits::NONE)
            && let Value::Str(line) = connect::payload(&value).unwrap_or(value)
        {
            text = Cow::Owned(line.into());
        }
        self.lines.as_mut().map(|lines| lines.event(&text)).transpose()
    }

    pub fn key(&mut self, record: &Record) -> Result<Value, DecodeError> {
        let Some(bytes) = record.key else { return Ok(Value::Null) };
        let registered = match self.dialect.key_format {
            Some(_) => None,
            None => (self.payloads).registered_key(record, |body| {
                parse(body, &self.dialect, &self.digits, &mut self.keys)
            })?,
        };
        let key = match registered {
            Some(key) if key.has_strays => return Err(stray::refusal("the key")),
            Some(key) => key.value,
            None => plain_key(bytes, &self.dialect)?,
        };
        Ok(self.dialect.connect.then(|| connect::payload(&key)).flatten().unwrap_or(key))
    }
}

/// Text names no schema, and its keys are read as those of JSON are.
fn framed(format: Format) -> Format {
    if format == Format::Text { Format::Json } else { format }
}

fn parse(
    body: Body,
    dialect: &Dialect,
    digits: &Digits,
    envelopes: &mut Envelopes,
) -> Result<Parsed, DecodeError> {
    match body {
        Body::Json(_, bytes)
            if dialect.connect
                && let Some(payload) = envelopes.payload(bytes, digits) =>
        {
            Ok(Parsed::clean(payload))
        }
        Body::Json(_, bytes) => parse_record(bytes, 0, digits),
        Body::Avro(projector, named, bytes) => {
            let mut parsed = projector.types().parse_record(bytes)?;
            if dialect.connect {
                named.apply(&mut parsed.value);
            }
            Ok(parsed)
        }
        Body::Protobuf(projector, bytes) => projector.parse_record(bytes),
    }
}
