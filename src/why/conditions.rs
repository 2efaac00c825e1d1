//! Attempts that failed conditions, with the values that failed.

use super::blocking::blocking_below;
use super::probe::{Probe, holds, is_negated, list_of};
use super::report::{Cause, Reason, excerpt};
use super::sample::Found;
use super::search::{Miss, Search};
use crate::event::{Spelled, Value};
use crate::language::{Element, Expr, ExprKind, Owner, Pattern, Repeat, VariableId};

/// The parts of a branch that are probed.
const PARTS: usize = 32;

const OPERANDS: usize = 6;

/// A part that a probe leaves out, and selects instead.
struct Watched<'a> {
    part: &'a Expr,
    is_test: bool,
    /// The repeated variable whose elements it goes through.
    each: Option<VariableId>,
    operands: Vec<&'a Expr>,
    /// The part, and then each operand.
    texts: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn failed_one_condition(&mut self, probe: &Probe) {
        for part in positive_parts(probe) {
            self.failed(probe, &[part]);
        }
    }

    /// Relaxes all conditions at once, for a branch in which no single change gives a match.
    pub fn failed_several_conditions(&mut self, probe: &Probe) {
        let parts = positive_parts(probe);
        let tests: Vec<_> =
            parts.iter().copied().filter(|(_, owner)| *owner == Owner::Match).collect();
        let unblocked = blocking_below(probe, 0);
        if !self.failed(&unblocked, &tests) && parts.len() > tests.len() {
            self.failed(&unblocked, &parts);
        }
    }

    fn failed(&mut self, probe: &Probe, parts: &[(usize, Owner)]) -> bool {
        if parts.is_empty() {
            return false;
        }
        let pattern = self.pattern;
        let watched: Vec<_> =
            parts.iter().map(|(part, owner)| Watched::new(pattern, *part, *owner)).collect();
        let shown: Vec<_> = watched.iter().flat_map(|it| it.shown(pattern)).collect();
        let relaxed = probe.clone().without_parts(|part, _| parts.iter().any(|it| it.0 == part));
        let miss = |found: Found| {
            let mut values = found.shown.iter();
            let failures = watched.iter().filter_map(|watched| {
                let own: Vec<_> = values.by_ref().take(watched.texts.len()).collect();
                self.failure(watched, &own, &found)
            });
            let (reasons, distances): (Vec<_>, Vec<_>) = failures.unzip();
            (!reasons.is_empty()).then(|| Miss { found, reasons, distance: distances.iter().sum() })
        };
        let misses = self.attempts(&relaxed, &shown).into_iter().filter_map(miss).collect();
        self.offer_unmatched(misses)
    }

    /// `values` are whether the part held, and then its operands.
    fn failure(
        &self,
        watched: &Watched,
        values: &[&Value],
        found: &Found,
    ) -> Option<(Reason, f64)> {
        let fails = |held: &Value| *held != Value::Bool(true);
        let (held, operands) = values.split_first()?;
        // Lists that use `A[i-1]` start at the second element, so places count from the end.
        let (from_end, failures) = match (watched.each, held) {
            (Some(_), Value::List(held)) => (
                held.len() - held.iter().position(fails)?,
                held.iter().filter(|it| fails(it)).count(),
            ),
            (None, held) if fails(held) => (0, 1),
            _ => return None,
        };
        let value = |(operand, value): (&&Expr, &&Value)| match value {
            Value::List(items) if elements_of(operand, self.pattern).is_some() => items
                .len()
                .checked_sub(from_end)
                .and_then(|at| items.get(at))
                .cloned()
                .unwrap_or_default(),
            _ => (*value).clone(),
        };
        let values: Vec<_> = watched.operands.iter().zip(operands).map(value).collect();
        let mut message = format!("`{}` failed", watched.texts[0]);
        if let Some(number) =
            watched.each.and_then(|each| found.events[each].iter().nth_back(from_end - 1))
        {
            message += &format!(" for {}", self.event(*number, found));
        }
        let mut separator = ":";
        for ((operand, text), value) in
            watched.operands.iter().zip(&watched.texts[1..]).zip(&values)
        {
            if !matches!(operand.kind, ExprKind::Literal(_)) {
                message += &format!("{separator} {text} is {}", spelled(value));
                separator = ",";
            }
        }
        // A failed condition between events ranks closer than a failed filter on one event, which
        // may only mean that the event is of another kind.
        let weight = if watched.is_test { 0.3 } else { 0.9 };
        let distance = (0.1 + weight * gap(&values)) * failures as f64;
        Some((Cause::Condition.because(message), distance))
    }
}

