//! Why a pattern didn't match.
//!
//! There is no matcher here. The [`survey`] runs the pattern, counts, and keeps a sample of the
//! events. [`attempts`] then runs *probes* on the sample: copies of the pattern with one demand
//! relaxed. A probe's match that the pattern lacks is an attempt that lost for just that reason.

mod attempts;
mod blocking;
mod conditions;
mod fields;
mod policies;
mod probe;
mod question;
mod report;
mod sample;
mod search;
mod steps;
mod survey;
#[cfg(test)]
mod tests;
mod timing;

use std::collections::HashMap;
use std::sync::Arc;

pub use question::Question;
pub use report::Report;
use survey::Survey;

use crate::catalog::{Catalog, Stream};
use crate::engine::{PartitionTime, Pipeline, Tables, Timeliness, WallClock};
use crate::event::{Event, Micros, StreamId};
use crate::format::{DecodeError, Decoder, Record, Schemas};
use crate::language::nearest;
use crate::plan::{Plan, Rules};

/// One question, to be given its input and then answered.
pub struct Why {
    question: Question,
    plan: Arc<Plan>,
    pipeline: Pipeline,
    survey: Survey,
    tables: Tables,
    decoders: HashMap<StreamId, Decoder>,
    partitions: HashMap<(StreamId, i32), PartitionTime>,
}

impl Why {
    pub fn new(catalog: &Catalog, question: Question, tables: Tables) -> Result<Self, String> {
        let (name, names) =
            (&question.pattern, catalog.patterns.iter().map(|it| it.pattern.name.as_str()));
        let mut catalog = catalog.with_upstream(name);
        if catalog.patterns.is_empty() {
            let hint = nearest(name, names).map(|meant| format!("; did you mean `{meant}`?"));
            return Err(format!("there is no pattern `{name}`{}", hint.unwrap_or_default()));
        }
        let survey = Survey::new(&mut catalog, &question)?;
        let plan = Arc::new(Plan::new(&catalog, Rules::default()));
        let mut pipeline = Pipeline::new(plan.clone(), tables.clone(), question.limits);
        question.until.into_iter().for_each(|until| pipeline.stop_at(until));
        question.start.into_iter().for_each(|start| pipeline.engine_mut().set_starts(&|_| start));
        let (decoders, partitions) = Default::default();
        Ok(Self { question, plan, pipeline, survey, tables, decoders, partitions })
    }

    /// The streams to read: the pattern's own, or those of the patterns that feed it.
    pub fn inputs(&self) -> Vec<Arc<Stream>> {
        let read = self.plan.streams.iter().filter(|it| it.read && !it.definition.fed_by_patterns);
        read.map(|stream| stream.definition.clone()).collect()
    }

    /// Takes a record of a topic. Partitions may come in any order, so events are held until
    /// [`Why::finish`]. Fails only if a schema can't be fetched.
    pub fn read(
        &mut self,
        stream: &str,
        record: &Record,
        schemas: &Arc<dyn Schemas>,
    ) -> Result<(), String> {
        let Some(id) = self.plan.stream_id(stream) else { return Ok(()) };
        let decoder = self.decoders.entry(id).or_insert_with(|| {
            let stream = &self.plan.streams[id.index()];
            Decoder::new(&stream.definition, id, &stream.projection, schemas.clone())
                .watching(&stream.census, &stream.projection)
        });
        decoder.follow(
            self.partitions.get(&(id, record.partition)).map_or(Micros::MIN, |it| it.greatest),
        );
        let mut events = Vec::new();
        let decoded = decoder.decode(record, &|_| true, &mut events);
        self.survey.notes.extend(decoder.take_warning());
        match decoded {
            Ok(()) => events.into_iter().for_each(|event| self.push(event)),
            Err(DecodeError::Unavailable(cause)) => return Err(cause),
            Err(DecodeError::Bad { message, .. }) => {
                self.unreadable(id, 1, &format!("offset {}: {message}", record.offset));
            }
        }
        Ok(())
    }

    /// The plan that the events for [`Why::push_judged`] must be decoded by.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// `first` says where the first of the records is, and what is wrong with it.
    pub fn unreadable(&mut self, stream: StreamId, count: u64, first: &str) {
        self.survey.unreadable(&self.plan.streams[stream.index()].definition.name, count, first);
    }

    /// Takes an event, and judges by its partition whether it is late.
    fn push(&mut self, event: Event) {
        if self.question.until.is_some_and(|until| event.time >= until) {
            return;
        }
        let stream = &self.plan.streams[event.stream.index()].definition;
        let partition = self.partitions.entry((event.stream, event.origin.partition)).or_default();
        let timeliness = partition.judge(event.time, stream, WallClock::Ignored);
        self.push_judged(event, timeliness);
    }

    /// Takes an event from before the question's `until`, which the caller has judged.
    pub fn push_judged(&mut self, mut event: Event, timeliness: Timeliness) {
        let late_by = match timeliness {
            Timeliness::OnTime => None,
            Timeliness::Late { needed } => Some(needed),
            Timeliness::Future => return,
        };
        self.survey.arrived(&self.plan.streams[event.stream.index()].definition.name, late_by);
        self.pipeline.push_judged(&mut event, late_by.is_some());
        self.survey.take(&mut self.pipeline.output, &self.plan, &self.question);
    }

    /// Promises that all of the stream's events before `watermark` have been given, so that they
    /// need not be held.
    pub fn advance(&mut self, stream: StreamId, watermark: Micros) {
        self.pipeline.raise_watermark(stream, watermark);
        self.catch_up();
    }

    fn catch_up(&mut self) {
        const STEPS_BETWEEN_DRAINS: u64 = 100_000;
        loop {
            let is_done = self.pipeline.advance_by(STEPS_BETWEEN_DRAINS);
            self.survey.take(&mut self.pipeline.output, &self.plan, &self.question);
            if is_done {
                return;
            }
        }
    }

    pub fn finish(mut self) -> Report {
        (0..self.plan.streams.len() as u32).for_each(|id| self.pipeline.close(StreamId(id)));
        self.catch_up();
        let (mut report, sample) =
            self.survey.finish(&self.question, self.pipeline.engine(), self.tables);
        attempts::find(&sample, &self.question, &mut report);
        report
    }
}
