//! Reads the history of one input partition, behind the task's live reader.
//!
//! Records' timestamps only hint at where a history begins, since events may have their time in a
//! field. So the reader *probes*: while the first event that it meets is too new to show that none
//! before it is needed, it steps back, further each time.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::fetchers::Fetcher;
use crate::engine::{PartitionTime, Timeliness, WallClock};
use crate::event::{Event, Micros, SECOND, StreamId, Text};
use crate::format::{DecodeError, Decoder};
use crate::plan::Plan;
use crate::runtime::log::{Fetch, Fetched, LogError};
use crate::runtime::pace::Pace;
use crate::runtime::partition_reader::for_decoding;
use crate::runtime::read_size::ReadSize;
use crate::runtime::source::partition::SourcePartition;
use crate::runtime::time::progress::BEGINNING;
use crate::runtime::versions::notes::{StreamTimes, raise};

const RECORDS_A_STEP: usize = 1_024;
const FIRST_STRIDE: i64 = 64;

/// What a reader keeps in the changelog.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The partition's first offset. None until that is known, and after retention has passed it.
    pub earliest: Option<i64>,
    /// The next offset to read. None until the hint is known.
    pub position: Option<i64>,
    /// Where the reading began.
    origin: i64,
    /// How far the next probe steps back. None once the beginning is found.
    stride: Option<i64>,
    /// By stream, the greatest time and the watermark.
    times: BTreeMap<Text, (Micros, Micros)>,
    /// Whether it has been level with the live reader.
    pub has_caught_up: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct HistoryReader {
    pub place: Place,
    /// What it has sent that may not be digested: its watermark after each batch, and the bytes.
    #[serde(skip)]
    sent: VecDeque<(Micros, u64)>,
    #[serde(skip)]
    bytes_ahead: u64,
    #[serde(skip)]
    read_size: ReadSize,
    #[serde(skip)]
    setback: Pace,
}

/// What a step of reading works with.
pub struct Reading<'a, F> {
    pub fetcher: &'a mut Fetcher<F>,
    pub decoders: &'a mut [Option<Decoder>],
    pub plan: &'a Plan,
    /// The streams that are wanted, each with the time at which its history begins.
    pub beginnings: &'a BTreeMap<StreamId, Micros>,
    /// Events from this time on are the live reader's alone.
    pub switch: Micros,
    pub gaps: &'a mut StreamTimes,
    /// About how many bytes one step may hand on.
    pub bytes: usize,
    pub now: Micros,
}

/// One stream of the partition, during a step.
struct Judged {
    id: StreamId,
    begins: Micros,
    time: PartitionTime,
}

impl HistoryReader {
    /// Begins to probe at the first record whose timestamp is recent enough.
    pub fn begin(&mut self, hint: i64, live: i64) {
        let start = hint.min(live).max(self.place.earliest.unwrap_or(0));
        (self.place.position, self.place.origin) = (Some(start), start);
        self.place.stride = Some(FIRST_STRIDE);
    }

    /// No event that it gives the stream from now on has a smaller time.
    pub fn watermark(&self, stream: &Text, live: &SourcePartition) -> Micros {
        let tracker = live.trackers.iter().find(|tracker| tracker.stream.name == *stream);
        let live_watermark = tracker.map_or(BEGINNING, |tracker| tracker.times.watermark);
        let own = self.place.times.get(stream).map_or(BEGINNING, |(_, watermark)| *watermark);
        if self.is_level(live) { live_watermark } else { own.min(live_watermark) }
    }

    fn is_level(&self, live: &SourcePartition) -> bool {
        self.place.stride.is_none()
            && live.position.is_some()
            && self.place.position >= live.position
    }

    /// How many offsets it has read, and of how many.
    pub fn offsets(&self, live: &SourcePartition) -> (u64, u64) {
        let since = |offset: Option<i64>| (offset.unwrap_or(0) - self.place.origin).max(0) as u64;
        (since(self.place.position.min(live.position)), since(live.position))
    }

    /// The bytes that it has sent above the time up to which all tasks have digested.
    pub fn bytes_ahead(&mut self, digested: Micros) -> u64 {
        while let Some((_, bytes)) = self.sent.pop_front_if(|(time, _)| *time <= digested) {
            self.bytes_ahead -= bytes;
        }
        self.bytes_ahead
    }

