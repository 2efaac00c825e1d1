//! `match: prefix`, `suffix` and `contains`: the rows by keys that are parts of a text.
//!
//! A lookup probes a hash table for the parts that could be keys, so its cost goes by the text and
//! not by the rows. Unlike an automaton, that takes a topic's changes one at a time.

use std::collections::BTreeMap;

use ahash::AHashMap;

use crate::event::{Text, Value};

/// How many of a key's first bytes are its *head*.
const HEAD: usize = 8;

#[derive(Debug, Default)]
pub struct Fragments {
    /// Each row after the number of the change that set it.
    rows: AHashMap<Text, (u64, Value)>,
    changes: u64,
    /// How many keys there are of each length in bytes.
    lengths: BTreeMap<usize, usize>,
    /// For `contains`, the lengths of the keys that have each head, as by [`length_bit`]. It may
    /// still list deleted keys.
    heads: Option<AHashMap<u64, u64>>,
}

impl Fragments {
    /// With the index that [`Fragments::within`] needs.
    pub fn with_heads() -> Self {
        Self { heads: Some(AHashMap::new()), ..Self::default() }
    }

    /// Adds or replaces a row; None deletes it.
    pub fn set(&mut self, key: Text, row: Option<Value>) {
        let length = key.len();
        let Some(row) = row else { return self.remove(&key) };
        self.changes += 1;
        self.heads.iter_mut().for_each(|heads| note_head(heads, &key));
        if self.rows.insert(key, (self.changes, row)).is_none() {
            *self.lengths.entry(length).or_default() += 1;
        }
    }

    fn remove(&mut self, key: &str) {
        if self.rows.remove(key).is_none() {
            return;
        }
        match self.lengths.get_mut(&key.len()) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.lengths.remove(&key.len()),
        }
        if let Some(heads) = self.heads.as_mut().filter(|it| it.len() > 2 * self.rows.len()) {
            *heads = AHashMap::new();
            self.rows.keys().for_each(|key| note_head(heads, key));
        }
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    pub fn at_start(&self, text: &str) -> Option<&Value> {
        self.longest(text, |length| text.get(..length))
    }

    pub fn at_end(&self, text: &str) -> Option<&Value> {
        self.longest(text, |length| text.get(text.len() - length..))
    }

    fn longest<'t>(&self, text: &str, part: impl Fn(usize) -> Option<&'t str>) -> Option<&Value> {
        let mut lengths = self.lengths.range(..=text.len()).rev();
        lengths.find_map(|(length, _)| self.rows.get(part(*length)?)).map(|(_, row)| row)
    }

    /// The row of the key with the most characters that occurs in `text`; of those, the latest.
    pub fn within(&self, text: &str) -> Option<&Value> {
        let mut best: Option<(usize, &(u64, Value))> = None;
        let mut probe = |start: usize, length: usize| {
            let Some(part) = text.get(start..start + length) else { return };
            let Some(found) = self.rows.get(part) else { return };
            let characters = part.chars().count();
            if best.is_none_or(|(most, known)| (characters, found.0) > (most, known.0)) {
                best = Some((characters, found));
            }
        };
        for &length in self.lengths.range(..HEAD.min(text.len() + 1)).map(|(length, _)| length) {
            (0..=text.len() - length).for_each(|start| probe(start, length));
        }
        let heads = self.heads.as_ref()?;
        for (start, head) in text.as_bytes().array_windows().enumerate() {
            let Some(&bits) = heads.get(&u64::from_le_bytes(*head)) else { continue };
            let lengths = self.lengths.range(HEAD..=text.len() - start).map(|(length, _)| *length);
            lengths
                .filter(|it| bits & length_bit(*it) != 0)
                .for_each(|length| probe(start, length));
        }
        best.map(|(_, (_, row))| row)
    }
}

/// Keys that are shorter than a head are probed for at every place.
fn note_head(heads: &mut AHashMap<u64, u64>, key: &str) {
    if let Some(head) = key.as_bytes().first_chunk::<HEAD>() {
        *heads.entry(u64::from_le_bytes(*head)).or_default() |= length_bit(key.len());
    }
}

fn length_bit(length: usize) -> u64 {
    1 << (length % 64)
}
