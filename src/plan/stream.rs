//! What the plan knows of one stream: its columns, who writes it, and who wants its events.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::catalog::Stream;
use crate::event::{Census, Projection, StreamId, Text};

use super::expr::Expr;
use super::filter_index::FilterIndex;
use super::{GroupId, PatternId};

#[derive(Debug)]
pub struct StreamPlan {
    pub definition: Arc<Stream>,
    pub projection: Projection,
    /// What its decoders have seen of these columns.
    pub census: Arc<Census>,
    /// Whether some pattern reads it.
    pub read: bool,
    pub writers: Vec<PatternId>,
    /// Derived columns by slot, inner ones first.
    pub lookups: Vec<(usize, Expr)>,
    /// The distinct filters on it.
    pub filters: Vec<Filter>,
    pub index: FilterIndex,
    /// No filter reads a column that is filled in after decoding.
    pub filters_early: bool,
    /// The slot of the whole event, unless a store's filter reads it. An event is shuffled
    /// without it if none of its stores keeps it.
    pub spare_whole: Option<usize>,
    /// For a stream fed by patterns, the clocks that bound its next event's time: these groups',
    /// and these topic-fed streams' watermarks.
    pub upstream: (Vec<GroupId>, Vec<StreamId>),
}

#[derive(Debug)]
pub struct Filter {
    /// The first pattern to ask for it, and that pattern's feed.
    pub pattern: u32,
    pub feed: u32,
    /// Whether one of its takers reads the whole event.
    pub wants_whole: bool,
    pub takers: SmallVec<[Taker; 1]>,
}

/// Who gets the events that pass a filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Taker {
    /// A pattern that needs no order.
    Branch {
        pattern: u32,
        branch: u32,
    },
    Store {
        group: u32,
        store: u32,
    },
}

impl StreamPlan {
    pub fn new(definition: Arc<Stream>, projection: Projection) -> Self {
        Self {
            definition,
            projection,
            census: Arc::default(),
            read: false,
            writers: Vec::new(),
            lookups: Vec::new(),
            filters: Vec::new(),
            index: FilterIndex::default(),
            filters_early: true,
            spare_whole: None,
            upstream: Default::default(),
        }
    }

    /// The topic that its events are read from, unless patterns feed it.
    pub fn input_topic(&self) -> Option<&Text> {
        self.definition.topic.as_ref().filter(|_| !self.definition.fed_by_patterns)
    }
}
