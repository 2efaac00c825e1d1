use super::*;
use crate::event::Value;

const PAIRS: &str = "PATTERN p := A SEQ B FROM e AS A, e AS B PARTITION BY k
    WHERE A.x = 'a' AND B.x = 'b' WITHIN 1m SELECT k, A.t INTO out";

fn resets(rig: &mut Rig) -> Vec<(String, &'static str)> {
    rig.out.resets.drain(..).map(|reset| (reset.key.to_string(), reset.limit)).collect()
}

/// Five `a`s of a bot and one of a person, then a `b` of each.
fn bot_and_person(limits: Limits) -> Rig {
    let mut rig = Rig::limited(&[PAIRS], limits);
    (1..=5).for_each(|time| rig.push(time, r#""k":"bot","x":"a""#));
    rig.push(6, r#""k":"person","x":"a""#);
    rig.push(7, r#""k":"bot","x":"b""#);
    rig.push(8, r#""k":"person","x":"b""#);
    rig
}

#[test]
fn a_key_past_a_limit_is_reset_and_the_others_go_on() {
    let default = Limits::default();
    for (limits, name) in [
        (Limits { entries_per_key: 4, ..default }, "entries_per_key"),
        (Limits { matches_per_event: 4, ..default }, "matches_per_event"),
        (Limits { steps_per_event: 4, ..default }, "steps_per_event"),
    ] {
        let mut rig = bot_and_person(limits);
        assert_eq!(rig.advance(10), [r#"{"k":"person","t":6}"#]);
        assert_eq!(resets(&mut rig), [(r#""bot""#.to_string(), name)]);

        rig.restart();
        rig.push(11, r#""k":"bot","x":"a""#);
        rig.push(12, r#""k":"bot","x":"b""#);
        assert_eq!(rig.advance(20), [r#"{"k":"bot","t":11}"#], "{name}");
        assert_eq!(resets(&mut rig), []);
    }
}

#[test]
fn a_key_at_its_limits_is_left_alone() {
    let mut rig =
        bot_and_person(Limits { entries_per_key: 5, matches_per_event: 5, steps_per_event: 5 });
    assert_eq!(rig.advance(10).len(), 6);
    assert_eq!(resets(&mut rig), []);
}

#[test]
fn a_reset_key_claims_no_absence_of_what_it_forgot() {
    let pattern = "PATTERN p := NOT A SEQ B FROM e AS A, e AS B
        WHERE A.x = 'a' AND B.x = 'b' WITHIN 100ms SELECT B.t INTO out";
    let mut rig = Rig::limited(&[pattern], Limits { entries_per_key: 2, ..Limits::default() });
    (1..=3).for_each(|time| rig.push(time, r#""x":"a""#));
    [50, 103, 104].into_iter().for_each(|time| rig.push(time, r#""x":"b""#));
    assert_eq!(rig.advance(200), [r#"{"t":104}"#]);
}

#[test]
fn unlike_types_are_counted_and_explained_once() {
    let mut rig = Rig::new(&["PATTERN p := A FROM e AS A WHERE A.amount > 10 SELECT t INTO out"]);
    rig.push(1, r#""amount":"10.5""#);
    rig.push(2, r#""amount":"11""#);
    rig.push(3, r#""amount":null"#);
    let messages: Vec<_> = rig.out.mismatches.iter().map(|one| &*one.message).collect();
    assert_eq!(
        messages,
        ["`amount > 10` met the text \"10.5\" and the number 10, which gives null; \
          declare the field's type under the stream's `fields`, or use CAST"]
    );
    assert_eq!(rig.engine.counts(0).mismatches, 2);
}

fn set_cap(rig: &Rig, cap: i64) {
    let catalog = crate::catalog::Catalog::from_yaml("tables: {caps: {topic: caps}}").unwrap();
    let row = Value::from(&serde_json::json!({ "cap": cap }));
    rig.engine.tables.set(&catalog.tables["caps"], Value::Int(1), Some(row));
}

#[test]
fn a_lookup_stays_as_it_was_when_its_event_was_read() {
    let mut rig = Rig::new(&["PATTERN p := A SEQ B FROM e AS A, e AS B
        WHERE A.v > LOOKUP(caps, A.k).cap AND B.v = 0 WITHIN 1m SELECT A.t INTO out"]);

    set_cap(&rig, 5);
    rig.push(1, r#""k":1,"v":7"#);
    set_cap(&rig, 9);
    rig.push(2, r#""k":1,"v":7"#);
    assert_eq!(rig.advance(3), NONE);
    rig.restart();
    rig.push(4, r#""k":1,"v":0"#);
    assert_eq!(rig.advance(5), [r#"{"t":1}"#]);
}

#[test]
fn a_restore_after_a_table_has_changed_moves_no_deadline() {
    for key in ["A.k", "k", "1"] {
        let mut rig = Rig::new(&[&format!(
            "PATTERN p := A SEQ NOT B FOR LOOKUP(caps, {key}).cap * 1ms UP TO 1s \
            FROM e AS A, e AS B PARTITION BY k WHERE B.v = 0 SELECT A.t INTO out"
        )]);
        set_cap(&rig, 50);
        rig.push(1, r#""k":1,"v":7"#);
        assert_eq!(rig.advance(2), NONE);
        set_cap(&rig, 10);
        rig.push(2, r#""k":1,"v":7"#);
        assert_eq!(rig.advance(3), NONE);
        set_cap(&rig, 30);
        rig.restart();
        assert_eq!(rig.advance(12), NONE);
        assert_eq!(rig.advance(13), [r#"{"t":2}"#]);
        rig.restart();
        assert_eq!(rig.advance(51), NONE);
        assert_eq!(rig.advance(52), [r#"{"t":1}"#]);
    }
}

#[test]
fn a_deadline_that_is_looked_up_by_two_events_stays_too() {
    let mut rig =
        Rig::new(&["PATTERN p := A SEQ B SEQ NOT N FOR LOOKUP(caps, B.v - A.v).cap * 1ms UP TO 1s
        FROM e AS A, e AS B, e AS N PARTITION BY k WHERE A.v = 7 AND B.v = 8 AND N.v = 0
        WITHIN 1s SELECT B.t INTO out"]);
    rig.push(1, r#""k":1,"v":7"#);
    for (time, cap) in [(2, 50), (3, 10), (4, 10), (5, 50)] {
        set_cap(&rig, cap);
        rig.push(time, r#""k":1,"v":8"#);
        assert_eq!(rig.advance(time + 1), NONE);
    }
    set_cap(&rig, 30);
    for (deadline, last) in [(13, 3), (14, 4), (52, 2), (55, 5)] {
        rig.restart();
        assert_eq!(rig.advance(deadline), NONE);
        assert_eq!(rig.advance(deadline + 1), [format!(r#"{{"t":{last}}}"#)]);
    }
}

#[test]
fn only_the_patterns_whose_own_window_passed_the_limit_are_reset() {
    let long = PAIRS.replace("p :=", "long :=").replace("SELECT k, A.t", "SELECT A.t AS long");
    let short = PAIRS.replace("1m", "25ms");
    let limits = Limits { entries_per_key: 4, ..Limits::default() };
    let mut rig = Rig::limited(&[&long, &short], limits);
    assert_eq!(rig.engine.plan.groups[0].stores.len(), 2, "the patterns share their stores");
    (1..=5).for_each(|time| rig.push(10 * time, r#""k":1,"x":"a""#));
    assert_eq!(rig.advance(51), NONE);
    let reset: Vec<_> = rig.out.resets.drain(..).map(|reset| reset.pattern).collect();
    assert_eq!(reset, [rig.engine.plan.pattern_id("long").unwrap()]);
    assert_eq!(rig.engine.usage().entries, 3 + 1, "the short window's events, and the mark");

    rig.restart();
    rig.push(52, r#""k":1,"x":"b""#);
    assert_eq!(rig.advance(60), [30, 40, 50].map(|t| format!(r#"{{"k":1,"t":{t}}}"#)));
    assert_eq!(resets(&mut rig), []);
}
