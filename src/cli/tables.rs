//! Loads the tables that need no broker.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::failure::Failure;
use crate::catalog::{Catalog, Table, TableSource};
use crate::engine::Tables;
use crate::event::Value;
use crate::format::{Chunk, Expected, FileReader, NoRegistry, TableDecoder};

/// A table's keys and rows, if they are listed or in a file. Of two rows with one key, the later counts.
pub fn rows(table: &Table) -> Result<Vec<(Value, Value)>, Failure> {
    let decoder = TableDecoder::new(table, Arc::new(NoRegistry));
    let rows = match &table.source {
        TableSource::Rows(rows) => {
            let row = |(row, number): (&Value, u64)| {
                decoder.row(row.clone()).map_err(|error| format!("row {number}: {error}"))
            };
            rows.iter().zip(1..).map(row).collect()
        }
        TableSource::File(path) => read_file(table, path),
        TableSource::Topic(..) => Ok(Vec::new()),
    };
    rows.map_err(|cause| format!("table `{}`: {cause}", table.name).into())
}

/// One bad row refuses the file: a table with a row missing would give wrong matches in silence.
fn read_file(table: &Table, path: &Path) -> Result<Vec<(Value, Value)>, String> {
    let name = path.display().to_string();
    let unreadable = |error| format!("cannot read {name}: {error}");
    let file = File::open(path).map_err(unreadable)?;
    let mut reader =
        FileReader::open(&name, Box::new(file), &Expected::of_table(table)).map_err(unreadable)?;
    let mut decoder = TableDecoder::for_rows(table, reader.schema());
    let (mut chunk, mut rows) = (Chunk::default(), Vec::new());
    while reader.read(&mut chunk).map_err(unreadable)? {
        for (line, bytes) in chunk.records() {
            let at = |error| format!("{name}:{line}: {error}");
            rows.extend(
                bytes.map_err(Clone::clone).and_then(|bytes| decoder.rows(bytes)).map_err(at)?,
            );
        }
    }
    Ok(rows)
}

/// The tables whose rows are listed or in files. One that comes from a topic is left empty.
pub fn load(catalog: &Catalog) -> Result<Tables, Failure> {
    let tables = Tables::default();
    for table in catalog.tables.values() {
        tables.replace(table, rows(table)?.into_iter());
    }
    Ok(tables)
}

/// A warning for each table that [`load`] leaves empty.
pub fn unloaded(catalog: &Catalog) -> impl Iterator<Item = String> {
    let from_topics =
        catalog.tables.values().filter(|it| matches!(it.source, TableSource::Topic(..)));
    from_topics
        .map(|table| format!("table `{}` comes from a topic, so here it is empty", table.name))
}
