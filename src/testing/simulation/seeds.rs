//! A seed picks a workload and its faults. Whatever it picks, the committed output must be what one
//! engine gives.
//!
//! `SEQUELA_SEEDS` is how many seeds to run, and `SEQUELA_FIRST_SEED` where to begin.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::broker::{Rules, Sabotage};
use super::client::CHANGELOG;
use super::group::SESSION;
use super::workload::{Arrival, Input, Keying, SPAN, Workload, guest};
use super::world::{START, TICK, World};
use crate::engine::MemoryDisk;
use crate::event::{MILLISECOND, MINUTE, Micros, SECOND, StoredFormat};
use crate::runtime::task::checkpoint::HEAD;
use crate::runtime::{Change, Outgoing, Service};

pub const STORM: Micros = SPAN + 300 * MILLISECOND;
/// With no commit for this long and every match out, nothing more is coming.
pub const QUIET: Micros = 400 * MILLISECOND;
pub const PATIENCE: Micros = 30 * SECOND;

pub struct Run {
    random: Rng,
    pub world: World,
    pub workload: Workload,
    pub edits: bool,
    /// Whether the first instances are of an older release than those that start later.
    pub upgrades: bool,
    /// Whether the topics gain partitions in the storm.
    grows: bool,
    written: usize,
    /// Where state goes if the seed leaves it little memory.
    disk: MemoryDisk,
}

impl Run {
    pub fn new(seed: u64, sabotage: Sabotage) -> Self {
        let (mut random, mut world) = (Rng::with_seed(seed), World::new(!seed));
        let workload = Workload::new(&mut random);
        world.config.tasks = random.u32(1..=4);
        world.config.workers = random.usize(1..=2);
        world.exactly_once = sabotage != Sabotage::None || random.u8(..8) > 0;
        world.broker().sabotage = sabotage;
        workload.partitions.iter().for_each(|(topic, count)| world.broker().create(topic, *count));
        // The choices below don't move those that a seed makes otherwise.
        let mut more = Rng::with_seed(seed).fork();
        if more.u8(..3) == 0 {
            // Batches of one event, turns of one step, and groups that fall behind.
            (world.config.batch_bytes, world.steps_a_tick) =
                (more.usize(1..400), Some(more.usize(2..40)));
        }
        if more.u8(..6) == 0 {
            // A sink with a range of timestamps that nothing tells of beforehand.
            let rules = Rules { max_age: Some(MINUTE), hidden: more.bool(), ..Rules::default() };
            world.broker().rules.insert("s0".into(), rules);
        }
        let upgrades = sabotage == Sabotage::EarlyGate || more.u8(..4) == 0;
        let disk = MemoryDisk::default();
        if more.u8(..3) == 0 {
            (world.config.memory, world.config.disk) =
                (more.u64(..3_000), Some(disk.space(1 << 30)));
        }
        let edits = random.u8(..3) == 0;
        // Otherwise a new partition's events may rightly be late, or state rightly be given up.
        let may_grow =
            !edits && workload.arrival == Arrival::Trickle && workload.keying != Keying::Declared;
        let grows = may_grow && more.bool();
        Self { edits, upgrades, grows, random, world, workload, written: 0, disk }
    }

    pub fn write_due_inputs(&mut self) {
        let all = self.workload.arrival == Arrival::Backfill;
        for input in self.workload.inputs[self.written..]
            .iter()
            .take_while(|it| all || it.written_at <= self.world.now)
        {
            let broker = &mut *self.world.broker();
            let (partition, value) = (Some(input.partition), Some(input.value.as_bytes()));
            let record = Outgoing { topic: input.topic, partition, value, ..Outgoing::default() };
            if self.random.u8(..8) == 0 {
                let aborted = broker.begin();
                broker.append(record, [], Some(aborted));
                broker.end(aborted, false);
            }
            broker.append(record, [], None);
            self.written += 1;
        }
    }

