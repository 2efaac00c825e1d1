//! The public API. It shows none of the crate's own types, so that those are free to change.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::catalog::{Catalog, Problems, Sources, TableSource};
use crate::engine::{self, Limits, Pipeline, Tables};
use crate::event::{Micros, StreamId, Value};
use crate::format::{Decoder, NoRegistry, Record, TableDecoder};
use crate::plan::{Plan, Rules};

/// A checked and planned set of patterns. It is cheap to clone, and threads can share it.
#[derive(Clone)]
pub struct Patterns(Arc<Compiled>);

struct Compiled {
    catalog: Catalog,
    plan: Arc<Plan>,
    warnings: Vec<String>,
}

impl Patterns {
    /// Compiles the text of a pattern file. Nothing is read from disk, so `import` and
    /// `schema_file` are refused.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidPatterns`], with every error at its line and column.
    pub fn from_yaml(text: &str) -> Result<Self, Error> {
        let checked = Catalog::build(&Sources::of_file("patterns.yaml", text));
        let (errors, warnings): (Vec<_>, Vec<_>) =
            checked.problems.into_iter().partition(|problem| problem.is_error);
        let catalog =
            checked.catalog.ok_or_else(|| ErrorKind::InvalidPatterns.because(Problems(errors)))?;
        let mut warnings: Vec<_> = warnings.iter().map(ToString::to_string).collect();
        for table in
            catalog.tables.values().filter(|table| !matches!(table.source, TableSource::Rows(_)))
        {
            warnings.push(format!(
                "warning: table `{}` is empty until `Matcher::set_row` fills it",
                table.name
            ));
        }
        let plan = Arc::new(Plan::new(&catalog, Rules::default()));
        Ok(Self(Arc::new(Compiled { catalog, plan, warnings })))
    }

    /// What is allowed, but is likely to be a mistake.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.0.warnings.iter().map(String::as_str)
    }
}

/// Runs a set of patterns over events, with its state in memory. It reads no clock: time moves with
/// the events, and with [`Matcher::advance_to`].
///
/// Each stream is one partition. A matcher stays on the thread that made it.
pub struct Matcher {
    patterns: Patterns,
    pipeline: Pipeline,
    tables: Tables,
    /// Each stream's decoder, and its next offset.
    inputs: HashMap<StreamId, (Decoder, i64)>,
    resets: u64,
}

impl Matcher {
    /// A matcher that has seen no events.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnreadableRecord`] if the `rows` of a table don't fit its `fields`.
    pub fn new(patterns: &Patterns) -> Result<Self, Error> {
        let tables = Tables::default();
        let pipeline = Pipeline::new(patterns.0.plan.clone(), tables.clone(), Limits::default());
        let matcher = Self {
            patterns: patterns.clone(),
            pipeline,
            tables,
            inputs: HashMap::new(),
            resets: 0,
        };
        for table in patterns.0.catalog.tables.values() {
            if let TableSource::Rows(rows) = &table.source {
                let decoder = TableDecoder::new(table, Arc::new(NoRegistry));
                let rows: Result<Vec<_>, _> =
                    rows.iter().map(|row| decoder.row(row.clone())).collect();
                matcher.tables.replace(table, rows.map_err(unreadable)?.into_iter());
            }
        }
        Ok(matcher)
    }

    /// Takes one record of a stream that declares its `time` field: JSON, or with `format: text` a line.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownName`] or [`ErrorKind::UnreadableRecord`]. The matcher is unchanged.
    pub fn push(&mut self, stream: &str, json: impl AsRef<[u8]>) -> Result<Arrival, Error> {
        self.push_record(stream, None, json.as_ref())
    }

    /// As [`Matcher::push`], with the record's timestamp, which times a stream that has no `time`.
    ///
    /// # Errors
    ///
    /// As for [`Matcher::push`].
    pub fn push_at(
        &mut self,
        stream: &str,
        timestamp: SystemTime,
        json: impl AsRef<[u8]>,
    ) -> Result<Arrival, Error> {
        self.push_record(stream, Some(micros(timestamp)), json.as_ref())
    }

