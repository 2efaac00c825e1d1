//! The controller: all that an instance does once, and not for each task.
//!
//! It follows and writes the catalog topic, loads tables, watches topics and memory, purges the
//! shuffle and keeps the status topic. It may wait for the broker, so it has a thread to itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::amend::Amendment;
use super::catalog_sync::CatalogSync;
use super::memory_guard::MemoryGuard;
use super::peers::Peers;
use super::tables::ReadTable;
use super::tables::TableLoader;
use super::topics::Topics;
use super::warm_up_watch::WarmUpWatch;
use crate::event::{MILLISECOND, Micros, SECOND};
use crate::runtime::log::{Admin, LogError};
use crate::runtime::pace::{Pace, Throttle};
use crate::runtime::service::Service;
use crate::runtime::shared::{FalseKey, SharedState};
use crate::runtime::step::{Fault, Next};
use crate::runtime::versions::catalog_record::{Cause, Stopped};
use crate::runtime::versions::deployment::Deployment;

const PURGE_INTERVAL: Micros = 10 * SECOND;

pub struct Controller<A> {
    service: Service,
    admin: A,
    catalog_sync: CatalogSync,
    topics: Topics,
    tables: TableLoader,
    peers: Peers,
    warm_ups: WarmUpWatch,
    /// The version whose topics and tables were last prepared.
    prepared: u64,
    /// Each duty rests for a while after it fails.
    failed: [Pace; DUTIES],
    memory_checked: Pace,
    memory_guard: MemoryGuard,
    purged: Pace,
    purged_to: BTreeMap<u32, i64>,
    throttle: Throttle,
}

const DUTIES: usize = 6;

/// Returns whether there was anything to do.
type Duty<A> = fn(&mut Controller<A>, Micros) -> Result<bool, LogError>;

impl<A: Admin> Controller<A> {
    /// Creates or checks the internal topics and the dead-letter topic.
    pub fn new(service: Service, mut admin: A, read_table: ReadTable) -> Result<Self, LogError> {
        let shared = &service.0;
        Ok(Self {
            topics: Topics::new(&mut admin, shared)?,
            catalog_sync: CatalogSync::new(shared.clone()),
            tables: TableLoader::new(shared.clone(), read_table),
            peers: Peers::new(shared),
            warm_ups: WarmUpWatch::default(),
            service,
            admin,
            prepared: 0,
            failed: Default::default(),
            memory_checked: Pace::default(),
            memory_guard: MemoryGuard::default(),
            purged: Pace::default(),
            purged_to: BTreeMap::new(),
            throttle: Throttle::default(),
        })
    }

    pub fn step(&mut self, now: Micros) -> Result<Next, Fault> {
        if self.shared().is_stopping() {
            if self.shared().workers().all(|worker| worker.done) {
                self.peers.leave(&mut self.admin, &self.service.0, now);
                return Ok(Next::Done);
            }
            self.admin.wait(10 * MILLISECOND);
            return Ok(Next::Step);
        }
        let duties: [Duty<A>; DUTIES] = [
            Self::sync_peers,
            Self::sync_catalog,
            Self::deploy,
            Self::watch,
            Self::watch_sinks,
            Self::purge,
        ];
        let mut busy = false;
        for (index, duty) in duties.into_iter().enumerate() {
            if !self.failed[index].has_passed(SECOND, now) {
                continue;
            }
            match duty(self, now) {
                Ok(worked) => busy |= worked,
                Err(LogError::Retry(why) | LogError::OutOfRange(why)) => {
                    self.failed[index].mark(now);
                    self.throttle.warn("trying again", "", now, &why);
                }
                Err(LogError::Stop(why)) => return Err(Fault(why)),
            }
        }
        let running = self.service.deployment().map_or(0, |deployment| deployment.version);
        let awaited = (self.prepared > running).then(|| self.tables.awaited(&self.topics));
        let mut control = self.service.0.control();
        control.instance.change_waits_for = awaited.flatten();
        control.instance.files = self.catalog_sync.files.hash();
        control.instance.reload_error =
            self.catalog_sync.files.error.clone().or(self.tables.error());
        control.instance.missing_topics = self.topics.missing();
        drop(control);
        if !busy {
            self.admin.wait(50 * MILLISECOND);
        }
        Ok(Next::Step)
    }

    fn shared(&self) -> &SharedState {
        &self.service.0
    }

    fn sync_peers(&mut self, now: Micros) -> Result<bool, LogError> {
        self.peers.step(&mut self.admin, &self.service, now)
    }

    fn sync_catalog(&mut self, now: Micros) -> Result<bool, LogError> {
        let Self { catalog_sync, admin, topics, tables, peers, .. } = self;
        catalog_sync.step(admin, (topics, tables, peers), now)
    }

    /// Hands the newest version to the workers, once its topics exist and its tables are loaded.
    fn deploy(&mut self, now: Micros) -> Result<bool, LogError> {
        let running = self.service.deployment();
        let newest = self.catalog_sync.newest().cloned();
        if let Some(deployment) = newest.as_ref().filter(|newest| newest.version > self.prepared) {
            self.topics.prepare(&mut self.admin, deployment, now)?;
            self.tables.want(&deployment.catalog, now);
            self.prepared = deployment.version;
        }
        let busy = self.tables.step(&mut self.admin, &self.topics, now)?;
        if let Some(error) = self.tables.error().filter(|_| running.is_none()) {
            return Err(LogError::Stop(error));
        }
        let running = running.map_or(0, |deployment| deployment.version);
        if let Some(deployment) =
            newest.filter(|new| new.version > running && self.tables.are_loaded())
        {
            let (version, patterns) = (deployment.edition, deployment.plan.patterns.len());
            tracing::info!(version, patterns, format = deployment.format.0, "running the catalog");
            self.announce_stops(&deployment);
            self.topics.sinks.adopt(&deployment);
            self.publish_topics();
            self.shared().control().deployment = Some(deployment);
        }
        self.catalog_sync
            .reply(self.service.deployment().map_or(0, |deployment| deployment.version), now);
        Ok(busy)
    }

