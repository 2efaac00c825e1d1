//! The `kafka` settings, and the configuration of each kind of client.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;
use serde::Deserialize;

use super::oauth::Tokens;
use super::sasl::{self, Sasl};
use crate::secret::Secret;

/// How to reach the cluster.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Connection {
    pub bootstrap_servers: String,
    /// For librdkafka. Any of them may be a secret.
    properties: BTreeMap<String, Secret>,
    /// `limits.memory`, by which the fetches are sized.
    #[serde(skip)]
    pub memory: Option<u64>,
    #[serde(skip)]
    tokens: Arc<OnceLock<Option<Arc<Tokens>>>>,
}

/// A frozen broker keeps its connections open, and a client asks no other until it gives up on
/// them. Kafka takes nine seconds to move that broker's partitions.
const SILENCE_MS: &str = "10000";
const REQUEST_TIMEOUT: (&str, &str) = ("socket.timeout.ms", SILENCE_MS);

/// Properties that the guarantees rest on: the name, values that agree with ours, and the reason.
const RESERVED: &[(&str, &[&str], &str)] = &[
    ("bootstrap.servers", &[], "use `kafka.bootstrap_servers`"),
    ("metadata.broker.list", &[], "use `kafka.bootstrap_servers`"),
    ("group.id", &[], "the group is `application_id`"),
    ("transactional.id", &[], "each worker makes its own from `application_id`"),
    ("auto.offset.reset", &[], "use `start_from`; a lost offset is never skipped silently"),
    ("isolation.level", &["read_committed"], "aborted records must stay unread"),
    ("enable.auto.commit", &["false"], "offsets are committed together with the matches"),
    ("auto.commit.enable", &["false"], "offsets are committed together with the matches"),
    ("enable.auto.offset.store", &["false"], "offsets are committed together with the matches"),
    ("enable.partition.eof", &[], "the service finds the ends of partitions itself"),
    ("enable.idempotence", &["true"], "retries must not reorder or repeat records"),
    ("enable.gapless.guarantee", &[], "it is set where it is needed"),
    ("acks", &["all", "-1"], "state must reach every in-sync replica"),
    ("request.required.acks", &["all", "-1"], "state must reach every in-sync replica"),
    ("partitioner", &["murmur2_random"], "matches are placed as the Java client places them"),
    ("partition.assignment.strategy", &["cooperative-sticky"], "tasks must move one by one"),
    ("group.protocol", &["classic"], "the commit protocol is tested with this one"),
    ("allow.auto.create.topics", &["false"], "topics need the right partitions and retention"),
];

