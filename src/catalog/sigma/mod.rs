//! Sigma rules, filters, pipelines and correlations, lowered to ordinary patterns.

mod entry;
mod fault;
mod glob;
mod lower;
mod members;
mod model;
mod pipeline;
mod read;
mod write;

#[cfg(test)]
pub(super) use {entry::ENTRY_KEYS, model::LEVELS};

use super::report::Report;
use super::sources::Sources;
use super::yaml::Node;
use entry::{Entry, Parsed};
use lower::Lowered;

/// `entries` are the items of every file's `sigma`. A rule that can't be run is a warning.
pub fn lower<'a>(entries: &[Node], sources: &'a Sources, report: &mut Report<'a>) -> Lowered {
    let mut parsed = Parsed::new();
    let read = |node| Entry::read(node, sources, &mut parsed, report);
    let entries: Vec<_> = entries.iter().filter_map(read).collect();
    lower::lower(&entries, report)
}
