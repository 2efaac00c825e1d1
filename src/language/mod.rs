//! Pattern text to a checked syntax tree, with spans.

mod additions;
mod calendar;
mod checker;
mod diagnostic;
mod duration;
mod function;
mod lexer;
mod limits;
mod meaning;
mod notation;
mod parser;
mod reads;
mod show;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod walk;
mod zone;

pub use calendar::{CalendarUnit, DatePart, local_window};
pub use diagnostic::{Diagnostic, Parsed, nearest};
pub use duration::parse_duration;
pub use function::{Function, Quantifier, Type};
pub use notation::{idle_escape, is_time_text, parse_address, parse_network, parse_regex};
use parser::Parser;
pub use show::quote;
pub use tree::*;
pub use zone::{is_new_zone, parse_offset, parse_zone, zone_trap};

use crate::event::Value;

/// Reads and checks one pattern.
pub fn parse(text: &str) -> Parsed {
    parse_with(text, &|_| None)
}

/// As [`parse`], where `$name` is the literal that `parameters` gives for `name`.
pub fn parse_with(text: &str, parameters: &dyn Fn(&str) -> Option<Value>) -> Parsed {
    let mut parser = match Parser::new(text, Some(parameters)) {
        Ok(parser) => parser,
        Err(error) => return Parsed { pattern: None, diagnostics: vec![error] },
    };
    let statement = parser.statement();
    let mut diagnostics = parser.diagnostics;
    let pattern = statement.and_then(|statement| checker::check(text, statement, &mut diagnostics));
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
    let pattern =
        pattern.map(|pattern| Pattern { parameters: parser.used.into_iter().collect(), ..pattern });
    let is_valid = !diagnostics.iter().any(Diagnostic::is_error);
    Parsed { pattern: pattern.filter(|_| is_valid), diagnostics }
}

/// Why `text` is not exactly one expression. Names and parameters are not looked up. The text may
/// end in a comment, so follow it with a new line when it is put in a pattern.
pub fn check_expression(text: &str) -> Vec<Diagnostic> {
    match Parser::new(text, None) {
        Ok(mut parser) => {
            parser.lone_expression();
            parser.diagnostics
        }
        Err(error) => vec![error],
    }
}
