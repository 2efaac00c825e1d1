//! Restates conditions in *terms*: that a subject holds one of some literals.

use ahash::AHashMap;

use super::needle::Needle;
use crate::event::Value;
use crate::language::{Comparison, Function, Quantifier, Type};
use crate::plan::expr::Expr;

/// True just when its condition is true.
#[derive(Debug)]
pub enum Formula {
    Term {
        term: u32,
        subject: u32,
    },
    All(Box<[Formula]>),
    Any(Box<[Formula]>),
    Not(Box<Formula>),
    /// What the literals don't decide, with whether it reads the whole event.
    Rest(Box<Expr>, bool),
    /// Only the condition itself can tell.
    Unknown,
}

/// The texts of an event that a test looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    pub slot: usize,
    pub reach: Reach,
    /// Whether other values are cast to text.
    pub is_cast: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    Itself,
    Items,
    Leaves,
}

/// One way in which a test can be true.
struct Way {
    subject: Subject,
    needle: Needle,
    /// Whether the needle is all that it takes.
    is_exact: bool,
}

/// Numbers things as they first come.
pub struct Numbered<T> {
    pub items: Vec<T>,
    numbers: AHashMap<T, u32>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: AHashMap::new() }
    }
}

impl<T: Clone + Eq + std::hash::Hash> Numbered<T> {
    fn number(&mut self, item: T) -> u32 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}

/// What the formulas of one stream are made of.
#[derive(Default)]
pub struct Vocabulary {
    /// The slot of the whole event.
    pub whole: Option<usize>,
    pub subjects: Numbered<Subject>,
    /// Each with its subject.
    pub literals: Numbered<(u32, Vec<u8>)>,
    /// The literals of each, which have one subject.
    pub terms: Numbered<Vec<u32>>,
    /// For each literal, how many tests have it.
    pub uses: Vec<u32>,
}

/// Whether the index of text has anything to find in it.
pub fn tests_text(condition: &Expr) -> bool {
    use Function::{Contains, EndsWith, Ilike, Like, Likes, Matches, StartsWith};
    condition.any(&|expr| {
        matches!(expr, Expr::Call(call, _)
            if matches!(call.0, Like | Ilike | Likes(..) | Contains | StartsWith | EndsWith | Matches))
    })
}

impl Vocabulary {
    pub fn restate(&mut self, conditions: &[Expr]) -> Formula {
        let restate =
            |it: &Expr| if it.may_be_absent() { Formula::Unknown } else { self.truth(it) };
        joined(true, conditions.iter().map(restate).collect())
    }

    fn truth(&mut self, expr: &Expr) -> Formula {
        match expr {
            Expr::And(parts) | Expr::Or(parts) => joined(
                matches!(expr, Expr::And(_)),
                parts.iter().map(|it| self.truth(it)).collect(),
            ),
            Expr::Not(inner) if let Some(tested) = tested_for_truth(inner) => {
                Formula::Not(Box::new(self.truth(tested)))
            }
            _ if let Some(tested) = tested_for_truth(expr) => self.truth(tested),
            _ => self.test(expr),
        }
    }

    fn test(&mut self, expr: &Expr) -> Formula {
        let whole = self.whole;
        let is_whole = |it: &Expr| matches!(it, Expr::Field(it) if Some(it.slot as usize) == whole);
        let rest = || Formula::Rest(Box::new(expr.clone()), expr.any(&is_whole));
        let Some(ways) = ways(expr, None) else { return rest() };
        let (exact, others): (Vec<_>, Vec<_>) = ways.into_iter().partition(|way| way.is_exact);
        let mut choices = self.choices(exact);
        if !others.is_empty() {
            choices.push(joined(true, vec![joined(false, self.choices(others)), rest()]));
        }
        joined(false, choices)
    }

    fn choices(&mut self, ways: Vec<Way>) -> Vec<Formula> {
        let choice = |ways: &[Way]| {
            let subject = self.subjects.number(ways[0].subject);
            self.any(subject, ways.iter().map(|way| &way.needle))
        };
        ways.chunk_by(|a, b| a.subject == b.subject).map(choice).collect()
    }

    fn any<'n>(&mut self, subject: u32, needles: impl Iterator<Item = &'n Needle>) -> Formula {
        let (mut literals, mut choices) = (Vec::new(), Vec::new());
        let mut needles: Vec<_> = needles.collect();
        while let Some(needle) = needles.pop() {
            match needle {
                Needle::Literal(bytes) => {
                    literals.push(self.literals.number((subject, bytes.clone())))
                }
                Needle::Any(more) => needles.extend(more),
                Needle::All(parts) => {
                    let parts = parts.iter().map(|part| self.any(subject, std::iter::once(part)));
                    choices.push(joined(true, parts.collect()));
                }
            }
        }
        literals.sort_unstable();
        literals.dedup();
        self.uses.resize(self.literals.items.len(), 0);
        literals.iter().for_each(|&literal| self.uses[literal as usize] += 1);
        if !literals.is_empty() {
            choices.insert(0, Formula::Term { term: self.terms.number(literals), subject });
        }
        joined(false, choices)
    }
}

