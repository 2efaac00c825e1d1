//! A client for tests: it makes topics, writes records and reads what is committed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::message::{Headers, Message};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use crate::{wait_for, wait_until};

const REQUEST: Duration = Duration::from_secs(10);

/// Waits for an admin request.
pub fn block_on<T>(request: impl Future<Output = T>) -> T {
    let mut request = pin!(request);
    wait_for("an answer", || match request.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(answer) => Some(answer),
        Poll::Pending => None,
    })
}

#[derive(Clone)]
pub struct Kafka {
    servers: String,
    /// Of the topics that it creates. -1 leaves it to the broker.
    replicas: i32,
}

impl Kafka {
    pub fn at(servers: &str) -> Self {
        Self { servers: servers.into(), replicas: -1 }
    }

    pub fn with_replicas(&self, replicas: i32) -> Self {
        Self { replicas, ..self.clone() }
    }

    pub fn servers(&self) -> &str {
        &self.servers
    }

    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.servers).set("retry.backoff.ms", "10");
        config.set("reconnect.backoff.max.ms", "500");
        config
    }

    /// For a client that must not be what is slow when one of several brokers goes.
    fn quick_to_fail_over(&self) -> ClientConfig {
        let mut config = self.config();
        if self.servers.contains(',') {
            config.set("socket.timeout.ms", "4000").set("api.version.request.timeout.ms", "2000");
            config.set("topic.metadata.refresh.interval.ms", "1000");
        }
        config
    }

    /// The value of one of a topic's settings.
    pub fn setting(&self, topic: &str, name: &str) -> String {
        let (admin, resource) = (self.admin(), [ResourceSpecifier::Topic(topic)]);
        wait_for(&format!("`{name}` of {topic}"), || {
            let described = block_on(admin.describe_configs(&resource, &AdminOptions::new()));
            described.ok()?.pop()?.ok()?.get(name)?.value.clone()
        })
    }

    pub fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().expect("an admin client")
    }

    pub fn create_topic(&self, name: &str, partitions: i32) {
        self.create_topic_with(name, partitions, &[]);
    }

    pub fn create_topic_with(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let mut topic = NewTopic::new(name, partitions, TopicReplication::Fixed(self.replicas));
        topic.config = settings.to_vec();
        self.create(&topic);
    }

    /// Each partition's replicas are given. The first of them leads it.
    pub fn create_topic_on(&self, name: &str, replicas: &[&[i32]], settings: &[(&str, &str)]) {
        let mut topic =
            NewTopic::new(name, replicas.len() as i32, TopicReplication::Variable(replicas));
        topic.config = settings.to_vec();
        self.create(&topic);
    }

    fn create(&self, topic: &NewTopic) {
        let created = block_on(self.admin().create_topics([topic], &AdminOptions::new()));
        assert_eq!(created.expect("an answer"), [Ok(topic.name.into())]);
        self.ranges(topic.name);
    }

    /// Where each partition of a topic is, or of every topic. Waits for an answer.
    pub fn placements(&self, topic: Option<&str>) -> Vec<Placement> {
        wait_for("the cluster's metadata", || {
            // A new client each time, since the last may have chosen a frozen broker.
            let client: BaseConsumer = self.config().create().expect("a consumer");
            let metadata = client.fetch_metadata(topic, REQUEST / 5).ok()?;
            let partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
            let placements = partitions.map(|partition| Placement {
                leader: partition.leader(),
                replicas: partition.replicas().into(),
                in_sync: partition.isr().into(),
            });
            Some(placements.collect::<Vec<_>>()).filter(|found| !found.is_empty())
        })
    }

    pub fn has_topic(&self, name: &str) -> bool {
        let client: BaseConsumer = self.config().create().expect("a consumer");
        let metadata = client.fetch_metadata(None, REQUEST).expect("an answer");
        metadata.topics().iter().any(|topic| topic.name() == name)
    }

    /// Waits for the topic. The offsets that each partition holds, up to its true end.
    pub fn ranges(&self, topic: &str) -> Vec<Range<i64>> {
        let client = self.config().set("isolation.level", "read_uncommitted").create();
        let client: BaseConsumer = client.expect("a consumer");
        wait_for(&format!("the topic {topic}"), || {
            let metadata = client.fetch_metadata(Some(topic), REQUEST).ok()?;
            let partitions = metadata.topics().first()?.partitions();
            let ranges = (0..partitions.len() as i32).map(|partition| {
                let (start, end) = client.fetch_watermarks(topic, partition, REQUEST).ok()?;
                Some(start..end)
            });
            ranges.collect::<Option<Vec<_>>>().filter(|ranges| !ranges.is_empty())
        })
    }

    pub fn writer(&self) -> Writer {
        self.writer_with(&[])
    }

    pub fn writer_with(&self, properties: &[(&str, &str)]) -> Writer {
        let mut config = self.quick_to_fail_over();
        config.set("enable.idempotence", "true").set("partitioner", "murmur2_random");
        config.extend(properties.iter().map(|&(name, value)| (name.into(), value.into())));
        Writer(config.create_with_context(MustDeliver).expect("a producer"))
    }

    /// Writes each value to partition 0, and waits until they are stored.
    pub fn produce(&self, topic: &str, values: &[impl ToString]) {
        let writer = self.writer();
        values.iter().for_each(|value| writer.send(topic, 0, &value.to_string()));
        writer.flush();
    }

    /// Waits for the topic, and reads it from its start under `read_committed`.
    pub fn reader(&self, topic: &str) -> Reader {
        let mut partitions = TopicPartitionList::new();
        for partition in 0..self.ranges(topic).len() as i32 {
            partitions.add_partition_offset(topic, partition, Offset::Beginning).expect("valid");
        }
        let mut config = self.quick_to_fail_over();
        config.set("group.id", "test-reader").set("enable.auto.commit", "false");
        config.set("isolation.level", "read_committed").set("auto.offset.reset", "earliest");
        config.set("fetch.wait.max.ms", "100").set("fetch.queue.backoff.ms", "10");
        let consumer: BaseConsumer = config.create().expect("a consumer");
        consumer.assign(&partitions).expect("partitions can be assigned");
        Reader { kafka: self.clone(), topic: topic.into(), consumer, records: Vec::new() }
    }
}

