use super::*;
use crate::language::{Expr, ExprKind, Item, parse};

/// With `prepared`, functions know their arguments when planning; without, only when they run.
fn evaluate(expr: &Expr, prepared: bool) -> Value {
    let operands: Vec<_> = expr.children().map(|child| evaluate(child, prepared)).collect();
    match &expr.kind {
        ExprKind::Literal(value) => value.clone(),
        // Stands for a list from an event.
        ExprKind::Coalesce(_) => Value::List(operands.into()),
        ExprKind::Negate(_) => negate(&operands[0]),
        ExprKind::Arithmetic(how, ..) => arithmetic(*how, &operands[0], &operands[1]),
        ExprKind::Call(function, _) => {
            let constants: Vec<_> = operands.iter().map(|it| prepared.then_some(it)).collect();
            Call::prepare(*function, &constants).apply(&operands, &|_, _| {})
        }
        other => panic!("{other:?} is not a constant"),
    }
}

/// Each line is an expression, `->`, and its value as a literal.
fn check(table: &str) {
    for line in table.trim().lines() {
        let (written, expected) = line.trim().split_once(" -> ").unwrap();
        let parsed = parse(&format!("PATTERN p := a FROM a SELECT {written} AS v INTO b"));
        let pattern = parsed.pattern.unwrap_or_else(|| panic!("{line}: {:?}", parsed.diagnostics));
        let Some([Item::Named(_, expr)]) = pattern.select.as_deref() else { panic!("{line}") };
        for prepared in [true, false] {
            let value = Expr { kind: ExprKind::Literal(evaluate(expr, prepared)), span: expr.span };
            assert_eq!(value.show(&pattern), expected, "{written}");
        }
    }
}

#[test]
fn arithmetic_gives_null_where_it_has_no_answer() {
    check(
        "1 + 2 * 3 -> 7
        6 / 3 -> 2.0
        -7 % 3 -> -1
        7.5 % -2 -> 1.5
        1 / 0 -> NULL
        1 % 0 -> NULL
        9223372036854775807 + 1 -> NULL
        -9223372036854775808 % -1 -> 0
        -(-9223372036854775808) -> NULL
        1e308 * 10 -> NULL
        '1' + 1 -> NULL
        NULL + 1 -> NULL
        1m + 30s -> 90s
        2 * 1m - 1m / 4 -> 105s
        1m * 0.5 -> 30s
        1h / 30m -> 2.0
        -(1h % 25m) -> -10m
        1m / 0 -> NULL
        1m + 1 -> NULL
        CAST(5000 AS TIMESTAMP) - CAST(2000 AS TIMESTAMP) -> 3s
        1s + CAST(0 AS TIMESTAMP) - 2s -> CAST('1969-12-31T23:59:59.000Z' AS TIMESTAMP)
        CAST('9999-01-01' AS TIMESTAMP) + 36500d -> NULL",
    );
}

#[test]
fn numbers() {
    check(
        "ABS(-2) -> 2
        ABS(-2s) -> 2s
        ABS(-9223372036854775808) -> NULL
        ROUND(2.5) -> 3
        ROUND(-2.5) -> -3
        ROUND(1.005, 2) -> 1.01
        ROUND(-0.001, 1) -> 0.0
        ROUND(1.5, 400) -> 1.5
        ROUND(1250, -2) -> 1300
        ROUND(-1249.9, -2) -> -1200
        ROUND(7, -400) -> 0
        ROUND(7, 2) -> 7
        ROUND(9223372036854775807, -1) -> NULL
        FLOOR(-1.5) -> -2
        CEIL(1.2) -> 2
        FLOOR(1e30) -> 1e30
        SQRT(9) -> 3.0
        SQRT(-1) -> NULL
        POW(2, 10) -> 1024.0
        LN(1) -> 0.0
        LN(0) -> NULL
        LEAST(3, 1.5, 2) -> 1.5
        GREATEST('a', 'b') -> 'b'
        GREATEST(1, NULL) -> NULL
        GREATEST(1, 'a') -> NULL
        ROUND(DISTANCE_KM(52.52, 13.405, 48.8566, 2.3522)) -> 877
        ROUND(DISTANCE_KM(0, 179.5, 0, -179.5)) -> 111
        DISTANCE_KM(91, 0, 0, 0) -> NULL",
    );
}

