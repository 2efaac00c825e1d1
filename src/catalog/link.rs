//! Fits patterns, streams and tables together, and refuses what only the whole set shows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::draft::Draft;
use super::file::Contents;
use super::meaning::meaning;
use super::model::{
    Catalog, DefinedIn, Dialect, Format, Stream, TableSource, TimeFormat, TimeSource,
};
use super::order::upstream_first;
use super::report::Report;
use super::streams::Declared;
use super::traps;
use crate::event::Text;
use crate::language::{Expr, ExprKind, Pattern, Sink, Span, nearest};

/// Makes a catalog, without tests, of all that is sound. Patterns that come from `previous` are
/// looked into again only if the tables or their streams differ.
pub fn link(contents: &mut Contents, previous: &Catalog, report: &mut Report) -> Catalog {
    let mut drafts = std::mem::take(&mut contents.drafts);
    check_names(&drafts, report);
    resolve_topic_sinks(&mut drafts, contents, report);
    let same_tables = contents.tables.keys().eq(previous.tables.keys());
    if !contents.lost_a_file && report.errors() == 0 {
        traps::warn(&mut drafts, (&contents.tables.keys().collect(), same_tables), report);
    }
    let mut set = Set::new(&drafts, contents);
    set.check_internal_streams(report);
    set.check_single_feeds(report);
    set.check_sink_formats(report);
    set.apply_time_fields(report);
    set.warn_of_idle_types(report);
    set.warn_of_misspelt_streams(report);
    if !contents.lost_a_file {
        let unchecked = drafts.iter().filter(|draft| !(draft.is_reused && same_tables));
        unchecked.for_each(|draft| check_tables(draft, contents, report));
    }
    let streams: BTreeMap<_, _> =
        set.streams.into_iter().map(|(name, stream)| (name, Arc::new(stream))).collect();
    let changed = streams.iter().filter(|(name, new)| previous.streams.get(*name) != Some(new));
    let changed: AHashSet<_> = changed.map(|(name, _)| name).collect();
    let mut patterns = Vec::with_capacity(drafts.len());
    for mut draft in upstream_first(drafts, report) {
        if !draft.is_reused || draft.reads().any(|(stream, _)| changed.contains(stream)) {
            let meaning = meaning(draft.pattern(), &streams);
            if draft.definition.meaning != meaning {
                Arc::make_mut(&mut draft.definition).meaning = meaning;
            }
        }
        patterns.push(draft.definition);
    }
    if contents.tables.values().any(|table| matches!(table.value.source, TableSource::File(_))) {
        patterns.iter().for_each(|definition| note_columns(&definition.pattern, contents));
    }
    let tables = std::mem::take(&mut contents.tables).into_iter();
    let tables = tables.map(|(name, table)| (name, Arc::new(table.value))).collect();
    Catalog { streams, tables, patterns, ..Catalog::default() }
}

/// A table file's header is matched against the fields that patterns look up.
fn note_columns(pattern: &Pattern, contents: &mut Contents) {
    let mut note = |expression: &Expr| {
        if let ExprKind::Member(row, column) = &expression.kind
            && let ExprKind::Lookup(name, _) = &row.kind
            && let Some(table) = contents.tables.get_mut(name).map(|table| &mut table.value)
            && matches!(table.source, TableSource::File(_))
            && !table.columns.contains(column)
        {
            table.columns.push(column.clone());
        }
    };
    pattern.expressions().for_each(|expression| expression.walk(&mut note));
}

fn check_names(drafts: &[Draft], report: &mut Report) {
    let mut names = AHashMap::with_capacity(drafts.len());
    for draft in drafts {
        let name = &draft.pattern().name;
        let first: &Draft = names.entry(name).or_insert(draft);
        if std::ptr::eq(first, draft) {
            continue;
        }
        let [place, earlier] = [draft, first].map(|d| d.place(d.pattern().name_span, report));
        let help = match draft.definition.defined_in {
            DefinedIn::Api => "a name belongs to the files or to the API, never both",
            _ => "rename one of them",
        };
        report
            .error(place, format!("two patterns are named `{name}`"))
            .clashes_with(earlier)
            .help(help);
    }
}

