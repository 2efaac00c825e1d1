//! The service's log, on standard error.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;

use super::settings::{Log, LogFormat, LogLevel};

pub fn start(settings: Log) {
    let level = match settings.level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Trace => LevelFilter::TRACE,
    };
    // Other libraries stay silent: an HTTP client's trace would show its credentials.
    let filter = format!("off,sequela={level},librdkafka={level}");
    let colours = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_ansi(colours);
    // It fails only if a log has been started already.
    match settings.format {
        LogFormat::Text => log.try_init().ok(),
        LogFormat::Json => log.json().flatten_event(true).try_init().ok(),
    };
}
