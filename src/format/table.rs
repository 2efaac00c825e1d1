//! Turns records into the rows of a table.

use std::sync::Arc;

use ahash::AHashMap;

use super::MAX_RECORD_BYTES;
use super::coerce::Coercion;
use super::error::{DecodeError, Reason, dotted, excerpt};
use super::payload::Payloads;
use super::record::Record;
use super::schemas::Schemas;
use super::shape::{Shape, value_at};
use crate::catalog::{Format, Table, TableSource, TimeFormat};
use crate::event::{Text, Value};

pub struct TableDecoder {
    key: Option<Vec<Text>>,
    coercions: Vec<Coercion>,
    payloads: Payloads,
    /// The row that each record key last set. A tombstone has no field to name its row by.
    rows: AHashMap<Box<[u8]>, Value>,
}

impl TableDecoder {
    pub fn new(table: &Table, schemas: Arc<dyn Schemas>) -> Self {
        let (topic, format) = match &table.source {
            TableSource::Topic(topic, format) => (topic, *format),
            _ => (&table.name, Format::Json),
        };
        let coercion = |(path, to): &(Vec<_>, _)| Coercion::new(path, *to, &TimeFormat::default());
        Self {
            key: table.key.clone(),
            coercions: table.fields.iter().map(coercion).collect(),
            payloads: Payloads::new(format, None, &Shape::default(), (schemas, topic)),
            rows: AHashMap::new(),
        }
    }

    /// The keys that a topic's record changes, each with its new row, or None if it is deleted.
    /// Give every record, in order, and a tombstone as a record with an empty value.
    pub fn decode(&mut self, record: &Record) -> Result<Vec<(Value, Option<Value>)>, DecodeError> {
        if record.value.len() > MAX_RECORD_BYTES {
            return Err(DecodeError::too_large());
        }
        if record.value.is_empty() {
            let keys = match record.key.and_then(|key| self.rows.remove(key)) {
                Some(key) => vec![key],
                None => self.record_keys(record)?,
            };
            return Ok(keys.into_iter().map(|key| (key, None)).collect());
        }
        let row = self.payloads.value(record)?;
        if self.key.is_none() {
            let row = self.coerced(row)?;
            let keys = self.record_keys(record)?;
            return Ok(keys.into_iter().map(|key| (key, Some(row.clone()))).collect());
        }
        let (key, row) = self.row(row)?;

        if let Some(bytes) = record.key {
            self.rows.insert(bytes.into(), key.clone());
        }
        Ok(vec![(key, Some(row))])
    }

    /// The key and the typed fields of a row that is already read.
    pub fn row(&self, row: Value) -> Result<(Value, Value), DecodeError> {
        if !matches!(row, Value::Object(_)) {
            let message = format!("a row must be an object, not {}", excerpt(&row));
            return Err(Reason::NotAnObject.because(message));
        }
        let row = self.coerced(row)?;
        let Some(path) = &self.key else {
            return Err(Reason::MissingKey.because("the table declares no `key`"));
        };
        match value_at(&row, path) {
            Some(key) if !key.is_null() => Ok((key.clone(), row)),
            _ => Err(Reason::MissingKey.because(format!("the key `{}` is missing", dotted(path)))),
        }
    }

    fn coerced(&self, mut row: Value) -> Result<Value, DecodeError> {
        self.coercions.iter().try_for_each(|coercion| coercion.apply(&mut row, 0))?;
        Ok(row)
    }

    /// The bytes `42` don't say whether they are text or a number, so they stand for both.
    fn record_keys(&mut self, record: &Record) -> Result<Vec<Value>, DecodeError> {
        let key = self.payloads.key(record)?;
        if key.is_null() {
            return Err(Reason::MissingKey.because("the record has no key"));
        }
        let number =
            key.as_str().and_then(|text| text.parse().ok().filter(|n: &i64| n.to_string() == text));
        Ok([key].into_iter().chain(number.map(Value::Int)).collect())
    }
}
