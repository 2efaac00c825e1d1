//! The property tests. `SEQUELA_CASES` sets their size, and `SEQUELA_FIRST_SEED` where they start.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;

use super::case::{Arrival, Input, Outcome, PatternSet};
use super::coverage::constructs;
use super::datum::Datum;
use super::drive::{Schedule, run};
use super::random_patterns::{Size, positives};
use super::shrink::{Case, difference};
use crate::catalog::Catalog;
use crate::language::parse;

const QUICK_CASES: u64 = 6_000;
/// Loading patterns costs more than matching a few events, so neighbouring seeds share theirs.
const INPUTS_PER_SET: u64 = 4;
const MOST_FAILURES_SHOWN: usize = 5;

pub fn seeds(share: u64) -> Range<u64> {
    let setting = |name, default| {
        std::env::var(name).map_or(default, |text: String| text.parse().expect("a whole number"))
    };
    let first = setting("SEQUELA_FIRST_SEED", 0);
    first..first + setting("SEQUELA_CASES", QUICK_CASES).div_ceil(share)
}

fn load(seed: u64, set: &PatternSet) -> Catalog {
    let yaml = set.yaml();
    Catalog::from_yaml(&yaml).unwrap_or_else(|why| panic!("seed {seed} is refused:\n{yaml}{why}"))
}

#[derive(Default)]
struct Trial {
    failures: Vec<String>,
}

impl Trial {
    fn compare(&mut self, seed: u64, set: &PatternSet, run: Run, expected: &[Outcome]) {
        let (catalog, input, schedule) = run;
        if difference(catalog, input, schedule, expected).is_some() {
            let case = Case { set: set.clone(), input: input.clone(), schedule };
            self.fail(format!("seed {seed}:\n{}", case.shrunk()));
        }
    }

    fn fail(&mut self, failure: String) {
        self.failures.push(failure);
        if self.failures.len() >= MOST_FAILURES_SHOWN {
            self.conclude();
        }
    }

    fn conclude(&self) {
        assert!(self.failures.is_empty(), "\n{}", self.failures.join("\n"));
    }
}

type Run<'a> = (&'a Catalog, &'a Input, Schedule);

#[test]
fn the_engine_agrees_with_the_naive_matcher() {
    let mut trial = Trial::default();
    let mut seen: BTreeMap<&str, u64> = BTreeMap::new();
    let mut loaded = None;
    for seed in seeds(1) {
        if seed % INPUTS_PER_SET == 0 {
            loaded = None;
        }
        let (set, catalog, used) = loaded.get_or_insert_with(|| {
            let (set, _) = PatternSet::random(&mut Rng::with_seed(seed / INPUTS_PER_SET));
            let used: Vec<_> = set.patterns.iter().map(constructs).collect();
            let catalog = load(seed, &set);
            (set, catalog, used)
        });
        let mut rng = Rng::with_seed(!seed);
        let (input, schedule) = (Input::random(&mut rng, set), Schedule::random(&mut rng));
        let Some(expected) = set.expected(&input) else { continue };
        trial.compare(seed, set, (catalog, &input, schedule), &expected);

        let mut note = |what, happened| *seen.entry(what).or_default() += u64::from(happened);
        note("compared", true);
        note("with matches", !expected.is_empty());
        note("long", set.size == Size::Long && !expected.is_empty());
        note("crowded", set.size == Size::Crowd && !expected.is_empty());
        note("with late events", set.events(&input).iter().any(|event| event.late));
        for (pattern, used) in set.patterns.iter().zip(used) {
            if expected.iter().any(|outcome| outcome.pattern == pattern.name) {
                note(
                    "chained",
                    pattern.variables.iter().any(|it| !set.sources.contains(&it.stream)),
                );
                used.iter().for_each(|&(construct, is_used)| note(construct, is_used));
            }
        }
    }
    trial.conclude();

    let cases = seeds(1).count() as u64;
    println!("{cases} cases: {seen:?}");
    if cases >= QUICK_CASES {
        assert!(seen["compared"] * 100 >= cases * 95, "too many cases were too large: {seen:?}");
        assert!(seen["with matches"] * 100 >= cases * 40, "too few cases had matches: {seen:?}");
        assert!(seen.values().all(|count| count * 500 >= cases), "something is rare: {seen:?}");
    }
}

