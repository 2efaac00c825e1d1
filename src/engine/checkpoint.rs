//! Checkpoints an engine to changelog records, and restores it from them. `journal` has the format.

use std::collections::BTreeMap;

use crate::event::{Corrupt, Micros, Reader};

use super::Engine;
use super::head_starts::HeadStart;
use super::journal::{
    Changes, EVENTS, HEAD_STARTS, MARKS, join_chunks, parse_key, read_clock, read_mark,
};

impl Engine {
    /// Adds all that changed since the last call. Later entries replace earlier ones of their key.
    pub fn checkpoint(&mut self, changes: &mut Changes) {
        changes.append(&mut self.retired);
        self.groups.iter_mut().for_each(|group| group.checkpoint(&self.plan, changes));
    }

    /// Gives a new engine the state in these records, which an older plan may have written.
    pub fn restore(&mut self, records: BTreeMap<Vec<u8>, Vec<u8>>) -> Result<(), Corrupt> {
        let groups: BTreeMap<_, _> =
            self.plan.groups.iter().enumerate().map(|(number, group)| (group.id, number)).collect();
        let mut records = records.into_iter().peekable();
        while let Some((key, value)) = records.next() {
            let (id, chunk) = parse_key(&key).ok_or(Corrupt("a state key has an unknown form"))?;

            match (groups.get(&id), chunk) {
                (None, _) => self.retired.push((key, None)),
                (Some(&group), None) => self.groups[group].restore_clock(read_clock(&value)?),
                (Some(&group), Some((number, 0))) => {
                    let (bytes, chunks) = join_chunks((id, number), &value, &mut records)?;
                    let expires = self.read_segment(group, &mut Reader(&bytes))?;
                    self.groups[group].restore_segment(number, expires, chunks);
                }
                (Some(_), Some(_)) => return Err(Corrupt("a chunk of a segment is missing")),
            }
        }
        for group in 0..self.groups.len() {
            self.catch_up(group);
            self.groups[group].finish_restore();
        }
        Ok(())
    }

    /// Gives a group the events or marks of one segment. Returns the segment's expiry.
    fn read_segment(&mut self, group: usize, reader: &mut Reader) -> Result<Micros, Corrupt> {
        let plan = std::sync::Arc::clone(&self.plan);
        let expires = reader.signed()?;
        match reader.byte()? {
            EVENTS => {
                let inputs = plan.groups[group].inputs.iter().map(|input| {
                    Ok((*input, reader.columns(&plan.streams[input.index()].projection)?))
                });
                let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
                while !reader.is_empty() {
                    let input = inputs.get(reader.unsigned()? as usize);
                    let (stream, columns) =
                        input.ok_or(Corrupt("an event has an unknown stream"))?;
                    self.readmit(group, &reader.event(*stream, columns)?, |_| true);
                }
            }
            MARKS => {
                while !reader.is_empty() {
                    let (name, incarnation, key) =
                        (reader.text()?, reader.unsigned()?, reader.value()?);
                    let mark = read_mark(reader)?;
                    let pattern = plan.version_id(name, incarnation);
                    if let Some((own, member)) = pattern.and_then(|id| plan.placement(id))
                        && own == group
                    {
                        self.groups[group].restore_mark(member as u32, &key, mark);
                    }
                }
            }
            HEAD_STARTS => {
                while !reader.is_empty() {
                    self.groups[group]
                        .restore_head_start(reader.value()?, HeadStart::read(reader)?);
                }
            }
            _ => return Err(Corrupt("a segment has an unknown kind")),
        }
        Ok(expires)
    }
}
