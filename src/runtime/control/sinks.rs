//! Makes the topics that an application writes, and makes them again when they are deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use crate::event::{Micros, SECOND, Text};
use crate::runtime::log::{Admin, LogError, Purpose, TopicInfo};
use crate::runtime::pace::Pace;
use crate::runtime::versions::deployment::Deployment;

const INTERVAL: Micros = SECOND;
/// How many are looked for each time, so that thousands of sinks don't flood the broker.
const MOST_A_TIME: usize = 32;

pub struct Sinks {
    dead_letters: Text,
    /// Each with its settings, or with why it can't be written.
    topics: BTreeMap<Text, Result<TopicInfo, String>>,
    /// Those whose settings are to be read again.
    stale: BTreeSet<Text>,
    watched: Pace,
    last_watched: Text,
}

impl Sinks {
    pub fn new(admin: &mut impl Admin, dead_letters: &Text) -> Result<Self, LogError> {
        let topics =
            [(dead_letters.clone(), Ok(admin.ensure(dead_letters, Purpose::Output)?))].into();
        let (stale, watched, last_watched) = Default::default();
        Ok(Self { dead_letters: dead_letters.clone(), topics, stale, watched, last_watched })
    }

    /// Makes the deployment's sinks that are new. With `strictly`, one that can't be made is a
    /// [`LogError::Stop`]; otherwise its matches are dead letters.
    pub fn admit(
        &mut self,
        admin: &mut impl Admin,
        deployment: &Deployment,
        strictly: bool,
    ) -> Result<(), LogError> {
        for topic in deployment.output_topics() {
            match self.topics.contains_key(topic) {
                true => {}
                false if strictly => drop(
                    self.topics.insert(topic.clone(), Ok(admin.ensure(topic, Purpose::Output)?)),
                ),
                false => self.ensure(admin, topic)?,
            }
        }
        Ok(())
    }

    /// Forgets the sinks that the deployment doesn't write, and warns of those that will refuse.
    pub fn adopt(&mut self, deployment: &Deployment) {
        let written: BTreeSet<_> = deployment.output_topics().chain([&self.dead_letters]).collect();
        self.topics.retain(|topic, _| written.contains(topic));
        for (pattern, sinks) in deployment.plan.patterns.iter().zip(&deployment.wiring.sinks) {
            let topics =
                sinks.outlets.iter().filter_map(|it| deployment.wiring.outlets[*it].topic.as_ref());
            for topic in topics {
                let compacted = matches!(self.topics.get(topic), Some(Ok(info)) if info.compacted);
                if compacted && !pattern.definition.pattern.keys_its_records() {
                    tracing::warn!("{}", keyless_warning(pattern.name(), topic));
                }
            }
        }
    }

    fn ensure(&mut self, admin: &mut impl Admin, topic: &Text) -> Result<(), LogError> {
        let found = match admin.ensure(topic, Purpose::Output) {
            Ok(info) => Ok(info),
            Err(LogError::Stop(why)) if *topic != self.dead_letters => Err(why),
            Err(error) => return Err(error),
        };
        match (self.topics.insert(topic.clone(), found.clone()), found) {
            (None | Some(Ok(_)), Err(why)) => {
                tracing::error!("the matches for topic `{topic}` will be dead letters: {why}")
            }
            (Some(Err(_)), Ok(_)) => tracing::info!("topic `{topic}` can be written again"),
            _ => {}
        }
        Ok(())
    }

    /// Looks for some of the sinks, and reads the settings of those that have been `refusing`. Returns
    /// whether anything may have changed.
    pub fn watch(
        &mut self,
        admin: &mut impl Admin,
        refusing: BTreeSet<Text>,
        now: Micros,
    ) -> Result<bool, LogError> {
        self.stale.extend(refusing.into_iter().filter(|topic| self.topics.contains_key(topic)));
        if self.watched.is_due(INTERVAL, now) {
            let later = self
                .topics
                .range::<Text, _>((Bound::Excluded(&self.last_watched), Bound::Unbounded));
            let next = later.chain(&self.topics).take(MOST_A_TIME.min(self.topics.len()));
            let next: Vec<Text> = next.map(|(topic, _)| topic.clone()).collect();
            self.last_watched = next.last().cloned().unwrap_or_default();
            for (found, topic) in admin.describe(&next)?.into_iter().zip(next) {
                let known = self.topics.get(&topic).and_then(|known| known.as_ref().ok());
                if found.is_none() && known.is_some() {
                    tracing::warn!("the sink `{topic}` is gone, and is created again");
                }
                if known.is_none() || found.map(|it| it.partitions) != known.map(|it| it.partitions)
                {
                    self.stale.insert(topic);
                }
            }
        }
        let any = !self.stale.is_empty();
        while let Some(topic) = self.stale.first().cloned() {
            self.ensure(admin, &topic)?;
            self.stale.remove(&topic);
        }
        Ok(any)
    }

    pub fn known(&self) -> impl Iterator<Item = (&Text, &TopicInfo)> {
        self.topics.iter().filter_map(|(topic, info)| Some((topic, info.as_ref().ok()?)))
    }

    pub fn broken(&self) -> Arc<BTreeMap<Text, String>> {
        let broken = self
            .topics
            .iter()
            .filter_map(|(topic, info)| Some((topic.clone(), info.clone().err()?)));
        Arc::new(broken.collect())
    }
}

pub fn keyless_warning(pattern: &str, topic: &str) -> String {
    format!(
        "pattern `{pattern}` has no PARTITION BY, so its matches have no key, and the compacted topic \
         `{topic}` takes none: they will be dead letters. KEYED BY gives them one"
    )
}
