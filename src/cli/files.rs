//! Reads pattern files, and the files that they refer to, from disk.

use std::path::PathBuf;

use super::Failure;
use crate::catalog::{Catalog, Source, Sources};

/// The catalog of these files and folders, as one set. Errors are printed on standard error.
pub fn load(paths: &[PathBuf]) -> Result<Catalog, Failure> {
    Ok(Catalog::build(&read(paths)?).into_result()?)
}

/// The texts of these files and folders.
pub fn read(paths: &[PathBuf]) -> Result<Sources, Failure> {
    let mut sources = Sources::default();
    for path in paths {
        sources.files.push(Source::new(path.to_string_lossy(), std::fs::read_to_string(path)?));
    }
    Ok(sources)
}
