//! The literals that a text must hold to pass a test.
//!
//! Texts and literals are folded as `ILIKE` folds them, and a text stands between [`START`] and
//! [`END`]. So a prefix, a suffix and a whole text are substrings like any other.

use regex_syntax::hir::{Class, Hir, HirKind};

use crate::plan::scalar::{Like, Piece, fold_case};

/// Neither byte occurs in UTF-8.
pub const START: u8 = 0xFE;
pub const END: u8 = 0xFF;

#[derive(Clone, Debug, PartialEq)]
pub enum Needle {
    Literal(Vec<u8>),
    All(Vec<Needle>),
    Any(Vec<Needle>),
}

impl Needle {
    pub fn of_text(text: &str, at_start: bool, at_end: bool) -> Self {
        let mut literal = Vec::from_iter((at_start || text.is_empty()).then_some(START));
        text.chars().for_each(|character| push(&mut literal, character));
        literal.extend((at_end && (at_start || !text.is_empty())).then_some(END));
        Self::Literal(literal)
    }

    /// Also tells whether every text that holds it passes `ILIKE`.
    pub fn of_like(pattern: &str) -> (Self, bool) {
        let (mut runs, mut run, mut is_exact) = (Vec::new(), vec![START], true);
        for piece in Like::new(pattern, false).pieces() {
            match piece {
                Piece::Exactly(character) => push(&mut run, *character),
                wildcard => {
                    is_exact &= *wildcard == Piece::AnyText;
                    runs.push(std::mem::take(&mut run));
                }
            }
        }
        run.push(END);
        runs.push(run);
        runs.retain(|run| !matches!(run[..], [] | [START] | [END]));
        let is_exact = is_exact && runs.len() <= 1;
        let needle = Self::all(runs.into_iter().map(Self::Literal).collect());
        (needle.unwrap_or(Self::Literal(vec![START])), is_exact)
    }

    /// None if the expression needs no literal.
    pub fn of_regex(source: &str) -> Option<Self> {
        Self::of_hir(&regex_syntax::parse(source).ok()?)
    }

    fn of_hir(hir: &Hir) -> Option<Self> {
        match hir.kind() {
            HirKind::Capture(group) => Self::of_hir(&group.sub),
            HirKind::Repetition(repeated) if repeated.min > 0 => Self::of_hir(&repeated.sub),
            HirKind::Alternation(choices) => {
                choices.iter().map(Self::of_hir).collect::<Option<_>>().map(Self::Any)
            }
            HirKind::Concat(parts) => {
                let runs = parts.chunk_by(|a, b| spelt(a).is_some() && spelt(b).is_some());
                let needle = |run: &[Hir]| match run.iter().map(spelt).collect::<Option<String>>() {
                    Some(text) => Some(Self::of_text(&text, false, false)),
                    None => Self::of_hir(&run[0]),
                };
                Self::all(runs.filter_map(needle).collect())
            }
            _ => spelt(hir).map(|text| Self::of_text(&text, false, false)),
        }
    }

    pub fn all(mut needles: Vec<Self>) -> Option<Self> {
        if needles.len() > 1 { Some(Self::All(needles)) } else { needles.pop() }
    }

    pub fn is_ascii(&self) -> bool {
        match self {
            Self::Literal(bytes) => bytes.iter().all(|it| it.is_ascii() || *it >= START),
            Self::All(parts) | Self::Any(parts) => parts.iter().all(Self::is_ascii),
        }
    }
}

fn push(literal: &mut Vec<u8>, character: char) {
    literal.extend_from_slice(fold_case(character).encode_utf8(&mut [0; 4]).as_bytes());
}

/// The one text that it matches, case aside.
fn spelt(hir: &Hir) -> Option<String> {
    match hir.kind() {
        HirKind::Literal(literal) => String::from_utf8(literal.0.to_vec()).ok(),
        HirKind::Class(Class::Unicode(class)) => {
            let mut members = class.iter().flat_map(|range| range.start()..=range.end());
            let first = members.next()?;
            members.all(|other| fold_case(other) == fold_case(first)).then(|| first.into())
        }
        _ => None,
    }
}
