//! Parses a rule's `condition`, and puts the searches in the place of their names.

use crate::catalog::sigma::fault::{Fault, Read, fault, scalar};
use crate::catalog::sigma::model::{Detection, MAX_VALUES, too_many_values};
use crate::catalog::yaml::Node;

const MAX_NESTING: usize = 32;

/// A list of conditions is their `or`.
pub fn resolve(node: &Node, searches: &[(&str, Detection)]) -> Read<Detection> {
    let (mut conditions, mut values) = (Vec::new(), 0);
    for written in node.one_or_many() {
        let spaced = scalar(written, "a condition")?.replace('(', " ( ").replace(')', " ) ");
        let words: Vec<_> = spaced.split_whitespace().collect();
        let mut parser = Parser { words: &words, searches, values: &mut values, depth: 0 };
        conditions.push(parser.whole().map_err(|cause| Fault { place: written.place, cause })?);
    }
    match conditions.is_empty() {
        true => fault(node.place, "the condition is empty"),
        false => Ok(Detection::Any(conditions)),
    }
}

type Parsed = Result<Detection, String>;

struct Parser<'a> {
    words: &'a [&'a str],
    searches: &'a [(&'a str, Detection)],
    values: &'a mut usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn whole(&mut self) -> Parsed {
        if self.words.iter().any(|word| word.contains('|')) {
            return Err("aggregations after `|` are obsolete: write a correlation".into());
        }
        let whole = self.any()?;
        match self.words.first() {
            Some(word) => Err(format!("the condition needs `and` or `or` before `{word}`")),
            None => Ok(whole),
        }
    }

    /// `a or b`
    fn any(&mut self) -> Parsed {
        self.joined("or", Self::all).map(Detection::Any)
    }

    /// `a and b`
    fn all(&mut self) -> Parsed {
        self.joined("and", Self::operand).map(Detection::All)
    }

    fn joined(
        &mut self,
        operator: &str,
        operand: fn(&mut Self) -> Parsed,
    ) -> Result<Vec<Detection>, String> {
        let mut operands = vec![operand(self)?];
        while self.eat(operator) {
            operands.push(operand(self)?);
        }
        Ok(operands)
    }

    /// `not a`, `(a)`, `1 of a*`, `all of them`, `a`
    fn operand(&mut self) -> Parsed {
        if self.eat("not") {
            return self.nested(Self::operand).map(Detection::negated);
        }
        if self.eat("(") {
            let inner = self.nested(Self::any)?;
            return self
                .eat(")")
                .then_some(inner)
                .ok_or_else(|| "the condition lacks a `)`".into());
        }
        let word = self.take()?;
        if !self.eat("of") {
            return self.searches(word, |name| name == word).map(Detection::All);
        }
        let join = match word.to_ascii_lowercase().as_str() {
            "1" | "any" => Detection::Any,
            "all" => Detection::All,
            _ => return Err(format!("`{word} of` is neither `1 of` nor `all of`")),
        };
        let written = self.take()?;
        let pattern = if written == "them" { "*" } else { written };
        let is_hidden = |name: &str| name.starts_with('_') && !pattern.starts_with('_');
        self.searches(written, |name| fits(name, pattern) && !is_hidden(name)).map(join)
    }

    fn searches(
        &mut self,
        written: &str,
        is_meant: impl Fn(&str) -> bool,
    ) -> Result<Vec<Detection>, String> {
        let meant = || self.searches.iter().filter(|it| is_meant(it.0)).map(|it| &it.1);
        *self.values += meant().map(Detection::values).sum::<usize>();
        match meant().next() {
            None => Err(format!("the condition names `{written}`, but there is no such search")),
            Some(_) if *self.values > MAX_VALUES => Err(too_many_values()),
            Some(_) => Ok(meant().cloned().collect()),
        }
    }

    fn nested(&mut self, inner: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_NESTING {
            return Err(format!("the condition is nested more than {MAX_NESTING} levels deep"));
        }
        self.depth += 1;
        let parsed = inner(self);
        self.depth -= 1;
        parsed
    }

    fn take(&mut self) -> Result<&'a str, String> {
        self.words.split_off_first().copied().ok_or_else(|| "the condition ends too soon".into())
    }

    fn eat(&mut self, word: &str) -> bool {
        self.words.first().is_some_and(|next| next.eq_ignore_ascii_case(word))
            && self.words.split_off_first().is_some()
    }
}

/// In `pattern`, `*` is any text.
fn fits(name: &str, pattern: &str) -> bool {
    let mut pieces = pattern.split('*');
    let rest = name.strip_prefix(pieces.next().unwrap_or_default());
    let Some(last) = pieces.next_back() else { return rest == Some("") };
    let middle = rest.and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|it| pieces.try_fold(it, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}
