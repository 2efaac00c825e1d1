//! Finds the orders that are not paid in time, with no Kafka and no HTTP:
//!
//!     cargo run --package sequela --example unpaid_orders --no-default-features

use std::time::{Duration, UNIX_EPOCH};

use sequela::{Error, Matcher, Patterns};

const PATTERNS: &str = "
streams:
  orders: {time: {field: at, unit: s}}
  payments: {time: {field: at, unit: s}}
patterns:
  - |
    PATTERN unpaid := Order SEQ NOT Payment
    FROM orders AS Order, payments AS Payment
    PARTITION BY id
    WITHIN 15 MINUTES
    SELECT id, Order.total
    INTO reminders
";

fn main() -> Result<(), Error> {
    let mut matcher = Matcher::new(&Patterns::from_yaml(PATTERNS)?)?;
    matcher.push("orders", r#"{"at": 1736928000, "id": 1, "total": 30}"#)?;
    matcher.push("orders", r#"{"at": 1736928060, "id": 2, "total": 45}"#)?;
    matcher.push("payments", r#"{"at": 1736928120, "id": 1}"#)?;

    // An hour passes with no event, and the deadline of order 2 with it.
    matcher.advance_to(UNIX_EPOCH + Duration::from_secs(1_736_931_600));
    for found in matcher.take_matches() {
        println!("{}: {}", found.pattern(), found.json());
    }
    Ok(())
}
