//! A few small values, packed into the bytes of a row.
//!
//! A cell is its slot, a head and the value's bytes. The head has a type in its two high bits, and in
//! the others the place where the cell ends.

use crate::event::{Corrupt, Decimal, Text, Value, Writer, first_word};

const BYTES: usize = 46;

/// In place of a slot and of a head, after the last cell.
const END: u8 = u8::MAX;

const TYPE_BITS: u8 = 0xc0;
const TEXT: u8 = 0x00;
/// Of four bytes, or of eight.
const INT: u8 = 0x40;
const FLOAT: u8 = 0x80;
/// One of the following, and for most eight bytes.
const TAGGED: u8 = 0xc0;

const FALSE: u8 = 0;
const TRUE: u8 = 1;
const TIMESTAMP: u8 = 2;
const DURATION: u8 = 3;
/// The coefficient, with the scale in the low byte.
const DECIMAL: u8 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Cells([u8; BYTES]);

/// A cell's type and bytes.
type Cell<'a> = (u8, &'a [u8]);

#[derive(Clone, Copy)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Cells {
    pub const EMPTY: Self = Self([END; BYTES]);

    /// Fills empty cells with the values in `slots` that aren't null. False if they don't fit.
    #[inline(always)]
    pub fn pack(&mut self, values: &[Value], slots: &[u32]) -> bool {
        let mut at = 0;
        for &slot in slots {
            let Some(value) = values.get(slot as usize) else { continue };
            let after = if let Value::Int(number) = *value {
                let length = if i32::try_from(number).is_ok() { 4 } else { 8 };
                self.put_word((at, slot), INT, number as u64, length)
            } else if let Some(text) = value.as_str().filter(|text| text.len() <= 8) {
                self.put_word((at, slot), TEXT, first_word(text.as_bytes()), text.len())
            } else {
                self.put_other((at, slot), value)
            };
            let Some(after) = after else { return false };
            at = after;
        }
        self.0.get_mut(at..at + 2).into_iter().for_each(|next| next.fill(END));
        true
    }

    /// Writes a cell of a word's first bytes, and gives the place of the next.
    #[inline(always)]
    fn put_word(
        &mut self,
        place: (usize, u32),
        kind: u8,
        word: u64,
        length: usize,
    ) -> Option<usize> {
        let (at, slot) = place;
        if at > BYTES - 10 || slot >= END.into() {
            return self.put(place, kind, &word.to_le_bytes()[..length]);
        }
        // The whole word is written, and the next cell covers what is too much.
        let after = at + 2 + length;
        (self.0[at], self.0[at + 1]) = (slot as u8, kind | after as u8);
        self.0[at + 2..][..8].copy_from_slice(&word.to_le_bytes());
        Some(after)
    }

    #[inline(never)]
    fn put(&mut self, (at, slot): (usize, u32), kind: u8, bytes: &[u8]) -> Option<usize> {
        let (slot, after) =
            (u8::try_from(slot).ok().filter(|it| *it != END)?, at + 2 + bytes.len());
        let [first, second, own @ ..] = self.0.get_mut(at..after)? else { return None };
        (*first, *second) = (slot, kind | after as u8);
        own.copy_from_slice(bytes);
        Some(after)
    }

    #[inline(never)]
    fn put_other(&mut self, place: (usize, u32), value: &Value) -> Option<usize> {
        let (tag, word) = match *value {
            Value::Null => return Some(place.0),
            Value::Float(number) => return self.put_word(place, FLOAT, number.to_bits(), 8),
            Value::Str(ref text) => return self.put(place, TEXT, text.as_bytes()),
            Value::Bool(flag) => {
                return self.put(place, TAGGED, &[if flag { TRUE } else { FALSE }]);
            }
            Value::Timestamp(time) => (TIMESTAMP, time),
            Value::Duration(length) => (DURATION, length),
            Value::Decimal(number) => (DECIMAL, decimal_word(number)?),
            Value::Int(_) | Value::List(_) | Value::Object(_) => return None,
        };
        let mut bytes = [tag; 9];
        bytes[1..].copy_from_slice(&word.to_le_bytes());
        self.put(place, TAGGED, &bytes)
    }

    /// The slot of the cell at `at`, the cell, and the place of the next. None after the last.
    #[inline(always)]
    fn cell(&self, at: usize) -> Option<(u8, Cell<'_>, usize)> {
        let [slot, head] = *self.0.get(at..)?.first_chunk()?;
        let after = usize::from(head & !TYPE_BITS);
        Some((slot, (head & TYPE_BITS, self.0.get(at + 2..after)?), after))
    }

    fn cells(&self) -> impl Iterator<Item = (u8, Cell<'_>, usize)> {
        std::iter::successors(self.cell(0), |(.., after)| self.cell(*after))
    }

    #[inline(always)]
    fn find(&self, slot: usize) -> Option<Cell<'_>> {
        let mut at = 0;
        while usize::from(self.0[at]) != slot {
            at = Some(usize::from(self.0[at + 1] & !TYPE_BITS)).filter(|at| *at < BYTES - 1)?;
        }
        self.cell(at).map(|(_, cell, _)| cell)
    }

    /// The bytes that are in use.
    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.cells().last().map_or(0, |(.., after)| after)]
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Corrupt> {
        let mut cells = Self::EMPTY;
        cells.0.get_mut(..bytes.len()).ok_or(Corrupt("a row is too long"))?.copy_from_slice(bytes);
        // A head that led backwards would make a search for a slot go round for ever.
        let is_whole = cells.bytes().len() == bytes.len();
        is_whole.then_some(cells).ok_or(Corrupt("a row's cells are out of order"))
    }

    pub fn slots(&self) -> impl Iterator<Item = usize> {
        self.cells().map(|(slot, ..)| slot.into())
    }

    #[inline(always)]
    pub fn value(&self, slot: usize) -> Value {
        self.find(slot).map_or(Value::Null, unpack)
    }

    #[inline(always)]
    pub fn number(&self, slot: usize) -> Option<Number> {
        number(self.find(slot)?)
    }

    /// As [`Writer::value`] of each slot's [`Cells::value`], without checking a text once more.
    #[inline]
    pub fn write(&self, slots: &[u32], out: &mut Writer) {
        let mut at = 0;
        for &slot in slots {
            // Cells are in the order of the slots, unless they were packed for other ones.
            let cell = match self.cell(at) {
                Some((own, cell, after)) if u32::from(own) == slot => {
                    at = after;
                    Some(cell)
                }
                _ => self.find(slot as usize),
            };
            match cell {
                Some((TEXT, bytes)) => out.text_value(bytes),
                Some(cell) if let Some(Number::Int(it)) = number(cell) => out.integer_value(it),
                other => out.value(&other.map_or(Value::Null, unpack)),
            }
        }
    }
}

