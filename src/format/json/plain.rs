//! *Plain* values, which nearly all are: texts without escapes, and numbers without exponents. Each
//! reader gives the position after its value, or None for any other, of which it reads nothing.

use wide::u8x16;

use super::source::Source;
use crate::event::{Text, Value};

/// Fills a slot that is null. The value is built where it will stay, since it is large.
#[inline(always)]
pub fn read(text: impl Source, at: usize, into: &mut Value) -> Option<usize> {
    if !into.is_null() {
        return None;
    }
    match text.byte(at) {
        b'"' => {
            let stop = closing_quote(text, at)?;
            put(into, Value::Str(Text::new(text.text().get(at + 1..stop)?)));
            Some(stop + 1)
        }
        opening => Numeral::at(text, at, opening)?.read(text, into),
    }
}

/// Overwrites a null, which needn't be dropped.
#[inline(always)]
fn put(null: &mut Value, value: Value) {
    std::mem::forget(std::mem::replace(null, value));
}

#[inline(always)]
pub fn skip(text: impl Source, at: usize) -> Option<usize> {
    match text.byte(at) {
        b'"' => Some(closing_quote(text, at)? + 1),
        opening => Some(Numeral::at(text, at, opening)?.after),
    }
}

/// The next quote, backslash or control character, or the end.
#[inline(always)]
pub fn skip_characters(text: impl Source, at: usize) -> usize {
    text.find(at, |bytes| {
        let is = |byte| bytes.simd_eq(u8x16::splat(byte));
        is(b'"') | is(b'\\') | bytes.simd_eq(bytes.min(u8x16::splat(0x1f)))
    })
}

#[inline(always)]
pub fn closing_quote(text: impl Source, quote: usize) -> Option<usize> {
    Some(skip_characters(text, quote + 1)).filter(|stop| text.byte(*stop) == b'"')
}

#[inline(always)]
fn no_digits(bytes: u8x16) -> u8x16 {
    let values = bytes - u8x16::splat(b'0');
    values.simd_eq(values.max(u8x16::splat(10)))
}

#[inline(always)]
pub fn skip_digits(text: impl Source, at: usize) -> usize {
    text.find(at, no_digits)
}

const POWERS: [u64; 16] = {
    let (mut powers, mut i) = ([1; 16], 1);
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10;
        i += 1;
    }
    powers
};

/// A number, by where its parts begin and end.
struct Numeral {
    is_negative: bool,
    first: usize,
    /// The end of the whole part.
    point: usize,
    after: usize,
}

impl Numeral {
    #[inline(always)]
    fn at(text: impl Source, start: usize, opening: u8) -> Option<Self> {
        let is_negative = opening == b'-';
        let first = start + usize::from(is_negative);
        // One look shows the ends of both parts of most numbers.
        let end = |ends: u32, unseen: usize| match ends {
            0 => skip_digits(text, unseen),
            _ => first + ends.trailing_zeros() as usize,
        };
        let ends = text.marks(first, no_digits);
        let point = end(ends, first + 16);
        if point == first || text.byte(first) == b'0' && point > first + 1 {
            return None;
        }
        let (mut after, mut next) = (point, text.byte(point));
        if next == b'.' {
            after = end(ends & ends.wrapping_sub(1), point + 1);
            next = (after > point + 1).then(|| text.byte(after))?;
        }
        (next | 0x20 != b'e').then_some(Self { is_negative, first, point, after })
    }

    /// None if that takes more than a division: for many digits, or for `-0`.
    #[inline(always)]
    fn read(self, text: impl Source, into: &mut Value) -> Option<usize> {
        let Self { is_negative, first, point, after } = self;
        let whole = digits(text, first, point - first)?;
        if after == point {
            let whole = if is_negative { Some(-whole).filter(|it| *it < 0)? } else { whole };
            put(into, Value::Int(whole));
            return Some(after);
        }
        let decimals = after - point - 1;
        let scale = *POWERS.get(decimals).filter(|_| after - first <= 16)? as i64;
        // Both are exact as floats, so the quotient is correctly rounded.
        let size = (whole * scale + digits(text, point + 1, decimals)?) as f64 / scale as f64;
        put(into, Value::Float(if is_negative { -size } else { size }));
        Some(after)
    }
}

/// The value of the `count` digits at `at`, of which there is at least one. None if it is too large.
#[inline(always)]
fn digits(text: impl Source, at: usize, count: usize) -> Option<i64> {
    // Adds up neighbours: digits to pairs, pairs to fours, fours to all eight.
    let few = |at: usize, count: usize| {
        let ones = (text.word(at) << (64 - 8 * count)) & 0x0f0f_0f0f_0f0f_0f0f;
        let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        fours.wrapping_mul(10_000 << 32 | 1) >> 32
    };
    let and_eight = |number: u64, back: usize| number * POWERS[8] + few(at + count - back, 8);
    match count {
        ..=8 => Some(few(at, count) as i64),
        9..=16 => Some(and_eight(few(at, count - 8), 8) as i64),
        17..=19 => and_eight(and_eight(few(at, count - 16), 16), 8).try_into().ok(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_end_at_the_right_byte_wherever_they_lie() {
        for length in 0..50 {
            for (stop, ending) in (0..length).flat_map(|at| ["\"", "\\", "\x1f"].map(|it| (at, it)))
            {
                let text = format!("{}{ending}{}", "7".repeat(stop), "0".repeat(length - stop - 1));
                for from in 0..=length {
                    let ends = [skip_characters(&*text, from), skip_digits(&*text, from)];
                    assert_eq!(ends, [if from <= stop { stop } else { length }; 2]);
                }
            }
        }
    }

    #[test]
    fn a_number_of_any_length_is_read_exactly_or_left_alone() {
        let digits = "9223372036854775807123456";
        for (sign, whole, decimals) in ["", "-"]
            .into_iter()
            .flat_map(|sign| (1..24).flat_map(move |n| (0..24).map(move |m| (sign, n, m))))
        {
            let fraction =
                if decimals > 0 { format!(".{}", &digits[..decimals]) } else { "".into() };
            let text = format!("{sign}{}{fraction}", &digits[..whole]);
            let exact = match decimals {
                0 => text.parse().ok().map(Value::Int),
                _ => text.parse().ok().map(Value::Float).filter(|_| whole + decimals < 16),
            };
            let mut value = Value::Null;
            let after = read(&*text, 0, &mut value);
            assert_eq!(after.map(|after| (after, value)), exact.map(|it| (text.len(), it)));
            assert_eq!(skip(&*text, 0), Some(text.len()));
        }
    }
}
