//! Warnings for habits from other dialects, which are valid here and mean something else.

use super::Checker;
use super::kinds::known_kind;
use crate::event::{Kind, MismatchKind, Text, Value, is_numeral};
use crate::language::function::Function;
use crate::language::limits;
use crate::language::notation::{idle_escape, is_time_text};
use crate::language::tree::{Attribute, Comparison, Expr, ExprKind, Span, Trap};

impl Checker<'_> {
    pub(super) fn warn_of_slips(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Or(sides) => self.warn_of_joined_texts(sides, expr.span),
            ExprKind::Call(Function::Like | Function::Ilike | Function::Likes(..), operands) => {
                operands
                    .iter()
                    .skip(1)
                    .for_each(|pattern| self.warn_of_backslash(&operands[0], pattern));
            }
            ExprKind::Compare(Comparison::Equal | Comparison::NotEqual, ..) => {}
            ExprKind::Compare(..) | ExprKind::Between(_) => self.warn_of_text_order(expr),
            _ => {}
        }
        // Where every operand is a constant, one of them was meant to be a field.
        let is_written =
            |it: &Expr| literal(it).is_some() && !self.written(it.span).starts_with('$');
        if !matches!(expr.kind, ExprKind::Lookup(..) | ExprKind::List(_) | ExprKind::Object(..))
            && expr.children().all(is_written)
            && let Some(name) = expr.children().find(|it| self.quoted_name(it).is_some())
        {
            self.warn_of_quoted_name(name);
        }
    }

    pub(super) fn warn_of_quoted_keys(&mut self) {
        let keys = self.variables.iter().flat_map(|variable| &variable.key);
        if let Some(key) = keys.clone().find(|key| self.quoted_name(key).is_some()).cloned() {
            self.warn_of_quoted_name(&key);
        }
    }

    fn written(&self, span: Span) -> &str {
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }

    fn quoted_name<'e>(&self, expr: &'e Expr) -> Option<&'e str> {
        let text = literal(expr)?.as_str()?;
        let is_name = text.starts_with(|first: char| first.is_alphabetic() || "_@".contains(first));
        (is_name && self.written(expr.span).starts_with('"')).then_some(text)
    }

    fn warn_of_quoted_name(&mut self, expr: &Expr) {
        let Some(name) = self.quoted_name(expr) else { return };
        let message = format!("\"{name}\" in double quotes is text, not a field");
        let help = format!("for the field, use backticks: {}.`{name}`", self.called(0));
        self.trap(MismatchKind::QuotedName, name.into(), expr.span, message, help);
    }

    fn warn_of_joined_texts(&mut self, sides: &[Expr], span: Span) {
        if sides.iter().all(|side| known_kind(side) != Some(Kind::Text)) {
            return;
        }
        let (message, help) = match self.written(span).contains("||") {
            true => ("`||` is OR, and text is never true or false", "join texts with CONCAT(a, b)"),
            false => ("text is never true or false", "for one of several, write x IN ('a', 'b')"),
        };
        let field = sides.iter().find_map(first_field).unwrap_or_default();
        self.trap(MismatchKind::OrOfTexts, field, span, message.into(), help.into());
    }

    fn warn_of_backslash(&mut self, subject: &Expr, pattern: &Expr) {
        let Some(text) = literal(pattern).and_then(Value::as_str) else { return };
        let Some(idle) = idle_escape(text) else { return };
        let message = format!("in LIKE, the backslash before `{idle}` in '{text}' is dropped");
        let help = r"a backslash escapes the next character: write \\ for each one in the text";
        let field = first_field(subject).unwrap_or_default();
        self.trap(MismatchKind::Backslash, field, pattern.span, message, help.into());
    }

    /// It is no trap, since the engine reports it whenever it happens.
    fn warn_of_text_order(&mut self, expr: &Expr) {
        if expr.children().any(|side| literal(side).is_none() && known_kind(side).is_some()) {
            return;
        }
        let mut texts =
            expr.children().filter_map(|side| Some((literal(side)?.as_str()?, side.span)));
        let Some((text, span)) = texts.find(|it| is_numeral(it.0) || is_time_text(it.0)) else {
            return;
        };
        let help = match is_numeral(text) {
            true => "for a number, leave out the quotes, and declare the field under `fields`",
            false => "for a time, write CAST(... AS TIMESTAMP) on both sides",
        };
        self.warn(span, format!("'{text}' is text, which is ordered by its characters"), help);
    }

    fn trap(&mut self, kind: MismatchKind, field: Text, span: Span, message: String, help: String) {
        let trap = Trap { kind, field, message: format!("{message}; {help}") };
        if self.traps.len() < limits::DIAGNOSTICS && !self.traps.contains(&trap) {
            self.traps.push(trap);
        }
        self.warn(span, message, help);
    }
}

fn literal(expr: &Expr) -> Option<&Value> {
    match &expr.kind {
        ExprKind::Literal(value) => Some(value),
        _ => None,
    }
}

fn first_field(expr: &Expr) -> Option<Text> {
    match &expr.kind {
        ExprKind::Of { attribute: Attribute::Field(path), .. } => Some(path.join(".").into()),
        _ => expr.children().find_map(first_field),
    }
}
