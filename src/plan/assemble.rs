//! Puts planned patterns together: groups, shared filters, projections and chains.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::AHashMap;

use crate::catalog::{Catalog, Definition};
use crate::event::{Column, Partitioning, Projection, StoredFormat, StreamId};
use crate::language::{ExprKind, Function, Sink, Type};

use super::compile::compile;
use super::expr::Expr;
use super::filter_index::FilterIndex;
use super::group::{Group, group_id, set_apart};
use super::pattern::PatternPlan;
use super::stream::{Filter, StreamPlan, Taker};
use super::{PatternId, Plan};

/// One version of a pattern, to be planned.
pub struct Version {
    pub definition: Arc<Definition>,
    pub incarnation: u64,
    /// Patterns share a group only if they are alike in these two.
    pub salt: u64,
    pub partitioning: Option<Partitioning>,
}

impl Plan {
    /// The plan of another catalog. Stream ids and slots stay, and so do the plans of unchanged
    /// patterns and groups. `incarnation` gives None for a pattern that is stopped.
    pub fn update(
        &self,
        catalog: &Catalog,
        incarnation: &dyn Fn(&Definition) -> Option<u64>,
    ) -> Self {
        self.update_for(StoredFormat::NEWEST, catalog, incarnation)
    }

    /// As [`Plan::update`], for an application that stores `format`.
    pub fn update_for(
        &self,
        format: StoredFormat,
        catalog: &Catalog,
        incarnation: &dyn Fn(&Definition) -> Option<u64>,
    ) -> Self {
        let versions = catalog.patterns.iter().filter_map(|definition| {
            let incarnation = incarnation(definition)?;
            Some(Version {
                definition: definition.clone(),
                incarnation,
                salt: 0,
                partitioning: None,
            })
        });
        self.assemble(format, catalog, versions)
    }

    /// As [`Plan::update_for`], with these patterns in place of the catalog's.
    pub fn assemble(
        &self,
        format: StoredFormat,
        catalog: &Catalog,
        versions: impl Iterator<Item = Version>,
    ) -> Self {
        let floats_only = format < StoredFormat::V2;
        let mut plan = Self {
            rules: self.rules,
            floats_only,
            stream_ids: self.stream_ids.clone(),
            ..Self::default()
        };
        plan.streams = self.streams.iter().map(kept).collect();
        for (name, definition) in &catalog.streams {
            match plan.stream_id(name) {
                Some(id) => plan.streams[id.index()].definition = definition.clone(),
                None => {
                    plan.stream_ids.insert(name.clone(), StreamId(plan.streams.len() as u32));
                    plan.streams.push(StreamPlan::new(definition.clone(), Projection::default()));
                }
            }
        }
        for Version { ref definition, incarnation, salt, partitioning } in versions {
            let variables = definition.pattern.variables.iter();
            let inputs: Option<Vec<_>> = variables.map(|one| plan.stream_id(&one.stream)).collect();
            // A checked catalog has every stream that its patterns name.
            let Some(inputs) = inputs else { continue };
            let unchanged = self.unchanged(definition, incarnation).filter(|old| {
                floats_only == self.floats_only
                    || !(old.ordered || definition.pattern.mentions(makes_decimals))
            });
            let pattern = unchanged.unwrap_or_else(|| {
                Arc::new(compile(
                    definition,
                    incarnation,
                    &inputs,
                    &mut plan.streams,
                    self.rules,
                    floats_only,
                ))
            });
            plan.push(pattern, (salt, partitioning));
        }
        plan.project();
        for (stream, old) in plan.streams.iter_mut().zip(&self.streams) {
            if stream.projection == old.projection && stream.definition == old.definition {
                stream.census = old.census.clone();
            }
        }
        plan.form_groups(self);
        plan.share_filters();
        plan.chain();
        plan
    }

    /// A plan of only these patterns. Its streams have the same ids and slots as here, and its
    /// matches become the same events.
    pub fn part(&self, patterns: &BTreeSet<PatternId>) -> Self {
        let Self { rules, floats_only, ref stream_ids, .. } = *self;
        let mut plan =
            Self { rules, floats_only, stream_ids: stream_ids.clone(), ..Self::default() };
        plan.streams = self.streams.iter().map(kept).collect();
        patterns.iter().for_each(|id| plan.push(self.patterns[*id].clone(), self.apart[*id]));
        plan.project();
        for (own, whole) in plan.streams.iter_mut().zip(&self.streams) {
            if whole.definition.fed_by_patterns {
                (own.projection, own.read) = (whole.projection.clone(), whole.read);
            }
        }
        plan.form_groups(self);
        plan.share_filters();
        plan.chain();
        plan
    }

