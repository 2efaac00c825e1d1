//! Reads and decodes files, on as many threads as are allowed.
//!
//! A job is one chunk: a thread borrows the file's reader, reads, hands the reader back, and
//! decodes. Chunks are taken in the order that they were read, so threads don't change the output.
//! The threads that run the patterns do jobs too, whenever they would otherwise wait.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

use super::observer::Observer;
use super::source::{Failure, Partitions};
use crate::catalog::{Schema, Stream, TimeSource};
use crate::event::{Event, Micros, StreamId};
use crate::format::{Chunk, Decoder, Expected, FileReader, Record};
use crate::plan::Plan;

/// How many chunks may be read ahead for each thread.
const CHUNKS_A_THREAD: usize = 4;

/// A file, which is one partition of its stream.
#[derive(Clone, Debug, PartialEq)]
pub struct InputFile {
    pub stream: StreamId,
    /// None for standard input.
    pub path: Option<PathBuf>,
}

impl InputFile {
    fn name(&self) -> String {
        self.path.as_ref().map_or("<stdin>".into(), |path| path.display().to_string())
    }
}

pub struct Readers {
    shared: Arc<Shared>,
    hand: Hand,
    /// The number of the first record of the chunk last given out, and its records' lines.
    last: (i64, Vec<u64>),
    /// By file: the greatest time given out, if its stream has local times.
    greatest: Vec<Option<Micros>>,
}

/// Lets any thread help.
#[derive(Clone)]
pub struct Jobs(Arc<Shared>);

/// Its thread is unparked whenever there may be a job.
pub struct Helper {
    shared: Arc<Shared>,
    hand: Hand,
}

struct Shared {
    plan: Arc<Plan>,
    files: Vec<Facts>,
    queues: Mutex<Vec<Queue>>,
    /// Those that wait for a change of the queues by parking.
    threads: Mutex<Vec<Thread>>,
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
    /// The chunk, if it has a time that the clocks showed twice, which depends on the chunks before.
    ambiguous: Option<Chunk>,
}

/// What one thread works with.
struct Hand {
    chunk: Chunk,
    decoders: Vec<Option<Decoder>>,
}

impl Readers {
    pub fn open(
        plan: &Arc<Plan>,
        inputs: &[InputFile],
        threads: usize,
        observer: &mut dyn Observer,
    ) -> Result<Self, Failure> {
        let (mut files, mut queues) = (Vec::<Facts>::new(), Vec::new());
        for input in inputs {
            let (name, stream) = (input.name(), &plan.streams[input.stream.index()]);
            check_time(&stream.definition)?;
            if !stream.read {
                observer.warn(format!("no pattern reads stream `{}`", stream.definition.name));
            }
            let (bytes, size) =
                open(input).map_err(|error| format!("cannot read {name}: {error}"))?;
            let expected = Expected::of_stream(&stream.definition, &stream.projection);
            let reader = FileReader::open(&name, observer.watch(bytes, size), &expected);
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
        let (queues, threads) = (Mutex::new(queues), Mutex::new(vec![thread::current()]));
        let shared = Arc::new(Shared { plan: plan.clone(), files, queues, threads, most_ahead });
        let greatest = shared.files.iter().map(|file| {
            let format = plan.streams[file.stream.index()].definition.time.format();
            format.is_some_and(|it| it.zone.is_some() || it.format.is_some()).then_some(Micros::MIN)
        });
        let greatest = greatest.collect();
        Ok(Self { hand: Hand::new(&shared), shared, last: (0, Vec::new()), greatest })
    }

    pub fn jobs(&self) -> Jobs {
        Jobs(self.shared.clone())
    }

    fn next_outcome(&mut self, file: usize) -> Outcome {
        let shared = &*self.shared;
        loop {
            let mut queues = shared.lock();
            let queue = &mut queues[file];
            if let Some(outcome) = queue.jobs.pop_front_if(|job| job.is_some()).flatten() {
                queue.taken += 1;
                shared.changed(queues);
                return outcome;
            }
            let may_read_ahead =
                !shared.files[file].may_block && queue.jobs.len() < shared.most_ahead;
            if queue.reader.is_some() && (queue.jobs.is_empty() || may_read_ahead) {
                shared.work(queues, file, &mut self.hand);
            } else {
                drop(queues);
                thread::park();
            }
        }
    }
}

impl Jobs {
    pub fn may_block(&self) -> bool {
        self.0.files.iter().any(|file| file.may_block)
    }

    /// For the calling thread.
    pub fn helper(&self) -> Helper {
        self.0.threads.lock().unwrap_or_else(PoisonError::into_inner).push(thread::current());
        Helper { shared: self.0.clone(), hand: Hand::new(&self.0) }
    }

