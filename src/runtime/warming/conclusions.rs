//! What a task's engine and readers must heed of the notes: shares, ceilings and gaps.

use std::collections::BTreeMap;

use super::shares::Shares;
use super::switching::Ceilings;
use super::{Warming, gaps};
use crate::engine::Engine;
use crate::event::{Micros, StoredFormat};
use crate::plan::GroupId;
use crate::runtime::log::Seek;
use crate::runtime::source::assignment::Assignment;
use crate::runtime::task::matcher::Matcher;
use crate::runtime::time::progress::{BEGINNING, WatermarkTable};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::notes::raise;
use crate::runtime::worker::context::Context;

impl Warming {
    /// Call it after notes were heard, or the plan changed.
    pub fn conclude(&mut self, matcher: &mut Matcher, context: &Context) {
        let deployment = &*context.deployment;
        let agreed = self.ledger.agree(deployment);
        if self.agreed.as_ref() != Some(&agreed) {
            let reads_all = context.shared.config.start_from == Seek::Earliest;
            (self.shares, self.agreed) =
                (Shares::new(&agreed, deployment, reads_all), Some(agreed));
            for (version, share) in deployment.lineup.versions.iter().zip(&self.shares.all) {
                matcher.engine.set_share(version.pattern, share.live());
            }
            for (id, rehearsal) in &mut self.rehearsals {
                rehearsal.follow(&deployment.lineup.handovers[id], &self.shares, deployment);
            }
        }
        self.ceilings = Ceilings::new(&self.ledger, &self.shares, deployment);
        self.pause_for_bids(matcher, deployment);
        self.share_gaps(&mut matcher.engine, deployment);
        if self.task == 0 && !deployment.lineup.handovers.is_empty() {
            context.shared.findings().settled =
                (deployment.version, self.ledger.settled(deployment));
        }
    }

    /// A version that needs no order must know the switch before it sees an event above the bid.
    pub(super) fn pause_for_bids(&self, matcher: &mut Matcher, deployment: &Deployment) {
        let bidding =
            self.ledger.standings.iter().filter(|(_, it)| it.bid.is_some() && it.switch.is_none());
        let bidding = bidding.filter_map(|(id, _)| deployment.lineup.handovers.get(id));
        let paused = bidding.filter(|it| it.has_unordered).flat_map(|it| &it.sources);
        matcher.paused = paused.copied().collect();
    }

    fn share_gaps(&mut self, engine: &mut Engine, deployment: &Deployment) {
        let ledger = &mut self.ledger;
        let all = gaps::greatest(ledger.told.iter().map(|notes| &notes.gaps));
        for (id, rehearsal) in &mut self.rehearsals {
            let (history, plan) = (ledger.history_gaps(*id), &rehearsal.plan.plan);
            let both = gaps::greatest([&history, &all].into_iter());
            if rehearsal.gaps.replace(both.clone()).as_ref() != Some(&both) {
                gaps::tell_rehearsal(&mut rehearsal.engine, plan, &both);
            }
            // A history that was cut where no match looks leaves no gap.
            let mut short = history;
            short.retain(|stream, gap| {
                plan.stream_id(stream)
                    .and_then(|id| rehearsal.needed.get(&id))
                    .is_some_and(|it| *gap >= *it)
            });
            if !short.is_empty() && ledger.standings.get(id).is_some_and(|it| it.switch.is_some()) {
                let kept = ledger.gaps.of_warm_ups.entry(id.version).or_default();
                gaps::with_derived(plan, &short)
                    .iter()
                    .for_each(|(name, gap)| raise(kept, name, *gap));
            }
        }
        let now = (all, ledger.gaps.own(), ledger.gaps.of_warm_ups.clone());
        if self.gaps.as_ref() != Some(&now) {
            gaps::tell_engine(engine, deployment, (&now.0, &now.1), &now.2);
            self.gaps = Some(now);
        }
    }

    /// Looks after the gaps of the task's own partitions. Returns whether any changed.
    pub fn follow_gaps(
        &mut self,
        engine: &mut Engine,
        (inputs, table): (&mut Assignment, &WatermarkTable),
        context: &Context,
    ) -> bool {
        if context.deployment.format < StoredFormat::V2 {
            inputs.all.iter_mut().for_each(|input| input.is_truncated = false);
            return false;
        }
        let changed = self.ledger.gaps.follow(inputs, table, context.now);
        if changed {
            self.share_gaps(engine, &context.deployment);
        }
        changed
    }

    #[inline]
    pub fn has_open_gaps(&self) -> bool {
        self.ledger.gaps.any_open()
    }

    /// If a group has one, it goes by all tasks' watermarks even in place.
    #[inline]
    pub fn ceiling(&self, group: GroupId) -> Option<Micros> {
        self.ceilings.of(group)
    }

    /// By group, a time below which its added patterns have reported all, where that is behind its
    /// clock. Their readers wait for it.
    pub fn reported(&self, deployment: &Deployment) -> BTreeMap<GroupId, Micros> {
        let mut reported = BTreeMap::new();
        for (version, share) in deployment.lineup.versions.iter().zip(&self.shares.all) {
            let group = deployment.plan.group_of(version.pattern).filter(|_| !version.replaces);
            let Some((id, group)) = version.handover.zip(group) else { continue };
            let standing = self.ledger.standings.get(&id);
            if standing.is_none_or(|it| !it.done.contains(&deployment.plan.groups[group].id)) {
                let rehearsed = self
                    .rehearsals
                    .get(&id)
                    .and_then(|it| Some(it.engine.clock(it.twin_of(group)?)));
                let time = rehearsed.max(share.earliest).unwrap_or(BEGINNING);
                reported
                    .entry(group)
                    .and_modify(|it: &mut Micros| *it = time.min(*it))
                    .or_insert(time);
            }
        }
        reported
    }
}
