//! Streams, tables, patterns, flows and tests as one validated set.

mod admission;
mod cases;
mod dialect;
mod draft;
mod file;
mod flow;
mod link;
mod locate;
mod meaning;
mod model;
mod order;
mod parsed;
mod problem;
mod read;
mod report;
mod revive;
mod sigma;
mod sources;
mod streams;
mod tables;
#[cfg(test)]
mod tests;
mod time;
mod top_level;
mod traps;
mod upstream;
mod yaml;

pub use dialect::null_advice;
pub use flow::diagram;
pub use model::*;
pub use problem::{Problem, Problems};
pub use read::tidy;
pub use revive::Script;
pub use sources::{Source, Sources};
pub use time::{Readings, TimeReader, better_unit, compact_format, scaled};
pub use yaml::MAX_FILE_BYTES;

/// The outcome of checking a set.
#[derive(Debug)]
pub struct Checked {
    /// None if any problem is an error.
    pub catalog: Option<Catalog>,
    /// Errors and warnings, by file and place.
    pub problems: Vec<Problem>,
}

impl Checked {
    /// The catalog, or the errors. Warnings are dropped.
    pub fn into_result(self) -> Result<Catalog, Problems> {
        let errors = self.problems.into_iter().filter(|problem| problem.is_error);
        self.catalog.ok_or_else(|| Problems(errors.collect()))
    }
}

impl Catalog {
    /// Checks the sources as one set, and finds all their problems.
    pub fn build(sources: &Sources) -> Checked {
        Self::default().rebuild(sources)
    }

    /// As [`Catalog::build`], but a pattern of `self` that is unchanged is shared, not parsed again.
    /// The warnings about its text are then not repeated.
    pub fn rebuild(&self, sources: &Sources) -> Checked {
        self.check(sources, report::Report::default())
    }

    /// As [`Catalog::rebuild`], for a set that was accepted before, perhaps by an earlier release.
    pub fn reopen(&self, sources: &Sources) -> Checked {
        let mut report = report::Report::default();
        report.is_accepted = true;
        self.check(sources, report)
    }

    fn check<'a>(&self, sources: &'a Sources, mut report: report::Report<'a>) -> Checked {
        let mut contents = file::Contents::default();
        let drafter = draft::Drafter::new(self);
        for file in &sources.files {
            contents.add_file(file, sources, &drafter, &mut report);
        }
        let flows = contents.lower_flows(sources, &mut report);
        contents.lower_sigma(sources, &mut report);
        for pattern in &sources.patterns {
            contents.add_api_pattern(pattern, &drafter, &mut report);
        }
        if !report.is_accepted {
            admission::check(&contents.drafts, self, &mut report);
        }
        let (settings_format, linked) =
            (contents.settings_format, link::link(&mut contents, self, &mut report));
        let parsed = std::mem::take(&mut contents.parsed);
        let mut catalog = Catalog { flows, settings_format, parsed, ..linked };
        let complete = !contents.lost_a_file && !contents.lost_a_pattern;
        catalog.tests = cases::read(&contents.tests, &catalog, complete, &mut report);
        let catalog = (report.errors() == 0).then_some(catalog);
        Checked { catalog, problems: report.into_problems() }
    }

    /// The catalog of one pattern file.
    #[cfg(test)]
    pub fn from_yaml(text: &str) -> Result<Catalog, Problems> {
        Self::build(&Sources::of_file("patterns.yaml", text)).into_result()
    }
}
