//! The kinds of value that the text of a pattern decides.

use crate::event::Kind;
use crate::language::function::{Function, Type};
use crate::language::tree::{Arithmetic, Attribute, Expr, ExprKind};

/// The kind of an expression's value, where the text alone decides it.
pub(super) fn known_kind(expr: &Expr) -> Option<Kind> {
    Some(match &expr.kind {
        ExprKind::Literal(value) => value.kind(),
        ExprKind::List(_)
        | ExprKind::Call(Function::Split | Function::Leaves | Function::Tail, _) => Kind::List,
        ExprKind::Object(..) => Kind::Object,
        ExprKind::Duration | ExprKind::Call(Function::Cast(Type::Duration), _) => Kind::Duration,
        ExprKind::WindowStart
        | ExprKind::WindowEnd
        | ExprKind::Of { attribute: Attribute::Time, .. }
        | ExprKind::Call(Function::Cast(Type::Timestamp) | Function::DateTrunc, _) => {
            Kind::Timestamp
        }
        ExprKind::Of { attribute: Attribute::Header(_) | Attribute::Topic, .. }
        | ExprKind::Call(
            Function::Lower
            | Function::Upper
            | Function::Concat
            | Function::Substring
            | Function::SplitPart
            | Function::Trim
            | Function::Replace
            | Function::Sha256
            | Function::RegexpExtract,
            _,
        ) => Kind::Text,
        ExprKind::Call(
            Function::Length
            | Function::Seconds
            | Function::Hour
            | Function::Weekday
            | Function::DatePart,
            _,
        ) => Kind::Number,
        ExprKind::Arithmetic(Arithmetic::Subtract, left, right) => {
            let is_time = |side: &Expr| known_kind(side) == Some(Kind::Timestamp);
            (is_time(right) && is_time(left)).then_some(Kind::Duration)?
        }
        _ => return None,
    })
}
