//! The checked syntax tree: names are resolved, `OR` is multiplied out into branches, and every
//! part of a condition knows what it belongs to.

use std::collections::BTreeSet;

use super::function::Quantifier;
use crate::event::{Micros, MismatchKind, Text, Value};

/// A range of bytes in the pattern's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// An index into [`Pattern::variables`].
pub type VariableId = usize;

/// A set of variables: bit `i` stands for variable `i`.
pub type VariableSet = u64;

/// The members of `set`, lowest first.
#[inline]
pub fn members(mut set: VariableSet) -> impl Iterator<Item = VariableId> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub name: Text,
    pub name_span: Span,
    /// Those of `events` in written order, then the `RESET` variable if it is not among them.
    pub variables: Vec<Variable>,
    /// The names of the `PARTITION BY` keys.
    pub keys: Vec<Text>,
    /// One for each choice at each `OR`, in written order.
    pub branches: Vec<Branch>,
    /// The parts of `WHERE`, then those of `HAVING`.
    pub parts: Vec<Expr>,
    pub window: Option<Window>,
    /// The zone of a [`Window::Local`], as it is written.
    pub zone: Option<Text>,
    /// Under `SESSION`, each variable with its own conditions, as indexes into [`Pattern::parts`].
    /// An event that meets those of any entry is in a session.
    pub session: Vec<(VariableId, Vec<usize>)>,
    /// The `ts` of a bracketed window.
    pub time_field: Option<(Text, Span)>,
    pub consuming: bool,
    pub reset: Option<Reset>,
    pub suppress: Option<Micros>,
    pub select: Option<Vec<Item>>,
    pub alert: Alert,
    /// It doesn't count towards the meaning.
    pub warm_up: Option<WarmUp>,
    pub sinks: Vec<(Sink, Span)>,
    /// `ORDER`, which may list only some of the variables.
    pub order: Vec<VariableId>,
    /// The value of each `$name` in its text.
    pub parameters: Vec<(Text, Value)>,
    pub traps: Vec<Trap>,
    /// Not an error here, as a pattern that already runs may have it.
    pub regex_excess: Option<Box<RegexExcess>>,
}

/// What an output record has beside its value.
#[derive(Clone, Debug, Default)]
pub struct Alert {
    /// `KEYED BY`
    pub key: Option<Expr>,
    pub headers: Vec<(Text, Expr)>,
    pub labels: Vec<(Text, Text)>,
}

impl Alert {
    /// The expressions of `KEYED BY` and `HEADERS`.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.key.iter().chain(self.headers.iter().map(|(_, value)| value))
    }

    pub fn has_headers(&self) -> bool {
        !self.headers.is_empty() || !self.labels.is_empty()
    }
}

/// How much history a new or changed pattern reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarmUp {
    /// `WARM UP NONE`
    None,
    For(Micros),
}

impl Pattern {
    /// Whether its output records can have a key.
    pub fn keys_its_records(&self) -> bool {
        self.alert.key.is_some() || !self.keys.is_empty()
    }
}

/// A pattern's regular expressions are too large together. Those past the limit are unchecked.
#[derive(Clone, Debug)]
pub struct RegexExcess {
    /// The one that passed the limit.
    pub span: Span,
    pub sources: BTreeSet<Text>,
}

/// A mismatch that the pattern's text shows. It is a warning when the pattern is checked, and is
/// kept so that it is also reported where the pattern runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trap {
    pub kind: MismatchKind,
    /// Empty if it concerns none.
    pub field: Text,
    /// With its cure.
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Text,
    pub stream: Text,
    pub stream_span: Span,
    pub repeat: Repeat,
    /// One expression of this variable alone, as [`Element::Each`], for each of [`Pattern::keys`].
    pub key: Vec<Expr>,
    /// The `e` of `NOT N FOR e UP TO bound`. The bound is the reach of its [`Role::Negated`].
    pub wait: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// `A`
    Once,
    /// `A[n]`
    Times(u32),
    /// `A[NEXT n]`, `A[NEXT n:m]`, `A[NEXT n+]`
    Run { min: u32, max: Option<u32> },
    /// `A+`, `A*`, `A[n+]`, `A[n:m]`
    Collection { min: u32, max: Option<u32> },
}

#[derive(Clone, Debug)]
pub struct Branch {
    /// The branch's variables, negated ones included, in written order.
    pub members: Vec<Member>,
    /// Indexes into [`Pattern::parts`], without the parts that belong to nothing in this branch.
    pub parts: Vec<(usize, Owner)>,
}

/// A variable's place in a branch.
#[derive(Clone, Debug)]
pub struct Member {
    pub variable: VariableId,
    pub role: Role,
    /// The positive variables of all earlier steps, in its own sequence and in those around it.
    pub earlier: VariableSet,
    /// Likewise for all later steps.
    pub later: VariableSet,
    /// A `B?` that this branch goes without. It is absent, and its role is that of a negation
    /// which only an event that could be bound to it blocks.
    pub skipped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Positive,
    /// The right side of `NEXT`.
    Next,
    /// `NOT N`, or `NOT N FOR reach`.
    Negated {
        reach: Option<Micros>,
    },
}

/// What a part of a condition decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Which events qualify for, are collected by, or block as this variable.
    Variable(VariableId),
    /// Which finished matches are kept: `HAVING`, and the `WHERE` parts that are tests.
    Match,
}

