//! An application on a broker: its files, its instances, and what `replay` says it should find.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use reqwest::blocking::Client;
use tempfile::TempDir;

use crate::{Kafka, Process, Reader, Record, sequela, sequela_path, wait_until};

/// How many tasks an `App` has, and so how many partitions its shuffle and changelog have.
pub const TASKS: i32 = 4;

/// In all text that an `App` is given, `APP` stands for its id, which is unique. So a pattern that
/// ends with `INTO APP.alerts` writes a topic that no other test uses.
pub struct App {
    pub kafka: Kafka,
    pub id: String,
    folder: TempDir,
    environment: Vec<(String, String)>,
    started: Cell<u32>,
}

impl App {
    /// `patterns` is a pattern file. It is kept as `patterns/main.yaml`.
    pub fn new(kafka: &Kafka, patterns: &str) -> Self {
        Self::with_id(kafka, &format!("test{:08x}", fastrand::u32(..)), patterns)
    }

    /// For stored records, which name their topics. No other test on the broker may use `id`.
    pub fn with_id(kafka: &Kafka, id: &str, patterns: &str) -> Self {
        let app = Self {
            kafka: kafka.clone(),
            id: id.into(),
            folder: tempfile::tempdir().expect("a temporary folder"),
            environment: Vec::new(),
            started: Cell::new(0),
        };
        app.write("patterns/main.yaml", patterns);
        let settings = format!(
            "application_id: APP\nkafka: {{bootstrap_servers: '{}'}}\npatterns: patterns\n\
             tasks: {TASKS}\nthreads: 1\nhttp: {{listen: '127.0.0.1:0'}}\n",
            kafka.servers()
        );
        app.write("sequela.yaml", &settings);
        app
    }

    /// Overrides a setting for instances yet to start: `set("http/token", "x")`.
    pub fn set(&mut self, path: &str, value: &str) -> &mut Self {
        let name = path.replace('/', "__").replace('.', "_").to_uppercase();
        self.environment.push((format!("SEQUELA__{name}"), self.name(value)));
        self
    }

    /// Sets an environment variable for instances yet to start.
    pub fn export(&mut self, name: &str, value: &str) -> &mut Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    pub fn name(&self, text: &str) -> String {
        text.replace("APP", &self.id)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// In one step, so that a running service never sees half a file.
    pub fn write(&self, name: &str, text: &str) {
        let (draft, path) = (self.path("draft"), self.path(name));
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new("."))).expect("a folder");
        std::fs::write(&draft, self.name(text)).expect("the file can be written");
        std::fs::rename(draft, path).expect("the file can be moved");
    }

    pub fn create_topic(&self, name: &str, partitions: i32) {
        self.kafka.create_topic(&self.name(name), partitions);
    }

    /// Writes each value to partition 0.
    pub fn produce(&self, topic: &str, values: &[impl ToString]) {
        self.kafka.produce(&self.name(topic), values);
    }

    pub fn reader(&self, topic: &str) -> Reader {
        self.kafka.reader(&self.name(topic))
    }

    /// `sequela SUBCOMMAND --config FILE`, in the application's folder.
    pub fn command(&self, subcommand: &str) -> Command {
        self.command_of(&sequela_path(), subcommand)
    }

    fn command_of(&self, binary: &Path, subcommand: &str) -> Command {
        let mut command = Command::new(binary);
        command.args([subcommand, "--config", "sequela.yaml"]).current_dir(self.folder.path());
        // An instance is named after its host, and its status records may be kept as test data.
        command.env("HOSTNAME", "test");
        // No test may find this machine's AWS credentials, or ask a metadata service for any.
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command.env("AWS_CONFIG_FILE", "aws-config");
        command.env("AWS_SHARED_CREDENTIALS_FILE", "aws-credentials");
        command.envs(self.environment.clone());
        command
    }

    /// Starts one more instance, and doesn't wait for it.
    pub fn spawn(&self) -> Service {
        self.spawn_binary(&sequela_path())
    }

    /// As [`Self::spawn`], with another build of sequela.
    pub fn spawn_binary(&self, binary: &Path) -> Service {
        self.started.set(self.started.get() + 1);
        let log = self.path(&format!("instance-{}.log", self.started.get()));
        Service(Process::start(&mut self.command_of(binary, "run"), &log))
    }

    /// Starts one more instance, and waits until it is ready.
    #[track_caller]
    pub fn start(&self) -> Service {
        let mut service = self.spawn();
        service.wait_until_ready();
        service
    }

    /// The sorted lines of `sequela replay patterns ARGUMENTS`, which must succeed.
    #[track_caller]
    pub fn replay(&self, arguments: &[&str]) -> Vec<String> {
        self.replay_of("patterns", arguments)
    }

    /// As [`Self::replay`], with other patterns than those that the service runs.
    #[track_caller]
    pub fn replay_of(&self, path: &str, arguments: &[&str]) -> Vec<String> {
        let mut command = sequela();
        command.args(["replay", path]).args(arguments).current_dir(self.folder.path());
        let Output { status, stdout, stderr } = command.output().expect("sequela runs");
        assert!(status.success(), "replay failed: {}", String::from_utf8_lossy(&stderr));
        let mut lines: Vec<_> =
            String::from_utf8_lossy(&stdout).lines().map(String::from).collect();
        lines.sort_unstable();
        lines
    }
}

