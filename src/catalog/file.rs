//! Reads the top level of pattern files, and gathers what they hold.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::draft::{Draft, Drafter};
use super::flow::Flows;
use super::model::{DefinedIn, Flow, Stream, Table};
use super::parsed::ParsedFiles;
use super::read::beside;
use super::report::{Place, Report};
use super::sources::{Source, Sources};
use super::streams::{self, Declared};
use super::top_level::{FILE_KEYS, SIGMA_KEYS, check_top_level, is_settings};
use super::yaml::{self, Kind, Node, Style};
use super::{dialect, sigma, tables};
use crate::event::{StoredFormat, Text};

/// What the files of a set hold.
#[derive(Default)]
pub struct Contents {
    pub streams: BTreeMap<Text, Declared<Stream>>,
    pub tables: BTreeMap<Text, Declared<Table>>,
    pub drafts: Vec<Draft>,
    pub flows: Flows,
    /// The entries of `sigma`.
    pub sigma: Vec<Node>,
    pub tests: Vec<Node>,
    /// The streams inside flows and correlations.
    pub internal_streams: BTreeSet<Text>,
    /// After such errors, a name that seems unknown may only have been lost.
    pub lost_a_file: bool,
    pub lost_a_pattern: bool,
    pub settings_format: StoredFormat,
    pub parsed: ParsedFiles,
}

impl Contents {
    pub fn add_file<'a>(
        &mut self,
        file: &'a Source,
        sources: &Sources,
        drafter: &Drafter,
        report: &mut Report<'a>,
    ) {
        let errors = report.errors();
        let documents = self.parsed.parse(file, &drafter.previous.parsed, report);
        // Errors inside a file that could be read lose no more than their own entries.
        let errors = if documents.is_empty() { errors } else { report.errors() };
        for document in documents.iter() {
            check_top_level(document, report);
        }
        self.lost_a_file |= report.errors() > errors;
        for document in documents.iter() {
            self.add_document(document, sources, drafter, report);
        }
    }

    fn add_document(
        &mut self,
        document: &Node,
        sources: &Sources,
        drafter: &Drafter,
        report: &mut Report,
    ) {
        for (name, node) in document.get("streams").map_or(&[][..], |n| report.map(n, "`streams`"))
        {
            let stream = streams::read(name, node, sources, report);
            self.settings_format = self.settings_format.max(dialect::format_needed(node));
            declare(&mut self.streams, "stream", name, stream, report);
        }
        for (name, node) in document.get("tables").map_or(&[][..], |n| report.map(n, "`tables`")) {
            let table = tables::read(name, node, report);
            self.settings_format = self.settings_format.max(dialect::format_needed(node));
            declare(&mut self.tables, "table", name, table, report);
        }
        let errors = report.errors();
        for node in document.get("patterns").map_or(&[][..], |n| report.list(n, "`patterns`")) {
            self.drafts.extend(drafter.draft(node, DefinedIn::File, report));
        }
        self.flows.gather(document, report);
        if let Some(entries) = document.get("sigma") {
            self.sigma.extend_from_slice(report.list(entries, "`sigma`"));
        }
        if document.entries().iter().any(|(key, _)| key.written() == "sigma") {
            self.settings_format = self.settings_format.max(StoredFormat::V2);
        }
        self.lost_a_pattern |= report.errors() > errors;
        if let Some(tests) = document.get("tests") {
            self.tests.extend_from_slice(report.list(tests, "`tests`"));
        }
    }

    /// Turns the flows of all files into patterns, and gives their outlines.
    pub fn lower_flows<'a>(&mut self, sources: &'a Sources, report: &mut Report<'a>) -> Vec<Flow> {
        let errors = report.errors();
        let lowered = std::mem::take(&mut self.flows).lower(sources, report);
        self.lost_a_pattern |= report.errors() > errors;
        self.settings_format = self.settings_format.max(lowered.format_needed);
        self.drafts.extend(lowered.drafts);
        self.internal_streams = lowered.internal_streams;
        lowered.outlines
    }

    /// Turns the Sigma rules of all files into patterns.
    pub fn lower_sigma<'a>(&mut self, sources: &'a Sources, report: &mut Report<'a>) {
        let errors = report.errors();
        let lowered = sigma::lower(&self.sigma, sources, report);
        self.lost_a_pattern |= report.errors() > errors;
        self.drafts.extend(lowered.drafts);
        self.internal_streams.extend(lowered.internal_streams);
    }

    pub fn add_api_pattern<'a>(
        &mut self,
        source: &'a Source,
        drafter: &Drafter,
        report: &mut Report<'a>,
    ) {
        let place = Place::new(report.add_file(&source.name, &source.text), 0..source.text.len());
        let node = Node { place, kind: Kind::Scalar(source.text.clone(), Style::Verbatim) };
        let Some(draft) = drafter.draft(&node, DefinedIn::Api, report) else {
            self.lost_a_pattern = true;
            return;
        };
        let pattern = draft.pattern();
        if pattern.name != source.name {
            let message =
                format!("the pattern must be named `{}`, not `{}`", source.name, pattern.name);
            report.error(draft.place(pattern.name_span, report), message);
        }
        self.drafts.push(draft);
    }
}

