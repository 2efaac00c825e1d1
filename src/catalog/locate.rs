//! Finds a span of pattern text in the file that it was written in.
//!
//! YAML strips indentation, folds lines and resolves escapes, but it keeps the visible characters
//! and their order. So the nth visible character of the value is the nth of the source.

use std::ops::Range;
use std::rc::Rc;

use super::report::{Place, Report};
use super::yaml::{Kind, Node, Style};
use crate::language::{Diagnostic, Span};

/// Where the text of a pattern came from.
#[derive(Clone, Debug)]
pub enum Locator {
    Scalar(Node),
    /// Generated for a component, around these scalars, each at its offset in the text.
    Generated {
        component: Place,
        pieces: Rc<[(usize, Node)]>,
    },
}

impl Locator {
    pub fn place(&self, span: Span, report: &Report) -> Place {
        let (start, end) = (span.start as usize, span.end as usize);
        match self {
            Self::Scalar(node) => locate(node, start..end, report),
            Self::Generated { component, .. } => {
                self.piece(start).map_or(*component, |(at, node)| {
                    locate(node, start - at..end.saturating_sub(*at), report)
                })
            }
        }
    }

    fn piece(&self, offset: usize) -> Option<&(usize, Node)> {
        let Self::Generated { pieces, .. } = self else { return None };
        // A piece is followed by a line break, and an error at its end is marked after that.
        pieces.iter().find(|(at, node)| (*at..=at + node.written().len() + 1).contains(&offset))
    }

    pub fn report(&self, diagnostics: Vec<Diagnostic>, report: &mut Report) {
        for diagnostic in diagnostics {
            let place = self.place(diagnostic.span, report);
            let finding = match self {
                _ if diagnostic.is_error() => report.error(place, diagnostic.message),
                // Nobody can act on a warning about text that they didn't write.
                Self::Generated { component, .. } if place == *component => continue,
                _ => report.warning(place, diagnostic.message),
            };
            if let Some(help) = diagnostic.help {
                finding.help(help);
            }
        }
    }
}

fn locate(node: &Node, bytes: Range<usize>, report: &Report) -> Place {
    let Kind::Scalar(value, style) = &node.kind else { return node.place };
    let visible_before = |offset: usize| {
        value[..value.floor_char_boundary(offset)].chars().filter(|c| !c.is_whitespace()).count()
    };
    let (first, end) = (visible_before(bytes.start), visible_before(bytes.end));
    let mut found = 0..0;
    for (index, character) in visible(report.source(node.place), *style).enumerate() {
        if index < first {
            found = character.end..character.end;
        } else if index == first {
            found = character;
        } else if index < end {
            found.end = character.end;
        } else {
            break;
        }
    }
    let offset = node.place.start as usize;
    Place::new(node.place.file, offset + found.start..offset + found.end)
}

/// The bytes of `source` that spell each visible character of its value.
fn visible(source: &str, style: Style) -> impl Iterator<Item = Range<usize>> {
    let quotes = usize::from(matches!(style, Style::SingleQuoted | Style::DoubleQuoted));
    let (mut at, end) = (quotes, source.len().saturating_sub(quotes));
    std::iter::from_fn(move || {
        loop {
            let rest = source.get(at..end)?;
            let (character, length) = match (rest.chars().next()?, style) {
                ('\'', Style::SingleQuoted) => ('\'', 2),
                ('\\', Style::DoubleQuoted) => escape(rest)?,
                (character, _) => (character, character.len_utf8()),
            };
            at += length;
            if !character.is_whitespace() {
                return Some(at - length..at);
            }
        }
    })
}

/// A character as visible as the one that the escape at the start of `text` stands for, and the
/// escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let digits = match text.chars().nth(1)? {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        't' | 'n' | 'v' | 'f' | 'r' | 'N' | '_' | 'L' | 'P' => return Some((' ', 2)),
        other => return Some((other, 1 + other.len_utf8())),
    };
    let code = u32::from_str_radix(text.get(2..2 + digits)?, 16).ok()?;
    // Of a surrogate pair, only the second half counts.
    let half = if code < 0xDC00 { ' ' } else { char::REPLACEMENT_CHARACTER };
    Some((char::from_u32(code).unwrap_or(half), 2 + digits))
}

/// Refuses a `--` comment that swallows the next line of the file, because YAML joined the two; and
/// quoted text that a YAML comment cuts short.
pub fn check_comments(node: &Node, report: &mut Report) {
    let text = node.written();
    let ends_at_hash = matches!(node.kind, Kind::Scalar(_, Style::Plain))
        && report.is_followed_by(node.place, '#');
    if !text.contains("--") && !ends_at_hash {
        return;
    }
    let mut quote = None;
    let mut comment_end = 0;
    for (at, character) in text.char_indices() {
        match character {
            _ if at < comment_end => {}
            '\'' | '"' | '`' if quote.is_none() => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            '-' if quote.is_none() && text[at..].starts_with("--") => {
                comment_end = text[at..].find('\n').map_or(text.len(), |length| at + length);
                let place = locate(node, at..comment_end, report);
                let begins_a_word = text[..at].chars().next_back().is_none_or(char::is_whitespace);
                if begins_a_word && report.source(place).contains('\n') {
                    report
                        .error(place, "YAML joins these lines, so this comment swallows the next")
                        .help("write the pattern as a `|` block, which keeps its line breaks");
                    return;
                }
            }
            _ => {}
        }
    }
    if ends_at_hash && quote.is_some() {
        report
            .error(
                locate(node, text.len()..text.len(), report),
                "YAML takes the `#` for the start of a comment",
            )
            .help("write the pattern as a `|` block, where `#` is plain text");
    }
}
