//! A few small values, packed into the bytes of a row.
//!
//! A cell is its slot, a head and the value's bytes. A head below [`TYPED`] is the length of a text.
//! Any other names a type, and has the length in its low four bits.

use crate::event::{Corrupt, Decimal, Text, Value, Writer};

const BYTES: usize = 46;

/// In place of a slot, after the last cell.
const END: u8 = u8::MAX;

const TYPED: u8 = 0x40;
const FALSE: u8 = 0x40;
const TRUE: u8 = 0x50;
const SHORT_INT: u8 = 0x64;
const INT: u8 = 0x68;
const FLOAT: u8 = 0x78;
const TIMESTAMP: u8 = 0x88;
const DURATION: u8 = 0x98;
/// The coefficient, with the scale in the low byte.
const DECIMAL: u8 = 0xa8;

#[derive(Clone, Copy, Debug)]
pub struct Cells([u8; BYTES]);

impl Cells {
    pub const EMPTY: Self = Self([END; BYTES]);

    /// Fills empty cells with the values that aren't null. False if they don't fit.
    #[inline(always)]
    pub fn pack<'a>(&mut self, values: impl Iterator<Item = (u32, &'a Value)>) -> bool {
        let mut free = &mut self.0[..];
        for (slot, value) in values {
            let (head, word) = match *value {
                Value::Null => continue,
                Value::Str(ref text) => {
                    let Some(rest) = put(free, slot, text.len() as u8, text.as_bytes()) else {
                        return false;
                    };
                    free = rest;
                    continue;
                }
                Value::Int(number) if let Ok(short) = i32::try_from(number) => {
                    let Some(rest) = put(free, slot, SHORT_INT, &short.to_le_bytes()) else {
                        return false;
                    };
                    free = rest;
                    continue;
                }
                Value::Int(number) => (INT, Some(number)),
                Value::Float(number) => (FLOAT, Some(number.to_bits() as i64)),
                Value::Timestamp(time) => (TIMESTAMP, Some(time)),
                Value::Duration(length) => (DURATION, Some(length)),
                Value::Decimal(number) if let Some(word) = decimal_word(number) => {
                    (DECIMAL, Some(word))
                }
                Value::Bool(flag) => (if flag { TRUE } else { FALSE }, None),
                Value::Decimal(_) | Value::List(_) | Value::Object(_) => return false,
            };
            let rest = match word {
                Some(word) => put(free, slot, head, &word.to_le_bytes()),
                None => put(free, slot, head, &[]),
            };
            let Some(rest) = rest else { return false };
            free = rest;
        }
        true
    }

    /// The head of a slot's cell, and the bytes from its value on.
    #[inline(always)]
    fn find(&self, slot: usize) -> Option<(u8, &[u8])> {
        let (slot, mut at) = (u8::try_from(slot).ok().filter(|slot| *slot != END)?, 0);
        while at < BYTES - 1 && self.0[at] != END {
            if self.0[at] == slot {
                return Some((self.0[at + 1], &self.0[at + 2..]));
            }
            at += 2 + length(self.0[at + 1]);
        }
        None
    }

    /// The bytes that are in use, or a few fewer that [`Cells::from_bytes`] puts back.
    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.0.iter().rposition(|byte| *byte != END).map_or(0, |last| last + 1)]
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Corrupt> {
        let mut cells = Self::EMPTY;
        cells.0.get_mut(..bytes.len()).ok_or(Corrupt("a row is too long"))?.copy_from_slice(bytes);
        Ok(cells)
    }

    pub fn slots(&self) -> impl Iterator<Item = usize> {
        let next = |at: &usize| Some(at + 2 + length(*self.0.get(at + 1)?));
        let slots = std::iter::successors(Some(0), next).map_while(|at| self.0.get(at).copied());
        slots.take_while(|slot| *slot != END).map(usize::from)
    }

    #[inline]
    pub fn value(&self, slot: usize) -> Value {
        self.find(slot).map_or(Value::Null, |(head, bytes)| unpack(head, bytes))
    }

    #[inline(always)]
    pub fn integer(&self, slot: usize) -> Option<i64> {
        match self.find(slot)? {
            (SHORT_INT, bytes) => Some(i32::from_le_bytes(*bytes.first_chunk()?).into()),
            (INT, bytes) => Some(i64::from_le_bytes(*bytes.first_chunk()?)),
            _ => None,
        }
    }

    /// As [`Writer::value`] of [`Cells::value`], without checking a text once more.
    #[inline]
    pub fn write(&self, slot: usize, out: &mut Writer) {
        match self.find(slot) {
            Some((length @ ..TYPED, bytes)) => out.text_value(&bytes[..usize::from(length)]),
            Some((head, bytes)) => out.value(&unpack(head, bytes)),
            None => out.value(&Value::Null),
        }
    }
}

