//! Whether the window, `CONSUMING`, `RESET`, `ORDER` and `INTO` fit the rest of the pattern.

use std::collections::HashSet;

use super::{Checker, has};
use crate::event::{Micros, Spelled};
use crate::language::limits;
use crate::language::syntax::{Clauses, Name, Within};
use crate::language::tree::{Branch, Role, Sink, Span, VariableId, Window};

/// What a branch's matches wait for after their last event.
#[derive(Default, PartialEq)]
struct Wait {
    window: bool,
    longest_for: Option<Micros>,
}

impl Checker<'_> {
    pub(super) fn check_clauses(&mut self, clauses: &Clauses, branches: &[Branch], events: Span) {
        match &clauses.within {
            Some(within) => self.check_window(within),
            None if branches.iter().any(|branch| self.needs_window(branch)) => {
                let help = "say how far apart its events may be, as in WITHIN 10 MINUTES";
                self.error(events, "this pattern needs a WITHIN clause", help);
            }
            None => {}
        }
        if let Some(span) = clauses.consuming {
            self.check_consuming(span, clauses.within.as_ref(), branches);
        }
        if let Some(reset) = clauses.reset.as_ref().filter(|_| self.is_aligned()) {
            let help = "use a plain WITHIN, or drop RESET: each window starts afresh anyway";
            self.error(reset.span, "RESET is not allowed under TUMBLING or SLIDING", help);
        }
        if clauses.keys.is_empty() {
            self.warn_of_one_scope(clauses);
        }
    }

    fn needs_window(&self, branch: &Branch) -> bool {
        let mut positives = 0;
        branch.members.iter().any(|member| match member.role {
            Role::Negated { reach } => reach.is_none(),
            Role::Positive | Role::Next => {
                positives += 1;
                positives > 1 || has(self.repeated, member.variable)
            }
        })
    }

    fn check_window(&mut self, within: &Within) {
        let Window::Aligned { size, slide } = within.window else { return };
        let limit = limits::WINDOWS_PER_EVENT;
        if size == 0 || slide == 0 {
            let message = "a window's size and slide must be more than 0";
            self.error(within.span, message, "give each a length, such as 1 MINUTE");
        } else if size > slide.saturating_mul(limit) {
            let windows = (size + slide - 1) / slide;
            let message =
                format!("each event would be in {windows} windows, and the limit is {limit}");
            let help =
                format!("slide further, or write WITHIN {} for every position", Spelled(size));
            self.error(within.span, message, help);
        } else if slide > size {
            let message = "the slide is longer than the window, so some events are in no window";
            self.warn(within.span, message, "the size comes first: SLIDING 5m EVERY 1m");
        }
    }

    fn check_consuming(&mut self, span: Span, within: Option<&Within>, branches: &[Branch]) {
        if within.is_some_and(|within| within.sliding) {
            let help = "use a plain WITHIN or TUMBLING, or thin the matches with SUPPRESS FOR";
            self.error(span, "CONSUMING ALL is not allowed under SLIDING", help);
        } else if branches.windows(2).any(|pair| self.wait(&pair[0]) != self.wait(&pair[1])) {
            let message = "CONSUMING ALL needs branches that end alike: all by an event, \
                           or all by the same wait";
            self.error(span, message, "make each branch a pattern of its own, or use SUPPRESS FOR");
        }
    }

    fn wait(&self, branch: &Branch) -> Wait {
        let mut wait = Wait::default();
        for member in branch.members.iter().filter(|member| member.later == 0) {
            match member.role {
                Role::Negated { reach: None } => wait.window = true,
                Role::Negated { reach } => wait.longest_for = wait.longest_for.max(reach),
                _ => wait.window |= self.is_aligned() && has(self.collections, member.variable),
            }
        }
        wait
    }

    fn warn_of_one_scope(&mut self, clauses: &Clauses) {
        let scoped = [
            ("CONSUMING ALL", clauses.consuming),
            ("RESET", clauses.reset.as_ref().map(|name| name.span)),
            ("SUPPRESS", clauses.suppress.map(|(_, span)| span)),
            ("OVER", self.first_rolling),
        ];
        for (clause, span) in scoped {
            let Some(span) = span else { continue };
            let message = format!("without PARTITION BY, {clause} spans the whole input");
            self.warn(
                span,
                message,
                "to keep users or devices apart, add PARTITION BY and their field",
            );
        }
    }

    pub(super) fn join_order(&mut self, names: &[Name]) -> Vec<VariableId> {
        let mut order = Vec::with_capacity(names.len());
        for Name { text, span, .. } in names {
            match self.variable(text).filter(|variable| !has(self.only_resets, *variable)) {
                Some(variable) if !order.contains(&variable) => order.push(variable),
                Some(_) => self.error(*span, format!("ORDER lists `{text}` twice"), "list it once"),
                None => {
                    let help = self.suggest_variable(text).unwrap_or_else(|| {
                        format!(
                            "they are {}",
                            self.listed(self.all_variables() & !self.only_resets)
                        )
                    });
                    self.error(*span, format!("`{text}` is not among the pattern's events"), help);
                }
            }
        }
        order
    }

    pub(super) fn sinks(&mut self, mut sinks: Vec<(Sink, Span)>) -> Vec<(Sink, Span)> {
        if sinks.len() > 1 {
            let mut seen = HashSet::new();
            sinks.retain(|(sink, span)| {
                let is_new = seen.insert(sink.clone());
                if !is_new {
                    self.warn(*span, "this sink is listed twice, and written once", "list it once");
                }
                is_new
            });
            sinks.shrink_to_fit();
        }
        sinks
    }
}
