//! Finds a CSV file's delimiter and header row, and which field each column is.

use std::cmp::Reverse;
use std::io;

use csv::ByteRecord;

use super::{Expected, invalid};
use crate::catalog::FieldType;
use crate::event::Text;
use crate::format::error::dotted;
use crate::language::nearest;

/// How many rows of titles may stand above the header.
const MAX_TITLE_ROWS: usize = 50;

pub struct Header {
    pub delimiter: u8,
    /// Its number among the file's rows, from 0.
    pub row: usize,
    pub cells: ByteRecord,
    /// The rows below it in the sample.
    pub sample: Vec<ByteRecord>,
}

/// A named column.
pub struct Field {
    pub index: usize,
    pub path: Vec<Text>,
    pub is_read: bool,
    pub declared: Option<FieldType>,
}

impl Field {
    /// Whether its cells are kept as they are written.
    pub fn is_text(&self) -> bool {
        matches!(self.declared, Some(FieldType::String | FieldType::Json))
    }
}

pub fn reader<R: io::Read>(bytes: R, delimiter: u8) -> csv::Reader<R> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(bytes)
}

/// The header is the row that names most of the expected fields. Failing that it is the row that
/// most others are as wide as, and then the fullest and the first.
pub fn find(sample: &[u8], expected: &Expected) -> Header {
    let wanted: Vec<_> = expected.paths().iter().map(|path| plain(&dotted(path))).collect();
    let best_with = |delimiter: u8| {
        let mut rows: Vec<_> = reader(sample, delimiter).into_byte_records().flatten().collect();
        let scores = rows.iter().take(MAX_TITLE_ROWS).enumerate().map(|(row, cells)| {
            let names: Vec<_> = cells.iter().map(|cell| plain(&name(cell))).collect();
            let known = wanted.iter().filter(|name| names.contains(name)).count();
            let alike = rows.iter().filter(|other| other.len() == cells.len()).count();
            let filled = names.iter().filter(|name| !name.is_empty()).count();
            (known, if filled > 1 { alike } else { 0 }, filled, Reverse(row))
        });
        let score = scores.max().unwrap_or_default();
        let Reverse(row) = score.3;
        let sample = rows.split_off(rows.len().min(row + 1));
        (score, Header { delimiter, row, cells: rows.pop().unwrap_or_default(), sample })
    };
    let others = [b';', b'\t', b'|'].into_iter().map(best_with);
    others.fold(best_with(b','), |best, next| if next.0 > best.0 { next } else { best }).1
}

/// Names the columns. One that is an expected field but for case and spacing takes that name.
pub fn fields(
    header: &ByteRecord,
    expected: &Expected,
    warnings: &mut Vec<String>,
) -> io::Result<Vec<Field>> {
    let names: Vec<_> = header.iter().map(name).collect();
    let mut fields: Vec<Field> = Vec::new();
    for path in expected.paths() {
        let wanted = dotted(path);
        let matching = |same: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..names.len()).filter(|index| same(&names[*index])).collect()
        };
        let mut found = matching(&|name| name == wanted);
        if found.is_empty() {
            found = matching(&|name| !name.is_empty() && plain(name) == plain(&wanted));
        }
        let declared = expected.declared.iter().find(|(known, _)| known == path).map(|it| it.1);
        match (&found[..], expected.required.iter().find(|it| it.0 == *path)) {
            (&[index], _) => {
                fields.push(Field { index, path: path.clone(), is_read: true, declared });
            }
            ([], Some((_, setting))) => {
                let lack = lack(&wanted, &names);
                let cure = if names.len() == 1 && *setting == "time" {
                    "; for a log, set `format: text` and `parse`"
                } else {
                    ""
                };
                return Err(invalid(format!("`{setting}` names `{wanted}`, but {lack}{cure}")));
            }
            ([], _) => {
                warnings.push(format!("`{wanted}` is always null: {}", lack(&wanted, &names)))
            }
            ([first, second, ..], _) => {
                let columns = format!("columns {} and {}", first + 1, second + 1);
                return Err(invalid(format!("{columns} are both named `{wanted}`; rename one")));
            }
        }
    }
    let mut taken: ahash::AHashSet<_> = fields.iter().map(|field| field.path[0].clone()).collect();
    let named: ahash::AHashSet<_> = fields.iter().map(|field| field.index).collect();
    for (index, name) in names.iter().enumerate() {
        if !name.is_empty() && !named.contains(&index) {
            let is_new = taken.insert(name.into());
            let name = if is_new { name.clone() } else { format!("{name}_{}", index + 1) };
            fields.push(Field { index, path: vec![name.into()], is_read: false, declared: None });
        }
    }
    fields.sort_by_key(|field| field.index);
    Ok(fields)
}

fn lack(wanted: &str, names: &[String]) -> String {
    let names = || names.iter().map(String::as_str).filter(|name| !name.is_empty());
    match nearest(wanted, names()) {
        Some(near) => format!("the header has no such column; did you mean `{near}`?"),
        None => {
            let listed: String = names().collect::<Vec<_>>().join(", ").chars().take(200).collect();
            format!("the header has no such column, only: {listed}")
        }
    }
}

pub fn name(cell: &[u8]) -> String {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '"');
    String::from_utf8_lossy(cell).trim_matches(is_padding).to_owned()
}

/// `Order ID`, `order-id` and `orderId` are one name.
fn plain(name: &str) -> String {
    let is_spacing = |c: &char| c.is_whitespace() || matches!(c, '_' | '-' | '#');
    name.chars().filter(|c| !is_spacing(c)).flat_map(char::to_lowercase).collect()
}

impl Expected {
    fn paths(&self) -> Vec<&Vec<Text>> {
        let required = self.required.iter().map(|(path, _)| path);
        let declared = self.declared.iter().map(|(path, _)| path);
        let mut seen = ahash::AHashSet::new();
        required.chain(&self.read).chain(declared).filter(|path| seen.insert(*path)).collect()
    }
}
