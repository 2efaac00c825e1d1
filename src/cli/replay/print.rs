//! Standard output, buffered and kept clear of the progress bar.

use std::io::{self, IsTerminal, Write};

use indicatif::ProgressBar;

const BUFFER_BYTES: usize = 64 << 10;

pub struct Printer {
    buffer: Vec<u8>,
    /// Some if the output is a terminal, where the bar may be drawn too.
    bar: Option<ProgressBar>,
}

impl Printer {
    pub fn new(bar: &ProgressBar) -> Self {
        Self { buffer: Vec::new(), bar: io::stdout().is_terminal().then(|| bar.clone()) }
    }
}

impl Write for Printer {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(lines);
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let write = || io::stdout().lock().write_all(&self.buffer);
        let outcome = self.bar.as_ref().map_or_else(write, |bar| bar.suspend(write));
        self.buffer.clear();
        outcome.map_err(|error| io::Error::new(error.kind(), format!("cannot print: {error}")))
    }
}