#[test]
fn matches_of_several_keys_reach_a_reader_in_rank() {
    let yaml = "
patterns:
  - PATTERN writer := (NOT N FOR 1s SEQ A) OR B FROM b AS N, b AS A, b AS B
    PARTITION BY (N.k, A.j, B.k) AS id SELECT COALESCE(A.j, B.k) AS n INTO c
  - PATTERN reader := M[2] FROM c AS M WITHIN 1s SELECT LIST(M.n) AS both INTO z";
    let catalog = Catalog::from_yaml(yaml).unwrap();
    for keys in [[1, 2], [2, 1]].map(|keys| keys.map(Datum::Int)) {
        let record = Datum::object(["j", "k"].into_iter().zip(keys.clone()));
        let input = Input { arrivals: vec![Arrival { stream: 'b', time: 0, record }], until: None };
        let schedule = Schedule { replan: 0, ..Schedule::random(&mut Rng::with_seed(0)) };
        let both = Datum::object([("both", Datum::List(keys.into()))]);
        assert_eq!(run(&catalog, &input, schedule).unwrap()[0].record, both.canonical());
    }
}

#[test]
fn every_join_order_gives_the_same_matches() {
    let mut trial = Trial::default();
    for seed in seeds(40) {
        let mut rng = Rng::with_seed(seed);
        let (mut set, _) = PatternSet::random(&mut rng);
        set.patterns.truncate(1);
        let input = Input::random(&mut rng, &set);
        let Some(expected) = set.expected(&input).filter(|it| !it.is_empty()) else { continue };
        for order in permutations(positives(&set.patterns[0])) {
            set.patterns[0].order = order;
            let schedule = Schedule::random(&mut rng);
            trial.compare(seed, &set, (&load(seed, &set), &input, schedule), &expected);
        }
    }
    trial.conclude();
}

fn permutations(items: Vec<usize>) -> Vec<Vec<usize>> {
    if items.len() < 2 {
        return vec![items];
    }
    let starting_with = |first: &usize| {
        let rest = items.iter().copied().filter(|item| item != first).collect();
        permutations(rest).into_iter().map(|rest| [vec![*first], rest].concat()).collect::<Vec<_>>()
    };
    items.iter().flat_map(starting_with).collect()
}

#[test]
fn the_parser_refuses_just_what_the_language_does() {
    let mut trial = Trial::default();
    let mut rules = BTreeSet::new();
    for seed in seeds(8) {
        let (set, refused) = PatternSet::random(&mut Rng::with_seed(seed));
        for (pattern, why) in refused {
            rules.insert(why);
            if parse(&pattern.to_string()).pattern.is_some() {
                trial.fail(format!("seed {seed} is accepted, though {why}:\n{pattern}"));
            }
        }
        for pattern in set.patterns {
            let parsed = parse(&pattern.to_string());
            if parsed.pattern.is_none() {
                let messages: Vec<_> = parsed.diagnostics.iter().map(|it| &it.message).collect();
                trial.fail(format!("seed {seed} is refused with {messages:?}:\n{pattern}"));
            }
        }
    }
    trial.conclude();
    if seeds(1).count() as u64 >= QUICK_CASES {
        assert!(rules.len() >= 27, "few rules were broken: {rules:?}");
    }
}

#[test]
fn a_nearest_blocker_takes_no_events_from_another_pattern() {
    let yaml = "
patterns:
  - PATTERN first := NOT N FOR 1s SEQ A FROM b AS N, b AS A SELECT A.n INTO z
  - PATTERN count := A+ FROM b AS A WITHIN 1s HAVING COUNT(A) = 3 SELECT LIST(A.n) AS n INTO z";
    let arrival =
        |(n, time)| Arrival { stream: 'b', time, record: Datum::object([("n", Datum::Int(n))]) };
    let input = Input { arrivals: (0..).zip([0, 0, 1]).map(arrival).collect(), until: None };
    let schedule = Schedule {
        rules: Schedule::ALL_RULES,
        replan: 0,
        ..Schedule::random(&mut Rng::with_seed(0))
    };
    let found = run(&Catalog::from_yaml(yaml).unwrap(), &input, schedule).unwrap();
    let all = Datum::object([("n", Datum::List([0, 1, 2].map(Datum::Int).into()))]);
    assert_eq!(found[0].record, all.canonical());
}