/// The ids of the brokers that hold a partition.
#[derive(Clone, Debug)]
pub struct Placement {
    pub leader: i32,
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
}

pub struct MustDeliver;

impl ClientContext for MustDeliver {}

impl ProducerContext for MustDeliver {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        if let Err((why, _)) = outcome {
            assert!(std::thread::panicking(), "a test record was not delivered: {why}");
        }
    }
}

pub struct Writer(pub BaseProducer<MustDeliver>);

impl Writer {
    pub fn send(&self, topic: &str, partition: i32, value: &str) {
        self.send_record(BaseRecord::to(topic).partition(partition).payload(value.as_bytes()));
    }

    pub fn send_record(&self, mut record: BaseRecord<'_, [u8], [u8]>) {
        while let Err((why, again)) = self.0.send(record) {
            assert_eq!(why.rdkafka_error_code(), Some(RDKafkaErrorCode::QueueFull), "{why}");
            self.0.poll(Duration::from_millis(10));
            record = again;
        }
    }

    pub fn flush(&self) {
        wait_until("records to be stored", || {
            self.0.poll(Duration::from_millis(5));
            self.0.in_flight_count() == 0
        });
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub partition: i32,
    pub offset: i64,
    /// In milliseconds.
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: BTreeMap<String, String>,
}

impl Record {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.value.as_deref().unwrap_or_default()).into_owned()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.text()).expect("the value is JSON")
    }

    fn copy(message: &impl Message) -> Self {
        let headers = message.headers().into_iter().flat_map(Headers::iter).map(|header| {
            (header.key.into(), String::from_utf8_lossy(header.value.unwrap_or_default()).into())
        });
        Self {
            partition: message.partition(),
            offset: message.offset(),
            timestamp: message.timestamp().to_millis(),
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
            headers: headers.collect(),
        }
    }
}

pub struct Reader {
    kafka: Kafka,
    topic: String,
    consumer: BaseConsumer,
    /// All that has been read. A test may clear it.
    pub records: Vec<Record>,
}

impl Reader {
    /// Takes what has arrived, and returns all that has been read.
    pub fn poll(&mut self) -> &[Record] {
        // Errors are those of a broker that a test has stopped, and the client gets over them.
        let arrived = std::iter::from_fn(|| self.consumer.poll(Duration::from_millis(1)));
        self.records.extend(arrived.flatten().map(|message| Record::copy(&message)));
        &self.records
    }

    /// Waits for `count` records in all. It gives up only when none comes for a long time.
    #[track_caller]
    pub fn at_least(&mut self, count: usize) -> &[Record] {
        while self.records.len() < count {
            let known = self.records.len();
            let what = format!("{count} records on {}, having {known}", self.topic);
            wait_until(&what, || self.poll().len() > known);
        }
        &self.records
    }

    /// Reads up to what is now the true end, waiting out any open transaction.
    #[track_caller]
    pub fn to_end(&mut self) -> &[Record] {
        let ranges = self.kafka.ranges(&self.topic);
        wait_until(&format!("the end of {}", self.topic), || {
            self.poll();
            let positions = self.consumer.position().expect("positions");
            positions.elements().iter().all(|position| {
                let range = &ranges[position.partition() as usize];
                range.is_empty() || position.offset().to_raw() >= Some(range.end)
            })
        });
        &self.records
    }
}
