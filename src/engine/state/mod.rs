//! The containers of a group's state: waiting events, timers, stored events and marks.
//!
//! There are no partial matches. Timers and running totals follow from the events, so only events,
//! panes, marks and the clock are ever checkpointed.

mod armed;
mod buffer;
mod directory;
mod eviction;
mod kept_rows;
mod keyed;
mod keys;
mod ledger;
mod marks;
mod pane;
mod recall;
mod rows;
mod sequencer;
mod spilled;
mod stores;
mod timers;

pub use buffer::{BLOCK, BlockTest, Buffer};
pub use directory::Address;
pub use kept_rows::{KeptRows, LookedUp};
pub use keyed::KeyedState;
pub use keys::KeyId;
pub use ledger::Entry;
pub use marks::{Holder, Mark};
pub use pane::Pane;
pub use sequencer::{Hits, NO_TIME, Sequencer, Waiting};
pub use stores::Stores;
pub use timers::{NamedTimer, Timers};
