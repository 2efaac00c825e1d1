//! A schema with its names resolved to indexes.

use crate::event::{DAY, MILLISECOND, Micros, Text};
use crate::format::outline::{Outline, Tracer};

/// The numbers index the lists of [`Types`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    /// Of a fixed size, or else led by their length.
    Bytes(Option<u32>),
    Uuid(Option<u32>),
    UuidText,
    Decimal {
        size: Option<u32>,
        scale: i16,
        precision: u16,
    },
    BigDecimal,
    /// Since the epoch.
    Timestamp(Unit),
    /// Since midnight.
    TimeOfDay(Unit),
    /// Months, days and milliseconds.
    Period,
    Enum(u32),
    Array(u32),
    Map(u32),
    Union(u32),
    Record(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Days,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl Unit {
    #[inline]
    pub fn to_micros(self, count: i64) -> Option<Micros> {
        match self {
            Self::Days => count.checked_mul(DAY),
            Self::Milliseconds => count.checked_mul(MILLISECOND),
            Self::Microseconds => Some(count),
            Self::Nanoseconds => Some(count.div_euclid(1_000)),
        }
    }

    pub fn count(self, micros: Micros) -> Option<i64> {
        match self {
            Self::Days => Some(micros.div_euclid(DAY)),
            Self::Milliseconds => Some(micros.div_euclid(MILLISECOND)),
            Self::Microseconds => Some(micros),
            Self::Nanoseconds => micros.checked_mul(1_000),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Text,
    pub of: Type,
    pub default: Option<serde_json::Value>,
}

#[derive(Clone, Debug)]
pub struct Types {
    pub root: Type,
    pub enums: Vec<Vec<Text>>,
    /// Of arrays and maps.
    pub items: Vec<Type>,
    pub unions: Vec<Vec<Type>>,
    pub records: Vec<Vec<Field>>,
}

impl Types {
    /// The record's own fields that have no default and can't be null.
    pub fn required_fields(&self) -> impl Iterator<Item = &Text> {
        let fields = match self.root {
            Type::Record(index) => &self.records[index as usize][..],
            _ => &[],
        };
        let is_required = |field: &&Field| match field.of {
            Type::Null => false,
            Type::Union(index) if self.unions[index as usize].contains(&Type::Null) => false,
            _ => field.default.is_none(),
        };
        fields.iter().filter(is_required).map(|field| &field.name)
    }

    pub fn outline(&self) -> Outline {
        self.outline_of(self.root, &mut Tracer::default())
    }

    fn outline_of(&self, of: Type, tracer: &mut Tracer<u32>) -> Outline {
        let mut item = |index: u32| Box::new(self.outline_of(self.items[index as usize], tracer));
        match of {
            Type::Null | Type::Period => Outline::Unknown,
            Type::Boolean => Outline::Boolean,
            Type::Int | Type::Long => Outline::Integer,
            Type::Float | Type::Double | Type::Decimal { .. } | Type::BigDecimal => Outline::Float,
            Type::String | Type::UuidText | Type::Bytes(_) | Type::Uuid(_) | Type::Enum(_) => {
                Outline::Text
            }
            Type::Timestamp(_) => Outline::Timestamp,
            Type::TimeOfDay(_) => Outline::Duration,
            Type::Array(index) => Outline::List(item(index)),
            Type::Map(index) => Outline::Map(item(index)),
            Type::Union(index) => {
                let branches = self.unions[index as usize].iter().filter(|it| **it != Type::Null);
                Outline::any_of(branches.map(|branch| self.outline_of(*branch, tracer)))
            }
            Type::Record(index) => tracer.inside(index, |tracer| {
                let fields = self.records[index as usize].iter();
                let outline =
                    |field: &Field| (field.name.clone(), self.outline_of(field.of, tracer));
                Outline::Object(fields.map(outline).collect())
            }),
        }
    }
}
