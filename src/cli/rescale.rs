//! `sequela rescale`: rewrites a stopped application's state for another number of tasks.
//!
//! A topic can't lose partitions, so the shuffle and the changelog are made anew. The new state is
//! first written whole to a *staging* topic. Deleting the shuffle then gives up the old state, and
//! making it again, once the changelog is filled, ends the move. So the state that counts is:
//!
//! | Shuffle | Staging | State |
//! |---|---|---|
//! | exists | either | the changelog's. Staging is a leftover |
//! | missing | exists | staging's. No instance starts until this command has finished the move |

use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use super::failure::Failure;
use super::files::counted;
use super::reset::refuse_if_running;
use super::settings::{MAX_TASKS, Settings};
use crate::kafka::{AdminLog, Cluster, Fetcher};
use crate::offline::{read_catalog, read_partition, read_task};
use crate::runtime::{Admin, InternalTopics, Purpose, Records, Rescaler};

const BATCH_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The settings file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The new number of tasks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_TASKS)))]
    tasks: u32,
    /// Do it. Without this, only say what would be done
    #[arg(long)]
    execute: bool,
}

struct Rescale {
    settings: Settings,
    topics: InternalTopics,
    cluster: Arc<Cluster>,
    admin: AdminLog,
    fetcher: Fetcher,
    tasks: u32,
    execute: bool,
}

pub fn run(Arguments { config, tasks, execute }: Arguments) -> Result<ExitCode, Failure> {
    let settings = Settings::load(&config)?;
    let cluster = Arc::new(Cluster::new(&settings.kafka)?);
    refuse_if_running(&cluster, &settings.application_id)?;
    let mut rescale = Rescale {
        topics: InternalTopics::of(&settings.application_id),
        admin: AdminLog::new(&cluster, settings.topics, settings.exactly_once())?,
        fetcher: cluster.fetcher()?,
        settings,
        cluster,
        tasks,
        execute,
    };
    rescale.run()?;
    match (execute, rescale.settings.tasks == tasks) {
        (false, _) => println!("This was a dry run, and changed nothing. Add --execute to do it."),
        (true, true) => println!("Done."),
        (true, false) => println!("Done. Set `tasks: {tasks}` before you start the application."),
    }
    Ok(ExitCode::SUCCESS)
}

impl Rescale {
    fn run(&mut self) -> Result<(), Failure> {
        let (InternalTopics { shuffle, changelog, staging, .. }, tasks) =
            (self.topics.clone(), self.tasks);
        let count = |topic| self.cluster.partitions(topic).map(|it| it.map(|count| count as u32));
        match (count(&shuffle)?, count(&changelog)?, count(&staging)?) {
            (None, _, Some(staged)) if staged != tasks => {
                let finish = format!("finish it first, with --tasks {staged}");
                return Err(format!("a rescale to {staged} tasks was interrupted: {finish}").into());
            }
            (None, _, Some(_)) => {
                println!("finish the interrupted move to {tasks} tasks, from topic `{staging}`");
                if self.execute {
                    self.install()?;
                }
            }
            (None, None, None) => println!("there is no state yet, so `tasks` can simply be set"),
            (Some(old), Some(same), leftover) if old == same => {
                if leftover.is_some() {
                    println!("delete topic `{staging}`, which an interrupted rescale left");
                    if self.execute {
                        self.admin.delete_topic(&staging)?;
                    }
                }
                match old == tasks {
                    true => println!("the state is that of {} already", counted(old as _, "task")),
                    false => self.move_from(old)?,
                }
            }
            _ => {
                let why = format!("`{shuffle}` and `{changelog}` don't fit each other");
                return Err(format!("{why}: one was deleted or given more partitions").into());
            }
        }
        Ok(())
    }

    fn move_from(&mut self, old: u32) -> Result<(), Failure> {
        let (InternalTopics { shuffle, changelog, catalog, staging, .. }, tasks) =
            (self.topics.clone(), self.tasks);
        let deployment = read_catalog(&*self.cluster, &catalog)?.deployment;
        if deployment.version == 0 {
            return Err("the application has never run: `sequela reset` deletes its topics".into());
        }
        let mut rescaler = Rescaler::new(deployment.into(), old, tasks)?;
        if self.execute {
            self.admin.ensure(&staging, Purpose::Changelog { tasks })?;
        }
        // A dry run does all the work but the writing, so that it fails where the real one would.
        let mut bytes = 0;
        let mut write = |admin: &mut AdminLog, records: Records| {
            bytes += records.bytes();
            if self.execute { admin.append(&records) } else { Ok(()) }
        };
        let (states, shuffled) = (self.cluster.ranges(&changelog)?, self.cluster.ranges(&shuffle)?);
        for (task, (state, shuffled)) in (0..).zip(states.iter().zip(&shuffled)) {
            let stored = read_task(&mut self.fetcher, (&changelog, task), state.end)?;
            let unread = rescaler.take_task(task, stored)?..shuffled.end;
            read_partition(&mut self.fetcher, (&shuffle, task as i32), unread, |record| {
                Ok(rescaler.take_shuffled(record.offset(), record.value().unwrap_or_default())?)
            })?;
            write(&mut self.admin, rescaler.take_records(&staging))?;
        }
        for records in rescaler.finish(&staging)? {
            write(&mut self.admin, records)?;
        }
        println!("deal {bytes} bytes of state out from {} to {tasks}", counted(old as _, "task"));
        println!("write them to topic `{staging}`, and delete that at the end");
        let partitions = counted(tasks as _, "partition");
        println!("delete topics `{shuffle}` and `{changelog}`, and make them with {partitions}");
        println!("read no input, and keep every position, window, deadline and suppression");
        if self.execute {
            self.refuse_if_changed(&changelog, &states)?;
            refuse_if_running(&self.cluster, &self.settings.application_id)?;
            self.admin.delete_topic(&shuffle)?;
            self.install()?;
        }
        Ok(())
    }

    /// The ends may have moved by the markers of transactions that were given up.
    fn refuse_if_changed(&mut self, topic: &str, read: &[Range<i64>]) -> Result<(), Failure> {
        let mut has_changed = false;
        for (partition, (read, now)) in (0..).zip(read.iter().zip(self.cluster.ranges(topic)?)) {
            read_partition(&mut self.fetcher, (topic, partition), read.end..now.end, |_| {
                has_changed = true;
                Ok(())
            })?;
        }
        match has_changed {
            true => {
                Err("an instance ran meanwhile. Its state is kept: stop it, and try again".into())
            }
            false => Ok(()),
        }
    }

    /// Makes the staged state the application's.
    fn install(&mut self) -> Result<(), Failure> {
        let (InternalTopics { shuffle, changelog, staging, .. }, tasks) =
            (&self.topics, self.tasks);
        self.admin.delete_topic(changelog)?;
        self.admin.ensure(changelog, Purpose::Changelog { tasks })?;
        for (task, offsets) in (0..).zip(self.cluster.ranges(staging)?) {
            let mut records = Records::default();
            read_partition(&mut self.fetcher, (staging, task as i32), offsets, |record| {
                records.push_to(changelog, task, record.key().unwrap_or_default(), record.value());
                if records.bytes() >= BATCH_BYTES {
                    self.admin.append(&std::mem::take(&mut records))?;
                }
                Ok(())
            })?;
            self.admin.append(&records)?;
        }
        self.admin.ensure(shuffle, Purpose::Shuffle { tasks })?;
        Ok(self.admin.delete_topic(staging)?)
    }
}
