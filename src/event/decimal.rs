//! Exact numbers of up to 38 digits.
//!
//! A decimal lies within its [`Value`](super::Value), and small ones are worked on in place. What
//! outgrows 128 bits on the way is left to `bigdecimal`.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};
use compact_str::CompactString;

/// `coefficient` over ten to the `scale`. No fraction ends in a zero, so equal decimals are alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, packed(2))]
pub struct Decimal {
    coefficient: i128,
    scale: u16,
}

/// Deep enough for every digit of the smallest float. Digits past it are rounded.
const MAX_SCALE: i64 = 400;

/// The first coefficient with too many digits.
const PAST_DIGITS: u128 = 10_u128.pow(Decimal::DIGITS);

/// 2^63, the first float above every integer.
pub(super) const PAST_INTEGERS: f64 = 9_223_372_036_854_775_808.0;

impl Decimal {
    /// How many significant digits a decimal holds.
    pub const DIGITS: u32 = 38;
    const ZERO: Self = Self { coefficient: 0, scale: 0 };

    /// None if it would need rounding, or doesn't fit.
    #[inline]
    pub fn new(coefficient: i128, mut scale: u16) -> Option<Self> {
        let mut size = coefficient.unsigned_abs();
        while scale > 0 && size.is_multiple_of(10) {
            (size, scale) = (size / 10, scale - 1);
        }
        let fits = size < PAST_DIGITS && i64::from(scale) <= MAX_SCALE;
        fits.then(|| Self { coefficient: size as i128 * coefficient.signum(), scale })
    }

    /// Reads `-12.50` or `1.25e3`. Fraction digits that don't fit are rounded, halves away from
    /// zero. None if it is no number, or its whole part doesn't fit.
    pub fn parse(text: &str) -> Option<Self> {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent = i64::from(exponent.parse::<i32>().ok()?);
        let unsigned = digits.strip_prefix(['-', '+']).unwrap_or(digits);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = || whole.bytes().chain(fraction.bytes());
        if all().next().is_none() || !all().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let zeros = all().take_while(|digit| *digit == b'0').count();
        let count = (whole.len() + fraction.len() - zeros) as i64;
        // How many significant digits stand before the point: below zero for 0.01.
        let before = whole.len() as i64 - zeros as i64 + exponent;
        let kept = count.max(before).min(Self::DIGITS.into()).min(before + MAX_SCALE);
        if count == 0 || kept < 0 {
            return Some(Self::ZERO);
        }
        let scale = u16::try_from(kept - before).ok()?;
        let mut rest = all().skip(zeros);
        let mut next = || rest.next().map_or(0, |digit| i128::from(digit - b'0'));
        let size = (0..kept).fold(0, |size, _| size * 10 + next()) + i128::from(next() >= 5);
        Self::new(if digits.starts_with('-') { -size } else { size }, scale)
    }

    /// What a float stands for: its shortest spelling. A float that equals a 64-bit integer stands
    /// for that, so that equality carries over from one type to the next.
    pub fn from_float(number: f64) -> Option<Self> {
        if number.fract() == 0.0 && (-PAST_INTEGERS..PAST_INTEGERS).contains(&number) {
            return Some(Self::from(number as i64));
        }
        Self::parse(zmij::Buffer::new().format(number))
    }

    #[inline]
    pub fn coefficient(self) -> i128 {
        self.coefficient
    }

