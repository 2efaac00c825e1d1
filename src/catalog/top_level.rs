//! Tells a pattern file from other YAML by the keys at its top level.

use super::report::Report;
use super::yaml::Node;

pub const FILE_KEYS: &[&str] = &[
    "streams",
    "tables",
    "patterns",
    "flow",
    "flow_name",
    "composites",
    "import",
    "sigma",
    "tests",
];

/// A Sigma rule, correlation, filter or pipeline has one of these.
pub const SIGMA_KEYS: &[&str] = &["detection", "correlation", "logsource", "transformations"];

pub fn check_top_level(document: &Node, report: &mut Report) {
    if is_settings(document) {
        report
            .error(document.place, "these are the service's settings, not a pattern file")
            .help("pass them with --config");
    } else if SIGMA_KEYS.iter().any(|key| document.get(key).is_some()) {
        report.error(document.place, "this is a Sigma rule or pipeline, not a pattern file").help(
            "name it under `sigma` in a pattern file: {rules: PATH, from: STREAM, into: SINK}",
        );
    } else if !document.is_map() && !document.is_null() {
        report
            .error(
                document.place,
                "a pattern file is a YAML map, with keys such as `streams` and `patterns`",
            )
            .help("list the patterns under `patterns:`, each after `- |`");
    } else {
        report.known_keys(document, "a pattern file", FILE_KEYS);
    }
}

pub fn is_settings(document: &Node) -> bool {
    // Both kinds have `patterns`: a path in the settings, and a list in a pattern file.
    let has_contents = |key: &&str| document.get(key).is_some_and(|v| v.is_list() || v.is_map());
    (document.get("application_id").is_some() || document.get("kafka").is_some())
        && !FILE_KEYS.iter().any(has_contents)
}
