//! What a computed `FOR` sees of the tables.

use std::cell::RefCell;

use crate::engine::state::{KeptRows, LookedUp};
use crate::event::{Micros, Value};

/// The tables as they were for the matches whose last event is at `time`.
pub struct Memo<'a> {
    pub kept: Option<&'a KeptRows>,
    pub time: Micros,
    pub new: Option<&'a RefCell<Vec<LookedUp>>>,
}

impl Memo<'_> {
    pub fn row(&self, table: &str, key: &Value, look_up: impl FnOnce() -> Value) -> Value {
        if let Some(row) = self.kept.and_then(|kept| kept.get(table, key, self.time)) {
            return row.clone();
        }
        let row = look_up();
        if let Some(new) = self.new {
            new.borrow_mut().push(LookedUp {
                table: table.into(),
                key: key.clone(),
                row: row.clone(),
            });
        }
        row
    }
}