/// A sink may name a stream by its topic. Gives each such sink the stream's own name, so that its
/// format applies and its readers get the matches.
fn resolve_topic_sinks(drafts: &mut [Draft], contents: &Contents, report: &mut Report) {
    let mut by_topic: AHashMap<Text, Vec<Text>> = AHashMap::new();
    for (name, Declared { value: stream, .. }) in &contents.streams {
        by_topic.entry(stream.topic.clone().unwrap_or_default()).or_default().push(name.clone());
    }
    let mut undeclared = AHashSet::new();
    for variable in drafts.iter().flat_map(|draft| &draft.pattern().variables) {
        if !contents.streams.contains_key(&variable.stream) {
            undeclared.insert(variable.stream.clone());
        }
    }
    for draft in drafts {
        for index in 0..draft.pattern().sinks.len() {
            let (topic, span) = match &draft.pattern().sinks[index] {
                (Sink::Topic(topic), span) => (topic, *span),
                (Sink::Stream(name), span) if !contents.streams.contains_key(name) => (name, *span),
                _ => continue,
            };
            let name = match by_topic.get(topic).map(Vec::as_slice) {
                Some([only]) => only,
                Some(several) if !several.contains(topic) => {
                    report
                        .error(
                            draft.place(span, report),
                            format!("several streams have the topic `{topic}`"),
                        )
                        .help(format!("name the one that is meant: `{}`", several.join("`, `")));
                    continue;
                }
                Some(_) => topic,
                None if undeclared.contains(topic) => topic,
                None => continue,
            };
            let sink = Sink::Stream(name.clone());
            if draft.pattern().sinks[index].0 != sink {
                draft.pattern_mut().sinks[index].0 = sink;
            }
        }
        let sinks = &draft.pattern().sinks;
        if (1..sinks.len()).any(|n| sinks[..n].iter().any(|(sink, _)| *sink == sinks[n].0)) {
            let mut seen = AHashSet::new();
            draft.pattern_mut().sinks.retain(|(sink, _)| seen.insert(sink.clone()));
        }
    }
}

/// A place in a pattern that names a stream.
type Mention<'a> = (&'a Draft, Span);

struct Set<'a> {
    drafts: &'a [Draft],
    declared: &'a BTreeMap<Text, Declared<Stream>>,
    internal: &'a BTreeSet<Text>,
    streams: BTreeMap<Text, Stream>,
    first_reader: BTreeMap<&'a Text, Mention<'a>>,
    first_writer: BTreeMap<&'a Text, Mention<'a>>,
}

impl<'a> Set<'a> {
    fn new(drafts: &'a [Draft], contents: &'a Contents) -> Self {
        let (declared, internal) = (&contents.streams, &contents.internal_streams);
        let (mut first_reader, mut first_writer) = (BTreeMap::new(), BTreeMap::new());
        for draft in drafts {
            for (name, span) in draft.reads() {
                first_reader.entry(name).or_insert((draft, span));
            }
            for (name, span) in draft.writes() {
                first_writer.entry(name).or_insert((draft, span));
            }
        }
        let mut streams = BTreeMap::new();
        for name in declared.keys().chain(first_reader.keys().chain(first_writer.keys()).copied()) {
            let given = declared.get(name).map(|stream| stream.value.clone());
            let mut stream = given.unwrap_or_else(|| Stream::undeclared(name));
            stream.fed_by_patterns = first_writer.contains_key(name);
            stream.topic = stream.topic.filter(|_| !internal.contains(name));
            streams.insert(name.clone(), stream);
        }
        Self { drafts, declared, internal, streams, first_reader, first_writer }
    }

    fn check_sink_formats(&self, report: &mut Report) {
        for (name, declared) in self.declared {
            let is_written = self.first_writer.contains_key(name);
            if is_written && !matches!(declared.value.format, Format::Json | Format::Avro) {
                report
                    .error(
                        declared.place,
                        format!("`{name}` is a sink, and its format is only read"),
                    )
                    .help("set `format: json` or `format: avro`");
            }
        }
    }

    fn check_internal_streams(&self, report: &mut Report) {
        let outsiders = self.drafts.iter().filter(|d| !d.definition.defined_in.is_generated());
        for draft in outsiders {
            for (name, span) in draft.reads().chain(draft.writes()) {
                if self.internal.contains(name) {
                    report
                        .error(
                            draft.place(span, report),
                            format!("`{name}` is a stream inside a flow"),
                        )
                        .help("give it a `sink` there, and name that");
                }
            }
        }
    }

