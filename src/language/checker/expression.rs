//! Written expressions to checked ones.

use super::Checker;
use crate::event::{Text, Value};
use crate::language::syntax::{Form, Node};
use crate::language::tree::{Attribute, Expr, ExprKind, Span, VariableId};

/// Where an expression stands, which decides what its names can mean.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub clause: Clause,
    pub inside: Inside,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Clause {
    /// A key, where bare names are fields of the given variable.
    Partition(Option<VariableId>),
    Where,
    Having,
    Select,
    /// The `e` of `FOR e UP TO`.
    For,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Inside {
    Nothing,
    Aggregate,
    Rolling,
}

impl From<Clause> for Scope {
    fn from(clause: Clause) -> Self {
        Self { clause, inside: Inside::Nothing }
    }
}

impl Checker<'_> {
    pub(super) fn resolve(&mut self, node: &Node, scope: Scope) -> Option<Expr> {
        let kind = match &node.form {
            Form::Name(name) => self.bare_name(name, scope),
            Form::Member(of, name) => self.member(of, name, scope),
            Form::Index(of, index) => self.index(of, index, scope),
            Form::Call(call) => self.call(call, node.span, scope),
            Form::Compare(..) | Form::Arithmetic(..) | Form::In(..) | Form::Between(_) => {
                self.operation(&node.form, scope)
            }
            _ => self.other(node, scope),
        };
        let expr = Expr { kind: kind?, span: node.span };
        self.warn_of_traps(&expr);
        Some(expr)
    }

    /// The operations that make no sense of a whole event.
    fn operation(&mut self, form: &Form, scope: Scope) -> Option<ExprKind> {
        let mut operand = |node: &Node| match self.field_named_like_its_event(node) {
            Some(field) => Some(field),
            None => self.resolve(node, scope),
        };
        Some(match form {
            Form::Compare(how, left, right) => {
                let (left, right) = operand(left).zip(operand(right))?;
                ExprKind::Compare(*how, left.into(), right.into())
            }
            Form::Arithmetic(how, left, right) => {
                let (left, right) = operand(left).zip(operand(right))?;
                ExprKind::Arithmetic(*how, left.into(), right.into())
            }
            Form::In(value, choices) => {
                let (value, choices) = operand(value).zip(each(choices, operand))?;
                ExprKind::In(value.into(), choices)
            }
            Form::Between(operands) => {
                ExprKind::Between(each(&operands[..], operand)?.try_into().ok()?)
            }
            _ => return None,
        })
    }

    fn other(&mut self, node: &Node, scope: Scope) -> Option<ExprKind> {
        Some(match &node.form {
            Form::Literal(value) => ExprKind::Literal(value.clone()),
            Form::Not(inner) => ExprKind::Not(self.boxed(inner, scope)?),
            Form::Negate(inner) => ExprKind::Negate(self.boxed(inner, scope)?),
            Form::And(items) => ExprKind::And(self.resolve_all(items, scope)?),
            Form::Or(items) => ExprKind::Or(self.resolve_all(items, scope)?),
            Form::Same(left, right) => {
                let (left, right) = self.boxed(left, scope).zip(self.boxed(right, scope))?;
                ExprKind::Same(left, right)
            }
            Form::Case(arms, otherwise) => self.case(arms, otherwise, scope)?,
            Form::Special(function, arguments) => {
                ExprKind::Call(*function, self.resolve_all(arguments, scope)?)
            }
            Form::Lookup(table, key) => ExprKind::Lookup(table.clone(), self.boxed(key, scope)?),
            Form::List(items) => ExprKind::List(self.resolve_all(items, scope)?),
            Form::Object(fields) => self.object(fields, scope)?,
            Form::Quantified(quantifier, parts) => self.quantified(*quantifier, parts, scope)?,
            _ => return self.misplaced_star(node.span),
        })
    }

    fn case(&mut self, arms: &[(Node, Node)], otherwise: &Node, scope: Scope) -> Option<ExprKind> {
        let arms =
            each(arms, |(when, then)| self.resolve(when, scope).zip(self.resolve(then, scope)));
        let otherwise = self.boxed(otherwise, scope);
        Some(ExprKind::Case(arms?, otherwise?))
    }

    fn misplaced_star(&mut self, span: Span) -> Option<ExprKind> {
        let help = "it goes only in SELECT A.* and COUNT(*); name a field here";
        self.refuse(span, "`*` is not a value", help)
    }

    fn boxed(&mut self, node: &Node, scope: Scope) -> Option<Box<Expr>> {
        self.resolve(node, scope).map(Box::new)
    }

    pub(super) fn resolve_all(&mut self, nodes: &[Node], scope: Scope) -> Option<Vec<Expr>> {
        each(nodes, |node| self.resolve(node, scope))
    }

    /// `of.name`
    fn member(&mut self, of: &Node, name: &Text, scope: Scope) -> Option<ExprKind> {
        Some(field_of(self.root(of, scope)?, name))
    }

    /// `of[index]`: an element of a repeated variable, an item of a list or a field of an object.
    fn index(&mut self, of: &Node, index: &Node, scope: Scope) -> Option<ExprKind> {
        if let Some(variable) = self.variable_at(of) {
            return self.element(variable, index, scope);
        }
        let (of, index) = self.root(of, scope).zip(self.resolve(index, scope))?;
        Some(match &index.kind {
            ExprKind::Literal(Value::Str(name)) if !name.is_empty() => field_of(of, name),
            _ => ExprKind::Index(of.into(), index.into()),
        })
    }
}

fn field_of(mut of: Expr, name: &Text) -> ExprKind {
    let ExprKind::Of { attribute: Attribute::Field(path), .. } = &mut of.kind else {
        return ExprKind::Member(of.into(), name.clone());
    };
    path.reserve_exact(1);
    path.push(name.clone());
    of.kind
}

/// Checks every item, even after one has failed.
pub(super) fn each<T, U>(items: &[T], check: impl FnMut(&T) -> Option<U>) -> Option<Vec<U>> {
    let mut checked = Vec::with_capacity(items.len());
    checked.extend(items.iter().filter_map(check));
    (checked.len() == items.len()).then_some(checked)
}
