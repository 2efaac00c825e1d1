//! Makes an application's internal topics, and watches those that it reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashSet;

use super::sinks::Sinks;
use crate::catalog::{Catalog, TableSource};
use crate::event::{Micros, SECOND, Text};
use crate::runtime::config::InternalTopics;
use crate::runtime::log::{Admin, LogError, Purpose, TopicInfo};
use crate::runtime::pace::Pace;
use crate::runtime::shared::SharedState;
use crate::runtime::versions::deployment::Deployment;

/// Events in a new partition may be late by as much as it takes to find it.
const REFRESH_INTERVAL: Micros = SECOND;
const REMINDER_INTERVAL: Micros = 60 * SECOND;

pub struct Topics {
    internal: [Text; 4],
    pub catalog_is_compacted: bool,
    pub sinks: Sinks,
    /// Those of streams and of tables. None for one that is missing.
    inputs: BTreeMap<Text, Option<TopicInfo>>,
    refreshed: Pace,
    reminded: Pace,
}

impl Topics {
    pub fn new(admin: &mut impl Admin, shared: &SharedState) -> Result<Self, LogError> {
        let (tasks, dead_letters) = (shared.config.tasks, &shared.config.dead_letter_topic);
        refuse_half_rescaled(admin, &shared.topics)?;
        let internal = shared.topics.with_purposes(tasks);
        let mut catalog_is_compacted = false;
        for (topic, purpose) in internal {
            let TopicInfo { partitions: found, compacted, .. } = admin.ensure(topic, purpose)?;
            catalog_is_compacted |= compacted && purpose == Purpose::Catalog;
            let why = match purpose {
                Purpose::Shuffle { .. } | Purpose::Changelog { .. } if found != tasks => format!(
                    "`tasks` is {tasks}, but {topic} has {found} partitions. Set it to \
                     {found}, or stop every instance and run `sequela rescale`"
                ),
                Purpose::Catalog | Purpose::Status if found != 1 => {
                    format!("{topic} has {found} partitions, and must have one")
                }
                _ => continue,
            };
            return Err(LogError::Stop(why));
        }
        let internal = internal.map(|(topic, _)| topic.clone());
        let (inputs, refreshed, reminded) = Default::default();
        let sinks = Sinks::new(admin, dead_letters)?;
        let topics = Self { internal, catalog_is_compacted, sinks, inputs, refreshed, reminded };
        topics.refuse_internal(dead_letters)?;
        Ok(topics)
    }

    fn refuse_internal(&self, topic: &Text) -> Result<(), LogError> {
        match self.internal.contains(topic) {
            true => Err(LogError::Stop(format!("{topic} is one of the application's own topics"))),
            false => Ok(()),
        }
    }

    /// Makes the deployment's sinks. [`LogError::Stop`] if it can't run, or with `strictly`, if a new
    /// sink can't be made.
    pub fn admit(
        &mut self,
        admin: &mut impl Admin,
        deployment: &Deployment,
        strictly: bool,
    ) -> Result<(), LogError> {
        inputs_of(deployment)
            .chain(deployment.output_topics())
            .try_for_each(|topic| self.refuse_internal(topic))?;
        self.sinks.admit(admin, deployment, strictly)
    }

    /// Also finds its inputs, and watches them from now on.
    pub fn prepare(
        &mut self,
        admin: &mut impl Admin,
        deployment: &Deployment,
        now: Micros,
    ) -> Result<(), LogError> {
        self.admit(admin, deployment, false)?;
        self.inputs = describe(admin, inputs_of(deployment).cloned().collect())?;
        self.reminded = Pace::default();
        self.remind(now);
        Ok(())
    }

