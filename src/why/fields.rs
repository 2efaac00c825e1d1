//! The fields that a pattern names, against those that events have: misspelt ones, and ones of
//! another type than they are used as.

use std::collections::BTreeMap;

use super::report::{Cause, Reason, excerpt};
use crate::catalog::null_advice;
use crate::engine::{Mismatch, reveal};
use crate::event::{Kind, MismatchKind, Paths, Text, Value};
use crate::language::*;

/// A stream and a path in its events.
type Place = (Text, Vec<Text>);

#[derive(Default)]
pub struct Fields {
    fields: BTreeMap<Place, Field>,
    /// Pairs of fields that are compared, and whether by size.
    compared: Vec<(Place, Place, bool)>,
    /// By stream, the paths of the events that lacked a field that none had had.
    paths: BTreeMap<Text, Paths>,
}

#[derive(Default)]
struct Field {
    /// The first value of each kind.
    examples: BTreeMap<Kind, Value>,
    used_as: Option<Kind>,
    is_missed: bool,
}

impl Fields {
    pub fn of(pattern: &Pattern) -> Self {
        let mut fields = Self::default();
        for expr in pattern.expressions() {
            expr.walk(&mut |inner| fields.note(inner, pattern));
        }
        // One key of two streams must be of one kind, as if it were compared.
        for pair in pattern.variables.windows(2) {
            for (left, right) in pair[0].key.iter().zip(&pair[1].key) {
                fields.compare(left, right, false, pattern);
            }
        }
        fields
    }

    fn note(&mut self, expr: &Expr, pattern: &Pattern) {
        if let Some(place) = place_of(expr, pattern) {
            self.fields.entry(place).or_default();
        }
        match &expr.kind {
            ExprKind::Compare(how, left, right) => {
                let by_size = !matches!(how, Comparison::Equal | Comparison::NotEqual);
                self.compare(left, right, by_size, pattern);
            }
            ExprKind::In(value, choices) => {
                choices.iter().take(1).for_each(|first| self.compare(value, first, false, pattern));
            }
            ExprKind::Between(operands) => self.compare(&operands[0], &operands[1], true, pattern),
            _ if takes_numbers(expr) => {
                // An `OVER`'s filter, which comes after its argument, is no number.
                let count = if matches!(expr.kind, ExprKind::Rolling(_)) { 1 } else { usize::MAX };
                expr.children()
                    .take(count)
                    .for_each(|it| self.expect(it, Some(Kind::Number), pattern));
            }
            _ => {}
        }
    }

    fn compare(&mut self, left: &Expr, right: &Expr, by_size: bool, pattern: &Pattern) {
        self.expect(left, kind_of(right), pattern);
        self.expect(right, kind_of(left), pattern);
        if let Some((left, right)) = place_of(left, pattern).zip(place_of(right, pattern)) {
            self.compared.push((left, right, by_size));
        }
    }

    fn expect(&mut self, expr: &Expr, kind: Option<Kind>, pattern: &Pattern) {
        if let Some(place) = place_of(expr, pattern) {
            let field = self.fields.entry(place).or_default();
            field.used_as = field.used_as.or(kind);
        }
    }

    pub fn see(&mut self, stream: &Text, event: &Value) {
        let mut lacks = false;
        for ((_, path), field) in self.fields.iter_mut().filter(|((own, _), _)| own == stream) {
            match event.at(path) {
                Some(value) => {
                    field.examples.entry(value.kind()).or_insert_with(|| value.clone());
                }
                None if field.examples.is_empty() => (field.is_missed, lacks) = (true, true),
                None => {}
            }
        }
        if lacks {
            self.paths.entry(stream.clone()).or_default().add(event);
        }
    }

    /// `mismatches` is the engine's word on the pattern, which counts where these fields have none.
    pub fn findings(&self, mismatches: Vec<Mismatch>) -> Vec<Reason> {
        let (mut findings, mut told) = (Vec::new(), Vec::new());
        for (place, field) in &self.fields {
            let paths =
                self.paths.get(&place.0).filter(|_| field.is_missed && field.examples.is_empty());
            let wanted = field.used_as.or_else(|| self.kind_by_comparison(place, field));
            let finding = paths.map(|paths| unknown(place, paths));
            if let Some(finding) = finding.or_else(|| unlike(place, field, wanted?)) {
                findings.push(finding);
                told.push(place.1.join("."));
            }
        }
        let untold = mismatches.into_iter().filter(|it| {
            it.kind == MismatchKind::TableAsValue || !told.iter().any(|field| it.field == field)
        });
        findings.extend(untold.map(|it| Cause::from(it.kind).because(it.message.to_string())));
        findings
    }

