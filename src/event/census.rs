//! What has been seen of one stream's events, by all its decoders in a process.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::mismatch::{is_numeral, spelt_integer};
use super::value::{Kind, Text, Value};

#[derive(Debug, Default)]
pub struct Census(Mutex<Sightings>);

impl Census {
    pub fn lock(&self) -> MutexGuard<'_, Sightings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sightings {
    /// It lags a little behind the events that were decoded.
    pub events: u64,
    /// By slot. Empty until the first event.
    pub columns: Vec<ColumnSightings>,
    pub paths: Paths,
}

/// `is_present` speaks of every event, and the rest of a sample.
#[derive(Clone, Debug, Default)]
pub struct ColumnSightings {
    pub is_present: bool,
    pub numbers: Examples,
    /// Texts that spell numbers.
    pub numerals: Examples,
    /// Those of them that no reader would have kept as text for a leading zero or for their length.
    pub integers_as_text: Examples,
    pub has_text: bool,
    /// The paths of lists that stood in the way of the column's path.
    pub lists: Examples,
}

#[derive(Clone, Debug, Default)]
pub struct Examples {
    pub count: u64,
    pub first: Value,
}

impl Examples {
    pub fn add(&mut self, value: &Value) {
        if self.count == 0 {
            self.first = value.clone();
        }
        self.count += 1;
    }
}

impl ColumnSightings {
    pub fn add(&mut self, value: &Value) {
        self.is_present |= !value.is_null();
        self.has_text |= value.kind() == Kind::Text;
        match value {
            Value::Str(text) if is_numeral(text) => {
                self.numerals.add(value);
                if spelt_integer(text).is_some() {
                    self.integers_as_text.add(value);
                }
            }
            _ if value.kind() == Kind::Number => self.numbers.add(value),
            _ => {}
        }
    }
}

/// The dotted paths in some events, through objects, lists, and text that holds JSON.
#[derive(Clone, Debug, Default)]
pub struct Paths(BTreeMap<Text, Held>);

/// What events held at one path.
#[derive(Clone, Copy, Debug, Default)]
pub struct Held {
    /// A pattern can read it as it is: no list and no text lies on the way.
    pub is_reachable: bool,
    pub list: bool,
    pub json: bool,
    pub object: bool,
    /// The kind of a value that has no fields.
    pub plain: Option<Kind>,
}

impl Paths {
    const MOST: usize = 2_000;
    const LONGEST: usize = 200;
    /// The items of a list that are looked into.
    const ITEMS: usize = 4;

    pub fn add(&mut self, event: &Value) {
        self.add_below("", event, true);
    }

    fn add_below(&mut self, above: &str, value: &Value, is_reachable: bool) {
        match value {
            Value::List(items) => {
                items.iter().take(Self::ITEMS).for_each(|item| self.add_below(above, item, false));
            }
            Value::Object(fields) => {
                let dot = if above.is_empty() { "" } else { "." };
                for (name, inner) in fields.iter().take(Self::MOST) {
                    let path = compact_str::format_compact!("{above}{dot}{name}");
                    self.add_at(path, inner, is_reachable);
                }
            }
            _ => {}
        }
    }

    fn add_at(&mut self, path: Text, value: &Value, is_reachable: bool) {
        if path.len() > Self::LONGEST || (self.0.len() >= Self::MOST && self.get(&path).is_none()) {
            return;
        }
        let text = value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']));
        let json = text.and_then(|text| serde_json::from_str::<serde_json::Value>(text).ok());
        let held = self.0.entry(path.clone()).or_default();
        held.is_reachable |= is_reachable;
        match value.kind() {
            Kind::Null => {}
            Kind::List => held.list = true,
            Kind::Object => held.object = true,
            _ if json.is_some() => held.json = true,
            kind => held.plain = Some(kind),
        }
        match json {
            Some(json) => self.add_below(&path, &Value::from(&json), false),
            None => self.add_below(&path, value, is_reachable),
        }
    }

    pub fn get(&self, path: &str) -> Option<Held> {
        self.0.get(path).copied()
    }

    /// Whether some event had the path, if only with a null.
    pub fn has(&self, path: &str) -> bool {
        self.get(path).is_some_and(|held| held.is_reachable)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.keys().map(Text::as_str)
    }
}