#[test]
fn text() {
    check(
        r"LOWER('ÄB') -> 'äb'
        UPPER('straße') -> 'STRASSE'
        LOWER(1) -> NULL
        LENGTH('héé') -> 3
        LENGTH(COALESCE(1, 2)) -> 2
        CONCAT('a', 1, 2.5, TRUE, 5m) -> 'a12.5true5m'
        CONCAT('a', NULL) -> NULL
        SUBSTRING('héllo', 2, 3) -> 'éll'
        SUBSTRING('héllo', 4) -> 'lo'
        SUBSTRING('héllo', 0, 2) -> 'h'
        SUBSTRING('héllo', 9223372036854775807, 9) -> ''
        SUBSTRING('héllo', 1, -1) -> NULL
        SPLIT_PART('a@b@c', '@', 2) -> 'b'
        SPLIT_PART('a@b@c', '@', -1) -> 'c'
        SPLIT_PART('a@b@c', '@', 4) -> ''
        SPLIT_PART('abc', '', 1) -> 'abc'
        SPLIT_PART('abc', 'b', 0) -> NULL
        CONTAINS('abc', 'bc') -> TRUE
        CONTAINS(COALESCE(1, 2), 2.0) -> TRUE
        CONTAINS(COALESCE('ab'), 'a') -> FALSE
        STARTS_WITH('abc', 'b') -> FALSE
        ENDS_WITH('abc', 'bc') -> TRUE
        MATCHES('an error here', 'err?or') -> TRUE
        MATCHES('an error', '^error') -> FALSE
        MATCHES('a', CONCAT('(')) -> NULL
        REGEXP_EXTRACT('id=42;', 'id=(\d+)') -> '42'
        REGEXP_EXTRACT('id=42;', 'id=(\d+)', 0) -> 'id=42'
        REGEXP_EXTRACT('id=42;', '\d+') -> '42'
        REGEXP_EXTRACT('id', '\d+') -> NULL
        'aXbXc' LIKE 'a%Xc' -> TRUE
        'abc' LIKE 'a%b' -> FALSE
        'é' LIKE '_' -> TRUE
        '' LIKE '%_' -> FALSE
        '50%' LIKE '50\%' -> TRUE
        '500' LIKE '50\%' -> FALSE
        'a\' LIKE '%\\' -> TRUE
        'Admin' LIKE 'adm%' -> FALSE
        'ÄDMIN' ILIKE 'ädm%' -> TRUE
        1 LIKE '%' -> NULL",
    );
}

#[test]
fn networks_and_times() {
    check(
        "IN_CIDR('10.1.2.3', '10.0.0.0/8') -> TRUE
        IN_CIDR('11.1.2.3', '10.0.0.0/8', '::/0') -> FALSE
        IN_CIDR('::ffff:10.1.2.3', '10.9.9.9/8') -> TRUE
        IN_CIDR('2001:db8::1', COALESCE('10.0.0.1', '2001:db8::/32')) -> TRUE
        IN_CIDR('localhost', '10.0.0.0/8') -> NULL
        SECONDS(1500ms) -> 1.5
        SECONDS(5) -> NULL
        HOUR(CAST('2025-07-06T23:30:00Z' AS TIMESTAMP)) -> 23
        HOUR('2025-07-06T23:30:00Z', 'Europe/Berlin') -> 1
        HOUR('2025-01-06T23:30:00Z', 'Europe/Berlin') -> 0
        HOUR(0, '+05:30') -> 5
        HOUR(0, CONCAT('Nowhere')) -> NULL
        WEEKDAY('2025-07-06T23:30:00Z', 'UTC') -> 7
        WEEKDAY('2025-07-06T23:30:00Z', 'Asia/Tokyo') -> 1",
    );
}

#[test]
fn casts() {
    check(
        "CAST(' 12 ' AS INTEGER) -> 12
        CAST('-1.9' AS INTEGER) -> -1
        CAST(1e30 AS INTEGER) -> NULL
        CAST(TRUE AS INTEGER) -> 1
        CAST(2s AS INTEGER) -> 2000
        CAST('10.5' AS FLOAT) -> 10.5
        CAST('NaN' AS FLOAT) -> NULL
        CAST(12 AS STRING) -> '12'
        CAST(CAST(0 AS TIMESTAMP) AS STRING) -> '1970-01-01T00:00:00.000Z'
        CAST('Yes' AS BOOLEAN) -> TRUE
        CAST(0 AS BOOLEAN) -> FALSE
        CAST('maybe' AS BOOLEAN) -> NULL
        CAST('2025-01-15T09:00:00+01:00' AS TIMESTAMP) -> CAST('2025-01-15T08:00:00.000Z' AS TIMESTAMP)
        CAST('2025-01-15 08:00' AS TIMESTAMP) -> CAST('2025-01-15T08:00:00.000Z' AS TIMESTAMP)
        CAST(9000000000000000 AS TIMESTAMP) -> NULL
        CAST('5 minutes' AS DURATION) -> 5m
        CAST(1500 AS DURATION) -> 1500ms",
    );
}

#[test]
fn parts_of_times_and_of_lists() {
    check(
        "DATE_PART('year', '2024-12-31T23:30:00Z', 'Asia/Tokyo') -> 2025
        DATE_PART('week', '2024-12-31T23:30:00Z') -> 1
        DATE_PART('day', 'soon') -> NULL
        TAIL(COALESCE(1, 2, 3), 2) -> [2,3]
        TAIL(COALESCE(1), 5) -> [1]
        TAIL(COALESCE(1), -1) -> NULL
        LEAVES(PARSE_JSON('{\"a\": [1, null, {\"b\": true}]}')) -> [1,true]
        HAS_FIELD(PARSE_JSON('{\"a.b\": null}'), 'a', 'b') -> TRUE
        HAS_FIELD(PARSE_JSON('{\"a\": 1}'), 'b') -> FALSE",
    );
}
