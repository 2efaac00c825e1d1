//! Reads one entry of a pattern file's `sigma`, and finds the files that it names.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use super::fault::Fault;
use super::model::{LEVELS, LOGSOURCE_KEYS, Level, Logsource};
use super::pipeline::Pipeline;
use super::read;
use crate::catalog::read::beside;
use crate::catalog::report::{Place, Report};
use crate::catalog::sources::Sources;
use crate::catalog::top_level::FILE_KEYS;
use crate::catalog::yaml::{self, Node};
use crate::event::Text;
use crate::language::quote;

pub const ENTRY_KEYS: &[&str] = &["rules", "from", "into", "logsource", "pipelines", "min_level"];

pub struct Entry {
    pub place: Place,
    pub stream: Text,
    /// As pattern text.
    pub sinks: String,
    pub logsource: Logsource,
    pub min_level: Option<Level>,
    pub pipeline: Pipeline,
    /// Of all its rule files, in the order of their paths.
    pub documents: Vec<Node>,
}

/// The documents of each rule file, so that entries share them and their warnings.
pub type Parsed<'a> = HashMap<&'a str, Rc<[Node]>>;

impl Entry {
    pub fn read<'a>(
        node: &Node,
        sources: &'a Sources,
        parsed: &mut Parsed<'a>,
        report: &mut Report<'a>,
    ) -> Option<Self> {
        const WHAT: &str = "an entry of `sigma`";
        let errors = report.errors();
        if !report.known_keys(node, WHAT, ENTRY_KEYS) {
            return None;
        }
        let [rules, from, into] =
            ["rules", "from", "into"].map(|it| report.required(node, WHAT, it));
        let stream = from.and_then(|from| report.text(from, "`from`"));
        let sinks = into.map_or(&[][..], Node::one_or_many).iter();
        let sinks: Vec<_> = sinks.filter_map(|it| report.text(it, "`into`").map(sink)).collect();
        for list in [rules, into].into_iter().flatten().filter(|it| it.one_or_many().is_empty()) {
            report.error(list.place, "this list is empty");
        }
        let min_level =
            node.get("min_level").and_then(|it| report.choice(it, "`min_level`", LEVELS));
        let wanted = node.get("logsource");
        let wanted = wanted.filter(|it| report.known_keys(it, "`logsource`", &LOGSOURCE_KEYS));
        let logsource = read::logsource(wanted).map_err(|fault| refuse(fault, report));
        let pipeline = pipeline(node.get("pipelines"), sources, report);
        let mut files = Vec::new();
        for path in rules.map_or(&[][..], Node::one_or_many) {
            files.extend(rule_files(path, sources, report));
        }
        files.sort_unstable();
        files.dedup();
        let is_sound = report.errors() == errors;
        let mut documents = Vec::new();
        for name in files.into_iter().filter(|_| is_sound) {
            let own = parsed.entry(name).or_insert_with(|| parse(name, sources, report).into());
            documents.extend_from_slice(own);
        }
        is_sound.then_some(Self {
            place: rules?.place,
            stream: stream?.into(),
            sinks: sinks.join(", "),
            logsource: logsource.ok()?,
            min_level,
            pipeline,
            documents,
        })
    }
}

fn sink(name: &str) -> String {
    if matches!(name, "PRINT" | "NULLOUTPUT") { name.into() } else { quote(name) }
}

fn refuse(fault: Fault, report: &mut Report) {
    report.error(fault.place, fault.cause);
}

/// A fault in a pipeline is an error, since every rule would look for the wrong thing.
fn pipeline<'a>(paths: Option<&Node>, sources: &'a Sources, report: &mut Report<'a>) -> Pipeline {
    let mut pipeline = Pipeline::default();
    for node in paths.map_or(&[][..], Node::one_or_many) {
        let Some(written) = report.text(node, "a pipeline's path") else { continue };
        let path = beside(report.file_name(node.place.file), written);
        let Some((name, text)) = sources.referenced.get_key_value(&path) else {
            let missing = || format!("there is no file {path}");
            report
                .error(node.place, sources.unreadable.get(&path).cloned().unwrap_or_else(missing))
                .help("a pipeline is a YAML file, and its path is relative to this file's folder");
            continue;
        };
        let (errors, file) = (report.errors(), report.add_file(name, text));
        let documents = yaml::parse(file, text, report);
        if report.errors() == errors && documents.iter().all(Node::is_null) {
            report.error(node.place, format!("the pipeline {name} is empty"));
        }
        for document in documents {
            pipeline.add(&document).unwrap_or_else(|fault| refuse(fault, report));
        }
    }
    pipeline
}

/// The file at a path, or the YAML files in and below the folder there.
fn rule_files<'a>(node: &Node, sources: &'a Sources, report: &mut Report) -> Vec<&'a str> {
    let Some(written) = report.text(node, "a path of `rules`") else { return Vec::new() };
    let path = beside(report.file_name(node.place.file), written);
    let is_meant = |name: &&str| {
        let lower = name.to_lowercase();
        let below = Path::new(name).strip_prefix(&path).ok();
        let is_below = below.is_some_and(|rest| rest.is_relative() && !rest.starts_with(".."));
        *name == path || (is_below && (lower.ends_with(".yml") || lower.ends_with(".yaml")))
    };
    let names = sources.referenced.keys().chain(sources.unreadable.keys());
    let files: Vec<_> = names.map(String::as_str).filter(is_meant).collect();
    if files.is_empty() {
        report
            .error(node.place, format!("there is no file of rules (*.yml, *.yaml) at {path}"))
            .help("the path is relative to this file's folder");
    }
    files
}

/// Pipelines and pattern files may lie among the rules, and are left out.
fn parse<'a>(name: &'a str, sources: &'a Sources, report: &mut Report<'a>) -> Vec<Node> {
    let Some(text) = sources.referenced.get(name) else {
        let place = Place::new(report.add_file(name, ""), 0..0);
        let cause = sources.unreadable.get(name).map_or("", String::as_str);
        report.skip(place, "this file", cause);
        return Vec::new();
    };
    let file = report.add_file(name, text);
    let parsed = report.skipping("this file", |report| yaml::parse(file, text, report));
    if parsed.as_ref().is_some_and(|documents| documents.iter().all(Node::is_null)) {
        report.skip(Place::new(file, 0..0), "this file", "it is empty");
    }
    let is_other = |document: &Node| {
        let has = |key: &&str| document.get(key).is_some();
        document.is_null()
            || (!has(&"title") && FILE_KEYS.iter().chain(&["transformations", "vars"]).any(has))
    };
    parsed.into_iter().flatten().filter(|document| !is_other(document)).collect()
}
