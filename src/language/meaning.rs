//! A pattern's meaning as one number. State is kept or dropped by it across releases, so the
//! encoding is spelled out here, and nothing in it may change.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64;

use super::function::Function;
use super::tree::*;
use crate::event::Writer;

impl Pattern {
    /// A hash of all that decides the matches and their records. Layout, comments, other spellings
    /// of the same thing, `INTO`, `ORDER`, `WARM UP` and `LABELS` leave it alone. So do `KEYED BY`
    /// and `HEADERS`, while they read only what is stored anyway.
    pub fn meaning(&self) -> u64 {
        let mut out = Encoding(Vec::with_capacity(1024));
        out.word(&self.name);
        out.all(&self.variables, Encoding::variable);
        out.all(&self.keys, |out, name| out.word(name));
        out.all(&self.branches, Encoding::branch);
        out.all(&self.parts, Encoding::expr);
        match self.window {
            None => out.tagged("unbounded", &[]),
            Some(Window::Interval(length)) => out.tagged("interval", &[length]),
            Some(Window::Aligned { size, slide }) => out.tagged("aligned", &[size, slide]),
            Some(Window::Local { size, .. }) => {
                out.tagged("local", &[size]);
                out.word(self.zone.as_deref().unwrap_or_default());
            }
            Some(Window::Session { gap, longest }) => out.tagged("session", &[gap, longest]),
        }
        out.all(self.time_field.as_slice(), |out, (field, _)| out.word(field));
        out.tagged("consuming", &[self.consuming.into()]);
        out.all(self.reset.as_slice(), |out, reset| out.number(reset.variable as i64));
        out.tagged("suppress", self.suppress.as_slice());
        out.all(self.select.as_deref().unwrap_or_default(), |out, item| match item {
            Item::Spread(variable, except) => {
                out.tagged("spread", &[*variable as i64]);
                for path in except {
                    out.word("except");
                    out.all(path, |out, name| out.word(name));
                }
            }
            Item::Named(name, expr) => {
                out.words(&["named", name]);
                out.expr(expr);
            }
        });
        if self.alert.expressions().next().is_some() {
            let stored = self.stored_for(self.deciding_expressions());
            out.0.extend(self.stored_for(self.alert.expressions()).difference(&stored).flatten());
        }
        xxh3_64(&out.0)
    }

    /// What must be kept for these expressions to be evaluated, each thing encoded.
    fn stored_for<'a>(&self, roots: impl Iterator<Item = &'a Expr>) -> BTreeSet<Vec<u8>> {
        let mut stored = BTreeSet::new();
        let mut note = |expr: &Expr| {
            let mut out = Encoding(Vec::new());
            match &expr.kind {
                ExprKind::Of {
                    attribute:
                        Attribute::Time | Attribute::Topic | Attribute::Partition | Attribute::Offset,
                    ..
                } => return,
                ExprKind::Of { variable, attribute, .. } => {
                    out.word(&self.variables[*variable].stream);
                    out.attribute(attribute);
                }
                ExprKind::Lookup(..) if expr.variables() == 0 => return,
                ExprKind::Events(_) | ExprKind::Lookup(..) | ExprKind::Rolling(_) => out.expr(expr),
                _ => return,
            }
            stored.insert(out.0);
        };
        roots.for_each(|root| root.walk(&mut note));
        stored
    }
}

/// Bytes that are equal for expressions that mean the same.
pub(super) fn encode(expr: &Expr) -> Vec<u8> {
    let mut out = Encoding(Vec::new());
    out.expr(expr);
    out.0
}

struct Encoding(Vec<u8>);

impl Encoding {
    fn number(&mut self, number: i64) {
        self.0.extend_from_slice(&number.to_le_bytes());
    }

    /// 0xFF is in no UTF-8 text, so it ends one safely.
    fn word(&mut self, word: &str) {
        self.0.extend_from_slice(word.as_bytes());
        self.0.push(0xFF);
    }

    fn words(&mut self, words: &[&str]) {
        words.iter().for_each(|word| self.word(word));
    }

    fn tagged(&mut self, tag: &str, numbers: &[i64]) {
        self.word(tag);
        self.all(numbers, |out, number| out.number(*number));
    }

    fn all<T>(&mut self, items: &[T], mut encode: impl FnMut(&mut Self, &T)) {
        self.number(items.len() as i64);
        items.iter().for_each(|item| encode(self, item));
    }

