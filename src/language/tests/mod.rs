//! In the `.txt` files here, each pattern is followed by what is made of it, indented.
//! `UPDATE_EXPECTED=1 cargo test` writes the indented lines anew.

mod describe;
mod limits;

use std::collections::BTreeSet;

use super::*;
use crate::event::{MINUTE, Value};

fn parameter(name: &str) -> Option<Value> {
    Some(match name {
        "n" => Value::Int(3),
        "window" => Value::text("5m"),
        "wait" => Value::Duration(MINUTE),
        "tenant" => Value::text("x' OR TRUE --"),
        "codes" => Value::List([Value::Int(1), Value::text("b")].into()),
        _ => return None,
    })
}

/// `A SEQ B | clauses` is short for a pattern where A reads stream `a`, and so on.
fn written_out(line: &str) -> String {
    let Some((events, clauses)) = line.split_once(" | ").or(line.strip_suffix(" |").zip(Some("")))
    else {
        return line.into();
    };
    let reset = clauses.split("RESET ON ").nth(1).and_then(|rest| rest.get(..1));
    let words = events.split(|c: char| !c.is_alphabetic()).chain(reset);
    let variables: BTreeSet<_> = words.filter(|word| word.len() == 1 && *word < "a").collect();
    let sources: Vec<_> =
        variables.iter().map(|it| format!("{} AS {it}", it.to_lowercase())).collect();
    format!("PATTERN p := {events} FROM {} {clauses} INTO out", sources.join(", "))
}

fn accepted(line: &str) -> Pattern {
    let parsed = parse_with(&written_out(line), &parameter);
    parsed.pattern.unwrap_or_else(|| panic!("{line}: {:?}", parsed.diagnostics))
}

