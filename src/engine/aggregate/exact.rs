//! Sums of floats without rounding error, after Shewchuk's expansions.
//!
//! An exact sum doesn't depend on the order of its terms, and taking a term out restores it. So a
//! running total never drifts, and is the same after a restore as before it.

use smallvec::SmallVec;

/// Nonzero parts that share no bits, smallest first.
#[derive(Clone, Debug, Default)]
pub struct ExactSum(SmallVec<[f64; 4]>);

/// The rounded sum, and what the rounding lost.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

impl ExactSum {
    /// The caller keeps terms far enough from `f64::MAX` that no sum overflows.
    pub fn add(&mut self, mut term: f64) {
        self.0.retain(|part| {
            (term, *part) = two_sum(term, *part);
            *part != 0.0
        });
        if term != 0.0 {
            self.0.push(term);
        }
    }

    pub fn add_product(&mut self, a: f64, b: f64) {
        let product = a * b;
        self.add(a.mul_add(b, -product));
        self.add(product);
    }

    pub fn parts(&self) -> &[f64] {
        &self.0
    }

    /// The nearest float.
    pub fn round(&self) -> f64 {
        let mut parts = self.0.iter().rev().copied();
        let mut total = parts.next().unwrap_or(0.0);
        while let Some(part) = parts.next() {
            let lost;
            (total, lost) = two_sum(total, part);
            if lost == 0.0 {
                continue;
            }
            // If that was a tie, the next part says on which side of it the true sum lies.
            let neighbour = total + 2.0 * lost;
            let tie = neighbour - total == 2.0 * lost;
            let beyond = parts.next().is_some_and(|next| (next > 0.0) == (lost > 0.0));
            return if tie && beyond { neighbour } else { total };
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(terms: &[f64]) -> f64 {
        let mut sum = ExactSum::default();
        terms.iter().for_each(|term| sum.add(*term));
        sum.round()
    }

    #[test]
    fn a_large_term_leaves_no_trace() {
        assert_eq!(sum(&[1e100, 0.1, -1e100]), 0.1);
        assert_eq!(sum(&[0.1; 10]), 1.0);
    }

    #[test]
    fn a_tie_is_broken_by_the_smallest_part() {
        let (big, tiny) = (2f64.powi(53), 2f64.powi(-100));
        assert_eq!(sum(&[big, 1.0, tiny]), big + 2.0);
        assert_eq!(sum(&[tiny, big, 1.0]), big + 2.0);
        assert_eq!(sum(&[big, 1.0, -tiny]), big);
    }
}
