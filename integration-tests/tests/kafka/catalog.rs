//! What edits leave in the catalog topic.

use std::collections::BTreeMap;

use integration_tests::{Api, App, shared_kafka, wait_until};

use crate::{pair, pairs_app, users};

/// The bytes that compaction or purging can't remove.
fn live_bytes(app: &App) -> usize {
    let mut reader = app.reader("APP-catalog");
    let records = reader.to_end().iter();
    let live: BTreeMap<_, _> = records.map(|it| (&it.key, it.value.as_ref())).collect();
    live.values().flatten().map(|value| value.len()).sum()
}

fn assert_stays_small_and_whole(app: &App) {
    let mut instances = [app.start(), app.spawn()];
    let (api, one_set) = (Api::at(instances[0].url()), live_bytes(app));
    for second in 1..=30 {
        let text = format!(
            "PATTERN tuned := A SEQ B FROM events AS A, events AS B PARTITION BY user \
             WITHIN {second} SECONDS SELECT user, {second} AS wait INTO APP.pairs"
        );
        let (status, answer) = api.put_pattern("tuned", &app.name(&text));
        assert!(status < 300, "{answer}");
    }
    wait_until("the catalog to be trimmed", || live_bytes(app) <= 3 * one_set);
    wait_until("the other instance to follow", || {
        instances[1].metric("sequela_catalog_version") >= Some(31.0)
    });
    instances.iter_mut().for_each(|instance| instance.stop());

    let _restarted = app.start();
    app.produce("APP.events", &pair("ann", 0));
    let mut pairs = app.reader("APP.pairs");
    let found = pairs.at_least(2);
    assert_eq!(users(found), ["ann", "ann"]);
    assert!(found.iter().any(|record| record.json()["wait"] == 30));
}

#[test]
fn the_catalog_stays_within_a_few_sets_and_a_restart_finds_the_last_edit() {
    assert_stays_small_and_whole(&pairs_app(shared_kafka()));
}

#[test]
fn a_compacted_catalog_does_too() {
    let app = pairs_app(shared_kafka());
    app.kafka.create_topic_with(&app.name("APP-catalog"), 1, &[("cleanup.policy", "compact")]);
    assert_stays_small_and_whole(&app);
}
