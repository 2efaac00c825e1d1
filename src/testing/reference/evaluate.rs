//! The value of an expression over a binding. None stands for *absent*.

use std::cmp::Ordering;

use super::branch::Part;
use super::datum::{Datum, Event};
use super::exact::Exact;
use super::model::{Expr, Fold, Function, Index, LIMITS, Mention, Pattern, Rolling};

/// The events of each variable; None for a variable of another branch.
pub type Binding<'a> = Vec<Option<Vec<&'a Event>>>;

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub pattern: &'a Pattern,
    pub key: &'a [Datum],
    /// For each variable, all events of its stream and this key, in processing order.
    pub history: &'a [Vec<&'a Event>],
    /// The start and end of a tumbling or sliding window.
    pub window: Option<(i64, i64)>,
}

impl Scope<'_> {
    pub fn holds(&self, part: &Part, binding: &Binding) -> bool {
        let holds_at = |element| self.passes(part.expr, binding, element);
        match part.elements.first() {
            Some(&variable) => {
                let count = binding[variable].as_ref().map_or(0, Vec::len);
                (usize::from(part.looks_back)..count).all(|at| holds_at(Some((variable, at))))
            }
            None => holds_at(None),
        }
    }

    pub fn passes(&self, expr: &Expr, binding: &Binding, element: Option<(usize, usize)>) -> bool {
        matches!(self.value(expr, binding, element), None | Some(Datum::Bool(true)))
    }

    /// `element` is the repeated variable in turn, and the place that `[i]` stands for.
    pub fn value(
        &self,
        expr: &Expr,
        binding: &Binding,
        element: Option<(usize, usize)>,
    ) -> Option<Datum> {
        let event = |variable: usize, index: Index| {
            let current = element.filter(|(it, _)| *it == variable).map_or(0, |(_, at)| at);
            let events = binding[variable].as_ref()?;
            Some(events.get(match index {
                Index::None | Index::Current => current,
                Index::Previous => current - 1,
                Index::At(place) => place - 1,
            }))
        };
        let value = |expr| self.value(expr, binding, element);
        Some(match expr {
            Expr::Literal(literal) => literal.clone(),
            Expr::Field(variable, index, field) => {
                event(*variable, *index)?.map_or(Datum::Null, |it| it.record.field(field))
            }
            Expr::Time(variable, index) => {
                event(*variable, *index)?.map_or(Datum::Null, |it| Datum::Time(it.time))
            }
            Expr::Whole(variable) => self.whole(*variable, binding[*variable].as_ref()?),
            Expr::Key(name) => {
                let place = self.pattern.partition.iter().position(|part| part.name == *name);
                self.key[place.expect("the key exists")].clone()
            }
            Expr::Duration => {
                let times = || binding.iter().flatten().flatten().map(|event| event.time);
                Datum::Span(times().max()? - times().min()?)
            }
            Expr::WindowStart => Datum::Time(self.window?.0),
            Expr::WindowEnd => Datum::Time(self.window?.1),
            Expr::Binary(operator, left, right) => binary(operator, value(left), value(right))?,
            Expr::Call(function, operands) => {
                call(*function, operands.iter().map(value).collect())?
            }
            Expr::Aggregate(kind, variable, argument) => {
                let count = binding[*variable].as_ref()?.len();
                let Some(argument) = argument else { return Some(Datum::Int(count as i64)) };
                let looks_back = argument.mentions().contains(&(*variable, Mention::Previous));
                let each = |at| self.value(argument, binding, Some((*variable, at)));
                fold(*kind, (usize::from(looks_back)..count).map(each).collect::<Option<_>>()?)
            }
            Expr::Rolling(rolling) => self.rolling(rolling, event(rolling.variable, Index::None)??),
        })
    }

    pub fn whole(&self, variable: usize, events: &[&Event]) -> Datum {
        match self.pattern.repeat(variable) {
            super::model::Repeat::Plain => events[0].record.clone(),
            _ => Datum::List(events.iter().map(|event| event.record.clone()).collect()),
        }
    }

    fn rolling(&self, rolling: &Rolling, current: &Event) -> Datum {
        let mut values = Vec::new();
        for &event in &self.history[rolling.variable] {
            let is_covered = event.time >= current.time - rolling.over
                && event.position <= current.position
                && !(rolling.excluding_current && event.is(current));
            let passes = |filter| self.passes(filter, &self.alone(rolling.variable, event), None);
            if is_covered && rolling.filter.as_ref().is_none_or(passes) {
                let counted = rolling.fold == Fold::Count;
                values.push(if counted { Datum::Int(1) } else { event.record.field("x") });
            }
        }
        fold(rolling.fold, values)
    }

    /// The binding of one event to one variable.
    pub fn alone<'e>(&self, variable: usize, event: &'e Event) -> Binding<'e> {
        (0..self.pattern.variables.len()).map(|at| (at == variable).then(|| vec![event])).collect()
    }
}

fn binary(operator: &str, left: Option<Datum>, right: Option<Datum>) -> Option<Datum> {
    match operator {
        "AND" | "OR" => {
            let decisive = Datum::Bool(operator == "OR");
            match (left, right) {
                (None, side) | (side, None) => side,
                (Some(a), Some(b)) if a == decisive || b == decisive => Some(decisive),
                (Some(a), Some(b)) => Some(if a == b { a } else { Datum::Null }),
            }
        }
        "IS DISTINCT FROM" => {
            let seen = |side: Option<Datum>| side.unwrap_or(Datum::Null).canonical();
            Some(Datum::Bool(seen(left) != seen(right)))
        }
        "+" | "-" | "*" | "/" | "%" => Some(arithmetic(operator, left?, right?)),
        _ => Some(left?.compare(&right?).map_or(Datum::Null, |order| {
            Datum::Bool(match operator {
                "=" => order.is_eq(),
                "!=" => order.is_ne(),
                "<" => order.is_lt(),
                "<=" => order.is_le(),
                ">" => order.is_gt(),
                _ => order.is_ge(),
            })
        })),
    }
}

