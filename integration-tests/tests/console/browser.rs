//! Runs the JavaScript tests of `integration-tests/console` against a demo.

use std::process::Command;
use std::time::{Duration, SystemTime};

use integration_tests::{Process, repository, wait_up_to};
use serde_json::json;

use crate::demo::Demo;

const TOKEN: &str = "open-sesame";
const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";

#[test]
fn the_console_works_in_chromium_and_the_openapi_document_is_true() {
    let tools =
        Command::new("make").args(["--silent", "console-tools"]).current_dir(repository()).status();
    assert!(
        tools.is_ok_and(|status| status.success()),
        "the console's tests need make, Node 20 and npm"
    );

    let demo = Demo::start(&[("token", TOKEN)]);
    let mut node = Command::new("node");
    node.args([
        "--test",
        "--test-concurrency=1",
        "--test-reporter=spec",
        "console.test.js",
        "openapi.test.js",
    ])
    .current_dir(repository().join("integration-tests/console"))
    .envs([
        ("DEMO_URL", demo.api.url.as_str()),
        ("DEMO_TOKEN", TOKEN),
        ("DEMO_MARKUP", MARKUP),
    ]);
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut tests = Process::start(&mut node, log.path());

    // While they run, one streetlight has markup for a name, and sends markup that isn't JSON.
    let writer = demo.kafka.writer();
    let status = wait_up_to(Duration::from_secs(600), "the JavaScript tests", || {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
        let reading = json!({"ts": now, "id": MARKUP, "district": "harbour", "kw": 0});
        writer.send("sequela-demo.streetlights", 0, &reading.to_string());
        writer.send("sequela-demo.offices", 0, MARKUP);
        writer.flush();
        tests.exited()
    });
    assert!(status.success(), "{}", tests.log());
    println!("{}", tests.log());
}
