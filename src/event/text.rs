//! Short texts. Most are a word or an id, which is shorter than a call to `memcmp` or `memcpy`.

#[inline(always)]
pub fn same_text(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            0..2 => a.first() == b.first(),
            2..4 => same_ends::<2>(a, b),
            4..8 => same_ends::<4>(a, b),
            8..=16 => same_ends::<8>(a, b),
            _ => a == b,
        }
}

/// The first eight bytes as a little-endian number, with zeros past the end.
#[inline(always)]
pub fn first_word(text: &[u8]) -> u64 {
    let length = text.len();
    if let Some(first) = text.first_chunk() {
        u64::from_le_bytes(*first)
    } else if let Some((first, last)) = text.first_chunk().zip(text.last_chunk()) {
        let [first, last] = [first, last].map(|half| u64::from(u32::from_le_bytes(*half)));
        first | last << (8 * (length - 4))
    } else if let Some((first, last)) = text.first_chunk().zip(text.last()) {
        u64::from(u16::from_le_bytes(*first)) | u64::from(*last) << (8 * (length - 1))
    } else {
        text.first().map_or(0, |only| u64::from(*only))
    }
}

/// A text of under eight bytes as a number that no other gives. Its highest byte is the length.
#[inline(always)]
pub fn short_text(text: &[u8]) -> Option<u64> {
    (text.len() < 8).then(|| first_word(text) | (text.len() as u64) << 56)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_differ_by_any_one_byte_and_by_their_length() {
        for length in 0..20 {
            let text = vec![0; length];
            let changed = (0..length).map(|at| [&text[..at], b"b", &text[at + 1..]].concat());
            assert!(same_text(&text, &text.clone()));
            for other in changed.chain([vec![0; length + 1]]) {
                assert!(!same_text(&text, &other), "{other:?}");
                assert!(length >= 8 || short_text(&text) != short_text(&other), "{other:?}");
            }
        }
    }

    #[test]
    fn a_word_has_the_first_bytes_in_order() {
        let text = b"abcdefghij";
        for length in 0..=text.len() {
            let padded = [&text[..length], &[0; 8]].concat();
            assert_eq!(first_word(&text[..length]).to_le_bytes(), padded[..8]);
        }
    }
}
