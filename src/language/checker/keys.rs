//! `PARTITION BY`: a name for each key, and an expression for it on every variable.

use super::expression::Clause;
use super::select::{Label, written_path};
use super::{Checker, only};
use crate::language::limits;
use crate::language::syntax::{Form, Key, Node};
use crate::language::tree::{Expr, members};

impl Checker<'_> {
    pub(super) fn declare_keys(&mut self, keys: &[Key]) {
        if let Some(key) = keys.get(limits::KEYS) {
            let message = format!("a pattern may have at most {} keys", limits::KEYS);
            return self.error(key.span, message, "join some of them with CONCAT");
        }
        self.variables.iter_mut().for_each(|variable| variable.key.reserve_exact(keys.len()));
        let mut labels = Vec::with_capacity(keys.len());
        for key in keys {
            let expressions = match key.expressions.as_slice() {
                all if all.iter().any(|node| node.span.len() > limits::KEY_BYTES) => {
                    let message = format!("a key may be at most {} bytes long", limits::KEY_BYTES);
                    self.refuse(key.span, message, "look it up in a table with LOOKUP")
                }
                [shared] => self.shared_key(shared),
                _ => self.key_by_variable(key),
            };
            let is_valid = expressions.is_some();
            for (variable, expr) in self.variables.iter_mut().zip(expressions.unwrap_or_default()) {
                variable.key.push(expr);
            }
            match self.key_label(key) {
                Some(label) => labels.push(label),
                None if is_valid => {
                    self.error(key.span, "this key needs a name", "add AS and a name after it");
                }
                None => {}
            }
        }
        self.keys = self.settle_names(&labels, "keys");
    }

    /// `LOWER(email)`
    fn shared_key(&mut self, node: &Node) -> Option<Vec<Expr>> {
        let all = self.all_variables();
        let for_variable = |variable| {
            let expr = self.resolve(node, Clause::Partition(Some(variable)).into())?;
            if expr.variables() & !(1 << variable) == 0 {
                return Some(expr);
            }
            let message = format!("a key must cover every variable: {}", self.listed(all));
            let help = "name the field alone, as in PARTITION BY id, \
                        or give one for each variable: (A.id, B.order_id) AS id";
            self.refuse(node.span, message, help)
        };
        members(all).map(for_variable).collect()
    }

    /// `(O.id, P.order_id)`
    fn key_by_variable(&mut self, key: &Key) -> Option<Vec<Expr>> {
        if key.expressions.iter().all(|node| matches!(node.form, Form::Name(_))) {
            let message = "a list in parentheses gives one key's field for each variable";
            let help = "write (A.id, B.order_id) AS id; for several keys, drop the parentheses";
            return self.refuse(key.span, message, help);
        }
        let mut found = vec![None; self.variables.len()];
        for expr in self.resolve_all(&key.expressions, Clause::Partition(None).into())? {
            let Some(variable) = only(expr.variables()) else {
                let message = "each expression of this list must name exactly one variable";
                return self.refuse(expr.span, message, "write it like (A.id, B.order_id) AS id");
            };
            let span = expr.span;
            if found[variable].replace(expr).is_some() {
                let message = format!("this key is given twice for {}", self.called(variable));
                let help = "give each key its own list: (A.x, B.x) AS x, (A.y, B.y) AS y";
                return self.refuse(span, message, help);
            }
        }
        if let Some(missing) = found.iter().position(Option::is_none) {
            let name = self.called(missing);
            let help = format!("add {name}.field to the list: a key covers every variable");
            return self.refuse(key.span, format!("this key is not given for {name}"), help);
        }
        found.into_iter().collect()
    }

    /// Without `AS`, a key is named after its field, if all its expressions agree on that.
    fn key_label(&self, key: &Key) -> Option<Label> {
        if let Some(alias) = &key.alias {
            return Some(Label::fixed(&alias.text, alias.span));
        }
        let mut paths = key.expressions.iter().map(written_path);
        let path = paths.next()??;
        let agreed = paths.all(|other| other.is_some_and(|other| other.last() == path.last()));
        agreed.then(|| Label { path, span: key.span })
    }
}