impl<'a> Watched<'a> {
    fn new(pattern: &'a Pattern, part: usize, owner: Owner) -> Self {
        let part = &pattern.parts[part];
        let mut operands = Vec::new();
        add_operands(part, &mut operands);
        let mut texts = vec![part.show(pattern)];
        operands.retain(|operand| {
            let text = operand.show(pattern);
            let is_wanted = texts.len() <= OPERANDS && !texts[1..].contains(&text);
            texts.extend(is_wanted.then_some(text));
            is_wanted
        });
        Self {
            part,
            is_test: owner == Owner::Match,
            each: elements_of(part, pattern),
            operands,
            texts,
        }
    }

    fn shown(&self, pattern: &Pattern) -> Vec<Expr> {
        let values = [holds(self.part)].into_iter().chain(self.operands.iter().copied().cloned());
        let listed = |value: Expr| match elements_of(&value, pattern) {
            Some(variable) => list_of(variable, value),
            None => value,
        };
        values.map(listed).collect()
    }
}

/// The parts that don't belong to a negation.
fn positive_parts(probe: &Probe) -> Vec<(usize, Owner)> {
    let negated: Vec<_> =
        probe.branch().members.iter().filter(|member| is_negated(member)).collect();
    let is_positive =
        |owner| negated.iter().all(|member| owner != Owner::Variable(member.variable));
    probe
        .branch()
        .parts
        .iter()
        .copied()
        .filter(|(_, owner)| is_positive(*owner))
        .take(PARTS)
        .collect()
}

/// The values that a condition tests.
fn add_operands<'a>(condition: &'a Expr, operands: &mut Vec<&'a Expr>) {
    match &condition.kind {
        ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Not(_) => {
            condition.children().for_each(|child| add_operands(child, operands));
        }
        ExprKind::In(value, _) => operands.push(value),
        ExprKind::Quantified(each) => operands.push(&each.list),
        ExprKind::Compare(..) | ExprKind::Between(_) | ExprKind::Same(..) | ExprKind::Call(..) => {
            operands.extend(condition.children());
        }
        _ => operands.push(condition),
    }
}

fn elements_of(expr: &Expr, pattern: &Pattern) -> Option<VariableId> {
    let (variable, element) = match &expr.kind {
        ExprKind::Aggregate(_) => return None,
        ExprKind::Of { variable, element, .. } => (*variable, *element),
        ExprKind::Rolling(rolling) => (rolling.aggregate.variable, rolling.element),
        _ => return expr.children().find_map(|child| elements_of(child, pattern)),
    };
    let is_repeated = pattern.variables[variable].repeat != Repeat::Once;
    (is_repeated && !matches!(element, Element::Nth(_))).then_some(variable)
}

fn spelled(value: &Value) -> String {
    match value {
        Value::Null => "null or missing".into(),
        Value::Str(_) => format!("the text {}", excerpt(value)),
        Value::Duration(length) => Spelled(*length).to_string(),
        _ => excerpt(value),
    }
}

/// How far the first value is from the nearest other, from 0 to 1.
fn gap(values: &[Value]) -> f64 {
    const LONGEST_COMPARED: usize = 100;
    let number = |value: &Value| match value {
        Value::Duration(length) => Some(*length as f64),
        Value::Str(text) => text.parse().ok().filter(|it: &f64| it.is_finite()),
        other => other.as_f64(),
    };
    let between = |a: &Value, b: &Value| match (number(a), number(b), a.as_str(), b.as_str()) {
        (Some(a), Some(b), ..) => (a - b).abs() / a.abs().max(b.abs()).max(f64::MIN_POSITIVE),
        (.., Some(a), Some(b)) if a != b && a.len().max(b.len()) <= LONGEST_COMPARED => {
            1.0 - strsim::normalized_levenshtein(&a.to_lowercase(), &b.to_lowercase())
        }
        _ => 1.0,
    };
    let Some((first, others)) = values.split_first() else { return 1.0 };
    others.iter().map(|other| between(first, other)).fold(1.0, f64::min)
}
