//! HTTP: health, metrics, the API and the console.

mod settings;
mod topics;

pub use settings::Settings;
pub use topics::{Place, TopicReader, TopicRecord, Topics};
