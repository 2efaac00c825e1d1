//! `sequela replay` on files.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use integration_tests::sequela;

use crate::support::{Folder, Ran};

const PATTERNS: &str = "
streams:
  orders: {time: ts, lateness: 1s}
  parcels: {time: ts, lateness: 1s}
patterns:
  - |
    PATTERN unshipped := O SEQ NOT P FROM orders AS O, parcels AS P PARTITION BY id
    WITHIN 10 SECONDS SELECT id INTO alerts, PRINT
";

fn events(times_and_ids: &[(i64, i64)]) -> String {
    times_and_ids
        .iter()
        .map(|(ts, id)| format!("{{\"ts\":{},\"id\":{id}}}\n", START + ts))
        .collect()
}

/// 2025-01-15T08:00:00Z
const START: i64 = 1_736_928_000_000;

#[track_caller]
fn replay(folder: &Folder, arguments: &str) -> Ran {
    folder.run(&format!("replay {arguments}").split(' ').collect::<Vec<_>>())
}

fn shop(orders: &[(i64, i64)], parcels: &[(i64, i64)]) -> Folder {
    Folder::with(&[("p.yaml", PATTERNS), ("o", &events(orders)), ("p", &events(parcels))])
}

#[test]
fn an_envelope_has_the_alerts_own_key_and_headers() {
    let alert = "KEYED BY {order: id} HEADERS {n: id + 1, none: O.none} LABELS {severity: 'low'} INTO alerts";
    let patterns = PATTERNS.replace("INTO alerts, PRINT", alert);
    let folder = Folder::with(&[("p.yaml", &patterns), ("o", &events(&[(0, 7)])), ("p", "")]);
    let envelope = concat!(
        r#"{"pattern":"unshipped","into":"alerts","key":{"order":7},"time":"2025-01-15T08:00:10.000Z","#,
        r#""headers":{"n":"8","sequela.label.severity":"low"},"value":{"id":7}}"#,
    );
    let ran = replay(&folder, "p.yaml --input orders=o --input parcels=p --envelope");
    assert_eq!(ran.stdout.trim_end(), envelope, "{}", ran.stderr);
}

#[test]
fn prints_a_line_a_match_and_a_summary() {
    let folder = shop(&[(0, 1), (1_000, 2)], &[(5_000, 1)]);
    for arguments in
        ["p.yaml --input orders=o --input parcels=p", "--input orders=o parcels=p p.yaml"]
    {
        let ran = replay(&folder, arguments);
        assert_eq!((ran.code, &*ran.stdout), (0, "{\"id\":2}\n"));
        assert_eq!(ran.stderr, "read 3, matched 1, late 0, unreadable 0\n");
    }
    assert_eq!(replay(&folder, "p.yaml --input orders=o").stdout, "{\"id\":1}\n{\"id\":2}\n");
}

#[test]
fn an_envelope_is_printed_for_each_sink() {
    let ran = replay(&shop(&[(0, 1)], &[]), "p.yaml --input orders=o --envelope");
    let line = |sink| {
        let rest = r#""key":1,"time":"2025-01-15T08:00:10.000Z","value":{"id":1}"#;
        format!("{{\"pattern\":\"unshipped\",\"into\":\"{sink}\",{rest}}}\n")
    };
    assert_eq!(ran.stdout, line("alerts") + &line("PRINT"));
}

#[test]
fn discarded_matches_show_only_in_envelopes() {
    let folder = shop(&[(0, 1)], &[]);
    folder.write("p.yaml", PATTERNS.replace("alerts, PRINT", "NULLOUTPUT"));
    let ran = replay(&folder, "p.yaml --input orders=o");
    assert_eq!((&*ran.stdout, &*ran.stderr), ("", "read 1, matched 1, late 0, unreadable 0\n"));
    assert!(replay(&folder, "p.yaml --input orders=o --envelope").stdout.contains("NULLOUTPUT"));
}

