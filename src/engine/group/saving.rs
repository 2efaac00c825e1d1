//! Writes a group's checkpoint: what is new, and now and then a snapshot of its condensed stores.

use crate::engine::journal::{Changes, Journal, tombstone, totals_entry};
use crate::engine::row::Row;
use crate::engine::segments::Life;
use crate::engine::snapshot::Snapshot;
use crate::event::Micros;
use crate::plan::Plan;

use super::GroupState;
use super::contents::{BATCH, Batches};

/// Totals are written when this many bytes of them have gathered.
const TOTALS_AT_ONCE: usize = 1 << 20;

impl GroupState {
    pub fn checkpoint(&mut self, plan: &Plan, changes: &mut Changes) {
        let (clock, mut journal) = (self.clock(), std::mem::take(&mut self.journal));
        journal.begin(clock);
        match journal.take_unwritten() {
            Some(rows) => {
                journal.write_events((plan, &self.plan), rows.iter(), changes);
                journal.reuse(rows);
            }
            None => {
                self.each_row(&mut |rows| {
                    journal.write_events((plan, &self.plan), rows.iter(), changes)
                });
                self.write_panes(plan, &mut journal, &mut |mut records| {
                    changes.append(&mut records)
                });
            }
        }
        let mut marks = Vec::new();
        self.processor.state_mut().take_unwritten_marks(&mut |member, key, mark| {
            marks.push((member, key.clone(), mark.clone()));
            if marks.len() == BATCH {
                journal.write_marks(&self.plan, &std::mem::take(&mut marks), changes);
            }
        });
        journal.write_marks(&self.plan, &marks, changes);
        self.work_on_snapshot(plan, &mut journal, changes);
        // A segment that has yet to be sent must not be tombstoned first.
        if self.snapshots.under_way.is_none() {
            tombstone(self.plan.id, journal.segments.take_expired(Some(clock)), changes);
        }
        journal.write_clock(self.plan.id, clock, self.schedule.cursor(), changes);
        self.journal = journal;
    }

    fn work_on_snapshot(&mut self, plan: &Plan, journal: &mut Journal, changes: &mut Changes) {
        let mut snapshots = std::mem::take(&mut self.snapshots);
        if snapshots.is_due(&journal.segments, self.clock(), || self.condensed_bytes()) {
            snapshots.under_way = Some(self.take_snapshot(plan, journal));
        }
        if let Some(sent) = snapshots.under_way.take_if(|it| it.send(self.shelf(), changes)) {
            let replaced = journal.segments.take_replaced(sent.clock, sent.first_segment);
            tombstone(self.plan.id, replaced, changes);
        }
        self.snapshots = snapshots;
    }

    fn is_condensed(&self, store: u32) -> bool {
        self.plan.stores[store as usize].condensing.is_some()
    }

    fn condensed_bytes(&self) -> u64 {
        let stores = (0..self.plan.stores.len() as u32).filter(|store| self.is_condensed(*store));
        let usages = stores.map(|store| self.state().stores().usage_of(store));
        usages.map(|usage| usage.bytes + self.disk_share(usage.entries) / 2).sum()
    }

    fn take_snapshot(&self, plan: &Plan, journal: &mut Journal) -> Snapshot {
        let mut snapshot = Snapshot::new(self.clock(), journal.segments.next_number);
        let mut write = |rows: &[(Row, Life)]| {
            let mut records = Vec::new();
            journal.write_events((plan, &self.plan), rows.iter(), &mut records);
            snapshot.add(records, self.shelf());
        };
        let mut batches = Batches::new(&mut write);
        self.state().each_buffer(&self.plan, &mut |store, _, buffer| {
            let life =
                Life { expires: self.state().stores().retention(store), condensed: Micros::MIN };
            if self.is_condensed(store) {
                buffer.rows.for_each(|row| batches.add(row, life.from(row.time)));
            }
        });
        batches.flush();
        self.write_panes(plan, journal, &mut |records| snapshot.add(records, self.shelf()));
        snapshot
    }

    fn write_panes(&self, plan: &Plan, journal: &mut Journal, take: &mut dyn FnMut(Changes)) {
        let (group, mut entries, mut bytes) = (&*self.plan, Vec::new(), 0);
        let mut write = |entries: &mut Vec<_>| {
            let mut records = Vec::new();
            journal.write_totals((plan, group), &std::mem::take(entries), &mut records);
            take(records);
        };
        self.state().each_buffer(group, &mut |store, key, buffer| {
            let rule = group.stores[store as usize].condensing.as_ref();
            let (Some(rule), Some(newest)) = (rule, buffer.panes().last()) else { return };
            let entry = totals_entry(group, rule.id, key, buffer.panes());
            bytes += entry.len();
            entries.push((
                entry,
                newest.last.time.saturating_add(self.state().stores().retention(store)),
            ));
            if bytes >= TOTALS_AT_ONCE {
                bytes = 0;
                write(&mut entries);
            }
        });
        write(&mut entries);
    }
}
