//! Collects errors and warnings by byte offset, and finds their lines only at the end.

use std::ops::Range;

use super::problem::Problem;
use crate::language::nearest;

/// Warnings past this many in one file are only counted.
const MAX_WARNINGS: usize = 100;
/// Suggestions compare names one by one, so they stop at this many names, or findings.
const MAX_SUGGESTED: usize = 1_000;

/// Bytes of one of a report's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

impl Place {
    pub fn new(file: u32, bytes: Range<usize>) -> Self {
        Self { file, start: bytes.start as u32, end: bytes.end as u32 }
    }
}

#[derive(Debug, Default)]
pub struct Finding {
    place: Place,
    is_error: bool,
    is_skip: bool,
    message: String,
    help: Option<String>,
    earlier: Option<Place>,
}

impl Finding {
    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    /// Names the place that this one clashes with.
    pub fn clashes_with(&mut self, earlier: Place) -> &mut Self {
        self.earlier = Some(earlier);
        self
    }
}

struct File<'a> {
    name: &'a str,
    text: &'a str,
    warnings: usize,
}

#[derive(Default)]
pub struct Report<'a> {
    /// Whether the set was accepted before, so that what only later releases refuse is let pass.
    pub is_accepted: bool,
    files: Vec<File<'a>>,
    findings: Vec<Finding>,
    errors: usize,
    /// Stands in for the warnings that are only counted.
    discarded: Finding,
}

impl<'a> Report<'a> {
    pub fn add_file(&mut self, name: &'a str, text: &'a str) -> u32 {
        self.files.push(File { name, text, warnings: 0 });
        self.files.len() as u32 - 1
    }

    pub fn file_name(&self, file: u32) -> &'a str {
        self.files[file as usize].name
    }

    /// The text at `place`, as it stands in the file.
    pub fn source(&self, place: Place) -> &'a str {
        let text = self.files[place.file as usize].text;
        text.get(place.start as usize..place.end as usize).unwrap_or_default()
    }

    pub fn is_followed_by(&self, place: Place, character: char) -> bool {
        let rest = self.files[place.file as usize].text.get(place.end as usize..);
        rest.is_some_and(|rest| rest.trim_start().starts_with(character))
    }

    pub fn errors(&self) -> usize {
        self.errors
    }

    pub fn error(&mut self, place: Place, message: impl Into<String>) -> &mut Finding {
        self.errors += 1;
        let message = message.into();
        self.findings.push_mut(Finding { place, is_error: true, message, ..Finding::default() })
    }

    pub fn warning(&mut self, place: Place, message: impl Into<String>) -> &mut Finding {
        let warnings = &mut self.files[place.file as usize].warnings;
        *warnings += 1;
        if *warnings > MAX_WARNINGS + 1 {
            return &mut self.discarded;
        }
        if *warnings > MAX_WARNINGS {
            let message =
                format!("more than {MAX_WARNINGS} warnings in this file; the rest are not shown");
            self.findings.push(Finding { place, message, ..Finding::default() });
            return &mut self.discarded;
        }
        self.findings.push_mut(Finding { place, message: message.into(), ..Finding::default() })
    }

    /// Warns that `what`, such as a Sigma rule, is left out of the set.
    pub fn skip(&mut self, place: Place, what: &str, cause: &str) -> &mut Finding {
        let message = format!("{what} is skipped: {cause}");
        self.findings.push_mut(Finding { place, is_skip: true, message, ..Finding::default() })
    }

    /// Runs `read`. If it has errors, `what` is skipped for them, and the set stays sound.
    pub fn skipping<T>(&mut self, what: &str, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let (errors, findings) = (self.errors, self.findings.len());
        let result = read(self);
        for Finding { place, message, help, .. } in self.findings.split_off(findings) {
            self.skip(place, what, &message).help = help;
        }
        (std::mem::replace(&mut self.errors, errors) == errors).then_some(result)
    }

    /// The help for a name that isn't among `known`: the nearest one, or else a few of them.
    pub fn suggest<'k>(&self, written: &str, known: impl IntoIterator<Item = &'k str>) -> String {
        const LISTED: usize = 16;
        let compared = if self.findings.len() < MAX_SUGGESTED { MAX_SUGGESTED } else { LISTED + 1 };
        let known: Vec<_> = known.into_iter().take(compared).collect();
        if let Some(near) = nearest(written, known.iter().copied()) {
            return format!("did you mean `{near}`?");
        }
        let listed: Vec<_> = known.iter().take(LISTED).map(|name| format!("`{name}`")).collect();
        match known.len() {
            0 => "there are none here".into(),
            1..=LISTED => format!("choose from {}", listed.join(", ")),
            _ => format!("choose from {}, ...", listed.join(", ")),
        }
    }

    /// The line and column of each place, in one pass over each file.
    pub fn positions(&self, places: &[Place]) -> Vec<(usize, usize)> {
        let mut order: Vec<_> = (0..places.len()).collect();
        order.sort_by_key(|&index| places[index]);
        let mut positions = vec![(1, 1); places.len()];
        let (mut file, mut offset, mut line, mut column) = (0, 0, 1, 1);
        for index in order {
            let place = places[index];
            if place.file != file {
                (file, offset, line, column) = (place.file, 0, 1, 1);
            }
            let text = self.files[file as usize].text;
            let target = text.floor_char_boundary(place.start as usize);
            for (at, character) in text[offset..target].char_indices() {
                match character {
                    '\r' if text[offset + at..].starts_with("\r\n") => {}
                    '\n' | '\r' => (line, column) = (line + 1, 1),
                    '\u{feff}' => {}
                    _ => column += 1,
                }
            }
            offset = target;
            positions[index] = (line, column);
        }
        positions
    }

    pub fn into_problems(mut self) -> Vec<Problem> {
        let mut findings = std::mem::take(&mut self.findings);
        findings.sort_by(|a, b| (a.place, &a.message).cmp(&(b.place, &b.message)));
        // Aliases and composites bring the same text up many times.
        findings.dedup_by(|a, b| (a.place, &a.message) == (b.place, &b.message));
        let places: Vec<_> = findings
            .iter()
            .flat_map(|finding| [finding.place, finding.earlier.unwrap_or(finding.place)])
            .collect();
        let positions = self.positions(&places);
        let problem = |(finding, positions): (Finding, &[(usize, usize)])| {
            let Finding { place, is_error, is_skip, mut message, help, earlier } = finding;
            if let Some(earlier) = earlier {
                message += &format!(" (see {}:{})", self.file_name(earlier.file), positions[1].0);
            }
            let File { name, text, .. } = self.files[place.file as usize];
            let start = text.floor_char_boundary(place.start as usize);
            let span = start..text.floor_char_boundary(place.end as usize).max(start);
            let (line, column) = positions[0];
            let excerpt = super::problem::Excerpt::new(text, span.clone());
            Problem {
                is_error,
                is_skip,
                message,
                help,
                file: name.into(),
                line,
                column,
                span,
                excerpt,
            }
        };
        findings.into_iter().zip(positions.chunks(2)).map(problem).collect()
    }
}
