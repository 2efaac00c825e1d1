//! What all probes share: running one on the sample, and ranking the attempts that they find.
//!
//! An *attempt* is a probe's match that is not a match of the pattern.

use std::collections::HashSet;

use super::probe::Probe;
use super::question::Question;
use super::report::{Attempt, Bound, Cause, Reason, counted};
use super::sample::{Found, Number, Run, Sample};
use crate::event::{DAY, Micros, Rfc3339, Value};
use crate::language::{Expr, Pattern, Repeat, VariableId, VariableSet, members};

/// Attempts with events of a real match are less likely to be the ones asked about.
const PENALTY_FOR_MATCHED_EVENTS: f64 = 0.6;

/// Added for each closer attempt of the same probe, so that the report shows different reasons.
const PENALTY_FOR_REPEATING: f64 = 0.3;

const OFFSETS_SHOWN: usize = 8;

/// Ends one variable's events in a list of several.
const MARK: Number = Number::MAX;

pub struct Search<'a> {
    pub sample: &'a Sample,
    pub pattern: &'a Pattern,
    pub question: &'a Question,
    /// The pattern's matches are known only before this time.
    pub horizon: Micros,
    /// The pattern's matches without `CONSUMING`, `RESET` and `SUPPRESS`, by their anchors.
    matched: HashSet<Vec<Number>>,
    matched_events: HashSet<Number>,
    misses: Vec<Miss>,
}

/// An attempt that lost.
pub struct Miss {
    pub found: Found,
    pub reasons: Vec<Reason>,
    /// How far it is from matching: about 0 for a near miss, and about 1 for one plain failure.
    pub distance: f64,
}

impl Miss {
    pub fn new(found: Found, reason: Reason, distance: f64) -> Self {
        Self { found, reasons: vec![reason], distance }
    }
}

impl<'a> Search<'a> {
    /// Also gives the pattern's matches without `CONSUMING`, `RESET` and `SUPPRESS`.
    pub fn begin(sample: &'a Sample, question: &'a Question) -> (Self, Vec<Found>) {
        let pattern = &sample.definition.pattern;
        let (matched, matched_events, misses) = Default::default();
        let horizon = sample.complete_before;
        let mut search =
            Self { sample, pattern, question, horizon, matched, matched_events, misses };
        let all = search.run_whole(&Pattern {
            consuming: false,
            reset: None,
            suppress: None,
            ..pattern.clone()
        });
        search.matched = all.iter().map(|found| search.anchor(found)).collect();
        search.matched_events = all.iter().flat_map(Found::numbers).collect();
        (search, all)
    }

    /// How many attempts have been entered.
    pub fn offered(&self) -> usize {
        self.misses.len()
    }

    /// Runs a pattern whose every match must be known, and moves the horizon if they can't all be.
    pub fn run_whole(&mut self, pattern: &Pattern) -> Vec<Found> {
        let run = self.run(pattern, &[]);
        self.horizon = self.horizon.min(run.complete_before);
        run.found
    }

    pub fn run(&self, pattern: &Pattern, shown: &[Expr]) -> Run {
        let mut run = self.sample.run(pattern, shown, 0..self.sample.events.len());
        run.found.retain(|found| self.question.covers(&found.key));
        run
    }

    /// The probe's matches that are not the pattern's.
    pub fn attempts(&self, probe: &Probe, shown: &[Expr]) -> Vec<Found> {
        let mut found = self.run(&probe.0, shown).found;
        found.retain(|it| it.time < self.horizon && self.is_unmatched(it));
        found
    }

    pub fn is_unmatched(&self, found: &Found) -> bool {
        !self.matched.contains(&self.anchor(found))
    }

    pub fn collections(&self) -> VariableSet {
        let variables = self.pattern.variables.iter().enumerate();
        let collections =
            variables.filter(|(_, it)| matches!(it.repeat, Repeat::Collection { .. }));
        collections.fold(0, |set, (id, _)| set | 1 << id)
    }

    /// An attempt's *anchor*: the events that identify it. A collection's elements are left out,
    /// since they follow from the other events. A lone collection is anchored by its last element.
    pub fn anchor(&self, found: &Found) -> Vec<Number> {
        let anchor = events_of(found, !self.collections());
        if anchor.iter().all(|number| *number == MARK) { vec![found.last()] } else { anchor }
    }

    /// The closest few of one probe's attempts, each once.
    pub fn best(&self, misses: impl IntoIterator<Item = Miss>) -> Vec<Miss> {
        let mut misses: Vec<_> = misses.into_iter().collect();
        misses.sort_by_cached_key(|miss| {
            let events = miss.found.numbers().count();
            ((miss.distance * 1e9) as i64, std::cmp::Reverse(events))
        });
        let mut seen = HashSet::new();
        misses.retain(|miss| seen.insert(self.anchor(&miss.found)));
        misses.truncate(self.question.attempts);
        misses
    }

