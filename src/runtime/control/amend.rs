//! Works out the next catalog record: which patterns keep their state, which are stopped, and which run
//! in place. The instance that proposes a catalog record decides this, so all instances agree.

use std::collections::BTreeMap;

use ahash::{AHashMap, AHashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::catalog::{Catalog, Definition};
use crate::event::{StoredFormat, Text};
use crate::language::Sink;
use crate::plan::Plan;
use crate::runtime::versions::catalog_record::{Cause, Entry, Stopped};

/// What is to change beside the sources.
#[derive(Clone)]
pub enum Amendment {
    /// Only what follows from the sources and the topics' partition counts.
    Regroup,
    Stop(Vec<Text>, Stopped),
    Start(Text),
    /// Moves the application to a newer stored format.
    Upgrade(StoredFormat),
}

pub type Entries = BTreeMap<Text, Entry>;

/// The entries of `version`, and their plan. `before` only saves planning again.
pub fn amend(
    (old, before): (&Entries, &Plan),
    (version, format, catalog): (u64, StoredFormat, &Catalog),
    amendment: &Amendment,
    partitions: &dyn Fn(&str) -> Option<u32>,
) -> (Entries, Plan) {
    let mut entries = carry_over(old, version, catalog, amendment);
    let planned = plan(before, format, catalog, &entries);
    if place(&mut entries, version, &planned, partitions) {
        let planned = plan(before, format, catalog, &entries);
        return (entries, planned);
    }
    (entries, planned)
}

pub fn plan(before: &Plan, format: StoredFormat, catalog: &Catalog, entries: &Entries) -> Plan {
    before.update_for(format, catalog, &|definition| {
        let entry = entries.get(&definition.pattern.name)?;
        entry.stopped.is_none().then_some(entry.incarnation)
    })
}

/// Completes the entries of a stored version, whose catalog this is.
pub fn fill_hashes(entries: &mut Entries, catalog: &Catalog) {
    for definition in &catalog.patterns {
        if let Some(entry) = entries.get_mut(&definition.pattern.name) {
            (entry.meaning, entry.wording) = (definition.meaning, wording(definition, catalog));
        }
    }
}

fn carry_over(old: &Entries, version: u64, catalog: &Catalog, amendment: &Amendment) -> Entries {
    let to_stop: AHashSet<&Text> = match amendment {
        Amendment::Stop(names, _) => names.iter().collect(),
        _ => AHashSet::new(),
    };
    // The streams that a stopped pattern writes. Their silence would read as absence.
    let mut silenced: AHashMap<&Text, &Text> = AHashMap::new();
    let mut entries = Entries::new();
    for definition in &catalog.patterns {
        let (pattern, meaning) = (&definition.pattern, definition.meaning);
        let (old, wording) = (old.get(&pattern.name), wording(definition, catalog));
        let edited = old.is_none_or(|old| (old.meaning, old.wording) != (meaning, wording));
        let stopped = match amendment {
            Amendment::Start(name) if *name == pattern.name => None,
            Amendment::Stop(_, stopped) if to_stop.contains(&pattern.name) => Some(stopped.clone()),
            _ => old.and_then(|old| old.stopped.clone()).filter(|stopped| match stopped.cause {
                Cause::Request => true,
                Cause::Memory | Cause::FalseKey => !edited,
                Cause::Upstream => false,
            }),
        };
        let stopped = stopped.or_else(|| {
            let writer =
                pattern.variables.iter().find_map(|variable| silenced.get(&variable.stream))?;
            let reason = format!("it reads the matches of `{writer}`, which is stopped");
            Some(Stopped { cause: Cause::Upstream, reason })
        });
        for (sink, _) in pattern.sinks.iter().filter(|_| stopped.is_some()) {
            if let Sink::Stream(stream) = sink {
                silenced.insert(stream, &pattern.name);
            }
        }
        let kept = old
            .filter(|old| old.meaning == meaning && (old.stopped.is_none() || stopped.is_some()));
        let (incarnation, in_place) =
            kept.map_or((version, None), |old| (old.incarnation, old.in_place));
        entries.insert(
            pattern.name.clone(),
            Entry { meaning, wording, incarnation, in_place, stopped },
        );
    }
    entries
}

fn wording(definition: &Definition, catalog: &Catalog) -> u64 {
    let mut bytes = Vec::with_capacity(definition.text.len() + 64);
    bytes.extend(definition.text.as_bytes());
    let streams =
        definition.pattern.variables.iter().filter_map(|it| catalog.streams.get(&it.stream));
    for stream in streams {
        bytes.push(0);
        stream.key.iter().flatten().for_each(|name| bytes.extend(name.as_bytes()));
    }
    xxh3_64(&bytes)
}

/// Decides which groups run in place. State is where it is, so a group with state moves only when
/// it must, and then starts empty. Returns whether any did.
fn place(
    entries: &mut Entries,
    version: u64,
    plan: &Plan,
    partitions: &dyn Fn(&str) -> Option<u32>,
) -> bool {
    let mut moved = false;
    for (id, group) in plan.groups.iter().enumerate() {
        let names = plan.members(id).iter().map(|it| &plan.patterns[*it].definition.pattern.name);
        let streams = group.inputs.iter().map(|input| &plan.streams[input.index()].definition);
        let counts: Vec<Option<u32>> = streams
            .map(|stream| {
                stream
                    .topic
                    .as_ref()
                    .filter(|_| !stream.fed_by_patterns)
                    .and_then(|it| partitions(it))
            })
            .collect();
        let mut members = names.clone().filter_map(|name| entries.get(name));
        let in_place = match members.find(|entry| entry.incarnation < version) {
            _ if !group.declared_key => None,
            Some(kept) => {
                kept.in_place.filter(|own| counts.iter().all(|count| *count <= Some(*own)))
            }
            None => counts
                .first()
                .copied()
                .flatten()
                .filter(|first| counts.iter().all(|it| *it == Some(*first))),
        };
        for name in names {
            let Some(entry) = entries.get_mut(name) else { continue };
            if entry.incarnation < version && entry.in_place != in_place {
                tracing::warn!(
                    pattern = name.as_str(),
                    "its keys are no longer where its state is, as a topic has gained partitions or \
                     a `key` was removed. It starts empty, and its events are shuffled from now on"
                );
                (entry.incarnation, moved) = (version, true);
            }
            entry.in_place = in_place;
        }
    }
    moved
}
