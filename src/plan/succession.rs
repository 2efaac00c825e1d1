//! What a new version of a pattern can take over from the version that it replaces.

use std::collections::BTreeSet;

use crate::event::{Micros, StreamId};
use crate::language::Window;

use super::group::group_id;
use super::pattern::{Branch, Ending, PatternPlan};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Succession {
    /// Whether the old version's stored events and marks are all that the new one needs.
    pub reuses_state: bool,
    pub keeps_suppression: bool,
    pub floors: Floors,
    /// How much longer the new version waits for each deadline. 0 unless all move alike.
    pub shift: Micros,
}

/// Whose word counts on which events are used up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Floors {
    #[default]
    New,
    Old,
    /// The old version may have forgotten a floor that the new one needs, or not have had it.
    Higher,
}

impl Succession {
    /// Both must be of one plan.
    pub fn between(old: &PatternPlan, new: &PatternPlan) -> Self {
        if !old.ordered || !new.ordered {
            return Self::default();
        }
        let (was, now) = (&old.definition.pattern, &new.definition.pattern);
        let same_key = has_same_key(old, new);
        let reset = |plan: &PatternPlan| plan.reset.map(|feed| plan.needs.feeds[feed].identity);
        let intervals = [old, new].iter().all(|plan| matches!(plan.window(), Window::Interval(_)));
        let same_floors = same_key
            && was.consuming == now.consuming
            && reset(old) == reset(new)
            && (intervals || (was.window, &was.zone) == (now.window, &now.zone));
        let suppresses = now.suppress.is_some_and(|quiet| quiet > 0);
        let keeps_suppression = same_key && suppresses && was.suppress == now.suppress;
        let shift = shift(old, new).unwrap_or(0);
        // A deadline that is now in the past needs blockers that were not the nearest.
        let looks_back = shift < 0 && new.needs.feeds.iter().any(|feed| feed.condensing.is_some());
        let reuses_state = group_id(old) == group_id(new)
            && !looks_back
            && same_floors
            && keeps_suppression == suppresses
            && stores_enough(old, new);
        let floors = match same_key && was.consuming && now.consuming {
            _ if reuses_state => Floors::Old,
            true if same_floors && new.retention <= old.retention => Floors::Old,
            true => Floors::Higher,
            false => Floors::New,
        };
        Self { reuses_state, keeps_suppression, floors, shift }
    }

    pub fn carries_marks(&self) -> bool {
        self.keeps_suppression || self.floors != Floors::New
    }
}

/// Whether a key of one is the same key of the other, and on the same task.
fn has_same_key(old: &PatternPlan, new: &PatternPlan) -> bool {
    let routes = |plan: &PatternPlan, stream: &StreamId| -> BTreeSet<u64> {
        let feeds = plan.needs.feeds.iter().filter(|feed| feed.stream == *stream);
        feeds.map(|feed| feed.identity.route).collect()
    };
    let keys = &new.definition.pattern.keys;
    let mut shared = new.inputs.iter().filter(|input| old.inputs.contains(input));
    match keys.is_empty() {
        true => group_id(old) == group_id(new),
        false => {
            *keys == old.definition.pattern.keys
                && shared.all(|input| routes(old, input) == routes(new, input))
        }
    }
}

/// An event that is never stored ends its matches at its own time, so it needs no history.
fn stores_enough(old: &PatternPlan, new: &PatternPlan) -> bool {
    let mut stored = new.needs.feeds.iter().enumerate().filter(|(_, feed)| feed.stored);
    stored.all(|(number, feed)| {
        let mut columns = new.needs.columns.iter().filter(|(stream, _)| *stream == feed.stream);
        let mut kept = old.needs.feeds.iter().enumerate();
        columns.all(|column| old.needs.columns.contains(column))
            && kept.any(|(own, kept)| {
                kept.identity == feed.identity && old.retention_of(own) >= new.retention_of(number)
            })
    })
}

fn shift(old: &PatternPlan, new: &PatternPlan) -> Option<Micros> {
    let waits = |branch: &Branch| match branch.ending {
        Ending::Deadline { after_first, after_last } if branch.waits_on.is_none() => {
            Some([after_first, after_last])
        }
        _ => None,
    };
    let mut shifts = BTreeSet::new();
    for (was, now) in old.branches.iter().cycle().zip(&new.branches) {
        let pairs = waits(was)?.into_iter().zip(waits(now)?);
        for (was, now) in pairs.filter(|pair| *pair != (None, None)) {
            shifts.insert(now? - was?);
        }
    }
    shifts.pop_first().filter(|_| shifts.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;
    use crate::event::{SECOND, StoredFormat};
    use crate::plan::{Plan, Version};

    const UNPAID: &str = "O SEQ NOT P FROM o AS O, p AS P PARTITION BY id WHERE O.sum > 5 \
                          WITHIN 10s SUPPRESS FOR 1h SELECT O.sum";

    fn edit(from: &str, to: &str) -> Succession {
        let catalogs = [UNPAID, &UNPAID.replace(from, to)].map(|body| {
            Catalog::from_yaml(&format!("patterns: ['PATTERN x := {body} INTO out']")).unwrap()
        });
        let versions = (0..).zip(&catalogs).map(|(incarnation, catalog)| Version {
            definition: catalog.patterns[0].clone(),
            incarnation,
            salt: 0,
            partitioning: None,
        });
        let plan = Plan::default().assemble(StoredFormat::NEWEST, &catalogs[1], versions);
        Succession::between(&plan.patterns[0], &plan.patterns[1])
    }

    #[test]
    fn stored_events_are_reused_only_if_they_hold_all_that_is_needed() {
        assert!(edit("SELECT O.sum", "SELECT O.sum * 2 AS twice, 1 AS one").reuses_state);
        assert!(!edit("10s", "4s").reuses_state);
        assert!(edit("SUPPRESS FOR 1h", "").reuses_state);
        for (from, to) in
            [("10s", "11s"), ("> 5", "> 4"), ("SELECT O.sum", "SELECT O.tax"), ("1h", "2h")]
        {
            assert!(!edit(from, to).reuses_state, "{to}");
        }
    }

    #[test]
    fn suppression_is_kept_with_its_clause_and_its_key() {
        assert!(edit("> 5", "> 4").keeps_suppression);
        assert!(!edit("1h", "2h").keeps_suppression);
        assert!(!edit("BY id", "BY user").keeps_suppression);
    }

    #[test]
    fn another_wait_shifts_the_deadlines() {
        let shifts = ["4s", "10s", "15s"].map(|wait| edit("10s", wait).shift / SECOND);
        assert_eq!(shifts, [-6, 0, 5]);
        assert_eq!(edit("NOT P", "P").shift, 0);
    }
}
