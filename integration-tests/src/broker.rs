//! Real brokers.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use tempfile::TempDir;
use testcontainers::core::{IntoContainerPort, WaitFor};
use testcontainers::runners::SyncRunner;
use testcontainers::{GenericImage, ImageExt};

use crate::process::LastWill;
use crate::{Kafka, Process, free_port, repository};

const LOG: &str = "broker.log";

/// The broker that the tests of one binary share, and that dies with it: the one that
/// `SEQUELA_TEST_BROKERS` names, else Redpanda if a Docker engine can pull it, else Apache Kafka.
/// With `SEQUELA_TEST_REDPANDA` set, it is never the last.
pub fn shared_kafka() -> &'static Kafka {
    static SHARED: OnceLock<Kafka> = OnceLock::new();
    SHARED.get_or_init(|| {
        let named = std::env::var("SEQUELA_TEST_BROKERS").ok().filter(|list| !list.is_empty());
        Kafka::at(&named.or_else(start_redpanda).unwrap_or_else(|| {
            assert!(std::env::var_os("SEQUELA_TEST_REDPANDA").is_none(), "Redpanda didn't start");
            let broker = Box::leak(Box::new(Broker::start()));
            broker.kafka.servers().to_owned()
        }))
    })
}

fn start_redpanda() -> Option<String> {
    if std::env::var_os("DOCKER_HOST").is_none() && !Path::new("/var/run/docker.sock").exists() {
        return None;
    }
    let port = free_port();
    let command = format!(
        "redpanda start --mode dev-container --smp 1 --kafka-addr 0.0.0.0:9092 \
         --advertise-kafka-addr 127.0.0.1:{port} --set redpanda.auto_create_topics_enabled=false \
         --set redpanda.log_retention_ms=-1 --set redpanda.group_min_session_timeout_ms=1000"
    );
    let started = GenericImage::new("redpandadata/redpanda", "v25.1.1")
        .with_wait_for(WaitFor::message_on_stderr("Successfully started Redpanda"))
        .with_cmd(command.split_whitespace())
        .with_mapped_port(port, 9092.tcp())
        .with_host_config_modifier(|host| {
            let ports = host.port_bindings.iter_mut().flat_map(|ports| ports.values_mut());
            ports.flatten().flatten().for_each(|port| port.host_ip = Some("127.0.0.1".into()));
        })
        .start();
    let container = started.inspect_err(|why| eprintln!("no Redpanda, so Kafka: {why}")).ok()?;
    let will = LastWill::new(&["docker", "rm", "--force", container.id()].map(OsStr::new));
    std::mem::forget((container, will));
    Some(format!("127.0.0.1:{port}"))
}

/// An Apache Kafka broker for one test, which may stop it or set it up in its own way.
pub struct Broker {
    /// Through its plaintext listener.
    pub kafka: Kafka,
    process: Process,
    command: Command,
    folder: TempDir,
    _cleaning: LastWill,
}

impl Broker {
    pub fn start() -> Self {
        Self::start_with(|_, _| {})
    }

    /// `prepare` gets the broker's folder, in which it may write the files that `kafka.sh` reads,
    /// and the command, whose last two arguments are the plaintext and controller ports.
    pub fn start_with(prepare: impl FnOnce(&Path, &mut Command)) -> Self {
        let mut broker = Self::spawn(prepare);
        broker.await_start();
        broker
    }

    /// With one more listener, whose port is returned. `properties` gets the broker's folder, and
    /// returns more lines of `server.properties`.
    pub fn start_listening(
        protocol: &str,
        properties: impl FnOnce(&Path) -> String,
    ) -> (Self, u16) {
        let port = free_port();
        let broker = Self::start_with(|folder, command| {
            let ports: Vec<_> = command.get_args().skip(1).map(OsStr::display).collect();
            let properties = format!(
                "listeners=PLAINTEXT://127.0.0.1:{},CONTROLLER://127.0.0.1:{},\
                 {protocol}://127.0.0.1:{port}\nlistener.security.protocol.map=\
                 PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,{protocol}:{protocol}\n{}",
                ports[0],
                ports[1],
                properties(folder)
            );
            std::fs::write(folder.join("extra.properties"), properties).expect("a new file");
        });
        (broker, port)
    }

    pub(crate) fn spawn(prepare: impl FnOnce(&Path, &mut Command)) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let _cleaning = LastWill::new(&["rm".as_ref(), "-rf".as_ref(), folder.path().as_ref()]);
        let port = free_port();
        let mut command = Command::new(repository().join("integration-tests/broker/kafka.sh"));
        command.arg(folder.path()).args([port, free_port()].map(|port| port.to_string()));
        prepare(folder.path(), &mut command);
        let process = Process::start(&mut command, &folder.path().join(LOG));
        Self { kafka: Kafka::at(&format!("127.0.0.1:{port}")), process, command, folder, _cleaning }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// SIGTERM, and waits for the end.
    pub fn stop(&mut self) {
        self.process.signal("TERM");
        self.process.wait_for_exit();
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// SIGSTOP. Its connections stay open, and new ones are accepted, but nothing is answered.
    pub fn freeze(&self) {
        self.process.signal("STOP");
    }

    pub fn thaw(&self) {
        self.process.signal("CONT");
    }

    /// Starts it again, on the same ports and data.
    pub fn revive(&mut self) {
        self.process = Process::start(&mut self.command, &self.folder.path().join(LOG));
        self.await_start();
    }

    /// If no broker is to be had, the test fails with the script's own words on why.
    pub(crate) fn await_start(&mut self) {
        self.process.wait_for_log("Kafka Server started");
    }
}
