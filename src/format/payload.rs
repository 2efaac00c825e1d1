//! Picks the reader for a record's key or value.

use std::sync::Arc;

use super::error::DecodeError;
use super::json::{Projector, parse_json};
use super::record::Record;
use super::schemas::Schemas;
use super::shape::Shape;
use crate::catalog::{Format, Schema};
use crate::event::{Text, Value};

pub struct Payloads {
    json: Projector,
}

impl Payloads {
    pub fn new(_: Format, _: Option<&Schema>, shape: &Shape, _: Arc<dyn Schemas>) -> Self {
        Self { json: Projector::new(shape) }
    }

    /// Fills `slots` from the value. False if that is no object, and must be read whole.
    #[inline]
    pub fn project(&mut self, record: &Record, slots: &mut [Value]) -> Result<bool, DecodeError> {
        self.json.project(record.value, slots)
    }

    pub fn value(&mut self, record: &Record) -> Result<Value, DecodeError> {
        parse_json(record.value)
    }

    pub fn key(&mut self, record: &Record) -> Result<Value, DecodeError> {
        Ok(record.key.map_or(Value::Null, |key| Value::Str(Text::from_utf8_lossy(key))))
    }
}
