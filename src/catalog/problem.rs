//! Errors and warnings, each at its line and column.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// An error or a warning. `Display` shows the line with the place marked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// False for a warning.
    pub is_error: bool,
    /// It warns that a Sigma rule is left out, which must be said wherever the set runs.
    pub is_skip: bool,
    pub message: String,
    /// A way out.
    pub help: Option<String>,
    /// The file's path, or the name of a pattern given through the API.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    /// The marked bytes of the file, or of the API pattern's text.
    pub span: Range<usize>,
    pub(super) excerpt: Excerpt,
}

/// The line of a problem, or of a very long line the part around the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Excerpt {
    text: String,
    marked: Range<usize>,
    begins_line: bool,
}

impl Excerpt {
    pub fn new(file: &str, span: Range<usize>) -> Self {
        const REACH: usize = 400;
        const BREAKS: [char; 2] = ['\n', '\r'];
        let before = &file[file.floor_char_boundary(span.start.saturating_sub(REACH))..span.start];
        let after = &file[span.start..file.floor_char_boundary(span.start + REACH)];
        let begins_line = before.len() == span.start || before.contains(BREAKS);
        let before =
            before.rsplit(BREAKS).next().unwrap_or_default().trim_start_matches('\u{feff}');
        let after = after.split(BREAKS).next().unwrap_or_default();
        let marked = before.len()..before.len() + span.len().min(after.trim_end().len());
        Self { text: format!("{before}{after}"), marked, begins_line }
    }
}

impl Problem {
    /// As `Display`, with a terminal's colours if asked.
    pub fn render(&self, colours: bool) -> String {
        let Excerpt { text, marked, begins_line } = &self.excerpt;
        let level = if self.is_error { Level::ERROR } else { Level::WARNING };
        let mark = AnnotationKind::Primary.span(marked.clone());
        let snippet = Snippet::source(text).line_start(self.line).annotation(mark);
        let mut group = Group::with_title(level.primary_title(&self.message));
        group = if *begins_line && !text.is_empty() {
            group.element(snippet.path(&self.file))
        } else {
            let place = Origin::path(&self.file).line(self.line).char_column(self.column);
            group.element(place).element(snippet)
        };
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help));
        }
        let renderer = if colours { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// Why a set was refused: its errors.
#[derive(Clone, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<_> = self.0.iter().map(Problem::to_string).collect();
        f.write_str(&shown.join("\n\n"))
    }
}

impl fmt::Debug for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}\n")
    }
}

impl std::error::Error for Problems {}
