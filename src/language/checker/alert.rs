//! `KEYED BY`, `HEADERS` and `LABELS`: what an output record has beside its value.

use super::Checker;
use super::expression::Clause;
use crate::event::{Text, Value};
use crate::language::limits;
use crate::language::syntax::{Clauses, Form, Name, Node};
use crate::language::tree::{Alert, Expr};

/// The headers that the service sets itself begin with this.
const RESERVED: &str = "sequela.";

impl Checker<'_> {
    pub(super) fn alert(&mut self, clauses: &Clauses) -> Alert {
        for (fields, what) in [(&clauses.headers, "headers"), (&clauses.labels, "labels")] {
            self.check_field_names(fields, what);
            if let Some((name, _)) = fields.get(limits::HEADERS) {
                let message = format!("a pattern may have at most {} {what}", limits::HEADERS);
                self.error(name.span, message, "put the rest in SELECT");
            }
        }
        Alert {
            key: clauses
                .keyed_by
                .as_ref()
                .and_then(|key| self.of_the_match(key, Clause::Select, "KEYED BY")),
            headers: clauses
                .headers
                .iter()
                .filter_map(|(name, it)| self.header(name, it))
                .collect(),
            labels: clauses.labels.iter().filter_map(|(name, it)| self.label(name, it)).collect(),
        }
    }

    fn header(&mut self, name: &Name, value: &Node) -> Option<(Text, Expr)> {
        if name.text.to_ascii_lowercase().starts_with(RESERVED) {
            let message = format!("headers that begin with `{RESERVED}` are the service's own");
            return self.refuse(
                name.span,
                message,
                "give it another name, or put a constant in LABELS",
            );
        }
        Some((name.text.clone(), self.of_the_match(value, Clause::Select, "HEADERS")?))
    }

    fn label(&mut self, name: &Name, value: &Node) -> Option<(Text, Text)> {
        let text = match &value.form {
            Form::Literal(Value::Str(text)) => text.clone(),
            Form::Literal(
                plain @ (Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Decimal(_)),
            ) => plain.to_string().into(),
            _ => {
                let message = "a label is a constant: text in quotes, a number, TRUE or FALSE";
                return self.refuse(value.span, message, "for a value of the match, use HEADERS");
            }
        };
        Some((name.text.clone(), text))
    }
}
