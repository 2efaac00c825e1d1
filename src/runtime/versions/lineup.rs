//! A deployment's handovers, resolved against its plan.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::catalog_record::CatalogRecord;
use super::handover::{HandoverId, Phase};
use crate::event::{Micros, StreamId};
use crate::language::WarmUp;
use crate::plan::{GroupId, PatternId, Plan};

#[derive(Default)]
pub struct Lineup {
    pub handovers: BTreeMap<HandoverId, HandoverPlan>,
    /// The versions of each pattern that has a handover or a former, oldest first.
    pub versions: Vec<VersionPlan>,
    /// Those of each pattern, as indexes of `versions`.
    pub lineages: Vec<Range<usize>>,
    /// By pattern, its index of `versions`.
    places: BTreeMap<PatternId, usize>,
}

pub struct VersionPlan {
    pub pattern: PatternId,
    pub handover: Option<HandoverId>,
    pub replaces: bool,
    /// The index of its pattern's first version.
    pub eldest: usize,
    /// The topics' streams that feed it, directly or not.
    pub sources: Vec<StreamId>,
    pub reach: Micros,
    /// How much history it reads: its reach, unless `WARM UP` says less.
    pub depth: Micros,
}

pub struct HandoverPlan {
    pub phase: Phase,
    /// The versions that take over, as indexes of [`Lineup::versions`].
    pub members: Vec<usize>,
    /// Their groups.
    pub groups: BTreeSet<GroupId>,
    /// The other handovers, in which their formers take over.
    pub earlier: BTreeSet<HandoverId>,
    /// The groups whose clocks decide which version a match falls to.
    pub deciding: BTreeSet<GroupId>,
    /// The topics' streams that feed the members and their formers.
    pub sources: BTreeSet<StreamId>,
    /// Whether one of those versions needs no order, and so can't wait for the switch in a group.
    pub has_unordered: bool,
    /// Whether a rehearsal still needs one of the formers.
    pub is_pinned: bool,
    pub rehearsal: Option<Arc<RehearsalPlan>>,
    /// If its members only move to other groups, how long those need to see all that they need.
    pub rejoins_after: Option<Micros>,
}

/// The members of a handover and all patterns upstream of them, as a plan of their own.
pub struct RehearsalPlan {
    pub plan: Arc<Plan>,
    /// By pattern, its index of [`Lineup::versions`] if it is a member.
    pub members: Vec<Option<usize>>,
    /// By group, the deployment's group with the same id.
    pub twins: Vec<GroupId>,
    /// Its own id of each member, by the deployment's.
    pub ids: BTreeMap<PatternId, PatternId>,
    /// The streams that its patterns read.
    pub read: Vec<StreamId>,
    /// Those of them that come from topics.
    pub sources: Vec<StreamId>,
}

impl Lineup {
    pub fn new(catalog_record: &CatalogRecord, plan: &Plan) -> Self {
        let mut lineup = Self::default();
        let entries = catalog_record.patterns.iter();
        let mut changing = entries.filter(|(_, entry)| entry.is_changing()).peekable();
        if changing.peek().is_none() {
            return lineup;
        }
        let (reaches, sources) = (plan.reaches(), plan.sources());
        for (name, entry) in changing {
            let eldest = lineup.versions.len();
            for entry in entry.versions() {
                let Some(pattern) = plan.version_id(name, entry.incarnation) else { continue };
                let (reach, own) = (reaches[pattern], &plan.patterns[pattern]);
                let sources = own.inputs.iter().flat_map(|input| &sources[input.index()]);
                lineup.places.insert(pattern, lineup.versions.len());
                lineup.versions.push(VersionPlan {
                    pattern,
                    handover: entry.handover.map(|it| it.id),
                    replaces: entry.handover.is_some_and(|it| it.replaces),
                    eldest,
                    sources: Vec::from_iter(BTreeSet::from_iter(sources.copied())),
                    reach,
                    depth: match own.definition.pattern.warm_up {
                        Some(WarmUp::For(depth)) => depth.min(reach),
                        _ => reach,
                    },
                });
                if let Some(handover) = entry.handover {
                    let new = || HandoverPlan::new(handover.phase);
                    let joined = lineup.handovers.entry(handover.id).or_insert_with(new);
                    joined.add(&lineup.versions, plan);
                    joined.rejoins_after =
                        joined.rejoins_after.max(handover.rejoins.then(|| own.horizon()));
                }
            }
            lineup.lineages.push(eldest..lineup.versions.len());
        }
        lineup.plan_rehearsals(plan);
        lineup
    }

