//! Finds out what a file is: its compression, its encoding, and how its records are laid out.

use std::io::{self, Cursor, Read};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::container::{self, Container};
use super::csv::Rows;
use super::documents::Documents;
use super::dump::{Dump, is_prefixed_json};
use super::lines::Lines;
use super::{BYTE_ORDER_MARK, Bytes, Expected, Split, invalid, read_some};
use crate::catalog::Schema;
use crate::event::Value;
use crate::format::digits::Digits;

use crate::format::json::{parse_json, parse_record};

/// How much of a file is looked at to tell its layout.
const SAMPLE_BYTES: usize = 64 << 10;

/// The sample of a wide table grows to hold this many lines, up to this size.
const SAMPLE_LINES: usize = 20;
const MAX_SAMPLE_BYTES: usize = 8 << 20;

const UNREADABLE: [(&[u8], &str); 8] = [
    (b"PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "a spreadsheet; save the sheet as CSV"),
    (b"PAR1\x15", "Parquet; convert it to JSON Lines, CSV or Avro"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it, or pipe it in from zstdcat"),
    (b"\xfd7zXZ", "compressed with xz; unpack it, or pipe it in from xzcat"),
    (b"BZh91", "compressed with bzip2; unpack it, or pipe it in from bzcat"),
    (b"\xff\xfe\0\0", "UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "UTF-32; save it as UTF-8"),
];

const PREFIXED: &str = "each line has text before its JSON; print a topic with `kcat -J`, or with tabs between the parts that `print.key` and its kin add, and read a log with `format: text`";

/// How to cut the file up, and its schema if it is Avro.
type Opened = (Box<dyn Split>, Option<Schema>);

/// The start of a file, which can be looked at and then read again.
struct Head {
    seen: Vec<u8>,
    rest: Bytes,
    ended: bool,
}

impl Head {
    fn new(rest: Bytes) -> Self {
        Self { seen: Vec::new(), rest, ended: false }
    }

    fn until(&mut self, enough: impl Fn(&[u8]) -> bool) -> io::Result<&[u8]> {
        self.up_to(SAMPLE_BYTES, enough)
    }

    fn up_to(&mut self, most: usize, enough: impl Fn(&[u8]) -> bool) -> io::Result<&[u8]> {
        let mut buffer = [0; 8 << 10];
        while !self.ended && self.seen.len() < most && !enough(&self.seen) {
            let count = read_some(&mut self.rest, &mut buffer)?;
            self.seen.extend_from_slice(&buffer[..count]);
            self.ended = count == 0;
        }
        Ok(&self.seen)
    }

    fn magic(&mut self) -> io::Result<&[u8]> {
        self.until(|seen| seen.len() >= 5)
    }

    fn rewind(self) -> Bytes {
        let seen = Cursor::new(self.seen);
        if self.ended { Box::new(seen) } else { Box::new(seen.chain(self.rest)) }
    }
}

pub fn open(name: &str, bytes: Bytes, expected: &Expected) -> io::Result<Opened> {
    let mut head = Head::new(bytes);
    if head.magic()?.starts_with(b"\x1f\x8b") {
        head = Head::new(Box::new(Gzip(flate2::read::MultiGzDecoder::new(head.rewind()))));
    }
    let magic = head.magic()?;
    if magic.starts_with(container::MAGIC) {
        let (container, schema) = Container::open(head.rewind())?;

        return Ok((Box::new(container), Some(schema)));
    }
    if let Some((_, what)) = UNREADABLE.iter().find(|(start, _)| magic.starts_with(start)) {
        return Err(invalid(format!("this file is {what}")));
    }
    if let Some(encoding) = expected.dialect.encoding.or_else(|| utf16(magic)) {
        let mut decoder = DecodeReaderBytesBuilder::new();
        head = Head::new(Box::new(
            decoder.encoding(Some(encoding)).bom_override(true).build(head.rewind()),
        ));
    }
    if head.magic()?.starts_with(BYTE_ORDER_MARK) {
        head.seen.drain(..BYTE_ORDER_MARK.len());
    }
    Ok((text(name, head, expected)?, None))
}

/// By its mark, or by the zero byte beside each of the first two characters.
fn utf16(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [0xff, 0xfe, ..] | [1..=0xff, 0, 1..=0xff, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=0xff, 0, 1..=0xff, ..] => Some(UTF_16BE),
        _ => None,
    }
}

fn text(name: &str, mut head: Head, expected: &Expected) -> io::Result<Box<dyn Split>> {
    head.until(|seen| lines(seen).next().is_some_and(|line| line.ends_with(b"\n")))?;
    if expected.is_text {
        let is_old_mac = head.seen.contains(&b'\r') && !head.seen.contains(&b'\n');
        return Ok(Box::new(Lines::ended_by(
            if is_old_mac { b'\r' } else { b'\n' },
            head.rewind(),
        )));
    }
    if lines(&head.seen).next().is_none_or(is_object) {
        return Ok(Box::new(Lines::new(head.rewind())));
    }
    let name = name.to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit('.').next();
    let sample = head.until(|_| false)?;
    let start: Vec<_> = lines(sample).take(20).collect();
    let first = start[0].trim_ascii();
    // A broken first line mustn't be taken for the start of a longer value.
    let has_object_lines = start[1..].iter().any(|line| line[0] == b'{' && is_object(line));
    let is_table = matches!(extension, Some("csv" | "tsv"));
    let is_json = matches!(extension, Some("json" | "jsonl" | "ndjson"));
    Ok(match first[0] {
        _ if Dump::among(start.iter().copied(), false).is_some() => {
            Box::new(Lines::new(head.rewind()))
        }
        b'[' if start.len() > 1 && parse_json(first).is_ok() => Box::new(Lines::new(head.rewind())),
        b'[' if !is_table || first.len() == 1 || first[1..].trim_ascii().starts_with(b"{") => {
            Box::new(Documents::new(head.rewind()))
        }
        _ if has_object_lines
            && first != b"{"
            && !first.ends_with(b"[")
            && !first.ends_with(b"},") =>
        {
            Box::new(Lines::new(head.rewind()))
        }
        b'{' => Box::new(Documents::new(head.rewind())),
        _ if start.iter().all(|line| is_prefixed_json(line)) => return Err(invalid(PREFIXED)),
        _ if is_json => Box::new(Documents::new(head.rewind())),
        _ if first.contains(&0) => return Err(invalid("this file is not JSON, CSV or Avro")),
        _ => Box::new(table(head, expected)?),
    })
}

fn table(mut head: Head, expected: &Expected) -> io::Result<Rows> {
    let line_ends = |text: &[u8]| memchr::memchr2_iter(b'\n', b'\r', text).count();
    let mut most = SAMPLE_BYTES;
    while !head.ended && most < MAX_SAMPLE_BYTES && line_ends(&head.seen) < SAMPLE_LINES {
        most *= 2;
        head.up_to(most, |_| false)?;
    }
    let length = match memchr::memrchr2(b'\n', b'\r', &head.seen) {
        _ if head.ended => head.seen.len(),
        Some(end) => end,
        None => {
            let limit = MAX_SAMPLE_BYTES >> 20;
            return Err(invalid(format!("the header is longer than the limit of {limit} MiB")));
        }
    };
    let whole_lines = head.seen[..length].to_vec();
    Rows::open(&whole_lines, head.rewind(), expected)
}

/// An object, or a string that holds one.
fn is_object(line: &[u8]) -> bool {
    match parse_record(line, 0, Digits::NONE).map(|parsed| parsed.value) {
        Ok(Value::Str(text)) => {
            text.trim_start().starts_with(['{', '"']) && is_object(text.as_bytes())
        }
        other => matches!(other, Ok(Value::Object(_))),
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty())
}

/// Names gzip in its errors, which otherwise say only that the file ended.
struct Gzip(flate2::read::MultiGzDecoder<Bytes>);

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        read_some(&mut self.0, buffer)
            .map_err(|error| invalid(format!("the gzip data is damaged or cut short: {error}")))
    }
}
