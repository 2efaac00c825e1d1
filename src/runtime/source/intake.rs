//! Takes a partition's fetched records in: decodes them, judges their times, and routes their events
//! a batch at a time. What can't be used becomes a dead letter.

use crate::engine::Timeliness;
use crate::event::{Event, MILLISECOND, Micros, Rfc3339, SECOND, Spelled, Text};
use crate::format::DecodeError;
use crate::plan::prefetch;
use crate::runtime::log::Fetched;
use crate::runtime::partition_reader::for_decoding;
use crate::runtime::shared::FalseKey;
use crate::runtime::task::dead_letter::DeadLetter;
use crate::runtime::task::matcher::Matcher;
use crate::runtime::time::watermark::WatermarkTracker;
use crate::runtime::worker::context::Context;

/// So many events are routed together, while they are in the processor's nearest cache.
const BATCH: usize = if cfg!(test) { 3 } else { 128 };

/// Another thread has decompressed the records, so they are fetched into the cache this far ahead.
const RECORDS_AHEAD: usize = 4;

/// The reason of a dead letter, and its message.
type Trouble = (&'static str, String);

/// What is reused from fetch to fetch.
#[derive(Default)]
pub struct Scratch {
    /// By tracker.
    streams: Vec<Unrouted>,
    key: Vec<u8>,
}

/// One stream's events that have yet to be routed.
#[derive(Default)]
struct Unrouted {
    events: Vec<Event>,
    /// How many of them were on time. The others are of the record at hand.
    judged: usize,
    /// Why the record at hand gives none.
    unreadable: Option<Trouble>,
}

/// The record can't be taken now, and is read again later.
pub enum Blocked {
    /// Until the registry answers. With why it hasn't.
    Schema(String),
    /// Until the deployment changes.
    Deployment,
}

pub struct Intake<'a> {
    pub topic: &'a Text,
    pub partition: i32,
    /// The partition's end offset, and when it was first found there.
    pub end: Option<(i64, Micros)>,
    pub trackers: &'a mut [WatermarkTracker],
    pub matcher: &'a mut Matcher,
    pub scratch: &'a mut Scratch,
    pub context: &'a mut Context,
}

