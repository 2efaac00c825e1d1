//! The times at which a pattern must search a key without an event: deadlines and window ends.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use ahash::{AHashMap, AHashSet};
use smallvec::SmallVec;

use crate::engine::spill::{Chunks, Shelf};
use crate::event::{Micros, Value, Writer, stable_hash};

use super::marks::Holder;
use super::sequencer::NO_TIME;

/// A timer with the spare room of its heap.
const TIMER_BYTES: u64 = 24;

/// How many timers of one time come back from the disk together. Each brings its key's state.
const RECALLED_AT_ONCE: usize = if cfg!(test) { 2 } else { 256 };

/// A timer only asks for a search, so it doesn't hold its key: if the key's number has gone to
/// another key by then, the search finds just what is due for that one. Equal timers fire once.
#[derive(Debug)]
pub struct Timers {
    /// Those that were set in the order of their times, as most are.
    queue: VecDeque<(Micros, Holder)>,
    heap: BinaryHeap<Reverse<(Micros, Holder)>>,
    /// By member, how many are in memory.
    counts: Vec<u64>,
    spilled: Option<Box<Spilled>>,
}

/// The timers that name their keys by value, as they must when a key leaves memory.
#[derive(Debug, Default)]
struct Spilled {
    chunks: Chunks<Turn>,
    /// The rest of the chunks that have come back.
    recalled: BTreeMap<Turn, SmallVec<[NamedTimer; 1]>>,
    /// By member.
    counts: AHashMap<u32, u64>,
}

/// A timer's time and the hash of its key, which are the order of firing.
pub type Turn = (Micros, u64);

#[derive(Debug)]
pub struct NamedTimer {
    pub member: u32,
    pub key: Value,
    /// For a computed deadline, the times of the last events that it follows.
    pub lasts: Vec<Micros>,
}

impl Timers {
    pub fn new(members: usize) -> Self {
        let (queue, heap, spilled) = Default::default();
        Self { queue, heap, counts: vec![0; members], spilled }
    }

    #[inline]
    pub fn set(&mut self, due: Micros, holder: Holder) {
        self.counts[holder.0 as usize] += 1;
        match self.queue.back() {
            Some(last) if *last > (due, holder) => self.heap.push(Reverse((due, holder))),
            _ => self.queue.push_back((due, holder)),
        }
    }

    /// [`NO_TIME`] if there is no timer.
    #[inline(always)]
    pub fn next_time(&self) -> Micros {
        let queued = self.queue.front().map_or(NO_TIME, |(due, _)| *due);
        let held = self.heap.peek().map_or(queued, |Reverse((due, _))| queued.min(*due));
        if self.spilled.is_none() { held } else { self.next_spilled().unwrap_or(held).min(held) }
    }

    /// Takes the earliest timer in memory, with its duplicates, if it is at `time`.
    #[inline]
    pub fn pop_at(&mut self, time: Micros) -> Option<Holder> {
        let firsts = self.queue.front().into_iter().chain(self.heap.peek().map(|it| &it.0));
        let timer @ (_, holder) = *firsts.min().filter(|(due, _)| *due == time)?;
        while self.queue.pop_front_if(|next| *next == timer).is_some() {
            self.counts[holder.0 as usize] -= 1;
        }
        while self.heap.peek() == Some(&Reverse(timer)) {
            self.heap.pop();
            self.counts[holder.0 as usize] -= 1;
        }
        // Each timer counts for little spare room, and a burst may have left much.
        if self.queue.capacity() > 4 * self.queue.len() + 1_024 {
            self.queue.shrink_to(2 * self.queue.len());
        }
        Some(holder)
    }

    /// The number of timers of the members that `of` picks. Equal ones in memory count once.
    pub fn count(&self, of: impl Fn(u32) -> bool) -> u64 {
        let timers = self.heap.iter().map(|it| &it.0).chain(&self.queue);
        let timers = timers.filter(|(_, (member, _))| of(*member));
        let spilled = self.spilled.iter().flat_map(|spilled| &spilled.counts);
        let spilled = spilled.filter(|(member, _)| of(**member)).map(|(_, count)| count);
        timers.collect::<AHashSet<_>>().len() as u64 + spilled.sum::<u64>()
    }

    pub fn bytes(&self) -> u64 {
        let recalled = self.spilled.as_ref().map_or(0, |spilled| spilled.recalled.len());
        let held = self.queue.len() + self.heap.len();
        held as u64 * TIMER_BYTES + (2 * recalled * size_of::<NamedTimer>()) as u64
    }

