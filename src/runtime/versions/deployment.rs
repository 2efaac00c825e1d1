//! One version of the catalog, built and planned once for all the tasks of an instance.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};

use super::catalog_record::{CatalogRecord, Stopped};
use super::lineup::Lineup;
use super::seating::Seating;
use super::trials::Trials;
use crate::catalog::{Catalog, Sources, Stream};
use crate::event::{Column, StoredFormat, StreamId, Text};
use crate::language::Sink;
use crate::plan::{PatternPlan, Plan};
use crate::runtime::source::key_check::KeyCheck;

pub struct Deployment {
    pub version: u64,
    /// The version that users know it by. See [`CatalogRecord::edition`].
    pub edition: u64,
    /// The newest format that may be written under this version.
    pub format: StoredFormat,
    pub sources: Arc<Sources>,
    /// Holds the stopped patterns too.
    pub catalog: Arc<Catalog>,
    /// Leaves the stopped patterns out.
    pub plan: Arc<Plan>,
    pub stopped: BTreeMap<Text, Stopped>,
    pub seating: Seating,
    pub wiring: Wiring,
    pub lineup: Lineup,
    pub trials: Trials,
}

/// What tasks need to know of a plan, resolved once.
#[derive(Default)]
pub struct Wiring {
    /// The streams that patterns read.
    pub read: Vec<StreamId>,
    /// Those of them that come from topics, by topic.
    pub topics: BTreeMap<Text, Vec<StreamId>>,
    /// By stream, the *component* that it is in: streams whose clocks wait for one another.
    pub component: Vec<usize>,
    pub components: usize,
    /// From each stream to those that patterns derive from it, upstream first.
    pub feeds: Vec<(StreamId, StreamId)>,
    /// By stream, where a group runs in place on it.
    pub key_checks: Vec<Option<KeyCheck>>,
    pub groups: Vec<GroupWiring>,
    /// By name and incarnation, the patterns that see events after another incarnation's start.
    pub inherited_starts: AHashMap<(Text, u64), u64>,
    /// The incarnations at which the running patterns start, distinct and in order.
    pub incarnations: Vec<u64>,
    /// The streams that are written to topics.
    pub outlets: Vec<Arc<Stream>>,
    /// By pattern.
    pub sinks: Vec<Sinks>,
}

pub struct GroupWiring {
    pub in_place: bool,
    pub newest_incarnation: u64,
}

#[derive(Default)]
pub struct Sinks {
    /// Indexes of [`Wiring::outlets`].
    pub outlets: Vec<usize>,
    pub print: bool,
}

impl Deployment {
    pub fn new(
        version: u64,
        catalog_record: &CatalogRecord,
        catalog: Arc<Catalog>,
        plan: Plan,
    ) -> Self {
        let stopped = catalog_record.patterns.iter();
        let stopped =
            stopped.filter_map(|(name, entry)| Some((name.clone(), entry.stopped.clone()?)));
        let mut wiring = Wiring::default();
        wiring.wire_inputs(&plan);
        wiring.wire_groups(catalog_record, &plan);
        wiring.wire_sinks(&catalog, &plan);
        let sources = catalog_record.sources.clone();
        Self {
            version,
            trials: Trials::new(&sources, &catalog, None),
            edition: catalog_record.edition(version),
            format: catalog_record.format,
            sources,
            catalog,
            lineup: Lineup::new(catalog_record, &plan),
            plan: plan.into(),
            stopped: stopped.collect(),
            seating: catalog_record.seating.clone(),
            wiring,
        }
    }

    /// With the instance's own `sources`, and with what `earlier` has learnt of the same files.
    pub fn following(self, earlier: Option<&Self>, sources: Arc<Sources>) -> Self {
        let trials = Trials::new(&sources, &self.catalog, earlier.map(|it| &it.trials));
        Self { sources, trials, ..self }
    }

    pub fn stream(&self, id: StreamId) -> &Arc<Stream> {
        &self.plan.streams[id.index()].definition
    }

    pub fn output_topics(&self) -> impl Iterator<Item = &Text> {
        self.wiring.outlets.iter().filter_map(|outlet| outlet.topic.as_ref())
    }
}

/// By stream, the component that it is in.
pub fn components(plan: &Plan) -> Vec<usize> {
    let mut wiring = Wiring::default();
    wiring.wire_inputs(plan);
    wiring.component
}

impl Wiring {
    /// The incarnation after whose start the pattern sees events. 0 if it sees all.
    pub fn start_of(&self, pattern: &PatternPlan) -> u64 {
        let version = || (pattern.name().clone(), pattern.incarnation);
        let inherited =
            (!self.inherited_starts.is_empty()).then(|| self.inherited_starts.get(&version()));
        inherited.flatten().copied().unwrap_or(pattern.incarnation)
    }

