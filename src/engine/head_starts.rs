//! A change of the number of tasks brings keys together whose clocks differed. The group's clock is
//! then the least of them, and the other keys have a *head start*: until the clock reaches theirs,
//! their events are stored again, but wake no pattern.

use ahash::AHashMap;

use super::cursor::Cursor;
use crate::event::{Corrupt, Micros, Reader, Value, Writer};

/// How far a key has been processed. Its order is that of the work.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeadStart {
    pub clock: Micros,
    pub cursor: Option<Cursor>,
}

impl HeadStart {
    /// Whether this piece of the work at `time` is done.
    pub fn covers(&self, time: Micros, piece: Cursor) -> bool {
        (time, Some(&piece)) <= (self.clock, self.cursor.as_ref())
    }

    /// The clock, then 0, or 1 and the cursor.
    pub fn write(&self, out: &mut Writer) {
        out.signed(self.clock);
        out.byte(self.cursor.is_some().into());
        self.cursor.iter().for_each(|cursor| cursor.write(out));
    }

    pub fn read(reader: &mut Reader) -> Result<Self, Corrupt> {
        let (clock, has_cursor) = (reader.signed()?, reader.byte()? != 0);
        Ok(Self { clock, cursor: has_cursor.then(|| Cursor::read(reader)).transpose()? })
    }
}

#[derive(Clone, Debug, Default)]
pub struct HeadStarts {
    /// The greatest of their clocks.
    until: Option<Micros>,
    keys: AHashMap<Value, HeadStart>,
}

impl HeadStarts {
    /// Whether some key may have been processed at `time`.
    #[inline]
    pub fn reach(&self, time: Micros) -> bool {
        self.until.is_some_and(|until| time <= until)
    }

    pub fn of(&self, key: &Value) -> Option<&HeadStart> {
        self.keys.get(key)
    }

    /// Keeps the longer one if the key has one already.
    pub fn give(&mut self, key: Value, head_start: HeadStart) {
        self.until = self.until.max(Some(head_start.clock));
        if self.of(&key).is_none_or(|known| *known < head_start) {
            self.keys.insert(key, head_start);
        }
    }

    #[inline]
    pub fn expire(&mut self, clock: Micros) {
        if self.until.is_some_and(|until| until < clock) {
            *self = Self::default();
        }
    }
}
