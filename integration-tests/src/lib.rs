//! Drives the built `sequela` binary against real services.

mod api;
mod app;
mod broker;
mod cluster;
mod kafka;
mod process;
mod requests;
mod wait;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use api::{Api, Tail};
pub use app::{App, Service, TASKS, assert_same_matches, await_shared_tasks};
pub use broker::{Broker, shared_kafka};
pub use cluster::{Cluster, Coordinator};
pub use kafka::{Kafka, Placement, Reader, Record, Writer, block_on};
pub use process::{Process, free_port};
pub use requests::set_produce_quota;
pub use wait::{wait_for, wait_until, wait_up_to};

/// The binary under test: `SEQUELA_BIN`, or else the one that cargo built with the tests.
pub fn sequela_path() -> PathBuf {
    if let Some(path) = std::env::var_os("SEQUELA_BIN") {
        return repository().join(path);
    }
    let name = format!("sequela{}", std::env::consts::EXE_SUFFIX);
    let tests = std::env::current_exe().expect("the test binary has a path");
    let mut candidates = tests.ancestors().skip(1).map(|folder| folder.join(&name));
    candidates
        .find(|path| path.is_file())
        .expect("sequela is not built: run `cargo build`, or set SEQUELA_BIN")
}

/// A command that runs the binary under test.
pub fn sequela() -> Command {
    Command::new(sequela_path())
}

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the package is inside the workspace")
}
