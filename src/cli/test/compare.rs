//! Pairs expected records with actual ones, in any order, and words what is left over.

use std::collections::{HashMap, VecDeque};

use crate::cli::files::counted;
use crate::event::{MILLISECOND, Value};

const MAX_SHOWN: usize = 20;
/// Floats may differ in their last digits, which depend on the order of operations.
const TOLERANCE: f64 = 1e-14;

/// None if the sink got what was expected.
pub fn difference(
    sink: &str,
    expected: &[Value],
    actual: &[Value],
    listed_only: bool,
) -> Option<String> {
    let (missing, mut unexpected) = unpaired(expected, actual, listed_only);
    if missing.is_empty() && unexpected.is_empty() {
        return None;
    }
    let mut lines = vec![format!(
        "{sink}: expected {}, got {}",
        counted(expected.len(), "record"),
        actual.len()
    )];
    for record in missing.iter().take(MAX_SHOWN) {
        lines.push(format!("- missing     {record}"));
        let fields = unexpected.iter().map(|other| differing_fields(record, other, listed_only));
        if let Some((nearest, fields)) = fields.enumerate().min_by_key(|(_, fields)| fields.len()) {
            lines.push(format!("+ unexpected  {}", unexpected.remove(nearest)));
            lines.extend(fields.iter().take(MAX_SHOWN).map(|field| format!("    {field}")));
        }
    }
    lines.extend(unexpected.iter().take(MAX_SHOWN).map(|record| format!("+ unexpected  {record}")));
    for (left, kind) in [(missing.len(), "missing"), (unexpected.len(), "unexpected")] {
        lines.extend(
            (left > MAX_SHOWN).then(|| format!("... and {} more {kind}", left - MAX_SHOWN)),
        );
    }
    Some(lines.join("\n"))
}

/// The expected and the actual records that the best pairing leaves out.
fn unpaired<'a>(
    expected: &'a [Value],
    actual: &'a [Value],
    listed_only: bool,
) -> (Vec<&'a Value>, Vec<&'a Value>) {
    // Equal records pair up in linear time; only the rest is searched.
    let mut wanted: HashMap<&Value, usize> = HashMap::new();
    expected.iter().for_each(|record| *wanted.entry(record).or_default() += 1);
    let mut claim = |record: &&Value| {
        wanted.get_mut(*record).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    };
    let actual: Vec<_> = actual.iter().filter(|record| !claim(record)).collect();
    let expected: Vec<_> = expected.iter().filter(claim).collect();

    let mut pairing =
        Pairing { owners: vec![None; actual.len()], owned: vec![None; expected.len()] };
    let fits = |e: usize, a: usize| agree(expected[e], actual[a], listed_only);
    let missing =
        (0..expected.len()).filter(|&e| !pairing.extend(e, fits)).map(|e| expected[e]).collect();
    let unexpected = actual.iter().zip(pairing.owners).filter(|(_, owner)| owner.is_none());
    (missing, unexpected.map(|(record, _)| *record).collect())
}

/// A bipartite matching. Taking the first fit would fail sound tests: a record that lists few fields
/// could take the only one that fits a stricter record.
struct Pairing {
    /// For each actual record, the expected one.
    owners: Vec<Option<usize>>,
    /// The reverse.
    owned: Vec<Option<usize>>,
}

impl Pairing {
    /// Finds `start` a record, moving others to theirs if need be.
    fn extend(&mut self, start: usize, fits: impl Fn(usize, usize) -> bool) -> bool {
        let mut reached_from = vec![None; self.owners.len()];
        let mut queue = VecDeque::from([start]);
        while let Some(expected) = queue.pop_front() {
            for actual in 0..self.owners.len() {
                if reached_from[actual].is_some() || !fits(expected, actual) {
                    continue;
                }
                reached_from[actual] = Some(expected);
                if let Some(owner) = self.owners[actual] {
                    queue.push_back(owner);
                    continue;
                }
                let mut free = Some(actual);
                while let Some((actual, expected)) = free.and_then(|a| Some((a, reached_from[a]?)))
                {
                    self.owners[actual] = Some(expected);
                    free = self.owned[expected].replace(actual);
                }
                return true;
            }
        }
        false
    }
}

