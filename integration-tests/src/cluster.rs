//! Three Apache Kafka brokers and a controller, for one test.

use std::path::Path;
use std::process::Command;

use crate::{Broker, Kafka, free_port, requests, wait_until};

const CONTROLLER_ID: i32 = 100;

/// Each has one partition here, so one broker coordinates all groups, and one all transactions.
#[derive(Clone, Copy, Debug)]
pub enum Coordinator {
    /// Broker 1 at first.
    Groups,
    /// Broker 2 at first.
    Transactions,
}

impl Coordinator {
    pub fn topic(self) -> &'static str {
        match self {
            Self::Groups => "__consumer_offsets",
            Self::Transactions => "__transaction_state",
        }
    }
}

/// The brokers' ids are 1, 2 and 3. Leaders move only when a broker goes, or a test moves them.
pub struct Cluster {
    pub kafka: Kafka,
    brokers: [Broker; 3],
    _controller: Broker,
}

impl Cluster {
    pub const IDS: [i32; 3] = [1, 2, 3];

    /// As people run it: three copies of everything, of which two must be in sync.
    pub fn start() -> Self {
        Self::start_with("default.replication.factor=3\nmin.insync.replicas=2")
    }

    /// With Kafka's own defaults for replication, and then these lines of `server.properties`.
    pub fn start_with(properties: &str) -> Self {
        let quorum = format!("127.0.0.1:{}", free_port());
        let node = |id: i32| {
            Broker::spawn(|folder, command| configure(folder, command, id, &quorum, properties))
        };
        let (mut controller, mut brokers) = (node(CONTROLLER_ID), Self::IDS.map(node));
        controller.await_start();
        brokers.iter_mut().for_each(Broker::await_start);
        let kafka = Kafka::at(&brokers.each_ref().map(|broker| broker.kafka.servers()).join(","));
        let settings = [("cleanup.policy", "compact"), ("min.insync.replicas", "2")];
        kafka.create_topic_on(Coordinator::Groups.topic(), &[&[1, 2, 3]], &settings);
        kafka.create_topic_on(Coordinator::Transactions.topic(), &[&[2, 3, 1]], &settings);
        Self { kafka, brokers, _controller: controller }
    }

    /// To stop, kill, freeze, thaw or revive.
    pub fn broker(&mut self, id: i32) -> &mut Broker {
        &mut self.brokers[id as usize - 1]
    }

    /// The id of its broker.
    pub fn coordinator(&self, of: Coordinator) -> i32 {
        self.leader(of.topic(), 0)
    }

    pub fn leader(&self, topic: &str, partition: i32) -> i32 {
        self.kafka.placements(Some(topic))[partition as usize].leader
    }

    /// Makes broker `to` the partition's preferred leader, and waits until it leads.
    #[track_caller]
    pub fn move_leader(&self, topic: &str, partition: i32, to: i32) {
        let mut replicas = self.kafka.placements(Some(topic)).remove(partition as usize).replicas;
        match replicas.iter().position(|id| *id == to) {
            Some(at) => replicas.rotate_left(at),
            None => replicas[0] = to,
        }
        let through = &self.brokers[to as usize - 1].kafka;
        wait_until(&format!("broker {to} to lead {topic}[{partition}]"), || {
            requests::reassign(through.servers(), topic, partition, &replicas).ok();
            requests::elect_preferred(through.servers(), topic, partition).ok();
            through.placements(Some(topic))[partition as usize].leader == to
        });
    }

    /// Hands each partition of the topic to the broker after its leader.
    #[track_caller]
    pub fn rotate_leaders(&self, topic: &str) {
        for (partition, placement) in (0..).zip(self.kafka.placements(Some(topic))) {
            self.move_leader(topic, partition, placement.leader.max(0) % 3 + 1);
        }
    }

    /// Waits until every replica of every partition is in sync, so that another broker may go.
    #[track_caller]
    pub fn await_in_sync(&self) {
        wait_until("every replica to be in sync", || {
            let mut views = self.brokers.iter().flat_map(|broker| broker.kafka.placements(None));
            views.all(|placement| placement.in_sync.len() == placement.replicas.len())
        });
    }
}

fn configure(folder: &Path, command: &mut Command, id: i32, quorum: &str, more: &str) {
    let port = command.get_args().nth(1).expect("the plaintext port").display();
    let (role, listener) = match id {
        CONTROLLER_ID => ("controller", format!("CONTROLLER://{quorum}")),
        _ => ("broker", format!("PLAINTEXT://127.0.0.1:{port}")),
    };
    // The time-outs are Kafka's own again: they decide how long a fault lasts.
    let properties = format!(
        "process.roles={role}
node.id={id}
listeners={listener}
controller.quorum.voters={CONTROLLER_ID}@{quorum}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
auto.leader.rebalance.enable=false
broker.session.timeout.ms=9000
transaction.abort.timed.out.transaction.cleanup.interval.ms=10000
{more}
"
    );
    std::fs::write(folder.join("extra.properties"), properties).expect("the file can be written");
    command.env("KAFKA_JAVA_OPTIONS", "-Xmx400m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
}
