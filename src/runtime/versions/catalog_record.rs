//! One version of the catalog, as the instances agree on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::catalog::Sources;
use crate::event::{Micros, StoredFormat, Text};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CatalogRecord {
    /// Stored in the head. It never goes back.
    #[serde(skip)]
    pub format: StoredFormat,
    pub sources: Arc<Sources>,
    pub files: FileSet,
    pub patterns: BTreeMap<Text, Entry>,
}

/// Which pattern files a catalog record holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileSet {
    pub hash: u64,
    /// The latest modification time among them.
    pub modified: Micros,
    pub published_at: Micros,
    /// The hashes of the sets that it replaced, oldest first.
    pub earlier: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Entry {
    /// This and `wording` follow from the sources. From format 2 on, both are stored as 0.
    pub meaning: u64,
    /// A hash of its text and its streams' declared keys, to tell that someone edited it.
    pub wording: u64,
    /// The version at which it last started empty.
    pub incarnation: u64,
    /// Its topics' partition count, if it runs in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_place: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stopped>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stopped {
    pub cause: Cause,
    /// In words for the user.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Asked for through the API. It lasts until the pattern is started.
    Request,
    /// The memory budget. It lasts until the pattern is started or edited.
    Memory,
    /// A stream's declared `key` is false. It lasts until the pattern is started or edited.
    FalseKey,
    /// It reads the matches of a stopped pattern, and starts when that does.
    Upstream,
}