fn check_file(name: &str, loads: bool, describe: impl Fn(&Pattern) -> Vec<String>) {
    let path = format!("{}/src/language/tests/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    let expected = std::fs::read_to_string(&path).unwrap();
    let mut actual = String::new();
    for line in expected.lines().filter(|line| !line.starts_with("    ")) {
        actual += &format!("{line}\n");
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let text = written_out(line);
        let parsed = parse_with(&text, &parameter);
        assert_eq!(parsed.pattern.is_some(), loads, "{line}: {:?}", parsed.diagnostics);
        let diagnostics = parsed.diagnostics.iter().map(|it| describe::diagnostic(it, &text));
        for result in diagnostics.chain(parsed.pattern.iter().flat_map(&describe)) {
            actual += &format!("    {result}\n");
        }
    }
    if std::env::var_os("UPDATE_EXPECTED").is_some() {
        return std::fs::write(path, actual).unwrap();
    }
    actual
        .lines()
        .zip(expected.lines())
        .for_each(|(actual, expected)| assert_eq!(actual, expected));
    assert_eq!(actual.len(), expected.len(), "{path} has too many or too few lines");
}

#[test]
fn refusals_mark_the_place_and_name_a_way_out() {
    check_file("refused", false, |_| Vec::new());
}

#[test]
fn traps_are_warned_of() {
    check_file("warned", true, |_| Vec::new());
}

#[test]
fn branches_know_their_order_and_their_parts() {
    check_file("branches", true, describe::branches);
}

#[test]
fn clauses_are_read_in_every_spelling() {
    check_file("clauses", true, describe::clauses);
}

#[test]
fn operators_bind_as_in_sql_and_read_back_the_same() {
    let meaning = |condition: &str| accepted(&format!("A | WHERE {condition}")).meaning();
    for (written, same) in [
        ("a OR b AND NOT c = 1", "a OR (b AND (NOT (c = 1)))"),
        ("a || b && !c == 1", "a OR b AND NOT c = 1"),
        ("(a AND b) AND (c AND d)", "a AND b AND c AND d"),
        ("a - b - c * d % e > -f", "((a - b) - ((c * d) % e)) > (-f)"),
        ("a - (b - c) <> +1", "A.a - (A.b - A.c) != 1"),
        ("a > 1 IS NOT TRUE", "NOT ((a > 1) IS TRUE)"),
        ("a IS DISTINCT FROM b + 1", "NOT (a IS NOT DISTINCT FROM (b + 1))"),
        ("a NOT BETWEEN 1 AND 2 OR b", "(NOT (a BETWEEN 1 AND 2)) OR b"),
        ("a NOT IN (1, 2) OR a NOT ILIKE 'x'", "NOT a IN (1, 2) OR NOT a ILIKE \"x\""),
        ("IF(a, 1) = 1", "CASE WHEN a THEN 1 ELSE NULL END = 1"),
        ("CASE a WHEN 1 THEN b END", "case when a = 1 then b end"),
        ("a['b'].c[1].d = 'it''s'", "A.a.b.`c`[1].d = \"it's\""),
        ("a > - -1.5e0 - -9223372036854775808", "a > (-(-1.5)) - (-9223372036854775808)"),
        ("a > INTERVAL 90 second -- comment\n", "a > 1m30s"),
        ("CAST(a AS bigint) = ceiling(b)", "CAST(a AS INTEGER) = CEIL(b)"),
        ("count(*) OVER 60s > $n", "COUNT(A) OVER 1 MINUTE > 3"),
        ("a IN $codes AND b IN ($codes, 2)", "a IN (1, 'b') AND b IN (1, 'b', 2)"),
        ("a = $tenant", "a = 'x'' OR TRUE --'"),
        ("größe\u{a0}> 1", "`größe` > 1"),
    ] {
        assert_eq!(meaning(written), meaning(same), "{written}");
        let pattern = accepted(&format!("A | WHERE {written}"));
        let shown: Vec<_> =
            pattern.parts.iter().map(|it| format!("({})", it.show(&pattern))).collect();
        assert_eq!(meaning(&shown.join(" AND ")), pattern.meaning(), "{shown:?}");
    }
}

#[test]
fn any_name_can_be_quoted() {
    for name in ["a", "Order", "not", "NULL", "case", "a b", "`", "2", "a.b", "print", "--", "é"] {
        let quoted = quote(name);
        let pattern = accepted(&format!(
            "PATTERN {quoted} := {quoted} FROM {quoted} AS {quoted} \
             SELECT {quoted}.{quoted} AS {quoted} INTO {quoted}"
        ));
        assert_eq!([&pattern.name, &pattern.variables[0].stream], [name; 2]);
        assert_eq!(pattern.sinks[0].0, Sink::Stream(name.into()));
    }
}

#[test]
fn a_lone_expression_is_exactly_one() {
    for text in ["a > 1", "x IN $list AND SUM(y) OVER $window > $n", "a -- comment"] {
        assert_eq!(check_expression(text), [], "{text}");
    }
    for text in ["", "a) OR (b", "a INTO out", "a, b", "'open"] {
        assert_eq!(check_expression(text).len(), 1, "{text}");
    }
}

const EVERY_CLAUSE: &str = "PATTERN p := (A OR B[2]) NEXT C[NEXT 2:3] SEQ D SEQ E+ SEQ NOT N FOR 5s \
    FROM a AS A, b AS B, c AS C, d AS D, e AS E, n AS N PARTITION BY LOWER(id) AS k \
    WHERE A.x IN (1, 2.5) AND N.y[1].z IS NULL AND NOT B[i].x < -B[i-1].x * 2 \
    AND (AVG(D.x) FILTER (WHERE D.ok) OVER 1h BETWEEN 1 AND 2 OR LOOKUP(t, KEY(D)).on) \
    HAVING COUNT(DISTINCT E.x) > 1 AND DURATION > 1s WITHIN 1m CONSUMING ALL RESET ON N \
    SUPPRESS FOR 2h SELECT k, D.*, E, IF(C[1].x, TIME(D), COALESCE(HEADER(D, 'h'))) AS v, \
    CAST(OFFSET(D) AS STRING) AS o INTO out";

#[test]
fn the_meaning_is_the_same_in_every_release() {
    let windowed = "A AND B | WHERE TOPIC(A) = 'a' AND PARTITION(B) = 0 \
        WITHIN SLIDING [ts, SIZE 2m, SLIDE 1m] SELECT WINDOW_START AS s, WINDOW_END AS e";
    let meanings = [EVERY_CLAUSE, windowed].map(|text| accepted(text).meaning());
    assert_eq!(meanings, [17495301431758023538, 1913047600348998142]);
}

#[test]
fn the_alert_changes_the_meaning_only_by_reading_what_is_not_stored() {
    let meaning = |alert: &str| {
        accepted(&format!("A SEQ B | PARTITION BY k WHERE A.x > B.x WITHIN 1m SELECT A.y {alert}"))
            .meaning()
    };
    let plain = meaning("");
    assert_eq!(
        meaning("KEYED BY A.y HEADERS {k: k, at: TIME(B), x: B.x} LABELS {a: 1} WARM UP NONE"),
        plain
    );
    for alert in ["KEYED BY B.y", "HEADERS {n: COUNT(A) OVER 1h}", "HEADERS {n: LOOKUP(t, A.y).n}"]
    {
        assert_ne!(meaning(alert), plain, "{alert}");
    }
    assert_eq!(meaning("KEYED BY A.z"), meaning("HEADERS {z: LOWER(A.z)}"));
}

#[test]
fn each_addition_is_known_for_one_and_has_a_meaning_of_its_own() {
    assert!(!accepted(EVERY_CLAUSE).has_additions());
    let mut seen = BTreeSet::from([accepted(EVERY_CLAUSE).meaning()]);
    for (from, to) in [
        ("A.x IN (1, 2.5)", "ANY(A.x, x -> x = 1)"),
        ("A.x IN (1, 2.5)", "ALL(A.x, x -> x = 1)"),
        ("A.x IN (1, 2.5)", "A.x LIKE ANY ('a')"),
        ("A.x IN (1, 2.5)", "A.x ILIKE ANY ('a')"),
        ("TIME(D)", "[TIME(D)]"),
        ("TIME(D)", "{a: TIME(D)}"),
        ("TIME(D)", "{b: TIME(D)}"),
        ("LOWER", "TRIM"),
        ("AVG(D.x)", "MEDIAN(D.x)"),
        ("AVG(D.x)", "PERCENTILE(D.x, 0.9)"),
        ("AVG(D.x)", "PERCENTILE(D.x, 0.8)"),
        ("COUNT(DISTINCT", "LIST(DISTINCT"),
        ("OVER 1h", "OVER 1h STEP 1m"),
        ("OVER 1h", "OVER 1h LAST 5"),
        ("SEQ D", "SEQ D? SEQ F"),
        ("FOR 5s", "FOR D.x UP TO 5s"),
        ("D.*", "D.* EXCEPT (x)"),
    ] {
        let text = EVERY_CLAUSE.replacen(from, to, 1);
        let pattern =
            accepted(&if to.ends_with('F') { text.replace("FROM", "FROM f AS F,") } else { text });
        assert!(pattern.has_additions() && seen.insert(pattern.meaning()), "{to}");
    }
    for window in ["TUMBLING 1d IN 'UTC'", "TUMBLING 1d IN 'Asia/Tokyo'", "SESSION 1m UP TO 1d"] {
        let pattern = accepted(&format!("A+ | WITHIN {window}"));
        assert!(pattern.has_additions() && seen.insert(pattern.meaning()), "{window}");
    }
    for clause in ["KEYED BY k", "HEADERS {a: 1}", "LABELS {a: 1}", "WARM UP NONE"] {
        assert!(accepted(&format!("A | {clause}")).has_additions(), "{clause}");
    }
}

#[test]
fn the_meaning_follows_what_decides_the_matches() {
    let after = |from: &str, to: &str| accepted(&EVERY_CLAUSE.replacen(from, to, 1)).meaning();
    let mut seen = BTreeSet::from([accepted(EVERY_CLAUSE).meaning()]);
    for (from, to) in
        [("INTO out", "INTO x, PRINT ORDER D"), (" WHERE", "-- a\n where"), ("1m", "60s")]
    {
        assert!(seen.contains(&after(from, to)), "{to}");
    }
    for (from, to) in [
        (" NEXT C", " SEQ C"),
        ("2:3", "2:4"),
        ("5s", "6s"),
        ("a AS", "z AS"),
        ("LOWER", "UPPER"),
        ("(1,", "(1.0,"),
        ("i-1", "i"),
        ("OVER 1h", "OVER 1h EXCLUDING CURRENT"),
        ("DISTINCT", ""),
        ("1m", "2m"),
        ("ALL", "NONE"),
        ("ON N", "ON D"),
        ("2h", "3h"),
        ("AS v", "AS w"),
        ("STRING", "FLOAT"),
    ] {
        assert!(seen.insert(after(from, to)), "{to}");
    }
}
