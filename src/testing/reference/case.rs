//! A case: patterns, their input, and the records that must come out.

use std::cell::Cell;
use std::fmt::{self, Write};

use fastrand::Rng;

use super::datum::{Datum, Event};
use super::functions::{CHANGES, HOUR, TABLES, TEXTS};
use super::model::{LIMITS, Pattern};
use super::print::duration;
use super::random_conditions::{chance, letter, mixed, number, pick};
use super::random_lists::list;
use super::random_patterns::{Patterns, Size};
use super::report::reports;

/// The streams that patterns write sort before, between and after these.
pub const SOURCES: [char; 3] = ['b', 'd', 'f'];

/// How many candidates the naive matcher tries before a case counts as too large.
const FUEL: u32 = 12_000;

#[derive(Clone, Debug)]
pub struct PatternSet {
    /// Writers stand before their readers.
    pub patterns: Vec<Pattern>,
    pub sources: Vec<char>,
    /// In ticks, for each source.
    pub lateness: Vec<i64>,
    pub tick: i64,
    pub size: Size,
}

#[derive(Clone, Debug)]
pub struct Arrival {
    pub stream: char,
    pub time: i64,
    pub record: Datum,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub arrivals: Vec<Arrival>,
    pub until: Option<i64>,
}

/// One output record.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub struct Outcome {
    pub pattern: String,
    pub time: i64,
    pub key: Datum,
    pub record: Datum,
    pub headers: Datum,
}

impl Outcome {
    pub fn new(pattern: &str, time: i64, key: Datum, record: Datum, headers: Datum) -> Self {
        let (key, record) = (key.canonical(), record.canonical());
        Self { pattern: pattern.to_owned(), time, key, record, headers }
    }

    pub fn sorted(mut outcomes: Vec<Self>) -> Vec<Self> {
        outcomes.sort_by(|a, b| a.partial_cmp(b).expect("no value is NaN"));
        outcomes
    }
}

