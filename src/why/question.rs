//! What is asked: about which pattern, which key and which times.

use crate::engine::Limits;
use crate::event::{Micros, Value};

#[derive(Clone, Debug)]
pub struct Question {
    pub pattern: String,
    /// As a user types it: `u1`, or for a key of several parts `u1,eu` or a JSON object.
    pub key: Option<String>,
    /// What came at or before this time is unknown.
    pub start: Option<Micros>,
    /// Where the clock stops. Otherwise it runs past every window.
    pub until: Option<Micros>,
    /// How many attempts to report.
    pub attempts: usize,
    pub limits: Limits,
}

impl Default for Question {
    fn default() -> Self {
        Self {
            pattern: String::new(),
            key: None,
            start: None,
            until: None,
            attempts: 5,
            limits: Limits::default(),
        }
    }
}

impl Question {
    /// Whether the question is about `key`.
    pub(super) fn covers(&self, key: &Value) -> bool {
        fn spells(written: &str, value: &Value) -> bool {
            value.as_str() == Some(written)
                || crate::format::parse_json(written.as_bytes()).is_ok_and(|json| json == *value)
                || Value::decimal(written).as_ref() == Some(value)
        }
        let Some(written) = &self.key else { return true };
        spells(written, key)
            || matches!(key, Value::Object(parts) if written.split(',').count() == parts.len()
                && written.split(',').zip(&**parts).all(|(one, (_, part))| spells(one.trim(), part)))
    }
}
