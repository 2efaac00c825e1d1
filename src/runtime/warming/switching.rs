//! Brings a task's groups over a switch. Each stops there until its marks have been carried, and
//! until its rehearsal has given it its state.

use std::collections::BTreeMap;

use super::ledger::{Ledger, Standing};
use super::shares::Shares;
use crate::engine::Engine;
use crate::event::Micros;
use crate::plan::GroupId;
use crate::runtime::time::progress::{BEGINNING, NEVER};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::handover::HandoverId;
use crate::runtime::versions::lineup::HandoverPlan;

/// The times that the clocks of some groups may not pass.
#[derive(Default)]
pub struct Ceilings {
    /// While a switch is being decided.
    pub undecided: BTreeMap<GroupId, Micros>,
    /// At a switch.
    held: BTreeMap<GroupId, Micros>,
}

impl Ceilings {
    pub fn new(ledger: &Ledger, shares: &Shares, deployment: &Deployment) -> Self {
        let lower = |all: &mut BTreeMap<GroupId, Micros>, group: GroupId, time: Micros| {
            all.entry(group).and_modify(|known| *known = time.min(*known)).or_insert(time);
        };
        let (mut ceilings, id_of) =
            (Self::default(), |group: GroupId| deployment.plan.groups[group].id);
        for (id, standing) in &ledger.standings {
            let Some(handover) = deployment.lineup.handovers.get(id) else { continue };
            let Some(switch) = standing.switch else {
                // If there proves to be no history, every event that has come is the new version's.
                let ceiling = match ledger.progress(*id) {
                    Some(_) => ledger.greatest_bid(*id).unwrap_or(NEVER),
                    None => BEGINNING,
                };
                handover
                    .deciding
                    .iter()
                    .for_each(|it| lower(&mut ceilings.undecided, *it, ceiling));
                continue;
            };
            let carriages = shares.carriages.get(id).into_iter().flat_map(BTreeMap::keys);
            let giving =
                carriages.filter(|it| !standing.carried.contains(&(id_of(it.0), id_of(it.1))));
            let taking = handover.groups.iter().filter(|it| !standing.done.contains(&id_of(**it)));
            for group in giving.map(|(from, _)| from).chain(taking) {
                lower(&mut ceilings.held, *group, switch);
            }
        }
        ceilings
    }

    #[inline]
    pub fn of(&self, group: GroupId) -> Option<Micros> {
        self.undecided.get(&group).into_iter().chain(self.held.get(&group)).min().copied()
    }
}

/// One handover whose switch is known, in one task.
pub struct Switching<'a> {
    pub id: HandoverId,
    pub switch: Micros,
    pub handover: &'a HandoverPlan,
    pub shares: &'a Shares,
    pub deployment: &'a Deployment,
}

impl Switching<'_> {
    fn id_of(&self, group: GroupId) -> u64 {
        self.deployment.plan.groups[group].id
    }

    fn has_taken_over(&self, ledger: &Ledger, id: HandoverId, group: GroupId) -> bool {
        ledger.standings.get(&id).is_some_and(|it| it.done.contains(&self.id_of(group)))
    }

    /// Carries the marks of the formers that have reached the switch. Returns whether any had.
    pub fn carry_marks(&self, ledger: &mut Ledger, engine: &mut Engine) -> bool {
        let (groups, mut any) = (&self.deployment.plan.groups, false);
        for (&(from, to), carriage) in self.shares.carriages.get(&self.id).into_iter().flatten() {
            let is_there = engine.clock(from) >= self.switch
                && carriage.after.iter().all(|earlier| self.has_taken_over(ledger, *earlier, from));
            // An input that only the former reads may never move again.
            let is_awaited = groups[from].inputs.iter().all(|it| groups[to].inputs.contains(it));
            if (is_there || !is_awaited && engine.clock(to) >= self.switch)
                && let Some(standing) = ledger.standings.get_mut(&self.id)
                && standing.carried.insert((self.id_of(from), self.id_of(to)))
            {
                carriage
                    .pairs
                    .iter()
                    .for_each(|&(old, new, how)| engine.carry_marks(old, new, how));
                any = true;
            }
        }
        any
    }

    /// The groups that stand at the switch with their marks, and have yet to take over.
    pub fn arrived(&self, standing: &Standing, engine: &Engine) -> Vec<GroupId> {
        let has_marks = |group: GroupId| {
            let carriages =
                self.shares.carriages.get(&self.id).into_iter().flat_map(BTreeMap::keys);
            let mut givers = carriages.filter(|(_, to)| *to == group);
            givers
                .all(|(from, _)| standing.carried.contains(&(self.id_of(*from), self.id_of(group))))
        };
        let groups = self.handover.groups.iter().copied();
        let waiting = groups.filter(|group| !standing.done.contains(&self.id_of(*group)));
        waiting.filter(|group| engine.clock(*group) >= self.switch && has_marks(*group)).collect()
    }

    /// The members in a group, as indexes of the lineup's versions.
    pub fn members_in(&self, group: GroupId) -> impl Iterator<Item = usize> {
        let Deployment { plan, lineup, .. } = self.deployment;
        let members = self.handover.members.iter().copied();
        members.filter(move |it| plan.group_of(lineup.versions[*it].pattern) == Some(group))
    }

    pub fn have_all_taken_over(&self, standing: &Standing) -> bool {
        self.handover.groups.iter().all(|group| standing.done.contains(&self.id_of(*group)))
    }

    /// Whether every member has begun its share, and every former of theirs has ended its own.
    pub fn is_over(&self, ledger: &Ledger, engine: &Engine) -> bool {
        let Deployment { plan, lineup, .. } = self.deployment;
        let has_ended = |index: usize| {
            let (version, times) = (&lineup.versions[index], &self.shares.all[index].times);
            let Some(group) = plan.group_of(version.pattern) else { return true };
            // A clock that has never moved waits for a topic that isn't there.
            *times == (NEVER..NEVER)
                || engine.clock(group) == BEGINNING
                || engine.clock(group) >= times.end
                    && version.handover.is_none_or(|own| self.has_taken_over(ledger, own, group))
        };
        // Of one pattern's versions that take over together, the last speaks for all.
        let lineages = self
            .handover
            .members
            .chunk_by(|a, b| lineup.versions[*a].eldest == lineup.versions[*b].eldest);
        lineages.filter_map(<[usize]>::last).all(|&member| {
            let (version, from) = (&lineup.versions[member], self.shares.all[member].times.start);
            from != NEVER
                && plan.group_of(version.pattern).is_none_or(|group| engine.clock(group) >= from)
                && (version.eldest..member).all(has_ended)
        })
    }
}
