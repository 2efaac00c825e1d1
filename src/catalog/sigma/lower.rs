//! Ties correlations to their rules, decides which of them all raise alerts, and writes those.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::entry::Entry;
use super::fault::{Read, fault};
use super::members::{self, Body, Member, skip};
use super::model::Correlation;
use super::write::{self, Input, field_path};
use crate::catalog::draft::Draft;
use crate::catalog::report::Report;
use crate::event::Text;
use crate::language::quote;

/// Correlations of correlations, at most.
const MAX_CHAIN: usize = 16;

#[derive(Default)]
pub struct Lowered {
    pub drafts: Vec<Draft>,
    pub internal_streams: BTreeSet<Text>,
}

pub fn lower(entries: &[Entry], report: &mut Report) -> Lowered {
    let members = members::gather(entries, report);
    let mut set = Set::new(&members);
    let alerting = set.alerting();
    let mut read = HashSet::new();
    alerting.iter().for_each(|&number| set.add_inputs(number, &mut read));
    let mut lowered = Lowered::default();
    let mut wanted: Vec<_> = alerting.iter().chain(read.difference(&alerting)).copied().collect();
    wanted.sort_by_key(|&number| (set.links[&number].as_ref().map_or(0, |it| it.height), number));
    let mut failed = HashSet::new();
    for number in wanted {
        let sinks = [
            alerting.contains(&number).then(|| members[number].entry.sinks.clone()),
            read.contains(&number).then(|| quote(&alerts_of(&members[number]))),
        ];
        let sinks = sinks.into_iter().flatten().collect::<Vec<_>>().join(", ");
        match set.write(number, &sinks, &failed) {
            Ok((drafts, stream)) => {
                lowered.drafts.extend(drafts);
                let alerts = read.contains(&number).then(|| alerts_of(&members[number]));
                lowered.internal_streams.extend(stream.into_iter().chain(alerts));
            }
            Err(fault) => {
                skip(&format!("the rule `{}`", members[number].name), &fault, report);
                failed.insert(number);
            }
        }
    }
    for entry in entries {
        let is_own = |number: &usize| std::ptr::eq(members[*number].entry, entry);
        let is_used = |(number, link): (&usize, &Read<Link>)| {
            alerting.contains(number)
                && (is_own(number) || link.iter().flat_map(|it| &it.rules).any(is_own))
        };
        if !set.links.iter().any(is_used) {
            report
                .warning(entry.place, "none of these rules raises alerts")
                .help("check `logsource` and `min_level`");
        }
    }
    lowered
}

/// The stream on which other correlations read a correlation's alerts.
fn alerts_of(member: &Member) -> Text {
    format!("{}:alerts", member.name).into()
}

/// How a member rests on others.
#[derive(Clone, Default)]
struct Link {
    /// The members that a correlation names.
    inputs: Vec<usize>,
    /// The plain rules at the bottom of it.
    rules: BTreeSet<usize>,
    height: usize,
    /// Whether all that it rests on is of another logsource than its entry's.
    is_left_out: bool,
}

struct Set<'a> {
    members: &'a [Member<'a>],
    /// By id, in lower case, and by name.
    called: HashMap<String, Vec<usize>>,
    links: HashMap<usize, Read<Link>>,
    /// By member and field.
    paths: HashMap<(usize, String), Vec<String>>,
}

