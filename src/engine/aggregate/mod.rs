//! Totals that values can enter and leave, and that slide over a key's stored events.

mod decimals;
mod exact;
mod partial;
mod picks;
mod ranks;

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, VecDeque, btree_map, hash_map};
use std::ops::Range;

use ahash::{AHashMap, AHashSet};

use crate::event::{Kind, Value};
use crate::language::{Fold, Fraction};

use decimals::DecimalSums;
use exact::ExactSum;
use picks::Picks;
use ranks::Ranks;

/// Past these, a sum or a sum of squares could overflow, and the result is null.
const LARGEST_TERM: f64 = 1e290;
const LARGEST_SQUARED: f64 = 1e140;

#[derive(Debug)]
pub enum Total {
    Count(i64),
    Distinct(AHashMap<Value, i64>),
    Extreme { greatest: bool, values: BTreeMap<Ordered, i64> },
    Arithmetic { function: Fold, numbers: Sums, durations: Sums },
    Percentile { fraction: Fraction, numbers: Ranks, durations: Ranks },
    Pick { greatest: bool, picks: Picks },
}

impl Total {
    /// `FIRST`, `LAST` and `LIST` need no total.
    fn new(function: Fold) -> Self {
        match function {
            Fold::CountDistinct => Self::Distinct(AHashMap::new()),
            Fold::Min | Fold::Max => {
                Self::Extreme { greatest: function == Fold::Max, values: BTreeMap::new() }
            }
            Fold::Sum | Fold::Avg | Fold::Stddev => {
                Self::Arithmetic { function, numbers: Sums::default(), durations: Sums::default() }
            }
            Fold::Percentile(fraction) => Self::Percentile {
                fraction,
                numbers: Ranks::default(),
                durations: Ranks::default(),
            },
            Fold::MinBy | Fold::MaxBy => {
                Self::Pick { greatest: function == Fold::MaxBy, picks: Picks::default() }
            }
            _ => Self::Count(0),
        }
    }

    /// The total of some values, which may be gone through twice.
    pub fn of<V: Borrow<Value>>(function: Fold, values: impl Iterator<Item = V> + Clone) -> Self {
        let mut total = Self::new(function);
        values
            .clone()
            .enumerate()
            .for_each(|(place, value)| total.change(value.borrow(), place, 1));
        total.settle(values);
        total
    }

    /// Sums floats by their spelling once a decimal has joined them, which spares other sums the
    /// cost of that. `values` are all that the total holds.
    #[inline]
    fn settle<V: Borrow<Value>>(&mut self, values: impl Iterator<Item = V>) {
        if let Self::Arithmetic { function, numbers, .. } = self
            && numbers.unsettled
        {
            *numbers = Sums { exact: Some(Box::default()), ..Sums::default() };
            values.for_each(|value| numbers.change(*function, value.borrow(), 1));
        }
    }

    /// Puts a value in if `sign` is 1, and takes it out if -1. Nulls and unfit values are left out.
    /// `place` is that of its element, which settles the ties of `MIN_BY` and `MAX_BY`.
    pub fn change(&mut self, value: &Value, place: usize, sign: i64) {
        match (self, value) {
            (_, Value::Null) | (Self::Extreme { .. }, Value::List(_) | Value::Object(_)) => {}
            (Self::Count(count), _) => *count += sign,
            (Self::Percentile { durations, .. }, Value::Duration(length)) => {
                durations.change(*length as f64, sign)
            }
            (Self::Percentile { numbers, .. }, _) => {
                value.as_f64().into_iter().for_each(|number| numbers.change(number, sign))
            }
            (Self::Pick { picks, .. }, _) => picks.change(value, place, sign),
            (Self::Distinct(counts), _) => match counts.entry(value.clone()) {
                hash_map::Entry::Occupied(count) if count.get() + sign == 0 => _ = count.remove(),
                count => *count.or_default() += sign,
            },
            (Self::Extreme { values, .. }, _) => match values.entry(Ordered(value.clone())) {
                btree_map::Entry::Occupied(count) if count.get() + sign == 0 => _ = count.remove(),
                count => *count.or_default() += sign,
            },
            (Self::Arithmetic { function, durations, .. }, Value::Duration(length)) => {
                durations.change(*function, &Value::Int(*length), sign);
            }
            (Self::Arithmetic { function, numbers, .. }, _) => {
                numbers.change(*function, value, sign)
            }
        }
    }

