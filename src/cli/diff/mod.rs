//! `sequela diff`: compares pattern files with what an application runs. It only reads.

mod backtest;
mod effects;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use super::failure::Failure;
use super::files;
use super::replay::{is_closed_pipe, span_of};
use super::settings::{OnChange, Settings};
use crate::catalog::{Catalog, Sources, Table, TableSource};
use crate::event::{Micros, Text};
use crate::format::{Schemas, parse_time};
use crate::kafka::{Cluster, registry};
use crate::offline::read_catalog;
use crate::runtime::{InternalTopics, Opened, Preview};

#[derive(clap::Args)]
pub struct Arguments {
    /// A pattern file, or a folder of them [default: the `patterns` setting]
    #[arg(value_name = "PATH")]
    path: Option<PathBuf>,
    /// The settings file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Also backtest both versions from this time on, and show the matches gained and lost
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "to")]
    from: Option<Micros>,
    /// The first time not to backtest
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "from")]
    to: Option<Micros>,
    /// How many of each pattern's gained, lost and altered matches to print
    #[arg(long, value_name = "N", default_value_t = 10, requires = "from")]
    show: usize,
}

/// The two sets, and how to reach their topics.
struct Diff {
    settings: Settings,
    cluster: Cluster,
    schemas: Arc<dyn Schemas>,
    running: Opened,
    /// The files, with the patterns that came through the API.
    proposed: Catalog,
    preview: Preview,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let span = arguments.from.zip(arguments.to).map(|(from, to)| span_of(from, to));
    let diff = Diff::new(Settings::load(&arguments.config)?, arguments.path)?;
    let mut out = io::BufWriter::new(io::stdout());
    let mut print = || -> Result<(), Failure> {
        diff.print_effects(&mut out)?;
        out.flush()?;
        span.clone().map_or(Ok(()), |span| diff.print_backtest(&span, arguments.show, &mut out))?;
        Ok(out.flush()?)
    };
    match print() {
        Err(failure) if !is_closed_pipe(&failure) => Err(failure),
        _ => Ok(ExitCode::SUCCESS),
    }
}

impl Diff {
    fn new(settings: Settings, path: Option<PathBuf>) -> Result<Self, Failure> {
        let path = path.or_else(|| settings.patterns.clone());
        let files =
            files::read_some(&[path.ok_or("the settings name no `patterns`; give a PATH")?])?;
        let cluster = Cluster::new(&settings.kafka)?;
        let topic = InternalTopics::of(&settings.application_id).catalog;
        let running = read_catalog(&cluster, &topic)?;

        let patterns = running.deployment.sources.patterns.clone();
        let checked = running.deployment.catalog.rebuild(&Sources { patterns, ..files });
        let proposed = files::reported(checked)?;
        let partitions = |topic: &str| Some(cluster.partitions(topic).ok()?? as u32);
        let preview =
            running.preview(&proposed, settings.on_change == OnChange::WarmUp, &partitions);
        let schemas = registry::connect(settings.schema_registry.as_ref())?;
        Ok(Self { settings, cluster, schemas, running, proposed, preview })
    }

    /// The running set. Its table files are looked for where the new set has them, since the paths
    /// that it was published with may be another machine's.
    fn running_catalog(&self) -> Catalog {
        let mut catalog = Catalog::clone(&self.running.deployment.catalog);
        for (name, table) in &mut catalog.tables {
            let local = self.proposed.tables.get(name).map(|it| &it.source);
            if let (TableSource::File(was), Some(TableSource::File(now))) = (&table.source, local)
                && (was.file_name() == now.file_name() || !was.exists())
            {
                Arc::make_mut(table).source = TableSource::File(now.clone());
            }
        }
        catalog
    }

    /// The names of the streams and of the tables that are in both sets, and differ.
    fn redefined(&self) -> (Vec<Text>, Vec<Text>) {
        let (old, new) = (self.running_catalog(), &self.proposed);
        let streams =
            old.streams.iter().filter(|it| new.streams.get(it.0).is_some_and(|now| now != it.1));
        // A table's `columns` follow from the patterns.
        let differs = |was: &Table, now: &Table| {
            *now != Table { columns: now.columns.clone(), ..was.clone() }
        };
        let tables = old
            .tables
            .iter()
            .filter(|it| new.tables.get(it.0).is_some_and(|now| differs(it.1, now)));
        (streams.map(|it| it.0.clone()).collect(), tables.map(|it| it.0.clone()).collect())
    }
}
