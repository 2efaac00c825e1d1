//! A workload whose matches can be compared with `replay`'s: orders and payments with distinct
//! times and none late, in topics of three and two partitions.

use std::fs::File;
use std::io::{BufWriter, Write};

use integration_tests::{
    App, Kafka, Reader, Service, Writer, assert_same_matches, block_on, wait_until,
};
use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::producer::BaseRecord;
use serde_json::json;

use crate::{LONG_AGO, size_from};

/// A join, a timer, consumed state, a plain filter, and a pattern that reads another's matches.
pub const PATTERNS: &str = "
streams:
  orders: {topic: APP.orders, time: ts, lateness: 100ms, idle_after: never}
  payments: {topic: APP.payments, time: ts, lateness: 100ms, idle_after: never}
  unpaid: {topic: APP.unpaid}
  alerts: {topic: APP.alerts}
patterns:
  - |
    PATTERN paid := O SEQ P FROM orders AS O, payments AS P PARTITION BY customer
    WHERE P.amount >= O.amount WITHIN 1 SECOND
    SELECT customer, O.ts AS ordered, P.ts AS paid INTO alerts
  - |
    PATTERN never_paid := O SEQ NOT P FROM orders AS O, payments AS P PARTITION BY customer
    WITHIN 2 SECONDS SELECT customer, O.ts AS unpaid, O.amount % 50 AS shelf INTO unpaid
  - |
    PATTERN burst := O[3+] FROM orders AS O PARTITION BY customer WITHIN 3 SECONDS CONSUMING ALL
    SELECT customer, SUM(O.amount) AS total, MAX(O.ts) AS burst INTO alerts
  - |
    PATTERN large := P FROM payments AS P WHERE P.amount > 980 SELECT P.ts AS large INTO alerts
  - |
    PATTERN same_shelf := A NEXT B FROM unpaid AS A, unpaid AS B PARTITION BY shelf
    WITHIN 500ms SELECT shelf, A.unpaid AS earlier, B.unpaid AS later INTO alerts
";

const TOPICS: [(&str, i32); 2] = [("orders", 3), ("payments", 2)];
const CUSTOMERS: u32 = 500;

/// How many events a scenario has.
pub fn events() -> usize {
    size_from("SEQUELA_TEST_EVENTS", 20_000)
}

