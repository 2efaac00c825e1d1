//! The outlines of a pattern's expressions and of its matches. What is in doubt is unknown.

use super::Outline;
use crate::catalog::FieldType;
use crate::event::{Text, Value};
use crate::language::{
    Aggregate, Arithmetic, Attribute, Expr, ExprKind, Fold, Function, Item, Pattern, Repeat, Role,
    Type, VariableId, Window,
};

type Declared = [(Vec<Text>, FieldType)];

pub struct Scope<'a> {
    pub pattern: &'a Pattern,
    /// For each variable: its stream's events, and that stream's `fields`.
    pub variables: Vec<(Outline, &'a Declared)>,
}

impl Scope<'_> {
    pub fn record(&self) -> Outline {
        let Some(items) = &self.pattern.select else { return self.record_without_select() };
        // An item with a name wins over a field of `*`.
        let named = |field: &Text| {
            items.iter().find_map(|item| match item {
                Item::Named(name, expression) if name == field => Some(self.of(expression)),
                _ => None,
            })
        };
        let mut fields: Vec<(Text, Outline)> = Vec::new();
        for item in items {
            let added = match item {
                Item::Named(name, expression) => vec![(name.clone(), self.of(expression))],
                Item::Spread(variable, except) => match except
                    .iter()
                    .fold(self.field(*variable, &[]), |event, path| without(event, path))
                {
                    Outline::Object(spread) => spread
                        .into_iter()
                        .map(|(name, own)| (name.clone(), named(&name).unwrap_or(own)))
                        .collect(),
                    _ => return Outline::Unknown,
                },
            };
            fields.extend(added);
        }
        Outline::any_of(fields.into_iter().map(|field| Outline::Object(vec![field])))
    }

    fn record_without_select(&self) -> Outline {
        let pattern = self.pattern;
        let keys = pattern.keys.iter().enumerate().map(|(i, name)| (name.clone(), self.key(i)));
        let is_positive = |variable: &VariableId| {
            let mut members = pattern.branches.iter().flat_map(|branch| &branch.members);
            members.any(|m| m.variable == *variable && !matches!(m.role, Role::Negated { .. }))
        };
        let events = (0..pattern.variables.len()).filter(is_positive).map(|variable| {
            let event = match self.field(variable, &[]) {
                Outline::Unknown => Outline::Map(Box::default()),
                known => known,
            };
            let variable = &pattern.variables[variable];
            let is_one = variable.repeat == Repeat::Once;
            (variable.name.clone(), if is_one { event } else { Outline::List(event.into()) })
        });
        let mut fields = vec![
            ("pattern".into(), Outline::Text),
            ("key".into(), Outline::Object(keys.collect())),
            ("start".into(), Outline::Timestamp),
            ("end".into(), Outline::Timestamp),
        ];
        if pattern.window.is_some_and(Window::has_edges) {
            fields.extend(["window_start", "window_end"].map(|n| (n.into(), Outline::Timestamp)));
        }
        fields.push(("events".into(), Outline::Object(events.collect())));
        Outline::Object(fields)
    }

    fn key(&self, index: usize) -> Outline {
        let parts = self.pattern.variables.iter().filter_map(|variable| variable.key.get(index));
        Outline::any_of(parts.map(|part| self.of(part)))
    }

    fn field(&self, variable: VariableId, path: &[Text]) -> Outline {
        let (event, declared) = &self.variables[variable];
        let mut outline = event.at(path).unwrap_or_default();
        for (full, to) in *declared {
            if let Some(below) = full.strip_prefix(path) {
                declare(&mut outline, below, *to);
            }
        }
        outline
    }

    pub fn of(&self, expression: &Expr) -> Outline {
        use ExprKind as Is;
        match &expression.kind {
            Is::Literal(value) => Outline::of_value(value),
            Is::Key(index) => self.key(*index),
            Is::Of { variable, attribute, .. } => match attribute {
                Attribute::Field(path) => self.field(*variable, path),
                Attribute::Time => Outline::Timestamp,
                Attribute::RecordKey => Outline::Unknown,
                Attribute::Header(_) | Attribute::Topic => Outline::Text,
                Attribute::Partition | Attribute::Offset => Outline::Integer,
            },
            Is::Events(variable) => Outline::List(self.field(*variable, &[]).into()),
            Is::Duration => Outline::Duration,
            Is::WindowStart | Is::WindowEnd => Outline::Timestamp,
            Is::Member(object, name) => self.of(object).member(name).unwrap_or_default(),
            Is::List(items) => Outline::List(self.any_of(items).into()),
            Is::Object(names, values) => Outline::Object(
                names.iter().cloned().zip(values.iter().map(|it| self.of(it))).collect(),
            ),
            Is::ListItem(..) => Outline::Unknown,
            Is::Index(list, _) => match self.of(list) {
                Outline::List(item) | Outline::Map(item) => *item,
                _ => Outline::Unknown,
            },
            Is::Not(_)
            | Is::And(_)
            | Is::Or(_)
            | Is::Compare(..)
            | Is::In(..)
            | Is::Between(_)
            | Is::Quantified(_)
            | Is::Same(..) => Outline::Boolean,
            Is::Negate(operand) => self.of(operand),
            Is::Arithmetic(operator, left, right) => {
                arithmetic(*operator, &self.of(left), &self.of(right))
            }
            Is::Case(arms, otherwise) => {
                self.any_of(arms.iter().map(|(_, result)| result).chain([&**otherwise]))
            }
            Is::Coalesce(choices) | Is::Call(Function::Least | Function::Greatest, choices) => {
                self.any_of(choices)
            }
            Is::Call(function, arguments) => {
                call(*function, arguments.first().map(|first| self.of(first)).unwrap_or_default())
            }
            Is::Lookup(..) => Outline::Unknown,
            Is::Aggregate(aggregate) => self.aggregate(aggregate),
            Is::Rolling(rolling) => self.aggregate(&rolling.aggregate),
        }
    }

    fn any_of<'e>(&self, choices: impl IntoIterator<Item = &'e Expr>) -> Outline {
        let is_value = |choice: &&Expr| !matches!(choice.kind, ExprKind::Literal(Value::Null));
        Outline::any_of(choices.into_iter().filter(is_value).map(|choice| self.of(choice)))
    }

    fn aggregate(&self, aggregate: &Aggregate) -> Outline {
        let argument = aggregate.argument.as_ref().map(|it| self.of(it)).unwrap_or_default();
        match (aggregate.function, argument) {
            (Fold::Count | Fold::CountDistinct, _) => Outline::Integer,
            (Fold::List | Fold::ListDistinct, argument) => Outline::List(argument.into()),
            (Fold::MinBy | Fold::MaxBy, _) => {
                self.any_of(aggregate.argument.iter().flat_map(Expr::children).take(1))
            }
            (Fold::Avg | Fold::Stddev | Fold::Percentile(_), Outline::Integer) => Outline::Float,
            (Fold::Stddev, Outline::Duration) => Outline::Unknown,
            (_, argument) => argument,
        }
    }
}

