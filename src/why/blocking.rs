//! Attempts that a negation blocked, and the event that did it.

use super::probe::{Probe, expr, literal, number_of};
use super::report::Cause;
use super::sample::{Found, Number};
use super::search::{Miss, Search};
use crate::event::{Micros, Value};
use crate::language::{Comparison, ExprKind, Member, Role, VariableId, Window};

const DISTANCE: f64 = 0.05;

impl Search<'_> {
    pub fn blocked(&mut self, probe: &Probe) {
        if !probe.branch().members.iter().any(is_blocker) {
            return;
        }
        let unexplained = |found: Found| Miss {
            distance: DISTANCE + self.penalty(&found),
            found,
            reasons: Vec::new(),
        };
        let attempts = self.attempts(&blocking_below(probe, 0), &[]);
        let mut misses = self.best(attempts.into_iter().map(unexplained));
        misses.retain_mut(|miss| {
            let Some((variable, number)) = self.blocker(probe, &miss.found) else { return false };
            let message = format!("blocked by {}", self.outsider(variable, number, &miss.found));
            miss.reasons.push(Cause::Blocked.because(message));
            true
        });
        self.offer(misses);
    }

    /// Lets ever more of the sample block, and finds by bisection where the attempt is first lost.
    fn blocker(&self, probe: &Probe, attempt: &Found) -> Option<(VariableId, Number)> {
        let reach = reach(probe);
        let before = |time: Micros| self.sample.events.partition_point(|seen| seen.time < time);
        let from = before(self.time(attempt.first()).saturating_sub(reach));
        let to = before(self.time(attempt.last()).saturating_add(reach).saturating_add(1));
        let pinned = self.pinned(probe, attempt);
        let survives = |probe: Probe| {
            let run = self.sample.run(&probe.0, &[], from..to);
            let is_there = run
                .found
                .iter()
                .any(|it| it.events == attempt.events && it.window == attempt.window);
            (is_there || run.complete_before > attempt.time).then_some(is_there)
        };
        let (mut harmless, mut fatal) = (from, to);
        while harmless + 1 < fatal {
            let middle = harmless.midpoint(fatal);
            *(if survives(blocking_below(&pinned, middle))? {
                &mut harmless
            } else {
                &mut fatal
            }) = middle;
        }
        let mut negated = probe.branch().members.iter().filter(|member| is_blocker(member));
        let blocker = negated.find(|member| {
            let others = pinned
                .branch()
                .members
                .iter()
                .filter(|it| is_blocker(it) && it.variable != member.variable);
            let alone = others.fold(pinned.clone(), |probe, other| below(probe, other.variable, 0));
            survives(below(alone, member.variable, fatal)) == Some(false)
        })?;
        Some((blocker.variable, harmless))
    }

    /// Narrows a probe to one attempt's events, so that it is cheap to run again and again.
    fn pinned(&self, probe: &Probe, attempt: &Found) -> Probe {
        let chosen =
            probe.positives().filter(|member| self.collections() >> member.variable & 1 == 0);
        chosen.fold(probe.clone(), |probe, member| {
            let numbers =
                attempt.events[member.variable].iter().map(|it| literal(Value::Int(*it as i64)));
            let part = ExprKind::In(number_of(member.variable).into(), numbers.collect());
            probe.requiring(member.variable, expr(part))
        })
    }
}

/// An event that could be bound to an optional step loses no match: it is in one.
fn is_blocker(member: &Member) -> bool {
    matches!(member.role, Role::Negated { .. }) && !member.skipped
}

/// Only the events numbered below `limit` block.
pub fn blocking_below(probe: &Probe, limit: Number) -> Probe {
    let negated = probe.branch().members.iter().filter(|member| is_blocker(member));
    negated.fold(probe.clone(), |probe, member| below(probe, member.variable, limit))
}

fn below(probe: Probe, variable: VariableId, limit: Number) -> Probe {
    let limit = literal(Value::Int(limit as i64));
    probe.requiring(
        variable,
        expr(ExprKind::Compare(Comparison::Less, number_of(variable).into(), limit.into())),
    )
}

/// How far from an attempt's own events the events that decide it can lie.
fn reach(probe: &Probe) -> Micros {
    let window = probe.0.window.map_or(0, Window::span);
    let waits = probe.branch().members.iter().filter_map(|member| match member.role {
        Role::Negated { reach } => reach,
        _ => None,
    });
    let mut history = 0;
    for part in &probe.0.parts {
        part.walk(&mut |inner| {
            if let ExprKind::Rolling(rolling) = &inner.kind {
                history = rolling.history().max(history);
            }
        });
    }
    waits.fold(window, Micros::max) + history
}
