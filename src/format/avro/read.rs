//! Reads or skips one Avro value.

use super::types::{Type, Types};
use crate::event::{Text, Value};
use crate::format::binary::{self, Fault};
use crate::format::json::object_of;
use crate::format::stray::Parsed;
use crate::format::{DecodeError, MAX_DEPTH};

pub struct Reader<'a> {
    types: &'a Types,
    rest: &'a [u8],
    /// How many more items and records may come. Nulls take no bytes, so a few bytes could
    /// otherwise claim a list without end.
    allowance: usize,
    /// Whether a string that isn't UTF-8 is read all the same.
    lossy: bool,
}

impl Types {
    /// Reads a whole record.
    pub fn parse_record(&self, bytes: &[u8]) -> Result<Parsed, DecodeError> {
        let read = |lossy| {
            let mut reader = Reader { lossy, ..Reader::new(self, bytes) };
            reader.value(self.root, 0).and_then(|value| reader.end().map(|()| value))
        };
        Parsed::of_binary(read).map_err(|fault| fault.explain("Avro"))
    }

    /// The length of the record that `bytes` begin with.
    #[inline]
    pub fn length(&self, bytes: &[u8]) -> Result<usize, DecodeError> {
        let mut rest = bytes;
        let passed = match self.root {
            Type::Record(index) => {
                let mut fields = self.records[index as usize].iter();
                fields.try_for_each(|field| self.pass(field.of, bytes, &mut rest))
            }
            other => Reader::pass(self, other, bytes, rest).map(|after| rest = after),
        };
        passed.map(|()| bytes.len() - rest.len()).map_err(|fault| fault.explain("Avro"))
    }

