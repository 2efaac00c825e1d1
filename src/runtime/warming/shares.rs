//! Divides time among the versions of each pattern. A version's *share* is the times of the matches
//! that it reports.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::event::{Micros, StreamId};
use crate::plan::{GroupId, PatternId, Succession};
use crate::runtime::time::progress::{BEGINNING, NEVER};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::handover::HandoverId;
#[cfg(test)]
use crate::runtime::versions::handover::OVERRUN;
use crate::runtime::versions::lineup::VersionPlan;

/// What the tasks have agreed on so far.
#[derive(Clone, Default, PartialEq)]
pub struct Agreed {
    pub switches: BTreeMap<HandoverId, Micros>,
    /// By incarnation and stream, the least and the greatest of the tasks' openings.
    pub openings: BTreeMap<u64, BTreeMap<StreamId, (Micros, Micros)>>,
}

#[derive(Clone, Debug)]
pub struct Share {
    /// An end that isn't known yet is [`NEVER`].
    pub times: Range<Micros>,
    /// The earliest that its share can begin, once its opening is known.
    pub earliest: Option<Micros>,
    /// Where its own group begins to report. What comes before is its rehearsal's, or overdue.
    pub switch: Micros,
    /// How far before the switch its share begins, as its wait is shorter.
    pub lead: Micros,
    /// How it takes its former's marks, if it does.
    pub marks: Option<Succession>,
}

/// Marks that go from the formers in one group to their successors in another, or the same.
#[derive(Default)]
pub struct Carriage {
    pub pairs: Vec<(PatternId, PatternId, Succession)>,
    /// The handovers in which those formers take over themselves.
    pub after: BTreeSet<HandoverId>,
}

#[derive(Default)]
pub struct Shares {
    /// As the lineup's versions.
    pub all: Vec<Share>,
    /// By handover, and by the formers' group and the successors'.
    pub carriages: BTreeMap<HandoverId, BTreeMap<(GroupId, GroupId), Carriage>>,
}

impl Agreed {
    fn switch(&self, version: &VersionPlan) -> Micros {
        version.handover.map_or(BEGINNING, |id| self.switches.get(&id).copied().unwrap_or(NEVER))
    }

    /// Its inputs' clock at the change. `reads_all` tells whether an input that was never read is
    /// reported from its beginning.
    fn opening(
        &self,
        version: &VersionPlan,
        deployment: &Deployment,
        reads_all: bool,
    ) -> Option<Micros> {
        let clocks = self.openings.get(&deployment.plan.patterns[version.pattern].incarnation)?;
        // In place each task has a clock of its own, and a restart must repeat no match of any.
        let group = deployment.plan.group_of(version.pattern);
        let in_place = group.is_some_and(|group| deployment.wiring.groups[group].in_place);
        let clock = |&(least, most): &(Micros, Micros)| if in_place { most } else { least };
        let own = version.sources.iter().filter_map(|source| clocks.get(source)).map(clock).min();
        let others = clocks.values().map(clock).min().filter(|_| version.replaces || !reads_all);
        Some(own.or(others).unwrap_or(BEGINNING))
    }
}

impl Shares {
    pub fn new(agreed: &Agreed, deployment: &Deployment, reads_all: bool) -> Self {
        let (mut shares, versions) = (Self::default(), &deployment.lineup.versions);
        for lineage in &deployment.lineup.lineages {
            let mut holder = None;
            for index in lineage.clone() {
                let (version, later) = (&versions[index], &versions[index + 1..lineage.end]);
                let switch = agreed.switch(version);
                let opening = agreed.opening(version, deployment, reads_all);
                let from = match version.handover {
                    Some(_) if !version.replaces => opening.unwrap_or(NEVER),
                    _ => switch,
                };
                let times = from..NEVER;
                shares.all.push(Share { times, earliest: opening, switch, lead: 0, marks: None });
                let overtakes = |later: &VersionPlan| {
                    later.handover == version.handover || agreed.switch(later) < switch
                };
                if version.replaces && later.iter().any(overtakes) {
                    // A later edit was warm first, or waited for its turn together with this one.
                    shares.all[index].times = NEVER..NEVER;
                } else if let Some(former) = holder.replace(index) {
                    shares.hand_over(former, index, deployment);
                }
            }
        }
        shares
    }

    /// Deadlines are divided by the events that they follow, so another wait loses and repeats none.
    fn hand_over(&mut self, former: usize, successor: usize, deployment: &Deployment) {
        let (plan, versions) = (&deployment.plan, &deployment.lineup.versions);
        let (old, new) = (versions[former].pattern, versions[successor].pattern);
        let succession = Succession::between(&plan.patterns[old], &plan.patterns[new]);
        let switch = self.all[successor].switch;
        let shift = if switch == BEGINNING { 0 } else { succession.shift };
        // Readers' clocks have passed the deadlines that are overdue, so the former keeps those.
        let is_read = [old, new].iter().any(|pattern| !plan.chained(*pattern).is_empty());
        let (lead, delay) = if is_read { (0, (-shift).max(0)) } else { ((-shift).max(0), 0) };
        let end = switch.saturating_add(delay).max(self.all[former].times.start);
        self.all[former].times.end = end;
        #[cfg(test)]
        OVERRUN.with_borrow(|times| {
            self.all[former].times.end = times.range(end..).next().map_or(end, |it| it + 1)
        });
        let has_switched = self.all[former].switch <= switch;
        let share = &mut self.all[successor];
        share.times.start = if end == NEVER { NEVER } else { end.saturating_add(shift) };
        (share.lead, share.earliest) = (lead, share.earliest.map(|it| it.saturating_sub(lead)));

        let groups = plan.group_of(old).zip(plan.group_of(new));
        let placed =
            |id: GroupId| (deployment.wiring.groups[id].in_place, plan.groups[id].partitioning);
        let groups = groups.filter(|(from, to)| placed(*from) == placed(*to));
        if let Some((groups, handover)) = groups.zip(versions[successor].handover)
            && has_switched
            && versions[former].handover != Some(handover)
            && succession.carries_marks()
        {
            let succession = Succession { shift: -lead, ..succession };
            share.marks = Some(succession);
            let carriage = self.carriages.entry(handover).or_default().entry(groups).or_default();
            carriage.pairs.push((old, new, succession));
            carriage.after.extend(versions[former].handover);
        }
    }
}

impl Share {
    /// The part that its own group reports as its clock moves.
    pub fn live(&self) -> Range<Micros> {
        self.times.start.max(self.switch)..self.times.end
    }
}
