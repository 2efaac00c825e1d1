//! The plan of one pattern: a union of branches, each a window join of filtered feeds.

use std::sync::Arc;

use jiff::tz::TimeZone;
use smallvec::SmallVec;

use crate::catalog::Definition;
use crate::event::{Micros, StreamId, Text};
use crate::language::{
    Comparison, Element, Repeat, Role, VariableId, VariableSet, Window, local_window, members,
};

use super::condensing::Condensing;
use super::expr::{Expr, Field};

#[derive(Debug)]
pub struct PatternPlan {
    pub definition: Arc<Definition>,
    /// What each search and match needs of the definition, which then stays out of the cache.
    pub(super) name: Text,
    pub(super) window: Window,
    pub(super) wants_first_only: bool,
    /// How many keys `PARTITION BY` names.
    pub named_keys: usize,
    /// The catalog version at which the pattern's meaning last changed.
    pub incarnation: u64,
    /// In the order of their names.
    pub inputs: Vec<StreamId>,
    /// Whether it needs events in order. If not, it reports at once and stores nothing.
    pub ordered: bool,
    /// Whether its key was inferred from equalities.
    pub inferred_key: bool,
    pub branches: Vec<Branch>,
    /// The feed of `RESET ON`.
    pub reset: Option<usize>,
    /// The feeds whose events make a session: those that pass some variable's own conditions.
    pub session: Vec<usize>,
    /// That of a [`Window::Local`].
    pub zone: TimeZone,
    /// How long after its time an event can still matter, apart from `OVER`.
    pub retention: Micros,
    pub needs: Needs,
}

impl PatternPlan {
    #[inline]
    pub fn name(&self) -> &Text {
        &self.name
    }

    #[inline]
    pub fn window(&self) -> Window {
        self.window
    }

    /// The start and the exclusive end of the [`Window::Local`] of this size that holds `time`.
    pub fn local_window(&self, time: Micros, size: Micros) -> (Micros, Micros) {
        local_window(time, size, &self.zone)
    }

    /// How long after its time an event can still matter, `OVER` included.
    pub fn horizon(&self) -> Micros {
        self.retention + self.needs.feeds.iter().filter_map(|feed| feed.history).max().unwrap_or(0)
    }

    /// How long it needs the events of one of its feeds. None if it keeps none.
    pub fn retention_of(&self, feed: usize) -> Option<Micros> {
        let feed = &self.needs.feeds[feed];
        feed.stored.then_some(self.retention + feed.history.unwrap_or(0))
    }

    /// Whether only the first match in rank is wanted of those that end together.
    #[inline]
    pub fn wants_first_only(&self) -> bool {
        self.wants_first_only
    }

    /// Whether state kept for `other` is good for this.
    pub fn continues(&self, other: &Self) -> bool {
        self.incarnation == other.incarnation && self.definition.meaning == other.definition.meaning
    }
}

/// What a pattern asks of its input streams.
#[derive(Debug, Default)]
pub struct Needs {
    pub feeds: Vec<Feed>,
    pub columns: Vec<(StreamId, u32)>,
    /// Derived columns with their expressions, inner ones first.
    pub lookups: Vec<(Field, Expr)>,
    /// The variable, reach and step of each `OVER` in the branch being planned.
    pub histories: Vec<(u8, Micros, Option<Micros>)>,
}

/// The events of one stream that pass a filter, by key. Equal feeds of a group are stored once.
#[derive(Clone, Debug)]
pub struct Feed {
    pub stream: StreamId,
    /// Empty when the whole input is one scope.
    pub key: Vec<KeyPart>,
    /// Conditions on the event alone, tested before the shuffle.
    pub filter: Vec<Expr>,
    /// Conditions on the event with its key and history, tested when it becomes due.
    pub gate: Vec<Expr>,
    /// A hash join's side: the key's events are kept apart by these values too.
    pub index: Vec<Expr>,
    /// False if the events only ever end matches, so none need be kept.
    pub stored: bool,
    /// The reach of the `OVER` that it serves.
    pub history: Option<Micros>,
    /// Some where it needn't keep all its events.
    pub condensing: Option<Arc<Condensing>>,
    pub identity: FeedIdentity,
}

/// Hashes of how a feed is spelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FeedIdentity {
    /// The hash of the stream and the key.
    pub route: u64,
    /// The same as it is stored. It must not change, since group ids are made of it.
    pub stored_route: u64,
    pub filter: u128,
    /// The hash of the gate, the index and the condensing.
    pub rest: u128,
}

