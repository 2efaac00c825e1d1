//! An application's topics and committed offsets, as text that can be loaded into another broker.
//!
//! Each line is JSON: a partition, followed by its records. Keys and values are in Base64.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use integration_tests::{App, Record, block_on, wait_until};
use rdkafka::admin::AdminOptions;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::producer::BaseRecord;
use rdkafka::{Offset, TopicPartitionList};
use serde_json::{Value, json};

pub struct Partition {
    pub topic: String,
    pub number: i32,
    /// The group's offset. The records before it are left out, and can't be read again.
    pub committed: Option<i64>,
    pub records: Vec<Entry>,
}

pub struct Entry {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

fn is_compacted(topic: &str) -> bool {
    topic.ends_with("-changelog") || topic.ends_with("-status")
}

fn group(app: &App) -> BaseConsumer {
    app.kafka.config().set("group.id", &app.id).create().unwrap()
}

/// The group's offset in each partition of a topic.
pub fn committed(app: &App, topic: &str) -> Vec<Option<i64>> {
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(topic, 0, app.kafka.ranges(topic).len() as i32 - 1);
    let found = group(app).committed_offsets(partitions, Duration::from_secs(60)).unwrap();
    found.elements().iter().map(|it| it.offset().to_raw().filter(|at| *at >= 0)).collect()
}

/// What the topic holds once it is purged and compacted. No instance may be running.
pub fn take(app: &App, topic: &str) -> Vec<Partition> {
    let mut records: Vec<Record> = app.kafka.reader(topic).to_end().to_vec();
    if is_compacted(topic) {
        let mut keys = BTreeSet::new();
        records.reverse();
        records.retain(|record| keys.insert((record.partition, record.key.clone())));
        records.reverse();
    }
    let partition = |(number, committed): (i32, Option<i64>)| {
        let unread = |it: &&Record| it.partition == number && Some(it.offset) >= committed;
        let entry = |it: &Record| Entry { key: it.key.clone(), value: it.value.clone() };
        let records = records.iter().filter(unread).map(entry).collect();
        Partition { topic: topic.into(), number, committed, records }
    };
    (0..).zip(committed(app, topic)).map(partition).collect()
}

/// Makes the topics. Stored state refers to the committed offsets, so the records start there.
pub fn load(app: &App, partitions: &[Partition]) {
    for topic in partitions.chunk_by(|a, b| a.topic == b.topic) {
        let name = &topic[0].topic;
        let policy = if is_compacted(name) { "compact" } else { "delete" };
        app.kafka.create_topic_with(name, topic.len() as i32, &[("cleanup.policy", policy)]);
    }
    let (writer, mut starts) = (app.kafka.writer(), TopicPartitionList::new());
    for Partition { topic, number, committed, records } in partitions {
        if let Some(start) = *committed {
            (0..start).for_each(|_| writer.send(topic, *number, "deleted below"));
            starts.add_partition_offset(topic, *number, Offset::Offset(start)).unwrap();
        }
        for Entry { key, value } in records {
            let record = BaseRecord::to(topic).partition(*number);
            writer.send_record(BaseRecord {
                key: key.as_deref(),
                payload: value.as_deref(),
                ..record
            });
        }
    }
    writer.flush();
    let deleted = block_on(app.kafka.admin().delete_records(&starts, &AdminOptions::new()));
    deleted.unwrap().elements().iter().for_each(|partition| partition.error().unwrap());
    let group = group(app);
    wait_until("the group's coordinator", || group.commit(&starts, CommitMode::Sync).is_ok());
}

pub fn print(partitions: &[Partition]) -> String {
    let encode = |bytes: &Option<Vec<u8>>| bytes.as_ref().map(|it| BASE64_STANDARD.encode(it));
    let mut lines = Vec::new();
    for Partition { topic, number, committed, records } in partitions {
        lines.push(json!({"topic": topic, "partition": number, "committed": committed}));
        lines.extend(records.iter().map(|it| json!([encode(&it.key), encode(&it.value)])));
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

pub fn parse(text: &str) -> Vec<Partition> {
    let decode = |text: &Value| text.as_str().map(|it| BASE64_STANDARD.decode(it).unwrap());
    let mut partitions = Vec::new();
    for line in text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        if let Some(topic) = line["topic"].as_str() {
            partitions.push(Partition {
                topic: topic.into(),
                number: line["partition"].as_i64().unwrap() as i32,
                committed: line["committed"].as_i64(),
                records: Vec::new(),
            });
        } else {
            let entry = Entry { key: decode(&line[0]), value: decode(&line[1]) };
            partitions.last_mut().unwrap().records.push(entry);
        }
    }
    partitions
}
