//! A worker's clients for reading history. A client can read a partition at only one place, so each
//! catalog version that rehearses has its own.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use crate::event::{Micros, SECOND, Text};
use crate::format::Decoder;
use crate::runtime::log::{Batch, Fetch, Log, LogError};
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::handover::HandoverId;
use crate::runtime::versions::lineup::RehearsalPlan;
use crate::runtime::worker::context::Context;

/// A partition that nobody has asked for this long is no longer fetched.
const UNWANTED_AFTER: Micros = 5 * SECOND;

pub struct Fetchers<F> {
    by_version: BTreeMap<u64, Fetcher<F>>,
    /// By stream, for the plan that they were made for.
    decoders: BTreeMap<HandoverId, (Arc<RehearsalPlan>, Vec<Option<Decoder>>)>,
}

/// Follows whoever asks, so that tasks may come and go without telling it.
pub struct Fetcher<F> {
    client: F,
    /// By partition, the offset that the client gives next and when it was last asked.
    open: BTreeMap<(Text, i32), (i64, Micros)>,
}

impl<F: Fetch> Fetchers<F> {
    pub fn new() -> Self {
        Self { by_version: BTreeMap::new(), decoders: BTreeMap::new() }
    }

    pub fn of(
        &mut self,
        (id, rehearsal): (HandoverId, &Arc<RehearsalPlan>),
        log: &mut impl Log<History = F>,
        context: &Context,
    ) -> Result<(&mut Fetcher<F>, &mut [Option<Decoder>]), LogError> {
        let fetcher = match self.by_version.entry(id.version) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Fetcher { client: log.history()?, open: BTreeMap::new() })
            }
        };
        self.decoders.retain(|own, (plan, _)| *own != id || Arc::ptr_eq(plan, rehearsal));
        let (_, decoders) = self.decoders.entry(id).or_insert_with(|| {
            let streams = &rehearsal.plan.streams;
            let mut decoders: Vec<_> = streams.iter().map(|_| None).collect();
            for id in &rehearsal.sources {
                let (stream, schemas) = (&streams[id.index()], context.shared.schemas.clone());
                decoders[id.index()] =
                    Some(Decoder::new(&stream.definition, *id, &stream.projection, schemas));
            }
            (rehearsal.clone(), decoders)
        });
        Ok((fetcher, decoders))
    }

    /// Lets go of what is no longer read.
    pub fn tidy(&mut self, deployment: &Deployment, now: Micros) {
        let rehearses = |id: &HandoverId| {
            deployment.lineup.handovers.get(id).is_some_and(|it| it.rehearsal.is_some())
        };
        self.decoders.retain(|id, _| rehearses(id));
        self.by_version.retain(|version, _| self.decoders.keys().any(|id| id.version == *version));
        for Fetcher { client, open } in self.by_version.values_mut() {
            let unwanted = open.extract_if(.., |_, (_, asked)| now - *asked > UNWANTED_AFTER);
            unwanted.for_each(|((topic, partition), _)| client.stop(&topic, partition));
            client.wait(0);
        }
    }
}

impl<F: Fetch> Fetcher<F> {
    /// Takes up to `most` records that have arrived from `offset` on.
    pub fn take(
        &mut self,
        (topic, partition): (&Text, i32),
        offset: i64,
        most: usize,
        now: Micros,
    ) -> Result<Batch<'_, F::Record>, LogError> {
        let place = (topic.clone(), partition);
        if self.open.get(&place).is_none_or(|(next, _)| *next != offset) {
            self.client.start(topic, partition, Some(offset))?;
        }
        // After a failure it is started anew.
        let (next, _) = self.open.entry(place).insert_entry((-1, now)).into_mut();
        let batch = self.client.take(topic, partition, most)?;
        *next = batch.position.max(offset);
        Ok(batch)
    }
}