impl Intake<'_> {
    /// Stops at a record that is blocked, and gives its offset.
    pub fn take_all(&mut self, records: &[impl Fetched]) -> Option<(i64, Blocked)> {
        if self.scratch.streams.len() < self.trackers.len() {
            self.scratch.streams.resize_with(self.trackers.len(), Unrouted::default);
        }
        let (mut upcoming, mut records) = (records.iter().skip(RECORDS_AHEAD), records.iter());
        let blocked = records.find_map(|record| {
            upcoming.next().and_then(Fetched::value).into_iter().for_each(prefetch);
            Some((record.offset(), self.take(record).err()?))
        });
        self.forget_unjudged();
        if let Some((_, Blocked::Schema(_))) = blocked {
            // Asks for the schemas of the records behind it too, so that their waits overlap.
            for record in records {
                self.decode(record).ok();
                self.forget_unjudged();
            }
        }
        for index in 0..self.trackers.len() {
            self.route(index);
            let WatermarkTracker { id, stream, .. } = &self.trackers[index];
            let decoder = self.context.decoders[id.index()].iter_mut();
            for warning in decoder.flat_map(|it| std::iter::from_fn(|| it.take_warning())) {
                tracing::warn!(stream = stream.name.as_str(), "{warning}");
            }
        }
        blocked
    }

    fn forget_unjudged(&mut self) {
        for Unrouted { events, judged, unreadable } in &mut self.scratch.streams {
            events.truncate(*judged);
            *unreadable = None;
        }
    }

    /// Takes a record for every stream or for none.
    #[inline(always)]
    fn take(&mut self, record: &impl Fetched) -> Result<(), Blocked> {
        let Some(value) = record.value() else {
            for tracker in &*self.trackers {
                self.context.counters.read[tracker.id.index()].tombstones += 1;
            }
            return Ok(());
        };
        self.decode(record)?;
        // Silence runs from the last write, so a backlog that ended long ago is idle once it is read.
        let now = self.context.now;
        let written_by = self.end.filter(|(end, _)| record.offset() < *end).map_or(now, |it| it.1);
        for index in 0..self.trackers.len() {
            let (tracker, own) = (&mut self.trackers[index], &mut self.scratch.streams[index]);
            let counters = &mut self.context.counters.read[tracker.id.index()];
            counters.bytes += value.len() as u64;
            counters.events += (own.events.len() - own.judged) as u64;
            let mut timeliness = Timeliness::OnTime;
            while let Some(event) = own.events.get(own.judged) {
                timeliness = tracker.observe(event.time, written_by, now);
                if timeliness != Timeliness::OnTime {
                    break;
                }
                own.judged += 1;
            }
            if timeliness != Timeliness::OnTime || own.unreadable.is_some() {
                self.set_aside(index, record, timeliness, written_by);
            } else if own.judged >= BATCH {
                self.route(index);
            }
        }
        Ok(())
    }

    /// Finishes a record that is unreadable, or whose next event has been judged to be `untimely`.
    #[cold]
    fn set_aside(
        &mut self,
        index: usize,
        record: &impl Fetched,
        untimely: Timeliness,
        written_by: Micros,
    ) {
        let own = &mut self.scratch.streams[index];
        let (mut trouble, rest) = (own.unreadable.take(), own.events.split_off(own.judged));
        self.route(index);
        let (tracker, context) = (&mut self.trackers[index], &mut *self.context);
        let mut judged = Some(untimely);
        for event in rest {
            let timeliness = judged
                .take()
                .unwrap_or_else(|| tracker.observe(event.time, written_by, context.now));
            let counters = &mut context.counters.read[tracker.id.index()];
            match timeliness {
                Timeliness::OnTime => {}
                Timeliness::Late { needed } => {
                    counters.late += 1;
                    trouble = Some(too_late(&event, tracker, needed));
                }
                Timeliness::Future => {
                    trouble = Some(too_early(&event, tracker));
                    continue;
                }
            }
            let plan = &context.deployment.plan;
            tracker.handed_on(self.matcher.route(
                &mut [event],
                timeliness.is_late(),
                plan,
                counters,
            ));
        }
        let Some((reason, message)) = trouble else { return };
        let letter = DeadLetter {
            stream: &tracker.stream.name,
            reason,
            message: &message,
            topic: Some(self.topic),
            place: Some((self.partition, record.offset())),
            key: record.key(),
            value: record.value().unwrap_or_default(),
            headers: record.headers().collect(),
        };
        letter.post(context, &mut self.matcher.outputs.records);
    }

    /// Routes one stream's events, which must all be on time.
    #[inline(never)]
    fn route(&mut self, index: usize) {
        let (tracker, own) = (&mut self.trackers[index], &mut self.scratch.streams[index]);
        if std::mem::take(&mut own.judged) > 0 {
            let Context { deployment, counters, .. } = &mut *self.context;
            let read = &mut counters.read[tracker.id.index()];
            tracker.handed_on(self.matcher.route(&mut own.events, false, &deployment.plan, read));
            Event::clear_all(&mut own.events);
        }
    }

    #[inline(always)]
    fn decode(&mut self, fetched: &impl Fetched) -> Result<(), Blocked> {
        let record = for_decoding(fetched, self.partition);
        for index in 0..self.trackers.len() {
            let (tracker, own) = (&self.trackers[index], &mut self.scratch.streams[index]);
            let Context { decoders, deployment, .. } = &mut *self.context;
            let decoder = decoders[tracker.id.index()].as_mut().ok_or(Blocked::Deployment)?;
            decoder.follow(tracker.times.newest);
            match decoder.decode(&record, &|event| deployment.plan.may_use(event), &mut own.events)
            {
                Ok(()) => {}
                Err(DecodeError::Bad { reason, message }) => {
                    own.unreadable = Some((reason.as_str(), message));
                }
                Err(DecodeError::Unavailable(why)) => return Err(Blocked::Schema(why)),
            }
            if deployment.wiring.key_checks[tracker.id.index()].is_some() {
                self.check_key(index, record.offset)?;
            }
        }
        Ok(())
    }

    /// Holds the events of the record at hand to their stream's declared key.
    #[inline(never)]
    fn check_key(&mut self, index: usize, offset: i64) -> Result<(), Blocked> {
        let (tracker, deployment) = (&self.trackers[index], &self.context.deployment);
        let Scratch { streams, key } = &mut *self.scratch;
        let check = deployment.wiring.key_checks[tracker.id.index()];
        let mut events = streams[index].events[streams[index].judged..].iter();
        let Some(due) = events.find_map(|event| check?.broken_by(event, key)) else {
            return Ok(());
        };
        let evidence = format!(
            "the record at offset {offset} of {}[{}] has a key that Kafka's Java client would put in \
             partition {due}",
            self.topic, self.partition
        );
        let (version, stream) = (deployment.version, tracker.stream.name.clone());
        self.context.shared.findings().false_key = Some(FalseKey { version, stream, evidence });
        Err(Blocked::Deployment)
    }
}

fn too_late(event: &Event, tracker: &WatermarkTracker, needed: Micros) -> Trouble {
    let unit = if needed < SECOND { MILLISECOND } else { SECOND };
    let needed = Spelled(needed.saturating_add(unit - 1) / unit * unit);
    let (time, watermark) = (Rfc3339(event.time), Rfc3339(tracker.times.watermark));
    let message = format!(
        "the event's time {time} is below its partition's watermark {watermark}; `lateness: \
         {needed}` on stream `{}` would have saved it",
        tracker.stream.name
    );
    ("late", message)
}

fn too_early(event: &Event, tracker: &WatermarkTracker) -> Trouble {
    let (time, most) = (Rfc3339(event.time), Spelled(tracker.stream.max_future));
    ("future", format!("the event's time {time} is more than `max_future` ({most}) ahead of now"))
}
