//! Which patterns read each column, join each pair of values, and look up each table's column.
//! It is made only once the data gives a reason to ask.

use std::collections::BTreeMap;

use crate::event::{Column, Kind, StreamId, Text};
use crate::language::{Attribute, ExprKind, Function, Type};

use super::expr::Expr;
use super::pattern::PatternPlan;
use super::stream::StreamPlan;

/// The patterns are given by their numbers, in order.
#[derive(Debug, Default)]
pub struct Uses {
    /// By stream and slot, each with whether it can do without the column.
    pub columns: BTreeMap<(StreamId, usize), Vec<(usize, bool)>>,
    /// The values that are matched by their hashes, as keys or in joins, and so are never compared.
    pub joins: BTreeMap<[Side; 2], Vec<usize>>,
    /// By table and column.
    pub lookups: BTreeMap<(Text, Text), Vec<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Column(StreamId, usize),
    /// An expression that always gives this kind.
    Computed(Kind),
}

impl Uses {
    pub fn new<'a>(
        patterns: impl Iterator<Item = &'a PatternPlan>,
        streams: &[StreamPlan],
    ) -> Self {
        let mut uses = Self::default();
        for (number, pattern) in patterns.enumerate() {
            uses.add_columns(number, pattern, streams);
            uses.add_joins(number, pattern);
            for expr in pattern.definition.pattern.expressions() {
                expr.walk(&mut |inner| {
                    if let ExprKind::Member(row, column) = &inner.kind
                        && let ExprKind::Lookup(table, _) = &row.kind
                    {
                        add(
                            uses.lookups.entry((table.clone(), column.clone())).or_default(),
                            number,
                        );
                    }
                });
            }
        }
        uses
    }

    fn add_columns(&mut self, number: usize, pattern: &PatternPlan, streams: &[StreamPlan]) {
        let reads = pattern.definition.pattern.reads();
        for &(id, slot) in &pattern.needs.columns {
            let stream = &streams[id.index()];
            let column = &stream.projection.columns[slot as usize];
            let mut own = reads.iter().filter(|read| *read.stream == stream.definition.name);
            if let Some(read) = own.find(|read| is_column(read.attribute, column)) {
                self.columns
                    .entry((id, slot as usize))
                    .or_default()
                    .push((number, read.is_optional));
            }
        }
    }

    fn add_joins(&mut self, number: usize, pattern: &PatternPlan) {
        let feeds = &pattern.needs.feeds;
        let mut join = |left: &Expr, right: &Expr| {
            if let Some((left, right)) = side(left).zip(side(right)) {
                add(self.joins.entry([left.min(right), left.max(right)]).or_default(), number);
            }
        };
        for (at, feed) in feeds.iter().enumerate().filter(|_| pattern.ordered) {
            for other in &feeds[at..] {
                feed.key.iter().zip(&other.key).for_each(|(a, b)| join(&a.expr, &b.expr));
            }
        }
        let variables = pattern.branches.iter().flat_map(|branch| &branch.variables);
        for index in variables.flat_map(|variable| &variable.indexes) {
            feeds[index.feed].index.iter().zip(&index.probe).for_each(|(a, b)| join(a, b));
        }
    }
}

fn add(patterns: &mut Vec<usize>, number: usize) {
    if patterns.last() != Some(&number) {
        patterns.push(number);
    }
}

fn is_column(attribute: &Attribute, column: &Column) -> bool {
    match (attribute, column) {
        (Attribute::Field(read), Column::Field(path)) => read == path,
        (Attribute::Header(read), Column::Header(name)) => read == name,
        (Attribute::RecordKey, Column::RecordKey) => true,
        _ => false,
    }
}

fn side(expr: &Expr) -> Option<Side> {
    use Function::{Cast, Concat, Lower, RegexpExtract, SplitPart, Substring, Upper};
    match expr {
        Expr::Field(field) => Some(Side::Column(field.stream, field.slot as usize)),
        Expr::Call(call, _) => match call.0 {
            Lower
            | Upper
            | Concat
            | Substring
            | SplitPart
            | RegexpExtract
            | Cast(Type::String)
            | Function::Trim
            | Function::Replace
            | Function::Sha256 => Some(Side::Computed(Kind::Text)),
            Cast(Type::Integer | Type::Float | Type::Decimal(_)) => {
                Some(Side::Computed(Kind::Number))
            }
            _ => None,
        },
        _ => None,
    }
}
