//! What `replay` takes as a partition, and keeps in order: folders, globs, dumps and wrong dates.

use serde_json::json;

use crate::support::{Folder, Ran};

/// 2025-01-15T08:00:00Z
const START: i64 = 1_736_928_000_000;

const SILENT: &str = "PATTERN silent := A SEQ NOT B FROM e AS A, e AS B PARTITION BY id WITHIN 20s SELECT id INTO out";

fn folder(settings: &str, pattern: &str) -> Folder {
    Folder::with(&[(
        "p.yaml",
        &format!("streams: {{e: {{{settings}}}}}\npatterns: [\"{pattern}\"]"),
    )])
}

fn replay(folder: &Folder, arguments: &str) -> Ran {
    folder.run(&format!("replay p.yaml --input {arguments}").split(' ').collect::<Vec<_>>())
}

fn beat(second: i64, id: i64) -> String {
    format!("{}\n", json!({"ts": START + second * 1_000, "id": id}))
}

#[test]
fn a_folder_or_a_glob_stands_for_its_files() {
    let folder = folder("time: ts", SILENT);
    // More files than are held open.
    for n in 0..120 {
        folder.write(&format!("d/day={}/{n}.jsonl", n % 2), beat(n, 1));
    }
    for other in ["d/_SUCCESS", "d/.hidden", "d/_tmp/x.jsonl", "d/README.txt", "d/rules.yaml"] {
        folder.write(other, "{not an event");
    }
    for (input, read) in [("e=d", 120), ("./d/", 120), ("e=d/d*/*.jsonl", 120), ("d/day=1/?.*", 5)]
    {
        let ran = replay(&folder, input);
        assert_eq!(
            ran.stderr,
            format!("read {read}, matched 1, late 0, unreadable 0\n"),
            "{input}"
        );
    }
}

#[test]
fn a_dump_keeps_its_partitions_apart_however_they_were_printed() {
    let kcat = |partition: i64, offset: i64, value: &str| {
        let ts = START + offset * 10_000;
        json!({"topic": "e", "partition": partition, "offset": offset + 50, "tstype": "create", "ts": ts,
               "broker": 1, "headers": ["h", "x"], "key": "k", "payload": value}).to_string()
    };
    let console = |partition: i64, offset: i64, value: &str| {
        let ts = START + offset * 10_000;
        format!("CreateTime:{ts}\tPartition:{partition}\tOffset:{}\th:x\tk\t{value}", offset + 50)
    };
    let select = "SELECT PARTITION(A) AS p, OFFSET(A) AS o, KEY(A) AS k, HEADER(A, 'h') AS h";
    let folder = folder("", &SILENT.replace("SELECT id", select));
    for print in [kcat, console] {
        // The beats of one id take turns among three partitions, which come one after another.
        let offsets = |partition| (partition..3_000).step_by(3).map(move |it| (partition, it));
        let lines =
            (0..3).flat_map(offsets).map(|(p, offset)| print(p, offset, r#"{"id":1}"#) + "\n");
        folder.write("dump", lines.collect::<String>() + &print(1, 0, r#"{"id":2}"#));
        for threads in [1, 3] {
            let ran = replay(&folder, &format!("dump --threads {threads}"));
            assert_eq!(ran.stdout, "{\"p\":2,\"o\":3049,\"k\":\"k\",\"h\":\"x\"}\n");
            assert!(ran.stderr.starts_with("warning: dump:3001: the event at"), "{}", ran.stderr);
            assert!(ran.stderr.ends_with("read 3001, matched 1, late 1, unreadable 0\n"));
        }
    }
}

#[test]
fn a_dump_counts_tombstones_and_patterns_may_still_read_its_own_fields() {
    let line = |payload| json!({"topic": "e", "partition": 0, "offset": 0, "ts": START, "key": null, "payload": payload});
    let dump = format!("% Reached end of topic\n{}\n{}\n", line(Some(r#"{"n":1}"#)), line(None));
    for (settings, field, expected, summary) in [
        ("", "n", "{\"x\":1}\n", "unreadable 1, tombstones 1\n"),
        ("time: ts", "payload", "{\"x\":\"{\\\"n\\\":1}\"}\n{\"x\":null}\n", "unreadable 1\n"),
    ] {
        let folder =
            folder(settings, &format!("PATTERN p := A FROM e AS A SELECT A.{field} AS x INTO out"));
        folder.write("dump", &dump);
        let ran = replay(&folder, "dump");
        assert_eq!(ran.stdout, expected);
        assert!(ran.stderr.ends_with(summary), "{}", ran.stderr);
    }
}

#[test]
fn keys_before_another_separator_are_told() {
    let folder = folder("time: ts", SILENT);
    folder.write("dump", format!("k1-{}k2-{}", beat(0, 1), beat(1, 1)));
    let ran = replay(&folder, "dump");
    assert!(ran.code == 1 && ran.stderr.contains("print.key"), "{}", ran.stderr);
}

#[test]
fn a_wrong_date_is_named_and_no_lateness_of_years_is_advised() {
    let folder = folder("time: ts", SILENT);
    let ahead = "2099-01-01T00:00:00.000Z is far ahead";
    for (before, date, told) in [
        (0, "2099-01-01", ahead),
        (4_000, "2099-01-01", ahead),
        (9, "1970-01-01", "1970-01-01T00:00:00.000Z is the first of 1 event"),
    ] {
        let mut lines: Vec<_> = (0..8_000).map(|second| beat(second, 1)).collect();
        lines.insert(before, format!("{}\n", json!({"ts": date, "id": 2})));
        folder.write("f", lines.concat());
        for ran in [replay(&folder, "f"), folder.run(&["why", "p.yaml", "--input", "f"])] {
            assert!(
                ran.stderr.contains(&format!("f:{}: the event at {told}", before + 1)),
                "{}",
                ran.stderr
            );
            assert!(!(ran.stdout + &ran.stderr).contains("`lateness: "));
        }
    }
}

#[test]
fn the_hour_that_is_shown_twice_raises_no_alert_however_the_file_is_cut() {
    let folder = folder("time: {field: ts, zone: Europe/Berlin}", SILENT);
    let beats = [1, 2, 2, 3].into_iter().flat_map(|hour| {
        let clock =
            move |second| format!("2025-10-26 0{hour}:{:02}:{:02}", second / 60, second % 60);
        (0..3_600).map(move |second| format!("{}\n", json!({"ts": clock(second), "id": 1})))
    });
    folder.write("f", beats.collect::<String>());
    for options in ["--threads 1", "--threads 4", "--sort"] {
        let ran = replay(&folder, &format!("f {options} --until 2025-10-26T03:00:00Z"));
        assert_eq!(ran.stderr, "read 14400, matched 0, late 0, unreadable 0\n", "{options}");
    }
}
