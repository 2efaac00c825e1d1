//! Finds all of a subject's literals in one pass over a text.

use aho_corasick::automaton::Automaton;
use aho_corasick::dfa::DFA;
use aho_corasick::nfa::contiguous::NFA;
use aho_corasick::{Anchored, StartKind};

use super::needle::{END, START};
use crate::plan::scalar::fold_case;

/// A DFA takes up to 1 KB for each byte of its literals.
const MOST_BYTES_IN_DFA: usize = 16 << 10;

#[derive(Debug)]
pub enum Finder {
    Fast(DFA),
    Compact(NFA),
}

impl Finder {
    /// None if the literals are too many for an automaton.
    pub fn new(literals: &[&[u8]]) -> Option<Self> {
        if literals.iter().map(|literal| literal.len()).sum::<usize>() <= MOST_BYTES_IN_DFA {
            let mut builder = DFA::builder();
            builder.prefilter(false).start_kind(StartKind::Unanchored);
            return builder.build(literals).ok().map(Self::Fast);
        }
        NFA::builder().prefilter(false).dense_depth(3).build(literals).ok().map(Self::Compact)
    }

    /// Calls `found` with the number of a literal, each time that it occurs.
    #[inline]
    pub fn find(&self, text: &str, found: &mut impl FnMut(usize)) {
        match self {
            Self::Fast(automaton) => run(automaton, text, found),
            Self::Compact(automaton) => run(automaton, text, found),
        }
    }
}

/// Folds as it goes, so that the text is never copied.
fn run(automaton: &impl Automaton, text: &str, found: &mut impl FnMut(usize)) {
    let Ok(mut state) = automaton.start_state(Anchored::No) else { return };
    let mut report = |state| {
        (0..automaton.match_len(state))
            .for_each(|index| found(automaton.match_pattern(state, index).as_usize()));
    };
    let mut take = |bytes: &[u8]| {
        let mut at = state;
        for byte in bytes {
            at = automaton.next_state(Anchored::No, at, byte.to_ascii_lowercase());
            if automaton.is_match(at) {
                report(at);
            }
        }
        state = at;
    };
    take(&[START]);
    if text.is_ascii() {
        take(text.as_bytes());
    } else {
        text.chars().for_each(|it| take(fold_case(it).encode_utf8(&mut [0; 4]).as_bytes()));
    }
    take(&[END]);
}
