//! `make bench-recovery`: how long it takes to come back, by the number of stored events.

use std::time::{Duration, Instant};

use integration_tests::{App, Broker, wait_up_to};

use crate::{LONG_AGO, PAIRS, size_from};

const PARTITIONS: usize = 4;
const EVENTS_PER_KEY: usize = 10;

#[test]
#[ignore = "a benchmark"]
fn by_stored_events() {
    let broker = Broker::start_with(|folder, command| {
        command.env("KAFKA_JAVA_OPTIONS", "-Xmx1g -XX:+UseParallelGC");
        // Kafka's default, which the other tests shorten.
        let sweep = "transaction.abort.timed.out.transaction.cleanup.interval.ms=10000";
        std::fs::write(folder.join("extra.properties"), sweep).unwrap();
    });
    let unit = size_from("SEQUELA_TEST_EVENTS", 1_000_000);
    println!(
        "\nstored events | SIGKILL to next match | start to ready | peak memory after restore"
    );
    for stored in [unit, 3 * unit, 10 * unit] {
        let mut app = App::new(&broker.kafka, &PAIRS.replace("1 MINUTE", "1 DAY"));
        app.set("tasks", "8").set("threads", "2").set("limits/memory", "16GiB");
        app.create_topic("APP.events", PARTITIONS as i32);
        let (next_match, restore, memory) = measure(&app, stored);
        println!("{stored:>13} | {next_match:>21.1?} | {restore:>14.1?} | {} MiB", memory >> 20);
    }
}

fn measure(app: &App, stored: usize) -> (Duration, Duration, u64) {
    let (topic, writer) =
        (app.name("APP.events"), app.kafka.writer_with(&[("compression.type", "lz4")]));
    let send = |index: usize, user: usize, step: u8| {
        let time = LONG_AGO + index as i64;
        let event = format!(r#"{{"ts":{time},"user":"u{user}","step":{step}}}"#);
        writer.send(&topic, (index % PARTITIONS) as i32, &event);
    };
    let keys = stored / EVENTS_PER_KEY;
    (0..stored).for_each(|index| send(index, index % keys, 1));
    writer.flush();
    let mut service = app.start();
    wait_up_to(Duration::from_secs(1800), "every event to be stored", || {
        (service.metric("sequela_state_entries") >= Some(stored as f64)).then_some(())
    });
    let mut pairs = app.reader("APP.pairs");

    // It dies at work, most likely with a transaction open.
    let busy_until = Instant::now() + Duration::from_millis(fastrand::u64(500..600));
    let mut index = stored;
    while Instant::now() < busy_until {
        send(index, keys + index, 1);
        index += 1;
        std::thread::sleep(Duration::from_micros(200));
    }
    service.kill();
    let killed = Instant::now();
    service = app.spawn();
    send(index, 0, 2);
    writer.flush();
    pairs.at_least(1);
    let next_match = killed.elapsed();
    service.stop();
    assert_eq!(pairs.to_end().len(), EVENTS_PER_KEY, "a stored event was lost or doubled");

    let started = Instant::now();
    let service = app.start();
    (next_match, started.elapsed(), service.memory("VmHWM"))
}
