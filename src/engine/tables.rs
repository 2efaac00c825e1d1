//! The rows that `LOOKUP` reads, shared by all tasks of a process.

use std::sync::{Arc, PoisonError, RwLock};

use ahash::AHashMap;

use crate::event::{Text, Value};

#[derive(Clone, Debug, Default)]
pub struct Tables(Arc<RwLock<AHashMap<Text, AHashMap<Value, Value>>>>);

impl Tables {
    /// Adds or replaces a row; None deletes it.
    pub fn set(&self, table: &str, key: Value, row: Option<Value>) {
        let mut tables = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let rows = tables.entry(table.into()).or_default();
        match row {
            Some(row) => rows.insert(key, row),
            None => rows.remove(&key),
        };
    }

    pub fn replace(&self, table: &str, rows: impl Iterator<Item = (Value, Value)>) {
        let rows = rows.collect();
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(table.into(), rows);
    }

    /// The row for `key`, or null.
    pub fn get(&self, table: &str, key: &Value) -> Value {
        let tables = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let row = tables.get(table).filter(|_| !key.is_null()).and_then(|rows| rows.get(key));
        row.cloned().unwrap_or_default()
    }
}