    pub fn start_instance(&mut self) {
        self.world.start_with(&self.workload.yaml, START);
    }

    pub fn alive(&self) -> Vec<usize> {
        (0..self.world.instances.len()).filter(|it| self.world.instances[*it].is_some()).collect()
    }

    /// Replaces the older instances, after which the application must move to the newest format.
    fn finish_upgrade(&mut self) -> Result<(), String> {
        let is_older = |service: &&Service| service.config().newest_format < StoredFormat::NEWEST;
        self.alive()
            .into_iter()
            .map(|it| self.world.service(it))
            .filter(is_older)
            .for_each(Service::stop);
        self.start_instance();
        let (newest, since) = (self.world.instances.len() - 1, self.world.now);
        while self.world.faults.is_empty() && self.world.format(newest) < StoredFormat::NEWEST {
            if self.world.now > since + PATIENCE {
                return Err("the format gate never opened".into());
            }
            self.world.tick();
        }
        self.world.run_for(QUIET);
        Ok(())
    }

    /// A disk that has failed counts as full, and patterns would be stopped for that.
    fn trust_the_disk(&self) {
        self.alive().into_iter().for_each(|it| self.world.service(it).budget().trust_disk());
    }

    pub fn cause_trouble(&mut self) {
        if self.world.now / TICK % 4 == 0 {
            self.trust_the_disk();
        }
        let alive = self.alive();
        // An upgrade is of an application that exists.
        if self.upgrades && self.world.records("app-catalog").is_empty() {
            return;
        }
        let Some(victim) = self.random.choice(&alive).copied() else {
            return self.start_instance();
        };
        let (random, world) = (&mut self.random, &mut self.world);
        match random.u8(..48) {
            0 => world.kill(victim),
            1 => world.service(victim).stop(),
            2 | 3 if alive.len() < 3 => self.start_instance(),
            // Without transactions nothing fences a frozen process that is already writing.
            4 | 5 if world.exactly_once => {
                world.freeze(victim, random.i64(TICK..3 * SESSION), random.i64(0..SESSION));
            }
            6 => {
                let broker = &mut *world.broker();
                broker.group.reshuffle(&mut broker.random);
            }
            7..=9 => {
                let broker = &mut *world.broker();
                let partitions: Vec<_> = broker.topics.values_mut().flatten().collect();
                random.choice(partitions).unwrap().slow_until = world.now + random.i64(0..SECOND);
            }
            10..=13 => {
                world.broker().compact(CHANGELOG, random.u32(..world.config.tasks) as i32, &[HEAD])
            }
            14..=19 if self.edits => {
                let (name, text) = guest(random.usize(..));
                let change = match random.u8(..6) {
                    0 => Change::Delete(name),
                    1 => Change::Stop(name),
                    2 => Change::Start(name),
                    _ => Change::Put { name, text },
                };
                world.request(victim, change);
            }
            20 if world.exactly_once => {
                let broker = &mut *world.broker();
                broker.group.lose_all(&mut broker.random);
            }
            21 if world.exactly_once => world.broker().quota = Some((random.i64(100..20_000), 0)),
            22..=24 => world.broker().quota = None,
            25 => self.disk.fail_after((world.now / TICK % 20) as u64),
            _ => {}
        }
    }

    fn storm_until(&mut self, end: Micros) {
        self.world.broker().stormy = true;
        while self.world.now < end {
            self.world.tick();
            self.write_due_inputs();
            self.cause_trouble();
        }
    }

    pub fn tick_calmly(&mut self) {
        if self.alive().is_empty() {
            self.start_instance();
        }
        self.world.tick();
    }

