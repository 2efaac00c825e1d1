//! Patterns that have been parsed, but not yet fitted into the set.

use std::sync::Arc;

use ahash::AHashMap;

use super::locate::{Locator, check_comments};
use super::model::{Catalog, DefinedIn, Definition};
use super::report::{Place, Report};
use super::yaml::{Kind, Node};
use crate::event::Text;
use crate::language::{self, Pattern, Sink, Span};

pub struct Draft {
    /// Its `meaning` is not settled. It may be shared with the previous catalog.
    pub definition: Arc<Definition>,
    pub locator: Locator,
    /// Whether it is the previous catalog's, so that what was checked there still holds.
    pub is_reused: bool,
}

impl Draft {
    pub fn new(pattern: Pattern, text: Arc<str>, defined_in: DefinedIn, locator: Locator) -> Self {
        let verbatim = !defined_in.is_generated();
        let definition = Definition { pattern, text, meaning: 0, defined_in, verbatim };
        Self { definition: Arc::new(definition), locator, is_reused: false }
    }

    pub fn pattern(&self) -> &Pattern {
        &self.definition.pattern
    }

    pub fn pattern_mut(&mut self) -> &mut Pattern {
        let definition = Arc::make_mut(&mut self.definition);
        (definition.verbatim, self.is_reused) = (false, false);
        &mut definition.pattern
    }

    /// The stream of each variable, with where it is named.
    pub fn reads(&self) -> impl Iterator<Item = (&Text, Span)> {
        self.pattern().variables.iter().map(|variable| (&variable.stream, variable.stream_span))
    }

    /// The streams after `INTO`, with where they are named.
    pub fn writes(&self) -> impl Iterator<Item = (&Text, Span)> {
        self.pattern().sinks.iter().filter_map(|(sink, span)| match sink {
            Sink::Stream(name) => Some((name, *span)),
            _ => None,
        })
    }

    pub fn place(&self, span: Span, report: &Report) -> Place {
        self.locator.place(span, report)
    }
}

/// Parses patterns, except those whose text the previous catalog has.
pub struct Drafter<'a> {
    pub previous: &'a Catalog,
    known: AHashMap<&'a str, &'a Arc<Definition>>,
}

impl<'a> Drafter<'a> {
    pub fn new(previous: &'a Catalog) -> Self {
        let reusable = previous.patterns.iter().filter(|definition| definition.verbatim);
        let mut known = AHashMap::with_capacity(previous.patterns.len());
        known.extend(reusable.map(|definition| (&*definition.text, definition)));
        Self { previous, known }
    }

    pub fn draft(&self, node: &Node, defined_in: DefinedIn, report: &mut Report) -> Option<Draft> {
        let text = pattern_text(node, report)?;
        let locator = Locator::Scalar(node.clone());
        if let Some(&known) = self.known.get(&*text).filter(|known| known.defined_in == defined_in)
        {
            return Some(Draft { definition: known.clone(), locator, is_reused: true });
        }
        let parsed = language::parse(&text);
        locator.report(parsed.diagnostics, report);
        Some(Draft::new(parsed.pattern?, text, defined_in, locator))
    }
}

/// The text of a pattern, unless YAML made something else of it.
pub fn pattern_text(node: &Node, report: &mut Report) -> Option<Arc<str>> {
    let errors = report.errors();
    let Kind::Scalar(text, _) = &node.kind else {
        report
            .error(node.place, "a pattern is text, but YAML reads this as a list or a map")
            .help("write `|` and put the pattern on the lines below it, where `: ` is plain text");
        return None;
    };
    check_comments(node, report);
    (report.errors() == errors).then(|| text.clone())
}
