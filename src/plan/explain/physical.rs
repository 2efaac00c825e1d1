//! The physical plan: feeds, stores and joins in probe order, with the rows that were counted.

use crate::event::Spelled;
use crate::language::{Role, members};
use crate::plan::observed::BranchCounts;
use crate::plan::pattern::{Branch, Condition, Ending, Limit, PatternPlan};
use crate::plan::print::Printer;
use crate::plan::rules::{Probe, order_joins};
use crate::plan::{Condensing, Observed, Panes, PatternId, Plan, Totals};

use super::{Node, finish, list, names, position, repetition};

pub fn describe(plan: &Plan, id: PatternId, observed: Option<&Observed>) -> (Node, Vec<String>) {
    let pattern = &*plan.patterns[id];
    let mut notes = vec![placement(plan, id)];
    for feed in pattern.needs.feeds.iter().filter(|feed| feed.history.is_some()) {
        if let Some(Totals { panes: Panes::Aligned { size, .. }, .. }) =
            feed.condensing.as_ref().and_then(|rule| rule.totals.as_ref())
        {
            let note = format!("`OVER` keeps totals, one for each step of {}.", Spelled(*size));
            notes.extend((!notes.contains(&note)).then_some(note));
        }
    }
    let mut branches = Vec::new();
    for (number, branch) in pattern.branches.iter().enumerate() {
        let counts = observed.map(|observed| {
            let counts = observed.branches.get(number).filter(|counts| counts.fits(branch));
            counts.cloned().unwrap_or_else(|| BranchCounts::new(branch))
        });
        let names = names(pattern, branch);
        let keys = &pattern.definition.pattern.keys;
        let printer = Printer { streams: &plan.streams, variables: &names, keys, as_stored: false };
        let view = View { plan, id, pattern, branch, printer, observed, counts: counts.as_ref() };
        let order = view.order();
        notes.extend(view.reasons(&order));
        branches.extend(view.joins(&order));
    }
    let counted = observed.map(|observed| {
        [branches.iter().flat_map(|branch| branch.rows).sum(), observed.kept, observed.matches]
    });
    (finish(pattern, branches, counted), notes)
}

fn condensing(rule: &Condensing) -> String {
    match (rule.totals.as_ref().map(|totals| &totals.panes), rule.recent) {
        (Some(Panes::Session { .. }), _) => "as totals, one set for each session".into(),
        (Some(_), _) => "as totals, one set for each pane".into(),
        (None, Some(recent @ 1..)) => format!("only the nearest blocker after {}", Spelled(recent)),
        (None, _) => "only the nearest blocker".into(),
    }
}

fn placement(plan: &Plan, id: PatternId) -> String {
    let pattern = &plan.patterns[id];
    let Some(group) = plan.group_of(id).map(|group| &plan.groups[group]) else {
        return "It needs no order, so it runs where events are read, and stores nothing.".into();
    };
    let keyless = group.routes.iter().all(|route| route.key.is_empty());
    let place = match (keyless, group.declared_key) {
        (true, _) => "It has no key, so it runs on a single task.",
        (_, true) => {
            "Its inputs declare its key, so it runs in place if their partition counts are equal."
        }
        _ => "It is shuffled by its key, after filtering and projection.",
    };
    let inferred =
        if pattern.inferred_key { " The key was inferred from its equalities." } else { "" };
    let sharing = match group.members.len() - 1 {
        0 => String::new(),
        1 => " It shares its shuffle and sequencer with one other pattern.".into(),
        others => format!(" It shares its shuffle and sequencer with {others} other patterns."),
    };
    format!("{place}{inferred}{sharing}")
}

struct View<'a> {
    plan: &'a Plan,
    id: PatternId,
    pattern: &'a PatternPlan,
    branch: &'a Branch,
    printer: Printer<'a>,
    observed: Option<&'a Observed>,
    counts: Option<&'a BranchCounts>,
}

