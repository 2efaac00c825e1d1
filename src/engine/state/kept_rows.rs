//! The rows that a computed `FOR` has looked up, kept so that a change to a table moves no deadline.
//!
//! A lookup by one event's fields stays with that event. These are all others: by a key, by an
//! aggregate or by several events.

use ahash::AHashMap;

use crate::event::{Corrupt, Micros, Reader, Text, Value, Writer};

/// One lookup, and the row that it found.
pub struct LookedUp {
    pub table: Text,
    pub key: Value,
    pub row: Value,
}

/// By table and key, each row that it has had, oldest first.
#[derive(Clone, Debug, Default)]
pub struct KeptRows {
    rows: AHashMap<(Text, Value), Vec<Version>>,
    bytes: u64,
}

#[derive(Clone, Debug)]
struct Version {
    /// The time of the latest last event for which this row was found.
    until: Micros,
    row: Value,
}

impl KeptRows {
    /// The row that was found for the matches whose last event is at `time`.
    pub fn get(&self, table: &str, key: &Value, time: Micros) -> Option<&Value> {
        let versions = self.rows.get(&(table.into(), key.clone()))?;
        versions.iter().find(|version| version.until >= time).map(|version| &version.row)
    }

    /// Keeps a row for `time`, which is not before any other. Those for times before `oldest` may go.
    pub fn keep(&mut self, found: LookedUp, time: Micros, oldest: Micros) {
        let LookedUp { table, key, row } = found;
        if self.rows.len() == self.rows.capacity() {
            self.forget(oldest);
        }
        let (own, versions) =
            (bytes(&key, &row), self.rows.entry((table, key.clone())).or_default());
        let stale = versions.extract_if(.., |version| version.until < oldest);
        self.bytes -= stale.map(|version| bytes(&key, &version.row)).sum::<u64>();
        match versions.last_mut().filter(|latest| latest.row == row) {
            Some(latest) => latest.until = time,
            None => {
                versions.push(Version { until: time, row });
                self.bytes += own;
            }
        }
    }

    /// It leaves room for as many keys again, so its cost is spread over them.
    fn forget(&mut self, oldest: Micros) {
        for ((_, key), versions) in
            self.rows.extract_if(|_, all| all.iter().all(|it| it.until < oldest))
        {
            self.bytes -= versions.iter().map(|version| bytes(&key, &version.row)).sum::<u64>();
        }
        let kept = self.rows.len();
        self.rows.reserve(kept);
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn write(&self, out: &mut Writer) {
        out.unsigned(self.rows.values().map(|versions| versions.len() as u64).sum());
        for ((table, key), versions) in &self.rows {
            for Version { until, row } in versions {
                out.text(table);
                out.value(key);
                out.value(row);
                out.signed(*until);
            }
        }
    }

    pub fn read(reader: &mut Reader) -> Result<Self, Corrupt> {
        let mut kept = Self::default();
        for _ in 0..reader.unsigned()? {
            let found = LookedUp {
                table: reader.text()?.into(),
                key: reader.value()?,
                row: reader.value()?,
            };
            kept.keep(found, reader.signed()?, Micros::MIN);
        }
        Ok(kept)
    }
}

fn bytes(key: &Value, row: &Value) -> u64 {
    /// Its share of the map, and its list.
    const OVERHEAD: usize = 160;
    (key.bytes() + row.bytes() + OVERHEAD) as u64
}
