//! Expressions with slots in place of names.

use crate::event::{Micros, StreamId, Text, Value};
use crate::language::{Arithmetic, Comparison, Element, Fold, Function, VariableSet};

use super::scalar::Call;

/// One event of a match. Variables are numbered within their branch, in written order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub variable: u8,
    pub element: Element,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub place: Place,
    pub stream: StreamId,
    pub slot: u32,
}

#[derive(Clone, Debug)]
pub enum Expr {
    Constant(Value),
    /// Depends on a variable of another branch. It survives planning only as an arm of a `CASE`.
    Absent,
    Key(usize),
    Field(Field),
    Time(Place),
    Partition(Place),
    Offset(Place),
    Duration,
    WindowStart,
    WindowEnd,
    Member(Box<Expr>, Text),
    Index(Box<[Expr; 2]>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    And(Box<[Expr]>),
    Or(Box<[Expr]>),
    Compare(Comparison, Box<[Expr; 2]>),
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    /// The value, then the list.
    In(Box<[Expr]>),
    Between(Box<[Expr; 3]>),
    Same(Box<[Expr; 2]>),
    /// Conditions and results by turns, then the result when no condition is true.
    Case(Box<[Expr]>),
    Coalesce(Box<[Expr]>),
    Call(Box<(Function, Call)>, Box<[Expr]>),
    Lookup(Box<(Text, Expr)>),
    Aggregate(Box<Aggregate>),
    Rolling(Box<Rolling>),
}

#[derive(Clone, Debug)]
pub struct Aggregate {
    pub function: Fold,
    pub variable: u8,
    pub argument: Expr,
    /// The argument reads `A[i-1]`, so it starts at the second element.
    pub from_second: bool,
    /// Set when the argument depends on the elements alone, so a running total can stand for it.
    pub running: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Rolling {
    pub aggregate: Aggregate,
    pub place: Place,
    /// The feed that stores the history.
    pub feed: usize,
    pub reach: Micros,
    pub excluding_current: bool,
}

impl Expr {
    pub fn operands(&self) -> &[Expr] {
        use std::slice::from_ref;
        match self {
            Self::Member(one, _) | Self::Not(one) | Self::Negate(one) => from_ref(one),
            Self::Index(two)
            | Self::Compare(_, two)
            | Self::Arithmetic(_, two)
            | Self::Same(two) => &two[..],
            Self::Between(three) => &three[..],
            Self::And(many)
            | Self::Or(many)
            | Self::In(many)
            | Self::Case(many)
            | Self::Coalesce(many)
            | Self::Call(_, many) => many,
            Self::Lookup(lookup) => from_ref(&lookup.1),
            Self::Aggregate(aggregate) => from_ref(&aggregate.argument),
            _ => &[],
        }
    }

    /// Whether this or any expression inside it passes `test`.
    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.operands().iter().any(|operand| operand.any(test))
    }

    pub fn place(&self) -> Option<Place> {
        match self {
            Self::Field(Field { place, .. })
            | Self::Time(place)
            | Self::Partition(place)
            | Self::Offset(place) => Some(*place),
            Self::Rolling(rolling) => Some(rolling.place),
            _ => None,
        }
    }

    pub fn variables(&self) -> VariableSet {
        let own = match self {
            Self::Aggregate(aggregate) => 1 << aggregate.variable,
            _ => self.place().map_or(0, |place| 1 << place.variable),
        };
        self.operands().iter().fold(own, |set, operand| set | operand.variables())
    }

    /// Whether it reads more than its events: the key, a table, a history or the match as a whole.
    pub fn reads_state(&self) -> bool {
        self.any(&|expr| {
            matches!(expr, Self::Key(_) | Self::Lookup(_) | Self::Aggregate(_) | Self::Rolling(_))
        }) || self.reads_match()
    }

    pub fn reads_match(&self) -> bool {
        self.any(&|expr| matches!(expr, Self::Duration | Self::WindowStart | Self::WindowEnd))
    }

    pub fn may_be_absent(&self) -> bool {
        self.any(&|expr| matches!(expr, Self::Absent))
    }

    /// The one event that this is a function of, if it is a function of nothing else.
    pub fn sole_place(&self) -> Option<Place> {
        fn first(expr: &Expr) -> Option<Place> {
            expr.place().or_else(|| expr.operands().iter().find_map(first))
        }
        let place = first(self)?;
        let alone = !self.any(&|expr| expr.place().is_some_and(|other| other != place));
        (alone && !self.reads_state() && !self.may_be_absent()).then_some(place)
    }

    /// `field op constant`, however it was written.
    pub fn as_field_test(&self) -> Option<(Field, Comparison, &Value)> {
        let Self::Compare(comparison, sides) = self else { return None };
        match &**sides {
            [Self::Field(field), Self::Constant(value)] => Some((*field, *comparison, value)),
            [Self::Constant(value), Self::Field(field)] => Some((*field, flip(*comparison), value)),
            _ => None,
        }
    }
}

/// The comparison that says the same with its sides exchanged.
pub fn flip(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Less => Comparison::Greater,
        Comparison::LessOrEqual => Comparison::GreaterOrEqual,
        Comparison::Greater => Comparison::Less,
        Comparison::GreaterOrEqual => Comparison::LessOrEqual,
        symmetric => symmetric,
    }
}
