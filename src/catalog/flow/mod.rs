//! Flows: lists of components over named streams, lowered to ordinary patterns.

mod composites;
mod diagram;
mod generate;
mod lower;
mod parameters;
mod syntax;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

pub use diagram::diagram;
#[cfg(test)]
pub(super) use {composites::COMPOSITE_KEYS, syntax::COMPONENTS};

use super::draft::Draft;
use super::model::Flow;
use super::read::beside;
use super::report::{Place, Report};
use super::sources::Sources;
use super::top_level::check_top_level;
use super::yaml::{self, Node};
use crate::event::{StoredFormat, Text};
use composites::Composites;
use generate::Generator;
use syntax::Step;

/// The flows and composites of a set, as they are written.
#[derive(Default)]
pub struct Flows {
    flows: Vec<(Text, Place, Vec<Step>)>,
    composites: Composites,
    imports: Vec<Node>,
}

pub struct Lowered {
    pub drafts: Vec<Draft>,
    pub internal_streams: BTreeSet<Text>,
    pub outlines: Vec<Flow>,
    pub format_needed: StoredFormat,
}

impl Flows {
    pub fn gather(&mut self, document: &Node, report: &mut Report) {
        self.gather_composites(document, report);
        let Some(flow) = document.get("flow") else { return };
        let given = document.get("flow_name").and_then(|name| report.text(name, "`flow_name`"));
        let stem = Path::new(report.file_name(flow.place.file)).file_stem().unwrap_or_default();
        let name = given.map_or_else(|| stem.to_string_lossy().into(), Text::from);
        self.flows.push((name, flow.place, syntax::steps(flow, report)));
    }

    fn gather_composites(&mut self, document: &Node, report: &mut Report) {
        self.imports.extend_from_slice(document.get("import").map_or(&[], Node::one_or_many));
        let composites = document.get("composites");
        for (name, node) in composites.map_or(&[][..], |node| report.map(node, "`composites`")) {
            self.composites.define(name, node, report);
        }
    }

    fn import<'a>(&mut self, sources: &'a Sources, report: &mut Report<'a>) {
        let mut read: HashSet<&str> = sources.files.iter().map(|file| file.name.as_str()).collect();
        while let Some(import) = self.imports.pop() {
            let Some(written) = report.text(&import, "a file to import") else { continue };
            let path = beside(report.file_name(import.place.file), written);
            match sources.referenced.get_key_value(&path) {
                _ if read.contains(path.as_str()) => {}
                Some((name, text)) => {
                    read.insert(name);
                    for document in yaml::parse(report.add_file(name, text), text, report) {
                        check_top_level(&document, report);
                        self.gather_composites(&document, report);
                    }
                }
                None => {
                    report
                        .error(import.place, format!("there is no file {path}"))
                        .help("the path is relative to this file's folder");
                }
            }
        }
    }

    pub fn lower<'a>(mut self, sources: &'a Sources, report: &mut Report<'a>) -> Lowered {
        self.import(sources, report);
        let mut generator = Generator::default();
        let mut outlines = Vec::new();
        let mut names = HashMap::new();
        let mut sizes = self.composites.sizes(report);
        for (name, place, steps) in &self.flows {
            if let Some(earlier) = names.insert(name, *place) {
                report
                    .error(*place, format!("two flows are named `{name}`"))
                    .clashes_with(earlier)
                    .help("a flow is named after its file; set `flow_name` beside one of them");
            } else if sizes.admit(steps, report) {
                let components = lower::flow(name, steps, &self.composites, &mut generator, report);
                outlines.push(Flow { name: name.clone(), components });
            }
        }
        let (drafts, internal_streams) = generator.finish();
        let format_needed =
            if self.composites.take_decimals() { StoredFormat::V2 } else { StoredFormat::V1 };
        Lowered { drafts, internal_streams, outlines, format_needed }
    }
}
