//! CSV and TSV. Each row is rewritten as a JSON object.

use std::io::{self, Read};

use csv::ByteRecord;

use super::cell::{Marks, Reading};
use super::header::{self, Field};
use super::{Bytes, CHUNK_BYTES, Chunk, Expected, Split, invalid};
use crate::catalog::Dialect;
use crate::format::error::dotted;
use crate::format::json::write_string;
use crate::format::{DecodeError, MAX_RECORD_BYTES, Reason};

pub struct Rows {
    reader: csv::Reader<Metered>,
    row: ByteRecord,
    layout: Layout,
}

struct Layout {
    header: Vec<String>,
    marks: Marks,
    dialect: Dialect,
    /// Whether the header has spaces around its cells, and so the rows will.
    padded: bool,
    columns: Vec<Column>,
    /// The JSON after the last cell.
    closing: Vec<u8>,
    warnings: Vec<String>,
    warned_of_short_row: bool,
}

struct Column {
    field: Field,
    /// The JSON between the cell before and this one.
    lead: Vec<u8>,
    is_formatted_time: bool,
    warned_of_commas: bool,
}

impl Rows {
    /// `sample` is the start of `bytes`, up to the end of a line.
    pub fn open(sample: &[u8], bytes: Bytes, expected: &Expected) -> io::Result<Self> {
        let found = header::find(sample, expected);
        let mut warnings = Vec::new();
        let fields = header::fields(&found.cells, expected, &mut warnings)?;
        let is_formatted_time = |field: &Field| {
            expected.formatted && expected.required.iter().any(|it| it.0 == field.path)
        };
        let numeric = fields.iter().filter(|field| !field.is_text() && !is_formatted_time(field));
        let cells = numeric.flat_map(|field| found.sample.iter().map(|row| row.get(field.index)));
        let cells = cells
            .filter_map(|cell| std::str::from_utf8(cell?).ok())
            .filter(|cell| !expected.dialect.means_null(cell));
        let marks = Marks::of(cells, found.delimiter);

        let (mut columns, mut closing) = (Vec::new(), Vec::new());
        nest(fields, 0, &mut closing, &mut |field, lead| {
            let is_formatted_time = is_formatted_time(&field);
            columns.push(Column { field, lead, is_formatted_time, warned_of_commas: false });
        });
        let padded = |cell: &[u8]| cell.trim_ascii().len() < cell.len();
        let layout = Layout {
            header: found.cells.iter().map(header::name).collect(),
            marks,
            dialect: expected.dialect.clone(),
            padded: found.cells.iter().any(padded),
            columns,
            closing,
            warnings,
            warned_of_short_row: false,
        };
        // A last line without its end would be miscounted.
        let bytes = Box::new(bytes.chain(&b"\n"[..]));
        let bytes = Metered { bytes, in_row: 0, after_return: false, ended: false };
        let reader = header::reader(bytes, found.delimiter);
        let mut rows = Self { reader, row: ByteRecord::new(), layout };
        for _ in 0..=found.row {
            rows.next_row()?;
        }
        Ok(rows)
    }

    /// Reads a row, and gives its first line.
    fn next_row(&mut self) -> io::Result<Option<u64>> {
        self.reader.get_mut().in_row = 0;
        if !self
            .reader
            .read_byte_record(&mut self.row)
            .map_err(|error| invalid(error.to_string()))?
        {
            return Ok(None);
        }
        // The reader's own line for a row is that of the blank lines before it.
        let inside = memchr::memchr_iter(b'\n', self.row.as_slice()).count() as u64;
        let is_open = self.reader.get_ref().ended;
        Ok(Some(self.reader.position().line().saturating_sub(inside + u64::from(!is_open))))
    }
}

impl Split for Rows {
    fn fill(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        chunk.bytes.clear();
        let mut more = true;
        while more && chunk.bytes.len() < CHUNK_BYTES && chunk.records.len() < 4096 {
            match self.next_row()? {
                None => more = false,
                // Only an open quote makes a row reach past the last line's end.
                Some(line) if self.reader.get_ref().ended => {
                    let cause = "a quote isn't closed, so the rest of the file is in one cell";
                    chunk.refuse(line, Reason::Malformed.because(cause));
                }
                Some(_) if self.layout.is_no_data(&self.row) => {}
                Some(line) => {
                    let start = chunk.bytes.len();
                    match self.layout.write(&self.row, line, &mut chunk.bytes) {
                        Ok(()) => chunk.records.push((line, Ok(start..chunk.bytes.len()))),
                        Err(error) => chunk.refuse(line, error),
                    }
                }
            }
        }
        chunk.warnings.append(&mut self.layout.warnings);
        Ok(more)
    }
}

impl Layout {
    /// A blank row, or the header again where files were joined.
    fn is_no_data(&self, row: &ByteRecord) -> bool {
        let repeats = |(cell, name): (&[u8], &String)| {
            cell.len() >= name.len() && header::name(cell) == *name
        };
        row.as_slice().iter().all(|byte| byte.is_ascii_whitespace() || *byte == 0x1a)
            || row.len() == self.header.len() && row.iter().zip(&self.header).all(repeats)
    }

