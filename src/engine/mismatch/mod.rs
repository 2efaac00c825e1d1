//! Where patterns and their data don't fit. A mismatch changes no result: it is counted by pattern
//! and field, and named with its cure.
//!
//! Those that evaluation meets go into an engine's [`Ledger`]. The rest are never evaluated, and
//! [`audit`] finds them in the streams' censuses, the tables and the patterns' text.

mod audit;
pub(super) mod describe;
mod ledger;
mod missing;
mod record;

pub use audit::{Input, PATIENCE, audit};
pub use ledger::{Culprit, Ledger};
pub use missing::reveal;
pub use record::Mismatch;