    pub fn result(&mut self) -> Value {
        match self {
            Self::Percentile { fraction, numbers, durations } => {
                let length =
                    || durations.at(*fraction).map(|length| Value::Duration(length.round() as i64));
                numbers.at(*fraction).map(Value::float).or_else(length).unwrap_or_default()
            }
            Self::Pick { greatest, picks } => picks.first(*greatest).cloned().unwrap_or_default(),
            Self::Count(count) => Value::Int(*count),
            Self::Distinct(counts) => Value::Int(counts.len() as i64),
            Self::Extreme { greatest, values } => {
                let Some(Ordered(least)) = values.keys().next() else { return Value::Null };
                let alike = |one: &&Ordered| *greatest && one.0.kind() == least.kind();
                let most = values.keys().rev().take_while(|_| *greatest).find(alike);
                most.map_or(least, |most| &most.0).clone()
            }
            Self::Arithmetic { function, numbers, durations } if numbers.count == 0 => {
                match durations.result(*function) {
                    Value::Int(length) => Value::Duration(length),
                    Value::Float(length) => Value::Duration(length.round() as i64),
                    _ => Value::Null,
                }
            }
            Self::Arithmetic { function, numbers, .. } => numbers.result(*function),
        }
    }
}

/// Whether `function` has to leave the value out although it isn't null.
pub fn is_unfit(function: Fold, value: &Value) -> bool {
    function.is_numeric() && !matches!(value.kind(), Kind::Null | Kind::Number | Kind::Duration)
}

/// `LIST(DISTINCT e)`: in the order of first appearance. As in `LIST`, a null is kept.
pub fn distinct(values: impl Iterator<Item = Value>) -> Value {
    let mut seen = AHashSet::new();
    Value::List(values.filter(|value| seen.insert(value.clone())).collect())
}

#[derive(Debug, Default)]
pub struct Sums {
    count: i64,
    integers: i128,
    float_count: i64,
    floats: ExactSum,
    squares: ExactSum,
    too_large: i64,
    /// From the first decimal on, every term that isn't in `integers`.
    exact: Option<Box<DecimalSums>>,
    /// Whether `exact` lacks floats that came before it.
    unsettled: bool,
}

impl Sums {
    fn change(&mut self, function: Fold, value: &Value, sign: i64) {
        let spread = function == Fold::Stddev;
        let number = match *value {
            Value::Int(integer) if !spread => {
                self.count += sign;
                self.integers += i128::from(integer) * i128::from(sign);
                return;
            }
            Value::Int(integer) => integer as f64,
            Value::Float(number) => number,
            Value::Decimal(_) => return self.change_decimal(function, value, sign),
            _ => return,
        };
        self.count += sign;
        if number.abs() > if spread { LARGEST_SQUARED } else { LARGEST_TERM } {
            self.too_large += sign;
            return;
        }
        self.float_count += sign;
        self.floats.add(number * sign as f64);
        if spread {
            self.squares.add_product(number * sign as f64, number);
        }
        if let Some(exact) = &mut self.exact {
            exact.change(function, value, sign);
        }
    }

    #[inline(never)]
    fn change_decimal(&mut self, function: Fold, value: &Value, sign: i64) {
        self.count += sign;
        self.unsettled |= self.exact.is_none() && self.float_count > 0;
        self.exact.get_or_insert_default().change(function, value, sign);
    }

    fn result(&self, function: Fold) -> Value {
        let count = self.count as f64;
        match function {
            _ if self.count == 0 || self.too_large > 0 => Value::Null,
            _ if let Some(exact) = self.exact.as_ref().filter(|exact| exact.decimals > 0) => {
                exact.result(function, self.integers, self.count).unwrap_or_default()
            }
            Fold::Sum if self.float_count == 0 => Value::whole(self.integers),
            Fold::Sum => Value::float(self.sum()),
            Fold::Avg => Value::float(self.sum() / count),
            _ => {
                // n·Σx² − (Σx)², exactly: in floats the two would cancel and leave only error.
                let mut spread = ExactSum::default();
                self.squares.parts().iter().for_each(|part| spread.add_product(*part, count));
                for a in self.floats.parts() {
                    self.floats.parts().iter().for_each(|b| spread.add_product(-a, *b));
                }
                Value::float((spread.round().max(0.0) / (count * (count - 1.0))).sqrt())
            }
        }
    }

    fn sum(&self) -> f64 {
        let (mut sum, mut rest) = (self.floats.clone(), self.integers);
        while rest != 0 {
            sum.add(rest as f64);
            rest -= rest as f64 as i128;
        }
        sum.round()
    }
}

/// Ordered by kind, then by value, with equal numbers in the order integer, decimal, float.
#[derive(Debug)]
pub struct Ordered(Value);

impl Ord for Ordered {
    fn cmp(&self, other: &Self) -> Ordering {
        let form =
            |one: &Self| (matches!(one.0, Value::Float(_)), matches!(one.0, Value::Decimal(_)));
        let by_value =
            self.0.compare(&other.0).unwrap_or_else(|| self.0.kind().cmp(&other.0.kind()));
        by_value.then(form(self).cmp(&form(other)))
    }
}

