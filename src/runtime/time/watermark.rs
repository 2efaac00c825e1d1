//! The time of one partition of one stream: its watermark, its idleness, and when it pauses.
//!
//! A silent partition's watermark moves in two steps. The tracker *proposes* a target from what the
//! other tasks have reported, and *confirms* it only if an end offset fetched after that shows the
//! partition to be read to its end. So being read later than another never makes an event late.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::progress::{Activity, BEGINNING, NEVER};
use crate::catalog::{Clock, Stream};
use crate::engine::{PartitionTime, Timeliness, WallClock};
use crate::event::{HOUR, Micros, SECOND, StreamId};
use crate::runtime::pace::Pace;

/// While time runs on and nothing waits for it, the watermark is published only this often.
const HEARTBEAT: Micros = 10 * SECOND;

/// What a tracker keeps in the changelog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    /// The greatest time of any event.
    pub newest: Micros,
    /// The same, with no event counting as later than the moment when it was read.
    pub capped: Micros,
    /// `capped`, or more if idleness raised it.
    pub seen: Micros,
    pub watermark: Micros,
    /// When an event was last read, by the wall clock.
    pub last_read: Micros,
    /// Whether an event was ever read within an hour of its time.
    pub live: bool,
}

impl Times {
    pub fn starting_at(watermark: Micros) -> Self {
        let (newest, capped, last_read) = (BEGINNING, BEGINNING, BEGINNING);
        Self { newest, capped, seen: watermark, watermark, last_read, live: false }
    }

    /// The greatest time that was read, or that a clock may have passed.
    pub fn greatest(&self) -> Micros {
        self.newest.max(self.watermark.saturating_sub(1))
    }
}

#[derive(Clone, Copy, Debug)]
struct Target {
    seen: Micros,
    watermark: Micros,
    /// Whether it moves with the wall clock.
    running: bool,
}

impl Target {
    const NONE: Self = Self { seen: BEGINNING, watermark: BEGINNING, running: false };
}

pub struct WatermarkTracker {
    pub id: StreamId,
    pub stream: Arc<Stream>,
    pub component: usize,
    pub times: Times,
    pub idle: bool,
    /// Whether a handover waits for its time, which no group's `due` shows.
    pub is_awaited: bool,
    silent_since: Micros,
    proposed: Option<Target>,
    /// Confirmed, and not yet published. It already decides which events are late.
    confirmed: Option<Target>,
    raised: Pace,
    /// The component's `last_read`, as last noticed.
    heard: Micros,
    /// How much of the time since then the broker was out of reach.
    unobserved: Micros,
    /// Whether the whole component was idle at the last proposal.
    asleep: bool,
    follows_from: Micros,
    /// What it has handed on above the component's least time: times seen, and bytes up to each.
    ahead: VecDeque<(Micros, u64)>,
    bytes_ahead: u64,
}

impl WatermarkTracker {
    pub fn new(
        id: StreamId,
        stream: Arc<Stream>,
        component: usize,
        times: Times,
        now: Micros,
    ) -> Self {
        Self {
            id,
            stream,
            component,
            times,
            idle: false,
            is_awaited: false,
            silent_since: now,
            proposed: None,
            confirmed: None,
            raised: Pace::default(),
            heard: BEGINNING,
            unobserved: 0,
            asleep: false,
            follows_from: BEGINNING,
            ahead: VecDeque::new(),
            bytes_ahead: 0,
        }
    }

    /// Judges the time of an event that was in the partition by `written_by`. An event from the
    /// future changes nothing, so it doesn't end a silence.
    #[inline]
    pub fn observe(&mut self, time: Micros, written_by: Micros, now: Micros) -> Timeliness {
        let mut partition =
            PartitionTime { greatest: self.times.capped, watermark: self.times.watermark };
        partition.raise(self.confirmed.map_or(BEGINNING, |target| target.watermark));
        let timeliness = partition.judge(time, &self.stream, WallClock::At(now));
        if timeliness == Timeliness::Future {
            return timeliness;
        }
        self.publish();
        self.break_silence(written_by);
        let times = &mut self.times;
        times.last_read = now;
        times.live |= time.abs_diff(now) <= HOUR as u64;
        if timeliness == Timeliness::OnTime {
            (times.capped, times.watermark) = (partition.greatest, partition.watermark);
            times.newest = times.newest.max(time);
            times.seen = times.seen.max(times.capped);
        }
        timeliness
    }

    #[inline]
    pub fn break_silence(&mut self, at: Micros) {
        (self.idle, self.silent_since, self.proposed) = (false, self.silent_since.max(at), None);
    }

    /// Raises the watermark to what has been confirmed.
    #[inline]
    pub fn publish(&mut self) {
        if let Some(target) = self.confirmed.take() {
            self.raise(target);
        }
    }

