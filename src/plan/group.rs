//! Groups: the ordered patterns that read the same streams by the same keys. They share one
//! sequencer and one clock, and feeds that are alike share one store.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::event::{Column, Micros, Partitioning, StreamId};
use crate::language::{Repeat, Window, members};

use super::StreamPlan;
use super::condensing::{Condensing, Totals};
use super::expr::Expr;
use super::pattern::{Branch, Ending, Feed, KeyPart, PatternPlan};

#[derive(Debug)]
pub struct Group {
    /// Stable across processes and releases: it names the group's stored records.
    pub id: u64,
    /// Its id before it is set apart, which places it if it has no key.
    pub home: u64,
    /// With one, each key belongs to the task that reads the key's partition.
    pub partitioning: Option<Partitioning>,
    /// In the order of their names, which is the processing order of equal times.
    pub inputs: Vec<StreamId>,
    /// By input, the slots that the members read, in order. Its stored events have no others.
    pub columns: Vec<Box<[u32]>>,
    /// Every input declares that its topic is partitioned by this group's key.
    pub declared_key: bool,
    /// Whether some store has an alarm that is [`Due::Computed`].
    pub computes_deadlines: bool,
    /// Whether some store is not [`Stage::Plain`].
    pub has_stages: bool,
    pub routes: Vec<Route>,
    pub stores: Vec<Store>,
    pub members: Vec<Member>,
    /// In the order of their stores.
    pub wakes: Vec<Wake>,
}

/// One way to key one input.
#[derive(Debug)]
pub struct Route {
    pub stream: StreamId,
    pub key: Vec<KeyPart>,
}

#[derive(Debug)]
pub struct Member {
    pub plan: Arc<PatternPlan>,
    /// The store of each of its feeds.
    pub stores: Box<[u32]>,
    /// The store and the wait of its [`Due::AfterNewest`].
    pub heartbeat: Option<(u32, Micros)>,
}

#[derive(Debug)]
pub struct Store {
    pub route: u32,
    /// None if no pattern keeps these events.
    pub retention: Option<Micros>,
    pub stage: Stage,
    /// Whether it is a side of a hash join.
    pub is_indexed: bool,
    pub condensing: Option<Arc<Condensing>>,
    /// The timers that its events set.
    pub alarms: Vec<Alarm>,
    /// The members that read this store, each with its own number for the feed. Never empty.
    pub users: Vec<(u32, u32)>,
}

/// The order in which an event enters its stores: a gate may read a history that holds the event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// No gate and no index.
    Plain,
    GatedHistory,
    Conditional,
}

/// A pattern to search, or to reset, when an event enters a store.
#[derive(Clone, Copy, Debug)]
pub struct Wake {
    pub store: u32,
    pub member: u32,
    /// A store from which every such match needs an event. While it is empty the search is skipped,
    /// without loading the pattern's plan.
    pub guard: Option<u32>,
    /// Whether the guard's event can't be older than the key's previous event in the waking store.
    /// The search is then also skipped while the guard's newest event is older than that.
    pub fenced: bool,
    pub cause: Cause,
}

/// Why an event wakes a pattern. `Resets` sorts last: a reset follows the matches that its event ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Ends { branch: u16, variable: u8 },
    Resets,
}

/// A timer to set for a pattern when an event enters a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alarm {
    pub member: u32,
    pub due: Due,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    After(Micros),
    /// The same, where each event blocks those before it. A key then has one timer, which is set again
    /// when it fires early.
    AfterNewest(Micros),
    /// At the last microsecond of each window that holds the event.
    WindowClose {
        size: Micros,
        slide: Micros,
    },
    /// At the last microsecond of the local window of this size that holds the event.
    LocalClose(Micros),
    /// At the deadline of each match of this branch in which this variable holds it as the last event.
    Computed {
        branch: u16,
        variable: u8,
    },
}

/// The id of the group that a pattern belongs in.
pub fn group_id(pattern: &PatternPlan) -> u64 {
    let mut routes: Vec<_> =
        pattern.needs.feeds.iter().map(|feed| feed.identity.stored_route.to_le_bytes()).collect();
    routes.sort_unstable();
    routes.dedup();
    xxh3_64(routes.as_flattened())
}