impl PartialOrd for Ordered {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ordered {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ordered {}

/// A total of a stretch of stored events. Moving it costs the distance, not the length.
#[derive(Debug)]
pub struct Running {
    start: usize,
    /// Kept because their events may have expired by the time that they leave the total.
    values: VecDeque<Value>,
    /// The panes that are in the total too.
    panes: Range<usize>,
    total: Total,
}

impl Running {
    pub fn new(function: Fold) -> Self {
        Self::of(Total::new(function))
    }

    /// `total` is empty.
    pub fn of(total: Total) -> Self {
        Self { start: 0, values: VecDeque::new(), panes: 0..0, total }
    }

    /// Moves to other panes. `join` puts a pane into the total if its sign is 1, and takes it out if -1.
    #[inline]
    pub fn cover(&mut self, wanted: Range<usize>, join: impl Fn(&mut Total, usize, i64)) {
        let had = std::mem::replace(&mut self.panes, wanted.clone());
        for (ours, theirs, sign) in [(&had, &wanted, -1), (&wanted, &had, 1)] {
            let (before, after) = (ours.end.min(theirs.start), ours.start.max(theirs.end));
            let panes = (ours.start..before).chain(after..ours.end);
            panes.for_each(|pane| join(&mut self.total, pane, sign));
        }
    }

    pub fn over(&mut self, wanted: Range<usize>, value: impl Fn(usize) -> Value) -> Value {
        let end = self.start + self.values.len();
        if self.start.abs_diff(wanted.start) + end.abs_diff(wanted.end) >= wanted.len() {
            for (place, leaving) in (self.start..).zip(self.values.drain(..)) {
                self.total.change(&leaving, place, -1);
            }
            self.start = wanted.start;
        }
        while self.start + self.values.len() < wanted.end {
            let place = self.start + self.values.len();
            let entering = value(place);
            self.total.change(&entering, place, 1);
            self.values.push_back(entering);
        }
        while self.start > wanted.start {
            self.start -= 1;
            let entering = value(self.start);
            self.total.change(&entering, self.start, 1);
            self.values.push_front(entering);
        }
        for (place, leaving) in (self.start..).zip(self.values.drain(..wanted.start - self.start)) {
            self.total.change(&leaving, place, -1);
        }
        self.start = wanted.start;
        for (place, leaving) in (wanted.end..).zip(self.values.drain(wanted.len()..)) {
            self.total.change(&leaving, place, -1);
        }
        self.total.settle(self.values.iter());
        self.total.result()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fresh(function: Fold, values: &[Value]) -> Value {
        Total::of(function, values.iter()).result()
    }

    #[test]
    fn a_sliding_total_equals_a_fresh_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let values: Vec<_> = (0..400)
            .map(|index| match random.u8(..8) {
                0 if index % 200 > 120 => {
                    Value::decimal(&format!("{}e-{}", random.i64(..), random.u8(..60))).unwrap()
                }
                0 => Value::Null,
                1 => Value::Float(random.f64() * 1e18),
                2..5 => Value::Float(random.f64()),
                _ => Value::Int(random.i64(-9..9)),
            })
            .collect();
        use Fold::*;
        let ranked = [0.0, 0.5, 0.95, 1.0].map(|it| Percentile(Fraction::new(it).unwrap()));
        let pairs: Vec<_> = (0..)
            .zip(&values)
            .map(|(place, by)| Value::List([Value::Int(place), by.clone()].into()))
            .collect();
        for function in [Count, CountDistinct, Sum, Avg, Min, Max, Stddev, MinBy, MaxBy]
            .into_iter()
            .chain(ranked)
        {
            let values = if matches!(function, MinBy | MaxBy) { &pairs } else { &values };
            let mut running = Running::new(function);
            for step in 0..300 {
                let range = step + random.usize(..9)..step + random.usize(40..90);
                let slid = running.over(range.clone(), |index| values[index].clone());
                assert_eq!(slid.to_string(), fresh(function, &values[range]).to_string());
            }
        }
    }

    #[test]
    fn the_spread_of_large_close_numbers_is_exact() {
        let values = [4, 7, 13, 16].map(|offset| Value::Int(1_000_000_000_000 + offset));
        assert_eq!(fresh(Fold::Stddev, &values), Value::Float(30f64.sqrt()));
        assert_eq!(fresh(Fold::Stddev, &values[..1]), Value::Null);
    }

    #[test]
    fn integers_grow_into_decimals_and_durations_stay_durations() {
        let sum = fresh(Fold::Sum, &[Value::Int(i64::MAX), Value::Int(2)]);
        assert_eq!(sum.to_string(), "9223372036854775809");
        assert_eq!(
            fresh(Fold::Avg, &[Value::Duration(10), Value::Duration(20)]),
            Value::Duration(15)
        );
    }
}
