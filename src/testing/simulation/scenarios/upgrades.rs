use super::*;
use crate::event::{MINUTE, StoredFormat};

impl World {
    fn start_release(&mut self, newest_format: StoredFormat, yaml: &str) -> usize {
        self.config.newest_format = newest_format;
        let instance = self.start(yaml);
        self.run_for(2 * SECOND);
        instance
    }
}

#[test]
fn the_format_moves_when_the_last_older_instance_leaves_and_then_an_older_one_names_the_release() {
    let (mut world, yaml) = (shop(), file("", &[PAID]));
    world.start_release(StoredFormat::V1, &yaml);
    world.event("orders", 0, LONG_AGO, "a");
    world.start_release(StoredFormat::V2, &yaml);
    assert_eq!(
        world.submit(1, Change::Put { name: "each".into(), text: EACH.into() }).ok(),
        Some(2)
    );
    world.run_for(MINUTE);
    assert_eq!((world.format(0), world.format(1)), (StoredFormat::V1, StoredFormat::V1));

    world.stop(0);
    world.event("payments", 0, LONG_AGO + SECOND, "a");
    world.run_for(SETTLE);
    assert_eq!((world.format(1), world.ids("paid")), (StoredFormat::V2, vec!["a".into()]));
    assert_eq!(world.faults, []);

    world.start_release(StoredFormat::V1, &yaml);
    assert!(world.faults[0].0.contains("needs sequela 0.2.0 or later"), "{:?}", world.faults);
}

#[test]
fn a_member_whose_status_is_unseen_holds_the_format() {
    let (mut world, yaml) = (shop(), file("", &[PAID]));
    world.start_release(StoredFormat::V1, &yaml);
    world.start_release(StoredFormat::V2, &yaml);
    world.broker().partition("app-status", 0).slow_until = Micros::MAX;
    world.run_for(MINUTE);
    assert_eq!((world.format(1), &world.faults[..]), (StoredFormat::V1, &[][..]));
}

#[test]
fn a_new_application_begins_in_the_newest_format() {
    let world = running("", &[EACH]);
    let deployment = world.service(0).deployment().unwrap();
    assert_eq!((deployment.version, deployment.format), (1, StoredFormat::NEWEST));
}
