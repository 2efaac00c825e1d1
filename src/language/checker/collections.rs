//! Objects, and the items that `ANY` and `ALL` go through.

use ahash::AHashSet;

use super::Checker;
use super::expression::{Scope, each};
use crate::language::function::Quantifier;
use crate::language::limits;
use crate::language::syntax::{Name, Node};
use crate::language::tree::{ExprKind, Quantified};

impl Checker<'_> {
    pub(super) fn object(&mut self, fields: &[(Name, Node)], scope: Scope) -> Option<ExprKind> {
        self.check_field_names(fields, "fields");
        let values = each(fields, |(_, value)| self.resolve(value, scope))?;
        Some(ExprKind::Object(fields.iter().map(|(name, _)| name.text.clone()).collect(), values))
    }

    pub(super) fn check_field_names(&mut self, fields: &[(Name, Node)], what: &str) {
        let mut seen = AHashSet::new();
        for (Name { text, span, .. }, _) in fields {
            if text.is_empty() {
                self.error(*span, "a name can't be empty", "write the name between the quotes");
            } else if !seen.insert(text) {
                self.error(*span, format!("two {what} are named `{text}`"), "drop or rename one");
            }
        }
    }

    pub(super) fn quantified(
        &mut self,
        quantifier: Quantifier,
        (list, name, condition): &(Node, Name, Node),
        scope: Scope,
    ) -> Option<ExprKind> {
        if self.variable(&name.text).is_some() {
            let message = format!("`{}` is a variable, so it can't name an item", name.text);
            return self.refuse(name.span, message, "give the item another name");
        }
        if self.items.len() == limits::QUANTIFIERS {
            let message = format!("ANY and ALL may nest at most {} deep", limits::QUANTIFIERS);
            return self.refuse(
                name.span,
                message,
                "make each item an event, with the stream's `explode`",
            );
        }
        let list = self.field_named_like_its_event(list).or_else(|| self.resolve(list, scope));
        self.items.push(name.text.clone());
        let condition = self.resolve(condition, scope);
        self.items.pop();
        let (list, condition) = list.zip(condition)?;
        self.warn_unless_condition(&condition);
        let name = name.text.clone();
        Some(ExprKind::Quantified(Quantified { quantifier, list, name, condition }.into()))
    }

    pub(super) fn is_item(&self, name: &Name) -> bool {
        self.items.contains(&name.text)
    }

    /// The item of the innermost `ANY` or `ALL` that has this name.
    pub(super) fn item(&mut self, name: &Name) -> Option<ExprKind> {
        let place = self.items.iter().rposition(|item| *item == name.text)?;
        if place < self.hidden_items {
            let message =
                format!("an aggregate can't read `{}`, an item from outside it", name.text);
            let help = "put the ANY or ALL inside the aggregate, or go through LIST(A.field)";
            return self.refuse(name.span, message, help);
        }
        Some(ExprKind::ListItem((self.items.len() - 1 - place) as u8, name.text.clone()))
    }
}
