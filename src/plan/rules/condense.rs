//! Keeps totals in place of the events that are only aggregated, and the nearest blocker in place of
//! all blockers. It runs last, when the feeds have their identities.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::event::Micros;
use crate::language::{Element, Fold, Repeat, Role, Window, members};
use crate::plan::condensing::{Condensing, Panes, Totals};
use crate::plan::expr::{Aggregate, Expr};
use crate::plan::pattern::{Branch, Ending, Feed, FeedIdentity, PatternPlan};
use crate::plan::print::Printer;
use crate::plan::rules::Rules;

/// `printer` spells as stored.
pub fn apply(plan: &mut PatternPlan, rules: Rules, printer: Printer) {
    let mut found = Vec::new();
    if rules.keep_totals {
        found.extend(window_totals(plan, printer));
        found.extend(step_totals(plan));
    }
    if rules.keep_nearest_blockers {
        found.extend(nearest_blockers(plan));
    }
    for (feeds, recent, totals) in found {
        let id = stored_id(plan, &plan.needs.feeds[feeds[0]], totals.as_ref(), printer);
        let condensing = Arc::new(Condensing { id, recent, totals });
        // With an id and a `recent` of 0 it must still differ from the feed that keeps every event.
        let recent = recent.map_or(u128::MAX, |recent| recent as u128 + 1);
        let identity = plan.needs.feeds[feeds[0]].identity;
        let rest = identity.rest ^ (u128::from(id) << 64) ^ recent;
        for feed in feeds {
            plan.needs.feeds[feed].identity = FeedIdentity { rest, ..identity };
            plan.needs.feeds[feed].condensing = Some(condensing.clone());
        }
    }
}

/// Some feeds that become one store, with its [`Condensing::recent`] and [`Condensing::totals`].
type Found = (Vec<usize>, Option<Micros>, Option<Totals>);

/// A lone collection in a window with edges, of which only aggregates are read.
fn window_totals(plan: &PatternPlan, printer: Printer) -> Option<Found> {
    let [branch] = &plan.branches[..] else { return None };
    let [variable] = &branch.variables[..] else { return None };
    let feeds: Vec<_> = [variable.feed].into_iter().chain(plan.session.iter().copied()).collect();
    let own = &plan.needs.feeds[variable.feed];
    let alike = |feed: &usize| plan.needs.feeds[*feed].identity.filter == own.identity.filter;
    let takes_all = variable.qualifiers.is_empty() && variable.indexes.is_empty();
    let is_plain = plan.needs.feeds.iter().all(|feed| feed.gate.is_empty());
    (variable.is_collection() && takes_all && is_plain && feeds.iter().all(alike)).then_some(())?;
    let (panes, slides) = match plan.window() {
        Window::Interval(_) => return None,
        Window::Aligned { size, slide } => (Panes::Aligned { size, slide }, size > slide),
        Window::Local { size, .. } => (Panes::Local { size, zone: plan.zone.clone() }, false),
        Window::Session { gap, longest } => (Panes::Session { gap, longest }, false),
    };
    let mut aggregates = BTreeMap::new();
    let only_aggregates = branch.tests.iter().all(|test| test.each.is_none())
        && branch.expressions().all(|expr| reads_only_totals(expr, printer, &mut aggregates));
    let totals =
        Totals { panes, aggregates: aggregates.into_values().collect(), slides, reads_first: true };
    only_aggregates.then_some((feeds, None, Some(totals)))
}

/// Adds the aggregates that need a total to `found`, by their spelling.
fn reads_only_totals(expr: &Expr, printer: Printer, found: &mut BTreeMap<String, Expr>) -> bool {
    let Expr::Aggregate(aggregate) = expr else {
        return expr.place().is_none()
            && expr.operands().iter().all(|inner| reads_only_totals(inner, printer, found));
    };
    // A pane has its count, and its first and last event.
    if !matches!(aggregate.function, Fold::First | Fold::Last) && !aggregate.counts_events() {
        found.insert(spell(aggregate, printer), expr.clone());
    }
    can_be_merged(aggregate)
}

fn can_be_merged(aggregate: &Aggregate) -> bool {
    let other_element = |expr: &Expr| expr.place().is_some_and(|it| it.element != Element::Each);
    aggregate.running.is_some()
        && !aggregate.from_second
        && !aggregate.argument.any(&other_element)
        && !matches!(aggregate.function, Fold::List | Fold::Percentile(_))
}

/// `OVER ... STEP`. The events that a search can still bind stay, since each sees its own history.
fn step_totals(plan: &PatternPlan) -> Vec<Found> {
    let found = RefCell::new(BTreeMap::new());
    let note = |expr: &Expr| {
        if let Expr::Rolling(rolling) = expr
            && let Some(step) = rolling.step
            && plan.needs.feeds[rolling.feed].gate.is_empty()
            && can_be_merged(&rolling.aggregate)
        {
            let aggregates =
                Vec::from_iter((!rolling.aggregate.counts_events()).then(|| expr.clone()));
            let panes = Panes::Aligned { size: step, slide: step };
            found.borrow_mut().insert(
                rolling.feed,
                Totals { panes, aggregates, slides: true, reads_first: false },
            );
        }
        false
    };
    let gates = plan.needs.feeds.iter().flat_map(|feed| &feed.gate);
    for expr in plan.branches.iter().flat_map(Branch::expressions).chain(gates) {
        expr.any(&note);
    }
    let found = found.into_inner().into_iter();
    found.map(|(feed, totals)| (vec![feed], Some(plan.retention), Some(totals))).collect()
}

