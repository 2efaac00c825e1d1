//! Walking an expression.

use super::tree::{Expr, ExprKind, VariableSet};

impl Expr {
    /// The direct operands, in written order. An aggregate's argument and filter are among them.
    pub fn children(&self) -> impl Iterator<Item = &Expr> {
        let mut list: &[Expr] = &[];
        let mut arms: &[(Expr, Expr)] = &[];
        let (first, last): (Option<&Expr>, Option<&Expr>) = match &self.kind {
            ExprKind::Literal(_)
            | ExprKind::Key(_)
            | ExprKind::Of { .. }
            | ExprKind::Events(_)
            | ExprKind::ListItem(..)
            | ExprKind::Duration
            | ExprKind::WindowStart
            | ExprKind::WindowEnd => (None, None),
            ExprKind::Member(only, _)
            | ExprKind::Not(only)
            | ExprKind::Negate(only)
            | ExprKind::Lookup(_, only) => (Some(only), None),
            ExprKind::Index(left, right)
            | ExprKind::Compare(_, left, right)
            | ExprKind::Arithmetic(_, left, right)
            | ExprKind::Same(left, right) => (Some(left), Some(right)),
            ExprKind::And(items)
            | ExprKind::Or(items)
            | ExprKind::Coalesce(items)
            | ExprKind::List(items)
            | ExprKind::Object(_, items)
            | ExprKind::Call(_, items) => {
                list = items;
                (None, None)
            }
            ExprKind::In(value, items) => {
                list = items;
                (Some(value), None)
            }
            ExprKind::Between(items) => {
                list = &items[..];
                (None, None)
            }
            ExprKind::Case(cases, otherwise) => {
                arms = cases;
                (None, Some(otherwise))
            }
            ExprKind::Quantified(each) => (Some(&each.list), Some(&each.condition)),
            ExprKind::Aggregate(aggregate) => (aggregate.argument.as_ref(), None),
            ExprKind::Rolling(over) => (over.aggregate.argument.as_ref(), over.filter.as_ref()),
        };
        let arms = arms.iter().flat_map(|(condition, result)| [condition, result]);
        first.into_iter().chain(list).chain(arms).chain(last)
    }

    /// As [`Expr::children`], to change them.
    pub fn for_each_child_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        match &mut self.kind {
            ExprKind::Literal(_)
            | ExprKind::Key(_)
            | ExprKind::Of { .. }
            | ExprKind::Events(_)
            | ExprKind::ListItem(..)
            | ExprKind::Duration
            | ExprKind::WindowStart
            | ExprKind::WindowEnd => {}
            ExprKind::Member(only, _)
            | ExprKind::Not(only)
            | ExprKind::Negate(only)
            | ExprKind::Lookup(_, only) => visit(only),
            ExprKind::Index(left, right)
            | ExprKind::Compare(_, left, right)
            | ExprKind::Arithmetic(_, left, right)
            | ExprKind::Same(left, right) => {
                visit(left);
                visit(right);
            }
            ExprKind::And(items)
            | ExprKind::Or(items)
            | ExprKind::Coalesce(items)
            | ExprKind::List(items)
            | ExprKind::Object(_, items)
            | ExprKind::Call(_, items) => items.iter_mut().for_each(visit),
            ExprKind::In(value, items) => [&mut **value].into_iter().chain(items).for_each(visit),
            ExprKind::Between(items) => items.iter_mut().for_each(visit),
            ExprKind::Case(arms, otherwise) => {
                let arms = arms.iter_mut().flat_map(|(condition, result)| [condition, result]);
                arms.chain([&mut **otherwise]).for_each(visit);
            }
            ExprKind::Quantified(each) => {
                visit(&mut each.list);
                visit(&mut each.condition);
            }
            ExprKind::Aggregate(aggregate) => aggregate.argument.iter_mut().for_each(visit),
            ExprKind::Rolling(over) => {
                over.aggregate.argument.iter_mut().chain(&mut over.filter).for_each(visit);
            }
        }
    }

    /// Every variable that it names, inside aggregates too. A key names none.
    pub fn variables(&self) -> VariableSet {
        let own = match &self.kind {
            ExprKind::Of { variable, .. } | ExprKind::Events(variable) => 1 << variable,
            ExprKind::Aggregate(aggregate) => 1 << aggregate.variable,
            ExprKind::Rolling(rolling) => 1 << rolling.aggregate.variable,
            _ => 0,
        };
        self.children().fold(own, |set, child| set | child.variables())
    }

    /// Calls `visit` on this expression and on all within it, outermost first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.children().for_each(|child| child.walk(visit));
    }
}

impl super::Pattern {
    /// Whether `wanted` holds for any expression in it, at any depth.
    pub fn mentions(&self, wanted: impl Fn(&ExprKind) -> bool) -> bool {
        let mut found = false;
        self.expressions().for_each(|root| root.walk(&mut |expr| found |= wanted(&expr.kind)));
        found
    }

    /// Every expression that is not part of another.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.deciding_expressions().chain(self.alert.expressions())
    }

    /// Those that decide the matches and their values: keys, waits, conditions and `SELECT` items.
    pub(super) fn deciding_expressions(&self) -> impl Iterator<Item = &Expr> {
        let waits = self.variables.iter().flat_map(|variable| &variable.wait);
        let keys = self.variables.iter().flat_map(|variable| &variable.key);
        let items = self.select.iter().flatten().filter_map(|item| match item {
            super::Item::Named(_, expression) => Some(expression),
            super::Item::Spread(..) => None,
        });
        keys.chain(waits).chain(&self.parts).chain(items)
    }
}
