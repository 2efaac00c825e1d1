//! Runs the JavaScript tests of `integration-tests/console`.

use std::process::Command;
use std::sync::Once;
use std::time::Duration;

use integration_tests::{Process, repository, wait_up_to};

/// Calls `meanwhile` again and again until they end. They must pass.
pub fn run_tests(files: &[&str], environment: &[(&str, &str)], mut meanwhile: impl FnMut()) {
    static TOOLS: Once = Once::new();
    TOOLS.call_once(|| {
        let mut make = Command::new("make");
        let status = make.args(["--silent", "console-tools"]).current_dir(repository()).status();
        assert!(
            status.is_ok_and(|it| it.success()),
            "the console's tests need make, Node 20 and npm"
        );
    });
    let mut node = Command::new("node");
    node.args(["--test", "--test-concurrency=1", "--test-reporter=spec"]).args(files);
    node.current_dir(repository().join("integration-tests/console"));
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut tests = Process::start(node.envs(environment.iter().copied()), log.path());
    let status = wait_up_to(Duration::from_secs(900), "the JavaScript tests", || {
        meanwhile();
        tests.exited()
    });
    assert!(status.success(), "{}", tests.log());
    println!("{}", tests.log());
}
