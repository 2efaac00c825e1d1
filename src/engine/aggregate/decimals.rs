//! Sums of numbers among which there are decimals. Nothing is rounded before the result.

use bigdecimal::BigDecimal;

use crate::event::{Value, quotient};
use crate::language::Fold;

#[derive(Debug, Default)]
pub struct DecimalSums {
    /// How many of the terms are decimals.
    pub decimals: i64,
    /// The sum is `near` over ten to the `scale`, plus `far`, which takes what that can't hold.
    near: i128,
    scale: u16,
    far: BigDecimal,
    squares: BigDecimal,
}

impl DecimalSums {
    /// A float counts as its shortest spelling.
    pub fn change(&mut self, function: Fold, value: &Value, sign: i64) {
        self.decimals += if matches!(value, Value::Decimal(_)) { sign } else { 0 };
        if function != Fold::Stddev && self.change_near(value, sign).is_some() {
            return;
        }
        let spelled = || value.to_string().parse().unwrap_or_default();
        let term = value.as_decimal().map_or_else(spelled, BigDecimal::from);
        if function == Fold::Stddev {
            self.squares += term.square() * sign;
        }
        self.far += term * sign;
    }

    fn change_near(&mut self, value: &Value, sign: i64) -> Option<()> {
        let term = value.as_decimal()?;
        let scale = self.scale.max(term.scale());
        let near = self.near.checked_mul(10_i128.checked_pow((scale - self.scale).into())?)?;
        self.near = near.checked_add(term.at_scale(scale)?.checked_mul(sign.into())?)?;
        self.scale = scale;
        Some(())
    }

    /// `integers` is the sum of further terms, which `count` includes.
    pub fn result(&self, function: Fold, integers: i128, count: i64) -> Option<Value> {
        let near = BigDecimal::new(self.near.into(), self.scale.into());
        let sum = near + &self.far + BigDecimal::from(integers);
        match function {
            Fold::Sum => Value::exact(&sum),
            Fold::Avg => quotient(&sum, &count.into()).map(Value::float),
            _ => {
                let spread = &self.squares * count - sum.square();
                let variance = quotient(&spread, &(BigDecimal::from(count) * (count - 1)))?;
                Some(Value::float(variance.sqrt()))
            }
        }
    }
}
