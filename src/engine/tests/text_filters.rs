//! The index of text finds just what trying every filter finds.

use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::*;

/// Few letters, so that they meet often, among them those whose cases are odd.
fn text(random: &mut Rng, extra: &str) -> String {
    let letters: Vec<_> = "aabbAB1sSſkKİiςΣ\n".chars().chain(extra.chars()).collect();
    (0..random.usize(..4)).map(|_| letters[random.usize(..letters.len())]).collect()
}

fn test(random: &mut Rng, of: &str) -> String {
    let casts = [of.into(), of.into(), format!("CAST({of} AS STRING)"), format!("LOWER({of})")];
    let subject = &casts[random.usize(..4)];
    let [a, b] = [(); 2].map(|()| text(random, "%%%%_"));
    let [c, d] = [(); 2].map(|()| text(random, ""));
    match random.u8(..12) {
        0 => format!("{subject} LIKE '{a}'"),
        1 => format!("{subject} ILIKE '%{a}%'"),
        2 => format!("{subject} ILIKE ANY ('{a}', '%{b}')"),
        3 => format!("{subject} ILIKE ALL ('{a}%', '%{b}')"),
        4 => format!("CONTAINS({subject}, '{c}')"),
        5 => format!("STARTS_WITH({subject}, '{c}')"),
        6 => format!("ENDS_WITH({subject}, '{c}')"),
        7 => format!("MATCHES({subject}, '(?i)({c})+.?{d}')"),
        8 => format!("MATCHES({subject}, '^{c}|({d})*[ab]$')"),
        9 => format!("{subject} IN ('{c}', '{d}')"),
        10 => format!("{subject} = '{c}'"),
        _ => format!("{subject} IS NULL"),
    }
}

fn condition(random: &mut Rng, depth: u8, item: Option<&str>) -> String {
    let field = ["A.x", "A.y"][random.usize(..2)];
    let choice = if depth == 0 { 9 } else { random.u8(..10) };
    let mut inner = |item| condition(random, depth - 1, item);
    match choice {
        0 | 1 => format!("({} AND {})", inner(item), inner(item)),
        2 => format!("({} OR {})", inner(item), inner(item)),
        3 => format!("(NOT {})", inner(item)),
        4 => format!("(({}) IS NOT TRUE)", inner(item)),
        5 | 6 if item.is_none() => format!("ANY({field}, v -> {})", inner(Some("v"))),
        7 if item.is_none() => format!("ANY(LEAVES(A), v -> {})", inner(Some("v"))),
        _ => {
            let of = item.filter(|_| random.u8(..8) > 0).unwrap_or(field);
            test(random, of)
        }
    }
}

fn value(random: &mut Rng) -> Json {
    match random.u8(..10) {
        0 => Json::Null,
        1 => json!(random.u8(..12)),
        2 => json!([value(random), value(random)]),
        3 => json!({"a": value(random)}),
        _ => json!(text(random, "") + &text(random, "")),
    }
}

/// The matches, where the whole event is decoded only if the plan asks for it.
fn matches(catalog: &Catalog, rules: Rules, lines: &[String]) -> Vec<(usize, String)> {
    let plan = Arc::new(Plan::new(catalog, rules));
    let id = plan.stream_id("e").unwrap();
    let stream = &plan.streams[id.index()];
    let mut decoder = Decoder::for_json(&stream.definition, id, &stream.projection);
    let mut engine = Engine::new(plan.clone(), Tables::default(), Limits::default(), 0, 1);
    let (mut events, mut out) = (Vec::new(), Output::default());
    for (offset, line) in (0..).zip(lines) {
        let record = Record::bare(line.as_bytes(), offset);
        decoder.decode(&record, &|event| plan.may_use(event), &mut events).unwrap();
    }
    engine.route(&mut events, false, &mut out, &mut |_, _| {});
    out.matches.iter().map(|one| (one.pattern, one.record.to_string())).collect()
}

#[test]
fn random_tests_of_text_match_alike_with_the_index_and_without() {
    let mut found = 0;
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let pattern = |number| {
            // With a rare part in each, many events pass no filter.
            let rare = if seed % 2 == 0 { "A.y ILIKE '%ab%' AND " } else { "" };
            let condition = condition(random, 3, None);
            format!("PATTERN p{number} := A FROM e AS A WHERE {rare}{condition} SELECT A INTO out")
        };
        let patterns: Vec<_> = (0..12).map(pattern).collect();
        let catalog = catalog(&patterns.iter().map(String::as_str).collect::<Vec<_>>());
        let line = |t| json!({"t": t, "x": value(random), "y": value(random)}).to_string();
        let lines: Vec<_> = (0..150).map(line).collect();
        let plain = matches(&catalog, Rules { index_filters: false, ..Rules::default() }, &lines);
        assert_eq!(matches(&catalog, Rules::default(), &lines), plain, "{patterns:#?}");
        found += plain.len();
    }
    assert!(found > 5_000, "{found}");
}

#[test]
fn an_event_touches_only_the_filters_whose_literals_it_has() {
    let tests = ["CONTAINS(A.x, 'w#-')", "A.x ILIKE '%W#-%'", "MATCHES(A.x, 'w#-[0-9]+')"];
    let pattern = |number: usize| {
        let test = tests[number % 3].replace('#', &number.to_string());
        format!("PATTERN p{number} := A FROM e AS A WHERE A.k = 1 AND {test} SELECT A.t INTO out")
    };
    // Enough for the compact automaton.
    let patterns: Vec<_> = (0..3_300).map(pattern).collect();
    let catalog = catalog(&patterns.iter().map(String::as_str).collect::<Vec<_>>());
    let plan = Plan::new(&catalog, Rules::default());
    let id = plan.stream_id("e").unwrap();
    let stream = &plan.streams[id.index()];
    let (line, mut events) = (br#"{"t":0,"k":1,"x":"w30-w31-W33-w2999-7 w32-"}"#, Vec::new());
    let mut decoder = Decoder::for_json(&stream.definition, id, &stream.projection);
    decoder.decode(&Record::bare(line, 0), &|_| true, &mut events).unwrap();
    let mut touched = Vec::new();
    stream.index.candidates(&events[0], true, |filter, sure| touched.push((filter, sure)));
    touched.sort_unstable();
    assert_eq!(touched, [(30, true), (31, true), (2999, true)]);
}
