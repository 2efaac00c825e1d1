//! The settings that change an event's shape before its fields get their types: `json` fields,
//! `explode` and `null_values`.

use std::sync::Arc;

use super::MAX_RECORD_BYTES;
use super::digits::Digits;
use super::error::{DecodeError, Reason, dotted, excerpt};
use super::json::parse_record;
use crate::catalog::{Dialect, FieldType};
use crate::event::{Text, Value};

/// How much the events of one record may repeat of it, all together.
const MAX_REPEATED_BYTES: usize = 16 * MAX_RECORD_BYTES;

/// The fields that are declared `json`, each after those that hold it.
pub struct JsonFields {
    paths: Vec<Vec<Text>>,
    dialect: Dialect,
    digits: Digits,
}

impl JsonFields {
    pub fn new(fields: &[(Vec<Text>, FieldType)], dialect: &Dialect) -> Self {
        let paths = fields.iter().filter(|(_, to)| *to == FieldType::Json);
        Self {
            paths: paths.map(|(path, _)| path.clone()).collect(),
            dialect: dialect.clone(),
            digits: Digits::of(fields),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Puts each field's JSON in the place of its text. True if that had stray characters.
    pub fn parse(&self, event: &mut Value) -> Result<bool, DecodeError> {
        let mut has_strays = false;
        for path in &self.paths {
            each_text(event, path, 0, &mut |text, depth| {
                if text.trim().is_empty() || self.dialect.means_null(text) {
                    return Ok(Value::Null);
                }
                let parsed =
                    parse_record(text.as_bytes(), depth, &self.digits).map_err(|error| {
                        let (field, text) = (dotted(path), excerpt(&Value::text(text)));
                        let message =
                            format!("`{field}` is declared JSON, and holds {text}: {error}");
                        Reason::WrongType.because(message)
                    })?;
                has_strays |= parsed.has_strays;
                Ok(parsed.value)
            })?;
        }
        Ok(has_strays)
    }
}

/// Replaces the text at `path`, in every element of the lists on the way.
fn each_text(
    value: &mut Value,
    path: &[Text],
    depth: usize,
    replace: &mut impl FnMut(&str, usize) -> Result<Value, DecodeError>,
) -> Result<(), DecodeError> {
    let ways: Vec<_> = value.ways(path).map(|(place, _, rest)| (place, rest)).collect();
    match value {
        Value::Str(text) if path.is_empty() => *value = replace(text, depth)?,
        Value::List(items) => {
            for item in Arc::make_mut(items) {
                each_text(item, path, depth + 1, replace)?;
            }
        }
        Value::Object(fields) => {
            for (place, rest) in ways {
                each_text(&mut Arc::make_mut(fields)[place].1, rest, depth + 1, replace)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// The event once for each innermost element on `path`, with every list on the way replaced by the
/// element at hand.
pub fn explode(event: &Value, path: &[Text]) -> Result<Vec<Value>, DecodeError> {
    exploded(event, path, &mut { MAX_REPEATED_BYTES }).ok_or_else(|| {
        let (path, limit) = (dotted(path), MAX_REPEATED_BYTES >> 20);
        Reason::TooLarge
            .because(format!("the events of `explode: {path}` would repeat more than {limit} MiB"))
    })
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

/// Makes null of each text in `value` that means null.
pub fn nullify(value: &mut Value, dialect: &Dialect) {
    match value {
        _ if dialect.null_values.is_empty() => {}
        Value::Str(text) if dialect.means_null(text) => *value = Value::Null,
        Value::List(items) => Arc::make_mut(items).iter_mut().for_each(|it| nullify(it, dialect)),
        Value::Object(fields) => {
            Arc::make_mut(fields).iter_mut().for_each(|(_, it)| nullify(it, dialect));
        }
        _ => {}
    }
}