    /// Never joined: it may be waiting on a pipe when the command is done.
    pub fn spawn_helper(&self) -> io::Result<()> {
        let jobs = self.clone();
        let help = move || {
            let mut helper = jobs.helper();
            loop {
                if !helper.help() {
                    thread::park();
                }
            }
        };
        thread::Builder::new().name("reader".into()).spawn(help).map(drop)
    }
}

impl Helper {
    /// Does one job, if there is any.
    pub fn help(&mut self) -> bool {
        let shared = &*self.shared;
        let queues = shared.lock();
        let has_work =
            |queue: &Queue| queue.reader.is_some() && queue.jobs.len() < shared.most_ahead;
        let files = (0..queues.len()).filter(|file| has_work(&queues[*file]));
        let Some(file) = files.min_by_key(|file| queues[*file].jobs.len()) else { return false };
        shared.work(queues, file, &mut self.hand);
        true
    }
}

impl Partitions for Readers {
    fn streams(&self) -> Vec<StreamId> {
        self.shared.files.iter().map(|file| file.stream).collect()
    }

    fn read(
        &mut self,
        index: usize,
        observer: &mut dyn Observer,
    ) -> Result<Option<Vec<Event>>, Failure> {
        let outcome = self.next_outcome(index);
        let file = &self.shared.files[index];
        let Some(mut decoded) = outcome.map_err(|error| format!("{}: {error}", file.name))? else {
            if self.shared.lock()[index].taken == 1 {
                observer.warn(format!("{} holds no records", file.name));
            }
            return Ok(None);
        };
        if let Some(greatest) = &mut self.greatest[index] {
            if let Some(chunk) = decoded.ambiguous.take() {
                self.hand.chunk = chunk;
                let Decoded { events, bad, .. } =
                    self.hand.decode(&self.shared.plan, file, index, *greatest);
                (decoded.events, decoded.bad) = (events, bad);
            }
            *greatest = decoded.events.iter().fold(*greatest, |most, event| most.max(event.time));
        }
        for warning in decoded.warnings {
            observer.warn(format!("{}: {warning}", file.name));
        }
        // Each thread's decoder judges the first time that it sees, and only the file's counts.
        decoded
            .unit_warning
            .filter(|_| decoded.first == 0)
            .into_iter()
            .for_each(|it| observer.warn(it));
        for (line, cause) in decoded.bad {
            observer.unreadable(Some(file.stream), &file.place(line), &cause);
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

    fn changed(&self, queues: Queues) {
        drop(queues);
        self.threads.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(Thread::unpark);
    }

    /// Does the file's next job, without holding the lock.
    fn work(&self, mut queues: Queues, file: usize, hand: &mut Hand) {
        let queue = &mut queues[file];
        let Some(mut reader) = queue.reader.take() else { return };
        let number = queue.taken + queue.jobs.len();
        queue.jobs.push_back(None);
        drop(queues);
        let outcome = reader.read(&mut hand.chunk).map(|more| {
            more.then(|| {
                let mut queues = self.lock();
                queues[file].reader = Some(reader);
                self.changed(queues);
                hand.decode(&self.plan, &self.files[file], file, Micros::MIN)
            })
        });
        let mut queues = self.lock();
        let queue = &mut queues[file];
        queue.jobs[number - queue.taken] = Some(outcome);
        self.changed(queues);
    }
}

impl Hand {
    fn new(shared: &Shared) -> Self {
        Self { chunk: Chunk::default(), decoders: shared.files.iter().map(|_| None).collect() }
    }

    /// `greatest` is the greatest time before the chunk.
    fn decode(&mut self, plan: &Plan, file: &Facts, index: usize, greatest: Micros) -> Decoded {
        let decoder = self.decoders[index].get_or_insert_with(|| {
            let stream = &plan.streams[file.stream.index()];
            Decoder::for_file(
                &stream.definition,
                file.stream,
                &stream.projection,
                file.schema.as_ref(),
            )
        });
        decoder.follow(greatest);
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
        decoded.ambiguous = decoder.take_ambiguous().then(|| std::mem::take(&mut self.chunk));
        decoded
    }
}

/// The bytes, and their number unless they come through a pipe.
fn open(input: &InputFile) -> io::Result<(Box<dyn Read + Send>, Option<u64>)> {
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
        TimeSource::Field(..) | TimeSource::Fields(..) => return Ok(()),
        TimeSource::Record => "its Kafka records' timestamps",
        TimeSource::Header(..) => "a Kafka header",
    };
    let name = &stream.name;
    Err(format!(
        "stream `{name}` takes its time from {source}, which a file doesn't have; \
         name its time field, as in `streams: {{{name}: {{time: ts}}}}`"
    ))
}
