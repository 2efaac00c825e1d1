//! Warnings for expressions that are valid and can never be true.

use super::Checker;
use super::kinds::known_kind;
use crate::event::{Kind, Value};
use crate::language::tree::{Expr, ExprKind};

impl Checker<'_> {
    pub(super) fn warn_of_traps(&mut self, expr: &Expr) {
        self.warn_of_slips(expr);
        match &expr.kind {
            ExprKind::Compare(_, left, right) => self.warn_of_unlike(left, right, expr),
            ExprKind::Between(operands) => {
                operands[1..].iter().for_each(|end| self.warn_of_unlike(&operands[0], end, expr));
            }
            ExprKind::Index(_, index) if matches!(index.kind, ExprKind::Literal(Value::Int(0))) => {
                self.warn(
                    index.span,
                    "lists count from 1, so this is null",
                    "the first item is [1]",
                );
            }
            _ => {}
        }
    }

    fn warn_of_unlike(&mut self, left: &Expr, right: &Expr, whole: &Expr) {
        let (left, right) = (known_kind(left), known_kind(right));
        let either = |kind| left == Some(kind) || right == Some(kind);
        if either(Kind::Null) {
            let message = "a comparison with NULL is never true";
            self.warn(whole.span, message, "write IS NULL or IS NOT NULL");
        } else if let Some((left, right)) = left.zip(right).filter(|(left, right)| left != right) {
            let help = if either(Kind::Duration) {
                "give the number a unit, as in 5 SECONDS"
            } else if either(Kind::Timestamp) {
                "write a time like CAST('2025-01-15T08:00:00Z' AS TIMESTAMP)"
            } else {
                "convert one side with CAST"
            };
            let message = format!("comparing {} with {} is never true", left.name(), right.name());
            self.warn(whole.span, message, help);
        }
    }

    pub(super) fn warn_unless_condition(&mut self, part: &Expr) {
        if let Some(kind) = known_kind(part).filter(|kind| *kind != Kind::Boolean) {
            let message = format!("a {} value is never true or false", kind.name());
            self.warn(part.span, message, "compare it with something, as in A.amount > 100");
        }
    }
}
