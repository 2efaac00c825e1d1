//! The containers of a group's state: waiting events, timers, stored events and marks.
//!
//! There are no partial matches. Timers and running totals follow from the events, so only events,
//! marks and the clock are ever checkpointed.

mod buffer;
mod directory;
mod keyed;
mod keys;
mod marks;
mod sequencer;
mod stores;
mod timers;

pub use buffer::{BLOCK, BlockTest, Buffer};
pub use directory::Address;
pub use keyed::KeyedState;
pub use keys::KeyId;
pub use marks::{Holder, Mark, Unwritten};
pub use sequencer::{Sequencer, Waiting};
pub use timers::Timers;
