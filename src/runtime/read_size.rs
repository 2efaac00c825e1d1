//! How many records to take from a partition, so that they add about so many bytes to a batch.

/// It starts small and at most doubles, since nothing is known of a record before it is read.
#[derive(Default)]
pub struct ReadSize {
    last_records: usize,
    bytes_a_record: usize,
}

impl ReadSize {
    pub fn records(&self, bytes: usize, most: usize) -> usize {
        (bytes / self.bytes_a_record.max(1)).min(2 * self.last_records).clamp(1, most)
    }

    /// Notes what a read of up to `asked` records gave.
    pub fn note(&mut self, asked: usize, records: usize, bytes: usize) {
        if let Some(each) = bytes.checked_div(records) {
            (self.last_records, self.bytes_a_record) = (asked, each);
        }
    }
}
