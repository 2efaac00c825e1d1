//! How large a pattern may be. `docs/language.md` states each of these.

/// The length of a pattern's text, in bytes.
pub const TEXT_BYTES: usize = 1 << 20;

/// The depth of an expression or of the events. Every later pass recurses this deep.
pub const NESTING: usize = 64;

/// One for each bit of a [`VariableSet`](super::VariableSet).
pub const VARIABLES: usize = 64;

pub const BRANCHES: usize = 256;

/// The parts of `WHERE` and `HAVING` together.
pub const PARTS: usize = 1_000;

/// The keys of `PARTITION BY`.
pub const KEYS: usize = 32;

/// The sum of n over the `A[n]` of one branch.
pub const COMBINED_EVENTS: u64 = 1_000;

/// The n and m of a run or a collection, and the index of an element.
pub const COUNT: u32 = 1_000_000_000;

/// The sliding windows that hold any one event.
pub const WINDOWS_PER_EVENT: i64 = 10_000;

/// The regular expressions of one pattern.
pub const REGEXES: usize = 256;

/// The size of one compiled regular expression.
pub const REGEX_BYTES: usize = 4 << 20;

pub const REGEX_NESTING: u32 = 50;

/// The errors and warnings reported for one pattern.
pub const DIAGNOSTICS: usize = 50;
