//! Follows the catalog topic, builds its current catalog record, and proposes one change at a time.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::amend::{self, Amendment};
use super::builder::Builder;
use super::files::Files;
use super::follower::Follower;
use super::format_gate::{FormatGate, common_format};
use super::handovers::Transition;
use super::peers::Peers;
use super::placing::Inputs;
use super::request::draft_request;
use super::sampling::sample;
use super::tables::TableLoader;
use super::topics::{self, Topics};
use super::trim::Trimmer;
use crate::catalog::{Catalog, Problems, Sources};
use crate::event::{Micros, SECOND, StoredFormat};
use crate::plan::Plan;
use crate::runtime::log::{Admin, Fetched, LogError};
use crate::runtime::records::Records;
use crate::runtime::requests::{Refusal, Reply, Request};
use crate::runtime::shared::SharedState;
use crate::runtime::versions::catalog_log::CatalogLog;
use crate::runtime::versions::catalog_record::{CatalogRecord, FileSet};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::seating::Seating;

/// How long the reply to a change that counted waits for its tables to load.
const REPLY_PATIENCE: Micros = 3 * SECOND;

pub struct CatalogSync {
    shared: Arc<SharedState>,
    pub files: Files,
    follower: Follower,
    catalog_log: CatalogLog,
    /// The version of `catalog record`, which catches up with the catalog log's before anything is decided.
    version: u64,
    catalog_record: CatalogRecord,
    /// Whether its entries are as format 2 stores them, without their hashes.
    lacks_hashes: bool,
    builder: Builder,
    /// The last version built. Later ones are planned from it.
    built: Option<Arc<Deployment>>,
    request: Option<Request>,
    /// The controller's own order, and the version that it was meant for.
    amendment: Option<(Amendment, u64)>,
    proposal: Option<Proposal>,
    proposals: u64,
    gate: FormatGate,
    trimmer: Trimmer,
    /// Changes that counted: the version, when, and who waits to hear.
    replies: Vec<(u64, Micros, Reply)>,
}

/// A catalog record that is written, or being written, and not yet read back.
struct Proposal {
    id: u64,
    /// None once they are acknowledged.
    records: Option<Records>,
    deployment: Deployment,
    catalog_record: CatalogRecord,
    purpose: Purpose,
}

#[derive(Clone, Copy)]
enum Purpose {
    Files,
    Request,
    Amendment,
}

enum Failure {
    Refused(Refusal),
    Log(LogError),
}

impl From<LogError> for Failure {
    fn from(error: LogError) -> Self {
        match error {
            LogError::Stop(why) => Self::Refused(Refusal::Conflict(why)),
            passing => Self::Log(passing),
        }
    }
}

impl CatalogSync {
    pub fn new(shared: Arc<SharedState>) -> Self {
        Self {
            follower: Follower::new(&shared.topics.catalog, 0, None),
            shared,
            files: Files::default(),
            catalog_log: CatalogLog::default(),
            version: 0,
            catalog_record: CatalogRecord::default(),
            lacks_hashes: false,
            builder: Builder::default(),
            built: None,
            request: None,
            amendment: None,
            proposal: None,
            proposals: 0,
            gate: FormatGate::default(),
            trimmer: Trimmer::default(),
            replies: Vec::new(),
        }
    }

    /// The newest version built. None until the instance's own files have been dealt with, so that
    /// a restart with new files never runs the old ones for a moment.
    pub fn newest(&self) -> Option<&Arc<Deployment>> {
        self.built.as_ref().filter(|_| self.files.started)
    }

    /// Whether `version` is current, and no change of this instance's is under way.
    pub fn is_free_at(&self, version: u64) -> bool {
        self.catalog_log.version == version && self.proposal.is_none() && self.amendment.is_none()
    }

    pub fn amendment(&mut self, amendment: Amendment, version: u64) {
        self.amendment = Some((amendment, version));
    }

    /// Tells those who wait that their changes counted.
    pub fn reply(&mut self, running: u64, now: Micros) {
        self.replies.retain(|(version, since, reply)| {
            let due = *version <= running || now - since > REPLY_PATIENCE;
            if due {
                reply.send(Ok(*version)).ok();
            }
            !due
        });
    }