    fn wire_inputs(&mut self, plan: &Plan) {
        let mut sets = DisjointSets((0..plan.streams.len()).collect());
        for (index, stream) in plan.streams.iter().enumerate().filter(|(_, stream)| stream.read) {
            let id = StreamId(index as u32);
            self.read.push(id);
            if let Some(topic) = stream.input_topic() {
                // Streams of one topic pause together.
                let siblings = self.topics.entry(topic.clone()).or_default();
                siblings.push(id);
                sets.join(siblings[0], id);
            }
        }
        for group in &plan.groups {
            group.inputs.windows(2).for_each(|pair| sets.join(pair[0], pair[1]));
        }
        let mut known = AHashSet::new();
        // The versions of a pattern switch at one time.
        for pair in plan.patterns.windows(2).filter(|pair| pair[0].name() == pair[1].name()) {
            let mut inputs = pair.iter().flat_map(|version| &version.inputs);
            let Some(first) = inputs.next() else { continue };
            inputs.for_each(|input| sets.join(*first, *input));
        }
        for pattern in &plan.patterns {
            for (sink, _) in &pattern.definition.pattern.sinks {
                let Sink::Stream(name) = sink else { continue };
                let read = |id: &StreamId| plan.streams[id.index()].read;
                let Some(derived) = plan.stream_id(name).filter(read) else { continue };
                for input in &pattern.inputs {
                    if known.insert((*input, derived)) {
                        self.feeds.push((*input, derived));
                        sets.join(*input, derived);
                    }
                }
            }
        }
        let mut numbers = AHashMap::new();
        for index in 0..plan.streams.len() {
            // Unread streams share the first number, and nothing looks it up.
            let next = numbers.len();
            let read = plan.streams[index].read;
            self.component.push(match read {
                true => *numbers.entry(sets.root(index)).or_insert(next),
                false => 0,
            });
        }
        self.components = numbers.len();
    }

    fn wire_groups(&mut self, catalog_record: &CatalogRecord, plan: &Plan) {
        self.key_checks = vec![None; plan.streams.len()];
        for (id, group) in plan.groups.iter().enumerate() {
            let members = plan.members(id).iter().map(|member| &plan.patterns[*member]);
            let partitions = members.clone().next().and_then(|first| {
                catalog_record.patterns.get(first.name())?.version(first.incarnation)?.in_place
            });
            let newest_incarnation = members.map(|member| member.incarnation).max().unwrap_or(0);
            self.groups.push(GroupWiring { in_place: partitions.is_some(), newest_incarnation });
            let Some(partitions) = partitions else { continue };
            for input in &group.inputs {
                let stream = &plan.streams[input.index()];
                let key = stream.definition.key.clone().map(Column::Field);
                let slot = key.and_then(|key| stream.projection.slot(&key));
                self.key_checks[input.index()] = slot.map(|slot| KeyCheck { slot, partitions });
            }
        }
        for (name, entry) in &catalog_record.patterns {
            let starts =
                entry.versions().filter_map(|it| Some((it.incarnation, it.footing.start?)));
            self.inherited_starts.extend(starts.map(|(own, start)| ((name.clone(), own), start)));
        }
        self.incarnations = plan.patterns.iter().map(|pattern| self.start_of(pattern)).collect();
        self.incarnations.sort_unstable();
        self.incarnations.dedup();
    }

    fn wire_sinks(&mut self, catalog: &Catalog, plan: &Plan) {
        let mut known = AHashMap::new();
        for pattern in &plan.patterns {
            let mut sinks = Sinks::default();
            for (sink, _) in &pattern.definition.pattern.sinks {
                let (name, declared) = match sink {
                    Sink::Stream(name) => (name, catalog.streams.get(name)),
                    Sink::Topic(name) => (name, None),
                    Sink::Print | Sink::Null => {
                        sinks.print |= matches!(sink, Sink::Print);
                        continue;
                    }
                };
                if declared.is_some_and(|stream| stream.topic.is_none()) {
                    continue;
                }
                sinks.outlets.push(*known.entry((name, declared.is_some())).or_insert_with(|| {
                    let plain = || Arc::new(Stream::undeclared(name));
                    self.outlets.push(declared.cloned().unwrap_or_else(plain));
                    self.outlets.len() - 1
                }));
            }
            self.sinks.push(sinks);
        }
    }
}

/// Each element's parent. A root is its own.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    fn root(&mut self, mut element: usize) -> usize {
        while self.0[element] != element {
            self.0[element] = self.0[self.0[element]];
            element = self.0[element];
        }
        element
    }

    fn join(&mut self, a: StreamId, b: StreamId) {
        let (a, b) = (self.root(a.index()), self.root(b.index()));
        self.0[b] = a;
    }
}
