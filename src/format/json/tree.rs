//! Builds whole values.

use std::sync::Arc;

use ahash::AHashMap;

use super::scan::{self, Scanned};
use crate::event::{Text, Value};
use crate::format::digits::Digits;
use crate::format::error::DecodeError;

/// Reads a JSON text whole.
pub fn parse_json(bytes: &[u8]) -> Result<Value, DecodeError> {
    parse_keeping(bytes, Digits::NONE)
}

pub fn parse_keeping(bytes: &[u8], digits: &Digits) -> Result<Value, DecodeError> {
    let text = scan::utf8(bytes)?;
    let whole = || {
        let (value, after) = value(text, scan::space(text, 0), 0, digits)?;
        scan::end(text, after).map(|()| value)
    };
    whole().map_err(|fault| fault.explain(text))
}

/// Reads a value that is inside `depth` others.
#[inline(always)]
pub fn value(text: &str, at: usize, depth: usize, digits: &Digits) -> Scanned<(Value, usize)> {
    match scan::peek(text, at) {
        b'{' => object(text, at, depth, digits),
        b'[' => list(text, at, depth, &|at| value(text, at, depth + 1, digits)),
        _ => {
            let mut value = Value::Null;
            scan::scalar(text, at, &mut value).map(|after| (value, after))
        }
    }
}

/// The same, into a slot.
#[inline(always)]
pub fn value_into(text: &str, at: usize, depth: usize, slot: &mut Value) -> Scanned {
    #[inline(never)]
    fn nested(text: &str, at: usize, depth: usize, slot: &mut Value) -> Scanned {
        let after;
        (*slot, after) = value(text, at, depth, Digits::NONE)?;
        Ok(after)
    }
    match scan::peek(text, at) {
        b'{' | b'[' => nested(text, at, depth, slot),
        _ => scan::scalar(text, at, slot),
    }
}

/// Reads the value of the member `name`.
#[inline(always)]
pub fn member(
    name: &str,
    text: &str,
    at: usize,
    depth: usize,
    digits: &Digits,
) -> Scanned<(Value, usize)> {
    if digits.are_kept(name) {
        as_written(text, at, depth, digits)
    } else {
        value(text, at, depth, digits)
    }
}

/// As [`value`], with a decimal for each number that a float would change.
#[inline(never)]
pub fn as_written(text: &str, at: usize, depth: usize, digits: &Digits) -> Scanned<(Value, usize)> {
    /// A float gives back any number that is spelled in this many characters.
    const SHORT: usize = 15;
    if scan::peek(text, at) == b'[' {
        return list(text, at, depth, &|at| as_written(text, at, depth + 1, digits));
    }
    match value(text, at, depth, digits)? {
        (float @ Value::Float(_), after) if after - at > SHORT => {
            Ok((float.or_exactly(&text[at..after]), after))
        }
        other => Ok(other),
    }
}

#[inline(never)]
fn list(
    text: &str,
    at: usize,
    depth: usize,
    item: &dyn Fn(usize) -> Scanned<(Value, usize)>,
) -> Scanned<(Value, usize)> {
    let mut items = Vec::new();
    let after = scan::members(text, at, depth, b']', |at| {
        let (item, after) = item(at)?;
        items.push(item);
        Ok(after)
    })?;
    Ok((Value::List(items.into()), after))
}

#[inline(never)]
fn object(text: &str, at: usize, depth: usize, digits: &Digits) -> Scanned<(Value, usize)> {
    let mut fields = Vec::with_capacity(16);
    let after = scan::members(text, at, depth, b'}', |at| {
        let (name, at) = scan::name(text, at)?;
        let (field, after) = member(&name, text, at, depth + 1, digits)?;
        fields.push((name, field));
        Ok(after)
    })?;
    Ok((object_of(fields), after))
}

/// An object of these fields. A repeated name keeps its first place and its last value.
pub fn object_of(fields: Vec<(Text, Value)>) -> Value {
    let is_new = |i: usize| fields[..i].iter().all(|(name, _)| *name != fields[i].0);
    if fields.len() <= 32 && (1..fields.len()).all(is_new) {
        return Value::Object(Arc::from(fields));
    }
    let mut places = AHashMap::with_capacity(fields.len());
    let mut distinct: Vec<(Text, Value)> = Vec::with_capacity(fields.len());
    for (name, value) in fields {
        let place = *places.entry(name.clone()).or_insert(distinct.len());
        match distinct.get_mut(place) {
            Some(field) => field.1 = value,
            None => distinct.push((name, value)),
        }
    }
    Value::Object(distinct.into())
}
