//! Costs in steps and counts, which don't depend on the machine.

use super::*;

/// The steps that the clock takes over `count` events of one key, a millisecond apart.
fn steps(pattern: &str, count: i64, fields: impl Fn(i64) -> String) -> u64 {
    let mut rig = Rig::new(&[pattern]);
    (0..count).for_each(|time| rig.push(time, &fields(time)));
    let mut budget = u64::MAX;
    assert!(rig.engine.advance(0, Micros::MAX, &mut budget, &mut rig.out));
    assert_eq!(rig.out.resets, []);
    u64::MAX - budget - rig.out.matches.len() as u64 * crate::engine::operators::STEPS_A_MATCH
}

#[test]
fn stored_events_that_cannot_match_cost_nothing() {
    let from = "FROM e AS A, e AS B";
    let fields = |time: i64| format!(r#""v":{time},"x":{},"id":{}"#, time % 2, time / 2);
    for pattern in [
        format!("A SEQ NOT B {from} WHERE A.x = 0 AND B.v < 0"),
        format!("A NEXT B {from} WHERE A.x = 0 AND B.x = 1"),
        format!("A SEQ NOT N SEQ B {from}, e AS N WHERE A.x = 0 AND N.x = 1 AND B.x = 1"),
        format!("A SEQ B {from} WHERE A.id = B.id CONSUMING ALL"),
        format!("A SEQ B {from} WHERE TIME(B) - TIME(A) < 3ms"),
        format!("A[5] SEQ B {from} WHERE B.v = 1999 CONSUMING ALL"),
        format!("A[5] SEQ B+ {from} WHERE B.v = 1999 CONSUMING ALL"),
        format!("A[3+] SEQ NOT B {from} WHERE B.v < 0 CONSUMING ALL"),
        "A[NEXT 2+] FROM e AS A HAVING A[i].x = A[i-1].x".into(),
        "A+ FROM e AS A HAVING SUM(A.v) < 0".into(),
    ] {
        let pattern = format!("PATTERN p := {pattern} WITHIN 1h SELECT DURATION AS d INTO out");
        let steps = steps(&pattern, 2000, fields);
        assert!(steps < 6 * 2000, "{steps} steps for {pattern}");
    }
}

#[test]
fn a_flat_series_is_not_walked_again_from_each_start_of_a_rising_run() {
    let pattern = "PATTERN p := A[NEXT 4] FROM e AS A WHERE A[i].v > A[i-1].v WITHIN 1h INTO out";
    assert!(steps(pattern, 400, |_| r#""v":1"#.into()) < 400 * 400);
}

#[test]
fn a_range_condition_skips_whole_blocks() {
    let pattern = "PATTERN p := A SEQ B FROM e AS A, e AS B WHERE A.v > B.v WITHIN 1h SELECT A.t AS a, B.t AS b INTO out";
    let fields = |time: i64| format!(r#""v":{}"#, if time == 700 { 703 } else { time });
    assert!(steps(pattern, 3000, fields) < 3000 * 64);

    let mut rig = Rig::new(&[pattern]);
    (0..800).for_each(|time| rig.push(time, &fields(time)));
    assert_eq!(rig.advance(800), [r#"{"a":700,"b":701}"#, r#"{"a":700,"b":702}"#]);
}

#[test]
fn the_probe_order_follows_the_rates_unless_order_is_given() {
    let order_after = |clause: &str, rare: [&str; 2]| {
        let mut rig = Rig::new(&[&format!(
            "PATTERN p := A SEQ B SEQ C FROM e AS A, e AS B, e AS C
             WHERE A.x = 'a' AND B.x = 'b' AND C.x = 'c' WITHIN 30ms SELECT C.t INTO out {clause}"
        )]);
        let mut time = 0;
        rare.map(|rare| {
            for round in 0..2200 {
                let kinds =
                    ["a", "b", "c"].into_iter().filter(|kind| *kind != rare || round % 9 == 0);
                for kind in kinds {
                    time += 1;
                    rig.push(time, &format!(r#""x":"{kind}""#));
                }
            }
            rig.advance(time);
            rig.engine.observed(0).branches[0].order.clone()
        })
    };
    assert_eq!(order_after("", ["b", "a"]), [[2, 1, 0], [2, 0, 1]]);
    assert_eq!(order_after("ORDER A, B", ["b", "b"]), [[2, 0, 1], [2, 0, 1]]);
}

#[test]
fn alike_patterns_store_an_event_once_and_it_is_sent_once() {
    let patterns = [1, 2, 3].map(|n| {
        format!(
            "PATTERN p{n} := A SEQ B FROM e AS A, e AS B PARTITION BY k
                 WHERE A.x = 'a' AND B.x = {n} WITHIN {n}s INTO out"
        )
    });
    let mut rig = Rig::new(&patterns.each_ref().map(String::as_str));
    rig.push(1, r#""k":1,"x":"a""#);
    assert_eq!(rig.engine.usage().waiting, 1);
    rig.advance(2);
    assert_eq!(rig.engine.usage().entries, 1);
}

#[test]
fn work_yields_between_times() {
    let mut rig =
        Rig::new(&["PATTERN p := A+ FROM e AS A WITHIN 1s SELECT COUNT(A) AS n INTO out"]);
    [1, 1, 2].into_iter().for_each(|time| rig.push(time, r#""k":1"#));
    assert!(!rig.engine.advance(0, Micros::MAX, &mut 1, &mut rig.out));
    assert_eq!((rig.out.matches.len(), rig.engine.clock(0)), (2, 2 * MILLISECOND));
}
