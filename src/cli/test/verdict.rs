//! A test's result.

use std::time::Duration;

/// How one test went.
pub struct Verdict {
    pub file: String,
    pub line: usize,
    pub name: String,
    pub took: Duration,
    /// Why it failed. Empty if it passed.
    pub failures: Vec<String>,
    /// What happened to its records on the way.
    pub notes: Vec<String>,
}

impl Verdict {
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
    }

    pub fn details(&self) -> impl Iterator<Item = String> {
        self.failures.iter().cloned().chain(self.notes.iter().map(|note| format!("note: {note}")))
    }
}
