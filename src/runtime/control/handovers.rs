//! Decides how each new version of a pattern takes over: from the stored events of the old one,
//! after a warm-up on its history, or empty.

pub mod rejoin;

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;
use smallvec::SmallVec;

use crate::catalog::{Catalog, Definition};
use crate::event::{StoredFormat, Text};
use crate::language::{ExprKind, WarmUp};
use crate::plan::{Plan, Succession, Version};
use crate::runtime::versions::catalog_record::{Entries, Entry, Former};
use crate::runtime::versions::deployment::components;
use crate::runtime::versions::handover::{Footing, Handover, HandoverId, Phase, Settled};
use crate::runtime::versions::seating::Seating;

/// Each of these catalog versions costs every worker a client of Kafka. Later ones wait, as one.
const MOST_REHEARSALS: usize = if cfg!(test) { 3 } else { 8 };

/// The catalog version that is being made, and the one before it.
#[derive(Clone, Copy)]
pub struct Transition<'a> {
    pub version: u64,
    pub format: StoredFormat,
    pub catalog: &'a Catalog,
    /// Empty if this release can't build it.
    pub earlier: &'a Catalog,
    pub old: &'a Entries,
    pub seating: &'a Seating,
    /// For patterns without a `WARM UP` clause.
    pub warms_up: bool,
}

/// Ends the phases that every task has been through.
pub fn settle(entry: &mut Entry, settled: &Settled) {
    let mut outlived = 0;
    let formers = entry.formers.iter_mut().map(|former| &mut former.entry.handover);
    for (number, slot) in formers.chain([&mut entry.handover]).enumerate() {
        if slot.take_if(|handover| settled.finished.contains(&handover.id)).is_some() {
            outlived = number;
        } else if let Some(handover) = slot.as_mut().filter(|it| settled.rehearsed.contains(&it.id))
        {
            handover.phase = Phase::Switching;
        }
    }
    entry.formers.drain(..outlived);
}

/// The versions of a pattern that run, oldest first.
pub fn versions(
    catalog: &Catalog,
    current: &Arc<Definition>,
    entry: &Entry,
) -> SmallVec<[Version; 1]> {
    let version = |definition: &Arc<Definition>, entry: &Entry| Version {
        definition: definition.clone(),
        incarnation: entry.incarnation,
        salt: entry.footing.salt,
        partitioning: entry.partitioning,
    };
    let mut versions = SmallVec::from_buf([version(current, entry)]);
    for Former { script, entry } in entry.formers.iter().rev() {
        let revived = script.as_ref().map(|script| catalog.revive(current, script));
        let Some(definition) = revived.unwrap_or(Some(versions[0].definition.clone())) else {
            break;
        };
        versions.insert(0, version(&definition, entry));
    }
    versions
}

