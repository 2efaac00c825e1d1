//! A message type and those that it holds, laid out for reading.

use ahash::AHashMap;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor, Value as Reflected};

use super::known::Known;
use crate::event::{Text, Value};
use crate::format::DecodeError;
use crate::format::binary;
use crate::format::outline::{Outline, Tracer};
use crate::format::shape::Shape;
use crate::format::stray::Parsed;

/// The first message is the record's own.
#[derive(Debug)]
pub struct Messages {
    pub(super) messages: Vec<Message>,
    pub(super) enums: Vec<AHashMap<i32, Value>>,
}

#[derive(Debug, Default)]
pub(super) struct Message {
    /// In the order of their numbers.
    pub fields: Vec<Field>,
    pub known: Option<Known>,
}

#[derive(Debug)]
pub(super) struct Field {
    pub number: u32,
    pub name: Text,
    pub of: Type,
    pub count: Count,
    /// The value when the record doesn't hold the field.
    pub default: Value,
    /// Whether it is a map's value, for which an absent message is an empty one.
    pub is_in_map: bool,
    /// The other fields of its `oneof`, which it displaces.
    pub rivals: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Count {
    One,
    List,
    Map,
}

/// The numbers index the lists of [`Messages`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Double,
    Float,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Bool,
    String,
    Bytes,
    Enum(usize),
    Message(usize),
    Group(usize),
}

impl Messages {
    pub fn new(root: MessageDescriptor) -> Self {
        let mut plan = Self { messages: Vec::new(), enums: Vec::new() };
        let mut found = vec![root];
        while let Some(message) = found.get(plan.messages.len()).cloned() {
            let mut declared: Vec<_> = message.fields().collect();
            declared.sort_by_key(FieldDescriptor::number);
            let fields = declared.iter().map(|field| plan.field(field, &declared, &mut found));
            let fields = fields.collect();
            plan.messages.push(Message { fields, known: Known::named(message.full_name()) });
        }
        plan
    }

    fn field(
        &mut self,
        field: &FieldDescriptor,
        all: &[FieldDescriptor],
        found: &mut Vec<MessageDescriptor>,
    ) -> Field {
        let of = match field.kind() {
            Kind::Double => Type::Double,
            Kind::Float => Type::Float,
            Kind::Int32 => Type::Int32,
            Kind::Int64 => Type::Int64,
            Kind::Uint32 => Type::Uint32,
            Kind::Uint64 => Type::Uint64,
            Kind::Sint32 => Type::Sint32,
            Kind::Sint64 => Type::Sint64,
            Kind::Fixed32 => Type::Fixed32,
            Kind::Fixed64 => Type::Fixed64,
            Kind::Sfixed32 => Type::Sfixed32,
            Kind::Sfixed64 => Type::Sfixed64,
            Kind::Bool => Type::Bool,
            Kind::String => Type::String,
            Kind::Bytes => Type::Bytes,
            Kind::Enum(choice) => {
                let is_null = choice.full_name() == "google.protobuf.NullValue";
                let mut symbols = AHashMap::new();
                for symbol in &choice.enum_descriptor_proto().value {
                    let value = if is_null { Value::Null } else { Value::text(symbol.name()) };
                    symbols.entry(symbol.number()).or_insert(value);
                }
                self.enums.push(symbols);
                Type::Enum(self.enums.len() - 1)
            }
            Kind::Message(message) => {
                let index = found.iter().position(|known| *known == message).unwrap_or_else(|| {
                    found.push(message);
                    found.len() - 1
                });
                if field.is_group() { Type::Group(index) } else { Type::Message(index) }
            }
        };
        let count = match (field.is_map(), field.is_list()) {
            (true, _) => Count::Map,
            (_, true) => Count::List,
            _ => Count::One,
        };
        let oneof = field.containing_oneof();
        let is_rival =
            |i: &usize| oneof.is_some() && all[*i] != *field && all[*i].containing_oneof() == oneof;
        let rivals = (0..all.len()).filter(is_rival).collect();
        let default = self.default_of(field, of);
        let is_in_map = field.parent_message().is_map_entry();
        Field {
            number: field.number(),
            name: field.name().into(),
            of,
            count,
            default,
            is_in_map,
            rivals,
        }
    }

