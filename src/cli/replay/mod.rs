//! `sequela replay`: runs the patterns on files, or on a stretch of their topics, and prints the
//! matches. It has no wall clock, so the same input always gives the same output.

mod expand;
mod inputs;
mod lateness;
mod mismatches;
mod print;
mod report;

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use super::failure::Failure;
use super::instance::now;
use super::settings::{Settings, parse_size};
use super::{files, tables};
use crate::disk;
use crate::engine::{Budget, Input, Limits, Tables};
use crate::event::Micros;
use crate::format::parse_time;
use crate::kafka::{Cluster, registry};
use crate::offline::{
    InputFile, Lines, Merge, Observer, Partitions, RUN_BYTES, Readers, Setup, ShardPool, Sorted,
    Source, Topics,
};
use crate::plan::{CommonKeys, Plan, Rules, explain};
pub use inputs::{parse_inputs, wrong_usage};
use print::Printer;
pub use report::Report;

/// Where one thread must run the patterns, more than three others can't be kept busy reading for it.
const DEFAULT_MOST_THREADS: usize = 4;

#[derive(clap::Args)]
pub struct Arguments {
    /// A pattern file, or a folder of them
    #[arg(value_name = "PATH", required_unless_present_any = ["config", "inputs"])]
    path: Option<PathBuf>,
    /// A stream's events: a file, a folder or a glob of JSON, CSV, TSV, Avro or kcat -J, gzipped or not; - is standard input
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
    /// Threads that read files and run the patterns; the output is the same [default: the cores, up to 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
    /// The state to hold in memory; the rest goes to the temporary folder. With --config, the settings say
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "2GiB", conflicts_with = "config")]
    memory: u64,
    /// Read the topics that these settings reach, joining no group and writing nothing. With PATH, try those patterns
    #[arg(long, value_name = "FILE", requires_all = ["from", "to"], conflicts_with = "until")]
    config: Option<PathBuf>,
    /// With --config: the time of the first match. The patterns warm up on the history before it
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "config")]
    from: Option<Micros>,
    /// With --config: the first event time not to read
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "config")]
    to: Option<Micros>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let (mut report, plan, pool, mut source) = match &arguments.config {
        Some(config) => from_topics(&arguments, &Settings::load(config)?)?,
        None => from_files(&arguments)?,
    };
    // Freeing the state, entry by entry, would only delay the exit.
    let mut pool = std::mem::ManuallyDrop::new(pool);
    match pool.play(&mut *source, &mut Printer::new(report.bar()), &mut report) {
        // Whoever reads the output, such as `head`, has seen enough.
        Err(failure) if is_closed_pipe(&failure) => return Ok(ExitCode::SUCCESS),
        outcome => outcome?,
    }
    if arguments.analyze {
        for pattern in 0..plan.patterns.len() {
            report.say(explain(&plan, pattern, Some(&pool.engine().observed(pattern))));
        }
    }
    report.mismatched(pool.engine().audit(Input::Ended));
    report.summarize(|stream| pool.keyless(stream));
    Ok(ExitCode::SUCCESS)
}

/// Reads files in the order of time, leaving out the events from `until` on.
pub fn open_files(
    plan: &Arc<Plan>,
    inputs: &[InputFile],
    (until, sort): (Option<Micros>, bool),
    threads: usize,
    report: &mut Report,
) -> Result<Box<dyn Source>, Failure> {
    let readers = Readers::open(plan, inputs, threads, report)?;
    (1..threads).try_for_each(|_| readers.jobs().spawn_helper())?;
    ordered(readers, plan, up_to(until), sort, report)
}

fn up_to(until: Option<Micros>) -> Range<Micros> {
    Micros::MIN..until.unwrap_or(Micros::MAX)
}

type Replay = (Report, Arc<Plan>, ShardPool, Box<dyn Source>);

