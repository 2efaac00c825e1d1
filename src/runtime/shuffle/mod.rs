//! The shuffle topic: how events, switches and reports travel from task to task.

mod frames;
mod inbox;
mod outbox;

pub use frames::{Frames, pack};
pub use inbox::{FrameHandler, Inbox};
pub use outbox::Outbox;
