//! Takes a task's handovers from one [`Step`] to the next.

use super::Warming;
use super::rehearsal::Rehearsal;
use super::switching::Switching;
use crate::plan::GroupId;
use crate::runtime::source::assignment::Assignment;
use crate::runtime::task::matcher::Matcher;
use crate::runtime::time::progress::BEGINNING;
use crate::runtime::versions::handover::HandoverId;
use crate::runtime::versions::notes::Step;
use crate::runtime::worker::context::Context;

impl Warming {
    /// Lets the groups that have reached a switch take over. Returns whether anything changed.
    #[inline]
    pub fn switch(&mut self, matcher: &mut Matcher, context: &mut Context) -> bool {
        !self.ledger.standings.is_empty() && self.switch_all(matcher, context)
    }

    fn switch_all(&mut self, matcher: &mut Matcher, context: &mut Context) -> bool {
        let (deployment, shares) = (context.deployment.clone(), std::mem::take(&mut self.shares));
        let mut changed = false;
        for (&id, handover) in &deployment.lineup.handovers {
            let standing = self.ledger.standings.get(&id).filter(|it| it.step < Step::Rehearsed);
            let Some(switch) = standing.and_then(|it| it.switch) else { continue };
            let switching =
                Switching { id, switch, handover, shares: &shares, deployment: &deployment };
            changed |= switching.carry_marks(&mut self.ledger, &mut matcher.engine);
            for group in switching.arrived(&self.ledger.standings[&id], &matcher.engine) {
                changed |= self.take_over(&switching, group, matcher);
            }
            let Some(standing) = self.ledger.standings.get_mut(&id) else { continue };
            // Other tasks may need the matches of the patterns upstream until the switch.
            // One whose disk has failed stays, so that the task is known to be void.
            let is_through = |it: &Rehearsal| {
                it.clocks().values().all(|clock| *clock >= switch) && it.engine.failure().is_none()
            };
            if switching.have_all_taken_over(standing)
                && self.rehearsals.get(&id).is_none_or(is_through)
            {
                self.rehearsals.remove(&id);
                standing.end_rehearsal(&mut self.changes);
                changed = true;
            }
        }
        self.shares = shares;
        if changed {
            matcher.drain(context);
            // A state that was taken over comes with no shares and with the rehearsal's gaps.
            (self.agreed, self.gaps) = (None, None);
            self.conclude(matcher, context);
        }
        changed
    }

    /// False if the group's rehearsal has yet to reach the switch.
    fn take_over(&mut self, switching: &Switching, group: GroupId, matcher: &mut Matcher) -> bool {
        let (Switching { id, shares, deployment, .. }, engine) = (switching, &mut matcher.engine);
        let members = switching.members_in(group);
        let members = members.map(|it| (deployment.lineup.versions[it].pattern, &shares.all[it]));
        match self.rehearsals.get(id).and_then(|it| Some((it, it.twin_of(group)?))) {
            Some((rehearsal, twin)) if rehearsal.engine.clock(twin) < switching.switch => {
                return false;
            }
            Some((_, twin)) => {
                let carried = members.filter_map(|(pattern, share)| Some((pattern, share.marks?)));
                let carried: Vec<_> = carried.collect();
                self.checkpoint_engines(engine);
                let Some(rehearsal) = self.rehearsals.get_mut(id) else { return false };
                engine.take_over(group, (&mut rehearsal.engine, twin), &carried);
            }
            None => {
                for (pattern, share) in members.filter(|(_, it)| it.times.start < it.switch) {
                    engine.set_share(pattern, share.times.clone());
                    engine.report_overdue(pattern, share.times.start, &mut matcher.output);
                }
            }
        }
        let group = deployment.plan.groups[group].id;
        if let Some(standing) = self.ledger.standings.get_mut(id) {
            standing.aside.taken_over(group);
            standing.done.insert(group);
        }
        true
    }

    /// Takes each handover as far as it can go, and sends its notes if they have changed. Returns
    /// whether it will have more to tell once this batch is committed.
    pub fn seal(&mut self, inputs: &Assignment, matcher: &mut Matcher, context: &Context) -> bool {
        let deployment = &*context.deployment;
        for (&id, handover) in &deployment.lineup.handovers {
            let Some(standing) = self.ledger.standings.get(&id) else { continue };
            let rehearsal = self.rehearsals.get(&id);
            let is_over = |switch| {
                let switching =
                    Switching { id, switch, handover, shares: &self.shares, deployment };
                switching.is_over(&self.ledger, &matcher.engine)
            };
            let step = match standing.step {
                Step::Reading if rehearsal.is_none_or(|it| it.is_ready(standing, inputs)) => {
                    Step::Ready
                }
                Step::Rehearsed if standing.switch.is_some_and(is_over) => Step::Finished,
                same => same,
            };
            let may_bid = rehearsal.is_none_or(|it| {
                it.behind.is_none() && self.ledger.have_all_reached(Step::Ready, id)
            });
            // A version that a later one has overtaken must not tie with it.
            let later = deployment.lineup.handovers.iter().filter(|it| it.1.earlier.contains(&id));
            let overtaken = later.filter_map(|(id, _)| self.ledger.standings.get(id)?.bid).max();
            let Some(standing) = self.ledger.standings.get_mut(&id) else { continue };
            standing.step = step;
            if may_bid && standing.bid.is_none() {
                let read = inputs.greatest(context).into_iter().filter(|(stream, _)| {
                    deployment
                        .plan
                        .stream_id(stream)
                        .is_some_and(|id| handover.sources.contains(&id))
                });
                let passed = read.map(|(_, time)| time).chain(overtaken).max();
                standing.bid = Some(passed.map_or(BEGINNING, |time| time.saturating_add(1)));
            }
        }
        self.pause_for_bids(matcher, deployment);
        let progress = |id: &HandoverId| {
            Some(self.rehearsals.get(id)?.progress(self.ledger.standings.get(id)?, inputs, context))
        };
        self.teller.tell(&self.ledger, progress, &mut matcher.outbox)
    }
}
