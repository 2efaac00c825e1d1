//! The variables: which there are, and the stream of each.

use super::{Checker, has};
use crate::language::diagnostic::nearest;
use crate::language::limits;
use crate::language::show::quote;
use crate::language::syntax::{Events, EventsForm, Name};
use crate::language::tree::{Repeat, Span, Variable, VariableId, VariableSet, members};

impl Checker<'_> {
    /// Gives the `RESET` variable, if there is one. None if there are too many to check.
    pub(super) fn declare_variables(
        &mut self,
        events: &Events,
        reset: Option<&Name>,
    ) -> Option<Option<VariableId>> {
        let sources = self.sources;
        if let Some(source) = sources.get(limits::VARIABLES) {
            self.report(limits::too_many_variables(source.variable.span));
            return None;
        }
        self.declare_events(events, false);
        let reset = reset.and_then(|name| self.declare_reset(name));
        let all_known = self.variables.iter().all(|variable| !variable.stream.is_empty());
        for (index, source) in sources.iter().enumerate() {
            let Name { text, span, .. } = &source.variable;
            if sources[..index].iter().any(|earlier| earlier.variable.text == text) {
                let stream = &source.stream.text;
                let help = format!("give each its own name, as in `{stream} AS {text}2`");
                self.error(*span, format!("FROM declares `{text}` twice"), help);
            } else if all_known && self.variable(text).is_none() {
                let message = format!("`{text}` is never used, so its stream is not read for it");
                self.warn(*span, message, "put it among the events, or take it out of FROM");
            }
        }
        Some(reset)
    }

    fn declare_events(&mut self, events: &Events, negated: bool) {
        match &events.form {
            EventsForm::Not(inner, ..) => self.declare_events(inner, true),
            EventsForm::Pair(_, left, right) => {
                self.declare_events(left, negated);
                self.declare_events(right, negated);
            }
            EventsForm::Optional(name) => {
                self.declare_event(name, Repeat::Once, events.span, negated)
            }
            EventsForm::Variable(name, repeat) => {
                self.declare_event(name, *repeat, events.span, negated)
            }
        }
    }

    fn declare_event(&mut self, name: &Name, repeat: Repeat, place: Span, negated: bool) {
        let text = &name.text;
        if let Some(first) = self.variable(text) {
            let stream = &self.variables[first].stream;
            let help =
                format!("for a second event of the stream, add `{stream} AS {text}2` to FROM");
            self.error(name.span, format!("`{text}` appears twice among the events"), help);
        }
        let bit = 1 << self.declare(name, repeat, place);
        self.negated |= if negated { bit } else { 0 };
        self.repeated |= if repeat == Repeat::Once { 0 } else { bit };
        self.collections |= if matches!(repeat, Repeat::Collection { .. }) { bit } else { 0 };
    }

    fn declare_reset(&mut self, name: &Name) -> Option<VariableId> {
        let Some(variable) = self.variable(&name.text) else {
            if self.variables.len() == limits::VARIABLES {
                self.report(limits::too_many_variables(name.span));
                return None;
            }
            let variable = self.declare(name, Repeat::Once, name.span);
            self.only_resets = 1 << variable;
            return Some(variable);
        };
        if has(self.repeated, variable) {
            let message = format!("RESET needs a plain variable, and `{}` is repeated", name.text);
            let stream = &self.variables[variable].stream;
            let help = format!("add `{stream} AS R` to FROM, and write RESET ON R");
            return self.refuse(name.span, message, help);
        }
        Some(variable)
    }

    /// A variable that `FROM` lacks is declared all the same, with no stream.
    fn declare(&mut self, name: &Name, repeat: Repeat, place: Span) -> VariableId {
        let source = self.sources.iter().find(|source| source.variable.text == name.text);
        if source.is_none() {
            let help = self.suggest_variable(&name.text).unwrap_or_else(|| {
                format!("add `stream AS {}` to FROM, with the name of its stream", name.text)
            });
            self.error(name.span, format!("`{}` is not a variable of FROM", name.text), help);
        }
        self.variables.push(Variable {
            name: name.text.clone(),
            stream: source.map(|source| source.stream.text.clone()).unwrap_or_default(),
            stream_span: source.map_or(name.span, |source| source.stream.span),
            repeat,
            key: Vec::new(),
            wait: None,
        });
        self.places.push(place);
        self.variables.len() - 1
    }

    pub(super) fn suggest_variable(&self, written: &str) -> Option<String> {
        let declared = self.sources.iter().map(|source| source.variable.text.as_str());
        if let Some(source) = self.sources.iter().find(|source| source.stream.text == written) {
            let variable = &source.variable.text;
            return (variable != written).then(|| format!("FROM calls that stream `{variable}`"));
        }
        let meant = nearest(written, declared).filter(|meant| *meant != written)?;
        Some(format!("did you mean `{meant}`?"))
    }

    pub(super) fn variable(&self, name: &str) -> Option<VariableId> {
        self.variables.iter().position(|variable| variable.name == name)
    }

    pub(super) fn all_variables(&self) -> VariableSet {
        (0..self.variables.len()).fold(0, |set, variable| set | 1 << variable)
    }

    /// The name of a variable, as a pattern would write it.
    pub(super) fn called(&self, variable: VariableId) -> String {
        quote(&self.variables[variable].name)
    }

    /// `A`, `A and B`, `A, B and C`
    pub(super) fn listed(&self, set: VariableSet) -> String {
        let names: Vec<_> = members(set).map(|variable| self.called(variable)).collect();
        match names.as_slice() {
            [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
            _ => names.concat(),
        }
    }
}