    /// Text that spells a number should be one if it is compared with one, or compared by size.
    fn kind_by_comparison(&self, place: &Place, field: &Field) -> Option<Kind> {
        field.examples.get(&Kind::Text)?.as_str()?.parse::<f64>().ok()?;
        let has_numbers = |other| {
            self.fields.get(other).is_some_and(|it: &Field| it.examples.contains_key(&Kind::Number))
        };
        let mut comparisons = self.compared.iter();
        let is_number = comparisons.any(|(left, right, by_size)| {
            (left == place || right == place)
                && (*by_size || has_numbers(left) || has_numbers(right))
        });
        is_number.then_some(Kind::Number)
    }
}

fn unknown((stream, path): &Place, paths: &Paths) -> Reason {
    let written = path.join(".");
    let hint = reveal(&written, paths).map(|hint| format!("; {}", hint.text)).unwrap_or_default();
    let message = format!("{stream}: no event has a field `{written}`{hint}");
    Cause::UnknownField.because(message)
}

fn unlike((stream, path): &Place, field: &Field, wanted: Kind) -> Option<Reason> {
    let (kind, value) =
        field.examples.iter().find(|(kind, _)| ![Kind::Null, wanted].contains(kind))?;
    let declared = match wanted {
        Kind::Number if value.as_str().is_some_and(|text| text.parse::<f64>().is_ok()) => "float",
        // Sums and differences of times are as good as those of numbers.
        Kind::Number if matches!(kind, Kind::Timestamp | Kind::Duration) => return None,
        Kind::Text if matches!(kind, Kind::Number | Kind::Boolean) => "string",
        Kind::Boolean | Kind::Timestamp | Kind::Duration if *kind < Kind::List => wanted.name(),
        _ => "",
    };
    let name = path.join(".");
    let remedy = match declared {
        _ if matches!(wanted, Kind::Number | Kind::Timestamp)
            && let Some(advice) = null_advice(value) =>
        {
            format!(", but is used as a {} value; {advice}", wanted.name())
        }
        "" => format!(", but is used as a {} value", wanted.name()),
        _ => format!("; declare `fields: {{{name}: {declared}}}`"),
    };
    let message = format!("{stream}: {name} is the {} {}{remedy}", kind.name(), excerpt(value));
    Some(Cause::UnlikeTypes.because(message))
}

fn place_of(expr: &Expr, pattern: &Pattern) -> Option<Place> {
    match &expr.kind {
        ExprKind::Of { variable, attribute: Attribute::Field(path), .. } if !path.is_empty() => {
            Some((pattern.variables[*variable].stream.clone(), path.clone()))
        }
        _ => None,
    }
}

fn takes_numbers(expr: &Expr) -> bool {
    use Function::{Abs, Ceil, DistanceKm, Floor, Ln, Pow, Round, Sqrt};
    let sums = |it: &Aggregate| it.function.is_numeric();
    match &expr.kind {
        ExprKind::Arithmetic(Arithmetic::Add | Arithmetic::Subtract, left, right) => {
            [left, right].iter().all(|side| matches!(kind_of(side), None | Some(Kind::Number)))
        }
        ExprKind::Arithmetic(..) | ExprKind::Negate(_) => true,
        ExprKind::Call(Abs | Ceil | DistanceKm | Floor | Ln | Pow | Round | Sqrt, _) => true,
        ExprKind::Aggregate(aggregate) => sums(aggregate),
        ExprKind::Rolling(rolling) => sums(&rolling.aggregate),
        _ => false,
    }
}

fn kind_of(expr: &Expr) -> Option<Kind> {
    match &expr.kind {
        ExprKind::Literal(value) if !value.is_null() => Some(value.kind()),
        ExprKind::Of { attribute: Attribute::Time, .. } => Some(Kind::Timestamp),
        ExprKind::Duration => Some(Kind::Duration),
        _ => None,
    }
}
