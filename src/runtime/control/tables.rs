//! Loads tables, and keeps them current. Every instance holds every row.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use ahash::AHashMap;

use super::follower::Follower;
use super::topics::Topics;
use crate::catalog::{Catalog, Table, TableSource};
use crate::event::{MINUTE, Micros, SECOND, Text, Value};
use crate::format::{DecodeError, TableDecoder};
use crate::runtime::log::{Admin, Fetched, LogError};
use crate::runtime::pace::{Pace, Throttle};
use crate::runtime::partition_reader::for_decoding;
use crate::runtime::schema_wait::SchemaWait;
use crate::runtime::shared::SharedState;

/// Reads the file of a table: its keys and rows, or None if the file is unchanged since the last
/// call for this table and the flag is false.
pub type ReadTable =
    Box<dyn FnMut(&Table, bool) -> Result<Option<Vec<(Value, Value)>>, String> + Send>;

const FILE_INTERVAL: Micros = 2 * SECOND;
/// A table that was removed keeps its rows for this long, for tasks that have yet to switch.
const GRACE: Micros = MINUTE;

pub struct TableLoader {
    shared: Arc<SharedState>,
    read_table: ReadTable,
    /// The tables of files and of rows given in place.
    local: BTreeMap<Text, Local>,
    /// By topic.
    feeds: BTreeMap<Text, Feed>,
    /// Feeds that are no longer wanted, and are still being fetched.
    closing: Vec<Feed>,
    retired: BTreeMap<Text, Micros>,
    files_checked: Pace,
    throttle: Throttle,
}

struct Local {
    table: Arc<Table>,
    loaded: bool,
    error: Option<String>,
}

/// A topic, and the tables that it fills.
#[derive(Default)]
struct Feed {
    tables: Vec<Filling>,
    partitions: Vec<Follower>,
    loaded: bool,
    schema_wait: SchemaWait,
}

struct Filling {
    table: Arc<Table>,
    decoder: TableDecoder,
    /// The rows so far. Patterns see them only when the topic is read to its end.
    /// Each has the number of its change, since of two keys that fit equally the later wins.
    staged: AHashMap<Value, (u64, Value)>,
    changes: u64,
}

impl TableLoader {
    pub fn new(shared: Arc<SharedState>, read_table: ReadTable) -> Self {
        let (local, feeds, closing, retired, files_checked, throttle) = Default::default();
        Self { shared, read_table, local, feeds, closing, retired, files_checked, throttle }
    }

    pub fn are_loaded(&self) -> bool {
        self.local.values().all(|local| local.loaded) && self.feeds.values().all(|feed| feed.loaded)
    }

    /// The first table that is not yet loaded from its topic, and why, for the operator.
    pub fn awaited(&self, topics: &Topics) -> Option<String> {
        let unloaded = self.feeds.iter().filter(|(_, feed)| !feed.loaded);
        let (topic, feed) = unloaded.min_by_key(|(topic, _)| topics.partitions(topic))?;
        let state = match topics.partitions(topic) {
            Some(_) => "is still being read",
            None => "doesn't exist, or may not be read",
        };
        let table = &feed.tables.first()?.table.name;
        Some(format!("the table `{table}`, whose topic `{topic}` {state}"))
    }

    pub fn error(&self) -> Option<String> {
        self.local.values().find_map(|local| local.error.clone())
    }

    /// Whether the catalog's new tables can be read.
    pub fn check(&mut self, catalog: &Catalog) -> Result<(), String> {
        for (name, table) in &catalog.tables {
            if self.local.get(name).is_none_or(|local| local.table != *table) {
                rows(table, true, &mut self.read_table, &self.shared)?;
            }
        }
        Ok(())
    }

    /// Begins to load the catalog's tables. Unchanged ones keep their rows.
    pub fn want(&mut self, catalog: &Catalog, now: Micros) {
        let fed = self.feeds.values().flat_map(|feed| &feed.tables).map(|it| &it.table.name);
        self.retired.extend(self.local.keys().chain(fed).map(|name| (name.clone(), now)));
        self.retired.retain(|name, _| !catalog.tables.contains_key(name));

        self.local.retain(|name, local| catalog.tables.get(name) == Some(&local.table));
        let mut by_topic: BTreeMap<&Text, Vec<&Arc<Table>>> = BTreeMap::new();
        for (name, table) in &catalog.tables {
            if let TableSource::Topic(topic, _) = &table.source {
                by_topic.entry(topic).or_default().push(table);
            } else if !self.local.contains_key(name) {
                self.local.insert(
                    name.clone(),
                    Local { table: table.clone(), loaded: false, error: None },
                );
                self.files_checked = Pace::default();
            }
        }
        let changed = self.feeds.extract_if(.., |topic, feed| {
            let wanted = by_topic.get(topic).into_iter().flatten().copied();
            !feed.tables.iter().map(|filling| &filling.table).eq(wanted)
        });
        self.closing.extend(changed.map(|(_, feed)| feed));
        for (topic, tables) in by_topic {
            let filling = |table: &Arc<Table>| Filling {
                table: table.clone(),
                decoder: TableDecoder::new(table, self.shared.schemas.clone()),
                staged: AHashMap::new(),
                changes: 0,
            };
            let new =
                || Feed { tables: tables.into_iter().map(filling).collect(), ..Feed::default() };
            self.feeds.entry(topic.clone()).or_insert_with(new);
        }
    }

