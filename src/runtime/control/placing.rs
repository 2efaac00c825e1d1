//! Decides where the keys of new groups are, so that most events need no shuffle.

use std::collections::{BTreeMap, BTreeSet};

use ahash::AHashMap;

use super::sampling::{Sample, infer_partitioning};
use crate::event::StreamId;
use crate::plan::{Group, GroupId, PatternId, PatternPlan, Plan, Succession};
use crate::runtime::versions::catalog_record::{Entries, Entry};
use crate::runtime::versions::handover::Footing;
use crate::runtime::versions::seating::Seating;

/// Gives a sample of those of the plan's streams that it can.
pub type Sampler<'a> = dyn FnMut(&Plan, BTreeSet<StreamId>) -> BTreeMap<StreamId, Sample> + 'a;

/// What can be found out about the input topics.
pub struct Inputs<'a> {
    /// None for a topic that is missing.
    pub partitions: &'a dyn Fn(&str) -> Option<u32>,
    pub sample: &'a mut Sampler<'a>,
}

/// Gives each pattern that is new in `version` its partitioning: that of a former whose state it takes,
/// none on declared keys, that of a group that it can share, or else what its topics show.
/// Returns whether any changed.
pub fn follow_topics(
    entries: &mut Entries,
    version: u64,
    (plan, seating): (&Plan, &Seating),
    inputs: Inputs,
) -> bool {
    let is_new = |pattern: &PatternId| plan.patterns[*pattern].incarnation == version;
    let (mut by_home, mut chosen) = (AHashMap::new(), Vec::new());
    for (id, group) in plan.groups.iter().enumerate() {
        if !plan.members(id).iter().all(is_new) {
            by_home.entry(group.home).or_insert(group.partitioning);
        }
    }
    let mut undecided = BTreeMap::<GroupId, Vec<PatternId>>::new();
    for (id, group) in plan.groups.iter().enumerate() {
        let declared = common_partitions(group, (plan, seating), inputs.partitions).map(|_| None);
        for pattern in plan.members(id).iter().copied().filter(is_new) {
            let inherited = inherits_from(pattern, plan).map(|it| plan.groups[it].partitioning);
            match inherited.or(declared).or(by_home.get(&group.home).copied()) {
                Some(partitioning) => chosen.push((pattern, partitioning)),
                None => undecided.entry(id).or_default().push(pattern),
            }
        }
    }
    let routes = undecided.keys().flat_map(|id| &plan.groups[*id].routes);
    let keyed = routes.filter(|route| !route.key.is_empty()).map(|route| route.stream);
    let samples = (inputs.sample)(plan, keyed.collect());
    for (id, patterns) in undecided {
        let group = &plan.groups[id];
        let infer = || infer_partitioning(group, &samples, (plan, seating), inputs.partitions);
        let partitioning = *by_home.entry(group.home).or_insert_with(infer);
        chosen.extend(patterns.into_iter().map(|pattern| (pattern, partitioning)));
    }
    let mut changed = false;
    for (pattern, partitioning) in chosen {
        if let Some(entry) = entries.get_mut(plan.patterns[pattern].name()) {
            changed |= std::mem::replace(&mut entry.partitioning, partitioning) != partitioning;
        }
    }
    changed
}

/// The group of the newest former that leaves the pattern events or marks.
fn inherits_from(pattern: PatternId, plan: &Plan) -> Option<GroupId> {
    let new = &plan.patterns[pattern];
    let leaves_state = |former: &PatternId| {
        let succession = Succession::between(&plan.patterns[*former], new);
        succession.reuses_state || succession.carries_marks()
    };
    plan.group_of((plan.versions(new.name()).start..pattern).rfind(leaves_state)?)
}

/// Decides which groups run in place on declared keys. State is where it is, so a group with state
/// moves only when it must, and then starts empty. Returns whether any did.
pub fn run_in_place(
    entries: &mut Entries,
    version: u64,
    (plan, seating): (&Plan, &Seating),
    partitions: &dyn Fn(&str) -> Option<u32>,
) -> bool {
    let mut moved = false;
    for (id, group) in plan.groups.iter().enumerate() {
        let patterns = plan.members(id).iter().map(|it| &plan.patterns[*it]);
        let mut members =
            patterns.clone().filter_map(|it| entries.get(it.name())?.version(it.incarnation));
        let kept =
            members.find(|entry| entry.incarnation < version && entry.footing.salt < version);
        let in_place = match kept {
            _ if !group.declared_key || group.partitioning.is_some() => None,
            Some(kept) => kept.in_place.filter(|own| {
                topics(group, plan).all(|topic| topic.and_then(partitions) <= Some(*own))
            }),
            None => common_partitions(group, (plan, seating), partitions),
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

fn topics<'a>(group: &'a Group, plan: &'a Plan) -> impl Iterator<Item = Option<&'a str>> {
    group.inputs.iter().map(|input| plan.streams[input.index()].input_topic().map(|it| &**it))
}

/// The partition count of the group's topics, if they declare its key and the same tasks read them.
fn common_partitions(
    group: &Group,
    (plan, seating): (&Plan, &Seating),
    partitions: &dyn Fn(&str) -> Option<u32>,
) -> Option<u32> {
    let mut all = topics(group, plan).map(|it| Some((partitions(it?)?, seating.readers(it?))));
    let first = all.next().filter(|_| group.declared_key)??;
    all.all(|other| other == Some(first)).then_some(first.0)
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
