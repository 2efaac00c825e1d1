//! A rule's text value: characters, the wildcards `*` and `?`, and placeholders.

use std::rc::Rc;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Glob(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Exactly(char),
    AnyCharacter,
    AnyText,
    Placeholder(Rc<str>),
}

impl Glob {
    /// A backslash escapes only a wildcard or another backslash.
    pub fn parse(text: &str) -> Self {
        let mut pieces = Vec::with_capacity(text.len() + 2);
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            pieces.push(match character {
                '*' => Piece::AnyText,
                '?' => Piece::AnyCharacter,
                '\\' => Piece::Exactly(characters.next_if(|c| r"*?\".contains(*c)).unwrap_or('\\')),
                other => Piece::Exactly(other),
            });
        }
        Self(pieces)
    }

    pub fn literal(text: &str) -> Self {
        Self(text.chars().map(Piece::Exactly).collect())
    }

    /// None if it has a wildcard or a placeholder.
    pub fn as_literal(&self) -> Option<String> {
        self.0.iter().map(Piece::character).collect()
    }

    /// With `*` before it, after it, or both.
    pub fn opened(mut self, before: bool, after: bool) -> Self {
        if before && self.0.first() != Some(&Piece::AnyText) {
            self.0.insert(0, Piece::AnyText);
        }
        if after && self.0.last() != Some(&Piece::AnyText) {
            self.0.push(Piece::AnyText);
        }
        self
    }

    /// Reads each `%name%` as a placeholder, and `\%` as a plain percent sign.
    pub fn with_placeholders(self) -> Self {
        let (mut pieces, mut rest) = (Vec::new(), &self.0[..]);
        let percent = Piece::Exactly('%');
        while let [first, after @ ..] = rest {
            let name = || {
                let end =
                    after.iter().position(|piece| *piece == percent).filter(|end| *end > 0)?;
                Some((Self(after[..end].to_vec()).as_literal()?, &after[end + 1..]))
            };
            let piece;
            (piece, rest) = match first {
                Piece::Exactly('\\') if after.first() == Some(&percent) => {
                    (percent.clone(), &after[1..])
                }
                Piece::Exactly('%') if let Some((name, after)) = name() => {
                    (Piece::Placeholder(name.into()), after)
                }
                other => (other.clone(), after),
            };
            pieces.push(piece);
        }
        Self(pieces)
    }

    pub fn placeholder(&self) -> Option<&str> {
        self.0.iter().find_map(|piece| match piece {
            Piece::Placeholder(name) => Some(&**name),
            _ => None,
        })
    }

    /// Every way to put one of its `choices` in the place of each piece that has some. None if there
    /// are more than `most`.
    pub fn multiplied(
        &self,
        most: usize,
        mut choices: impl FnMut(usize, &Piece) -> Option<Vec<Self>>,
    ) -> Option<Vec<Self>> {
        let mut globs = vec![Self::default()];
        for (at, piece) in self.0.iter().enumerate() {
            let Some(choices) = choices(at, piece) else {
                globs.iter_mut().for_each(|glob| glob.0.push(piece.clone()));
                continue;
            };
            if globs.len().saturating_mul(choices.len()) > most {
                return None;
            }
            let joined = |glob: &Self, choice: &Self| Self([&glob.0[..], &choice.0].concat());
            let each = globs.iter().flat_map(|glob| choices.iter().map(|it| joined(glob, it)));
            globs = each.collect();
        }
        Some(globs)
    }

    /// As a pattern of `LIKE`.
    pub fn to_like(&self) -> String {
        self.spell(['_', '%'], r"%_\")
    }

    /// As pipelines see it: wildcards and placeholders as a rule writes them, and backslashes single.
    pub fn to_plain(&self) -> String {
        self.spell(['?', '*'], "*?")
    }

    /// The reverse of [`Glob::to_plain`].
    pub fn from_plain(text: &str) -> Self {
        Self::parse(&text.replace('\\', r"\\").replace(r"\\*", r"\*").replace(r"\\?", r"\?"))
    }

    fn spell(&self, [one, many]: [char; 2], escaped: &str) -> String {
        let mut text = String::with_capacity(self.0.len() + 4);
        for piece in &self.0 {
            match piece {
                Piece::Exactly(special) if escaped.contains(*special) => {
                    text.extend(['\\', *special]);
                }
                Piece::Exactly(character) => text.push(*character),
                Piece::AnyCharacter => text.push(one),
                Piece::AnyText => text.push(many),
                Piece::Placeholder(name) => text.extend(["%", name, "%"]),
            }
        }
        text
    }
}

impl Piece {
    pub fn character(&self) -> Option<char> {
        match self {
            Self::Exactly(character) => Some(*character),
            _ => None,
        }
    }
}
