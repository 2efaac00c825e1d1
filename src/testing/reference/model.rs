//! A pattern as the matcher sees it. Variables go by their index, which is their written order.

use std::collections::BTreeMap;

use super::datum::Datum;
use super::exact::Exact;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub name: String,
    pub events: Term,
    pub variables: Vec<Variable>,
    /// The `e` of `FOR e UP TO`, by negated variable. Its bound is the `FOR` of the term.
    pub waits: BTreeMap<usize, Expr>,
    pub partition: Vec<KeyPart>,
    /// The parts of `WHERE`.
    pub conditions: Vec<Expr>,
    pub having: Vec<Expr>,
    pub window: Option<Window>,
    pub consuming: bool,
    pub reset: Option<usize>,
    pub suppress: Option<i64>,
    /// Empty for the default record.
    pub select: Vec<(String, Expr)>,
    /// `A.* EXCEPT (y)` after those items.
    pub spread: Option<usize>,
    pub keyed_by: Option<Expr>,
    /// `HEADERS {h: e} LABELS {level: 1}`
    pub header: Option<Expr>,
    pub sink: char,
    pub order: Vec<usize>,
}

#[derive(Clone, Debug)]
pub enum Term {
    One(usize),
    /// `B?`
    Optional(usize),
    /// `NOT N` or `NOT (M OR N)`, and its `FOR`.
    Not(Vec<usize>, Option<i64>),
    Join(Operator, Box<Term>, Box<Term>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    And,
    Or,
    Seq,
    Next,
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub stream: char,
    pub repeat: Repeat,
    pub negated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repeat {
    Plain,
    Any(usize),
    Run(usize, Option<usize>),
    Collection(usize, Option<usize>),
}

impl Repeat {
    pub fn is_collection(self) -> bool {
        matches!(self, Self::Collection(..))
    }

    /// The fewest and the most events that the variable binds.
    pub fn range(self) -> (usize, usize) {
        match self {
            Self::Plain => (1, 1),
            Self::Any(count) => (count, count),
            Self::Run(least, most) | Self::Collection(least, most) => {
                (least, most.unwrap_or(usize::MAX))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct KeyPart {
    pub name: &'static str,
    pub source: KeySource,
}

#[derive(Clone, Debug)]
pub enum KeySource {
    /// The field of the key's name.
    Field,
    /// `x % 2`.
    Parity,
    /// One field for each variable.
    Fields(Vec<&'static str>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Window {
    Interval(i64),
    Tumbling(i64),
    Sliding {
        size: i64,
        slide: i64,
    },
    /// So many days in Berlin.
    Local(i64),
    Session {
        gap: i64,
        longest: i64,
    },
}

#[derive(Clone, Debug)]
pub enum Expr {
    Literal(Datum),
    Field(usize, Index, &'static str),
    Time(usize, Index),
    Whole(usize),
    Key(&'static str),
    Duration,
    WindowStart,
    WindowEnd,
    /// A comparison, arithmetic, `AND`, `OR` or `IS DISTINCT FROM`, by its spelling.
    Binary(&'static str, Box<Expr>, Box<Expr>),
    /// An operator or function that is neither of those, and its operands.
    Call(Function, Vec<Expr>),
    /// Without an argument it is `COUNT(A)`.
    Aggregate(Fold, usize, Option<Box<Expr>>),
    Rolling(Box<Rolling>),
    /// `ANY` or `ALL`, the list, the item's name and the condition.
    Quantified(&'static str, Box<Expr>, &'static str, Box<Expr>),
    Item(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Index {
    /// `A.x`.
    None,
    /// `A[i].x`.
    Current,
    /// `A[i-1].x`.
    Previous,
    /// `A[2].x`.
    At(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Not,
    IsNull,
    IsNotNull,
    IsNotTrue,
    Between,
    In,
    Coalesce,
    If,
    Abs,
    /// `CAST(e AS DECIMAL)`.
    Decimal,
    /// `LOOKUP(limits, e).cap`.
    Cap,
    /// `[a, ...]`
    List,
    /// `{a: a, b: b}`
    Object,
    /// `list[n]`
    At(i64),
    /// `LIKE ANY` and its kin, by their spelling.
    Likes(&'static str),
    /// A call on a text, by its spelling.
    OfText(&'static str),
    /// `DATE_TRUNC('day', e, 'Europe/Berlin')`
    Day,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fold {
    Count,
    Distinct,
    Sum,
    Avg,
    Min,
    Max,
    Stddev,
    First,
    Last,
    List,
    ListDistinct,
    Percentile(f64),
    /// Of these two, the argument is `[e, by]`.
    MinBy,
    MaxBy,
}

/// An aggregate of the field `x` with `OVER`; `Count` counts events.
#[derive(Clone, Debug)]
pub struct Rolling {
    pub fold: Fold,
    pub variable: usize,
    pub filter: Option<Expr>,
    pub over: i64,
    pub step: Option<i64>,
    pub last: Option<usize>,
    pub excluding_current: bool,
}

/// The rows of the table `limits`: the key `k`, and `cap`.
pub const LIMITS: [(i64, i64); 2] = [(1, 1), (2, 3)];

/// One way in which an expression names a variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mention {
    /// Its event, or each of its elements in turn.
    Each,
    Previous,
    /// By an aggregate or an index, or whole.
    Summary,
}

impl Expr {
    pub fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Binary(_, left, right) | Self::Quantified(_, left, _, right) => vec![left, right],
            Self::Call(_, operands) => operands.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.operands().iter().any(|operand| operand.any(test))
    }

    pub fn mentions(&self) -> Vec<(usize, Mention)> {
        match self {
            Self::Field(variable, index, _) | Self::Time(variable, index) => match index {
                Index::None | Index::Current => vec![(*variable, Mention::Each)],
                Index::Previous => vec![(*variable, Mention::Previous)],
                Index::At(_) => vec![(*variable, Mention::Summary)],
            },
            Self::Whole(variable) | Self::Aggregate(_, variable, _) => {
                vec![(*variable, Mention::Summary)]
            }
            Self::Rolling(rolling) => vec![(rolling.variable, Mention::Each)],
            _ => self.operands().into_iter().flat_map(Self::mentions).collect(),
        }
    }
}

impl Pattern {
    pub fn repeat(&self, variable: usize) -> Repeat {
        self.variables[variable].repeat
    }

    pub fn has_fixed_windows(&self) -> bool {
        !matches!(self.window, None | Some(Window::Interval(_)))
    }

    pub fn interval(&self) -> Option<i64> {
        match self.window {
            Some(Window::Interval(length)) => Some(length),
            _ => None,
        }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.conditions.iter().chain(&self.having).chain(self.of_the_match())
    }

    /// The expressions that have one value for a match.
    pub fn of_the_match(&self) -> impl Iterator<Item = &Expr> {
        let alert = self.keyed_by.iter().chain(&self.header);
        self.select.iter().map(|item| &item.1).chain(alert).chain(self.waits.values())
    }

    pub fn has_sessions(&self) -> bool {
        matches!(self.window, Some(Window::Session { .. }))
    }

    /// The key that `record` has as `variable`, or None when it takes no part.
    pub fn key(&self, variable: usize, record: &Datum) -> Option<Vec<Datum>> {
        let value = |part: &KeyPart| match &part.source {
            KeySource::Field => record.field(part.name),
            KeySource::Fields(fields) => record.field(fields[variable]),
            KeySource::Parity => match record.field("x") {
                Datum::Decimal(x) => {
                    x.apply("%", &Exact::parse("2")).map_or(Datum::Null, Datum::Decimal)
                }
                x => x.number().map_or(Datum::Null, |x| Datum::Float(x % 2.0)),
            },
        };
        let parts = self.partition.iter().map(|part| value(part).canonical());
        parts.map(|part| (part != Datum::Null).then_some(part)).collect()
    }
}
