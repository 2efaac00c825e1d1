//! Turns the syntax tree's expressions into those of one branch: names become slots, and what
//! depends on another branch's variables is folded away.

use xxhash_rust::xxh3::xxh3_64;

use crate::catalog::TimeFormat;
use crate::event::{Column, StreamId, Value};
use crate::language::{
    self, Attribute, Element, ExprKind, Fold, Function, Pattern, VariableId, VariableSet,
};

use super::StreamPlan;
use super::expr::{Aggregate, Expr, Field, Place, Rolling};
use super::pattern::{Feed, KeyPart, Needs};
use super::print::Printer;
use super::scalar::{Call, TimeArgument};

pub struct Lowering<'a> {
    pub pattern: &'a Pattern,
    pub streams: &'a mut [StreamPlan],
    /// The stream of each of the pattern's variables.
    pub inputs: &'a [StreamId],
    /// The branch's variables, by their number in it.
    pub present: Vec<VariableId>,
    /// Those of them that the expression at hand takes for absent: the optional steps that the
    /// branch goes without.
    pub skipped: VariableSet,

    pub needs: &'a mut Needs,
    /// See [`Plan::floats_only`](super::Plan::floats_only).
    pub floats_only: bool,
}

impl Lowering<'_> {
    /// None if the variable is absent.
    pub fn number(&self, variable: VariableId) -> Option<u8> {
        if self.skipped >> variable & 1 == 1 {
            return None;
        }
        self.present.iter().position(|&present| present == variable).map(|number| number as u8)
    }

    /// The `PARTITION BY` expressions of a variable of this branch.
    pub fn key(&mut self, variable: VariableId) -> Vec<KeyPart> {
        let parts = self.pattern.variables[variable].key.iter();
        parts.map(|part| KeyPart { expr: self.expr(part), keeps_null: false }).collect()
    }

    pub fn column(&mut self, variable: VariableId, element: Element, column: Column) -> Expr {
        let Some(number) = self.number(variable) else { return Expr::Absent };
        let stream = self.inputs[variable];
        let slot = self.streams[stream.index()].projection.require(column) as u32;
        if !self.needs.columns.contains(&(stream, slot)) {
            self.needs.columns.push((stream, slot));
        }
        Expr::Field(Field { place: Place { variable: number, element }, stream, slot })
    }

    /// All events of a repeated variable, as a list.
    pub fn events(&mut self, variable: VariableId) -> Expr {
        let argument = self.column(variable, Element::Each, Column::Whole);
        let Some(variable) = self.number(variable) else { return Expr::Absent };
        let list = Aggregate {
            function: Fold::List,
            variable,
            argument,
            from_second: false,
            running: None,
        };
        Expr::Aggregate(Box::new(list))
    }

    pub fn expr(&mut self, expr: &language::Expr) -> Expr {
        let lowered = match &expr.kind {
            ExprKind::Literal(value) if self.floats_only => {
                Expr::Constant(value.without_decimals())
            }
            ExprKind::Literal(value) => Expr::Constant(value.clone()),
            ExprKind::Key(index) => Expr::Key(*index),
            ExprKind::Of { variable, element, attribute } => {
                self.of(*variable, *element, attribute)
            }
            ExprKind::Events(variable) => self.events(*variable),
            ExprKind::Duration => Expr::Duration,
            ExprKind::WindowStart => Expr::WindowStart,
            ExprKind::WindowEnd => Expr::WindowEnd,
            ExprKind::Member(object, name) => {
                Expr::Member(Box::new(self.expr(object)), name.clone())
            }
            ExprKind::Index(list, index) => Expr::Index(self.pair(list, index)),
            ExprKind::Not(inner) => Expr::Not(Box::new(self.expr(inner))),
            ExprKind::Negate(inner) => Expr::Negate(Box::new(self.expr(inner))),
            ExprKind::And(sides) => return self.connective(sides, Expr::And),
            ExprKind::Or(sides) => return self.connective(sides, Expr::Or),
            ExprKind::Compare(how, left, right) => Expr::Compare(*how, self.pair(left, right)),
            ExprKind::Arithmetic(how, left, right) => {
                Expr::Arithmetic(*how, self.pair(left, right))
            }
            ExprKind::In(value, list) => Expr::In(self.all([&**value].into_iter().chain(list))),
            ExprKind::Between(operands) => {
                Expr::Between(Box::new(operands.each_ref().map(|operand| self.expr(operand))))
            }
            ExprKind::Same(left, right) => {
                return Expr::Same(Box::new([left, right].map(|side| or_null(self.expr(side)))));
            }
            ExprKind::Case(arms, otherwise) => {
                let arms = arms.iter().flat_map(|(condition, result)| [condition, result]);
                return Expr::Case(self.all(arms.chain([&**otherwise])));
            }
            ExprKind::Coalesce(choices) => {
                return Expr::Coalesce(choices.iter().map(|one| or_null(self.expr(one))).collect());
            }
            ExprKind::Call(function, arguments) => self.call(*function, arguments),
            ExprKind::Lookup(table, key) => {
                let lookup = Expr::Lookup(Box::new((table.clone(), self.expr(key))));
                match lookup.operands()[0].sole_place() {
                    Some(place) => self.derive_column(lookup, place),
                    None => lookup,
                }
            }
            ExprKind::List(items) => return list(self.values(items)),
            ExprKind::Object(names, values) => {
                return Expr::Object(Box::new((names.clone(), self.values(values))));
            }
            ExprKind::Quantified(each) => {
                let quantified =
                    Expr::Quantified(each.quantifier, self.pair(&each.list, &each.condition));
                match quantified.sole_event().filter(|_| quantified.reads_state()) {
                    Some(place) => self.derive_column(quantified, place),
                    None => quantified,
                }
            }
            ExprKind::ListItem(depth, _) => Expr::Item(*depth),
            ExprKind::Aggregate(aggregate) => match self.aggregate(aggregate, "") {
                Some(aggregate) => Expr::Aggregate(Box::new(aggregate)),
                None => Expr::Absent,
            },
            ExprKind::Rolling(rolling) => self.rolling(rolling),
        };
        fold(lowered)
    }

    fn call(&mut self, function: Function, written: &[language::Expr]) -> Expr {
        let function = match function {
            Function::Cast(to) if self.floats_only => Function::Cast(to.without_decimals()),
            other => other,
        };
        let mut arguments = self.all(written.iter());
        if matches!(function, Function::Likes(..)) && arguments[1..].iter().any(is_present) {
            // As `OR` and `AND` do, it ignores an absent pattern.
            let numbered = arguments.into_iter().enumerate();
            arguments =
                numbered.filter(|(at, it)| *at == 0 || is_present(it)).map(|it| it.1).collect();
        }
        if function == Function::DateTrunc
            && let Some((time, format)) = self.by_event_time(&written[1])
            && *format != TimeFormat::default()
        {
            arguments[1] = self.expr(&time);
        }
        if TimeArgument::concerns(function)
            && let Some((time, format)) = written.first().and_then(|it| self.by_event_time(it))
        {
            match TimeArgument::of(function, arguments.len() > 1, format) {
                TimeArgument::Field => {}
                TimeArgument::Event => arguments[0] = self.expr(&time),
                TimeArgument::Unzoned(reader) => {
                    let call = Box::new((function, Call::unzoned(function, reader)));
                    return Expr::Call(call, [arguments[0].clone(), self.expr(&time)].into());
                }
            }
        }
        let constants: Vec<_> = arguments.iter().map(constant).collect();
        Expr::Call(Box::new((function, Call::prepare(function, &constants))), arguments)
    }

    /// Of `A.t` or `LAST(A.t)`, where `t` is the time field: the same of `TIME(A)`, and how `t` is read.
    fn by_event_time(&self, expr: &language::Expr) -> Option<(language::Expr, &TimeFormat)> {
        let mut time = expr.clone();
        let field = match &mut time.kind {
            ExprKind::Aggregate(aggregate) => {
                let picks_one =
                    matches!(aggregate.function, Fold::First | Fold::Last | Fold::Min | Fold::Max);
                &mut aggregate.argument.as_mut().filter(|_| picks_one)?.kind
            }
            other => other,
        };
        let ExprKind::Of { variable, attribute, .. } = field else { return None };
        let Attribute::Field(path) = std::mem::replace(attribute, Attribute::Time) else {
            return None;
        };
        let format =
            self.streams[self.inputs[*variable].index()].definition.time.format_of(&path)?;
        Some((time, format))
    }

    fn pair(&mut self, left: &language::Expr, right: &language::Expr) -> Box<[Expr; 2]> {
        Box::new([self.expr(left), self.expr(right)])
    }

    fn all<'e>(&mut self, exprs: impl Iterator<Item = &'e language::Expr>) -> Box<[Expr]> {
        exprs.map(|expr| self.expr(expr)).collect()
    }

    /// The items of a list or an object, where an absent one is null.
    fn values(&mut self, written: &[language::Expr]) -> Box<[Expr]> {
        written.iter().map(|value| or_null(self.expr(value))).collect()
    }

    fn connective(&mut self, sides: &[language::Expr], join: fn(Box<[Expr]>) -> Expr) -> Expr {
        let sides = sides.iter().map(|side| self.expr(side));
        let present: Box<[Expr]> = sides.filter(|side| !matches!(side, Expr::Absent)).collect();
        if present.is_empty() { Expr::Absent } else { join(present) }
    }

    fn of(&mut self, variable: VariableId, element: Element, attribute: &Attribute) -> Expr {
        let Some(number) = self.number(variable) else { return Expr::Absent };
        let place = Place { variable: number, element };
        let column = match attribute {
            Attribute::Time => return Expr::Time(place),
            Attribute::Partition => return Expr::Partition(place),
            Attribute::Offset => return Expr::Offset(place),
            Attribute::Topic => {
                let stream = &self.streams[self.inputs[variable].index()].definition;
                return Expr::Constant(Value::text(
                    stream.topic.as_ref().unwrap_or(&stream.name).clone(),
                ));
            }
            Attribute::Field(path) if path.is_empty() => Column::Whole,
            Attribute::Field(path) => Column::Field(path.clone()),
            Attribute::RecordKey => Column::RecordKey,
            Attribute::Header(name) => Column::Header(name.clone()),
        };
        self.column(variable, element, column)
    }

    /// A lookup by one event's fields is made once, when the event is read, and stays with it:
    /// later changes to the table, and restores, then leave the event as it was.
    fn derive_column(&mut self, lookup: Expr, place: Place) -> Expr {
        let text = Printer::stored(self.streams).show(&lookup);
        let variable = self.present[usize::from(place.variable)];
        let column = self.column(variable, place.element, Column::Derived(text.into()));
        if let Expr::Field(field) = &column {
            self.needs.lookups.push((*field, lookup));
        }
        column
    }

    /// `salt` tells apart totals that slide over different ranges.
    fn aggregate(&mut self, aggregate: &language::Aggregate, salt: &str) -> Option<Aggregate> {
        let variable = self.number(aggregate.variable)?;
        let argument = match &aggregate.argument {
            Some(argument) => self.expr(argument),
            None => Expr::Constant(Value::Bool(true)),
        };
        let reads = |wanted: fn(Element) -> bool| {
            argument.any(&|expr| expr.place().is_some_and(|place| wanted(place.element)))
        };
        let from_second = reads(|element| element == Element::Previous);
        let own = argument.variables() & !(1 << variable) == 0
            && !argument.reads_state()
            && !reads(|element| matches!(element, Element::Nth(_)));
        let function = aggregate.function;
        let running = own.then(|| {
            let name = &self.pattern.variables[aggregate.variable].name;
            let names = vec![name.clone(); self.present.len()];
            let shown =
                Printer { variables: &names, ..Printer::anonymous(self.streams) }.show(&argument);
            xxh3_64(format!("{} {function:?} {salt} {shown}", self.pattern.name).as_bytes())
        });
        Some(Aggregate { function, variable, argument, from_second, running })
    }

    fn rolling(&mut self, rolling: &language::Rolling) -> Expr {
        let variable = rolling.aggregate.variable;
        let &language::Rolling { reach, step, last, excluding_current, .. } = rolling;
        let salt = &format!("{:?}", (reach, step, last, excluding_current));
        let Some(aggregate) = self.aggregate(&rolling.aggregate, salt) else { return Expr::Absent };
        let mut history = Feed::new(self.inputs[variable], self.key(variable));
        history.history = Some(rolling.history());
        match rolling.filter.as_ref().map(|filter| self.expr(filter)) {
            Some(filter) if filter.reads_state() => history.gate.push(filter),
            filter => history.filter.extend(filter),
        }
        self.needs.feeds.push(history);
        self.needs.histories.push((aggregate.variable, reach, step));
        Expr::Rolling(Box::new(Rolling {
            place: Place { variable: aggregate.variable, element: rolling.element },
            aggregate,
            feed: self.needs.feeds.len() - 1,
            reach,
            step,
            last,
            excluding_current,
        }))
    }
}

