//! `sequela rescale`.

use std::time::Duration;

use integration_tests::{App, Process, block_on, shared_kafka, wait_until};
use rdkafka::admin::AdminOptions;
use rdkafka::producer::BaseRecord;
use rdkafka::{Offset, TopicPartitionList};
use serde_json::json;

use crate::shop::{Shop, events};
use crate::{LONG_AGO, PAIRS, assert_refuses_to_run, pair, pairs_app, step, users};

/// The exit status, and both outputs.
fn rescale(app: &App, arguments: &[&str]) -> (Option<i32>, String) {
    let output = app.command("rescale").args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn move_to(app: &mut App, tasks: usize) {
    let (status, said) = rescale(app, &["--tasks", &tasks.to_string(), "--execute"]);
    assert_eq!(status, Some(0), "{said}");
    assert_eq!(app.kafka.ranges(&app.name("APP-shuffle")).len(), tasks);
    assert!(!app.kafka.has_topic(&app.name("APP-rescale")));
    app.set("tasks", &tasks.to_string());
}

/// Deletes all that the application has read of a topic.
fn empty(app: &App, topic: &str) {
    let (topic, mut all) = (app.name(topic), TopicPartitionList::new());
    for partition in 0..app.kafka.ranges(&topic).len() {
        all.add_partition(&topic, partition as i32);
    }
    let mut config = app.kafka.config();
    let group: rdkafka::consumer::BaseConsumer = config.set("group.id", &app.id).create().unwrap();
    let read = rdkafka::consumer::Consumer::committed_offsets(&group, all, Duration::from_secs(60));
    let read = read.unwrap();
    assert!(read.elements().iter().all(|it| matches!(it.offset(), Offset::Offset(_))));
    block_on(app.kafka.admin().delete_records(&read, &AdminOptions::new())).unwrap();
}

/// Kills a rescale as soon as `is_due`. Returns once that holds, even if the rescale has ended.
fn kill_rescale(app: &App, tasks: &str, is_due: impl Fn() -> bool) {
    let mut command = app.command("rescale");
    command.args(["--tasks", tasks, "--execute"]);
    let mut process = Process::start(&mut command, &app.path("rescale.log"));
    wait_until("the rescale to get that far", || is_due() || process.exited().is_some());
    process.kill();
}

#[test]
fn up_and_down_with_the_inputs_emptied_and_kills_in_its_midst_every_match_comes_once() {
    let mut shop = Shop::open(shared_kafka());
    let (kafka, names) = (shared_kafka(), ["APP-shuffle", "APP-rescale"]);
    let [shuffle, staging] = names.map(|topic| shop.app.name(topic));
    for tasks in [7, 2] {
        let mut service = shop.app.start();
        shop.feed_until_matching(events() / 3);
        service.stop();
        ["APP.orders", "APP.payments"].iter().for_each(|topic| empty(&shop.app, topic));

        kill_rescale(&shop.app, &tasks.to_string(), || kafka.has_topic(&staging));
        kill_rescale(&shop.app, &tasks.to_string(), || !kafka.has_topic(&shuffle));
        move_to(&mut shop.app, tasks);
    }
    let mut instances = [shop.app.start()];
    shop.feed(events() / 3);
    shop.close_and_compare(&mut instances);
}

#[test]
fn it_refuses_a_live_group_shows_its_plan_and_no_instance_starts_on_half_a_move() {
    let mut app = pairs_app(shared_kafka());
    let mut service = app.start();
    app.produce("APP.events", &[step(1, "ann", 0), step(1, "bob", 1), step(2, "bob", 2)]);
    app.reader("APP.pairs").at_least(1);
    let (status, said) = rescale(&app, &["--tasks", "2", "--execute"]);
    assert!(status == Some(1) && said.contains(&app.name("`APP` is running")), "{said}");
    service.stop();

    let (status, said) = rescale(&app, &["--tasks", "2"]);
    assert!(status == Some(0) && said.contains("from 4 tasks to 2"), "{said}");
    assert!(said.contains("dry run") && !app.kafka.has_topic(&app.name("APP-rescale")), "{said}");
    assert_refuses_to_run(app.set("tasks", "2"), "run `sequela rescale`");
    move_to(&mut app, 2);

    // What a kill leaves once the old state is given up, and the new is half copied.
    let (staging, writer) = (app.name("APP-rescale"), app.kafka.writer());
    app.kafka.create_topic_with(&staging, 2, &[("cleanup.policy", "compact")]);
    for record in app.reader("APP-changelog").to_end() {
        let (key, value) = (record.key.as_deref().unwrap(), record.value.as_deref().unwrap());
        writer.send_record(
            BaseRecord::to(&staging).partition(record.partition).key(key).payload(value),
        );
    }
    writer.flush();
    let shuffle = app.name("APP-shuffle");
    block_on(app.kafka.admin().delete_topics(&[&shuffle], &AdminOptions::new())).unwrap();
    wait_until("the shuffle to be gone", || !app.kafka.has_topic(&shuffle));
    assert_refuses_to_run(&app, "run `sequela rescale --tasks 2 --execute`");
    assert!(rescale(&app, &["--tasks", "3"]).1.contains("finish it first, with --tasks 2"));
    move_to(&mut app, 2);

    let _service = app.start();
    app.produce("APP.events", &[step(2, "ann", 5)]);
    assert_eq!(users(app.reader("APP.pairs").at_least(2)), ["bob", "ann"]);
}

#[test]
fn partitions_that_are_matched_in_place_at_different_times_come_together() {
    let patterns = PAIRS.replace("idle_after: 200ms", "idle_after: never, key: user");
    let mut app = App::new(shared_kafka(), &patterns);
    app.create_topic("APP.events", 2);
    let (topic, writer) =
        (app.name("APP.events"), app.kafka.writer_with(&[("partitioner", "murmur2_random")]));
    let send = |events: &[serde_json::Value]| {
        for event in events {
            let (user, value) = (event["user"].as_str().unwrap(), event.to_string());
            writer
                .send_record(BaseRecord::to(&topic).key(user.as_bytes()).payload(value.as_bytes()));
        }
        writer.flush();
    };
    // Java's partitioner parts "21" from "abc".
    let tick = |user: &str, second: i64| json!({"ts": LONG_AGO + 1000 * second, "user": user});
    send(&[&pair("21", 0)[..], &[tick("21", 2)], &pair("abc", 30), &[tick("abc", 40)]].concat());
    assert!(app.kafka.ranges(&topic).iter().all(|offsets| offsets.end == 3));
    let (mut service, mut pairs) = (app.start(), app.reader("APP.pairs"));
    pairs.at_least(2);
    service.stop();
    empty(&app, "APP.events");
    move_to(&mut app, 1);

    let mut service = app.start();
    send(&[step(2, "21", 10), step(2, "abc", 45), tick("21", 50), tick("abc", 50)]);
    pairs.at_least(4);
    service.stop();
    let mut found = users(pairs.to_end());
    found.sort();
    assert_eq!(found, ["21", "21", "abc", "abc"]);
}
