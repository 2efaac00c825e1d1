//! Makes a pattern of text in which each of a rule's values is a parameter, so that none of them
//! is ever read as the pattern language.

use std::fmt::Write;
use std::rc::Rc;

use crate::catalog::draft::Draft;
use crate::catalog::locate::Locator;
use crate::catalog::model::DefinedIn;
use crate::catalog::report::Place;
use crate::catalog::sigma::fault::{Read, fault};
use crate::event::Value;
use crate::language::{self, Diagnostic};

/// Well below the limit of a pattern's text, which an edit has parsed again.
const MAX_COMMENTED_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Writer {
    /// Each with where the rule has it.
    values: Vec<(Value, Place)>,
}

impl Writer {
    /// The parameter that stands for `value`.
    pub fn value(&mut self, value: Value, place: Place) -> String {
        self.values.push((value, place));
        format!("$v{}", self.values.len())
    }

    fn parameter(&self, name: &str) -> Option<&(Value, Place)> {
        self.values.get(name.strip_prefix('v')?.parse::<usize>().ok()?.checked_sub(1)?)
    }

    pub fn finish(self, mut text: String, rule: Place) -> Read<Draft> {
        let parsed = language::parse_with(&text, &|name| Some(self.parameter(name)?.0.clone()));
        let excess =
            parsed.pattern.as_ref().and_then(|it| Some(it.regex_excess.as_ref()?.diagnostic()));
        let error = parsed.diagnostics.into_iter().find(Diagnostic::is_error).or(excess);
        let (Some(pattern), None) = (parsed.pattern, &error) else {
            let Diagnostic { span, message, .. } =
                error.unwrap_or_else(|| Diagnostic::error(Default::default(), "it is no pattern"));
            let marked = text.get(span.start as usize..span.end as usize).unwrap_or_default();
            let value = marked.strip_prefix('$').and_then(|name| self.parameter(name));
            return fault(value.map_or(rule, |(_, place)| *place), message);
        };
        // For those who read the text. JSON has no line break that could end a comment.
        for (number, (value, _)) in (1..).zip(&self.values) {
            let shown = serde_json::json!(value).to_string();
            if text.len() + shown.len() < MAX_COMMENTED_BYTES {
                _ = write!(text, "\n-- $v{number} = {shown}");
            }
        }
        let locator = Locator::Generated { component: rule, pieces: Rc::new([]) };
        Ok(Draft::new(pattern, text.into(), DefinedIn::Sigma, locator))
    }
}
