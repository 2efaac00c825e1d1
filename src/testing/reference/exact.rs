//! Decimals as fractions of integers of any length, which share no code with the engine's.

use std::fmt;

use num_traits::{Signed, ToPrimitive, Zero};

type Fraction = num_rational::Ratio<num_bigint::BigInt>;

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub struct Exact(pub Fraction);

fn ten_to(power: i32) -> Fraction {
    Fraction::from_integer(10.into()).pow(power)
}

impl Exact {
    /// Reads `-12.5` or `125e-1`.
    pub fn parse(text: &str) -> Self {
        let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        let whole = Fraction::from_integer(digits.replace('.', "").parse().expect("digits"));
        Self(whole * ten_to(exponent.parse::<i32>().expect("an exponent") - places))
    }

    /// A float's shortest spelling, or the 64-bit integer that it equals.
    pub fn of_float(float: f64) -> Self {
        match float as i128 {
            whole if whole as f64 == float && i64::try_from(whole).is_ok() => {
                Self(Fraction::from_integer(whole.into()))
            }
            _ => Self::parse(&serde_json::json!(float).to_string()),
        }
    }

    /// The nearest. A last digit stands for whatever is left after 300 places.
    pub fn float(&self) -> f64 {
        let (above, below) = (self.0.numer(), self.0.denom());
        if let (Some(above), Some(below)) = (above.to_i32(), below.to_i32()) {
            return f64::from(above) / f64::from(below);
        }
        let shifted = above * ten_to(300).numer();
        let rest = u8::from(!(&shifted % below).is_zero());
        format!("{}{rest}e-301", shifted / below).parse().expect("a number")
    }

    /// Halves go away from zero.
    pub fn rounded(&self, places: i32) -> Self {
        Self((&self.0 * ten_to(places)).round() / ten_to(places))
    }

    /// Rounded to 38 digits. None if its whole part is longer.
    pub fn held(&self) -> Option<Self> {
        let (size, limit) = (self.0.abs(), ten_to(38));
        let length = |whole: &dyn fmt::Display| whole.to_string().len() as i32;
        let most = 38 - length(size.numer()) + length(size.denom());
        let places = if &size * ten_to(most) < limit { most } else { most - 1 };
        Some(self.rounded(places.max(0))).filter(|held| held.0.abs() < limit)
    }

    /// `/` gives the whole quotient, which the caller makes a float of. None for a division by zero.
    pub fn apply(&self, operator: &str, other: &Self) -> Option<Self> {
        let (a, b) = (&self.0, &other.0);
        Some(Self(match operator {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            _ if b.is_zero() => return None,
            "/" => a / b,
            _ => a - (a / b).trunc() * b,
        }))
    }

    pub fn sum(terms: &[Self]) -> Self {
        Self(terms.iter().map(|term| &term.0).sum())
    }

    pub fn mean(terms: &[Self]) -> Self {
        Self(Self::sum(terms).0 / Fraction::from_integer(terms.len().into()))
    }

    /// Of a sample of two or more.
    pub fn deviation(terms: &[Self]) -> f64 {
        let mean = Self::mean(terms).0;
        let squares: Fraction = terms.iter().map(|term| (&term.0 - &mean).pow(2)).sum();
        Self(squares / Fraction::from_integer((terms.len() - 1).into())).float().sqrt()
    }
}

/// By long division, which ends for every decimal.
impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.0.abs();
        let sign = if self.0.is_negative() { "-" } else { "" };
        write!(f, "{sign}{}{}", size.trunc(), if size.is_integer() { "" } else { "." })?;
        let (mut rest, divisor) = (size.numer() % size.denom(), size.denom());
        while !rest.is_zero() {
            rest *= 10;
            write!(f, "{}", &rest / divisor)?;
            rest %= divisor;
        }
        Ok(())
    }
}
