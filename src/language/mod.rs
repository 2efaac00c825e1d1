//! Pattern text to a checked syntax tree, with spans.

mod diagnostic;
mod duration;
mod function;
mod limits;
mod notation;
mod show;
mod tree;
mod walk;

pub use diagnostic::{Diagnostic, Parsed, Severity, nearest};
pub use duration::parse_duration;
pub use function::{Function, Type};
pub use notation::{parse_network, parse_regex, parse_zone};
pub use show::quote;
pub use tree::*;

use crate::event::Value;

/// Reads and checks one pattern.
pub fn parse(text: &str) -> Parsed {
    parse_with(text, &|_| None)
}

/// As [`parse`], where `$name` is the literal that `parameters` gives for `name`.
pub fn parse_with(text: &str, _parameters: &dyn Fn(&str) -> Option<Value>) -> Parsed {
    Parsed { pattern: None, diagnostics: check_expression(text) }
}

/// The reasons why `text` is not exactly one expression.
pub fn check_expression(_text: &str) -> Vec<Diagnostic> {
    vec![Diagnostic::error(Span::default(), "this build can't read patterns")]
}

impl Pattern {
    /// A hash of all that decides the matches.
    pub fn meaning(&self) -> u64 {
        0
    }
}
