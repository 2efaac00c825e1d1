//! What is refused, and where.

use super::*;

#[test]
fn a_place_in_a_pattern_is_found_through_every_style_of_scalar() {
    for pattern in [
        "PATTERN p := A FROM a AS A WHERE A.x = 'é' AND «»BOGUS(A.x) = 1 INTO o",
        "PATTERN p := A FROM a AS A\n    WHERE A.x = 'é'\n\n    AND «»BOGUS(A.x) = 1 INTO o",
        "'PATTERN p := A FROM a AS A WHERE A.x = ''é''\n    AND «»BOGUS(A.x) = 1 INTO o'",
        r#""PATTERN p := A\tFROM a AS A\nWHERE A.x = \"\u00e9\x20\\\" AND \
    «»BOGUS(A.x) = 1 INTO o""#,
        "|  # a remark\n\n    PATTERN p := A FROM a AS A -- é\n      WHERE «»BOGUS(A.x) = 1\n    INTO o",
        "|2-\n       PATTERN p := A FROM a AS A\n    WHERE «»BOGUS(A.x) = 1 INTO o",
        ">\n    PATTERN p := A\n    FROM a AS A\n\n    WHERE «»BOGUS(A.x) = 1 INTO o",
        "&anchor !!str PATTERN p := A FROM a AS A WHERE «»BOGUS(A.x) = 1 INTO o",
    ] {
        let file = format!("# é\npatterns:\n  - {pattern}\n");
        refused(&file, &["BOGUS"]);
        refused(&format!("\u{feff}{}", file.replace('\n', "\r\n")), &["BOGUS"]);
    }
}

#[test]
fn a_place_far_into_a_long_line_is_found() {
    let padding = "A.x != 'é' AND ".repeat(200);
    refused(
        &format!("patterns: [PATTERN p := A FROM a AS A WHERE {padding} «»BOGUS(A.x) = 1 INTO o]"),
        &["BOGUS"],
    );
}

#[test]
fn every_error_of_a_file_is_reported_at_once() {
    refused(
        "
streams:
  a: {time: ts, «latenes»: 5s, format: «avor»}
  b: {time: {field: t, unit: «fortnights», zone: «Mars/Olympus»}, lateness: «5»}
  c: {time: {field: t, format: «yyyy-MM-dd»}, fields: {amount: «flaot»}, topic: «a/b»}
  d: {«time:ts»}
tables:
  «t»: {file: t.csv}
  u: {key: id, rows: [{id: 1}, «»{name: x}]}
patterns:
  - PATTERN p := A FROM a AS A WHERE «»LOOKUP(v, A.x) IS NULL INTO o
  - PATTERN «p» := A FROM a AS A INTO o
tests:
  - {given: [«e»: {}], until: «noon», expect: {«out»: []}}
",
        &[
            "did you mean `lateness`?",
            "did you mean `avro`?",
            "choose from `s`, `ms`",
            "unknown time zone",
            "not a duration",
            "%Y-%m-%d",
            "did you mean `float`?",
            "Kafka topic",
            "space after the colon: `time: ts`",
            "needs `key`",
            "lacks the table's key, `id`",
            "unknown table `v`",
            "two patterns are named `p` (see f.yaml:11)",
            "no pattern reads `e`",
            "not a time",
            "no pattern writes `out`",
        ],
    );
}

#[test]
fn one_error_raises_no_others() {
    let test = "tests: [{given: [a: {}], expect: {o: []}}]";
    refused(
        &format!("«pattern»: [PATTERN p := A FROM a AS A INTO o]\n{test}"),
        &["did you mean `patterns`?"],
    );
    refused(
        &format!("patterns: [PATTERN p := A FROM a AS A WHERE «»BOGUS(A.x) INTO o]\n{test}"),
        &["BOGUS"],
    );
    refused("streams: {a: {time: {«feild»: t}}}", &["did you mean `field`?"]);
}

