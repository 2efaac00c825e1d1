//! Silence, deadlines, and the end of state.

use std::collections::BTreeMap;
use std::time::Duration;

use integration_tests::{App, shared_kafka, wait_until};
use rdkafka::producer::Producer;
use serde_json::json;

use crate::now_ms;
use crate::shop::{Shop, events};

const UNPAID: &str = "
streams:
  orders: {topic: APP.orders, time: ts, lateness: 1s}
  payments: {topic: APP.payments, time: ts, lateness: 1s}
patterns:
  - |
    PATTERN unpaid := O SEQ NOT P FROM orders AS O, payments AS P PARTITION BY id
    WITHIN 3 SECONDS SELECT id INTO APP.alerts
";

fn unpaid_app() -> App {
    let app = App::new(shared_kafka(), UNPAID);
    app.create_topic("APP.orders", 3);
    app.create_topic("APP.payments", 2);
    app
}

#[test]
fn an_unpaid_order_alerts_with_no_further_record() {
    let app = unpaid_app();
    let mut service = app.start();
    let ordered = now_ms();
    app.produce("APP.orders", &[json!({"ts": ordered, "id": "o1"})]);
    let mut alerts = app.reader("APP.alerts");
    alerts.at_least(1);
    assert!(now_ms() >= ordered + 3000, "it alerted before the deadline");
    service.stop();
    let found: Vec<_> = alerts.to_end().iter().map(|it| (it.json(), it.timestamp)).collect();
    assert_eq!(found, [(json!({"id": "o1"}), Some(ordered + 3000))]);
}

#[test]
fn an_open_transaction_is_not_silence() {
    const WAIT: Duration = Duration::from_secs(60);
    let app = unpaid_app();
    let payer = app.kafka.writer_with(&[("transactional.id", &app.name("APP.payer"))]);
    payer.0.init_transactions(WAIT).unwrap();
    let ordered = now_ms();
    payer.0.begin_transaction().unwrap();
    payer.send(
        &app.name("APP.payments"),
        1,
        &json!({"ts": ordered + 10, "id": "paid"}).to_string(),
    );
    payer.flush();
    let orders = [json!({"ts": ordered, "id": "paid"}), json!({"ts": ordered + 1, "id": "unpaid"})];
    app.produce("APP.orders", &orders);

    let mut service = app.start();
    let mut alerts = app.reader("APP.alerts");
    // By then silence would have been noticed, and the deadline and the lateness have passed.
    let overdue = now_ms() + 8000;
    wait_until("the deadline to be long past", || !alerts.poll().is_empty() || now_ms() > overdue);
    assert!(alerts.records.is_empty(), "it alerted while a payment was pending");
    payer.0.commit_transaction(WAIT).unwrap();
    alerts.at_least(1);
    service.stop();
    assert_eq!(
        alerts.to_end().iter().map(|it| it.json()).collect::<Vec<_>>(),
        [json!({"id": "unpaid"})]
    );
}

#[test]
fn once_every_window_has_passed_no_state_is_left() {
    let mut shop = Shop::open(shared_kafka());
    let mut service = shop.app.start();
    shop.feed(events() / 4);
    wait_until("some state", || service.metric("sequela_state_entries") > Some(0.0));
    shop.close();
    for gauge in ["sequela_state_entries", "sequela_state_bytes", "sequela_waiting_events"] {
        wait_until(&format!("{gauge} to be zero"), || service.metric(gauge) == Some(0.0));
    }
    let expected = shop.replay(&[]);
    shop.assert_matches(&expected, &mut [service]);

    let mut is_live = BTreeMap::new();
    for record in shop.app.reader("APP-changelog").to_end() {
        is_live.insert((record.partition, record.key.clone().unwrap()), record.value.is_some());
    }
    is_live.retain(|(_, key), _| key.starts_with(b"e"));
    assert!(!is_live.is_empty());
    is_live.retain(|_, is_live| *is_live);
    assert!(is_live.is_empty(), "not tombstoned: {is_live:?}");
}
