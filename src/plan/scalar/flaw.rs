//! Why a function or an operator gave null for operands that weren't null, and what would mend it.
//! Nothing here runs until that has happened.

use super::arithmetic::arithmetic;
use crate::event::{Kind, MismatchKind, Value, is_numeral};
use crate::language::{self, Arithmetic, CalendarUnit, Function, Type, is_time_text};

/// What is wrong with one operand.
#[derive(Clone, Copy, Debug)]
pub struct Flaw {
    pub kind: MismatchKind,
    /// Its number, from 0.
    pub operand: usize,
    /// It follows "met the text "x", ".
    pub fault: &'static str,
    pub cure: Cure,
}

#[derive(Clone, Copy, Debug)]
pub enum Cure {
    /// Give the field this type under `fields`.
    Declare(&'static str),
    /// Take the list's items one by one.
    Explode,
    Say(&'static str),
}

const GUARD: Cure = Cure::Say("if that is to be expected, test for it first, or use COALESCE");
const ZONE: Cure = Cure::Say("a zone is like 'Europe/Berlin'");
const TIME: Cure = Cure::Say("a time is ISO 8601 text or epoch milliseconds; or use COALESCE");
const WIDEN: Cure = Cure::Say("scale it down, or rule out such values first");

impl Flaw {
    pub const BACKSLASH: Self = Self {
        kind: MismatchKind::Backslash,
        operand: 1,
        fault: "in which a backslash is dropped",
        cure: Cure::Say(r"write \\ for each backslash in the text"),
    };
    pub const BAD_NETWORK: Self = Self {
        kind: MismatchKind::BadNetwork,
        operand: 1,
        fault: "which is no network and is left out",
        cure: Cure::Say("write it like '10.0.0.0/8' or '2001:db8::/32'"),
    };
    pub const NO_ADDRESS: Self = Self {
        kind: MismatchKind::UnfitValue,
        operand: 0,
        fault: "which is no IP address and gives null",
        cure: Cure::Say("take off any port or mask with SPLIT_PART, or use COALESCE"),
    };

    pub const NO_WAIT: Self = Self {
        kind: MismatchKind::WrongType,
        operand: 0,
        fault: "where FOR takes a duration, and waited for its bound",
        cure: Cure::Say(
            "declare it as `duration` under `fields`, or multiply it by a unit such as 1 SECOND",
        ),
    };

    pub const OVERFLOW: Self = Self {
        kind: MismatchKind::Overflow,
        operand: 0,
        fault: "and overflowed to null",
        cure: WIDEN,
    };

    fn unfit(operand: usize, fault: &'static str, cure: Cure) -> Self {
        Self { kind: MismatchKind::UnfitValue, operand, fault, cure }
    }

    /// Of texts that are ordered by their characters, although all spell numbers or all spell times.
    pub fn text_order<'a>(mut values: impl Iterator<Item = &'a Value> + Clone) -> Option<Self> {
        let (fault, wanted) = if values.clone().all(|it| it.as_str().is_some_and(is_numeral)) {
            ("and ordered numbers as text, where \"9\" is above \"10\"", "decimal")
        } else if values.all(|it| it.as_str().is_some_and(is_time_text)) {
            ("and ordered times as text, which knows no zones or formats", "timestamp")
        } else {
            return None;
        };
        Some(Self { kind: MismatchKind::TextOrder, operand: 0, fault, cure: Cure::Declare(wanted) })
    }

    /// Of `CONTAINS`, where the list holds numbers and the item is the text of one, or the reverse.
    pub fn unlike_item(items: &[Value], wanted: &Value) -> Option<Self> {
        let spells = |value: &Value| value.as_str().is_some_and(is_numeral);
        let declared = match items.first()? {
            first if first.kind() == Kind::Number && spells(wanted) => "decimal",
            first if wanted.kind() == Kind::Number && spells(first) => "string",
            _ => return None,
        };
        items.iter().all(|item| item.kind() != wanted.kind()).then_some(Self {
            kind: MismatchKind::WrongType,
            operand: 1,
            fault: "and a list of another type, where it is never found",
            cure: Cure::Declare(declared),
        })
    }

    /// Of a step into `within` that found nothing. `index` is None for a name after a dot.
    pub fn of_step(within: &Value, index: Option<&Value>) -> Option<Self> {
        let wrong =
            |operand, fault, cure| Self { kind: MismatchKind::WrongType, operand, fault, cure };
        Some(match (within, index) {
            (Value::Null, _) | (_, Some(Value::Null)) => return None,
            (Value::Object(_), None | Some(Value::Str(_))) => return None,
            (Value::Object(_), _) => wrong(1, "which names no field", Cure::Declare("string")),
            (Value::List(items), None) if items.is_empty() => return None,
            (Value::List(_), None) => Self {
                kind: MismatchKind::PathIntoList,
                ..wrong(0, "which has no fields", Cure::Explode)
            },
            (Value::List(_), Some(index)) => match index.as_i64() {
                Some(0) => Self::unfit(1, "which gives null", Cure::Say("lists count from 1")),
                Some(_) => return None,
                None => wrong(1, "which is no place in a list", Cure::Declare("integer")),
            },
            (Value::Str(text), _) if text.trim_start().starts_with(['{', '[']) => {
                wrong(0, "which has no fields or items", Cure::Declare("json"))
            }
            _ => wrong(0, "which has no fields or items", Cure::Say("read the value itself")),
        })
    }

    /// Of a first operand that is not text.
    pub fn wants_text(value: &Value) -> Self {
        Takes::Text.refuses(value, 0).unwrap_or(Self::OVERFLOW)
    }

    pub fn of_negation(value: &Value) -> Self {
        Takes::Size.refuses(value, 0).unwrap_or(Self::OVERFLOW)
    }

    pub fn of_arithmetic(operator: Arithmetic, left: &Value, right: &Value) -> Self {
        let one = |value: &Value| match value.kind() {
            Kind::Number => Value::Int(1),
            Kind::Duration => Value::Duration(1),
            Kind::Timestamp => Value::Timestamp(1),
            _ => Value::Null,
        };
        let is_zero = right.as_f64() == Some(0.0) || *right == Value::Duration(0);
        if arithmetic(operator, &one(left), &one(right)).is_null() {
            let operand = usize::from(!one(left).is_null());
            let timed = Cure::Say("a time takes a duration, as in 5 SECONDS; or CAST one side");
            let value = [left, right][operand];
            let untimed = Takes::Number.refuses(value, operand).filter(|_| one(value).is_null());
            let fault = "which doesn't go with the other side and gives null";
            untimed.unwrap_or(Self { kind: MismatchKind::WrongType, operand, fault, cure: timed })
        } else if is_zero && matches!(operator, Arithmetic::Divide | Arithmetic::Remainder) {
            Self::unfit(1, "and dividing by it gives null", GUARD)
        } else {
            Self::OVERFLOW
        }
    }

    /// `groups` is None if the expression doesn't compile. Finding nothing is no flaw.
    pub fn of_regex(groups: Option<usize>, group: Option<&Value>) -> Option<Self> {
        let Some(groups) = groups else {
            return Some(Self::unfit(1, "which is no regular expression and gives null", GUARD));
        };
        let is_there = (0..groups as i64).contains(&group?.as_i64().unwrap_or(-1));
        (!is_there).then(|| Self::unfit(2, "which is no group of the regular expression", GUARD))
    }

    /// None if the flaw was told already.
    pub fn of_call(function: Function, arguments: &[Value]) -> Option<Self> {
        use Function::*;
        let mut numbered = arguments.iter().enumerate();
        if let Some(flaw) = numbered.find_map(|(at, it)| Takes::of(function, at).refuses(it, at)) {
            return Some(flaw);
        }
        let first = arguments.first()?;
        let number = |at: usize| arguments.get(at).and_then(Value::as_f64).unwrap_or_default();
        let unfit = |operand, fault| Self::unfit(operand, fault, GUARD);
        Some(match function {
            Abs | Round | Floor | Ceil => Self::OVERFLOW,
            Pow if number(0) > 0.0 || (number(0) < 0.0 && number(1).fract() == 0.0) => {
                Self::OVERFLOW
            }
            Least | Greatest => {
                let odd = arguments.iter().position(|it| it.compare(first).is_none())?;
                let operand = if first.kind() == Kind::Text { 0 } else { odd };
                let cure = Cure::Say("give all its arguments one type, by `fields` or CAST");
                let fault = "which has no order with the others and gives null";
                Self { kind: MismatchKind::WrongType, operand, fault, cure }
            }
            Substring => unfit(2, "and a negative length gives null"),
            SplitPart => Self::unfit(2, "which gives null", Cure::Say("pieces count from 1")),
            Contains => Takes::Text.refuses(arguments.get(1)?, 1)?,
            InCidr if first.as_str()?.trim().parse::<std::net::IpAddr>().is_ok() => return None,
            InCidr => Self::NO_ADDRESS,
            NullIf | Likes(..) => return None,
            Replace => Self { cure: Cure::Say("it may add at most 16 MiB"), ..Self::OVERFLOW },
            ParseJson if first.as_str()?.trim() == "null" => return None,
            ParseJson => unfit(0, "which is no JSON and gives null"),
            DateTrunc if first.as_str().and_then(CalendarUnit::parse).is_none() => {
                Self::unfit(0, "which gives null", Cure::Say(CalendarUnit::ADVICE))
            }
            DatePart if first.as_str().and_then(language::DatePart::parse).is_none() => {
                Self::unfit(0, "which gives null", Cure::Say(language::DatePart::ADVICE))
            }
            Tail => unfit(1, "and a negative count gives null"),
            DateTrunc | DatePart
                if super::cast::to_timestamp(arguments.get(1)?).is_some()
                    && arguments.len() > 2 =>
            {
                Self::unfit(2, "which gives null", ZONE)
            }
            DateTrunc | DatePart => Self::unfit(1, "which is no time and gives null", TIME),
            DistanceKm => {
                let operand = if number(0).abs() > 90.0 { 0 } else { 2 };
                Self::unfit(operand, "which is no latitude", Cure::Say("the latitude comes first"))
            }
            Hour | Weekday
                if super::cast::to_timestamp(first).is_some()
                    && arguments.get(1).is_some_and(|zone| zone.kind() != Kind::Timestamp) =>
            {
                Self::unfit(1, "which gives null", ZONE)
            }
            Hour | Weekday | Cast(Type::Timestamp) => {
                Self::unfit(0, "which is no time and gives null", TIME)
            }
            Cast(_) if first.kind() == Kind::Number || first.as_str().is_some_and(is_numeral) => {
                Self { cure: Cure::Say("CAST it to a type that holds it"), ..Self::OVERFLOW }
            }
            _ => unfit(0, "for which it gives null"),
        })
    }
}

/// The values that a function takes in one place.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Anything,
    Text,
    TextOrList,
    Number,
    Integer,
    /// A number or a duration.
    Size,
    Duration,
}

