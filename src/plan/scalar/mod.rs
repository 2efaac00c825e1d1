//! The functions and operators of values. Each gives null for null or unfit operands.

mod arithmetic;
mod cast;
mod flaw;
mod json;
mod like;
mod nested;
mod number;
#[cfg(test)]
mod tests;
mod text;
mod time;

use std::borrow::Cow;
use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

pub use arithmetic::{arithmetic, negate};
pub use cast::as_text;
pub use flaw::{Cure, Flaw};
use ipnet::IpNet;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
pub use like::{Like, Piece, fold_case};
pub use nested::for_each_leaf;
use regex::Regex;
pub use time::TimeArgument;

use crate::catalog::TimeReader;
use crate::event::{SECOND, Text, Value};
use crate::language::{
    CalendarUnit, DatePart, Function, Quantifier, idle_escape, parse_network, parse_regex,
    parse_zone,
};

/// Hears of a flaw, with the value that has it.
type Flawed<'a> = &'a dyn Fn(Flaw, &Value);

/// A function at one place in a pattern, with its constant arguments already compiled.
#[derive(Clone, Debug)]
pub struct Call {
    function: Function,
    compiled: Option<Arc<Compiled>>,
}

#[derive(Debug)]
enum Compiled {
    Regex(Arc<Regex>),
    Like(Like),
    Likes(Quantifier, Vec<Like>),
    Networks(Vec<IpNet>),
    Zone(TimeZone),
    /// Reads the first argument, and takes a missing year from the second.
    Unzoned(TimeReader),
}

impl Call {
    /// `constants` holds the value of each argument that is known when planning.
    pub fn prepare(function: Function, constants: &[Option<&Value>]) -> Self {
        let second = constants.get(1).and_then(|value| (*value)?.as_str());
        let compiled = match function {
            Function::Matches | Function::RegexpExtract => {
                second.and_then(text::shared_regex).map(Compiled::Regex)
            }
            Function::Like | Function::Ilike => {
                second.map(|text| Compiled::Like(Like::new(text, function == Function::Ilike)))
            }
            Function::Likes(quantifier, ignores_case) => {
                let like =
                    |pattern: &Option<&Value>| Some(Like::new((*pattern)?.as_str()?, ignores_case));
                let likes: Option<_> = constants.iter().skip(1).map(like).collect();
                likes.map(|likes| Compiled::Likes(quantifier, likes))
            }
            Function::DateTrunc | Function::DatePart => {
                constants.get(2).and_then(|zone| parse_zone((*zone)?.as_str()?)).map(Compiled::Zone)
            }
            Function::InCidr => {
                let known: Option<Vec<_>> = constants.iter().skip(1).copied().collect();
                known.and_then(|known| networks(known, &|_, _| {})).map(Compiled::Networks)
            }
            Function::Hour | Function::Weekday => second.and_then(parse_zone).map(Compiled::Zone),
            _ => None,
        };
        Self { function, compiled: compiled.map(Arc::new) }
    }

    /// `HOUR` or `WEEKDAY` of a time field and its event's time.
    pub fn unzoned(function: Function, reader: TimeReader) -> Self {
        Self { function, compiled: Some(Arc::new(Compiled::Unzoned(reader))) }
    }

    /// The result of `LIKE` or its kin for `text`, if all the patterns are constant.
    #[inline]
    pub fn test(&self, text: &str) -> Option<bool> {
        match self.compiled.as_deref()? {
            Compiled::Like(like) => Some(like.matches(text)),
            Compiled::Likes(Quantifier::Any, likes) => {
                Some(likes.iter().any(|it| it.matches(text)))
            }
            Compiled::Likes(Quantifier::All, likes) => {
                Some(likes.iter().all(|it| it.matches(text)))
            }
            _ => None,
        }
    }

    /// `arguments` holds all of them, the constant ones included. `flawed` hears of a value that
    /// makes the result null, or other than was surely meant.
    pub fn apply(&self, arguments: &[Value], flawed: Flawed) -> Value {
        match (self.function, arguments) {
            (Function::NullIf, [value, other]) if value != other => return value.clone(),
            (Function::Likes(..), [Value::Str(_), ..]) => {}
            _ if arguments.iter().any(Value::is_null) => return Value::Null,
            _ => {}
        }
        let result = self.evaluate(arguments, flawed).unwrap_or_default();
        if result.is_null() {
            self.explain_null(arguments, flawed);
        }
        result
    }

    #[cold]
    fn explain_null(&self, arguments: &[Value], flawed: Flawed) {
        let flaw = match (self.function, arguments) {
            // The expression is compiled once, and not each time that it finds nothing.
            (
                Function::Matches | Function::RegexpExtract,
                [Value::Str(_), Value::Str(source), rest @ ..],
            ) => Flaw::of_regex(self.with_regex(source, Regex::captures_len), rest.first()),
            _ => Flaw::of_call(self.function, arguments),
        };
        if let Some((flaw, value)) = flaw.and_then(|it| Some((it, arguments.get(it.operand)?))) {
            flawed(flaw, value);
        }
    }

