//! The tables that match parts of keys, against a scan of all their rows.

use std::net::{IpAddr, Ipv4Addr};

use super::*;
use crate::catalog::Catalog;
use crate::language::parse_network;

fn declared(matching: &str) -> Arc<catalog::Table> {
    let file = format!("tables: {{t: {{topic: t, key: k, match: {matching}}}}}");
    Catalog::from_yaml(&file).unwrap().tables["t"].clone()
}

/// Sets and deletes rows at random. `length` is None for a key that doesn't fit the text.
fn agrees_with_a_scan(
    matching: &str,
    key: impl Fn(&mut fastrand::Rng) -> String,
    text: impl Fn(&mut fastrand::Rng) -> String,
    length: impl Fn(&str, &str) -> Option<usize>,
) {
    let (table, tables, random) =
        (declared(matching), Tables::default(), &mut fastrand::Rng::with_seed(7));
    let (mut rows, mut hits) = (Vec::<(String, i64)>::new(), 0);
    for number in 0..3_000 {
        let deletes = !rows.is_empty() && random.u8(..4) < if number % 600 < 300 { 1 } else { 3 };
        let key = if deletes { rows[random.usize(..rows.len())].0.clone() } else { key(random) };
        rows.retain(|row| row.0 != key);
        rows.extend((!deletes).then(|| (key.clone(), number)));
        tables.set(&table, Value::text(key), (!deletes).then_some(Value::Int(number)));
        let text = text(random);
        let fitting = rows.iter().filter_map(|(key, row)| Some((length(key, &text)?, *row)));
        let expected = fitting.max().map_or(Value::Null, |(_, row)| Value::Int(row));
        hits += usize::from(!expected.is_null());
        assert_eq!(
            tables.find("t", &Value::text(&*text)).ok(),
            Some(expected),
            "{text} in {rows:?}"
        );
    }
    assert!(hits > 500, "{hits}");
}

fn word(random: &mut fastrand::Rng, longest: usize) -> String {
    (0..random.usize(..=longest)).map(|_| ['a', 'a', 'a', 'b', 'é'][random.usize(..5)]).collect()
}

#[test]
fn the_longest_fragment_wins_and_then_the_latest() {
    type Fits = fn(&str, &str) -> bool;
    let kinds: [(_, Fits); 3] = [
        ("prefix", |key, text| text.starts_with(key)),
        ("suffix", |key, text| text.ends_with(key)),
        ("contains", |key, text| text.contains(key)),
    ];
    for (matching, fits) in kinds {
        let length = |key: &str, text: &str| fits(key, text).then(|| key.chars().count());
        agrees_with_a_scan(matching, |random| word(random, 11), |random| word(random, 40), length);
    }
}

#[test]
fn the_narrowest_network_wins_and_then_the_latest() {
    let address = |random: &mut fastrand::Rng| match random.u32(..) & 0xC181_8103 {
        bits if random.bool() => Ipv4Addr::from(bits).to_string(),
        bits => format!("{:x}::{:x}", bits >> 16, bits & 0xFFFF),
    };
    let network = |random: &mut fastrand::Rng| match address(random) {
        wide if wide.contains(':') => {
            format!("{wide}/{}", [0, 2, 9, 64, 120, 128][random.usize(..6)])
        }
        plain => format!("{plain}/{}", random.u8(..=32)),
    };
    agrees_with_a_scan("cidr", network, address, |key, text| {
        let network = parse_network(key)?;
        network.contains(&text.parse::<IpAddr>().ok()?).then(|| network.prefix_len().into())
    });
}

#[test]
fn a_mapped_address_is_in_its_plain_network_and_other_text_is_a_mismatch() {
    let tables = Tables::default();
    let rows = [("::/0", 1), ("10.0.0.0/8", 2), ("::ffff:10.8.0.0/112", 3)];
    tables.replace(
        &declared("cidr"),
        rows.into_iter().map(|(key, row)| (Value::text(key), Value::Int(row))),
    );
    let find = |text| tables.find("t", &Value::text(text)).ok();
    assert_eq!(
        ["::ffff:11.0.0.1", "::ffff:10.0.0.1", "10.8.0.1"].map(find),
        [1, 2, 3].map(|row| Some(Value::Int(row)))
    );
    assert_eq!(["11.0.0.1", "10.0.0.1:443"].map(find), [Some(Value::Null), None]);
}
