//! The [`syntax`](super::syntax) of a pattern to its checked [`tree`](super::tree).
//!
//! Checking goes on after an error, so that all are reported at once. A function that gives None
//! has reported why.

mod aggregates;
mod alert;
mod branches;
mod calls;
mod clauses;
mod collections;
mod expression;
mod keys;
mod kinds;
mod names;
mod parts;
mod regexes;
mod select;
mod slips;
mod steps;
mod traps;
mod variables;
mod waits;

use super::diagnostic::Diagnostic;
use super::limits;
use super::syntax::{Source, Statement};
use super::tree::{Pattern, Span, Trap, Variable, VariableSet, Window};
use crate::event::Text;

struct Checker<'a> {
    text: &'a str,
    sources: &'a [Source],
    window: Option<Window>,
    variables: Vec<Variable>,
    /// Where each variable stands in the events, or in `RESET`.
    places: Vec<Span>,
    /// The `RESET` variable, if it is not among the events.
    only_resets: VariableSet,
    negated: VariableSet,
    repeated: VariableSet,
    collections: VariableSet,
    keys: Vec<Text>,
    /// The names of the items of the `ANY` and `ALL` around the expression at hand, outermost first.
    items: Vec<Text>,
    /// How many of those are outside the aggregate at hand, which can't read them.
    hidden_items: usize,
    first_rolling: Option<Span>,
    regexes: regexes::Regexes,
    traps: Vec<Trap>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

/// The result holds only if no error is added to `diagnostics`.
pub fn check(
    text: &str,
    statement: Statement,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Pattern> {
    let Statement { name, events, sources, clauses } = statement;
    let mut checker = Checker {
        text,
        sources: &sources,
        window: clauses.within.as_ref().map(|within| within.window),
        variables: Vec::new(),
        places: Vec::new(),
        only_resets: 0,
        negated: 0,
        repeated: 0,
        collections: 0,
        keys: Vec::new(),
        items: Vec::new(),
        hidden_items: 0,
        first_rolling: None,
        regexes: regexes::Regexes::default(),
        traps: Vec::new(),
        diagnostics,
    };
    let reset = checker.declare_variables(&events, clauses.reset.as_ref())?;
    clauses.within.iter().for_each(|within| checker.place_in_zone(within));
    let mut branches = checker.branches(&events);
    checker.declare_keys(&clauses.keys);
    checker.warn_of_quoted_keys();
    let (parts, reset) = checker.conditions(&clauses, &mut branches, reset);
    checker.declare_waits(&events, clauses.consuming.is_some() || reset.is_some(), &branches);
    let alert = checker.alert(&clauses);
    let session = checker.session(&branches, &parts);
    let select = clauses.select.as_ref().map(|items| checker.select(items));
    checker.check_clauses(&clauses, &branches, events.span);
    let (order, sinks) = (checker.join_order(&clauses.order), checker.sinks(clauses.sinks));
    checker.variables.shrink_to_fit();
    Some(Pattern {
        name: name.text,
        name_span: name.span,
        variables: checker.variables,
        keys: checker.keys,
        branches,
        parts,
        window: checker.window,
        zone: clauses.within.as_ref().and_then(|within| within.zone.clone()).map(|(zone, _)| zone),
        time_field: clauses.within.and_then(|within| within.time_field),
        consuming: clauses.consuming.is_some(),
        reset,
        suppress: clauses.suppress.map(|(length, _)| length),
        session,
        select,
        alert,
        warm_up: clauses.warm_up,
        sinks,
        order,
        parameters: Vec::new(),
        traps: checker.traps,
        regex_excess: checker.regexes.into_excess(),
    })
}

impl Checker<'_> {
    /// Branches and keys check the same text many times, and one report is enough.
    fn report(&mut self, diagnostic: Diagnostic) {
        let alike = self.diagnostics.iter().filter(|it| it.severity == diagnostic.severity);
        if alike.count() < limits::DIAGNOSTICS && !self.diagnostics.contains(&diagnostic) {
            self.diagnostics.push(diagnostic);
        }
    }

    fn error(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.report(Diagnostic::error(span, message).help(help));
    }

    fn warn(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.report(Diagnostic::warning(span, message).help(help));
    }

    fn refuse<T>(
        &mut self,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Option<T> {
        self.error(span, message, help);
        None
    }

    fn has_edges(&self) -> bool {
        self.window.is_some_and(Window::has_edges)
    }

    /// The kinds of window that a refusal speaks of.
    fn edged_windows(&self) -> &'static str {
        if matches!(self.window, Some(Window::Session { .. })) {
            "SESSION"
        } else {
            "TUMBLING or SLIDING"
        }
    }
}

/// The member of a set that has exactly one.
fn only(set: VariableSet) -> Option<usize> {
    set.is_power_of_two().then(|| set.trailing_zeros() as usize)
}

fn has(set: VariableSet, variable: usize) -> bool {
    set >> variable & 1 == 1
}
