//! Splits `WHERE` and `HAVING` into parts, and finds what each belongs to in each branch.

use std::collections::BTreeSet;

use super::expression::Clause;
use super::{Checker, has};
use crate::language::limits;
use crate::language::syntax::{Clauses, Form, Node};
use crate::language::tree::*;

/// How an expression names variables.
#[derive(Clone, Copy, Default)]
pub(super) struct Mentions {
    pub named: VariableSet,
    /// The repeated variables that it speaks of one element at a time.
    pub elements: VariableSet,
    /// Those of them that it names as `A[i-1]`.
    pub previous: VariableSet,
    /// The variables that it aggregates, or indexes by a number.
    pub folded: VariableSet,
}

impl Mentions {
    pub fn of(expr: &Expr, repeated: VariableSet) -> Self {
        let mut mentions = Self::default();
        mentions.add(expr, false);
        Self { elements: mentions.elements & repeated, ..mentions }
    }

    fn add(&mut self, expr: &Expr, aggregated: bool) {
        let (variable, element) = match &expr.kind {
            ExprKind::Of { variable, element, .. } => (*variable, Some(*element)),
            ExprKind::Rolling(rolling) => (rolling.aggregate.variable, Some(rolling.element)),
            ExprKind::Events(variable) => (*variable, None),
            ExprKind::Aggregate(aggregate) => {
                expr.children().for_each(|argument| self.add(argument, true));
                (aggregate.variable, None)
            }
            _ => return expr.children().for_each(|child| self.add(child, aggregated)),
        };
        let bit = 1 << variable;
        self.named |= bit;
        match element {
            None | Some(Element::Nth(_)) => self.folded |= bit,
            Some(_) if aggregated => {}
            Some(Element::Each) => self.elements |= bit,
            Some(Element::Previous) => {
                self.elements |= bit;
                self.previous |= bit;
            }
        }
    }

    fn within(self, set: VariableSet) -> Self {
        Self {
            named: self.named & set,
            elements: self.elements & set,
            previous: self.previous & set,
            folded: self.folded & set,
        }
    }
}

fn split(condition: Option<&Node>) -> &[Node] {
    match condition {
        Some(Node { form: Form::And(parts), .. }) => parts,
        whole => whole.map_or(&[], std::slice::from_ref),
    }
}

