//! Outside tools, and the chart as they render it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use integration_tests::repository;
use serde_json::Value;
use tempfile::TempDir;

/// A pattern file that reads `APP.logins` and writes `APP.alerts`.
pub const PATTERNS: &str = "\
streams:
  APP.logins: {lateness: 0s, idle_after: 200ms}
patterns:
  - PATTERN retry := Fail SEQ Ok FROM APP.logins AS Fail, APP.logins AS Ok PARTITION BY user
    WHERE NOT Fail.ok AND Ok.ok WITHIN 1 MINUTE SELECT user INTO APP.alerts
";
pub const LOGINS: [&str; 3] =
    [r#"{"user":"ada","ok":false}"#, r#"{"user":"bo","ok":true}"#, r#"{"user":"ada","ok":true}"#];
pub const ALERT: &str = r#"{"user":"ada"}"#;

/// A command for a tool, which is installed if need be.
pub fn tool(name: &str) -> Command {
    let script = repository().join("integration-tests/packaging/tools.sh");
    Command::new(succeed(Command::new(script).arg(name)).trim())
}

/// The command's output, or else its complaint.
pub fn attempt(command: &mut Command) -> Result<String, String> {
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|why| panic!("cannot run {command:?}: {why}"));
    let [stdout, stderr] = [stdout, stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    if status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    attempt(command).unwrap_or_else(|complaint| panic!("{command:?} failed:\n{complaint}"))
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: impl ToString) -> PathBuf {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text.to_string()).unwrap();
        path
    }
}

pub fn chart_path() -> PathBuf {
    repository().join("helm/sequela")
}

/// Helm, with the chart and the values as its last arguments. It knows of no cluster but the one
/// that `folder` may hold a `kubeconfig` for.
pub fn helm(folder: &Folder, arguments: &[&str], values: &Value) -> Command {
    let mut command = tool("helm");
    command.env("HOME", folder.path()).env("KUBECONFIG", folder.path().join("kubeconfig"));
    command.args(arguments).arg(chart_path());
    command.arg("--values").arg(folder.write("values.json", values));
    command
}

/// The objects of the release `fraud` in the namespace `alerts`.
pub struct Rendered(pub Vec<Value>);

impl Rendered {
    pub fn attempt(values: &Value) -> Result<Self, String> {
        let arguments = ["template", "--namespace", "alerts", "fraud"];
        let text = attempt(&mut helm(&Folder::new(), &arguments, values))?;
        Ok(Self(text.split("\n---\n").map(yaml).filter(|it| !it.is_null()).collect()))
    }

    #[track_caller]
    pub fn of(values: &Value) -> Self {
        Self::attempt(values).unwrap_or_else(|complaint| panic!("{complaint}"))
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> &Value {
        let found = self.0.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
        found.unwrap_or_else(|| panic!("there is no {kind} named {name}"))
    }

    pub fn pod(&self) -> &Value {
        &self.get("Deployment", "fraud-sequela")["spec"]["template"]
    }

    pub fn settings(&self) -> Value {
        yaml(
            self.get("ConfigMap", "fraud-sequela-settings")["data"]["sequela.yaml"]
                .as_str()
                .unwrap(),
        )
    }
}

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|why| panic!("{why}\n{text}"))
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The least that renders, with the top-level values of `more` put over it.
pub fn values(more: Value) -> Value {
    let mut all = serde_json::json!({"settings": {"kafka": {"bootstrap_servers": "kafka:9092"}}});
    all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    all
}

/// Every option whose objects a plain Kubernetes knows.
pub fn built_in_options() -> Value {
    yaml(include_str!("options.yaml"))
}
