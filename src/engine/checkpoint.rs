//! Checkpoints an engine to changelog records, and restores it from them. `journal` has the format.

use std::collections::BTreeMap;

use crate::event::{Corrupt, Reader};

use super::Engine;
use super::head_starts::HeadStart;
use super::journal::{
    Changes, EVENTS, HEAD_STARTS, MARKS, TOTALS, join_chunks, parse_key, read_clock, read_event,
    read_totals,
};
use super::segments::{Life, Segment};
use super::state::Mark;

const FITTED_AFTER_BYTES: usize = if cfg!(test) { 1 } else { 128 << 10 };

impl Engine {
    /// Adds all that changed since the last call. Later entries replace earlier ones of their key.
    pub fn checkpoint(&mut self, changes: &mut Changes) {
        changes.append(&mut self.retired);
        self.groups.iter_mut().for_each(|group| group.checkpoint(&self.plan, changes));
    }

    /// Gives a new engine the state in these records, which an older plan may have written. Each
    /// group's must come in the order of their keys.
    pub fn restore(
        &mut self,
        records: impl IntoIterator<Item = (Vec<u8>, Vec<u8>)>,
    ) -> Result<(), Corrupt> {
        let groups: BTreeMap<_, _> =
            self.plan.groups.iter().enumerate().map(|(number, group)| (group.id, number)).collect();
        let (mut records, mut unfitted) = (records.into_iter().peekable(), 0);
        while let Some((key, value)) = records.next() {
            let (id, chunk) = parse_key(&key).ok_or(Corrupt("a state key has an unknown form"))?;

            match (groups.get(&id), chunk) {
                (None, _) => self.retired.push((key, None)),
                (Some(&group), None) => self.groups[group].restore_clock(read_clock(&value)?),
                (Some(&group), Some((number, 0))) => {
                    let (bytes, chunks) = join_chunks((id, number), &value, &mut records)?;
                    let life = self.read_segment(group, &mut Reader(&bytes))?;
                    self.groups[group].restore_segment(
                        Segment { number, chunks },
                        bytes.len(),
                        life,
                    );
                    unfitted += bytes.len();
                    if unfitted >= FITTED_AFTER_BYTES {
                        self.fit();
                        unfitted = 0;
                    }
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

    /// Gives a group the entries of one segment. Returns the segment's life.
    fn read_segment(&mut self, group: usize, reader: &mut Reader) -> Result<Life, Corrupt> {
        let plan = std::sync::Arc::clone(&self.plan);
        let expires = reader.signed()?;
        let (kind, mut life, mut inputs) = (reader.byte()?, Life::until(expires), Vec::new());
        for input in plan.groups[group].inputs.iter().filter(|_| kind == EVENTS || kind == TOTALS) {
            inputs.push((*input, reader.columns(&plan.streams[input.index()].projection)?));
        }
        match kind {
            EVENTS => {
                let mut needed = Life::NONE;
                while !reader.is_empty() {
                    needed =
                        needed.max(self.readmit(group, &read_event(reader, &inputs)?, |_| true));
                }
                if needed.condensed < needed.expires {
                    life.condensed = needed.condensed;
                }
            }
            TOTALS => {
                life.condensed = Life::NONE.condensed;
                let stores = plan.groups[group].stores_of_totals();
                while !reader.is_empty() {
                    let (id, key, panes) = read_totals(reader, &inputs)?;
                    for (store, totals) in stores.get(&id).into_iter().flatten() {
                        panes.iter().try_for_each(|pane| pane.check(totals))?;
                        self.groups[group].restore_panes(*store, &key, &panes, self.placement);
                    }
                }
            }
            MARKS => {
                while !reader.is_empty() {
                    let (name, incarnation, key) =
                        (reader.text()?, reader.unsigned()?, reader.value()?);
                    let mark = Mark::read(reader)?;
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
        Ok(life)
    }
}
