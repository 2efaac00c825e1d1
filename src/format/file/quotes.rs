//! Cuts CSV into rows, and notices the quotes that would swallow some.
//!
//! The `csv` crate makes the best of a stray quote in silence, even by joining lines. So each row's
//! bytes are kept and checked, and after a stray quote the reader goes back to the next line.

use std::io::{self, Read, Seek, SeekFrom};

use csv::{ByteRecord, Position};
use memchr::{memchr, memchr2, memchr2_iter};

use super::{Bytes, header, invalid, read_some};
use crate::format::{DecodeError, MAX_RECORD_BYTES};

/// How much more than the file's own length may be read twice.
const MAX_REREAD_BYTES: u64 = 4 * MAX_RECORD_BYTES as u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quotes {
    Sound,
    /// A cell begins with a quote that isn't around all of it, so it was taken as it is written.
    Kept,
    /// A cell's quote is never closed. The row is lost, and no other.
    Open,
    /// A cell holds line breaks, yet each of those lines could be a row.
    Doubtful,
}

pub struct RowReader {
    reader: csv::Reader<Rewindable>,
    delimiter: u8,
    /// The number of the line that is being read.
    line: u64,
    after_return: bool,
    reread: u64,
}

impl RowReader {
    pub fn new(bytes: Bytes, delimiter: u8) -> Self {
        let bytes = Rewindable { bytes, kept: Vec::new(), base: 0, at: 0, row_start: 0 };
        let reader = header::reader(bytes, delimiter);
        Self { reader, delimiter, line: 1, after_return: false, reread: 0 }
    }

    /// Reads a row, and gives its first line. Its quotes are checked if the header's `width` is known.
    pub fn read(
        &mut self,
        row: &mut ByteRecord,
        width: Option<usize>,
    ) -> io::Result<Option<(u64, Quotes)>> {
        let start = self.reader.position().byte();
        self.reader.get_mut().row_start = start;
        if !self.reader.read_byte_record(row).map_err(|error| invalid(error.to_string()))? {
            return Ok(None);
        }
        let end = self.reader.position().byte();
        let source = self.reader.get_ref();
        let read = &source.kept[(start - source.base) as usize..(end - source.base) as usize];
        let (blank, mut written) =
            read.split_at(read.iter().take_while(|it| is_line_end(it)).count());
        let quotes = match width {
            Some(width) if memchr(b'"', written).is_some() => {
                check(&mut written, row, self.delimiter, width)
            }
            _ => Quotes::Sound,
        };
        if written.len() > MAX_RECORD_BYTES {
            return Err(invalid(DecodeError::too_large().to_string()));
        }
        let line = self.line + line_ends(blank, &mut self.after_return);
        self.line = line + line_ends(written, &mut self.after_return);
        let next = start + (blank.len() + written.len()) as u64;
        if next < end {
            self.reread += end - next;
            if self.reread > next + MAX_REREAD_BYTES {
                return Err(invalid(format!(
                    "up to line {line}, too many rows leave a quote open"
                )));
            }
            let position = Position::new().set_byte(next).clone();
            self.reader.seek(position).map_err(|error| invalid(error.to_string()))?;
        }
        Ok(Some((line, quotes)))
    }
}

/// If a quote strays, cuts `written` down to its first line and makes `row` the cells of that.
fn check(written: &mut &[u8], row: &mut ByteRecord, delimiter: u8, width: usize) -> Quotes {
    let all = written.trim_ascii_end();
    let first_end = memchr2(b'\r', b'\n', all);
    if cells(all, delimiter).all(|(_, quotes)| quotes == Quotes::Sound) {
        let is_row = |line: &[u8]| memchr::memchr_iter(delimiter, line).count() + 1 == width;
        let mut lines = all.split(is_line_end).filter(|line| !line.is_empty());
        match first_end {
            None => return Quotes::Sound,
            Some(_) if row.len() < width => {}
            Some(_) if width == 1 || !lines.all(is_row) => return Quotes::Sound,
            Some(_) if delimiter != b'\t' => return Quotes::Doubtful,
            Some(_) => {}
        }
    }
    let line = &written[..memchr2(b'\r', b'\n', written).unwrap_or(written.len())];
    *written = &written[..written.len().min(line.len() + 1)];
    row.clear();
    let mut is_open = false;
    for (cell, quotes) in cells(line, delimiter) {
        is_open |= quotes == Quotes::Open;
        match cell.first() {
            Some(b'"') if quotes == Quotes::Sound => {
                let mut alone = header::reader(cell, delimiter).into_byte_records().flatten();
                row.extend(alone.next().iter().flatten());
            }
            _ => row.push_field(cell),
        }
    }
    match delimiter {
        // Most TSV is written with no quoting at all.
        b'\t' => Quotes::Sound,
        _ if is_open => Quotes::Open,
        _ => Quotes::Kept,
    }
}

/// Each cell as it is written. One whose quote strays ends at the next delimiter.
fn cells(text: &[u8], delimiter: u8) -> impl Iterator<Item = (&[u8], Quotes)> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end_from = |at: usize| memchr(delimiter, &text[at..]).map_or(text.len(), |it| at + it);
        let is_padding = |text: &[u8]| text.iter().all(|byte| matches!(byte, b' ' | 0x1a));
        let (end, quotes) = match text.starts_with(b"\"").then(|| after_closing_quote(text)) {
            None => (end_from(0), Quotes::Sound),
            Some(Some(after)) if is_padding(&text[after..end_from(after)]) => {
                (end_from(after), Quotes::Sound)
            }
            Some(Some(_)) => (end_from(0), Quotes::Kept),
            Some(None) => (end_from(0), Quotes::Open),
        };
        rest = text.get(end + 1..);
        Some((&text[..end], quotes))
    })
}

fn after_closing_quote(cell: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr(b'"', &cell[at..])? + 1;
        if cell.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// CR LF counts once, even where one text ends between the two.
fn line_ends(text: &[u8], after_return: &mut bool) -> u64 {
    let follows_return =
        |at: usize| at.checked_sub(1).map_or(*after_return, |it| text[it] == b'\r');
    let ends =
        memchr2_iter(b'\r', b'\n', text).filter(|at| text[*at] == b'\r' || !follows_return(*at));
    let count = ends.count() as u64;
    *after_return = text.last().map_or(*after_return, |last| *last == b'\r');
    count
}

/// Keeps what has been read since the row began. It seems to end where a row passes the limit.
struct Rewindable {
    bytes: Bytes,
    kept: Vec<u8>,
    /// Places in the file: of the first byte kept, of the next to give, and of the row.
    base: u64,
    at: u64,
    row_start: u64,
}

impl Read for Rewindable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut unread = &self.kept[(self.at - self.base) as usize..];
        let count = if !unread.is_empty() {
            unread.read(buffer)?
        } else if self.at - self.row_start > 2 * MAX_RECORD_BYTES as u64 {
            0
        } else {
            self.kept.drain(..(self.row_start - self.base) as usize);
            self.base = self.row_start;
            let count = read_some(&mut self.bytes, buffer)?;
            self.kept.extend_from_slice(&buffer[..count]);
            count
        };
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for Rewindable {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match to {
            SeekFrom::Start(at) if (self.base..=self.at).contains(&at) => self.at = at,
            _ => return Err(io::ErrorKind::Unsupported.into()),
        }
        Ok(self.at)
    }
}
