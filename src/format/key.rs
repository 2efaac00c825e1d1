//! Reads the keys that name no schema.

use std::borrow::Cow;

use super::binary;
use super::error::{DecodeError, Reason};
use super::json::parse_json;
use super::stray;
use crate::catalog::{Dialect, KeyFormat};
use crate::event::Value;

pub fn plain_key(key: &[u8], dialect: &Dialect) -> Result<Value, DecodeError> {
    let text = match dialect.encoding {
        Some(encoding) => encoding.decode_without_bom_handling_and_without_replacement(key),
        None => simdutf8::basic::from_utf8(key).ok().map(Cow::from),
    };
    let int = key.try_into().map(i32::from_be_bytes).map(i64::from).ok();
    let long = key.try_into().map(i64::from_be_bytes).ok();
    match (dialect.key_format, text) {
        (Some(KeyFormat::Int), _) => int.map(Value::Int).ok_or_else(|| misfit(key, "int", 4)),
        (Some(KeyFormat::Long), _) => long.map(Value::Int).ok_or_else(|| misfit(key, "long", 8)),
        (Some(_), None) => Err(stray::refusal("the key")),
        (Some(KeyFormat::String), Some(text)) => Ok(Value::text(text)),
        (Some(KeyFormat::Json), Some(text)) => {
            parse_json(text.as_bytes()).map_err(|error| error.within("the key"))
        }
        (None, text) => Ok(guess(key, text, int.or(long), dialect.connect)),
    }
}

/// Keys are written by a serializer of their own, so each is read by what it looks like: text; a
/// JSON object or list; a big-endian integer; or else bytes.
fn guess(key: &[u8], text: Option<Cow<str>>, number: Option<i64>, connect: bool) -> Value {
    let is_printable = text.as_ref().is_some_and(|text| !text.contains(char::is_control));
    // Connect's JSON converter writes `"a"` and `42`.
    let is_json = |text: &str| {
        let is_whole = || text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        text.starts_with(['{', '[']) || connect && (text.starts_with('"') || is_whole())
    };
    match (text, number) {
        (_, Some(number)) if !is_printable => Value::Int(number),
        (Some(text), _) if is_json(&text) => {
            parse_json(text.as_bytes()).unwrap_or_else(|_| Value::text(text))
        }
        (Some(text), _) => Value::text(text),
        (None, _) => binary::blob(key),
    }
}

fn misfit(key: &[u8], format: &str, width: usize) -> DecodeError {
    Reason::WrongType.because(format!(
        "`key_format: {format}` takes a key of {width} bytes, and this has {}; \
         for a number that is written out, set `key_format: json`",
        key.len()
    ))
}
