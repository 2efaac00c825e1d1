//! One rule a test, in calm weather.

mod changes;
mod files;
mod inputs;
mod isolation;
mod memory;
mod mismatches;
mod outputs;
mod placement;
mod tables;
mod time;
mod upgrades;

use super::world::{START, World};
use crate::catalog::Sources;
use crate::event::{DAY, MILLISECOND, Micros, SECOND};
use crate::runtime::{Change, Refusal};

const DEAD_LETTERS: &str = "app-dead-letters";
const LONG_AGO: Micros = START - DAY;
/// Long enough for partitions to go idle, and for all that this makes due to be committed.
const SETTLE: Micros = 4 * SECOND;

const UNPAID: &str = "PATTERN unpaid := O SEQ NOT P FROM orders AS O, payments AS P PARTITION BY id \
                      WITHIN 10s SELECT id INTO unpaid";
const PAID: &str = "PATTERN paid := O SEQ P FROM orders AS O, payments AS P PARTITION BY id \
                    WITHIN 10s SELECT id INTO paid";
const EACH: &str = "PATTERN each := O FROM orders AS O SELECT O.id INTO each";

/// A pattern file in which `orders` and `payments` have a lateness of a second, and `settings`.
fn file(settings: &str, patterns: &[&str]) -> String {
    let stream = format!("{{time: ts, lateness: 1s, {settings}}}");
    let patterns: String = patterns.iter().map(|text| format!("  - {text}\n")).collect();
    format!("streams:\n  orders: {stream}\n  payments: {stream}\npatterns:\n{patterns}")
}

/// Two partitions of `orders` and two of `payments`.
fn shop() -> World {
    let world = World::new(0);
    world.broker().create("orders", 2);
    world.broker().create("payments", 2);
    world
}

/// The shop, with one instance that is ready.
fn running(settings: &str, patterns: &[&str]) -> World {
    let mut world = shop();
    world.start(&file(settings, patterns));
    world.run_for(SECOND);
    assert!(world.service(0).ready(), "{:?}", world.faults);
    world
}

impl World {
    fn event(&self, topic: &str, partition: i32, time: Micros, id: &str) {
        self.produce(topic, partition, &format!(r#"{{"ts":{},"id":"{id}"}}"#, time / MILLISECOND));
    }

    /// The `id` of each committed record, sorted.
    fn ids(&self, topic: &str) -> Vec<String> {
        let id = |value: &String| {
            let record: serde_json::Value = serde_json::from_str(value).unwrap();
            record["id"].as_str().unwrap().to_owned()
        };
        self.values(topic).iter().map(id).collect()
    }

    /// The header of this name, for each record of the topic that has it.
    fn headers(&self, topic: &str, name: &str) -> Vec<String> {
        let records = self.records(topic);
        let named = records.iter().flat_map(|it| &it.headers).filter(|it| it.0 == name.as_bytes());
        named.map(|(_, value)| String::from_utf8(value.clone().unwrap()).unwrap()).collect()
    }

    fn reasons(&self) -> Vec<String> {
        self.headers(DEAD_LETTERS, "sequela.error.reason")
    }

    fn edit(&mut self, instance: usize, yaml: &str) {
        self.service(instance).offer_files(Ok(Sources::of_file("patterns.yaml", yaml)), self.now);
        self.run_for(SECOND);
    }

    fn submit(&mut self, instance: usize, change: Change) -> Result<u64, Refusal> {
        let answer = self.request(instance, change);
        self.run_for(SECOND);
        answer.try_recv().unwrap()
    }

    fn stop(&mut self, instance: usize) {
        self.service(instance).stop();
        self.run_for(SECOND);
        assert!(self.instances[instance].is_none());
    }

    /// The names of the patterns that the instance runs, sorted.
    fn patterns(&self, instance: usize) -> Vec<String> {
        let plan = self.service(instance).deployment().unwrap().plan.clone();
        let mut names: Vec<_> = plan.patterns.iter().map(|it| it.name().to_string()).collect();
        names.sort();
        names
    }
}
