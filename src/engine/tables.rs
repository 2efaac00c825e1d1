//! The rows that `LOOKUP` reads, shared by all tasks of a process.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use ahash::AHashMap;

use crate::event::{Kind, Text, Value, is_numeral, spelt_integer};

/// A table with more columns than this is never said to lack one.
const MOST_COLUMNS: usize = 2_000;

#[derive(Clone, Debug, Default)]
pub struct Tables(Arc<RwLock<AHashMap<Text, Table>>>);

#[derive(Debug, Default)]
struct Table {
    rows: AHashMap<Value, Value>,
    /// These three speak of every row that it has had since it was last replaced.
    columns: BTreeSet<Text>,
    has_number_keys: bool,
    has_numeral_keys: bool,
}

/// A lookup missed, and the table has such keys as text where this is a number, or the reverse.
pub struct UnlikeKey;

impl Tables {
    /// Adds or replaces a row; None deletes it.
    pub fn set(&self, table: &str, key: Value, row: Option<Value>) {
        let mut tables = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let table = tables.entry(table.into()).or_default();
        match row {
            Some(row) => table.insert(key, row),
            None => drop(table.rows.remove(&key)),
        }
    }

    pub fn replace(&self, name: &str, rows: impl Iterator<Item = (Value, Value)>) {
        let mut table = Table::default();
        table.rows.reserve(rows.size_hint().0);
        rows.for_each(|(key, row)| table.insert(key, row));
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(name.into(), table);
    }

    /// The row for `key`, or null.
    pub(super) fn find(&self, table: &str, key: &Value) -> Result<Value, UnlikeKey> {
        let tables = self.read();
        let Some(table) = tables.get(table).filter(|_| !key.is_null()) else {
            return Ok(Value::Null);
        };
        match table.rows.get(key) {
            Some(row) => Ok(row.clone()),
            None if table.is_unlike(key) => Err(UnlikeKey),
            None => Ok(Value::Null),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.read().is_empty()
    }

    /// The table's columns, if it has rows and none of them has had `column`.
    pub(super) fn columns_without(&self, table: &str, column: &str) -> Option<Vec<Text>> {
        let tables = self.read();
        let columns = &tables.get(table)?.columns;
        let lacks = (1..MOST_COLUMNS).contains(&columns.len()) && !columns.contains(column);
        lacks.then(|| columns.iter().cloned().collect())
    }

    fn read(&self) -> RwLockReadGuard<'_, AHashMap<Text, Table>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    fn insert(&mut self, key: Value, row: Value) {
        self.has_number_keys |= key.kind() == Kind::Number;
        self.has_numeral_keys = self.has_numeral_keys || key.as_str().is_some_and(is_numeral);
        if let Value::Object(fields) = &row {
            for (name, _) in fields.iter() {
                if self.columns.len() < MOST_COLUMNS && !self.columns.contains(name) {
                    self.columns.insert(name.clone());
                }
            }
        }
        self.rows.insert(key, row);
    }

    /// A table with keys of both kinds is at fault only if it has this very key as the other kind.
    fn is_unlike(&self, key: &Value) -> bool {
        match key {
            Value::Str(text) if self.has_number_keys => {
                spelt_integer(text).is_some_and(|number| {
                    !self.has_numeral_keys || self.rows.contains_key(&Value::Int(number))
                }) || (text.contains('.') && !self.has_numeral_keys && is_numeral(text))
            }
            _ if self.has_numeral_keys && key.kind() == Kind::Number => {
                let spelt = |number: i64| Value::Str(compact_str::format_compact!("{number}"));
                !self.has_number_keys
                    || key.as_i64().is_some_and(|number| self.rows.contains_key(&spelt(number)))
            }
            _ => false,
        }
    }
}
