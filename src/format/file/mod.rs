//! Reads files as people save them, in constant memory.
//!
//! Whatever a file holds, it comes out as [`Chunk`]s of JSON, text or plain Avro records, which
//! any thread can then decode.

mod cell;
mod container;
mod csv;
mod documents;
mod dump;
mod header;
mod lines;
mod open;
mod quotes;

use std::io::{self, Read};
use std::ops::Range;

use super::error::DecodeError;
use crate::catalog::{Dialect, FieldType, Format, Schema, Stream, Table};
use crate::event::{Column, Projection, Text};

pub use dump::Dump;

/// About a thousand usual records: enough to hide the cost of a chunk, and still in the cache.
const CHUNK_BYTES: usize = 96 << 10;

type Bytes = Box<dyn Read + Send>;

type Place = Result<Range<usize>, Box<DecodeError>>;

/// Consecutive records of a file.
#[derive(Debug, Default)]
pub struct Chunk {
    bytes: Vec<u8>,
    /// Each record's line, and where it is in `bytes`.
    records: Vec<(u64, Place)>,
    /// The number of the first record in its file, from 0.
    pub first: i64,
    pub warnings: Vec<String>,
}

impl Chunk {
    /// Each record with its line, or in an Avro file its number from 1.
    pub fn records(&self) -> impl ExactSizeIterator<Item = (u64, Result<&[u8], &DecodeError>)> {
        self.records.iter().map(|(line, place)| match place {
            Ok(range) => (*line, Ok(&self.bytes[range.clone()])),
            Err(error) => (*line, Err(&**error)),
        })
    }

    /// Holds these lines instead, each with its number. `first` counts the records before them.
    pub fn replace<'a>(&mut self, first: i64, lines: impl Iterator<Item = (u64, &'a [u8])>) {
        self.first = first;
        self.bytes.clear();
        self.records.clear();
        for (line, bytes) in lines {
            self.records.push((line, Ok(self.bytes.len()..self.bytes.len() + bytes.len())));
            self.bytes.extend_from_slice(bytes);
        }
    }

    fn refuse(&mut self, line: u64, error: DecodeError) {
        self.records.push((line, Err(Box::new(error))));
    }
}

/// Cuts one kind of file into records.
trait Split: Send {
    /// Adds the next records to an empty chunk. False at the end of the file.
    fn fill(&mut self, chunk: &mut Chunk) -> io::Result<bool>;
}

pub struct FileReader {
    split: Box<dyn Split>,
    avro: Option<Schema>,
    count: i64,
    ended: bool,
    /// Held back until the records before it have been given out.
    failure: Option<io::Error>,
}

impl FileReader {
    /// Tells the kind of file by its content, and by `name` only where that leaves a doubt.
    pub fn open(name: &str, bytes: Bytes, expected: &Expected) -> io::Result<Self> {
        let (split, avro) = open::open(name, bytes, expected)?;
        Ok(Self { split, avro, count: 0, ended: false, failure: None })
    }

    /// The records' schema if they are Avro. Otherwise they are JSON or lines of text.
    pub fn schema(&self) -> Option<&Schema> {
        self.avro.as_ref()
    }

    /// Replaces `chunk` with the next one, keeping its memory. False at the end of the file.
    pub fn read(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        chunk.records.clear();
        chunk.warnings.clear();
        chunk.first = self.count;
        while chunk.records.is_empty() && !self.ended {
            let outcome = self.split.fill(chunk);
            self.ended = !matches!(outcome, Ok(true));
            self.failure = outcome.err();
        }
        self.count += chunk.records.len() as i64;
        if chunk.records.is_empty() { self.failure.take().map_or(Ok(false), Err) } else { Ok(true) }
    }
}

/// The fields that will be read. They find a CSV file's header, and give its columns their names.
#[derive(Clone, Debug, Default)]
pub struct Expected {
    /// The fields that every row needs, and the setting that names them.
    required: Vec<(Vec<Text>, &'static str)>,
    /// Whether those fields are a time in a given format, which `1.10` would not fit as a number.
    formatted: bool,
    read: Vec<Vec<Text>>,
    declared: Vec<(Vec<Text>, FieldType)>,
    dialect: Dialect,
    /// Whether each line is a record, whatever it looks like.
    is_text: bool,
}

impl Expected {
    pub fn of_stream(stream: &Stream, projection: &Projection) -> Self {
        let required: Vec<_> =
            stream.time.paths().iter().map(|path| (path.clone(), "time")).collect();
        let formatted =
            required.len() > 1 || stream.time.format().is_some_and(|it| it.format.is_some());
        let read = projection.columns.iter().filter_map(|column| match column {
            Column::Field(path) => Some(path.clone()),
            _ => None,
        });
        Self {
            required,
            formatted,
            read: read.collect(),
            declared: stream.fields.clone(),
            dialect: stream.dialect.clone(),
            is_text: stream.format == Format::Text,
        }
        .by_column()
    }

    pub fn of_table(table: &Table) -> Self {
        let read = table.columns.iter().map(|column| vec![column.clone()]).collect();
        let required = table.key.iter().map(|path| (path.clone(), "key")).collect();
        Self {
            required,
            formatted: false,
            read,
            declared: table.fields.clone(),
            dialect: table.dialect.clone(),
            is_text: false,
        }
        .by_column()
    }

    /// A field below one that is declared `json` is inside that one's column.
    fn by_column(mut self) -> Self {
        let json = self.declared.iter().filter(|(_, to)| *to == FieldType::Json);
        let json: Vec<_> = json.map(|(path, _)| path.clone()).collect();
        let column =
            |path: &[Text]| json.iter().find(|it| path.len() > it.len() && path.starts_with(it));
        self.declared.retain(|(path, _)| column(path).is_none());
        for path in self.read.iter_mut().chain(self.required.iter_mut().map(|it| &mut it.0)) {
            if let Some(column) = column(path) {
                path.clone_from(column);
            }
        }
        self
    }
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// One read: what a pipe holds now is not kept waiting for more.
fn read_some(bytes: &mut dyn Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match bytes.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
