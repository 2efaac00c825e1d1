//! What edits leave in the catalog topic.

use std::collections::BTreeMap;

use integration_tests::{Api, App, shared_kafka, wait_until};

use crate::{pair, pairs_app, users};

/// What the versions that were handing over, and proposals that lost, may add to so small a set.
const SLACK_BYTES: usize = 3_000;

/// The first offset and the bytes of the records that compaction or purging can't remove.
fn live(app: &App) -> (Option<i64>, usize) {
    let mut reader = app.reader("APP-catalog");
    let last: BTreeMap<_, _> = reader.to_end().iter().map(|it| (&it.key, it)).collect();
    let live = last.values().filter_map(|it| Some((it.offset, it.value.as_ref()?.len())));
    (live.clone().map(|(offset, _)| offset).min(), live.map(|(_, bytes)| bytes).sum())
}

fn assert_stays_small_and_whole(app: &App) {
    let mut instances = [app.start(), app.spawn()];
    let (api, one_set) = (Api::at(instances[0].url()), live(app).1);
    for second in 1..=30 {
        let text = format!(
            "PATTERN tuned := A SEQ B FROM events AS A, events AS B PARTITION BY user \
             WITHIN {second} SECONDS SELECT user, {second} AS wait INTO APP.pairs"
        );
        let (status, answer) = api.put_pattern("tuned", &app.name(&text));
        assert!(status < 300, "{answer}");
    }
    wait_until("the catalog to be trimmed", || {
        let (first, bytes) = live(app);
        first > Some(15) && bytes <= 3 * one_set + SLACK_BYTES
    });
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
