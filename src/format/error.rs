//! Why a record can't be read or written.

use super::{MAX_DEPTH, MAX_RECORD_BYTES};
use crate::event::{Text, Value};

/// Named for the recovery that it needs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The record will never be readable: set it aside and go on.
    #[error("{message}")]
    Bad { reason: Reason, message: String },
    /// The schema registry has given no answer yet. The record may be good: wait and try it again.
    #[error("{0}")]
    Unavailable(String),
}

/// What is wrong with a bad record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    Malformed,
    InvalidUtf8,
    TooLarge,
    TooDeep,
    /// A line that `parse` doesn't match.
    Unparsed,
    NotAnObject,
    UnknownSchema,
    MissingTime,
    BadTime,
    WrongType,
    MissingKey,
    /// A match that doesn't fit its sink's schema.
    Unwritable,
}

impl Reason {
    /// For the dead letter's header and the metric's label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::InvalidUtf8 => "invalid_utf8",
            Self::TooLarge => "too_large",
            Self::TooDeep => "too_deep",
            Self::Unparsed => "unparsed",
            Self::NotAnObject => "not_an_object",
            Self::UnknownSchema => "unknown_schema",
            Self::MissingTime => "missing_time",
            Self::BadTime => "bad_time",
            Self::WrongType => "wrong_type",
            Self::MissingKey => "missing_key",
            Self::Unwritable => "unwritable",
        }
    }

    #[cold]
    pub fn because(self, message: impl Into<String>) -> DecodeError {
        DecodeError::Bad { reason: self, message: message.into() }
    }
}

impl DecodeError {
    pub fn too_large() -> Self {
        let limit = MAX_RECORD_BYTES >> 20;
        Reason::TooLarge.because(format!("the record is larger than the limit of {limit} MiB"))
    }

    pub(super) fn too_deep() -> Self {
        Reason::TooDeep.because(format!("the record nests deeper than {MAX_DEPTH} levels"))
    }

    /// Says where in the record the fault is.
    pub(super) fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Bad { reason, message } => reason.because(format!("{place}: {message}")),
            unavailable => unavailable,
        }
    }
}

/// A value as a message quotes it: as JSON, and short.
pub(super) fn excerpt(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

pub(super) fn dotted(path: &[Text]) -> String {
    path.join(".")
}
