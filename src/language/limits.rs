//! How large a pattern may be. `docs/language.md` states each of these.

use super::diagnostic::Diagnostic;
use super::tree::{RegexExcess, Span};

/// The length of a pattern's text, in bytes.
pub const TEXT_BYTES: usize = 1 << 20;

/// The depth of an expression or of the events. Every later pass recurses this deep.
pub const NESTING: usize = 100;

/// The `ANY` and `ALL` within one another. Each multiplies the work.
pub const QUANTIFIERS: usize = 8;
/// One for each bit of a [`VariableSet`](super::VariableSet).
pub const VARIABLES: usize = 64;

pub const BRANCHES: usize = 256;

/// The parts of `WHERE` and `HAVING` together.
pub const PARTS: usize = 1_000;

/// The keys of `PARTITION BY`.
pub const KEYS: usize = 32;

/// The text of one key, which is copied for every variable.
pub const KEY_BYTES: usize = 4_096;

/// The `HEADERS` of one pattern, and likewise its `LABELS`.
pub const HEADERS: usize = 100;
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

/// The size of all the compiled regular expressions of a new or changed pattern.
pub const ALL_REGEX_BYTES: usize = 32 << 20;

pub const REGEX_NESTING: u32 = 50;

/// The errors reported for one pattern, and likewise the warnings.
pub const DIAGNOSTICS: usize = 50;

pub fn too_many_variables(span: Span) -> Diagnostic {
    Diagnostic::error(span, format!("a pattern may have at most {VARIABLES} variables")).help(
        "repeat a variable, as in A[NEXT 100], or split it into patterns that read each other",
    )
}

impl RegexExcess {
    pub fn diagnostic(&self) -> Diagnostic {
        let (all, one) = (ALL_REGEX_BYTES >> 20, REGEX_BYTES >> 20);
        let message =
            format!("a pattern's regular expressions may compile to at most {all} MiB together");
        Diagnostic::error(self.span, message).help(format!(
            "\\w covers all of Unicode, and [[:word:]] or [a-z] is hundreds of times smaller. \
             An expression that is computed counts as {one} MiB"
        ))
    }
}
