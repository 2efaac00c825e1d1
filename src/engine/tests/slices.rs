//! One time's work in many calls, with a restore after each.

use super::*;

/// The sorted matches up to `time`, and the most that one call gave.
fn advance_in_slices(rig: &mut Rig, time: i64) -> (Vec<String>, usize) {
    let (mut all, mut most, mut done) = (Vec::new(), 0, false);
    while !done {
        rig.engine.allow_stops_within_time();
        done = rig.engine.advance(0, time * MILLISECOND, &mut 1, &mut rig.out);
        most = most.max(rig.out.matches.len());
        all.extend(rig.out.matches.drain(..).map(|one| one.record.to_string()));
        rig.restart();
    }
    all.sort();
    (all, most)
}

#[test]
fn a_window_closes_key_by_key() {
    let mut rig = Rig::new(&[
        "PATTERN p := A+ FROM e AS A PARTITION BY k WITHIN TUMBLING 1s SELECT k INTO out",
    ]);
    (10..40).for_each(|key| rig.push(5, &format!(r#""k":{key}"#)));
    let expected = (10..40).map(|key| format!(r#"{{"k":{key}}}"#)).collect();
    assert_eq!(advance_in_slices(&mut rig, 2_000), (expected, 1));
}

#[test]
fn the_events_of_one_time_wake_one_by_one() {
    let mut rig = Rig::new(&[
        "PATTERN p := A[2] FROM e AS A WITHIN 1s CONSUMING ALL SELECT MIN(A.n) AS n INTO out",
    ]);
    (10..30).for_each(|n| rig.push(5, &format!(r#""n":{n}"#)));
    let expected = (10..30).step_by(2).map(|n| format!(r#"{{"n":{n}}}"#)).collect();
    assert_eq!(advance_in_slices(&mut rig, 6), (expected, 1));
}

#[test]
fn a_clock_within_a_time_is_pinned() {
    let mut rig = Rig::new(&["PATTERN p := A[2] FROM e AS A WITHIN 1s SELECT 1 AS n INTO out"]);
    (0..3).for_each(|_| rig.push(0, r#""n":1"#));
    rig.engine.allow_stops_within_time();
    assert!(!rig.engine.advance(0, 1, &mut 1, &mut rig.out));
    rig.checkpoint();
    assert_eq!(rig.log.values().next().unwrap(), &[2, 0, 1, 0, 0, 0, 0]);
}
