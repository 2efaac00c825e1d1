//! Which of a group's wakes are *armed*: worth a look when an event enters their store.
//!
//! Among many patterns nearly all wait for a guard that is empty. A wake that has its guard to itself
//! is armed only while that has rows. Any other always is, so that no change to a store costs much.

use std::ops::Range;

#[derive(Debug)]
pub struct Armed(Vec<u64>);

impl Armed {
    pub fn all(wakes: usize) -> Self {
        Self(vec![u64::MAX; wakes.div_ceil(64)])
    }

    #[inline(always)]
    pub fn set(&mut self, wake: u32, is_armed: bool) {
        let (word, bit) = (&mut self.0[wake as usize / 64], wake % 64);
        *word = *word & !(1 << bit) | u64::from(is_armed) << bit;
    }

    /// Goes through the armed ones among `wakes`, in order.
    #[inline(always)]
    pub fn each(&self, wakes: Range<u32>, mut visit: impl FnMut(usize)) {
        let (mut start, end) = (wakes.start as usize, wakes.end as usize);
        while start < end {
            let count = (end - start).min(64 - start % 64);
            let mut bits = self.0[start / 64] >> (start % 64) & u64::MAX >> (64 - count);
            while bits != 0 {
                visit(start + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
            start += count;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_gives_just_its_armed_wakes() {
        let (mut armed, is_armed) = (Armed::all(140), |wake: &u32| wake % 3 != 1);
        (0..140).for_each(|wake| armed.set(wake, is_armed(&wake)));
        for range in (0..=140).flat_map(|end| (0..=end).map(move |start| start..end)) {
            let mut found = Vec::new();
            armed.each(range.clone(), |wake| found.push(wake as u32));
            assert_eq!(found, Vec::from_iter(range.filter(is_armed)));
        }
    }
}
