//! Holds a proposed pattern's fields against the newest records of its inputs.

use super::finding::Finding;
use super::handler::Api;
use super::rerun::{Input, topics};
use crate::catalog::Catalog;
use crate::engine::{self, audit};
use crate::event::MismatchKind;
use crate::language::{Diagnostic, Span};
use crate::plan::{Plan, Rules};
use crate::server::clock::now;

/// Warnings of the fields that `name` reads, and those records lack. None if there are no records to
/// be had: a pattern can be checked without Kafka.
pub fn warnings(api: &Api, catalog: &Catalog, name: &str, text: &str) -> Vec<Finding> {
    let is_reachable = api.backend.service.unreachable_since(now()).is_none();
    let Some(excerpt) =
        is_reachable.then(|| api.last_sample.of(&*api.backend.topics, &topics(catalog))).flatten()
    else {
        return Vec::new();
    };
    let plan = Plan::new(catalog, Rules::default());
    if Input::decode(api, catalog, &plan, &excerpt, |_, _| {}).is_err() {
        return Vec::new();
    }
    let mut found = audit(&plan, &api.backend.service.tables(), engine::Input::Ended);
    found.retain(|it| {
        matches!(it.kind, MismatchKind::UnknownField | MismatchKind::PathIntoList)
            && plan.patterns[it.pattern].name() == name
    });
    let warn = |mismatch: &engine::Mismatch| {
        let message = format!("in the newest records, {}", mismatch.message);
        let mut finding =
            Finding::from(Diagnostic::warning(place_of(&mismatch.field, text), message));
        finding.locate(text);
        finding
    };
    found.iter().map(warn).collect()
}

/// Where the text first has `field` as a whole word. A plan has no spans.
fn place_of(field: &str, text: &str) -> Span {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut places = text.match_indices(field).map(|(start, _)| (start, start + field.len()));
    let whole = |&(start, end): &(usize, usize)| {
        !text[..start].ends_with(is_word) && !text[end..].starts_with(is_word)
    };
    let (start, end) = places.find(whole).unwrap_or_default();
    Span { start: start as u32, end: end as u32 }
}
