//! The model as pattern text.

use std::fmt::{self, Display, Formatter};

use super::datum::Datum;
use super::model::{
    Expr, Fold, Function, Index, KeyPart, KeySource, Operator, Pattern, Repeat, Term, Window,
};

pub fn name(variable: usize) -> char {
    // Not in alphabetical order, which must not be mistaken for the written one.
    char::from(b"ACBEDGFHJKLMNPQRSTUV"[variable])
}

pub fn duration(micros: i64) -> String {
    match micros {
        _ if micros % 1_000_000 == 0 => format!("{}s", micros / 1_000_000),
        _ if micros % 1_000 == 0 => format!("{}ms", micros / 1_000),
        _ => format!("{micros} MICROSECONDS"),
    }
}

fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "PATTERN {} := {}", self.name, term(self, &self.events))?;
        let mut clause = |keyword: &str, text: String| match text.is_empty() {
            true => Ok(()),
            false => write!(f, " {keyword} {text}"),
        };
        let sources = self.variables.iter().enumerate();
        let sources = sources.map(|(at, variable)| format!("{} AS {}", variable.stream, name(at)));
        clause("FROM", joined(sources, ", "))?;
        clause("PARTITION BY", joined(&self.partition, ", "))?;
        clause("WHERE", joined(self.conditions.iter().map(part), " AND "))?;
        clause("HAVING", joined(self.having.iter().map(part), " AND "))?;
        clause("WITHIN", joined(self.window, ""))?;
        clause("CONSUMING", joined(self.consuming.then_some("ALL"), ""))?;
        clause("RESET ON", joined(self.reset.map(name), ""))?;
        clause("SUPPRESS FOR", joined(self.suppress.map(duration), ""))?;
        let items = self.select.iter().map(|(name, item)| format!("{item} AS {name}"));
        let spread = self.spread.map(|at| format!("{}.* EXCEPT (y)", name(at)));
        clause("SELECT", joined(items.chain(spread), ", "))?;
        clause("KEYED BY", joined(&self.keyed_by, ""))?;
        let header = self.header.iter().map(|it| format!("{{h: {it}}} LABELS {{level: 1}}"));
        clause("HEADERS", joined(header, ""))?;
        clause("INTO", self.sink.to_string())?;
        clause("ORDER", joined(self.order.iter().copied().map(name), ", "))
    }
}

fn term(pattern: &Pattern, events: &Term) -> String {
    match events {
        Term::One(variable) => format!("{}{}", name(*variable), pattern.repeat(*variable)),
        Term::Optional(variable) => format!("{}?", name(*variable)),
        Term::Not(variables, reach) => {
            let names = joined(variables.iter().copied().map(name), " OR ");
            let names = if variables.len() > 1 { format!("({names})") } else { names };
            let wait = pattern
                .waits
                .get(&variables[0])
                .map(|wait| format!("{wait} UP TO "))
                .unwrap_or_default();
            let reach = reach.map(|reach| format!(" FOR {wait}{}", duration(reach)));
            format!("NOT {names}{}", reach.unwrap_or_default())
        }
        Term::Join(operator, left, right) => {
            let operator = match operator {
                Operator::And => "AND",
                Operator::Or => "OR",
                Operator::Seq => "SEQ",
                Operator::Next => "NEXT",
            };
            // The operators group to the left, so only the right side needs parentheses.
            match (term(pattern, left), term(pattern, right)) {
                (left, text) if matches!(**right, Term::Join(..)) => {
                    format!("{left} {operator} ({text})")
                }
                (left, right) => format!("{left} {operator} {right}"),
            }
        }
    }
}

impl Display for Repeat {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Plain => Ok(()),
            Self::Any(count) => write!(f, "[{count}]"),
            Self::Run(least, None) => write!(f, "[NEXT {least}+]"),
            Self::Run(least, Some(most)) if least == most => write!(f, "[NEXT {least}]"),
            Self::Run(least, Some(most)) => write!(f, "[NEXT {least}:{most}]"),
            Self::Collection(0, None) => write!(f, "*"),
            Self::Collection(1, None) => write!(f, "+"),
            Self::Collection(least, None) => write!(f, "[{least}+]"),
            Self::Collection(least, Some(most)) => write!(f, "[{least}:{most}]"),
        }
    }
}

impl Display for KeyPart {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.source {
            KeySource::Field => write!(f, "{}", self.name),
            KeySource::Parity => write!(f, "x % 2 AS {}", self.name),
            KeySource::Fields(fields) => {
                let each = fields.iter().enumerate().map(|(at, it)| format!("{}.{it}", name(at)));
                write!(f, "({}) AS {}", joined(each, ", "), self.name)
            }
        }
    }
}

impl Display for Window {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Interval(length) => write!(f, "{}", duration(length)),
            Self::Tumbling(size) => write!(f, "TUMBLING {}", duration(size)),
            Self::Local(days) => write!(f, "TUMBLING {days} DAYS IN 'Europe/Berlin'"),
            Self::Session { gap, longest } => {
                write!(f, "SESSION {} UP TO {}", duration(gap), duration(longest))
            }
            Self::Sliding { size, slide } => {
                write!(f, "SLIDING {} EVERY {}", duration(size), duration(slide))
            }
        }
    }
}

fn part(expr: &Expr) -> String {
    match expr {
        Expr::Binary("OR", ..) => format!("({expr})"),
        _ => expr.to_string(),
    }
}