/// Flat, and with what is dear to evaluate at the end.
fn joined(by_and: bool, parts: Vec<Formula>) -> Formula {
    let mut flat = Vec::with_capacity(parts.len());
    for part in parts {
        match (part, by_and) {
            (Formula::All(inner), true) | (Formula::Any(inner), false) => flat.extend(inner),
            (other, _) => flat.push(other),
        }
    }
    flat.sort_by_cached_key(Formula::has_rest);
    match (<[_; 1]>::try_from(flat), by_and) {
        (Ok([only]), _) => only,
        (Err(parts), true) => Formula::All(parts.into()),
        (Err(parts), false) => Formula::Any(parts.into()),
    }
}

impl Formula {
    fn has_rest(&self) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::has_rest),
            Self::Not(inner) => inner.has_rest(),
            other => matches!(other, Self::Rest(..)),
        }
    }
}

/// The `x` of `x IS TRUE`.
fn tested_for_truth(expr: &Expr) -> Option<&Expr> {
    match (expr, expr.operands()) {
        (Expr::Same(_), [tested, Expr::Constant(Value::Bool(true))]) => Some(tested),
        _ => None,
    }
}

/// All the ways in which a test can be true. `item` is what the enclosing `ANY` goes through.
fn ways(expr: &Expr, item: Option<(usize, Reach)>) -> Option<Vec<Way>> {
    let (text, arguments) = expr.operands().split_first()?;
    let constants = || arguments.iter().map(constant_text).collect::<Option<Vec<_>>>();
    let each = |needle: &dyn Fn(&str) -> Option<(Needle, bool)>| {
        constants()?.into_iter().map(needle).collect::<Option<Vec<_>>>()
    };
    let plain = |at_start, at_end| each(&|it| Some((Needle::of_text(it, at_start, at_end), false)));
    let like = |ignores_case: bool| {
        each(&|it| Some(Needle::of_like(it)).map(|(it, is_exact)| (it, is_exact && ignores_case)))
    };
    let needles = match expr {
        Expr::Or(parts) => {
            let each = parts.iter().map(|part| ways(part, item)).collect::<Option<Vec<_>>>()?;
            return Some(each.into_iter().flatten().collect());
        }
        Expr::And(parts) => {
            let ways = parts.iter().find_map(|part| ways(part, item))?;
            return Some(ways.into_iter().map(|way| Way { is_exact: false, ..way }).collect());
        }
        Expr::Quantified(Quantifier::Any, operands) if item.is_none() => {
            return ways(&operands[1], Some(list(text)?));
        }
        Expr::Compare(Comparison::Equal, _) | Expr::In(_) => plain(true, true)?,
        Expr::Call(call, _) => match call.0 {
            Function::Like => like(false)?,
            Function::Ilike => like(true)?,
            Function::Likes(Quantifier::Any, ignores_case) => like(ignores_case)?,
            Function::Likes(Quantifier::All, _) => {
                vec![(Needle::all(like(false)?.into_iter().map(|it| it.0).collect())?, false)]
            }
            Function::Contains => plain(false, false)?,
            Function::StartsWith => plain(true, false)?,
            Function::EndsWith => plain(false, true)?,
            Function::Matches => each(&|source| Some((Needle::of_regex(source)?, false)))?,
            _ => return None,
        },
        _ => return None,
    };
    let lowered = argument_of(text, Function::Lower);
    let cast = argument_of(lowered.unwrap_or(text), Function::Cast(Type::String));
    let (slot, reach) = match (cast.or(lowered).unwrap_or(text), item) {
        (Expr::Field(field), None) => (field.slot as usize, Reach::Itself),
        (Expr::Item(_), Some(item)) => item,
        _ => return None,
    };
    // `LOWER` makes two characters of `İ`, where folding makes one.
    if lowered.is_some() && !needles.iter().all(|(needle, _)| needle.is_ascii()) {
        return None;
    }
    let subject = Subject { slot, reach, is_cast: cast.is_some() };
    let way = |(needle, is_exact)| Way { subject, needle, is_exact: is_exact && lowered.is_none() };
    Some(needles.into_iter().map(way).collect())
}

fn list(expr: &Expr) -> Option<(usize, Reach)> {
    match (expr, argument_of(expr, Function::Leaves)) {
        (Expr::Field(field), _) => Some((field.slot as usize, Reach::Items)),
        (_, Some(Expr::Field(field))) => Some((field.slot as usize, Reach::Leaves)),
        _ => None,
    }
}

fn argument_of(expr: &Expr, function: Function) -> Option<&Expr> {
    match expr {
        Expr::Call(call, arguments) if call.0 == function => arguments.first(),
        _ => None,
    }
}

fn constant_text(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Constant(value) => value.as_str(),
        _ => None,
    }
}