/// The id of a group that is set apart from others with the same keys. A salt of 0 sets none apart.
pub fn set_apart(id: u64, salt: u64, partitioning: Option<Partitioning>) -> u64 {
    let with = |id: u64, more: &[u8]| xxh3_64(&[&id.to_le_bytes(), more].concat());
    let id = if salt == 0 { id } else { with(id, &salt.to_le_bytes()) };
    partitioning.map_or(id, |partitioning| with(id, &partitioning.identity()))
}

impl Group {
    pub fn reads(&self, stream: StreamId, slot: u32) -> bool {
        let mut inputs = self.inputs.iter().zip(&self.columns);
        inputs.any(|(input, slots)| *input == stream && slots.binary_search(&slot).is_ok())
    }

    pub fn new(
        id: u64,
        partitioning: Option<Partitioning>,
        patterns: Vec<Arc<PatternPlan>>,
        streams: &[StreamPlan],
    ) -> Self {
        let inputs = patterns.first().map(|pattern| pattern.inputs.clone()).unwrap_or_default();
        let read: BTreeSet<_> = patterns.iter().flat_map(|one| &one.needs.columns).collect();
        let slots =
            |input: &StreamId| read.iter().filter(|it| it.0 == *input).map(|it| it.1).collect();
        let mut group = Self {
            id,
            home: patterns.first().map_or(id, |pattern| group_id(pattern)),
            partitioning,
            columns: inputs.iter().map(slots).collect(),
            inputs,
            declared_key: true,
            computes_deadlines: false,
            has_stages: false,
            routes: Vec::new(),
            stores: Vec::new(),
            members: Vec::with_capacity(patterns.len()),
            wakes: Vec::new(),
        };
        let (mut routes, mut stores) = (AHashMap::new(), AHashMap::new());
        for (member, plan) in (0..).zip(patterns) {
            let feeds = (0..).zip(&plan.needs.feeds).map(|(number, feed)| {
                let route = *routes.entry(feed.identity.route).or_insert_with(|| {
                    group.declared_key &= has_declared_key(feed, streams);
                    group.routes.push(Route { stream: feed.stream, key: feed.key.clone() });
                    group.routes.len() as u32 - 1
                });
                let store = *stores.entry(feed.identity).or_insert_with(|| {
                    group.stores.push(Store::new(route, feed));
                    group.stores.len() as u32 - 1
                });
                let shared = &mut group.stores[store as usize];
                shared.retention = shared.retention.max(plan.retention_of(number as usize));
                shared.users.push((member, number));
                store
            });
            let stores = feeds.collect();
            let mut own = Member { plan, stores, heartbeat: None };
            group.connect(member, &mut own);
            group.members.push(own);
        }
        group.wakes.sort_by_key(|wake| wake.store);
        group.has_stages = group.stores.iter().any(|store| store.stage != Stage::Plain);
        group
    }

    /// The stores that keep totals, by [`Condensing::id`].
    pub fn stores_of_totals(&self) -> AHashMap<u64, Vec<(u32, &Totals)>> {
        let mut stores: AHashMap<_, Vec<_>> = AHashMap::new();
        for (number, store) in (0..).zip(&self.stores) {
            if let Some(Condensing { id, totals: Some(totals), .. }) = store.condensing.as_deref() {
                stores.entry(*id).or_default().push((number, totals));
            }
        }
        stores
    }

    #[inline(always)]
    pub fn route_of(&self, store: u32) -> u32 {
        if self.routes.len() == 1 { 0 } else { self.stores[store as usize].route }
    }

    /// The feed that a store was made for.
    #[inline]
    pub fn feed(&self, store: usize) -> (&Member, &Feed) {
        let (member, feed) = self.stores[store].users[0];
        let member = &self.members[member as usize];
        (member, &member.plan.needs.feeds[feed as usize])
    }

