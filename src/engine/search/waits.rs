//! How long a match waits after its last event, where that is computed: `FOR e UP TO bound`.

use crate::event::{Micros, Value};
use crate::language::Role;
use crate::plan::{Flaw, Scope, Variable};

use super::{Flow, Search};

impl Search<'_, '_> {
    /// The `FOR` of a negated variable, for a match that lasts `duration`.
    #[inline]
    pub(super) fn reach(&self, variable: &Variable, duration: Micros) -> Option<Micros> {
        let Role::Negated { reach: Some(bound) } = variable.role else { return None };
        let Some(wait) = &variable.wait else { return Some(bound) };
        let scope = self.scope().lasting(duration);
        Some(match wait.value(&scope) {
            Value::Duration(length @ 0..) => length.min(bound),
            Value::Duration(_) | Value::Null => bound,
            other => {
                scope.flawed(wait, Flaw::NO_WAIT, &other);
                bound
            }
        })
    }

    /// The longest `FOR` after all events.
    pub(super) fn longest_wait(&self, duration: Micros) -> Option<Micros> {
        let trailing = self.branch.variables.iter().filter(|variable| variable.later == 0);
        trailing.filter_map(|variable| self.reach(variable, duration)).max()
    }

    /// Whether the search is for waits, and has bound all that they read.
    #[inline]
    pub(super) fn knows_wait(&self) -> bool {
        self.harvest.waits.is_some()
            && self.branch.waits_on.is_some_and(|needs| needs & !self.complete == 0)
    }

    #[cold]
    pub(super) fn note_wait(&mut self) -> Flow {
        let duration = self.extent().map_or(0, |(_, first, last, _)| last.time - first.time);
        if let Some(wait) = self.longest_wait(duration)
            && let Some(waits) = &mut self.harvest.waits
            && waits.last() != Some(&wait)
        {
            waits.push(wait);
        }
        Ok(())
    }
}
