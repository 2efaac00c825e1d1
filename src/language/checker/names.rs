//! What a name means: a variable, a key, a field, or something of the whole match.

use super::expression::{Clause, Inside, Scope};
use super::{Checker, has, only};
use crate::event::Value;
use crate::language::diagnostic::nearest;
use crate::language::limits;
use crate::language::show::quote;
use crate::language::syntax::{Form, Name, Node};
use crate::language::tree::*;

pub(super) fn whole_event(variable: VariableId, element: Element) -> ExprKind {
    ExprKind::Of { variable, element, attribute: Attribute::Field(Vec::new()) }
}

pub(super) fn field(variable: VariableId, name: &Name) -> ExprKind {
    let attribute = Attribute::Field(vec![name.text.clone()]);
    ExprKind::Of { variable, element: Element::Each, attribute }
}

/// `DURATION`, `WINDOW_START` or `WINDOW_END`
pub(super) fn match_property(name: &Name) -> Option<ExprKind> {
    if name.is_keyword("DURATION") {
        Some(ExprKind::Duration)
    } else if name.is_keyword("WINDOW_START") {
        Some(ExprKind::WindowStart)
    } else {
        name.is_keyword("WINDOW_END").then_some(ExprKind::WindowEnd)
    }
}

impl Checker<'_> {
    /// The variable that `node` is the name of.
    pub(super) fn variable_at(&self, node: &Node) -> Option<VariableId> {
        let Form::Name(name) = &node.form else { return None };
        self.variable(&name.text)
    }

    pub(super) fn key_named(&self, name: &Name) -> Option<ExprKind> {
        self.keys.iter().position(|key| *key == name.text).map(ExprKind::Key)
    }

    /// The variable whose fields bare names are.
    pub(super) fn implied_variable(&self, scope: Scope) -> Option<VariableId> {
        match scope.clause {
            Clause::Partition(variable) => variable,
            _ => only(self.all_variables()),
        }
    }

    /// A name with no dot or index after it.
    pub(super) fn bare_name(&mut self, name: &Name, scope: Scope) -> Option<ExprKind> {
        if self.is_item(name) {
            return self.item(name);
        }
        if let Clause::Partition(Some(variable)) = scope.clause {
            return Some(field(variable, name));
        }
        if let Some(key) = self.key_named(name) {
            return Some(key);
        }
        if let Some(variable) = self.variable(&name.text) {
            let is_output = scope.clause == Clause::Select && scope.inside == Inside::Nothing;
            return Some(match is_output && has(self.repeated, variable) {
                true => ExprKind::Events(variable),
                false => whole_event(variable, Element::Each),
            });
        }
        match match_property(name) {
            Some(property) => self.property(property, name, scope),
            None => self.bare_field(name, scope, false),
        }
    }

    fn property(&mut self, property: ExprKind, name: &Name, scope: Scope) -> Option<ExprKind> {
        let Name { text, span, .. } = name;
        let implied = self.implied_variable(scope);
        let as_field = format!("{}.{text}", self.called(implied.unwrap_or(0)));
        let is_duration = matches!(property, ExprKind::Duration);
        let is_of_the_match = matches!(scope.clause, Clause::Having | Clause::Select | Clause::For)
            && scope.inside == Inside::Nothing;
        if is_of_the_match && (is_duration || self.has_edges()) {
            if is_duration && implied.is_some() && self.repeated == 0 {
                let message =
                    format!("`{text}` is the length of the match, which is 0 for one event");
                self.warn(*span, message, format!("for the field, write {as_field}"));
            }
            return Some(property);
        }
        // Where the keyword can't be meant it is a field, unless its capitals say otherwise.
        if let Some(variable) = implied.filter(|_| text.contains(char::is_lowercase)) {
            return Some(field(variable, name));
        }
        let keyword = text.to_uppercase();
        let (message, way_out) = match is_of_the_match {
            true => (
                "needs a TUMBLING, SLIDING or SESSION window",
                "use one, as in WITHIN TUMBLING 1 MINUTE",
            ),
            false if scope.inside != Inside::Nothing => ("can't be aggregated", "move it outside"),
            false => ("is known only once a match is finished", "move this to HAVING"),
        };
        let help = format!("{way_out}; for a field of that name, write {as_field}");
        self.refuse(*span, format!("{keyword} {message}"), help)
    }

    /// What stands before a dot or an index. Here a variable goes before a key of the same name.
    pub(super) fn root(&mut self, node: &Node, scope: Scope) -> Option<Expr> {
        let Form::Name(name) = &node.form else { return self.resolve(node, scope) };
        let kind = match self.variable(&name.text) {
            Some(variable) => whole_event(variable, Element::Each),
            None if self.is_item(name) => self.item(name)?,
            None => self.key_named(name).or_else(|| self.bare_field(name, scope, true))?,
        };
        Some(Expr { kind, span: node.span })
    }

    fn bare_field(&mut self, name: &Name, scope: Scope, has_path: bool) -> Option<ExprKind> {
        let Name { text, span, .. } = name;
        if has_path && self.sources.iter().any(|source| source.variable.text == text) {
            let message = format!("`{text}` is not among the pattern's events");
            return self.refuse(*span, message, "put it there, or name it in RESET ON");
        }
        if let Some(variable) = self.implied_variable(scope) {
            let own = self.variables[variable].name.clone();
            // A lone capital is far likelier a variable than an object within the event.
            let is_capital = text.len() == 1 && text.contains(char::is_uppercase);
            if has_path && !name.quoted && (is_capital || text.eq_ignore_ascii_case(&own)) {
                let message =
                    format!("`{text}` is not a variable, so it is read as a field of {own}");
                self.warn(
                    *span,
                    message,
                    format!("did you mean `{own}`? If not, write {own}.{text}"),
                );
            }
            return Some(field(variable, name));
        }
        if has_path {
            let help = self.suggest_variable(text).unwrap_or_else(|| {
                format!("begin with one of the variables, {}", self.listed(self.all_variables()))
            });
            return self.refuse(*span, format!("`{text}` is not a variable"), help);
        }
        let help = match nearest(text, self.keys.iter().map(|key| key.as_str())) {
            Some(key) => format!("did you mean the key `{key}`?"),
            None => format!(
                "name its variable, as in {}.{}; if it is text, put it in 'quotes'",
                self.called(0),
                quote(text)
            ),
        };
        self.refuse(*span, format!("`{text}` could be a field of any of the variables"), help)
    }

    /// In `FROM speed WHERE speed > 100`, the second `speed` is the field.
    pub(super) fn field_named_like_its_event(&self, node: &Node) -> Option<Expr> {
        let Form::Name(name) = &node.form else { return None };
        let variable = only(self.all_variables())?;
        let applies = self.variables[variable].name == name.text && self.key_named(name).is_none();
        applies.then(|| Expr { kind: field(variable, name), span: node.span })
    }

    /// `A[i]`, `A[i-1]` or `A[2]`
    pub(super) fn element(
        &mut self,
        variable: VariableId,
        index: &Node,
        scope: Scope,
    ) -> Option<ExprKind> {
        let name = self.called(variable);
        let most = match self.variables[variable].repeat {
            Repeat::Times(count) => Some(count),
            Repeat::Run { max, .. } | Repeat::Collection { max, .. } => max,
            Repeat::Once => {
                let message = format!("{name} is one event, so it takes no index");
                let help = format!("write {name}.field, or repeat it among the events: {name}[2]");
                return self.refuse(index.span, message, help);
            }
        };
        if matches!(scope.clause, Clause::Partition(_)) {
            let help = format!("write {name}.field: all its events have the same key");
            return self.refuse(index.span, "a key can't name one element", help);
        }
        let Some(element) = written_element(index) else {
            let help = format!("for the last one write LAST({name}.field)");
            return self.refuse(
                index.span,
                "an element's index is i, i-1, or a number from 1",
                help,
            );
        };
        if let (Element::Nth(n), Some(most)) = (element, most)
            && n > most
        {
            let message = format!("{name} never has more than {most} events, so this is null");
            self.warn(index.span, message, format!("use an index from 1 to {most}"));
        }
        Some(whole_event(variable, element))
    }
}

fn written_element(index: &Node) -> Option<Element> {
    let is_i = |node: &Node| matches!(&node.form, Form::Name(name) if name.is_keyword("i"));
    match &index.form {
        Form::Literal(Value::Int(n)) => {
            u32::try_from(*n).ok().filter(|n| (1..=limits::COUNT).contains(n)).map(Element::Nth)
        }
        Form::Arithmetic(Arithmetic::Subtract, left, right) => {
            let is_one = matches!(right.form, Form::Literal(Value::Int(1)));
            (is_i(left) && is_one).then_some(Element::Previous)
        }
        _ => is_i(index).then_some(Element::Each),
    }
}