fn constant(expr: &Expr) -> Option<&Value> {
    match expr {
        Expr::Constant(value) => Some(value),
        _ => None,
    }
}

fn is_present(expr: &Expr) -> bool {
    !matches!(expr, Expr::Absent)
}

/// A list of texts and integers is made once. As a constant it is spelled in JSON, which wouldn't
/// tell other types from those.
fn list(items: Box<[Expr]>) -> Expr {
    let plain =
        |item| constant(item).filter(|it| matches!(it, Value::Str(_) | Value::Int(_))).cloned();
    let values: Option<_> = items.iter().map(plain).collect();
    match values {
        Some(values) => Expr::Constant(Value::List(values)),
        None => Expr::List(items),
    }
}

fn or_null(expr: Expr) -> Expr {
    if matches!(expr, Expr::Absent) { Expr::Constant(Value::Null) } else { expr }
}

/// Spreads absence, and does arithmetic on constants now, so that `-3` and `5 * 60` can be indexed.
fn fold(expr: Expr) -> Expr {
    use super::scalar::{arithmetic, negate};
    match (&expr, expr.operands()) {
        (_, operands) if operands.iter().any(|one| matches!(one, Expr::Absent)) => Expr::Absent,
        (Expr::Negate(_), [Expr::Constant(value)]) => Expr::Constant(negate(value)),
        (Expr::Arithmetic(how, _), [Expr::Constant(left), Expr::Constant(right)]) => {
            Expr::Constant(arithmetic(*how, left, right))
        }
        _ => expr,
    }
}
