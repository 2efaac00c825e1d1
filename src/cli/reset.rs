//! `sequela reset`: makes an application forget its state and its positions.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use super::failure::Failure;
use super::files;
use super::settings::{Settings, parse_start};
use crate::event::Text;
use crate::kafka::{AdminLog, Cluster, GroupOffsets};
use crate::runtime::{InternalTopics, Seek};

#[derive(clap::Args)]
pub struct Arguments {
    /// The settings file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Where to read the inputs from again [default: the `start_from` setting]
    #[arg(long, value_name = "earliest|latest|TIME", value_parser = parse_start)]
    to: Option<Seek>,
    /// Do it. Without this, only say what would be done
    #[arg(long)]
    execute: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let settings = Settings::load(&arguments.config)?;
    let group = &settings.application_id;
    let cluster = Arc::new(Cluster::new(&settings.kafka)?);
    let internal = InternalTopics::of(group);

    let mut doomed = Vec::new();
    // Left without a shuffle, a rescale's staging topic would count as the state.
    for topic in [&internal.staging, &internal.shuffle, &internal.changelog, &internal.status] {
        doomed.extend(cluster.partitions(topic)?.map(|_| topic));
    }
    refuse_if_running(&cluster, group)?;
    let offsets = GroupOffsets::new(&cluster, group)?;
    let mut starts = Vec::new();
    if let Some(to) = arguments.to {
        // The group's offsets also tell of the inputs of patterns that came through the API.
        let mut inputs = offsets.topics()?;
        inputs.remove(&internal.shuffle);
        inputs.extend(inputs_of_files(&settings)?);
        starts = find_starts(&cluster, &inputs, to)?;
    }

    println!("delete the offsets of group `{group}`");
    doomed.iter().for_each(|topic| println!("delete topic `{topic}`"));
    for (topic, partition, offset) in &starts {
        println!("start {topic}[{partition}] at offset {offset}");
    }
    println!("keep the inputs, matches, dead letters, and the patterns in `{}`", internal.catalog);
    if !arguments.execute {
        println!("This was a dry run, and changed nothing. Add --execute to do it.");
        return Ok(ExitCode::SUCCESS);
    }

    let admin = AdminLog::new(&cluster, settings.topics, settings.exactly_once())?;
    // First, because the broker refuses it if an instance has started meanwhile.
    admin.delete_group(group)?;
    doomed.iter().try_for_each(|topic| admin.delete_topic(topic))?;
    if !starts.is_empty() {
        offsets.set_starts(&starts)?;
    }
    println!("Done. Matches in what is read again will be written again.");
    Ok(ExitCode::SUCCESS)
}

pub fn refuse_if_running(cluster: &Cluster, group: &str) -> Result<(), Failure> {
    match cluster.members(group)?.len() {
        0 => Ok(()),
        members => Err(format!(
            "`{group}` is running: its group has {members} member(s). Stop every instance first; \
             one that was killed leaves the group after `session.timeout.ms`"
        )
        .into()),
    }
}

fn inputs_of_files(settings: &Settings) -> Result<Vec<Text>, Failure> {
    let catalog = files::reopen(&files::read(settings.patterns.as_slice())?)?;
    let inputs = catalog.streams.values().filter(|stream| !stream.fed_by_patterns);
    Ok(inputs.filter_map(|stream| stream.topic.clone()).collect())
}

fn find_starts(
    cluster: &Cluster,
    topics: &BTreeSet<Text>,
    to: Seek,
) -> Result<Vec<(Text, i32, i64)>, Failure> {
    let mut partitions = Vec::new();
    for topic in topics {
        let count = cluster.partitions(topic)?.unwrap_or(0);
        partitions.extend((0..count).map(|partition| (topic.clone(), partition)));
    }
    let offsets = cluster.offsets(&partitions, to)?;
    Ok(partitions
        .into_iter()
        .zip(offsets)
        .map(|((topic, at), offset)| (topic, at, offset))
        .collect())
}
