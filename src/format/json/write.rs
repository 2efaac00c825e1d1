//! Writes values as compact JSON: the same bytes as their `Serialize` gives, sooner.

use std::io::Write;

use super::plain;
use crate::event::{MILLISECOND, Micros, Rfc3339, SECOND, Value};

/// Appends `value` to `out`.
pub fn write_json(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(flag) => out.extend_from_slice(if *flag { b"true" } else { b"false" }),
        Value::Int(number) => integer(*number, out),
        Value::Float(number) => float(*number, out),
        Value::Decimal(number) => _ = write!(out, "{number}"),
        Value::Str(text) => write_string(text, out),
        Value::Timestamp(time) => timestamp(*time, out),
        Value::Duration(length) if length % MILLISECOND == 0 => integer(length / MILLISECOND, out),
        Value::Duration(length) => float(*length as f64 / MILLISECOND as f64, out),
        Value::List(items) => {
            out.push(b'[');
            for (i, item) in items.iter().enumerate() {
                if i > 0 {
                    out.push(b',');
                }
                write_json(item, out);
            }
            out.push(b']');
        }
        Value::Object(fields) => {
            out.push(b'{');
            for (i, (name, field)) in fields.iter().enumerate() {
                if i > 0 {
                    out.push(b',');
                }
                write_string(name, out);
                out.push(b':');
                match field {
                    Value::Int(number) => integer(*number, out),
                    other => write_json(other, out),
                }
            }
            out.push(b'}');
        }
    }
}

fn integer(number: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn float(number: f64, out: &mut Vec<u8>) {
    out.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes());
}

pub fn write_string(text: &str, out: &mut Vec<u8>) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    out.push(b'"');
    let mut at = 0;
    loop {
        let stop = plain::skip_characters(text, at);
        out.extend_from_slice(&text.as_bytes()[at..stop]);
        let Some(&byte) = text.as_bytes().get(stop) else { break };
        out.push(b'\\');
        match byte {
            b'"' | b'\\' => out.push(byte),
            0x08 => out.push(b'b'),
            0x0c => out.push(b'f'),
            b'\n' => out.push(b'n'),
            b'\r' => out.push(b'r'),
            b'\t' => out.push(b't'),
            _ => {
                out.extend_from_slice(b"u00");
                out.extend([HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]);
            }
        }
        at = stop + 1;
    }
    out.push(b'"');
}

fn timestamp(time: Micros, out: &mut Vec<u8>) {
    let civil = match jiff::Timestamp::from_microsecond(time) {
        Ok(instant) if time >= 0 => jiff::tz::Offset::UTC.to_datetime(instant),
        _ => {
            // Writing to a vector can't fail.
            let _ = write!(out, "\"{}\"", Rfc3339(time));
            return;
        }
    };
    let mut text = *b"\"0000-00-00T00:00:00.000000";
    let mut put = |place: std::ops::Range<usize>, mut number: u32| {
        for digit in text[place].iter_mut().rev() {
            *digit = b'0' + (number % 10) as u8;
            number /= 10;
        }
    };
    put(1..5, civil.year() as u32);
    put(6..8, civil.month() as u32);
    put(9..11, civil.day() as u32);
    put(12..14, civil.hour() as u32);
    put(15..17, civil.minute() as u32);
    put(18..20, civil.second() as u32);
    put(21..27, (time % SECOND) as u32);
    out.extend_from_slice(if time % MILLISECOND == 0 { &text[..24] } else { &text });
    out.extend_from_slice(b"Z\"");
}
