//! `NOT N FOR e UP TO bound`: a wait that is computed from the match.
//!
//! Deadlines are not stored. They are computed again after a restore, so `e` may read only what
//! stays as it was.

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
        let mut wait = self.of_the_match(node, Clause::For, "FOR")?;
        look_up_each_element(&mut wait);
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
            ExprKind::Lookup(_, key) if !is_of_one_event(key) => {
                let message =
                    "in FOR, a table's key must come from one event, which then keeps its row";
                let help = "look it up by one variable, as in LOOKUP(sla, A.tier) or LOOKUP(sla, LAST(A.tier))";
                return self.error(part.span, message, help);
            }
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

/// `LOOKUP(t, LAST(A.x))` as `LAST(LOOKUP(t, A.x))`, in which each element keeps its row.
fn look_up_each_element(expr: &mut Expr) {
    expr.for_each_child_mut(&mut look_up_each_element);
    if let ExprKind::Lookup(table, key) = &expr.kind
        && let ExprKind::Aggregate(pick) = &key.kind
        && let (Fold::First | Fold::Last, Some(each)) = (pick.function, &pick.argument)
    {
        let row =
            Expr { kind: ExprKind::Lookup(table.clone(), each.clone().into()), span: expr.span };
        expr.kind = ExprKind::Aggregate(Aggregate { argument: Some(row), ..**pick }.into());
    }
}

/// Whether it reads no more than one event and the keys.
fn is_of_one_event(expr: &Expr) -> bool {
    let (mut events, mut is_plain) = (Vec::new(), true);
    expr.walk(&mut |part| match &part.kind {
        ExprKind::Of { variable, element, .. } => events.push((*variable, *element)),
        ExprKind::Aggregate(_)
        | ExprKind::Rolling(_)
        | ExprKind::Duration
        | ExprKind::ListItem(..) => is_plain = false,
        _ => {}
    });
    events.dedup();
    is_plain && events.len() <= 1
}
