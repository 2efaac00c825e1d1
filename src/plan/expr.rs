//! Expressions with slots in place of names.

use crate::event::{Micros, StreamId, Text, Value};
use crate::language::{Arithmetic, Comparison, Element, Fold, Function, Quantifier, VariableSet};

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
    List(Box<[Expr]>),
    /// The names, and a value for each.
    Object(Box<(Vec<Text>, Box<[Expr]>)>),
    /// The list, and the condition on each item.
    Quantified(Quantifier, Box<[Expr; 2]>),
    /// The item of the [`Expr::Quantified`] that is this many out from the innermost.
    Item(u8),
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
    /// The start of the history is rounded down to a multiple of this.
    pub step: Option<Micros>,
    /// Only this many of the newest events count.
    pub last: Option<u32>,
    pub excluding_current: bool,
}

/// The earliest time that `OVER reach STEP step` covers for an event at `time`.
#[inline]
pub fn history_start(time: Micros, reach: Micros, step: Option<Micros>) -> Micros {
    let start = time.saturating_sub(reach);
    step.map_or(start, |step| start.saturating_sub(start.rem_euclid(step)))
}

impl Aggregate {
    /// Whether it is `COUNT(A)`.
    #[inline]
    pub fn counts_events(&self) -> bool {
        self.function == Fold::Count && matches!(self.argument, Expr::Constant(Value::Bool(true)))
    }
}

impl Expr {
    pub fn aggregate(&self) -> Option<&Aggregate> {
        match self {
            Self::Aggregate(aggregate) => Some(aggregate),
            Self::Rolling(rolling) => Some(&rolling.aggregate),
            _ => None,
        }
    }

    pub fn operands(&self) -> &[Expr] {
        use std::slice::from_ref;
        match self {
            Self::Member(one, _) | Self::Not(one) | Self::Negate(one) => from_ref(one),
            Self::Index(two)
            | Self::Compare(_, two)
            | Self::Arithmetic(_, two)
            | Self::Same(two)
            | Self::Quantified(_, two) => &two[..],
            Self::Between(three) => &three[..],
            Self::And(many)
            | Self::Or(many)
            | Self::In(many)
            | Self::Case(many)
            | Self::Coalesce(many)
            | Self::List(many)
            | Self::Call(_, many) => many,
            Self::Object(object) => &object.1,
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
        self.sole_event().filter(|_| !self.any(&|expr| matches!(expr, Self::Lookup(_))))
    }

    /// Whether it reads an item from outside itself and the `inner` quantifiers around it.
    fn reads_outer_item(&self, inner: u8) -> bool {
        match self {
            Self::Item(depth) => *depth >= inner,
            Self::Quantified(_, parts) => {
                parts[0].reads_outer_item(inner) || parts[1].reads_outer_item(inner + 1)
            }
            _ => self.operands().iter().any(|operand| operand.reads_outer_item(inner)),
        }
    }

    /// As [`Expr::sole_place`], where tables may be read too.
    pub fn sole_event(&self) -> Option<Place> {
        fn first(expr: &Expr) -> Option<Place> {
            expr.place().or_else(|| expr.operands().iter().find_map(first))
        }
        let place = first(self)?;
        let alone = !self.any(&|expr| expr.place().is_some_and(|other| other != place));
        let reads_more = self.reads_match()
            || self.reads_outer_item(0)
            || self
                .any(&|expr| matches!(expr, Self::Key(_) | Self::Aggregate(_) | Self::Rolling(_)));
        (alone && !reads_more && !self.may_be_absent()).then_some(place)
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