    /// Adds a member's wakes and alarms to the stores that it reads.
    fn connect(&mut self, member: u32, Member { plan, stores, heartbeat }: &mut Member) {
        for (number, branch) in (0..).zip(&plan.branches) {
            let store_of = |variable: usize| stores[branch.variables[variable].feed];
            let required = branch.select(|variable| variable.counts().0 > 0);
            if branch.ending == Ending::Event {
                for end in members(branch.ends) {
                    let guard = members(required & !(1 << end)).last();
                    let last = &branch.variables[end];
                    let fenced = (last.repeat == Repeat::Once && last.indexes.is_empty())
                        && guard.is_some_and(|guard| {
                            branch.variables[guard].fences.iter().any(|fence| fence.blocker == end)
                        });
                    let guard = guard.map(store_of);
                    let cause = Cause::Ends { branch: number, variable: end as u8 };
                    self.wakes.push(Wake { store: store_of(end), member, guard, fenced, cause });
                }
            }
            self.computes_deadlines |= branch.waits_on.is_some();
            for (variable, due) in alarms(branch, number, plan.window()) {
                let Store { alarms, condensing, .. } =
                    &mut self.stores[store_of(variable) as usize];
                let due = match due {
                    Due::After(wait)
                        if condensing.as_ref().is_some_and(|it| it.totals.is_none()) =>
                    {
                        *heartbeat = Some((store_of(variable), wait));
                        Due::AfterNewest(wait)
                    }
                    other => other,
                };
                if alarms.last() != Some(&Alarm { member, due }) {
                    alarms.push(Alarm { member, due });
                }
            }
        }
        if let Window::Session { gap, .. } = plan.window() {
            let alarm = Alarm { member, due: Due::After(gap) };
            for &feed in &plan.session {
                let alarms = &mut self.stores[stores[feed] as usize].alarms;
                alarms.extend((alarms.last() != Some(&alarm)).then_some(alarm));
            }
        }
        if let Some(feed) = plan.reset {
            let (store, cause) = (stores[feed], Cause::Resets);
            self.wakes.push(Wake { store, member, guard: None, fenced: false, cause });
        }
    }
}

impl Store {
    fn new(route: u32, feed: &Feed) -> Self {
        Self {
            route,
            retention: None,
            stage: match feed.history {
                _ if feed.gate.is_empty() && feed.index.is_empty() => Stage::Plain,
                Some(_) => Stage::GatedHistory,
                None => Stage::Conditional,
            },
            is_indexed: !feed.index.is_empty(),
            condensing: feed.condensing.clone(),
            alarms: Vec::new(),
            users: Vec::with_capacity(1),
        }
    }
}

/// The variables whose events set a timer, and for when.
fn alarms(branch: &Branch, number: u16, window: Window) -> Vec<(usize, Due)> {
    let one_required = |due| {
        members(branch.select(|it| it.counts().0 > 0)).take(1).map(|one| (one, due)).collect()
    };
    match (branch.ending, window) {
        (Ending::Deadline { after_first, after_last }, _) => {
            let from_first =
                members(branch.leads).filter_map(|lead| Some((lead, Due::After(after_first?))));
            let from_last = members(branch.ends).filter_map(|end| match branch.waits_on {
                Some(_) => Some((end, Due::Computed { branch: number, variable: end as u8 })),
                None => Some((end, Due::After(after_last?))),
            });
            from_first.chain(from_last).collect()
        }
        (Ending::WindowClose, Window::Aligned { size, slide }) => {
            one_required(Due::WindowClose { size, slide })
        }
        (Ending::WindowClose, Window::Local { size, .. }) => one_required(Due::LocalClose(size)),
        _ => Vec::new(),
    }
}

fn has_declared_key(feed: &Feed, streams: &[StreamPlan]) -> bool {
    let stream = &streams[feed.stream.index()];
    let [KeyPart { expr: Expr::Field(field), .. }] = &feed.key[..] else { return false };
    let column = &stream.projection.columns[field.slot as usize];
    !stream.definition.fed_by_patterns
        && matches!((column, &stream.definition.key), (Column::Field(path), Some(key)) if path == key)
}
