//! `NOT N FOR e UP TO bound`: a wait that is computed from the match.

use super::expression::Clause;
use super::kinds::known_kind;
use super::{Checker, has};
use crate::event::Kind;
use crate::language::syntax::{Events, EventsForm, Node};
use crate::language::tree::*;

impl Checker<'_> {
    /// `forgets` says that `CONSUMING` or `RESET` can take events out of a collection.
    pub(super) fn declare_waits(&mut self, events: &Events, forgets: bool, branches: &[Branch]) {
        match &events.form {
            EventsForm::Pair(_, left, right) => {
                self.declare_waits(left, forgets, branches);
                self.declare_waits(right, forgets, branches);
            }
            EventsForm::Not(negated, _, Some(wait)) => {
                let is_within =
                    |place: &Span| (negated.span.start..negated.span.end).contains(&place.start);
                let waiting = (0..self.places.len()).filter(|it| is_within(&self.places[*it]));
                let waiting = waiting.fold(0, |set, variable| set | 1 << variable);
                let wait = self.computed_wait(wait, waiting, forgets, branches);
                members(waiting).for_each(|variable| self.variables[variable].wait = wait.clone());
            }
            _ => {}
        }
    }

    fn computed_wait(
        &mut self,
        node: &Node,
        waiting: VariableSet,
        forgets: bool,
        branches: &[Branch],
    ) -> Option<Expr> {
        let all = || branches.iter().flat_map(|branch| &branch.members);
        if all().any(|member| has(waiting, member.variable) && member.earlier == 0) {
            let help = "before the events, write a fixed duration: NOT N FOR 1 HOUR";
            return self.refuse(node.span, "a computed FOR is allowed only after all events", help);
        }
        let wait = self.of_the_match(node, Clause::For, "FOR")?;
        if let Some(kind) =
            known_kind(&wait).filter(|it| ![Kind::Duration, Kind::Null].contains(it))
        {
            let message = format!("FOR needs a duration, and this is a {} value", kind.name());
            return self.refuse(node.span, message, "give it a unit, as in A.minutes * 1 MINUTE");
        }
        let leading = all().filter(|member| member.earlier == 0 && forgets);
        let shrinking =
            leading.fold(0, |set, member| set | 1 << member.variable) & self.collections;
        wait.walk(&mut |part| self.check_lasting(part, shrinking));
        Some(wait)
    }

    fn check_lasting(&mut self, part: &Expr, shrinking: VariableSet) {
        let read = match &part.kind {
            ExprKind::Aggregate(aggregate) => {
                let is_never_empty = !matches!(
                    self.variables[aggregate.variable].repeat,
                    Repeat::Collection { min: 0, .. }
                );
                if aggregate.function == Fold::Last && is_never_empty {
                    0
                } else {
                    1 << aggregate.variable
                }
            }
            ExprKind::Of { variable, element: Element::Nth(_) | Element::Previous, .. } => {
                1 << variable
            }
            ExprKind::Rolling(over) if over.element != Element::Each => {
                1 << over.aggregate.variable
            }
            ExprKind::Duration => VariableSet::MAX,
            _ => 0,
        };
        if let Some(collection) = members(read & shrinking).next() {
            let name = self.called(collection);
            let message =
                format!("CONSUMING and RESET take {name} anew, which would move this deadline");
            let help = format!("read only LAST({name}.field) of {name}+ here, or use SUPPRESS FOR");
            self.error(part.span, message, help);
        }
    }
}