    pub fn step(
        &mut self,
        admin: &mut impl Admin,
        (topics, tables, peers): (&mut Topics, &mut TableLoader, &Peers),
        now: Micros,
    ) -> Result<bool, LogError> {
        self.collect();
        let busy = self.follow(admin, now)?;
        let newest = self.shared.config.newest_format;
        self.catalog_log.check_format(newest).map_err(|why| self.damaged(why))?;
        if let Some(proposal) = &mut self.proposal {
            // Writing it twice is harmless, so a write with an unknown result is just repeated.
            proposal.records.as_ref().map_or(Ok(()), |records| admin.append(records))?;
            proposal.records = None;
            return Ok(busy);
        }
        if !self.follower.has_caught_up() {
            return Ok(busy);
        }
        if self.version < self.catalog_log.version {
            self.catalog_record =
                self.catalog_log.catalog_record().map_err(|error| self.damaged(error))?;
            self.version = self.catalog_log.version;
            self.lacks_hashes = self.catalog_record.format > StoredFormat::V1;
        }
        let topic = (&self.shared.topics.catalog, topics.catalog_is_compacted);
        self.trimmer.step(admin, topic, &mut self.catalog_log, now);
        let times = (self.shared.started_at, now);
        self.files.reconsider(&self.catalog_record.files, self.version, now);
        let (purpose, draft) =
            match self.files.publishable(&self.catalog_record.files, peers, times) {
                Some((files, set)) => {
                    let patterns = self.catalog_record.sources.patterns.clone();
                    let sources = Arc::new(Sources { patterns, ..(*files).clone() });
                    (Purpose::Files, Ok((sources, set, Amendment::Regroup)))
                }
                None if !self.files.started => return Ok(busy),
                None => {
                    self.build()?;
                    self.consider_upgrade(admin, peers, now);
                    match self.next_draft() {
                        Some(draft) => draft,
                        None => return Ok(busy),
                    }
                }
            };
        let proposed = draft.map_err(Failure::Refused);
        match proposed
            .and_then(|draft| self.propose(purpose, draft, admin, (topics, tables, peers), now))
        {
            Ok(()) => {}
            Err(Failure::Log(error)) => return Err(error),
            Err(Failure::Refused(refusal)) => self.refuse(purpose, refusal, now),
        }
        Ok(true)
    }

    /// Takes the files and the next request that wait.
    fn collect(&mut self) {
        let mut waiting = self.shared.requests();
        let offer = waiting.offer.take();
        let request = if self.request.is_none() { waiting.pop() } else { None };
        drop(waiting);
        if offer.is_some() || request.is_some() {
            // It is judged against all that was written before it was made.
            self.follower.forget_end();
        }
        self.request = self.request.take().or(request);
        if let Some(offer) = offer {
            self.files.offer(offer);
        }
    }

    fn damaged(&self, error: impl std::fmt::Display) -> LogError {
        LogError::Stop(format!("{}: {error}", self.shared.topics.catalog))
    }

    fn follow(&mut self, admin: &mut impl Admin, now: Micros) -> Result<bool, LogError> {
        let (mut counted, topic) = (false, &self.shared.topics.catalog);
        let read = self.follower.step(admin, |record| {
            let key = record.key().unwrap_or_default();
            match self.catalog_log.apply(record.offset(), key, record.value()) {
                Ok(id) => counted |= id.is_some() && id == self.proposal.as_ref().map(|own| own.id),
                Err(error) => {
                    return ControlFlow::Break(LogError::Stop(format!("{topic}: {error}")));
                }
            }
            ControlFlow::Continue(())
        });
        // If another counted first, what this one was for is still waiting, and is tried anew.
        let decided =
            self.proposal.take_if(|own| own.deployment.version <= self.catalog_log.version);
        if let Some(Proposal { deployment, catalog_record, purpose, .. }) =
            decided.filter(|_| counted)
        {
            self.succeed(purpose, deployment.version, &catalog_record.files, now);
            self.builder.keep(&deployment.sources, &deployment.catalog);
            self.lacks_hashes = false;
            (self.version, self.catalog_record, self.built) =
                (deployment.version, catalog_record, Some(deployment.into()));
        }
        read
    }