#[inline(always)]
fn number(cell: Cell) -> Option<Number> {
    Some(match cell {
        (INT, &[a, b, c, d]) => Number::Int(i32::from_le_bytes([a, b, c, d]).into()),
        (INT, bytes) => Number::Int(i64::from_le_bytes(*bytes.first_chunk()?)),
        (FLOAT, bytes) => Number::Float(f64::from_le_bytes(*bytes.first_chunk()?)),
        _ => return None,
    })
}

fn decimal_word(number: Decimal) -> Option<i64> {
    let shifted = i64::try_from(number.coefficient()).ok()?.checked_mul(256)?;
    Some(shifted | i64::from(u8::try_from(number.scale()).ok()?))
}

#[inline(always)]
fn unpack(cell: Cell) -> Value {
    match number(cell) {
        Some(Number::Int(number)) => Value::Int(number),
        Some(Number::Float(number)) => Value::Float(number),
        None => unpack_other(cell),
    }
}

#[inline(never)]
fn unpack_other((kind, bytes): Cell) -> Value {
    let word = bytes.last_chunk().map_or(0, |word| i64::from_le_bytes(*word));
    match (kind, bytes.first()) {
        (TEXT, _) => Text::from_utf8(bytes).map_or(Value::Null, Value::Str),
        (_, Some(&tag @ (FALSE | TRUE))) => Value::Bool(tag == TRUE),
        (_, Some(&TIMESTAMP)) => Value::Timestamp(word),
        (_, Some(&DURATION)) => Value::Duration(word),
        _ => Decimal::new((word >> 8).into(), (word as u8).into())
            .map_or(Value::Null, Value::Decimal),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(values: &[(u32, Value)]) -> Option<Cells> {
        let mut cells = Cells::EMPTY;
        let mut all = vec![Value::Null; 256];
        values.iter().for_each(|(slot, value)| all[*slot as usize] = value.clone());
        cells.pack(&all, &Vec::from_iter(values.iter().map(|it| it.0))).then_some(cells)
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
    fn a_value_fits_up_to_the_last_byte() {
        let values = [(Value::Int(-7), 4), (Value::Int(1 << 40), 8), (Value::text("abc"), 3)];
        for ((value, bytes), before) in values.iter().flat_map(|it| (30..45).map(move |n| (it, n)))
        {
            let cells = packed(&[(0, Value::text("x".repeat(before))), (1, value.clone())]);
            let back = cells.map(|cells| Cells::from_bytes(cells.bytes()).unwrap());
            let found = back.map(|cells| (cells.value(1), cells.slots().count()));
            assert_eq!(found, (4 + before + bytes <= BYTES).then(|| (value.clone(), 2)));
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