    fn push(&mut self, pattern: Arc<PatternPlan>, apart: (u64, Option<Partitioning>)) {
        self.pattern_ids.insert(pattern.name().clone(), self.patterns.len());
        self.patterns.push(pattern);
        self.apart.push(apart);
    }

    fn unchanged(
        &self,
        definition: &Arc<Definition>,
        incarnation: u64,
    ) -> Option<Arc<PatternPlan>> {
        let old = &self.patterns[self.version_id(&definition.pattern.name, incarnation)?];
        let (was, now) = (&old.definition, definition);
        let sinks = |of: &Definition| {
            of.pattern.sinks.iter().map(|(sink, _)| sink.clone()).collect::<Vec<_>>()
        };
        let same = Arc::ptr_eq(was, now)
            || (was.meaning == now.meaning && was.text == now.text && sinks(was) == sinks(now));
        (same && was.pattern.traps == now.pattern.traps).then(|| old.clone())
    }

    /// Stops decoding the columns that no pattern reads any longer.
    fn project(&mut self) {
        let mut used: Vec<_> = self
            .streams
            .iter()
            .map(|stream| vec![false; stream.projection.columns.len()])
            .collect();
        for pattern in &self.patterns {
            pattern.inputs.iter().for_each(|input| self.streams[input.index()].read = true);
            for &(stream, slot) in &pattern.needs.columns {
                used[stream.index()][slot as usize] = true;
            }
            for (field, lookup) in &pattern.needs.lookups {
                let lookups = &mut self.streams[field.stream.index()].lookups;
                if lookups.iter().all(|(slot, _)| *slot != field.slot as usize) {
                    lookups.push((field.slot as usize, lookup.clone()));
                }
            }
        }
        for (stream, used) in self.streams.iter_mut().zip(used) {
            let columns = stream.projection.columns.iter_mut().zip(used);
            columns.filter(|(_, used)| !used).for_each(|(column, _)| *column = Column::Unused);
        }
    }

    /// Patterns stand after those that they read, so groups do too.
    fn form_groups(&mut self, old: &Self) {
        let (mut numbers, mut ids) = (AHashMap::new(), Vec::new());
        for (number, pattern) in self.patterns.iter().enumerate() {
            self.placements.push(pattern.ordered.then(|| {
                let (salt, partitioning) = self.apart[number];
                let id = set_apart(group_id(pattern), salt, partitioning);
                let group = *numbers.entry(id).or_insert_with_key(|id| {
                    ids.push(*id);
                    self.members.push(Vec::new());
                    ids.len() - 1
                });
                self.members[group].push(number);
                (group, self.members[group].len() - 1)
            }));
        }
        let old: AHashMap<_, _> = old.groups.iter().map(|group| (group.id, group)).collect();
        for (id, members) in ids.into_iter().zip(&self.members) {
            let patterns: Vec<_> = members.iter().map(|&one| self.patterns[one].clone()).collect();
            let unchanged = old.get(&id).filter(|old| {
                let was = old.members.iter().map(|member| Arc::as_ptr(&member.plan));
                was.eq(patterns.iter().map(Arc::as_ptr))
            });
            self.groups.push(match unchanged {
                Some(group) => Arc::clone(group),
                None => Arc::new(Group::new(id, self.apart[members[0]].1, patterns, &self.streams)),
            });
        }
    }

