//! Attempts with too few or too many events for a repeated variable, or with none for a step.

use std::collections::{HashMap, HashSet};

use super::probe::{Probe, counts, set_of};
use super::report::{Cause, counted};
use super::sample::Found;
use super::search::{Miss, Search, events_of};
use crate::event::{Micros, Spelled};
use crate::language::{Member, Repeat, VariableId, Window};

const DISTANCE_OF_A_MISSING_STEP: f64 = 0.9;

impl Search<'_> {
    pub fn miscounted(&mut self, probe: &Probe) {
        for variable in probe.positives().map(|member| member.variable) {
            let repeat = self.pattern.variables[variable].repeat;
            let mut any = probe.clone().without_tests();
            match (repeat, counts(repeat)) {
                (Repeat::Collection { .. }, (min @ 2.., _) | (min, Some(_))) => {
                    any.0.variables[variable].repeat =
                        Repeat::Collection { min: min.min(1), max: None };
                }
                (Repeat::Times(_) | Repeat::Run { .. }, (min @ 2.., _)) => {
                    any = any.with_run(variable, 1, min);
                }
                _ => continue,
            }
            let misses = self.nearest_counts(&any, variable);
            self.offer_unmatched(misses);
        }
    }

    /// For each choice of the other events, the count nearest to the range, unless one is in it.
    fn nearest_counts(&self, any: &Probe, variable: VariableId) -> Vec<Miss> {
        let (min, max) = counts(self.pattern.variables[variable].repeat);
        let off_by = |found: &Found| {
            let count = found.events[variable].len() as u32;
            min.saturating_sub(count) + count.saturating_sub(max.unwrap_or(u32::MAX))
        };
        let run = self.run(&any.0, &[]);
        let mut nearest = HashMap::new();
        for found in &run.found {
            let others = events_of(found, !self.collections() & !(1 << variable));
            let best = nearest.entry((&found.key, found.window, others)).or_insert(found);
            if off_by(found) < off_by(best) {
                *best = found;
            }
        }
        let mut wrong: Vec<_> = nearest.into_values().filter(|found| off_by(found) > 0).collect();
        wrong.retain(|it| self.is_settled(it, run.complete_before) && self.is_unmatched(it));
        wrong.sort_by_key(|found| (found.time, found.last(), found.first()));
        let miss = |found: &Found| {
            let (name, count) = (self.name(variable), found.events[variable].len() as u32);
            let events = counted(count.into(), "event");
            let message = match max.filter(|max| count > *max) {
                Some(max) => format!("{name} had {events}, and may have at most {max}"),
                None => format!("{name} had {events}, and needs {min}"),
            };
            let distance = 0.1 + 0.7 * f64::from(off_by(found)) / f64::from(min.max(count));
            Miss::new(found.clone(), Cause::Count.because(message), distance)
        };
        wrong.into_iter().map(miss).collect()
    }

    /// Finds the longest beginnings of a match that the next step didn't continue.
    pub fn unfinished(&mut self, probe: &Probe) {
        let steps: Vec<_> = probe.positives().collect();
        let beginning = |length: usize| {
            probe.clone().without_tests().only(set_of(steps[..length].iter().copied()))
        };
        let mut longer = None;
        for length in (1..steps.len()).rev() {
            if steps[..length]
                .iter()
                .all(|it| counts(self.pattern.variables[it.variable].repeat).0 == 0)
            {
                return;
            }
            let continued =
                longer.take().unwrap_or_else(|| self.run(&beginning(length + 1).0, &[]));
            let begun = self.run(&beginning(length).0, &[]);
            let chosen = set_of(steps[..length].iter().copied()) & !self.collections();
            let identity =
                |found: &Found| (found.key.clone(), found.window, events_of(found, chosen));
            let known: HashSet<_> = continued.found.iter().map(identity).collect();
            let stuck = begun.found.iter().filter(|found| {
                !known.contains(&identity(found))
                    && self.is_settled(found, continued.complete_before)
            });
            let misses = stuck.map(|found| self.stuck(found, steps[length])).collect();
            if self.offer_unmatched(misses) {
                return;
            }
            longer = Some(begun);
        }
        // With no beginning at all, the first step itself may have been short of events.
        if longer.is_some() {
            self.miscounted(&beginning(1));
        }
    }

    fn stuck(&self, found: &Found, step: &Member) -> Miss {
        let name = self.name(step.variable);
        let wanted = match counts(self.pattern.variables[step.variable].repeat) {
            (least @ 2.., _) => format!("no {least} events of {name}"),
            _ => format!("no {name}"),
        };
        let verb = if step.earlier == 0 { "came with" } else { "followed" };
        let window = match self.pattern.window {
            Some(Window::Interval(size)) => format!("within the window of {}", Spelled(size)),
            Some(Window::Session { .. }) => "in the same session".into(),
            _ => "in the same window".into(),
        };
        let message = format!("{wanted} {verb} {} {window}", self.event(found.last(), found));
        Miss::new(found.clone(), Cause::NoEvent.because(message), DISTANCE_OF_A_MISSING_STEP)
    }

    /// Whether all that could still continue the attempt has been searched.
    fn is_settled(&self, found: &Found, complete_before: Micros) -> bool {
        let size = self.pattern.window.map_or(0, Window::span);
        self.time(found.last()).saturating_add(size) < self.horizon.min(complete_before)
    }
}
