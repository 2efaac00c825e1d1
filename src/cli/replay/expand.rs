//! The files that a folder or a glob stands for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

/// Pattern files, notes and checksums, which often lie beside events.
const NOT_EVENTS: [&str; 6] = ["yaml", "yml", "md", "crc", "avsc", "proto"];

/// By name. Anything that is neither a folder nor a glob is one file, whether or not it exists.
pub fn expand(word: &str) -> Result<Vec<PathBuf>, String> {
    let path = Path::new(word);
    let found = match path.exists() {
        true if path.is_dir() => vec![path.to_owned()],
        false if word.contains(['*', '?', '[']) => matching(word)?,
        _ => return Ok(vec![path.to_owned()]),
    };
    let mut files = BTreeSet::new();
    for path in found {
        if !path.is_dir() {
            files.insert(path);
            continue;
        }
        let below = matching(&format!("{}/**/*", Pattern::escape(&path.to_string_lossy())))?;
        files.extend(below.into_iter().filter(|file| holds_events(file, &path)));
    }
    // Links may lead to a file twice.
    let mut seen = BTreeSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    match files.is_empty() {
        true if path.is_dir() => Err(format!("the folder {word} holds no files of events")),
        true => Err(format!("no file matches {word}")),
        false => Ok(files.into_iter().collect()),
    }
}

fn matching(pattern: &str) -> Result<Vec<PathBuf>, String> {
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let paths = glob::glob_with(pattern, options).map_err(|error| format!("{pattern}: {error}"))?;
    paths.collect::<Result<_, _>>().map_err(|error| error.to_string())
}

/// Spark and Hadoop begin the names of their own files and folders with `_`.
fn holds_events(file: &Path, folder: &Path) -> bool {
    let depth = folder.components().filter(|it| it.as_os_str() != ".").count();
    let mut names = file.iter().filter(|it| *it != ".").skip(depth).map(|it| it.to_string_lossy());
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    file.is_file()
        && !names.any(|name| name.starts_with('_') || name.starts_with("README"))
        && !NOT_EVENTS.iter().any(|known| extension == *known)
}