impl Checker<'_> {
    /// Gives the parts, and enters each in the branches where it belongs to something.
    pub(super) fn conditions(
        &mut self,
        clauses: &Clauses,
        branches: &mut [Branch],
        reset: Option<VariableId>,
    ) -> (Vec<Expr>, Option<Reset>) {
        let (qualifying, having) =
            (split(clauses.qualifying.as_ref()), split(clauses.having.as_ref()));
        let mut written = (qualifying.iter().map(|node| (node, Clause::Where)))
            .chain(having.iter().map(|node| (node, Clause::Having)));
        let mut parts = Vec::with_capacity(qualifying.len() + having.len());
        let mut reset = reset.map(|variable| Reset { variable, parts: Vec::new() });
        for (node, clause) in written.by_ref().take(limits::PARTS) {
            let Some((part, mentions)) = self.part(node, clause) else { continue };
            if let Some(reset) = &mut reset
                && clause == Clause::Where
                && mentions.named == 1 << reset.variable
            {
                reset.parts.push(parts.len());
            }
            for branch in branches.iter_mut() {
                let owner = self.owner(mentions, clause, branch, part.span);
                branch.parts.extend(owner.map(|owner| (parts.len(), owner)));
                // It also says whether an event could have been bound to a `B?` that it names.
                let is_positive = clause == Clause::Where && mentions.named & self.negated == 0;
                let skipped = branch
                    .members
                    .iter()
                    .filter(|it| it.skipped && is_positive && has(mentions.named, it.variable));
                branch.parts.extend(skipped.map(|it| (parts.len(), Owner::Variable(it.variable))));
            }
            parts.push(part);
        }
        if let Some((node, _)) = written.next() {
            let message =
                format!("conditions may have at most {} parts joined by AND", limits::PARTS);
            self.error(node.span, message, "write NOT IN (...) for a list, or use a table");
        }
        branches.iter_mut().for_each(|branch| branch.parts.shrink_to_fit());
        (parts, reset)
    }

    fn part(&mut self, node: &Node, clause: Clause) -> Option<(Expr, Mentions)> {
        let part = self.resolve(node, clause.into())?;
        self.warn_unless_condition(&part);
        let mentions = Mentions::of(&part, self.repeated);
        if clause == Clause::Having {
            self.check_bound(mentions.named, part.span, "HAVING")?;
        } else if mentions.named & self.only_resets != 0 && mentions.named != self.only_resets {
            let name = self.listed(self.only_resets);
            let message =
                format!("{name} only resets, so it can't be compared with another variable");
            let help = "tie them together with PARTITION BY: a reset applies to its own key";
            return self.refuse(part.span, message, help);
        }
        Some((part, mentions))
    }

    /// See [`Pattern::session`]. A variable's own conditions may differ from branch to branch.
    pub(super) fn session(
        &self,
        branches: &[Branch],
        parts: &[Expr],
    ) -> Vec<(VariableId, Vec<usize>)> {
        let mut session = BTreeSet::new();
        for branch in
            branches.iter().filter(|_| matches!(self.window, Some(Window::Session { .. })))
        {
            let present = branch.members.iter().filter(|member| !member.skipped);
            let present = present.fold(0, |set, member| set | 1 << member.variable);
            for variable in members(present) {
                let is_own = |part: &usize| {
                    let own = Mentions::of(&parts[*part], self.repeated).within(present);
                    own.named == 1 << variable && own.previous | own.folded == 0
                };
                let owned = branch.parts.iter().filter(|it| it.1 == Owner::Variable(variable));
                session.insert((variable, owned.map(|it| it.0).filter(is_own).collect()));
            }
        }
        session.into_iter().collect()
    }

    /// Refuses the variables that a finished match has no event for.
    pub(super) fn check_bound(
        &mut self,
        named: VariableSet,
        span: Span,
        clause: &str,
    ) -> Option<()> {
        let Some(variable) = members(named & (self.negated | self.only_resets)).next() else {
            return Some(());
        };
        let name = self.called(variable);
        let why = if has(self.negated, variable) { "is negated" } else { "only resets" };
        let help = match clause {
            "HAVING" => format!("move this to WHERE, where it says which events count as {name}"),
            "SELECT" => "select from a variable that is matched, or a key of PARTITION BY".into(),
            _ => "use a variable that is matched, or a key of PARTITION BY".into(),
        };
        self.refuse(span, format!("{name} {why}, so a match has no {name} for {clause}"), help)
    }

    /// None if the part belongs to nothing in this branch, or is refused.
    fn owner(
        &mut self,
        all: Mentions,
        clause: Clause,
        branch: &Branch,
        span: Span,
    ) -> Option<Owner> {
        let present = branch.members.iter().filter(|member| !member.skipped);
        let own = all.within(present.fold(0, |set, it| set | 1 << it.variable));
        if own.elements.count_ones() > 1 {
            let message =
                format!("this goes through the elements of {} at once", self.listed(own.elements));
            return self.refuse(
                span,
                message,
                "aggregate or index all but one, as in A.x > MAX(B.x)",
            );
        }
        if clause == Clause::Having || all.named == 0 {
            return Some(Owner::Match);
        }
        let last = members(own.named).last()?;
        if own.named & self.negated != 0 {
            return self.blocking(own, span);
        }
        if own.folded & (self.collections | 1 << last) != 0 {
            return Some(Owner::Match);
        }
        if let Some(collection) = members(own.elements & self.collections).next() {
            return self.collecting(collection, own, span);
        }
        let member = branch.members.iter().find(|member| member.variable == last)?;
        let picks_the_first =
            member.role == Role::Next || matches!(self.variables[last].repeat, Repeat::Run { .. });
        let looks_only_back = own.named & !member.earlier == 1 << last;
        Some(if picks_the_first && !looks_only_back { Owner::Match } else { Owner::Variable(last) })
    }

    fn blocking(&mut self, own: Mentions, span: Span) -> Option<Owner> {
        let negated = own.named & self.negated;
        if negated.count_ones() > 1 {
            let message = format!("one condition can't name the negated {}", self.listed(negated));
            return self.refuse(span, message, "give each its own condition, joined by AND");
        }
        if own.elements != 0 {
            let (negated, repeated) = (self.listed(negated), self.listed(own.elements));
            let message =
                format!("the negated {negated} can't be compared with each event of {repeated}");
            let help = format!("pick one, as in LAST({repeated}.field), or use PARTITION BY");
            return self.refuse(span, message, help);
        }
        members(negated).next().map(Owner::Variable)
    }

    fn collecting(&mut self, collection: VariableId, own: Mentions, span: Span) -> Option<Owner> {
        if own.previous == 0 {
            return Some(Owner::Variable(collection));
        }
        let name = self.called(collection);
        let message = format!("{name}[i-1] can't decide which events a collection takes");
        let help =
            format!("move this to HAVING to test them all, or make it a run: {name}[NEXT 1+]");
        self.refuse(span, message, help)
    }
}