impl<'a> Set<'a> {
    fn new(members: &'a [Member<'a>]) -> Self {
        let mut called: HashMap<_, Vec<_>> = HashMap::new();
        for (number, Member { header, .. }) in members.iter().enumerate() {
            for name in header.id.iter().chain(&header.name) {
                called.entry(name.to_lowercase()).or_default().push(number);
            }
        }
        let mut set = Self { members, called, links: HashMap::new(), paths: HashMap::new() };
        (0..members.len()).for_each(|number| _ = set.link(number, &mut Vec::new()));
        set
    }

    /// The members that `reference` may mean to `from`, those of its own entry first.
    fn meant(&self, reference: &str, from: usize) -> Vec<usize> {
        let called = self.called.get(&reference.to_lowercase()).into_iter().flatten().copied();
        let mut meant: Vec<_> =
            called.filter(|&it| self.members[it].header.is_called(reference)).collect();
        meant.sort_by_key(|&it| !self.share_entry(it, from));
        meant
    }

    fn share_entry(&self, one: usize, other: usize) -> bool {
        std::ptr::eq(self.members[one].entry, self.members[other].entry)
    }

    /// `above` holds the correlations that wait for this one.
    fn link(&mut self, number: usize, above: &mut Vec<usize>) -> Read<Link> {
        if let Some(known) = self.links.get(&number) {
            return known.clone();
        }
        let members = self.members;
        let link = match &members[number].body {
            Ok(Body::Rule(..)) => Ok(Link { rules: [number].into(), ..Link::default() }),
            Ok(Body::LeftOut) => Ok(Link { is_left_out: true, ..Link::default() }),
            Ok(Body::Correlation(correlation)) => {
                above.push(number);
                let link = self.link_correlation(number, correlation, above);
                above.pop();
                link
            }
            Err(fault) => Err(fault.clone()),
        };
        self.links.insert(number, link.clone());
        link
    }

    fn link_correlation(
        &mut self,
        number: usize,
        correlation: &Correlation,
        above: &mut Vec<usize>,
    ) -> Read<Link> {
        let too_long = format!("correlations may be chained at most {MAX_CHAIN} deep");
        let (mut link, mut lacking) = (Link { is_left_out: true, ..Link::default() }, None);
        for (name, place) in &correlation.rules {
            let meant = self.meant(name, number);
            if meant.is_empty() {
                return fault(*place, format!("there is no rule with the id or name `{name}`"));
            } else if meant.iter().any(|it| above.contains(it)) {
                return fault(*place, format!("`{name}` rests on this correlation in turn"));
            } else if above.len() > MAX_CHAIN {
                return fault(*place, too_long);
            }
            let mut found = None;
            for &other in &meant {
                match self.link(other, above) {
                    Ok(inner) if inner.is_left_out => {}
                    Ok(inner) => {
                        found = Some((other, inner));
                        break;
                    }
                    Err(inner) => {
                        return fault(*place, format!("`{name}` can't be run: {}", inner.cause));
                    }
                }
            }
            let Some((other, inner)) = found else {
                lacking = Some((name, *place));
                continue;
            };
            link.is_left_out &= other != meant[0] && self.share_entry(meant[0], number);
            link.height = link.height.max(inner.height + 1);
            link.inputs.push(other);
            link.rules.extend(inner.rules);
        }
        match lacking {
            Some((name, place)) if !link.is_left_out => {
                fault(place, format!("`logsource` leaves out `{name}`, and no other entry has it"))
            }
            _ if link.height > MAX_CHAIN => fault(self.members[number].header.place, too_long),
            _ => Ok(link),
        }
    }

    /// With those that would, but can't be run.
    fn alerting(&self) -> HashSet<usize> {
        let chosen = (0..self.members.len())
            .filter(|number| !self.links[number].as_ref().is_ok_and(|link| link.is_left_out));
        let mut silent = HashSet::new();
        for number in chosen.clone() {
            let silences = &self.members[number].silences;
            match &self.links[&number] {
                _ if silences.is_empty() => {}
                Ok(link) => silent.extend(&link.inputs),
                // A broken one is still to be named, also where it is its own input.
                Err(_) => silent.extend(
                    silences
                        .iter()
                        .filter_map(|name| self.meant(name, number).first().copied())
                        .filter(|other| self.links[other].is_ok()),
                ),
            }
        }
        // Entries that share a correlation and its rules would raise each of its alerts twice.
        let mut seen = HashSet::new();
        let is_first = |number: &usize| {
            let rules = self.links[number].as_ref().map(|link| &link.rules).ok();
            seen.insert((self.members[*number].header.place, rules))
        };
        let loud = chosen.filter(|it| self.members[*it].is_grave_enough() && !silent.contains(it));
        loud.filter(is_first).collect()
    }

    /// Adds the correlations whose alerts this one reads, however indirectly.
    fn add_inputs(&self, number: usize, read: &mut HashSet<usize>) {
        for &input in self.links[&number].iter().flat_map(|link| &link.inputs) {
            if matches!(self.members[input].body, Ok(Body::Correlation(_))) && read.insert(input) {
                self.add_inputs(input, read);
            }
        }
    }

    fn write(
        &mut self,
        number: usize,
        sinks: &str,
        failed: &HashSet<usize>,
    ) -> Read<(Vec<Draft>, Option<Text>)> {
        let (members, link) = (self.members, self.links[&number].clone()?);
        let Member { entry, header, name, body, .. } = &members[number];
        let correlation = match body {
            Ok(Body::Correlation(correlation)) => correlation,
            Ok(Body::Rule(detection, _)) => {
                return Ok((
                    vec![write::rule(name, header, detection, &entry.stream, sinks)?],
                    None,
                ));
            }
            Ok(Body::LeftOut) | Err(_) => return Ok((Vec::new(), None)),
        };
        for alias in &correlation.aliases {
            if !link.inputs.iter().any(|&it| members[it].header.is_called(&alias.rule)) {
                return fault(alias.place, format!("`{}` is not one of its rules", alias.rule));
            }
        }
        let mut inputs = Vec::new();
        for (&input, (name, place)) in link.inputs.iter().zip(&correlation.rules) {
            let (stream, detection) = match &members[input].body {
                _ if failed.contains(&input) => {
                    return fault(*place, format!("`{name}` can't be run"));
                }
                Ok(Body::Rule(detection, _)) => {
                    (members[input].entry.stream.clone(), Some(detection))
                }
                _ => (alerts_of(&members[input]), None),
            };
            let fields = correlation.group_by.iter().chain(&correlation.fields);
            let fields = fields.map(|field| self.paths(correlation, input, field)).collect();
            inputs.push(Input { stream, detection, fields });
        }
        write::correlation(name, header, correlation, &inputs, sinks)
    }

    /// Where the events of the member `input` may hold a field of `correlation`. In another
    /// correlation's alert that is its group, or else its newest event.
    fn paths(&mut self, correlation: &Correlation, input: usize, field: &str) -> Vec<String> {
        let Member { header, body, .. } = &self.members[input];
        let mut aliases = correlation.aliases.iter();
        let alias = aliases.find(|alias| alias.name == field && header.is_called(&alias.rule));
        let field = alias.map_or(field, |alias| &alias.field);
        let key = (input, field.to_owned());
        if let Some(known) = self.paths.get(&key) {
            return known.clone();
        }
        let paths: Vec<_> = match body {
            Ok(Body::Correlation(inner)) if inner.group_by.contains(&key.1) => {
                vec![format!(".group.{}", quote(field))]
            }
            Ok(Body::Correlation(inner)) => {
                let inputs = self.links[&input].clone().unwrap_or_default().inputs;
                let below = inputs.into_iter().flat_map(|it| self.paths(inner, it, field));
                let below: BTreeSet<_> = below.collect();
                below.iter().map(|path| format!(".events[-1]{path}")).collect()
            }
            Ok(Body::Rule(_, applied)) => {
                applied.fields_for(field).iter().map(|it| field_path(it)).collect()
            }
            Ok(Body::LeftOut) | Err(_) => Vec::new(),
        };
        self.paths.insert(key, paths.clone());
        paths
    }
}
