//! The chart as Helm renders it, and what the real binary makes of that.

use std::process::Command;

use integration_tests::{
    App, Process, assert_same_matches, free_port, repository, sequela, shared_kafka, wait_until,
};
use serde_json::{Value, json};

use crate::support::{
    ALERT, Folder, LOGINS, PATTERNS, Rendered, built_in_options, helm, items, succeed, tool, values,
};

#[test]
fn the_chart_lints_and_names_this_version() {
    for given in [values(json!({})), built_in_options()] {
        succeed(&mut helm(&Folder::new(), &["lint", "--strict"], &given));
    }
    let version = succeed(sequela().arg("--version")).trim().replace("sequela ", "sequela:");
    assert_eq!(Rendered::of(&values(json!({}))).pod()["spec"]["containers"][0]["image"], version);
}

#[test]
fn each_option_adds_its_object_alone() {
    let kinds = |option: &Value| -> Vec<String> {
        let objects = Rendered::of(&values(option.clone())).0;
        let mut kinds: Vec<_> =
            objects.iter().map(|it| it["kind"].as_str().unwrap().into()).collect();
        kinds.sort();
        kinds
    };
    let usual = ["ConfigMap", "ConfigMap", "Deployment", "PodDisruptionBudget", "Service"];
    assert_eq!(kinds(&json!({})), usual);
    let fewer =
        json!({"podDisruptionBudget": {"enabled": false}, "existingPatternsConfigMap": "mine"});
    assert_eq!(kinds(&fewer), ["ConfigMap", "Deployment", "Service"]);
    let api = json!({"api": {"name": "api"}});
    for (option, kind) in [
        (json!({"ingress": {"enabled": true, "host": "a.example"}, "secrets": api}), "Ingress"),
        (json!({"networkPolicy": {"enabled": true}}), "NetworkPolicy"),
        (json!({"serviceMonitor": {"enabled": true}}), "ServiceMonitor"),
        (json!({"prometheusRule": {"enabled": true}}), "PrometheusRule"),
        (json!({"dashboard": {"enabled": true}}), "ConfigMap"),
        (json!({"autoscaling": {"enabled": true, "prometheusUrl": "http://p"}}), "ScaledObject"),
    ] {
        let mut expected = [&usual[..], &[kind]].concat();
        expected.sort_unstable();
        assert_eq!(kinds(&option), expected);
    }
}

/// The image's variable overrides the chart's file, so they must agree.
#[test]
fn the_pods_listen_on_ipv6_too() {
    let objects = json!(Rendered::of(&built_in_options()).0).to_string();
    assert!(objects.contains("listen: '[::]:9464'"), "{objects}");
    assert!(objects.contains(r#""ipFamilyPolicy":"PreferDualStack""#));
    let dockerfile = std::fs::read_to_string(repository().join("docker/Dockerfile")).unwrap();
    assert!(dockerfile.contains("\nENV SEQUELA__HTTP__LISTEN=[::]:9464\n"));
}

#[test]
fn mistakes_in_the_values_are_named() {
    let scaling = json!({"enabled": true, "prometheusUrl": "http://p", "maxReplicas": 5});
    let listen = json!({"kafka": {"bootstrap_servers": "k"}, "http": {"listen": "0.0.0.0:80"}});
    for (mistake, named) in [
        (json!({"settings": {}}), "settings.kafka.bootstrap_servers"),
        (json!({"settings": listen}), "service.port"),
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"terminationGracePeriodSeconds": 10}), "terminationGracePeriodSeconds"),
        (json!({"resources": {"limits": {"memory": "512m"}}}), "at least 128Mi"),
        (json!({"resources": {"limits": null}}), "settings.limits.memory"),
        (json!({"secrets": {"kafka": {"name": "user"}}}), "both name and keys"),
        (json!({"ingress": {"enabled": true, "host": "a.example"}}), "secrets.api.name"),
        (json!({"autoscaling": scaling}), "to 4"),
        (json!({"patterns": {"a.yaml": ""}, "existingPatternsConfigMap": "mine"}), "not both"),
    ] {
        let complaint = Rendered::attempt(&values(mistake)).err().expect(named);
        assert!(complaint.contains(named), "{complaint}");
    }
}

