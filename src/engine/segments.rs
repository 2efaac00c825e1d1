//! Which of a group's segments the changelog holds, and when each can go.
//!
//! A month of commits leaves tens of millions of them, so most take one byte here.

use std::collections::BTreeMap;

use crate::event::{Micros, Reader, Writer};

/// A segment that lives long may be kept longer by one part in two to this power.
const PRECISION_BITS: u32 = 12;

/// What a record costs the changelog beyond its value.
const RECORD_BYTES: u64 = 64;

/// How long the entries of a segment are needed.
#[derive(Clone, Copy, Debug)]
pub struct Life {
    pub expires: Micros,
    /// After this time only condensed stores need them, so a snapshot can replace them.
    pub condensed: Micros,
}

impl Life {
    pub const NONE: Self = Self::until(Micros::MIN);

    pub const fn until(expires: Micros) -> Self {
        Self { expires, condensed: expires }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            expires: self.expires.max(other.expires),
            condensed: self.condensed.max(other.condensed),
        }
    }

    /// For a life that was reckoned from time zero.
    #[inline]
    pub fn from(self, time: Micros) -> Self {
        let [expires, condensed] = [self.expires, self.condensed].map(|it| it.saturating_add(time));
        Self { expires, condensed }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub number: u64,
    pub chunks: u32,
}

#[derive(Debug, Default)]
pub struct Segments {
    /// By expiry.
    lasting: BTreeMap<Micros, List>,
    /// By expiry and number: the chunks, the bytes and [`Life::condensed`].
    replaceable: BTreeMap<(Micros, u64), (u32, u64, Micros)>,
    /// The bytes of all replaceable segments that were ever added.
    pub replaceable_bytes: u64,
    pub next_number: u64,
}

/// Segments in the order of their numbers: each one's distance from the last, doubled, plus one if
/// the count of its chunks follows.
#[derive(Debug, Default)]
struct List {
    last: u64,
    bytes: Vec<u8>,
}

impl Segments {
    pub fn is_empty(&self) -> bool {
        self.lasting.is_empty() && self.replaceable.is_empty()
    }

    /// Segments must come in the order of their numbers.
    pub fn add(
        &mut self,
        Segment { number, chunks }: Segment,
        bytes: usize,
        life: Life,
        clock: Micros,
    ) {
        self.next_number = number + 1;
        if life.condensed < life.expires {
            let bytes = bytes as u64 + RECORD_BYTES;
            self.replaceable_bytes += bytes;
            self.replaceable.insert((life.expires, number), (chunks, bytes, life.condensed));
            return;
        }
        let lifetime = life.expires.checked_sub(clock).filter(|_| clock > Micros::MIN);
        let bits = lifetime.and_then(Micros::checked_ilog2).filter(|bits| *bits >= 32);
        let slack = bits.map_or(0, |bits| (1 << (bits - PRECISION_BITS)) - 1);
        let list = self.lasting.entry(life.expires | slack).or_default();
        let distance = number - std::mem::replace(&mut list.last, number);
        Writer(&mut list.bytes).unsigned(distance << 1 | u64::from(chunks != 1));
        (chunks != 1).then(|| Writer(&mut list.bytes).unsigned(chunks.into()));
    }

    pub fn next_expiry(&self) -> Option<Micros> {
        let replaceable = self.replaceable.keys().next().map(|(expires, _)| *expires);
        self.lasting.keys().next().copied().into_iter().chain(replaceable).min()
    }

    /// Takes out those that expired below `clock`, or all.
    pub fn take_expired(&mut self, clock: Option<Micros>) -> Vec<Segment> {
        let (mut taken, is_due) =
            (Vec::new(), |time: Micros| clock.is_none_or(|clock| time < clock));
        while let Some(list) = self.lasting.first_entry().filter(|first| is_due(*first.key())) {
            let (bytes, mut number) = (list.remove().bytes, 0);
            let mut reader = Reader(&bytes);
            while let Ok(word) = reader.unsigned() {
                number += word >> 1;
                let chunks = if word & 1 == 1 { reader.unsigned().unwrap_or(1) } else { 1 };
                taken.push(Segment { number, chunks: chunks as u32 });
            }
        }
        while let Some(first) = self.replaceable.first_entry().filter(|it| is_due(it.key().0)) {
            let ((_, number), (chunks, ..)) = first.remove_entry();
            taken.push(Segment { number, chunks });
        }
        taken
    }

    /// The bytes of the segments that a snapshot at `clock` would replace, and how many were looked at.
    pub fn replaced_by(&self, clock: Micros) -> (u64, usize) {
        let replaced = self.replaceable.values().filter(|(.., condensed)| *condensed < clock);
        (replaced.map(|(_, bytes, _)| bytes).sum(), self.replaceable.len())
    }

    /// Takes out what a snapshot replaces: one that was taken at `clock`, and begins with `first`.
    pub fn take_replaced(&mut self, clock: Micros, first: u64) -> Vec<Segment> {
        let replaced = (self.replaceable)
            .extract_if(.., |(_, number), (.., condensed)| *number < first && *condensed < clock);
        replaced.map(|((_, number), (chunks, ..))| Segment { number, chunks }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{DAY, MILLISECOND, MINUTE};

    #[test]
    fn a_long_life_of_commits_takes_about_a_byte_each_and_none_goes_early() {
        let (mut segments, count) = (Segments::default(), 200_000);
        let expiry = |number: u64| number as i64 * 100 * MILLISECOND + 30 * DAY;
        for number in 0..count {
            let segment = Segment { number, chunks: 1 + u32::from(number % 1000 == 0) };
            segments.add(segment, 0, Life::until(expiry(number)), expiry(number) - 30 * DAY);
        }
        let bytes: usize = segments.lasting.values().map(|list| 64 + list.bytes.len()).sum();
        assert!(bytes < 220_000, "{bytes}");

        let middle = expiry(count / 2);
        let first = segments.take_expired(Some(middle));
        assert!((middle - 10 * MINUTE..middle).contains(&expiry(first.len() as u64 - 1)));
        let all = first.into_iter().chain(segments.take_expired(None));
        let expected = (0..count).map(|number| (number, 1 + u32::from(number % 1000 == 0)));
        assert!(all.map(|segment| (segment.number, segment.chunks)).eq(expected));
    }
}