    /// A stream is fed by patterns or by a topic, never both.
    fn check_single_feeds(&self, report: &mut Report) {
        const RULE: &str = "a stream is fed by patterns or by a topic, never both";
        let mut written_topics = AHashMap::new();
        for (&name, &(writer, span)) in &self.first_writer {
            let stream = &self.streams[name];
            written_topics.extend(stream.topic.as_ref().map(|topic| (topic, (name, writer, span))));
            let is_input = stream.time != TimeSource::Record
                || stream.unnest.is_some()
                || stream.explode.is_some()
                || stream.dialect != Dialect::default();
            let reads_itself = writer.reads().any(|(read, _)| read == name);
            if is_input && self.first_reader.contains_key(name) && !reads_itself {
                let message =
                    format!("`{name}` is declared as an input, but this pattern writes it");
                report
                    .error(writer.place(span, report), message)
                    .clashes_with(self.declared[name].place)
                    .help(format!(
                        "{RULE}: write to another stream, or remove its `time` and the other \
                         settings of an input, since matches come ready, with their own times"
                    ));
            }
        }
        for draft in self.drafts {
            for (sink, span) in &draft.pattern().sinks {
                if let Sink::Topic(topic) = sink {
                    written_topics.entry(topic).or_insert((topic, draft, *span));
                }
            }
        }
        for (&name, &(reader, span)) in &self.first_reader {
            let Stream { topic: Some(topic), fed_by_patterns: false, .. } = &self.streams[name]
            else {
                continue;
            };
            if let Some(&(written, writer, written_at)) = written_topics.get(topic) {
                let by = &writer.pattern().name;
                let message =
                    format!("`{name}` reads the topic `{topic}`, which pattern `{by}` writes");
                let earlier = writer.place(written_at, report);
                report
                    .error(reader.place(span, report), message)
                    .clashes_with(earlier)
                    .help(format!("{RULE}: to get those matches, read `{written}`"));
            }
        }
    }

    /// The `ts` of a bracketed window names the time field of streams that declare none.
    fn apply_time_fields(&mut self, report: &mut Report) {
        let mut named_by: AHashMap<&Text, Mention> = AHashMap::new();
        for draft in self.drafts {
            let Some((field, span)) = &draft.pattern().time_field else { continue };
            for (name, _) in draft.reads() {
                let Some(stream) = self.streams.get_mut(name) else { continue };
                let declared = self.declared.get(name);
                let actual = match &stream.time {
                    _ if stream.fed_by_patterns || declared.is_some_and(|d| !d.sound) => continue,
                    TimeSource::Record => {
                        let path = field.split('.').map(Text::from).collect();
                        stream.time = TimeSource::Field(path, TimeFormat::default());
                        named_by.insert(name, (draft, *span));
                        continue;
                    }
                    TimeSource::Field(path, _) if path.join(".") == *field => continue,
                    TimeSource::Field(path, _) => format!("`{}`", path.join(".")),
                    fields @ TimeSource::Fields(..) => fields.to_string(),
                    TimeSource::Header(header, _) => format!("the header `{header}`"),
                };
                let earlier = named_by.get(name).map(|(other, span)| other.place(*span, report));
                let earlier = earlier.or(declared.map(|stream| stream.place)).unwrap_or_default();
                report
                    .error(draft.place(*span, report), format!("stream `{name}` is timed by {actual}, not `{field}`"))
                    .clashes_with(earlier)
                    .help("a stream has one time: name the same field, or write the window without brackets");
            }
        }
    }

    fn warn_of_idle_types(&self, report: &mut Report) {
        for (name, declared) in self.declared {
            if !declared.value.fields.is_empty()
                && self.first_writer.contains_key(name)
                && self.first_reader.contains_key(name)
            {
                report
                    .warning(
                        declared.place,
                        format!("`fields` doesn't convert the matches that feed `{name}`"),
                    )
                    .help("use CAST in the SELECT that writes them");
            }
        }
    }

    /// An undeclared name is a valid stream, so a slip of the finger gives a silent pattern.
    fn warn_of_misspelt_streams(&self, report: &mut Report) {
        const MAX_COMPARED: usize = 300;
        let is_unused = |name: &&Text| {
            !self.first_reader.contains_key(name) && !self.first_writer.contains_key(name)
        };
        let unused: Vec<_> = self.declared.keys().filter(is_unused).take(MAX_COMPARED).collect();
        let is_bare =
            |name: &Text| !self.declared.contains_key(name) && !self.streams[name].fed_by_patterns;
        let bare = self.first_reader.iter().filter(|(name, _)| is_bare(name));
        for (name, (reader, span)) in bare.take(MAX_COMPARED) {
            if let Some(meant) = nearest(name, unused.iter().map(|name| name.as_str())) {
                let message =
                    format!("`{name}` is not declared, so it is a JSON topic of that name");
                report
                    .warning(reader.place(*span, report), message)
                    .help(format!("did you mean `{meant}`?"));
            }
        }
    }
}

fn check_tables(draft: &Draft, contents: &Contents, report: &mut Report) {
    let mut waiting: Vec<&Expr> = draft.pattern().expressions().collect();
    while let Some(expression) = waiting.pop() {
        waiting.extend(expression.children());
        if let ExprKind::Lookup(table, _) = &expression.kind
            && !contents.tables.contains_key(table)
        {
            let help = match contents.tables.len() {
                0 => "declare it under `tables:`".into(),
                _ => report.suggest(table, contents.tables.keys().map(Text::as_str)),
            };
            report
                .error(draft.place(expression.span, report), format!("unknown table `{table}`"))
                .help(help);
        }
    }
}
