//! Backtests two sets of patterns on the same records, and pairs their matches by id.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::observer::Observer;
use super::shard::{STEPS_A_SLICE, Setup};
use super::source::{Failure, Source};
use super::stretch::Broker;
use crate::engine::Match;
use crate::event::Text;
use crate::runtime::{LogError, Seek};

/// The matches of both runs are held in memory.
const MOST_MATCHES: usize = 5_000_000;

/// What one run gave one pattern.
#[derive(Default)]
pub struct Harvest {
    pub matches: Vec<Match>,
    pub withheld: u64,
}

/// Each list is in the order of time.
#[derive(Debug, Default, PartialEq)]
pub struct Difference {
    pub gained: Vec<Match>,
    pub lost: Vec<Match>,
    /// Matches of the same events with another record, key, headers or time: as they were, and are.
    pub altered: Vec<(Match, Match)>,
    pub same: usize,
}

/// Runs the patterns to the end of `source`. Returns the harvests of those that are `wanted`.
pub fn harvest(
    setup: &Setup,
    source: &mut dyn Source,
    wanted: impl Fn(&str) -> bool,
    observer: &mut dyn Observer,
) -> Result<BTreeMap<Text, Harvest>, Failure> {
    let names = setup.plan.patterns.iter().map(|pattern| pattern.name());
    let mut harvests: Vec<_> =
        names.clone().map(|name| wanted(name).then(Harvest::default)).collect();
    let (mut pipeline, mut held) = (setup.pipeline(), 0);
    while let Some(batch) = source.next(observer)? {
        batch.give(&mut pipeline);
        let mut is_done = false;
        while !is_done {
            is_done = pipeline.advance_by(STEPS_A_SLICE);
            if let Some(failure) = pipeline.engine().failure() {
                return Err(failure.clone().into());
            }
            let mut output = std::mem::take(&mut pipeline.output);
            setup.drop_warm_up(&mut output);
            for (pattern, _) in output.withheld.drain(..) {
                harvests[pattern].iter_mut().for_each(|harvest| harvest.withheld += 1);
            }
            for found in output.matches.drain(..) {
                if let Some(harvest) = &mut harvests[found.pattern] {
                    harvest.matches.push(found);
                    held += 1;
                }
            }
            observer.matched(0, output);
            if held > MOST_MATCHES {
                let why = format!("there are more than {MOST_MATCHES} matches to compare");
                return Err(format!("{why}: try a shorter time").into());
            }
        }
    }
    let named = names.zip(harvests);
    Ok(named.filter_map(|(name, harvest)| Some((name.clone(), harvest?))).collect())
}

impl Difference {
    pub fn between(before: Vec<Match>, after: Vec<Match>) -> Self {
        let mut before: HashMap<_, _> = before.into_iter().map(|found| (found.id, found)).collect();
        let mut difference = Self::default();
        for now in after {
            match before.remove(&now.id) {
                None => difference.gained.push(now),
                Some(was)
                    if was == Match { pattern: was.pattern, turn: was.turn, ..now.clone() } =>
                {
                    difference.same += 1;
                }
                Some(was) => difference.altered.push((was, now)),
            }
        }
        difference.lost.extend(before.into_values());
        let place = |found: &Match| (found.time, found.turn, found.id);
        difference.gained.sort_by_key(place);
        difference.lost.sort_by_key(place);
        difference.altered.sort_by_key(|(_, now)| place(now));
        difference
    }
}

/// A broker whose topics end where they did when first asked, so that two runs read the same.
pub struct Frozen<'a, B> {
    broker: &'a B,
    ends: RefCell<HashMap<String, Vec<i64>>>,
}

impl<'a, B> Frozen<'a, B> {
    pub fn new(broker: &'a B) -> Self {
        Self { broker, ends: RefCell::default() }
    }
}

impl<B: Broker> Broker for Frozen<'_, B> {
    type Fetcher = B::Fetcher;

    fn fetcher(&self) -> Result<Self::Fetcher, LogError> {
        self.broker.fetcher()
    }

    fn offsets_from(&self, topic: &str, start: Seek) -> Result<Option<Vec<Range<i64>>>, LogError> {
        let Some(ranges) = self.broker.offsets_from(topic, start)? else { return Ok(None) };
        let mut known = self.ends.borrow_mut();
        let ends = known.entry(topic.into()).or_insert(ranges.iter().map(|it| it.end).collect());
        Ok(Some(ranges.iter().zip(ends).map(|(now, end)| now.start.min(*end)..*end).collect()))
    }
}