    fn push_record(
        &mut self,
        name: &str,
        timestamp: Option<Micros>,
        json: &[u8],
    ) -> Result<Arrival, Error> {
        let plan = &self.patterns.0.plan;
        let input = plan.stream_id(name).map(|id| (id, &plan.streams[id.index()]));
        let (id, stream) = input
            .filter(|(_, stream)| stream.read && !stream.definition.fed_by_patterns)
            .ok_or_else(|| {
                ErrorKind::UnknownName.because(format!("`{name}` is not an input of any pattern"))
            })?;
        let (decoder, offset) = (self.inputs.entry(id)).or_insert_with(|| {
            (
                Decoder::for_json(&stream.definition, id, &stream.projection)
                    .watching(&stream.census, &stream.projection),
                0,
            )
        });
        let mut events = Vec::new();
        let record = Record { timestamp, ..Record::bare(json, *offset) };
        decoder.decode(&record, &|event| plan.may_use(event), &mut events).map_err(unreadable)?;
        *offset += 1;
        let late = events.into_iter().fold(false, |late, event| self.pipeline.push(event) | late);
        Ok(if late { Arrival::Late } else { Arrival::OnTime })
    }

    /// Promises that every event before `time` has been pushed. Events and deadlines before it are
    /// processed without waiting for `lateness`, and one that still comes is late.
    pub fn advance_to(&mut self, time: SystemTime) {
        for (id, stream) in self.patterns.0.plan.streams.iter().enumerate() {
            if !stream.definition.fed_by_patterns {
                self.pipeline.raise_watermark(StreamId(id as u32), micros(time));
            }
        }
    }

    /// Adds or replaces the row of a table that has a `key` field. It counts for the events that
    /// are still waiting, and for later ones.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownName`] or [`ErrorKind::UnreadableRecord`].
    pub fn set_row(&mut self, table: &str, json: impl AsRef<[u8]>) -> Result<(), Error> {
        let (key, row) = self.read_row(table, json.as_ref())?;
        self.change_row(table, key, Some(row));
        Ok(())
    }

    /// Removes the row whose key is that of this one, which needs no other field.
    ///
    /// # Errors
    ///
    /// As for [`Matcher::set_row`].
    pub fn remove_row(&mut self, table: &str, json: impl AsRef<[u8]>) -> Result<(), Error> {
        let (key, _) = self.read_row(table, json.as_ref())?;
        self.change_row(table, key, None);
        Ok(())
    }

    fn read_row(&self, name: &str, json: &[u8]) -> Result<(Value, Value), Error> {
        let unknown = || ErrorKind::UnknownName.because(format!("there is no table `{name}`"));
        let table = self.patterns.0.catalog.tables.get(name).ok_or_else(unknown)?;
        let rows = TableDecoder::for_rows(table, None).rows(json).map_err(unreadable)?;
        let [row] = rows.try_into().map_err(|_| unreadable("give one row at a time"))?;
        Ok(row)
    }

    fn change_row(&mut self, table: &str, key: Value, row: Option<Value>) {
        // What is already due sees the table as it was, however seldom matches are taken.
        self.pipeline.advance();
        if let Some(table) = self.patterns.0.catalog.tables.get(table) {
            self.tables.set(table, key, row);
        }
    }

    /// Does the work that is due, and gives the matches since the last call. Events wait in memory
    /// until then, so call it after each event or batch.
    pub fn take_matches(&mut self) -> Vec<Match> {
        self.pipeline.advance();
        let output = &mut self.pipeline.output;
        let name = |pattern: usize| {
            self.patterns.0.plan.patterns[pattern].definition.pattern.name.as_str()
        };
        for reset in output.resets.drain(..) {
            self.resets += 1;
            tracing::warn!(pattern = name(reset.pattern), key = %reset.key, "a key passed `{}` and was reset", reset.limit);
        }
        for mismatch in output.mismatches.drain(..) {
            tracing::warn!(pattern = name(mismatch.pattern), "{}", mismatch.message);
        }
        let matches =
            output.matches.drain(..).map(|found| Match { patterns: self.patterns.clone(), found });
        // The matches that only pass from one component of a flow to the next are not output.
        matches.filter(|found| found.sinks().next().is_some()).collect()
    }

