//! One file a subcommand; settings; wiring.

mod check;
mod completions;
mod demo;
mod diff;
mod explain;
mod failure;
mod files;
mod instance;
mod logging;
mod reload;
mod replay;
mod rescale;
mod reset;
mod run;
mod schema;
mod sets;
mod settings;
mod signals;
mod tables;
mod test;
mod topics;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[derive(Parser)]
#[command(name = "sequela", version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    Run(run::Arguments),
    /// Run the service and its console on a simulated city, with nothing to install
    Demo(demo::Arguments),
    /// Report every error and warning of pattern files
    Check(check::Arguments),
    /// Run the tests of pattern files
    Test(test::Arguments),
    /// Show how patterns will run
    Explain(explain::Arguments),
    /// Run patterns on files, or on a stretch of their topics, and print the matches
    Replay(replay::Arguments),
    /// Compare pattern files with what an application runs
    Diff(diff::Arguments),
    /// Say why a pattern didn't match, and which events came closest
    Why(why::Arguments),
    /// Give a stopped application another number of tasks, keeping its state
    Rescale(rescale::Arguments),
    /// Make a stopped application forget its state and positions
    Reset(reset::Arguments),
    /// Print the JSON Schema of pattern files or of the settings
    Schema(schema::Arguments),
    /// Print a shell's completion script
    Completions(completions::Arguments),
}

/// Runs the command line.
pub fn main() -> ExitCode {
    // Started this way, OpenSSL frees nothing at exit. Every thread of librdkafka holds some of its
    // state, and some are still running or ending then.
    #[cfg(feature = "tls")]
    openssl_sys::init();
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => run::run(arguments),
        Command::Demo(arguments) => demo::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Test(arguments) => test::run(arguments),
        Command::Explain(arguments) => explain::run(arguments),
        Command::Replay(arguments) => replay::run(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Why(arguments) => why::run(arguments),
        Command::Rescale(arguments) => rescale::run(arguments),
        Command::Reset(arguments) => reset::run(arguments),
        Command::Schema(arguments) => schema::run(arguments),
        Command::Completions(arguments) => completions::run(arguments, Arguments::command()),
    };
    outcome.unwrap_or_else(|failure| {
        eprintln!("error: {failure}");
        ExitCode::FAILURE
    })
}
