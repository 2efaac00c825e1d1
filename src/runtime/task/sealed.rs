//! What a task hands its worker to commit.

use std::sync::Arc;

use ahash::AHashMap;

use super::outputs::{set_aside, to_json};
use crate::event::{Micros, Text, Value};
use crate::runtime::records::{Outgoing, Records};
use crate::runtime::shuffle::Frames;
use crate::runtime::worker::context::Context;

/// One task's part of a transaction.
pub struct Sealed {
    pub task: u32,
    pub ownership: Ownership,
    /// Its size, as batches are measured.
    pub bytes: usize,
    /// Whether it holds a position for every input of the task.
    pub all_open: bool,
    pub outputs: Arc<Records>,
    /// By index of `outputs`, the matches that aren't JSON there.
    pub originals: AHashMap<usize, Value>,
    pub frames: Frames,
    pub state: Arc<Records>,
    pub shuffle_position: i64,
    /// Its shuffle offset, which is the fence, and its input offsets, which are for lag tools.
    pub offsets: Vec<(Text, i32, i64)>,
    pub printed: Vec<u8>,
    pub match_times: AHashMap<Text, Vec<Micros>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    Owned,
    /// The worker lost the group, and the task may come back unchanged.
    Suspended,
    /// For good, even if the task has been assigned again since.
    Revoked,
}

impl Sealed {
    /// Fits its matches to what is now known of their sinks. Those that would be refused become dead
    /// letters.
    pub fn screen(&mut self, context: &mut Context) {
        let (deployment, shared) = (context.deployment.clone(), context.shared.clone());
        let (mut screened, mut originals) = (Records::default(), AHashMap::new());
        for (index, (mut record, headers)) in self.outputs.iter().enumerate() {
            let (headers, original): (Vec<_>, _) =
                (headers.collect(), self.originals.remove(&index));
            let fits = match record.topic == shared.config.dead_letter_topic {
                true => Ok(()),
                false => context.sinks.fit(&mut record, &headers, context.now),
            };
            let Err(refusal) = fits else {
                originals.extend(original.map(|original| (screened.len(), original)));
                screened.push(record, headers);
                continue;
            };
            let mut outlets = deployment.wiring.outlets.iter();
            let outlet = outlets.find(|outlet| outlet.topic.as_deref() == Some(record.topic));
            let json = original.as_ref().map(to_json);
            let record = Outgoing { value: json.as_deref().or(record.value), ..record };
            set_aside(
                outlet.map_or(record.topic, |it| &it.name),
                record,
                headers,
                refusal,
                context,
                &mut screened,
            );
        }
        (self.outputs, self.originals) = (Arc::new(screened), originals);
    }
}
