//! The rows that `LOOKUP` reads, shared by all tasks of a process.

mod fragments;
mod networks;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use ahash::AHashMap;

use crate::catalog::{self, KeyMatch};
use crate::event::{Kind, Text, Value, is_numeral, spelt_integer};
use crate::language::parse_address;
use crate::plan::{Flaw, as_text};

use fragments::Fragments;
use networks::Networks;

/// A table with more columns than this is never said to lack one.
const MOST_COLUMNS: usize = 2_000;

/// What a row costs beyond its values.
const ROW_BYTES: u64 = 56;

#[derive(Clone, Debug, Default)]
pub struct Tables(Arc<RwLock<AHashMap<Text, Table>>>);

#[derive(Debug, Default)]
struct Table {
    rows: AHashMap<Value, Value>,
    /// In place of `rows`, where a key is matched otherwise than by equality.
    partial: Option<Partial>,
    /// These three speak of every row that it has had since it was last replaced.
    columns: BTreeSet<Text>,
    has_number_keys: bool,
    has_numeral_keys: bool,
    /// How many rows it was ever given, and their bytes.
    given: (u64, u64),
}

#[derive(Debug)]
enum Partial {
    Cidr(Networks),
    Prefix(Fragments),
    Suffix(Fragments),
    Contains(Fragments),
}

/// Why a lookup could not have found a row.
pub enum Miss {
    /// The table has such keys as text where this is a number, or the reverse.
    UnlikeKey,
    Unfit(Flaw),
}

impl Tables {
    /// Adds or replaces a row; None deletes it.
    pub fn set(&self, declared: &catalog::Table, key: Value, row: Option<Value>) {
        let mut tables = self.write();
        let table =
            tables.entry(declared.name.clone()).or_insert_with(|| Table::new(declared.matching));
        table.set(key, row);
    }

    /// Of two rows that fit equally well, the later is found.
    pub fn replace(&self, declared: &catalog::Table, rows: impl Iterator<Item = (Value, Value)>) {
        let mut table = Table::new(declared.matching);
        table.rows.reserve(if table.partial.is_none() { rows.size_hint().0 } else { 0 });
        rows.for_each(|(key, row)| table.set(key, Some(row)));
        self.write().insert(declared.name.clone(), table);
    }

    pub fn remove(&self, name: &str) {
        self.write().remove(name);
    }

    /// The row for `key`, or null.
    pub(super) fn find(&self, table: &str, key: &Value) -> Result<Value, Miss> {
        let tables = self.read();
        let Some(table) = tables.get(table).filter(|_| !key.is_null()) else {
            return Ok(Value::Null);
        };
        if let Some(partial) = &table.partial {
            return Ok(partial.find(key).map_err(Miss::Unfit)?.cloned().unwrap_or_default());
        }
        match table.rows.get(key) {
            Some(row) => Ok(row.clone()),
            None if table.is_unlike(key) => Err(Miss::UnlikeKey),
            None => Ok(Value::Null),
        }
    }

    /// An estimate of their memory, by the size of the average row.
    pub fn bytes(&self) -> u64 {
        let of_table = |Table { rows, partial, given: (count, bytes), .. }: &Table| {
            let rows = partial.as_ref().map_or(rows.len(), Partial::count) as u64;
            rows * (ROW_BYTES + bytes / count.max(&1))
        };
        self.read().values().map(of_table).sum()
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

    fn write(&self) -> RwLockWriteGuard<'_, AHashMap<Text, Table>> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Partial {
    fn count(&self) -> usize {
        match self {
            Self::Cidr(networks) => networks.count(),
            Self::Prefix(rows) | Self::Suffix(rows) | Self::Contains(rows) => rows.count(),
        }
    }

    fn set(&mut self, key: &Value, row: Option<Value>) {
        let Some(key) = as_text(key) else { return };
        match self {
            Self::Cidr(networks) => networks.set(key, row),
            Self::Prefix(rows) | Self::Suffix(rows) | Self::Contains(rows) => rows.set(key, row),
        }
    }

    fn find(&self, key: &Value) -> Result<Option<&Value>, Flaw> {
        let text = match key {
            Value::Str(text) => Cow::Borrowed(text),
            // Telephone numbers and card numbers often come as numbers.
            Value::Int(_) | Value::Decimal(_) => Cow::Owned(as_text(key).unwrap_or_default()),
            _ => return Err(Flaw::wants_text(key)),
        };
        Ok(match self {
            Self::Cidr(networks) => networks.find(parse_address(&text).ok_or(Flaw::NO_ADDRESS)?),
            Self::Prefix(rows) => rows.at_start(&text),
            Self::Suffix(rows) => rows.at_end(&text),
            Self::Contains(rows) => rows.within(&text),
        })
    }
}

impl Table {
    fn new(matching: KeyMatch) -> Self {
        let partial = match matching {
            KeyMatch::Exact => None,
            KeyMatch::Cidr => Some(Partial::Cidr(Networks::default())),
            KeyMatch::Prefix => Some(Partial::Prefix(Fragments::default())),
            KeyMatch::Suffix => Some(Partial::Suffix(Fragments::default())),
            KeyMatch::Contains => Some(Partial::Contains(Fragments::with_heads())),
        };
        Self { partial, ..Self::default() }
    }

    fn set(&mut self, key: Value, row: Option<Value>) {
        row.iter().for_each(|row| self.note(&key, row));
        match (&mut self.partial, row) {
            (Some(partial), row) => partial.set(&key, row),
            (None, Some(row)) => drop(self.rows.insert(key, row)),
            (None, None) => drop(self.rows.remove(&key)),
        }
    }

    fn note(&mut self, key: &Value, row: &Value) {
        self.given = (self.given.0 + 1, self.given.1 + (key.bytes() + row.bytes()) as u64);
        self.has_number_keys |= key.kind() == Kind::Number;
        self.has_numeral_keys = self.has_numeral_keys || key.as_str().is_some_and(is_numeral);
        if let Value::Object(fields) = row {
            for (name, _) in fields.iter() {
                if self.columns.len() < MOST_COLUMNS && !self.columns.contains(name) {
                    self.columns.insert(name.clone());
                }
            }
        }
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
