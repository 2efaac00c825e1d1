//! A pattern's meaning as one number. State is kept or dropped by it across releases, so the
//! encoding is spelled out here, and nothing in it may change.

use xxhash_rust::xxh3::xxh3_64;

use super::function::Function;
use super::tree::*;
use crate::event::Writer;

impl Pattern {
    /// A hash of all that decides the matches and their records. Layout, comments, other spellings
    /// of the same thing, `INTO` and `ORDER` leave it alone.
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
        }
        out.all(self.time_field.as_slice(), |out, (field, _)| out.word(field));
        out.tagged("consuming", &[self.consuming.into()]);
        out.all(self.reset.as_slice(), |out, reset| out.number(reset.variable as i64));
        out.tagged("suppress", self.suppress.as_slice());
        out.all(self.select.as_deref().unwrap_or_default(), |out, item| match item {
            Item::Spread(variable) => out.tagged("spread", &[*variable as i64]),
            Item::Named(name, expr) => {
                out.words(&["named", name]);
                out.expr(expr);
            }
        });
        xxh3_64(&out.0)
    }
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
    }

    fn branch(&mut self, branch: &Branch) {
        self.all(&branch.members, |out, member| {
            out.tagged("at", &[member.variable as i64, member.earlier as i64, member.later as i64]);
            match member.role {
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
            ExprKind::Aggregate(aggregate) => self.aggregate(aggregate),
            ExprKind::Rolling(over) => {
                let (filtered, excluding) = (over.filter.is_some(), over.excluding_current);
                let element = position(over.element);
                self.tagged("over", &[element, over.reach, filtered.into(), excluding.into()]);
                self.aggregate(&over.aggregate);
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
        let distinct = aggregate.function == Fold::CountDistinct;
        self.tagged(aggregate.function.name(), &[aggregate.variable as i64, distinct.into()]);
    }
}

fn position(element: Element) -> i64 {
    match element {
        Element::Each => 0,
        Element::Previous => -1,
        Element::Nth(n) => n.into(),
    }
}
