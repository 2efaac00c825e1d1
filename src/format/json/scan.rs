//! The tokens of JSON. Each function takes the position of a token and gives the position after it.

use wide::u8x16;

use crate::event::{Text, Value};
use crate::format::MAX_DEPTH;
use crate::format::error::{DecodeError, Reason};

/// Small and `Copy`, so that results stay in registers. The words are found only when needed.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    at: u32,
    problem: Problem,
}

#[derive(Clone, Copy, Debug)]
pub enum Problem {
    Value,
    Name,
    Colon,
    ObjectEnd,
    ListEnd,
    Digit,
    Escape,
    Control,

    Trailing,
    Depth,
}

pub type Scanned<T = usize> = Result<T, Fault>;

impl Problem {
    #[cold]
    pub fn at(self, at: usize) -> Fault {
        Fault { at: at as u32, problem: self }
    }
}

impl Fault {
    #[cold]
    pub fn explain(self, text: &str) -> DecodeError {
        let at = self.at as usize;
        let problem = match self.problem {
            Problem::Depth => return DecodeError::too_deep(),
            _ if at >= text.len() => {
                return Reason::Malformed.because("invalid JSON: it ends too early");
            }
            Problem::Value => "expected a value",
            Problem::Name => "expected a name in double quotes",
            Problem::Colon => "expected `:`",
            Problem::ObjectEnd => "expected `,` or `}`",
            Problem::ListEnd => "expected `,` or `]`",
            Problem::Digit => "expected a digit",
            Problem::Escape => "an invalid escape",
            Problem::Control => "a control character in a string",

            Problem::Trailing => "more text after the value",
        };
        Reason::Malformed.because(format!("invalid JSON at byte {}: {problem}", at + 1))
    }
}

#[inline]
pub fn utf8(bytes: &[u8]) -> Result<&str, DecodeError> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| {
        let valid = std::str::from_utf8(bytes).map_or_else(|error| error.valid_up_to(), str::len);
        Reason::InvalidUtf8.because(format!("invalid UTF-8 at byte {}", valid + 1))
    })
}

/// The byte at `at`. Past the end it is zero, which no token holds.
#[inline(always)]
pub fn peek(text: &str, at: usize) -> u8 {
    text.as_bytes().get(at).copied().unwrap_or(0)
}

#[inline(always)]
pub fn space(text: &str, mut at: usize) -> usize {
    while matches!(peek(text, at), b' ' | b'\t' | b'\n' | b'\r') {
        at += 1;
    }
    at
}

#[inline]
pub fn end(text: &str, at: usize) -> Scanned<()> {
    let at = space(text, at);
    if at == text.len() { Ok(()) } else { Err(Problem::Trailing.at(at)) }
}

#[inline(always)]
fn word(text: &str, at: usize) -> Option<u64> {
    text.as_bytes().get(at..)?.first_chunk().copied().map(u64::from_le_bytes)
}

