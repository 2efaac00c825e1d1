//! `MEDIAN` and `PERCENTILE`, at a cost for each value that is the logarithm of their number.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::language::Fraction;

/// Numbers, split at the rank that was last asked for. Each one that enters or leaves moves that
/// rank by at most one.
#[derive(Debug, Default)]
pub struct Ranks {
    /// None of these is above any of `upper`.
    lower: Bag,
    upper: Bag,
}

impl Ranks {
    /// Puts a number in if `sign` is 1, and takes it out if -1.
    pub fn change(&mut self, number: f64, sign: i64) {
        let key = sortable((number + 0.0).to_bits() as i64);
        let is_lower = self.lower.greatest().is_some_and(|greatest| key <= greatest);
        if is_lower { &mut self.lower } else { &mut self.upper }.change(key, sign);
    }

    /// By linear interpolation between the two nearest ranks. None if there are no numbers.
    pub fn at(&mut self, fraction: Fraction) -> Option<f64> {
        let count = self.lower.count + self.upper.count;
        let position = fraction.get() * (count - 1).max(0) as f64;
        let wanted = position as i64 + 1;
        while self.lower.count != wanted {
            let (key, sign) = match self.lower.count < wanted {
                true => (self.upper.least()?, 1),
                false => (self.lower.greatest()?, -1),
            };
            self.lower.change(key, sign);
            self.upper.change(key, -sign);
        }
        let number = |key: i64| f64::from_bits(sortable(key) as u64);
        let below = number(self.lower.greatest()?);
        let (above, share) = (self.upper.least().map_or(below, number), position.fract());
        Some(match above - below {
            distance if distance.is_finite() => below + distance * share,
            _ => below * (1.0 - share) + above * share,
        })
    }
}

/// Turns a float's bits into an integer that sorts as the float does, and back.
fn sortable(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// Sorted keys, each with how often it is there.
#[derive(Debug, Default)]
struct Bag {
    keys: BTreeMap<i64, i64>,
    count: i64,
}

impl Bag {
    fn change(&mut self, key: i64, sign: i64) {
        self.count += sign;
        match self.keys.entry(key) {
            Entry::Occupied(count) if count.get() + sign == 0 => _ = count.remove(),
            count => *count.or_default() += sign,
        }
    }

    fn least(&self) -> Option<i64> {
        self.keys.first_key_value().map(|(key, _)| *key)
    }

    fn greatest(&self) -> Option<i64> {
        self.keys.last_key_value().map(|(key, _)| *key)
    }
}