    #[inline]
    pub fn scale(self) -> u16 {
        self.scale
    }

    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        self.coefficient.try_into().ok().filter(|_| self.scale == 0)
    }

    /// The nearest float.
    #[inline(never)]
    pub fn to_f64(self) -> f64 {
        let Self { coefficient, scale } = self;
        if coefficient.unsigned_abs() < 1 << 53 && scale <= 18 {
            // Both are exact as floats, so the quotient is correctly rounded.
            return coefficient as i64 as f64 / 10_i64.pow(scale.into()) as f64;
        }
        compact_str::format_compact!("{coefficient}e-{scale}").parse().unwrap_or_default()
    }

    /// The float that stands for this very number, if there is one.
    pub fn as_float(self) -> Option<f64> {
        let size = self.coefficient.unsigned_abs();
        // A shortest spelling has at most 17 digits, and any 15 are one.
        if size >= 10_u128.pow(17) && !size.is_multiple_of(10) && self.as_i64().is_none() {
            return None;
        }
        let sure = size < 10_u128.pow(15) && self.scale < 300;
        Some(self.to_f64()).filter(|float| sure || Self::from_float(*float) == Some(self))
    }

    pub fn compare_float(self, float: f64) -> Option<Ordering> {
        match self.to_f64().partial_cmp(&float)? {
            Ordering::Equal => match Self::from_float(float) {
                Some(spelled) => Some(self.cmp(&spelled)),
                None => 0.0.partial_cmp(&float),
            },
            unequal => Some(unequal),
        }
    }

    /// The coefficient at a scale that is no smaller than its own, if that fits.
    #[inline]
    pub fn at_scale(self, scale: u16) -> Option<i128> {
        match scale.checked_sub(self.scale)? {
            0 => Some(self.coefficient),
            more => self.coefficient.checked_mul(10_i128.checked_pow(more.into())?),
        }
    }

    /// Both coefficients at one scale, and that scale.
    #[inline]
    pub fn aligned(self, other: Self) -> Option<(i128, i128, u16)> {
        let scale = self.scale.max(other.scale);
        Some((self.at_scale(scale)?, other.at_scale(scale)?, scale))
    }

    pub fn abs(self) -> Self {
        Self { coefficient: self.coefficient.abs(), ..self }
    }

    /// With no more than `places` after the point. Negative places round to tens, hundreds and so on.
    pub fn rounded(self, places: i64, mode: RoundingMode) -> BigDecimal {
        let least = -i64::from(Self::DIGITS) - 1;
        BigDecimal::from(self).with_scale_round(places.clamp(least, self.scale.into()), mode)
    }
}

/// The float nearest to `a / b`. None if `b` is zero.
pub fn quotient(a: &BigDecimal, b: &BigDecimal) -> Option<f64> {
    if b.is_zero() {
        return None;
    }
    let scale = a.fractional_digit_count().max(b.fractional_digit_count());
    let small = |number: &BigDecimal| {
        let whole = number.with_scale(scale).into_bigint_and_scale().0.to_i64();
        whole.filter(|whole| whole.unsigned_abs() < 1 << 53)
    };
    match (small(a), small(b)) {
        // Adding zero takes the sign off a zero.
        (Some(a), Some(b)) => Some(a as f64 / b as f64 + 0.0),
        _ => (a / b).to_scientific_notation().parse().ok(),
    }
}

impl From<i64> for Decimal {
    #[inline]
    fn from(number: i64) -> Self {
        Self { coefficient: number.into(), scale: 0 }
    }
}

impl From<Decimal> for BigDecimal {
    fn from(number: Decimal) -> Self {
        Self::new(BigInt::from(number.coefficient()), number.scale.into())
    }
}

impl std::ops::Neg for Decimal {
    type Output = Self;

    fn neg(self) -> Self {
        Self { coefficient: -self.coefficient, ..self }
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        match self.aligned(*other) {
            Some((a, b, _)) => a.cmp(&b),
            None => BigDecimal::from(*self).cmp(&BigDecimal::from(*other)),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Its digits, with no exponent.
impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let scale = usize::from(self.scale);
        let mut digits = CompactString::default();
        write!(digits, "{:01$}", self.coefficient.unsigned_abs(), scale + 1)?;
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let sign = if self.coefficient() < 0 { "-" } else { "" };
        write!(out, "{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_read_as_written_and_rounded_past_38() {
        let nines = "9".repeat(38);
        for (text, read) in [
            ("-12.50", Some("-12.5")),
            ("+.5", Some("0.5")),
            ("007.", Some("7")),
            ("-0.00", Some("0")),
            ("0e999", Some("0")),
            ("1.25E3", Some("1250")),
            ("125e-5", Some("0.00125")),
            ("1e-999999", Some("0")),
            (&nines, Some(&*nines)),
            (&format!("{nines}.4"), Some(&nines)),
            (&format!("-0.{nines}5"), Some("-1")),
            (&format!("0.00{nines}4"), Some(&format!("0.00{nines}"))),
            (&format!("{nines}.5"), None),
            ("1e38", None),
            ("", None),
            (".", None),
            ("1e", None),
            ("1_000", None),
            ("--1", None),
            ("NaN", None),
        ] {
            assert_eq!(Decimal::parse(text).map(|it| it.to_string()).as_deref(), read, "{text}");
        }
    }
}
