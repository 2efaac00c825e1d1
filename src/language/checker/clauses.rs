//! Whether the window, `CONSUMING`, `RESET`, `ORDER` and `INTO` fit the rest of the pattern.

use std::collections::{BTreeSet, HashSet};

use super::{Checker, has};
use crate::event::{DAY, Micros, Spelled, Value};
use crate::language::calendar::greatest_shift;
use crate::language::limits;
use crate::language::meaning::encode;
use crate::language::syntax::{Clauses, Name, Within};
use crate::language::tree::{Branch, Role, Sink, Span, VariableId, Window};
use crate::language::zone::parse_zone;

/// What a branch's matches wait for after their last event.
#[derive(Default, PartialEq)]
struct Wait {
    window: bool,
    longest_for: Option<Micros>,
    /// Each `FOR e UP TO bound`, as the meaning of `e` and the bound.
    computed: BTreeSet<(Vec<u8>, Option<Micros>)>,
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
        if let Some(reset) = clauses.reset.as_ref().filter(|_| self.has_edges()) {
            let help = "use a plain WITHIN, or drop RESET: each window starts afresh anyway";
            self.error(
                reset.span,
                format!("RESET is not allowed under {}", self.edged_windows()),
                help,
            );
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

    /// Makes `TUMBLING 1 DAY IN zone` a window of local days.
    pub(super) fn place_in_zone(&mut self, within: &Within) {
        let Some((zone, span)) = &within.zone else { return };
        self.check_zone(&Value::Str(zone.clone()), *span);
        match within.window {
            Window::Aligned { size, .. } if !within.sliding && size % DAY == 0 => {
                let longest = size + parse_zone(zone).map_or(0, |zone| greatest_shift(&zone));
                self.window = Some(Window::Local { size, longest });
            }
            _ => {
                let message = "only a TUMBLING window of whole days can be IN a zone";
                let help = "drop the IN, or put DATE_TRUNC('hour', TIME(A), zone) in the key";
                self.error(within.span, message, help);
            }
        }
    }

    fn check_window(&mut self, within: &Within) {
        if let Window::Session { gap: 0, .. } | Window::Session { longest: 0, .. } = within.window {
            let message = "a session's gap and bound must be more than 0";
            self.error(within.span, message, "write it like SESSION 5 MINUTES UP TO 1 DAY");
        }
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
        } else if !matches!(self.window, Some(Window::Session { .. }))
            && branches.windows(2).any(|pair| self.wait(&pair[0]) != self.wait(&pair[1]))
        {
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
                Role::Negated { reach }
                    if let Some(computed) = &self.variables[member.variable].wait =>
                {
                    wait.computed.insert((encode(computed), reach));
                }
                Role::Negated { reach } => wait.longest_for = wait.longest_for.max(reach),
                _ => wait.window |= self.has_edges() && has(self.collections, member.variable),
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
            (
                "a SESSION",
                clauses
                    .within
                    .as_ref()
                    .filter(|it| matches!(it.window, Window::Session { .. }))
                    .map(|it| it.span),
            ),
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
