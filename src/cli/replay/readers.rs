//! Reads and decodes files, on as many threads as are allowed.
//!
//! A job is one chunk: a thread borrows the file's reader, reads, hands the reader back, and
//! decodes. Chunks are taken in the order that they were read, so threads don't change the output.
//! The thread that runs the patterns does jobs too, whenever it would otherwise wait.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::inputs::Input;
use super::merge::Partitions;
use super::report::Report;
use crate::catalog::{Format, Schema, Stream, TimeSource};
use crate::cli::Failure;
use crate::event::{Event, StreamId};
use crate::format::{Chunk, Decoder, Expected, FileReader, NoRegistry, Record};
use crate::plan::Plan;

/// How many chunks may be read ahead for each thread.
const CHUNKS_A_THREAD: usize = 4;

pub struct Readers {
    shared: Arc<Shared>,
    hand: Hand,
    /// The number of the first record of the chunk last given out, and its records' lines.
    last: (i64, Vec<u64>),
}

struct Shared {
    plan: Arc<Plan>,
    files: Vec<Facts>,
    queues: Mutex<Vec<Queue>>,
    changed: Condvar,
    most_ahead: usize,
}

struct Facts {
    name: String,
    stream: StreamId,
    partition: i32,
    schema: Option<Schema>,
    /// A pipe, which may keep a reader waiting for ever.
    may_block: bool,
}

struct Queue {
    /// None while it is borrowed, and after the end of the file.
    reader: Option<FileReader>,
    /// A place for each job begun and not yet taken, filled when it is done.
    jobs: VecDeque<Option<Outcome>>,
    taken: usize,
}

/// None at the end of the file.
type Outcome = io::Result<Option<Decoded>>;

#[derive(Default)]
struct Decoded {
    events: Vec<Event>,
    first: i64,
    lines: Vec<u64>,
    bad: Vec<(u64, String)>,
    warnings: Vec<String>,
    unit_warning: Option<String>,
}

/// What one thread works with.
struct Hand {
    chunk: Chunk,
    decoders: Vec<Option<Decoder>>,
}

impl Readers {
    pub fn open(
        plan: &Arc<Plan>,
        inputs: &[Input],
        threads: usize,
        report: &mut Report,
    ) -> Result<Self, Failure> {
        let (mut files, mut queues) = (Vec::<Facts>::new(), Vec::new());
        for input in inputs {
            let (name, stream) = (input.name(), &plan.streams[input.stream.index()]);
            check_time(&stream.definition)?;
            if !stream.read {
                report.warn(format!("no pattern reads stream `{}`", stream.definition.name));
            }
            let (bytes, size) =
                open(input).map_err(|error| format!("cannot read {name}: {error}"))?;
            let expected = Expected::of_stream(&stream.definition, &stream.projection);
            let reader = FileReader::open(&name, report.watch(bytes, size), &expected);
            let reader = reader.map_err(|error| format!("{name}: {error}"))?;
            files.push(Facts {
                name,
                stream: input.stream,
                partition: files.iter().filter(|file| file.stream == input.stream).count() as i32,
                schema: reader.schema().cloned(),
                may_block: size.is_none(),
            });
            queues.push(Queue { reader: Some(reader), jobs: VecDeque::new(), taken: 0 });
        }
        let most_ahead = (CHUNKS_A_THREAD * threads / files.len().max(1)).max(2);
        let (queues, changed) = (Mutex::new(queues), Condvar::new());
        let shared = Arc::new(Shared { plan: plan.clone(), files, queues, changed, most_ahead });
        for _ in 1..threads {
            let shared = shared.clone();
            // Never joined: one may be waiting on a pipe when the command is done.
            std::thread::Builder::new().name("reader".into()).spawn(move || shared.help())?;
        }
        Ok(Self { hand: Hand::new(&shared), shared, last: (0, Vec::new()) })
    }

    fn next_outcome(&mut self, file: usize) -> Outcome {
        let shared = &*self.shared;
        let mut queues = shared.lock();
        loop {
            let queue = &mut queues[file];
            if let Some(outcome) = queue.jobs.pop_front_if(|job| job.is_some()).flatten() {
                queue.taken += 1;
                shared.changed.notify_all();
                return outcome;
            }
            let may_read_ahead =
                !shared.files[file].may_block && queue.jobs.len() < shared.most_ahead;
            queues = match queue.reader.is_some() && (queue.jobs.is_empty() || may_read_ahead) {
                true => shared.work(queues, file, &mut self.hand),
                false => shared.wait(queues),
            };
        }
    }
}

impl Partitions for Readers {
    fn streams(&self) -> Vec<StreamId> {
        self.shared.files.iter().map(|file| file.stream).collect()
    }

