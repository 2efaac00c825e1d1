//! Reads the entries of `tests`, against the set that they test.

use std::collections::BTreeSet;

use super::model::{Catalog, Envelope, Test, TestRows};
use super::report::Report;
use super::tables;
use super::yaml::Node;
use crate::event::{MILLISECOND, Micros, Text, Value};
use crate::language::Sink;

pub const TEST_KEYS: &[&str] = &["name", "given", "until", "expect", "compare", "tables"];
/// What may stand beside the stream's name in an entry of `given`.
pub const ENVELOPE_KEYS: &[&str] = &["at", "key", "headers"];
pub const COMPARISONS: &[(&str, bool)] = &[("all_fields", false), ("listed_fields", true)];

/// Reads the tests. `complete` says that no pattern was lost to an error; if one was, a stream that
/// seems unknown may be its own.
pub fn read(nodes: &[Node], catalog: &Catalog, complete: bool, report: &mut Report) -> Vec<Test> {
    let mut sinks = BTreeSet::new();
    if !nodes.is_empty() {
        let all = catalog.patterns.iter().flat_map(|definition| &definition.pattern.sinks);
        sinks.extend(all.flat_map(|(sink, _)| catalog.sink_names(sink)));
    }
    let places: Vec<_> = nodes.iter().map(|node| node.place).collect();
    let lines = report.positions(&places);
    let mut reader = Reader { catalog, sinks, complete, report };
    nodes.iter().zip(lines).filter_map(|(node, (line, _))| reader.test(node, line)).collect()
}

impl Catalog {
    /// The names that a test may call a sink by: its own, and its topic's.
    pub fn sink_names<'a>(&'a self, sink: &'a Sink) -> impl Iterator<Item = &'a str> {
        let names = match sink {
            Sink::Stream(name) => match self.streams.get(name).and_then(|s| s.topic.as_deref()) {
                Some(topic) => [Some(name.as_str()), (topic != name).then_some(topic)],
                None => [None, None],
            },
            Sink::Topic(topic) => [Some(topic.as_str()), None],
            Sink::Print => [Some("PRINT"), None],
            Sink::Null => [Some("NULLOUTPUT"), None],
        };
        names.into_iter().flatten()
    }
}

struct Reader<'a, 'r> {
    catalog: &'a Catalog,
    sinks: BTreeSet<&'a str>,
    complete: bool,
    report: &'a mut Report<'r>,
}

impl Reader<'_, '_> {
    fn test(&mut self, node: &Node, line: usize) -> Option<Test> {
        let spelt_well = self.report.known_keys(node, "a test", TEST_KEYS);
        let name = node.get("name").and_then(|name| self.report.text(name, "`name`"));
        let compare =
            node.get("compare").and_then(|c| self.report.choice(c, "`compare`", COMPARISONS));
        let mut test = Test {
            name: name.map_or_else(|| format!("the test at line {line}"), Into::into),
            given: Vec::new(),
            envelopes: Vec::new(),
            until: node.get("until").and_then(|until| self.report.time(until, "`until`")),
            expect: Vec::new(),
            tables: Vec::new(),
            listed_fields_only: compare.unwrap_or_default(),
            file: self.report.file_name(node.place.file).into(),
            line,
        };
        for entry in node.get("given").map_or(&[][..], |given| self.report.list(given, "`given`")) {
            let next = test.envelopes.last().map_or(0, |last| last.timestamp + MILLISECOND);
            if let Some((record, envelope)) = self.given(entry, next) {
                test.given.push(record);
                test.envelopes.push(envelope);
            }
        }
        for (name, rows) in node.get("tables").map_or(&[][..], |n| self.report.map(n, "`tables`")) {
            test.tables.extend(self.rows(name, rows).map(|rows| (name.written().into(), rows)));
        }
        let expect = node.get("expect");
        for (sink, records) in expect.map_or(&[][..], |node| self.report.map(node, "`expect`")) {
            test.expect.push(self.expected(sink, records));
        }
        if spelt_well && expect.is_none_or(|expect| expect.is_map() && expect.entries().is_empty())
        {
            self.report
                .error(node.place, "this test expects nothing")
                .help("add `expect`, with the records of a sink; `alerts: []` asserts silence");
        }
        Some(test)
    }