const fn each(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// The first byte from `at` on that `stops` marks, or the end. Looks at sixteen bytes at a time, and
/// `stops` must mark a zero.
#[inline(always)]
fn find(text: &str, mut at: usize, stops: impl Fn(u8x16) -> u8x16) -> usize {
    let bytes = text.as_bytes();
    let marks = |chunk: &[u8; 16]| stops(u8x16::from_array(*chunk)).to_bitmask();
    let Some((before, last)) = bytes.split_last_chunk() else {
        return at + marks(&padded(bytes, at)).trailing_zeros() as usize;
    };
    while at < before.len()
        && let Some(chunk) = bytes[at..].first_chunk()
    {
        match marks(chunk) {
            0 => at += 16,
            marks => return at + marks.trailing_zeros() as usize,
        }
    }
    let rest = (marks(last) | 1 << 16).unbounded_shr((at - before.len()) as u32);
    at + if rest == 0 { 0 } else { rest.trailing_zeros() as usize }
}

/// What a text of under sixteen bytes has from `at` on, and then zeros.
#[inline(never)]
fn padded(bytes: &[u8], at: usize) -> [u8; 16] {
    let (mut chunk, rest) = ([0; 16], bytes.get(at..).unwrap_or_default());
    chunk[..rest.len()].copy_from_slice(rest);
    chunk
}

/// The next quote, backslash or control character, or the end.
#[inline(always)]
pub fn plain_text(text: &str, at: usize) -> usize {
    find(text, at, |bytes| {
        let is = |byte| bytes.simd_eq(u8x16::splat(byte));
        is(b'"') | is(b'\\') | bytes.simd_eq(bytes.min(u8x16::splat(0x1f)))
    })
}

#[inline(always)]
pub fn string(text: &str, quote: usize) -> Scanned<(Text, usize)> {
    let stop = plain_text(text, quote + 1);
    if peek(text, stop) == b'"' {
        return Ok((Text::new(&text[quote + 1..stop]), stop + 1));
    }
    let mut string = Text::default();
    let after = escaped_string(text, quote + 1, &mut |piece| string.push_str(piece))?;
    Ok((string, after))
}

#[inline(always)]
fn skip_string(text: &str, quote: usize) -> Scanned {
    let stop = plain_text(text, quote + 1);
    if peek(text, stop) == b'"' { Ok(stop + 1) } else { escaped_string(text, stop, &mut |_| ()) }
}

#[inline(never)]
fn escaped_string(text: &str, mut at: usize, take: &mut impl FnMut(&str)) -> Scanned {
    loop {
        let stop = plain_text(text, at);
        take(&text[at..stop]);
        match peek(text, stop) {
            b'"' => return Ok(stop + 1),
            b'\\' => {
                let (character, after) = escape(text, stop).ok_or(Problem::Escape.at(stop))?;
                take(character.encode_utf8(&mut [0; 4]));
                at = after;
            }
            _ => return Err(Problem::Control.at(stop)),
        }
    }
}

/// The UTF-16 code unit of an escape such as `\u00e9`.
pub fn code_unit(text: &str, backslash: usize) -> Option<u16> {
    let digits = text.get(backslash..backslash + 6)?.strip_prefix("\\u")?;
    digits.chars().try_fold(0, |unit, digit| Some(unit << 4 | digit.to_digit(16)? as u16))
}

pub fn escape(text: &str, backslash: usize) -> Option<(char, usize)> {
    let character = match peek(text, backslash + 1) {
        same @ (b'"' | b'\\' | b'/') => char::from(same),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => {
            let first = code_unit(text, backslash)?;
            if let Some(character) = char::from_u32(first.into()) {
                return Some((character, backslash + 6));
            }
            let pair = char::decode_utf16([first, code_unit(text, backslash + 6)?]).next()?.ok()?;
            return Some((pair, backslash + 12));
        }
    };
    Some((character, backslash + 2))
}

/// How many of these eight bytes are digits before the first that is not.
#[inline(always)]
fn leading_digits(bytes: u64) -> usize {
    let others = (bytes.wrapping_add(each(0x46)) | bytes.wrapping_sub(each(b'0'))) & each(0x80);
    others.trailing_zeros() as usize / 8
}

#[inline(always)]
fn skip_digits(text: &str, at: usize) -> usize {
    find(text, at, |bytes| {
        let values = bytes - u8x16::splat(b'0');
        values.simd_eq(values.max(u8x16::splat(10)))
    })
}

const POWERS: [u64; 16] = {
    let (mut powers, mut i) = ([1; 16], 1);
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10;
        i += 1;
    }
    powers
};

/// Appends the digits at `at` to `number`, which wraps if they are too many.
#[inline(always)]
fn digits(text: &str, mut at: usize, mut number: u64) -> (u64, usize) {
    while let Some(bytes) = word(text, at) {
        let count = leading_digits(bytes);
        if count == 0 {
            return (number, at);
        }
        // Adds up neighbours: digits to pairs, pairs to fours, fours to all eight.
        let ones = (bytes << (64 - 8 * count)) & each(0x0f);
        let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        let all = fours.wrapping_mul(10_000 << 32 | 1) >> 32;
        number = number.wrapping_mul(POWERS[count]).wrapping_add(all);
        at += count;
        if count < 8 {
            return (number, at);
        }
    }
    while let digit @ b'0'..=b'9' = peek(text, at) {
        number = number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        at += 1;
    }
    (number, at)
}

