//! `sequela check`: reports every error and warning of the pattern files.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use super::failure::Failure;
use super::files::{self, counted};
use super::sets::{self, Division};
use super::settings::Settings;
use crate::catalog::{Catalog, Sources};
use crate::engine::{Input, audit};
use crate::event::MismatchKind;
use crate::format::check_against_schemas;
use crate::kafka::{AdminLog, Cluster};
use crate::kafka::{check_topic_name, registry};
use crate::language::Sink;
use crate::plan::{Plan, Rules};
use crate::runtime::keyless_warning;

#[derive(clap::Args)]
pub struct Arguments {
    /// Pattern files, or folders of them
    #[arg(value_name = "PATH", required_unless_present = "config", conflicts_with = "config")]
    paths: Vec<PathBuf>,
    /// Check the service's settings and its patterns, also against the schemas that are known
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Refuse files that don't fit together, as the service does, even if each is self-contained
    #[arg(long)]
    one_set: bool,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let settings = arguments.config.as_deref().map(Settings::load).transpose()?;
    let sources = match &settings {
        Some(settings) => files::read(settings.patterns.as_slice())?,
        None => files::read_some(&arguments.paths)?,
    };
    let division = match arguments.one_set || settings.is_some() {
        true => Catalog::build(&sources).into(),
        false => sets::for_checking(&sources),
    };
    files::print_problems(&division.problems);
    let mut errors = division.problems.iter().filter(|problem| problem.is_error).count();
    let mut warnings = division.problems.len() - errors;
    let mut said = HashSet::new();
    for catalog in &division.sets {
        for error in beyond_the_text(catalog, settings.as_ref()) {
            if said.insert(error.clone()) {
                eprintln!("error: {error}\n");
                errors += 1;
            }
        }
        for warning in settings.iter().flat_map(|settings| refusing_sinks(catalog, settings)) {
            eprintln!("warning: {warning}\n");
            warnings += 1;
        }
        for warning in unknown_columns(catalog) {
            if said.insert(warning.clone()) {
                eprintln!("warning: {warning}\n");
                warnings += 1;
            }
        }
    }
    if let Some(clash) = division.clash.as_ref().filter(|_| errors == 0) {
        eprintln!(
            "warning: these files were checked apart, since one service could not run them together\n  \
             {}:{}: {}\n",
            clash.file, clash.line, clash.message
        );
        warnings += 1;
    }
    let warned =
        if warnings > 0 { format!(", {}", counted(warnings, "warning")) } else { String::new() };
    if errors > 0 || (arguments.deny_warnings && warnings > 0) {
        eprintln!("failed: {}{warned}", counted(errors, "error"));
        return Ok(ExitCode::FAILURE);
    }
    println!("ok: {}{warned}", summary(&sources, &division));
    Ok(ExitCode::SUCCESS)
}

/// The errors that only table files, schemas and the settings show.
fn beyond_the_text(catalog: &Catalog, settings: Option<&Settings>) -> Vec<String> {
    let unreadable = catalog.tables.values().filter_map(|table| super::tables::rows(table).err());
    let mut errors: Vec<_> = unreadable.map(|failure| failure.to_string()).collect();
    if let Some(settings) = settings {
        errors.extend(unfit_topics(catalog));
        match registry::connect(settings.schema_registry.as_ref()) {
            Ok(schemas) => errors.extend(check_against_schemas(catalog, &*schemas)),
            Err(error) => errors.push(error),
        }
    }
    errors
}

/// The sinks that would refuse every match. Kafka is asked only about those of patterns without a
/// key, and need not be there.
fn refusing_sinks(catalog: &Catalog, settings: &Settings) -> Vec<String> {
    let keyless = catalog.patterns.iter().map(|it| &it.pattern).filter(|it| !it.keys_its_records());
    let mut writers: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for pattern in keyless {
        for topic in pattern.sinks.iter().filter_map(|(sink, _)| catalog.topic_of(sink)) {
            writers.entry(topic).or_default().push(&pattern.name);
        }
    }
    let connect =
        || AdminLog::new(&Arc::new(Cluster::new(&settings.kafka)?), settings.topics, true);
    let Some(Ok(admin)) = (!writers.is_empty()).then(connect) else { return Vec::new() };
    let mut warnings = Vec::new();
    for (topic, patterns) in writers {
        match admin.is_compacted(topic) {
            Ok(true) => warnings.extend(patterns.iter().map(|name| keyless_warning(name, topic))),
            Err(error) if error.may_pass() => {
                eprintln!("note: the sinks' settings are not checked: {error}\n");
                break;
            }
            _ => {}
        }
    }
    warnings
}

/// The columns that patterns look up, and that no row of a listed table or a table file has.
fn unknown_columns(catalog: &Catalog) -> Vec<String> {
    let Some(tables) = super::tables::load(catalog).ok().filter(|_| !catalog.tables.is_empty())
    else {
        return Vec::new();
    };
    let plan = Plan::new(catalog, Rules::default());
    let found = audit(&plan, &tables, Input::Ended).into_iter();
    let unknown = found.filter(|it| it.kind == MismatchKind::UnknownColumn);
    unknown
        .map(|it| format!("pattern `{}`: {}", plan.patterns[it.pattern].name(), it.message))
        .collect()
}

/// A name such as `plant/turbines` is fine for files and tests, but Kafka has no such topic.
fn unfit_topics(catalog: &Catalog) -> impl Iterator<Item = String> {
    let sinks = catalog.patterns.iter().flat_map(|definition| &definition.pattern.sinks);
    let named = sinks
        .filter_map(|(sink, _)| if let Sink::Topic(topic) = sink { Some(topic) } else { None });
    let topics = catalog.streams.values().filter_map(|stream| stream.topic.as_ref()).chain(named);
    topics.filter_map(|topic| {
        let why = check_topic_name(topic).err()?;
        Some(format!("the topic `{topic}` {why}; declare the stream with a `topic` of its own"))
    })
}

fn summary(sources: &Sources, division: &Division) -> String {
    // The patterns of shared files are in several sets.
    let patterns = division.sets.iter().flat_map(|set| &set.patterns);
    let distinct: HashSet<&Arc<str>> = patterns.map(|definition| &definition.text).collect();
    let count =
        if let [only] = division.sets.as_slice() { only.patterns.len() } else { distinct.len() };
    format!("{} in {}", counted(count, "pattern"), counted(sources.files.len(), "file"))
}
