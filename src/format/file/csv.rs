//! CSV and TSV. Each row is rewritten as a JSON object.

use std::io;

use csv::ByteRecord;

use super::cell::{Ids, Marks, Reading};
use super::header::{self, Field};
use super::quotes::{Quotes, RowReader};
use super::{Bytes, CHUNK_BYTES, Chunk, Expected, Split};
use crate::catalog::Dialect;
use crate::format::error::dotted;
use crate::format::json::write_string;
use crate::format::{DecodeError, Reason};

pub struct Rows {
    reader: RowReader,
    row: ByteRecord,
    layout: Layout,
}

struct Layout {
    header: Vec<String>,
    /// Up to the last column that has a name.
    width: usize,
    marks: Marks,
    dialect: Dialect,
    /// Whether the header has spaces around its cells, and so the rows will.
    padded: bool,
    columns: Vec<Column>,
    /// The JSON after the last cell.
    closing: Vec<u8>,
    warnings: Vec<String>,
    warned_of_short_row: bool,
    warned_of_quotes: bool,
}

struct Column {
    field: Field,
    /// The JSON between the cell before and this one.
    lead: Vec<u8>,
    is_formatted_time: bool,
    warned_of_commas: bool,
    ids: Ids,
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
            columns.push(Column {
                field,
                lead,
                is_formatted_time,
                warned_of_commas: false,
                ids: Ids::default(),
            });
        });
        let padded = |cell: &[u8]| cell.trim_ascii().len() < cell.len();
        let header: Vec<_> = found.cells.iter().map(header::name).collect();
        let layout = Layout {
            width: header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
            header,
            marks,
            dialect: expected.dialect.clone(),
            padded: found.cells.iter().any(padded),
            columns,
            closing,
            warnings,
            warned_of_short_row: false,
            warned_of_quotes: false,
        };
        let (mut reader, mut row) = (RowReader::new(bytes, found.delimiter), ByteRecord::new());
        for _ in 0..=found.row {
            reader.read(&mut row, None)?;
        }
        Ok(Self { reader, row, layout })
    }
}

impl Split for Rows {
    fn fill(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        chunk.bytes.clear();
        let mut more = true;
        while more && chunk.bytes.len() < CHUNK_BYTES && chunk.records.len() < 4096 {
            match self.reader.read(&mut self.row, Some(self.layout.width))? {
                None => more = false,
                Some((line, Quotes::Open)) => {
                    let cause = "a cell begins with a quote that isn't closed";
                    chunk.refuse(line, Reason::Malformed.because(cause));
                }
                Some(_) if self.layout.is_no_data(&self.row) => {}
                Some((line, quotes)) => {
                    self.layout.note_quotes(quotes, line);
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

    fn note_quotes(&mut self, quotes: Quotes, line: u64) {
        let doubt = match quotes {
            Quotes::Kept => {
                "a cell goes on after its closing quote, so it is read with its quotes; a quote inside quotes is written twice"
            }
            Quotes::Doubtful => {
                "a cell in quotes takes in lines that look like rows; is a quote left open?"
            }
            Quotes::Sound | Quotes::Open => return,
        };
        if !std::mem::replace(&mut self.warned_of_quotes, true) {
            self.warnings.push(format!("line {line}: {doubt}"));
        }
    }

    fn check_width(&mut self, row: &ByteRecord, line: u64) -> Result<(), DecodeError> {
        let width = self.width;
        let counts = || format!("has {} cells, and the header {width}", row.len());
        if row.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty()) {
            let cause = "a cell that holds the delimiter needs quotes";
            return Err(Reason::Malformed.because(format!("the row {}: {cause}", counts())));
        }
        if row.len() < width && !std::mem::replace(&mut self.warned_of_short_row, true) {
            self.warnings.push(format!("line {line} {}; missing cells are null", counts()));
        }
        Ok(())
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
        let is_guessed =
            self.field.is_read && self.field.declared.is_none() && !self.is_formatted_time;
        if is_guessed && self.ids.first_doubt(word, &reading) {
            warnings.push(format!(
                "`{0}` has cells such as {word} that may be numbers or hexadecimal ids; \
         set `fields: {{{0}: string}}`, or `float`",
                name()
            ));
        }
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
            Reading::Number(_) if Ids::has_bare_exponent(word) => write_string(cell, out),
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
