use super::*;

fn parse_in(folder: &Path, yaml: &str, environment: &[(&str, &str)]) -> Result<Settings, String> {
    let environment = environment.iter().map(|&(name, value)| (name.into(), value.into()));
    Settings::parse(&format!("application_id: fraud\n{yaml}"), folder, environment)
}

fn parse(yaml: &str, environment: &[(&str, &str)]) -> Result<Settings, String> {
    parse_in(Path::new("conf"), yaml, environment)
}

#[test]
fn defaults() {
    let settings = parse("kafka:\nlimits:\n", &[]).unwrap();
    assert_eq!(settings.kafka.bootstrap_servers, "localhost:9092");
    assert_eq!(settings.dead_letter_topic(), "fraud-dead-letters");
    assert_eq!(settings.commit_interval, 100 * MILLISECOND);
    assert_eq!(settings.guarantee, Guarantee::ExactlyOnce);
    assert_eq!(settings.start_from, Seek::Earliest);
    assert_eq!(settings.limits.memory, 2 << 30);
}

#[test]
fn reads_times_durations_sizes_and_paths() {
    let yaml = "kafka: {bootstrap_servers: ['a:1', 'b:2'], properties: {sasl.password: 007}}
patterns: rules
start_from: 1970-01-02
report_from: '1970-01-01T01:00:01+01:00'
guarantee: at_least_once
commit_interval: 2s
limits: {memory: 1.5GiB, entries_per_key: 10}";
    let settings = parse(yaml, &[]).unwrap();
    assert_eq!(settings.kafka.bootstrap_servers, "a:1,b:2");
    assert_eq!(settings.kafka.property("sasl.password"), Some("007"));
    assert_eq!(settings.patterns, Some("conf/rules".into()));
    assert_eq!(settings.start_from, Seek::Time(86_400 * SECOND));
    assert_eq!(settings.report_from, Some(SECOND));
    assert_eq!(settings.guarantee, Guarantee::AtLeastOnce);
    assert_eq!(settings.commit_interval, 2 * SECOND);
    assert_eq!((settings.limits.memory, settings.limits.entries_per_key), (3 << 29, Some(10)));
}

#[test]
fn the_environment_overrides_the_file() {
    let environment = [
        ("SEQUELA__KAFKA__BOOTSTRAP_SERVERS", "b:2"),
        ("SEQUELA__KAFKA__PROPERTIES__SASL_PASSWORD", "007"),
        ("SEQUELA__TASKS", "3"),
        ("SEQUELA__LIMITS__MEMORY", "512Mi"),
        ("SEQUELA_BIN", "not a setting"),
    ];
    let yaml =
        "kafka: {bootstrap_servers: 'a:1', properties: {sasl.password_file: gone}}\ntasks: 9";
    let settings = parse(yaml, &environment).unwrap();
    assert_eq!(settings.kafka.bootstrap_servers, "b:2");
    assert_eq!(settings.kafka.property("sasl.password"), Some("007"));
    assert_eq!((settings.tasks, settings.limits.memory), (3, 512 << 20));
}

#[test]
fn secrets_come_from_files_and_stay_hidden() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("password"), "hunter2\r\n").unwrap();
    let variable = [("SEQUELA__KAFKA__PROPERTIES__SASL_PASSWORD_FILE", "password")];
    let yaml = "kafka: {properties: {sasl.password_file: password}}";
    for settings in [parse_in(folder.path(), yaml, &[]), parse_in(folder.path(), "", &variable)] {
        let settings = settings.unwrap();
        assert_eq!(settings.kafka.property("sasl.password"), Some("hunter2"));
        assert!(!format!("{settings:?}").contains("hunter2"));
    }
    for misplaced in [
        "kafka: hunter2",
        "http: {token: 'hunter2}",
        "tasks: hunter2",
        "kafka: {properties: hunter2}",
        "kafka: {properties: {sasl.pasword: hunter2}}",
        "kafka: {properties: {sasl.password_file: hunter2}}",
        "kafka: {properties: {security.protocol: hunter2}}",
    ] {
        let problem = parse(misplaced, &[]).unwrap_err();
        assert!(!problem.contains("hunter2"), "{problem}");
    }
    assert!(!Settings::parse("hunter2", Path::new(""), []).unwrap_err().contains("hunter2"));
}

#[test]
fn errors_name_the_setting() {
    for (yaml, expected) in [
        ("comit_interval: 1s", "unknown setting `comit_interval`; did you mean `commit_interval`?"),
        ("kafka: {bootstrap.servers: a}", "did you mean `kafka.bootstrap_servers`?"),
        ("kafka: {sasl.username: a}", "client properties go under `kafka.properties`"),
        ("limits: {zzz: 1}", "unknown setting `limits.zzz`; the settings here are memory, "),
        ("kafka: 3", "`kafka` must be a mapping"),
        ("tasks: many", "`tasks` must be an integer"),
        ("tasks: 2.5", "`tasks` must be an integer"),
        ("tasks: 0", "`tasks` must be at least 1"),
        ("tasks: -1", "`tasks` must be"),
        ("threads: 1000", "`threads` must be at most 256"),
        ("guarantee: twice", "`guarantee`: `twice` is not one of exactly_once, at_least_once"),
        ("commit_interval: 0s", "`commit_interval`"),
        ("start_from: never", "`start_from`: `never` is not earliest, latest or a time"),
        ("limits: {memory: lots}", "`limits.memory`: `lots` is not a size"),
        ("dead_letter_topic: a b", "`dead_letter_topic` may hold only"),
        ("kafka: {properties: {enable.auto.commit: true}}", "`enable.auto.commit` cannot be set"),
        ("kafka: {properties: {acks: 1}}", "`acks` cannot be set"),
        ("kafka: {properties: {lingr.ms: 1}}", "has no property `lingr.ms`"),
        ("kafka.bootstrap_servers: a", "write each part of its name as a level"),
        ("tasks: [", "not valid YAML"),
        ("tasks: 1\ntasks: 2", "duplicate"),
        (&format!("tasks:\n{}1", "- ".repeat(100_000)), "not valid YAML"),
    ] {
        let problem = parse(yaml, &[]).unwrap_err();
        assert!(problem.contains(expected), "{yaml}: {problem}");
    }
    assert_eq!(
        parse("", &[("SEQUELA__TASK", "1")]).unwrap_err(),
        "unknown setting `task` (from SEQUELA__TASK); did you mean `tasks`?"
    );
    assert_eq!(Settings::parse("", Path::new(""), []).unwrap_err(), "`application_id` is required");
}

/// The settings under `parent`, as the error for an unknown one lists them.
fn names_under(parent: &str) -> Vec<String> {
    let variable = format!("SEQUELA__{}Q", parent.replace('.', "__").to_uppercase());
    let problem = parse("", &[(&variable, "1")]).err().unwrap_or_default();
    let Some((_, names)) = problem.split_once("the settings here are ") else { return Vec::new() };
    let leaves =
        names.split(", ").flat_map(|name| match names_under(&format!("{parent}{name}.")) {
            inner if inner.is_empty() => vec![format!("{parent}{name}")],
            inner => inner,
        });
    leaves.collect()
}

#[test]
fn the_manual_lists_every_setting() {
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/settings.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let mut names = names_under("");
    assert!(names.contains(&"limits.memory".into()), "{names:?}");
    names.retain(|name| !manual.contains(&format!("`{name}`")));
    assert!(names.is_empty(), "not in docs/settings.md: {names:?}");
}
