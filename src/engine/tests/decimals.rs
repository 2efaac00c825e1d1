//! Decimals beside the first release, and where floats sum up many stored events.

use super::*;
use crate::event::StoredFormat;

const KEYED: &str = "PATTERN p := A SEQ B FROM e AS A, e AS B PARTITION BY CAST(k AS DECIMAL) AS k
    WHERE A.id = 12345678901234567001 WITHIN 1s SELECT k * 3 AS thrice, B.id INTO out";

fn move_to(rig: &mut Rig, format: StoredFormat, patterns: &[&str]) {
    let plan = rig.engine.plan.update_for(format, &catalog(patterns), &|_| Some(0));
    assert_eq!(rig.engine.replan(Arc::new(plan)), 0);
}

#[test]
fn the_first_format_stores_what_floats_would_and_its_state_is_kept() {
    let floats = KEYED.replace("DECIMAL", "FLOAT").replace("567001", "567001.0");
    let (mut rig, mut plain) = (Rig::new(&[KEYED]), Rig::new(&[&floats]));
    let meaning = |rig: &Rig| rig.engine.plan.patterns[0].definition.meaning;
    assert_eq!(meaning(&rig), meaning(&plain));
    move_to(&mut rig, StoredFormat::V1, &[KEYED]);
    for (rig, fraction) in [(&mut rig, ""), (&mut plain, ".0")] {
        rig.push(1, &format!(r#""k":"0.10","id":12345678901234567002{fraction}"#));
        rig.push(2, r#""k":0.1,"id":1"#);
        assert_eq!(rig.advance(3), [r#"{"thrice":0.30000000000000004,"id":1}"#]);
        rig.checkpoint();
    }
    assert_eq!(rig.log, plain.log);
}

#[test]
fn a_pattern_that_casts_its_key_goes_on_exactly_when_the_format_moves() {
    let pattern = &*KEYED.replace("12345678901234567001", "1");
    let mut rig = Rig::new(&[pattern]);
    move_to(&mut rig, StoredFormat::V1, &[pattern]);
    rig.push(1, r#""k":"0.10","id":1"#);
    assert_eq!(rig.advance(2), NONE);
    rig.checkpoint();
    move_to(&mut rig, StoredFormat::V2, &[pattern]);
    rig.push(3, r#""k":0.1,"id":12345678901234567002"#);
    rig.restart();
    assert_eq!(rig.advance(4), [r#"{"thrice":0.3,"id":12345678901234567002}"#]);
}

#[test]
fn keys_cast_to_a_float_and_to_a_decimal_stay_apart_in_one_group() {
    let pattern = |to| {
        format!(
            "PATTERN as_{to} := A[2] FROM e AS A PARTITION BY CAST(k AS {to}) AS k WITHIN 1s
            SELECT '{to}' AS kind INTO out"
        )
    };
    let mut rig = Rig::new(&[&pattern("DECIMAL"), &pattern("FLOAT")]);
    rig.push(1, r#""k":12345678901234567001"#);
    rig.push(2, r#""k":12345678901234567002"#);
    assert_eq!(rig.advance(3), [r#"{"kind":"FLOAT"}"#]);
}

#[test]
fn no_block_is_skipped_for_a_difference_that_floats_cannot_show() {
    let cases = [("1", "1.00000000000000000001"), ("0.99999999999999999999", "1")];
    for (low, high) in cases {
        let yaml = "streams: {e: {time: t, fields: {v: decimal}}}\npatterns: ['PATTERN p := A SEQ B
            FROM e AS A, e AS B WHERE A.s = 1 AND B.s = 2 AND A.v < B.v WITHIN 1s SELECT A.v INTO out']";
        let mut rig = Rig::new(&[]);
        let plan = Plan::new(&Catalog::from_yaml(yaml).unwrap(), Rules::default());
        rig.engine.replan(Arc::new(plan));
        (0..300).for_each(|time| rig.push(time, &format!(r#""s":1,"v":{low}"#)));
        rig.push(300, &format!(r#""s":2,"v":{high}"#));
        assert_eq!(rig.advance(301), vec![format!(r#"{{"v":{low}}}"#); 300]);
    }
}

#[test]
fn only_new_spellings_need_the_new_format() {
    let needed = |yaml: &str| Catalog::from_yaml(yaml).unwrap().format_needed();
    let cast = |to| {
        format!("patterns: ['PATTERN p := A FROM e AS A SELECT CAST(A.x AS {to}) AS x INTO o']")
    };
    assert_eq!(needed(&cast("NUMERIC")), StoredFormat::V1);
    for yaml in [
        &*cast("NUMERIC(5, 2)"),
        "streams: {e: {fields: {x: decimal}}}",
        "tables: {t: {key: x, rows: [], fields: {x: decimal}}}",
        "composites: {c: {parameters: {x: decimal}, flow: [{source: e}, {sink: o}]}}",
    ] {
        assert_eq!(needed(yaml), StoredFormat::V2, "{yaml}");
    }
}
