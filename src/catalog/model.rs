//! What a validated set holds.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::Encoding;

use super::parsed::ParsedFiles;
use crate::event::StoredFormat;
use crate::event::{HOUR, Micros, SECOND, Text, Value};
use crate::language::{ExprKind, Function, Pattern, Sink, Type, is_new_zone};

/// Streams, tables, patterns and tests that are known to fit together. Flows are already patterns.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// Every stream that a pattern reads or writes, declared or not.
    pub streams: BTreeMap<Text, Arc<Stream>>,
    pub tables: BTreeMap<Text, Arc<Table>>,
    /// Each pattern stands after those whose matches it reads.
    pub patterns: Vec<Arc<Definition>>,
    pub tests: Vec<Test>,
    /// The flows as they were written, for drawing.
    pub flows: Vec<Flow>,
    /// The oldest stored format whose release knows every setting that the files name.
    pub settings_format: StoredFormat,
    pub parsed: ParsedFiles,
}

impl Catalog {
    /// The oldest stored format whose release runs this set as it is meant. Each new setting and
    /// each new piece of the language raises it, since an earlier release would refuse or misread it.
    pub fn format_needed(&self) -> StoredFormat {
        let has_additions = self.patterns.iter().any(|it| it.pattern.has_additions());
        if has_additions || self.has_new_times() || self.spells_decimals_anew() {
            StoredFormat::V2
        } else {
            self.settings_format
        }
    }

    /// A plain `DECIMAL` is no new spelling: the first release takes it for a float.
    fn spells_decimals_anew(&self) -> bool {
        let streams = self.streams.values().map(|it| &it.fields);
        let mut fields = streams.chain(self.tables.values().map(|it| &it.fields)).flatten();
        let has_scale = |expr: &ExprKind| {
            matches!(expr, ExprKind::Call(Function::Cast(Type::Decimal(Some(_))), _))
        };
        fields.any(|(_, to)| *to == FieldType::Decimal)
            || self.patterns.iter().any(|it| it.pattern.mentions(has_scale))
    }

    fn has_new_times(&self) -> bool {
        self.streams.values().any(|stream| stream.time.is_new())
            || self.patterns.iter().any(|it| it.pattern.names_a_new_zone())
    }

