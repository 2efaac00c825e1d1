//! `make soak`: a thousand live events a second, while memory and internal topics are watched.

use std::path::Path;
use std::time::Duration;

use integration_tests::{Broker, TASKS, wait_until};

use crate::shop::Shop;
use crate::{now_ms, size_from};

const SAMPLES: usize = 40;
const COLUMNS: [&str; 4] = ["memory", "shuffle", "changelog", "status"];

/// The service's own settings, except that tombstones and transaction markers stay for a minute.
/// With its two hours, the changelog would level off only long after this run.
const CHANGELOG: [(&str, &str); 4] = [
    ("cleanup.policy", "compact"),
    ("segment.ms", "180000"),
    ("min.compaction.lag.ms", "60000"),
    ("delete.retention.ms", "60000"),
];

/// What the partitions of a topic take on the broker's disk.
fn stored_bytes(data: &Path, topic: &str) -> u64 {
    let list = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let partitions = list(data).filter(|it| it.file_name().to_string_lossy().starts_with(topic));
    let files = partitions.flat_map(|partition| list(&partition.path()));
    let segments = files.filter(|file| file.path().extension().is_some_and(|it| it == "log"));
    segments.filter_map(|segment| Some(segment.metadata().ok()?.len())).sum()
}

#[test]
#[ignore = "takes twenty minutes"]
fn memory_stays_flat_and_internal_topics_bounded() {
    let length_ms = 1000 * size_from("SEQUELA_SOAK_SECONDS", 1200) as i64;
    let broker = Broker::start_with(|folder, _| {
        // So that what is purged leaves the disk soon.
        let sweep = "log.retention.check.interval.ms=10000";
        std::fs::write(folder.join("extra.properties"), sweep).unwrap();
    });
    let mut shop = Shop::open(&broker.kafka);
    shop.app.kafka.create_topic_with(&shop.app.name("APP-changelog"), TASKS, &CHANGELOG);
    let mut service = shop.app.start();
    let (started, data) = (now_ms(), broker.folder().join("data"));
    shop.time = started;

    println!("\nsecond, state entries, then KiB of {}", COLUMNS.join(", "));
    let mut samples = Vec::new();
    for sample in 1..=SAMPLES as i64 {
        while shop.time < started + length_ms * sample / SAMPLES as i64 {
            std::thread::sleep(Duration::from_millis(50));
            shop.feed((now_ms() - shop.time).max(0) as usize);
        }
        let sizes = COLUMNS.map(|column| match column {
            "memory" => service.memory("VmRSS") >> 10,
            topic => stored_bytes(&data, &format!("{}-{topic}", shop.app.id)) >> 10,
        });
        let entries = service.metric("sequela_state_entries").unwrap_or_default();
        println!("{:>5} {entries:>6} {sizes:>7?}", (shop.time - started) / 1000);
        samples.push(sizes);
    }
    // No event moves the clock past the wall clock, so the windows must really have passed.
    wait_until("the last windows to pass", || now_ms() > shop.time + 5000);
    shop.close_and_compare(&mut [service]);

    // Steady growth would double the peak from the first half to the second. Most of the
    // changelog's peak is its open segment, so a leak shows less there.
    let (first, second) = samples.split_at(SAMPLES / 2);
    for (column, (name, allowed)) in COLUMNS.iter().zip([1.15, 1.5, 1.25, 1.5]).enumerate() {
        let [early, late] =
            [first, second].map(|half| half.iter().map(|it| it[column]).max().unwrap());
        println!("{name}: at most {early} KiB in the first half, {late} KiB in the second");
        assert!(late as f64 <= early as f64 * allowed, "{name} grew");
    }
}
