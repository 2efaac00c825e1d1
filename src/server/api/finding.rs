//! A problem with a pattern's text, as the API reports it.

use serde::Serialize;

use crate::catalog::Problem;
use crate::language::{Diagnostic, Span};

/// An error or a warning about a proposed text.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    severity: &'static str,
    pub message: String,
    pub help: Option<String>,
    /// None when the place is in another pattern or a file.
    span: Option<Bytes>,
    line: Option<usize>,
    column: Option<usize>,
}

#[derive(Clone, Copy, Debug, Serialize)]
struct Bytes {
    start: usize,
    end: usize,
}

impl Finding {
    pub fn error(span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Diagnostic::error(span, message).help(help).into()
    }

    fn new(is_error: bool, message: String, help: Option<String>, span: Option<Bytes>) -> Self {
        let severity = if is_error { "error" } else { "warning" };
        Self { severity, message, help, span, line: None, column: None }
    }

    /// `name` is the proposed pattern. A problem in any other text gets no span.
    pub fn of_problem(problem: Problem, name: &str) -> Self {
        let Problem { is_error, message, help, file, line, span, .. } = problem;
        match file == name {
            true => {
                Self::new(is_error, message, help, Some(Bytes { start: span.start, end: span.end }))
            }
            false => Self::new(is_error, format!("in {file}, line {line}: {message}"), help, None),
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == "error"
    }

    /// Fills in the line and column, given the text that the span is in.
    pub fn locate(&mut self, text: &str) {
        let Some(before) = self.span.and_then(|span| text.get(..span.start)) else { return };
        self.line = Some(before.split('\n').count());
        self.column = before.rsplit('\n').next().map(|line| line.chars().count() + 1);
    }
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        let span =
            Bytes { start: diagnostic.span.start as usize, end: diagnostic.span.end as usize };
        Self::new(diagnostic.is_error(), diagnostic.message, diagnostic.help, Some(span))
    }
}
