//! Opens an input as partitions: a file is one, and a dump has those of its topic.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use super::observer::Observer;
use super::source::Failure;
use super::spool::{Spool, Spooled};
use crate::catalog::{Format, Schema, Stream, TimeSource};
use crate::event::{Column, StreamId};
use crate::format::{Chunk, Dump, Expected, FileReader};
use crate::plan::StreamPlan;

/// Of more files than this, none is held open: a process may be allowed only 256.
const MOST_HELD_OPEN: usize = 100;
const MOST_PARTITIONS: usize = 20_000;

#[derive(Clone, Debug, PartialEq)]
pub struct InputFile {
    pub stream: StreamId,
    /// None for standard input.
    pub path: Option<PathBuf>,
}

/// What is known of a partition.
#[derive(Clone)]
pub struct Facts {
    /// Its file's.
    pub name: String,
    pub stream: StreamId,
    /// Its number among the stream's files.
    pub partition: i32,
    pub schema: Option<Schema>,
    pub dump: Option<Dump>,
    /// A pipe, which may keep a reader waiting for ever.
    pub may_block: bool,
}

/// The records of a partition.
pub enum Feed {
    /// With the first chunk, which was read to look for a dump.
    File(Box<FileReader>, Option<io::Result<Chunk>>),
    Spooled(Spooled),
}

impl Facts {
    pub fn place(&self, line: u64) -> String {
        match self.schema {
            Some(_) => format!("{}: record {line}", self.name),
            None => format!("{}:{line}", self.name),
        }
    }
}

impl Feed {
    /// Replaces `chunk` with the next one. False at the end.
    pub fn read(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        match self {
            Self::File(reader, first) => match first.take() {
                None => reader.read(chunk),
                Some(first) => {
                    *chunk = first?;
                    Ok(chunk.records().len() > 0)
                }
            },
            Self::Spooled(lines) => lines.read(chunk),
        }
    }
}

pub fn open_all(
    streams: &[StreamPlan],
    inputs: &[InputFile],
    observer: &mut dyn Observer,
) -> Result<Vec<(Facts, Feed)>, Failure> {
    let (mut partitions, mut files) = (Vec::new(), vec![0; streams.len()]);
    for input in inputs {
        let stream = &streams[input.stream.index()];
        let name = input.path.as_ref().map_or("<stdin>".into(), |path| path.display().to_string());
        if !stream.read {
            observer.warn(format!("no pattern reads stream `{}`", stream.definition.name));
        }
        let (bytes, size) = open(input, inputs.len() <= MOST_HELD_OPEN)
            .map_err(|error| format!("cannot read {name}: {error}"))?;
        let expected = Expected::of_stream(&stream.definition, &stream.projection);
        let mut reader = FileReader::open(&name, observer.watch(bytes, size), &expected)
            .map_err(|error| format!("{name}: {error}"))?;
        let mut chunk = Chunk::default();
        let first = reader.read(&mut chunk).map(|_| chunk);
        let schema = reader.schema().cloned();
        let dump =
            first.as_ref().ok().filter(|_| schema.is_none()).and_then(|it| dump_in(it, stream));
        let partition = files[input.stream.index()];
        files[input.stream.index()] += 1;
        let may_block = size.is_none() && dump.is_none();
        let facts = Facts { name, stream: input.stream, partition, schema, dump, may_block };
        let is_empty = first.as_ref().is_ok_and(|chunk| chunk.records().len() == 0);
        let feed = Feed::File(Box::new(reader), Some(first));
        if let Some(dump) = dump {
            let dealt = deal(dump, feed, &facts, &stream.definition, observer);
            let dealt = dealt.map_err(|error| format!("{}: {error}", facts.name))?;
            partitions.extend(dealt.into_iter().map(|it| (facts.clone(), Feed::Spooled(it))));
            continue;
        } else if !is_empty {
            check_time(&stream.definition)?;
        }
        partitions.push((facts, feed));
    }
    Ok(partitions)
}

