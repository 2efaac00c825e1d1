//! Patterns and inputs that change while the service runs.

mod warm_ups;

use std::os::unix::fs::symlink;

use integration_tests::{App, Service, block_on, shared_kafka, wait_until};
use rdkafka::admin::{AdminOptions, NewPartitions};

use crate::shop::{Shop, events};
use crate::{PAIRS, pair, pairs_app, step, users};

#[track_caller]
fn await_metric(service: &mut Service, name: &str, value: f64) {
    wait_until(&format!("{name} to be {value}"), || service.metric(name) == Some(value));
}

#[test]
fn adding_a_pattern_under_load_loses_no_match_of_the_others() {
    let mut shop = Shop::open(shared_kafka());
    let mut instances = [shop.app.start(), shop.app.start()];
    shop.feed_until_matching(events() / 2);
    let added = "patterns:
  - |
    PATTERN added := A NEXT B FROM orders AS A, orders AS B PARTITION BY customer
    WITHIN 1 SECOND SELECT customer INTO APP.added";
    shop.app.write("patterns/added.yaml", added);
    wait_until("the new pattern to run", || {
        shop.feed(200);
        instances.iter_mut().all(|it| it.metric("sequela_patterns_running") == Some(6.0))
    });
    let mut matches = shop.app.reader("APP.added");
    wait_until("the new pattern to match", || {
        shop.feed(200);
        !matches.poll().is_empty()
    });
    shop.feed(events() / 2);
    shop.close();

    let all = shop.replay(&[]);
    let others: Vec<String> =
        all.into_iter().filter(|line| line.contains(',') || line.contains("large")).collect();
    shop.assert_matches(&others, &mut instances);
}

/// Updates the folder as Kubernetes updates a ConfigMap's volume.
fn swap_in(app: &App, generation: &str, patterns: &str) {
    app.write(&format!("patterns/{generation}/main.yaml"), patterns);
    symlink(generation, app.path("patterns/..data_tmp")).unwrap();
    std::fs::rename(app.path("patterns/..data_tmp"), app.path("patterns/..data")).unwrap();
}

#[test]
fn a_link_swap_reloads_and_an_invalid_set_is_refused() {
    let app = pairs_app(shared_kafka());
    swap_in(&app, "..1", PAIRS);
    std::fs::remove_file(app.path("patterns/main.yaml")).unwrap();
    symlink("..data/main.yaml", app.path("patterns/main.yaml")).unwrap();
    let mut service = app.start();
    let mut pairs = app.reader("APP.pairs");
    app.produce("APP.events", &[step(1, "ann", 0), step(1, "bob", 1), step(2, "bob", 2)]);
    pairs.at_least(1);

    swap_in(&app, "..2", &PAIRS.replace("WITHIN", "WITHN"));
    await_metric(&mut service, "sequela_reload_success", 0.0);
    service.wait_for_log("WITHN");
    app.produce("APP.events", &pair("cy", 3));
    pairs.at_least(2);

    let seconds =
        "  - PATTERN second := B FROM events AS B WHERE B.step = 2 SELECT B.user INTO APP.seconds";
    swap_in(&app, "..3", &format!("{PAIRS}{seconds}"));
    await_metric(&mut service, "sequela_patterns_running", 2.0);
    await_metric(&mut service, "sequela_reload_success", 1.0);
    // The pattern that didn't change still holds the first half of this pair.
    app.produce("APP.events", &[step(2, "ann", 5)]);
    assert_eq!(users(pairs.at_least(3)), ["bob", "cy", "ann"]);
    assert_eq!(users(app.reader("APP.seconds").at_least(1)), ["ann"]);
}

#[test]
fn an_input_may_appear_late_and_gain_partitions() {
    let app = App::new(shared_kafka(), PAIRS);
    let topic = app.name("APP.events");
    let mut service = app.spawn();
    await_metric(&mut service, &format!("sequela_topic_missing{{topic=\"{topic}\""), 1.0);
    service.wait_for_log(&topic);
    assert!(!app.kafka.has_topic(&topic));

    app.create_topic("APP.events", 1);
    app.produce("APP.events", &pair("ann", 0));
    let mut pairs = app.reader("APP.pairs");
    pairs.at_least(1);

    let more = NewPartitions::new(&topic, 6);
    let grown = block_on(app.kafka.admin().create_partitions([&more], &AdminOptions::new()));
    assert_eq!(grown.unwrap(), [Ok(topic.clone())]);
    wait_until("the new partitions", || app.kafka.ranges(&topic).len() == 6);
    let writer = app.kafka.writer();
    pair("bob", 10).iter().for_each(|event| writer.send(&topic, 5, &event.to_string()));
    writer.flush();
    assert_eq!(users(pairs.at_least(2)), ["ann", "bob"]);
}
