//! The wire format. Fields come in any order and any number of times, so each is gathered first.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::plan::{Count, Field, Messages, Type, unsigned};
use crate::event::{Text, Value};
use crate::format::MAX_DEPTH;
use crate::format::binary::{self, Fault, unzigzag, varint};
use crate::format::json::object_of;

const VARINT: u64 = 0;
const EIGHT_BYTES: u64 = 1;
const SIZED: u64 = 2;
const GROUP_START: u64 = 3;
const GROUP_END: u64 = 4;
const FOUR_BYTES: u64 = 5;

enum Gathered<'a> {
    Nothing,
    Scalar(Value),
    Items(Vec<Value>),
    /// A message that comes in parts is the merger of them, which is their bytes joined.
    Message(Cow<'a, [u8]>),
}

impl Messages {
    /// Reads a message that is inside `depth` others. If `LOSSY`, its strings needn't be UTF-8.
    pub(super) fn message<const LOSSY: bool>(
        &self,
        index: usize,
        bytes: &[u8],
        depth: usize,
    ) -> Result<Value, Fault> {
        let message = &self.messages[index];
        let mut values: SmallVec<[Value; 8]> = SmallVec::new();
        self.fields::<LOSSY>(index, bytes, depth, &|_| true, &mut |_, value| values.push(value))?;
        match message.known {
            Some(known) => known.value(&values),
            None => {
                let names = message.fields.iter().map(|field| field.name.clone());
                Ok(Value::Object(names.zip(values).collect()))
            }
        }
    }

    /// Gives `take` the value of each wanted field, in order. Other fields are passed over.
    #[inline]
    pub(super) fn fields<const LOSSY: bool>(
        &self,
        index: usize,
        mut bytes: &[u8],
        depth: usize,
        wanted: &impl Fn(usize) -> bool,
        take: &mut impl FnMut(usize, Value),
    ) -> Result<(), Fault> {
        if depth >= MAX_DEPTH {
            return Err(Fault::Depth);
        }
        let fields = &self.messages[index].fields;
        let mut gathered: SmallVec<[Gathered; 16]> =
            fields.iter().map(|_| Gathered::Nothing).collect();
        while !bytes.is_empty() {
            let (number, wire) = tag(&mut bytes)?;
            // Fields are mostly numbered from 1 without gaps.
            let place = match fields.get(number as usize - 1) {
                Some(field) if field.number == number => Some(number as usize - 1),
                _ => fields.binary_search_by_key(&number, |field| field.number).ok(),
            };
            let payload = payload(&mut bytes, number, wire, depth)?;
            let Some(place) = place else { continue };
            let field = &fields[place];
            let is_packed = wire == SIZED && field.count == Count::List;
            if wire != wire_type(field.of) && !is_packed {
                return Err(Fault::Tag);
            }
            field.rivals.iter().for_each(|rival| gathered[*rival] = Gathered::Nothing);
            if wanted(place) {
                self.gather::<LOSSY>(field, wire, payload, depth, &mut gathered[place])?;
            }
        }
        for (place, gathered) in gathered.into_iter().enumerate().filter(|it| wanted(it.0)) {
            let field = &fields[place];
            take(
                place,
                match gathered {
                    Gathered::Nothing
                        if field.is_in_map && matches!(field.of, Type::Message(_)) =>
                    {
                        self.value::<LOSSY>(field.of, &[], depth)?
                    }
                    Gathered::Nothing => field.default.clone(),
                    Gathered::Scalar(value) => value,
                    Gathered::Items(entries) if field.count == Count::Map => map(&entries),
                    Gathered::Items(items) => Value::List(items.into()),
                    Gathered::Message(bytes) => self.value::<LOSSY>(field.of, &bytes, depth)?,
                },
            );
        }
        Ok(())
    }

