//! A stream's `time` setting, and how values are read as times by it. Decoders and the functions
//! of time share the one [`TimeReader`].

mod epoch;
mod layout;
mod parts;
mod reader;
pub(super) mod setting;
mod text;
mod written;

pub use epoch::{better_unit, compact_format, scaled};
pub use reader::{Readings, TimeReader};
