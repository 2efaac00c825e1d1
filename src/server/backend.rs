//! What the server is given to serve.

use std::sync::Arc;

use super::topics::Topics;
use crate::format::Schemas;
use crate::runtime::Service;

/// What the server shows and changes.
pub struct Backend {
    pub service: Service,
    pub topics: Arc<dyn Topics>,
    pub schemas: Arc<dyn Schemas>,
    /// Only the demo has one.
    pub city: Option<Arc<std::sync::Mutex<Weather>>>,
}

/// The demo's controls, each from 0 to 100.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Weather {
    pub wind: u8,
    pub sun: u8,
}
