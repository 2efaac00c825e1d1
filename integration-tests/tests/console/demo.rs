//! `sequela demo`, which the other modules also use as their service.

use std::collections::BTreeSet;

use integration_tests::{Api, Kafka, Process, sequela, wait_until};
use serde_json::json;
use tempfile::TempDir;

pub struct Demo {
    pub process: Process,
    pub api: Api,
    pub kafka: Kafka,
    _folder: TempDir,
}

impl Demo {
    /// Runs outside the checkout, and returns once it is ready. `settings` are those of `http`.
    pub fn start(settings: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = sequela();
        command.args(["demo", "--listen", "127.0.0.1:0"]).current_dir(folder.path());
        for (name, value) in settings {
            command.env(format!("SEQUELA__HTTP__{}", name.to_uppercase()), value);
        }
        let mut process = Process::start(&mut command, &folder.path().join("demo.log"));
        let mut second_word =
            |label| process.wait_for_log(label).split_whitespace().nth(1).unwrap().to_string();
        let (mut api, kafka) =
            (Api::at(second_word("  Console  ")), Kafka::at(&second_word("  Kafka  ")));
        api.token =
            settings.iter().find(|(name, _)| *name == "token").map(|(_, token)| token.to_string());
        wait_until("the demo's patterns to run", || {
            api.call("GET", "/patterns/storm").1["status"] == "running"
        });
        // Patterns run once the catalog is read, which can be before the tasks are restored.
        wait_until("the demo to be ready", || Api::answer(api.request("GET", "/readyz")).0 == 200);
        Self { process, api, kafka, _folder: folder }
    }

    /// The patterns whose matches it has printed.
    fn fired(&self) -> BTreeSet<String> {
        let log = self.process.log();
        let matches = log.lines().filter(|line| line.ends_with('}'));
        matches.filter_map(|line| line.split_whitespace().nth(1).map(String::from)).collect()
    }
}

#[test]
fn the_weather_sets_off_the_patterns_and_the_demo_stops_cleanly() {
    let mut demo = Demo::start(&[]);
    assert!(demo.process.log().contains("not durable"));
    let mut expected = BTreeSet::new();
    for (wind, sun, patterns) in [
        (60, 80, &["load_spike"][..]),
        (100, 0, &["nightfall", "storm"]),
        (0, 80, &["shortfall_rare_first", "shortfall_rare_last"]),
    ] {
        assert_eq!(demo.api.send("PUT", "/city", &json!({"wind": wind, "sun": sun})).0, 200);
        expected.extend(patterns.iter().map(|name| name.to_string()));
        wait_until("the weather's patterns to fire", || demo.fired().is_superset(&expected));
        assert_eq!(demo.fired(), expected);
    }

    // A commit's matches are printed one by one, so the two agree only between commits.
    wait_until("the two join orders to give the same matches", || {
        let log = demo.process.log();
        let [first, last] = ["shortfall_rare_first", "shortfall_rare_last "].map(|name| {
            let own = log.lines().filter(|line| line.contains(name));
            own.map(|line| line.replace(name, "")).collect::<BTreeSet<_>>()
        });
        first == last
    });

    demo.process.signal("INT");
    assert!(demo.process.wait_for_exit().success());
    assert!(!demo.process.log().contains("ERROR"));
}

#[test]
fn a_port_in_use_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let output = sequela().args(["demo", "--listen", &address]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains(&format!("can't listen on `{address}`"))
    );
}