    fn evaluate(&self, arguments: &[Value], flawed: Flawed) -> Option<Value> {
        let first = arguments.first()?;
        let string = |at: usize| arguments.get(at)?.as_str();
        let float = |at: usize| arguments.get(at)?.as_f64();
        let integer = |at: usize| arguments.get(at)?.as_i64();
        // None for an unfit argument, and Some(None) for one that is left out.
        let optional = |at: usize| arguments.get(at).map_or(Some(None), |it| it.as_i64().map(Some));
        Some(match self.function {
            Function::Abs => number::abs(first)?,
            Function::Round => number::round(first, optional(1)?.unwrap_or(0))?,
            Function::Floor => number::floor(first)?,
            Function::Ceil => number::ceil(first)?,
            Function::Sqrt => Value::float(float(0)?.sqrt()),
            Function::Pow => Value::float(float(0)?.powf(float(1)?)),
            Function::Ln => Value::float(float(0)?.ln()),
            Function::Least => extreme(arguments, Ordering::Less, flawed)?,
            Function::Greatest => extreme(arguments, Ordering::Greater, flawed)?,
            Function::Lower => Value::Str(Text::from_str_to_lowercase(string(0)?)),
            Function::Upper => Value::Str(Text::from_str_to_uppercase(string(0)?)),
            Function::Length => text::length(first)?,
            Function::Concat => text::concat(arguments),
            Function::Substring => text::substring(string(0)?, integer(1)?, optional(2)?)?,
            Function::SplitPart => text::split_part(string(0)?, string(1)?, integer(2)?)?,
            Function::RegexpExtract => {
                let (subject, group) = (string(0)?, optional(2)?);
                self.with_regex(string(1)?, |regex| text::extract(subject, regex, group))??
            }
            Function::Contains => Value::Bool(match first {
                Value::List(items) => contains(items, arguments.get(1)?, flawed),
                _ => string(0)?.contains(string(1)?),
            }),
            Function::StartsWith => Value::Bool(string(0)?.starts_with(string(1)?)),
            Function::EndsWith => Value::Bool(string(0)?.ends_with(string(1)?)),
            Function::Matches => {
                let subject = string(0)?;
                Value::Bool(self.with_regex(string(1)?, |regex| regex.is_match(subject))?)
            }
            Function::Like | Function::Ilike => Value::Bool(match self.test(string(0)?) {
                Some(truth) => truth,
                None => is_like(
                    string(0)?,
                    (1, arguments.get(1)?),
                    self.function == Function::Ilike,
                    flawed,
                )?,
            }),
            Function::Likes(quantifier, ignores_case) => Value::Bool(match self.test(string(0)?) {
                Some(truth) => truth,
                None => is_like_some(string(0)?, arguments, quantifier, ignores_case, flawed)?,
            }),
            Function::Trim => {
                text::trim(string(0)?, arguments.get(1).map_or(Some(" "), Value::as_str)?)
            }
            Function::Replace => text::replace(string(0)?, string(1)?, string(2)?)?,
            Function::Split => text::split(string(0)?, string(1)?),
            Function::Sha256 => text::sha256(string(0)?),
            Function::ParseJson => json::parse(string(0)?)?,
            Function::NullIf => Value::Null,
            Function::Leaves => nested::leaves(first),
            Function::HasField => nested::has_field(first, &arguments[1..])?,
            Function::Tail => nested::tail(items(first), integer(1)?)?,
            Function::DatePart => {
                let time = self.local_time(arguments.get(1)?, arguments.get(2))?;
                Value::Int(DatePart::parse(string(0)?)?.0(time).into())
            }
            Function::DateTrunc => {
                let (unit, time) =
                    (CalendarUnit::parse(string(0)?)?, cast::to_timestamp(arguments.get(1)?)?);
                Value::Timestamp(unit.truncate(time, &*self.zone(arguments.get(2))?)?)
            }
            Function::InCidr => Value::Bool(match self.compiled.as_deref() {
                Some(Compiled::Networks(known)) => is_inside(string(0)?, known)?,
                _ => is_inside(string(0)?, &networks(arguments.iter().skip(1), flawed)?)?,
            }),
            Function::DistanceKm => {
                number::distance_km((float(0)?, float(1)?), (float(2)?, float(3)?))?
            }
            Function::Seconds => match first {
                Value::Duration(length) => Value::Float(*length as f64 / SECOND as f64),
                _ => return None,
            },
            Function::Hour => Value::Int(self.local_time(first, arguments.get(1))?.hour().into()),
            Function::Weekday => {
                let day = self.local_time(first, arguments.get(1))?.weekday();
                Value::Int(day.to_monday_one_offset().into())
            }
            Function::Cast(to) => cast::cast(first, to)?,
        })
    }

