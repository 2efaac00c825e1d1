//! A Kafka broker inside the process: librdkafka's mock, on a loopback port.
//!
//! It keeps the last 5 MiB of each partition in memory, and knows nothing of compaction or of
//! aborted transactions. That carries a demo, and nothing more.

use rdkafka::bindings::{
    rd_kafka_handle_mock_cluster, rd_kafka_mock_group_initial_rebalance_delay_ms,
};
use rdkafka::config::{ClientConfig, RDKafkaLogLevel};
use rdkafka::producer::{BaseProducer, Producer};

use crate::cli::failure::Failure;

pub struct Broker {
    /// The mock lives as long as the client that made it.
    _owner: BaseProducer,
    pub address: String,
}

impl Broker {
    /// The mock doesn't serve requests to create topics, so it is given them all here.
    pub fn start<'a>(topics: impl Iterator<Item = (&'a str, u32)>) -> Result<Self, Failure> {
        let mut config = ClientConfig::new();
        config.set("test.mock.num.brokers", "1").set("log_level", "3");
        let owner: BaseProducer = config.set_log_level(RDKafkaLogLevel::Error).create()?;
        let address = {
            let cluster =
                owner.client().mock_cluster().ok_or("the in-process broker didn't start")?;
            for (topic, partitions) in topics {
                cluster.create_topic(topic, partitions as i32, 1)?;
            }
            cluster.bootstrap_servers()
        };
        // SAFETY: the client is alive and has a mock cluster, as just seen. rdkafka doesn't wrap
        // this call, without which the first match waits three seconds for the group to form.
        unsafe {
            let cluster = rd_kafka_handle_mock_cluster(owner.client().native_ptr());
            rd_kafka_mock_group_initial_rebalance_delay_ms(cluster, 0);
        }
        Ok(Self { _owner: owner, address })
    }
}