    fn plan_rehearsals(&mut self, plan: &Plan) {
        let mut rehearsed = BTreeSet::new();
        for (id, handover) in &mut self.handovers {
            if handover.phase == Phase::Rehearsing {
                let members = handover.members.iter().map(|it| (self.versions[*it].pattern, *it));
                let members = BTreeMap::from_iter(members);
                let cast = cast(members.keys().copied(), id.version, plan);
                rehearsed.extend(cast.iter().copied().filter(|it| !members.contains_key(it)));
                handover.rehearsal = Some(RehearsalPlan::new(&cast, &members, plan).into());
            }
        }
        for handover in self.handovers.values_mut() {
            let mut formers = handover
                .members
                .iter()
                .flat_map(|it| &self.versions[self.versions[*it].eldest..*it]);
            handover.is_pinned = formers.any(|former| rehearsed.contains(&former.pattern));
        }
    }

    /// The handover in which the pattern's current version takes over, unless it only rejoins.
    pub fn handover_of(&self, pattern: PatternId) -> Option<HandoverId> {
        let id = self.versions[*self.places.get(&pattern)?].handover;
        id.filter(|id| self.handovers[id].rejoins_after.is_none())
    }
}

impl HandoverPlan {
    fn new(phase: Phase) -> Self {
        let (members, groups, earlier, deciding, sources) = Default::default();
        let (has_unordered, is_pinned, rehearsal, rejoins_after) = Default::default();
        Self {
            phase,
            members,
            groups,
            earlier,
            deciding,
            sources,
            has_unordered,
            is_pinned,
            rehearsal,
            rejoins_after,
        }
    }

    /// Makes the last of `versions` a member.
    fn add(&mut self, versions: &[VersionPlan], plan: &Plan) {
        let Some(member) = versions.last() else { return };
        self.members.push(versions.len() - 1);
        self.groups.extend(plan.group_of(member.pattern));
        for version in &versions[member.eldest..] {
            self.earlier.extend(version.handover.filter(|it| Some(*it) != member.handover));
            self.sources.extend(&version.sources);
            self.deciding.extend(plan.group_of(version.pattern));
            let pattern = &plan.patterns[version.pattern];
            for input in pattern.inputs.iter().filter(|_| !pattern.ordered) {
                self.has_unordered = true;
                self.deciding.extend(&plan.streams[input.index()].upstream.0);
            }
        }
    }
}

/// The members and the patterns upstream of them, each as it was at `version`.
fn cast(
    members: impl Iterator<Item = PatternId>,
    version: u64,
    plan: &Plan,
) -> BTreeSet<PatternId> {
    let mut waiting = Vec::from_iter(members);
    let (mut cast, mut seen) = (BTreeSet::from_iter(waiting.iter().copied()), BTreeSet::new());
    while let Some(pattern) = waiting.pop() {
        let inputs = plan.patterns[pattern].inputs.iter().filter(|input| seen.insert(**input));
        for &writer in inputs.flat_map(|input| &plan.streams[input.index()].writers) {
            let versions = plan.versions(plan.patterns[writer].name());
            let then = versions.clone().rfind(|it| plan.patterns[*it].incarnation <= version);
            if then.unwrap_or(versions.start) == writer && cast.insert(writer) {
                waiting.push(writer);
            }
        }
    }
    cast
}

impl RehearsalPlan {
    fn new(cast: &BTreeSet<PatternId>, members: &BTreeMap<PatternId, usize>, whole: &Plan) -> Self {
        let (cast, plan) = (Vec::from_iter(cast.iter().copied()), whole.part(cast));
        let twin = |group: GroupId| whole.group_of(cast[*plan.members(group).first()?]);
        let read = BTreeSet::from_iter(plan.patterns.iter().flat_map(|it| &it.inputs).copied());
        let is_source = |id: &StreamId| !plan.streams[id.index()].definition.fed_by_patterns;
        let ids = cast.iter().copied().zip(0..).filter(|(id, _)| members.contains_key(id));
        Self {
            members: cast.iter().map(|pattern| members.get(pattern).copied()).collect(),
            twins: (0..plan.groups.len()).filter_map(twin).collect(),
            ids: ids.collect(),
            sources: read.iter().copied().filter(is_source).collect(),
            read: read.into_iter().collect(),
            plan: plan.into(),
        }
    }
}