impl Feed {
    pub fn new(stream: StreamId, key: Vec<KeyPart>) -> Self {
        Self {
            stream,
            key,
            filter: Vec::new(),
            gate: Vec::new(),
            index: Vec::new(),
            stored: true,
            history: None,
            condensing: None,
            identity: FeedIdentity::default(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct KeyPart {
    pub expr: Expr,
    /// An inferred key mustn't lose a match whose events have a null there.
    pub keeps_null: bool,
}

#[derive(Debug)]
pub struct Branch {
    pub variables: Vec<Variable>,
    /// All that a match must meet, apart from its feeds' filters.
    pub tests: Vec<Condition>,
    pub ending: Ending,
    /// The positive variables that are searched for: all but collections, which follow from them.
    pub searched: VariableSet,
    /// The variables that can hold a match's first event, and its last.
    pub leads: VariableSet,
    pub ends: VariableSet,
    pub traits: Traits,
    /// The probe order until there are counts.
    pub first_order: SmallVec<[u8; 8]>,
    /// The variable, reach and step of each `OVER`.
    pub histories: Vec<(u8, Micros, Option<Micros>)>,
    /// If a `FOR` is computed, the variables that must be bound to know the deadline.
    pub waits_on: Option<VariableSet>,
    pub record: Record,
    pub alert: Option<Box<Alert>>,
}

/// Which variables of a branch need each kind of care, so that a search pays only for what it uses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// Those that bind exactly one event, and need no other to choose it.
    pub lone: VariableSet,
    pub runs: VariableSet,
    pub collections: VariableSet,
    /// Those that a complete binding is checked against: negations, and the right sides of `NEXT`.
    pub checked: VariableSet,
    /// Those whose candidates are narrowed by more than their order with the others.
    pub narrowed: VariableSet,
    /// The fewest events that the searched variables bind together.
    pub least_events: usize,
}

impl Traits {
    /// Of a branch that the rules have finished with.
    pub fn of(branch: &Branch) -> Self {
        let (runs, collections) =
            (branch.select(Variable::is_run), branch.select(Variable::is_collection));
        let is_by_time = |range: &Range| matches!(range.limit, Limit::Time { .. });
        let narrowed = branch.select(|it| {
            it.role == Role::Next || !it.fences.is_empty() || it.ranges.iter().any(is_by_time)
        });
        Self {
            lone: branch.select(|it| it.counts() == (1, 1)) & !runs & !collections,
            runs,
            collections,
            checked: branch.select(|it| it.role != Role::Positive),
            narrowed: if collections == 0 { narrowed } else { VariableSet::MAX },
            least_events: members(branch.searched).map(|it| branch.variables[it].counts().0).sum(),
        }
    }
}

impl Branch {
    pub fn select(&self, wanted: impl Fn(&Variable) -> bool) -> VariableSet {
        let numbered = self.variables.iter().enumerate();
        numbered
            .filter(|(_, variable)| wanted(variable))
            .fold(0, |set, (index, _)| set | 1 << index)
    }

    /// All that is evaluated on its matches, or on the way to them.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let own = self.variables.iter().flat_map(|variable| {
            let probes = variable.indexes.iter().flat_map(|index| &index.probe);
            variable.qualifiers.iter().map(|it| &it.expr).chain(probes).chain(&variable.wait)
        });
        let (named, selected): (&[_], &[_]) = match &self.record {
            Record::Default(items) | Record::Named(items) => (items, &[]),
            Record::Spreading(items) => (&[], items),
        };
        let selected =
            selected.iter().map(|(Selected::Named(_, expr) | Selected::Spread(expr, _))| expr);
        let named = named.iter().chain(self.alert.iter().flat_map(|alert| &alert.headers));
        let key = self.alert.iter().flat_map(|alert| &alert.key);
        let tests = self.tests.iter().map(|test| &test.expr);
        tests.chain(own).chain(named.map(|(_, expr)| expr)).chain(selected).chain(key)
    }

    /// The variable that holds the last event of every match, if one does.
    pub fn sole_end(&self) -> Option<usize> {
        members(self.ends).next().filter(|_| self.ends.is_power_of_two())
    }
}

/// What completes a branch's matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Their last event.
    Event,
    /// The later of the first event's time plus one wait, and the last event's time plus another.
    /// Where a `FOR` is computed, the second is the longest that it can be.
    Deadline { after_first: Option<Micros>, after_last: Option<Micros> },
    /// The last microsecond of an aligned or a local window, or the close of a session.
    WindowClose,
}

#[derive(Debug)]
pub struct Variable {
    pub id: VariableId,
    pub stream: StreamId,
    pub repeat: Repeat,
    pub role: Role,
    /// The `e` of `FOR e UP TO`, whose bound is the reach of its role.
    pub wait: Option<Expr>,
    /// An optional step that the branch goes without: only an event that could be bound blocks.
    pub skipped: bool,
    pub earlier: VariableSet,
    pub later: VariableSet,
    /// Positive variables of its stream that it has no order with, so that both could take one event.
    pub rivals: VariableSet,
    pub feed: usize,
    /// For a selective variable: what else an event must meet to qualify, be collected or block.
    pub qualifiers: Vec<Condition>,
    /// A selective variable has at most one, which then stands for the qualifiers that it came from.
    pub indexes: Vec<Index>,
    pub ranges: Vec<Range>,
    pub fences: Vec<Fence>,
}

