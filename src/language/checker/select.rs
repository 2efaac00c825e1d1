//! `SELECT`: its items, and a distinct name for each.

use std::collections::{BTreeMap, BTreeSet};

use super::expression::Clause;
use super::names::{field, match_property};
use super::parts::Mentions;
use super::{Checker, has, only};
use crate::event::Text;
use crate::language::syntax::{Form, Node, Selected};
use crate::language::tree::{Attribute, Expr, ExprKind, Item, Span, members};

/// What a key or an item is named after: its variable and fields, or one name that can't change.
pub(super) struct Label {
    pub path: Vec<Text>,
    pub span: Span,
}

impl Label {
    pub fn fixed(name: &Text, span: Span) -> Self {
        Self { path: vec![name.clone()], span }
    }
}

/// The names of `a.b.c`.
pub(super) fn written_path(node: &Node) -> Option<Vec<Text>> {
    match &node.form {
        Form::Name(name) => Some(vec![name.text.clone()]),
        Form::Member(of, name) => written_path(of).map(|mut path| {
            path.push(name.clone());
            path
        }),
        _ => None,
    }
}

impl Checker<'_> {
    pub(super) fn select(&mut self, selected: &[Selected]) -> Vec<Item> {
        let (mut items, mut labels) = (Vec::with_capacity(selected.len()), Vec::new());
        for item in selected {
            if let Form::Star(of) = &item.value.form {
                items.extend(self.spread(of.as_deref(), item));
            } else if let Some((label, expr)) = self.named_item(item) {
                labels.push(label);
                items.push(Item::Named(Text::default(), expr));
            }
        }
        let mut names = self.settle_names(&labels, "items").into_iter();
        for item in &mut items {
            if let Item::Named(name, _) = item {
                *name = names.next().unwrap_or_default();
            }
        }
        items
    }

    /// `A.*`, or `*` where there is one event.
    fn spread(&mut self, of: Option<&Node>, item: &Selected) -> Option<Item> {
        let span = item.value.span;
        let variable = match of {
            Some(of) => self.variable_at(of),
            None => only(self.all_variables() & !self.negated & !self.only_resets),
        };
        let Some(variable) = variable else {
            let help =
                format!("write {}.*, or leave SELECT out to get every event", self.called(0));
            return self.refuse(span, "`*` spreads the fields of one variable", help);
        };
        let name = self.called(variable);
        self.check_bound(1 << variable, span, "SELECT")?;
        if has(self.repeated, variable) {
            let help =
                format!("write {name} for the list of them, or LAST({name}) AS name for one");
            return self.refuse(
                span,
                format!("{name} is many events, so it can't be spread"),
                help,
            );
        }
        if let Some(alias) = &item.alias {
            let help = format!("for the event as one object, write {name} AS {}", alias.text);
            return self.refuse(alias.span, "spread fields keep their own names", help);
        }
        // `EXCEPT (A.card)` means the card, and must not let it through.
        let own = &self.variables[variable].name;
        let unqualified = item.except.iter().filter(|path| path.len() > 1 && path[0] == *own);
        let except = item.except.iter().cloned().chain(unqualified.map(|path| path[1..].to_vec()));
        Some(Item::Spread(variable, except.collect()))
    }

    fn named_item(&mut self, item: &Selected) -> Option<(Label, Expr)> {
        let span = item.value.span;
        let expr = match self.field_named_like_a_keyword(item) {
            Some(kind) => Expr { kind, span },
            None => self.resolve(&item.value, Clause::Select.into())?,
        };
        self.check_one_value(&expr, &item.value, "SELECT")?;
        if let Some(alias) = &item.alias {
            return Some((Label::fixed(&alias.text, alias.span), expr));
        }
        let Some(mut path) = written_path(&item.value).filter(|_| !is_of_the_match(&expr)) else {
            return self.refuse(span, "this item needs a name", "add AS and a name after it");
        };
        if let ExprKind::Of { variable, attribute: Attribute::Field(fields), .. } = &expr.kind
            && fields.len() == path.len()
        {
            path.insert(0, self.variables[*variable].name.clone());
        }
        Some((Label { path, span }, expr))
    }

    /// An expression that has one value for a finished match. `written` is its clause's name.
    pub(super) fn of_the_match(
        &mut self,
        node: &Node,
        clause: Clause,
        written: &str,
    ) -> Option<Expr> {
        let expr = self.resolve(node, clause.into())?;
        self.check_one_value(&expr, node, written).map(|()| expr)
    }

    fn check_one_value(&mut self, expr: &Expr, node: &Node, clause: &str) -> Option<()> {
        let mentions = Mentions::of(expr, self.repeated);
        self.check_bound(mentions.named, node.span, clause)?;
        let Some(variable) = members(mentions.elements).next() else { return Some(()) };
        let name = self.called(variable);
        let field = written_path(node).and_then(|mut path| path.pop());
        let field = field.as_deref().unwrap_or("field");
        let help = match clause {
            "SELECT" => format!(
                "write LIST({name}.{field}), LAST({name}.{field}) or {name}[1].{field}, and name it with AS"
            ),
            _ => format!("write LAST({name}.{field}) or {name}[1].{field}"),
        };
        self.refuse(node.span, format!("{name} is many events: say which is meant"), help)
    }

    /// `DURATION` needs an `AS`, so `SELECT duration` can mean only the field.
    fn field_named_like_a_keyword(&self, item: &Selected) -> Option<ExprKind> {
        let (Form::Name(name), None) = (&item.value.form, &item.alias) else { return None };
        let is_taken = self.key_named(name).is_some() || self.variable(&name.text).is_some();
        match_property(name).filter(|_| !is_taken && name.text.contains(char::is_lowercase))?;
        only(self.all_variables()).map(|variable| field(variable, name))
    }

    /// `A.geo.lat` is named `lat`; where that clashes, `A_lat`; where that does too, `A_geo_lat`.
    pub(super) fn settle_names(&mut self, labels: &[Label], what: &str) -> Vec<Text> {
        let mut names: Vec<_> = labels.iter().filter_map(|it| it.path.last().cloned()).collect();
        for whole_path in [false, true] {
            let mut uses = BTreeMap::<Text, usize>::new();
            names.iter().for_each(|name| *uses.entry(name.clone()).or_default() += 1);
            if uses.len() == names.len() {
                return names;
            }
            for (name, label) in names.iter_mut().zip(labels).filter(|it| uses[&*it.0] > 1) {
                *name = match label.path.as_slice() {
                    [first, .., last] if !whole_path => format!("{first}_{last}").into(),
                    path => path.join("_").into(),
                };
            }
        }
        let mut seen = BTreeSet::new();
        for (name, label) in names.iter().zip(labels).filter(|(name, _)| !seen.insert(*name)) {
            let message = format!("two {what} are named `{name}`");
            self.error(label.span, message, "drop one, or rename it with AS");
        }
        names
    }
}

fn is_of_the_match(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Duration | ExprKind::WindowStart | ExprKind::WindowEnd)
}
