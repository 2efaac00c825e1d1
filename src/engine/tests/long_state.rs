//! Totals, nearest blockers and the disk, on more events than the naive matcher can take.

use fastrand::Rng;

use super::*;
use crate::engine::{Budget, MemoryDisk};
use crate::event::StoredFormat;

const READ: &str = "SELECT k, COUNT(A) AS n, SUM(A.v) AS sum, AVG(A.v) AS mean, STDDEV(A.v) AS sd, \
    MIN(A.v) AS least, MAX(A.s) AS most, COUNT(DISTINCT A.s) AS kinds, LIST(DISTINCT A.s) AS all, \
    MAX_BY(A.t, A.v) AS peak, FIRST(A.v) AS head, LAST(A.t) AS tail, DURATION AS span";
const OVER: &str = "SUM(A.v) OVER 300ms STEP 50ms AS sum, COUNT(A) OVER 90ms STEP 40ms AS n, \
    MIN(A.v) FILTER (WHERE A.s > 'b') OVER 1s STEP 100ms EXCLUDING CURRENT AS least";
const ONE: &str = "FROM e AS A PARTITION BY k";
const TWO: &str = "FROM e AS A, e AS B PARTITION BY k";

/// Each is condensed.
fn condensed() -> Vec<String> {
    let bodies = [
        format!("A+ {ONE} WITHIN TUMBLING 200ms {READ}"),
        format!("A[9+] {ONE} WHERE A.s != 'a' WITHIN TUMBLING 300ms CONSUMING ALL {READ}"),
        format!("A+ {ONE} HAVING SUM(A.v) > 9 WITHIN SLIDING 330ms EVERY 70ms {READ}"),
        format!("A+ {ONE} WITHIN SESSION 25ms UP TO 150ms {READ}"),
        format!("A {ONE} SELECT A.t, {OVER}"),
        format!(
            "A SEQ NOT B {TWO} WHERE B.s = 'a' AND COUNT(A) OVER 99ms STEP 33ms > 6 WITHIN 20ms SELECT A.t, {OVER}"
        ),
        format!("NOT B FOR 60ms SEQ A {TWO} WHERE B.s = 'a' SELECT A.t"),
        format!("NOT B FOR 90ms SEQ A[2] {TWO} WHERE B.s = 'a' WITHIN 10ms SELECT SUM(A.t) AS t"),
        format!("A SEQ NOT B FOR 15ms {TWO} SELECT A.t"),
        format!("A SEQ NOT B FOR 80ms {TWO} WHERE A.s = 'b' AND B.s = 'a' SELECT A.t"),
    ];
    bodies.map(|body| format!("PATTERN p := {body} INTO out")).into()
}

fn joins() -> Vec<String> {
    let bodies = [
        "A SEQ B FROM e AS A, e AS B WHERE A.v = B.v AND A.s < B.s WITHIN 90ms SUPPRESS FOR 3ms",
        "A SEQ NOT B FROM e AS A, e AS B PARTITION BY k WHERE A.v = B.v WITHIN 200ms",
        "A[3] FROM e AS A PARTITION BY k WHERE A.v > 2 WITHIN 400ms CONSUMING ALL",
    ];
    bodies.map(|body| format!("PATTERN p := {body} SELECT DURATION AS span INTO out")).into()
}

fn plan(pattern: &str, rules: Rules, format: StoredFormat) -> Arc<Plan> {
    let empty = Plan::new(&Catalog::default(), rules);
    Arc::new(empty.update_for(format, &catalog(&[pattern]), &|_| Some(0)))
}

fn rig(plan: Arc<Plan>) -> Rig {
    let engine = Engine::new(plan, Tables::default(), Limits::default(), 0, 1);
    Rig { engine, ..Rig::new(&[]) }
}

fn uncondensed() -> Rules {
    Rules { keep_totals: false, keep_nearest_blockers: false, ..Rules::default() }
}