fn agree(expected: &Value, actual: &Value, listed_only: bool) -> bool {
    match (expected, actual) {
        (Value::Object(listed), Value::Object(fields)) => {
            (listed_only || listed.len() == fields.len())
                && listed.iter().all(|(name, value)| {
                    actual.field(name).is_some_and(|field| agree(value, field, listed_only))
                })
        }
        (Value::List(listed), Value::List(items)) => {
            listed.len() == items.len()
                && listed.iter().zip(items.iter()).all(|(e, a)| agree(e, a, listed_only))
        }
        (Value::Str(text), Value::Timestamp(time)) => text
            .parse()
            .map(jiff::Timestamp::as_microsecond)
            .is_ok_and(|expected| expected == *time),
        (_, Value::Duration(length)) => {
            expected.as_f64() == Some(*length as f64 / MILLISECOND as f64)
        }
        (_, Value::Float(number)) if expected.as_i64().is_none() || actual.as_i64().is_none() => {
            expected
                .as_f64()
                .is_some_and(|expected| (expected - number).abs() <= TOLERANCE * expected.abs())
        }
        _ => expected == actual,
    }
}

fn differing_fields(expected: &Value, actual: &Value, listed_only: bool) -> Vec<String> {
    let mut lines = Vec::new();
    describe("", expected, actual, listed_only, &mut lines);
    lines
}

fn describe(
    path: &str,
    expected: &Value,
    actual: &Value,
    listed_only: bool,
    lines: &mut Vec<String>,
) {
    let (Value::Object(listed), Value::Object(fields)) = (expected, actual) else {
        if !agree(expected, actual, listed_only) {
            let path = if path.is_empty() { "the record" } else { path };
            lines.push(format!("{path}: expected {expected}, got {actual}"));
        }
        return;
    };
    let below =
        |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    for (name, value) in listed.iter() {
        match actual.field(name) {
            Some(field) => describe(&below(name), value, field, listed_only, lines),
            None => {
                lines.push(format!("{}: expected {value}, but there is no such field", below(name)))
            }
        }
    }
    for (name, value) in
        fields.iter().filter(|(name, _)| !listed_only && expected.field(name).is_none())
    {
        lines.push(format!("{}: not expected, got {value}", below(name)));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn compare(
        expected: serde_json::Value,
        actual: serde_json::Value,
        listed_only: bool,
    ) -> Option<String> {
        let actual: Vec<_> = actual.as_array().unwrap().iter().map(Value::from).collect();
        let expected: Vec<_> = expected.as_array().unwrap().iter().map(Value::from).collect();
        difference("out", &expected, &actual, listed_only)
    }

    #[test]
    fn records_pair_up_in_any_order_but_only_once() {
        assert_eq!(
            compare(
                json!([{"a": 1, "b": 2}, {"a": 3}]),
                json!([{"a": 3.0}, {"b": 2, "a": 1}]),
                false
            ),
            None
        );
        assert_eq!(
            compare(json!([{"a": 1}]), json!([{"a": 1}, {"a": 1}]), false).unwrap(),
            "out: expected 1 record, got 2\n+ unexpected  {\"a\":1}"
        );
        assert_eq!(
            compare(json!([{"a": 1}, {"a": 1}]), json!([{"a": 1}]), true).unwrap(),
            "out: expected 2 records, got 1\n- missing     {\"a\":1}"
        );
    }

    #[test]
    fn a_loose_record_gives_way_to_a_strict_one() {
        let actual = json!([{"a": 1, "b": 1, "c": 0}, {"a": 1, "b": 2, "c": 0}]);
        assert_eq!(compare(json!([{"a": 1}, {"a": 1, "b": 1}]), actual.clone(), true), None);
        assert!(compare(json!([{"b": 1}, {"a": 1, "b": 1}]), actual.clone(), true).is_some());
        assert!(compare(json!([{"a": 1}, {"a": 1, "b": 1}]), actual, false).is_some());
    }

    #[test]
    fn values_agree_by_value_and_never_across_types() {
        for (expected, actual, agrees) in [
            (json!(0.3), Value::Float(0.1 + 0.2), true),
            (json!(0.3), Value::Float(0.300_000_001), false),
            (json!(9_007_199_254_740_993_i64), Value::Float(9_007_199_254_740_992.0), false),
            (json!("1"), Value::Int(1), false),
            (json!(null), Value::Float(0.5), false),
            (json!([1, 2]), Value::from(&json!([2, 1])), false),
            (json!(1500), Value::Duration(1_500_000), true),
            (json!("1970-01-01T01:00:01+01:00"), Value::Timestamp(1_000_000), true),
            (json!("1970-01-01T00:00:02.000Z"), Value::Timestamp(1_000_000), false),
        ] {
            assert_eq!(
                agree(&Value::from(&expected), &actual, true),
                agrees,
                "{expected} and {actual}"
            );
        }
    }
}