#[test]
fn the_memory_budget_follows_the_limit() {
    for (limit, budget) in [
        (json!("2Gi"), "1024MiB"),
        (json!("1.5Gi"), "768MiB"),
        (json!("1000M"), "476MiB"),
        (json!(1 << 30), "512MiB"),
    ] {
        let rendered = Rendered::of(&values(json!({"resources": {"limits": {"memory": limit}}})));
        assert_eq!(rendered.settings()["limits"]["memory"], budget);
    }
    let own = json!({"kafka": {"bootstrap_servers": "k"}, "limits": {"memory": "100MiB"}});
    assert_eq!(Rendered::of(&json!({"settings": own})).settings()["limits"]["memory"], "100MiB");
}

#[test]
fn state_spills_to_a_sized_volume_under_a_read_only_root() {
    let volume = |rendered: &Rendered| {
        let pod = &rendered.pod()["spec"];
        let container = &pod["containers"][0];
        assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
        let mut mounts = container["volumeMounts"].as_array().unwrap().iter();
        let mount = mounts.find(|it| it["mountPath"] == rendered.settings()["state_dir"]).unwrap();
        assert!(mount["readOnly"].is_null());
        let mut volumes = pod["volumes"].as_array().unwrap().iter();
        volumes.find(|it| it["name"] == mount["name"]).unwrap().clone()
    };
    let plain = Rendered::of(&values(json!({})));
    assert_eq!(volume(&plain)["emptyDir"], json!({"sizeLimit": "10Gi"}));
    assert_eq!(plain.settings()["limits"], json!({"memory": "1024MiB", "disk": "8192MiB"}));

    let claimed = json!({"stateVolume": {"size": "100Gi", "storageClassName": "ssd"}});
    let claimed = Rendered::of(&values(claimed));
    let claim = &volume(&claimed)["ephemeral"]["volumeClaimTemplate"]["spec"];
    assert_eq!(claim["storageClassName"], "ssd");
    assert_eq!(claim["resources"]["requests"]["storage"], "100Gi");
    assert_eq!(claimed.settings()["limits"]["disk"], "81920MiB");
}

#[test]
fn settings_roll_the_pods_and_patterns_do_not() {
    let pod = |more| Rendered::of(&values(more)).pod().clone();
    assert_eq!(pod(json!({})), pod(json!({"patterns": {"main.yaml": PATTERNS}})));
    assert_ne!(pod(json!({})), pod(json!({"settings": {"kafka": {"bootstrap_servers": "other"}}})));
}

#[test]
fn the_custom_resources_point_at_this_release() {
    let on = json!({"enabled": true});
    let scaling = json!({"enabled": true, "prometheusUrl": "http://p", "lagPerReplica": 2_000_000});
    let given = json!({"serviceMonitor": on, "prometheusRule": on, "autoscaling": scaling});
    let rendered = Rendered::of(&values(given));
    let spec = |kind| &rendered.get(kind, "fraud-sequela")["spec"];

    let service = rendered.get("Service", "fraud-sequela");
    for (label, value) in spec("ServiceMonitor")["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(service["metadata"]["labels"][label], *value);
    }
    assert_eq!(spec("ServiceMonitor")["endpoints"][0]["port"], spec("Service")["ports"][0]["name"]);

    let series = r#"{job="fraud-sequela", namespace="alerts""#;
    let folder = Folder::new();
    let rules = folder.write("rules.json", spec("PrometheusRule"));
    succeed(tool("promtool").args(["check", "rules"]).arg(rules));
    let text = spec("PrometheusRule")["groups"][0]["rules"].as_array().unwrap().iter();
    for query in text.map(|rule| rule["expr"].as_str().unwrap()) {
        assert_eq!(query.matches('{').count(), query.matches(series).count(), "{query}");
    }

    let trigger = &spec("ScaledObject")["triggers"][0]["metadata"];
    assert_eq!(trigger["query"], format!("sum(sequela_consumer_lag_records{series}}})"));
    assert_eq!(trigger["threshold"], "2000000");
    assert_eq!(spec("ScaledObject")["scaleTargetRef"]["name"], "fraud-sequela");
    assert_eq!(spec("Deployment").get("replicas"), None);
}