    /// How often a key has passed a limit of state or work, and lost its state. Each time is also
    /// logged through `tracing`.
    pub fn resets(&self) -> u64 {
        self.resets
    }

    /// Ends the input: time runs past every window, and the remaining matches are given.
    pub fn finish(mut self) -> Vec<Match> {
        self.pipeline.finish();
        for mismatch in self.pipeline.engine().audit(engine::Input::Ended) {
            let pattern = self.patterns.0.plan.patterns[mismatch.pattern].name().as_str();
            tracing::warn!(pattern, "{}", mismatch.message);
        }
        self.take_matches()
    }
}

/// Whether a record came in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arrival {
    /// Every pattern sees it.
    OnTime,
    /// An event of it is behind its stream's watermark. Only patterns that need no order see that.
    Late,
}

/// One match of a pattern.
#[derive(Clone)]
pub struct Match {
    patterns: Patterns,
    found: engine::Match,
}

impl Match {
    fn definition(&self) -> &crate::language::Pattern {
        &self.patterns.0.plan.patterns[self.found.pattern].definition.pattern
    }

    /// The pattern's name.
    pub fn pattern(&self) -> &str {
        &self.definition().name
    }

    /// The names in the pattern's `INTO`.
    pub fn sinks(&self) -> impl Iterator<Item = &str> {
        let sinks = self.definition().sinks.iter();
        sinks.filter_map(|(sink, _)| self.patterns.0.catalog.sink_names(sink).next())
    }

    /// The time of its last event, or the deadline that ended it.
    pub fn time(&self) -> SystemTime {
        let distance = Duration::from_micros(self.found.time.unsigned_abs());
        if self.found.time < 0 { UNIX_EPOCH - distance } else { UNIX_EPOCH + distance }
    }

    /// The key as JSON: that of `KEYED BY`, or else of `PARTITION BY`, which is a lone key's value,
    /// an object of several, or `null`.
    pub fn key_json(&self) -> String {
        self.found.key.to_string()
    }

    /// The names and values of the headers that `HEADERS` and `LABELS` give it.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.found.headers.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }

    /// The output record, as JSON.
    pub fn json(&self) -> String {
        self.found.record.to_string()
    }
}

/// Why a call was refused. `Display` gives the cause in words for the user.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The pattern file has errors.
    InvalidPatterns,
    /// There is no input stream, or no table, of that name.
    UnknownName,
    /// A record or a row is not JSON, or lacks its time or key, or doesn't fit its `fields`.
    UnreadableRecord,
}

impl Error {
    /// What kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl ErrorKind {
    fn because(self, cause: impl fmt::Display) -> Error {
        Error { kind: self, message: cause.to_string() }
    }
}

fn unreadable(cause: impl fmt::Display) -> Error {
    ErrorKind::UnreadableRecord.because(cause)
}

/// Held to the years that can be written, which keeps sums of times far from overflow.
fn micros(time: SystemTime) -> Micros {
    let beyond = if time < UNIX_EPOCH { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
    jiff::Timestamp::try_from(time).unwrap_or(beyond).as_microsecond()
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl fmt::Debug for Patterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Patterns")
            .field("count", &self.0.catalog.patterns.len())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matcher").field("patterns", &self.patterns).finish_non_exhaustive()
    }
}

impl fmt::Debug for Match {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Match")
            .field("pattern", &self.pattern())
            .field("json", &self.json())
            .finish_non_exhaustive()
    }
}