    fn variable(&mut self, variable: &Variable) {
        let range = |min: u32, max: Option<u32>| [min.into(), max.map_or(-1, i64::from)];
        self.words(&[&variable.name, &variable.stream]);
        match variable.repeat {
            Repeat::Once => self.word("once"),
            Repeat::Times(count) => self.tagged("times", &[count.into()]),
            Repeat::Run { min, max } => self.tagged("run", &range(min, max)),
            Repeat::Collection { min, max } => self.tagged("collection", &range(min, max)),
        }
        self.all(&variable.key, Self::expr);
        if let Some(wait) = &variable.wait {
            self.word("wait");
            self.expr(wait);
        }
    }

    fn branch(&mut self, branch: &Branch) {
        self.all(&branch.members, |out, member| {
            out.tagged("at", &[member.variable as i64, member.earlier as i64, member.later as i64]);
            match member.role {
                _ if member.skipped => out.word("skipped"),
                Role::Positive => out.word("positive"),
                Role::Next => out.word("next"),
                Role::Negated { reach } => out.tagged("negated", reach.as_slice()),
            }
        });
        self.all(&branch.parts, |out, (part, owner)| match owner {
            Owner::Variable(variable) => out.tagged("qualifies", &[*part as i64, *variable as i64]),
            Owner::Match => out.tagged("tests", &[*part as i64]),
        });
    }

    fn expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Literal(value) => {
                self.word("literal");
                Writer(&mut self.0).value(&value.without_decimals());
            }
            ExprKind::Key(key) => self.tagged("key", &[*key as i64]),
            ExprKind::Of { variable, element, attribute } => {
                self.tagged("of", &[*variable as i64, position(*element)]);
                self.attribute(attribute);
            }
            ExprKind::Events(variable) => self.tagged("events", &[*variable as i64]),
            ExprKind::Duration => self.word("duration"),
            ExprKind::WindowStart => self.word("window start"),
            ExprKind::WindowEnd => self.word("window end"),
            ExprKind::Member(_, name) => self.words(&["member", name]),
            ExprKind::Index(..) => self.word("index"),
            ExprKind::Not(_) => self.word("not"),
            ExprKind::Negate(_) => self.word("negate"),
            ExprKind::And(_) => self.word("and"),
            ExprKind::Or(_) => self.word("or"),
            ExprKind::Compare(how, ..) => self.word(how.symbol()),
            ExprKind::Arithmetic(how, ..) => self.word(how.symbol()),
            ExprKind::In(..) => self.word("in"),
            ExprKind::Between(_) => self.word("between"),
            ExprKind::Same(..) => self.word("same"),
            ExprKind::Case(..) => self.word("case"),
            ExprKind::Coalesce(_) => self.word("coalesce"),
            ExprKind::Call(Function::Cast(to), _) => {
                self.words(&["cast", &to.without_decimals().to_string()])
            }
            ExprKind::Call(function, _) => self.words(&["call", function.name()]),
            ExprKind::Lookup(table, _) => self.words(&["lookup", table]),
            ExprKind::List(_) => self.word("list"),
            ExprKind::Object(names, _) => {
                self.word("object");
                self.all(names, |out, name| out.word(name));
            }
            ExprKind::Quantified(each) => self.word(each.quantifier.name()),
            ExprKind::ListItem(depth, _) => self.tagged("item", &[(*depth).into()]),
            ExprKind::Aggregate(aggregate) => self.aggregate(aggregate),
            ExprKind::Rolling(over) => {
                let (filtered, excluding) = (over.filter.is_some(), over.excluding_current);
                let element = position(over.element);
                self.tagged("over", &[element, over.reach, filtered.into(), excluding.into()]);
                self.aggregate(&over.aggregate);
                over.step.iter().for_each(|step| self.tagged("step", &[*step]));
                over.last.iter().for_each(|count| self.tagged("newest", &[(*count).into()]));
            }
        }
        expr.children().for_each(|child| self.expr(child));
        self.word("end");
    }

    fn attribute(&mut self, attribute: &Attribute) {
        match attribute {
            Attribute::Field(path) => {
                self.word("field");
                self.all(path, |out, name| out.word(name));
            }
            Attribute::Time => self.word("time"),
            Attribute::RecordKey => self.word("key"),
            Attribute::Header(name) => self.words(&["header", name]),
            Attribute::Topic => self.word("topic"),
            Attribute::Partition => self.word("partition"),
            Attribute::Offset => self.word("offset"),
        }
    }

    fn aggregate(&mut self, aggregate: &Aggregate) {
        let distinct = aggregate.function.is_distinct();
        self.tagged(aggregate.function.name(), &[aggregate.variable as i64, distinct.into()]);
        if let Fold::Percentile(fraction) = aggregate.function {
            self.number(fraction.get().to_bits() as i64);
        }
    }
}

fn position(element: Element) -> i64 {
    match element {
        Element::Each => 0,
        Element::Previous => -1,
        Element::Nth(n) => n.into(),
    }
}
