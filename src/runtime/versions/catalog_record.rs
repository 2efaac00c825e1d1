//! One version of the catalog, as the instances agree on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::handover::{Footing, Handover};
use super::seating::Seating;
use crate::catalog::{Script, Sources};
use crate::event::{Micros, Partitioning, StoredFormat, Text};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CatalogRecord {
    /// Stored in the head. It never goes back.
    #[serde(skip)]
    pub format: StoredFormat,
    pub sources: Arc<Sources>,
    pub files: FileSet,
    pub patterns: Entries,
    #[serde(default, skip_serializing_if = "Seating::is_none")]
    pub seating: Seating,
    /// How many versions in a row, ending with this one, have only settled handovers.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub settlings: u64,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

pub type Entries = BTreeMap<Text, Entry>;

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

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Entry {
    /// This and `wording` follow from the sources. From format 2 on, both are stored as 0.
    pub meaning: u64,
    /// A hash of its text and its streams' declared keys, to tell that someone edited it.
    pub wording: u64,
    /// The version at which it was last added, changed or started.
    pub incarnation: u64,
    /// Its topics' partition count, if it runs in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_place: Option<u32>,
    /// The topic's that its keys follow. Without one they are placed by their hashes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partitioning: Option<Partitioning>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stopped>,
    #[serde(default, skip_serializing_if = "Footing::is_plain")]
    pub footing: Footing,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handover: Option<Handover>,
    /// Its earlier versions that still run, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub formers: Vec<Former>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Former {
    /// None if it is that of the next version, as when only a stream was edited.
    pub script: Option<Script>,
    /// It has no hashes, and no formers of its own.
    pub entry: Entry,
}

impl CatalogRecord {
    /// The version that users know this one by: the last that did more than settle handovers.
    pub fn edition(&self, version: u64) -> u64 {
        version.saturating_sub(self.settlings)
    }
}

impl Entry {
    pub fn is_changing(&self) -> bool {
        self.handover.is_some() || !self.formers.is_empty()
    }

    /// Its formers' entries, and then itself.
    pub fn versions(&self) -> impl Iterator<Item = &Self> {
        self.formers.iter().map(|former| &former.entry).chain([self])
    }

    pub fn version(&self, incarnation: u64) -> Option<&Self> {
        self.versions().find(|entry| entry.incarnation == incarnation)
    }

    pub fn for_each_version(&mut self, mut change: impl FnMut(&mut Self)) {
        self.formers.iter_mut().for_each(|former| change(&mut former.entry));
        change(self);
    }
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
