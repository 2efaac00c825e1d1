use super::*;

const PAIRS: &str = "PATTERN p := A SEQ B FROM e AS A, e AS B PARTITION BY k
    WHERE A.v > 0 AND B.v = 0 WITHIN 1s CONSUMING ALL SELECT A.v INTO out";

/// Version 1: a clock, a segment of two events, and a segment of one mark.
const GOLDEN: [(&str, &str); 3] = [
    ("653c71629c2815d0ff", "01c03e"),
    (
        "653c71629c2815d0ff000000000000000000000000",
        "01f0b77a00020101016b0101017600d00f0000000002050178030a00f02e0000040002050178030e",
    ),
    (
        "653c71629c2815d0ff000000000000000100000000",
        "01a0a87a01017000050178a0a87affffffffffffffffff01ffffffffffffffffff0101a01f00000200",
    ),
];

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn bytes(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

#[test]
fn the_stored_bytes_and_the_match_id_are_pinned() {
    let mut rig = Rig::new(&[PAIRS]);
    [(1, 5), (2, 0), (3, 7)]
        .into_iter()
        .for_each(|(time, v)| rig.push(time, &format!(r#""k":"x","v":{v}"#)));
    assert!(rig.engine.advance(0, 4 * MILLISECOND, &mut { u64::MAX }, &mut rig.out));
    rig.checkpoint();
    let stored: Vec<_> = rig.log.iter().map(|(key, value)| (hex(key), hex(value))).collect();
    assert_eq!(stored, GOLDEN.map(|(key, value)| (key.to_string(), value.to_string())));
    assert_eq!(rig.out.matches[0].id, 227257157141220665719799841003129469493);
}

#[test]
fn version_1_opens() {
    let mut rig = Rig::new(&[PAIRS]);
    rig.engine.restore(GOLDEN.iter().map(|(key, value)| (bytes(key), bytes(value)))).unwrap();
    rig.push(5, r#""k":"x","v":0"#);
    assert_eq!(rig.advance(6), [r#"{"v":7}"#]);
}

#[test]
fn an_unknown_version_is_refused() {
    let newer =
        GOLDEN.iter().map(|(key, value)| (bytes(key), bytes(&format!("03{}", &value[2..]))));
    let error = Rig::new(&[PAIRS]).engine.restore(newer).unwrap_err();
    assert_eq!(error.0, "a state record has an unknown version");
}

#[test]
fn traffic_follows_what_changed_and_all_is_tombstoned_in_the_end() {
    let mut rig = Rig::new(&[PAIRS]);
    (0..900).for_each(|time| rig.push(time, r#""k":"x","v":1"#));
    rig.advance(900);
    assert!(rig.checkpoint() > 9000);
    rig.push(901, r#""k":"x","v":0"#);
    rig.advance(902);
    assert!(rig.checkpoint() < 100);
    rig.advance(903);
    assert_eq!(rig.checkpoint(), 0);

    rig.advance(1902);
    rig.checkpoint();
    assert_eq!(
        (rig.log.len(), rig.engine.usage(), rig.engine.next_due(0)),
        (0, Default::default(), None)
    );
    assert!(rig.engine.groups[0].state().keys().is_empty());
}

#[test]
fn a_huge_event_is_stored_in_chunks() {
    let mut rig = Rig::new(&[
        "PATTERN p := A SEQ B FROM e AS A, e AS B WITHIN 1s SELECT LENGTH(A.s) AS n INTO out",
    ]);
    rig.push(1, &format!(r#""s":"{}""#, "x".repeat(2_000_000)));
    rig.restart();
    assert!(rig.log.values().all(|value| value.len() < 512 << 10));
    rig.push(2, r#""s":"""#);
    assert_eq!(rig.advance(3), [r#"{"n":2000000}"#]);
}

#[test]
fn an_event_delivered_twice_counts_once() {
    let mut rig =
        Rig::new(&["PATTERN p := A+ FROM e AS A WITHIN 1s SELECT COUNT(A) AS n INTO out"]);
    for _ in 0..2 {
        rig.offset = 0;
        rig.push(1, r#""k":1"#);
    }
    assert_eq!(rig.advance(2), [r#"{"n":1}"#]);
}

#[test]
fn head_starts_and_the_rows_of_a_mark_are_pinned() {
    use crate::engine::{cursor::Cursor, head_starts::HeadStart, state::Mark};
    use crate::event::{Reader, Value, Writer};

    let (within, ended) = (Some(Cursor::Timers { key_hash: 5 }), None);
    for (cursor, pinned) in [(within, "06010005"), (ended, "0600")] {
        let (head_start, mut written) = (HeadStart { clock: 3, cursor }, Vec::new());
        head_start.write(&mut Writer(&mut written));
        assert_eq!(hex(&written), pinned);
        assert_eq!(HeadStart::read(&mut Reader(&written)), Ok(head_start));
    }

    let (pinned, mut written) = ("02040680800401017405016b030812", Vec::new());
    let mark = Mark::read(&mut Reader(&bytes(pinned))).unwrap();
    assert_eq!((mark.expires, mark.suppressed_until, mark.cut), (1, 2, 3));
    let row = |time| mark.rows.as_ref().unwrap().get("t", &Value::text("k"), time);
    assert_eq!([row(9), row(10)], [Some(&Value::Int(4)), None]);
    mark.write(&mut Writer(&mut written));
    assert_eq!(hex(&written), pinned);
}

#[test]
fn group_ids_are_pinned() {
    let id = |clause: &str| {
        let pattern =
            format!("PATTERN p := A SEQ B FROM e AS A, e AS B {clause} WITHIN 1s INTO out");
        Rig::new(&[&pattern]).engine.plan.groups[0].id
    };
    assert_eq!(id("WHERE A.k = B.k"), id("PARTITION BY k"));
    let computed =
        "PARTITION BY LOWER(a.b) AS x, CAST(`K` AS INTEGER) % 2 AS y, LOOKUP(caps, k).z AS z";
    assert_eq!(
        [id(""), id("PARTITION BY k"), id(computed)],
        [8236511714904726259, 4355370737470918911, 5330164268491612663]
    );
}
