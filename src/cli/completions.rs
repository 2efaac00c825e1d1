//! `sequela completions`: prints a shell's completion script.

use std::io::Write;
use std::process::ExitCode;

use super::failure::Failure;

#[derive(clap::Args)]
pub struct Arguments {
    shell: clap_complete::Shell,
}

pub fn run(arguments: Arguments, mut command: clap::Command) -> Result<ExitCode, Failure> {
    // `generate` panics if it can't write.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "sequela", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