    fn read(&mut self, index: usize, report: &mut Report) -> Result<Option<Vec<Event>>, Failure> {
        let outcome = self.next_outcome(index);
        let file = &self.shared.files[index];
        let Some(decoded) = outcome.map_err(|error| format!("{}: {error}", file.name))? else {
            if self.shared.lock()[index].taken == 1 {
                report.warn(format!("{} holds no records", file.name));
            }
            return Ok(None);
        };
        for warning in decoded.warnings {
            report.warn(format!("{}: {warning}", file.name));
        }
        // Each thread's decoder judges the first time that it sees, and only the file's counts.
        decoded
            .unit_warning
            .filter(|_| decoded.first == 0)
            .into_iter()
            .for_each(|it| report.warn(it));
        for (line, cause) in decoded.bad {
            let first = || (0, format!("{}: {cause}", file.place(line)));
            report.unreadable_by_stream.entry(file.stream).or_insert_with(first).0 += 1;
            report.unreadable(&file.place(line), &cause);
        }
        self.last = (decoded.first, decoded.lines);
        Ok(Some(decoded.events))
    }

    fn place(&self, index: usize, event: &Event) -> String {
        let (first, lines) = &self.last;
        let line = lines.get((event.origin.offset - first) as usize);
        self.shared.files[index].place(line.copied().unwrap_or_default())
    }
}

impl Facts {
    fn place(&self, line: u64) -> String {
        match self.schema {
            Some(_) => format!("{}: record {line}", self.name),
            None => format!("{}:{line}", self.name),
        }
    }
}

type Queues<'a> = MutexGuard<'a, Vec<Queue>>;

impl Shared {
    fn lock(&self) -> Queues<'_> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(&self, queues: Queues<'a>) -> Queues<'a> {
        self.changed.wait(queues).unwrap_or_else(PoisonError::into_inner)
    }

    fn help(&self) {
        let mut hand = Hand::new(self);
        let mut queues = self.lock();
        loop {
            let has_work =
                |queue: &Queue| queue.reader.is_some() && queue.jobs.len() < self.most_ahead;
            let files = (0..queues.len()).filter(|file| has_work(&queues[*file]));
            queues = match files.min_by_key(|file| queues[*file].jobs.len()) {
                Some(file) => self.work(queues, file, &mut hand),
                None => self.wait(queues),
            };
        }
    }

    /// Does the file's next job, with the lock released.
    fn work<'a>(&'a self, mut queues: Queues<'a>, file: usize, hand: &mut Hand) -> Queues<'a> {
        let queue = &mut queues[file];
        let Some(mut reader) = queue.reader.take() else { return queues };
        let number = queue.taken + queue.jobs.len();
        queue.jobs.push_back(None);
        drop(queues);
        let outcome = reader.read(&mut hand.chunk).map(|more| {
            more.then(|| {
                self.lock()[file].reader = Some(reader);
                self.changed.notify_all();
                hand.decode(&self.plan, &self.files[file], file)
            })
        });
        let mut queues = self.lock();
        let queue = &mut queues[file];
        queue.jobs[number - queue.taken] = Some(outcome);
        self.changed.notify_all();
        queues
    }
}

impl Hand {
    fn new(shared: &Shared) -> Self {
        Self { chunk: Chunk::default(), decoders: shared.files.iter().map(|_| None).collect() }
    }

    fn decode(&mut self, plan: &Plan, file: &Facts, index: usize) -> Decoded {
        let decoder = self.decoders[index].get_or_insert_with(|| {
            let stream = &plan.streams[file.stream.index()];
            let format = if file.schema.is_some() { Format::Avro } else { Format::Json };
            let definition =
                Stream { format, schema: file.schema.clone(), ..(*stream.definition).clone() };
            Decoder::new(&definition, file.stream, &stream.projection, Arc::new(NoRegistry))
        });
        let (first, records) = (self.chunk.first, self.chunk.records());
        let (events, lines) =
            (Vec::with_capacity(records.len()), Vec::with_capacity(records.len()));
        let mut decoded = Decoded { events, first, lines, ..Decoded::default() };
        for ((line, bytes), offset) in records.zip(first..) {
            decoded.lines.push(line);
            let outcome = bytes.map_err(Clone::clone).and_then(|bytes| {
                let record = Record { partition: file.partition, ..Record::bare(bytes, offset) };
                decoder.decode(&record, &|event| plan.may_use(event), &mut decoded.events)
            });
            if let Err(error) = outcome {
                decoded.bad.push((line, error.to_string()));
            }
        }
        decoded.warnings = std::mem::take(&mut self.chunk.warnings);
        decoded.unit_warning = decoder.take_warning();
        decoded
    }
}

/// The bytes, and their number unless they come through a pipe.
fn open(input: &Input) -> io::Result<(Box<dyn Read + Send>, Option<u64>)> {
    let Some(path) = &input.path else { return Ok((Box::new(io::stdin()), None)) };
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::other("it is a folder; give each of its files"));
    }
    Ok((Box::new(file), metadata.is_file().then_some(metadata.len())))
}

fn check_time(stream: &Stream) -> Result<(), String> {
    let source = match stream.time {
        TimeSource::Field(..) => return Ok(()),
        TimeSource::Record => "its Kafka records' timestamps",
        TimeSource::Header(..) => "a Kafka header",
    };
    let name = &stream.name;
    Err(format!(
        "stream `{name}` takes its time from {source}, which a file doesn't have; \
         name its time field, as in `streams: {{{name}: {{time: ts}}}}`"
    ))
}
