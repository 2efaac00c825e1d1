//! docs/getting-started.md, step by step, with its own files.

use integration_tests::{App, repository, sequela, shared_kafka};

#[test]
fn getting_started_gives_the_alert_that_it_shows() {
    let page = std::fs::read_to_string(repository().join("docs/getting-started.md")).unwrap();
    let kafka = shared_kafka();
    let page = page.replace("auth", "APP").replace("localhost:9092", kafka.servers());
    let blocks = |language: &str| -> Vec<&str> {
        page.split("```").skip(1).step_by(2).filter_map(|it| it.strip_prefix(language)).collect()
    };
    let ([patterns, settings], [events, alert]) =
        (blocks("yaml\n").try_into().unwrap(), blocks("json\n").try_into().unwrap());
    let mut app = App::new(kafka, patterns);
    app.write("sequela.yaml", settings);
    app.write("logins.jsonl", events);

    let commands = blocks("sh\n").into_iter().flat_map(str::lines);
    let offline =
        commands.filter_map(|it| it.strip_prefix("sequela ")).filter(|it| !it.starts_with("run"));
    let printed = offline.map(|line| {
        let output = sequela().args(line.split(' ')).current_dir(app.path("")).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    });
    assert_eq!(printed.collect::<Vec<_>>(), ["ok: 1 pattern in 1 file\n", alert]);

    let mut service = app.set("http/listen", "127.0.0.1:0").spawn();
    service.wait_for_log(&app.name("APP.logins"));
    app.create_topic("APP.logins", 1);
    app.produce("APP.logins", &events.lines().collect::<Vec<_>>());
    assert_eq!(app.reader("APP.alerts").at_least(1)[0].text(), alert.trim_end());
}