/// The sorted records and ids of a run. `pause` is called now and then, with the share that is done.
fn play(rig: &mut Rig, seed: u64, mut pause: impl FnMut(&mut Rig, f64)) -> Vec<(String, u128)> {
    const EVENTS: usize = 500;
    let (mut random, mut time, mut found) = (Rng::with_seed(seed), 0, Vec::new());
    let mut advance = |rig: &mut Rig, time: i64| {
        assert!(rig.engine.advance(0, time * MILLISECOND, &mut { u64::MAX }, &mut rig.out));
        found.extend(rig.out.matches.drain(..).map(|it| (it.record.to_string(), it.id)));
    };
    for done in 0..EVENTS {
        time +=
            if random.u8(..60) == 0 { random.i64(..400).rem_euclid(400) } else { random.i64(0..5) };
        let value =
            ["null", "0.1", "2.5", "1", "3", "4", "12345678901234567890"][random.usize(..7)];
        let (key, text) = (random.u8(..3), random.char('a'..='f'));
        rig.push(time, &format!(r#""k":{key},"v":{value},"s":"{text}""#));
        if random.u8(..12) == 0 {
            advance(rig, time - random.i64(0..20));
            pause(rig, done as f64 / EVENTS as f64);
        }
    }
    advance(rig, time + 60_000);
    found.sort();
    found
}

fn restart(rig: &mut Rig, budget: Option<&Arc<Budget>>) {
    rig.checkpoint();
    rig.engine = Engine::new(rig.engine.plan.clone(), Tables::default(), Limits::default(), 0, 1);
    budget.into_iter().for_each(|budget| rig.engine.set_budget(budget.clone()));
    rig.engine.restore(rig.log.clone()).unwrap();
}

#[test]
fn condensing_and_spilling_change_no_match_and_leave_nothing_behind() {
    for (seed, pattern) in (0..).zip(condensed().iter().chain(&joins()).flat_map(|it| [it; 3])) {
        let newest = StoredFormat::NEWEST;
        let expected = play(&mut rig(plan(pattern, uncondensed(), newest)), seed, |_, _| {});
        assert!(expected.len() > 5, "{pattern}");

        let (disk, mut random) = (MemoryDisk::default(), Rng::with_seed(seed));
        let budget = (seed % 3 > 0).then(|| Budget::new(seed % 3 * 500, Some(disk.space(1 << 30))));
        let mut rig = rig(plan(pattern, Rules::default(), newest));
        budget.iter().for_each(|budget| rig.engine.set_budget(budget.clone()));
        let found = play(&mut rig, seed, |rig, _| {
            rig.engine.fit();
            match random.u8(..8) {
                0 => restart(rig, budget.as_ref()),
                1 => {
                    let other = pattern.replace("PATTERN p", "PATTERN new");
                    let patterns = [pattern.as_str(), &other];
                    rig.replan(&patterns, i64::MAX / MILLISECOND);
                    rig.replan(&patterns[..1], 0);
                }
                2..6 => _ = rig.checkpoint(),
                _ => {}
            }
        });
        assert_eq!(found, expected, "seed {seed}: {pattern}");
        assert_eq!((rig.engine.failure(), disk.operations() > 0), (None, budget.is_some()));

        while rig.checkpoint() > 0 {}
        rig.engine.fit();
        let left = (rig.log.len(), rig.engine.usage(), rig.engine.next_due(0));
        assert_eq!(left, (0, Default::default(), None), "seed {seed}: {pattern}");
        assert!(budget.is_none_or(|budget| budget.memory_used() + budget.disk_used() == 0));
    }
}

#[test]
fn what_the_first_format_stored_as_events_becomes_totals() {
    for (seed, pattern) in (0..).zip(condensed().iter().flat_map(|it| [it; 2])) {
        // That format has floats in place of decimals.
        let pattern = &pattern.replace("A.v", "CAST(A.v AS FLOAT)");
        let old = plan(pattern, Rules::default(), StoredFormat::V1);
        let expected = play(&mut rig(old.clone()), seed, |_, _| {});
        let found = play(&mut rig(old), seed, |rig, done| {
            rig.checkpoint();
            if done > 0.4 && rig.engine.plan.floats_only {
                let is_condensed =
                    |plan: &Plan| plan.groups[0].stores.iter().any(|it| it.condensing.is_some());
                let new = Arc::new(rig.engine.plan.update(&catalog(&[pattern]), &|_| Some(0)));
                assert!(is_condensed(&new) && !is_condensed(&rig.engine.plan), "{pattern}");
                rig.engine.replan(new);
            }
            if seed % 2 == 0 {
                restart(rig, None);
            }
        });
        assert_eq!(found, expected, "{pattern}");
    }
}

#[test]
fn neither_the_state_nor_the_changelog_grows_with_the_events() {
    let bodies = [
        format!("A+ {ONE} WITHIN TUMBLING 1d SELECT COUNT(A) AS n, COUNT(DISTINCT A.v) AS kinds"),
        format!("A+ {ONE} WITHIN SLIDING 1d EVERY 1h SELECT SUM(A.v) AS n"),
        format!("A {ONE} WHERE SUM(A.v) OVER 30d STEP 1d < 0"),
        format!("NOT B FOR 30d SEQ A {TWO}"),
        format!("A SEQ NOT B FOR 1d {TWO}"),
    ];
    for body in bodies {
        let mut rig = Rig::new(&[&format!("PATTERN p := {body} INTO out")]);
        let mut most = [(0, 0); 2];
        for time in 0..4_000 {
            rig.push(time, &format!(r#""k":{},"v":{}"#, time % 3, time % 5));
            if time % 50 == 0 {
                rig.advance(time);
                rig.checkpoint();
                let (bytes, logged) = &mut most[usize::from(time > 400)];
                *bytes = rig.engine.usage().bytes.max(*bytes);
                *logged = rig.log.values().map(Vec::len).sum::<usize>().max(*logged);
            }
        }
        let [early, late] = most;
        assert!(late.0 < early.0 * 3 / 2 && late.1 < early.1 * 3 / 2, "{body}: {most:?}");
    }
}

#[test]
fn a_count_without_a_key_goes_past_the_limit_of_entries_and_distinct_values_do_not() {
    let run = |aggregate: &str| {
        let pattern = format!(
            "PATTERN p := A+ FROM e AS A WITHIN TUMBLING 1s SELECT {aggregate} AS n INTO out"
        );
        let mut rig =
            Rig::limited(&[&pattern], Limits { entries_per_key: 10, ..Limits::default() });
        (0..100).for_each(|time| rig.push(time / 4, &format!(r#""v":{time}"#)));
        (rig.advance(1_000), rig.out.resets.is_empty())
    };
    assert_eq!(run("COUNT(A)"), (vec![r#"{"n":100}"#.to_owned()], true));
    assert!(!run("COUNT(DISTINCT A.v)").1);
}

#[test]
fn a_pattern_that_starts_within_a_pane_counts_only_its_own_part() {
    let old = format!("PATTERN old := A+ {ONE} WITHIN TUMBLING 1s SELECT COUNT(A) AS n INTO out");
    let mut rig = Rig::new(&[&old]);
    (0..40).for_each(|time| rig.push(time, r#""k":1"#));
    rig.advance(40);
    rig.replan(&[&old, &old.replace("old", "new")], 39);
    (40..70).for_each(|time| rig.push(time, r#""k":1"#));
    assert_eq!(rig.advance(1_000), [r#"{"n":70}"#, r#"{"n":30}"#]);
}

#[test]
fn one_key_can_be_larger_than_memory() {
    let mut rig = Rig::new(&["PATTERN p := A SEQ B FROM e AS A, e AS B
        WHERE B.v < 0 AND TIME(B) - TIME(A) >= 2998ms WITHIN 1d SELECT A.v INTO out"]);
    let budget = Budget::new(40_000, Some(MemoryDisk::default().space(1 << 30)));
    rig.engine.set_budget(budget.clone());
    for time in 0..3_000 {
        rig.push(time, &format!(r#""v":{time}"#));
        rig.advance(time);
        rig.engine.fit();
    }
    // In tests a page has only a few rows, and each page takes some memory.
    assert!(rig.engine.usage().bytes < 3_000 * 25, "{:?}", rig.engine.usage());
    rig.push(3_000, r#""v":-1"#);
    assert_eq!(rig.advance(3_001), [r#"{"v":0}"#, r#"{"v":1}"#, r#"{"v":2}"#]);
}

#[test]
fn whenever_the_disk_fails_the_engine_says_so_and_does_not_panic() {
    for (seed, pattern) in (0..).zip(joins().iter().chain(&condensed()).flat_map(|it| [it; 2])) {
        let disk = MemoryDisk::default();
        disk.fail_after(seed * 7 % 60);
        let mut rig = Rig::new(&[pattern]);
        rig.engine.set_budget(Budget::new(500, Some(disk.space(1 << 30))));
        play(&mut rig, seed, |rig, _| {
            rig.engine.fit();
            rig.checkpoint();
        });
        assert_eq!(
            rig.engine.failure().map(ToString::to_string).unwrap(),
            "the simulated disk failed"
        );
    }
}

#[test]
fn the_names_and_bytes_of_totals_are_pinned() {
    let pattern = format!("PATTERN p := A+ {ONE} WHERE A.v > 0 WITHIN TUMBLING 1s {READ} INTO out");
    let mut rig = Rig::new(&[&pattern]);
    for (time, value) in (1..).zip(["1", "2.5", "12345678901234567890", "7"]) {
        rig.push(time, &format!(r#""k":"x","s":"y","v":{value}"#));
    }
    rig.advance(5);
    rig.checkpoint();
    let totals = rig.log.values().max_by_key(|value| value.len()).unwrap();
    assert_eq!((totals.len(), xxhash_rust::xxh3::xxh3_64(totals)), (217, 15073217499507152604));
}