    fn share_filters(&mut self) {
        let mut numbers = AHashMap::new();
        let wholes =
            Vec::from_iter(self.streams.iter().map(|it| it.projection.slot(&Column::Whole)));
        self.streams
            .iter_mut()
            .zip(&wholes)
            .for_each(|(stream, whole)| stream.spare_whole = *whole);
        let mut offer = |pattern: PatternId, number: usize, taker: Taker| {
            let feed = &self.patterns[pattern].needs.feeds[number];
            let stream = &mut self.streams[feed.stream.index()];
            let filter = *numbers.entry((feed.stream, feed.identity.filter)).or_insert_with(|| {
                let (pattern, feed) = (pattern as u32, number as u32);
                let takers = Default::default();
                stream.filters.push(Filter { pattern, feed, wants_whole: false, takers });
                stream.filters.len() - 1
            });
            stream.filters[filter].takers.push(taker);
            if let Some(whole) = wholes[feed.stream.index()].map(|slot| slot as u32) {
                stream.filters[filter].wants_whole |= match taker {
                    Taker::Store { group, .. } => {
                        let is_whole =
                            |expr: &Expr| matches!(expr, Expr::Field(it) if it.slot == whole);
                        stream
                            .spare_whole
                            .take_if(|_| feed.filter.iter().any(|it| it.any(&is_whole)));
                        self.groups[group as usize].reads(feed.stream, whole)
                    }
                    Taker::Branch { .. } => {
                        self.patterns[pattern].needs.columns.contains(&(feed.stream, whole))
                    }
                };
            }
            let columns = &stream.projection.columns;
            let late = |expr: &Expr| {
                matches!(expr, Expr::Field(field)
                    if matches!(columns[field.slot as usize], Column::Derived(_)))
            };
            stream.filters_early &= !feed.filter.iter().any(|condition| condition.any(&late));
        };
        for (number, pattern) in self.patterns.iter().enumerate().filter(|(_, one)| !one.ordered) {
            for (branch, plan) in (0..).zip(&pattern.branches) {
                offer(
                    number,
                    plan.variables[0].feed,
                    Taker::Branch { pattern: number as u32, branch },
                );
            }
        }
        for ((group, plan), members) in (0..).zip(&self.groups).zip(&self.members) {
            for (store, shared) in (0..).zip(&plan.stores) {
                let (member, feed) = shared.users[0];
                offer(members[member as usize], feed as usize, Taker::Store { group, store });
            }
        }
        for (number, whole) in wholes.into_iter().enumerate() {
            let filters = self.streams[number].filters.iter().map(|one| self.conditions(one));
            let index = FilterIndex::new(filters, whole, self.rules.index_filters);
            let stream = &mut self.streams[number];
            stream.filters_early &= !index.needs_whole_event;
            stream.index = index;
        }
    }

    fn chain(&mut self) {
        for (number, pattern) in self.patterns.iter().enumerate() {
            let sinks = pattern.definition.pattern.sinks.iter();
            let mut fed: Vec<StreamId> =
                sinks.flat_map(|(sink, _)| self.streams_behind(sink)).collect();
            fed.sort_unstable();
            fed.dedup();
            let mut upstream = (Vec::from_iter(self.group_of(number)), Vec::new());
            for &input in pattern.inputs.iter().filter(|_| !pattern.ordered) {
                let stream = &self.streams[input.index()];
                upstream.0.extend(&stream.upstream.0);
                upstream.1.extend(&stream.upstream.1);
                upstream.1.extend((!stream.definition.fed_by_patterns).then_some(input));
            }
            for stream in &fed {
                let stream = &mut self.streams[stream.index()];
                stream.writers.push(number);
                extend_distinct(&mut stream.upstream.0, &upstream.0);
                extend_distinct(&mut stream.upstream.1, &upstream.1);
            }
            fed.retain(|stream| self.streams[stream.index()].read);
            self.readers.push(fed);
        }
    }

    /// The streams that a sink feeds: the one that it names, and any other on the same topic.
    fn streams_behind(&self, sink: &Sink) -> Vec<StreamId> {
        let named = match sink {
            Sink::Stream(name) => self.stream_id(name),
            _ => None,
        };
        let topic = match sink {
            Sink::Topic(topic) => Some(topic),
            _ => named.and_then(|id| self.streams[id.index()].definition.topic.as_ref()),
        };
        let Some(topic) = topic else { return Vec::from_iter(named) };
        let on_topic = (0..).zip(&self.streams).filter(|(_, stream)| {
            stream.definition.fed_by_patterns && stream.definition.topic.as_ref() == Some(topic)
        });
        on_topic.map(|(id, _)| StreamId(id)).collect()
    }
}

/// A stream's definition and slots, with nothing yet that reads or writes it.
fn kept(old: &StreamPlan) -> StreamPlan {
    StreamPlan::new(old.definition.clone(), old.projection.clone())
}

fn makes_decimals(expr: &ExprKind) -> bool {
    match expr {
        ExprKind::Literal(value) => value.has_decimals(),
        other => matches!(other, ExprKind::Call(Function::Cast(Type::Decimal(_)), _)),
    }
}

fn extend_distinct<T: Copy + PartialEq>(known: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !known.contains(item) {
            known.push(*item);
        }
    }
}
