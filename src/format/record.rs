//! A record as Kafka or a file gives it.

use crate::event::Micros;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
    pub headers: &'a dyn Headers,
    pub timestamp: Option<Micros>,
    pub partition: i32,
    pub offset: i64,
}

impl<'a> Record<'a> {
    /// A record of partition 0 that has only a value.
    pub fn bare(value: &'a [u8], offset: i64) -> Self {
        Self { key: None, value, headers: &(), timestamp: None, partition: 0, offset }
    }
}

/// A record's headers, looked at only when something reads one. `()` has none.
pub trait Headers {
    /// The value of the last header of this name, unless that is null.
    fn last(&self, name: &str) -> Option<&[u8]>;
}

impl Headers for () {
    fn last(&self, _: &str) -> Option<&[u8]> {
        None
    }
}

impl<N: AsRef<str>, V: AsRef<[u8]>> Headers for Vec<(N, Option<V>)> {
    fn last(&self, name: &str) -> Option<&[u8]> {
        let (_, value) = self.iter().rev().find(|(known, _)| known.as_ref() == name)?;
        value.as_ref().map(AsRef::as_ref)
    }
}
