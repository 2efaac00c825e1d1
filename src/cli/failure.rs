//! The error of every command.

/// Why a command failed, in words for the user.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;
