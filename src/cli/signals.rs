//! SIGTERM and SIGINT.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use super::failure::Failure;

/// The first signal asks for a clean stop. A second ends the process at once.
pub struct Signals(Receiver<()>);

impl Signals {
    pub fn catch() -> Result<Self, Failure> {
        let executor = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (mut terminate, mut interrupt) = {
            let _inside = executor.enter();
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
        };
        let (sender, receiver) = mpsc::channel();
        let listen = move || {
            let mut next = || {
                executor.block_on(async {
                    tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
                });
            };
            next();
            sender.send(()).ok();
            next();
            std::process::exit(1);
        };
        std::thread::Builder::new().name("signals".into()).spawn(listen)?;
        Ok(Self(receiver))
    }

    /// Whether a stop is asked for within `wait`.
    pub fn asked_to_stop(&self, wait: Duration) -> bool {
        self.0.recv_timeout(wait).is_ok()
    }
}
