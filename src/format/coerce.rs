//! The `fields` setting: gives a field its declared type, or says why it can't have it.

use super::error::{DecodeError, Reason, dotted, excerpt};
use super::json::write_json;
use crate::catalog::null_advice;

use crate::catalog::{FieldType, TimeFormat, TimeReader, scaled};
use crate::event::{Micros, Rfc3339, Text, Value};

#[derive(Clone, Debug)]
pub struct Coercion {
    pub path: Vec<Text>,
    to: FieldType,
    times: TimeReader,
    /// For the stream's time field as a timestamp: the time of the event at hand. Its year, and which
    /// of two hours it means, depend on more than the field.
    event_time: Option<Micros>,
}

impl Coercion {
    pub fn new(path: &[Text], to: FieldType, is_time_field: bool) -> Self {
        let event_time = (is_time_field && to == FieldType::Timestamp).then_some(0);
        Self { path: path.to_vec(), to, times: TimeReader::new(&TimeFormat::default()), event_time }
    }

    #[inline]
    pub fn note_event_time(&mut self, time: Micros) {
        self.event_time = self.event_time.and(Some(time));
    }

    /// Converts the field inside `value`, which stands `depth` names down the field's path.
    pub fn apply(&self, value: &mut Value, depth: usize) -> Result<(), DecodeError> {
        if let Some(value) = value.at_mut(&self.path[depth..]) {
            *value = self.convert(value).ok_or_else(|| self.refusal(value))?;
        }
        Ok(())
    }

    fn convert(&self, value: &Value) -> Option<Value> {
        use FieldType as To;
        Some(match (self.to, value) {
            (_, Value::Null)
            | (To::Json, _)
            | (To::String, Value::Str(_))
            | (To::Boolean, Value::Bool(_))
            | (To::Duration, Value::Duration(_)) => value.clone(),
            _ if let Some(time) = self.event_time => Value::Timestamp(time),
            (To::Timestamp, Value::List(_)) if let Ok(time) = self.times.read(value) => {
                Value::Timestamp(time)
            }
            // A declared type holds for each element of a list.
            (_, Value::List(items)) => {
                Value::List(items.iter().map(|item| self.convert(item)).collect::<Option<_>>()?)
            }
            (_, Value::Str(text)) if text.trim().is_empty() => Value::Null,
            (To::String, Value::Timestamp(time)) => Value::text(Rfc3339(*time).to_string()),
            (To::String, _) => {
                let mut json = Vec::new();
                write_json(value, &mut json);
                Value::Str(Text::from_utf8_lossy(&json))
            }
            (To::Boolean, Value::Str(text)) => match text.trim().to_ascii_lowercase().as_str() {
                "true" | "t" | "yes" | "y" | "1" => Value::Bool(true),
                "false" | "f" | "no" | "n" | "0" => Value::Bool(false),
                _ => return None,
            },
            (To::Boolean, _) => Value::Bool(value.as_i64().filter(|n| matches!(n, 0 | 1))? == 1),
            (To::Integer, Value::Str(text)) => match text.trim().parse() {
                Ok(integer) => Value::Int(integer),
                Err(_) => Value::Int(Value::decimal(text.trim())?.as_i64()?),
            },
            (To::Integer, _) => Value::Int(value.as_i64()?),
            (To::Decimal, Value::Str(text)) => Value::decimal(text.trim())?,
            (To::Decimal, Value::Float(_)) => {
                value.as_decimal().map_or(value.clone(), Value::Decimal)
            }
            (To::Decimal, _) => Value::Decimal(value.as_decimal()?),
            (To::Float, Value::Str(text)) => float(text)?,
            (To::Float, _) => Value::Float(value.as_f64()?),
            (To::Timestamp, _) => Value::Timestamp(self.times.read(value).ok()?),
            (To::Duration, Value::Str(text)) => Value::Duration(duration(text.trim())?),
            (To::Duration, _) => Value::Duration(duration(&value.as_f64()?.to_string())?),
        })
    }

    fn refusal(&self, value: &Value) -> DecodeError {
        let wanted = match self.to {
            FieldType::Boolean => "a boolean",
            FieldType::Integer => "an integer",
            FieldType::Float => "a float",
            FieldType::Decimal => "a decimal",
            FieldType::String => "a string",
            FieldType::Timestamp => "a timestamp",
            FieldType::Duration => "a duration",
            FieldType::Json => "JSON",
        };
        let (field, shown) = (dotted(&self.path), excerpt(value));
        let cure = null_advice(value).map(|advice| format!("; {advice}")).unwrap_or_default();
        Reason::WrongType
            .because(format!("`{field}` is declared {wanted}, and holds {shown}{cure}"))
    }
}

fn float(text: &str) -> Option<Value> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float)
}

/// Milliseconds, or a spelling such as `1h 30m` or `PT5S`.
fn duration(text: &str) -> Option<i64> {
    let micros = scaled(text, 3).or_else(|| {
        let span: jiff::Span = text.to_lowercase().parse().ok()?;
        Some(span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.as_micros())
    });
    micros?.try_into().ok()
}