    fn with_regex<T>(&self, source: &str, using: impl FnOnce(&Regex) -> T) -> Option<T> {
        /// Expressions that come from events or tables are few and repeat; compiling one costs
        /// a thousand searches.
        const REMEMBERED: usize = 64;
        thread_local!(static RECENT: RefCell<HashMap<Text, Option<Regex>>> = RefCell::default());

        if let Some(Compiled::Regex(regex)) = self.compiled.as_deref() {
            return Some(using(regex));
        }
        RECENT.with_borrow_mut(|recent| {
            if recent.len() >= REMEMBERED && !recent.contains_key(source) {
                recent.clear();
            }
            let regex = recent.entry(source.into()).or_insert_with(|| parse_regex(source).ok());
            regex.as_ref().map(using)
        })
    }

    fn local_time(&self, time: &Value, zone: Option<&Value>) -> Option<DateTime> {
        if let (Some(Compiled::Unzoned(reader)), Some(Value::Timestamp(near))) =
            (self.compiled.as_deref(), zone)
        {
            let time = reader.readings(time, &|| *near).ok()?.earlier;
            return Some(TimeZone::UTC.to_datetime(Timestamp::from_microsecond(time).ok()?));
        }
        let time = Timestamp::from_microsecond(cast::to_timestamp(time)?).ok()?;
        Some(self.zone(zone)?.to_datetime(time))
    }

    fn zone(&self, name: Option<&Value>) -> Option<Cow<'_, TimeZone>> {
        Some(match (self.compiled.as_deref(), name) {
            (Some(Compiled::Zone(zone)), _) => Cow::Borrowed(zone),
            (_, Some(name)) => Cow::Owned(parse_zone(name.as_str()?)?),
            (_, None) => Cow::Owned(TimeZone::UTC),
        })
    }
}

/// `LIKE` with a pattern that is not constant, which is the argument numbered `operand`.
fn is_like(
    text: &str,
    (operand, pattern): (usize, &Value),
    ignores_case: bool,
    flawed: Flawed,
) -> Option<bool> {
    if idle_escape(pattern.as_str()?).is_some() {
        flawed(Flaw { operand, ..Flaw::BACKSLASH }, pattern);
    }
    Some(Like::new(pattern.as_str()?, ignores_case).matches(text))
}

/// Each argument after the first is a pattern, or a list of them.
fn is_like_some(
    text: &str,
    arguments: &[Value],
    quantifier: Quantifier,
    ignores_case: bool,
    flawed: Flawed,
) -> Option<bool> {
    let decisive = quantifier == Quantifier::Any;
    let mut result = Some(!decisive);
    for (operand, argument) in arguments.iter().enumerate().skip(1) {
        for pattern in items(argument) {
            match is_like(text, (operand, pattern), ignores_case, flawed) {
                Some(truth) if truth == decisive => return Some(truth),
                Some(_) => {}
                None => result = None,
            }
        }
    }
    result
}

/// A value that is no list is a list of one.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::List(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// The first of the values that none lies `beyond`.
fn extreme(values: &[Value], beyond: Ordering, flawed: Flawed) -> Option<Value> {
    if let [first @ Value::Str(_), _, ..] = values
        && let Some(flaw) = Flaw::text_order(values.iter())
    {
        flawed(flaw, first);
    }
    let best = values.iter().try_fold(values.first()?, |best, value| {
        Some(if value.compare(best)? == beyond { value } else { best })
    });
    best.cloned()
}

fn contains(items: &[Value], wanted: &Value, flawed: Flawed) -> bool {
    let is_found = items.contains(wanted);
    if !is_found && let Some(flaw) = Flaw::unlike_item(items, wanted) {
        flawed(flaw, wanted);
    }
    is_found
}

/// Each argument is a network or a list of them. A bad one is left out. None if all are bad.
fn networks<'a>(
    arguments: impl IntoIterator<Item = &'a Value>,
    flawed: Flawed,
) -> Option<Vec<IpNet>> {
    let (mut found, mut is_whole) = (Vec::new(), true);
    for (operand, argument) in (1..).zip(arguments) {
        for item in items(argument) {
            match item.as_str().and_then(parse_network) {
                Some(network) => found.push(network),
                None => {
                    is_whole = false;
                    flawed(Flaw { operand, ..Flaw::BAD_NETWORK }, item);
                }
            }
        }
    }
    (is_whole || !found.is_empty()).then_some(found)
}

fn is_inside(address: &str, networks: &[IpNet]) -> Option<bool> {
    let address: IpAddr = address.trim().parse().ok()?;
    // A dual-stack server logs an IPv4 client as ::ffff:a.b.c.d.
    let plain = address.to_canonical();
    Some(networks.iter().any(|network| network.contains(&address) || network.contains(&plain)))
}