    /// Returns whether anything changed.
    pub fn refresh(
        &mut self,
        admin: &mut impl Admin,
        at_once: bool,
        now: Micros,
    ) -> Result<bool, LogError> {
        if self.inputs.is_empty() || !(self.refreshed.is_due(REFRESH_INTERVAL, now) || at_once) {
            return Ok(false);
        }
        let found = describe(admin, self.inputs.keys().cloned().collect())?;
        for ((topic, new), old) in found.iter().zip(self.inputs.values()) {
            match new {
                Some(TopicInfo { partitions, .. }) if new != old => {
                    tracing::info!(topic = topic.as_str(), partitions, "found an input topic");
                }
                None if new != old => self.reminded = Pace::default(),
                _ => {}
            }
        }
        let changed = std::mem::replace(&mut self.inputs, found) != self.inputs;
        self.remind(now);
        Ok(changed)
    }

    fn remind(&mut self, now: Micros) {
        let missing = self.missing();
        if !missing.is_empty() && self.reminded.is_due(REMINDER_INTERVAL, now) {
            tracing::warn!("waiting for input topics that don't exist: {}", missing.join(", "));
        }
    }

    pub fn missing(&self) -> Vec<Text> {
        self.inputs
            .iter()
            .filter(|(_, info)| info.is_none())
            .map(|(topic, _)| topic.clone())
            .collect()
    }

    pub fn partitions(&self, topic: &str) -> Option<u32> {
        Some(self.inputs.get(topic)?.as_ref()?.partitions)
    }

    /// The topics of a new catalog's streams whose partition counts aren't known, or must be exact.
    pub fn to_ask_about(&self, catalog: &Catalog) -> Vec<Text> {
        let variables = catalog.patterns.iter().flat_map(|it| &it.pattern.variables);
        let read = AHashSet::from_iter(variables.map(|variable| &variable.stream));
        let streams = catalog.streams.values().filter(|stream| !stream.fed_by_patterns);
        let wanted = streams.filter_map(|stream| {
            let is_new =
                |topic: &Text| read.contains(&stream.name) && self.partitions(topic).is_none();
            stream.topic.clone().filter(|topic| stream.key.is_some() || is_new(topic))
        });
        wanted.collect()
    }

    pub fn known(&self) -> Arc<BTreeMap<Text, TopicInfo>> {
        let inputs = self.inputs.iter().filter_map(|(topic, info)| Some((topic.clone(), (*info)?)));
        let mut known: BTreeMap<_, _> =
            self.sinks.known().map(|(topic, info)| (topic.clone(), *info)).collect();
        for (topic, info) in inputs {
            known.entry(topic).or_insert(info).partitions = info.partitions;
        }
        Arc::new(known)
    }

    /// Whether a topic that is matched in place has gained partitions, which moves its keys.
    pub fn have_outgrown(&self, deployment: &Deployment) -> bool {
        deployment.wiring.topics.iter().any(|(topic, streams)| {
            let mut key_checks =
                streams.iter().filter_map(|id| deployment.wiring.key_checks[id.index()]);
            key_checks.any(|key_check| self.partitions(topic) > Some(key_check.partitions))
        })
    }
}

/// Making the missing shuffle would pass an empty or half-copied changelog off as the state.
fn refuse_half_rescaled(admin: &mut impl Admin, topics: &InternalTopics) -> Result<(), LogError> {
    let mut find = |topic: &Text| admin.describe(std::slice::from_ref(topic));
    if find(&topics.shuffle)? == [None]
        && let [Some(TopicInfo { partitions, .. })] = find(&topics.staging)?[..]
    {
        return Err(LogError::Stop(format!(
            "a rescale is under way, or was interrupted, and the state is safe in {}. To finish it, \
             run `sequela rescale --tasks {partitions} --execute`",
            topics.staging
        )));
    }
    Ok(())
}

fn inputs_of(deployment: &Deployment) -> impl Iterator<Item = &Text> {
    let tables = deployment.catalog.tables.values().filter_map(|table| match &table.source {
        TableSource::Topic(topic, _) => Some(topic),
        _ => None,
    });
    deployment.wiring.topics.keys().chain(tables)
}

pub fn describe(
    admin: &mut impl Admin,
    topics: Vec<Text>,
) -> Result<BTreeMap<Text, Option<TopicInfo>>, LogError> {
    let found = if topics.is_empty() { Vec::new() } else { admin.describe(&topics)? };
    Ok(topics.into_iter().zip(found).collect())
}