    fn raise(&mut self, target: Target) {
        self.times.seen = self.times.seen.max(target.seen);
        self.times.watermark = self.times.watermark.max(target.watermark);
    }

    fn is_silent(&self, now: Micros) -> bool {
        self.stream.idle_after.is_some_and(|length| now - self.silent_since >= length)
    }

    /// Whether a fresh end offset could move a clock that something waits for.
    pub fn wants_end(&self, around: &Activity, now: Micros) -> bool {
        let reached = self.confirmed.map_or(self.times.watermark, |target| target.watermark);
        let stops_short = around.newest >= self.times.watermark && !around.live;
        self.is_silent(now)
            && (!self.idle
                || !around.all_idle()
                || stops_short && around.newest != BEGINNING
                || around.live && around.due < reached.saturating_add(SECOND))
    }

    /// Call it just before asking for the end offset.
    pub fn propose(&mut self, around: &Activity, now: Micros) {
        let was_asleep = std::mem::replace(&mut self.asleep, around.all_idle());
        if around.last_read > self.heard {
            // A backfill is often written one topic after another: give the others time to begin.
            if !around.live && (was_asleep || self.heard == BEGINNING) {
                self.follows_from = now.saturating_add(self.stream.idle_after.unwrap_or(0));
            }
            (self.heard, self.unobserved) = (around.last_read, 0);
        }
        self.proposed = self.is_silent(now).then(|| self.target(around, now));
    }

    fn target(&self, around: &Activity, now: Micros) -> Target {
        let lateness = self.stream.lateness;
        let seeing = |seen: Micros, running| {
            let seen = seen.min(now);
            Target { seen, watermark: seen.saturating_sub(lateness), running }
        };
        if around.newest == BEGINNING || now < self.follows_from {
            Target::NONE
        } else if !around.all_idle() {
            seeing(around.least_busy, false)
        } else if around.live && self.stream.clock == Clock::Auto {
            let silence = now.saturating_sub(around.last_read) - self.unobserved;
            seeing(around.capped.saturating_add(silence.max(0)), true)
        } else {
            // An event from the future waits for the wall clock even here.
            let past_newest = around.newest.saturating_add(1);
            let watermark = past_newest.min(now.saturating_sub(lateness).max(around.capped + 1));
            Target { seen: around.capped, watermark, running: watermark < past_newest }
        }
    }

    /// Call it with the answer. Returns whether the other tasks should be told.
    pub fn confirm(&mut self, at_end: bool, around: &Activity, now: Micros) -> bool {
        let Some(target) = self.proposed.take() else { return false };
        let before = (self.idle, self.times);
        self.idle = at_end;
        if at_end {
            // `due` is only the earliest: if another stream holds that one, later ones may wait.
            let awaited = around.due < target.watermark
                && (self.times.watermark <= around.due || self.raised.has_passed(SECOND, now));
            let heartbeat = if self.is_awaited { SECOND / 2 } else { HEARTBEAT };
            if !target.running || awaited || self.raised.has_passed(heartbeat, now) {
                self.raise(target);
                self.raised.mark(now);
            } else {
                self.confirmed = Some(target);
            }
        }
        before != (self.idle, self.times)
    }

    /// The broker was out of reach for `length`, which is not silence.
    pub fn discount(&mut self, length: Micros, now: Micros) {
        self.unobserved += length;
        self.break_silence(now);
    }

    pub fn handed_on(&mut self, bytes: u64) {
        self.bytes_ahead += bytes;
        match self.ahead.back_mut() {
            Some((seen, sum)) if *seen == self.times.seen => *sum += bytes,
            _ if bytes > 0 => self.ahead.push_back((self.times.seen, bytes)),
            _ => {}
        }
    }

    /// The bytes of its events that wait for other partitions. None if it is the least itself.
    ///
    /// Times seen are compared, not watermarks: what `lateness` holds back, no pause can free.
    pub fn bytes_ahead(&mut self, around: &Activity) -> Option<u64> {
        while let Some((_, bytes)) = self.ahead.pop_front_if(|(seen, _)| *seen <= around.least_seen)
        {
            self.bytes_ahead -= bytes;
        }
        (self.times.seen > around.least_seen).then_some(self.bytes_ahead)
    }

    pub fn activity(&self) -> Activity {
        let Times { newest, capped, seen, last_read, live, .. } = self.times;
        Activity {
            busy: u32::from(!self.idle),
            least_seen: seen,
            least_busy: if self.idle { NEVER } else { seen },
            newest,
            capped,
            last_read,
            live: live && self.stream.clock == Clock::Auto,
            due: NEVER,
        }
    }
}