    /// The usual fields are passed with no reader, which keeps `rest` in registers.
    #[inline(always)]
    fn pass<'a>(&'a self, of: Type, whole: &'a [u8], rest: &mut &'a [u8]) -> Result<(), Fault> {
        match of {
            Type::Int | Type::Long | Type::Timestamp(_) => binary::varint(rest).map(drop),
            Type::Double => binary::take(rest, 8).map(drop),
            Type::String => {
                let length = usize::try_from(binary::unzigzag(binary::varint(rest)?));
                binary::take(rest, length.map_err(|_| Fault::Length)?).map(drop)
            }
            _ => Reader::pass(self, of, whole, rest).map(|after| *rest = after),
        }
    }
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(types: &'a Types, bytes: &'a [u8]) -> Self {
        Self { types, rest: bytes, allowance: 65_536 + 4 * bytes.len(), lossy: false }
    }

    /// What is left of `rest` after one value.
    #[inline(never)]
    fn pass(
        types: &'a Types,
        of: Type,
        whole: &'a [u8],
        rest: &'a [u8],
    ) -> Result<&'a [u8], Fault> {
        let mut reader = Self { rest, ..Self::new(types, whole) };
        reader.skip(of, 0).map(|()| reader.rest)
    }

    #[inline]
    pub fn end(&self) -> Result<(), Fault> {
        if self.rest.is_empty() { Ok(()) } else { Err(Fault::Trailing) }
    }

    #[inline(always)]
    fn long(&mut self) -> Result<i64, Fault> {
        binary::varint(&mut self.rest).map(binary::unzigzag)
    }

    #[inline(always)]
    fn int(&mut self) -> Result<i64, Fault> {
        i32::try_from(self.long()?).map(i64::from).map_err(|_| Fault::Number)
    }

    #[inline(always)]
    fn bytes(&mut self, size: Option<u32>) -> Result<&'a [u8], Fault> {
        let length = match size {
            Some(size) => size as usize,
            None => usize::try_from(self.long()?).map_err(|_| Fault::Length)?,
        };
        binary::take(&mut self.rest, length)
    }

    /// Reads an index, and gives that one of `choices`.
    #[inline(always)]
    pub fn choose<'c, T>(&mut self, choices: &'c [T]) -> Result<&'c T, Fault> {
        usize::try_from(self.long()?).ok().and_then(|index| choices.get(index)).ok_or(Fault::Choice)
    }

    #[inline(always)]
    fn boolean(&mut self) -> Result<bool, Fault> {
        match binary::array(&mut self.rest)? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            _ => Err(Fault::Choice),
        }
    }

    /// [`Self::value`], without moving the commonest values through a result.
    #[inline(always)]
    pub fn value_into(&mut self, of: Type, depth: usize, slot: &mut Value) -> Result<(), Fault> {
        match of {
            Type::Long => *slot = Value::Int(self.long()?),
            Type::Int => *slot = Value::Int(self.int()?),
            Type::String => *slot = Value::Str(binary::text(self.bytes(None)?)?),
            _ => *slot = self.value(of, depth)?,
        }
        Ok(())
    }

    /// Reads a value that is inside `depth` others.
    #[inline(always)]
    pub fn value(&mut self, of: Type, depth: usize) -> Result<Value, Fault> {
        Ok(match of {
            Type::Null => Value::Null,
            Type::Boolean => Value::Bool(self.boolean()?),
            Type::Int => Value::Int(self.int()?),
            Type::Long => Value::Int(self.long()?),
            Type::Double => Value::float(f64::from_le_bytes(binary::array(&mut self.rest)?)),
            Type::String | Type::UuidText => {
                Value::Str(binary::text_or_marks(self.bytes(None)?, self.lossy)?)
            }
            Type::Timestamp(unit) => {
                Value::Timestamp(unit.to_micros(self.long()?).ok_or(Fault::Range)?)
            }
            _ => self.other_value(of, depth)?,
        })
    }

    #[inline(never)]
    fn other_value(&mut self, of: Type, depth: usize) -> Result<Value, Fault> {
        let types = self.types;
        Ok(match of {
            Type::Float => binary::single(f32::from_le_bytes(binary::array(&mut self.rest)?)),
            Type::Bytes(size) => binary::blob(self.bytes(size)?),
            Type::Uuid(size) => {
                let uuid = apache_avro::Uuid::from_slice(self.bytes(size)?);
                Value::text(uuid.map_err(|_| Fault::Ended)?.to_string())
            }
            Type::Decimal { size, scale, .. } => binary::decimal(self.bytes(size)?, scale.into())?,
            Type::BigDecimal => {
                let mut inner = Reader::new(types, self.bytes(None)?);
                binary::decimal(inner.bytes(None)?, inner.long()?)?
            }
            Type::TimeOfDay(unit) => {
                Value::Duration(unit.to_micros(self.long()?).ok_or(Fault::Range)?)
            }
            Type::Period => {
                let part = |name: &'static str| {
                    let count = u32::from_le_bytes(binary::array(&mut self.rest)?);
                    Ok((Text::const_new(name), Value::Int(count.into())))
                };
                let parts = ["months", "days", "milliseconds"].into_iter().map(part);
                Value::Object(parts.collect::<Result<_, Fault>>()?)
            }
            Type::Enum(index) => Value::Str(self.choose(&types.enums[index as usize])?.clone()),
            Type::Union(index) => {
                let branch = *self.choose(&types.unions[index as usize])?;
                self.value(branch, depth)?
            }
            Type::Array(index) => {
                let mut items = Vec::new();
                self.each_item(depth, |reader| {
                    items.push(reader.value(types.items[index as usize], depth + 1)?);
                    Ok(())
                })?;
                Value::List(items.into())
            }
            Type::Map(index) => {
                let mut fields = Vec::new();
                self.each_item(depth, |reader| {
                    let name = binary::text_or_marks(reader.bytes(None)?, reader.lossy)?;
                    fields.push((name, reader.value(types.items[index as usize], depth + 1)?));
                    Ok(())
                })?;
                object_of(fields)
            }
            Type::Record(index) => {
                let declared = &types.records[index as usize];
                self.enter(depth, 1)?;
                let mut fields = Vec::with_capacity(declared.len());
                for field in declared {
                    fields.push((field.name.clone(), self.value(field.of, depth + 1)?));
                }
                Value::Object(fields.into())
            }
            _ => self.value(of, depth)?,
        })
    }

    /// Passes over a value.
    #[inline(always)]
    pub fn skip(&mut self, of: Type, depth: usize) -> Result<(), Fault> {
        match of {
            Type::Null => Ok(()),
            Type::Boolean => self.boolean().map(drop),
            Type::Int => self.int().map(drop),
            Type::Long | Type::Timestamp(_) | Type::TimeOfDay(_) => self.long().map(drop),
            Type::Float => self.bytes(Some(4)).map(drop),
            Type::Double => self.bytes(Some(8)).map(drop),
            Type::String | Type::UuidText => self.bytes(None).map(drop),
            _ => self.skip_other(of, depth),
        }
    }

    #[inline(never)]
    fn skip_other(&mut self, of: Type, depth: usize) -> Result<(), Fault> {
        let types = self.types;
        match of {
            Type::Bytes(size) | Type::Uuid(size) | Type::Decimal { size, .. } => {
                self.bytes(size).map(drop)
            }
            Type::BigDecimal => self.bytes(None).map(drop),
            Type::Period => self.bytes(Some(12)).map(drop),
            Type::Enum(index) => self.choose(&types.enums[index as usize]).map(drop),
            Type::Union(index) => {
                let branch = *self.choose(&types.unions[index as usize])?;
                self.skip(branch, depth)
            }
            Type::Array(index) | Type::Map(index) => self.each_item(depth, |reader| {
                if matches!(of, Type::Map(_)) {
                    reader.skip(Type::String, depth)?;
                }
                reader.skip(types.items[index as usize], depth + 1)
            }),
            Type::Record(index) => {
                self.enter(depth, 1)?;
                let mut fields = types.records[index as usize].iter();
                fields.try_for_each(|field| self.skip(field.of, depth + 1))
            }
            _ => self.skip(of, depth),
        }
    }

    #[inline(always)]
    fn enter(&mut self, depth: usize, count: u64) -> Result<(), Fault> {
        let left = (self.allowance as u64).checked_sub(count).ok_or(Fault::Many)?;
        self.allowance = left as usize;
        if depth < MAX_DEPTH { Ok(()) } else { Err(Fault::Depth) }
    }

    /// Walks the blocks of an array or a map.
    fn each_item(
        &mut self,
        depth: usize,
        mut item: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        loop {
            let count = self.long()?;
            self.enter(depth, count.unsigned_abs())?;
            match count {
                0 => return Ok(()),
                // The block's size in bytes follows.
                ..0 => _ = self.long()?,
                _ => {}
            }
            (0..count.unsigned_abs()).try_for_each(|_| item(self))?;
        }
    }
}
