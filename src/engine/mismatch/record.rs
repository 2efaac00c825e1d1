//! One mismatch, as it is reported.

use std::sync::Arc;

use crate::event::{MismatchKind, Text};
use crate::plan::PatternId;

#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    pub pattern: PatternId,
    pub kind: MismatchKind,
    /// The field or the table's column. Empty if it concerns none.
    pub field: Text,
    /// What happened the first time, and the cure.
    pub message: Arc<str>,
    /// How often it was met, or how many events were seen to have it.
    pub count: u64,
    /// It may be no more than a rare field that is yet to come.
    pub is_tentative: bool,
}

impl Mismatch {
    /// Sorts them, and makes one of all that have the same pattern, kind and field.
    pub fn merge(mismatches: &mut Vec<Self>) {
        mismatches.sort_by(|a, b| (a.subject(), &a.message).cmp(&(b.subject(), &b.message)));
        mismatches.dedup_by(|later, first| {
            let is_same = later.subject() == first.subject();
            first.count += if is_same { later.count } else { 0 };
            is_same
        });
    }

    fn subject(&self) -> (PatternId, MismatchKind, &str) {
        (self.pattern, self.kind, &self.field)
    }
}
