//! Reads the `correlation` of a correlation rule.

use std::collections::HashSet;

use super::rule::references;
use crate::catalog::sigma::fault::{
    Fault, Read, choice, entries, fault, only_keys, required, scalar, scalars,
};
use crate::catalog::sigma::model::{Alias, Correlation, Measure};
use crate::catalog::yaml::Node;
use crate::event::Value;
use crate::language::{Comparison, parse_duration};

const KEYS: [&str; 7] =
    ["type", "rules", "group-by", "aliases", "timespan", "condition", "generate"];
const MAX_RULES: usize = 64;

const TYPES: &[(&str, Option<Measure>)] = &[
    ("event_count", Some(Measure::Events)),
    ("value_count", Some(Measure::DistinctValues)),
    ("temporal", Some(Measure::Rules)),
    ("temporal_ordered", Some(Measure::RulesInOrder)),
    ("value_sum", Some(Measure::Sum)),
    ("value_avg", Some(Measure::Average)),
    ("value_median", Some(Measure::Percentile(50.0))),
    ("value_percentile", None),
];

const OPERATORS: &[(&str, Comparison)] = &[
    ("gt", Comparison::Greater),
    ("gte", Comparison::GreaterOrEqual),
    ("lt", Comparison::Less),
    ("lte", Comparison::LessOrEqual),
    ("eq", Comparison::Equal),
    ("neq", Comparison::NotEqual),
];

pub fn correlation(node: &Node) -> Read<Correlation> {
    const WHAT: &str = "a correlation";
    only_keys(node, WHAT, KEYS)?;
    let condition = || required(node, WHAT, "condition");
    let measure = match choice(required(node, WHAT, "type")?, "a correlation's type", TYPES)? {
        Some(measure) => measure,
        None => percentile(condition()?)?,
    };
    let listed = required(node, WHAT, "rules")?;
    let rules = references(listed)?;
    if !(1..=MAX_RULES).contains(&rules.len()) {
        return fault(listed.place, format!("a correlation has 1 to {MAX_RULES} rules"));
    }
    let is_temporal = matches!(measure, Measure::Rules | Measure::RulesInOrder);
    let bounds = match node.get("condition") {
        None if is_temporal => vec![(Comparison::GreaterOrEqual, Value::Int(rules.len() as i64))],
        _ => bounds(condition()?)?,
    };
    let fields = match is_temporal || measure == Measure::Events {
        true => Vec::new(),
        false => fields(condition()?, measure)?,
    };
    let timespan = required(node, WHAT, "timespan")?;
    let mut group_by = scalars(node.get("group-by"), "a field of `group-by`")?;
    let mut seen = HashSet::new();
    group_by.retain(|field| seen.insert(field.clone()));
    Ok(Correlation {
        measure,
        rules,
        group_by,
        aliases: node.get("aliases").map_or(Ok(Vec::new()), aliases)?,
        timespan: length(scalar(timespan, "`timespan`")?)
            .map_err(|cause| Fault { place: timespan.place, cause })?,
        bounds,
        fields,
    })
}

/// To pySigma, `1M` is a month.
fn length(timespan: &str) -> Result<i64, String> {
    match timespan.ends_with(['M', 'y']) && !timespan.ends_with("day") {
        true => Err("months and years vary in length: give `timespan` in days".into()),
        false => parse_duration(timespan),
    }
}

fn percentile(condition: &Node) -> Read<Measure> {
    let node = required(condition, "the condition of `value_percentile`", "percentile")?;
    match number(node)?.as_f64() {
        Some(rank @ 0.0..=100.0) => Ok(Measure::Percentile(rank)),
        _ => fault(node.place, "`percentile` is from 0 to 100"),
    }
}

fn bounds(condition: &Node) -> Read<Vec<(Comparison, Value)>> {
    let is_operator = |key: &Node| !["field", "percentile"].contains(&key.written());
    let operators = entries(condition, "a correlation's condition")?.iter();
    let bounds = operators
        .filter(|(key, _)| is_operator(key))
        .map(|(key, bound)| Ok((choice(key, "an operator", OPERATORS)?, number(bound)?)));
    match bounds.collect::<Read<Vec<_>>>()? {
        bounds if bounds.is_empty() => {
            fault(condition.place, "the condition needs an operator, as in `gte: 10`")
        }
        bounds => Ok(bounds),
    }
}

fn number(node: &Node) -> Read<Value> {
    let text = scalar(node, "a bound")?;
    let number = text.parse().ok().map(Value::Int).or_else(|| Value::decimal(text));
    number.map_or_else(|| fault(node.place, format!("`{text}` is not a number")), Ok)
}

fn fields(condition: &Node, measure: Measure) -> Read<Vec<String>> {
    let node = required(condition, "this correlation's condition", "field")?;
    match scalars(Some(node), "`field`")? {
        fields if fields.len() == 1 => Ok(fields),
        fields if fields.len() > 1 && measure == Measure::DistinctValues => Ok(fields),
        _ => fault(node.place, "`field` must name one field"),
    }
}

fn aliases(node: &Node) -> Read<Vec<Alias>> {
    let mut aliases = Vec::new();
    for (name, by_rule) in entries(node, "`aliases`")? {
        for (rule, field) in entries(by_rule, "an alias")? {
            aliases.push(Alias {
                place: rule.place,
                name: name.written().into(),
                rule: rule.written().into(),
                field: scalar(field, "an alias's field")?.into(),
            });
        }
    }
    Ok(aliases)
}