/// Negated variables at either end of a sequence, whose conditions name no other variable.
fn nearest_blockers(plan: &PatternPlan) -> Vec<Found> {
    let (feeds, mut found) = (&plan.needs.feeds, Vec::new());
    for branch in &plan.branches {
        for index in members(branch.select(|variable| variable.is_negated())) {
            let own = branch.variables[index].feed;
            let Some(recent) = blocker_reach(plan, branch, index) else { continue };
            let alike = (0..feeds.len()).filter(|&it| feeds[it].identity == feeds[own].identity);
            let alike: Vec<_> = alike.collect();
            // Where the pattern stores these events anyway, a second store would only add to them.
            let is_stored_anyway = alike.iter().any(|&it| it != own && feeds[it].stored);
            if recent < plan.retention && (!is_stored_anyway || is_heartbeat(plan)) {
                found.push((alike, Some(recent), None));
            }
        }
    }
    found
}

/// How far back from the time of a search more than the last of a variable's events can matter.
fn blocker_reach(plan: &PatternPlan, branch: &Branch, index: usize) -> Option<Micros> {
    let variable = &branch.variables[index];
    let (Role::Negated { reach }, Window::Interval(window)) = (variable.role, plan.window()) else {
        return None;
    };
    let fences = branch.variables.iter().flat_map(|other| &other.fences);
    let is_simple = variable.qualifiers.is_empty()
        && variable.indexes.is_empty()
        && !variable.skipped
        && branch.waits_on.is_none()
        && plan.needs.feeds[variable.feed].gate.is_empty()
        && fences.into_iter().all(|fence| fence.blocker != index);
    let positive = branch.select(|other| !other.is_negated());
    let (after_first, after_last) = match branch.ending {
        Ending::Deadline { after_first, after_last } => (after_first, after_last),
        _ => (None, None),
    };
    if !is_simple {
        None
    } else if variable.later & positive == positive {
        // No event of the match is older than this.
        let span = if is_one_event(branch) { 0 } else { window };
        Some(after_first.unwrap_or(0).max(span + after_last.unwrap_or(0)))
    } else {
        // The search is made just where its range ends, so the newest event decides.
        let ends_with_search = after_last == reach && after_first.is_some() == reach.is_none();
        (variable.earlier & positive == positive && ends_with_search).then_some(0)
    }
}

fn is_one_event(branch: &Branch) -> bool {
    let mut positive = branch.variables.iter().filter(|variable| !variable.is_negated());
    positive.next().is_some_and(|one| one.repeat == Repeat::Once) && positive.next().is_none()
}

/// `Beat SEQ NOT Next` on one feed. Each event blocks those before it, so only the newest can match.
fn is_heartbeat(plan: &PatternPlan) -> bool {
    let ([branch], [first, second]) = (&plan.branches[..], &plan.needs.feeds[..]) else {
        return false;
    };
    branch.variables.len() == 2
        && branch.variables[1].is_negated()
        && is_one_event(branch)
        && first.identity == second.identity
}

fn spell(aggregate: &Aggregate, printer: Printer) -> String {
    let function = match aggregate.function {
        Fold::Count => "COUNT",
        Fold::CountDistinct => "COUNT DISTINCT",
        Fold::Sum => "SUM",
        Fold::Avg => "AVG",
        Fold::Min => "MIN",
        Fold::Max => "MAX",
        Fold::Stddev => "STDDEV",
        Fold::ListDistinct => "LIST DISTINCT",
        Fold::MinBy => "MIN_BY",
        Fold::MaxBy => "MAX_BY",
        Fold::First | Fold::Last | Fold::List | Fold::Percentile(_) => "",
    };
    format!("{function} {}", printer.show(&aggregate.argument))
}

/// A hash of all that decides what a key's panes hold.
fn stored_id(plan: &PatternPlan, feed: &Feed, totals: Option<&Totals>, printer: Printer) -> u64 {
    let Some(totals) = totals else { return 0 };
    let mut parts: Vec<_> = feed.filter.iter().map(|condition| printer.show(condition)).collect();
    parts.sort();
    let zone = plan.definition.pattern.zone.as_deref().unwrap_or_default();
    parts.push(match totals.panes {
        // A pane of a step is closed later, so it must not be taken for one of a window.
        Panes::Aligned { size, .. } if feed.history.is_some() => {
            format!("STEP {size} AFTER {}", plan.retention)
        }
        Panes::Aligned { size, slide } => format!("SLIDING {size} EVERY {slide}"),
        Panes::Local { size, .. } => format!("TUMBLING {size} IN {zone}"),
        // Where a session begins depends on when its pattern did.
        Panes::Session { .. } => format!("SESSION {} {}", plan.name(), plan.definition.meaning),
    });
    parts.extend(totals.each().map(|(_, aggregate)| spell(aggregate, printer)));
    xxh3_64(format!("{}\0{}", feed.identity.stored_route, parts.join("\0")).as_bytes())
}
