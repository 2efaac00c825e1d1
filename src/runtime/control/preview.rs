//! What publishing a set would do to each pattern, by the very decisions that an instance makes.

use std::sync::Arc;

use ahash::AHashMap;

use super::amend::{self, Amendment};
use super::handovers::Transition;
use super::open::Opened;
use super::placing::Inputs;
use crate::catalog::Catalog;
use crate::event::{Micros, Text};
use crate::plan::{Ending, PatternPlan, Plan, Succession};
use crate::runtime::versions::catalog_record::Entry;
use crate::runtime::versions::handover::Phase;

pub struct Preview {
    /// Of the version to be.
    pub plan: Arc<Plan>,
    /// By name. The patterns that stay as they are have none.
    pub effects: Vec<Effect>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    pub name: Text,
    pub edit: Edit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Added(Takeover),
    Changed(Takeover, Timing),
    /// Its text differs, but not its meaning, so it keeps its state.
    Reworded,
    Removed,
}

/// Where a new version gets its state from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takeover {
    /// It doesn't run.
    Stopped,
    /// It judges each event alone.
    Stateless,
    StoredEvents,
    /// So much of it.
    History(Micros),
    Empty,
}

/// What becomes of the times of matches that the clock ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Same,
    /// Every deadline moves by this much, and so does the new version's share.
    Shifted(Micros),
    /// A match's time may move across the switch, so that both versions report it, or neither.
    Moved,
}

impl Opened {
    /// `warms_up` is the default of patterns without `WARM UP`. `partitions` gives a topic's partition count.
    pub fn preview(
        &self,
        catalog: &Catalog,
        warms_up: bool,
        partitions: &dyn Fn(&str) -> Option<u32>,
    ) -> Preview {
        let (running, old) = (&self.deployment, &self.entries);
        let (version, format) = (running.version + 1, running.format.max(catalog.format_needed()));
        let transition = Transition {
            version,
            format,
            catalog,
            earlier: &running.catalog,
            old,
            seating: &running.seating,
            warms_up,
        };
        // Where the keys will be has no effect on a pattern.
        let inputs = Inputs { partitions, sample: &mut |_, _| Default::default() };
        let (entries, _, plan) =
            amend::amend(transition, &running.plan, &Amendment::Regroup, inputs);
        let (histories, mut effects) = (plan.histories(), Vec::new());
        let takeover = |name: &Text, entry: &Entry| match (plan.pattern_id(name), entry.handover) {
            (None, _) => Takeover::Stopped,
            (Some(id), _) if !plan.patterns[id].ordered => Takeover::Stateless,
            (_, None) => Takeover::Empty,
            (_, Some(handover)) if handover.phase == Phase::Switching => Takeover::StoredEvents,
            (Some(id), _) => Takeover::History(histories[id]),
        };
        let texts: [AHashMap<_, _>; 2] = [&*running.catalog, catalog]
            .map(|set| set.patterns.iter().map(|it| (&it.pattern.name, &it.text)).collect());
        for (name, entry) in &entries {
            let edit = match &plan.patterns[plan.versions(name)] {
                _ if !old.contains_key(name) => Edit::Added(takeover(name, entry)),
                _ if entry.incarnation < version && texts[0].get(name) == texts[1].get(name) => {
                    continue;
                }
                _ if entry.incarnation < version => Edit::Reworded,
                [.., former, new] => Edit::Changed(takeover(name, entry), timing(former, new)),
                _ => Edit::Changed(takeover(name, entry), Timing::Same),
            };
            effects.push(Effect { name: name.clone(), edit });
        }
        let removed = old.keys().filter(|name| !entries.contains_key(*name));
        effects.extend(removed.map(|name| Effect { name: name.clone(), edit: Edit::Removed }));
        effects.sort_by(|a, b| a.name.cmp(&b.name));
        Preview { plan: plan.into(), effects }
    }
}

fn timing(old: &PatternPlan, new: &PatternPlan) -> Timing {
    let ends_alike = |a: &PatternPlan, b: &PatternPlan| {
        let [was, now] = [a, b].map(|plan| &plan.definition.pattern);
        a.branches.iter().all(|branch| {
            let same_window = (was.window, &was.zone) == (now.window, &now.zone);
            (branch.ending != Ending::WindowClose || same_window)
                && branch.waits_on.is_none()
                && b.branches.iter().any(|other| other.ending == branch.ending)
        })
    };
    match Succession::between(old, new).shift {
        0 if ends_alike(old, new) && ends_alike(new, old) => Timing::Same,
        0 => Timing::Moved,
        shift => Timing::Shifted(shift),
    }
}
