//! Works out the next catalog record: which patterns keep their state, which are stopped, and where
//! their keys are. The instance that proposes a catalog record decides this, so all instances agree.

use ahash::{AHashMap, AHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::handovers::rejoin::rejoin;
use super::handovers::{self, Transition};
use super::placing::{Inputs, follow_topics, run_in_place};
use crate::catalog::{Catalog, Definition};
use crate::event::{StoredFormat, Text};
use crate::language::Sink;
use crate::plan::Plan;
use crate::runtime::versions::catalog_record::{Cause, Entries, Entry, Stopped};
use crate::runtime::versions::handover::Settled;
use crate::runtime::versions::seating::Seating;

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

/// The entries and the seating of the new version, and their plan. `before` only saves planning again.
pub fn amend(
    transition: Transition,
    before: &Plan,
    amendment: &Amendment,
    inputs: Inputs,
) -> (Entries, Seating, Plan) {
    let Transition { version, format, catalog, old, .. } = transition;
    let mut entries = carry_over(old, version, catalog, amendment);
    transition.arrange(&mut entries);
    if matches!(amendment, Amendment::Settle(_)) {
        rejoin(&mut entries, version, before);
    }
    let mut planned = plan(before, format, catalog, &entries);
    let mut seating = transition.seating.clone();
    seating.extend(&planned, inputs.partitions);
    let partitions = inputs.partitions;
    if format >= StoredFormat::V2
        && follow_topics(&mut entries, version, (&planned, &seating), inputs)
    {
        planned = plan(&planned, format, catalog, &entries);
    }
    if run_in_place(&mut entries, version, (&planned, &seating), partitions) {
        planned = plan(before, format, catalog, &entries);
    }
    transition.number(&mut entries, &planned);
    (entries, seating, planned)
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
            // Most edits leave the keys where they are, and this spares planning them twice.
            None => {
                let partitioning = old.and_then(|old| old.partitioning);
                Entry { incarnation: version, partitioning, ..Entry::default() }
            }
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
