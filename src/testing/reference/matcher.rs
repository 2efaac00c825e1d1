//! Every match of one branch among some events, by trying every combination.

use std::cell::Cell;

use super::branch::{Branch, Owner, Part};
use super::datum::Event;
use super::evaluate::{Binding, Scope};
use super::model::{Expr, Repeat};

pub struct Search<'a, 's> {
    pub scope: Scope<'a>,
    pub branch: &'s Branch,
    pub parts: &'s [Part<'s>],
    /// Whether an event may still be bound. The others can only block.
    pub bindable: &'s dyn Fn(&Event) -> bool,
    /// Steps left. At zero the search gives up, and its result means nothing.
    pub fuel: &'s Cell<u32>,
}

impl<'a> Search<'a, '_> {
    pub fn all(&self) -> Vec<Binding<'a>> {
        let pattern = self.scope.pattern;
        let variables = 0..pattern.variables.len();
        let mut found = vec![variables.map(|at| self.branch.has(at).then(Vec::new)).collect()];
        let (collections, singles): (Vec<_>, Vec<_>) =
            self.branch.positives(pattern).partition(|&at| pattern.repeat(at).is_collection());
        for variable in singles {
            let mut longer = Vec::new();
            found.into_iter().for_each(|binding| self.bind(variable, binding, &mut longer));
            found = longer;
        }
        // From the back, because a leading collection's reach depends on the last event.
        for &variable in collections.iter().rev() {
            let tried = found.iter().take_while(|_| self.fuel.get() > 0);
            found = tried.flat_map(|binding| self.collect(variable, binding)).collect();
        }
        found.retain(|binding| {
            let tests = self.parts.iter().filter(|part| part.owner == Owner::Match);
            self.fuel.get() > 0
                && self.fits_window(binding)
                && tests.into_iter().all(|part| self.scope.holds(part, binding))
                && !self.branch.negations(pattern).any(|at| self.is_blocked(at, binding))
                && !self.branch.skipped.iter().any(|&at| self.could_bind(at, binding))
        });
        found
    }

    /// Adds to `out` each way to give `variable` more events, up to a count that is in range.
    fn bind(&self, variable: usize, binding: Binding<'a>, out: &mut Vec<Binding<'a>>) {
        let repeat = self.scope.pattern.repeat(variable);
        let (least, most) = repeat.range();
        let so_far = events_of(&binding, variable);
        if so_far.len() < most && self.fuel.get() > 0 {
            let takes_next = match so_far.last() {
                None => self.branch.next.contains(&variable),
                Some(_) => matches!(repeat, Repeat::Run(..)),
            };
            let candidates = self
                .between_neighbours(variable, &binding)
                .filter(|event| so_far.last().is_none_or(|last| last.comes_before(event)))
                .map(|event| (event, with(&binding, variable, [so_far, &[event]].concat())))
                .filter(|(_, longer)| self.qualifies(variable, longer));
            for (event, longer) in candidates.take(if takes_next { 1 } else { usize::MAX }) {
                if !is_bound(&binding, event) && self.fits_window(&longer) {
                    self.bind(variable, longer, out);
                }
            }
        }
        if so_far.len() >= least {
            out.push(binding);
        }
    }

    fn collect(&self, variable: usize, binding: &Binding<'a>) -> Vec<Binding<'a>> {
        let pattern = self.scope.pattern;
        let qualifying: Vec<_> = self
            .between_neighbours(variable, binding)
            .filter(|event| self.qualifies(variable, &with(binding, variable, vec![event])))
            .collect();
        let grows = self.branch.trails(pattern, variable) && !pattern.has_fixed_windows();
        let (least, most) = pattern.repeat(variable).range();
        let mut found = Vec::new();
        for length in if grows { 0 } else { qualifying.len() }..=qualifying.len() {
            let mut group = qualifying[..length].to_vec();
            if let Some(window) = pattern.interval()
                && self.branch.leads(pattern, variable)
                && let Some(last) = events(binding).chain(group.clone()).map(|it| it.time).max()
            {
                group.retain(|event| event.time >= last - window);
            }
            if (least..=most).contains(&group.len()) {
                found.push(with(binding, variable, group));
            }
        }
        found
    }

    /// Whether `WHERE` lets an event be bound to an optional step that the match goes without.
    fn could_bind(&self, skipped: usize, binding: &Binding<'a>) -> bool {
        let (pattern, with_it) = (self.scope.pattern, self.branch.with(skipped));
        let names_it = |expr: &&Expr| {
            let named = || expr.mentions().into_iter().map(|(variable, _)| variable);
            named().any(|at| at == skipped) && !named().any(|at| pattern.variables[at].negated)
        };
        let parts = pattern.conditions.iter().filter(names_it);
        let parts: Vec<_> = parts.map(|expr| Part::new(pattern, &with_it, expr)).collect();
        self.between_neighbours(skipped, binding).any(|event| {
            let longer = with(binding, skipped, vec![event]);
            !is_bound(binding, event)
                && self.fits_window(&longer)
                && parts.iter().all(|part| self.scope.holds(part, &longer))
        })
    }

    fn is_blocked(&self, negated: usize, binding: &Binding<'a>) -> bool {
        let (earlier, later) = self.neighbours(negated, binding);
        let (first, last) = span(binding).expect("a match has an event");
        let (reach, window) =
            (self.scope.reach(self.branch, negated, binding), self.scope.pattern.interval());
        let back = reach.map(|it| first - it).or(window.map(|it| last - it));
        let on = reach.map(|it| last + it).or(window.map(|it| first + it));
        self.in_window(negated).any(|event| {
            !is_bound(binding, event)
                && !earlier.iter().any(|other| event.comes_before(other))
                && !later.iter().any(|other| other.comes_before(event))
                && (!earlier.is_empty() || back.is_none_or(|back| event.time >= back))
                && (!later.is_empty() || on.is_none_or(|on| event.time <= on))
                && self.qualifies(negated, &with(binding, negated, vec![event]))
        })
    }

    fn qualifies(&self, variable: usize, binding: &Binding) -> bool {
        self.fuel.set(self.fuel.get().saturating_sub(1));
        let mut own = self.parts.iter().filter(|part| part.owner == Owner::Variable(variable));
        own.all(|part| self.scope.holds(part, binding))
    }

    fn fits_window(&self, binding: &Binding) -> bool {
        let window = self.scope.pattern.interval().unwrap_or(i64::MAX);
        span(binding).is_none_or(|(first, last)| last - first <= window)
    }

    /// The events bound so far in the steps before `variable`, and in those after it.
    fn neighbours(
        &self,
        variable: usize,
        binding: &Binding<'a>,
    ) -> (Vec<&'a Event>, Vec<&'a Event>) {
        let (mut earlier, mut later) = (Vec::new(), Vec::new());
        for &other in &self.branch.variables {
            if self.branch.precedes(other, variable) {
                earlier.extend(events_of(binding, other));
            } else if self.branch.precedes(variable, other) {
                later.extend(events_of(binding, other));
            }
        }
        (earlier, later)
    }

    fn between_neighbours(
        &self,
        variable: usize,
        binding: &Binding<'a>,
    ) -> impl Iterator<Item = &'a Event> {
        let (earlier, later) = self.neighbours(variable, binding);
        self.in_window(variable).filter(move |event| {
            (self.bindable)(event)
                && earlier.iter().all(|other| other.comes_before(event))
                && later.iter().all(|other| event.comes_before(other))
        })
    }

    fn in_window(&self, variable: usize) -> impl Iterator<Item = &'a Event> {
        let (start, end) = self.scope.window.unwrap_or((i64::MIN, i64::MAX));
        let history = self.scope.history[variable].iter().copied();
        let session = self.scope.session;
        history.filter(move |event| match session {
            Some(own) => own.iter().any(|it| it.is(event)),
            None => (start..end).contains(&event.time),
        })
    }
}

/// A binding's events in written order.
pub fn events<'a>(binding: &Binding<'a>) -> impl Iterator<Item = &'a Event> {
    binding.iter().flatten().flatten().copied()
}

fn events_of<'a, 'b>(binding: &'b Binding<'a>, variable: usize) -> &'b [&'a Event] {
    binding[variable].as_deref().unwrap_or_default()
}

fn is_bound(binding: &Binding, event: &Event) -> bool {
    events(binding).any(|bound| bound.is(event))
}

fn span(binding: &Binding) -> Option<(i64, i64)> {
    let times = || events(binding).map(|event| event.time);
    times().min().zip(times().max())
}

fn with<'a>(binding: &Binding<'a>, variable: usize, events: Vec<&'a Event>) -> Binding<'a> {
    let mut changed = binding.clone();
    changed[variable] = Some(events);
    changed
}
