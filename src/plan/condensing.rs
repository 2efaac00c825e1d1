//! What a feed keeps in place of its older events. `rules/condense.rs` decides where that is enough.

use jiff::tz::TimeZone;

use crate::event::Micros;
use crate::language::local_window;

use super::expr::{Aggregate, Expr};

#[derive(Clone, Debug)]
pub struct Condensing {
    /// Names the feed's totals in the changelog, so it must not change.
    pub id: u64,
    /// The events up to this long before a key's newest stay as they are. None if only that one does.
    pub recent: Option<Micros>,
    /// None where only the last of the older events matters: it is the nearest blocker.
    pub totals: Option<Totals>,
}

#[derive(Clone, Debug)]
pub struct Totals {
    pub panes: Panes,
    /// Each is an [`Expr::Aggregate`] or an [`Expr::Rolling`]. A pane holds a total for each, in order.
    pub aggregates: Vec<Expr>,
    /// Whether a pane is read more than once, so that running totals pay.
    pub slides: bool,
    /// If not, any time within a pane says which it is.
    pub reads_first: bool,
}

/// How time is cut into *panes*: stretches that no window or step divides.
#[derive(Clone, Debug)]
pub enum Panes {
    Aligned { size: Micros, slide: Micros },
    Local { size: Micros, zone: TimeZone },
    Session { gap: Micros, longest: Micros },
}

impl Totals {
    /// The place of an aggregate's total in a pane.
    pub fn place(&self, wanted: &Aggregate) -> Option<usize> {
        self.each().position(|(_, known)| known.running == wanted.running)
    }

    pub fn each(&self) -> impl Iterator<Item = (&Expr, &Aggregate)> {
        self.aggregates.iter().filter_map(|expr| Some((expr, expr.aggregate()?)))
    }
}

impl Panes {
    /// The first time past the pane that begins with an event at `first`.
    pub fn end(&self, first: Micros) -> Micros {
        match self {
            Self::Aligned { size, slide } => {
                let to_edge = |offset: Micros| slide - (first - offset).rem_euclid(*slide);
                first + to_edge(0).min(to_edge(*size))
            }
            Self::Local { size, zone } => local_window(first, *size, zone).1,
            Self::Session { longest, .. } => first + longest + 1,
        }
    }

    /// The longest time between two neighbours in a pane.
    pub fn gap(&self) -> Micros {
        match self {
            Self::Session { gap, .. } => *gap,
            _ => Micros::MAX,
        }
    }
}
