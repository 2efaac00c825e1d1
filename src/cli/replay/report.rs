//! All that goes to standard error: the progress bar, warnings and the summary.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};

use super::lateness::Lateness;
use super::mismatches::Mismatches;
use crate::engine::{Mismatch, Output};
use crate::event::{Event, MILLISECOND, Micros, Rfc3339, Spelled, StreamId};
use crate::offline::{Leap, Observer};
use crate::plan::Plan;

/// How many warnings of a kind are printed. The rest are only counted.
const MOST_UNREADABLE_TOLD: u64 = 1_000;
const MOST_LATE_TOLD: u64 = 10;
const MOST_RESETS_TOLD: u64 = 100;

pub struct Report {
    plan: Arc<Plan>,
    /// It draws only on a terminal.
    bar: ProgressBar,
    said: HashSet<String>,
    mismatches: Mismatches,
    read: u64,
    matched: u64,
    late: u64,
    late_by_stream: BTreeMap<StreamId, Lateness>,
    unreadable: u64,
    /// For each stream read from files, its unreadable records and the fault of the first.
    pub unreadable_by_stream: BTreeMap<StreamId, (u64, String)>,
    left_out: u64,
    tombstones: u64,
    resets: u64,
    /// By pattern, how many matches, and the time of the last.
    withheld: BTreeMap<usize, (u64, Micros)>,
}

impl Report {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self {
            plan,
            bar: ProgressBar::new(0),
            said: HashSet::new(),
            mismatches: Mismatches::default(),
            read: 0,
            matched: 0,
            late: 0,
            late_by_stream: BTreeMap::new(),
            unreadable: 0,
            unreadable_by_stream: BTreeMap::new(),
            left_out: 0,
            tombstones: 0,
            resets: 0,
            withheld: BTreeMap::new(),
        }
    }

    fn style(&self, template: &str) {
        ProgressStyle::with_template(template).into_iter().for_each(|it| self.bar.set_style(it));
    }

    pub fn bar(&self) -> &ProgressBar {
        &self.bar
    }

    pub fn say(&self, text: impl Display) {
        // With standard error closed there is nobody to tell.
        self.bar.suspend(|| io::stderr().write_all(format!("{text}\n").as_bytes()).ok());
    }

    fn pattern(&self, index: usize) -> &str {
        &self.plan.patterns[index].definition.pattern.name
    }

    /// Names the events whose dates made them, or others, late.
    pub fn tell_wrong_dates(&self) {
        for warning in self.late_by_stream.values().flat_map(Lateness::wrong_dates) {
            self.say(format_args!("warning: {warning}"));
        }
    }

    /// `keyless` takes the index of a stream.
    pub fn summarize(&self, keyless: impl Fn(usize) -> u64) {
        self.bar.finish_and_clear();
        self.tell_wrong_dates();
        // A file's header has named a column that it lacks already.
        let is_said = |field: &str| {
            self.said.iter().any(|it| it.contains(&format!("`{field}` is always null")))
        };
        self.mismatches.lines(&self.plan, is_said).iter().for_each(|line| self.say(line));
        for (index, stream) in self.plan.streams.iter().enumerate() {
            let (id, name) = (StreamId(index as u32), &stream.definition.name);
            if let Some(advice) = self.late_by_stream.get(&id).and_then(Lateness::advice) {
                self.say(format_args!("warning: stream `{name}`: {advice}"));
            }
            if let count @ 1.. = keyless(index) {
                let count = events(count);
                self.say(format_args!(
                    "warning: stream `{name}`: {count} had no `PARTITION BY` key"
                ));
            }
        }
        for (pattern, (count, last)) in &self.withheld {
            let (pattern, last) = (self.pattern(*pattern), Rfc3339(*last));
            let were = if *count == 1 { "match was" } else { "matches were" };
            self.say(format_args!(
                "warning: pattern `{pattern}`: {count} {were} withheld, the last at {last}. Events \
                 that retention has deleted, or that `WARM UP` leaves unread, could make them false"
            ));
        }
        let Self { read, matched, late, unreadable, .. } = self;
        let rare = [
            ("withheld", self.withheld.values().map(|(count, _)| count).sum()),
            ("outside the times given", self.left_out),
            ("tombstones", self.tombstones),
            ("keys reset", self.resets),
        ];
        let rare: String = rare
            .iter()
            .filter(|it| it.1 > 0)
            .map(|(name, count)| format!(", {name} {count}"))
            .collect();
        self.say(format_args!(
            "read {read}, matched {matched}, late {late}, unreadable {unreadable}{rare}"
        ));
    }
}

