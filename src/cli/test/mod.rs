//! `sequela test`: runs the tests of pattern files, through the decoder and engine of the service.

mod compare;
mod junit;
mod play;
mod verdict;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::failure::Failure;
use super::files::{self, counted};
use super::sets;
use crate::catalog::{Catalog, Test};
use crate::plan::{Plan, Rules};
use verdict::Verdict;

#[derive(clap::Args)]
pub struct Arguments {
    /// Pattern files, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Run only the tests whose names contain this text, in any letter case
    #[arg(long, visible_alias = "name", value_name = "TEXT")]
    filter: Option<String>,
    /// In every test, ignore the fields that an expected record doesn't list
    #[arg(long)]
    listed_fields: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Run every test against all the files together, as the service would load them
    #[arg(long)]
    one_set: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let sources = files::read_some(&arguments.paths)?;
    let mut division = match arguments.one_set {
        true => Catalog::build(&sources).into(),
        false => sets::for_testing(&sources),
    };
    division.problems.retain(|problem| problem.is_error);
    if !division.problems.is_empty() {
        files::print_problems(&division.problems);
        let verdicts = division.problems.iter().map(|problem| Verdict {
            file: problem.file.clone(),
            line: problem.line,
            name: format!("line {} is accepted", problem.line),
            took: Duration::ZERO,
            failures: vec![problem.to_string()],
            notes: Vec::new(),
        });
        write_junit(&arguments, &verdicts.collect::<Vec<_>>())?;
        let errors = counted(division.problems.len(), "error");
        return Err(format!("no test was run, since the files have {errors}").into());
    }

    let filter = arguments.filter.as_deref().unwrap_or_default().to_lowercase();
    let mut verdicts = Vec::new();
    for catalog in &division.sets {
        let tests: Vec<_> = catalog
            .tests
            .iter()
            .filter(|test| test.name.to_lowercase().contains(&filter))
            .collect();
        if !tests.is_empty() {
            let plan = Arc::new(Plan::new(catalog, Rules::default()));
            verdicts.extend(tests.into_iter().map(|test| judge(test, catalog, &plan, &arguments)));
        }
    }
    verdicts.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    write_junit(&arguments, &verdicts)?;
    if verdicts.is_empty() {
        return Err(match &arguments.filter {
            Some(filter) => format!("no test has `{filter}` in its name").into(),
            None => "these files have no `tests`".into(),
        });
    }
    let left_out = division.sets.iter().map(|set| set.tests.len()).sum::<usize>() - verdicts.len();
    // The exit status tells the result even if nobody reads to the end.
    _ = print(&verdicts, left_out, &mut std::io::stdout().lock());
    Ok(if verdicts.iter().all(Verdict::passed) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn judge(test: &Test, catalog: &Catalog, plan: &Arc<Plan>, arguments: &Arguments) -> Verdict {
    let began = Instant::now();
    let listed_only = test.listed_fields_only || arguments.listed_fields;
    let (mut failures, mut notes) = (Vec::new(), Vec::new());
    match play::play(test, catalog, plan) {
        Ok(played) => {
            for ((sink, expected), actual) in test.expect.iter().zip(&played.records) {
                failures.extend(compare::difference(sink, expected, actual, listed_only));
            }
            notes = played.warnings;
            if !failures.is_empty() {
                notes.extend(played.hints);
            }
        }
        Err(failure) => failures.push(failure.to_string()),
    }
    let (file, name) = (test.file.clone(), test.name.clone());
    Verdict { file, line: test.line, name, took: began.elapsed(), failures, notes }
}

fn print(verdicts: &[Verdict], left_out: usize, out: &mut impl Write) -> std::io::Result<()> {
    for of_file in verdicts.chunk_by(|a, b| a.file == b.file) {
        writeln!(out, "{}", of_file[0].file)?;
        for verdict @ Verdict { file, line, name, .. } in of_file {
            match verdict.passed() {
                true => writeln!(out, "  ok    {name}")?,
                false => writeln!(out, "  FAIL  {name} ({file}:{line})")?,
            }
            for detail in verdict.details() {
                detail.lines().try_for_each(|line| writeln!(out, "        {line}"))?;
            }
        }
    }
    let passed = verdicts.iter().filter(|verdict| verdict.passed()).count();
    let filtered = if left_out > 0 { format!(", {left_out} filtered out") } else { String::new() };
    writeln!(out, "\n{passed} passed, {} failed{filtered}", verdicts.len() - passed)
}

fn write_junit(arguments: &Arguments, verdicts: &[Verdict]) -> Result<(), Failure> {
    let Some(path) = &arguments.junit else { return Ok(()) };
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder
        .and_then(|()| std::fs::write(path, junit::report(verdicts)))
        .map_err(|error| format!("can't write {}: {error}", path.display()).into())
}