    fn succeed(&mut self, purpose: Purpose, version: u64, files: &FileSet, now: Micros) {
        match purpose {
            Purpose::Files => self.files.settle(files.hash),
            Purpose::Request => {
                self.replies.extend(self.request.take().map(|it| (version, now, it.reply)))
            }
            Purpose::Amendment => self.amendment = None,
        }
    }

    fn refuse(&mut self, purpose: Purpose, refusal: Refusal, now: Micros) {
        match purpose {
            Purpose::Files => {
                self.files.set_aside(&refusal, &self.catalog_record.files, self.version, now)
            }
            Purpose::Request => drop(self.request.take().map(|it| it.reply.send(Err(refusal)))),
            Purpose::Amendment => {
                tracing::error!("cannot change the catalog: {refusal}");
                self.amendment = None;
            }
        }
    }

    /// `sources`, with this instance's paths if it has the same files. Those paths aren't published.
    fn with_own_paths(&self, sources: &Arc<Sources>, files: &FileSet) -> Arc<Sources> {
        let same_paths = |own: &Sources| {
            own.files.iter().map(|it| &it.name).eq(sources.files.iter().map(|it| &it.name))
        };
        match self.files.own_copy(files) {
            Some(own) if !same_paths(own) => {
                Arc::new(Sources { patterns: sources.patterns.clone(), ..own.clone() })
            }
            _ => sources.clone(),
        }
    }

    /// The current version's sources and catalog. Its entries are complete once this has succeeded.
    fn current(&mut self) -> (Arc<Sources>, Result<Arc<Catalog>, Problems>) {
        let sources = self.with_own_paths(&self.catalog_record.sources, &self.catalog_record.files);
        let catalog = self.builder.stored(&sources);
        if let Ok(catalog) = &catalog
            && std::mem::take(&mut self.lacks_hashes)
        {
            amend::fill_hashes(&mut self.catalog_record.patterns, catalog);
        }
        (sources, catalog)
    }

    fn last_plan(&self) -> Arc<Plan> {
        self.built.as_ref().map(|built| built.plan.clone()).unwrap_or_default()
    }

    fn build(&mut self) -> Result<(), LogError> {
        let version = self.version;
        if version == 0 {
            let why = self.files.error.as_deref().unwrap_or_default();
            return Err(LogError::Stop(format!("there are no patterns to run: {why}")));
        }
        if self.built.as_ref().is_none_or(|built| built.version < version) {
            let (sources, catalog) = self.current();
            let catalog = catalog.map_err(|problems| {
                self.damaged(format!(
                    "this release of sequela can't run version {version}:\n{problems}"
                ))
            })?;
            let CatalogRecord { format, patterns, .. } = &self.catalog_record;
            let plan = amend::plan(&self.last_plan(), *format, &catalog, patterns);
            let deployment = Deployment::new(version, &self.catalog_record, catalog, plan);
            self.built = Some(deployment.following(self.built.as_deref(), sources).into());
        }
        Ok(())
    }

    fn consider_upgrade(&mut self, admin: &mut impl Admin, peers: &Peers, now: Micros) {
        let around = (admin, peers, &self.shared.config);
        if self.amendment.is_none()
            && let Some(format) = self.gate.poll(self.catalog_record.format, around, now)
        {
            self.amendment = Some((Amendment::Upgrade(format), self.version));
        }
    }

    /// The format of the next version. Refuses a set that some instance could not run.
    fn format_for(
        &self,
        catalog: &Catalog,
        amendment: &Amendment,
        (admin, peers): (&mut impl Admin, &Peers),
        now: Micros,
    ) -> Result<StoredFormat, LogError> {
        let config = &self.shared.config;
        let format = match amendment {
            // Before the first version no instance has run or stored anything.
            _ if self.version == 0 => config.newest_format,
            Amendment::Upgrade(format) => *format,
            _ => self.catalog_record.format,
        };
        // Finding what a set needs takes a walk through all its patterns.
        let needed = if format < StoredFormat::NEWEST { catalog.format_needed() } else { format };
        if format >= needed {
            return Ok(format);
        }
        let common = common_format(format, (admin, peers, config), now)?;
        if common.format >= needed {
            return Ok(common.format);
        }
        Err(LogError::Stop(format!(
            "these patterns need sequela {} or later on every instance, and {} runs an earlier \
             release. Finish the upgrade first",
            needed.release().unwrap_or_default(),
            common.held_by
        )))
    }

