//! HTTP: health, metrics, the API and the console.
