//! The compose file and the files that it mounts. Its containers aren't run.

use std::path::Path;

use integration_tests::{repository, sequela};
use serde_json::Value;

use crate::support::{Folder, items, succeed, tool};

#[test]
fn compose_accepts_the_file_and_each_program_accepts_its_own() {
    let docker = repository().join("docker");
    let mut compose = tool("docker-compose");
    compose
        .args(["config", "--format", "json"])
        .env("SEQUELA_TOKEN", "sesame")
        .current_dir(&docker);
    let services =
        serde_json::from_str::<Value>(&succeed(&mut compose)).unwrap()["services"].take();

    let root = Folder::new();
    let volumes = ["sequela", "prometheus"].iter().flat_map(|it| items(&services[it]["volumes"]));
    for volume in volumes.filter(|volume| volume["type"] == "bind") {
        let source = Path::new(volume["source"].as_str().unwrap());
        let target = root.path().join(&volume["target"].as_str().unwrap()[1..]);
        assert!(source.exists(), "{source:?}");
        std::fs::create_dir_all(target.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(source, target).unwrap();
    }
    let etc = root.path().join("etc");
    let checked = succeed(
        tool("promtool").args(["check", "config"]).arg(etc.join("prometheus/prometheus.yml")),
    );
    assert!(checked.contains("rules found"), "{checked}");
    // No stream there has a schema, so checking asks no registry.
    succeed(sequela().args(["check", "--config"]).arg(etc.join("sequela/sequela.yaml")));
    succeed(sequela().arg("test").arg(etc.join("sequela/patterns")));
}
