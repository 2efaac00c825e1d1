//! A buffer's rows. The older ones may be on disk, in *pages* that are read when a search asks for one
//! of their rows.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ops::{Index, Range};
use std::rc::Rc;

use crate::engine::row::Row;
use crate::engine::spill::{Blob, Shelf};
use crate::event::{Corrupt, Micros, Origin, Reader, Writer};

/// A page is closed at this size, just below a size that the disk allocates.
const PAGE_BYTES: usize = if cfg!(test) { 60 } else { 7 << 10 };

#[derive(Debug, Default)]
pub struct Rows {
    /// The newest, which are in memory.
    held: VecDeque<Row>,
    paged: Option<Box<Paged>>,
}

/// Rows are numbered from the first that was ever paged. Never empty.
#[derive(Debug)]
struct Paged {
    shelf: Rc<Shelf>,
    pages: VecDeque<Page>,
    rows: Range<usize>,
}

#[derive(Debug)]
struct Page {
    blob: Blob,
    rows: Range<usize>,
    last: Micros,
    cache: OnceCell<Box<[Row]>>,
}

impl Rows {
    #[inline]
    pub fn len(&self) -> usize {
        self.held.len() + self.paged_len()
    }

    #[inline]
    fn paged_len(&self) -> usize {
        self.paged.as_ref().map_or(0, |paged| paged.rows.len())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.paged.is_none()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&Row> {
        (index < self.len()).then(|| &self[index])
    }

    #[inline]
    pub fn range(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = &Row> {
        range.map(|index| &self[index])
    }

    /// The rows in memory.
    #[inline]
    pub fn held(&self) -> &VecDeque<Row> {
        &self.held
    }

    /// The time of the last row, for which no page is read.
    pub fn newest(&self) -> Option<Micros> {
        self.held.back().map(|row| row.time).or_else(|| self.last_paged())
    }

    /// The time of the row before the one that was just pushed, for which no page is read.
    #[inline]
    pub fn previous(&self) -> Option<Micros> {
        self.held.iter().nth_back(1).map(|row| row.time).or_else(|| self.last_paged())
    }

    fn last_paged(&self) -> Option<Micros> {
        Some(self.paged.as_ref()?.pages.back()?.last)
    }

    #[inline(always)]
    pub(super) fn is_paged(&self) -> bool {
        self.paged.is_some()
    }

    #[inline(always)]
    pub(super) fn push(&mut self, row: &Row) {
        // Rows are large, and doubling would leave a quarter of their memory spare.
        let length = self.held.len();
        if length == self.held.capacity() {
            self.held.reserve_exact(if length == 0 { 1 } else { 3 + length / 4 });
        }
        row.copy_to(|copy| self.held.push_back(copy));
    }

    /// How many rows can go when those below `time` may. A page goes only as a whole.
    #[inline]
    pub(super) fn count_stale(&self, time: Micros) -> usize {
        if let Some(paged) = &self.paged
            && let Some(live) = paged.pages.iter().find(|page| page.last >= time)
        {
            return live.rows.start.saturating_sub(paged.rows.start);
        }
        self.paged_len() + self.held.iter().take_while(|row| row.time < time).count()
    }

    /// Drops the first rows. Returns the memory that this frees.
    #[inline]
    pub(super) fn drop_first(&mut self, mut count: usize) -> u64 {
        let mut bytes = 0;
        if let Some(paged) = &mut self.paged {
            let dropped = count.min(paged.rows.len());
            (bytes, count) = (paged.drop_first(dropped), count - dropped);
            self.paged.take_if(|paged| paged.rows.is_empty());
        }
        for _ in 0..count {
            bytes += self.held.pop_front().map_or(0, |row| row.bytes());
        }
        self.shrink();
        bytes
    }

    /// Drops the rows in memory that are below `time`. Returns how many, and the memory that this frees.
    #[inline(always)]
    pub(super) fn drop_held_below(&mut self, time: Micros) -> (usize, u64) {
        let (mut count, mut bytes) = (0, 0);
        while let Some(row) = self.held.pop_front_if(|row| row.time < time) {
            (count, bytes) = (count + 1, bytes + row.bytes());
        }
        self.shrink();
        (count, bytes)
    }

    #[inline(always)]
    fn shrink(&mut self) {
        if self.held.capacity() > 2 * self.held.len() + 40 {
            self.held.shrink_to(self.held.len() + self.held.len() / 4 + 4);
        }
    }

    /// The memory that they are charged with, apart from the pages that are cached.
    pub(super) fn bytes(&self) -> u64 {
        let pages = self.paged.as_ref().map_or(0, |paged| paged.pages.len());
        self.held.iter().map(Row::bytes).sum::<u64>() + pages as u64 * Page::BYTES
    }

    /// Moves the first rows that are in memory to pages.
    pub(super) fn page_out(&mut self, count: usize, shelf: &Rc<Shelf>) {
        let new = || Box::new(Paged { shelf: shelf.clone(), pages: VecDeque::new(), rows: 0..0 });
        let (mut bytes, mut rows) = (Vec::new(), 0);
        for (row, left) in self.held.drain(..count).zip((0..count).rev()) {
            row.spill(&mut Writer(&mut bytes));
            rows += 1;
            if left == 0 || bytes.len() >= PAGE_BYTES {
                let blob = shelf.put(std::mem::take(&mut bytes));
                self.paged.get_or_insert_with(new).add(blob, std::mem::take(&mut rows), row.time);
            }
        }
        self.held.shrink_to(self.held.len() + self.held.len() / 4);
    }

    pub(super) fn forget_cached(&mut self) {
        if let Some(Paged { shelf, pages, .. }) = self.paged.as_deref_mut() {
            pages.iter_mut().for_each(|page| page.forget(shelf));
        }
    }

    /// Goes through all rows, and keeps no page in memory for that.
    pub fn for_each(&self, mut visit: impl FnMut(&Row)) {
        if let Some(Paged { shelf, pages, rows }) = self.paged.as_deref() {
            for page in pages {
                let dropped = rows.start.saturating_sub(page.rows.start);
                page.read(shelf).iter().skip(dropped).for_each(&mut visit);
            }
        }
        self.held.iter().for_each(visit);
    }

    /// The pages stay where they are, and the bytes name them.
    pub(super) fn spill(&self, out: &mut Writer) {
        out.unsigned(self.paged.as_ref().map_or(0, |paged| paged.pages.len()) as u64);
        if let Some(Paged { pages, rows, .. }) = self.paged.as_deref() {
            for Page { blob, rows, last, .. } in pages {
                [blob.number, blob.bytes, rows.len() as u64]
                    .into_iter()
                    .for_each(|it| out.unsigned(it));
                out.signed(*last);
            }
            out.unsigned((rows.start - pages[0].rows.start) as u64);
        }
        out.unsigned(self.held.len() as u64);
        self.held.iter().for_each(|row| row.spill(out));
    }

    pub(super) fn recall(reader: &mut Reader, shelf: &Rc<Shelf>) -> Result<Self, Corrupt> {
        let mut rows = Self::default();
        if let count @ 1.. = reader.count()? {
            let pages = VecDeque::with_capacity(count);
            let mut paged = Paged { shelf: shelf.clone(), pages, rows: 0..0 };
            for _ in 0..count {
                let blob = Blob { number: reader.unsigned()?, bytes: reader.unsigned()? };
                paged.add(blob, reader.unsigned()? as usize, reader.signed()?);
            }
            paged.rows.start = reader.unsigned()? as usize;
            rows.paged = Some(Box::new(paged));
        }
        let count = reader.count()?;
        rows.held.reserve_exact(count + 1);
        (0..count).try_for_each(|_| Row::recall(reader).map(|row| rows.held.push_back(row)))?;
        Ok(rows)
    }
}

impl Index<usize> for Rows {
    type Output = Row;

    #[inline(always)]
    fn index(&self, index: usize) -> &Row {
        match &self.paged {
            None => &self.held[index],
            Some(paged) => paged.row(index, &self.held),
        }
    }
}

impl Paged {
    fn add(&mut self, blob: Blob, count: usize, last: Micros) {
        let rows = self.rows.end..self.rows.end + count;
        self.rows.end = rows.end;
        self.pages.push_back(Page { blob, rows, last, cache: OnceCell::new() });
    }

    #[inline(never)]
    fn row<'a>(&'a self, index: usize, held: &'a VecDeque<Row>) -> &'a Row {
        if let Some(index) = index.checked_sub(self.rows.len()) {
            return &held[index];
        }
        let number = self.rows.start + index;
        let page = &self.pages[self.pages.partition_point(|page| page.rows.end <= number)];
        let rows = page.cache.get_or_init(|| {
            let rows = page.read(&self.shelf);
            self.shelf.cached.update(|cached| cached + rows.iter().map(Row::bytes).sum::<u64>());
            rows
        });
        &rows[number - page.rows.start]
    }

    #[inline(never)]
    fn drop_first(&mut self, count: usize) -> u64 {
        self.rows.start += count;
        let mut bytes = 0;
        while let Some(mut page) = self.pages.pop_front_if(|page| page.rows.end <= self.rows.start)
        {
            page.forget(&self.shelf);
            self.shelf.remove(page.blob);
            bytes += Page::BYTES;
        }
        bytes
    }
}

impl Page {
    const BYTES: u64 = size_of::<Self>() as u64;

    /// If the disk fails, rows with no values let the search come to an end. Its result is void.
    fn read(&self, shelf: &Shelf) -> Box<[Row]> {
        let rows = shelf.read(self.blob).and_then(|bytes| {
            let mut reader = Reader(&bytes);
            shelf.checked(self.rows.clone().map(|_| Row::recall(&mut reader)).collect())
        });
        let stand_in = |number| Row::at(self.last, 0, Origin::at(i32::MIN, number as i64));
        rows.unwrap_or_else(|| self.rows.clone().map(stand_in).collect())
    }

    fn forget(&mut self, shelf: &Shelf) {
        let bytes = self.cache.take().iter().flatten().map(Row::bytes).sum::<u64>();
        shelf.cached.update(|cached| cached - bytes);
    }
}