/// Fails unless the records' values are exactly the sorted lines `expected`, each as often.
#[track_caller]
pub fn assert_same_matches<'a>(records: impl IntoIterator<Item = &'a Record>, expected: &[String]) {
    let mut found: Vec<String> = records.into_iter().map(Record::text).collect();
    found.sort_unstable();
    if found != expected {
        let not_in = |these: &[String], those: &[String]| {
            let absent = these.iter().filter(|line| those.binary_search(line).is_err());
            format!("{}, such as {:?}", absent.clone().count(), absent.take(3).collect::<Vec<_>>())
        };
        let repeated = found.windows(2).filter(|pair| pair[0] == pair[1]).count();
        panic!(
            "expected {} matches and found {}\nmissing: {}\nunexpected: {}\nrepeated: {repeated}",
            expected.len(),
            found.len(),
            not_in(expected, &found),
            not_in(&found, expected),
        );
    }
}

/// Waits until the instances are ready, and each runs some of the tasks.
#[track_caller]
pub fn await_shared_tasks(instances: &mut [Service]) {
    wait_until("each instance to run some tasks", || {
        let counts = instances.iter_mut().map(|it| it.metric("sequela_tasks ").unwrap_or(0.0));
        let counts: Vec<f64> = counts.collect();
        counts.iter().all(|count| *count > 0.0) && counts.iter().sum::<f64>() == f64::from(TASKS)
    });
    instances.iter_mut().for_each(Service::wait_until_ready);
}

/// One running instance.
pub struct Service(Process);

impl Service {
    /// Such as `http://127.0.0.1:41234`.
    pub fn url(&mut self) -> String {
        let line = self.wait_for_log("serving on http://");
        let url = &line[line.find("http://").expect("it was just seen")..];
        url.split(['"', ' ']).next().unwrap_or(url).trim_end_matches('/').into()
    }

    /// The status and the body.
    pub fn get(&mut self, path: &str) -> (u16, String) {
        // Making one reads every certificate of the system.
        static CLIENT: LazyLock<Client> = LazyLock::new(|| {
            Client::builder().no_proxy().pool_max_idle_per_host(0).build().expect("a client")
        });
        let response = CLIENT.get(self.url() + path).send().expect("the service answers");
        (response.status().as_u16(), response.text().expect("a body"))
    }

    /// The sum of the samples whose line starts with `prefix`. None if there is none.
    pub fn metric(&mut self, prefix: &str) -> Option<f64> {
        let (_, text) = self.get("/metrics");
        let samples = text.lines().filter(|line| line.starts_with(prefix));
        samples.filter_map(|line| line.rsplit(' ').next()?.parse().ok()).reduce(|a: f64, b| a + b)
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        wait_until("the service to be ready", || self.get("/readyz").0 == 200);
    }

    /// SIGTERM, after which it must end well.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal("TERM");
        let status = self.wait_for_exit();
        assert!(status.success(), "the service ended with {status}");
    }
}

impl Deref for Service {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.0
    }
}

impl DerefMut for Service {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.0
    }
}