impl Arguments {
    fn setup(
        &self,
        plan: &Arc<Plan>,
        tables: Tables,
        (limits, budget): (Limits, Arc<Budget>),
        span: Range<Micros>,
    ) -> Setup {
        let (lines, keys) = (Lines::new(plan, self.envelope), CommonKeys::of(plan));
        budget.reserve(tables.bytes());
        Setup {
            plan: plan.clone(),
            tables,
            limits,
            budget,
            span,
            gaps: Default::default(),
            lines,
            keys,
        }
    }
}

fn from_files(arguments: &Arguments) -> Result<Replay, Failure> {
    let mut given = arguments.inputs.clone();
    // `--input` takes every word after it, so a PATH that comes last is among them.
    let path =
        arguments.path.clone().or_else(|| given.pop_if(|it| !it.contains('=')).map(Into::into));
    let catalog = files::load(&[path.unwrap_or_else(|| wrong_usage("PATH is missing"))])?;
    let plan = Arc::new(Plan::new(&catalog, Rules::default()));
    let inputs = parse_inputs(&given, &plan).unwrap_or_else(|cause| wrong_usage(&cause));
    let mut report = Report::new(plan.clone());
    let tables = tables::load(&catalog)?;
    tables::unloaded(&catalog).for_each(|warning| report.warn(warning));
    let budget = Budget::new(arguments.memory, disk::open(None, None).ok());
    let setup = arguments.setup(&plan, tables, (Limits::default(), budget), up_to(arguments.until));
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let threads = arguments.threads.map_or(cores.min(DEFAULT_MOST_THREADS), usize::from);
    let readers = Readers::open(&plan, &inputs, threads, &mut report)?;
    // Each shard chooses its own join orders, and their counts don't add up.
    let shards = if arguments.analyze { 1 } else { threads };
    let pool = ShardPool::start(setup, &readers.jobs(), threads, shards)?;
    let source = ordered(readers, &plan, up_to(arguments.until), arguments.sort, &mut report)?;
    Ok((report, plan, pool, source))
}

/// The times to backtest. What hasn't happened yet must not be taken for absent.
pub fn span_of(from: Micros, to: Micros) -> Range<Micros> {
    if from >= to {
        wrong_usage("--from must be before --to");
    }
    from..to.min(now())
}

fn from_topics(arguments: &Arguments, settings: &Settings) -> Result<Replay, Failure> {
    let (from, to) = arguments.from.zip(arguments.to).unwrap_or_default();
    let span = span_of(from, to);
    let path = arguments.path.as_ref().or(settings.patterns.as_ref());
    let path = path.ok_or("the settings name no `patterns`; give a PATH")?;
    let catalog = files::load(std::slice::from_ref(path))?;
    let plan = Arc::new(Plan::new(&catalog, Rules::default()));
    let mut report = Report::new(plan.clone());
    let tables = tables::load(&catalog)?;
    let schemas = registry::connect(settings.schema_registry.as_ref())?;
    let cluster = Cluster::new(&settings.kafka)?;
    let topics =
        Topics::open((&cluster, schemas), now, &catalog, &plan, &tables, &span, &mut report)?;
    let (read, gaps) = (topics.beginning..span.end, topics.gaps.clone());
    let setup =
        arguments.setup(&plan, tables, (settings.limits.of_engine(), settings.budget()), span);
    let pool = ShardPool::alone(Setup { gaps, ..setup });
    let source = ordered(topics, &plan, read, arguments.sort, &mut report)?;
    Ok((report, plan, pool, source))
}

fn ordered(
    partitions: impl Partitions + 'static,
    plan: &Plan,
    span: Range<Micros>,
    sort: bool,
    report: &mut Report,
) -> Result<Box<dyn Source>, Failure> {
    Ok(match sort {
        true => Box::new(Sorted::new(partitions, plan, &span, RUN_BYTES, report)?),
        false => Box::new(Merge::new(partitions, plan, span)),
    })
}

pub fn is_closed_pipe(failure: &Failure) -> bool {
    failure
        .downcast_ref()
        .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}
