//! Functions of text. Positions count characters, from 1.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use regex::Regex;
use sha2::{Digest, Sha256};

use super::cast::append_as_text;
use crate::event::{Text, Value};
use crate::language::parse_regex;

pub fn length(value: &Value) -> Option<Value> {
    let count = match value {
        Value::Str(text) => text.chars().count(),
        Value::List(items) => items.len(),
        _ => return None,
    };
    Some(Value::Int(count as i64))
}

pub fn concat(values: &[Value]) -> Value {
    let mut joined = Text::default();
    values.iter().for_each(|value| append_as_text(value, &mut joined));
    Value::Str(joined)
}

/// As in standard SQL, positions before the first are empty and count toward the length.
pub fn substring(text: &str, start: i64, length: Option<i64>) -> Option<Value> {
    let end = match length {
        Some(..0) => return None,
        Some(length) => start.saturating_add(length),
        None => i64::MAX,
    };
    let before = |position: i64| usize::try_from(position.max(1) - 1).unwrap_or(usize::MAX);
    Some(Value::Str(text.chars().take(before(end)).skip(before(start)).collect()))
}

/// A negative `n` counts from the end. A part that isn't there is empty.
pub fn split_part(text: &str, separator: &str, n: i64) -> Option<Value> {
    let skipped = usize::try_from(n.unsigned_abs().checked_sub(1)?).ok()?;
    let part = match n {
        _ if separator.is_empty() => (skipped == 0).then_some(text),
        1.. => text.split(separator).nth(skipped),
        _ => {
            let index = text.split(separator).count().checked_sub(skipped.saturating_add(1));
            index.and_then(|index| text.split(separator).nth(index))
        }
    };
    Some(Value::text(part.unwrap_or_default()))
}

pub fn trim(text: &str, characters: &str) -> Value {
    Value::text(text.trim_matches(|character| characters.contains(character)))
}

/// None if the text would grow past a limit: each nested call can multiply its length.
pub fn replace(text: &str, from: &str, to: &str) -> Option<Value> {
    const MOST_GROWTH: usize = 16 << 20;
    if from.is_empty() {
        return Some(Value::text(text));
    }
    let growth = to.len().saturating_sub(from.len());
    let growth = if growth == 0 { 0 } else { text.matches(from).count().saturating_mul(growth) };
    (growth <= MOST_GROWTH).then(|| Value::text(text.replace(from, to)))
}

/// As in [`split_part`], an empty separator splits nothing.
pub fn split(text: &str, separator: &str) -> Value {
    Value::List(match separator {
        "" => [Value::text(text)].into(),
        _ => text.split(separator).map(Value::text).collect(),
    })
}

pub fn sha256(text: &str) -> Value {
    let digits = Sha256::digest(text).into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    Value::Str(digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect())
}

/// Without `group`: the first group, or the whole match if the expression has no group.
pub fn extract(text: &str, regex: &Regex, group: Option<i64>) -> Option<Value> {
    let group = match group {
        Some(group) => usize::try_from(group).ok()?,
        None => usize::from(regex.captures_len() > 1),
    };
    let found = if group == 0 { regex.find(text) } else { regex.captures(text)?.get(group) };
    Some(Value::text(found?.as_str()))
}

/// Compiles each text once, however many branches and patterns hold it. The limit on a pattern's
/// regular expressions counts on that.
pub fn shared_regex(source: &str) -> Option<Arc<Regex>> {
    fn in_use() -> MutexGuard<'static, BTreeMap<Text, Weak<Regex>>> {
        static IN_USE: Mutex<BTreeMap<Text, Weak<Regex>>> = Mutex::new(BTreeMap::new());
        IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
    }
    if let Some(regex) = in_use().get(source).and_then(Weak::upgrade) {
        return Some(regex);
    }
    let (regex, mut in_use) = (Arc::new(parse_regex(source).ok()?), in_use());
    if in_use.len().is_power_of_two() {
        in_use.retain(|_, regex| regex.strong_count() > 0);
    }
    in_use.insert(source.into(), Arc::downgrade(&regex));
    Some(regex)
}
