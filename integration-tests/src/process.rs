//! Child processes that die with the test, and show their output when it fails.

use std::ffi::OsStr;
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use crate::{wait_for, wait_until};

const LINES_SHOWN: usize = 60;

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    // Below the range from which outgoing connections take theirs, so that it stays free.
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(12_000..32_000)).take(1000);
    candidates.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a free port")
}

/// Runs a command if this process ends without dropping the guard: when it is killed, or when
/// the guard is in a `static`.
pub(crate) struct LastWill(Child);

impl LastWill {
    pub fn new(command: &[&OsStr]) -> Self {
        let shell = Command::new("sh")
            .args(["-c", r#"trap '' INT TERM; read -r cancelled || "$@""#, "last-will"])
            .args(command)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Self(shell.expect("sh starts"))
    }
}

impl Drop for LastWill {
    fn drop(&mut self) {
        self.0.stdin.take().map(|mut input| writeln!(input));
        self.0.wait().ok();
    }
}

pub struct Process {
    child: Child,
    log: PathBuf,
    will: Option<LastWill>,
}

impl Process {
    /// Both of its outputs go to the file `log`.
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let file = std::fs::File::create(log).expect("the log file can be made");
        command
            .stdin(Stdio::null())
            .stdout(file.try_clone().expect("a second handle"))
            .stderr(file);
        let child = command.spawn().unwrap_or_else(|why| panic!("cannot run {command:?}: {why}"));
        let will = LastWill::new(&["kill", "-9", &child.id().to_string()].map(OsStr::new));
        Self { child, log: log.into(), will: Some(will) }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Returns the first line that holds `text`. Fails at once if the process ends without one.
    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) -> String {
        wait_for(&format!("`{text}` in the log"), || {
            let ended = self.exited();
            let line = self.log().lines().find(|line| line.contains(text)).map(String::from);
            assert!(line.is_some() || ended.is_none(), "it ended without logging `{text}`");
            line
        })
    }

    /// `name` is as for `kill`: TERM, STOP, CONT.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().is_ok_and(|it| it.success()));
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.child.kill().ok();
        self.will = None;
        self.child.wait().ok();
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("the child is ours")?;
        self.will = None;
        Some(status)
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until("the process to end", || self.exited().is_some());
        self.exited().expect("it has ended")
    }

    /// A figure from `/proc`, in bytes: `VmRSS` is resident memory and `VmHWM` its peak.
    pub fn memory(&self, figure: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id()));
        let status = status.expect("memory is read from Linux's /proc");
        let line = status.lines().find(|line| line.starts_with(figure));
        let kibibytes = line.and_then(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok());
        kibibytes.expect("a known figure") * 1024
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let ended = self.exited();
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            let last = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n");
            let state = ended.map_or("still running".into(), |status| status.to_string());
            eprintln!("---- the end of {} ({state}) ----\n{last}", self.log.display());
        }
    }
}