impl Observer for Report {
    /// Makes the bar follow the reading of `bytes`.
    fn watch(&self, bytes: Box<dyn Read + Send>, size: Option<u64>) -> Box<dyn Read + Send> {
        match size.filter(|_| self.bar.length().is_some()) {
            Some(size) => {
                self.style("{wide_bar} {bytes}/{total_bytes}, {eta} left");
                self.bar.inc_length(size);
            }
            None => {
                self.style("{spinner} {bytes} read");
                self.bar.unset_length();
            }
        }
        Box::new(self.bar.wrap_read(bytes))
    }

    fn expect_offsets(&self, count: i64) {
        self.style("{wide_bar} {human_pos}/{human_len} records");
        self.bar.inc_length(count.max(0) as u64);
    }

    fn passed_offsets(&self, count: i64) {
        self.bar.inc(count.max(0) as u64);
    }

    /// Says each warning once.
    fn warn(&mut self, warning: String) {
        if !self.said.contains(&warning) {
            self.say(format_args!("warning: {warning}"));
            self.said.insert(warning);
        }
    }

    fn decoded(&mut self, inside: u64, outside: u64) {
        self.read += inside;
        self.left_out += outside;
    }

    fn tombstones(&mut self, count: u64) {
        self.tombstones += count;
    }

    fn unreadable(&mut self, stream: Option<StreamId>, place: &str, cause: &str) {
        if let Some(stream) = stream {
            let first = || (0, format!("{place}: {cause}"));
            self.unreadable_by_stream.entry(stream).or_insert_with(first).0 += 1;
        }
        self.unreadable += 1;
        if self.unreadable <= MOST_UNREADABLE_TOLD {
            self.say(format_args!("warning: {place}: {cause}"));
        } else if self.unreadable == MOST_UNREADABLE_TOLD + 1 {
            self.say("warning: further unreadable records are only counted");
        }
    }

    fn late(
        &mut self,
        event: &Event,
        behind: Micros,
        leap: Option<&Leap>,
        place: &dyn Fn() -> String,
    ) {
        let behind = (behind + MILLISECOND - 1) / MILLISECOND * MILLISECOND;
        self.late_by_stream.entry(event.stream).or_default().add(event.time, behind, leap, place);
        self.late += 1;
        if self.late <= MOST_LATE_TOLD {
            let (time, behind) = (Rfc3339(event.time), Spelled(behind));
            self.say(format_args!("warning: {}: the event at {time} is {behind} behind", place()));
        }
    }

    fn mismatched(&mut self, mismatches: Vec<Mismatch>) {
        self.mismatches.add(mismatches);
    }

    fn matched(&mut self, count: u64, warnings: Output) {
        self.matched += count;
        for (pattern, time) in warnings.withheld {
            let (count, last) = self.withheld.entry(pattern).or_insert((0, time));
            (*count, *last) = (*count + 1, time.max(*last));
        }
        // A pipe may never end, so the summary would come too late.
        if self.bar.length().is_none() {
            for mismatch in warnings.mismatches {
                let pattern = self.pattern(mismatch.pattern);
                self.warn(format!("pattern `{pattern}`: {}", mismatch.message));
            }
        }
        for reset in warnings.resets {
            self.resets += 1;
            if self.resets <= MOST_RESETS_TOLD {
                let (pattern, time) = (self.pattern(reset.pattern), Rfc3339(reset.time));
                self.say(format_args!(
                    "warning: pattern `{pattern}`: key {} passed the limit `{}` at {time}, and was reset",
                    reset.key, reset.limit
                ));
            }
        }
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn events(count: u64) -> String {
    crate::cli::files::counted(count as usize, "event")
}