/// Several files may declare one name, if they agree.
fn declare<T: PartialEq>(
    all: &mut BTreeMap<Text, Declared<T>>,
    kind: &str,
    name: &Node,
    new: Declared<T>,
    report: &mut Report,
) {
    match all.entry(name.written().into()) {
        Entry::Vacant(entry) => _ = entry.insert(new),
        Entry::Occupied(entry) => {
            let first = entry.get();
            if first.sound && new.sound && first.value != new.value {
                report
                    .error(
                        new.place,
                        format!("{kind} `{}` is declared twice, differently", entry.key()),
                    )
                    .clashes_with(first.place)
                    .help("make the two the same, or keep one");
            }
        }
    }
}

impl Source {
    /// The paths of the schema and composite files that this file refers to.
    pub fn references(&self) -> Vec<String> {
        let mut paths = Vec::new();
        for document in self.documents_mentioning(&["schema_file", "import"]) {
            let streams = document.get("streams").map_or(&[][..], Node::entries);
            let schemas = streams.iter().filter_map(|(_, stream)| stream.get("schema_file"));
            let imports = document.get("import").map_or(&[][..], Node::one_or_many);
            paths.extend(schemas.chain(imports).map(|path| beside(&self.name, path.written())));
        }
        paths
    }

    /// The paths of the Sigma rules and pipelines that this file refers to. Each may be a folder.
    pub fn sigma_references(&self) -> Vec<String> {
        let documents = self.documents_mentioning(&["sigma"]);
        let entries = documents.iter().filter_map(|it| it.get("sigma")).flat_map(Node::one_or_many);
        let lists = entries.flat_map(|entry| ["rules", "pipelines"].map(|key| entry.get(key)));
        let paths = lists.flatten().flat_map(Node::one_or_many).map(Node::written);
        paths.filter(|path| !path.trim().is_empty()).map(|path| beside(&self.name, path)).collect()
    }

    /// Whether it has a key of Sigma's and none of a pattern file's. It is not parsed, since
    /// thousands of rules are asked at every poll.
    pub fn looks_like_sigma(&self) -> bool {
        self.has_line_with_key(SIGMA_KEYS) && !self.looks_like_patterns()
    }

    pub fn looks_like_patterns(&self) -> bool {
        self.has_line_with_key(FILE_KEYS) && !self.has_line_with_key(&["title"])
    }

    fn has_line_with_key(&self, keys: &[&str]) -> bool {
        let has = |line: &str, key| line.strip_prefix(key).is_some_and(|it| it.starts_with(':'));
        self.text.lines().any(|line| keys.iter().any(|key| has(line, *key)))
    }

    /// Whether this is the service's settings file, which may lie among the pattern files.
    pub fn is_settings(&self) -> bool {
        self.documents_mentioning(&["application_id", "kafka"]).iter().any(is_settings)
    }

    pub fn has_tests(&self) -> bool {
        self.documents_mentioning(&["tests"]).iter().any(|document| document.get("tests").is_some())
    }

    /// The documents, if any of `words` occurs at all: large files mostly needn't be parsed.
    fn documents_mentioning(&self, words: &[&str]) -> Vec<Node> {
        if !words.iter().any(|word| self.text.contains(word)) {
            return Vec::new();
        }
        let mut report = Report::default();
        yaml::parse(report.add_file(&self.name, &self.text), &self.text, &mut report)
    }
}
