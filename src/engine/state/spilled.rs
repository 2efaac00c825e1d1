//! The keys that are on disk: their records, their way back, and their expiry.
//!
//! A key is wholly in memory or wholly on disk, apart from its pages, and nothing of it stays in
//! memory when it leaves. The buffers of a hash join, of which one key may have millions, each come
//! and go on their own.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use ahash::AHashSet;

use crate::engine::spill::Shelf;
use crate::event::{Corrupt, Micros, Reader, Value, Writer};

use super::buffer::Buffer;
use super::marks::Mark;

/// A scan for expired records begins at most this often in the life of a record.
const SCANS_A_LIFE: Micros = 8;

#[derive(Debug)]
pub struct Spilled {
    pub shelf: Rc<Shelf>,
    /// How many records there are of keys, and of buffers of hash joins.
    pub keys: u64,
    pub indexed: u64,
    /// The names of the buffers of hash joins that the last search lacked.
    pub missed: RefCell<BTreeSet<u128>>,
    /// Those that have been looked for since its first attempt.
    pub sought: AHashSet<u128>,
    /// No record expires before the first, or after the second.
    expiries: (Micros, Micros),
    last_scan: Micros,
    /// Where a scan has got to, and the first expiry of what it has left.
    scan: Option<(u128, Micros)>,
}

pub struct Record {
    pub key: Value,
    /// The index values, for the one buffer of a hash join.
    pub index: Option<Value>,
    /// Each with its store.
    pub buffers: Vec<(u32, Buffer)>,
    /// Each with its member.
    pub marks: Vec<(u32, Mark)>,
}

impl Spilled {
    pub fn new(shelf: Shelf) -> Self {
        Self {
            shelf: Rc::new(shelf),
            keys: 0,
            indexed: 0,
            missed: RefCell::default(),
            sought: AHashSet::new(),
            expiries: (Micros::MAX, Micros::MIN),
            last_scan: Micros::MIN,
            scan: None,
        }
    }

    /// `expires` is the last time at which any of it is needed.
    pub fn put(&mut self, record: Record, expires: Micros) {
        let Record { key, index, buffers, marks } = record;
        let name = self.shelf.name(&key, index.as_ref().map(|values| (buffers[0].0, values)));
        let mut bytes = Vec::with_capacity(256);
        let out = &mut Writer(&mut bytes);
        out.signed(expires);
        out.value(&key);
        out.byte(index.is_some().into());
        index.iter().for_each(|values| out.value(values));
        out.unsigned(buffers.len() as u64);
        for (store, buffer) in buffers {
            out.unsigned(store.into());
            buffer.spill(&self.shelf, out);
        }
        out.unsigned(marks.len() as u64);
        for (member, mark) in marks {
            out.unsigned(member.into());
            mark.write(out);
        }
        self.shelf.put_record(name, bytes);
        *self.count_of(&index) += 1;
        self.expiries = (self.expiries.0.min(expires), self.expiries.1.max(expires));
        self.scan.iter_mut().for_each(|(_, first)| *first = expires.min(*first));
    }

    pub fn take(&mut self, name: u128) -> Option<Record> {
        let record = self.read(&self.shelf.take_record(name)?)?;
        *self.count_of(&record.index) -= 1;
        Some(record)
    }

    fn count_of(&mut self, index: &Option<Value>) -> &mut u64 {
        if index.is_some() { &mut self.indexed } else { &mut self.keys }
    }

    fn read(&self, bytes: &[u8]) -> Option<Record> {
        let read = |reader: &mut Reader| -> Result<Record, Corrupt> {
            let (_expires, key) = (reader.signed()?, reader.value()?);
            let index = (reader.byte()? != 0).then(|| reader.value()).transpose()?;
            let buffers = (0..reader.count()?)
                .map(|_| Ok((reader.unsigned()? as u32, Buffer::recall(reader, &self.shelf)?)));
            let buffers = buffers.collect::<Result<_, _>>()?;
            let marks =
                (0..reader.count()?).map(|_| Ok((reader.unsigned()? as u32, Mark::read(reader)?)));
            Ok(Record { key, index, buffers, marks: marks.collect::<Result<_, _>>()? })
        };
        self.shelf.checked(read(&mut Reader(bytes)))
    }

    /// Goes through the records of keys, which stay on disk.
    pub fn for_each(&self, mut visit: impl FnMut(&Record)) {
        let mut next = 0;
        while let records @ [.., (last, _)] = &self.shelf.records(next)[..] {
            let records = records.iter().filter_map(|(_, bytes)| self.read(bytes));
            records.filter(|record| record.index.is_none()).for_each(|record| visit(&record));
            next = last + 1;
        }
    }

    /// The time after which the next scan for expired records begins.
    pub fn next_scan(&self) -> Option<Micros> {
        let (first, last) = self.expiries;
        let rested = self.last_scan + last.saturating_sub(self.last_scan).max(0) / SCANS_A_LIFE;
        (self.keys + self.indexed > 0 && self.scan.is_none()).then(|| first.max(rested).min(last))
    }

    /// Takes one step of the scan, if one is due, and gives `forget` the records that have expired.
    /// Once all have, it goes on to the end.
    pub fn expire(&mut self, now: Micros, mut forget: impl FnMut(Record)) {
        if now > self.expiries.1 || self.next_scan().is_some_and(|time| time < now) {
            self.scan = (self.keys + self.indexed > 0).then_some((0, Micros::MAX));
            self.last_scan = now;
        }
        while let Some((next, mut first)) = self.scan {
            let records = self.shelf.records(next);
            for (name, bytes) in &records {
                match Reader(bytes).signed() {
                    Ok(expires) if expires >= now => first = first.min(expires),
                    _ => {
                        let Some(record) = self.read(bytes) else { continue };
                        self.shelf.remove_record(*name, bytes.len() as u64);
                        *self.count_of(&record.index) -= 1;
                        forget(record);
                    }
                }
            }
            self.scan = records.last().map(|(last, _)| (last + 1, first));
            if self.scan.is_none() {
                self.expiries.0 = first;
            }
            if now <= self.expiries.1 {
                break;
            }
        }
    }
}
