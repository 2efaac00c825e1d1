//! Matches that wait for the schema registry to give their sink's schema an id.
//!
//! They are checkpointed with the task, so its other patterns go on committing. Once many wait,
//! what they come from is *held*: its groups stop advancing, and its partitions stop reading.

use ahash::AHashSet;

use crate::engine::{Match, Turn};
use crate::event::{Corrupt, Micros, Reader, StreamId, Writer};
use crate::plan::{GroupId, PatternId, Plan};

const MOST_BEFORE_HOLDING: usize = 1_000;

#[derive(Default)]
pub struct Deferred {
    /// In the order in which they were found.
    matches: Vec<Match>,
    patterns: AHashSet<PatternId>,
    held_groups: AHashSet<GroupId>,
    held_streams: AHashSet<StreamId>,
    /// How many of them the changelog has, and whether any have gone since.
    stored: (usize, bool),
    /// When the oldest began to wait.
    pub since: Micros,
}

impl Deferred {
    pub fn is_empty(&self) -> bool {
        self.matches.is_empty()
    }

    /// Whether a new match of the pattern must queue, to keep its order.
    #[inline]
    pub fn has(&self, pattern: PatternId) -> bool {
        self.patterns.contains(&pattern)
    }

    pub fn holds_group(&self, group: GroupId) -> bool {
        self.held_groups.contains(&group)
    }

    pub fn holds_stream(&self, stream: StreamId) -> bool {
        self.held_streams.contains(&stream)
    }

    pub fn push(&mut self, found: Match, plan: &Plan) {
        self.patterns.insert(found.pattern);
        if self.matches.len() >= MOST_BEFORE_HOLDING {
            self.hold(found.pattern, plan);
        }
        self.matches.push(found);
    }

    fn hold(&mut self, pattern: PatternId, plan: &Plan) {
        if let Some(group) = plan.group_of(pattern) {
            self.held_groups.insert(group);
            return;
        }
        // A pattern that needs no order matches as its inputs are read or derived.
        for input in &plan.patterns[pattern].inputs {
            let (groups, topics) = &plan.streams[input.index()].upstream;
            self.held_groups.extend(groups);
            self.held_streams.extend(topics.iter().chain([input]));
        }
    }

    /// Offers each match, in order, to `keep`, which may change it. Returns how many have gone.
    pub fn retain(&mut self, plan: &Plan, mut keep: impl FnMut(&mut Match) -> bool) -> usize {
        let all = std::mem::take(self);
        let before = all.matches.len();
        for mut found in all.matches {
            if keep(&mut found) {
                self.push(found, plan);
            }
        }
        let gone = before - self.matches.len();
        (self.stored, self.since) = ((all.stored.0, all.stored.1 || gone > 0), all.since);
        gone
    }

    /// The bytes to checkpoint, if they have changed: each match's pattern, key, time, id,
    /// record and headers.
    pub fn take_changed(&mut self, plan: &Plan) -> Option<Vec<u8>> {
        let now = (self.matches.len(), false);
        if std::mem::replace(&mut self.stored, now) == now {
            return None;
        }
        let mut bytes = Vec::new();
        let out = &mut Writer(&mut bytes);
        for found in &self.matches {
            out.text(plan.patterns[found.pattern].name());
            out.value(&found.key);
            out.signed(found.time);
            out.bytes(&found.id.to_be_bytes());
            out.value(&found.record);
            out.unsigned(found.headers.len() as u64);
            found.headers.iter().flat_map(|(name, text)| [name, text]).for_each(|it| out.text(it));
        }
        Some(bytes)
    }

    /// Leaves out the matches of patterns that are gone.
    pub fn restore(bytes: &[u8], plan: &Plan, now: Micros) -> Result<Self, Corrupt> {
        let mut deferred = Self { stored: (0, !bytes.is_empty()), since: now, ..Self::default() };
        let reader = &mut Reader(bytes);
        while !reader.is_empty() {
            let (name, key, time) = (reader.text()?, reader.value()?, reader.signed()?);
            let id =
                reader.bytes()?.try_into().map_err(|_| Corrupt("a match's id is cut short"))?;
            let (id, record, turn) = (u128::from_be_bytes(id), reader.value()?, Turn::default());
            let headers =
                (0..reader.unsigned()?).map(|_| Ok((reader.text()?.into(), reader.text()?.into())));
            let headers = headers.collect::<Result<_, _>>()?;
            if let Some(pattern) = plan.pattern_id(name) {
                deferred.push(Match { pattern, key, headers, time, id, record, turn }, plan);
            }
        }
        Ok(deferred)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;
    use crate::event::Value;

    #[test]
    fn the_bytes_are_pinned() {
        let catalog = Catalog::from_yaml("patterns: [PATTERN p := s FROM s INTO out]").unwrap();
        let plan = Plan::default().update(&catalog, &|_| Some(1));
        let (head, id, tail) =
            (b"\x01p\x05\x01k\x06\x10", 7u128.to_be_bytes(), b"\x03\x08\x01\x01h\x01v");
        let pinned = [&head[..], &id, tail].concat();
        let mut deferred = Deferred::restore(&pinned, &plan, 0).unwrap();
        let [found] = &deferred.matches[..] else { panic!("not one match") };
        assert_eq!((&found.key, found.time, found.id), (&Value::text("k"), 3, 7));
        assert_eq!(found.record, Value::Int(4));
        assert_eq!(found.headers, [("h".into(), "v".into())]);
        assert_eq!(deferred.take_changed(&plan), Some(pinned));
    }
}
