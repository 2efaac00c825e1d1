//! Works out the next catalog record: which patterns keep their state, which are stopped, and which run
//! in place. The instance that proposes a catalog record decides this, so all instances agree.

use ahash::{AHashMap, AHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::handovers::rejoin::rejoin;
use super::handovers::{self, Transition};
use crate::catalog::{Catalog, Definition};
use crate::event::{StoredFormat, Text};
use crate::language::Sink;
use crate::plan::{PatternPlan, Plan};
use crate::runtime::versions::catalog_record::{Cause, Entries, Entry, Stopped};
use crate::runtime::versions::handover::{Footing, Settled};

/// What is to change beside the sources.
#[derive(Clone)]
pub enum Amendment {
    /// Only what follows from the sources and the topics' partition counts.
    Regroup,
    Stop(Vec<Text>, Stopped),
    Start(Text),
    /// Moves the application to a newer stored format.
    Upgrade(StoredFormat),
    Settle(Settled),
}

/// The entries of the new version, and their plan. `before` only saves planning again.
pub fn amend(
    transition: Transition,
    before: &Plan,
    amendment: &Amendment,
    partitions: &dyn Fn(&str) -> Option<u32>,
) -> (Entries, Plan) {
    let Transition { version, format, catalog, old, .. } = transition;
    let mut entries = carry_over(old, version, catalog, amendment);
    transition.arrange(&mut entries);
    if matches!(amendment, Amendment::Settle(_)) {
        rejoin(&mut entries, version, before);
    }
    let mut planned = plan(before, format, catalog, &entries);
    if place(&mut entries, version, &planned, partitions) {
        planned = plan(before, format, catalog, &entries);
    }
    transition.number(&mut entries, &planned);
    (entries, planned)
}

pub fn plan(before: &Plan, format: StoredFormat, catalog: &Catalog, entries: &Entries) -> Plan {
    let running = catalog.patterns.iter().filter_map(|definition| {
        let entry = entries.get(&definition.pattern.name).filter(|it| it.stopped.is_none())?;
        Some(handovers::versions(catalog, definition, entry))
    });
    before.assemble(format, catalog, running.flatten())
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
        let mut entry = match kept {
            Some(old) if stopped.is_none() => old.clone(),
            Some(old) => {
                Entry { incarnation: old.incarnation, in_place: old.in_place, ..Entry::default() }
            }
            None => Entry { incarnation: version, ..Entry::default() },
        };
        if let Amendment::Settle(settled) = amendment {
            handovers::settle(&mut entry, settled);
        }
        entries.insert(pattern.name.clone(), Entry { meaning, wording, stopped, ..entry });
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
        let patterns = plan.members(id).iter().map(|it| &plan.patterns[*it]);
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
        let mut members =
            patterns.clone().filter_map(|it| entries.get(it.name())?.version(it.incarnation));
        let kept =
            members.find(|entry| entry.incarnation < version && entry.footing.salt < version);
        let in_place = match kept {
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
        let moves = kept.is_some_and(|kept| kept.in_place != in_place);
        moved |= moves;
        for pattern in patterns {
            let Some(entry) = entries.get_mut(pattern.name()) else { continue };
            if moves {
                start_anew(entry, pattern, version);
            }
            entry.for_each_version(|entry| {
                if entry.incarnation == pattern.incarnation {
                    entry.in_place = in_place;
                }
            });
        }
    }
    moved
}

/// Gives up the state of one version of a pattern, and with it all older versions.
fn start_anew(entry: &mut Entry, pattern: &PatternPlan, version: u64) {
    entry.formers.retain(|former| former.entry.incarnation > pattern.incarnation);
    if entry.incarnation == pattern.incarnation {
        tracing::warn!(
            pattern = pattern.name().as_str(),
            "its keys are no longer where its state is, as a topic has gained partitions or a `key` \
             was removed. It starts empty, and its events are shuffled from now on"
        );
        (entry.incarnation, entry.in_place) = (version, None);
        (entry.footing, entry.handover) = (Footing::default(), None);
    }
}