/// The floats in a case are small halves, for which their arithmetic is exact.
fn arithmetic(operator: &str, left: Datum, right: Datum) -> Datum {
    let (a, b) = match (operator, &left, &right) {
        ("-", Datum::Time(a), Datum::Time(b)) => return Datum::Span(a - b),
        ("-", Datum::Time(a), Datum::Span(b)) => return Datum::Time(a - b),
        ("+", Datum::Time(a), Datum::Span(b)) => return Datum::Time(a + b),
        (_, Datum::Decimal(_), _) | (_, _, Datum::Decimal(_)) => {
            return match left.exact().zip(right.exact()).and_then(|(a, b)| a.apply(operator, &b)) {
                Some(quotient) if operator == "/" => Datum::Float(quotient.float()),
                result => result.map_or(Datum::Null, Datum::decimal),
            };
        }
        _ => match (left.number(), right.number()) {
            (Some(a), Some(b)) => (a, b),
            _ => return Datum::Null,
        },
    };
    match operator {
        "+" => Datum::Float(a + b),
        "-" => Datum::Float(a - b),
        "*" => Datum::Float(a * b),
        _ if b == 0.0 => Datum::Null,
        "/" => Datum::Float(a / b),
        _ => Datum::Float(a % b),
    }
}

fn call(function: Function, operands: Vec<Option<Datum>>) -> Option<Datum> {
    let seen = |at: usize| operands[at].clone().unwrap_or(Datum::Null);
    let first = || operands[0].clone();
    let compared = |operator, at: usize| binary(operator, first(), operands[at].clone());
    match function {
        Function::IsNull => Some(Datum::Bool(seen(0) == Datum::Null)),
        Function::IsNotNull => Some(Datum::Bool(seen(0) != Datum::Null)),
        Function::IsNotTrue => Some(Datum::Bool(seen(0) != Datum::Bool(true))),
        Function::Coalesce => {
            let mut values = (0..operands.len()).map(seen);
            Some(values.find(|value| *value != Datum::Null).unwrap_or(Datum::Null))
        }
        Function::If => operands[if first()? == Datum::Bool(true) { 1 } else { 2 }].clone(),
        _ if operands.contains(&None) => None,
        Function::Not => Some(match first()? {
            Datum::Bool(flag) => Datum::Bool(!flag),
            _ => Datum::Null,
        }),
        Function::Between => binary("AND", compared(">=", 1), compared("<=", 2)),
        Function::In => {
            (1..operands.len()).fold(None, |so_far, at| binary("OR", so_far, compared("=", at)))
        }
        Function::Decimal => Some(match first()? {
            Datum::Text(text) => Datum::Decimal(Exact::parse(&text)),
            other => other.exact().map_or(Datum::Null, Datum::decimal),
        }),
        Function::Abs if let Datum::Decimal(number) = first()? => {
            Some(Datum::Decimal(Exact(num_traits::abs(number.0))))
        }
        Function::Abs => Some(first()?.number().map_or(Datum::Null, |it| Datum::Float(it.abs()))),
        Function::Cap => {
            let key = first()?.canonical();
            let row = LIMITS.iter().find(|(known, _)| Datum::Float(*known as f64) == key);
            Some(row.map_or(Datum::Null, |(_, cap)| Datum::Int(*cap)))
        }
    }
}

fn fold(kind: Fold, values: Vec<Datum>) -> Datum {
    let present = || values.iter().filter(|value| **value != Datum::Null);
    let numbers: Vec<f64> = values.iter().filter_map(Datum::number).collect();
    let (count, sum) = (numbers.len() as f64, numbers.iter().sum::<f64>());
    let by_value = |a: &&Datum, b: &&Datum| a.compare(b).unwrap_or(Ordering::Equal);
    let exact: Vec<_> = match values.iter().any(Datum::is_decimal) {
        true => values.iter().filter_map(Datum::exact).collect(),
        false => Vec::new(),
    };
    let result = match kind {
        Fold::Count => Some(Datum::Int(present().count() as i64)),
        Fold::Distinct => {
            let all: Vec<_> = present().cloned().map(Datum::canonical).collect();
            let firsts = (0..all.len()).filter(|&at| !all[..at].contains(&all[at]));
            Some(Datum::Int(firsts.count() as i64))
        }
        Fold::Sum if !exact.is_empty() => Some(Datum::decimal(Exact::sum(&exact))),
        Fold::Avg if !exact.is_empty() => Some(Datum::Float(Exact::mean(&exact).float())),
        Fold::Stddev if exact.len() > 1 => Some(Datum::Float(Exact::deviation(&exact))),
        Fold::Sum => (count > 0.0).then_some(Datum::Float(sum)),
        Fold::Avg => (count > 0.0).then_some(Datum::Float(sum / count)),
        Fold::Min => present().min_by(by_value).cloned(),
        Fold::Max => present().max_by(by_value).cloned(),
        Fold::Stddev => (count > 1.0).then(|| {
            let squares: f64 = numbers.iter().map(|it| (it - sum / count).powi(2)).sum();
            Datum::Float((squares / (count - 1.0)).sqrt())
        }),
        Fold::First => values.first().cloned(),
        Fold::Last => values.last().cloned(),
        Fold::List => return Datum::List(values),
    };
    result.unwrap_or(Datum::Null)
}
