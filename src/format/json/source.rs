//! The bytes of a JSON text, many at a look. Past its end they are zeros, which no token holds.

use wide::u8x16;

use crate::event::first_word;

pub trait Source: Copy {
    fn text(&self) -> &str;

    fn byte(self, at: usize) -> u8;

    /// The eight bytes from `at` on, as a little-endian number.
    fn word(self, at: usize) -> u64;

    /// The sixteen bytes from `at` on.
    fn chunk(self, at: usize) -> u8x16;

    /// Those of the sixteen bytes from `at` on that `stops` marks, as bits. It must mark a zero.
    #[inline(always)]
    fn marks(self, at: usize, stops: impl Fn(u8x16) -> u8x16) -> u32 {
        stops(self.chunk(at)).to_bitmask()
    }

    /// The first byte from `at` on that `stops` marks, or the end.
    #[inline(always)]
    fn find(self, mut at: usize, stops: impl Fn(u8x16) -> u8x16) -> usize {
        let mut marks = self.marks(at, &stops);
        while marks == 0 {
            at += 16;
            marks = self.marks(at, &stops);
        }
        at + marks.trailing_zeros() as usize
    }
}

impl Source for &str {
    #[inline(always)]
    fn text(&self) -> &str {
        self
    }

    #[inline(always)]
    fn byte(self, at: usize) -> u8 {
        self.as_bytes().get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn word(self, at: usize) -> u64 {
        first_word(self.as_bytes().get(at..).unwrap_or_default())
    }

    #[inline(always)]
    fn chunk(self, at: usize) -> u8x16 {
        #[inline(never)]
        fn last(rest: &[u8]) -> u8x16 {
            let [low, high] = [rest, rest.get(8..).unwrap_or_default()].map(first_word);
            u8x16::from_array((u128::from(high) << 64 | u128::from(low)).to_le_bytes())
        }
        let rest = self.as_bytes().get(at..).unwrap_or_default();
        rest.first_chunk().map_or_else(|| last(rest), |chunk| u8x16::from_array(*chunk))
    }
}

/// A power of two, above the size of most records.
const PLACES: usize = 4_096;
/// UTF-8 is checked fastest in whole blocks of this size.
const BLOCK: usize = 64;

/// Room for the copy of a record that is no longer than usual.
pub struct Pad(Box<[u8; PLACES + BLOCK]>);

/// A text with zeros after it, in an array of a known size: no look at it needs a check of bounds.
#[derive(Clone, Copy)]
pub struct Padded<'a> {
    bytes: &'a [u8; PLACES + BLOCK],
    text: &'a str,
}

impl Default for Pad {
    fn default() -> Self {
        Self(Box::new([0; _]))
    }
}

impl Pad {
    /// None if the record is too long, or isn't UTF-8.
    #[inline(always)]
    pub fn hold(&mut self, bytes: &[u8]) -> Option<Padded<'_>> {
        let length = Some(bytes.len()).filter(|length| length + BLOCK < PLACES)?;
        self.0[..length].copy_from_slice(bytes);
        self.0[length..][..BLOCK].fill(0);
        let text = simdutf8::basic::from_utf8(&self.0[..length.next_multiple_of(BLOCK)]).ok()?;
        Some(Padded { bytes: &self.0, text: text.get(..length)? })
    }
}

impl Padded<'_> {
    /// No reader goes past the first zero, so the remainder only shows that `at` is within bounds.
    #[inline(always)]
    fn some<const N: usize>(self, at: usize) -> [u8; N] {
        self.bytes[at % PLACES..].first_chunk().copied().unwrap_or([0; N])
    }
}

impl Source for Padded<'_> {
    #[inline(always)]
    fn text(&self) -> &str {
        self.text
    }

    #[inline(always)]
    fn byte(self, at: usize) -> u8 {
        self.some::<1>(at)[0]
    }

    #[inline(always)]
    fn word(self, at: usize) -> u64 {
        u64::from_le_bytes(self.some(at))
    }

    #[inline(always)]
    fn chunk(self, at: usize) -> u8x16 {
        u8x16::from_array(self.some(at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_reads_as_its_text_does_whatever_the_pad_held_before() {
        let (mut pad, longest) = (Pad::default(), PLACES - BLOCK - 1);
        for length in [longest].into_iter().chain((0..2 * BLOCK + 2).rev()) {
            let text = String::from_iter(('a'..='z').cycle().take(length));
            let (copy, text) = (pad.hold(text.as_bytes()).unwrap(), text.as_str());
            assert_eq!(copy.text(), text);
            for at in 0..=length + 1 {
                let expected = std::array::from_fn(|more| text.byte(at + more));
                assert_eq!([copy.chunk(at), text.chunk(at)].map(u8x16::to_array), [expected; 2]);
                assert_eq!((copy.byte(at), copy.word(at)), (text.byte(at), text.word(at)));
            }
        }
        assert!(pad.hold(&vec![b'a'; longest + 1]).is_none());
        assert!(pad.hold(b"caf\xc3").is_none());
    }
}