fn dump_in(chunk: &Chunk, stream: &StreamPlan) -> Option<Dump> {
    let is_text = stream.definition.format == Format::Text;
    let (dump, line) = Dump::among(chunk.records().filter_map(|(_, line)| line.ok()), is_text)?;
    // Patterns may be written for kcat's own fields, and then its lines are the events.
    let is_envelope = |name: &str| name == "payload" || name == "tstype";
    let read = stream.projection.columns.iter().filter_map(|column| match column {
        Column::Field(path) => Some(path),
        _ => None,
    });
    let named = read.chain(stream.definition.time.paths()).filter_map(|path| path.first());
    let value = dump.read(line).ok().and_then(|it| it.value).unwrap_or_default();
    let is_inside =
        |name: &str| memchr::memmem::find(&value, format!("\"{name}\"").as_bytes()).is_some();
    let reads_envelope = { named }.any(|name| is_envelope(name) && !is_inside(name));
    (dump != Dump::Kcat || is_text || !reads_envelope).then_some(dump)
}

/// Reads a dump to its end. Of several topics, only the stream's own is kept, if it is among them.
fn deal(
    dump: Dump,
    mut feed: Feed,
    facts: &Facts,
    stream: &Stream,
    observer: &mut dyn Observer,
) -> Result<Vec<Spooled>, Failure> {
    let (spool, mut chunk) = (Spool::default(), Chunk::default());
    let mut partitions = BTreeMap::new();
    while feed.read(&mut chunk)? {
        for (number, line) in chunk.records() {
            let read = line.map_err(ToString::to_string).and_then(|it| Ok((it, dump.read(it)?)));
            match read {
                Err(cause) => observer.unreadable(Some(facts.stream), &facts.place(number), &cause),
                Ok((_, record)) if record.value.is_none() => observer.tombstones(1),
                Ok((line, record)) => {
                    let partition = partitions.entry((record.topic.into_owned(), record.partition));
                    partition.or_insert_with(|| spool.partition()).push(number, line)?;
                }
            }
            if partitions.len() > MOST_PARTITIONS {
                return Err(format!("the dump has more than {MOST_PARTITIONS} partitions").into());
            }
        }
    }
    let is_own = |topic: &str| stream.topic.as_deref() == Some(topic);
    if partitions.keys().any(|(topic, _)| is_own(topic)) {
        partitions.retain(|(topic, _), _| is_own(topic));
    }
    if partitions.keys().any(|(_, partition)| partition.is_none()) {
        observer.warn(format!(
            "{} is read as the console consumer's output of one partition; for a topic that has \
             more, print it with `print.partition=true`",
            facts.name
        ));
    }
    Ok(partitions.into_values().collect())
}

/// The bytes, and their number unless they come through a pipe.
fn open(input: &InputFile, hold: bool) -> io::Result<(Box<dyn Read + Send>, Option<u64>)> {
    let Some(path) = &input.path else { return Ok((Box::new(io::stdin()), None)) };
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    let size = metadata.is_file().then_some(metadata.len());
    match hold || size.is_none() {
        true => Ok((Box::new(file), size)),
        false => Ok((Box::new(Reopened { path: path.clone(), position: 0 }), size)),
    }
}

/// A file that is open only during each read.
struct Reopened {
    path: PathBuf,
    position: u64,
}

impl Read for Reopened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|count| self.position += *count as u64)
    }
}

fn check_time(stream: &Stream) -> Result<(), String> {
    let source = match stream.time {
        TimeSource::Field(..) | TimeSource::Fields(..) => return Ok(()),
        TimeSource::Record => "its Kafka records' timestamps",
        TimeSource::Header(..) => "a Kafka header",
    };
    let name = &stream.name;
    Err(format!(
        "stream `{name}` takes its time from {source}, which a file doesn't have; name its time \
         field, as in `streams: {{{name}: {{time: ts}}}}`, or dump the topic with `kcat -J`"
    ))
}