    pub fn penalty(&self, found: &Found) -> f64 {
        let is_matched = found.numbers().any(|number| self.matched_events.contains(&number));
        if is_matched { PENALTY_FOR_MATCHED_EVENTS } else { 0.0 }
    }

    /// Enters the closest of one probe's attempts. False if there are none.
    pub fn offer(&mut self, misses: Vec<Miss>) -> bool {
        let before = self.misses.len();
        for (place, mut miss) in self.best(misses).into_iter().enumerate() {
            miss.distance += place as f64 * PENALTY_FOR_REPEATING;
            self.misses.push(miss);
        }
        self.misses.len() > before
    }

    /// As [`Search::offer`], putting attempts with events of a real match further off.
    pub fn offer_unmatched(&mut self, mut misses: Vec<Miss>) -> bool {
        misses.iter_mut().for_each(|miss| miss.distance += self.penalty(&miss.found));
        self.offer(misses)
    }

    pub fn closest(&mut self) -> Vec<Attempt> {
        self.misses.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        let (mut seen, mut explained) = (HashSet::new(), HashSet::new());
        let distinct = self.misses.iter().filter(|Miss { found, reasons, .. }| {
            // An attempt that only lacks a next event is dropped if a closer one has its last event.
            let is_news = reasons.iter().any(|reason| reason.kind != Cause::NoEvent)
                || !explained.contains(&found.last());
            explained.extend(found.numbers());
            is_news && seen.insert(&found.events)
        });
        let attempt = |miss: &Miss| Attempt {
            key: miss.found.key.clone(),
            events: miss.found.events.iter().enumerate().filter_map(|it| self.bound(it)).collect(),
            reasons: miss.reasons.clone(),
        };
        distinct.take(self.question.attempts).map(attempt).collect()
    }

    fn bound(&self, (variable, numbers): (VariableId, &Vec<Number>)) -> Option<Bound> {
        Some(Bound {
            variable: self.pattern.variables[variable].name.clone(),
            count: numbers.len(),
            first: Value::Timestamp(self.time(*numbers.first()?)),
            last: Value::Timestamp(self.time(*numbers.last()?)),
            offsets: numbers
                .iter()
                .take(OFFSETS_SHOWN)
                .filter_map(|it| self.sample.offset(*it))
                .collect(),
        })
    }

    pub fn note(&self) -> Option<String> {
        let can_narrow = self.question.key.is_none() && !self.pattern.keys.is_empty();
        let advice =
            if can_narrow { "ask about one key, or give less input" } else { "give less input" };
        if self.sample.is_exhausted() {
            return Some(format!("the search for attempts reached its limit of work; {advice}"));
        }
        (self.horizon < Micros::MAX).then(|| {
            let searched = self.sample.events.partition_point(|seen| seen.time < self.horizon);
            let (events, end) = (counted(searched as u64, "event"), Rfc3339(self.horizon));
            format!("attempts were sought only among the {events} before {end}; to see later ones, {advice}")
        })
    }

    pub fn name(&self, variable: VariableId) -> &str {
        &self.pattern.variables[variable].name
    }

    pub fn time(&self, number: Number) -> Micros {
        self.sample.events.get(number).map_or(0, |seen| seen.time)
    }

    /// `10:00:11`, with the date if that isn't the attempt's.
    pub fn clock(&self, time: Micros, attempt: &Found) -> String {
        let full = Rfc3339(time).to_string().replace(".000Z", "Z");
        let is_same_day = time.div_euclid(DAY) == self.time(attempt.first()).div_euclid(DAY);
        match full.split_once('T') {
            Some((_, clock)) if is_same_day => clock.trim_end_matches('Z').into(),
            _ => full,
        }
    }

    /// `B at 10:00:11`, for one of the attempt's events.
    pub fn event(&self, number: Number, attempt: &Found) -> String {
        let variable = attempt.events.iter().position(|numbers| numbers.contains(&number));
        format!(
            "{} at {}",
            self.name(variable.unwrap_or(0)),
            self.clock(self.time(number), attempt)
        )
    }

    /// `Payment at offset 812 (10:00:05)`, for an event that is not the attempt's.
    pub fn outsider(&self, variable: VariableId, number: Number, attempt: &Found) -> String {
        let (name, clock) = (self.name(variable), self.clock(self.time(number), attempt));
        match (self.sample.offset(number), self.sample.events[number].partition) {
            (None, _) => format!("{name} at {clock}"),
            (Some(offset), 0) => format!("{name} at offset {offset} ({clock})"),
            (Some(offset), partition) => {
                format!("{name} at offset {offset} of partition {partition} ({clock})")
            }
        }
    }
}

/// The events of some variables as one list.
pub fn events_of(found: &Found, variables: VariableSet) -> Vec<Number> {
    let events = members(variables).map_while(|variable| found.events.get(variable));
    events.flat_map(|numbers| numbers.iter().copied().chain([MARK])).collect()
}
