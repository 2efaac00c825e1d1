//! What a task stores of handovers and gaps, and what follows from all tasks' notes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::aside::Aside;
use super::gaps::{Gaps, greatest};
use super::history::HistoryReader;
use super::shares::Agreed;
use crate::event::{Corrupt, Micros, Text};
use crate::plan::Plan;
use crate::runtime::records::{append, parse};
use crate::runtime::source::assignment::Assignment;
use crate::runtime::task::checkpoint::Change;
use crate::runtime::time::progress::{BEGINNING, NEVER, WatermarkTable};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::handover::{HandoverId, Phase, Settled};
use crate::runtime::versions::lineup::HandoverPlan;
use crate::runtime::versions::notes::{Notes, Progress, Step, StreamTimes};
use crate::runtime::worker::context::Context;

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// By task, the last notes that the shuffle has delivered. Empty until any task has had some.
    pub told: Vec<Notes>,
    /// See [`Notes::openings`].
    pub openings: BTreeMap<u64, StreamTimes>,
    pub standings: BTreeMap<HandoverId, Standing>,
    pub gaps: Gaps,
}

/// How far the task has got in one handover.
#[derive(Default, Serialize, Deserialize)]
pub struct Standing {
    pub step: Step,
    /// See [`Progress::bid`].
    pub bid: Option<Micros>,
    pub switch: Option<Micros>,
    /// The ids of the groups whose marks have been carried, each with the group that took them.
    pub carried: BTreeSet<(u64, u64)>,
    /// The ids of the groups whose new versions have taken over.
    pub done: BTreeSet<u64>,
    pub aside: Aside,
    /// By topic and partition.
    pub readers: BTreeMap<(Text, i32), HistoryReader>,
    /// Those of the rehearsal's groups, by their ids.
    pub clocks: BTreeMap<u64, Micros>,
    /// See [`Progress::gaps`].
    pub gaps: StreamTimes,
}

impl Standing {
    pub fn new(handover: &HandoverPlan, plan: &Plan) -> Self {
        let mut standing = Self::default();
        let rehearsed = handover.groups.iter().filter(|_| handover.rehearsal.is_some());
        standing.aside.stand_ins = rehearsed.map(|group| plan.groups[*group].id).collect();
        standing
    }

    pub fn end_rehearsal(&mut self, changes: &mut Vec<Change>) {
        self.aside.clear(changes);
        (self.step, self.readers, self.clocks) =
            (Step::Rehearsed, BTreeMap::new(), BTreeMap::new());
    }
}