#[test]
fn until_stops_the_clock_and_the_input() {
    let folder = shop(&[(0, 1), (1_000, 2), (11_000, 3)], &[]);
    for until in ["2025-01-15T08:00:11Z".into(), (START + 11_000).to_string()] {
        let ran = replay(&folder, &format!("p.yaml --input orders=o --until {until}"));
        assert_eq!(ran.stdout, "{\"id\":1}\n");
        assert!(
            ran.stderr.ends_with("unreadable 0, outside the times given 1\n"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn late_events_name_the_lateness_that_would_save_them() {
    let folder = shop(&[(0, 1), (4_000, 2), (3_000, 3), (1_500, 4)], &[]);
    let ran = replay(&folder, "p.yaml --input orders=o");
    assert_eq!(ran.stdout, "{\"id\":1}\n{\"id\":3}\n{\"id\":2}\n");
    assert_eq!(
        ran.stderr,
        "warning: o:4: the event at 2025-01-15T08:00:01.500Z is 2500ms behind\n\
         warning: stream `orders`: 1 event came too far out of order; \
         set `lateness: 2500ms` or pass --sort to keep all\n\
         read 4, matched 3, late 1, unreadable 0\n"
    );
    let sorted = replay(&folder, "p.yaml --input orders=o --sort");
    assert_eq!(sorted.stdout, "{\"id\":1}\n{\"id\":4}\n{\"id\":3}\n{\"id\":2}\n");
}

#[test]
fn each_file_of_a_stream_is_a_partition_with_its_own_watermark() {
    let ran = replay(&shop(&[(60_000, 1)], &[(0, 2)]), "p.yaml --input orders=o p");
    assert_eq!(
        (&*ran.stdout, &*ran.stderr),
        ("{\"id\":2}\n{\"id\":1}\n", "read 2, matched 2, late 0, unreadable 0\n")
    );
}

#[test]
fn threads_change_neither_matches_nor_messages() {
    let orders: Vec<_> = (0..20_000).map(|i| (i * 10 - i % 97 * 11, i)).collect();
    let parcels: Vec<_> = (0..20_000).filter(|i| i % 7 > 0).map(|i| (i * 10 + 50, i)).collect();
    let folder = shop(&[], &parcels);
    folder.write("o", events(&orders).replace("\"id\":15000}", "oops"));
    let on = |threads| {
        replay(&folder, &format!("p.yaml --input orders=o parcels=p --threads {threads}"))
    };
    let (one, many) = (on(1), on(5));
    let is_on_time = |i: &i64| {
        (0..*i).rev().take(200).all(|j| orders[j as usize].0 - 1_000 <= orders[*i as usize].0)
    };
    assert_eq!(one.stdout.lines().count(), (0..20_000).step_by(7).filter(is_on_time).count());
    assert!(one.stderr.contains("warning: o:15001: invalid JSON at byte 21: expected a name"));
    assert_eq!((one.stdout, one.stderr), (many.stdout, many.stderr));
}

#[test]
fn threads_that_share_the_keys_print_the_same_lines_in_the_same_order() {
    let both = "FROM orders AS O, parcels AS P PARTITION BY id";
    let more = format!(
        "  - PATTERN pair := O AND P {both} WITHIN 2s INTO alerts
  - PATTERN every := O+ FROM orders AS O PARTITION BY id WITHIN TUMBLING 5s SELECT id, COUNT(O) AS n INTO alerts
  - PATTERN flood := P[3] FROM parcels AS P PARTITION BY id WHERE P.id < 4 WITHIN 3s
    SUPPRESS FOR 1s SELECT id, P[2].ts AS ts INTO alerts
  - PATTERN unlike := O[2] FROM orders AS O PARTITION BY id WHERE O.id > 'a' WITHIN 1s INTO alerts"
    );
    // Many keys share each time, and so each deadline.
    let mut random = fastrand::Rng::with_seed(1);
    let mut stream = |count: i64| -> Vec<_> {
        (0..count).map(|i| (i / 30 * 1000, random.i64(0..300))).collect()
    };
    let (orders, parcels) = (stream(12_000), stream(9_000));
    let folder = shop(&[], &parcels);
    folder.write("o", events(&orders).replace("\"id\":7}", "\"id\":null}"));
    folder.write("p.yaml", format!("{PATTERNS}{more}"));
    let on = |threads: &str| {
        replay(
            &folder,
            &format!("p.yaml --input orders=o parcels=p --envelope --threads {threads}"),
        )
    };
    let one = on("1");
    let unshipped = orders.iter().filter(|(ordered, id)| {
        *id != 7
            && !parcels.iter().any(|(ts, of)| of == id && (0..=10_000).contains(&(ts - ordered)))
    });
    assert_eq!(one.stdout.matches("\"into\":\"PRINT\"").count(), unshipped.count());
    for threads in ["2", "3", "9"] {
        let many = on(threads);
        assert!(many.stdout == one.stdout, "{threads} threads printed something else");
        assert_eq!(many.stderr.matches("which gives null").count(), 1, "{}", many.stderr);
        let counts = |ran: &Ran| ran.stderr.lines().skip(1).map(String::from).collect::<Vec<_>>();
        assert_eq!(counts(&many), counts(&one));
    }
}

#[test]
fn a_pipe_gets_its_matches_at_once_and_may_be_closed() {
    let folder = shop(&[], &[]);
    let mut command = sequela();
    command.args(["replay", "p.yaml", "--input", "orders=-"]).current_dir(folder.path());
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let (mut input, mut line) = (child.stdin.take().unwrap(), String::new());
    input.write_all(events(&[(0, 1), (20_000, 2)]).as_bytes()).unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "{\"id\":1}\n");
    input.write_all(events(&[(40_000, 3)]).as_bytes()).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), &*ended.stderr), (Some(0), &b""[..]));
}

