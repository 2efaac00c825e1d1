//! A seed picks chained patterns, and changes them amid the faults of `seeds`. It either edits one
//! of them again and again, or stops, starts, removes and adds them.
//!
//! Where input trickles in, its second half waits until nothing is warming. That bounds the switches,
//! so a version that never takes over is caught too.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{Receiver, TryRecvError};

use fastrand::Rng;

use super::broker::Sabotage;
use super::client::CHANGELOG;
use super::oracle::{Replayed, Timed, is_divided, is_part, replay};
use super::seeds::{PATIENCE, QUIET, Run, STORM, for_each_seed};
use super::workload::{Arrival, SPAN};
use super::world::{START, TICK};
use crate::event::{MILLISECOND, Micros, SECOND};
use crate::runtime::versions::handover::OVERRUN;
use crate::runtime::versions::lineup::HandoverPlan;
use crate::runtime::{Change, Refusal, Warming};

/// `{x}` may be another pattern's sink. An edit may change `{least}`, `{window}`, and whether `{A.w}`
/// is read or is a constant.
const CHAINABLE: [&str; 8] = [
    "A SEQ NOT B FROM {x} AS A, b AS B PARTITION BY k WHERE A.v >= {least} WITHIN {window} SELECT A.n, k, A.v, {A.w}",
    "A SEQ NOT B FROM b AS A, {x} AS B PARTITION BY v WHERE B.n >= {least} WITHIN {window} SELECT A.n, A.k, v, {A.w}",
    "A SEQ B FROM {x} AS A, b AS B PARTITION BY k WHERE A.v >= {least} WITHIN {window} SELECT A.n * 100 + B.n AS n, k, B.v, {A.w}",
    "A AND B FROM {x} AS A, b AS B WHERE A.v = B.v AND A.v >= {least} WITHIN {window} SELECT A.n * 100 + B.n AS n, A.k, B.v, {A.w}",
    "NOT B SEQ A FROM {x} AS B, b AS A PARTITION BY k WHERE B.v >= {least} WITHIN {window} SELECT A.n, k, A.v, {A.w}",
    "A+ FROM {x} AS A PARTITION BY v WHERE A.n >= {least} WITHIN TUMBLING 250ms SELECT SUM(A.n) AS n, MIN(A.k) AS k, v, {MAX(A.w)}",
    "A+ FROM {x} AS A WHERE A.v >= {least} WITHIN SLIDING 400ms EVERY 200ms SELECT SUM(A.n) AS n, MIN(A.k) AS k, COUNT(A) AS v, {MAX(A.w)}",
    "A[2] FROM {x} AS A, b AS R PARTITION BY k WHERE A.v >= {least} WITHIN {window} RESET ON R SELECT SUM(A.n) AS n, k, MAX(A.v) AS v, {MAX(A.w)}",
];
/// It needs no order, and so switches by offset and not at a time.
const AT_ONCE: &str = "A FROM {x} AS A WHERE A.v > 0 SELECT A.n, A.k, A.v";
/// These depend on the order of equal times, or on all earlier history. Their marks must carry over,
/// so their edits change no match, and the whole output must still be that of one replay.
const SUBJECTS: [&str; 3] = [
    "A FROM a AS A PARTITION BY k WHERE COUNT(A) OVER {window} > {least} SELECT A.n, k, A.v, {A.w}",
    "A[2+] FROM a AS A PARTITION BY k WITHIN 400ms CONSUMING ALL SELECT SUM(A.n) AS n, k, MAX(A.v) AS v, {MAX(A.w)}",
    "A SEQ B FROM a AS A, b AS B PARTITION BY k WITHIN 400ms SUPPRESS FOR 300ms SELECT B.n, k, B.v, {A.w}",
];

struct Pattern {
    name: String,
    template: String,
    /// The text and the wait of each version that was asked for.
    versions: Vec<(String, Micros)>,
}

