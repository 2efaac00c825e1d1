//! Shares a replay among threads, and writes their matches in the order that one would give.
//!
//! Each thread runs the patterns on its own keys, and decodes input whenever it has none of that
//! to do. The main thread also deals the events out and merges the results.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TryRecvError};
use std::thread::{self, Thread};
use std::time::Duration;

use super::observer::Observer;
use super::readers::{Helper, Jobs};
use super::shard::{Setup, Shard, Slice};
use super::source::{Batch, Failure, Source};
use crate::engine::Engine;

/// With more shards, dealing the events out would be the slower part.
const MOST_SHARDS: usize = 8;

/// How many batches are dealt before the first of them is written.
const BATCHES_AHEAD: usize = 4;

pub struct ShardPool {
    setup: Arc<Setup>,
    own: Shard,
    others: Vec<Remote>,
    helper: Option<Helper>,
    /// The events that had no key, by shard and stream.
    keyless: Vec<Vec<u64>>,
}

/// A shard on another thread.
struct Remote {
    thread: Thread,
    batches: Sender<Batch>,
    slices: Receiver<Slice>,
}

impl ShardPool {
    /// The calling thread does everything.
    pub fn alone(setup: Setup) -> Self {
        Self::with_own_shard(setup, true)
    }

    fn with_own_shard(setup: Setup, is_alone: bool) -> Self {
        let setup = Arc::new(setup);
        let own = Shard::new(setup.clone(), is_alone);
        Self { setup, own, others: Vec::new(), helper: None, keyless: vec![Vec::new()] }
    }

    /// `threads` in all, of which no more than `shards` run the patterns.
    pub fn start(setup: Setup, jobs: &Jobs, threads: usize, shards: usize) -> io::Result<Self> {
        // Dealing ahead would hold matches back while a pipe is quiet.
        let may_share = setup.keys.is_some() && !jobs.may_block();
        let shards = if may_share { shards.min(threads).min(MOST_SHARDS) } else { 1 };
        let mut pool =
            Self { helper: Some(jobs.helper()), ..Self::with_own_shard(setup, shards <= 1) };
        for _ in 1..shards {
            let (batches, inbox) = mpsc::channel();
            let (outbox, slices) = mpsc::sync_channel(2 * BATCHES_AHEAD);
            let (setup, jobs, main) = (pool.setup.clone(), jobs.clone(), thread::current());
            let serve =
                move || serve(Shard::new(setup, false), jobs.helper(), (inbox, outbox), &main);
            let thread = thread::Builder::new().name("shard".into()).spawn(serve)?.thread().clone();
            pool.others.push(Remote { thread, batches, slices });
            pool.keyless.push(Vec::new());
        }
        (shards..threads).try_for_each(|_| jobs.spawn_helper())?;
        Ok(pool)
    }

    pub fn play(
        &mut self,
        source: &mut dyn Source,
        out: &mut impl Write,
        observer: &mut dyn Observer,
    ) -> Result<(), Failure> {
        let most_dealt = if self.others.is_empty() { 1 } else { BATCHES_AHEAD };
        let mut dealt = 0;
        let outcome = loop {
            match source.next(observer) {
                Ok(Some(batch)) => self.deal(batch),
                end => break end.map(drop),
            }
            dealt += 1;
            if dealt == most_dealt {
                self.write_batch(out, observer)?;
                dealt -= 1;
            }
        };
        // What was read before a failure still counts.
        (0..dealt).try_for_each(|_| self.write_batch(out, observer))?;
        outcome
    }

    /// The calling thread's engine. It has seen every event only if there is one shard.
    pub fn engine(&self) -> &Engine {
        self.own.pipeline.engine()
    }

    pub fn keyless(&self, stream: usize) -> u64 {
        self.keyless.iter().filter_map(|counts| counts.get(stream)).sum()
    }

    fn deal(&mut self, batch: Batch) {
        let Some(keys) = self.setup.keys.as_ref().filter(|_| !self.others.is_empty()) else {
            return self.own.batches.push_back(batch);
        };
        let count = 1 + self.others.len();
        let mut shares = batch.split(count, |event| keys.owner(event, count)).into_iter();
        self.own.batches.extend(shares.next());
        for (other, share) in self.others.iter().zip(shares) {
            // A thread that has ended is noticed when its result is missed.
            other.batches.send(share).ok();
            other.thread.unpark();
        }
    }

    /// Merges all shards' matches of the oldest batch.
    fn write_batch(
        &mut self,
        out: &mut impl Write,
        observer: &mut dyn Observer,
    ) -> Result<(), Failure> {
        let firsts = (0..=self.others.len()).map(|shard| self.next_slice(shard, observer));
        let mut slices = firsts.collect::<Result<Vec<_>, _>>()?;
        loop {
            for (shard, slice) in slices.iter_mut().enumerate() {
                while slice.matches.is_empty() && !slice.ends_batch {
                    *slice = self.next_slice(shard, observer)?;
                }
            }
            let unwritten = slices.iter_mut().filter(|slice| !slice.matches.is_empty());
            let Some(first) = unwritten.min_by(|a, b| a.matches[0].0.cmp(&b.matches[0].0)) else {
                return Ok(out.flush()?);
            };
            if let Some((_, place)) = first.matches.pop_front() {
                out.write_all(&first.text[place])?;
            }
        }
    }

    fn next_slice(&mut self, shard: usize, observer: &mut dyn Observer) -> Result<Slice, Failure> {
        let slice = match shard.checked_sub(1) {
            None => self.own.work(),
            Some(other) => self.receive(other),
        };
        let mut slice = slice.ok_or("a thread that ran the patterns has ended")?;
        if let Some(failure) = slice.failure {
            return Err(failure.into());
        }
        observer.matched(slice.matched, std::mem::take(&mut slice.warnings));
        observer.mismatched(std::mem::take(&mut slice.mismatches));
        self.keyless[shard] = std::mem::take(&mut slice.keyless);
        Ok(slice)
    }

    fn receive(&mut self, other: usize) -> Option<Slice> {
        loop {
            match self.others[other].slices.try_recv() {
                Ok(slice) => return Some(slice),
                Err(TryRecvError::Disconnected) => return None,
                Err(TryRecvError::Empty) if self.helper.as_mut().is_some_and(Helper::help) => {}
                // A thread that panics wakes nobody.
                Err(TryRecvError::Empty) => thread::park_timeout(Duration::from_secs(1)),
            }
        }
    }
}

/// A shard's thread. It is never joined, so that the command's end doesn't wait for the state to be freed.
fn serve(
    mut shard: Shard,
    mut helper: Helper,
    (inbox, outbox): (Receiver<Batch>, SyncSender<Slice>),
    main: &Thread,
) {
    loop {
        shard.batches.extend(inbox.try_iter());
        match shard.work().map(|slice| outbox.send(slice).is_ok()) {
            Some(true) => main.unpark(),
            Some(false) => return,
            None if helper.help() => {}
            None => thread::park(),
        }
    }
}
