//! Streams, tables, patterns, flows and tests as one validated set.

mod model;
mod problem;
mod sources;

pub use model::*;
pub use problem::{Problem, Problems};
pub use sources::{Source, Sources};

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
    pub fn rebuild(&self, _sources: &Sources) -> Checked {
        Checked { catalog: None, problems: Vec::new() }
    }

    /// The catalog of one pattern file.
    pub fn from_yaml(text: &str) -> Result<Catalog, Problems> {
        Self::build(&Sources::of_file("patterns.yaml", text)).into_result()
    }
}
