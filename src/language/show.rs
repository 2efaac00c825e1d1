//! Expressions written back as pattern text, in one spelling that reads back the same.

use std::fmt::{self, Display, Formatter};

use super::function::Function;
use super::tree::*;
use crate::event::{Rfc3339, Spelled, Text, Value};

/// Words that mean something where a name could stand.
const AMBIGUOUS: &[&str] = &[
    "AND",
    "CASE",
    "DISTINCT",
    "DURATION",
    "FALSE",
    "FROM",
    "INTO",
    "KAFKA",
    "NOT",
    "NULL",
    "NULLOUTPUT",
    "OR",
    "PRINT",
    "SELECT",
    "TRUE",
    "WHERE",
    "WINDOW_END",
    "WINDOW_START",
];

/// `name` as pattern text that means that name wherever it stands: in backticks if need be.
pub fn quote(name: &str) -> String {
    if AMBIGUOUS.iter().any(|word| word.eq_ignore_ascii_case(name)) {
        format!("`{name}`")
    } else {
        quote_field(name)
    }
}

/// After a dot, any word is a name.
fn quote_field(name: &str) -> String {
    let plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain { name.into() } else { format!("`{}`", name.replace('`', "``")) }
}

impl Expr {
    /// The expression as pattern text.
    pub fn show(&self, pattern: &Pattern) -> String {
        let names =
            Names { variables: &pattern.variables, keys: &pattern.keys, each: Element::Each };
        names.of(self, Level::Or).to_string()
    }
}

impl Comparison {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }
}

impl Arithmetic {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }
}

impl Fold {
    pub fn name(self) -> &'static str {
        match self {
            Self::Count | Self::CountDistinct => "COUNT",
            Self::Sum => "SUM",
            Self::Avg => "AVG",
            Self::Min => "MIN",
            Self::Max => "MAX",
            Self::Stddev => "STDDEV",
            Self::First => "FIRST",
            Self::Last => "LAST",
            Self::List | Self::ListDistinct => "LIST",
            Self::Percentile(Fraction::HALF) => "MEDIAN",
            Self::Percentile(_) => "PERCENTILE",
            Self::MinBy => "MIN_BY",
            Self::MaxBy => "MAX_BY",
        }
    }

    pub fn is_distinct(self) -> bool {
        matches!(self, Self::CountDistinct | Self::ListDistinct)
    }

    /// Whether it takes only numbers and durations.
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Sum | Self::Avg | Self::Stddev | Self::Percentile(_))
    }

    /// Its call, given the text of what it aggregates.
    pub fn called_with(self, argument: impl Display) -> String {
        match self {
            Self::Percentile(fraction) if fraction != Fraction::HALF => {
                format!("PERCENTILE({argument}, {:?})", fraction.get())
            }
            _ if self.is_distinct() => format!("{}(DISTINCT {argument})", self.name()),
            _ => format!("{}({argument})", self.name()),
        }
    }
}

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Or,
    And,
    Not,
    Is,
    Comparison,
    Sum,
    Product,
    Sign,
    Atom,
}

fn level(expr: &Expr) -> Level {
    match &expr.kind {
        ExprKind::Or(_) => Level::Or,
        ExprKind::And(_) => Level::And,
        ExprKind::Not(inner) if has_negated_form(inner) => level(inner),
        ExprKind::Not(_) => Level::Not,
        ExprKind::Same(..) => Level::Is,
        ExprKind::Compare(..) => Level::Comparison,
        _ if has_negated_form(expr) => Level::Comparison,
        ExprKind::Arithmetic(Arithmetic::Add | Arithmetic::Subtract, ..) => Level::Sum,
        ExprKind::Arithmetic(..) => Level::Product,
        ExprKind::Negate(_)
        | ExprKind::Literal(
            Value::Int(_) | Value::Float(_) | Value::Decimal(_) | Value::Duration(_),
        )
        | ExprKind::Rolling(_) => Level::Sign,
        _ => Level::Atom,
    }
}

fn has_negated_form(expr: &Expr) -> bool {
    matches!(
        expr.kind,
        ExprKind::In(..)
            | ExprKind::Between(_)
            | ExprKind::Same(..)
            | ExprKind::Call(Function::Like | Function::Ilike | Function::Likes(..), _)
    )
}

#[derive(Clone, Copy)]
struct Names<'a> {
    variables: &'a [Variable],
    keys: &'a [Text],
    /// What [`Element::Each`] stands for: inside `OVER`, the event whose history it is.
    each: Element,
}

