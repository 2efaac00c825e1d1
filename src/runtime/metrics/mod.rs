//! What an instance counts, and the status that it makes of that.

pub mod collector;
pub mod counters;
pub mod status;