impl Takes {
    fn of(function: Function, at: usize) -> Self {
        use Function::*;
        match (function, at) {
            (Abs, _) => Self::Size,
            (Round | Substring | Tail, 1..) | (SplitPart | RegexpExtract, 2) => Self::Integer,
            (Round | Floor | Ceil | Sqrt | Pow | Ln | DistanceKm, _) => Self::Number,
            (Length | Contains, 0) | (Likes(..), 1..) => Self::TextOrList,
            (Likes(..) | Trim | Replace | Split | Sha256 | ParseJson, _) => Self::Text,
            (Lower | Upper | Substring | SplitPart | RegexpExtract | Matches, _)
            | (StartsWith | EndsWith | Like | Ilike, _)
            | (HasField, 1..)
            | (InCidr, 0) => Self::Text,
            (Seconds, _) => Self::Duration,
            _ => Self::Anything,
        }
    }

    fn refuses(self, value: &Value, operand: usize) -> Option<Flaw> {
        let (fault, declared) = match (self, value.kind()) {
            (Self::Anything, _)
            | (_, Kind::Null)
            | (Self::Text | Self::TextOrList, Kind::Text)
            | (Self::TextOrList, Kind::List)
            | (Self::Number | Self::Size, Kind::Number)
            | (Self::Size | Self::Duration, Kind::Duration) => return None,
            (Self::Integer, _) if value.as_i64().is_some() => return None,
            (Self::Text | Self::TextOrList, _) => ("where it takes text, and gave null", "string"),
            (Self::Number | Self::Size, _) => ("where it takes a number, and gave null", "float"),
            (Self::Integer, _) => ("where it takes a whole number, and gave null", "integer"),
            (Self::Duration, _) => ("where it takes a duration, and gave null", "duration"),
        };
        let cure = match value.kind() {
            Kind::List => Cure::Explode,
            Kind::Object => Cure::Say("name one of its fields"),
            _ => Cure::Declare(declared),
        };
        Some(Flaw { kind: MismatchKind::WrongType, operand, fault, cure })
    }
}