impl Pattern {
    /// Makes another version, whose `tag` tells it from the others.
    fn revise(&mut self, random: &mut Rng) -> Change {
        let (window, reads) = (random.i64(2..=4) * 100, random.u8(..3) == 0);
        let mut body =
            self.template.replace("{least}", if random.u8(..3) == 0 { "1" } else { "0" });
        body = body.replace("{window}", &format!("{window}ms"));
        for column in ["A.w", "MAX(A.w)"] {
            let value = if reads { column } else { "0" };
            body = body.replace(&format!("{{{column}}}"), &format!("{value} AS w"));
        }
        let (name, tag) = (&self.name, self.versions.len());
        let wait = if body.contains("SEQ NOT") { window * MILLISECOND } else { 0 };
        self.versions.push((format!("PATTERN {name} := {body}, {tag} AS tag INTO {name}"), wait));
        self.put()
    }

    fn put(&self) -> Change {
        Change::Put { name: self.name.clone(), text: self.versions.last().unwrap().0.clone() }
    }
}

struct Edits {
    run: Run,
    random: Rng,
    patterns: Vec<Pattern>,
    /// The pattern that is edited. If none is, they are stopped, started, removed and added.
    subject: Option<usize>,
    /// Whether the last pattern comes late, and nothing else changes.
    only_adds: bool,
    answer: Option<Receiver<Result<u64, Refusal>>>,
    /// No switch is later.
    latest: Micros,
}

impl Edits {
    fn new(seed: u64) -> Self {
        let (mut run, mut random) = (Run::new(seed, Sabotage::None), Rng::with_seed(!seed).fork());
        (run.world.exactly_once, run.edits, run.upgrades) = (true, false, false);
        run.world.broker().rules.clear();
        let streams = run.workload.yaml.find("patterns:").unwrap();
        run.workload.yaml.truncate(streams);
        let count = random.usize(1..=3);
        let subject = (random.u8(..3) > 0).then(|| random.usize(..count));
        let patterns = (0..count).map(|number| {
            let template = match random.u8(..8) {
                0..3 if subject == Some(number) => SUBJECTS[random.usize(..SUBJECTS.len())],
                0 => AT_ONCE,
                _ => CHAINABLE[random.usize(..CHAINABLE.len())],
            };
            let chained = number > 0 && random.u8(..4) > 0;
            let input = if chained { format!("s{}", random.usize(..number)) } else { "a".into() };
            let template = template.replace("{x}", &input);
            let mut pattern =
                Pattern { name: format!("s{number}"), template, versions: Vec::new() };
            pattern.revise(&mut random);
            pattern
        });
        let patterns: Vec<_> = patterns.collect();
        let only_adds = subject.is_none() && random.bool();
        Self { run, random, patterns, subject, only_adds, answer: None, latest: Micros::MAX }
    }

    /// Whether no change is under way, so that the next one comes after all others.
    fn is_free(&mut self) -> bool {
        self.answer.take_if(|it| !matches!(it.try_recv(), Err(TryRecvError::Empty)));
        self.answer.is_none()
    }

    fn change(&mut self) {
        let Some(instance) = self.random.choice(self.run.alive()) else { return };
        let (last, any) = (self.patterns.len() - 1, self.random.usize(..self.patterns.len()));
        let name = |number: usize| format!("s{number}");
        let change = match (self.subject, self.random.u8(..5)) {
            (Some(subject), _) => self.patterns[subject].revise(&mut self.random),
            (None, choice) if choice == 0 || self.only_adds => self.patterns[last].put(),
            (None, 1) => Change::Delete(name(last)),
            (None, 2) => Change::Stop(name(any)),
            (None, _) => Change::Start(name(any)),
        };
        self.answer = Some(self.run.world.request(instance, change));
    }

    /// Makes the change, however many instances end meanwhile.
    fn insist(&mut self, change: impl Fn(&Self) -> Change) {
        while self.run.world.faults.is_empty() && self.run.world.now < START + PATIENCE {
            self.run.tick_calmly();
            let Some(&instance) = self.run.alive().last() else { continue };
            let answer = self.run.world.request(instance, change(self));
            loop {
                self.run.tick_calmly();
                match answer.try_recv() {
                    Ok(Ok(_)) => return,
                    Err(TryRecvError::Empty) if self.run.world.now < START + PATIENCE => {}
                    _ => break,
                }
            }
        }
    }

