//! Logs how the warm-ups are getting on, and says when the catalog should record that.

use std::collections::{BTreeMap, BTreeSet};

use crate::event::{Micros, Rfc3339, SECOND, Text};
use crate::runtime::pace::Pace;
use crate::runtime::shared::SharedState;
use crate::runtime::time::progress::BEGINNING;
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::handover::{HandoverId, Phase, Settled};
use crate::runtime::versions::lineup::HandoverPlan;

const LOOK_INTERVAL: Micros = SECOND / 4;
const PROGRESS_INTERVAL: Micros = 10 * SECOND;
/// Most handovers finish just after their rehearsals, and one catalog version then records both.
const AWAIT_FINISH_FOR: Micros = 3 * SECOND;
const MOST_NAMED: usize = 5;

#[derive(Default)]
pub struct WarmUpWatch {
    looked: Pace,
    /// When each handover's progress was last logged. None once its switch has been.
    logged: BTreeMap<HandoverId, Option<Pace>>,
    withholding: BTreeSet<Text>,
    rehearsed_since: Option<Micros>,
}

impl WarmUpWatch {
    /// What the next catalog version should record, if anything.
    pub fn settled(&mut self, shared: &SharedState, version: u64, now: Micros) -> Option<Settled> {
        let (under, settled) = shared.findings().settled.clone();
        if under != version || settled == Settled::default() {
            self.rehearsed_since = None;
            return None;
        }
        let waited = now - *self.rehearsed_since.get_or_insert(now);
        (!settled.finished.is_empty() || waited >= AWAIT_FINISH_FOR).then_some(settled)
    }

    pub fn log(&mut self, shared: &SharedState, deployment: &Deployment, now: Micros) {
        if !self.looked.is_due(LOOK_INTERVAL, now) {
            return;
        }
        let workers: Vec<_> = shared.workers().collect();
        self.logged.retain(|id, _| deployment.lineup.handovers.contains_key(id));
        let handovers = deployment.lineup.handovers.iter();
        for (id, handover) in handovers.filter(|(_, it)| it.rejoins_after.is_none()) {
            let logged = self.logged.entry(*id).or_insert_with(|| Some(Pace::default()));
            let Some(pace) = logged else { continue };
            let mut told = workers.iter().flat_map(|worker| &worker.figures.handovers);
            let told = told.find(|told| told.id == *id);
            let patterns = || names(handover, deployment);
            match told.and_then(|told| told.switch) {
                Some(BEGINNING) => *logged = None,
                Some(switch) => {
                    tracing::info!(
                        patterns = patterns(),
                        "warm, and switching at {}",
                        Rfc3339(switch)
                    );
                    *logged = None;
                }
                None if handover.phase == Phase::Switching
                    || !pace.is_due(PROGRESS_INTERVAL, now) => {}
                None if handover.phase == Phase::Queued => {
                    tracing::info!(
                        patterns = patterns(),
                        "warming, once another warm-up has ended"
                    );
                }
                None => {
                    let percent = (100.0 * told.map_or(0.0, |told| told.progress())).floor();
                    tracing::info!(
                        patterns = patterns(),
                        "warming: {percent}% of the history is read"
                    );
                }
            }
        }
        let patterns = workers.iter().flat_map(|worker| &worker.pattern_figures.patterns);
        let withholding =
            patterns.filter_map(|(name, it)| Some((name.clone(), it.withholds_until?)));
        let withholding = BTreeMap::from_iter(withholding);
        let new = withholding.iter().filter(|(name, _)| !self.withholding.contains(*name));
        for (pattern, until) in new.take(MOST_NAMED) {
            tracing::warn!(
                pattern = pattern.as_str(),
                "warming: part of its history is missing, so until {} it withholds the matches that \
                 could be false",
                Rfc3339(*until)
            );
        }
        self.withholding = withholding.into_keys().collect();
    }
}

fn names(handover: &HandoverPlan, Deployment { plan, lineup, .. }: &Deployment) -> String {
    let named = handover.members.iter().take(MOST_NAMED);
    let named = named.map(|member| plan.patterns[lineup.versions[*member].pattern].name().as_str());
    let named = named.collect::<Vec<_>>().join(", ");
    match handover.members.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
