//! Holds numbers of every length to [`Exact`], from the digits of a record to those of its match.

use std::collections::BTreeMap;

use fastrand::Rng;
use num_traits::Signed;
use serde_json::value::RawValue;

use super::exact::Exact;
use super::random_conditions::pick;
use super::tests::seeds;
use crate::event::{Reader, Value, Writer, stable_hash};
use crate::{Matcher, Patterns};

const FILE: &str = "
streams:
  e: {time: t, fields: {a: decimal, b: decimal}}
patterns:
  - |
    PATTERN each := E FROM e AS E SELECT E.a, E.a + E.b AS plus, E.a - E.b AS minus,
    E.a * E.b AS times, E.a % E.b AS rest, E.a / E.b AS ratio, E.a + E.f AS mixed,
    E.a < E.b AS less, E.a < E.f AS below, E.a = E.f AS same, ABS(-E.a) AS size,
    ROUND(E.a, E.n) AS rounded, FLOOR(E.a) AS low, CEIL(E.a) AS high,
    CAST(E.f AS DECIMAL(38, 3)) AS fixed, CAST(E.a AS FLOAT) AS near INTO out
  - |
    PATTERN totals := E+ FROM e AS E WITHIN TUMBLING 1d
    SELECT SUM(IF(E.t = 0, E.f, E.a)) AS total, AVG(E.a) AS mean, STDDEV(E.a) AS spread,
    MIN(E.a) AS low, MAX(E.a) AS high INTO out
";

/// Up to 42 digits, of which at most 38 are whole, and rich in those that carry or make halves.
fn digits(rng: &mut Rng) -> String {
    let alphabet = pick(rng, &["0123456789", "0123456789", "09", "9", "05"]).as_bytes();
    let length = pick(rng, &[0, 1, 3, 15, 16, 18, 19, 36, 37, 41]);
    let rest: String = (0..length).map(|_| char::from(pick(rng, alphabet))).collect();
    let exponent = pick(rng, &[-45, -20, -4, -3, -1, 0, 0, 1, 2, 5, 18, 19, 36]);
    format!("{}{}.{rest}0e{exponent}", pick(rng, &["", "-"]), rng.u8(1..=9))
}

fn decimal(text: &str) -> Exact {
    Exact::parse(text).held().expect("it fits")
}

fn float(number: f64) -> String {
    serde_json::json!(number).to_string()
}

fn shown(number: Option<Exact>) -> String {
    let Some(number) = number else { return "null".into() };
    number.held().map_or_else(|| float(number.float()), |held| held.to_string())
}

fn record<const N: usize>(fields: [(&str, String); N]) -> BTreeMap<String, String> {
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn each(a: &Exact, b: &Exact, f: &Exact, places: i32) -> BTreeMap<String, String> {
    record([
        ("a", a.to_string()),
        ("plus", shown(a.apply("+", b))),
        ("minus", shown(a.apply("-", b))),
        ("times", shown(a.apply("*", b))),
        ("rest", shown(a.apply("%", b))),
        ("ratio", a.apply("/", b).map_or("null".into(), |it| float(it.float()))),
        ("mixed", shown(a.apply("+", f))),
        ("less", (a < b).to_string()),
        ("below", (a < f).to_string()),
        ("same", (a == f).to_string()),
        ("size", Exact(a.0.abs()).to_string()),
        ("rounded", shown(Some(a.rounded(places)))),
        ("low", Exact(a.0.floor()).to_string()),
        ("high", Exact(a.0.ceil()).to_string()),
        ("fixed", f.rounded(3).to_string()),
        ("near", float(a.float())),
    ])
}

#[test]
fn decimals_of_every_length_agree_with_fractions() {
    let patterns = Patterns::from_yaml(FILE).unwrap();
    for seed in seeds(30) {
        let (mut rng, mut matcher) = (Rng::with_seed(seed), Matcher::new(&patterns).unwrap());
        let (mut lines, mut expected, mut all, mut terms) = (vec![], vec![], vec![], vec![]);
        for t in 0..3 {
            let (a, n) = (digits(&mut rng), rng.i32(-40..45));
            let b = if rng.u8(..30) == 0 { "0.0".into() } else { digits(&mut rng) };
            let f: f64 = (if rng.bool() { a.clone() } else { digits(&mut rng) }).parse().unwrap();
            lines.push(format!(r#"{{"t":{t},"a":{a},"b":"{b}","f":{f:e},"n":{n}}}"#));
            matcher.push("e", &lines[t]).unwrap();
            let (a, f) = (decimal(&a), Exact::of_float(f));
            expected.push(each(&a, &decimal(&b), &f, n));
            terms.push(if t == 0 { f } else { a.clone() });
            all.push(a);
        }
        all.sort_by(|a, b| a.0.cmp(&b.0));
        expected.push(record([
            ("total", shown(Some(Exact::sum(&terms)))),
            ("mean", float(Exact::mean(&all).float())),
            ("spread", float(Exact::deviation(&all))),
            ("low", all[0].to_string()),
            ("high", all[2].to_string()),
        ]));
        let found = matcher.finish().into_iter().map(|found| {
            let fields: BTreeMap<String, Box<RawValue>> =
                serde_json::from_str(&found.json()).unwrap();
            fields.into_iter().map(|(name, value)| (name, value.get().to_owned())).collect()
        });
        assert_eq!(found.collect::<Vec<BTreeMap<_, _>>>(), expected, "seed {seed}: {lines:#?}");
    }
}

#[test]
fn equal_numbers_of_any_type_are_one_key_and_are_stored_whole() {
    let hasher = ahash::RandomState::new();
    for seed in seeds(10) {
        let text = digits(&mut Rng::with_seed(seed));
        let (exact, near) = (decimal(&text), text.parse().unwrap());
        let spelled = Exact::of_float(near);
        let mut forms = vec![
            (Value::Float(near), spelled.clone()),
            (Value::decimal(&spelled.to_string()).unwrap(), spelled),
            (Value::decimal(&text).unwrap(), exact.clone()),
        ];
        forms.extend(exact.to_string().parse().map(|whole| (Value::Int(whole), exact)));
        for (a, exact_a) in &forms {
            let mut bytes = Vec::new();
            Writer(&mut bytes).value(a);
            assert_eq!(Reader(&bytes).value().unwrap().to_string(), a.to_string());
            for (b, exact_b) in &forms {
                assert_eq!(a.compare(b), exact_a.partial_cmp(exact_b), "{a:?} and {b:?}");
                assert_eq!(stable_hash(a) == stable_hash(b), a == b, "{a:?} and {b:?}");
                assert_eq!(hasher.hash_one(a) == hasher.hash_one(b), a == b, "{a:?} and {b:?}");
            }
        }
    }
}
