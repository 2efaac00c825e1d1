//! The console on a real broker, which the JavaScript tests have this one break and mend.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use integration_tests::{App, Broker, Service, Writer, block_on};
use rdkafka::admin::AdminOptions;
use rdkafka::{Offset, TopicPartitionList};
use serde_json::Value;

use crate::node::run_tests;

const PATTERNS: &str = "\
streams:
  orders: {topic: APP.orders, time: ts, lateness: 1s, idle_after: 500ms}
  payments: {topic: APP.payments, time: ts, lateness: 1s, idle_after: 500ms}
  refunds: {topic: APP.refunds}
  audits: {topic: APP.audits, idle_after: never}
  alerts: {topic: APP.alerts}
patterns:
  - PATTERN each := O FROM orders AS O INTO alerts
  - PATTERN paid := O SEQ P FROM orders AS O, payments AS P PARTITION BY id WITHIN 1 HOUR INTO alerts
";

struct Stage {
    instances: Vec<Service>,
    writer: Writer,
    app: App,
    broker: Broker,
}

impl Stage {
    fn obey(&mut self, order: &Value) {
        let text = |at: usize| order[at].as_str().unwrap();
        let number = |at: usize| order[at].as_u64().unwrap() as usize;
        match text(0) {
            "create" => self.app.create_topic(text(1), 1),
            "write" => self.app.write(text(1), text(2)),
            "produce" => {
                for value in order[3].as_array().unwrap() {
                    self.writer.send(
                        &self.app.name(text(1)),
                        number(2) as i32,
                        value.as_str().unwrap(),
                    );
                }
                self.writer.flush();
            }
            "expire" => {
                let (topic, mut below) = (self.app.name(text(1)), TopicPartitionList::new());
                below.add_partition_offset(&topic, 0, Offset::End).unwrap();
                block_on(self.app.kafka.admin().delete_records(&below, &AdminOptions::new()))
                    .unwrap();
            }
            "start" => self.instances.push(self.app.start()),
            "signal" => self.instances[number(1)].signal(text(2)),
            "kill" => self.instances[number(1)].kill(),
            "stop the broker" => self.broker.stop(),
            "revive the broker" => self.broker.revive(),
            other => panic!("there is no order `{other}`"),
        }
    }
}

#[test]
fn the_console_keeps_drafts_and_shows_what_is_wrong() {
    let broker = Broker::start();
    let mut app = App::new(&broker.kafka, PATTERNS);
    app.set("limits/memory", "8MiB").set("limits/disk", "1GiB");
    for (topic, partitions) in [("APP.orders", 4), ("APP.payments", 1), ("APP.audits", 1)] {
        app.create_topic(topic, partitions);
    }
    let mut first = app.start();
    let (url, id) = (first.url(), app.id.clone());
    let mut stage = Stage { instances: vec![first], writer: app.kafka.writer(), app, broker };

    let orders = TcpListener::bind("127.0.0.1:0").unwrap();
    orders.set_nonblocking(true).unwrap();
    let port = orders.local_addr().unwrap().port().to_string();
    let environment = [("STAGE_URL", &*url), ("STAGE_APPLICATION", &id), ("STAGE_PORT", &port)];
    run_tests(&["editing.test.js", "failures.test.js"], &environment, || {
        let Ok((mut connection, _)) = orders.accept() else { return };
        connection.set_nonblocking(false).unwrap();
        let line = BufReader::new(&connection).lines().next().unwrap().unwrap();
        stage.obey(&serde_json::from_str(&line).unwrap());
        connection.write_all(b"done").unwrap();
    });
}
