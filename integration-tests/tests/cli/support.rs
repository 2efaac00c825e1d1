//! A scratch folder to run the binary in.

use std::path::Path;
use std::process::Command;

use integration_tests::{free_port, sequela};

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().expect("the binary starts");
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    let code = output.status.code().unwrap_or_else(|| panic!("killed by a signal: {stderr}"));
    Ran { code, stdout: String::from_utf8_lossy(&output.stdout).into_owned(), stderr }
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    /// A new folder with these files, whose names may hold subfolders.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    /// Runs `sequela` here.
    pub fn run(&self, arguments: &[&str]) -> Ran {
        // `check --config` may ask Kafka about sinks, and must not reach for the one that a file names.
        let nobody = ("SEQUELA__KAFKA__BOOTSTRAP_SERVERS", format!("127.0.0.1:{}", free_port()));
        run(sequela().args(arguments).envs([nobody]).current_dir(self.path()))
    }
}