impl Ledger {
    /// No bytes are a blank ledger.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Corrupt> {
        if bytes.is_empty() { Ok(Self::default()) } else { parse(bytes) }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        if self.is_blank() { Vec::new() } else { append(Vec::new(), self) }
    }

    pub fn is_blank(&self) -> bool {
        self.standings.is_empty()
            && self.openings.is_empty()
            && self.gaps == Gaps::default()
            && self.told.iter().all(|notes| *notes == Notes::default())
    }

    pub fn is_rehearsing(&self) -> bool {
        self.standings.values().any(|standing| standing.step < Step::Rehearsed)
    }

    /// Notes its watermarks for each incarnation that it hasn't run before.
    pub fn open(&mut self, inputs: &Assignment, context: &Context) {
        let (deployment, versions) = (&context.deployment, &context.deployment.lineup.versions);
        let mut known = std::mem::take(&mut self.openings);
        if versions.is_empty() {
            return;
        }
        let (watermarks, read) = (inputs.watermarks(context), inputs.greatest(context));
        let (read, mut sources) = (BTreeMap::from_iter(read), BTreeMap::<_, BTreeSet<_>>::new());
        for (index, version) in versions.iter().enumerate().filter(|(_, it)| it.handover.is_some())
        {
            let own = versions[version.eldest..=index].iter().flat_map(|it| &it.sources);
            let incarnation = deployment.plan.patterns[version.pattern].incarnation;
            sources.entry(incarnation).or_default().extend(own.copied());
        }
        for (incarnation, sources) in sources {
            let clocks = sources.into_iter().filter_map(|id| {
                let (name, greatest) = read.get_key_value(&deployment.stream(id).name)?;
                let watermark =
                    Some(watermarks[id.index()]).filter(|it| ![BEGINNING, NEVER].contains(it));
                Some((name.clone(), watermark.unwrap_or(greatest.saturating_add(1))))
            });
            let opening = known.remove(&incarnation).unwrap_or_else(|| clocks.collect());
            self.openings.insert(incarnation, opening);
        }
    }

    /// Each task's progress, once all have told of some.
    pub fn progress(&self, id: HandoverId) -> Option<Vec<&Progress>> {
        let all = self.told.iter().map(|notes| notes.handovers.get(&id));
        all.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    }

    pub fn have_all_reached(&self, step: Step, id: HandoverId) -> bool {
        self.progress(id).is_some_and(|all| all.iter().all(|progress| progress.step >= step))
    }

    /// The greatest bid so far. Until all are in, no deciding clock may pass it.
    pub fn greatest_bid(&self, id: HandoverId) -> Option<Micros> {
        self.told.iter().filter_map(|notes| notes.handovers.get(&id)?.bid).max()
    }

    fn has_all_bids(&self, id: HandoverId) -> bool {
        self.progress(id).is_some_and(|all| all.iter().all(|progress| progress.bid.is_some()))
    }

    /// Where any task's history is incomplete.
    pub fn history_gaps(&self, id: HandoverId) -> StreamTimes {
        greatest(self.told.iter().filter_map(|notes| Some(&notes.handovers.get(&id)?.gaps)))
    }

    /// Fixes each switch that the notes now decide.
    pub fn agree(&mut self, deployment: &Deployment) -> Agreed {
        let mut agreed = Agreed::default();
        for incarnation in self.openings.keys().filter(|_| !self.told.is_empty()) {
            let all = self.told.iter().map(|notes| notes.openings.get(incarnation));
            let Some(all) = all.collect::<Option<Vec<_>>>() else { continue };
            let clocks = agreed.openings.entry(*incarnation).or_default();
            for (stream, &time) in all.into_iter().flatten() {
                let Some(id) = deployment.plan.stream_id(stream) else { continue };
                let (least, most) = clocks.entry(id).or_insert((time, time));
                (*least, *most) = (time.min(*least), time.max(*most));
            }
        }
        for (id, handover) in &deployment.lineup.handovers {
            // The shares depend on which switch is first. One that has no bid yet will be later.
            let is_bidding = |earlier: &HandoverId| {
                self.greatest_bid(*earlier).is_some()
                    && !self.has_all_bids(*earlier)
                    && self.standings.get(earlier).is_some_and(|it| it.switch.is_none())
            };
            let decided = match has_no_history((*id, handover), &agreed, deployment) {
                true => Some(BEGINNING),
                false if !self.has_all_bids(*id) || handover.earlier.iter().any(is_bidding) => None,
                false => self.greatest_bid(*id),
            };
            let wait = handover.rejoins_after.filter(|_| decided != Some(BEGINNING)).unwrap_or(0);
            let Some(standing) = self.standings.get_mut(id) else { continue };
            standing.switch = standing.switch.or(decided.map(|bid| bid.saturating_add(wait)));
            agreed.switches.extend(standing.switch.map(|switch| (*id, switch)));
        }
        agreed
    }

    /// By stream, the watermarks of a rehearsal over all tasks.
    pub fn watermarks(
        &self,
        (id, handover): (HandoverId, &HandoverPlan),
        live: &WatermarkTable,
        deployment: &Deployment,
    ) -> Vec<Micros> {
        let mut watermarks = vec![BEGINNING; deployment.plan.streams.len()];
        let Some((rehearsal, all)) = handover.rehearsal.as_ref().zip(self.progress(id)) else {
            return watermarks;
        };
        // The live table knows of the partitions that their tasks have yet to open.
        let are_open = rehearsal.sources.iter().all(|source| live.watermark(*source) != BEGINNING);
        for &stream in &rehearsal.read {
            let name = &deployment.stream(stream).name;
            let told = all.iter().filter_map(|progress| progress.rehearsal.as_ref());
            let told = told.map(|it| it.watermarks.get(name).copied().unwrap_or(BEGINNING));
            let most = match deployment.stream(stream).fed_by_patterns {
                true if are_open => NEVER,
                true => BEGINNING,
                false => live.watermark(stream),
            };
            watermarks[stream.index()] = told.fold(most, Micros::min);
        }
        watermarks
    }

    /// What the catalog may now record.
    pub fn settled(&self, deployment: &Deployment) -> Settled {
        let mut settled = Settled::default();
        for (id, handover) in &deployment.lineup.handovers {
            if !handover.is_pinned && self.have_all_reached(Step::Finished, *id) {
                settled.finished.push(*id);
            } else if handover.phase == Phase::Rehearsing
                && self.have_all_reached(Step::Rehearsed, *id)
            {
                settled.rehearsed.push(*id);
            }
        }
        settled
    }
}

/// Whether its members were there before anything of their inputs was read. They then need no switch.
fn has_no_history(
    (id, handover): (HandoverId, &HandoverPlan),
    agreed: &Agreed,
    deployment: &Deployment,
) -> bool {
    let is_unread =
        |clocks: &BTreeMap<_, _>| handover.sources.iter().all(|it| !clocks.contains_key(it));
    let mut members = handover.members.iter().map(|it| deployment.lineup.versions[*it].pattern);
    agreed.openings.get(&id.version).is_some_and(is_unread)
        && handover.rehearsal.is_some()
        && !handover.has_unordered
        && members.all(|member| deployment.plan.patterns[member].incarnation == id.version)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::versions::notes::Rehearsed;

    #[test]
    fn the_bytes_of_notes_and_ledgers_are_pinned() {
        let (id, at) =
            (HandoverId { version: 2, number: 1 }, |time| StreamTimes::from([("s".into(), time)]));
        let rehearsal = Some(Rehearsed { watermarks: at(5), digested: 6, offsets: (7, 8) });
        let progress =
            Progress { step: Step::Ready, bid: Some(4), rehearsal, gaps: StreamTimes::new() };
        let notes = Notes {
            gaps: at(1),
            openings: [(2, at(3))].into(),
            handovers: [(id, progress)].into(),
        };
        let readers = [(("t".into(), 0), HistoryReader::default())].into();
        let standing =
            Standing { switch: Some(9), done: [10].into(), readers, ..Standing::default() };
        let ledger =
            Ledger { told: vec![notes], standings: [(id, standing)].into(), ..Ledger::default() };
        let pinned: [&[u8]; 7] = [
            &[1, 1, 1, b's', 2, 1, 2, 1, 1, b's', 6],
            &[1, 2, 1, 1, 1, 8, 1, 1, 1, b's', 10, 12, 7, 8, 0],
            &[0],
            &[1, 2, 1, 0, 0, 1, 18, 0, 1, 10, 0],
            &[1, 1, b't', 0, 0, 0, 0, 0, 0, 0],
            &[0, 0],
            &[0, 0, 0],
        ];
        assert_eq!(ledger.to_bytes(), pinned.concat());
    }
}
