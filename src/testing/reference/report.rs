//! Which matches of a pattern are reported, in what rank, and as what records.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::branch::{Branch, Owner, Part, branches};
use super::datum::{Datum, Event};
use super::evaluate::{Binding, Scope};
use super::functions::{berlin_day, berlin_midnight};
use super::matcher::{Search, events};
use super::model::{Expr, Mention, Pattern, Repeat, Window};
use super::print;

pub struct Report {
    pub rank: Rank,
    pub key: Datum,
    pub record: Datum,
    pub headers: Datum,
    /// The position of its last event, and whether that was late.
    pub last: Vec<i64>,
    pub late: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub time: i64,
    ended_by_clock: bool,
    ending_event: Option<Vec<i64>>,
    first_event: Vec<i64>,
    size: Reverse<usize>,
    events: Vec<Vec<i64>>,
    window: Option<(i64, i64)>,
    branch: usize,
    counts: Vec<usize>,
}

/// The reports of `pattern` in rank, given all events in processing order.
pub fn reports(pattern: &Pattern, input: &[Event], fuel: &Cell<u32>) -> Vec<Report> {
    let branches = branches(&pattern.events);
    let parts: Vec<_> = branches.iter().map(|branch| Part::all(pattern, branch)).collect();
    let sees_late = !needs_order(pattern, &branches);

    let mut keys: Vec<(Vec<Datum>, Vec<Vec<&Event>>)> = Vec::new();
    for event in input.iter().filter(|event| sees_late || !event.late) {
        for (at, _) in pattern.variables.iter().enumerate().filter(|it| it.1.stream == event.stream)
        {
            let Some(key) = pattern.key(at, &event.record) else { continue };
            let place = keys.iter().position(|known| known.0 == key).unwrap_or_else(|| {
                keys.push((key, vec![Vec::new(); pattern.variables.len()]));
                keys.len() - 1
            });
            keys[place].1[at].push(event);
        }
    }

    let mut all = Vec::new();
    for (key, history) in &keys {
        let scope = Scope { pattern, key, history, window: None, session: None, items: &[] };
        let one_key = OneKey { scope, branches: &branches, parts: &parts, fuel };
        let mut after = None;
        for reset in resets(&scope).into_iter().map(Some).chain([None]) {
            all.extend(one_key.between_resets(after, reset));
            after = reset;
        }
    }
    all.sort_by(|a, b| a.rank.cmp(&b.rank));
    all
}

fn needs_order(pattern: &Pattern, branches: &[Branch]) -> bool {
    let is_single =
        |branch: &Branch| matches!(branch.steps()[..], [it] if pattern.repeat(it) == Repeat::Plain);
    !branches.iter().all(is_single)
        || pattern.expressions().any(|expr| expr.any(&|it| matches!(it, Expr::Rolling(_))))
        || pattern.suppress.is_some()
        || pattern.consuming
        || pattern.reset.is_some()
        || pattern.has_fixed_windows()
}

fn resets<'a>(scope: &Scope<'a>) -> Vec<&'a Event> {
    let Some(reset) = scope.pattern.reset else { return Vec::new() };
    let own = || {
        scope.pattern.conditions.iter().filter(|part| {
            let mentions = part.mentions();
            !mentions.is_empty() && mentions.iter().all(|(variable, _)| *variable == reset)
        })
    };
    let meets = |event: &&Event| own().all(|it| scope.passes(it, &scope.alone(reset, event), None));
    scope.history[reset].iter().copied().filter(meets).collect()
}

struct OneKey<'a> {
    scope: Scope<'a>,
    branches: &'a [Branch],
    parts: &'a [Vec<Part<'a>>],
    fuel: &'a Cell<u32>,
}

impl<'a> OneKey<'a> {
    fn between_resets(&self, after: Option<&Event>, reset: Option<&Event>) -> Vec<Report> {
        let pattern = self.scope.pattern;
        let mut found = Vec::new();
        let sessions = self.sessions();
        let scopes = self.windows().into_iter().map(|window| Scope { window, ..self.scope });
        let sessions = sessions.iter().map(|(edges, own)| Scope {
            window: Some(*edges),
            session: Some(own),
            ..self.scope
        });
        for scope in scopes.chain(sessions) {
            let mut spent = after.map(|event| event.position.clone());
            // What a match consumes changes nothing that was due before it.
            let mut now = i64::MIN;
            loop {
                let mut matches = self.matches(scope, &|event| {
                    spent.as_ref().is_none_or(|spent| event.position > *spent)
                        && reset.is_none_or(|reset| event.position <= reset.position)
                });
                matches.retain(|Report { rank, .. }| {
                    rank.time >= now
                        && (!rank.ended_by_clock
                            || reset.is_none_or(|reset| rank.time < reset.time))
                });
                if !pattern.consuming {
                    found.extend(matches);
                    break;
                }
                let Some(best) = matches.into_iter().min_by(|a, b| a.rank.cmp(&b.rank)) else {
                    break;
                };
                (spent, now) = (Some(best.last.clone()), best.rank.time);
                found.push(best);
            }
        }
        if let Some(length) = pattern.suppress {
            found.sort_by(|a, b| a.rank.cmp(&b.rank));
            let mut quiet_until = i64::MIN;
            found.retain(|Report { rank, .. }| {
                let is_due = rank.time >= quiet_until;
                if is_due {
                    quiet_until = rank.time + length;
                }
                is_due
            });
        }
        found
    }

