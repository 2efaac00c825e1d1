//! The bytes of numbers, values and events inside stored records.
//!
//! Slots differ between processes, so a record first lists its stream's columns
//! ([`Writer::columns`]) and the reader maps them onto its own slots. The records that use these
//! pieces carry the version; a change here needs a new version of each of them.

use super::{Column, Decimal, Event, Origin, Projection, StreamId, Text, Value, first_word};

/// Far above the depth that decoders accept, which chains of patterns add to.
const MAX_DEPTH: usize = 512;

/// In each byte of LEB128, the bit which says that another follows.
const MORE: u64 = 0x8080_8080_8080_8080;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a stored record is damaged or was written by a newer release: {0}")]
pub struct Corrupt(pub &'static str);

pub struct Writer<'a>(pub &'a mut Vec<u8>);

impl Writer<'_> {
    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.0.push(byte);
    }

    /// LEB128.
    #[inline]
    pub fn unsigned(&mut self, number: u64) {
        match number {
            ..0x80 => self.0.push(number as u8),
            _ => self.long_unsigned(number),
        }
    }

    #[inline(never)]
    fn long_unsigned(&mut self, number: u64) {
        self.after(&[], number);
    }

    /// Some bytes, and then LEB128. Times and offsets are most of what is written, so eight bytes are
    /// made at once, and those that are too many are taken off again.
    #[inline(always)]
    fn after<const N: usize>(&mut self, head: &[u8; N], number: u64) {
        let halves = number & 0x0fff_ffff | (number << 4) & 0x0fff_ffff_0000_0000;
        let quarters = halves & 0x0000_3fff_0000_3fff | (halves << 2) & 0x3fff_0000_3fff_0000;
        let sevens = quarters & 0x007f_007f_007f_007f | (quarters << 1) & 0x7f00_7f00_7f00_7f00;
        self.0.extend_from_slice(head);
        if number >> 56 > 0 {
            self.0.extend_from_slice(&(sevens | MORE).to_le_bytes());
            return self.long_unsigned(number >> 56);
        }
        let last = (sevens | 1).ilog2() as usize / 8;
        let end = self.0.len() + last + 1;
        self.0.extend_from_slice(&(sevens | MORE & !(u64::MAX << (8 * last))).to_le_bytes());
        self.0.truncate(end);
    }

    /// Zigzag, then LEB128.
    #[inline]
    pub fn signed(&mut self, number: i64) {
        self.unsigned(zigzag(number));
    }

    /// Zigzag, then the low and the high half.
    pub fn wide(&mut self, number: i128) {
        let zigzag = ((number << 1) ^ (number >> 127)) as u128;
        self.unsigned(zigzag as u64);
        self.unsigned((zigzag >> 64) as u64);
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.unsigned(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    #[inline]
    pub fn text(&mut self, text: &str) {
        self.bytes(text.as_bytes());
    }

    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.byte(0),
            Value::Bool(flag) => self.byte(1 + u8::from(*flag)),
            Value::Int(number) => self.integer_value(*number),
            Value::Float(number) => {
                self.byte(4);
                self.0.extend_from_slice(&number.to_le_bytes());
            }
            Value::Decimal(number) => {
                self.byte(10);
                self.unsigned(number.scale().into());
                self.wide(number.coefficient());
            }
            Value::Str(text) => self.text_value(text.as_bytes()),
            Value::Timestamp(time) => self.tagged(6, *time),
            Value::Duration(length) => self.tagged(7, *length),
            Value::List(items) => {
                self.byte(8);
                self.unsigned(items.len() as u64);
                items.iter().for_each(|item| self.value(item));
            }
            Value::Object(fields) => {
                self.byte(9);
                self.unsigned(fields.len() as u64);
                for (name, value) in fields.iter() {
                    self.text(name);
                    self.value(value);
                }
            }
        }
    }

    /// The value of a text that is known to be UTF-8.
    #[inline]
    pub fn text_value(&mut self, text: &[u8]) {
        if text.len() > 6 {
            self.byte(5);
            return self.bytes(text);
        }
        let end = self.0.len() + 2 + text.len();
        let word = 5 | (text.len() as u64) << 8 | first_word(text) << 16;
        self.0.extend_from_slice(&word.to_le_bytes());
        self.0.truncate(end);
    }

    #[inline]
    pub fn integer_value(&mut self, number: i64) {
        self.tagged(3, number);
    }

    #[inline(always)]
    fn tagged(&mut self, tag: u8, number: i64) {
        self.after(&[tag], zigzag(number));
    }

    pub fn columns(&mut self, projection: &Projection) {
        self.some_columns(projection.columns.iter());
    }

    pub fn some_columns<'c>(&mut self, columns: impl ExactSizeIterator<Item = &'c Column>) {
        self.unsigned(columns.len() as u64);
        for column in columns {
            let (tag, names) = match column {
                Column::Unused => (0, &[][..]),
                Column::Field(path) => (1, &path[..]),
                Column::Whole => (2, &[][..]),
                Column::RecordKey => (3, &[][..]),
                Column::Header(name) => (4, std::slice::from_ref(name)),
                Column::Derived(text) => (5, std::slice::from_ref(text)),
            };
            self.byte(tag);
            self.unsigned(names.len() as u64);
            names.iter().for_each(|name| self.text(name));
        }
    }

    pub fn origin(&mut self, origin: &Origin) {
        self.coordinates(origin.lineage.as_deref(), origin.partition, origin.offset, origin.index);
    }

    /// An origin, by its fields.
    #[inline]
    pub fn coordinates(&mut self, lineage: Option<&[u8]>, partition: i32, offset: i64, index: u32) {
        if let (None, small @ ..0x80) = (lineage, zigzag(partition.into())) {
            self.after(&[0, small as u8], zigzag(offset));
        } else {
            self.bytes(lineage.unwrap_or_default());
            self.signed(partition.into());
            self.signed(offset);
        }
        self.unsigned(index.into());
    }

    /// An event, without its stream.
    pub fn event(&mut self, event: &Event) {
        self.signed(event.time);
        self.origin(&event.origin);
        self.unsigned(event.values.len() as u64);
        for value in &event.values {
            match value {
                Value::Int(number) => self.integer_value(*number),
                Value::Str(text) => self.text_value(text.as_bytes()),
                other => self.value(other),
            }
        }
    }
}

