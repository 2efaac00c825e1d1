//! What an engine does while one version of a pattern hands over to the next.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::event::{Micros, StreamId, Value, stable_hash};
use crate::plan::{Due, Floors, GroupId, PatternId, Succession};

use super::Engine;
use super::context::{Context, Work};
use super::gaps::Gaps;
use super::output::Output;
use super::row::Row;
use super::state::Mark;

impl Engine {
    /// The pattern reports only the matches with these times. Set it again after a replan.
    pub fn set_share(&mut self, pattern: PatternId, times: Range<Micros>) {
        match self.plan.placement(pattern) {
            Some((group, member)) => self.groups[group].operators_mut().set_share(member, times),
            None => drop(self.unordered_shares.insert(pattern, times)),
        }
    }

    /// Gives each input of the group the time up to which some of its events may be unknown. The
    /// matches that this puts in doubt go to [`Output::withheld`]. Set them again after a replan.
    pub fn set_gaps(&mut self, group: GroupId, gap: impl Fn(StreamId) -> Micros) {
        let gaps = self.plan.groups[group].inputs.iter().map(|input| (*input, gap(*input)));
        self.groups[group].operators_mut().gaps =
            Gaps(gaps.filter(|(_, gap)| *gap != Micros::MIN).collect());
    }

    /// The time until which the pattern may withhold matches, unless its clock has passed that.
    pub fn withholds_until(&self, pattern: PatternId) -> Option<Micros> {
        let group = &self.groups[self.plan.group_of(pattern)?];
        let gaps = Some(&group.operators().gaps).filter(|gaps| !gaps.0.is_empty())?;
        gaps.last_doubt(&self.plan.patterns[pattern]).filter(|until| *until >= group.clock())
    }

    /// Gives a new version the marks of the old one, as far as `succession` carries them.
    pub fn carry_marks(&mut self, old: PatternId, new: PatternId, succession: Succession) {
        let (Some(from), Some(to)) = (self.plan.placement(old), self.plan.placement(new)) else {
            return;
        };
        let plan = self.plan.clone();
        let (was, now) = (&plan.groups[from.0].inputs, &plan.groups[to.0].inputs);
        let renumbered = |floor: Row| {
            let input = now.iter().position(|input| *input == was[usize::from(floor.input())]);
            Row::at(floor.time, input.unwrap_or(0) as u8, floor.origin())
        };
        let retention = self.plan.patterns[new].retention;
        for (key, mark) in self.groups[from.0].state().marks_of(from.1 as u32) {
            let floor = mark.floor.map(renumbered);
            let needed = floor.as_ref().map(|floor| floor.time.saturating_add(retention));
            let mark =
                Mark { floor, expires: needed.unwrap_or(Micros::MIN).max(mark.expires), ..mark };
            self.overlay(to, &key, mark, succession);
        }
    }

    fn overlay(&mut self, to: (GroupId, usize), key: &Value, old: Mark, succession: Succession) {
        self.groups[to.0].state_mut().change_mark(to.1 as u32, key, old.expires, |new| {
            if succession.keeps_suppression {
                new.suppressed_until = new.suppressed_until.max(old.suppressed_until);
            }
            if succession.floors != Floors::New {
                new.floor = new.floor.take().into_iter().chain(old.floor).max_by(Row::order);
            }
            if succession.reuses_state {
                new.cut = new.cut.max(old.cut);
            }
        });
    }

    /// Exchanges a group's state with that of the same group in `rehearsed`, which has read its
    /// history. Both must be at the same clock, and checkpointed. The group keeps the events that
    /// wait, and the marks that were carried to the patterns in `carried`.
    pub fn take_over(
        &mut self,
        group: GroupId,
        (rehearsed, its_group): (&mut Self, GroupId),
        carried: &[(PatternId, Succession)],
    ) {
        std::mem::swap(&mut self.groups[group], &mut rehearsed.groups[its_group]);
        self.groups[group].renumber(group);
        rehearsed.groups[its_group].renumber(its_group);
        let (plan, stand_in) = (self.plan.clone(), &rehearsed.groups[its_group]);
        stand_in.each_waiting(&mut |rows| {
            for (row, _) in rows {
                self.admit_to(
                    group,
                    &row.event(plan.groups[group].inputs[usize::from(row.input())]),
                );
            }
        });
        for &(pattern, succession) in carried {
            let Some(to) = plan.placement(pattern) else { continue };
            // A match that was only rehearsed alerted nobody, so it suppresses and uses up nothing.
            // Where the wait is shorter, the rehearsal has reported matches of its own.
            let state = self.groups[group].state_mut();
            for (key, mark) in
                state.marks_of(to.1 as u32).into_iter().filter(|_| succession.shift >= 0)
            {
                state.change_mark(to.1 as u32, &key, mark.expires, |mark| {
                    if succession.keeps_suppression {
                        mark.suppressed_until = Micros::MIN;
                    }
                    mark.floor.take_if(|_| succession.floors == Floors::Old);
                });
            }
            for (key, mark) in stand_in.state().marks_of(to.1 as u32) {
                self.overlay(to, &key, mark, Succession { reuses_state: false, ..succession });
            }
        }
    }

    /// Reports the pattern's deadlines from `from` up to its clock, from the events that a version
    /// with a longer wait has kept. Its share must hold those times.
    pub fn report_overdue(&mut self, pattern: PatternId, from: Micros, out: &mut Output) {
        let Some((group, member)) = self.plan.placement(pattern) else { return };
        let context = Context { plan: &self.plan, tables: &self.tables, ledger: &self.ledger };
        let (plan, state) = (&self.plan.groups[group], &mut self.groups[group]);
        let mut overdue = BTreeMap::new();
        state.state().each_buffer(plan, &mut |store, key, buffer| {
            let alarms = plan.stores[store as usize].alarms.iter();
            for alarm in alarms.filter(|alarm| alarm.member as usize == member) {
                let Due::After(wait) = alarm.due else { continue };
                buffer.rows.for_each(|row| {
                    let due = Some(row.time.saturating_add(wait));
                    let due = due.filter(|due| (from..state.clock()).contains(due));
                    overdue.extend(due.map(|due| ((due, stable_hash(key)), key.clone())));
                });
            }
        });
        let (limits, tallies) = (self.limits, &mut self.tallies);
        let mut work = Work { context, limits, stops_within_time: false, tallies, out };
        for ((due, _), key) in overdue {
            state.fire(due, member as u32, &key, &mut work);
        }
    }
}
