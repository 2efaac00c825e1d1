//! State that is dealt out to another number of tasks gives the matches that one task would.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Rig, catalog};
use crate::engine::{Engine, Limits, Output, Splitter, Tables};
use crate::event::{Event, MILLISECOND, Micros};
use crate::format::{Decoder, Record};
use crate::plan::{Plan, Rules};

const PATTERNS: [&str; 14] = [
    "PATTERN pair := A SEQ B FROM e AS A, e AS B PARTITION BY k WHERE A.x = 0 AND B.x = 1
     WITHIN 30ms SELECT 'pair' AS p, A.t AS a, B.t AS b, k INTO o",
    "PATTERN once := A SEQ B FROM e AS A, e AS B PARTITION BY k WHERE A.x = 0 AND B.x > 0
     WITHIN 40ms CONSUMING ALL SUPPRESS FOR 25ms SELECT 'once' AS p, A.t AS a, B.t AS b, k INTO o",
    "PATTERN absent := A SEQ NOT B FROM e AS A, e AS B PARTITION BY k WHERE A.x = 0 AND B.x = 2
     WITHIN 20ms SELECT 'absent' AS p, A.t AS a, k INTO o",
    "PATTERN counted := A[1+] FROM e AS A PARTITION BY k WITHIN SLIDING 40ms EVERY 10ms
     SELECT 'counted' AS p, COUNT(A) AS n, SUM(A.t) AS sum, k INTO o",
    "PATTERN rolling := A FROM e AS A PARTITION BY k WHERE A.x = 1
     SELECT 'rolling' AS p, A.t AS a, SUM(A.x) OVER 50ms AS sum, k INTO o",
    "PATTERN crossed := A SEQ B FROM e AS A, e AS B WHERE A.k = B.other AND A.x = 2 AND B.x = 2
     WITHIN 30ms SELECT 'crossed' AS p, A.t AS a, B.t AS b, A.k INTO o",
    "PATTERN whole := A NEXT B FROM e AS A, e AS B WHERE A.k = 1 AND B.k = 2
     WITHIN 30ms SELECT 'whole' AS p, A.t AS a, B.t AS b INTO o",
    "PATTERN tumbled := A[1+] FROM e AS A PARTITION BY k WHERE A.x > 0 WITHIN TUMBLING 30ms
     SELECT 'tumbled' AS p, COUNT(A) AS n, SUM(A.t) AS sum, k INTO o",
    "PATTERN session := A[1+] FROM e AS A PARTITION BY k WITHIN SESSION 8ms UP TO 40ms
     SELECT 'session' AS p, COUNT(A) AS n, SUM(A.t) AS sum, k INTO o",
    "PATTERN stepped := A FROM e AS A PARTITION BY k WHERE A.x = 2
     SELECT 'stepped' AS p, A.t AS a, SUM(A.t) OVER 40ms STEP 10ms AS sum, k INTO o",
    "PATTERN unseen := NOT B SEQ A FROM e AS A, e AS B PARTITION BY k
     WITHIN 15ms SELECT 'unseen' AS p, A.t AS a, k INTO o",
    "PATTERN silent := A SEQ NOT B FROM e AS A, e AS B PARTITION BY k
     WITHIN 12ms SELECT 'silent' AS p, A.t AS a, k INTO o",
    "PATTERN waited := A SEQ NOT B FOR (A.other + 1) * 3ms UP TO 24ms FROM e AS A, e AS B
     PARTITION BY k WHERE A.x = 1 AND B.x = 0 SELECT 'waited' AS p, A.t AS a, k INTO o",
    "PATTERN afresh := A SEQ B FROM e AS A, e AS B, e AS R PARTITION BY k
     WHERE A.x = 0 AND B.x = 1 AND R.x = 2 WITHIN 30ms RESET ON R
     SELECT 'afresh' AS p, A.t AS a, B.t AS b, k INTO o",
];

/// Tasks whose shuffle is `unread`, by task.
struct Tasks {
    plan: Arc<Plan>,
    rigs: Vec<Rig>,
    unread: Vec<Vec<Event>>,
    found: Vec<String>,
}

impl Tasks {
    fn new(plan: &Arc<Plan>, count: u32) -> Self {
        let rig = |task| {
            let mut engine =
                Engine::new(plan.clone(), Tables::default(), Limits::default(), task, count);
            engine.allow_stops_within_time();
            Rig { engine, out: Output::default(), log: BTreeMap::new(), offset: 0 }
        };
        let (rigs, unread) = ((0..count).map(rig).collect(), vec![Vec::new(); count as usize]);
        Self { plan: plan.clone(), rigs, unread, found: Vec::new() }
    }