    /// Whether all tasks run, and have opened every partition of the topics that they read.
    fn reads_every_partition(&self) -> bool {
        let statuses = self.alive().into_iter().map(|it| self.world.service(it).status());
        let tasks = Vec::from_iter(statuses.flat_map(|status| status.tasks.clone()));
        let mut opened = BTreeMap::new();
        for partition in tasks.iter().flat_map(|task| &task.partitions) {
            *opened.entry(partition.topic.as_str()).or_insert(0) += 1;
        }
        tasks.iter().filter(|task| task.restoring.is_none()).count() as u32
            == self.world.config.tasks
            && !opened.is_empty()
            && opened.into_iter().all(|topic| self.workload.partitions.contains(&topic))
    }

    /// Adds the partitions in mid-storm. Once they are open, `rest` is written in a second storm.
    fn grow_topics(&mut self, rest: Vec<Input>) -> Result<(), String> {
        let grown = START + self.random.i64(0..STORM / 2);
        self.storm_until(grown);
        let partitions = self.workload.partitions;
        partitions.iter().for_each(|(topic, count)| self.world.broker().create(topic, *count));
        self.storm_until(START + STORM);
        self.calm_down();
        let mut open_since = self.world.now;
        while self.world.faults.is_empty() && self.world.now < open_since + QUIET {
            if self.world.now > START + PATIENCE / 2 {
                return Err("the new partitions were never opened".into());
            }
            self.tick_calmly();
            if !self.reads_every_partition() {
                open_since = self.world.now;
            }
        }
        let delay = self.world.now - rest[0].written_at;
        for mut input in rest {
            input.written_at += delay;
            self.workload.inputs.push(input);
        }
        self.storm_until(START + STORM + delay);
        Ok(())
    }

    pub fn calm_down(&self) {
        self.disk.fail_after(u64::from(u32::MAX));
        self.trust_the_disk();
        let mut broker = self.world.broker();
        (broker.stormy, broker.quota) = (false, None);
    }

    pub fn check_for_faults(&self) -> Result<(), String> {
        if let Some(fault) = self.world.faults.first() {
            return Err(format!("an instance failed: {fault}"));
        } else if let Some(letter) = self.world.records("app-dead-letters").first() {
            let headers = letter.headers.iter().flat_map(|(_, value)| value);
            return Err(format!(
                "a dead letter: {:?}",
                headers.map(|it| String::from_utf8_lossy(it)).collect::<Vec<_>>()
            ));
        }
        Ok(())
    }

    pub fn describe(&self) -> String {
        let Self { workload: Workload { arrival, keying, yaml, inputs, .. }, world, .. } = self;
        let (tasks, exactly_once) = (world.config.tasks, world.exactly_once);
        let inputs = inputs.iter().map(|it| format!("{}[{}] {}", it.topic, it.partition, it.value));
        let inputs = inputs.collect::<Vec<_>>().join("\n");
        let how = format!("{arrival:?}, {keying:?}, {tasks} tasks, exactly once: {exactly_once}");
        let mut text = format!("{how}\n{yaml}{inputs}");
        for service in self.alive().into_iter().map(|it| world.service(it)) {
            text += &format!("\n{}", serde_json::json!(*service.status()));
        }
        text
    }

    fn values(&self, sink: &str) -> Vec<String> {
        let mut records = self.world.records(sink);
        if !self.world.exactly_once {
            // A repeated match has the same id.
            records.sort_by(|a, b| a.headers.cmp(&b.headers));
            records.dedup_by(|a, b| (&a.headers, &a.value) == (&b.headers, &b.value));
        }
        let values = records.iter().map(|record| record.value.clone().unwrap_or_default());
        let mut values: Vec<_> = values.map(|value| String::from_utf8(value).unwrap()).collect();
        values.sort();
        values
    }