/// As [`Value::without`].
fn without(outline: Outline, path: &[Text]) -> Outline {
    match (outline, path) {
        (Outline::List(item), _) => Outline::List(without(*item, path).into()),
        (Outline::Object(fields), [first, rest @ ..]) => {
            let kept = fields.into_iter().filter(|(name, _)| *name != path.join("."));
            Outline::Object(
                kept.map(
                    |(name, own)| {
                        if name == first { (name, without(own, rest)) } else { (name, own) }
                    },
                )
                .collect(),
            )
        }
        (other, _) => other,
    }
}

/// Gives the field at `path` its declared type.
fn declare(outline: &mut Outline, path: &[Text], to: FieldType) {
    match (path.split_first(), outline) {
        (None, Outline::List(item)) => declare(item, path, to),
        (None, outline) => *outline = Outline::declared(to),
        (Some((name, rest)), Outline::Object(fields)) => {
            fields
                .iter_mut()
                .filter(|it| it.0 == *name)
                .for_each(|it| declare(&mut it.1, rest, to));
        }
        (Some(_), Outline::Map(item)) => **item = Outline::Unknown,
        (Some(_), _) => {}
    }
}

fn arithmetic(operator: Arithmetic, left: &Outline, right: &Outline) -> Outline {
    use Arithmetic::{Add, Divide, Subtract};
    use Outline::{Duration, Float, Integer, Timestamp, Unknown};
    match (left, operator, right) {
        (Integer, _, Integer) if operator != Divide => Integer,
        (Integer | Float, _, Integer | Float) => Float,
        (Timestamp, Subtract, Timestamp) | (Duration, Add | Subtract, Duration) => Duration,
        (Timestamp, Add | Subtract, Duration) | (Duration, Add, Timestamp) => Timestamp,
        _ => Unknown,
    }
}

fn call(function: Function, first: Outline) -> Outline {
    use Function as F;
    match function {
        F::Abs | F::Round | F::Floor | F::Ceil | F::Least | F::Greatest | F::NullIf => first,
        F::Tail if matches!(first, Outline::List(_)) => first,
        F::Tail => Outline::List(first.into()),
        F::Leaves => Outline::List(Outline::Unknown.into()),
        F::Split => Outline::List(Outline::Text.into()),
        F::ParseJson => Outline::Unknown,
        F::Sqrt
        | F::Pow
        | F::Ln
        | F::DistanceKm
        | F::Seconds
        | F::Cast(Type::Float | Type::Decimal(_)) => Outline::Float,
        F::Length | F::Hour | F::Weekday | F::DatePart | F::Cast(Type::Integer) => Outline::Integer,
        F::Lower
        | F::Upper
        | F::Concat
        | F::Substring
        | F::SplitPart
        | F::RegexpExtract
        | F::Trim
        | F::Replace
        | F::Sha256
        | F::Cast(Type::String) => Outline::Text,
        F::Contains
        | F::StartsWith
        | F::EndsWith
        | F::Matches
        | F::InCidr
        | F::HasField
        | F::Like
        | F::Ilike
        | F::Likes(..)
        | F::Cast(Type::Boolean) => Outline::Boolean,
        F::DateTrunc | F::Cast(Type::Timestamp) => Outline::Timestamp,
        F::Cast(Type::Duration) => Outline::Duration,
    }
}