/// Lays the pod's volumes out under `root` as the kubelet does, behind a `..data` link that it
/// swaps at each `version`, and returns the container's command. A Secret's value is its name.
fn mount(rendered: &Rendered, root: &Folder, version: u32) -> Command {
    let pod = &rendered.pod()["spec"];
    let container = &pod["containers"][0];
    for mount in items(&container["volumeMounts"]) {
        let volume = items(&pod["volumes"]).iter().find(|it| it["name"] == mount["name"]).unwrap();
        let secret = &volume["secret"]["secretName"];
        let files = match volume["configMap"]["name"].as_str() {
            Some(name) => rendered.get("ConfigMap", name)["data"].clone(),
            None if secret.is_null() => json!({}),
            None => json!({"password": secret, "token": secret}),
        };
        let place = mount["mountPath"].as_str().unwrap().trim_start_matches('/');
        let folder = root.path().join(place);
        std::fs::create_dir_all(folder.join(format!("..{version}"))).unwrap();
        for (name, text) in files.as_object().unwrap() {
            root.write(&format!("{place}/..{version}/{name}"), text.as_str().unwrap());
            std::os::unix::fs::symlink(format!("..data/{name}"), folder.join(name)).ok();
        }
        std::os::unix::fs::symlink(format!("..{version}"), folder.join("..next")).unwrap();
        std::fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
    }
    let arguments = items(&container["args"]).iter().map(|it| it.as_str().unwrap());
    let mut command = sequela();
    command.args(arguments.map(|it| it.trim_start_matches('/'))).current_dir(root.path());
    command
}

#[test]
fn the_binary_runs_what_is_rendered_and_reloads_its_patterns() {
    let app = App::new(shared_kafka(), PATTERNS);
    app.create_topic("APP.logins", 1);
    let render = |patterns: &str| {
        let mut given = built_in_options();
        given["patterns"] = json!({"main.yaml": app.name(patterns), "none.yaml": {"patterns": []}});
        given["extraVolumes"] = json!([]);
        given["extraVolumeMounts"] = json!([]);
        given["settings"] = json!({
            "application_id": app.id,
            "kafka": {"bootstrap_servers": app.kafka.servers()},
            // No stream needs it, so it is never asked.
            "schema_registry": {"url": format!("http://127.0.0.1:{}", free_port()), "username": "u"},
        });
        Rendered::of(&given)
    };
    let (rendered, root) = (render(PATTERNS), Folder::new());
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = mount(&rendered, &root, 1);
    command.env("SEQUELA__HTTP__LISTEN", &address).env("SEQUELA__STATE_DIR", "var/lib/sequela");
    let mut service = Process::start(&mut command, &root.path().join("log"));
    service.wait_for_log("serving on");

    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    let get = |path: &str, token: &str| {
        let answer =
            client.get(format!("http://{address}{path}")).bearer_auth(token).send().unwrap();
        (answer.status().as_u16(), answer.text().unwrap())
    };
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        let path = &rendered.pod()["spec"]["containers"][0][probe]["httpGet"]["path"];
        wait_until(probe, || get(path.as_str().unwrap(), "none").0 == 200);
    }
    assert_eq!(get("/api/v1/patterns", "wrong").0, 401);
    app.produce("APP.logins", &LOGINS);
    assert_same_matches(app.reader("APP.alerts").at_least(1), &[ALERT.to_owned()]);

    mount(&render(&PATTERNS.replace("retry", "renamed")), &root, 2);
    wait_until("the reload", || get("/api/v1/patterns", "api").1.contains("renamed"));
    service.signal("TERM");
    assert!(service.wait_for_exit().success());
}
