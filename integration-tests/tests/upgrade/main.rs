//! What a release stored and offered still works in today's binary.
//!
//! The tests that need the release's own binary are ignored: `make upgrade-test` and
//! `make record-release` run them. The others read what was recorded in `../../releases`.

mod rolling;
mod snapshot;
mod stored;
mod surface;
mod workload;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use integration_tests::{Broker, Kafka, repository};

/// A new broker, since a recorded application has a fixed id.
fn kafka() -> &'static Kafka {
    static BROKER: LazyLock<Kafka> =
        LazyLock::new(|| Box::leak(Box::new(Broker::start())).kafka.clone());
    &BROKER
}

fn from_make(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: see the Makefile"))
}

/// The last release's binary.
fn old_binary() -> PathBuf {
    from_make("SEQUELA_OLD_BIN").into()
}

/// Where to record the last release.
fn last_release() -> PathBuf {
    repository().join("integration-tests/releases").join(from_make("SEQUELA_OLD_COMMIT"))
}

/// The folder of each recorded release.
fn releases() -> Vec<PathBuf> {
    let mut folders = entries(&repository().join("integration-tests/releases"));
    folders.retain(|path| path.is_dir());
    assert!(!folders.is_empty(), "no release is recorded");
    folders
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_else(|why| panic!("{}: {why}", path.display()))
}

fn write(path: &Path, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}
