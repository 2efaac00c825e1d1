//! How flows are lowered. What they then match is tested through `sequela test`.

use super::*;
use crate::language::Sink;

/// Each pattern as `name: inputs -> sinks`.
fn wiring(catalog: &Catalog) -> Vec<String> {
    let line = |pattern: &crate::language::Pattern| {
        let inputs: Vec<_> =
            pattern.variables.iter().map(|variable| variable.stream.as_str()).collect();
        let sinks = pattern.sinks.iter().map(|(sink, _)| match sink {
            Sink::Stream(name) => name.to_string(),
            other => format!("{other:?}"),
        });
        format!("{}: {} -> {}", pattern.name, inputs.join(" "), sinks.collect::<Vec<_>>().join(" "))
    };
    catalog.patterns.iter().map(|definition| line(&definition.pattern)).collect()
}

#[test]
fn sources_filters_splitters_and_renamers_cost_no_hop() {
    let catalog = catalog(
        "
flow:
  - source: a
  - transformer: {from: a, where: x > 0}
  - renamer: {a: b}
  - splitter: {from: b, into: {small: x < 10, all: }}
  - transformer: {from: small, select: x}
  - sink: small
  - sink: {from: all, into: PRINT}
",
    );
    assert_eq!(wiring(&catalog), ["patterns.small: a -> small", "patterns.all: a -> Print"]);
    assert_eq!(catalog.streams.keys().collect::<Vec<_>>(), ["a", "small"]);
}

#[test]
fn streams_inside_a_flow_have_no_topics_and_pinned_names() {
    let catalog = catalog(include_str!("../../../config/flows/numbers.yaml"));
    let expected = [
        "patterns.numbers: left_numbers -> patterns:numbers",
        "patterns.numbers.2: right_numbers -> patterns:numbers",
        "sum_pairs: patterns:numbers -> patterns:sums",
        "patterns.odd: patterns:sums -> odd_sums",
        "patterns.even: patterns:sums -> even_sums",
    ];
    assert_eq!(wiring(&catalog), expected);
    let topics: Vec<_> =
        catalog.streams.values().filter_map(|stream| stream.topic.as_deref()).collect();
    assert_eq!(topics, ["even_sums", "left_numbers", "odd_sums", "right_numbers"]);
}

const WATCH: &str = "
composites:
  watch:
    parameters: {tenant: string, limit: {type: integer, default: 5}}
    flow:
      - source: events
      - transformer: {from: events, where: tenant = $tenant}
      - pattern: PATTERN many := E+ FROM events AS E PARTITION BY k HAVING COUNT(E) > $limit WITHIN 1m INTO found
      - sink: {from: found, into: alerts}
flow:
";

fn tenants(numbers: impl Iterator<Item = usize>) -> Catalog {
    let uses = numbers
        .map(|n| format!("  - composite: {{use: watch, as: t{n}, with: {{tenant: t{n}}}}}\n"));
    catalog(&(WATCH.to_owned() + &uses.collect::<String>()))
}

#[test]
fn one_composite_serves_a_thousand_tenants_and_none_disturbs_another() {
    let all = tenants(0..1000);
    assert_eq!(all.patterns.len(), 2000);
    let identity = |d: &Definition| (d.pattern.name.clone(), d.meaning);
    let alone = tenants(999..1000);
    assert_eq!(names(&alone), ["patterns.t999.events", "t999.many"]);
    assert_eq!(identity(&all.patterns[1998]), identity(&alone.patterns[0]));
    assert_eq!(identity(&all.patterns[1999]), identity(&alone.patterns[1]));
    assert_ne!(all.patterns[0].meaning, all.patterns[2].meaning);
    assert!(!all.patterns[0].text.contains("'t0'"));
}

#[test]
fn streams_that_are_missing_taken_or_doubled_are_errors_at_their_lines() {
    refused(
        "
flow:
  - source: orders
  - source: «orders»
  - mixer: {from: [«ordres»], into: m}
  - sink: m
  - pattern: PATTERN p := O FROM orders AS O INTO out
  - pattern: PATTERN q := O FROM «orders» AS O INTO more
  - sink: out
  - sink: more
",
        &[
            "already has a stream `orders`",
            "did you mean `orders`?",
            "out of the flow (see f.yaml:7); add `keep: true`",
        ],
    );
    warned("flow:\n  - source: «a»", &["never sunk"]);
    refused("flow:\n  - source: a\n  - «sink»: a", &["cycle"]);
    refused("flow:\n  - «sorce»: a\n  - sink: a", &["did you mean `source`?"]);
}

