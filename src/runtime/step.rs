//! What a step of a worker or of the controller tells its caller.

/// Why the service must stop, in words for the operator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);

/// What the caller of `step` does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Step again. The step has already waited, if there was nothing to do.
    Step,
    /// The service was stopped and all is committed: close the log.
    Done,
}
