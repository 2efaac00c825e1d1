//! Sums of numbers among which there are decimals. Nothing is rounded before the result.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;

use crate::event::{Corrupt, Reader, Value, Writer, quotient};
use crate::language::Fold;

/// Deeper than the square of the smallest float, so that damage can't demand memory.
const MOST_PLACES: i64 = 2_000;

#[derive(Debug, Default)]
pub struct DecimalSums {
    /// How many of the terms are decimals.
    pub decimals: i64,
    terms: DecimalSum,
    squares: DecimalSum,
}

/// `near` over ten to the `scale`, plus `far`, which takes what that can't hold.
#[derive(Debug, Default)]
struct DecimalSum {
    near: i128,
    scale: u16,
    far: BigDecimal,
}

impl DecimalSums {
    /// A float counts as its shortest spelling.
    pub fn change(&mut self, function: Fold, value: &Value, sign: i64) {
        self.decimals += if matches!(value, Value::Decimal(_)) { sign } else { 0 };
        let small = value.as_decimal();
        let large = || {
            small.map_or_else(|| value.to_string().parse().unwrap_or_default(), BigDecimal::from)
        };
        match small {
            Some(term) => self.terms.add(term.coefficient() * i128::from(sign), term.scale()),
            None => self.terms.far += large() * sign,
        }
        if function == Fold::Stddev {
            let square =
                small.and_then(|it| Some((it.coefficient().checked_pow(2)?, 2 * it.scale())));
            match square {
                Some((square, scale)) => self.squares.add(square * i128::from(sign), scale),
                None => self.squares.far += large().square() * sign,
            }
        }
    }

    /// `integers` is the sum of further terms, which `count` includes.
    pub fn result(&self, function: Fold, integers: i128, count: i64) -> Option<Value> {
        let sum = self.terms.whole() + BigDecimal::from(integers);
        match function {
            Fold::Sum => Value::exact(&sum),
            Fold::Avg => quotient(&sum, &count.into()).map(Value::float),
            _ => {
                let spread = self.squares.whole() * count - sum.square();
                let variance = quotient(&spread, &(BigDecimal::from(count) * (count - 1)))?;
                Some(Value::float(variance.sqrt()))
            }
        }
    }

    pub fn write(&self, out: &mut Writer) {
        out.signed(self.decimals);
        for DecimalSum { near, scale, far } in [&self.terms, &self.squares] {
            let (digits, places) = far.as_bigint_and_scale();
            out.wide(*near);
            out.unsigned((*scale).into());
            out.bytes(&digits.to_signed_bytes_le());
            out.signed(places);
        }
    }

    /// Adds what [`DecimalSums::write`] wrote, times `sign`.
    pub fn absorb(&mut self, reader: &mut Reader, sign: i64) -> Result<(), Corrupt> {
        self.decimals += sign * reader.signed()?;
        for sum in [&mut self.terms, &mut self.squares] {
            let (near, scale) = (reader.wide()?, reader.unsigned()?);
            let (digits, places) = (reader.bytes()?, reader.signed()?);
            if scale.max(places.unsigned_abs()) > MOST_PLACES as u64 {
                return Err(Corrupt("a total is out of range"));
            }
            match near.checked_mul(sign.into()) {
                Some(near) => sum.add(near, scale as u16),
                None => sum.far -= BigDecimal::new(near.into(), scale as i64),
            }
            if digits != [0] {
                sum.far += BigDecimal::new(BigInt::from_signed_bytes_le(digits) * sign, places);
            }
        }
        Ok(())
    }
}

impl DecimalSum {
    #[inline]
    fn add(&mut self, coefficient: i128, scale: u16) {
        let common = self.scale.max(scale);
        let widened = |number: i128, from: u16| match common - from {
            0 => Some(number),
            places => number.checked_mul(10_i128.checked_pow(places.into())?),
        };
        let terms = widened(self.near, self.scale).zip(widened(coefficient, scale));
        match terms.and_then(|(near, term)| near.checked_add(term)) {
            Some(near) => (self.near, self.scale) = (near, common),
            None => self.far += BigDecimal::new(coefficient.into(), scale.into()),
        }
    }

    fn whole(&self) -> BigDecimal {
        BigDecimal::new(self.near.into(), self.scale.into()) + &self.far
    }
}
