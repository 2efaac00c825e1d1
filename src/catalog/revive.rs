//! Makes a pattern again from what is stored of it, after the sources have moved on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::meaning::meaning;
use super::model::{Catalog, Definition};
use crate::event::{Reader, Text, Writer};
use crate::language::{self, Sink, Span};

/// All that a pattern is made from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Script {
    text: String,
    /// Each value in its stored bytes, which keep its type.
    parameters: Vec<(Text, Vec<u8>)>,
    /// Linking and flows change these.
    sinks: Vec<StoredSink>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct StoredSink(#[serde(with = "SinkForm")] Sink);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Sink", rename_all = "snake_case")]
enum SinkForm {
    Stream(Text),
    Topic(Text),
    Print,
    Null,
}

impl Definition {
    pub fn script(&self) -> Script {
        let parameters = self.pattern.parameters.iter().map(|(name, value)| {
            let mut bytes = Vec::new();
            Writer(&mut bytes).value(value);
            (name.clone(), bytes)
        });
        let sinks = self.pattern.sinks.iter().map(|(sink, _)| StoredSink(sink.clone())).collect();
        Script { text: self.text.to_string(), parameters: parameters.collect(), sinks }
    }
}

impl Catalog {
    /// An earlier version of `current`. None if this release doesn't take its text.
    pub fn revive(&self, current: &Definition, script: &Script) -> Option<Arc<Definition>> {
        let parameter = |name: &str| {
            let (_, bytes) = script.parameters.iter().find(|(own, _)| own == name)?;
            Reader(bytes).value().ok()
        };
        let mut pattern = language::parse_with(&script.text, &parameter).pattern?;
        pattern.name = current.pattern.name.clone();
        pattern.sinks = script.sinks.iter().map(|sink| (sink.0.clone(), Span::default())).collect();
        let (meaning, text) = (meaning(&pattern, &self.streams), script.text.as_str().into());
        Some(Arc::new(Definition { meaning, text, ..current.with_pattern(pattern) }))
    }

    /// Whether the streams give a pattern of an earlier catalog the same events as they did there.
    pub fn reads_alike(&self, earlier: &Definition) -> bool {
        meaning(&earlier.pattern, &self.streams) == earlier.meaning
    }
}
