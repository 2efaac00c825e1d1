//! Values and events.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::exact::Exact;

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Datum {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Decimal(Exact),
    Text(String),
    Time(i64),
    Span(i64),
    List(Vec<Datum>),
    Object(BTreeMap<String, Datum>),
}

impl Datum {
    pub fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Object(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    pub fn field(&self, name: &str) -> Self {
        match self {
            Self::Object(fields) => fields.get(name).cloned().unwrap_or(Self::Null),
            _ => Self::Null,
        }
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Decimal(ref number) => Some(number.float()),
            _ => None,
        }
    }

    pub fn is_decimal(&self) -> bool {
        matches!(self, Self::Decimal(_))
    }

    pub fn decimal(number: Exact) -> Self {
        number.held().map_or_else(|| Self::Float(number.float()), Self::Decimal)
    }

    /// What a number stands for where it meets a decimal.
    pub fn exact(&self) -> Option<Exact> {
        match self {
            Self::Decimal(number) => Some(number.clone()),
            other => other.number().map(Exact::of_float),
        }
    }

    /// None for nulls and unlike types.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Time(a), Self::Time(b)) | (Self::Span(a), Self::Span(b)) => Some(a.cmp(b)),
            (Self::Decimal(_), _) | (_, Self::Decimal(_)) => {
                self.exact()?.partial_cmp(&other.exact()?)
            }
            _ => self.number()?.partial_cmp(&other.number()?),
        }
    }

    /// The form in which `1` is `1.0`, and the order of a summation leaves no trace.
    pub fn canonical(self) -> Self {
        match self {
            Self::Int(number) => Self::Float(number as f64),
            Self::Float(number) => Self::Float((number * 1e6).round() / 1e6),
            Self::Decimal(number) if number.rounded(6) == number => Self::Float(number.float()),
            Self::List(items) => Self::List(items.into_iter().map(Self::canonical).collect()),
            Self::Object(mut fields) => {
                for value in fields.values_mut() {
                    *value = std::mem::replace(value, Self::Null).canonical();
                }
                Self::Object(fields)
            }
            other => other,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    /// Streams are named by one letter.
    pub stream: char,
    pub time: i64,
    /// Sorts in processing order, and is the event's identity.
    pub position: Vec<i64>,
    pub late: bool,
    pub record: Datum,
}

impl Event {
    pub fn comes_before(&self, other: &Self) -> bool {
        self.time < other.time || (self.stream == other.stream && self.position < other.position)
    }

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
