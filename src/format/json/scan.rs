//! The tokens of JSON. Each function takes the position of a token and gives the position after it.

use super::plain::{self, closing_quote, skip_characters, skip_digits};
use super::source::Source;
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
    text.byte(at)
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
pub fn string(text: &str, quote: usize) -> Scanned<(Text, usize)> {
    if let Some(stop) = closing_quote(text, quote) {
        return Ok((Text::new(&text[quote + 1..stop]), stop + 1));
    }
    let mut string = Text::default();
    let after = escaped_string(text, quote + 1, &mut |piece| string.push_str(piece))?;
    Ok((string, after))
}

#[inline(always)]
fn skip_string(text: &str, quote: usize) -> Scanned {
    let stop = skip_characters(text, quote + 1);
    if peek(text, stop) == b'"' { Ok(stop + 1) } else { escaped_string(text, stop, &mut |_| ()) }
}

#[inline(never)]
fn escaped_string(text: &str, mut at: usize, take: &mut impl FnMut(&str)) -> Scanned {
    loop {
        let stop = skip_characters(text, at);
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
    let integer = written.parse().ok().filter(|_| written != "-0").map(Value::whole);
    Ok((integer.unwrap_or_else(|| written.parse().map_or(Value::Null, Value::float)), at))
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

/// Reads any value but a list or an object.
#[inline(always)]
pub fn scalar(text: &str, at: usize, into: &mut Value) -> Scanned {
    plain::read(text, at, into).map_or_else(|| other_scalar(text, at, into), Ok)
}

#[inline(never)]
fn other_scalar(text: &str, at: usize, into: &mut Value) -> Scanned {
    let after;
    (*into, after) = match peek(text, at) {
        b'"' => string(text, at).map(|(string, after)| (Value::Str(string), after))?,
        ..=b'9' => any_number(text, at)?,
        b't' => (Value::Bool(true), literal(text, at, "true")?),
        b'f' => (Value::Bool(false), literal(text, at, "false")?),
        _ => (Value::Null, null(text, at)?),
    };
    Ok(after)
}

/// Checks a value that is inside `depth` others, and builds nothing.
#[inline(always)]
pub fn skip(text: &str, at: usize, depth: usize) -> Scanned {
    match peek(text, at) {
        b'"' => skip_string(text, at),
        ..=b'9' => match plain::skip(text, at) {
            Some(after) => Ok(after),
            None => any_number(text, at).map(|(_, after)| after),
        },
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
