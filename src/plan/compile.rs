//! Plans one pattern: builds each branch as written, then lets the rules rewrite it.

use std::sync::Arc;

use jiff::tz::TimeZone;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::catalog::Definition;
use crate::event::{Column, Micros, StreamId, Value};
use crate::language::{
    self, Element, ExprKind, Item, Owner, Pattern, Repeat, Role, VariableSet, Window, members,
    parse_zone,
};

use super::StreamPlan;
use super::expr::Expr;
use super::lower::Lowering;
use super::pattern::*;
use super::print::Printer;
use super::rules::{self, Rules};

/// `inputs` is the stream of each of the pattern's variables.
pub fn compile(
    definition: &Arc<Definition>,
    incarnation: u64,
    inputs: &[StreamId],
    streams: &mut [StreamPlan],
    rules: Rules,
    floats_only: bool,
) -> PatternPlan {
    let pattern = &definition.pattern;
    let mut needs = Needs::default();
    let mut lowering = Lowering {
        pattern,
        streams,
        inputs,
        present: Vec::new(),
        skipped: 0,
        needs: &mut needs,
        floats_only,
    };

    let branches: Vec<Branch> =
        pattern.branches.iter().map(|written| branch(written, &mut lowering)).collect();
    let session =
        pattern.session.iter().map(|(variable, own)| own_feed(*variable, own, &mut lowering));
    let session: Vec<usize> = session.collect();
    let reset = pattern.reset.as_ref().map(|reset| reset_feed(reset, &mut lowering));

    let scoped = pattern.consuming
        || !session.is_empty()
        || pattern.reset.is_some()
        || pattern.suppress.is_some()
        || branches.iter().any(|branch| !branch.histories.is_empty());
    let ordered = scoped
        || pattern.window.is_some_and(Window::has_edges)
        || branches
            .iter()
            .any(|branch| !matches!(branch.variables[..], [Variable { repeat: Repeat::Once, .. }]));
    let mut distinct = inputs.to_vec();
    distinct.sort_by_key(|stream| &streams[stream.index()].definition.name);
    distinct.dedup();
    let mut plan = PatternPlan {
        definition: definition.clone(),
        name: pattern.name.clone(),
        window: pattern.window.unwrap_or(Window::Interval(0)),
        wants_first_only: pattern.consuming || pattern.suppress.is_some_and(|quiet| quiet > 0),
        named_keys: pattern.keys.len(),
        incarnation,
        inputs: distinct,
        ordered,
        inferred_key: false,
        retention: branches.iter().map(|branch| retention(branch, pattern)).max().unwrap_or(0),
        branches,
        reset,
        session,
        zone: pattern.zone.as_deref().and_then(parse_zone).unwrap_or(TimeZone::UTC),
        needs,
    };
    let printer = Printer::anonymous(streams);
    rules::rewrite(&mut plan, rules, ordered && !scoped && pattern.keys.is_empty(), printer);
    forget_pure_triggers(&mut plan);
    for (number, feed) in plan.needs.feeds.iter_mut().enumerate() {
        let owner = (!rules.share_feeds || !feed.gate.is_empty())
            .then(|| format!("{} {} {number}", pattern.name, definition.meaning));
        feed.identity = identity(feed, owner, printer);
        feed.filter.shrink_to_fit();
    }
    // The first stored format has no place for totals.
    if plan.ordered && !floats_only {
        rules::condense::apply(&mut plan, rules, Printer::stored(streams));
    }
    plan.needs.feeds.shrink_to_fit();
    for number in 0..plan.branches.len() {
        let order = rules::order_joins(&plan, &plan.branches[number], None, rules.order_joins);
        let branch = &mut plan.branches[number];
        branch.first_order = order.iter().map(|probe| probe.variable as u8).collect();
        branch.traits = Traits::of(branch);
    }
    plan
}

