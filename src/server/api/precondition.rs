//! A pattern's `ETag`, and the headers that make a change depend on it.

use axum::http::{HeaderMap, header};

use super::error::{Code, Error};
use crate::catalog::Definition;

/// It follows the text alone, and is the same on every instance.
pub fn etag(definition: &Definition) -> String {
    format!("\"{:032x}\"", xxhash_rust::xxh3::xxh3_128(definition.text.as_bytes()))
}

/// `If-Match` and `If-None-Match`, as in RFC 9110.
pub struct Precondition {
    one_of: Option<Vec<String>>,
    none_of: Option<Vec<String>>,
}

impl Precondition {
    pub fn of(headers: &HeaderMap) -> Self {
        let tags = |name| {
            let lines = headers.get_all(&name).iter();
            let lines: Vec<_> =
                lines.map(|line| String::from_utf8_lossy(line.as_bytes())).collect();
            let tags = lines.iter().flat_map(|line| line.split(',')).map(|tag| tag.trim().into());
            headers.contains_key(&name).then(|| tags.collect())
        };
        Self { one_of: tags(header::IF_MATCH), none_of: tags(header::IF_NONE_MATCH) }
    }

    pub fn is_given(&self) -> bool {
        self.one_of.is_some() || self.none_of.is_some()
    }

    /// `current` is the pattern of this name, if there is one.
    pub fn check(&self, name: &str, current: Option<&Definition>) -> Result<(), Error> {
        let own = current.map(etag);
        let is_own = |tag: &str| own.as_ref().is_some_and(|own| tag == "*" || tag == own);
        let is_stale = self.one_of.as_ref().is_some_and(|tags| !tags.iter().any(|tag| is_own(tag)));
        let is_there =
            self.none_of.iter().flatten().any(|tag| is_own(tag.trim_start_matches("W/")));
        let what = match current {
            None if is_stale => "has been deleted since it was read",
            _ if is_stale => "has been changed since it was read",
            _ if is_there => "exists already",
            _ => return Ok(()),
        };
        Err(Code::PreconditionFailed.because(format!("`{name}` {what}")))
    }
}