    /// Writers leave out a plain field that is zero, so its absence means zero. A field that can
    /// tell that it is unset is null, unless the schema gives it a default.
    fn default_of(&self, field: &FieldDescriptor, of: Type) -> Value {
        let has_default = field.field_descriptor_proto().default_value.is_some();
        if field.supports_presence() && !has_default && !field.parent_message().is_map_entry() {
            return Value::Null;
        }
        match (field.default_value(), of) {
            (Reflected::Bool(flag), _) => Value::Bool(flag),
            (Reflected::I32(number), _) => Value::Int(number.into()),
            (Reflected::U32(number), _) => Value::Int(number.into()),
            (Reflected::I64(number), _) => Value::Int(number),
            (Reflected::U64(number), _) => unsigned(number),
            (Reflected::F32(number), _) => binary::single(number),
            (Reflected::F64(number), _) => Value::float(number),
            (Reflected::String(text), _) => Value::text(text),
            (Reflected::Bytes(bytes), _) => binary::blob(&bytes),
            (Reflected::EnumNumber(number), Type::Enum(index)) => self.symbol(index, number),
            (Reflected::List(_), _) => Value::List([].into()),
            (Reflected::Map(_), _) => Value::Object([].into()),
            _ => Value::Null,
        }
    }

    /// A number that the schema doesn't name stays a number.
    pub(super) fn symbol(&self, index: usize, number: i32) -> Value {
        self.enums[index].get(&number).cloned().unwrap_or(Value::Int(number.into()))
    }

    pub fn outline(&self) -> Outline {
        self.outline_of(Type::Message(0), &mut Tracer::default())
    }

    fn outline_of(&self, of: Type, tracer: &mut Tracer<usize>) -> Outline {
        let index = match of {
            Type::Double | Type::Float => return Outline::Float,
            Type::Bool => return Outline::Boolean,
            Type::String | Type::Bytes | Type::Enum(_) => return Outline::Text,
            Type::Message(index) | Type::Group(index) => index,
            _ => return Outline::Integer,
        };
        tracer.inside(index, |tracer| {
            let message = &self.messages[index];
            let mut outline = |field: &Field| match (field.count, self.outline_of(field.of, tracer))
            {
                (Count::One, outline) => outline,
                (Count::List, item) => Outline::List(item.into()),
                (Count::Map, entry) => {
                    Outline::Map(entry.member("value").unwrap_or_default().into())
                }
            };
            match (message.known.map(Known::outline), &message.fields[..]) {
                (Some(Some(known)), _) => known,
                (Some(None), [only]) => outline(only),
                (Some(None), _) => Outline::Unknown,
                (None, all) => {
                    Outline::Object(all.iter().map(|f| (f.name.clone(), outline(f))).collect())
                }
            }
        })
    }
}

/// Reads only the record's own fields that are in use.
pub struct Projector {
    messages: Messages,
    /// By field.
    shapes: Vec<Option<Shape>>,
}

impl Projector {
    pub fn new(messages: Messages, shape: &Shape) -> Self {
        let fields = messages.messages[0].fields.iter();
        Self { shapes: fields.map(|field| shape.child(&field.name).cloned()).collect(), messages }
    }

    /// Reads a whole record.
    pub fn parse_record(&self, bytes: &[u8]) -> Result<Parsed, DecodeError> {
        let read = |lossy| match lossy {
            true => self.messages.message::<true>(0, bytes, 0),
            false => self.messages.message::<false>(0, bytes, 0),
        };
        Parsed::of_binary(read).map_err(|fault| fault.explain("Protobuf"))
    }

    /// Fills `slots`. False, with nothing read, if the message stands for one value.
    pub fn project(&self, bytes: &[u8], slots: &mut [Value]) -> Result<bool, DecodeError> {
        if self.messages.messages[0].known.is_some() {
            return Ok(false);
        }
        let wanted = |field: usize| self.shapes[field].is_some();
        let read = self.messages.fields::<false>(0, bytes, 0, &wanted, &mut |field, value| {
            self.shapes[field]
                .iter()
                .zip([value])
                .for_each(|(shape, value)| shape.fill(value, slots));
        });
        read.map(|()| true).map_err(|fault| fault.explain("Protobuf"))
    }
}

/// An unsigned number. Past the largest integer it is a decimal, as in JSON.
pub(super) fn unsigned(number: u64) -> Value {
    Value::whole(number.into())
}
