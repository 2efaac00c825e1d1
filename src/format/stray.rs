//! Bytes that aren't text. They are read as U+FFFD, and make a record bad only where that shows in
//! a field in use: to drop a payment for its `user_agent` would raise a false alert.

use super::binary::Fault;
use super::error::{DecodeError, Reason};
use crate::event::Value;

pub const MARK: char = char::REPLACEMENT_CHARACTER;

const CURE: &str = "if its text isn't UTF-8, name what it is, as in `encoding: windows-1252`";

/// A record that was read whole.
#[derive(Debug)]
pub struct Parsed {
    pub value: Value,
    /// Whether any [`MARK`] in it stands for something else.
    pub has_strays: bool,
}

impl Parsed {
    pub fn clean(value: Value) -> Self {
        Self { value, has_strays: false }
    }

    /// Reads binary data strictly, and if one of its strings fails, with marks.
    pub fn of_binary(read: impl Fn(bool) -> Result<Value, Fault>) -> Result<Self, Fault> {
        match read(false) {
            Err(Fault::Utf8) => read(true).map(|value| Self { value, has_strays: true }),
            strict => strict.map(Self::clean),
        }
    }
}

pub fn is_marked(value: &Value) -> bool {
    match value {
        Value::Str(text) => text.contains(MARK),
        Value::List(items) => items.iter().any(is_marked),
        Value::Object(fields) => fields.iter().any(|it| it.0.contains(MARK) || is_marked(&it.1)),
        _ => false,
    }
}

/// For a field in use that is marked.
pub fn refusal(what: impl std::fmt::Display) -> DecodeError {
    Reason::InvalidUtf8.because(format!("{what} holds bytes that aren't text; {CURE}"))
}

pub fn warning(stream: &str) -> String {
    format!(
        "stream `{stream}` has bytes that aren't text, in fields that no pattern names; \
         whole events show them as {MARK}; {CURE}"
    )
}
