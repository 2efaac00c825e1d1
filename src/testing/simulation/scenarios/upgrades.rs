use super::*;
use crate::event::{MINUTE, StoredFormat};
use crate::runtime::versions::catalog_log::CatalogLog;
use crate::runtime::versions::catalog_record::CatalogRecord;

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

/// A pattern `each` that has this many computed regular expressions.
fn with_regexes(count: usize) -> String {
    let tests: Vec<_> = (0..count).map(|n| format!("MATCHES(O.id, CONCAT('^a', {n}))")).collect();
    EACH.replace("SELECT", &format!("WHERE {} SELECT", tests.join(" OR ")))
}

#[test]
fn a_pattern_past_the_limit_on_regexes_runs_on_only_while_it_is_unchanged() {
    let (large, limit) = (with_regexes(9), "at most 32 MiB together");
    let mut world = shop();
    world.start(&file("", &[&large]));
    world.run_for(SECOND);
    assert!(world.faults.pop().unwrap().0.contains(limit));

    // The catalog as a release without the limit would have left it.
    let mut world = running("", &[EACH]);
    world.stop(0);
    let mut log = CatalogLog::default();
    for (offset, piece) in (0..).zip(world.records("app-catalog")) {
        log.apply(offset, &[], piece.value.as_deref()).unwrap();
    }
    let sources = Sources::of_file("patterns.yaml", &file("", &[&large])).into();
    let record = CatalogRecord { sources, ..log.catalog_record().unwrap() };
    for (piece, headers) in log.propose(&record, "app-catalog", 7).unwrap().iter() {
        world.broker().append(piece, headers, None);
    }

    for patterns in [&[&*large][..], &[&large], &[&large, PAID]] {
        let instance = world.start(&file("", patterns));
        world.event("orders", 0, world.now, "a8");
        world.run_for(SETTLE);
        assert_eq!(world.patterns(instance).len(), patterns.len());
        world.stop(instance);
    }
    assert_eq!(world.ids("each"), ["a8"; 3]);

    let instance = world.start(&file("", &[&with_regexes(10)]));
    world.run_for(SETTLE);
    assert!(world.service(instance).status().reload_error.as_ref().unwrap().contains(limit));
    let mut put = |text: &str| {
        let change = Change::Put { name: "new".into(), text: text.replace("each", "new") };
        world.submit(instance, change).map_err(|refusal| refusal.to_string())
    };
    assert!(put(&large).unwrap_err().contains(limit));
    put(&with_regexes(8)).unwrap();
    assert_eq!(world.patterns(instance), ["each", "new", "paid"]);
}
