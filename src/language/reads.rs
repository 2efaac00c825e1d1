//! What a pattern reads of its events, and which of that it can do without.

use super::tree::{Attribute, Expr, ExprKind, Fold, Pattern, Span};
use crate::event::Text;

/// One place where a pattern reads a field, a header or the record's key.
pub struct Read<'a> {
    pub stream: &'a Text,
    pub attribute: &'a Attribute,
    pub span: Span,
    /// Somewhere the pattern allows for it, or for an object around it, to be null.
    pub is_optional: bool,
}

impl Pattern {
    pub fn reads(&self) -> Vec<Read<'_>> {
        let mut reads = Vec::new();
        self.expressions().for_each(|expr| self.add_reads(expr, false, &mut reads));
        let guarded = reads.iter().filter(|read| read.is_optional);
        let guarded: Vec<_> = guarded.map(|read| (read.stream, read.attribute)).collect();
        for read in &mut reads {
            read.is_optional = guarded.iter().any(|(stream, guard)| {
                *stream == read.stream
                    && match (guard, read.attribute) {
                        (Attribute::Field(outer), Attribute::Field(path)) => {
                            path.starts_with(outer)
                        }
                        (guard, attribute) => *guard == attribute,
                    }
            });
        }
        reads
    }

    fn add_reads<'a>(&'a self, expr: &'a Expr, is_optional: bool, reads: &mut Vec<Read<'a>>) {
        let guards = match &expr.kind {
            ExprKind::Of { attribute: Attribute::Field(path), .. } if path.is_empty() => false,
            ExprKind::Of { variable, attribute, .. } => {
                let stream = &self.variables[*variable].stream;
                return reads.push(Read { stream, attribute, span: expr.span, is_optional });
            }
            // It is the row that may be missing, and not the key.
            ExprKind::Lookup(..) => false,
            ExprKind::Same(..) | ExprKind::Coalesce(_) => true,
            ExprKind::Aggregate(aggregate) => is_optional || aggregate.function == Fold::Count,
            _ => is_optional,
        };
        expr.children().for_each(|child| self.add_reads(child, guards, reads));
    }
}