impl Transition<'_> {
    /// Gives the patterns that are new in this version their formers and handovers.
    pub fn arrange(&self, entries: &mut Entries) {
        if self.format < StoredFormat::V2 || self.version == 1 {
            return;
        }
        let fresh = self.catalog.patterns.iter().filter(|definition| {
            let warms_up = match definition.pattern.warm_up {
                Some(clause) => clause != WarmUp::None,
                None => self.warms_up,
            };
            let entry = warms_up.then(|| entries.get(&definition.pattern.name)).flatten();
            entry.is_some_and(|it| it.incarnation == self.version && it.stopped.is_none())
        });
        let fresh: AHashMap<_, _> = fresh.map(|it| (&it.pattern.name, it)).collect();
        let replaced = self.earlier.patterns.iter().filter_map(|was| {
            let (name, now) = fresh.get_key_value(&was.pattern.name)?;
            let old = self.old.get(*name).filter(|old| old.stopped.is_none())?;
            keep_as_former((was, old), now, entries.get_mut(*name)?);
            Some((*name, self.catalog.reads_alike(was)))
        });
        let reads_alike: AHashMap<_, _> = replaced.collect();
        self.drop_stranded_formers(entries);

        let versions = fresh.iter().filter_map(|(name, it)| Some((it, entries.get(*name)?)));
        let versions = versions.flat_map(|(it, entry)| self::versions(self.catalog, it, entry));
        let plan = Plan::default().assemble(self.format, self.catalog, versions);
        for name in fresh.keys() {
            if let Some(entry) = entries.get_mut(*name) {
                self.choose(entry, (&plan, name), reads_alike.get(name) == Some(&true));
            }
        }
        self.call_up(entries);
    }

    /// `plan` has the pattern's versions.
    fn choose(&self, entry: &mut Entry, (plan, name): (&Plan, &Text), reads_alike: bool) {
        let [formers @ .., new] = &plan.patterns[plan.versions(name)] else { return };
        let old = entry.formers.last().map(|former| &former.entry).zip(formers.last());
        let has_state =
            |old: &Entry| old.handover.is_none_or(|it| it.phase == Phase::Switching && !it.rejoins);
        let phase = match old {
            _ if !new.ordered && formers.iter().all(|former| !former.ordered) => {
                return entry.formers.clear();
            }
            _ if !new.ordered => Phase::Switching,
            Some((old, plan))
                if reads_alike && has_state(old) && Succession::between(plan, new).reuses_state =>
            {
                let start = old.footing.start.or(Some(old.incarnation));
                entry.footing = Footing { start, ..old.footing };
                Phase::Switching
            }
            _ => {
                entry.footing = Footing { salt: self.version, start: Some(0) };
                Phase::Queued
            }
        };
        let id = HandoverId { version: self.version, number: 0 };
        entry.handover =
            Some(Handover { id, phase, replaces: !formers.is_empty(), rejoins: false });
    }

    /// Begins the rehearsal of all that are queued, if there is room for one more.
    fn call_up(&self, entries: &mut Entries) {
        let handovers = entries.values().flat_map(Entry::versions).filter_map(|it| it.handover);
        let rehearsing = handovers.filter(|it| it.phase == Phase::Rehearsing);
        if BTreeSet::from_iter(rehearsing.map(|it| it.id.version)).len() >= MOST_REHEARSALS {
            return;
        }
        for entry in entries.values_mut() {
            entry.for_each_version(|entry| {
                if let Some(handover) =
                    entry.handover.as_mut().filter(|it| it.phase == Phase::Queued)
                {
                    (handover.phase, handover.id.version) = (Phase::Rehearsing, self.version);
                    entry.footing.salt = self.version;
                }
            });
        }
    }

    /// Drops the formers that can't run among this version's streams, and all older than those.
    fn drop_stranded_formers(&self, entries: &mut Entries) {
        if entries.values().all(|entry| entry.formers.is_empty()) {
            return;
        }
        let (mut last_writer, mut first_reader) = (AHashMap::new(), AHashMap::new());
        for (place, definition) in self.catalog.patterns.iter().enumerate() {
            last_writer.extend(definition.written_streams().map(|stream| (stream, place)));
            for variable in &definition.pattern.variables {
                first_reader.entry(variable.stream.as_str()).or_insert(place);
            }
        }
        for (place, current) in self.catalog.patterns.iter().enumerate() {
            let entry = entries.get_mut(&current.pattern.name);
            let Some(entry) = entry.filter(|entry| !entry.formers.is_empty()) else { continue };
            // A former stands where its successor does: after its writers and before its readers.
            let fits = |former: &Definition| {
                let mut inputs = former.pattern.variables.iter().map(|it| it.stream.as_str());
                inputs.all(|input| last_writer.get(input).is_none_or(|writer| *writer < place))
                    && former
                        .written_streams()
                        .all(|sink| first_reader.get(sink).is_none_or(|reader| *reader > place))
            };
            let versions = versions(self.catalog, current, entry);
            let formers = versions.iter().rev().skip(1).map(|version| &*version.definition);
            let kept = formers.take_while(|it| fits(it) && self.has_all_for(it, &first_reader));
            entry.formers.drain(..entry.formers.len() - kept.count());
        }
    }

    /// Whether the streams and tables that a former uses are still there, and of the same kind.
    fn has_all_for(&self, former: &Definition, readers: &AHashMap<&str, usize>) -> bool {
        let both = |name: &str| (self.earlier.streams.get(name), self.catalog.streams.get(name));
        let can_read = |name: &str| {
            matches!(both(name), (Some(was), Some(now))
                if (&was.topic, &was.time, &was.key) == (&now.topic, &now.time, &now.key)
                    && was.fed_by_patterns == now.fed_by_patterns)
        };
        let can_write = |name: &str| match both(name) {
            (_, Some(now)) => now.fed_by_patterns || !readers.contains_key(name),
            (was, None) => was.is_none_or(|was| was.topic.as_deref() == Some(name)),
        };
        let mut has_tables = true;
        for expression in former.pattern.expressions() {
            expression.walk(&mut |part| {
                if let ExprKind::Lookup(table, _) = &part.kind {
                    has_tables &= self.catalog.tables.contains_key(table);
                }
            });
        }
        has_tables
            && former.pattern.variables.iter().all(|variable| can_read(&variable.stream))
            && former.written_streams().all(can_write)
    }

    /// Splits this version's handovers by the streams that `plan` connects, since only those share
    /// a time, and by how they come by their state.
    pub fn number(&self, entries: &mut Entries, plan: &Plan) {
        let mut component = None;
        for (name, entry) in entries.iter_mut().filter(|(_, entry)| entry.is_changing()) {
            entry.for_each_version(|entry| {
                let own = entry.handover.as_mut().filter(|it| it.id.version == self.version);
                let pattern = plan.version_id(name, entry.incarnation);
                let Some((handover, pattern)) = own.zip(pattern) else { return };
                let component = component.get_or_insert_with(|| components(plan));
                let input = plan.patterns[pattern].inputs.first();
                let component = input.map_or(0, |input| component[input.index()] as u32);
                let kind = if handover.rejoins {
                    2
                } else {
                    u32::from(handover.phase != Phase::Switching)
                };
                handover.id.number = 3 * component + kind;
            });
        }
    }
}

fn keep_as_former((was, old): (&Definition, &Entry), now: &Definition, entry: &mut Entry) {
    let script = Some(was.script()).filter(|script| *script != now.script());
    let former = Entry { meaning: 0, wording: 0, formers: Vec::new(), ..old.clone() };
    entry.formers.clone_from(&old.formers);
    entry.formers.push(Former { script, entry: former });
}