    /// Gives `route` the events that have arrived. That returns the memory which each will take.
    /// Returns whether anything changed.
    pub fn read(
        &mut self,
        live: &SourcePartition,
        reading: &mut Reading<impl Fetch>,
        route: &mut impl FnMut(&mut Event) -> u64,
    ) -> Result<bool, LogError> {
        let (Some(start), Some(end)) = (self.place.position, live.position) else {
            return Ok(false);
        };
        if !self.setback.has_passed(SECOND / 4, reading.now) {
            return Ok(false);
        }
        let (before, plan) = (self.place.clone(), reading.plan);
        let name = |id: StreamId| &plan.streams[id.index()].definition.name;
        let streams = live.trackers.iter().filter_map(|tracker| {
            let known = self.place.times.get(&tracker.stream.name).copied();
            let (greatest, watermark) = known.unwrap_or((BEGINNING, BEGINNING));
            let (id, time) = (tracker.id, PartitionTime { greatest, watermark });
            Some(Judged { id, begins: *reading.beginnings.get(&id)?, time })
        });
        let mut streams: Vec<_> = streams.collect();
        let mut handed_on = Ok(0);
        if start < end {
            handed_on = self.take(live, (start, end), &mut streams, reading, route);
        } else if self.place.stride.is_some() && !self.step_back() {
            // Retention has left nothing. The live reader knows how new the lost events were.
            for tracker in
                live.trackers.iter().filter(|it| start > 0 && it.times.newest != BEGINNING)
            {
                raise(reading.gaps, &tracker.stream.name, tracker.times.newest);
            }
            self.place.stride = None;
        }
        let mut least = Micros::MAX;
        for Judged { id, time, .. } in streams {
            self.place.times.insert(name(id).clone(), (time.greatest, time.watermark));
            // What it has promised while it was level with the live reader holds from then on.
            let watermark = self.watermark(name(id), live);
            self.place
                .times
                .insert(name(id).clone(), (time.greatest, watermark.max(time.watermark)));
            least = least.min(watermark);
        }
        self.place.has_caught_up |= self.is_level(live);
        match handed_on {
            Ok(0) => {}
            Ok(bytes) => {
                self.sent.push_back((least, bytes));
                self.bytes_ahead += bytes;
            }
            Err(LogError::OutOfRange(_)) => {
                (self.place.earliest, self.place.position) = (None, None)
            }
            Err(error) => {
                self.setback.mark(reading.now);
                return Err(error);
            }
        }
        Ok(self.place != before)
    }

    /// False if there is nothing earlier.
    fn step_back(&mut self) -> bool {
        let (earliest, place) = (self.place.earliest.unwrap_or(0), &mut self.place);
        let Some(stride) = place.stride.filter(|_| place.origin > earliest) else { return false };
        place.origin = (place.origin - stride).max(earliest);
        (place.position, place.stride) = (Some(place.origin), Some(stride.saturating_mul(16)));
        true
    }

    fn take(
        &mut self,
        live: &SourcePartition,
        (start, end): (i64, i64),
        streams: &mut [Judged],
        reading: &mut Reading<impl Fetch>,
        route: &mut impl FnMut(&mut Event) -> u64,
    ) -> Result<u64, LogError> {
        let Reading { fetcher, decoders, plan, switch, gaps, bytes, now, .. } = reading;
        let most = self.read_size.records(*bytes, RECORDS_A_STEP);
        let wanted = most.min((end - start) as usize);
        let batch = fetcher.take((&live.topic, live.partition), start, wanted, *now)?;
        let (mut events, mut handed_on) = (Vec::new(), 0);
        for record in batch.records.iter().filter(|record| record.value().is_some()) {
            let decodable = for_decoding(record, live.partition);
            events.clear();
            for judged in streams.iter() {
                let Some(decoder) = &mut decoders[judged.id.index()] else { continue };
                decoder.follow(judged.time.greatest);
                let decoded = decoder.decode(&decodable, &|event| plan.may_use(event), &mut events);
                if let Err(DecodeError::Unavailable(why)) = decoded {
                    self.place.position = Some(record.offset());
                    return Err(LogError::Retry(why));
                }
            }
            for event in &mut events {
                let Some(own) = streams.iter().position(|it| it.id == event.stream) else {
                    continue;
                };
                let stream = &plan.streams[event.stream.index()].definition;
                if WallClock::At(*now).refuses(event.time, stream) {
                    continue;
                }
                if self.place.stride.is_some() {
                    // No earlier record that was on time is newer than this.
                    let unread = event.time.saturating_add(stream.lateness);
                    if unread >= streams[own].begins && self.step_back() {
                        return Ok(0);
                    }
                    self.place.stride = None;
                    for Judged { id, begins, .. } in
                        streams.iter().filter(|_| self.place.origin > 0)
                    {
                        let name = &plan.streams[id.index()].definition.name;
                        raise(gaps, name, unread.max(begins.saturating_sub(1)));
                    }
                }
                let judged = &mut streams[own];
                match judged.time.judge(event.time, stream, WallClock::At(*now)) {
                    Timeliness::OnTime if event.time < judged.begins => {
                        raise(gaps, &stream.name, judged.begins - 1);
                    }
                    Timeliness::OnTime if event.time < *switch => handed_on += route(event),
                    _ => {}
                }
            }
        }
        self.read_size.note(most, batch.records.len(), handed_on as usize / 4);
        self.place.position = Some(batch.position.max(start));
        Ok(handed_on)
    }
}