    pub fn bytes_of(&self, member: usize) -> u64 {
        self.counts[member] * TIMER_BYTES
    }
}

/// Moving timers to the disk and back.
impl Timers {
    #[inline]
    pub fn next_spilled(&self) -> Option<Micros> {
        let Spilled { chunks, recalled, .. } = self.spilled.as_deref()?;
        chunks.first().into_iter().chain(recalled.keys().next().copied()).min().map(|turn| turn.0)
    }

    /// Takes the timers that `leaves` picks out of memory, and with `later` the later half too.
    pub fn extract(
        &mut self,
        later: bool,
        leaves: impl Fn(Holder) -> bool,
    ) -> Vec<(Micros, Holder)> {
        let mut timers = std::mem::take(&mut self.heap).into_vec();
        timers.extend(std::mem::take(&mut self.queue).into_iter().map(Reverse));
        let half = if later { timers.len().div_ceil(2) } else { 0 };
        if half > 0 {
            timers.select_nth_unstable(half - 1);
        }
        let mut place = 0..;
        let extracted = timers.extract_if(.., |it| place.next() < Some(half) || leaves(it.0.1));
        let mut extracted: Vec<_> = extracted.map(|Reverse(timer)| timer).collect();
        timers.shrink_to_fit();
        self.heap = timers.into();
        extracted.iter().for_each(|(_, (member, _))| self.counts[*member as usize] -= 1);
        extracted.sort_unstable();
        extracted.dedup();
        extracted
    }

    /// Adds a timer to those that name their keys.
    pub fn set_named(&mut self, turn: Turn, timer: NamedTimer) {
        let spilled = self.spilled.get_or_insert_default();
        *spilled.counts.entry(timer.member).or_default() += 1;
        spilled.recalled.entry(turn).or_default().push(timer);
    }

    /// Writes these timers, which are sorted, to the disk, and those that came back too early.
    pub fn spill(&mut self, timers: impl Iterator<Item = (Turn, NamedTimer)>, shelf: &Shelf) {
        let write = |((due, hash), timer): (Turn, NamedTimer), bytes: &mut Vec<u8>| {
            let out = &mut Writer(bytes);
            out.signed(due);
            out.unsigned(timer.member.into());
            out.value(&timer.key);
            out.unsigned(timer.lasts.len() as u64);
            timer.lasts.into_iter().for_each(|last| out.signed(last));
            (due, hash)
        };
        let Spilled { chunks, recalled, counts } = &mut **self.spilled.get_or_insert_default();
        let timers = timers.inspect(|(_, timer)| *counts.entry(timer.member).or_default() += 1);
        chunks.put(shelf, timers, write);
        let early = std::mem::take(recalled).into_iter();
        chunks.put(
            shelf,
            early.flat_map(|(turn, all)| all.into_iter().map(move |it| (turn, it))),
            write,
        );
    }

    /// Takes the first few named timers at `time`, each after its key's hash. It takes all of a hash.
    pub fn take_named(&mut self, time: Micros, shelf: &Shelf) -> Vec<(u64, NamedTimer)> {
        let mut taken = Vec::new();
        let Some(Spilled { chunks, recalled, counts }) = self.spilled.as_deref_mut() else {
            return taken;
        };
        while taken.len() < RECALLED_AT_ONCE {
            let next = recalled.keys().next().copied().filter(|turn| turn.0 == time);
            if let Some(chunk) = chunks.pop_up_to(next.unwrap_or((time, u64::MAX))) {
                shelf.take_each(chunk, |reader| {
                    let (due, member) = (reader.signed()?, reader.unsigned()? as u32);
                    let key = reader.value()?;
                    let lasts =
                        (0..reader.count()?).map(|_| reader.signed()).collect::<Result<_, _>>()?;
                    let turn = (due, stable_hash(&key));
                    recalled.entry(turn).or_default().push(NamedTimer { member, key, lasts });
                    Ok(())
                });
                continue;
            }
            let Some(((_, hash), timers)) = next.and_then(|_| recalled.pop_first()) else { break };
            timers.iter().for_each(|timer| *counts.entry(timer.member).or_insert(1) -= 1);
            taken.extend(timers.into_iter().map(|timer| (hash, timer)));
        }
        taken
    }
}