    fn next_draft(&mut self) -> Option<(Purpose, Result<Draft, Refusal>)> {
        self.amendment.take_if(|(_, version)| *version != self.version);
        let files = self.catalog_record.files.clone();
        if let Some((amendment, _)) = &self.amendment {
            return Some((
                Purpose::Amendment,
                Ok((self.catalog_record.sources.clone(), files, amendment.clone())),
            ));
        }
        let draft = draft_request(self.request.as_ref()?, &self.catalog_record, self.version);
        Some((Purpose::Request, draft.map(|(sources, amendment)| (sources, files, amendment))))
    }

    fn propose(
        &mut self,
        purpose: Purpose,
        (sources, files, amendment): Draft,
        admin: &mut impl Admin,
        (topics, tables, peers): (&mut Topics, &mut TableLoader, &Peers),
        now: Micros,
    ) -> Result<(), Failure> {
        let version = self.version + 1;
        let ((current, _), own_sources) = (self.current(), self.with_own_paths(&sources, &files));
        let earlier = self.builder.stored(&current).unwrap_or_default();
        let built = self.built.as_ref().filter(|built| built.version == self.version);
        let catalog = match built.and_then(|built| built.trials.take_tried(&own_sources)) {
            Some(tried) => Ok(Arc::new(tried)),
            None => self.builder.proposed(&current, &own_sources),
        };
        let catalog = catalog.map_err(|it| Failure::Refused(Refusal::Invalid(it)))?;
        let format = self.format_for(&catalog, &amendment, (admin, peers), now)?;
        let found = topics::describe(admin, topics.to_ask_about(&catalog))?;
        let partitions = |topic: &str| match found.get(topic) {
            Some(info) => info.map(|it| it.partitions),
            None => topics.partitions(topic),
        };
        let (old, warms_up) = (&self.catalog_record.patterns, self.shared.config.warms_up);
        let seating = &match self.version {
            0 if format >= StoredFormat::V2 => Seating::of_new_application(),
            _ => self.catalog_record.seating.clone(),
        };
        let transition = Transition {
            version,
            format,
            catalog: &catalog,
            earlier: &earlier,
            old,
            seating,
            warms_up,
        };
        let (patterns, seating, plan) = {
            let sample = &mut |plan: &Plan, streams| {
                sample(admin, (&catalog, plan, streams), &partitions, &self.shared.schemas)
            };
            amend::amend(
                transition,
                &self.last_plan(),
                &amendment,
                Inputs { partitions: &partitions, sample },
            )
        };
        let settlings = self.catalog_record.settlings;
        let mut catalog_record =
            CatalogRecord { format, sources, files, patterns, seating, settlings };
        if catalog_record == self.catalog_record {
            self.succeed(purpose, catalog_record.edition(self.version), &catalog_record.files, 0);
            return Ok(());
        }
        catalog_record.settlings =
            if matches!(amendment, Amendment::Settle(_)) { settlings + 1 } else { 0 };
        tables.check(&catalog).map_err(LogError::Stop)?;
        let deployment = Deployment::new(version, &catalog_record, catalog, plan);
        let deployment = deployment.following(self.built.as_deref(), own_sources);
        // A change can be refused while the old set runs on. A start must not fail for one sink.
        topics.admit(admin, &deployment, self.files.started)?;

        self.proposals += 1;
        let unique = (&self.shared.config.instance, self.shared.started_at, self.proposals);
        let id = ahash::RandomState::with_seeds(1, 2, 3, 4).hash_one(unique);
        let records = self.catalog_log.propose(&catalog_record, &self.shared.topics.catalog, id);
        let records = Some(records.map_err(|error| LogError::Stop(error.to_string()))?);
        self.proposal = Some(Proposal { id, records, deployment, catalog_record, purpose });
        Ok(())
    }
}

/// The sources of a catalog record to be, the files among them, and what else is to change.
type Draft = (Arc<Sources>, FileSet, Amendment);
