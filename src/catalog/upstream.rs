//! Finds the patterns *upstream* of a pattern: those whose matches it reads, directly or not.

use std::collections::BTreeSet;

use super::model::{Catalog, Definition};
use crate::language::Sink;

impl Catalog {
    /// The catalog cut down to the pattern `name`, which stands last, and those upstream of it. It
    /// has no patterns if none has that name.
    pub fn with_upstream(&self, name: &str) -> Self {
        self.with_upstream_of(|other| other == name)
    }

    /// The same for all the patterns whose names are `wanted`.
    pub fn with_upstream_of(&self, wanted: impl Fn(&str) -> bool) -> Self {
        let (mut read, mut patterns) = (BTreeSet::new(), Vec::new());
        // Writers stand before their readers, so one pass backwards finds them all.
        for each in self.patterns.iter().rev() {
            if wanted(&each.pattern.name) || each.written_streams().any(|to| read.contains(to)) {
                read.extend(each.pattern.variables.iter().map(|it| it.stream.as_str()));
                patterns.push(each.clone());
            }
        }
        patterns.reverse();
        let (streams, tables) = (self.streams.clone(), self.tables.clone());
        Self { streams, tables, patterns, ..Self::default() }
    }
}

impl Definition {
    /// The streams in the pattern's `INTO`.
    pub fn written_streams(&self) -> impl Iterator<Item = &str> {
        self.pattern.sinks.iter().filter_map(|(sink, _)| match sink {
            Sink::Stream(name) => Some(name.as_str()),
            _ => None,
        })
    }
}
