//! Judges a case, and cuts a failing one down to what it takes to fail.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::case::{Input, Outcome, PatternSet};
use super::drive::{Schedule, bystander, run};
use super::model::{Expr, Pattern};
use super::refusal::judge;
use crate::catalog::Catalog;

#[derive(Clone)]
pub struct Case {
    pub set: PatternSet,
    pub input: Input,
    pub schedule: Schedule,
}

/// How the engine departs from `expected`, if it does.
pub fn difference(
    catalog: &Catalog,
    input: &Input,
    schedule: Schedule,
    expected: &[Outcome],
) -> Option<String> {
    let bystander = bystander(catalog, schedule);
    let expected: Vec<_> =
        expected.iter().filter(|it| Some(it.pattern.as_str()) != bystander).collect();
    let found = match catch_unwind(AssertUnwindSafe(|| run(catalog, input, schedule))) {
        Ok(Ok(found)) if found.iter().eq(expected.iter().copied()) => return None,
        Ok(Ok(found)) => found,
        Ok(Err(why)) => return Some(why),
        Err(_) => return Some("the engine panicked".to_owned()),
    };
    let mut extra = found;
    let mut text = String::new();
    for outcome in expected {
        let place = extra.iter().position(|it| it == outcome);
        let verdict = place.map(|place| extra.remove(place)).map_or("missing", |_| "agreed");
        writeln!(text, "  {verdict:>7} {outcome}").unwrap();
    }
    extra.iter().for_each(|outcome| writeln!(text, "    extra {outcome}").unwrap());
    Some(text)
}

impl Case {
    fn failure(&self) -> Option<String> {
        let catalog = Catalog::from_yaml(&self.set.yaml()).ok()?;
        difference(&catalog, &self.input, self.schedule, &self.set.expected(&self.input)?)
    }

    /// The smallest failing case that removing things leads to, ready to be read.
    pub fn shrunk(mut self) -> String {
        while let Some(smaller) = self.smaller().into_iter().find(|it| it.failure().is_some()) {
            self = smaller;
        }
        let failure = self.failure().unwrap_or_else(|| "it doesn't fail twice alike".to_owned());
        format!("{}input:\n{}{:?}\n{failure}", self.set.yaml(), self.input, self.schedule)
    }

    fn smaller(&self) -> Vec<Self> {
        let mut cases = Vec::new();
        let mut add = |change: &dyn Fn(&mut Self)| {
            cases.push(self.clone());
            change(cases.last_mut().expect("just pushed"));
        };
        for at in (0..self.set.patterns.len()).filter(|_| self.set.patterns.len() > 1) {
            add(&|case| drop(case.set.patterns.remove(at)));
        }
        let now = self.schedule;
        let rules = (0..u32::BITS).map(|bit| now.rules & !(1 << bit));
        let schedules = [Schedule { checkpoint: 0, ..now }, Schedule { budget: None, ..now }]
            .into_iter()
            .chain([Schedule { advance: 0, ..now }, Schedule { replan: 0, ..now }])
            .chain([Schedule { spills: false, ..now }])
            .chain(rules.map(|rules| Schedule { rules, ..now }));
        for schedule in schedules.filter(|it| *it != now) {
            add(&|case| case.schedule = schedule);
        }
        if self.input.until.is_some() {
            add(&|case| case.input.until = None);
        }
        for at in (0..self.input.arrivals.len()).rev() {
            add(&|case| drop(case.input.arrivals.remove(at)));
        }
        for (at, pattern) in self.set.patterns.iter().enumerate() {
            for simpler in simpler_patterns(pattern) {
                add(&|case| case.set.patterns[at] = simpler.clone());
            }
        }
        cases
    }
}

fn simpler_patterns(pattern: &Pattern) -> Vec<Pattern> {
    let mut all = Vec::new();
    let mut add = |change: &dyn Fn(&mut Pattern)| {
        let mut changed = pattern.clone();
        change(&mut changed);
        if changed.to_string() != pattern.to_string() && judge(&changed).is_ok() {
            all.push(changed);
        }
    };
    for at in 0..pattern.conditions.len() {
        add(&|it| drop(it.conditions.remove(at)));
    }
    for at in 0..pattern.having.len() {
        add(&|it| drop(it.having.remove(at)));
    }
    // The items that name the events stay: they make the report readable.
    for (at, (name, _)) in pattern.select.iter().enumerate() {
        if pattern.select.len() > 1 && !name.starts_with("of_") {
            add(&|it| drop(it.select.remove(at)));
        }
    }
    add(&|it| it.waits.clear());
    add(&|it| (it.spread, it.keyed_by, it.header) = (None, None, None));
    add(&|it| it.consuming = false);
    add(&|it| it.suppress = None);
    add(&|it| it.reset = None);
    add(&|it| it.order.clear());
    if !pattern.expressions().any(|expr| expr.any(&|it| matches!(it, Expr::Key(_)))) {
        add(&|it| it.partition.clear());
    }
    all
}