impl View<'_> {
    /// The order in use, if one was observed; otherwise the one that would be chosen.
    fn order(&self) -> Vec<Probe> {
        let mut order =
            order_joins(self.pattern, self.branch, self.counts, self.plan.rules.order_joins);
        if let Some(counts) = self.counts {
            let rank = |probe: &Probe| {
                counts.order.iter().position(|&one| probe.variable == usize::from(one))
            };
            order.sort_by_key(rank);
        }
        order
    }

    fn reasons(&self, order: &[Probe]) -> Option<String> {
        let pattern = &self.pattern.definition.pattern;
        let name = |probe: &Probe| self.printer.variables[probe.variable].to_string();
        let estimates = order.iter().skip(1).map(|probe| {
            format!("{}: {:.2} of {:.2} stored for a key", name(probe), probe.fanout, probe.stored)
        });
        let estimates = estimates.collect::<Vec<_>>().join("; ");
        let why = if self.pattern.wants_first_only() {
            "but only the first match in rank is wanted, so candidates are tried in written order"
                .into()
        } else if !pattern.order.is_empty() {
            "as ORDER asks, after the event that starts the search".into()
        } else if self.counts.is_some_and(|counts| counts.searches > 0) {
            format!("fewest partial matches first, as counted ({estimates})")
        } else {
            format!("fewest partial matches first, as guessed until it has run ({estimates})")
        };
        (order.len() > 1).then(|| format!("Probe order {}, {why}.", list(order.iter().map(name))))
    }

    fn joins(&self, order: &[Probe]) -> Option<Node> {
        let branch = self.branch;
        let collections = members(branch.select(|variable| variable.is_collection()));
        let negations = members(branch.select(|variable| variable.is_negated()));
        let (mut tree, mut bound) = (None, 0);
        for index in order.iter().map(|probe| probe.variable).chain(collections).chain(negations) {
            let variable = &branch.variables[index];
            let with = bound | 1 << index;
            let hashed = variable.indexes.iter().find(|one| one.needs & !bound == 0);
            let due = |test: &&Condition| test.needs & !with == 0 && test.needs & !bound != 0;
            let unsearched =
                variable.qualifiers.iter().filter(|_| branch.searched >> index & 1 == 0);
            let conditions = branch.tests.iter().filter(due).chain(unsearched);
            let conditions = conditions.map(|condition| self.printer.show(&condition.expr));

            let mut detail = position(self.pattern, branch, index, bound);
            let repeated = repetition(variable.repeat, &self.printer.variables[index]);
            detail.extend(repeated.iter().map(|(_, how)| how.clone()));
            detail.extend(
                hashed.map(|one| format!("probing with {}", self.printer.show_all(&one.probe))),
            );
            detail.extend(conditions);
            detail.extend(self.narrowing(index, bound));
            let keyed = hashed.is_some() || !self.pattern.needs.feeds[variable.feed].key.is_empty();
            let operator = match (variable.role, repeated) {
                (_, Some((operator, _))) => operator,
                (Role::Next, _) if tree.is_some() => "First-match join",
                (Role::Negated { .. }, _) => "Anti join",
                _ if tree.is_none() => {
                    detail.drain(..2);
                    detail.insert(0, self.trigger(index));
                    "Start"
                }
                _ if keyed => "Hash join",
                _ => "Nested loop join",
            };
            let feed = self.feed(index, hashed.map_or(variable.feed, |one| one.feed));
            let rows = self.counts.map(|counts| counts.variables[index].joined);
            tree = Some(
                Node::new(operator, detail, tree.into_iter().chain([feed]).collect()).rows(rows),
            );
            bound = with;
        }
        let finished = branch.tests.iter().filter(|test| test.needs == Condition::FINISHED);
        let mut last: Vec<_> = finished.map(|test| self.printer.show(&test.expr)).collect();
        for index in members(branch.select(|variable| variable.role == Role::Next)) {
            last.push(format!("{} is the next that qualifies", self.printer.variables[index]));
        }
        let rows = self.counts.map(|counts| counts.found);
        if last.is_empty() { tree } else { tree.map(|tree| tree.then("Filter", last).rows(rows)) }
    }

    fn trigger(&self, index: usize) -> String {
        let name = &self.printer.variables[index];
        match self.branch.ending {
            Ending::Event if self.branch.sole_end() == Some(index) => format!("at each {name}"),
            Ending::Event => format!("{name}, at each event that could end a match"),
            Ending::Deadline { .. } => format!("{name}, at each deadline"),
            Ending::WindowClose if !self.pattern.session.is_empty() => {
                format!("{name}, as each session closes")
            }
            Ending::WindowClose => format!("{name}, as each window closes"),
        }
    }

    fn narrowing(&self, index: usize, bound: u64) -> Option<String> {
        let variable = &self.branch.variables[index];
        let ranges = variable.ranges.iter().filter(|range| range.needs & !bound == 0);
        let ranges = ranges.map(|range| match range.limit {
            Limit::Time { .. } => "time".to_string(),
            Limit::Field { .. } => "block summaries".to_string(),
        });
        let fences = variable.fences.iter().filter(|fence| bound >> fence.until & 1 == 1);
        let fences =
            fences.map(|fence| format!("the previous {}", self.printer.variables[fence.blocker]));
        let mut ways: Vec<_> = ranges.chain(fences).collect();
        ways.dedup();
        (!ways.is_empty()).then(|| format!("narrowed by {}", ways.join(" and ")))
    }

    fn feed(&self, index: usize, number: usize) -> Node {
        let feed = &self.pattern.needs.feeds[number];
        let stream = &self.plan.streams[feed.stream.index()].definition.name;
        let input = self.pattern.inputs.iter().position(|input| *input == feed.stream);
        let count = |of: fn(&Observed) -> &[u64], at: Option<usize>| {
            self.observed
                .map(|observed| at.and_then(|at| of(observed).get(at)).copied().unwrap_or(0))
        };
        let fed = count(|observed| &observed.fed, Some(number));
        let source = format!("{stream} AS {}", self.printer.variables[index]);
        let mut node =
            Node::new("Scan", vec![source], Vec::new()).rows(count(|one| &one.read, input));
        let filter: Vec<_> =
            feed.filter.iter().chain(&feed.gate).map(|one| self.printer.show(one)).collect();
        if !filter.is_empty() {
            node = node.then("Filter", filter).rows(fed);
        }
        let Some((group, member)) = self.plan.placement(self.id) else { return node };
        let group = &self.plan.groups[group];
        let store = &group.stores[group.members[member].stores[number] as usize];
        let mut detail = vec![match &feed.key[..] {
            [] => "one key".to_string(),
            key => format!("by {}", list(key.iter().map(|part| self.printer.show(&part.expr)))),
        }];
        if !feed.index.is_empty() {
            detail.push(format!("indexed by {}", self.printer.show_all(&feed.index)));
        }
        detail.extend(
            store.retention.filter(|_| feed.stored).map(|kept| format!("kept {}", Spelled(kept))),
        );
        detail.extend(feed.condensing.as_deref().filter(|_| feed.stored).map(condensing));
        if store.users.len() > 1 {
            detail.push(format!("shared by {} variables", store.users.len()));
        }
        node.then(if feed.stored { "Store" } else { "Sequence" }, detail).rows(fed)
    }
}