    fn send(&mut self, event: &Event) {
        let Rig { engine, out, .. } = &mut self.rigs[0];
        let send = &mut |task: u32, event: &Event| self.unread[task as usize].push(event.clone());
        engine.route(&mut [event.clone()], false, out, send);
    }

    /// Reads the task's shuffle, and works towards `clock` for so many steps.
    fn work(&mut self, task: usize, clock: Micros, steps: u64) {
        let rig = &mut self.rigs[task];
        self.unread[task].drain(..).for_each(|event| _ = rig.engine.admit(&event));
        for group in 0..self.plan.groups.len() {
            rig.engine.advance(group, clock, &mut { steps }, &mut rig.out);
        }
        self.found.extend(rig.out.matches.drain(..).map(|one| one.record.to_string()));
        rig.checkpoint();
    }

    fn rescaled(mut self, count: u32) -> Self {
        let (plan, old) = (self.plan.clone(), self.rigs.len() as u32);
        let mut splitter = Splitter::new(plan.clone(), Box::new(|_, _, _| None), old, count);
        for ((task, rig), unread) in (0..).zip(&mut self.rigs).zip(&self.unread) {
            rig.checkpoint();
            let groups = plan.groups.iter().enumerate();
            let clocks = groups.map(|(number, group)| (group.id, rig.engine.clock(number)));
            splitter.take_task(task, rig.log.clone(), &clocks.collect()).unwrap();
            unread.iter().for_each(|event| splitter.admit(event));
        }
        let (clocks, mut new) = (splitter.finish(), Self::new(&plan, count));
        for (rig, changes) in new.rigs.iter_mut().zip(splitter.take_changes()) {
            for (key, value) in changes {
                _ = match value {
                    Some(value) => rig.log.insert(key, value),
                    None => rig.log.remove(&key),
                };
            }
            rig.engine.restore(rig.log.clone()).unwrap();
            for (number, group) in plan.groups.iter().enumerate() {
                rig.engine.advance(number, clocks[&group.id], &mut { u64::MAX }, &mut rig.out);
            }
        }
        Self { found: self.found, ..new }
    }

    fn finish(mut self) -> Vec<String> {
        (0..self.rigs.len()).for_each(|task| self.work(task, 10_000 * MILLISECOND, u64::MAX));
        for rig in &mut self.rigs {
            // A snapshot takes many checkpoints, and holds the tombstones back meanwhile.
            _ = (0..10_000).find(|_| rig.checkpoint() == 0);
            assert!(rig.log.is_empty(), "all that is stored expires");
        }
        self.found.sort();
        self.found
    }
}

fn events(plan: &Plan, random: &mut fastrand::Rng) -> Vec<Event> {
    let id = plan.stream_id("e").unwrap();
    let (stream, mut events, mut time) = (&plan.streams[id.index()], Vec::new(), 0);
    let mut decoder = Decoder::for_json(&stream.definition, id, &stream.projection);
    for offset in 0..300 {
        time += random.u32(..3);
        let (key, other, x) = (random.u32(..8), random.u32(..8), random.u32(..3));
        let line = format!(r#"{{"t":{time},"k":{key},"other":{other},"x":{x}}}"#);
        decoder.decode(&Record::bare(line.as_bytes(), offset), &|_| true, &mut events).unwrap();
    }
    events
}

#[test]
fn tasks_at_different_clocks_are_dealt_out_again_and_again_without_a_change_in_the_matches() {
    let plan = Arc::new(Plan::new(&catalog(&PATTERNS), Rules::default()));
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let events = events(&plan, &mut random);
        let mut alone = Tasks::new(&plan, 1);
        events.iter().for_each(|event| alone.send(event));

        let mut tasks = Tasks::new(&plan, 3);
        for event in &events {
            tasks.send(event);
            let steps = [1, 20, u64::MAX][random.usize(..3)];
            tasks.work(random.usize(..tasks.rigs.len()), event.time, steps);
            while random.u32(..20) == 0 {
                tasks = tasks.rescaled(random.u32(1..7));
            }
        }
        let expected = alone.finish();
        assert!(expected.len() > 300);
        let found = tasks.finish();
        let odd = expected.iter().zip(&found).find(|(expected, found)| expected != found);
        assert_eq!((odd, found.len()), (None, expected.len()), "seed {seed}");
    }
}
