//! The rules and correlations that the entries choose, with filters and pipelines applied.

use std::collections::{HashMap, HashSet};

use super::entry::Entry;
use super::fault::{Fault, Read, fault, flag, required};
use super::model::{Correlation, Detection, Filter, Header, Logsource};
use super::pipeline::Applied;
use super::read;
use crate::catalog::report::Report;
use crate::catalog::yaml::Node;

/// A rule or a correlation, in one entry.
pub struct Member<'a> {
    pub entry: &'a Entry,
    pub header: Header,
    /// Of its pattern.
    pub name: String,
    pub body: Read<Body>,
    /// The rules that it keeps from raising alerts, even if it can't be run itself.
    pub silences: Vec<String>,
}

pub enum Body {
    Rule(Detection, Applied),
    Correlation(Correlation),
    /// A rule of another logsource than the entry's.
    LeftOut,
}

impl Member<'_> {
    /// A rule without a level is never left out for it.
    pub fn is_grave_enough(&self) -> bool {
        self.header.level.is_none_or(|level| Some(level) >= self.entry.min_level)
    }
}

pub fn skip(what: &str, fault: &Fault, report: &mut Report) {
    report.skip(fault.place, what, &fault.cause);
}

pub fn gather<'a>(entries: &'a [Entry], report: &mut Report) -> Vec<Member<'a>> {
    let (mut members, mut names) = (Vec::new(), HashSet::new());
    for entry in entries {
        let (filters, documents): (Vec<_>, Vec<_>) = entry.documents.iter().partition(is_filter);
        let read = |document| read::filter(document).map_err(|it| skip("this filter", &it, report));
        let filters: Vec<_> = filters.into_iter().flat_map(read).collect();
        let (first, mut ids) = (members.len(), HashMap::new());
        for document in documents {
            let mut member = match member(document, entry, &filters) {
                Ok(member) => member,
                Err(fault) => {
                    skip("this rule", &fault, report);
                    continue;
                }
            };
            let Header { id, place, .. } = &member.header;
            if !matches!(member.body, Ok(Body::LeftOut)) {
                let earlier = id.as_ref().map(|id| *ids.entry(id.to_lowercase()).or_insert(*place));
                if let Some(earlier) = earlier.filter(|earlier| earlier != place) {
                    report
                        .skip(*place, "this rule", "another has the same id")
                        .clashes_with(earlier);
                    continue;
                }
                member.name = unique(&member.name, &entry.stream, &mut names);
            }
            members.push(member);
        }
        warn_of_idle_filters(&filters, &members[first..], report);
    }
    members
}

fn is_filter(document: &&Node) -> bool {
    document.get("filter").is_some() && document.get("detection").is_none()
}

fn member<'a>(document: &Node, entry: &'a Entry, filters: &[Filter]) -> Read<Member<'a>> {
    if let Some(action) = document.get("action") {
        return fault(action.place, "`action` is of Sigma 1: write each rule out in full");
    }
    let header = read::header(document)?;
    let mut silences = Vec::new();
    let body = match document.get("correlation") {
        Some(correlation) => {
            // The specification puts it at the top, and pySigma in the correlation.
            let generate = document.get("generate").or(correlation.get("generate"));
            if !flag(generate, "`generate`")? {
                let rules = correlation.get("rules").map_or(&[][..], Node::one_or_many);
                silences.extend(rules.iter().map(|rule| rule.written().to_owned()));
            }
            read::correlation(correlation).map(Body::Correlation)
        }
        None => match read::logsource(document.get("logsource"))? {
            logsource if logsource.has(&entry.logsource) => {
                rule(document, &header, logsource, entry, filters)
            }
            _ => Ok(Body::LeftOut),
        },
    };
    let name = header.id.as_ref().or(header.name.as_ref()).unwrap_or(&header.title).trim().into();
    Ok(Member { entry, header, name, body, silences })
}

fn rule(
    document: &Node,
    header: &Header,
    logsource: Logsource,
    entry: &Entry,
    filters: &[Filter],
) -> Read<Body> {
    // `timeframe` is of Sigma 1, where only an aggregation gave it a meaning.
    let mut parts = vec![read::detection(required(document, "a rule", "detection")?, "timeframe")?];
    let filters = filters.iter().filter(|filter| filter.applies_to(header, &logsource));
    parts.extend(filters.map(|filter| filter.detection.clone()));
    let (detection, applied) = entry.pipeline.apply(header, logsource, Detection::All(parts))?;
    Ok(Body::Rule(detection, applied))
}

/// A rule that runs in several entries has its stream's name after its own, in all but the first.
fn unique(name: &str, stream: &str, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}.{stream}.{number}"));
    let mut names = [name.into(), format!("{name}.{stream}")].into_iter().chain(numbered);
    names.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

fn warn_of_idle_filters(filters: &[Filter], members: &[Member], report: &mut Report) {
    for (rule, place) in filters.iter().flat_map(|filter| filter.rules.iter().flatten()) {
        if !members.iter().any(|member| member.header.is_called(rule)) {
            report
                .warning(*place, format!("this filter names `{rule}`, but there is no such rule"))
                .help("a filter applies to the rules of its own entry of `sigma`");
        }
    }
}
