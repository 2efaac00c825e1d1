//! Attempts whose events were too far apart, in the wrong order, or not the `NEXT` ones.

use std::collections::HashMap;

use super::probe::{Probe, counts, is_negated, set_of};
use super::report::Cause;
use super::sample::{Found, Number};
use super::search::{Miss, Search, events_of};
use crate::event::{Micros, SECOND, Spelled};
use crate::language::{
    ExprKind, Member, Owner, Repeat, Role, Window, local_window, members, parse_zone,
};

/// A window is widened by each of these until some attempt fits.
const WIDENINGS: [i64; 3] = [2, 32, 1024];

const DISTANCE_OF_NOT_NEXT: f64 = 0.45;
const DISTANCE_OF_DISORDER: f64 = 0.5;

impl Search<'_> {
    pub fn outside_the_window(&mut self, probe: &Probe) {
        let Some(window) = self.pattern.window else { return };
        let size = if let Window::Session { gap, .. } = window { gap } else { window.span() };
        let is_plain =
            |member: &Member| self.pattern.variables[member.variable].repeat == Repeat::Once;
        if probe.positives().count() == 1 && probe.positives().all(is_plain) {
            return;
        }
        // A negation at either end would reach further with the window.
        let inner = probe
            .branch()
            .members
            .iter()
            .filter(|it| !is_negated(it) || it.earlier != 0 && it.later != 0);
        let mut wider =
            probe.clone().only(set_of(inner)).without_parts(|part, _| self.reads_the_window(part));
        wider.0.session.clear();
        for factor in WIDENINGS {
            wider.0.window = Some(Window::Interval(size.max(SECOND).saturating_mul(factor)));
            let attempts = self.attempts(&wider, &[]).into_iter();
            let misses =
                attempts.filter_map(|it| self.overshoot(self.trimmed(it, probe), window)).collect();
            if self.offer_unmatched(misses) {
                return;
            }
        }
    }

    fn reads_the_window(&self, part: usize) -> bool {
        let mut reads = false;
        self.pattern.parts[part].walk(&mut |inner| {
            reads |= matches!(inner.kind, ExprKind::WindowStart | ExprKind::WindowEnd);
        });
        reads
    }

    /// A leading collection fills the wider window, though only its count was wanting.
    fn trimmed(&self, mut found: Found, probe: &Probe) -> Found {
        let is_tested = probe.branch().parts.iter().any(|(_, owner)| *owner == Owner::Match);
        if let Some(first) = probe.positives().next()
            && let Repeat::Collection { min, .. } = self.pattern.variables[first.variable].repeat
            && !is_tested
        {
            let events = &mut found.events[first.variable];
            let needed = if first.later == 0 { min.max(1) } else { min };
            events.drain(..events.len().saturating_sub(needed as usize));
        }
        found
    }

    fn overshoot(&self, found: Found, window: Window) -> Option<Miss> {
        let (first, last) = (self.time(found.first()), self.time(found.last()));
        let [opening, closing] = [found.first(), found.last()].map(|it| self.event(it, &found));
        let (size, over, message) = match window {
            Window::Interval(size) => {
                let over = Some(last - first - size).filter(|over| *over > 0)?;
                (
                    size,
                    over,
                    format!("{closing} was {} outside the window of {opening}", Spelled(over)),
                )
            }
            Window::Session { gap, longest } => return self.split_session(found, gap, longest),
            Window::Aligned { size, .. } | Window::Local { size, .. } => {
                let end = match window {
                    Window::Aligned { slide, .. } => first.div_euclid(slide) * slide + size,
                    _ => local_window(first, size, &parse_zone(self.pattern.zone.as_deref()?)?).1,
                };
                let over = Some(last - end).filter(|over| *over >= 0)?;
                let end = self.clock(end, &found);
                (
                    size,
                    over,
                    format!("{closing} was outside the window of {opening}, which ended at {end}"),
                )
            }
        };
        Some(Miss::new(found, Cause::Window.because(message), 0.05 + 0.8 * share(over, size)))
    }

    /// Other events may bridge a pause, but the pattern has no such match, so none did or the
    /// session had reached its bound.
    fn split_session(&self, found: Found, gap: Micros, longest: Micros) -> Option<Miss> {
        let mut numbers: Vec<_> = found.numbers().collect();
        numbers.sort_unstable();
        let pause = |&[a, b]: &[Number; 2]| self.time(b) - self.time(a);
        let widest = *numbers.array_windows().max_by_key(|pair| pause(pair))?;
        let whole = [found.first(), found.last()];
        let (pair, most, what) = match pause(&whole) > longest {
            true => (whole, longest, "a session lasts at most"),
            false => (widest, gap, "a session ends after a gap of"),
        };
        let over = Some(pause(&pair) - most).filter(|over| *over > 0)?;
        let [earlier, later] = pair.map(|it| self.event(it, &found));
        let message = format!(
            "{later} came {} after {earlier}, and {what} {}",
            Spelled(pause(&pair)),
            Spelled(most)
        );
        Some(Miss::new(found, Cause::Window.because(message), 0.05 + 0.8 * share(over, most)))
    }

    pub fn out_of_order(&mut self, probe: &Probe) {
        let ordered: Vec<_> = probe.positives().cloned().collect();
        if ordered.iter().all(|member| member.earlier == 0) {
            return;
        }
        let mut loose = probe.clone().without_negations();
        for member in loose.members_mut() {
            *member = Member {
                variable: member.variable,
                role: Role::Positive,
                earlier: 0,
                later: 0,
                skipped: false,
            };
        }
        // A collection needs its neighbours' order to have bounds, so a run stands in for it.
        for member in &ordered {
            let repeat = self.pattern.variables[member.variable].repeat;
            loose = match (repeat, counts(repeat).0) {
                (Repeat::Once | Repeat::Times(_), _) => loose,
                (_, 0) => loose.only(!(1 << member.variable)),
                (_, least) => loose.with_run(member.variable, least, least),
            };
        }
        let attempts = self.attempts(&loose, &[]).into_iter();
        let misses = attempts.filter_map(|found| self.disorder(found, &ordered)).collect();
        self.offer_unmatched(misses);
    }

    fn disorder(&self, found: Found, ordered: &[Member]) -> Option<Miss> {
        let pairs =
            ordered.iter().flat_map(|it| members(it.earlier).map(|earlier| (earlier, it.variable)));
        let ends =
            pairs.filter_map(|(a, b)| Some((*found.events[a].last()?, *found.events[b].first()?)));
        let swapped: Vec<_> = ends.filter(|(a, b)| !self.comes_before(*a, *b)).collect();
        let &(due_first, due_second) = swapped.first()?;
        let early = self.time(due_first) - self.time(due_second);
        let [due_first, second] = [due_first, due_second].map(|it| (it, self.event(it, &found)));
        let message = match self.comes_before(due_second, due_first.0) {
            true => format!("{} came before {}, and must come after it", second.1, due_first.1),
            false => format!(
                "{} and {} are simultaneous: on different streams, neither comes before the other",
                due_first.1, second.1
            ),
        };
        let distance =
            DISTANCE_OF_DISORDER * swapped.len() as f64 + 0.3 * share(early, 10 * SECOND);
        Some(Miss::new(found, Cause::Order.because(message), distance))
    }

    fn comes_before(&self, a: Number, b: Number) -> bool {
        let events = &self.sample.events;
        events[a].time < events[b].time || a < b && events[a].stream == events[b].stream
    }

    pub fn not_next(&mut self, probe: &Probe) {
        for (place, member) in probe.branch().members.iter().enumerate() {
            if member.role != Role::Next {
                continue;
            }
            let mut any = probe.clone();
            any.members_mut()[place].role = Role::Positive;
            let before = member.earlier & !self.collections();
            let mut picking =
                probe.clone().without_tests().only(member.earlier | 1 << member.variable);
            if self.pattern.variables[member.variable].repeat != Repeat::Once {
                picking = picking.with_run(member.variable, 1, 1);
            }
            let picks = self.run(&picking.0, &[]).found;
            let picks: HashMap<_, _> =
                picks.iter().map(|it| (events_of(it, before), it.last())).collect();
            let miss = |found: Found| {
                let tried = *found.events[member.variable].first()?;
                let picked = *picks.get(&events_of(&found, before)).filter(|it| **it < tried)?;
                let (tried, picked) =
                    (self.event(tried, &found), self.outsider(member.variable, picked, &found));
                let message = format!("{tried} was not the NEXT one: {picked} came first");
                Some(Miss::new(found, Cause::NotNext.because(message), DISTANCE_OF_NOT_NEXT))
            };
            let misses = self.attempts(&any, &[]).into_iter().filter_map(miss).collect();
            self.offer_unmatched(misses);
        }
    }
}

/// From 0 to 1, and a half when `excess` equals `scale`.
fn share(excess: Micros, scale: Micros) -> f64 {
    excess as f64 / (excess as f64 + scale as f64).max(1.0)
}
