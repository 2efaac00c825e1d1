//! What ships beside the binary: the chart, alert rules, the dashboard and the container image.

mod chart;
mod cluster;
mod compose;
mod monitoring;
mod shipped;
mod support;