/// Writes a cell at the start of `free`, and gives what is left.
#[inline(always)]
fn put<'a>(free: &'a mut [u8], slot: u32, head: u8, bytes: &[u8]) -> Option<&'a mut [u8]> {
    let slot = u8::try_from(slot).ok().filter(|slot| *slot != END)?;
    let ([first, second, own @ ..], rest) = free.split_at_mut_checked(2 + bytes.len())? else {
        return None;
    };
    (*first, *second) = (slot, head);
    own.copy_from_slice(bytes);
    Some(rest)
}

#[inline(always)]
fn length(head: u8) -> usize {
    usize::from(if head < TYPED { head } else { head & 0x0f })
}

fn decimal_word(number: Decimal) -> Option<i64> {
    let shifted = i64::try_from(number.coefficient()).ok()?.checked_mul(256)?;
    Some(shifted | i64::from(u8::try_from(number.scale()).ok()?))
}

#[inline]
fn unpack(head: u8, bytes: &[u8]) -> Value {
    let word = || bytes.first_chunk().map_or(0, |word| i64::from_le_bytes(*word));
    match head {
        SHORT_INT => Value::Int(bytes.first_chunk().map_or(0, |it| i32::from_le_bytes(*it)).into()),
        INT => Value::Int(word()),
        FLOAT => Value::Float(f64::from_bits(word() as u64)),
        ..TYPED => Text::from_utf8(&bytes[..usize::from(head)]).map_or(Value::Null, Value::Str),
        FALSE | TRUE => Value::Bool(head == TRUE),
        TIMESTAMP => Value::Timestamp(word()),
        DURATION => Value::Duration(word()),
        _ => Decimal::new((word() >> 8).into(), (word() as u8).into())
            .map_or(Value::Null, Value::Decimal),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(values: &[(u32, Value)]) -> Option<Cells> {
        let mut cells = Cells::EMPTY;
        cells.pack(values.iter().map(|(slot, value)| (*slot, value))).then_some(cells)
    }

    #[test]
    fn every_small_value_comes_back_as_it_was() {
        let decimal = |digits| Value::decimal(digits).unwrap();
        let values = [
            Value::Bool(false),
            Value::Bool(true),
            Value::Int(-1),
            Value::Int(i64::MIN),
            Value::Float(-0.0),
            Value::Timestamp(-5),
            Value::Duration(7),
            decimal("-19.99"),
            decimal("1e-200"),
            Value::text(""),
            Value::text("é".repeat(15)),
        ];
        for value in values {
            let cells =
                packed(&[(3, Value::Int(1)), (1, Value::Null), (254, value.clone())]).unwrap();
            assert_eq!(format!("{:?}", cells.value(254)), format!("{value:?}"));
            assert_eq!((cells.value(3), cells.value(255)), (Value::Int(1), Value::Null));
            assert_eq!(cells.slots().collect::<Vec<_>>(), [3, 254]);
        }
    }

    #[test]
    fn what_is_too_large_is_refused() {
        let text = |length| Value::text("x".repeat(length));
        assert_eq!(packed(&[(0, text(44))]).unwrap().value(0), text(44));
        let wide = Value::decimal("123456789012345678.5").unwrap();
        for value in [text(45), text(256), wide, Value::List([].into())] {
            assert!(packed(&[(0, value)]).is_none());
        }
        assert!(packed(&[(255, Value::Int(1))]).is_none());
    }
}
