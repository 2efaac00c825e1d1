//! What a running instance says of patterns that don't fit their data.

use super::*;

impl World {
    /// The kind, the field and the count of each of the pattern's mismatches.
    fn mismatches(&mut self, pattern: &str) -> Vec<String> {
        self.run_for(SETTLE);
        let status = self.service(0).status();
        let found = status.patterns[pattern].data_mismatches.iter();
        found.map(|it| format!("{} {} {}", it.kind, it.field, it.count)).collect()
    }

    fn fields(&self, topic: &str, partition: i32, fields: &str) {
        self.produce(topic, partition, &format!(r#"{{"ts":{},{fields}}}"#, self.now / MILLISECOND));
    }
}

#[test]
fn counts_add_up_over_tasks_and_outlast_a_change_of_patterns() {
    let lower = "PATTERN lower := O FROM orders AS O WHERE LOWER(O.id) = 'a' INTO out";
    let mut world = running("", &[lower, UNPAID]);
    world.fields("orders", 0, r#""id":1"#);
    world.fields("orders", 1, r#""id":2"#);
    world.fields("payments", 1, r#""id":"2""#);
    assert_eq!(world.mismatches("lower"), ["wrong_type id 2"]);
    assert_eq!(world.mismatches("unpaid"), ["unlike_keys id 2"]);
    world.edit(0, &file("", &[lower, UNPAID, EACH]));
    world.fields("orders", 0, r#""id":3"#);
    assert_eq!(world.mismatches("lower"), ["wrong_type id 3"]);
    assert_eq!(world.mismatches("unpaid"), ["unlike_keys id 3"]);
    assert_eq!(world.service(0).status().patterns["lower"].mismatches, 0);
}

#[test]
fn a_rare_field_is_waited_for_and_its_warning_is_taken_back_when_it_comes() {
    let rare = "PATTERN rare := O FROM orders AS O WHERE O.coupon = 'a' OR O.userId = 1 INTO out";
    let mut world = running("", &[rare]);
    world.fields("orders", 0, r#""user_id":1"#);
    assert_eq!(world.mismatches("rare"), ["unknown_field userId 1"]);
    (1..1_000).for_each(|_| world.fields("orders", 0, r#""userId":2"#));
    assert_eq!(world.mismatches("rare"), ["unknown_field coupon 1000"]);
    world.fields("orders", 1, r#""coupon":"b""#);
    assert_eq!(world.mismatches("rare"), [""; 0]);
}
