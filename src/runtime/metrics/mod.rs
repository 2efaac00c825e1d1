//! What an instance counts, and the status that it makes of that.

mod baselines;
pub mod collector;
pub mod counters;
pub mod status;
pub mod warmth;