fn operand(expr: &Expr) -> String {
    match expr {
        Expr::Call(
            Function::Coalesce | Function::If | Function::Abs | Function::Decimal | Function::Cap,
            _,
        ) => expr.to_string(),
        Expr::Binary(..) | Expr::Call(..) | Expr::Rolling(_) => format!("({expr})"),
        _ => expr.to_string(),
    }
}

fn element(variable: usize, index: Index) -> String {
    match index {
        Index::None => name(variable).to_string(),
        Index::Current => format!("{}[i]", name(variable)),
        Index::Previous => format!("{}[i-1]", name(variable)),
        Index::At(place) => format!("{}[{place}]", name(variable)),
    }
}

fn fold(fold: Fold, argument: impl Display) -> String {
    match fold {
        Fold::Distinct => format!("COUNT(DISTINCT {argument})"),
        Fold::ListDistinct => format!("LIST(DISTINCT {argument})"),
        Fold::Percentile(0.5) => format!("MEDIAN({argument})"),
        Fold::Percentile(share) => format!("PERCENTILE({argument}, {share})"),
        Fold::MinBy => format!("MIN_BY({})", argument.to_string().trim_matches(['[', ']'])),
        Fold::MaxBy => format!("MAX_BY({})", argument.to_string().trim_matches(['[', ']'])),
        _ => format!("{}({argument})", format!("{fold:?}").to_uppercase()),
    }
}

fn call(function: Function, operands: &[Expr]) -> String {
    let first = operand(&operands[0]);
    let rest = || operands[1..].iter().map(operand);
    match function {
        Function::Not => format!("NOT {first}"),
        Function::IsNull => format!("{first} IS NULL"),
        Function::IsNotNull => format!("{first} IS NOT NULL"),
        Function::IsNotTrue => format!("{first} IS NOT TRUE"),
        Function::Between => format!("{first} BETWEEN {}", joined(rest(), " AND ")),
        Function::In => format!("{first} IN ({})", joined(rest(), ", ")),
        Function::Coalesce => format!("COALESCE({})", joined(operands, ", ")),
        Function::If => format!("IF({})", joined(operands, ", ")),
        Function::List => format!("[{}]", joined(operands, ", ")),
        Function::Object => format!("{{a: {first}, b: {}}}", operands[1]),
        Function::At(place) => format!("{first}[{place}]"),
        Function::Likes(word) => format!("{first} {word} ({})", joined(rest(), ", ")),
        Function::OfText(call) => call.replace('@', &first),
        Function::Day => format!("DATE_TRUNC('day', {first}, 'Europe/Berlin')"),
        Function::Abs => format!("ABS({})", operands[0]),
        Function::Decimal => format!("CAST({} AS DECIMAL)", operands[0]),
        Function::Cap => format!("LOOKUP(limits, {}).cap", operands[0]),
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(value) => write!(f, "{value}"),
            Self::Field(variable, index, field) => {
                write!(f, "{}.{field}", element(*variable, *index))
            }
            Self::Time(variable, index) => write!(f, "TIME({})", element(*variable, *index)),
            Self::Whole(variable) => write!(f, "{}", name(*variable)),
            Self::Key(name) => f.write_str(name),
            Self::Duration => f.write_str("DURATION"),
            Self::WindowStart => f.write_str("WINDOW_START"),
            Self::WindowEnd => f.write_str("WINDOW_END"),
            Self::Binary(operator, left, right) => {
                write!(f, "{} {operator} {}", operand(left), operand(right))
            }
            Self::Call(function, operands) => f.write_str(&call(*function, operands)),
            Self::Aggregate(kind, variable, None) => f.write_str(&fold(*kind, name(*variable))),
            Self::Aggregate(kind, _, Some(argument)) => f.write_str(&fold(*kind, argument)),
            Self::Item(name) => f.write_str(name),
            Self::Quantified(word, list, name, condition) => {
                write!(f, "{word}({list}, {name} -> {condition})")
            }
            Self::Rolling(rolling) => {
                let field = if rolling.fold == Fold::Count { "" } else { ".x" };
                f.write_str(&fold(rolling.fold, format!("{}{field}", name(rolling.variable))))?;
                if let Some(filter) = &rolling.filter {
                    write!(f, " FILTER (WHERE {filter})")?;
                }
                let excluding = if rolling.excluding_current { " EXCLUDING CURRENT" } else { "" };
                let step = joined(rolling.step.map(|step| format!(" STEP {}", duration(step))), "");
                let last = joined(rolling.last.map(|count| format!(" LAST {count}")), "");
                write!(f, " OVER {}{step}{last}{excluding}", duration(rolling.over))
            }
        }
    }
}

/// Scalars as literals; the rest only has to be readable in a report.
impl Display for Datum {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Decimal(number) => write!(f, "CAST('{number}' AS DECIMAL)"),
            Self::Text(text) => write!(f, "'{text}'"),
            Self::Time(time) => write!(f, "@{time}"),
            Self::Span(length) => f.write_str(&duration(*length)),
            Self::List(items) => write!(f, "[{}]", joined(items, ", ")),
            Self::Object(fields) => {
                let fields = fields.iter().map(|(name, value)| format!("{name}: {value}"));
                write!(f, "{{{}}}", joined(fields, ", "))
            }
        }
    }
}
