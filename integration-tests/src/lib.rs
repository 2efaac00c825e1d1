//! Drives the built `sequela` binary against real services.