    fn write(&mut self, row: &ByteRecord, line: u64, out: &mut Vec<u8>) -> Result<(), DecodeError> {
        self.check_width(row, line)?;
        for column in &mut self.columns {
            let bytes = row.get(column.field.index).unwrap_or_default();
            out.extend_from_slice(&column.lead);
            let Ok(cell) = std::str::from_utf8(bytes) else {
                write_with_strays(bytes, out);
                continue;
            };
            let cell = if self.padded { unpadded(cell) } else { cell };
            let cell = if self.dialect.means_null(cell) || self.dialect.means_null(cell.trim()) {
                ""
            } else {
                cell
            };
            column.write(cell, self.marks, out, &mut self.warnings)?;
        }
        out.extend_from_slice(&self.closing);
        Ok(())
    }

    fn check_width(&mut self, row: &ByteRecord, line: u64) -> Result<(), DecodeError> {
        let width = self.header.iter().rposition(|name| !name.is_empty()).map_or(0, |i| i + 1);
        let counts = || format!("has {} cells, and the header {width}", row.len());
        let cause = if row.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty()) {
            "a cell that holds the delimiter needs quotes"
        } else if row.len() < width && row.as_slice().contains(&b'\n') {
            "a quote isn't closed, so the lines after it are in one cell"
        } else {
            if row.len() < width && !std::mem::replace(&mut self.warned_of_short_row, true) {
                self.warnings.push(format!("line {line} {}; missing cells are null", counts()));
            }
            return Ok(());
        };
        Err(Reason::Malformed.because(format!("the row {}: {cause}", counts())))
    }
}

impl Column {
    fn write(
        &mut self,
        cell: &str,
        marks: Marks,
        out: &mut Vec<u8>,
        warnings: &mut Vec<String>,
    ) -> Result<(), DecodeError> {
        let (word, name) = (cell.trim(), || dotted(&self.field.path));
        let may_be_list = self.field.declared.is_none() && marks.may_be_list(word);
        let reading = marks.read(word);
        match reading {
            _ if word.is_empty() => out.extend_from_slice(b"null"),
            _ if self.field.is_text() => write_string(cell, out),
            // A spreadsheet takes the time 202501150800 for a number, and may dress it as one.
            Reading::Number(number) if self.is_formatted_time => match whole(&number) {
                Some(digits) => out.extend_from_slice(digits.as_bytes()),
                None => write_string(cell, out),
            },
            _ if self.is_formatted_time => write_string(cell, out),
            Reading::Number(_) | Reading::Ambiguous if may_be_list => {
                if self.field.is_read && !std::mem::replace(&mut self.warned_of_commas, true) {
                    let mend = format!("for a number, set `fields: {{{}: float}}`", name());
                    warnings.push(format!("`{}` holds \"{word}\", read as text; {mend}", name()));
                }
                write_string(cell, out);
            }
            Reading::Number(number) => out.extend_from_slice(number.as_bytes()),
            Reading::Ambiguous if self.field.is_read => {
                return Err(Reason::WrongType.because(format!(
                    "`{}` holds {word}, which may be a fraction or thousands; \
                     save the file with one decimal mark and no thousands separators",
                    name()
                )));
            }
            _ if word.eq_ignore_ascii_case("true") => out.extend_from_slice(b"true"),
            _ if word.eq_ignore_ascii_case("false") => out.extend_from_slice(b"false"),
            _ => write_string(cell, out),
        }
        Ok(())
    }
}

/// Keeps the bytes that aren't UTF-8: the decoder knows whether they are in a field in use.
fn write_with_strays(cell: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for piece in cell.utf8_chunks() {
        let mut quoted = Vec::new();
        write_string(piece.valid(), &mut quoted);
        out.extend_from_slice(&quoted[1..quoted.len() - 1]);
        out.extend_from_slice(piece.invalid());
    }
    out.push(b'"');
}

fn whole(number: &str) -> Option<&str> {
    let (digits, fraction) = number.split_once('.').unwrap_or((number, ""));
    (digits.parse::<i64>().is_ok() && fraction.bytes().all(|digit| digit == b'0')).then_some(digits)
}

/// After a space, the reader doesn't take quotes as quotes.
fn unpadded(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell)
}

/// Lays fields out as an object, those of one parent together. `json` is what hasn't been given
/// to `place` as a field's lead.
fn nest(
    fields: Vec<Field>,
    depth: usize,
    json: &mut Vec<u8>,
    place: &mut dyn FnMut(Field, Vec<u8>),
) {
    let mut fields = std::collections::VecDeque::from(fields);
    json.push(b'{');
    while let Some(field) = fields.pop_front() {
        let name = field.path[depth].clone();
        write_string(&name, json);
        json.push(b':');
        if field.path.len() == depth + 1 {
            place(field, std::mem::take(json));
        } else {
            let is_sibling =
                |other: &Field| other.path.len() > depth + 1 && other.path[depth] == name;
            let (siblings, others) = [field].into_iter().chain(fields).partition(is_sibling);
            fields = others;
            nest(siblings.into(), depth + 1, json, place);
        }
        if !fields.is_empty() {
            json.push(b',');
        }
    }
    json.push(b'}');
}

/// Bounds a row, and ends every line with one line feed, so that lines can be counted.
struct Metered {
    bytes: Bytes,
    in_row: usize,
    after_return: bool,
    ended: bool,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.in_row > MAX_RECORD_BYTES {
            return Err(invalid(format!("{}; is a quote left open?", DecodeError::too_large())));
        }
        loop {
            let count = super::read_some(&mut self.bytes, buffer)?;
            let mut kept = 0;
            for at in 0..count {
                let byte = buffer[at];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(!(self.after_return && byte == b'\n'));
                self.after_return = byte == b'\r';
            }
            self.in_row += kept;
            self.ended = count == 0;
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}
