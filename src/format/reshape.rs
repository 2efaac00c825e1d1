//! The settings that replace text before the fields get their types: `json` fields and `null_values`.

use std::sync::Arc;

use super::digits::Digits;
use super::error::{DecodeError, Reason, dotted, excerpt};
use super::json::parse_record;
use crate::catalog::{Dialect, FieldType};
use crate::event::{Text, Value};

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