#[test]
fn what_yaml_makes_of_a_careless_file_is_explained() {
    refused(
        "patterns:\n  - «»PATTERN p := A FROM a AS A WHERE A.x = 'to: you' INTO o",
        &["write `|`"],
    );
    refused("patterns: «»PATTERN p := A FROM a AS A INTO o", &["must be a list"]);
    refused("«»PATTERN p := A FROM a AS A INTO o", &["under `patterns:`"]);
    refused("«»application_id: fraud", &["--config"]);
    refused("streams: {}\n«streams»: {}", &["given twice"]);
    refused(
        "patterns:\n  - >\n    PATTERN p := A FROM a AS A INTO o «»-- all of them\n    WHERE A.x = 1",
        &["swallows the next"],
    );
    refused(
        "patterns:\n  - PATTERN p := A FROM a AS A WHERE A.x = 'no.«» #1' INTO o",
        &["`|` block"],
    );
    refused("streams: {a: {time: «»@timestamp}}", &["double quotes"]);
    let unnamed = Catalog::from_yaml("flow:\n  - renamer:\n      a:").unwrap_err();
    assert_eq!(unnamed.0[0].message, "a name is empty");
    refused("«kafka»: {}\npatterns: []", &["unknown key `kafka`"]);
    refused("flow:\n  - «source:\u{a0}a»", &["no-break spaces"]);
    refused("streams:\n  ns:a:\n  b: {«time:\u{a0}ts»}", &["`time: ts`"]);
    refused("«»```yaml\nstreams: {}\n```", &["Markdown fence"]);
    let problems = Catalog::from_yaml("streams:\n\ta: {}").unwrap_err().0;
    assert!(problems[0].help.as_ref().unwrap().contains("replace the tabs"), "{problems:?}");
    assert_eq!((problems.len(), problems[0].line), (1, 2));
}

#[test]
fn cycles_are_refused_however_they_are_spelt() {
    refused("patterns: [PATTERN p := A FROM «a» AS A INTO a]", &["a -> pattern p -> a"]);
    refused("patterns: [PATTERN p := A FROM «a» AS A INTO KAFKA(topic a)]", &["cycle"]);
    refused(
        "streams: {a: {topic: t}}\npatterns: [PATTERN p := A FROM «a» AS A INTO t]",
        &["cycle"],
    );
    refused(
        "streams: {a: {topic: t}, b: {topic: t}}\npatterns: [PATTERN p := A FROM «a» AS A INTO b]",
        &["reads the topic `t`, which pattern `p` writes"],
    );
    refused(
        "
patterns:
  - PATTERN below := A FROM c AS A INTO d
  - PATTERN p := A FROM a AS A INTO b
  - PATTERN q := A FROM «b» AS A INTO c, a
",
        &["a -> pattern p -> b -> pattern q -> a"],
    );
}

#[test]
fn a_stream_has_one_feed() {
    let chain =
        "patterns: [PATTERN p := A FROM a AS A INTO «b», PATTERN q := B FROM b AS B INTO c]\n";
    refused(&format!("streams: {{b: {{time: ts}}}}\n{chain}"), &["never both"]);
    let sound = chain.replace(['«', '»'], "");
    warned(&format!("streams: {{«b»: {{fields: {{x: float}}}}}}\n{sound}"), &["use CAST"]);
    refused(
        &format!("{sound}tests: [{{given: [«b»: {{}}], expect: {{c: []}}}}]"),
        &["no other input"],
    );
}

#[test]
fn a_bracketed_window_must_agree_with_the_stream() {
    let pattern = |name: &str, field: &str| {
        format!(
            "  - PATTERN {name} := A[2] FROM a AS A PARTITION BY k WITHIN INTERVAL [{field}, INTERVAL 1 MINUTE] INTO o\n"
        )
    };
    refused(
        &format!("streams: {{a: {{time: t}}}}\npatterns:\n{}", pattern("p", "«ts»")),
        &["timed by `t`, not `ts`"],
    );
    refused(
        &format!("patterns:\n{}{}", pattern("p", "t"), pattern("q", "«ts»")),
        &["(see f.yaml:2)"],
    );
}

#[test]
fn a_test_must_expect_something() {
    refused("tests:\n  - «»name: hollow", &["expects nothing"]);
    refused(
        "patterns: [PATTERN p := A FROM a AS A INTO o]\ntests:\n  - expect:\n      «o»:",
        &["`[]` to assert silence"],
    );
}

#[test]
fn a_near_miss_of_a_declared_stream_is_a_warning() {
    warned(
        "streams: {logins: {}}\npatterns: [PATTERN p := A FROM «login» AS A INTO o]",
        &["did you mean `logins`?"],
    );
}

