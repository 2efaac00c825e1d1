//! What Avro and Protobuf share: variable-length numbers, and values that the language lacks.

use base64::Engine;

use super::error::{DecodeError, Reason};
use crate::event::{Text, Value};

/// Small and `Copy`, so that results stay in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Ended,
    Trailing,
    Number,
    Length,
    Choice,
    Tag,
    Range,
    Utf8,
    Depth,
    Many,
}

impl Fault {
    #[cold]
    pub fn explain(self, format: &str) -> DecodeError {
        let problem = match self {
            Self::Depth => return DecodeError::too_deep(),
            Self::Utf8 => return Reason::InvalidUtf8.because("a string is not valid UTF-8"),
            Self::Many => {
                return Reason::TooLarge.because("the record has too many values for its size");
            }
            Self::Ended => "it ends too early",
            Self::Trailing => "bytes are left over",
            Self::Number => "a number is too long",
            Self::Length => "a length is negative",
            Self::Choice => "a union's branch, an enum's symbol or a boolean is out of range",
            Self::Tag => "a field has the wrong wire type",
            Self::Range => "a time or a decimal is out of range",
        };
        Reason::Malformed.because(format!("the {format} data doesn't fit its schema: {problem}"))
    }
}

#[inline(always)]
pub fn varint(bytes: &mut &[u8]) -> Result<u64, Fault> {
    if let [small @ ..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Ok(u64::from(*small));
    }
    let word = bytes.first_chunk().map_or(u64::MAX, |word| u64::from_le_bytes(*word));
    let last_bytes = !word & 0x8080_8080_8080_8080;
    if last_bytes == 0 {
        return long_varint(bytes);
    }
    *bytes = &bytes[last_bytes.trailing_zeros() as usize / 8 + 1..];
    // Closes the gaps between neighbours: sevens to 14 bits, those to 28, and those to 56.
    let word = word & (last_bytes ^ (last_bytes - 1));
    let word = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let word = (word & 0x0000_3fff_0000_3fff) | (word & 0x3fff_0000_3fff_0000) >> 2;
    Ok((word & 0x0fff_ffff) | (word >> 32) << 28)
}

/// One of more than eight bytes, or one near the end.
#[inline]
fn long_varint(bytes: &mut &[u8]) -> Result<u64, Fault> {
    let mut number = 0;
    for (i, &byte) in bytes.iter().enumerate().take(10) {
        number |= u64::from(byte & 0x7f) << (7 * i);
        if byte < 0x80 {
            *bytes = &bytes[i + 1..];
            return if i < 9 || byte < 2 { Ok(number) } else { Err(Fault::Number) };
        }
    }
    Err(if bytes.len() < 10 { Fault::Ended } else { Fault::Number })
}

#[inline(always)]
pub fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

#[inline(always)]
pub fn take<'a>(bytes: &mut &'a [u8], length: usize) -> Result<&'a [u8], Fault> {
    bytes.split_off(..length).ok_or(Fault::Ended)
}

#[inline(always)]
pub fn array<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], Fault> {
    take(bytes, N)?.try_into().map_err(|_| Fault::Ended)
}

#[inline(always)]
pub fn text(bytes: &[u8]) -> Result<Text, Fault> {
    simdutf8::basic::from_utf8(bytes).map(Text::new).map_err(|_| Fault::Utf8)
}

/// As [`text`], but if `lossy`, bytes that aren't UTF-8 are marked and not refused.
#[inline(always)]
pub fn text_or_marks(bytes: &[u8], lossy: bool) -> Result<Text, Fault> {
    text(bytes).or_else(|fault| if lossy { Ok(Text::from_utf8_lossy(bytes)) } else { Err(fault) })
}

/// Bytes are read as Base64 text.
pub fn blob(bytes: &[u8]) -> Value {
    Value::text(base64::prelude::BASE64_STANDARD.encode(bytes))
}

/// A 32-bit float as its writer spelled it: 0.1, and not 0.10000000149.
pub fn single(number: f32) -> Value {
    zmij::Buffer::new().format(number).parse().map_or(Value::Null, Value::float)
}

/// A big-endian two's complement integer over ten to the `scale`.
pub fn decimal(unscaled: &[u8], scale: i64) -> Result<Value, Fault> {
    Value::unscaled(unscaled, scale).ok_or(Fault::Range)
}