fn branch(written: &language::Branch, lowering: &mut Lowering) -> Branch {
    let pattern = lowering.pattern;
    lowering.present = written.members.iter().map(|member| member.variable).collect();
    lowering.skipped = 0;
    let mut variables: Vec<Variable> =
        written.members.iter().map(|member| variable(member, lowering)).collect();
    let skipped = written.members.iter().filter(|member| member.skipped);
    let skipped = skipped.fold(0, |set, member| set | 1 << member.variable);

    let mut tests = Vec::new();
    for &(part, owner) in &written.parts {
        // To ask whether an event could be bound to a skipped variable, that one is not absent.
        lowering.skipped =
            if let Owner::Variable(owner) = owner { skipped & !(1 << owner) } else { skipped };
        let Some(mut condition) = condition(&pattern.parts[part], lowering) else { continue };
        let owner = match owner {
            Owner::Variable(owner) => lowering.number(owner).map(usize::from),
            Owner::Match => None,
        };
        match owner.filter(|&owner| variables[owner].is_selective()) {
            Some(owner) => {
                let each = condition.each.map_or(0, |each| 1 << each);
                condition.needs = condition.expr.variables() | each | 1 << owner;
                variables[owner].qualifiers.push(condition);
            }
            None => tests.push(condition),
        }
    }
    lowering.skipped = skipped;

    let waits_on = compute_waits(&mut variables, lowering);
    let (record, alert) = (record(&variables, lowering), alert(lowering));
    let histories = std::mem::take(&mut lowering.needs.histories);
    let ending = ending(&variables, pattern.window);
    let mut branch = Branch {
        variables,
        tests,
        ending,
        searched: 0,
        leads: 0,
        ends: 0,
        traits: Traits::default(),
        first_order: Default::default(),
        histories,
        waits_on,
        record,
        alert,
    };

    let positive = branch.select(|variable| !variable.is_negated());
    let required = branch.select(|variable| variable.counts().0 > 0);
    branch.searched = positive & !branch.select(Variable::is_collection);
    branch.leads = positive & branch.select(|variable| variable.earlier & required == 0);
    branch.ends = positive & branch.select(|variable| variable.later & required == 0);
    for index in members(positive) {
        let Variable { stream, earlier, later, .. } = branch.variables[index];
        let alike = branch.select(|other| other.stream == stream);
        branch.variables[index].rivals = alike & positive & !(earlier | later | 1 << index);
    }
    branch
}

fn variable(member: &language::Member, lowering: &mut Lowering) -> Variable {
    let stream = lowering.inputs[member.variable];
    let key = lowering.key(member.variable);
    lowering.needs.feeds.push(Feed::new(stream, key));
    let numbered = |set: VariableSet| {
        members(set).filter_map(|id| lowering.number(id)).fold(0, |set, number| set | 1 << number)
    };
    Variable {
        id: member.variable,
        stream,
        repeat: lowering.pattern.variables[member.variable].repeat,
        role: member.role,
        wait: None,
        skipped: member.skipped,
        earlier: numbered(member.earlier),
        later: numbered(member.later),
        rivals: 0,
        feed: lowering.needs.feeds.len() - 1,
        qualifiers: Vec::new(),
        indexes: Vec::new(),
        ranges: Vec::new(),
        fences: Vec::new(),
    }
}

/// Lowers each computed `FOR`. If there is one, gives the variables that they read.
fn compute_waits(variables: &mut [Variable], lowering: &mut Lowering) -> Option<VariableSet> {
    let positive = (0..variables.len()).filter(|&index| !variables[index].is_negated());
    let positive = positive.fold(0, |set, index| set | 1 << index);

    let mut needs = None;
    for variable in variables {
        let Some(written) = &lowering.pattern.variables[variable.id].wait else { continue };
        let wait = lowering.expr(written);
        *needs.get_or_insert(0) |= if wait.reads_match() { positive } else { wait.variables() };
        variable.wait = Some(wait);
    }

    needs
}

