//! `sequela why`: says what became of each event, and which attempts came closest to a match.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::failure::Failure;
use super::replay::{Report, open_files, parse_inputs, wrong_usage};
use super::{files, tables};
use crate::event::Micros;
use crate::format::parse_time;
use crate::offline::Observer;
use crate::why::{Question, Why};

/// Running the pattern is the slower part, so one more thread reads all that it can take.
const READING_THREADS: usize = 2;

#[derive(clap::Args)]
pub struct Arguments {
    /// A pattern file, or a folder of them
    #[arg(value_name = "PATH", required_unless_present = "inputs")]
    path: Option<PathBuf>,
    /// The pattern to ask about; it may be left out if there is only one
    #[arg(long, value_name = "NAME")]
    pattern: Option<String>,
    /// Look at this PARTITION BY key alone; separate the parts of one with commas
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    key: Option<String>,
    /// A stream's events, as for replay; - is standard input
    #[arg(long = "input", value_name = "STREAM=FILE", num_args = 1..)]
    inputs: Vec<String>,
    /// Stop the clock here, and leave out events from this time on (RFC 3339 or epoch milliseconds)
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_negative_numbers = true)]
    until: Option<Micros>,
    /// Sort the events by time first, so that none is late
    #[arg(long)]
    sort: bool,
    /// How many attempts to show
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(0..=100))]
    attempts: u16,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let Arguments { path, pattern, key, inputs: mut words, until, sort, attempts, format } =
        arguments;
    // `--input` takes every word after it, so a PATH that comes last is among them.
    let path = path.or_else(|| words.pop_if(|word| !word.contains('=')).map(Into::into));
    let catalog = files::load(&[path.unwrap_or_else(|| wrong_usage("PATH is missing"))])?;
    let pattern = pattern.unwrap_or_else(|| match &catalog.patterns[..] {
        [only] => only.pattern.name.to_string(),
        _ => wrong_usage("name the pattern to ask about with --pattern"),
    });
    let question =
        Question { pattern, key, until, attempts: attempts.into(), ..Question::default() };
    let mut why = Why::new(&catalog, question, tables::load(&catalog)?)?;
    let plan = why.plan().clone();
    let mut inputs = parse_inputs(&words, &plan).unwrap_or_else(|cause| wrong_usage(&cause));
    inputs.retain(|input| plan.streams[input.stream.index()].read);

    let mut progress = Report::new(plan.clone());
    tables::unloaded(&catalog).for_each(|warning| progress.warn(warning));
    let mut source = open_files(&plan, &inputs, (until, sort), READING_THREADS, &mut progress)?;
    while let Some(mut batch) = source.next(&mut progress)? {
        batch.take_events().for_each(|(event, timeliness)| why.push_judged(event, timeliness));
        for (stream, watermark) in batch.watermarks {
            why.advance(stream, watermark.unwrap_or(Micros::MAX));
        }
    }
    for (stream, (count, first)) in &progress.unreadable_by_stream {
        why.unreadable(*stream, *count, first);
    }
    progress.tell_wrong_dates();
    drop(progress);

    let report = why.finish();
    let text = match format {
        Format::Text => report.to_string(),
        Format::Json => serde_json::to_string_pretty(&report)? + "\n",
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