/// Whether `first..after` is a whole part: some digits, and no leading zero.
#[inline(always)]
fn is_whole_part(text: &str, first: usize, after: usize) -> bool {
    (after == first + 1) | ((after > first) & (peek(text, first) != b'0'))
}

#[inline(always)]
fn number(text: &str, start: usize, into: &mut Value) -> Scanned {
    let negative = peek(text, start) == b'-';
    let first = start + usize::from(negative);
    let (whole, point) = digits(text, first, 0);
    if is_whole_part(text, first, point) {
        match peek(text, point) {
            b'.' => {
                let (all, after) = digits(text, point + 1, whole);
                let decimals = after - point - 1;
                if decimals > 0 && after - first <= 16 && peek(text, after) | 0x20 != b'e' {
                    // Both are exact as floats, so the quotient is correctly rounded.
                    let size = all as i64 as f64 / POWERS[decimals] as i64 as f64;
                    fill(into, Value::Float(if negative { -size } else { size }));
                    return Ok(after);
                }
            }
            b'e' | b'E' => {}
            _ if point - first <= 18 && !(negative && whole == 0) => {
                let size = whole as i64;
                fill(into, Value::Int(if negative { -size } else { size }));
                return Ok(point);
            }
            _ => {}
        }
    }
    any_number(text, start).map(|(value, after)| {
        *into = value;
        after
    })
}

#[inline(always)]
fn skip_number(text: &str, start: usize) -> Scanned {
    let first = start + usize::from(peek(text, start) == b'-');
    let point = skip_digits(text, first);
    let after = if peek(text, point) == b'.' { skip_digits(text, point + 1) } else { point };
    let in_range = peek(text, after) | 0x20 != b'e' && point - first < 300;
    if in_range && is_whole_part(text, first, point) && after != point + 1 {
        return Ok(after);
    }
    any_number(text, start).map(|(_, after)| after)
}

/// The whole grammar of numbers. An integer that doesn't fit 64 bits becomes a decimal.
#[inline(never)]
fn any_number(text: &str, start: usize) -> Scanned<(Value, usize)> {
    if let Ok(after) = not_finite(text, start) {
        return Ok((Value::Null, after));
    }
    let some_digits = |at| match skip_digits(text, at) {
        after if after > at => Ok(after),
        _ => Err(if at == start { Problem::Value } else { Problem::Digit }.at(at)),
    };
    let first = start + usize::from(peek(text, start) == b'-');
    let mut at = if peek(text, first) == b'0' { first + 1 } else { some_digits(first)? };
    if peek(text, at) == b'.' {
        at = some_digits(at + 1)?;
    }
    if peek(text, at) | 0x20 == b'e' {
        at = some_digits(at + 1 + usize::from(matches!(peek(text, at + 1), b'+' | b'-')))?;
    }
    let written = &text[start..at];
    match (written.parse::<i128>(), written.parse::<f64>()) {
        (Ok(integer), _) if written != "-0" => Ok((Value::whole(integer), at)),
        (_, Ok(float)) if float.is_finite() => Ok((Value::Float(float), at)),
        _ => Ok((Value::Null, at)),
    }
}

#[inline(always)]
fn literal(text: &str, at: usize, spelling: &str) -> Scanned {
    let after = at + spelling.len();
    let found = text.as_bytes().get(at..after) == Some(spelling.as_bytes());
    if found { Ok(after) } else { Err(Problem::Value.at(at)) }
}

#[inline(always)]
fn null(text: &str, at: usize) -> Scanned {
    literal(text, at, "null").or_else(|_| not_finite(text, at))
}

/// `NaN` and the infinities, as Python, Java, Go and C print them.
#[inline(never)]
fn not_finite(text: &str, start: usize) -> Scanned {
    let first = start + usize::from(matches!(peek(text, start), b'-' | b'+'));
    let rest = text.as_bytes().get(first..).unwrap_or_default();
    let word = &rest[..rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()];
    let is_word =
        ["nan", "infinity", "inf"].iter().any(|it| it.as_bytes().eq_ignore_ascii_case(word));
    if is_word { Ok(first + word.len()) } else { Err(Problem::Value.at(start)) }
}

