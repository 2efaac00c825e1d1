//! The bytes of the shuffle and of a task's own changelog records. A change that fails here makes
//! running applications unreadable: give the record a new format number, and keep reading the old.

use std::sync::Arc;

use crate::catalog::Catalog;
use crate::event::{Event, Origin, Value};
use crate::plan::Plan;
use crate::runtime::records::{PIECE_BYTES, append};
use crate::runtime::shuffle::{FrameHandler, Inbox, Outbox, pack};
use crate::runtime::task::checkpoint::{HEAD, Head, Live, Slot, StoredInput};
use crate::runtime::time::progress::{Activity, Growth, Report, StreamReport};
use crate::runtime::time::watermark::Times;
use crate::runtime::versions::catalog_record::CatalogRecord;
use crate::runtime::versions::deployment::Deployment;
use crate::runtime::versions::starts::{Starts, Switch};

const REPORT: [u8; 19] = [1, 1, b's', 1, 4, 3, 8, 10, 12, 14, 16, 1, 18, 1, 1, b't', 1, 10, 22];

fn report() -> Report {
    let activity = Activity {
        busy: 3,
        least_seen: 4,
        least_busy: 5,
        newest: 6,
        capped: 7,
        last_read: 8,
        live: true,
        due: 9,
    };
    let stream = StreamReport { stream: "s".into(), partitions: 1, watermark: 2, activity };
    let growth = vec![Growth { partitions: 10, floor: 11 }];
    Report { streams: vec![stream], topics: vec![("t".into(), growth)] }
}

fn switch() -> Switch {
    Switch { version: 7, greatest: vec![("s".into(), 5)] }
}

fn deployment() -> Deployment {
    let yaml = "patterns: [PATTERN p := s FROM s PARTITION BY k SUPPRESS FOR 1s SELECT k INTO out]";
    let catalog = Arc::new(Catalog::from_yaml(yaml).unwrap());
    let plan = Plan::default().update(&catalog, &|_| Some(7));
    Deployment::new(7, &CatalogRecord::default(), catalog, plan)
}

fn event(deployment: &Deployment, key: &str) -> Event {
    let stream = deployment.plan.stream_id("s").unwrap();
    Event { time: 3, stream, origin: Origin::at(1, 2), values: vec![Value::text(key)].into() }
}

/// The values of the records that task 1 sends to task 0.
fn sent(outbox: &mut Outbox) -> Vec<Vec<u8>> {
    let records = pack(&[&outbox.take(7)], "shuffle", 2);
    let own = records.iter().filter(|(record, _)| record.partition == Some(0));
    own.map(|(record, _)| record.value.unwrap().to_vec()).collect()
}

#[derive(Debug, Default, PartialEq)]
struct Received(Vec<Event>, Vec<(u32, Switch)>, Vec<(u32, Report)>);

impl FrameHandler for Received {
    fn event(&mut self, event: &Event) {
        self.0.push(event.clone());
    }

    fn switch(&mut self, sender: u32, switch: Switch) {
        self.1.push((sender, switch));
    }

    fn report(&mut self, sender: u32, report: Report) {
        self.2.push((sender, report));
    }
}

#[test]
fn a_shuffle_record_is_pinned() {
    let (deployment, mut outbox) = (deployment(), Outbox::new(1, 2));
    outbox.event(0, &event(&deployment, "x"), &deployment.plan);
    outbox.switch(&switch());
    outbox.report(&report());
    let events = [18, 0, 1, 1, b's', 1, 1, 1, 1, b'k', 6, 0, 2, 4, 0, 1, 5, 1, b'x'];
    let pinned =
        [&[1, 7][..], &events, &[7, 1, 1, 7, 1, 1, b's', 10], &[21, 2, 1], &REPORT].concat();
    assert_eq!(sent(&mut outbox), std::slice::from_ref(&pinned));

    let mut received = Received::default();
    Inbox::default().read(0, &pinned, &deployment, &mut received).unwrap();
    assert_eq!(
        received,
        Received(vec![event(&deployment, "x")], vec![(1, switch())], vec![(1, report())])
    );
}

#[test]
fn fragments_are_pinned_and_are_read_again_after_a_restore_between_them() {
    let (deployment, mut outbox) = (deployment(), Outbox::new(1, 2));
    let large = event(&deployment, &"x".repeat(PIECE_BYTES));
    outbox.event(0, &large, &deployment.plan);
    let [first, second] = &sent(&mut outbox)[..] else { panic!("not two fragments") };
    assert_eq!(first[..11], [1, 7, 132, 128, 30, 3, 1, 0, 2, 0, 1]);
    assert_eq!(second[..7], [1, 7, 23, 3, 1, 1, 2]);

    let (mut inbox, mut received) = (Inbox::at(5), Received::default());
    inbox.read(5, first, &deployment, &mut received).unwrap();
    assert_eq!((inbox.resume_position(), received.0.len()), (5, 0));
    // A sender without transactions died here, and starts again.
    inbox.read(6, first, &deployment, &mut received).unwrap();
    inbox.read(7, second, &deployment, &mut received).unwrap();
    assert!(inbox.resume_position() == 8 && received.0 == [large]);
}

#[test]
fn the_records_of_a_task_are_pinned() {
    let times = Times { newest: 1, capped: 2, seen: 3, watermark: 4, last_read: 5, live: true };
    let times = [("s".into(), times)].into();
    let input =
        StoredInput { topic: "t".into(), partition: 6, position: Some(7), lenient: false, times };
    let head = Head {
        catalog_version: 8,
        shuffle_position: 9,
        growth: [("t".into(), vec![Growth { partitions: 10, floor: 11 }])].into(),
        inputs: vec![input],
        reports: vec![report()],
        clocks: [(12, 13)].into(),
    };
    let (mut slot, _) = Slot::load::<Head>(HEAD, &mut Live::default()).unwrap();
    let mut changes = Vec::new();
    slot.store(&head, &mut changes);
    let input = [1, 1, b't', 12, 1, 14, 0, 1, 1, b's', 2, 4, 6, 8, 10, 1];
    let pinned =
        [&[1, 1, 8, 18, 1, 1, b't', 1, 10, 22][..], &input, &[1], &REPORT, &[1, 12, 26]].concat();
    assert_eq!(changes, [(b"t".to_vec(), Some(pinned))]);

    let mut starts = Starts::new(2);
    starts.told(1, &switch(), &deployment());
    assert_eq!(append(Vec::new(), &starts), [2, 0, 7, 1, 7, 1, 1, b's', 10]);
}

#[test]
fn a_large_record_of_a_task_is_cut_into_pieces_that_go_when_it_shrinks() {
    let (mut slot, _) = Slot::load::<String>(HEAD, &mut Live::default()).unwrap();
    let (large, mut changes) = ("x".repeat(2 * PIECE_BYTES), Vec::new());
    slot.store(&large, &mut changes);
    assert_eq!(
        changes.iter().map(|(key, _)| &key[..]).collect::<Vec<_>>(),
        [&b"t\x02"[..], b"t\x01", b"t"]
    );
    let mut live = Live::default();
    changes.drain(..).for_each(|(key, value)| _ = live.set(key, value));
    let (mut slot, loaded) = Slot::load::<String>(HEAD, &mut live).unwrap();
    assert!(loaded == Some(large) && live.keys().next().is_none());
    slot.store(&"", &mut changes);
    assert_eq!(
        changes.iter().map(|(_, value)| value.is_some()).collect::<Vec<_>>(),
        [false, false, true]
    );
}