/// None for a part that is absent, and so holds.
fn condition(part: &language::Expr, lowering: &mut Lowering) -> Option<Condition> {
    let expr = lowering.expr(part);
    if matches!(expr, Expr::Absent) {
        return None;
    }
    let mut condition = Condition::plain(expr);
    find_elements(part, lowering, &mut condition);
    condition.needs |= condition.each.map_or(0, |each| 1 << each);
    if condition.needs == 0 || condition.expr.reads_match() {
        condition.needs = Condition::FINISHED;
    } else if let Some(each) = condition.each {
        condition.stepwise = !condition.expr.any(&|expr| match expr {
            Expr::Aggregate(aggregate) => aggregate.variable == each,
            _ => expr.place().is_some_and(|place| {
                place.variable == each && matches!(place.element, Element::Nth(_))
            }),
        });
    }
    Some(condition)
}

/// Looks at the part as written, since folding may have dropped an `A[i-1]`.
fn find_elements(expr: &language::Expr, lowering: &Lowering, condition: &mut Condition) {
    let (variable, element) = match &expr.kind {
        ExprKind::Aggregate(_) => return,
        ExprKind::Of { variable, element, .. } => (*variable, *element),
        ExprKind::Rolling(rolling) => (rolling.aggregate.variable, rolling.element),
        _ => return expr.children().for_each(|child| find_elements(child, lowering, condition)),
    };
    if let Some(number) = lowering.number(variable)
        && lowering.pattern.variables[variable].repeat != Repeat::Once
        && !matches!(element, Element::Nth(_))
    {
        condition.each = Some(number);
        condition.from_second |= element == Element::Previous;
    }
}

fn record(variables: &[Variable], lowering: &mut Lowering) -> Record {
    let pattern = lowering.pattern;
    let Some(items) = &pattern.select else {
        let events = variables.iter().filter(|variable| !variable.is_negated()).map(|variable| {
            let events = match variable.repeat {
                Repeat::Once => lowering.column(variable.id, Element::Each, Column::Whole),
                _ => lowering.events(variable.id),
            };
            (pattern.variables[variable.id].name.clone(), events)
        });
        return Record::Default(events.collect());
    };
    let lowered = items.iter().map(|item| match item {
        Item::Named(name, expr) => Selected::Named(name.clone(), lowering.expr(expr)),
        Item::Spread(variable, except) => Selected::Spread(
            lowering.column(*variable, Element::Each, Column::Whole),
            except.clone(),
        ),
    });
    if items.iter().any(|item| matches!(item, Item::Spread(..))) {
        return Record::Spreading(lowered.collect());
    }
    let named = lowered.filter_map(|item| match item {
        Selected::Named(name, expr) => Some((name, expr)),
        Selected::Spread(..) => None,
    });
    Record::Named(named.collect())
}

fn alert(lowering: &mut Lowering) -> Option<Box<Alert>> {
    let language::Alert { key, headers, labels } = &lowering.pattern.alert;
    let key = key.as_ref().map(|key| lowering.expr(key));
    let headers = headers.iter().map(|(name, value)| (name.clone(), lowering.expr(value)));
    let labels = labels.iter().map(|(name, text)| {
        (format!("sequela.label.{name}").into(), Expr::Constant(Value::Str(text.clone())))
    });
    let headers: Vec<_> = headers.chain(labels).collect();
    (key.is_some() || !headers.is_empty()).then(|| Box::new(Alert { key, headers }))
}

fn ending(variables: &[Variable], window: Option<Window>) -> Ending {
    let last = || variables.iter().filter(|variable| variable.later == 0);
    let reaches = || last().filter_map(reach);
    match window {
        Some(Window::Session { .. }) => Ending::WindowClose,
        Some(Window::Aligned { .. } | Window::Local { .. })
            if last().any(|one| one.is_negated() || one.is_collection()) =>
        {
            Ending::WindowClose
        }
        _ if reaches().next().is_none() => Ending::Event,
        _ => Ending::Deadline {
            after_first: reaches().any(|reach| reach.is_none()).then(|| length(window)),
            after_last: reaches().flatten().max(),
        },
    }
}