/// Reads any value but a list or an object. It is built where it will stay, since values are large.
#[inline(always)]
pub fn scalar(text: &str, at: usize, into: &mut Value) -> Scanned {
    let (value, after) = match peek(text, at) {
        b'"' => {
            let stop = plain_text(text, at + 1);
            if peek(text, stop) == b'"' {
                fill(into, Value::Str(Text::new(&text[at + 1..stop])));
                return Ok(stop + 1);
            }
            string(text, at).map(|(string, after)| (Value::Str(string), after))?
        }
        ..=b'9' => return number(text, at, into),
        b't' => (Value::Bool(true), literal(text, at, "true")?),
        b'f' => (Value::Bool(false), literal(text, at, "false")?),
        _ => (Value::Null, null(text, at)?),
    };
    *into = value;
    Ok(after)
}

/// A slot is nearly always null, and then has nothing to drop.
#[inline(always)]
fn fill(slot: &mut Value, value: Value) {
    if !slot.is_null() {
        clear(slot);
    }
    std::mem::forget(std::mem::replace(slot, value));
}

#[cold]
fn clear(slot: &mut Value) {
    *slot = Value::Null;
}

/// Checks a value that is inside `depth` others, and builds nothing.
#[inline(always)]
pub fn skip(text: &str, at: usize, depth: usize) -> Scanned {
    match peek(text, at) {
        b'"' => skip_string(text, at),
        ..=b'9' => skip_number(text, at),
        b'{' | b'[' => skip_nested(text, at, depth),
        b't' => literal(text, at, "true"),
        b'f' => literal(text, at, "false"),
        _ => null(text, at),
    }
}

#[inline(never)]
fn skip_nested(text: &str, at: usize, depth: usize) -> Scanned {
    if peek(text, at) == b'[' {
        return members(text, at, depth, b']', |at| skip(text, at, depth + 1));
    }
    members(text, at, depth, b'}', |at| {
        expect_name(text, at)?;
        skip(text, colon(text, skip_string(text, at)?)?, depth + 1)
    })
}

/// Walks the list or object that opens at `open`, calling `member` at the start of each member.
#[inline(always)]
pub fn members(
    text: &str,
    open: usize,
    depth: usize,
    close: u8,
    mut member: impl FnMut(usize) -> Scanned,
) -> Scanned {
    if depth >= MAX_DEPTH {
        return Err(Problem::Depth.at(open));
    }
    let mut at = space(text, open + 1);
    if peek(text, at) == close {
        return Ok(at + 1);
    }
    loop {
        at = space(text, member(at)?);
        match peek(text, at) {
            b',' => at = space(text, at + 1),
            byte if byte == close => return Ok(at + 1),
            _ if close == b']' => return Err(Problem::ListEnd.at(at)),
            _ => return Err(Problem::ObjectEnd.at(at)),
        }
    }
}

#[inline(always)]
fn expect_name(text: &str, at: usize) -> Scanned<()> {
    if peek(text, at) == b'"' { Ok(()) } else { Err(Problem::Name.at(at)) }
}

#[inline(always)]
fn colon(text: &str, at: usize) -> Scanned {
    let at = space(text, at);
    if peek(text, at) == b':' { Ok(space(text, at + 1)) } else { Err(Problem::Colon.at(at)) }
}

/// Reads `"name": `, up to the member's value.
#[inline(always)]
pub fn name(text: &str, at: usize) -> Scanned<(Text, usize)> {
    expect_name(text, at)?;
    let (name, after) = string(text, at)?;
    Ok((name, colon(text, after)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_end_at_the_right_byte_wherever_they_lie() {
        for length in 0..50 {
            for (stop, ending) in (0..length).flat_map(|at| ["\"", "\\", "\x1f"].map(|it| (at, it)))
            {
                let text = format!("{}{ending}{}", "7".repeat(stop), "0".repeat(length - stop - 1));
                for from in 0..=length {
                    let expected = if from <= stop { stop } else { length };
                    assert_eq!([plain_text(&text, from), skip_digits(&text, from)], [expected; 2]);
                }
            }
        }
    }
}
