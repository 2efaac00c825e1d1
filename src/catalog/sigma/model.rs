//! Rules, filters and correlations as they have been read.

use super::glob::Glob;
use crate::catalog::report::Place;
use crate::event::{Micros, Value};
use crate::language::Comparison;

/// The values of one rule, once its modifiers, condition and pipelines have multiplied them.
pub const MAX_VALUES: usize = 100_000;

pub fn too_many_values() -> String {
    format!("it comes to more than {MAX_VALUES} values")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Level(u8);

pub const LEVELS: &[(&str, Level)] = &[
    ("informational", Level(0)),
    ("low", Level(1)),
    ("medium", Level(2)),
    ("high", Level(3)),
    ("critical", Level(4)),
];

impl Level {
    pub fn name(self) -> &'static str {
        LEVELS[usize::from(self.0)].0
    }
}

/// What names a rule or a correlation, and what its alerts say of it.
#[derive(Clone, Debug)]
pub struct Header {
    pub place: Place,
    pub id: Option<String>,
    pub name: Option<String>,
    pub title: String,
    pub level: Option<Level>,
    pub author: Option<String>,
    pub tags: Vec<String>,
}

impl Header {
    pub fn is_called(&self, reference: &str) -> bool {
        self.name.as_deref() == Some(reference)
            || self.id.as_ref().is_some_and(|id| id.eq_ignore_ascii_case(reference))
    }

    /// The `rule` of an alert.
    pub fn to_value(&self) -> Value {
        let text = |text: Option<&str>| text.map_or(Value::Null, Value::text);
        let fields = [
            ("id", text(self.id.as_deref())),
            ("title", Value::text(&self.title)),
            ("level", text(self.level.map(Level::name))),
            ("author", text(self.author.as_deref())),
            ("tags", Value::List(self.tags.iter().map(Value::text).collect())),
        ];
        Value::Object(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }
}

pub const LOGSOURCE_KEYS: [&str; 3] = ["category", "product", "service"];

/// In the order of [`LOGSOURCE_KEYS`].
#[derive(Clone, Debug, Default)]
pub struct Logsource(pub [Option<String>; 3]);

impl Logsource {
    /// Whether it has all that `wanted` gives.
    pub fn has(&self, wanted: &Self) -> bool {
        self.0.iter().zip(&wanted.0).all(|(own, wanted)| match (own, wanted) {
            (Some(own), Some(wanted)) => own.eq_ignore_ascii_case(wanted),
            _ => wanted.is_none(),
        })
    }
}

/// A condition with its search identifiers filled in. It is true or false of an event, never null.
#[derive(Clone, Debug)]
pub enum Detection {
    All(Vec<Detection>),
    Any(Vec<Detection>),
    Not(Box<Detection>),
    Test(Test),
}

/// Whether a field, or for keywords any value of the event, is as any of `wanted`.
#[derive(Clone, Debug)]
pub struct Test {
    pub place: Place,
    pub field: Option<String>,
    pub wanted: Vec<Wanted>,
    pub cased: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    Text(Glob),
    /// In Sigma's syntax, as characters and placeholders; and its flags.
    Regex(Glob, String),
    Network(String),
    Number(Comparison, Value),
    /// A part of a time, such as `hour`.
    TimePart(&'static str, Comparison, Value),
    /// The value of another field, with any text before it, after it, or both.
    Field {
        name: String,
        before: bool,
        after: bool,
    },
    Null,
    Present,
}

impl Detection {
    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    /// The smallest parts that must all hold.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::All(parts) => parts.iter().flat_map(Self::conjuncts).collect(),
            Self::Any(parts) if let [only] = &parts[..] => only.conjuncts(),
            other => vec![other],
        }
    }

    pub fn any_test(&self, is_wanted: &mut impl FnMut(&Test) -> bool) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(|it| it.any_test(is_wanted)),
            Self::Not(inner) => inner.any_test(is_wanted),
            Self::Test(test) => is_wanted(test),
        }
    }

    pub fn values(&self) -> usize {
        let mut count = 0;
        self.any_test(&mut |test| {
            count += test.wanted.len().max(1);
            false
        });
        count
    }

    /// With each test replaced, or dropped. None if no test is left.
    pub fn rewrite<E>(
        self,
        replace: &mut impl FnMut(Test) -> Result<Option<Self>, E>,
    ) -> Result<Option<Self>, E> {
        let (join, parts): (fn(_) -> _, _) = match self {
            Self::Test(test) => return replace(test),
            Self::Not(inner) => return Ok(inner.rewrite(replace)?.map(Self::negated)),
            Self::All(parts) => (Self::All, parts),
            Self::Any(parts) => (Self::Any, parts),
        };
        let left = parts.into_iter().filter_map(|part| part.rewrite(replace).transpose());
        let left = left.collect::<Result<Vec<_>, _>>()?;
        Ok((!left.is_empty()).then(|| join(left)))
    }
}

/// A condition that is added to other rules.
#[derive(Debug)]
pub struct Filter {
    pub logsource: Logsource,
    /// None for every rule of the logsource.
    pub rules: Option<Vec<(String, Place)>>,
    pub detection: Detection,
}

impl Filter {
    pub fn applies_to(&self, header: &Header, logsource: &Logsource) -> bool {
        let names_it = |rules: &Vec<(String, _)>| rules.iter().any(|it| header.is_called(&it.0));
        logsource.has(&self.logsource) && self.rules.as_ref().is_none_or(names_it)
    }
}

#[derive(Clone, Debug)]
pub struct Correlation {
    pub measure: Measure,
    /// The ids or names of the rules.
    pub rules: Vec<(String, Place)>,
    pub group_by: Vec<String>,
    pub aliases: Vec<Alias>,
    pub timespan: Micros,
    /// The measure must meet them all.
    pub bounds: Vec<(Comparison, Value)>,
    /// Those that are measured.
    pub fields: Vec<String>,
}

/// What a correlation's condition is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Events,
    DistinctValues,
    Rules,
    RulesInOrder,
    Sum,
    Average,
    /// From 0 to 100.
    Percentile(f64),
}

/// In the events of `rule`, `name` stands for `field`.
#[derive(Clone, Debug)]
pub struct Alias {
    pub place: Place,
    pub name: String,
    pub rule: String,
    pub field: String,
}
