//! Writes the patterns that rules and correlations stand for.

mod correlation;
mod detection;
mod regex;
mod writer;

pub use correlation::{Input, correlation};
pub use detection::{field_path, rule};