/// librdkafka has two names for each of these, and the order in which they would be set is random.
const ALIASES: &[(&str, &str)] = &[
    ("queue.buffering.max.ms", "linger.ms"),
    ("compression.codec", "compression.type"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("delivery.timeout.ms", "message.timeout.ms"),
];

impl Default for Connection {
    fn default() -> Self {
        Self {
            bootstrap_servers: "localhost:9092".into(),
            memory: None,
            properties: BTreeMap::new(),
            tokens: Arc::default(),
        }
    }
}

impl Connection {
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(Secret::expose)
    }

    /// Refuses, by name, properties that librdkafka would refuse or that would break a guarantee.
    pub fn check(&self) -> Result<(), String> {
        if self.bootstrap_servers.trim().is_empty() || self.bootstrap_servers.contains('\0') {
            return Err("`kafka.bootstrap_servers` must be a list of HOST:PORT".into());
        }
        let checked =
            self.for_librdkafka().try_for_each(|(name, value)| check_property(name, value));
        checked.and(self.sasl().map(drop)).map_err(|why| format!("`kafka.properties`: {why}"))
    }

    fn for_librdkafka(&self) -> impl Iterator<Item = (&str, &str)> {
        self.properties
            .iter()
            .filter_map(|(name, value)| sasl::for_librdkafka(name, value.expose()))
    }

    fn sasl(&self) -> Result<Sasl, String> {
        Sasl::of(&|name| self.property(name), &self.bootstrap_servers)
    }

    /// With OIDC or IAM, the tokens that all clients share. The first call gets one.
    pub(super) fn tokens(&self) -> Option<Arc<Tokens>> {
        self.tokens.get_or_init(|| self.sasl().ok()?.start_tokens()).clone()
    }

    /// Our `defaults`, then the user's properties over them.
    fn client(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set_log_level(RDKafkaLogLevel::Debug)
            .set("bootstrap.servers", &self.bootstrap_servers)
            .set("client.id", "sequela")
            .set("allow.auto.create.topics", "false")
            .set("socket.keepalive.enable", "true")
            .set("reconnect.backoff.max.ms", "2000")
            .set("socket.connection.setup.timeout.ms", SILENCE_MS)
            // A transaction that follows another at once waits this out.
            .set("retry.backoff.ms", "10");
        for (name, value) in
            defaults.iter().chain(&sasl::kerberos_default(&|name| self.property(name)))
        {
            config.set(*name, *value);
        }
        for (name, value) in self.for_librdkafka() {
            let alias = ALIASES.iter().find(|(alias, _)| *alias == name);
            config.set(alias.map_or(name, |(_, usual)| usual), value);
        }
        config
    }

    /// For topic administration. Nothing serves such a client's log, so it keeps none.
    pub(super) fn admin(&self) -> ClientConfig {
        let mut config = self.client(&[REQUEST_TIMEOUT]);
        config.set_log_level(RDKafkaLogLevel::Emerg);
        config
    }

    /// For asking about topics and offsets. It is `read_uncommitted`, because only then is the end
    /// of a partition its true end, past any open transaction.
    pub(super) fn lookup(&self) -> ClientConfig {
        let mut config = self.client(&[REQUEST_TIMEOUT]);
        config.remove("group.instance.id").set("isolation.level", "read_uncommitted");
        config
    }

    /// For reading committed records, outside any group.
    pub(super) fn fetcher(&self) -> ClientConfig {
        // A fetch is limited before it is decompressed, and may grow a thousandfold.
        let memory = self.memory.unwrap_or(u64::MAX);
        let fetched = (memory >> 11).clamp(16 << 10, 1 << 20).to_string();
        let queued = (memory >> 17).clamp(512, 4096).to_string();
        let mut config = self.client(&[
            REQUEST_TIMEOUT,
            // A fetch that waits at the broker for quiet partitions holds up the busy ones.
            ("fetch.wait.max.ms", "50"),
            ("fetch.queue.backoff.ms", "5"),
            ("fetch.error.backoff.ms", "100"),
            // Each partition has a queue of its own, and these hold for each.
            ("max.partition.fetch.bytes", &fetched),
            ("queued.max.messages.kbytes", &queued),
            ("queued.min.messages", "30000"),
        ]);
        config
            .remove("group.instance.id")
            .set("isolation.level", "read_committed")
            .set("enable.auto.offset.store", "false")
            .set("enable.partition.eof", "true")
            .set("auto.offset.reset", "error");
        config
    }

    /// For a member of the application's group. Its client id ends in the worker's unique `name`.
    pub(super) fn member(&self, group: &str, name: &str, worker: usize) -> ClientConfig {
        // Six seconds is the least that a broker allows by default.
        let mut config = self.client(&[
            REQUEST_TIMEOUT,
            ("session.timeout.ms", "6000"),
            ("heartbeat.interval.ms", "500"),
        ]);
        let prefix = self.property("client.id").map(|id| format!("{id}-")).unwrap_or_default();
        config.set("client.id", prefix + name);
        if let Some(instance) = self.property("group.instance.id") {
            config.set("group.instance.id", format!("{instance}-{worker}"));
        }
        config
            .set("group.id", group)
            .set("group.protocol", "classic")
            .set("partition.assignment.strategy", "cooperative-sticky")
            .set("isolation.level", "read_committed")
            .set("enable.auto.commit", "false");
        config
    }

    /// For an idempotent producer whose batches are at most `batch_bytes`.
    pub(super) fn producer(
        &self,
        transactional_id: Option<&str>,
        batch_bytes: usize,
    ) -> ClientConfig {
        // The time-out of a transaction is also that of its records.
        let timeout = transactional_id.map_or("message.timeout.ms", |_| "transaction.timeout.ms");
        let mut config = self.client(&[
            (timeout, "10000"),
            ("compression.type", "lz4"),
            ("queue.buffering.max.kbytes", "65536"),
            ("queue.buffering.max.messages", "500000"),
            // Bootstrapping again drops the handle of the group's coordinator, and the next commit
            // hangs. A transactional producer that fails is made anew instead.
            ("metadata.recovery.strategy", transactional_id.map_or("rebootstrap", |_| "none")),
        ]);
        match transactional_id {
            Some(id) => config.set("transactional.id", id),
            // A shuffle record that timed out must not be followed by the progress that covers it.
            None => config.set("enable.gapless.guarantee", "true"),
        };
        let asked = self.property("batch.size").and_then(|bytes| bytes.parse().ok());
        config
            .set("batch.size", batch_bytes.min(asked.unwrap_or(usize::MAX)).max(1).to_string())
            .set("enable.idempotence", "true")
            .set("delivery.report.only.error", "true")
            .set("partitioner", "murmur2_random");
        config
    }

    /// The largest record that a producer takes.
    pub(super) fn max_message_bytes(&self) -> usize {
        const LIBRDKAFKAS: usize = 1_000_000;
        self.property("message.max.bytes").and_then(|it| it.parse().ok()).unwrap_or(LIBRDKAFKAS)
    }
}

fn check_property(name: &str, value: &str) -> Result<(), String> {
    let bare = name.strip_prefix("topic.").unwrap_or(name);
    if let Some((_, agreeing, reason)) = RESERVED.iter().find(|(reserved, ..)| *reserved == bare)
        && !agreeing.contains(&value)
    {
        return Err(format!("`{name}` cannot be set: {reason}"));
    }
    match ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
            Err(format!("librdkafka has no property `{name}`"))
        }
        Err(KafkaError::ClientConfig(_, why, ..)) => {
            let why = if value.is_empty() {
                why
            } else {
                why.replace(&format!("\"{value}\""), "(hidden)")
            };
            Err(format!("`{name}` is refused: {why}"))
        }
        Err(_) => Err(format!("`{name}` holds a NUL character")),
    }
}

/// The error completes a sentence whose subject is the name.
pub fn check_topic_name(name: &str) -> Result<(), &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    match name {
        "" | "." | ".." => Err("must not be empty, `.` or `..`"),
        _ if name.len() > 249 => Err("is longer than 249 characters"),
        _ if !name.chars().all(allowed) => Err("may hold only letters, digits, `.`, `_` and `-`"),
        _ => Ok(()),
    }
}
