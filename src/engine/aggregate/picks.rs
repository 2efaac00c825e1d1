//! `MIN_BY` and `MAX_BY`.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use crate::event::Value;

/// Values by what they are ranked by, and then by their place among the elements.
#[derive(Debug, Default)]
pub struct Picks(BTreeMap<(Rank, usize), Value>);

impl Picks {
    /// Puts `[value, by]` in if `sign` is 1, and takes it out if -1. A `by` that has no order is
    /// left out.
    pub fn change(&mut self, pair: &Value, place: usize, sign: i64) {
        let Value::List(pair) = pair else { return };
        let [value, by] = &pair[..] else { return };
        if by.compare(by).is_some() {
            let key = (Rank(by.clone()), place);
            if sign > 0 {
                self.0.insert(key, value.clone())
            } else {
                self.0.remove(&key)
            };
        }
    }

    /// The first of the least, or of the greatest. As for `MAX`, only the least kind counts.
    pub fn first(&self, greatest: bool) -> Option<&Value> {
        self.first_entry(greatest).map(|(_, value)| value)
    }

    /// The same, as `[value, by]`.
    pub fn first_pair(&self, greatest: bool) -> Option<Value> {
        let ((by, _), value) = self.first_entry(greatest)?;
        Some(Value::List([value.clone(), by.0.clone()].into()))
    }

    fn first_entry(&self, greatest: bool) -> Option<(&(Rank, usize), &Value)> {
        let first @ ((least, _), _) = self.0.first_key_value()?;
        if !greatest {
            return Some(first);
        }
        let (most, _) = self.0.keys().rev().find(|(rank, _)| rank.0.kind() == least.0.kind())?;
        self.0.range((Rank(most.0.clone()), 0)..).next()
    }
}

/// Ordered by kind, then by value.
#[derive(Debug, PartialEq, Eq)]
struct Rank(Value);

impl Ord for Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.compare(&other.0).unwrap_or_else(|| self.0.kind().cmp(&other.0.kind()))
    }
}

impl PartialOrd for Rank {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