pub struct Shop {
    pub app: App,
    pub writer: Writer,
    /// Of the next event. Events are a millisecond apart.
    pub time: i64,
    /// Of four events, so many are placed by the writer's partitioner, and the rest anywhere.
    pub keyed_in_four: u8,
    topics: [(&'static str, i32); 2],
    random: fastrand::Rng,
    files: [BufWriter<File>; 2],
    alerts: Option<Reader>,
}

impl Shop {
    pub fn open(kafka: &Kafka) -> Self {
        Self::with_patterns(kafka, PATTERNS)
    }

    pub fn with_patterns(kafka: &Kafka, patterns: &str) -> Self {
        let mut app = App::new(kafka, patterns);
        app.set("topics/partitions", "2");
        let files = TOPICS.map(|(name, partitions)| {
            app.create_topic(&format!("APP.{name}"), partitions);
            BufWriter::new(File::create(app.path(&format!("{name}.jsonl"))).unwrap())
        });
        let random = fastrand::Rng::with_seed(7);
        let (writer, time, topics) = (kafka.writer(), LONG_AGO, TOPICS);
        Self { app, writer, time, keyed_in_four: 0, topics, random, files, alerts: None }
    }

    /// Gives each topic two more partitions, and waits until the instances read them.
    pub fn grow(&mut self, instances: &mut [Service]) {
        let admin = self.app.kafka.admin();
        for (name, partitions) in &mut self.topics {
            *partitions += 2;
            let topic = self.app.name(&format!("APP.{name}"));
            let more = NewPartitions::new(&topic, *partitions as usize);
            let grown = block_on(admin.create_partitions([&more], &AdminOptions::new()));
            assert_eq!(grown.unwrap(), [Ok(topic.clone())]);
        }
        let all: i32 = self.topics.iter().map(|(_, partitions)| partitions).sum();
        wait_until("the new partitions to be read", || {
            let texts = instances.iter_mut().map(|instance| instance.get("/metrics").1);
            let lags = |text: String| text.matches("\nsequela_consumer_lag_records{").count();
            texts.map(lags).sum::<usize>() == all as usize
        });
        self.writer = self.app.kafka.writer();
    }

    /// Sends events that `replay` will see too, and doesn't wait for the broker.
    pub fn send(&mut self, count: usize) {
        let topics = TOPICS.map(|(name, _)| self.app.name(&format!("APP.{name}")));
        for _ in 0..count {
            let stream = self.random.usize(..2);
            let (customer, amount) = (self.random.u32(..CUSTOMERS), self.random.u32(..1000));
            let line =
                format!(r#"{{"ts":{},"customer":"c{customer}","amount":{amount}}}"#, self.time);
            let (key, record) = (format!("c{customer}"), BaseRecord::to(&topics[stream]));
            let anywhere = self.random.i32(0..self.topics[stream].1);
            let record = match self.time % 4 < self.keyed_in_four.into() {
                true => record.key(key.as_bytes()),
                false => record.partition(anywhere),
            };
            self.writer.send_record(record.payload(line.as_bytes()));
            writeln!(self.files[stream], "{line}").unwrap();
            self.time += 1;
        }
    }

    pub fn feed(&mut self, count: usize) {
        self.send(count);
        self.writer.flush();
    }

    /// Returns as soon as more matches are committed, while the service is still at work.
    #[track_caller]
    pub fn feed_until_matching(&mut self, count: usize) {
        let known = self.alerts().poll().len();
        self.feed(count);
        self.alerts().at_least(known + 1);
    }

    /// Sends `value` to every partition, behind `replay`'s back.
    pub fn send_everywhere(&self, value: &serde_json::Value) {
        for (name, partitions) in self.topics {
            let topic = self.app.name(&format!("APP.{name}"));
            (0..partitions).for_each(|at| self.writer.send(&topic, at, &value.to_string()));
        }
        self.writer.flush();
    }

    /// Moves the clock past every window, with events that have no key and so match nothing.
    pub fn close(&mut self) {
        self.send_everywhere(&json!({"ts": self.time + 60_000}));
    }

    pub fn alerts(&mut self) -> &mut Reader {
        self.alerts.get_or_insert_with(|| self.app.reader("APP.alerts"))
    }

    /// What `replay` finds in all that was sent.
    pub fn replay(&mut self, more: &[&str]) -> Vec<String> {
        self.files.iter_mut().for_each(|file| file.flush().unwrap());
        let inputs = ["--input", "orders=orders.jsonl", "--input", "payments=payments.jsonl"];
        self.app.replay(&[&inputs, more].concat())
    }

    /// Waits for as many matches as `expected` has, and returns all that are committed.
    #[track_caller]
    pub fn await_matches(&mut self, expected: &[String]) -> Reader {
        let is_unpaid = |line: &&String| line.contains(r#""unpaid":"#);
        let unpaid_count = expected.iter().filter(is_unpaid).count();
        assert!(unpaid_count > 0 && expected.iter().any(|line| line.contains("later")));
        let mut unpaid = self.app.reader("APP.unpaid");
        unpaid.at_least(unpaid_count);
        self.alerts().at_least(expected.len() - unpaid_count);
        unpaid
    }

    /// Stops the instances once they have found enough, and compares all that they committed.
    #[track_caller]
    pub fn assert_matches(&mut self, expected: &[String], instances: &mut [Service]) {
        let mut unpaid = self.await_matches(expected);
        instances.iter_mut().for_each(Service::stop);
        assert_same_matches(self.alerts().to_end().iter().chain(unpaid.to_end()), expected);
        assert!(self.app.reader("APP-dead-letters").to_end().is_empty());
        println!("{} matches, exactly as replay finds them", expected.len());
    }

    #[track_caller]
    pub fn close_and_compare(&mut self, instances: &mut [Service]) {
        self.close();
        let expected = self.replay(&[]);
        self.assert_matches(&expected, instances);
    }
}
