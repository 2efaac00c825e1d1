//! The application that is upgraded. To cover more, add a pattern to `files.yaml` or `api.yaml`,
//! and a field or a stream to `STREAMS`. Then run `make record-release`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use integration_tests::{Api, App, Reader, Service, Writer};
use integration_tests::{assert_same_matches, await_shared_tasks, wait_until};
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use crate::{entries, kafka, old_binary, write};

pub const FILE_PATTERNS: &str = include_str!("files.yaml");
pub const API_PATTERNS: &str = include_str!("api.yaml");
pub const SINKS: [&str; 2] = ["APP.alerts", "APP.unpaid"];

pub struct Stream {
    /// Its topic is `APP.` and this.
    pub name: &'static str,
    partitions: i32,
    /// The field that places its records. Without one they land anywhere.
    key: Option<&'static str>,
    /// An event without its time.
    event: fn(&mut Rng) -> Value,
}

pub const STREAMS: [Stream; 3] = [
    Stream { name: "orders", partitions: 3, key: None, event: purchase },
    Stream { name: "payments", partitions: 2, key: None, event: purchase },
    Stream { name: "readings", partitions: 4, key: Some("device"), event: reading },
];

fn purchase(random: &mut Rng) -> Value {
    let price = ["0.10", "0.1", "5.00", "19.99", "210.04", "1e-2"][random.usize(..6)];
    json!({
        "customer": format!("c{}", random.u32(..8)),
        "amount": random.u32(..1000),
        "rate": f64::from(random.u32(5..13)) / 10.0,
        "price": price,
        "serial": random.u64(1 << 63..),
    })
}

fn reading(random: &mut Rng) -> Value {
    let level = f64::from(random.u32(..1000)) / 10.0;
    json!({"device": format!("d{}", random.u32(..12)), "level": level})
}

/// In January 2025, so that the wall clock plays no part.
const START_MS: i64 = 1_736_899_200_000;
/// Between events, whose times are distinct and in order.
const STEP_MS: i64 = 100;
/// Longer than any pattern waits.
const CLOSING_MS: i64 = 3_600_000;

pub struct Workload {
    pub app: App,
    writer: Writer,
    random: Rng,
    time: i64,
    /// The lines sent, by stream.
    sent: BTreeMap<&'static str, String>,
}

impl Workload {
    pub fn new(id: &str) -> Self {
        let app = application(id, FILE_PATTERNS, API_PATTERNS);
        for stream in &STREAMS {
            app.create_topic(&format!("APP.{}", stream.name), stream.partitions);
        }
        let (writer, random) = (kafka().writer(), Rng::with_seed(7));
        Self { app, writer, random, time: START_MS, sent: BTreeMap::new() }
    }

    /// Two instances of the last release, which run all the patterns.
    pub fn start_old(&self) -> [Service; 2] {
        let mut instances = [(); 2].map(|()| self.app.spawn_binary(&old_binary()));
        await_shared_tasks(&mut instances);
        let file: Value = serde_saphyr::from_str(API_PATTERNS).unwrap();
        for text in file["patterns"].as_array().unwrap() {
            send_pattern(&mut instances, text.as_str().unwrap());
        }
        instances
    }

    /// Waits for the broker, but not for the service.
    pub fn feed(&mut self, count: usize) {
        for _ in 0..count {
            let stream = &STREAMS[self.random.usize(..STREAMS.len())];
            let mut event = (stream.event)(&mut self.random);
            event["ts"] = self.time.into();
            self.time += STEP_MS;
            let (topic, line) = (self.topic(stream), event.to_string());
            let record = BaseRecord::to(&topic).payload(line.as_bytes());
            self.writer.send_record(match stream.key {
                Some(field) => record.key(event[field].as_str().unwrap().as_bytes()),
                None => record.partition(self.random.i32(0..stream.partitions)),
            });
            self.sent.entry(stream.name).or_default().extend([&line, "\n"]);
        }
        self.writer.flush();
    }

    /// Moves the clock past every window, with events that have no key and so match nothing.
    pub fn close(&self) {
        let event = json!({"ts": self.time + CLOSING_MS}).to_string();
        for stream in &STREAMS {
            (0..stream.partitions).for_each(|at| self.writer.send(&self.topic(stream), at, &event));
        }
        self.writer.flush();
    }

    /// Writes a file for each stream, with all that was fed.
    pub fn save_events(&self, folder: &Path) {
        for (stream, lines) in &self.sent {
            write(&folder.join(format!("{stream}.jsonl")), lines);
        }
    }

    pub fn topic(&self, stream: &Stream) -> String {
        self.app.name(&format!("APP.{}", stream.name))
    }
}

/// The service gets only the first set as a file. `replay` gets both.
pub fn application(id: &str, file_patterns: &str, api_patterns: &str) -> App {
    let app = App::with_id(kafka(), id, file_patterns);
    app.write("all/files.yaml", file_patterns);
    app.write("all/api.yaml", api_patterns);
    app
}

/// Sends a pattern to the first instance, and waits until all of them run it.
#[track_caller]
pub fn send_pattern(instances: &mut [Service], text: &str) {
    let name = text.split_whitespace().nth(1).unwrap();
    let api = Api::at(instances[0].url());
    let (status, answer) = api.put_pattern(name, text);
    assert_eq!(status, 201, "{answer}");
    wait_until(&format!("every instance to run `{name}`"), || {
        let pattern = api.get(&format!("/patterns/{name}"));
        pattern["instances"].as_array().unwrap().len() == instances.len()
    });
}

/// What `replay` finds with both sets of patterns, in a folder with a file for each stream.
pub fn replay(app: &App, events: &Path, options: &[&str]) -> Vec<String> {
    let inputs = entries(events)
        .into_iter()
        .map(|file| format!("--input={}={}", file.file_stem().unwrap().display(), file.display()));
    let inputs: Vec<_> = inputs.collect();
    let arguments = inputs.iter().map(String::as_str).chain(options.iter().copied());
    app.replay_of("all", &arguments.collect::<Vec<_>>())
}

/// Stops the instances once they have found enough, and compares all that was ever committed.
#[track_caller]
pub fn assert_finishes_with(app: &App, instances: &mut [Service], expected: &[String]) {
    let mut sinks = SINKS.map(|topic| app.reader(topic));
    // A service that lost state never finds enough, and the comparison then says what is missing.
    let started = Instant::now();
    wait_until("the matches", || {
        sinks.iter_mut().map(|sink| sink.poll().len()).sum::<usize>() >= expected.len()
            || instances.iter_mut().any(|instance| instance.exited().is_some())
            || started.elapsed() > Duration::from_secs(100)
    });
    instances.iter_mut().for_each(Service::stop);
    assert_same_matches(sinks.iter_mut().flat_map(Reader::to_end), expected);
    assert!(app.reader("APP-dead-letters").to_end().is_empty());
    println!("{} matches, exactly as replay finds them", expected.len());
}
