//! Reads the documents of rule files, as the Sigma specification 2.1 defines them.

mod condition;
mod correlation;
mod modifiers;
mod rule;
mod searches;

pub use correlation::correlation;
pub use rule::{filter, header, logsource};
pub use searches::{detection, search};
