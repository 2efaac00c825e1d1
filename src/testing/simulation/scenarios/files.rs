use super::*;
use crate::event::MINUTE;

#[test]
fn invalid_files_are_refused_and_the_old_set_keeps_running() {
    let mut world = running("", &[EACH]);
    for (broken, cause) in [
        ("PATTERN := nonsense", "name"),
        (&EACH.replace("INTO each", "INTO app-shuffle"), "own topics"),
    ] {
        world.edit(0, &file("", &[broken]));
        let error = world.service(0).status().reload_error.clone().unwrap();
        assert!(error.contains(cause), "{error}");
    }
    world.event("orders", 0, LONG_AGO, "a");
    world.edit(0, &file("", &[EACH]));
    let status = world.service(0).status();
    assert_eq!(
        (world.ids("each"), status.catalog_version, &status.reload_error),
        (vec!["a".into()], 1, &None)
    );
}

#[test]
fn a_restart_with_new_files_never_runs_the_old_ones() {
    let mut world = running("", &[EACH]);
    world.stop(0);
    world.event("orders", 0, LONG_AGO, "a");
    world.start(&file("", &[&EACH.replace("each", "new")]));
    world.run_for(SECOND);
    assert_eq!((world.ids("each"), world.ids("new")), (vec![], vec!["a".into()]));
}

#[test]
fn stale_files_never_bring_an_old_set_back() {
    let (old, new) = (file("", &[EACH]), file("", &[PAID]));
    let mut world = running("", &[EACH]);
    world.start_with(&old, START);
    world.run_for(SECOND);
    world.edit(0, &new);

    // A fresh copy of them, and an older set that never ran, beside an instance with the new ones.
    for (stale, modified) in [(&old, world.now), (&file("", &[UNPAID]), LONG_AGO)] {
        let instance = world.start_with(stale, modified);
        world.run_for(2 * SETTLE);
        assert_eq!(world.patterns(instance), ["paid"]);
        assert!(world.service(instance).status().reload_error.is_some());
        world.kill(instance);
    }
    // The instance that had them all along, when it is left alone, reads them again, and restarts.
    world.kill(0);
    world.run_for(MINUTE);
    world.edit(1, &old);
    assert_eq!(world.patterns(1), ["paid"]);
    world.stop(1);
    let restarted = world.start_with(&old, START);
    world.run_for(SECOND);
    assert_eq!(world.patterns(restarted), ["paid"]);
}

#[test]
fn files_that_are_put_back_count_whether_or_not_the_service_runs() {
    let (old, new) = (file("", &[EACH]), file("", &[PAID]));
    let mut world = running("", &[EACH]);
    world.edit(0, &new);
    world.edit(0, &old);
    assert_eq!(world.patterns(0), ["each"]);
    world.stop(0);
    world.start(&new);
    world.run_for(SECOND);
    assert_eq!(world.patterns(1), ["paid"]);
    world.kill(1);
    world.start(&old);
    world.run_for(20 * SECOND);
    assert_eq!(world.patterns(2), ["each"]);
}

#[test]
fn a_set_far_above_the_size_of_a_record_reaches_an_instance_that_lacks_it() {
    let mut world = running("", &[EACH]);
    world.start(&file("", &[EACH]));
    world.run_for(SECOND);
    let mut random = fastrand::Rng::with_seed(0);
    let noise: String = (0..2 << 20).map(|_| random.alphanumeric()).collect();
    world.edit(0, &format!("{}# {noise}\n", file("", &[PAID])));
    assert!(world.records("app-catalog").len() > 3);
    assert_eq!(world.patterns(1), ["paid"]);
}
