//! `LIKE` and `ILIKE`: `%` is any text, `_` is one character, and `\` escapes the next.

#[derive(Debug)]
pub struct Like {
    pieces: Vec<Piece>,
    ignores_case: bool,
}

#[derive(Debug, PartialEq)]
pub enum Piece {
    Exactly(char),
    AnyCharacter,
    AnyText,
}

impl Like {
    pub fn new(pattern: &str, ignores_case: bool) -> Self {
        let mut like = Self { pieces: Vec::new(), ignores_case };
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            like.pieces.push(match character {
                '%' => Piece::AnyText,
                '_' => Piece::AnyCharacter,
                '\\' => Piece::Exactly(like.fold(characters.next().unwrap_or('\\'))),
                other => Piece::Exactly(like.fold(other)),
            });
        }
        like
    }

    /// Only the latest `%` is ever retried, so the cost is at most the product of the lengths.
    pub fn matches(&self, text: &str) -> bool {
        let (mut pieces, mut rest) = (self.pieces.iter(), text.chars());
        let mut retry = None;
        loop {
            let fits = match pieces.next() {
                Some(Piece::AnyText) if pieces.len() == 0 => return true,
                Some(Piece::AnyText) => {
                    retry = Some((pieces.clone(), rest.clone()));
                    true
                }
                Some(Piece::AnyCharacter) => rest.next().is_some(),
                Some(Piece::Exactly(wanted)) => rest.next().map(|c| self.fold(c)) == Some(*wanted),
                None if rest.as_str().is_empty() => return true,
                None => false,
            };
            if !fits {
                let Some((after_percent, from)) = &mut retry else { return false };
                if from.next().is_none() {
                    return false;
                }
                (pieces, rest) = (after_percent.clone(), from.clone());
            }
        }
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    #[inline]
    fn fold(&self, character: char) -> char {
        if self.ignores_case { fold_case(character) } else { character }
    }
}

/// The same character for all that `ILIKE` takes for equal.
#[inline]
pub fn fold_case(character: char) -> char {
    match character {
        _ if character.is_ascii() => character.to_ascii_lowercase(),
        'ς' => 'σ',
        _ => character.to_lowercase().next().unwrap_or(character),
    }
}
