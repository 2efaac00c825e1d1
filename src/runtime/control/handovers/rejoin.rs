//! Keeps the groups that warm-ups make from piling up, since each costs a copy of its events.
//!
//! A pattern *rejoins* the group that its keys alone give it by handing over to itself there. It
//! starts empty, so the switch waits until it has seen the pattern's reach.

use ahash::AHashMap;

use crate::event::{HOUR, Micros};
use crate::plan::{PatternPlan, Plan};
use crate::runtime::versions::catalog_record::{Entries, Entry, Former};
use crate::runtime::versions::handover::{Footing, Handover, HandoverId, Phase};

/// How many groups may have the same inputs and keys. The simulation has few patterns.
const MOST_ALIKE: usize = if cfg!(test) { 1 } else { 4 };
/// A pattern holds its state twice for this long, so one with a longer reach stays apart.
const LONGEST_REACH: Micros = HOUR;

/// `plan` is that of the version before.
pub fn rejoin(entries: &mut Entries, version: u64, plan: &Plan) {
    let mut alike = AHashMap::<_, Vec<_>>::new();
    let remains = |pattern: &PatternPlan| {
        entries.get(pattern.name()).is_some_and(|it| it.incarnation == pattern.incarnation)
    };
    for (id, group) in plan.groups.iter().enumerate() {
        if group.members.iter().any(|member| remains(&member.plan)) {
            alike.entry((group.home, group.partitioning)).or_default().push(id);
        }
    }
    for groups in alike.values().filter(|groups| groups.len() > MOST_ALIKE) {
        let members = groups.iter().flat_map(|id| plan.members(*id)).map(|id| &plan.patterns[*id]);
        let mut places = members.clone().filter_map(|it| Some(entries.get(it.name())?.in_place));
        // Marks can't follow a key to another task.
        if places.next().is_some_and(|first| places.any(|other| other != first)) {
            continue;
        }
        for pattern in members.filter(|pattern| pattern.horizon() <= LONGEST_REACH) {
            let is_apart = |entry: &&mut Entry| entry.footing.salt != 0 && !entry.is_changing();
            let Some(entry) = entries.get_mut(pattern.name()).filter(is_apart) else { continue };
            let former = Entry { meaning: 0, wording: 0, ..entry.clone() };
            let id = HandoverId { version, number: 0 };
            entry.formers.push(Former { script: None, entry: former });
            (entry.incarnation, entry.footing) = (version, Footing::default());
            entry.handover =
                Some(Handover { id, phase: Phase::Switching, replaces: true, rejoins: true });
        }
    }
}