impl<'a> Names<'a> {
    /// `expr`, in parentheses if it binds more loosely than `least`.
    fn of(self, expr: &'a Expr, least: Level) -> impl Display {
        fmt::from_fn(move |f| match level(expr) < least {
            true => f.write_str("(").and(self.write(expr, f)).and(f.write_str(")")),
            false => self.write(expr, f),
        })
    }

    fn list(self, items: &'a [Expr], separator: &'a str, least: Level) -> impl Display {
        fmt::from_fn(move |f| {
            items.iter().enumerate().try_for_each(|(index, item)| {
                write!(f, "{}{}", if index == 0 { "" } else { separator }, self.of(item, least))
            })
        })
    }

    fn event(self, variable: VariableId, element: Element) -> String {
        let name = quote(self.variables.get(variable).map_or("?", |known| &known.name));
        match if element == Element::Each { self.each } else { element } {
            Element::Each => name,
            Element::Previous => format!("{name}[i-1]"),
            Element::Nth(n) => format!("{name}[{n}]"),
        }
    }

    fn write(self, expr: &'a Expr, f: &mut Formatter<'_>) -> fmt::Result {
        let any = |expr| self.of(expr, Level::Or);
        match &expr.kind {
            ExprKind::Literal(value) => literal(value, f),
            ExprKind::Key(key) => f.write_str(&quote(self.keys.get(*key).map_or("?", |k| k))),
            ExprKind::Of { variable, element, attribute } => {
                write_attribute(&self.event(*variable, *element), attribute, f)
            }
            ExprKind::Events(variable) => f.write_str(&self.event(*variable, Element::Each)),
            ExprKind::Duration => f.write_str("DURATION"),
            ExprKind::WindowStart => f.write_str("WINDOW_START"),
            ExprKind::WindowEnd => f.write_str("WINDOW_END"),
            ExprKind::Member(of, name) => {
                write!(f, "{}.{}", self.of(of, Level::Atom), quote_field(name))
            }
            ExprKind::Index(of, at) => write!(f, "{}[{}]", self.of(of, Level::Atom), any(at)),
            ExprKind::Not(inner) if has_negated_form(inner) => self.test(inner, true, f),
            ExprKind::Not(inner) => write!(f, "NOT {}", self.of(inner, Level::Not)),
            ExprKind::Negate(inner) => write!(f, "-{}", self.of(inner, Level::Atom)),
            ExprKind::And(items) => self.list(items, " AND ", Level::Not).fmt(f),
            ExprKind::Or(items) => self.list(items, " OR ", Level::And).fmt(f),
            ExprKind::Compare(how, left, right) => {
                let (left, right) = (self.of(left, Level::Sum), self.of(right, Level::Sum));
                write!(f, "{left} {} {right}", how.symbol())
            }
            ExprKind::Arithmetic(how, left, right) => {
                let own = level(expr);
                let tighter = if own == Level::Sum { Level::Product } else { Level::Sign };
                write!(f, "{} {} {}", self.of(left, own), how.symbol(), self.of(right, tighter))
            }
            ExprKind::In(..)
            | ExprKind::Between(_)
            | ExprKind::Same(..)
            | ExprKind::Call(Function::Like | Function::Ilike | Function::Likes(..), _) => {
                self.test(expr, false, f)
            }
            ExprKind::Case(arms, otherwise) => {
                f.write_str("CASE")?;
                for (condition, result) in arms {
                    write!(f, " WHEN {} THEN {}", any(condition), any(result))?;
                }
                write!(f, " ELSE {} END", any(otherwise))
            }
            ExprKind::Coalesce(items) => {
                write!(f, "COALESCE({})", self.list(items, ", ", Level::Or))
            }
            ExprKind::Call(Function::Cast(to), items) => {
                write!(f, "CAST({} AS {to})", self.list(items, ", ", Level::Or))
            }
            ExprKind::Call(function, items) => {
                write!(f, "{}({})", function.name(), self.list(items, ", ", Level::Or))
            }
            ExprKind::Lookup(table, key) => write!(f, "LOOKUP({}, {})", quote(table), any(key)),
            ExprKind::List(items) => write!(f, "[{}]", self.list(items, ", ", Level::Or)),
            ExprKind::Object(names, values) => {
                let field =
                    |(name, value): (&Text, _)| format!("{}: {}", quote_field(name), any(value));
                let fields: Vec<_> = names.iter().zip(values).map(field).collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
            ExprKind::Quantified(each) => {
                let Quantified { quantifier, list, name, condition } = &**each;
                write!(
                    f,
                    "{}({}, {} -> {})",
                    quantifier.name(),
                    any(list),
                    quote(name),
                    any(condition)
                )
            }
            ExprKind::ListItem(_, name) => f.write_str(&quote(name)),
            ExprKind::Aggregate(aggregate) => self.aggregate(aggregate, f),
            ExprKind::Rolling(rolling) => self.rolling(rolling, f),
        }
    }

    /// The tests that take their `NOT` in the middle.
    fn test(self, expr: &'a Expr, negated: bool, f: &mut Formatter<'_>) -> fmt::Result {
        let operand = |expr| self.of(expr, Level::Sum);
        let not = if negated { "NOT " } else { "" };
        match &expr.kind {
            ExprKind::In(value, items) => {
                write!(f, "{} {not}IN ({})", operand(value), self.list(items, ", ", Level::Or))
            }
            ExprKind::Between(operands) => {
                let [value, low, high] = operands.each_ref().map(operand);
                write!(f, "{value} {not}BETWEEN {low} AND {high}")
            }
            ExprKind::Same(left, right) => {
                let verb = match right.kind {
                    ExprKind::Literal(Value::Null | Value::Bool(_)) => not,
                    _ if negated => "DISTINCT FROM ",
                    _ => "NOT DISTINCT FROM ",
                };
                write!(f, "{} IS {verb}{}", operand(left), operand(right))
            }
            ExprKind::Call(likes @ Function::Likes(..), operands)
                if let [text, patterns @ ..] = &operands[..] =>
            {
                let patterns = self.list(patterns, ", ", Level::Or);
                write!(f, "{} {not}{} ({patterns})", operand(text), likes.name())
            }
            ExprKind::Call(like, operands) => {
                let separator = format!(" {not}{} ", like.name());
                write!(f, "{}", self.list(operands, &separator, Level::Sum))
            }
            _ => self.write(expr, f),
        }
    }

    fn aggregate(self, aggregate: &'a Aggregate, f: &mut Formatter<'_>) -> fmt::Result {
        let argument = match (aggregate.function, &aggregate.argument) {
            (Fold::MinBy | Fold::MaxBy, Some(Expr { kind: ExprKind::List(pair), .. })) => {
                self.list(pair, ", ", Level::Or).to_string()
            }
            (_, Some(argument)) => self.of(argument, Level::Or).to_string(),
            (_, None) => self.event(aggregate.variable, Element::Each),
        };
        f.write_str(&aggregate.function.called_with(argument))
    }

    fn rolling(self, rolling: &'a Rolling, f: &mut Formatter<'_>) -> fmt::Result {
        let names = Names { each: rolling.element, ..self };
        names.aggregate(&rolling.aggregate, f)?;
        if let Some(filter) = &rolling.filter {
            write!(f, " FILTER (WHERE {})", names.of(filter, Level::Or))?;
        }
        write!(f, " OVER {}", Spelled(rolling.reach))?;
        rolling.step.iter().try_for_each(|step| write!(f, " STEP {}", Spelled(*step)))?;
        rolling.last.iter().try_for_each(|count| write!(f, " LAST {count}"))?;
        if rolling.excluding_current { f.write_str(" EXCLUDING CURRENT") } else { Ok(()) }
    }
}

fn write_attribute(event: &str, attribute: &Attribute, f: &mut Formatter<'_>) -> fmt::Result {
    match attribute {
        Attribute::Field(path) => {
            f.write_str(event)?;
            path.iter().try_for_each(|name| write!(f, ".{}", quote_field(name)))
        }
        Attribute::Time => write!(f, "TIME({event})"),
        Attribute::RecordKey => write!(f, "KEY({event})"),
        Attribute::Header(name) => write!(f, "HEADER({event}, '{}')", name.replace('\'', "''")),
        Attribute::Topic => write!(f, "TOPIC({event})"),
        Attribute::Partition => write!(f, "PARTITION({event})"),
        Attribute::Offset => write!(f, "OFFSET({event})"),
    }
}

fn literal(value: &Value, f: &mut Formatter<'_>) -> fmt::Result {
    match value {
        Value::Null => f.write_str("NULL"),
        Value::Bool(flag) => f.write_str(if *flag { "TRUE" } else { "FALSE" }),
        Value::Int(number) => write!(f, "{number}"),
        Value::Float(number) => write!(f, "{number:?}"),
        Value::Decimal(number) => number.fmt(f),
        Value::Str(text) => write!(f, "'{}'", text.replace('\'', "''")),
        Value::Timestamp(time) => write!(f, "CAST('{}' AS TIMESTAMP)", Rfc3339(*time)),
        Value::Duration(length) => Spelled(*length).fmt(f),
        // Only a parameter can be one of these.
        Value::List(_) | Value::Object(_) => value.fmt(f),
    }
}