#[test]
fn files_must_agree_on_their_streams() {
    let build = |other| {
        Catalog::build(&sources(&[("a.yaml", "streams: {s: {time: t}}"), ("b.yaml", other)]))
    };
    assert!(build("streams: {s: {time: {field: t}, lateness: 5 SECONDS}}").catalog.is_some());
    let problems = build("\nstreams: {s: {time: u}}").into_result().unwrap_err().0;
    assert_eq!((problems[0].file.as_str(), problems[0].line), ("b.yaml", 2));
    assert_eq!(problems[0].message, "stream `s` is declared twice, differently (see a.yaml:1)");
}

#[test]
fn an_api_pattern_has_its_own_name_and_no_files() {
    let build = |name: &str, text: &str| {
        let mut sources = sources(&[("f.yaml", "patterns: [PATTERN p := A FROM a AS A INTO o]")]);
        sources.patterns.push(Source::new(name, text));
        Catalog::build(&sources).into_result()
    };
    let both = build("q", "PATTERN q := O FROM o AS O INTO z").unwrap();
    assert_eq!(both.patterns[1].defined_in, DefinedIn::Api);
    let misnamed = build("q", "\nPATTERN r := A FROM a AS A INTO z").unwrap_err().0.remove(0);
    assert_eq!((misnamed.file.as_str(), misnamed.line, misnamed.column), ("q", 2, 9));
    let taken = build("p", "PATTERN p := A FROM a AS A INTO z").unwrap_err().0.remove(0);
    assert_eq!(taken.help.unwrap(), "a name belongs to the files or to the API, never both");
}

#[test]
fn bombs_are_refused_before_they_grow() {
    let mut laughs = String::from("a0: &a0 [ha, ha, ha, ha]\n");
    for n in 1..40 {
        laughs += &format!("a{n}: &a{n} [*a{m}, *a{m}, *a{m}, *a{m}]\n", m = n - 1);
    }
    let mut ladder = String::from("a0: &a0 []\n");
    (1..200).for_each(|n| ladder += &format!("a{n}: &a{n} [*a{}]\n", n - 1));
    for (text, words) in [
        (laughs, "expand to more than"),
        (ladder, "levels deep"),
        (format!("a: {}", "[".repeat(150) + &"]".repeat(150)), "levels deep"),
        ("[".repeat(100_000), ""),
        ("a: &a [*a]".into(), "its own anchor"),
    ] {
        let problems = Catalog::from_yaml(&text).unwrap_err().0;
        assert!(problems.len() == 1 && problems[0].message.contains(words), "{problems:?}");
    }
}

#[test]
fn warnings_are_bounded_and_errors_are_not() {
    let file = |clause: &str| {
        let lines =
            (0..300).map(|n| format!("  - PATTERN p{n} := A[5] FROM a AS A {clause} INTO o\n"));
        Catalog::build(&Sources::of_file(
            "f.yaml",
            &format!("patterns:\n{}", lines.collect::<String>()),
        ))
    };
    assert_eq!(file("PARTITION BY k WITHIN 1m").problems.len(), 101);
    assert_eq!(file("PARTITION BY k").into_result().unwrap_err().0.len(), 300);
}

#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let originals = [
        include_str!("../../../config/flows/topology.yaml"),
        include_str!("../../../config/flows/composites.yaml"),
        include_str!("../../../config/recipes/allow-list.yaml"),
    ];
    let scraps = [
        "é", "\"", "'", "\\", "\r", "\n", "\t", ": ", "- ", "[", "}", "&a ", "*a ", "!", "$x",
        "--", "<<: ", "\u{feff}",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut refusals = 0;
    for _ in 0..600 {
        let mut text = originals[random.usize(..originals.len())].to_owned();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..text.len()));
            let end = text.floor_char_boundary(start + random.usize(..12));
            text.replace_range(start..end, scraps[random.usize(..scraps.len())]);
        }
        if let Err(errors) = Catalog::from_yaml(&text) {
            assert!(errors.to_string().contains("patterns.yaml:"), "{errors}");
            refusals += 1;
        }
    }
    assert!(refusals > 300);
}