    /// Returns whether there was anything to read.
    pub fn step(
        &mut self,
        admin: &mut impl Admin,
        topics: &Topics,
        now: Micros,
    ) -> Result<bool, LogError> {
        self.closing.drain(..).flat_map(|feed| feed.partitions).for_each(|it| it.close(admin));
        if self.files_checked.is_due(FILE_INTERVAL, now) {
            self.read_local(now);
        }
        if self.are_loaded() {
            for (name, _) in self.retired.extract_if(.., |_, since| now - *since > GRACE) {
                self.shared.tables.remove(&name);
            }
        }
        let mut busy = false;
        for (topic, feed) in &mut self.feeds {
            let known = feed.partitions.len() as i32..topics.partitions(topic).unwrap_or(0) as i32;
            feed.partitions.extend(known.map(|partition| Follower::new(topic, partition, None)));
            busy |= feed.step(admin, &self.shared, &mut self.throttle, now)?;
        }
        Ok(busy)
    }

    fn read_local(&mut self, now: Micros) {
        for (name, local) in &mut self.local {
            let again = !local.loaded || local.error.is_some();
            match rows(&local.table, again, &mut self.read_table, &self.shared) {
                Ok(None) => {}
                Ok(Some(rows)) => {
                    tracing::info!(table = name.as_str(), rows = rows.len(), "loaded a table");
                    self.shared.tables.replace(&local.table, rows.into_iter());
                    (local.loaded, local.error) = (true, None);
                }
                Err(why) => {
                    self.throttle.warn("a table keeps the rows that it had", name, now, &why);
                    local.error = Some(why);
                }
            }
        }
    }
}

fn rows(
    table: &Table,
    again: bool,
    read_table: &mut ReadTable,
    shared: &SharedState,
) -> Result<Option<Vec<(Value, Value)>>, String> {
    let rows = match &table.source {
        TableSource::File(_) => read_table(table, again),
        TableSource::Rows(rows) if again => {
            let decoder = TableDecoder::new(table, shared.schemas.clone());
            let rows = rows.iter().map(|row| decoder.row(row.clone()));
            rows.collect::<Result<_, _>>().map(Some).map_err(|error| error.to_string())
        }
        TableSource::Rows(_) | TableSource::Topic(..) => Ok(None),
    };
    rows.map_err(|why| format!("table `{}` can't be read: {why}", table.name))
}

impl Feed {
    fn step(
        &mut self,
        admin: &mut impl Admin,
        shared: &SharedState,
        throttle: &mut Throttle,
        now: Micros,
    ) -> Result<bool, LogError> {
        if !self.schema_wait.may_try(&*shared.schemas, now) {
            return Ok(false);
        }
        let mut busy = false;
        for (partition, follower) in (0..).zip(&mut self.partitions) {
            let mut lacks_schema = false;
            let read = follower.step(admin, |fetched| {
                let (record, offset) = (for_decoding(fetched, partition), fetched.offset());
                for filling in &mut self.tables {
                    match filling.decoder.decode(&record) {
                        Ok(changes) => filling.apply(changes, self.loaded, shared),
                        Err(DecodeError::Unavailable(why)) => {
                            lacks_schema = true;
                            return ControlFlow::Break(LogError::Retry(why));
                        }
                        Err(DecodeError::Bad { message, .. }) => {
                            let name = &filling.table.name;
                            let why = format!(
                                "`{name}`, partition {partition}, offset {offset}: {message}"
                            );
                            throttle.warn("skipped a row of a table", name, now, &why);
                        }
                    }
                }
                self.schema_wait.end();
                ControlFlow::Continue(())
            });
            match read {
                // As an error, this would hold up the other tables and the controller's duty.
                Err(LogError::Retry(why)) if lacks_schema => {
                    if self.schema_wait.stall(now) {
                        throttle.warn("a table waits for the schema registry", "", now, &why);
                    }
                }
                read => busy |= read?,
            }
        }
        let whole =
            !self.partitions.is_empty() && self.partitions.iter().all(Follower::has_caught_up);
        if whole && !std::mem::replace(&mut self.loaded, true) {
            for Filling { table, staged, .. } in &mut self.tables {
                tracing::info!(table = table.name.as_str(), rows = staged.len(), "loaded a table");
                let mut rows = Vec::from_iter(std::mem::take(staged));
                rows.sort_unstable_by_key(|(_, (change, _))| *change);
                shared.tables.replace(table, rows.into_iter().map(|(key, (_, row))| (key, row)));
            }
        }
        Ok(busy)
    }
}

impl Filling {
    fn apply(&mut self, changes: Vec<(Value, Option<Value>)>, loaded: bool, shared: &SharedState) {
        for (key, row) in changes {
            self.changes += 1;
            match row {
                row if loaded => shared.tables.set(&self.table, key, row),
                Some(row) => drop(self.staged.insert(key, (self.changes, row))),
                None => drop(self.staged.remove(&key)),
            }
        }
    }
}
