//! `explode`: one event for each innermost element of some nested lists.

use std::sync::Arc;

use super::MAX_RECORD_BYTES;
use super::error::{DecodeError, Reason, dotted};
use crate::event::{Text, Value};
use crate::language::nearest;

/// How much the events of one record may repeat of it, all together.
const MAX_REPEATED_BYTES: usize = 16 * MAX_RECORD_BYTES;

/// So many objects with no event, and none with one, show that the path is wrong.
const MOST_BARREN: usize = 100;

pub struct Exploder {
    path: Vec<Text>,
    /// How many objects have given no event. None once one has, or that has been warned of.
    barren: Option<usize>,
    warning: Option<String>,
}

impl Exploder {
    pub fn new(path: &[Text]) -> Self {
        Self { path: path.to_vec(), barren: Some(0), warning: None }
    }

    /// The object once for each innermost element, with every list on the way replaced by the
    /// element at hand.
    pub fn events(&mut self, object: &Value) -> Result<Vec<Value>, DecodeError> {
        let events =
            exploded(object, &self.path, &mut { MAX_REPEATED_BYTES }).ok_or_else(|| {
                let (path, limit) = (dotted(&self.path), MAX_REPEATED_BYTES >> 20);
                Reason::TooLarge.because(format!(
                    "the events of `explode: {path}` would repeat more than {limit} MiB"
                ))
            })?;
        self.barren = self.barren.filter(|_| events.is_empty()).map(|count| count + 1);
        if let Some(count) = self.barren {
            let long =
                || (count == MOST_BARREN).then(|| format!("{count} records had no element there"));
            if let Some(cause) = misspelling(object, &self.path).or_else(long) {
                self.warning =
                    Some(format!("`explode: {}` has given no event: {cause}", dotted(&self.path)));
                self.barren = None;
            }
        }
        Ok(events)
    }

    pub fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }
}

/// Why `explode` finds nothing in `event`, if that is a slip: the path names a field that isn't
/// there, and one that is there is spelt much like it.
fn misspelling(event: &Value, path: &[Text]) -> Option<String> {
    let name = path.first()?;
    match (event, event.ways(path).next()) {
        (Value::List(items), _) => misspelling(items.first()?, path),
        (_, Some((_, inner, rest))) => misspelling(inner, rest),
        (Value::Object(fields), None) => {
            let near = nearest(name, fields.iter().map(|field| field.0.as_str()))?;
            Some(format!("there is no `{name}`; did you mean `{near}`?"))
        }
        _ => None,
    }
}

/// None when `allowance` is spent.
fn exploded(value: &Value, path: &[Text], allowance: &mut usize) -> Option<Vec<Value>> {
    let mut all = Vec::new();
    match value {
        Value::Null => {}
        Value::List(items) if path.is_empty() => all.extend_from_slice(items),
        _ if path.is_empty() => all.push(value.clone()),
        Value::List(items) => {
            for item in items.iter() {
                all.append(&mut exploded(item, path, allowance)?);
            }
        }
        Value::Object(fields) => {
            for (place, inner, rest) in value.ways(path) {
                let elements = exploded(inner, rest, allowance)?;
                let others = fields.iter().enumerate().filter(|(other, _)| *other != place);
                let repeated: usize = others.map(|(_, it)| it.0.len() + it.1.bytes()).sum();
                *allowance = allowance.checked_sub(repeated.checked_mul(elements.len())?)?;
                all.extend(elements.into_iter().map(|element| {
                    let mut copy: Arc<[_]> = fields.iter().cloned().collect();
                    Arc::make_mut(&mut copy)[place].1 = element;
                    Value::Object(copy)
                }));
                if !all.is_empty() {
                    break;
                }
            }
        }
        _ => {}
    }
    Some(all)
}
