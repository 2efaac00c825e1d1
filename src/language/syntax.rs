//! A pattern as it is written, before its names are resolved.

use super::function::{Function, Quantifier};
use super::tree::{Arithmetic, Comparison, Repeat, Sink, Span, WarmUp, Window};
use crate::event::{Micros, Text, Value};

impl Span {
    /// From the start of this one to the end of `last`.
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    pub(super) fn len(self) -> usize {
        (self.end - self.start) as usize
    }
}

#[derive(Clone, Debug)]
pub struct Name {
    pub text: Text,
    pub span: Span,
    /// In backticks, and so never a keyword.
    pub quoted: bool,
}

impl Name {
    pub fn is_keyword(&self, keyword: &str) -> bool {
        !self.quoted && self.text.eq_ignore_ascii_case(keyword)
    }
}

pub struct Statement {
    pub name: Name,
    pub events: Events,
    pub sources: Vec<Source>,
    pub clauses: Clauses,
}

/// `stream AS variable`
pub struct Source {
    pub stream: Name,
    pub variable: Name,
}

/// The clauses after `FROM`.
#[derive(Default)]
pub struct Clauses {
    pub keys: Vec<Key>,
    pub qualifying: Option<Node>,
    pub having: Option<Node>,
    pub within: Option<Within>,
    /// The place of `CONSUMING ALL`.
    pub consuming: Option<Span>,
    pub reset: Option<Name>,
    pub suppress: Option<(Micros, Span)>,
    pub select: Option<Vec<Selected>>,
    pub keyed_by: Option<Node>,
    pub headers: Vec<(Name, Node)>,
    pub labels: Vec<(Name, Node)>,
    pub warm_up: Option<WarmUp>,
    pub sinks: Vec<(Sink, Span)>,
    pub order: Vec<Name>,
}

pub struct Key {
    /// One expression for all variables, or one for each.
    pub expressions: Vec<Node>,
    pub alias: Option<Name>,
    pub span: Span,
}

pub struct Within {
    pub window: Window,
    /// Written `SLIDING`, even if it slides by its whole size.
    pub sliding: bool,
    /// The zone after `IN`.
    pub zone: Option<(Text, Span)>,
    pub time_field: Option<(Text, Span)>,
    pub span: Span,
}

pub struct Selected {
    pub value: Node,
    pub alias: Option<Name>,
    /// The paths after `A.* EXCEPT`.
    pub except: Vec<Vec<Text>>,
}

pub struct Events {
    pub form: EventsForm,
    pub span: Span,
}

pub enum EventsForm {
    Variable(Name, Repeat),
    /// `B?`
    Optional(Name),
    /// `NOT events [FOR reach]`, or `NOT events FOR wait UP TO reach`
    Not(Box<Events>, Option<Micros>, Option<Box<Node>>),
    Pair(Operator, Box<Events>, Box<Events>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Seq,
    Next,
}

/// An expression.
#[derive(Clone, Debug)]
pub struct Node {
    pub form: Form,
    pub span: Span,
    /// The longest way down to a leaf.
    pub depth: usize,
}

#[derive(Clone, Debug)]
pub enum Form {
    Literal(Value),
    Name(Name),
    /// `*`, or `of.*`
    Star(Option<Box<Node>>),
    Member(Box<Node>, Text),
    Index(Box<Node>, Box<Node>),
    Not(Box<Node>),
    Negate(Box<Node>),
    And(Vec<Node>),
    Or(Vec<Node>),
    Compare(Comparison, Box<Node>, Box<Node>),
    Arithmetic(Arithmetic, Box<Node>, Box<Node>),
    In(Box<Node>, Vec<Node>),
    Between(Box<[Node; 3]>),
    Same(Box<Node>, Box<Node>),
    Case(Vec<(Node, Node)>, Box<Node>),
    /// A function with a syntax of its own: `CAST`, `LIKE`, `ILIKE`.
    Special(Function, Vec<Node>),
    Lookup(Text, Box<Node>),
    Call(Box<Call>),
    List(Vec<Node>),
    Object(Vec<(Name, Node)>),
    /// The list, the name of its item, and the condition.
    Quantified(Quantifier, Box<(Node, Name, Node)>),
}

/// `name([DISTINCT] arguments) [FILTER (WHERE filter)] [OVER reach ...]`
#[derive(Clone, Debug)]
pub struct Call {
    pub name: Name,
    pub distinct: bool,
    pub arguments: Vec<Node>,
    pub filter: Option<Node>,
    pub over: Option<Micros>,
    pub step: Option<Micros>,
    pub last: Option<u32>,
    pub excluding_current: bool,
}

impl Form {
    /// The depth of the deepest operand.
    pub fn depth_below(&self) -> usize {
        fn deepest<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> usize {
            nodes.into_iter().map(|node| node.depth).max().unwrap_or(0)
        }
        match self {
            Self::Literal(_) | Self::Name(_) | Self::Star(None) => 0,
            Self::Star(Some(only))
            | Self::Member(only, _)
            | Self::Not(only)
            | Self::Negate(only)
            | Self::Lookup(_, only) => only.depth,
            Self::Index(left, right)
            | Self::Compare(_, left, right)
            | Self::Arithmetic(_, left, right)
            | Self::Same(left, right) => left.depth.max(right.depth),
            Self::And(items) | Self::Or(items) | Self::Special(_, items) | Self::List(items) => {
                deepest(items)
            }
            Self::Object(fields) => deepest(fields.iter().map(|(_, value)| value)),
            Self::Quantified(_, parts) => parts.0.depth.max(parts.2.depth),
            Self::In(value, items) => value.depth.max(deepest(items)),
            Self::Between(items) => deepest(items.iter()),
            Self::Case(arms, otherwise) => {
                otherwise.depth.max(deepest(arms.iter().flat_map(|(when, then)| [when, then])))
            }
            Self::Call(call) => deepest(call.arguments.iter().chain(&call.filter)),
        }
    }
}
