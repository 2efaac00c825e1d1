//! Decides whether a decoded event is on time, late, or from the future.
//!
//! A partition's *watermark* is the greatest event time seen in it, minus its stream's `lateness`.
//! An event below the watermark is *late*. Every command judges its events here, and they differ
//! only in the [`WallClock`] that they pass.

use crate::catalog::Stream;
use crate::event::{DAY, Micros};

/// An event this far behind shows a wrong date, so no such `lateness` is advised.
pub const ABSURD_LATENESS: Micros = 30 * DAY;

/// The part that the wall clock has in judging an event.
#[derive(Clone, Copy, Debug)]
pub enum WallClock {
    /// None, so that the same input always gives the same result.
    Ignored,
    /// It shows this time. An event more than `max_future` ahead is refused, and any other counts
    /// as no later than this, so that one producer's fast clock can't make all other events late.
    At(Micros),
}

impl WallClock {
    /// Whether `time` is more than the stream's `max_future` ahead.
    #[inline]
    pub fn refuses(self, time: Micros, stream: &Stream) -> bool {
        matches!(self, Self::At(now) if time.saturating_sub(now) > stream.max_future)
    }

    #[inline]
    fn cap(self, time: Micros) -> Micros {
        match self {
            Self::Ignored => time,
            Self::At(now) => time.min(now),
        }
    }
}

/// Which patterns may see an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeliness {
    /// All of them.
    OnTime,
    /// Only those that need no order. A `lateness` of `needed` would have saved it.
    Late { needed: Micros },
    /// None. Only [`WallClock::At`] gives this.
    Future,
}

impl Timeliness {
    #[inline]
    pub fn is_late(self) -> bool {
        matches!(self, Self::Late { .. })
    }
}

/// How far one partition of one stream has come. Neither time ever goes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartitionTime {
    /// The greatest time of an event that was on time, as the wall clock capped it.
    pub greatest: Micros,
    /// Idleness, or a caller's promise, may raise it past `greatest` minus `lateness`.
    pub watermark: Micros,
}

impl Default for PartitionTime {
    fn default() -> Self {
        Self { greatest: Micros::MIN, watermark: Micros::MIN }
    }
}

impl PartitionTime {
    /// Judges the time of the partition's next event. Only an event on time moves the watermark.
    #[inline]
    pub fn judge(&mut self, time: Micros, stream: &Stream, clock: WallClock) -> Timeliness {
        if clock.refuses(time, stream) {
            return Timeliness::Future;
        }
        if time < self.watermark {
            let needed = self.watermark.saturating_sub(time).saturating_add(stream.lateness);
            return Timeliness::Late { needed };
        }
        self.greatest = self.greatest.max(clock.cap(time));
        self.raise(self.greatest.saturating_sub(stream.lateness));
        Timeliness::OnTime
    }

    #[inline]
    pub fn raise(&mut self, watermark: Micros) {
        self.watermark = self.watermark.max(watermark);
    }
}

#[cfg(test)]
mod tests {
    use super::Timeliness::{Future, Late, OnTime};
    use super::*;
    use crate::catalog::Catalog;
    use crate::event::SECOND;

    /// Judges `seconds` in turn, on a stream with a `lateness` of 5 and a `max_future` of 60.
    fn judge<const N: usize>(clock: WallClock, seconds: [Micros; N]) -> [Timeliness; N] {
        let yaml = "streams: {s: {lateness: 5s, max_future: 60s}}\n\
                    patterns: ['PATTERN p := A FROM s AS A INTO out']";
        let (catalog, mut partition) =
            (Catalog::from_yaml(yaml).unwrap(), PartitionTime::default());
        seconds.map(|time| partition.judge(time * SECOND, &catalog.streams["s"], clock))
    }

    #[test]
    fn an_event_is_late_only_below_the_watermark() {
        let late = Late { needed: 6 * SECOND };
        assert_eq!(judge(WallClock::Ignored, [100, 95, 94, 95]), [OnTime, OnTime, late, OnTime]);
    }

    #[test]
    fn a_fast_producer_makes_others_late_only_where_the_wall_clock_is_ignored() {
        let (times, late) = ([160, 95, 94], |seconds| Late { needed: seconds * SECOND });
        assert_eq!(judge(WallClock::At(100 * SECOND), times), [OnTime, OnTime, late(6)]);
        assert_eq!(judge(WallClock::Ignored, times), [OnTime, late(65), late(66)]);
    }

    #[test]
    fn an_event_past_max_future_moves_no_watermark() {
        assert_eq!(judge(WallClock::At(100 * SECOND), [161, 0]), [Future, OnTime]);
    }
}
