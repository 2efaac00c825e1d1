use super::*;

const UNPAID: &str = "PATTERN old := A SEQ NOT B FROM e AS A, e AS B PARTITION BY k
    WHERE A.x = 'a' AND B.x = 'b' WITHIN 100ms SELECT A.t AS unpaid INTO out";
const ORPHAN: &str = "PATTERN new := NOT A SEQ B FROM e AS A, e AS B PARTITION BY k
    WHERE A.x = 'a' AND B.x = 'b' WITHIN 100ms SELECT B.t AS orphan, B.note INTO out";
const PAID: &str = "PATTERN new := A SEQ B FROM e AS A, e AS B PARTITION BY k
    WHERE A.x = 'a' AND B.x = 'b' WITHIN 100ms SELECT A.t AS paid INTO out";

#[test]
fn a_new_pattern_starts_empty_beside_one_that_keeps_its_state() {
    let mut rig = Rig::new(&[UNPAID]);
    rig.push(1, r#""k":1,"x":"a""#);
    rig.push(2, r#""k":2,"x":"a""#);
    assert_eq!(rig.advance(2), NONE);
    rig.checkpoint();
    let old = Arc::clone(&rig.engine.plan.patterns[0]);
    assert_eq!(rig.replan(&[UNPAID, PAID], 2), 0);
    assert!(
        rig.engine.plan.patterns.iter().any(|plan| Arc::ptr_eq(plan, &old)),
        "it was replanned"
    );

    rig.push(3, r#""k":2,"x":"a""#);
    rig.push(4, r#""k":2,"x":"b""#);
    assert_eq!(rig.advance(500), [r#"{"paid":3}"#, r#"{"unpaid":1}"#]);
}

#[test]
fn a_new_pattern_claims_no_absence_before_its_start() {
    let mut rig = Rig::new(&[UNPAID]);
    rig.replan(&[UNPAID, ORPHAN], 1000);
    rig.push(1100, r#""k":1,"x":"b""#);
    rig.push(1101, r#""k":1,"x":"b","note":"new column""#);
    assert_eq!(rig.advance(2000), [r#"{"orphan":1101,"note":"new column"}"#]);
}

#[test]
fn a_retired_pattern_is_tombstoned_and_its_deadlines_are_counted() {
    for successors in [&[][..], &[PAID]] {
        let mut rig = Rig::new(&[UNPAID]);
        rig.push(1, r#""k":1,"x":"a""#);
        rig.push(2, r#""k":2,"x":"a""#);
        rig.advance(3);
        rig.checkpoint();
        assert_eq!(rig.log.len(), 2);
        assert_eq!(rig.replan(successors, 2), 2);
        rig.checkpoint();
        assert_eq!((rig.log.len(), rig.engine.usage()), (0, Default::default()));
        assert_eq!(rig.advance(500), NONE);
    }
}

#[test]
fn marks_survive_a_neighbours_removal_and_a_restart() {
    let quiet = "PATTERN quiet := A FROM e AS A PARTITION BY k SUPPRESS FOR 1s SELECT t INTO out";
    let mut rig = Rig::new(&[UNPAID, quiet]);
    rig.push(1, r#""k":1,"x":"a""#);
    assert_eq!(rig.advance(2), [r#"{"t":1}"#]);
    rig.checkpoint();
    rig.replan(&[quiet], 1);
    rig.restart();
    rig.push(1000, r#""k":1"#);
    rig.push(1001, r#""k":1"#);
    assert_eq!(rig.advance(2000), [r#"{"t":1001}"#]);
}