#[derive(Clone, Debug)]
pub struct Reset {
    pub variable: VariableId,
    /// Indexes into [`Pattern::parts`]: the `WHERE` parts that name only this variable.
    pub parts: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Interval(Micros),
    /// `SLIDING`, or `TUMBLING` when the two are equal.
    Aligned {
        size: Micros,
        slide: Micros,
    },
    /// `TUMBLING size IN zone`: whole days from midnight in [`Pattern::zone`].
    Local {
        size: Micros,
        /// No window is longer, though clocks go back.
        longest: Micros,
    },
    /// `SESSION gap UP TO longest`
    Session {
        gap: Micros,
        longest: Micros,
    },
}

impl Window {
    /// The furthest that a window reaches from its first event, its wait for the close included.
    pub fn span(self) -> Micros {
        match self {
            Self::Interval(size) | Self::Aligned { size, .. } => size,
            Self::Local { longest, .. } => longest,
            Self::Session { gap, longest } => gap + longest,
        }
    }

    /// Whether each window is matched as if it were the whole input, and has a start and an end.
    pub fn has_edges(self) -> bool {
        !matches!(self, Self::Interval(_))
    }
}

#[derive(Clone, Debug)]
pub enum Item {
    /// One field of the record, under its final name.
    Named(Text, Expr),
    /// `A.*`, without the fields at the paths of its `EXCEPT`.
    Spread(VariableId, Vec<Vec<Text>>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sink {
    /// A stream's name, which is also a topic's unless the stream declares another.
    Stream(Text),
    /// `KAFKA(topic name)`
    Topic(Text),
    Print,
    Null,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Value),
    /// A `PARTITION BY` key, by its index.
    Key(usize),
    /// Something of one event.
    Of {
        variable: VariableId,
        element: Element,
        attribute: Attribute,
    },
    /// All events of a repeated variable as a list: a bare `A` in `SELECT`.
    Events(VariableId),
    Duration,
    WindowStart,
    WindowEnd,
    /// `e.name`, where `e` is not a plain path of fields.
    Member(Box<Expr>, Text),
    /// `e[index]`, from 1, or from -1 at the end.
    Index(Box<Expr>, Box<Expr>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    Arithmetic(Arithmetic, Box<Expr>, Box<Expr>),
    /// `NOT IN`, `NOT BETWEEN`, `NOT LIKE` and `IS NOT` are wrapped in [`ExprKind::Not`].
    In(Box<Expr>, Vec<Expr>),
    /// The value, the low end and the high end.
    Between(Box<[Expr; 3]>),
    /// `a IS NOT DISTINCT FROM b`; and with a literal on the right, `IS NULL`, `IS TRUE`, `IS FALSE`.
    Same(Box<Expr>, Box<Expr>),
    /// `CASE` and `IF`: conditions with their results, and the result when none is true.
    Case(Vec<(Expr, Expr)>, Box<Expr>),
    Coalesce(Vec<Expr>),
    /// Every other function of values, `CAST`, `LIKE` and `ILIKE` among them.
    Call(super::Function, Vec<Expr>),
    /// `LOOKUP(table, key)`
    Lookup(Text, Box<Expr>),
    /// `[e, ...]`
    List(Vec<Expr>),
    /// `{name: e, ...}`: the names, and a value for each.
    Object(Vec<Text>, Vec<Expr>),
    Quantified(Box<Quantified>),
    /// The item of a [`Quantified`] around it, which is this many out from the innermost, by its name.
    ListItem(u8, Text),
    /// An aggregate of a repeated variable's elements.
    Aggregate(Box<Aggregate>),
    /// `... OVER d`, which acts as a field of the given element.
    Rolling(Box<Rolling>),
}

/// `ANY(list, name -> condition)` or `ALL(...)`
#[derive(Clone, Debug)]
pub struct Quantified {
    pub quantifier: Quantifier,
    pub list: Expr,
    pub name: Text,
    pub condition: Expr,
}

/// Which of a variable's events is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// A plain variable's event, or each element in turn: `A.x`, `A[i].x`.
    Each,
    /// `A[i-1].x`
    Previous,
    /// `A[2].x`, from 1.
    Nth(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// A path through nested objects. The empty path is the whole event.
    Field(Vec<Text>),
    Time,
    RecordKey,
    Header(Text),
    Topic,
    Partition,
    Offset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// Whether it is true of two values in this order.
    #[inline(always)]
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Debug)]
pub struct Aggregate {
    pub function: Fold,
    pub variable: VariableId,
    /// None for `COUNT(A)`. It may also name plain variables, but holds no aggregate.
    /// That of `MIN_BY(e, by)` and `MAX_BY` is the list `[e, by]`.
    pub argument: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Rolling {
    /// Its argument names only its variable, as [`Element::Each`], and holds no `OVER`.
    pub aggregate: Aggregate,
    /// The event whose history this is.
    pub element: Element,
    /// Under the same rules as the argument.
    pub filter: Option<Expr>,
    pub reach: Micros,
    /// `STEP`: the start of the history is rounded down to a multiple of this.
    pub step: Option<Micros>,
    /// `LAST`: only this many of the newest events count.
    pub last: Option<u32>,
    pub excluding_current: bool,
}

impl Rolling {
    /// The furthest that it reads back from its event.
    pub fn history(&self) -> Micros {
        self.reach + self.step.map_or(0, |step| step - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    Count,
    CountDistinct,
    Sum,
    Avg,
    Min,
    Max,
    Stddev,
    First,
    Last,
    List,
    ListDistinct,
    /// `MEDIAN` is the one of a half.
    Percentile(Fraction),
    MinBy,
    MaxBy,
}

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fraction(u64);

impl Fraction {
    pub const HALF: Self = Self(0.5_f64.to_bits());

    pub fn new(number: f64) -> Option<Self> {
        (0.0..=1.0).contains(&number).then(|| Self(number.abs().to_bits()))
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}
