//! Reads pattern files, and the files that they refer to, from disk.

use std::collections::{HashMap, HashSet};
use std::io::{ErrorKind, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::failure::Failure;
use crate::catalog::{Catalog, Checked, MAX_FILE_BYTES, Problem, Source, Sources, tidy};

/// The catalog of these files and folders, as one set. Errors are printed on standard error.
pub fn load(paths: &[PathBuf]) -> Result<Catalog, Failure> {
    reported(Catalog::build(&read_some(paths)?))
}

/// The catalog of an application's files, which it may be running already. Errors are printed on
/// standard error.
pub fn reopen(sources: &Sources) -> Result<Catalog, Failure> {
    reported(Catalog::default().reopen(sources))
}

/// Prints the errors on standard error.
pub fn reported(checked: Checked) -> Result<Catalog, Failure> {
    let skipped = checked.problems.iter().filter(|problem| problem.is_skip);
    print_problems(&skipped.cloned().collect::<Vec<_>>());
    checked.into_result().map_err(|errors| {
        print_problems(&errors.0);
        format!("the patterns have {}", counted(errors.0.len(), "error")).into()
    })
}

/// As [`read`], but finding no pattern file is an error.
pub fn read_some(paths: &[PathBuf]) -> Result<Sources, Failure> {
    let sources = read(paths)?;
    if sources.files.is_empty() {
        let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        return Err(format!("no pattern files (*.yaml, *.yml) in {}", names.join(", ")).into());
    }
    Ok(sources)
}

/// The texts of these files, of the pattern files in and below these folders, and of all that they
/// refer to.
pub fn read(paths: &[PathBuf]) -> Result<Sources, Failure> {
    let mut walk = Walk::default();
    for path in paths {
        walk.visit(path, true)?;
    }
    let read = walk.files.iter().map(|(path, named)| (tidy(path), *named, read_file(path)));
    let found: Vec<_> = read.collect();
    let mut sources = read_sigma(&found)?;
    let has_sigma = !sources.referenced.is_empty();
    for (name, named_by_user, source) in found {
        if sources.referenced.contains_key(&name) || sources.unreadable.contains_key(&name) {
            continue;
        }
        // Only some of the rules in the folder may be in use.
        let is_other = |it: &Source| (has_sigma && it.looks_like_sigma()) || it.is_settings();
        sources.files.extend(Some(source?).filter(|it| named_by_user || !is_other(it)));
    }
    let mut wanted: Vec<_> = sources.files.iter().flat_map(Source::references).collect();
    while let Some(name) = wanted.pop() {
        // The catalog reports a missing file, at the line that names it.
        if !sources.referenced.contains_key(&name) && Path::new(&name).is_file() {
            let source = read_file(Path::new(&name))?;
            wanted.extend(source.references());
            sources.referenced.insert(name, source.text);
        }
    }
    Ok(sources)
}

/// A file's name, whether the user named it, and its text.
type Found = (String, bool, Result<Source, Failure>);

/// The Sigma files that those refer to. The two kinds may share a folder.
fn read_sigma(found: &[Found]) -> Result<Sources, Failure> {
    let known: HashMap<_, _> =
        found.iter().filter_map(|(name, _, source)| Some((name, source.as_ref().ok()?))).collect();
    let others = known.values().filter(|source| !source.looks_like_sigma());
    let referring = others.map(|source| (&source.name, source.sigma_references()));
    let referring: HashMap<_, _> = referring.filter(|(_, paths)| !paths.is_empty()).collect();
    let is_own = |it: &Source| {
        referring.contains_key(&it.name) || it.looks_like_patterns() || it.is_settings()
    };
    let mut sources = Sources::default();
    for path in referring.values().flatten() {
        let (path, mut walk) =
            (Path::new(if path.is_empty() { "." } else { path }), Walk::default());
        // The catalog reports a missing one, at the line that names it.
        if path.exists() {
            walk.visit(path, true)?;
        }
        for (path, _) in walk.files {
            let name = tidy(&path);
            match known.get(&name).map_or_else(|| read_file(&path), |it| Ok((*it).clone())) {
                Ok(source) if !source.looks_like_sigma() && is_own(&source) => {}
                Ok(source) => _ = sources.referenced.insert(name, source.text),
                Err(cause) => _ = sources.unreadable.insert(name, cause.to_string()),
            }
        }
    }
    Ok(sources)
}

#[derive(Default)]
struct Walk {
    /// Each with whether the user named it.
    files: Vec<(PathBuf, bool)>,
    /// Links may lead to a file twice, or in a circle.
    seen: HashSet<PathBuf>,
}

impl Walk {
    fn visit(&mut self, path: &Path, named_by_user: bool) -> Result<(), Failure> {
        if !self.seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.into())) {
            return Ok(());
        }
        if !path.is_dir() {
            self.files.push((path.into(), named_by_user));
            return Ok(());
        }
        let entries =
            fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = entries.map_err(|error| unreadable(path, &error))?;
        entries.sort();
        for entry in entries {
            // Hidden entries include the `..data` of a Kubernetes volume, which its files link to.
            let name = entry.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let is_yaml = name.ends_with(".yaml") || name.ends_with(".yml");
            if !name.starts_with('.') && name != "lost+found" && (is_yaml || entry.is_dir()) {
                self.visit(&entry, false)?;
            }
        }
        Ok(())
    }
}

fn read_file(path: &Path) -> Result<Source, Failure> {
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, &error))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(
            format!("{} is larger than {} MiB", path.display(), MAX_FILE_BYTES >> 20).into()
        );
    }
    let text = decode_text(&bytes).map_err(|reason| format!("{}: {reason}", path.display()))?;
    Ok(Source::new(tidy(path), text))
}

fn unreadable(path: &Path, error: &io::Error) -> Failure {
    match error.kind() {
        ErrorKind::NotFound => format!("there is no file or folder {}", path.display()).into(),
        _ => format!("can't read {}: {error}", path.display()).into(),
    }
}

/// The text of a file in UTF-8 or UTF-16, with or without a byte-order mark.
pub fn decode_text(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>, String> {
    let (encoding, mark) = encoding_rs::Encoding::for_bom(bytes).unwrap_or(match bytes {
        [1..=255, 0, ..] => (encoding_rs::UTF_16LE, 0),
        [0, 1..=255, ..] => (encoding_rs::UTF_16BE, 0),
        _ => (encoding_rs::UTF_8, 0),
    });
    let (text, had_errors) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if had_errors {
        let sound = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let line = 1 + sound.matches('\n').count();
        return Err(format!(
            "line {line} is not valid {}; save the file as UTF-8",
            encoding.name()
        ));
    }
    Ok(text)
}

/// Prints errors and warnings on standard error, in colour on a terminal.
pub fn print_problems(problems: &[Problem]) {
    let colours = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let mut out = io::BufWriter::new(io::stderr().lock());
    // Nothing can be done if standard error is closed.
    _ = problems.iter().try_for_each(|problem| writeln!(out, "{}\n", problem.render(colours)));
}

/// `1 error`, `2 errors`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