#[inline(always)]
fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

/// How the columns of a stored record fall onto this process's slots.
#[derive(Clone, Debug)]
pub struct ColumnMap {
    slots: Vec<Option<usize>>,
    width: usize,
}

impl ColumnMap {
    /// An event with a null in each slot.
    pub fn blank(&self, stream: StreamId) -> Event {
        Event::blank(stream, Origin::default(), self.width)
    }
}

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8, Corrupt> {
        let (first, rest) = self.0.split_first().ok_or(Corrupt("it ends early"))?;
        self.0 = rest;
        Ok(*first)
    }

    #[inline(always)]
    pub fn unsigned(&mut self) -> Result<u64, Corrupt> {
        if let [small @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*small).into());
        }
        // Times and offsets are most of what is read, so eight bytes are taken at once.
        let word = self.0.first_chunk().map_or(MORE, |bytes| u64::from_le_bytes(*bytes));
        let ends = !word & MORE;
        if ends == 0 {
            return self.unsigned_by_bytes();
        }
        self.0 = &self.0[ends.trailing_zeros() as usize / 8 + 1..];
        let sevens = word & (ends ^ (ends - 1));
        let quarters = sevens & 0x007f_007f_007f_007f | (sevens & 0x7f00_7f00_7f00_7f00) >> 1;
        let halves = quarters & 0x0000_3fff_0000_3fff | (quarters & 0x3fff_0000_3fff_0000) >> 2;
        Ok(halves & 0x0fff_ffff | (halves & 0x0fff_ffff_0000_0000) >> 4)
    }

    #[inline(never)]
    fn unsigned_by_bytes(&mut self) -> Result<u64, Corrupt> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Corrupt("a number is too long"))
    }

    #[inline(always)]
    pub fn signed(&mut self) -> Result<i64, Corrupt> {
        let zigzag = self.unsigned()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub fn wide(&mut self) -> Result<i128, Corrupt> {
        let zigzag = u128::from(self.unsigned()?) | u128::from(self.unsigned()?) << 64;
        Ok((zigzag >> 1) as i128 ^ -((zigzag & 1) as i128))
    }

    /// A number of things that each take at least a byte, so that damage can't demand memory.
    #[inline]
    pub fn count(&mut self) -> Result<usize, Corrupt> {
        let count = usize::try_from(self.unsigned()?).ok();
        count.filter(|count| *count <= self.0.len()).ok_or(Corrupt("it ends early"))
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8], Corrupt> {
        let length = self.count()?;
        let (bytes, rest) = self.0.split_at(length);
        self.0 = rest;
        Ok(bytes)
    }

    #[inline]
    pub fn text(&mut self) -> Result<&'a str, Corrupt> {
        std::str::from_utf8(self.bytes()?).map_err(|_| Corrupt("text is not UTF-8"))
    }

    #[inline]
    pub fn value(&mut self) -> Result<Value, Corrupt> {
        self.nested_value(0)
    }

    fn nested_value(&mut self, depth: usize) -> Result<Value, Corrupt> {
        Ok(match self.byte()? {
            0 => Value::Null,
            1 => Value::Bool(false),
            2 => Value::Bool(true),
            3 => Value::Int(self.signed()?),
            4 => {
                let (bytes, rest) = self.0.split_first_chunk().ok_or(Corrupt("it ends early"))?;
                self.0 = rest;
                Value::float(f64::from_le_bytes(*bytes))
            }
            5 => Value::text(self.text()?),
            6 => Value::Timestamp(self.signed()?),
            7 => Value::Duration(self.signed()?),
            8 | 9 if depth == MAX_DEPTH => return Err(Corrupt("a value is nested too deeply")),
            8 => Value::List(
                (0..self.count()?)
                    .map(|_| self.nested_value(depth + 1))
                    .collect::<Result<_, _>>()?,
            ),
            9 => Value::Object(
                (0..self.count()?)
                    .map(|_| Ok((self.text()?.into(), self.nested_value(depth + 1)?)))
                    .collect::<Result<_, _>>()?,
            ),
            10 => {
                let scale = u16::try_from(self.unsigned()?).ok();
                let coefficient = self.wide()?;
                let number = scale.and_then(|scale| Decimal::new(coefficient, scale));
                Value::Decimal(number.ok_or(Corrupt("a decimal is out of range"))?)
            }
            _ => return Err(Corrupt("a value has an unknown type")),
        })
    }

    /// Reads what [`Writer::columns`] wrote. Columns that `onto` lacks will be dropped.
    pub fn columns(&mut self, onto: &Projection) -> Result<ColumnMap, Corrupt> {
        let slots = (0..self.count()?).map(|_| {
            let tag = self.byte()?;
            let names: Vec<Text> = (0..self.count()?)
                .map(|_| self.text().map(Text::from))
                .collect::<Result<_, _>>()?;
            let column = match (tag, &names[..]) {
                (0, []) => return Ok(None),
                (1, _) => Column::Field(names),
                (2, []) => Column::Whole,
                (3, []) => Column::RecordKey,
                (4, [name]) => Column::Header(name.clone()),
                (5, [text]) => Column::Derived(text.clone()),
                _ => return Err(Corrupt("a column has an unknown type")),
            };
            Ok(onto.slot(&column))
        });
        Ok(ColumnMap { slots: slots.collect::<Result<_, _>>()?, width: onto.columns.len() })
    }

    #[inline(always)]
    pub fn origin(&mut self) -> Result<Origin, Corrupt> {
        let out_of_range = |_| Corrupt("a source coordinate is out of range");
        Ok(Origin {
            lineage: Some(self.bytes()?).filter(|bytes| !bytes.is_empty()).map(Box::from),
            partition: self.signed()?.try_into().map_err(out_of_range)?,
            offset: self.signed()?,
            index: self.unsigned()?.try_into().map_err(out_of_range)?,
        })
    }

    pub fn event(&mut self, stream: StreamId, columns: &ColumnMap) -> Result<Event, Corrupt> {
        let mut event = columns.blank(stream);
        self.event_into(&mut event, columns).map(|()| event)
    }

    /// Overwrites an event that [`ColumnMap::blank`] made.
    pub fn event_into(&mut self, event: &mut Event, columns: &ColumnMap) -> Result<(), Corrupt> {
        // A copy of its own stays in registers.
        let (mut own, values) = (Reader(self.0), &mut event.values[..]);
        (event.time, event.origin) = (own.signed()?, own.origin()?);
        values.iter_mut().for_each(Value::clear);
        let slots = columns.slots.get(..own.count()?);
        for slot in slots.ok_or(Corrupt("an event has more values than columns"))? {
            let mut dropped = Value::Null;
            let into = slot.and_then(|slot| values.get_mut(slot)).unwrap_or(&mut dropped);
            match own.0 {
                [3, rest @ ..] => {
                    own.0 = rest;
                    into.fill(Value::Int(own.signed()?));
                }
                [5, rest @ ..] => {
                    own.0 = rest;
                    into.fill(Value::text(own.text()?));
                }
                _ => {
                    self.0 = own.0;
                    into.fill(self.value()?);
                    own.0 = self.0;
                }
            }
        }
        self.0 = own.0;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_are_leb128() {
        let edges =
            (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, 0xa5c3_96e1_7b4d_2f18 >> bit]);
        for number in edges.chain([u64::MAX]) {
            let mut bytes = Vec::new();
            Writer(&mut bytes).unsigned(number);
            assert_eq!(bytes, postcard::to_extend(&number, Vec::new()).unwrap(), "{number}");
            for following in [&[][..], &[0xff; 9], &[0; 9]] {
                let all = [&bytes, following].concat();
                let mut reader = Reader(&all);
                assert_eq!((reader.unsigned(), reader.0), (Ok(number), following));
            }
        }
    }

    fn field(name: &str) -> Column {
        Column::Field(vec![name.into()])
    }

    fn sample() -> Vec<u8> {
        let object = Value::Object([("k".into(), Value::Bool(true))].into());
        let list = [Value::Float(0.5), Value::Timestamp(1), Value::Duration(-1), object];
        let values = vec![Value::Int(-2), Value::text("é"), Value::List(list.into())].into();
        let event = Event { time: 64, stream: StreamId(0), origin: Origin::at(1, 2), values };
        let mut bytes = Vec::new();
        let mut writer = Writer(&mut bytes);
        writer.columns(&Projection { columns: vec![field("a"), field("b"), Column::Whole] });
        writer.event(&event);
        bytes
    }

    #[test]
    fn the_bytes_are_pinned() {
        let columns = [3, 1, 1, 1, b'a', 1, 1, 1, b'b', 2, 0];
        let head = [128, 1, 0, 2, 4, 0, 3, 3, 3, 5, 2, 195, 169];
        let list = [8, 4, 4, 0, 0, 0, 0, 0, 0, 224, 63, 6, 2, 7, 1, 9, 1, 1, b'k', 2];
        assert_eq!(sample(), [&columns[..], &head, &list].concat());
    }

    #[test]
    fn the_bytes_of_a_decimal_are_pinned() {
        let (number, mut bytes) = (Value::decimal("-184467440737095516.17").unwrap(), Vec::new());
        Writer(&mut bytes).value(&number);
        assert_eq!(bytes, [10, 2, 1, 2]);
        assert_eq!(Reader(&bytes).value(), Ok(number));
    }

    #[test]
    fn columns_find_their_slots_by_name() {
        let bytes = sample();
        let mut reader = Reader(&bytes);
        let onto = Projection { columns: vec![field("b"), field("new"), field("a")] };
        let columns = reader.columns(&onto).unwrap();
        let event = reader.event(StreamId(7), &columns).unwrap();
        assert_eq!(*event.values, [Value::text("é"), Value::Null, Value::Int(-2)]);
        assert_eq!((event.time, event.origin), (64, Origin::at(1, 2)));
    }

    #[test]
    fn every_truncation_is_an_error() {
        let bytes = sample();
        for length in 0..bytes.len() {
            let mut reader = Reader(&bytes[..length]);
            let columns = reader.columns(&Projection::default());
            assert!(columns.and_then(|columns| reader.event(StreamId(0), &columns)).is_err());
        }
    }
}
