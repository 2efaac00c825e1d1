//! The numbers of the stored formats. One number covers all changes between two releases.

use serde::{Deserialize, Serialize};

/// What an application may store, and which patterns it may run.
///
/// An application moves to a newer format only when all its instances can read that, so whatever
/// writes something that an earlier release would misread must ask for the format first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StoredFormat(pub u8);

impl StoredFormat {
    pub const V1: Self = Self(1);
    pub const V2: Self = Self(2);
    /// The newest that this release reads and writes.
    pub const NEWEST: Self = Self::V2;

    /// The first release that reads it. None if that is later than this one.
    pub fn release(self) -> Option<&'static str> {
        match self {
            Self::V1 => Some("0.1.0"),
            Self::V2 => Some("0.2.0"),
            _ => None,
        }
    }
}

/// What doesn't name its format is of the first.
impl Default for StoredFormat {
    fn default() -> Self {
        Self::V1
    }
}

impl std::fmt::Display for StoredFormat {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(out)
    }
}
