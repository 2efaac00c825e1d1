//! The filter index compares in single precision, which must not show.

use super::*;

#[test]
fn a_bound_passes_only_where_it_is_inclusive() {
    let tests = [
        "BETWEEN 2 AND 3",
        ">= 2",
        "> 2",
        "<= 2",
        "< 2",
        ">= 2 AND A.v < 3",
        ">= 2.5",
        "> 9",
        "> 8",
    ];
    let patterns = Vec::from_iter((0..).zip(tests).map(|(number, test)| {
        format!(
            "PATTERN p{number} := A FROM e AS A WHERE A.v {test} SELECT '{number}' AS p INTO out"
        )
    }));
    let mut rig = Rig::new(&Vec::from_iter(patterns.iter().map(String::as_str)));
    let expected = [
        ("1.99999999", "3 4"),
        ("2", "0 1 3 5"),
        ("2.0", "0 1 3 5"),
        ("2.00000001", "0 1 2 5"),
        ("2.5", "0 1 2 5 6"),
        ("3", "0 1 2 6"),
        ("3.00000001", "1 2 6"),
    ];
    assert_passes(&mut rig, &expected);
}

#[test]
fn indexed_ranges_are_exact_at_their_bounds() {
    let conditions = [
        ("between", "A.v BETWEEN 16777217 AND 16777225"),
        ("open", "A.v > 16777217 AND A.v < 16777225"),
        ("above", "A.v > 0.1"),
        ("at_most", "A.v <= 0.1"),
        ("odd", "A.v > 1 AND A.v % 2 = 1"),
        ("other_field", "A.v > 1 AND A.t > 4"),
        ("unequal", "A.v > 1 AND A.v != 16777221"),
    ];
    let patterns = conditions.map(|(name, condition)| {
        format!(
            "PATTERN {name} := A FROM e AS A WHERE A.k = 'x' AND {condition} \
             SELECT '{name}' AS p INTO out"
        )
    });
    let mut rig = Rig::new(&patterns.each_ref().map(String::as_str));
    let expected = [
        ("0.1", "at_most"),
        ("0.10000000001", "above"),
        ("16777216", "above unequal"),
        ("16777217", "above between odd unequal"),
        ("16777221", "above between odd open"),
        ("16777225", "above between odd other_field unequal"),
        ("16777226", "above other_field unequal"),
        ("null", ""),
    ];
    assert_passes(&mut rig, &expected);
}

/// Each value of `v` must pass just the patterns that are named after it.
fn assert_passes(rig: &mut Rig, expected: &[(&str, &str)]) {
    for (time, (value, names)) in (0..).zip(expected) {
        rig.push(time, &format!(r#""k":"x","v":{value}"#));
        let mut found = rig.advance(time + 1);
        found.sort();
        let names = names.split_whitespace().map(|name| format!(r#"{{"p":"{name}"}}"#));
        assert_eq!(found, names.collect::<Vec<_>>(), "for {value}");
    }
}
