//! Reads a record whole, as writers really leave it: with several values in a row, or with bytes in
//! its strings that JSON forbids.

use super::scan::{self, Problem, Scanned};
use super::{plain, tree};
use crate::event::Value;
use crate::format::digits::Digits;
use crate::format::error::DecodeError;
use crate::format::stray::{MARK, Parsed};

/// Reads text that stands inside `depth` values. Several objects or lists in a row are one list.
pub fn parse_record(bytes: &[u8], depth: usize, digits: &Digits) -> Result<Parsed, DecodeError> {
    let strict = scan::utf8(bytes)
        .and_then(|text| values(text, depth, digits).map_err(|fault| fault.explain(text)));
    strict.map(Parsed::clean).or_else(|error| {
        let value =
            values(&marked(&String::from_utf8_lossy(bytes)), depth, digits).map_err(|_| error)?;
        Ok(Parsed { value, has_strays: true })
    })
}

fn values(text: &str, depth: usize, digits: &Digits) -> Scanned<Value> {
    let (mut at, mut all) = (scan::space(text, 0), Vec::new());
    let start = at;
    loop {
        let (value, after) = tree::value(text, at, depth, digits)?;
        let (is_first, next) = (at == start, scan::space(text, after));
        match value {
            _ if is_first && next == text.len() => return Ok(value),
            Value::List(items) => all.extend_from_slice(&items),
            Value::Object(_) => all.push(value),
            _ => return Err(Problem::Trailing.at(next)),
        }
        match scan::peek(text, next) {
            b'{' | b'[' => at = next,
            _ => return scan::end(text, next).map(|()| Value::List(all.into())),
        }
    }
}

/// The text with a mark for each control character and each half of a surrogate pair in a string.
fn marked(text: &str) -> String {
    let (mut out, mut at, mut in_string) = (String::with_capacity(text.len()), 0, false);
    loop {
        let stop = plain::skip_characters(text, at);
        out.push_str(&text[at..stop]);
        let Some(&byte) = text.as_bytes().get(stop) else { return out };
        let (is_stray, after) = match byte {
            b'\\' => match scan::escape(text, stop) {
                Some((_, after)) => (false, after),
                None if scan::code_unit(text, stop).is_some() => (true, stop + 6),
                None => (false, stop + 1),
            },
            _ => (in_string && byte != b'"', stop + 1),
        };
        in_string ^= byte == b'"';
        if is_stray {
            out.push(MARK)
        } else {
            out.push_str(&text[stop..after])
        }
        at = after;
    }
}