impl PatternSet {
    /// A set, and the patterns that were drawn on the way and must be refused.
    pub fn random(rng: &mut Rng) -> (Self, Vec<(Pattern, &'static str)>) {
        let sources = SOURCES[..pick(rng, &[1, 1, 2, 2, 2, 3])].to_vec();
        let lateness = sources.iter().map(|_| pick(rng, &[0, 0, 1, 3, 100])).collect();
        let tick = pick(rng, &[1, 1_000, 1_000_000, HOUR]);
        let (size, count) = match rng.u32(..100) {
            0..4 => (Size::Long, 1),
            4..6 => (Size::Crowd, rng.usize(8..16)),
            _ => (Size::Usual, pick(rng, &[1, 1, 1, 1, 1, 2, 2, 2, 3, 4])),
        };
        let streams = sources.clone();
        let mut draw = Patterns { rng, streams, tick, size, refused: Vec::new() };

        let mut names: Vec<_> = (0..count).map(|number| format!("p{number}")).collect();
        draw.rng.shuffle(&mut names);
        let mut unused_streams = vec!['a', 'c', 'e', 'g'];
        draw.rng.shuffle(&mut unused_streams);
        let mut patterns: Vec<Pattern> = Vec::new();
        // The stream being written, which is offered to readers once it has all its writers.
        let mut open = None;
        for (at, name) in names.into_iter().enumerate() {
            let feeds = at + 1 < count && size == Size::Usual && chance(draw.rng, 45);
            if !feeds || draw.rng.bool() {
                draw.streams.extend(open.take().into_iter().flat_map(|stream| [stream; 3]));
            }
            let like = patterns.last().filter(|_| chance(draw.rng, 50));
            let pattern = draw.allowed(like, feeds);
            if feeds && open.is_none() {
                open = unused_streams.pop();
            }
            patterns.push(Pattern { name, sink: open.unwrap_or('z'), ..pattern });
        }
        let refused = draw.refused;
        (Self { patterns, sources, lateness, tick, size }, refused)
    }

    pub fn yaml(&self) -> String {
        let mut yaml = "streams:\n".to_owned();
        for (stream, ticks) in self.sources.iter().zip(&self.lateness) {
            writeln!(yaml, "  {stream}: {{lateness: {}}}", duration(ticks * self.tick)).unwrap();
        }
        let patterns: String =
            self.patterns.iter().map(|it| format!("  - |\n    {it}\n")).collect();
        if patterns.contains("LOOKUP") {
            let rows = LIMITS.map(|(key, cap)| format!("{{k: {key}, cap: {cap}}}")).join(", ");
            writeln!(yaml, "tables:\n  limits: {{key: k, rows: [{rows}]}}").unwrap();
            for (name, keys) in TABLES.iter().filter(|it| patterns.contains(it.0)) {
                let rows: Vec<_> = (0..)
                    .zip(keys)
                    .map(|(row, key)| format!("{{k: '{key}', row: {row}}}"))
                    .collect();
                writeln!(yaml, "  {name}: {{key: k, match: {name}, rows: [{}]}}", rows.join(", "))
                    .unwrap();
            }
        }
        yaml + "patterns:\n" + &patterns
    }

    /// The sorted records that `input` must give, or None if finding them takes too long.
    pub fn expected(&self, input: &Input) -> Option<Vec<Outcome>> {
        let fuel = Cell::new(FUEL);
        let mut events = self.events(input);
        let mut outcomes = Vec::new();
        for pattern in &self.patterns {
            events.sort_by(|a, b| a.position.cmp(&b.position));
            let by_name = self.patterns.iter().filter(|other| other.name < pattern.name).count();
            for (rank, report) in reports(pattern, &events, &fuel).into_iter().enumerate() {
                let (time, stream) = (report.rank.time, pattern.sink);
                if input.until.is_some_and(|until| time >= until) {
                    continue;
                }
                if stream != 'z' && !report.late {
                    let head = [time, stream as i64];
                    let position =
                        [&head, &report.last[..], &[by_name as i64, rank as i64]].concat();
                    let record = report.record.clone();
                    events.push(Event { stream, time, position, late: false, record });
                }
                outcomes.push(Outcome::new(
                    &pattern.name,
                    time,
                    report.key,
                    report.record,
                    report.headers,
                ));
            }
        }
        (fuel.get() > 0).then(|| Outcome::sorted(outcomes))
    }

    pub fn events(&self, input: &Input) -> Vec<Event> {
        let event = |(offset, arrival): (usize, &Arrival)| {
            let Arrival { stream, time, record } = arrival.clone();
            let source = self.sources.iter().position(|it| *it == stream).expect("a source");
            let earlier = input.arrivals[..offset].iter().filter(|it| it.stream == stream);
            let watermark = earlier.map(|it| it.time - self.lateness[source] * self.tick).max();
            let position = vec![time, stream as i64, offset as i64];
            Event { stream, time, position, late: Some(time) < watermark, record }
        };
        input.arrivals.iter().enumerate().map(event).collect()
    }
}

impl Input {
    pub fn random(rng: &mut Rng, set: &PatternSet) -> Self {
        let long = set.size == Size::Long;
        let count = if long { rng.i64(50..160) } else { rng.i64(4..15) };
        let one_key = long || chance(rng, 40);
        let disorder = pick(rng, &[0, 0, 15, 40]);
        let gaps: &[i64] =
            pick(rng, &[&[0, 0, 1][..], &[0, 1, 1], &[0, 1, 1, 2], &[0, 0, 1, 1, 5]]);
        // Some inputs cross the epoch, where rounding towards zero would misplace a window.
        let start = match set.tick {
            // These cross a midnight at which a day of 23 or 25 hours begins or ends.
            HOUR => (pick(rng, &CHANGES) + rng.i64(0..2)) * 24 - rng.i64(2..8),
            _ => pick(rng, &[-5, 0, 3, 1_700_000_000]),
        };
        let mut now = start;
        let mut arrivals = Vec::new();
        for n in 0..count {
            now += pick(rng, gaps);
            let time = now - if chance(rng, disorder) { rng.i64(1..5) } else { 0 };
            let mut fields = vec![("n", Datum::Int(n)), ("t", letter(rng)), ("y", mixed(rng))];
            fields.extend(
                ["k", "j"].map(|it| (it, if one_key { Datum::Int(1) } else { mixed(rng) })),
            );
            fields.push(("l", list(rng)));
            fields.extend(chance(rng, 90).then(|| ("s", Datum::text(pick(rng, &TEXTS)))));
            match rng.u32(..25) {
                0 => {}
                1 => fields.push(("x", Datum::Null)),
                _ => fields.push(("x", number(rng))),
            }
            let stream = pick(rng, &set.sources);
            arrivals.push(Arrival { stream, time: time * set.tick, record: Datum::object(fields) });
        }
        // Streams aren't read in step: one may be wholly ahead of another.
        if chance(rng, 15) {
            let ahead = pick(rng, &set.sources);
            arrivals.sort_by_key(|arrival| arrival.stream != ahead);
        }
        let until = chance(rng, 20).then(|| rng.i64((start + now) / 2..now + 8) * set.tick);
        arrivals.retain(|arrival| until.is_none_or(|until| arrival.time < until));
        Self { arrivals, until }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Arrival { stream, time, record } in &self.arrivals {
            writeln!(f, "  {stream} @{time} {record}")?;
        }
        self.until.map_or(Ok(()), |until| writeln!(f, "  until @{until}"))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} @{} key {} {}: {}",
            self.pattern, self.time, self.key, self.headers, self.record
        )
    }
}