    #[inline]
    fn gather<'a, const LOSSY: bool>(
        &self,
        field: &Field,
        wire: u64,
        mut bytes: &'a [u8],
        depth: usize,
        gathered: &mut Gathered<'a>,
    ) -> Result<(), Fault> {
        if field.count == Count::One {
            match (field.of, &mut *gathered) {
                (_, Gathered::Message(parts)) => parts.to_mut().extend_from_slice(bytes),
                (Type::Message(_) | Type::Group(_), _) => {
                    *gathered = Gathered::Message(bytes.into())
                }
                (of, _) => *gathered = Gathered::Scalar(self.value::<LOSSY>(of, bytes, depth)?),
            }
            return Ok(());
        }
        let mut items = match std::mem::replace(gathered, Gathered::Nothing) {
            Gathered::Items(items) => items,
            _ => Vec::new(),
        };
        // A list is a level of its own, while a map's entries already are one.
        let depth = depth + usize::from(field.count == Count::List);
        match wire_type(field.of) {
            own if own == wire => items.push(self.value::<LOSSY>(field.of, bytes, depth)?),
            GROUP_START => return Err(Fault::Tag),
            packed => {
                while !bytes.is_empty() {
                    let item = payload(&mut bytes, field.number, packed, depth)?;
                    items.push(self.value::<LOSSY>(field.of, item, depth)?);
                }
            }
        }
        *gathered = Gathered::Items(items);
        Ok(())
    }

    /// Reads the payload of a field of a message at `depth`.
    fn value<const LOSSY: bool>(
        &self,
        of: Type,
        mut payload: &[u8],
        depth: usize,
    ) -> Result<Value, Fault> {
        let bytes = &mut payload;
        Ok(match of {
            Type::Double => Value::float(f64::from_le_bytes(binary::array(bytes)?)),
            Type::Float => binary::single(f32::from_le_bytes(binary::array(bytes)?)),
            Type::Int32 => Value::Int((varint(bytes)? as i32).into()),
            Type::Int64 => Value::Int(varint(bytes)? as i64),
            Type::Uint32 => Value::Int((varint(bytes)? as u32).into()),
            Type::Uint64 => unsigned(varint(bytes)?),
            Type::Sint32 => Value::Int(unzigzag((varint(bytes)? as u32).into())),
            Type::Sint64 => Value::Int(unzigzag(varint(bytes)?)),
            Type::Fixed32 => Value::Int(u32::from_le_bytes(binary::array(bytes)?).into()),
            Type::Fixed64 => unsigned(u64::from_le_bytes(binary::array(bytes)?)),
            Type::Sfixed32 => Value::Int(i32::from_le_bytes(binary::array(bytes)?).into()),
            Type::Sfixed64 => Value::Int(i64::from_le_bytes(binary::array(bytes)?)),
            Type::Bool => Value::Bool(varint(bytes)? != 0),
            Type::String => Value::Str(binary::text_or_marks(bytes, LOSSY)?),
            Type::Bytes => binary::blob(bytes),
            Type::Enum(index) => self.symbol(index, varint(bytes)? as i32),
            Type::Message(index) | Type::Group(index) => {
                self.message::<LOSSY>(index, bytes, depth + 1)?
            }
        })
    }
}

fn map(entries: &[Value]) -> Value {
    let field = |entry: &Value| {
        let name = match entry.field("key")? {
            Value::Str(text) => text.clone(),
            other => Text::from(other.to_string()),
        };
        Some((name, entry.field("value")?.clone()))
    };
    object_of(entries.iter().filter_map(field).collect())
}

fn wire_type(of: Type) -> u64 {
    match of {
        Type::Double | Type::Fixed64 | Type::Sfixed64 => EIGHT_BYTES,
        Type::Float | Type::Fixed32 | Type::Sfixed32 => FOUR_BYTES,
        Type::String | Type::Bytes | Type::Message(_) => SIZED,
        Type::Group(_) => GROUP_START,
        _ => VARINT,
    }
}

/// A field's number, which is at least 1, and its wire type.
#[inline(always)]
fn tag(bytes: &mut &[u8]) -> Result<(u32, u64), Fault> {
    let tag = varint(bytes)?;
    let number = u32::try_from(tag).ok().map(|tag| tag >> 3).filter(|number| *number > 0);
    Ok((number.ok_or(Fault::Tag)?, tag & 7))
}

/// Takes the bytes of one field, without its length or the end of its group.
#[inline(always)]
fn payload<'a>(
    bytes: &mut &'a [u8],
    number: u32,
    wire: u64,
    depth: usize,
) -> Result<&'a [u8], Fault> {
    let start = *bytes;
    match wire {
        VARINT => varint(bytes).map(|_| &start[..start.len() - bytes.len()]),
        EIGHT_BYTES => binary::take(bytes, 8),
        FOUR_BYTES => binary::take(bytes, 4),
        SIZED => {
            let length = usize::try_from(varint(bytes)?).map_err(|_| Fault::Ended)?;
            binary::take(bytes, length)
        }
        GROUP_START => group(bytes, number, depth + 1),
        _ => Err(Fault::Tag),
    }
}

#[inline(never)]
fn group<'a>(bytes: &mut &'a [u8], number: u32, depth: usize) -> Result<&'a [u8], Fault> {
    if depth >= MAX_DEPTH {
        return Err(Fault::Depth);
    }
    let start = *bytes;
    loop {
        let content = &start[..start.len() - bytes.len()];
        match tag(bytes)? {
            (closed, GROUP_END) if closed == number => return Ok(content),
            (inner, wire) => payload(bytes, inner, wire, depth)?,
        };
    }
}
