//! The disk that state spills to: a B-tree in a file that has no name, so that nothing is left
//! behind however the process ends.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use redb::{
    BackendError, Database, Durability, ReadOnlyTable, ReadableDatabase, ReadableTable,
    StorageBackend, TableDefinition,
};

use crate::engine::{Disk, DiskError, DiskFile, DiskSpace};

const ENTRIES: TableDefinition<u128, &[u8]> = TableDefinition::new("entries");

/// For each file. The system's page cache does the rest.
const CACHE_BYTES: usize = 2 << 20;

#[derive(Debug)]
struct Folder(PathBuf);

/// The space in `folder`, which is created if it is missing. By default that is the system's
/// temporary folder, and `bytes` is half of what is free there.
pub fn open(folder: Option<&Path>, bytes: Option<u64>) -> Result<DiskSpace, DiskError> {
    let folder = Folder(folder.map_or_else(std::env::temp_dir, Path::to_owned));
    folder.create_unnamed()?;
    let free = rustix::fs::statvfs(&folder.0).map_err(|error| failure(&folder.0, error))?;
    let bytes = bytes.unwrap_or(free.f_bavail.saturating_mul(free.f_frsize) / 2);
    Ok(DiskSpace { disk: Arc::new(folder), bytes, seed: fastrand::u64(..) })
}

fn failure(folder: &Path, error: impl std::fmt::Display) -> DiskError {
    DiskError(format!("cannot keep state in {}: {error}", folder.display()))
}

impl Folder {
    fn create_unnamed(&self) -> Result<File, DiskError> {
        let file = std::fs::create_dir_all(&self.0).and_then(|()| tempfile::tempfile_in(&self.0));
        file.map_err(|error| failure(&self.0, error))
    }
}

impl Disk for Folder {
    fn create(&self) -> Result<Box<dyn DiskFile>, DiskError> {
        let file = Unsynced(self.create_unnamed()?);
        let database = Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(file);
        let database = database.map_err(|error| failure(&self.0, error))?;
        Ok(Box::new(Tree { entries: None, database, folder: self.0.clone() }))
    }
}

#[derive(Debug)]
struct Tree {
    /// As of the last write.
    entries: Option<ReadOnlyTable<u128, &'static [u8]>>,
    database: Database,
    folder: PathBuf,
}

impl Tree {
    fn read<T: Default>(
        &self,
        read: impl FnOnce(&ReadOnlyTable<u128, &'static [u8]>) -> redb::Result<T>,
    ) -> Result<T, DiskError> {
        let result = self.entries.as_ref().map(read).transpose();
        result.map(Option::unwrap_or_default).map_err(|error| failure(&self.folder, error))
    }

    fn commit(
        &mut self,
        changes: &mut dyn Iterator<Item = (u128, Option<Vec<u8>>)>,
    ) -> Result<(), redb::Error> {
        // A reader would keep the pages that this write frees.
        self.entries = None;
        let mut transaction = self.database.begin_write()?;
        transaction.set_durability(Durability::None)?;
        let mut entries = transaction.open_table(ENTRIES)?;
        for (key, value) in changes {
            match value {
                Some(value) => entries.insert(key, &value[..])?,
                None => entries.remove(key)?,
            };
        }
        drop(entries);
        transaction.commit()?;
        self.entries = Some(self.database.begin_read()?.open_table(ENTRIES)?);
        Ok(())
    }
}

impl DiskFile for Tree {
    fn get(&self, key: u128) -> Result<Option<Vec<u8>>, DiskError> {
        self.read(|entries| Ok(entries.get(key)?.map(|value| value.value().to_vec())))
    }

    fn scan(&self, keys: Range<u128>, bytes: usize) -> Result<Vec<(u128, Vec<u8>)>, DiskError> {
        self.read(|entries| {
            let (mut found, mut read) = (Vec::new(), 0);
            let mut entries = entries.range(keys)?;
            while read < bytes
                && let Some((key, value)) = entries.next().transpose()?
            {
                read += value.value().len();
                found.push((key.value(), value.value().to_vec()));
            }
            Ok(found)
        })
    }

    fn write(
        &mut self,
        changes: &mut dyn Iterator<Item = (u128, Option<Vec<u8>>)>,
    ) -> Result<(), DiskError> {
        self.commit(changes).map_err(|error| failure(&self.folder, error))
    }
}

/// No later process reads the file, so nothing need wait for the device.
#[derive(Debug)]
struct Unsynced(File);

impl StorageBackend for Unsynced {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.0.read_exact_at(out, offset)?)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        Ok(self.0.set_len(length)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.0.write_all_at(data, offset)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_an_ordered_map_and_has_no_name() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = Folder(folder.path().join("new")).create().unwrap();
        assert_eq!(file.get(1), Ok(None));
        let value = |key: u128| vec![key as u8; 1000];
        file.write(&mut (0..5000).map(|key| (key << 100, Some(value(key))))).unwrap();
        file.write(&mut [(3 << 100, None)].into_iter()).unwrap();
        assert_eq!((file.get(2 << 100), file.get(3 << 100)), (Ok(Some(value(2))), Ok(None)));
        let scanned = file.scan(2 << 100..u128::MAX, 2500).unwrap();
        assert_eq!(scanned, [2, 4, 5].map(|key| (key << 100, value(key))));
        assert_eq!(std::fs::read_dir(folder.path().join("new")).unwrap().count(), 0);
    }
}