    fn is_quiet(&self) -> bool {
        self.run.world.now - self.run.world.broker().last_commit >= QUIET
    }

    /// Whether every task runs the newest version, in which no pattern is warming.
    fn is_warm(&self) -> bool {
        let services = self.run.alive().into_iter().map(|it| self.run.world.service(it));
        let (mut tasks, mut versions) = (0, BTreeSet::new());
        for service in services {
            let (Some(deployment), status) = (service.deployment(), service.status()) else {
                return false;
            };
            versions.insert(deployment.version);
            let warms = |it: &Pattern| Warming::of(&it.name, &deployment, &status).is_some();
            let current =
                status.tasks.iter().filter(|task| task.catalog_version == deployment.version);
            tasks += current.count() * usize::from(!self.patterns.iter().any(warms));
        }
        tasks == self.run.world.config.tasks as usize && versions.len() == 1 && self.is_quiet()
    }

    /// Returns the number of matches compared.
    fn play(&mut self) -> Result<usize, String> {
        self.run.world.now = START - 3 * SECOND;
        (0..self.random.usize(1..=2)).for_each(|_| self.run.start_instance());
        for number in 0..self.patterns.len() - usize::from(self.only_adds) {
            self.insist(|edits| edits.patterns[number].put());
        }
        self.run.world.run_for(START - self.run.world.now);
        let trickles = self.run.workload.arrival == Arrival::Trickle;
        let inputs = &mut self.run.workload.inputs;
        let held = inputs.split_off(if trickles { inputs.len() / 2 } else { inputs.len() });
        self.run.world.broker().stormy = true;
        while self.run.world.now < START + STORM {
            self.run.write_due_inputs();
            self.run.world.tick();
            self.run.write_due_inputs();
            self.run.cause_trouble();
            if self.random.u8(..5) == 0 && self.is_free() {
                self.change();
            }
        }
        self.run.calm_down();
        while !self.is_free() && self.run.world.now < START + PATIENCE {
            self.run.tick_calmly();
        }
        for number in 0..self.patterns.len() {
            self.insist(|edits| edits.patterns[number].put());
            self.insist(|_| Change::Start(format!("s{number}")));
        }
        let since = self.run.world.now;
        while trickles && self.latest == Micros::MAX && self.run.world.now < since + 4 * SECOND {
            self.run.tick_calmly();
            let greatest = self.run.workload.inputs.iter().map(|input| input.time).max();
            self.latest = greatest.filter(|_| self.is_warm()).map_or(Micros::MAX, |time| time + 1);
        }
        self.run.workload.inputs.extend(held);
        self.run.world.broker().stormy = trickles;
        self.run.write_due_inputs();
        self.run.world.run_for(6 * TICK);
        self.run.calm_down();
        self.conclude()
    }

    fn conclude(&mut self) -> Result<usize, String> {
        loop {
            (0..8).for_each(|_| self.run.tick_calmly());
            self.run.check_for_faults()?;
            let is_late = self.run.world.now > START + PATIENCE;
            if is_late || self.is_quiet() && self.run.world.now > START + SPAN + 2 * SECOND {
                match self.judge().and_then(|count| self.check_tidiness().map(|()| count)) {
                    Err(_) if !is_late => self.run.world.run_for(SECOND),
                    verdict => return verdict,
                }
            }
        }
    }

    fn committed(&self, sink: &str) -> Timed {
        let records = self.run.world.records(sink).into_iter();
        let text = |value: Option<Vec<u8>>| String::from_utf8(value.unwrap()).unwrap();
        let mut timed: Timed = records.map(|it| (it.timestamp, text(it.value.clone()))).collect();
        timed.sort();
        timed
    }

