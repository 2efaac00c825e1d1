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
        // For those who read the text. It is not parsed again.
        for (number, (value, _)) in (1..).zip(&self.values) {
            _ = write!(text, "\n-- $v{number} = {}", serde_json::json!(value));
        }
        let locator = Locator::Generated { component: rule, pieces: Rc::new([]) };
        Ok(Draft::new(pattern, text.into(), DefinedIn::Sigma, locator))
    }
}