    /// The topic that a sink writes, if it writes one.
    pub fn topic_of<'a>(&'a self, sink: &'a Sink) -> Option<&'a Text> {
        match sink {
            Sink::Stream(name) => self.streams.get(name)?.topic.as_ref(),
            Sink::Topic(topic) => Some(topic),
            Sink::Print | Sink::Null => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub pattern: Pattern,
    pub text: Arc<str>,
    /// A stable hash of all that decides its matches, its streams' definitions included. Layout,
    /// comments, `INTO`, `ORDER` and other patterns leave it alone.
    pub meaning: u64,
    pub defined_in: DefinedIn,
    /// Whether `pattern` is just what `text` parses to, so that the next catalog can reuse it.
    pub(super) verbatim: bool,
}

impl Definition {
    /// A changed copy, to be run on its own.
    pub fn with_pattern(&self, pattern: Pattern) -> Self {
        Self { pattern, text: self.text.clone(), verbatim: false, ..*self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefinedIn {
    File,
    /// Made from a component of a file's flow.
    Flow,
    /// Made from a Sigma rule that a file refers to.
    Sigma,
    Api,
}

impl DefinedIn {
    /// Whether the pattern's text is the program's, and not the user's.
    pub fn is_generated(self) -> bool {
        matches!(self, Self::Flow | Self::Sigma)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    pub name: Text,
    /// None for a stream inside a flow, which is never written anywhere.
    pub topic: Option<Text>,
    /// Whether patterns feed it. If so its topic is written, and never read.
    pub fed_by_patterns: bool,
    pub format: Format,
    /// A schema given in place or in a file: plain Avro on an input, the schema to register on a sink.
    pub schema: Option<Schema>,
    pub time: TimeSource,
    pub lateness: Micros,
    /// None for `never`.
    pub idle_after: Option<Micros>,
    pub clock: Clock,
    pub max_future: Micros,
    /// The field that the topic is already partitioned by.
    pub key: Option<Vec<Text>>,
    pub dialect: Dialect,
    /// For text: a regular expression whose named groups are fields.
    pub parse: Option<Text>,
    pub unnest: Option<Vec<Text>>,
    pub explode: Option<Vec<Text>>,
    pub fields: Vec<(Vec<Text>, FieldType)>,
}

impl Stream {
    /// An undeclared stream: a JSON topic timed by its record timestamps.
    pub fn undeclared(name: &str) -> Self {
        Self {
            name: name.into(),
            topic: Some(name.into()),
            fed_by_patterns: false,
            format: Format::Json,
            schema: None,
            time: TimeSource::Record,
            lateness: 5 * SECOND,
            idle_after: Some(2 * SECOND),
            clock: Clock::Auto,
            max_future: HOUR,
            key: None,
            dialect: Dialect::default(),
            parse: None,
            unnest: None,
            explode: None,
            fields: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Avro,
    Protobuf,
    JsonSchema,
    Text,
}

/// The habits of whatever wrote the records of a stream or a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialect {
    /// Whether that was Kafka Connect.
    pub connect: bool,
    /// Sorted.
    pub null_values: Vec<Text>,
    /// None for UTF-8.
    pub encoding: Option<&'static Encoding>,
    /// None to go by what a key looks like.
    pub key_format: Option<KeyFormat>,
}

impl Dialect {
    pub fn means_null(&self, text: &str) -> bool {
        self.null_values.iter().any(|null| null == text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyFormat {
    String,
    /// Four bytes, big-endian.
    Int,
    /// Eight.
    Long,
    Json,
}

/// The text of a schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema(pub Arc<str>);

#[derive(Clone, Debug, PartialEq)]
pub enum TimeSource {
    /// The Kafka record's timestamp.
    Record,
    Field(Vec<Text>, TimeFormat),
    /// Several fields, joined by spaces.
    Fields(Vec<Vec<Text>>, TimeFormat),
    Header(Text, TimeFormat),
}

impl TimeSource {
    /// The fields that hold the time.
    pub fn paths(&self) -> &[Vec<Text>] {
        match self {
            Self::Field(path, _) => std::slice::from_ref(path),
            Self::Fields(paths, _) => paths,
            Self::Record | Self::Header(..) => &[],
        }
    }

    pub fn format(&self) -> Option<&TimeFormat> {
        match self {
            Self::Field(_, format) | Self::Fields(_, format) | Self::Header(_, format) => {
                Some(format)
            }
            Self::Record => None,
        }
    }

    /// How the field at `path` is read, if it holds the whole time.
    pub fn format_of(&self, path: &[Text]) -> Option<&TimeFormat> {
        self.format().filter(|_| self.paths() == [path])
    }

    /// Whether release 0.1.0 refuses these settings, or reads their zone otherwise.
    fn is_new(&self) -> bool {
        let is_new =
            |it: &TimeFormat| it.year.is_some() || it.zone.as_deref().is_some_and(is_new_zone);
        matches!(self, Self::Fields(..)) || self.format().is_some_and(is_new)
    }
}

impl std::fmt::Display for TimeSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let paths: Vec<_> = self.paths().iter().map(|path| path.join(".")).collect();
        match self {
            Self::Record => f.write_str("the record's timestamp"),
            Self::Field(..) => write!(f, "the field {}", paths.join("")),
            Self::Fields(..) => write!(f, "the fields {}", paths.join(", ")),
            Self::Header(name, _) => write!(f, "the header {name}"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimeFormat {
    /// Of numbers, and of text that is a number. Milliseconds when not given.
    pub unit: Option<TimeUnit>,
    /// A `strptime` format.
    pub format: Option<Text>,
    /// The zone of times that name none. UTC when not given.
    pub zone: Option<Text>,
    /// For a format that has none. When not given, the nearest.
    pub year: Option<i16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Runs on through silence once the stream is live.
    Auto,
    /// Moves only with events.
    Event,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldType {
    Boolean,
    Integer,
    Float,
    Decimal,
    String,
    Timestamp,
    Duration,
    /// Text that holds JSON.
    Json,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub name: Text,
    /// The field that holds a row's key. A topic's rows may go by the record key instead.
    pub key: Option<Vec<Text>>,
    pub matching: KeyMatch,
    pub source: TableSource,
    /// For a file, the fields that patterns look up. A CSV header may spell them otherwise.
    pub columns: Vec<Text>,
    pub dialect: Dialect,
    pub fields: Vec<(Vec<Text>, FieldType)>,
}

/// How a table's key must fit the value that is looked up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyMatch {
    #[default]
    Exact,
    /// It is a network that holds the address.
    Cidr,
    Prefix,
    Suffix,
    Contains,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TableSource {
    Rows(Vec<Value>),
    /// Already joined to the folder of the pattern file.
    File(PathBuf),
    Topic(Text, Format),
}

#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    /// Stream names and records, in arrival order.
    pub given: Vec<(Text, Value)>,
    pub until: Option<Micros>,
    /// Sink names, each with all its records in any order.
    pub expect: Vec<(Text, Vec<Value>)>,
    /// One for each of `given`.
    pub envelopes: Vec<Envelope>,
    /// Rows that stand in for those of the named tables.
    pub tables: Vec<(Text, TestRows)>,
    /// Whether fields that an expected record doesn't list are ignored.
    pub listed_fields_only: bool,
    pub file: String,
    pub line: usize,
}

/// What a test's record has besides its value.
#[derive(Clone, Debug)]
pub struct Envelope {
    pub timestamp: Micros,
    pub key: Option<Value>,
    pub headers: Vec<(Text, Text)>,
}

#[derive(Clone, Debug)]
pub enum TestRows {
    /// Rows that hold their keys.
    Listed(Vec<Value>),
    /// Record keys and rows, for a topic's table that has no `key` field.
    Keyed(Vec<(Value, Value)>),
}

#[derive(Clone, Debug)]
pub struct Flow {
    pub name: Text,
    pub components: Vec<Component>,
}

/// One step of a flow.
#[derive(Clone, Debug)]
pub struct Component {
    pub label: String,
    /// The streams that it reads.
    pub takes: Vec<Text>,
    /// The streams that it makes, or reads and leaves in the flow.
    pub gives: Vec<Text>,
}
