//! The whole set of patterns as one relational plan, with its chains and routing.

mod assemble;
mod common_keys;
mod compile;
mod condensing;
mod evaluate;
mod explain;
mod expr;
mod filter_index;
mod group;
mod lower;
mod observed;
mod pattern;
mod prefetch;
mod print;
mod reach;
mod rules;
mod scalar;
mod scope;
mod stream;
mod succession;
mod uses;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ahash::AHashMap;

use crate::catalog::Catalog;
use crate::event::{Event, Partitioning, StreamId, Text, Value};

pub use assemble::Version;
pub use common_keys::CommonKeys;
pub use condensing::{Condensing, Panes, Totals};
pub use explain::{Explanation, Node, explain};
pub use expr::{Aggregate, Expr, Place, Rolling, history_start};
pub use group::{Cause, Due, Group, Member, Stage, Wake};
pub use observed::{BranchCounts, Observed};
pub use pattern::{
    Branch, Condition, Ending, FieldComparison, Index, KeyPart, Limit, PatternPlan, Record,
    Selected, Variable,
};
pub use prefetch::{prefetch, prefetch_with_next};
pub use print::Printer;
pub use rules::{Rules, order_joins};
pub use scalar::{Cure, Flaw, as_text};
pub use scope::Scope;
pub use stream::{Filter, StreamPlan, Taker};
pub use succession::{Floors, Succession};
pub use uses::{Side, Uses};

/// An index into [`Plan::patterns`].
pub type PatternId = usize;

/// An index into [`Plan::groups`].
pub type GroupId = usize;

#[derive(Debug, Default)]
pub struct Plan {
    pub rules: Rules,
    /// Whether floats stand in for decimals, as they must while an instance of the first release
    /// may read what is stored, and has to agree on where each key lives.
    pub floats_only: bool,
    /// By [`StreamId`]. A stream that left the catalog keeps its place, unread.
    pub streams: Vec<StreamPlan>,
    /// A pattern stands after the patterns whose matches it reads.
    pub patterns: Vec<Arc<PatternPlan>>,
    /// A group stands after the groups whose matches it reads.
    pub groups: Vec<Arc<Group>>,
    stream_ids: AHashMap<Text, StreamId>,
    /// That of each name's newest version. The others stand just before it.
    pattern_ids: AHashMap<Text, PatternId>,
    /// By pattern. See [`Version`].
    apart: Vec<(u64, Option<Partitioning>)>,
    /// For each ordered pattern, its group and its number there.
    placements: Vec<Option<(GroupId, usize)>>,
    members: Vec<Vec<PatternId>>,
    /// For each pattern, the streams that it feeds and other patterns read.
    readers: Vec<Vec<StreamId>>,
    uses: OnceLock<Uses>,
}

impl Plan {
    pub fn new(catalog: &Catalog, rules: Rules) -> Self {
        Self { rules, ..Self::default() }.update(catalog, &|_| Some(0))
    }

    pub fn stream_id(&self, name: &str) -> Option<StreamId> {
        self.stream_ids.get(name).copied()
    }

    pub fn pattern_id(&self, name: &str) -> Option<PatternId> {
        self.pattern_ids.get(name).copied()
    }

    /// The versions of a pattern, oldest first. There are several while one hands over to another.
    pub fn versions(&self, name: &str) -> Range<PatternId> {
        let end = self.pattern_id(name).map_or(0, |newest| newest + 1);
        end - self.patterns[..end].iter().rev().take_while(|it| it.name() == name).count()..end
    }

    pub fn version_id(&self, name: &str, incarnation: u64) -> Option<PatternId> {
        self.versions(name).find(|id| self.patterns[*id].incarnation == incarnation)
    }

    pub fn salt(&self, pattern: PatternId) -> u64 {
        self.apart[pattern].0
    }

    #[inline]
    pub fn group_of(&self, pattern: PatternId) -> Option<GroupId> {
        self.placement(pattern).map(|(group, _)| group)
    }

    /// An ordered pattern's group, and its number there.
    #[inline]
    pub fn placement(&self, pattern: PatternId) -> Option<(GroupId, usize)> {
        self.placements[pattern]
    }

    #[inline]
    pub fn members(&self, group: GroupId) -> &[PatternId] {
        &self.members[group]
    }

    /// The streams that the pattern feeds and other patterns read.
    #[inline]
    pub fn chained(&self, pattern: PatternId) -> &[StreamId] {
        &self.readers[pattern]
    }

    /// Starts to load what [`Plan::chained`] reads.
    #[inline]
    pub fn prefetch_chained(&self, pattern: PatternId) {
        prefetch(&self.readers[pattern]);
    }

    /// Whether some key is more than a plain column.
    pub fn computes_keys(&self) -> bool {
        let routes = self.groups.iter().flat_map(|group| &group.routes);
        routes.flat_map(|route| &route.key).any(|part| !matches!(part.expr, Expr::Field(_)))
    }

    pub fn uses(&self) -> &Uses {
        self.uses.get_or_init(|| Uses::new(self.patterns.iter().map(|it| &**it), &self.streams))
    }

    #[inline]
    pub fn conditions(&self, filter: &Filter) -> &[Expr] {
        &self.patterns[filter.pattern as usize].needs.feeds[filter.feed as usize].filter
    }

    /// False only if no pattern that reads whole events can accept this one, so that decoding the
    /// whole of it would be wasted.
    pub fn may_use(&self, event: &Event) -> bool {
        let stream = &self.streams[event.stream.index()];
        let mut wanted = !stream.filters_early
            || (self.floats_only && event.values.iter().any(Value::has_decimals))
            || stream.index.may_pass_by_text(event);
        stream.index.candidates(event, false, |filter, sure| {
            let filter = &stream.filters[filter as usize];
            let passes = || sure || self.conditions(filter).iter().all(|it| it.holds(event));
            wanted = wanted || filter.wants_whole && passes();
        });
        wanted
    }
}
