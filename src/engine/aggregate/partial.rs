//! A pane's total as bytes, in memory and in the changelog, and how it joins another total.
//!
//! A sum is its exact parts. Any other total is the fewest values that give the same result: the
//! distinct ones, the extreme, or the pick with what it is ranked by.

use crate::event::{Corrupt, Reader, Value, Writer};
use crate::language::Fold;

use super::exact::ExactSum;
use super::{Sums, Total};

impl Total {
    /// A total that can be written, and can absorb others. A decimal in any pane makes every float
    /// count by its spelling, so it sums them both ways from the start.
    pub fn mergeable(function: Fold) -> Self {
        let sums = || Sums { exact: Some(Box::default()), ..Sums::default() };
        match Self::new(function) {
            Self::Arithmetic { durations, .. } => {
                Self::Arithmetic { function, numbers: sums(), durations }
            }
            other => other,
        }
    }

    pub fn write(&mut self, out: &mut Writer) {
        match self {
            Self::Count(count) => out.signed(*count),
            Self::Distinct(counts) => counts.keys().for_each(|value| out.value(value)),
            Self::Arithmetic { numbers, durations, .. } => {
                numbers.write(out);
                durations.write(out);
            }
            Self::Pick { greatest, picks } => {
                picks.first_pair(*greatest).iter().for_each(|pair| out.value(pair))
            }
            Self::Extreme { .. } | Self::Percentile { .. } => out.value(&self.result()),
        }
    }

    /// As [`Total::change`], for all that went into a total that was written.
    pub fn absorb(&mut self, bytes: &[u8], place: usize, sign: i64) -> Result<(), Corrupt> {
        let reader = &mut Reader(bytes);
        match self {
            Self::Count(count) => *count += sign * reader.signed()?,
            Self::Arithmetic { numbers, durations, .. } => {
                numbers.absorb(reader, sign)?;
                durations.absorb(reader, sign)?;
            }
            _ => {
                while !reader.is_empty() {
                    self.change(&reader.value()?, place, sign);
                }
            }
        }
        Ok(())
    }
}

impl Sums {
    fn write(&self, out: &mut Writer) {
        out.signed(self.count);
        if self.count == 0 {
            return;
        }
        out.wide(self.integers);
        [self.float_count, self.too_large].into_iter().for_each(|count| out.signed(count));
        for sum in [&self.floats, &self.squares] {
            out.unsigned(sum.parts().len() as u64);
            sum.parts().iter().for_each(|part| out.value(&Value::Float(*part)));
        }
        out.byte(self.exact.is_some().into());
        self.exact.iter().for_each(|exact| exact.write(out));
    }

    fn absorb(&mut self, reader: &mut Reader, sign: i64) -> Result<(), Corrupt> {
        let count = reader.signed()?;
        if count == 0 {
            return Ok(());
        }
        self.count += sign * count;
        self.integers += i128::from(sign) * reader.wide()?;
        self.float_count += sign * reader.signed()?;
        self.too_large += sign * reader.signed()?;
        let mut add_parts = |sum: &mut ExactSum| {
            (0..reader.count()?).try_for_each(|_| {
                sum.add(reader.value()?.as_f64().unwrap_or(0.0) * sign as f64);
                Ok(())
            })
        };
        add_parts(&mut self.floats)?;
        add_parts(&mut self.squares)?;
        match reader.byte()? {
            0 => Ok(()),
            _ => self.exact.get_or_insert_default().absorb(reader, sign),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_panes_give_the_total_of_their_values() {
        let mut random = fastrand::Rng::with_seed(2);
        use Fold::*;
        for round in 0..400 {
            let value = |place: i64| {
                let value = match random.u8(..9) {
                    0 if round % 2 == 0 => {
                        Value::decimal(&format!("{}e-{}", random.i64(..), random.u8(..60))).unwrap()
                    }
                    0 | 1 => Value::Null,
                    2 if round % 5 == 0 => Value::Float(random.f64() * 1e200),
                    2..5 => Value::Float(random.f64()),
                    5 => Value::Duration(random.i64(..99)),
                    6 => Value::text(random.u8(..3).to_string()),
                    _ => Value::Int(random.i64(-9..9)),
                };
                (Value::List([Value::Int(place), value.clone()].into()), value)
            };
            let (pairs, values): (Vec<_>, Vec<_>) = (0..round % 13).map(value).unzip();
            for function in [Count, CountDistinct, Sum, Avg, Min, Max, Stddev, MinBy, MaxBy] {
                let values = if matches!(function, MinBy | MaxBy) { &pairs } else { &values };
                let mut merged = Total::mergeable(function);
                for (place, pane) in values.chunks(3).enumerate() {
                    let (mut total, mut bytes) = (Total::mergeable(function), Vec::new());
                    pane.iter().enumerate().for_each(|(place, it)| total.change(it, place, 1));
                    total.write(&mut Writer(&mut bytes));
                    for sign in [1, -1, 1] {
                        merged.absorb(&bytes, place, sign).unwrap();
                    }
                }
                let expected = Total::of(function, values.iter()).result();
                assert_eq!(
                    merged.result().to_string(),
                    expected.to_string(),
                    "{function:?} {values:?}"
                );
            }
        }
    }
}
