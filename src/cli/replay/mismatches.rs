//! Sums the mismatches of a replay, and words them for its summary.

use std::collections::BTreeMap;

use crate::cli::files::counted;
use crate::engine::Mismatch;
use crate::event::{MismatchKind, Text};
use crate::plan::{PatternId, Plan};

/// How many are named. The rest are only counted.
const MOST_TOLD: usize = 100;

#[derive(Default)]
pub struct Mismatches(BTreeMap<(PatternId, MismatchKind, Text), Mismatch>);

impl Mismatches {
    pub fn add(&mut self, mut more: Vec<Mismatch>) {
        Mismatch::merge(&mut more);
        for one in more {
            let entry = self.0.entry((one.pattern, one.kind, one.field.clone()));
            entry.and_modify(|known| known.count += one.count).or_insert(one);
        }
    }

    /// `is_said` knows the unknown fields that need no line.
    pub fn lines(&self, plan: &Plan, is_said: impl Fn(&str) -> bool) -> Vec<String> {
        let is_news = |it: &&Mismatch| it.kind != MismatchKind::UnknownField || !is_said(&it.field);
        let mut news = self.0.values().filter(is_news);
        let line = |Mismatch { pattern, message, count, .. }: &Mismatch| {
            let (name, times) = (plan.patterns[*pattern].name(), counted(*count as usize, "time"));
            format!("warning: pattern `{name}`: {message} (seen {times})")
        };
        let mut lines: Vec<_> = news.by_ref().take(MOST_TOLD).map(line).collect();
        if let rest @ 1.. = news.count() {
            lines.push(format!("warning: and {rest} more of patterns that don't fit their data"));
        }
        lines
    }
}
