//! The conditions that say which rules, fields and values a pipeline's step is for.

use regex::Regex;

use crate::catalog::sigma::fault::{
    Fault, Read, choice, flag, only_keys, required, scalar, scalars, unknown,
};
use crate::catalog::sigma::glob::Glob;
use crate::catalog::sigma::model::{Detection, Header, LOGSOURCE_KEYS, Logsource, Test, Wanted};
use crate::catalog::sigma::read::logsource;
use crate::catalog::yaml::Node;
use crate::language::parse_regex;

/// For rules, fields and values in turn: the list, how it is joined, and whether it is negated.
pub const KEYS: &[&str] = &[
    "rule_conditions",
    "rule_cond_op",
    "rule_cond_not",
    "field_name_conditions",
    "field_name_cond_op",
    "field_name_cond_not",
    "detection_item_conditions",
    "detection_item_cond_op",
    "detection_item_cond_not",
];

pub struct Conditions {
    rule: Joined<OfRule>,
    field: Joined<OfField>,
    values: Joined<OfValues>,
}

/// A rule as the steps so far have left it.
pub struct Subject<'a> {
    pub header: &'a Header,
    pub logsource: &'a Logsource,
    pub detection: &'a Detection,
    /// Of the steps that were applied.
    pub ids: &'a [&'a str],
}

impl Conditions {
    pub fn read(step: &Node) -> Read<Self> {
        Ok(Self {
            rule: Joined::read(step, &KEYS[0..3], OfRule::read)?,
            field: Joined::read(step, &KEYS[3..6], OfField::read)?,
            values: Joined::read(step, &KEYS[6..9], OfValues::read)?,
        })
    }

    pub fn hold_for_rule(&self, rule: &Subject) -> bool {
        self.rule.holds(|condition| condition.holds(rule))
    }

    /// Keywords have no field.
    pub fn hold_for_field(&self, field: Option<&str>) -> bool {
        self.field.holds(|condition| condition.holds(field))
    }

    pub fn hold_for_values(&self, test: &Test) -> bool {
        self.values.holds(|condition| condition.holds(&test.wanted))
    }
}

struct Joined<T> {
    conditions: Vec<T>,
    by_or: bool,
    negated: bool,
}

impl<T> Joined<T> {
    fn read(step: &Node, keys: &[&str], read: fn(&Node, &Node) -> Read<T>) -> Read<Self> {
        let listed = step.get(keys[0]).map_or(&[][..], Node::one_or_many).iter();
        let conditions = listed.map(|node| read(required(node, "a condition", "type")?, node));
        let operator = |node| choice(node, "an operator", &[("and", false), ("or", true)]);
        Ok(Self {
            conditions: conditions.collect::<Read<_>>()?,
            by_or: step.get(keys[1]).map_or(Ok(false), operator)?,
            negated: flag(step.get(keys[2]), keys[2])?,
        })
    }

    fn holds(&self, holds: impl Fn(&T) -> bool) -> bool {
        let mut conditions = self.conditions.iter();
        let joined = if self.by_or { conditions.any(holds) } else { conditions.all(holds) };
        self.conditions.is_empty() || joined != self.negated
    }
}

enum OfRule {
    Always,
    Logsource(Logsource),
    Tag(String),
    /// A field, perhaps with a value.
    Tests(String, Option<Wanted>),
    Applied(String),
}

impl OfRule {
    const TYPES: [&str; 6] = [
        "logsource",
        "tag",
        "contains_field",
        "contains_detection_item",
        "processing_item_applied",
        "is_sigma_rule",
    ];

    fn read(kind: &Node, node: &Node) -> Read<Self> {
        let text = |key| scalar(required(node, "this condition", key)?, key).map(String::from);
        Ok(match kind.written() {
            "logsource" => {
                only_keys(node, "`logsource`", LOGSOURCE_KEYS.into_iter().chain(["type"]))?;
                Self::Logsource(logsource(Some(node))?)
            }
            "tag" => Self::Tag(text("tag")?),
            "contains_field" => Self::Tests(text("field")?, None),
            "contains_detection_item" => {
                Self::Tests(text("field")?, Some(Wanted::Text(Glob::parse(&text("value")?))))
            }
            "processing_item_applied" => Self::Applied(text("processing_item_id")?),
            "is_sigma_rule" => Self::Always,
            _ => return unknown(kind, "a rule condition", Self::TYPES),
        })
    }

    fn holds(&self, rule: &Subject) -> bool {
        match self {
            Self::Always => true,
            Self::Logsource(wanted) => rule.logsource.has(wanted),
            Self::Tag(tag) => rule.header.tags.contains(tag),
            Self::Tests(field, value) => rule.detection.any_test(&mut |test| {
                test.field.as_ref() == Some(field)
                    && value.as_ref().is_none_or(|value| test.wanted.contains(value))
            }),
            Self::Applied(id) => rule.ids.contains(&id.as_str()),
        }
    }
}

struct OfField {
    is_excluded: bool,
    names: Vec<String>,
    regexes: Vec<Regex>,
}

impl OfField {
    fn read(kind: &Node, node: &Node) -> Read<Self> {
        let types = [("include_fields", false), ("exclude_fields", true)];
        let is_excluded = choice(kind, "a field name condition", &types)?;
        let fields = required(node, "this condition", "fields")?;
        let mode = |node| choice(node, "a mode", &[("plain", false), ("re", true)]);
        let (names, regexes) = match node.get("mode").map_or(Ok(false), mode)? {
            true => (Vec::new(), fields.one_or_many().iter().map(regex).collect::<Read<_>>()?),
            false => (scalars(Some(fields), "a field")?, Vec::new()),
        };
        Ok(Self { is_excluded, names, regexes })
    }

    fn holds(&self, field: Option<&str>) -> bool {
        let is_listed = |field: &str| {
            self.names.iter().any(|name| name == field)
                || self.regexes.iter().any(|regex| begins(regex, field))
        };
        field.is_some_and(is_listed) != self.is_excluded
    }
}

struct OfValues {
    of_all: bool,
    /// None for `is_null`.
    regex: Option<Regex>,
    negated: bool,
}

impl OfValues {
    fn read(kind: &Node, node: &Node) -> Read<Self> {
        let types = [("match_string", true), ("is_null", false)];
        let has_pattern = choice(kind, "a detection item condition", &types)?;
        let pattern = || regex(required(node, "`match_string`", "pattern")?);
        let quantifier = required(node, "this condition", "cond")?;
        Ok(Self {
            of_all: choice(quantifier, "`cond`", &[("any", false), ("all", true)])?,
            regex: has_pattern.then(pattern).transpose()?,
            negated: flag(node.get("negate"), "`negate`")?,
        })
    }

    fn holds(&self, values: &[Wanted]) -> bool {
        let holds = |value: &Wanted| {
            self.negated
                != match (&self.regex, value) {
                    (Some(regex), Wanted::Text(glob)) => begins(regex, &glob.to_plain()),
                    (regex, value) => regex.is_none() && *value == Wanted::Null,
                }
        };
        if self.of_all { values.iter().all(holds) } else { values.iter().any(holds) }
    }
}

pub fn regex(node: &Node) -> Read<Regex> {
    parse_regex(scalar(node, "a regular expression")?).map_err(|cause| Fault {
        place: node.place,
        cause: format!("this regular expression can't be used: {cause}"),
    })
}

/// As Python's `re.match`.
fn begins(regex: &Regex, text: &str) -> bool {
    regex.find(text).is_some_and(|found| found.start() == 0)
}
