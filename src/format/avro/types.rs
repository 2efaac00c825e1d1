//! A schema with its names resolved to indexes.

use ahash::AHashMap;
use apache_avro::Schema;
use apache_avro::schema::{InnerDecimalSchema, UuidSchema};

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
        scale: u16,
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
    /// Each of `references` stands after those that it refers to.
    pub fn parse(text: &str, references: &[(String, String)]) -> Result<Self, String> {
        let invalid =
            |cause: &dyn std::fmt::Display| format!("the Avro schema is invalid: {cause}");
        let text = text.trim_start_matches('\u{feff}');
        let parsed = Schema::parse_str_with_list(text, references.iter().map(|(_, text)| text));
        let (root, referenced) = parsed.map_err(|error| invalid(&error))?;
        let mut definitions = AHashMap::new();
        referenced.iter().chain([&root]).for_each(|schema| define(schema, &mut definitions));
        let (enums, items, unions, records) = Default::default();
        let types = Self { root: Type::Null, enums, items, unions, records };
        let mut builder = Builder { types, definitions, named: AHashMap::new() };
        let root = builder.add(&root).map_err(|cause| invalid(&cause))?;
        Ok(Self { root, ..builder.types })
    }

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

/// Lists the named types in `schema`.
fn define<'a>(schema: &'a Schema, definitions: &mut AHashMap<String, &'a Schema>) {
    match schema {
        Schema::Ref { .. } => return,
        Schema::Array(array) => define(&array.items, definitions),
        Schema::Map(map) => define(&map.types, definitions),
        Schema::Union(union) => union.variants().iter().for_each(|it| define(it, definitions)),
        Schema::Record(record) => {
            record.fields.iter().for_each(|it| define(&it.schema, definitions))
        }
        _ => {}
    }
    if let Some(name) = schema.name() {
        definitions.insert(name.fullname(None), schema);
    }
}

struct Builder<'a> {
    types: Types,
    definitions: AHashMap<String, &'a Schema>,
    /// The records begun so far, which may contain themselves.
    named: AHashMap<String, Type>,
}

impl Builder<'_> {
    fn add(&mut self, schema: &Schema) -> Result<Type, String> {
        fn push<T>(list: &mut Vec<T>, item: T) -> u32 {
            list.push(item);
            list.len() as u32 - 1
        }
        let size = |size: usize| u32::try_from(size).map(Some).map_err(|_| "a size is too large");
        let digits = |count: usize| u16::try_from(count).map_err(|_| "a decimal is too long");
        Ok(match schema {
            Schema::Null => Type::Null,
            Schema::Boolean => Type::Boolean,
            Schema::Int => Type::Int,
            Schema::Long => Type::Long,
            Schema::Float => Type::Float,
            Schema::Double => Type::Double,
            Schema::String => Type::String,
            Schema::Uuid(UuidSchema::String) => Type::UuidText,
            Schema::Bytes => Type::Bytes(None),
            Schema::Fixed(fixed) => Type::Bytes(size(fixed.size)?),
            Schema::Uuid(UuidSchema::Bytes) => Type::Uuid(None),
            Schema::Uuid(UuidSchema::Fixed(fixed)) => Type::Uuid(size(fixed.size)?),
            Schema::Decimal(decimal) => Type::Decimal {
                size: match &decimal.inner {
                    InnerDecimalSchema::Bytes => None,
                    InnerDecimalSchema::Fixed(fixed) => size(fixed.size)?,
                },
                scale: digits(decimal.scale)?,
                precision: digits(decimal.precision)?,
            },
            Schema::BigDecimal => Type::BigDecimal,
            Schema::Date => Type::Timestamp(Unit::Days),
            Schema::TimestampMillis | Schema::LocalTimestampMillis => {
                Type::Timestamp(Unit::Milliseconds)
            }
            Schema::TimestampMicros | Schema::LocalTimestampMicros => {
                Type::Timestamp(Unit::Microseconds)
            }
            Schema::TimestampNanos | Schema::LocalTimestampNanos => {
                Type::Timestamp(Unit::Nanoseconds)
            }
            Schema::TimeMillis => Type::TimeOfDay(Unit::Milliseconds),
            Schema::TimeMicros => Type::TimeOfDay(Unit::Microseconds),
            Schema::Duration(_) => Type::Period,
            Schema::Enum(choice) => {
                let symbols = choice.symbols.iter().map(Text::from).collect();
                Type::Enum(push(&mut self.types.enums, symbols))
            }
            Schema::Array(array) => {
                let item = self.add(&array.items)?;
                Type::Array(push(&mut self.types.items, item))
            }
            Schema::Map(map) => {
                let item = self.add(&map.types)?;
                Type::Map(push(&mut self.types.items, item))
            }
            Schema::Union(union) => {
                let branches = union.variants().iter().map(|branch| self.add(branch));
                let branches = branches.collect::<Result<_, _>>()?;
                Type::Union(push(&mut self.types.unions, branches))
            }
            Schema::Record(record) => {
                let name = record.name.fullname(None);
                if let Some(known) = self.named.get(&name) {
                    return Ok(*known);
                }
                let index = push(&mut self.types.records, Vec::new());
                self.named.insert(name, Type::Record(index));
                for field in &record.fields {
                    let (of, default) = (self.add(&field.schema)?, field.default.clone());
                    let name = field.name.as_str().into();
                    self.types.records[index as usize].push(Field { name, of, default });
                }
                Type::Record(index)
            }
            Schema::Ref { name } => {
                let name = name.fullname(None);
                let definition = self.definitions.get(&name).copied();
                self.add(definition.ok_or_else(|| format!("`{name}` is not defined"))?)?
            }
        })
    }
}
