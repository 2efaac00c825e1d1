//! A few filters that begin with the commonest kind of condition, such as `type = 'login'`.

use crate::event::{Event, Text, Value, first_word, same_text};

/// All are on one slot, which is then read once.
#[derive(Debug, Default)]
pub struct Words {
    slot: usize,
    words: Vec<Word>,
}

#[derive(Debug)]
struct Word {
    /// The first bytes of `text`, and how many it has.
    print: (u64, usize),
    text: Text,
    filter: u32,
    is_whole_filter: bool,
}

impl Words {
    /// False if the filter's first equality is not of a text, or on another slot than the others'.
    pub fn add(&mut self, filter: u32, equality: (usize, Value), is_whole_filter: bool) -> bool {
        let (slot, Value::Str(text)) = equality else { return false };
        if !self.words.is_empty() && slot != self.slot {
            return false;
        }
        self.slot = slot;
        self.words.push(Word { print: print(text.as_bytes()), text, filter, is_whole_filter });
        true
    }

    /// Whether each word is a whole filter, and no text passes two.
    pub fn tell_all(&self) -> bool {
        let alike = |word: &Word| self.words.iter().filter(|it| it.text == word.text).count();
        self.words.iter().all(|word| word.is_whole_filter && alike(word) == 1)
    }

    /// The first filter whose word the event has, if any. None if it has no text there.
    #[inline(always)]
    pub fn decide(&self, event: &Event) -> Option<Option<u32>> {
        Some(self.equal_to(event.value(self.slot).as_str()?).next().map(|word| word.filter))
    }

    #[inline]
    pub fn candidates(&self, event: &Event, candidate: &mut impl FnMut(u32, bool)) {
        match event.value(self.slot) {
            _ if self.words.is_empty() => {}
            Value::Str(text) => {
                self.equal_to(text).for_each(|word| candidate(word.filter, word.is_whole_filter));
            }
            // Each is tried, so that a value of another kind is reported.
            _ => self.words.iter().for_each(|word| candidate(word.filter, false)),
        }
    }

    #[inline(always)]
    fn equal_to<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a Word> {
        let (text, print) = (text.as_bytes(), print(text.as_bytes()));
        self.words.iter().filter(move |word| {
            word.print == print && (text.len() <= 8 || same_text(text, word.text.as_bytes()))
        })
    }
}

#[inline(always)]
fn print(text: &[u8]) -> (u64, usize) {
    (first_word(text), text.len())
}
