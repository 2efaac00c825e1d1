//! `sequela completions`: prints a shell's completion script.

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

use super::Failure;

#[derive(clap::Args)]
pub struct Arguments {
    shell: clap_complete::Shell,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    // `generate` panics if it can't write.
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut super::Arguments::command(),
        "sequela",
        &mut script,
    );
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
