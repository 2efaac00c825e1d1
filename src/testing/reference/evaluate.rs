//! The value of an expression over a binding. None stands for *absent*.

use std::cmp::Ordering;

use super::branch::{Branch, Part};
use super::datum::{Datum, Event};
use super::exact::Exact;
use super::functions::{berlin_day, berlin_midnight, is_like, of_text};
use super::model::{Expr, Fold, Function, Index, LIMITS, Mention, Pattern, Rolling};

/// The events of each variable; None for a variable of another branch.
pub type Binding<'a> = Vec<Option<Vec<&'a Event>>>;

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub pattern: &'a Pattern,
    pub key: &'a [Datum],
    /// For each variable, all events of its stream and this key, in processing order.
    pub history: &'a [Vec<&'a Event>],
    /// The start and end of a tumbling or sliding window, or of a session.
    pub window: Option<(i64, i64)>,
    /// The events of a session.
    pub session: Option<&'a [&'a Event]>,
    /// Those of the `ANY` and `ALL` around the expression, with the innermost last.
    pub items: &'a [(&'static str, Datum)],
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
            Expr::Item(name) => {
                self.items.iter().rfind(|it| it.0 == *name).expect("an item").1.clone()
            }
            Expr::Quantified(word, list, name, condition) => {
                let of = |item| {
                    let items = &[self.items, &[(*name, item)]].concat();
                    Scope { items, ..*self }.value(condition, binding, element)
                };
                // It is absent if the condition is, even where there is no item.
                of(Datum::Null)?;
                match value(list)? {
                    Datum::Null => Datum::Null,
                    Datum::List(items) => joined(word, items.into_iter().map(of))?,
                    lone => joined(word, [of(lone)])?,
                }
            }
        })
    }

    /// The `FOR` of a negated variable.
    pub fn reach(&self, branch: &Branch, negated: usize, binding: &Binding) -> Option<i64> {
        let bound = branch.reach(negated)?;
        match self.pattern.waits.get(&negated).and_then(|wait| self.value(wait, binding, None)) {
            Some(Datum::Span(length)) if (0..bound).contains(&length) => Some(length),
            _ => Some(bound),
        }
    }

    pub fn whole(&self, variable: usize, events: &[&Event]) -> Datum {
        match self.pattern.repeat(variable) {
            super::model::Repeat::Plain => events[0].record.clone(),
            _ => Datum::List(events.iter().map(|event| event.record.clone()).collect()),
        }
    }

    fn rolling(&self, rolling: &Rolling, current: &Event) -> Datum {
        let mut values = Vec::new();
        let step = rolling.step.unwrap_or(1);
        for &event in &self.history[rolling.variable] {
            let is_covered = event.time.div_euclid(step)
                >= (current.time - rolling.over).div_euclid(step)
                && event.position <= current.position
                && !(rolling.excluding_current && event.is(current));
            let passes = |filter| self.passes(filter, &self.alone(rolling.variable, event), None);
            if is_covered && rolling.filter.as_ref().is_none_or(passes) {
                let counted = rolling.fold == Fold::Count;
                values.push(if counted { Datum::Int(1) } else { event.record.field("x") });
            }
        }
        values.drain(..values.len().saturating_sub(rolling.last.unwrap_or(usize::MAX)));
        fold(rolling.fold, values)
    }

    /// The binding of one event to one variable.
    pub fn alone<'e>(&self, variable: usize, event: &'e Event) -> Binding<'e> {
        (0..self.pattern.variables.len()).map(|at| (at == variable).then(|| vec![event])).collect()
    }
}

/// `OR` of the sides if `word` ends in `ANY`, and otherwise `AND`.
fn joined(word: &str, sides: impl IntoIterator<Item = Option<Datum>>) -> Option<Datum> {
    let operator = if word.ends_with("ANY") { "OR" } else { "AND" };
    let nothing = Some(Datum::Bool(operator == "AND"));
    sides.into_iter().fold(nothing, |so_far, side| binary(operator, so_far, side))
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
        ("*", count, Datum::Span(b)) => {
            return count.number().map_or(Datum::Null, |it| Datum::Span(it as i64 * b));
        }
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
        Function::List => Some(Datum::List((0..operands.len()).map(seen).collect())),
        Function::Object => Some(Datum::object([("a", seen(0)), ("b", seen(1))])),
        Function::Likes(word) => {
            let fold =
                |text: &str| if word.starts_with('I') { text.to_lowercase() } else { text.into() };
            let text = first()?;
            let test = |pattern: &Datum| {
                Some(match (&text, pattern) {
                    (Datum::Text(text), Datum::Text(pattern)) => {
                        Datum::Bool(is_like(&fold(text), &fold(pattern)))
                    }
                    _ => Datum::Null,
                })
            };
            joined(word, operands[1..].iter().flatten().map(test))
        }
        _ if operands.contains(&None) => None,
        Function::At(place) => {
            let Datum::List(items) = first()? else { return Some(Datum::Null) };
            let index = if place < 0 { items.len() as i64 + place } else { place - 1 };
            Some((0..).zip(items).find(|it| it.0 == index).map_or(Datum::Null, |it| it.1))
        }
        Function::OfText(call) => Some(match first()? {
            Datum::Text(text) => of_text(call, &text),
            _ => Datum::Null,
        }),
        Function::Day => Some(match first()? {
            Datum::Time(time) => Datum::Time(berlin_midnight(berlin_day(time))),
            _ => Datum::Null,
        }),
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
        Fold::ListDistinct => {
            let all: Vec<_> = values.into_iter().map(Datum::canonical).collect();
            let firsts = (0..all.len()).filter(|&at| !all[..at].contains(&all[at]));
            return Datum::List(firsts.map(|at| all[at].clone()).collect());
        }
        Fold::Percentile(share) => (count > 0.0).then(|| {
            let mut sorted = numbers.clone();
            sorted.sort_by(f64::total_cmp);
            let rank = share * (count - 1.0);
            let [below, above] = [rank.floor(), rank.ceil()].map(|it| sorted[it as usize]);
            Datum::Float(below + (above - below) * rank.fract())
        }),
        Fold::MinBy | Fold::MaxBy => {
            let pairs = values.iter().filter_map(|pair| match pair {
                Datum::List(pair) if pair[1] != Datum::Null => Some((&pair[0], &pair[1])),
                _ => None,
            });
            let beyond = if kind == Fold::MaxBy { Ordering::Greater } else { Ordering::Less };
            let best =
                pairs.reduce(|best, it| if by_value(&it.1, &best.1) == beyond { it } else { best });
            best.map(|(value, _)| value.clone())
        }
    };
    result.unwrap_or(Datum::Null)
}
