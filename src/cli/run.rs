//! `sequela run`: the service.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::failure::Failure;
use super::instance::{Instance, now};
use super::settings::Settings;
use super::signals::Signals;
use super::{files, logging, reload};
use crate::catalog::Sources;
use crate::server::Server;

#[derive(clap::Args)]
pub struct Arguments {
    /// The settings file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let settings = Settings::load(&arguments.config)?;
    let sources = files::read(settings.patterns.as_slice())?;
    files::reopen(&sources)?;
    logging::start(settings.log);
    // From here on a failure goes to the log, whose reader may expect JSON.
    Ok(match serve(&settings, sources) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            tracing::error!("{failure}");
            ExitCode::FAILURE
        }
    })
}

fn serve(settings: &Settings, sources: Sources) -> Result<(), Failure> {
    let signals = Signals::catch()?;
    tracing::info!(
        "sequela {} runs `{}` on {}",
        env!("CARGO_PKG_VERSION"),
        settings.application_id,
        settings.kafka.bootstrap_servers
    );
    let server = Server::bind(&settings.http)?;
    let instance = Instance::start(settings)?;
    match &settings.patterns {
        Some(path) => reload::watch(instance.service.clone(), path.clone(), sources)?,
        None => instance.service.offer_files(Ok(sources), now()),
    }
    tracing::info!("serving on http://{}", server.address());
    let _serving = server.serve(instance.backend())?;
    until_stopped(instance, &signals)
}

/// Runs until a signal or a fault, and then stops the instance cleanly.
pub fn until_stopped(instance: Instance, signals: &Signals) -> Result<(), Failure> {
    while !signals.asked_to_stop(Duration::from_millis(100)) {
        if let Some(fault) = instance.fault() {
            instance.stop().ok();
            return Err(fault.into());
        }
    }
    tracing::info!("stopping");
    Ok(instance.stop()?)
}
