//! Today's binary goes on from the records that a release left when it was killed in mid-stream.

use std::collections::BTreeSet;
use std::path::Path;

use integration_tests::{Api, App, Service, wait_until};
use serde_json::Value;

use crate::snapshot::{self, Partition};
use crate::workload::{API_PATTERNS, FILE_PATTERNS, SINKS, STREAMS, Workload};
use crate::workload::{application, assert_finishes_with, replay};
use crate::{entries, last_release, read, releases, write};

const INTERNAL_TOPICS: [&str; 4] = ["APP-catalog", "APP-status", "APP-changelog", "APP-shuffle"];

fn application_id(release: &Path) -> String {
    format!("stored-{}", release.file_name().unwrap().display())
}

#[test]
fn what_each_release_stored_is_finished_with_exactly_the_matches_of_replay() {
    for release in releases() {
        let [files, api] = ["files.yaml", "api.yaml"].map(|name| read(&release.join(name)));
        let app = application(&application_id(&release), &files, &api);
        let partitions = snapshot::parse(&read(&release.join("topics.jsonl")));
        let events = release.join("events");
        assert_each_pattern_needs_its_state(&app, &events, &partitions);

        snapshot::load(&app, &partitions);
        assert_finishes_with(&app, &mut [app.spawn()], &replay(&app, &events, &[]));
    }
}

/// Were a pattern to start empty on the unread input, its matches would be wrong.
fn assert_each_pattern_needs_its_state(app: &App, events: &Path, partitions: &[Partition]) {
    let values = |topic: &str| -> Vec<String> {
        let topic = app.name(topic);
        let records = partitions.iter().filter(|it| it.topic == topic).flat_map(|it| &it.records);
        records.map(|it| String::from_utf8(it.value.clone().unwrap()).unwrap()).collect()
    };
    for file in entries(events) {
        let stream = file.file_stem().unwrap().display();
        app.write(&format!("unread/{stream}.jsonl"), &values(&format!("APP.{stream}")).join("\n"));
    }
    let matches = |events: &Path| -> BTreeSet<(String, String)> {
        let lines = replay(app, events, &["--envelope", "--sort"]).into_iter();
        let envelopes = lines.map(|line| line.parse::<Value>().unwrap());
        envelopes.map(|it| (it["pattern"].to_string(), it["value"].to_string())).collect()
    };
    let written = SINKS.into_iter().flat_map(values);
    let written: BTreeSet<_> = written.map(|it| it.parse::<Value>().unwrap().to_string()).collect();
    let (all, from_empty) = (matches(events), matches(&app.path("unread")));
    let needing = all.difference(&from_empty).filter(|(_, value)| !written.contains(value));
    let needing: BTreeSet<_> = needing.map(|(pattern, _)| pattern).collect();
    let texts = ["all/files.yaml", "all/api.yaml"].map(|file| read(&app.path(file))).concat();
    assert_eq!(needing.len(), texts.matches("PATTERN ").count(), "only {needing:?} need state");
}

#[test]
#[ignore = "writes the test data: `make record-release`"]
fn record_what_the_last_release_stores() {
    let release = last_release();
    let mut workload = Workload::new(&application_id(&release));
    // The tasks of the instance that dies first must not move to the other.
    workload.app.set("kafka/properties/session.timeout.ms", "240000");
    let [mut first, mut second] = workload.start_old();
    // In several checkpoints, so that some segments have expired.
    for _ in 0..6 {
        workload.feed(60);
        await_committed_inputs(&workload.app, &mut first);
        await_committed_inputs(&workload.app, &mut second);
    }
    wait_until("matches", || {
        SINKS.iter().all(|sink| !workload.app.reader(sink).to_end().is_empty())
    });
    // What the second now sends to the first one's tasks stays in the shuffle topic.
    first.kill();
    workload.feed(60);
    await_committed_inputs(&workload.app, &mut second);
    second.kill();
    workload.feed(80);
    workload.close();

    let others = INTERNAL_TOPICS.iter().chain(&SINKS).map(|topic| workload.app.name(topic));
    let topics = others.chain(STREAMS.iter().map(|stream| workload.topic(stream)));
    let partitions: Vec<_> = topics.flat_map(|it| snapshot::take(&workload.app, &it)).collect();
    for topic in INTERNAL_TOPICS.map(|topic| workload.app.name(topic)) {
        assert!(partitions.iter().any(|it| it.topic == topic && !it.records.is_empty()), "{topic}");
    }
    write(&release.join("topics.jsonl"), &snapshot::print(&partitions));
    write(&release.join("files.yaml"), FILE_PATTERNS);
    write(&release.join("api.yaml"), API_PATTERNS);
    workload.save_events(&release.join("events"));
}

/// Waits until the instance has committed all that is in the input partitions of its tasks.
fn await_committed_inputs(app: &App, instance: &mut Service) {
    let api = Api::at(instance.url());
    let name = api.get("/application")["instance"].take();
    wait_until("the instance to commit its input", || {
        let topology = api.get("/instances");
        let all = topology["partitions"].as_array().unwrap().iter();
        let mut own = all.filter(|partition| partition["instance"] == name).peekable();
        own.peek().is_some()
            && own.all(|partition| {
                let topic = partition["topic"].as_str().unwrap();
                let number = partition["partition"].as_u64().unwrap() as usize;
                snapshot::committed(app, topic)[number] == Some(app.kafka.ranges(topic)[number].end)
            })
    });
}
