//! Reads and decodes files, on as many threads as are allowed.
//!
//! A job is one chunk: a thread borrows the file's reader, reads, hands the reader back, and
//! decodes. Chunks are taken in the order that they were read, so threads don't change the output.
//! The threads that run the patterns do jobs too, whenever they would otherwise wait.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

use super::feed::{Facts, Feed, InputFile, open_all};
use super::observer::Observer;
use super::source::{Failure, Partitions};
use crate::event::{Event, Micros, StreamId};
use crate::format::{Chunk, Decoder, Reason, Record};
use crate::plan::Plan;

/// How many chunks may be read ahead for each thread.
const CHUNKS_A_THREAD: usize = 4;

pub struct Readers {
    shared: Arc<Shared>,
    hand: Hand,
    /// The chunk last given out, without its events.
    last: Decoded,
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

struct Queue {
    /// None while it is borrowed, and after the end of the file.
    reader: Option<Feed>,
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
    /// Of a dump's records. Those of other files count from `first`.
    offsets: Vec<i64>,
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
        let opened = open_all(&plan.streams, inputs, observer)?.into_iter();
        let queue = |feed| Queue { reader: Some(feed), jobs: VecDeque::new(), taken: 0 };
        let (files, queues): (Vec<_>, Vec<_>) =
            opened.map(|(facts, feed)| (facts, queue(feed))).unzip();
        let most_ahead = (CHUNKS_A_THREAD * threads / files.len().max(1)).max(2);
        let (queues, threads) = (Mutex::new(queues), Mutex::new(vec![thread::current()]));
        let shared = Arc::new(Shared { plan: plan.clone(), files, queues, threads, most_ahead });
        let greatest = shared.files.iter().map(|file| {
            let format = plan.streams[file.stream.index()].definition.time.format();
            format.is_some_and(|it| it.zone.is_some() || it.format.is_some()).then_some(Micros::MIN)
        });
        let greatest = greatest.collect();
        Ok(Self { hand: Hand::new(&shared), shared, last: Decoded::default(), greatest })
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
        (self.last.first, self.last.lines, self.last.offsets) =
            (decoded.first, decoded.lines, decoded.offsets);
        Ok(Some(decoded.events))
    }

    fn place(&self, index: usize, event: &Event) -> String {
        let Decoded { first, lines, offsets, .. } = &self.last;
        let in_dump = offsets.iter().position(|offset| *offset == event.origin.offset);
        let line =
            lines.get(in_dump.unwrap_or_else(|| event.origin.offset.wrapping_sub(*first) as usize));
        self.shared.files[index].place(line.copied().unwrap_or_default())
    }

    fn may_mix_partitions(&self, index: usize) -> bool {
        self.shared.files[index].may_block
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
            .watching(&stream.census, &stream.projection)
        });
        decoder.follow(greatest);
        let (first, records) = (self.chunk.first, self.chunk.records());
        let (events, lines) =
            (Vec::with_capacity(records.len()), Vec::with_capacity(records.len()));
        let mut decoded = Decoded { events, first, lines, ..Decoded::default() };
        let wanted = |event: &Event| plan.may_use(event);
        for ((line, bytes), offset) in records.zip(first..) {
            decoded.lines.push(line);
            let outcome = bytes.map_err(Clone::clone).and_then(|bytes| {
                let dumped;
                let record = match file.dump {
                    None => Record { partition: file.partition, ..Record::bare(bytes, offset) },
                    Some(dump) => {
                        dumped =
                            dump.read(bytes).map_err(|cause| Reason::Malformed.because(cause))?;
                        decoded.offsets.push(dumped.offset.unwrap_or(offset));
                        dumped.record(file.partition, offset)
                    }
                };
                decoder.decode(&record, &wanted, &mut decoded.events)
            });
            if let Err(error) = outcome {
                decoded.bad.push((line, error.to_string()));
            }
        }
        decoded.warnings = std::mem::take(&mut self.chunk.warnings);
        decoded.warnings.extend(decoder.take_stray_warning());
        decoded.unit_warning = decoder.take_warning();
        decoded.ambiguous = decoder.take_ambiguous().then(|| std::mem::take(&mut self.chunk));
        decoded
    }
}
