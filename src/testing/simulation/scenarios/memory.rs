//! What happens when memory, and then the disk, is used up.

use super::*;
use crate::engine::MemoryDisk;
use crate::runtime::versions::catalog_record::Cause;

const MIB: u64 = 1 << 20;
const HOG: &str = "PATTERN hog := A SEQ B FROM orders AS A, orders AS B PARTITION BY id WITHIN 1d SELECT id INTO hog";

/// The shop with a budget, and `disk` bytes of disk.
fn limited(memory: u64, disk: u64) -> World {
    let mut world = shop();
    world.config.memory = memory;
    world.config.disk = (disk > 0).then(|| MemoryDisk::default().space(disk));
    world
}

impl World {
    /// One order of each id, a millisecond apart.
    fn orders(&self, ids: std::ops::Range<i64>) {
        ids.for_each(|id| {
            self.event("orders", id as i32 % 2, LONG_AGO + id * MILLISECOND, &id.to_string())
        });
    }

    fn stopped_for_memory(&self, instance: usize) -> Vec<String> {
        let stopped = self.service(instance).deployment().unwrap().stopped.clone();
        stopped
            .iter()
            .filter(|(_, it)| it.cause == Cause::Memory)
            .map(|it| it.0.to_string())
            .collect()
    }

    /// Runs, and returns the most memory that the instance's state took.
    fn peak_for(&mut self, instance: usize, length: Micros) -> u64 {
        let ticks = (0..length / (50 * MILLISECOND)).map(|_| {
            self.tick();
            self.service(instance).budget().memory_used()
        });
        ticks.max().unwrap_or(0)
    }
}

#[test]
fn state_goes_to_the_disk_and_a_pattern_stops_only_when_that_is_full_too() {
    let mut world = limited(MIB / 16, MIB / 2);
    world.start(&file("", &[HOG, EACH]));
    world.orders(0..2_000);
    assert!(world.peak_for(0, SETTLE) <= MIB / 16);
    world.event("orders", 0, LONG_AGO + 9 * SECOND, "7");
    world.run_for(SETTLE);
    assert_eq!((world.ids("hog"), world.stopped_for_memory(0)), (vec!["7".into()], vec![]));

    world.orders(100_000..104_000);
    world.run_for(10 * SETTLE);
    assert_eq!(world.stopped_for_memory(0), ["hog"]);
    assert_eq!((world.ids("each").len(), world.service(0).budget().disk_used()), (6_001, 0));
}

#[test]
fn the_pattern_whose_events_wait_is_stopped_and_not_its_neighbours() {
    let mut world = limited(MIB / 4, 0);
    let small = PAID.replace("WITHIN", "WHERE O.id = '0' WITHIN");
    let patterns = [HOG, &small, &small.replace("paid", "other").replace("orders", "payments")];
    world.start(&file("", &patterns).replacen(
        "lateness: 1s",
        "lateness: 1h, idle_after: never",
        1,
    ));
    world.orders(0..4_000);
    world.run_for(10 * SETTLE);
    assert_eq!(world.stopped_for_memory(0), ["hog"]);
}

#[test]
fn timers_count_and_spill() {
    let absence =
        |n| UNPAID.replace("unpaid :=", &format!("u{n} :=")).replace("10s", &format!("{}m", 9 + n));
    let patterns: Vec<_> = (0..40).map(absence).collect();
    let patterns: Vec<_> = patterns.iter().map(String::as_str).collect();
    let mut peaks = Vec::new();
    for memory in [64 * MIB, MIB / 8] {
        let mut world = limited(memory, 64 * MIB);
        world.start(&file("", &patterns));
        world.orders(0..500);
        peaks.push(world.peak_for(0, SETTLE));
        ["orders", "payments"].iter().for_each(|it| world.event(it, 0, LONG_AGO + DAY / 2, "end"));
        world.run_for(SETTLE);
        let mut expected: Vec<_> = (0..500 * 40).map(|n| (n / 40).to_string()).collect();
        expected.sort();
        assert_eq!(world.ids("unpaid"), expected);
    }
    assert!(peaks[0] > 500 * 40 * 16 && peaks[1] <= MIB / 8, "{peaks:?}");
}

#[test]
fn taking_tasks_over_stops_no_pattern() {
    for disk in [0, 64 * MIB] {
        let mut world = limited(u64::MAX / 4, disk);
        world.config.tasks = 4;
        let patterns = file("", &[HOG]);
        world.start(&patterns);
        world.orders(0..1_000);
        world.run_for(SETTLE);
        let whole = world.service(0).budget().memory_used();
        world.stop(0);

        world.config.memory = whole / 2 * 100 / 79;
        (0..2).for_each(|_| _ = world.start(&patterns));
        world.run_for(SETTLE);
        world.stop(2);
        assert!(world.peak_for(1, 20 * SETTLE) <= world.config.memory);
        let waiting = world
            .service(1)
            .status()
            .tasks
            .iter()
            .filter(|it| it.restoring.is_some_and(|it| it.lacks_memory.is_some()))
            .count();
        assert_eq!(waiting, if disk == 0 { 2 } else { 0 });
        world.start(&patterns);
        (0..1_000).for_each(|id| world.event("orders", 0, LONG_AGO + DAY / 2, &id.to_string()));
        world.run_for(2 * SETTLE);
        assert!(world.stopped_for_memory(1).is_empty() || disk == 0);
        assert_eq!(world.ids("hog").len(), 1_000);
    }
}

#[test]
fn memory_stays_bounded_while_a_change_waits_for_a_table() {
    const HIT: &str = "PATTERN hit := P FROM payments AS P WHERE LOOKUP(watched, P.id) IS NULL SELECT P.id INTO hit";
    // The orders are 117 MiB. With no disk, work pauses a batch after 64 MiB past the budget.
    for (disk, most) in [(0, 96 * MIB), (1024 * MIB, 32 * MIB)] {
        let mut world = limited(8 * MIB, disk);
        world.start(&file("", &[HOG]));
        world.run_for(SETTLE);
        let tables = "tables:\n  watched: {topic: watched}\n";
        world.edit(0, &format!("{tables}{}", file("", &[HOG, HIT])));
        for id in 0..3_000 {
            let long = format!("{id}{}", "x".repeat(40 << 10));
            world.event("orders", id as i32 % 2, LONG_AGO + id * SECOND, &long);
        }
        let peak = world.peak_for(0, 10 * SETTLE);
        assert!((4 * MIB..=most).contains(&peak), "{peak} bytes with a disk of {disk}");
        assert_eq!(world.service(0).status().missing_topics, ["watched"]);

        world.broker().create("watched", 1);
        world.run_for(10 * SETTLE);
        assert_eq!(world.stopped_for_memory(0), if disk == 0 { vec!["hog"] } else { vec![] });
        world.event("payments", 0, world.now, "a");
        world.run_for(SETTLE);
        assert_eq!(world.ids("hit"), ["a"]);
    }
}