/// For a negated variable, its `FOR`.
fn reach(variable: &Variable) -> Option<Option<Micros>> {
    match variable.role {
        Role::Negated { reach } => Some(reach),
        _ => None,
    }
}

fn length(window: Option<Window>) -> Micros {
    window.map_or(0, Window::span)
}

/// From the oldest event that a search looks at, to the latest time at which it is made.
fn retention(branch: &Branch, pattern: &Pattern) -> Micros {
    let window = length(pattern.window);
    let required = branch.select(|variable| variable.counts().0 > 0);
    let leading = || branch.variables.iter().filter(|variable| variable.earlier & required == 0);
    let before_first = leading().filter_map(reach).flatten().max().unwrap_or(0);
    let from_last = leading().any(|one| one.is_collection() || reach(one) == Some(None));
    let Ending::Deadline { after_first, after_last } = branch.ending else {
        return window + before_first;
    };
    let waited_from_first = after_first.filter(|_| from_last).unwrap_or(0);
    window + before_first + waited_from_first.max(after_last.unwrap_or(0))
}

fn reset_feed(reset: &language::Reset, lowering: &mut Lowering) -> usize {
    let feed = own_feed(reset.variable, &reset.parts, lowering);
    lowering.needs.feeds[feed].stored = false;
    feed
}

/// Adds the feed of a variable's events that meet these parts, with all other variables absent.
fn own_feed(variable: language::VariableId, parts: &[usize], lowering: &mut Lowering) -> usize {
    (lowering.present, lowering.skipped) = (vec![variable], 0);
    let parts = parts.iter().map(|&part| lowering.expr(&lowering.pattern.parts[part]));
    let conditions: Vec<_> = parts.filter(|part| !matches!(part, Expr::Absent)).collect();
    let mut feed = Feed::new(lowering.inputs[variable], lowering.key(variable));
    (feed.gate, feed.filter) = conditions.into_iter().partition(Expr::reads_state);
    lowering.needs.feeds.push(feed);
    lowering.needs.feeds.len() - 1
}

/// The `C` of `A SEQ B SEQ C` is only ever the event at hand, so it is never stored.
fn forget_pure_triggers(plan: &mut PatternPlan) {
    for branch in plan.branches.iter().filter(|branch| branch.ending == Ending::Event) {
        if let Some(end) = branch.sole_end().map(|end| &branch.variables[end])
            && (end.repeat, end.role) == (Repeat::Once, Role::Positive)
        {
            plan.needs.feeds[end.feed].stored = false;
        }
    }
}

/// A feed with an `owner` is never shared.
fn identity(feed: &Feed, owner: Option<String>, printer: Printer) -> FeedIdentity {
    let stream = &printer.streams[feed.stream.index()].definition.name;
    let route = |printer: Printer| {
        let key = feed.key.iter().map(|part| {
            format!(
                "\0{}{}",
                printer.show(&part.expr),
                if part.keeps_null { " OR NULL" } else { "" }
            )
        });
        xxh3_64(format!("{stream}{}", key.collect::<String>()).as_bytes())
    };
    let spell = |exprs: &[Expr]| exprs.iter().map(|expr| printer.show(expr)).collect::<Vec<_>>();
    let mut filter = spell(&feed.filter);
    filter.sort();
    FeedIdentity {
        route: route(printer),
        stored_route: route(Printer::stored(printer.streams)),
        filter: xxh3_128(format!("{filter:?}").as_bytes()),
        rest: xxh3_128(format!("{owner:?} {:?}", spell(&feed.index)).as_bytes()),
    }
}