impl Variable {
    pub fn is_negated(&self) -> bool {
        matches!(self.role, Role::Negated { .. })
    }

    pub fn is_collection(&self) -> bool {
        matches!(self.repeat, Repeat::Collection { .. })
    }

    pub fn is_run(&self) -> bool {
        matches!(self.repeat, Repeat::Run { .. })
    }

    /// Whether the variable is *selective*: its qualifiers decide which events it takes or is blocked
    /// by, so an event that fails one is passed over, while one that fails a test fails the match.
    pub fn is_selective(&self) -> bool {
        self.role != Role::Positive || self.is_collection() || self.is_run()
    }

    /// The least and the most events that it binds.
    #[inline]
    pub fn counts(&self) -> (usize, usize) {
        match self.repeat {
            _ if self.is_negated() => (0, 0),
            Repeat::Once => (1, 1),
            Repeat::Times(count) => (count as usize, count as usize),
            Repeat::Run { min, max } | Repeat::Collection { min, max } => {
                (min as usize, max.map_or(usize::MAX, |max| max as usize))
            }
        }
    }
}

/// A part of `WHERE` or `HAVING`.
#[derive(Clone, Debug)]
pub struct Condition {
    pub expr: Expr,
    /// The variables that must be bound first. All bits, for a test of the finished match.
    pub needs: VariableSet,
    /// The repeated variable for each of whose elements it must hold.
    pub each: Option<u8>,
    /// It reads `A[i-1]`, so it skips the first element.
    pub from_second: bool,
    /// It can be tested on one element of `each` before the rest are known.
    pub stepwise: bool,
    /// The same as `expr`, if that only compares fields.
    pub fields: Option<FieldComparison>,
}

/// The commonest join condition, such as `A.value < B.value`, in a form that needs no evaluator.
#[derive(Clone, Copy, Debug)]
pub struct FieldComparison {
    pub comparison: Comparison,
    pub sides: [Field; 2],
}

impl FieldComparison {
    fn of(expr: &Expr) -> Option<Self> {
        let Expr::Compare(comparison, sides) = expr else { return None };
        let [Expr::Field(left), Expr::Field(right)] = **sides else { return None };
        Some(Self { comparison: *comparison, sides: [left, right] })
    }
}

impl Condition {
    pub const FINISHED: VariableSet = VariableSet::MAX;

    /// Whether it tests events one at a time, and not the groups of a repeated variable.
    pub fn is_of_each_event(&self) -> bool {
        let is_of_a_group = |expr: &Expr| {
            matches!(expr, Expr::Aggregate(_))
                || expr.place().is_some_and(|place| place.element != Element::Each)
        };
        !self.from_second && !self.expr.any(&is_of_a_group)
    }

    /// A condition on plain variables.
    pub fn plain(expr: Expr) -> Self {
        let (needs, fields) = (expr.variables(), FieldComparison::of(&expr));
        Self { expr, needs, each: None, from_second: false, stepwise: false, fields }
    }
}

/// A hash join: the candidates are the events of `feed` whose index values equal the `probe`'s.
#[derive(Debug)]
pub struct Index {
    pub feed: usize,
    pub probe: Vec<Expr>,
    pub needs: VariableSet,
}

/// A comparison with other variables that rules out stored events without looking at each.
#[derive(Debug)]
pub struct Range {
    pub comparison: Comparison,
    pub needs: VariableSet,
    pub limit: Limit,
}

#[derive(Debug)]
pub enum Limit {
    /// The event's time against another variable's, plus an offset.
    Time { other: usize, offset: Micros },
    /// A field against a value, tested on the least and greatest of whole blocks of events.
    Field { slot: usize, value: Expr },
}

/// The variable's last event can't be older than the last `blocker` ahead of `until`'s first event.
#[derive(Debug)]
pub struct Fence {
    pub blocker: usize,
    pub until: usize,
}

/// How a match becomes its output record.
#[derive(Debug)]
pub enum Record {
    /// The default record, with these `events`.
    Default(Vec<(Text, Expr)>),
    Named(Vec<(Text, Expr)>),
    Spreading(Vec<Selected>),
}

#[derive(Debug)]
pub enum Selected {
    Named(Text, Expr),
    /// An event's fields, without those at these paths.
    Spread(Expr, Vec<Vec<Text>>),
}

/// How a match gets a key of its own, and headers.
#[derive(Debug)]
pub struct Alert {
    pub key: Option<Expr>,
    /// Those of `HEADERS`, then one for each label.
    pub headers: Vec<(Text, Expr)>,
}