    /// The start, the end and the events of each session.
    fn sessions(&self) -> Vec<((i64, i64), Vec<&'a Event>)> {
        let Some(Window::Session { gap, longest }) = self.scope.pattern.window else {
            return Vec::new();
        };
        let mut events = Vec::new();
        for (branch, parts) in self.branches.iter().zip(self.parts) {
            for &at in &branch.variables {
                let is_own = |part: &&Part| {
                    part.owner == Owner::Variable(at)
                        && part.named == [at]
                        && part
                            .expr
                            .mentions()
                            .iter()
                            .all(|&(it, how)| it != at || how == Mention::Each)
                };
                let passes = |event: &&Event| {
                    parts.iter().filter(is_own).all(|part| {
                        self.scope.passes(part.expr, &self.scope.alone(at, event), None)
                    })
                };
                events.extend(self.scope.history[at].iter().copied().filter(passes));
            }
        }
        events.sort_by_key(|event| &event.position);
        let mut sessions: Vec<((i64, i64), Vec<&Event>)> = Vec::new();
        for event in events {
            match sessions.last_mut() {
                Some(((start, end), own))
                    if event.time <= *end && event.time <= *start + longest =>
                {
                    *end = event.time + gap;
                    own.push(event);
                }
                _ => sessions.push(((event.time, event.time + gap), vec![event])),
            }
        }
        sessions
    }

    /// The fixed windows that hold an event, or just None.
    fn windows(&self) -> BTreeSet<Option<(i64, i64)>> {
        let (size, slide) = match self.scope.pattern.window {
            Some(Window::Tumbling(size)) => (size, size),
            Some(Window::Sliding { size, slide }) => (size, slide),
            Some(Window::Session { .. }) => return BTreeSet::new(),
            Some(Window::Local(days)) => {
                let firsts = self
                    .scope
                    .history
                    .iter()
                    .flatten()
                    .map(|it| berlin_day(it.time).div_euclid(days) * days);
                return firsts
                    .map(|day| Some((berlin_midnight(day), berlin_midnight(day + days))))
                    .collect();
            }
            _ => return BTreeSet::from([None]),
        };
        let mut windows = BTreeSet::new();
        for event in self.scope.history.iter().flatten() {
            let mut start = event.time.div_euclid(slide) * slide;
            while start + size > event.time {
                windows.insert(Some((start, start + size)));
                start -= slide;
            }
        }
        windows
    }

    fn matches(&self, scope: Scope, bindable: &dyn Fn(&Event) -> bool) -> Vec<Report> {
        let mut found = Vec::new();
        for (at, (branch, parts)) in self.branches.iter().zip(self.parts).enumerate() {
            let bindings = Search { scope, branch, parts, bindable, fuel: self.fuel }.all();
            if self.fuel.get() > 0 {
                found.extend(bindings.iter().map(|binding| report(&scope, at, branch, binding)));
            }
        }
        found
    }
}

fn report(scope: &Scope, number: usize, branch: &Branch, binding: &Binding) -> Report {
    let pattern = scope.pattern;
    let first = events(binding).min_by_key(|event| &event.position).expect("a match has events");
    let last = events(binding).max_by_key(|event| &event.position).expect("a match has events");
    let waits_for_window = branch.wait(pattern).0 || pattern.has_sessions();
    let longest_for =
        branch.trailing(pattern).filter_map(|at| scope.reach(branch, at, binding)).max();
    let window_closes = match scope.window {
        Some((_, end)) if pattern.has_sessions() => Some(end),
        Some((_, end)) => Some(end - 1),
        None => pattern.interval().map(|window| first.time + window),
    };
    let deadline =
        window_closes.filter(|_| waits_for_window).max(longest_for.map(|it| last.time + it));
    let rank = Rank {
        time: deadline.unwrap_or(last.time),
        ended_by_clock: deadline.is_some(),
        ending_event: deadline.is_none().then(|| last.position.clone()),
        first_event: first.position.clone(),
        size: Reverse(events(binding).count()),
        events: events(binding).map(|event| event.position.clone()).collect(),
        window: scope.window,
        branch: number,
        counts: binding.iter().map(|events| events.as_ref().map_or(0, Vec::len)).collect(),
    };

    let names = pattern.partition.iter().map(|part| part.name);
    let named_key = Datum::object(names.zip(scope.key.iter().cloned()));
    let value = |expr| scope.value(expr, binding, None).unwrap_or(Datum::Null);
    let header =
        pattern.header.iter().map(value).filter(|it| *it != Datum::Null).map(|it| ("h", it));
    let label = pattern.header.iter().map(|_| ("sequela.label.level", Datum::text("1")));
    let headers = Datum::object(header.chain(label));
    let key = match scope.key {
        _ if let Some(key) = &pattern.keyed_by => value(key),
        [] => Datum::Null,
        [lone] => lone.clone(),
        _ => named_key.clone(),
    };
    let record = if pattern.select.is_empty() {
        let bound = branch.positives(pattern).filter_map(|at| {
            Some((print::name(at).to_string(), scope.whole(at, binding[at].as_ref()?)))
        });
        let window = scope.window.into_iter().flat_map(|(start, end)| {
            [("window_start", Datum::Time(start)), ("window_end", Datum::Time(end))]
        });
        Datum::object(window.chain([
            ("pattern", Datum::text(&pattern.name)),
            ("key", named_key),
            ("start", Datum::Time(first.time)),
            ("end", Datum::Time(rank.time)),
            ("events", Datum::Object(bound.collect())),
        ]))
    } else {
        let mut fields = match pattern.spread.map(|at| scope.value(&Expr::Whole(at), binding, None))
        {
            Some(Some(Datum::Object(fields))) => fields,
            _ => BTreeMap::new(),
        };
        fields.remove("y");
        fields.extend(pattern.select.iter().map(|(name, item)| (name.clone(), value(item))));
        Datum::Object(fields)
    };
    Report { rank, key, record, headers, last: last.position.clone(), late: last.late }
}