#[test]
fn errors_in_fragments_are_marked_in_the_fragments() {
    let flow = |settings: &str| {
        format!(
            "flow:\n  - source: a\n  - transformer: {{from: a, {settings}}}\n  - sink: {{from: a, into: b}}"
        )
    };
    refused(&flow("where: x = 1«») OR (y = 2"), &[""]);
    refused(&flow("where: x = 1 «»INTO stolen"), &[""]);
    refused(&flow("where: x = 1, select: [x, «»FOO(x) AS y]"), &["FOO"]);
    refused(&flow("where: '«»LOOKUP(t, x) IS NULL'"), &["unknown table"]);
    refused(&flow("where: x > «$limit»"), &["limit"]);
}

#[test]
fn arguments_must_fit_their_parameters() {
    let with = |uses: &str, words| refused(&format!("{WATCH}  - composite: {uses}"), words);
    with("{use: watch, with: {«tennant»: a}}", &["did you mean `tenant`?"]);
    with("«watch»", &["`tenant` needs a value"]);
    with("{use: watch, with: {tenant: a, limit: «1 OR TRUE»}}", &["type is integer"]);
    with("{use: watch, with: {tenant: «$outer»}}", &["unknown parameter `$outer`"]);
    with("{use: watch, with: {tenant: a}, from: «x»}", &["takes the streams []"]);
    with("«wacth»", &["did you mean `watch`?"]);
    with(
        "{use: watch, with: {tenant: a}}\n  - composite: {use: «watch», with: {tenant: b}}",
        &["`as`"],
    );
}

#[test]
fn composites_without_end_or_past_the_limits_are_refused_unexpanded() {
    refused(
        "composites: {a: {flow: [composite: b]}, b: {flow: [composite: «a»]}}\nflow: [composite: a]",
        &["a -> b -> a"],
    );
    let tower = |levels: usize, uses: &str| {
        let mut text = String::from("flow: [composite: c0]\ncomposites:\n");
        (0..levels).for_each(|n| {
            text += &format!("  c{n}: {{flow: [{}]}}\n", uses.replace('N', &format!("c{}", n + 1)))
        });
        Catalog::from_yaml(&format!("{text}  c{levels}: {{flow: []}}"))
            .map_err(|errors| errors.0[0].message.clone())
    };
    assert!(tower(31, "composite: N").is_ok());
    assert_eq!(tower(5000, "composite: N").unwrap_err(), "composites nest more than 32 deep here");
    let doubling = "composite: {use: N, as: x}, composite: {use: N, as: y}";
    assert_eq!(tower(30, doubling).unwrap_err(), "the flows expand to more than 200000 components");
}

#[test]
fn copying_and_mixing_again_and_again_stays_linear() {
    let round = "  - splitter: {from: a, into: [x, y]}\n  - mixer: {from: [x, y], into: a}\n";
    let catalog = catalog(&format!(
        "flow:\n  - source: a\n{}  - sink: {{from: a, into: b}}",
        round.repeat(42)
    ));
    assert_eq!(catalog.patterns.len(), 6 * 128 + 1);
}

#[test]
fn composites_come_from_other_files_once() {
    let library = "import: ../main.yaml\ncomposites: {pass: {inputs: a, outputs: a, flow: []}}";
    let main =
        "import: lib/pass.yaml\nflow: [source: a, composite: pass, sink: {from: a, into: b}]";
    let mut imported = sources(&[("main.yaml", main)]);
    let missing = Catalog::build(&imported).into_result().unwrap_err();
    assert_eq!(missing.0[0].message, "there is no file lib/pass.yaml");
    imported.referenced.insert("lib/pass.yaml".into(), library.into());
    assert_eq!(wiring(&Catalog::build(&imported).into_result().unwrap()), ["main.a: a -> b"]);
    imported.files.push(Source::new("lib/pass.yaml", library));
    assert_eq!(wiring(&Catalog::build(&imported).into_result().unwrap()), ["main.a: a -> b"]);
}

#[test]
fn the_diagram_has_a_column_for_each_stream_and_a_row_for_each_component() {
    let catalog = catalog(
        "
flow:
  - source: a
  - source: b
  - source: c
  - mixer: {from: [a, c], into: mixed}
  - sink: {from: b, into: x}
  - sink: mixed
patterns:
  - PATTERN p := M FROM mixed AS M INTO z
",
    );
    let expected = "\
flow patterns  a  b  c  mixed
source a       ●
               │
source b       │  ●
               │  │
source c       │  │  ●
               │  │  │
mixer          ●──┼──●──●
                  │     │
sink x            ●     │
                        │
sink mixed              ●

patterns      mixed  z
source mixed  ●
              │
pattern p     ●──────●
                     │
sink z               ●
";
    assert_eq!(diagram(&catalog, None), expected);
}