    fn judge(&self) -> Result<usize, String> {
        let (workload, mut streams, mut count) = (&self.run.workload, BTreeMap::new(), 0);
        for (topic, _) in workload.partitions {
            let own =
                workload.inputs.iter().filter(|it| it.topic == topic && it.time < workload.end());
            let mut timed: Timed = own.map(|input| (input.time, input.value.clone())).collect();
            timed.sort();
            streams.insert(topic.to_owned(), timed);
        }
        for (number, Pattern { name, versions, template }) in self.patterns.iter().enumerate() {
            let replayed = |(text, wait): &(String, Micros)| Replayed {
                matches: replay(text, &streams),
                wait: *wait,
            };
            let (mut versions, found) =
                (Vec::from_iter(versions.iter().map(replayed)), self.committed(name));
            let all = versions[0].matches.clone();
            let is_added = self.only_adds && number + 1 == self.patterns.len();
            if is_added {
                versions.insert(0, Replayed { matches: Vec::new(), wait: 0 });
            }
            let is_right = match self.subject.is_some() || self.only_adds {
                true if !is_added || template.contains("WITHIN") => {
                    is_divided(&found, &versions, self.latest)
                }
                _ => is_part(&found, &all, self.latest),
            };
            if !is_right {
                let all: Vec<_> = versions.iter().map(|it| &it.matches).collect();
                return Err(format!("{name} has\n{found:?}\nand its versions alone have\n{all:?}"));
            }
            count += found.len();
            // A reader of an edited pattern sees what that reported. One that starts again reads history.
            streams.insert(name.clone(), if self.subject.is_some() { found } else { all });
        }
        Ok(count)
    }

    /// Once the clocks have passed the switches, nothing of the handovers may be left.
    fn check_tidiness(&self) -> Result<(), String> {
        let world = &self.run.world;
        if self.latest == Micros::MAX && self.run.workload.arrival != Arrival::Live {
            return Ok(());
        }
        let deployments =
            self.run.alive().into_iter().filter_map(|it| world.service(it).deployment());
        let is_edit = |it: &HandoverPlan| it.rejoins_after.is_none();
        if deployments.into_iter().any(|it| it.lineup.handovers.values().any(is_edit)) {
            return Err("a handover never settled".into());
        }
        let records = world.records(CHANGELOG);
        let live =
            records.iter().map(|it| ((it.partition, it.key.clone().unwrap()), it.value.is_some()));
        match BTreeMap::from_iter(live).into_iter().find(|((_, key), live)| *live && key[0] == b'h')
        {
            Some(((task, key), _)) => Err(format!("task {task} still stores {key:?}")),
            None => Ok(()),
        }
    }
}

#[test]
fn every_seed_divides_the_matches_among_the_versions() {
    for_each_seed(150, |seed| {
        let mut edits = Edits::new(seed);
        edits.play().map_err(|why| {
            let versions = edits.patterns.iter().flat_map(|it| &it.versions);
            let texts: Vec<_> = versions.map(|(text, _)| text.as_str()).collect();
            format!(
                "{why}\nlatest switch: {}\n{}\n{}",
                edits.latest,
                texts.join("\n"),
                edits.run.describe()
            )
        })
    });
}

#[test]
fn a_disk_that_fails_at_a_switch_loses_no_waiting_event() {
    [9_346, 27_641, 28_282].into_iter().for_each(|seed| _ = Edits::new(seed).play().unwrap());
}

#[test]
fn two_edits_that_are_warm_at_the_same_time_both_settle() {
    [10_386, 15_969, 71_374].into_iter().for_each(|seed| _ = Edits::new(seed).play().unwrap());
}

#[test]
fn a_former_that_goes_on_for_one_more_event_is_caught() {
    let mut failures = (0..2_000).filter_map(|seed| {
        let mut edits = Edits::new(seed);
        OVERRUN.set(edits.run.workload.inputs.iter().map(|input| input.time).collect());
        edits.subject.and_then(|_| edits.play().err())
    });
    assert!(failures.any(|why| why.contains("its versions alone have")));
}
