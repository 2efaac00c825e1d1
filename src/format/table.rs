//! Turns records into the rows of a table.

use std::sync::Arc;

use ahash::AHashMap;

use super::MAX_RECORD_BYTES;
use super::coerce::Coercion;
use super::error::{DecodeError, Reason, dotted, excerpt};
use super::json::parse_json;
use super::record::Record;
use super::reshape::{JsonFields, nullify};
use super::schemas::{NoRegistry, Schemas};
use super::stray;
use super::unpack::Unpacker;
use crate::catalog::{Dialect, KeyMatch, Schema, Table, TableSource};
use crate::event::{Text, Value};
use crate::language::parse_network;

pub struct TableDecoder {
    key: Option<Vec<Text>>,
    matching: KeyMatch,
    coercions: Vec<Coercion>,
    unpacker: Unpacker,
    json_fields: JsonFields,
    dialect: Dialect,
    /// The fields that are known to be looked up.
    columns: Vec<Text>,
    /// The row that each record key last set. A tombstone has no field to name its row by.
    rows: AHashMap<Box<[u8]>, Value>,
}

impl TableDecoder {
    pub fn new(table: &Table, schemas: Arc<dyn Schemas>) -> Self {
        Self::with(table, Unpacker::of_table(table, None, schemas))
    }

    /// For rows that are JSON whatever the table's topic holds, or else those of an Avro file.
    pub fn for_rows(table: &Table, avro: Option<&Schema>) -> Self {
        let listed = Table { source: TableSource::Rows(Vec::new()), ..table.clone() };
        Self::with(table, Unpacker::of_table(&listed, avro, Arc::new(NoRegistry)))
    }

    fn with(table: &Table, unpacker: Unpacker) -> Self {
        let coercion = |(path, to): &(Vec<_>, _)| Coercion::new(path, *to, false);
        Self {
            key: table.key.clone(),
            matching: table.matching,
            coercions: table.fields.iter().map(coercion).collect(),
            unpacker,
            json_fields: JsonFields::new(&table.fields, &table.dialect),
            dialect: table.dialect.clone(),
            columns: table.columns.clone(),
            rows: AHashMap::new(),
        }
    }

    /// The keys that a topic's record changes, each with its new row, or None if it is deleted.
    /// Give every record, in order, and a tombstone as a record with an empty value.
    pub fn decode(&mut self, record: &Record) -> Result<Vec<(Value, Option<Value>)>, DecodeError> {
        if record.value.len() > MAX_RECORD_BYTES {
            return Err(DecodeError::too_large());
        }
        let row = if record.value.is_empty() { None } else { self.unpacker.value(record)? };
        let Some(row) = row else {
            let keys = match record.key.and_then(|key| self.rows.remove(key)) {
                Some(key) => vec![key],
                None => self.record_keys(record)?,
            };
            return Ok(keys.into_iter().map(|key| (key, None)).collect());
        };
        if self.key.is_none() {
            let row = self.coerced(row)?;
            let mut keys = self.record_keys(record)?;
            if self.matching == KeyMatch::Cidr {
                // The last is the one within any quotes or braces.
                keys = keys.pop().map(|key| self.checked(&key)).transpose()?.into_iter().collect();
            }
            return Ok(keys.into_iter().map(|key| (key, Some(row.clone()))).collect());
        }
        let (key, row) = self.unpacked_row(row)?;

        if let Some(bytes) = record.key {
            self.rows.insert(bytes.into(), key.clone());
        }
        Ok(vec![(key, Some(row))])
    }

    /// The keys and rows in one record of a file.
    pub fn rows(&mut self, record: &[u8]) -> Result<Vec<(Value, Value)>, DecodeError> {
        let rows = self.unpacker.objects(&Record::bare(record, 0))?;
        rows.into_iter().map(|row| self.unpacked_row(row)).collect()
    }

    fn unpacked_row(&self, row: Value) -> Result<(Value, Value), DecodeError> {
        let (key, row) = self.row(row)?;
        if self.unpacker.has_strays {
            let is_marked = |name: &&Text| row.field(name).is_some_and(stray::is_marked);
            if stray::is_marked(&key) {
                return Err(stray::refusal("the key"));
            } else if let Some(name) = self.columns.iter().find(is_marked) {
                return Err(stray::refusal(format_args!("`{name}`")));
            }
        }
        Ok((key, row))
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
        match row.at(path) {
            Some(key) if !key.is_null() => Ok((self.checked(key)?, row)),
            _ => Err(Reason::MissingKey.because(format!("the key `{}` is missing", dotted(path)))),
        }
    }

    fn checked(&self, key: &Value) -> Result<Value, DecodeError> {
        if self.matching == KeyMatch::Cidr && key.as_str().and_then(parse_network).is_none() {
            let message = format!("the key {} is not a network such as 10.0.0.0/8", excerpt(key));
            return Err(Reason::WrongType.because(message));
        }
        Ok(key.clone())
    }

    fn coerced(&self, mut row: Value) -> Result<Value, DecodeError> {
        self.json_fields.parse(&mut row)?;
        nullify(&mut row, &self.dialect);
        self.coercions.iter().try_for_each(|coercion| coercion.apply(&mut row, 0))?;
        Ok(row)
    }

    /// Every key that the record's row is found by. The bytes `42` don't say whether they are text
    /// or a number, so they stand for both. So do `"42"` and `{"id": 42}`, as Connect writes them.
    fn record_keys(&mut self, record: &Record) -> Result<Vec<Value>, DecodeError> {
        let is_guessed = self.dialect.key_format.is_none();
        let key = self.unpacker.key(record)?;
        let inner = match &key {
            Value::Null => return Err(Reason::MissingKey.because("the record has no key")),
            Value::Object(fields) if let [(_, only)] = &fields[..] => Some(only.clone()),
            Value::Str(text) if is_guessed && text.starts_with('"') => {
                parse_json(text.as_bytes()).ok()
            }
            _ => None,
        };
        let twin = match inner.as_ref().unwrap_or(&key) {
            _ if !is_guessed => None,
            Value::Str(text) => {
                text.parse().ok().filter(|n: &i64| n.to_string() == *text).map(Value::Int)
            }
            Value::Int(number) if inner.is_some() || self.dialect.connect => {
                Some(Value::text(number.to_string()))
            }
            _ => None,
        };
        Ok([key].into_iter().chain(inner).chain(twin).filter(|key| !key.is_null()).collect())
    }
}