    fn publish_topics(&self) {
        let (known, broken) = (self.topics.known(), self.topics.sinks.broken());
        let mut control = self.shared().control();
        control.instance.broken_sinks = BTreeMap::clone(&broken);
        (control.known_topics, control.broken_sinks) = (known, broken);
    }

    fn watch_sinks(&mut self, now: Micros) -> Result<bool, LogError> {
        let refusing = std::mem::take(&mut self.shared().findings().refusing_sinks);
        let watched = self.topics.sinks.watch(&mut self.admin, refusing, now);
        if watched != Ok(false) {
            self.publish_topics();
        }
        watched.map(|_| false)
    }

    fn announce_stops(&self, new: &Deployment) {
        let old = self.service.deployment();
        for (pattern, stopped) in &new.stopped {
            let (pattern, reason) = (pattern.as_str(), &stopped.reason);
            match stopped.cause {
                _ if old.as_ref().is_some_and(|old| old.stopped.get(pattern) == Some(stopped)) => {}
                Cause::Request => tracing::info!(pattern, "stopped: {reason}"),
                Cause::Upstream => tracing::warn!(pattern, "stopped: {reason}"),
                Cause::Memory | Cause::FalseKey => tracing::error!(pattern, "stopped: {reason}"),
            }
        }
    }

    /// Watches the topics, the declared keys, the warm-ups and the memory budget.
    fn watch(&mut self, now: Micros) -> Result<bool, LogError> {
        let false_key = self.shared().findings().false_key.take();
        let refreshed = self.topics.refresh(&mut self.admin, false_key.is_some(), now);
        if matches!(refreshed, Err(LogError::Retry(_))) {
            self.shared().control().unanswered_since.get_or_insert(now);
        }
        if refreshed? {
            self.publish_topics();
        }
        let Some(deployment) = self.service.deployment() else { return Ok(false) };
        self.warm_ups.log(&self.service.0, &deployment, now);
        // A version that waits for a table doesn't keep the guard from amending it.
        let newest = self.catalog_sync.newest().map_or(deployment.version, |it| it.version);
        if self.memory_checked.is_due(SECOND / 4, now)
            && self.catalog_sync.is_free_at(newest)
            && let Some(stop) = self.memory_guard.check(&self.service.0, deployment.version, now)
            && self.catalog_sync.newest().is_none_or(|newest| !has_stopped(newest, &stop))
        {
            self.catalog_sync.amendment(stop, newest);
            return Ok(true);
        }
        if !self.catalog_sync.is_free_at(deployment.version) {
            return Ok(false);
        }
        let amendment = if self.topics.have_outgrown(&deployment) {
            Some(Amendment::Regroup)
        } else if let Some(false_key) = false_key.filter(|it| it.version == deployment.version) {
            stop_for_false_key(&false_key, &deployment)
        } else {
            self.warm_ups.settled(&self.service.0, deployment.version, now).map(Amendment::Settle)
        };
        Ok(amendment
            .map(|amendment| self.catalog_sync.amendment(amendment, deployment.version))
            .is_some())
    }

    fn purge(&mut self, now: Micros) -> Result<bool, LogError> {
        if !self.purged.is_due(PURGE_INTERVAL, now) {
            return Ok(false);
        }
        let shared: Arc<SharedState> = self.service.0.clone();
        let mut committed = std::mem::take(&mut shared.findings().purgeable);
        committed.retain(|task, offset| self.purged_to.get(task).unwrap_or(&0) < offset);
        let below: Vec<_> =
            committed.iter().map(|(task, offset)| (*task as i32, *offset)).collect();
        if below.is_empty() {
            return Ok(false);
        }
        match self.admin.purge(&shared.topics.shuffle, &below) {
            Ok(()) => self.purged_to.extend(committed),
            // Matching is unharmed, so even a missing ACL only warns.
            Err(why) => {
                let why = format!("{why}; {} grows until it can be", shared.topics.shuffle);
                self.throttle.warn("cannot purge", "", now, &why);
            }
        }
        Ok(false)
    }
}

fn has_stopped(deployment: &Deployment, stop: &Amendment) -> bool {
    matches!(stop, Amendment::Stop(names, _) if names.iter().all(|it| deployment.plan.pattern_id(it).is_none()))
}

fn stop_for_false_key(found: &FalseKey, deployment: &Deployment) -> Option<Amendment> {
    let plan = &deployment.plan;
    let stream = plan.stream_id(&found.stream)?;
    let groups = (0..plan.groups.len()).filter(|id| {
        deployment.wiring.groups[*id].in_place && plan.groups[*id].inputs.contains(&stream)
    });
    let members = groups.flat_map(|group| plan.members(group));
    let names = members.map(|id| plan.patterns[*id].definition.pattern.name.clone()).collect();
    let reason = format!(
        "stream `{}` declares `key: {}`, but its topic is not partitioned by that field: {}. Remove \
         `key` from the stream, and its events are shuffled instead",
        found.stream,
        deployment.stream(stream).key.as_ref()?.join("."),
        found.evidence
    );
    Some(Amendment::Stop(names, Stopped { cause: Cause::FalseKey, reason }))
}
