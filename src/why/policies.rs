//! Matches that were found and not reported: reset, consumed, suppressed, or not yet due.

use std::collections::{HashMap, HashSet};

use super::probe::Probe;
use super::report::Cause;
use super::sample::Found;
use super::search::{Miss, Search};
use crate::event::{Micros, Value};
use crate::language::{Owner, Pattern};

/// Consumed matches are many and seldom the ones asked about, so they rank behind the others.
const DISTANCE_OF_CONSUMED: f64 = 0.1;

impl Search<'_> {
    /// Turns the clauses on one by one, and sees which matches each takes away.
    pub fn withheld(&mut self, mut kept: Vec<Found>) {
        let whole = self.pattern;
        let mut pattern =
            Pattern { consuming: false, reset: None, suppress: None, ..whole.clone() };
        if whole.reset.is_some() {
            pattern.reset = whole.reset.clone();
            let lost = self.narrow(&mut kept, &pattern);
            self.reset(lost);
        }
        if whole.consuming {
            pattern.consuming = true;
            let lost = self.narrow(&mut kept, &pattern);
            self.consumed(lost, &kept);
        }
        if let Some(quiet) = whole.suppress {
            let lost = self.narrow(&mut kept, whole);
            self.suppressed(lost, &kept, quiet);
        }
        if let Some(until) = self.question.until {
            self.not_due(kept, until);
        }
    }

    /// Replaces `kept` with the matches of a stricter pattern, and gives those that it lacks.
    fn narrow(&mut self, kept: &mut Vec<Found>, stricter: &Pattern) -> Vec<Found> {
        let mut lost = std::mem::replace(kept, self.run_whole(stricter));
        let remaining: HashSet<_> = kept.iter().map(|it| (self.anchor(it), it.window)).collect();
        lost.retain(|it| {
            it.time < self.horizon && !remaining.contains(&(self.anchor(it), it.window))
        });
        lost
    }

    fn reset(&mut self, lost: Vec<Found>) {
        let Some(reset) = &self.pattern.reset else { return };
        let mut probe = Probe::of_variable(self.pattern, reset.variable);
        let parts = reset.parts.iter().map(|part| (*part, Owner::Variable(reset.variable)));
        probe.0.branches[0].parts.extend(parts);
        let resets = self.run(&probe.0, &[]).found;
        let resets = by_key(&resets);
        let miss = |found: Found| {
            let resets = resets.get(&found.key)?;
            let by = resets.get(resets.partition_point(|it| it.first() < found.first()))?;
            let message = format!("reset by {}", self.outsider(reset.variable, by.first(), &found));
            Some(Miss::new(found, Cause::Reset.because(message), 0.0))
        };
        let misses = lost.into_iter().filter_map(miss).collect();
        self.offer(misses);
    }

    fn consumed(&mut self, lost: Vec<Found>, winners: &[Found]) {
        let winners = by_key(winners);
        let miss = |found: Found| {
            // Each winner ends after the one before, since that one consumed all up to its end.
            let (winners, first) = (winners.get(&found.key)?, found.first());
            let winner = winners.get(winners.partition_point(|it| it.last() < first))?;
            let (event, time) = (self.event(first, &found), self.clock(winner.time, &found));
            let message = format!("{event} was consumed by the match at {time}");
            Some(Miss::new(found, Cause::Consumed.because(message), DISTANCE_OF_CONSUMED))
        };
        let misses = lost.into_iter().filter_map(miss).collect();
        self.offer(misses);
    }

    fn suppressed(&mut self, lost: Vec<Found>, reported: &[Found], quiet: Micros) {
        let reported = by_key(reported);
        let miss = |found: Found| {
            let reported = reported.get(&found.key)?;
            let by = reported[..reported.partition_point(|it| it.time <= found.time)].last()?;
            let [time, end] = [by.time, by.time + quiet].map(|time| self.clock(time, &found));
            let message = format!("suppressed until {end} by the match at {time}");
            Some(Miss::new(found, Cause::Suppressed.because(message), 0.0))
        };
        let misses = lost.into_iter().filter_map(miss).collect();
        self.offer(misses);
    }

    fn not_due(&mut self, mut waiting: Vec<Found>, until: Micros) {
        waiting
            .retain(|it| (until..self.horizon).contains(&it.time) && self.time(it.last()) < until);
        let miss = |found: Found| {
            let [due, now] = [found.time, until].map(|time| self.clock(time, &found));
            let message =
                format!("its deadline, {due}, has not passed: the clock stopped at {now}");
            Miss::new(found, Cause::Deadline.because(message), 0.0)
        };
        let misses = waiting.into_iter().map(miss).collect();
        self.offer(misses);
    }
}

fn by_key(matches: &[Found]) -> HashMap<&Value, Vec<&Found>> {
    let mut by_key = HashMap::<_, Vec<_>>::new();
    matches.iter().for_each(|found| by_key.entry(&found.key).or_default().push(found));
    by_key
}