    /// Returns the number of matches compared.
    fn play(&mut self) -> Result<usize, String> {
        let expected = self.workload.expected(self.edits);
        let (guests, hosts): (Vec<_>, Vec<_>) =
            expected.iter().partition(|it| it.0.starts_with("guest"));
        let rest = self.grows.then(|| self.workload.grow(&mut self.random));
        self.write_due_inputs();
        if self.upgrades {
            self.world.config.newest_format = StoredFormat::V1;
        }
        (0..self.random.usize(1..=2)).for_each(|_| self.start_instance());
        self.world.config.newest_format = StoredFormat::NEWEST;
        match rest {
            Some(rest) => self.grow_topics(rest)?,
            None => self.storm_until(START + STORM),
        }
        self.calm_down();
        while self.world.faults.is_empty() && self.world.now < START + PATIENCE {
            self.tick_calmly();
            let quiet = self.world.now - self.world.broker().last_commit >= QUIET;
            if quiet && hosts.iter().all(|(sink, all)| self.values(sink).len() >= all.len()) {
                break;
            }
        }
        if self.upgrades {
            self.finish_upgrade()?;
        }

        self.check_for_faults()?;
        for (sink, all) in &hosts {
            let found = self.values(sink);
            if found != *all {
                return Err(format!("{sink} has\n{found:?}\nand should have\n{all:?}"));
            }
        }
        for (sink, all) in guests {
            let (found, mut unused) = (self.values(sink), all.iter());
            if !found.iter().all(|value| unused.any(|it| it == value)) {
                return Err(format!("{sink} has\n{found:?}\nand may have only\n{all:?}"));
            }
        }
        Ok(hosts.iter().map(|(_, all)| all.len()).sum())
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("not a number"))
}

/// `play` returns the number of matches that it compared.
pub fn for_each_seed(usual_count: u64, play: impl Fn(u64) -> Result<usize, String>) {
    let (first, count) = (setting("SEQUELA_FIRST_SEED", 0), setting("SEQUELA_SEEDS", usual_count));
    let mut matches = 0;
    for seed in first..first + count {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| play(seed)));
        matches += outcome
            .unwrap_or_else(|_| Err("a panic".into()))
            .unwrap_or_else(|why| panic!("SEQUELA_FIRST_SEED={seed} SEQUELA_SEEDS=1: {why}"));
    }
    println!("{count} seeds from {first} passed, with {matches} matches compared");
    assert!(count < 20 || matches as u64 > count, "the workloads hardly match");
}

#[test]
fn every_seed_commits_exactly_the_matches_of_one_engine() {
    for_each_seed(400, |seed| {
        let mut run = Run::new(seed, Sabotage::None);
        run.play().map_err(|why| format!("{why}\n{}", run.describe()))
    });
}

/// At least once, a sender that crashes around an edit is restored to before what it has sent.
#[test]
fn a_sender_that_falls_back_causes_no_false_match() {
    for seed in [19_351, 25_746, 61_504] {
        Run::new(seed, Sabotage::None).play().unwrap();
    }
}

/// With batches of a few bytes, reports come faster than a task would read them one to a batch.
#[test]
fn reports_do_not_pile_up_in_the_shuffle() {
    Run::new(2_155, Sabotage::None).play().unwrap();
}

#[test]
fn a_finder_that_falls_back_leaves_no_partition_unread() {
    Run::new(3_853, Sabotage::None).play().unwrap();
}

fn is_caught(sabotage: Sabotage) -> bool {
    (0..2_000).any(|seed| Run::new(seed, sabotage).play().is_err())
}

#[test]
fn taking_out_the_fence_is_caught() {
    assert!(is_caught(Sabotage::NoFence));
}

#[test]
fn restoring_short_of_the_true_end_is_caught() {
    assert!(is_caught(Sabotage::NoTrueEnd));
}

#[test]
fn a_format_gate_that_opens_too_early_is_caught() {
    let mut failures =
        (0..2_000).filter_map(|seed| Run::new(seed, Sabotage::EarlyGate).play().err());
    let failure = failures.next().expect("every seed passed");
    assert!(failure.contains("needs sequela 0.2.0"), "{failure}");
}

#[test]
fn going_on_with_a_task_that_another_has_run_is_caught() {
    assert!(is_caught(Sabotage::AlwaysUntouched));
}