#[test]
fn a_spreadsheet_is_matched_against_a_table_file() {
    let patterns = "
streams: {pay: {time: {field: day, format: '%d.%m.%Y %H:%M', zone: Europe/Berlin}}}
tables: {limits: {file: limits.csv, key: customer}}
patterns: ['PATTERN over := P FROM pay AS P WHERE P.sum > LOOKUP(limits, P.who).cap SELECT who, TIME(P) AS at INTO out']";
    let folder = Folder::with(&[
        ("p.yaml", patterns),
        ("limits.csv", "Customer,Cap\n007,10\n7,1\n"),
        (
            "pay.csv",
            "\u{feff}January\r\nDay;Who;Sum\r\n15.01.2025 09:00;007;10,5\r\n15.01.2025 09:01;007;9,5\r\n",
        ),
    ]);
    assert_eq!(
        replay(&folder, "p.yaml --input pay=pay.csv").stdout,
        "{\"who\":\"007\",\"at\":\"2025-01-15T08:00:00.000Z\"}\n"
    );
    folder.write("limits.csv", "customer,cap\n1,2\n,3\n");
    for ran in [replay(&folder, "p.yaml --input pay=pay.csv"), folder.run(&["check", "p.yaml"])] {
        assert_eq!(ran.code, 1);
        assert!(
            ran.stderr.contains("limits.csv:3: the key `customer` is missing"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn analyze_and_warnings_go_to_standard_error() {
    let folder = shop(&[], &[]);
    folder.write("p.yaml", PATTERNS.replace("WITHIN", "WHERE O.id > 0 WITHIN"));
    folder.write("o", "{\"ts\":1736928000,\"id\":1}\n{\"ts\":1736928001,\"id\":\"2\"}\n");
    let ran = replay(&folder, "p.yaml --input orders=o --analyze");
    assert_eq!(ran.stdout, "{\"id\":1}\n");
    for said in
        ["set `time: {field: ts, unit: s}`", "warning: pattern `unshipped`: ", "[2 in, 1 out]"]
    {
        assert!(ran.stderr.contains(said), "no `{said}` in {}", ran.stderr);
    }
}

#[test]
fn mistakes_are_named_and_wrong_usage_has_its_own_status() {
    let folder = shop(&[], &[]);
    folder.write("untimed.yaml", "patterns: ['PATTERN p := A FROM s AS A INTO out']");
    folder.write("one", "{}");
    let cases = [
        ("p.yaml --input order=o", 2, "there is no stream `order`; did you mean `orders`?"),
        ("p.yaml --input o", 2, "--input takes STREAM=FILE, not `o`"),
        ("p.yaml --input alerts=o", 2, "stream `alerts` is written by patterns"),
        ("p.yaml --input orders=- parcels=-", 2, "only one input can be standard input"),
        ("p.yaml --until noon", 2, "neither an epoch time nor RFC 3339"),
        ("p.yaml --threads 0", 2, "--threads"),
        ("--config c.yaml --from 0", 2, "--to"),
        ("p.yaml --input orders=missing", 1, "cannot read missing"),
        ("p.yaml --input orders=*.csv", 2, "no file matches *.csv"),
        ("untimed.yaml --input s=one", 1, "name its time field, as in `streams: {s: {time: ts}}`"),
    ];
    for (arguments, code, said) in cases {
        let ran = replay(&folder, arguments);
        assert!(ran.code == code && ran.stderr.contains(said), "{arguments}: {ran:?}");
    }
}
