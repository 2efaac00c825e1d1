//! Tells one application that is split over files from a collection of unrelated files, for
//! `check` and `test`. The service knows only the former.
//!
//! A file is *self-contained* if it has tests and passes `check` alone. The other files are
//! *shared*: they may hold the streams, tables and patterns of the whole application.

use crate::catalog::{Catalog, Checked, Problem, Source, Sources};

/// The sets that the files make.
pub struct Division {
    /// Each test is in exactly one. Empty if any problem is an error.
    pub sets: Vec<Catalog>,
    pub problems: Vec<Problem>,
    /// Why the files are not one set, if they aren't.
    pub clash: Option<Problem>,
}

impl From<Checked> for Division {
    fn from(Checked { catalog, problems }: Checked) -> Self {
        Self { sets: catalog.into_iter().collect(), problems, clash: None }
    }
}

/// One set, if the files make one. Otherwise each self-contained file is a set apart.
pub fn for_checking(sources: &Sources) -> Division {
    let whole = Catalog::build(sources);
    if whole.catalog.is_some() || sources.files.len() < 2 {
        return whole.into();
    }
    Parts::of(sources).divide(whole)
}

/// As [`for_checking`], but in a sound set too, a self-contained file's tests don't see the other
/// self-contained files, unless it takes streams from them.
pub fn for_testing(sources: &Sources) -> Division {
    let whole = Catalog::build(sources);
    if sources.files.len() < 2 {
        return whole.into();
    }
    let parts = Parts::of(sources);
    let Some(mut catalog) = whole.catalog else { return parts.divide(whole) };
    let mut sets = Vec::new();
    for (file, alone) in &parts.self_contained {
        let Some(set) = parts.among_shared(file, alone) else { continue };
        let is_complete = set.streams.iter().all(|(name, stream)| {
            let is_read = || {
                set.patterns.iter().flat_map(|d| &d.pattern.variables).any(|v| v.stream == *name)
            };
            catalog.streams.get(name) == Some(stream) || !is_read()
        });
        if is_complete {
            catalog.tests.retain(|test| test.file != file.name);
            sets.push(set);
        }
    }
    sets.push(catalog);
    Division { sets, problems: whole.problems, clash: None }
}

struct Parts<'a> {
    self_contained: Vec<(&'a Source, Checked)>,
    shared: Sources,
}

impl<'a> Parts<'a> {
    fn of(sources: &'a Sources) -> Self {
        let empty = || Sources { files: Vec::new(), patterns: Vec::new(), ..sources.clone() };
        let mut parts = Self { self_contained: Vec::new(), shared: empty() };
        for file in &sources.files {
            let alone = file
                .has_tests()
                .then(|| Catalog::build(&Sources { files: vec![file.clone()], ..empty() }));
            match alone.filter(|alone| alone.catalog.is_some()) {
                Some(alone) => parts.self_contained.push((file, alone)),
                None => parts.shared.files.push(file.clone()),
            }
        }
        parts
    }

    /// The set of `file` and the shared files, if they make one, with the tests of `file` only.
    fn among_shared(&self, file: &Source, alone: &Checked) -> Option<Catalog> {
        if self.shared.files.is_empty() {
            return alone.catalog.clone();
        }
        let mut sources = self.shared.clone();
        sources.files.push(file.clone());
        let mut set = Catalog::build(&sources).catalog?;
        set.tests.retain(|test| test.file == file.name);
        Some(set)
    }

    /// Divides files that have errors as a whole.
    fn divide(self, whole: Checked) -> Division {
        let errors = |checked: &Checked| checked.problems.iter().filter(|p| p.is_error).count();
        if self.self_contained.is_empty() {
            return whole.into();
        }
        let shared = Catalog::build(&self.shared);
        // Then the shared files need the others, and have errors of their own.
        if errors(&shared) >= errors(&whole) {
            return whole.into();
        }
        let mut division = Division::from(shared);
        division.clash = whole.problems.into_iter().find(|problem| problem.is_error);
        for (file, alone) in &self.self_contained {
            division.problems.extend(alone.problems.iter().cloned());
            if !division.sets.is_empty() {
                division
                    .sets
                    .extend(self.among_shared(file, alone).or_else(|| alone.catalog.clone()));
            }
        }
        division
    }
}