    fn given(&mut self, entry: &Node, next: Micros) -> Option<((Text, Value), Envelope)> {
        let entries = entry.entries();
        let names_a_stream = |(key, _): &&(Node, Node)| !ENVELOPE_KEYS.contains(&key.written());
        let Some((stream, value)) = entries.iter().find(names_a_stream).or(entries.first()) else {
            self.report
                .error(entry.place, "an entry of `given` is a stream's name and a record")
                .help("write it as `- logins: {ts: 1000, user: u1}`");
            return None;
        };
        let mut envelope = Envelope { timestamp: next, key: None, headers: Vec::new() };
        for (key, value) in entries.iter().filter(|(key, _)| key.written() != stream.written()) {
            match key.written() {
                "at" => envelope.timestamp = self.report.time(value, "`at`").unwrap_or(next),
                "key" => envelope.key = Some(value.to_value(true)).filter(|key| !key.is_null()),
                "headers" => {
                    for (name, value) in self.report.map(value, "`headers`") {
                        let text = self.report.text(value, "a header").unwrap_or_default();
                        envelope.headers.push((name.written().into(), text.into()));
                    }
                }
                other => {
                    self.report
                        .error(key.place, format!("unknown key `{other}` beside a record"))
                        .help("begin each record with `- `; only `at`, `key` and `headers` stand beside one");
                }
            }
        }
        self.check_input(stream);
        Some(((stream.written().into(), value.to_value(true)), envelope))
    }

    fn check_input(&mut self, node: &Node) {
        let name = node.written();
        match self.catalog.streams.get(name) {
            Some(stream) if stream.fed_by_patterns => {
                self.report
                    .error(node.place, format!("patterns feed `{name}`, so it has no other input"))
                    .help("give the records that make those patterns match");
            }
            None if self.complete => {
                let inputs = self.catalog.streams.values().filter(|stream| !stream.fed_by_patterns);
                let help = self.report.suggest(name, inputs.map(|stream| stream.name.as_str()));
                self.report.error(node.place, format!("no pattern reads `{name}`")).help(help);
            }
            _ => {}
        }
    }

    fn expected(&mut self, sink: &Node, records: &Node) -> (Text, Vec<Value>) {
        let name = sink.written();
        if self.complete && !self.sinks.contains(name) {
            let help = self.report.suggest(name, self.sinks.iter().copied());
            self.report.error(sink.place, format!("no pattern writes `{name}`")).help(help);
        }
        if records.is_null() {
            self.report
                .error(sink.place, format!("`{name}` needs a list of records"))
                .help("write `[]` to assert silence");
        }
        let records = self.report.list(records, &format!("the records of `{name}`"));
        (name.into(), records.iter().map(|record| record.to_value(true)).collect())
    }

    fn rows(&mut self, name: &Node, rows: &Node) -> Option<TestRows> {
        let Some(table) = self.catalog.tables.get(name.written()) else {
            let known = self.catalog.tables.keys().map(Text::as_str);
            let help = self.report.suggest(name.written(), known);
            self.report.error(name.place, format!("unknown table `{}`", name.written())).help(help);
            return None;
        };
        let exact = tables::declares_decimals(&table.fields);
        if table.key.is_some() {
            return Some(TestRows::Listed(tables::rows(
                rows,
                table.key.as_deref(),
                exact,
                self.report,
            )));
        }
        let what = "the rows of a table that goes by its records' keys";
        let keyed = self.report.map(rows, what).iter();
        let pair = |(key, row): &(Node, Node)| (key.to_value(false), row.to_value(exact));
        Some(TestRows::Keyed(keyed.map(pair).collect()))
    }
}
