//! `sequela replay`: runs the patterns on files, or on a stretch of their topics, and prints the
//! matches. It has no wall clock, so the same input always gives the same output.

mod backtest;
mod inputs;
mod merge;
mod print;
mod readers;
mod report;
mod sort;

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use super::settings::Settings;
use super::{Failure, files, tables};
use crate::engine::{Limits, Pipeline};
use crate::event::Micros;
use crate::format::parse_time;
use crate::plan::{Plan, Rules, explain};
use backtest::Topics;
pub use inputs::{Input, wrong_usage};
pub use merge::Source;
use merge::{Merge, Partitions};
use print::Printer;
use readers::Readers;
pub use report::Report;
use sort::Sorted;

/// One thread runs the patterns, and more than three others can't be kept busy reading for it.
const DEFAULT_MOST_THREADS: usize = 4;

/// The steps between two chances to print, which bounds the matches held in memory.
const STEPS_A_SLICE: u64 = 50_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A pattern file, or a folder of them
    #[arg(value_name = "PATH", required_unless_present_any = ["config", "inputs"])]
    path: Option<PathBuf>,
    /// A stream's events: JSON, CSV, TSV or Avro, gzipped or not; - is standard input
    #[arg(long = "input", value_name = "STREAM=FILE", num_args = 1.., conflicts_with = "config")]
    inputs: Vec<String>,
    /// Print each match with its pattern, sink, key and time, once for each sink
    #[arg(long)]
    envelope: bool,
    /// Stop the clock here, and leave out events from this time on (RFC 3339 or epoch milliseconds)
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_negative_numbers = true)]
    until: Option<Micros>,
    /// Sort the events by time first, so that none is late
    #[arg(long)]
    sort: bool,
    /// Print each pattern's plan, with the rows that each operator gave, on standard error
    #[arg(long)]
    analyze: bool,
    /// Threads that read files; the output is the same [default: the cores, up to 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
    /// Read the topics that these settings reach, joining no group and writing nothing. With PATH, try those patterns
    #[arg(long, value_name = "FILE", requires_all = ["from", "to"], conflicts_with = "until")]
    config: Option<PathBuf>,
    /// With --config: the first event time to read
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "config")]
    from: Option<Micros>,
    /// With --config: the first event time not to read
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "config")]
    to: Option<Micros>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let (mut report, plan, mut pipeline, mut source) = match &arguments.config {
        Some(config) => from_topics(&arguments, &Settings::load(config)?)?,
        None => from_files(&arguments)?,
    };
    let mut printer = Printer::new(&plan, arguments.envelope);
    let outcome = play(&mut *source, &mut pipeline, &mut printer, &mut report);
    // Freeing the state, entry by entry, would only delay the exit.
    let pipeline = std::mem::ManuallyDrop::new(pipeline);
    match outcome {
        // Whoever reads the output, such as `head`, has seen enough.
        Err(failure) if is_closed_pipe(&failure) => return Ok(ExitCode::SUCCESS),
        outcome => outcome?,
    }
    if arguments.analyze {
        for pattern in 0..plan.patterns.len() {
            report.say(explain(&plan, pattern, Some(&pipeline.engine().observed(pattern))));
        }
    }
    report.summarize(pipeline.engine());
    Ok(ExitCode::SUCCESS)
}

/// Reads files in the order of time, leaving out the events from `until` on.
pub fn open_files(
    plan: &Arc<Plan>,
    inputs: &[Input],
    (until, sort): (Option<Micros>, bool),
    threads: usize,
    report: &mut Report,
) -> Result<Box<dyn Source>, Failure> {
    let readers = Readers::open(plan, inputs, threads, report)?;
    ordered(readers, plan, Micros::MIN..until.unwrap_or(Micros::MAX), sort, report)
}

type Replay = (Report, Arc<Plan>, Pipeline, Box<dyn Source>);

fn from_files(arguments: &Arguments) -> Result<Replay, Failure> {
    let mut given = arguments.inputs.clone();
    // `--input` takes every word after it, so a PATH that comes last is among them.
    let path =
        arguments.path.clone().or_else(|| given.pop_if(|it| !it.contains('=')).map(Into::into));
    let catalog = files::load(&[path.unwrap_or_else(|| wrong_usage("PATH is missing"))])?;
    let plan = Arc::new(Plan::new(&catalog, Rules::default()));
    let inputs = Input::parse_all(&given, &plan).unwrap_or_else(|cause| wrong_usage(&cause));
    let mut report = Report::new(plan.clone());
    let tables = tables::load(&catalog)?;
    tables::unloaded(&catalog).for_each(|warning| report.warn(warning));
    let mut pipeline = Pipeline::new(plan.clone(), tables, Limits::default());
    arguments.until.into_iter().for_each(|until| pipeline.stop_at(until));
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = arguments.threads.map_or(cores.min(DEFAULT_MOST_THREADS), usize::from);
    let order = (arguments.until, arguments.sort);
    let source = open_files(&plan, &inputs, order, threads, &mut report)?;
    Ok((report, plan, pipeline, source))
}

fn from_topics(arguments: &Arguments, settings: &Settings) -> Result<Replay, Failure> {
    let (from, to) = arguments.from.zip(arguments.to).unwrap_or_default();
    if from >= to {
        wrong_usage("--from must be before --to");
    }
    let path = arguments.path.as_ref().or(settings.patterns.as_ref());
    let path = path.ok_or("the settings name no `patterns`; give a PATH")?;
    let catalog = files::load(std::slice::from_ref(path))?;
    let plan = Arc::new(Plan::new(&catalog, Rules::default()));
    let mut report = Report::new(plan.clone());
    // What hasn't happened yet must not be taken for absent.
    let span = from..to.min(super::instance::now());
    let tables = tables::load(&catalog)?;
    let topics = Topics::open(settings, &catalog, &plan, &tables, &span, &mut report)?;
    let mut pipeline = Pipeline::new(plan.clone(), tables, settings.limits.of_engine());
    pipeline.engine_mut().set_starts(&|_| from - 1);
    pipeline.stop_at(span.end);
    let source = ordered(topics, &plan, span, arguments.sort, &mut report)?;
    Ok((report, plan, pipeline, source))
}

fn ordered(
    partitions: impl Partitions + 'static,
    plan: &Plan,
    span: Range<Micros>,
    sort: bool,
    report: &mut Report,
) -> Result<Box<dyn Source>, Failure> {
    Ok(match sort {
        true => Box::new(Sorted::new(partitions, plan, &span, sort::RUN_BYTES, report)?),
        false => Box::new(Merge::new(partitions, plan, span)),
    })
}

fn play(
    source: &mut dyn Source,
    pipeline: &mut Pipeline,
    printer: &mut Printer,
    report: &mut Report,
) -> Result<(), Failure> {
    while let Some(batch) = source.next(report)? {
        batch.give(pipeline);
        loop {
            let done = pipeline.advance_by(STEPS_A_SLICE);
            report.take_warnings(&mut pipeline.output);
            printer.print(&mut pipeline.output.matches, report)?;
            if done {
                break;
            }
        }
    }
    Ok(())
}

fn is_closed_pipe(failure: &Failure) -> bool {
    failure
        .downcast_ref()
        .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}
