//! The texts that a catalog is built from.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Everything that [`super::Catalog::build`] reads, as plain data, so that a topic can carry it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sources {
    /// The pattern files, named by their paths.
    pub files: Vec<Source>,
    /// The schema, composite and Sigma files that those refer to, by path. A missing one is left out.
    pub referenced: BTreeMap<String, Arc<str>>,
    /// The Sigma files that can't be read, each with the cause.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unreadable: BTreeMap<String, String>,
    /// The patterns given through the API: bare pattern text, under the name that it must have.
    pub patterns: Vec<Source>,
}

/// A named text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub text: Arc<str>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), text: text.into() }
    }
}

impl Sources {
    /// Adds a pattern through the API, or replaces it.
    pub fn put(&mut self, name: &str, text: &str) {
        match self.patterns.iter_mut().find(|source| source.name == name) {
            Some(source) => source.text = text.into(),
            None => self.patterns.push(Source::new(name, text)),
        }
    }

    pub fn has_the_files_of(&self, other: &Self) -> bool {
        let Self { files, referenced, unreadable, patterns: _ } = self;
        (files, referenced, unreadable) == (&other.files, &other.referenced, &other.unreadable)
    }

    /// One pattern file that refers to no other.
    pub fn of_file(name: &str, text: &str) -> Self {
        Self { files: vec![Source::new(name, text)], ..Self::default() }
    }
}
