//! How long a match waits after its last event, where that is computed: `FOR e UP TO bound`.

use std::cell::RefCell;

use crate::engine::state::LookedUp;
use crate::event::{Micros, Value};
use crate::language::Role;
use crate::plan::{Expr, Flaw, Scope, Variable};

use super::memo::Memo;
use super::scope::Bindings;
use super::{Flow, Search};

/// What a search for waits has found.
#[derive(Default)]
pub struct Waits {
    pub lengths: Vec<Micros>,
    /// The rows that they were computed from, and that were not kept yet.
    pub rows: RefCell<Vec<LookedUp>>,
}

impl Search<'_, '_> {
    /// The `FOR` of a negated variable, for a match from time `first` to `last`.
    #[inline]
    pub(super) fn reach(&self, variable: &Variable, first: Micros, last: Micros) -> Option<Micros> {
        let Role::Negated { reach: Some(bound) } = variable.role else { return None };
        let computed = variable.wait.as_ref().and_then(|wait| self.compute(wait, first, last));
        Some(computed.map_or(bound, |length| length.min(bound)))
    }

    /// None where the bound applies.
    #[inline(never)]
    fn compute(&self, wait: &Expr, first: Micros, last: Micros) -> Option<Micros> {
        let new = self.harvest.waits.as_ref().map(|waits| &waits.rows);
        let memo = Memo { kept: self.horizon.rows, time: last, new };
        let view = self.view.with_memo(&memo);
        let scope = Bindings::new(&view, self.bound).lasting(last - first);
        match wait.value(&scope) {
            Value::Duration(length @ 0..) => Some(length),
            Value::Duration(_) | Value::Null => None,
            other => {
                scope.flawed(wait, Flaw::NO_WAIT, &other);
                None
            }
        }
    }

    /// The longest `FOR` after all events.
    pub(super) fn longest_wait(&self, first: Micros, last: Micros) -> Option<Micros> {
        let trailing = self.branch.variables.iter().filter(|variable| variable.later == 0);
        trailing.filter_map(|variable| self.reach(variable, first, last)).max()
    }

    /// Whether the search is for waits, and has bound all that they read.
    #[inline]
    pub(super) fn knows_wait(&self) -> bool {
        self.harvest.waits.is_some()
            && self.branch.waits_on.is_some_and(|needs| needs & !self.complete == 0)
    }

    #[cold]
    pub(super) fn note_wait(&mut self) -> Flow {
        let last = self.anchor.to;
        let first = self.extent().map_or(last, |(_, first, ..)| first.time);
        if let Some(wait) = self.longest_wait(first, last)
            && let Some(waits) = &mut self.harvest.waits
            && waits.lengths.last() != Some(&wait)
        {
            waits.lengths.push(wait);
        }
        Ok(())
    }
}
