//! How long matches stay away when a broker does, beside the commits of a plain client.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use integration_tests::{Kafka, wait_until};
use rdkafka::error::KafkaResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::shop::Shop;

/// Kafka notices a dead broker within this.
const NOTICED: Duration = Duration::from_secs(12);

/// The pauses between signs of life.
struct Pulse {
    last: Instant,
    longest_pause: Duration,
}

impl Pulse {
    fn new() -> Self {
        Self { last: Instant::now(), longest_pause: Duration::ZERO }
    }

    fn beat(&mut self) {
        let pause = std::mem::replace(&mut self.last, Instant::now()).elapsed();
        self.longest_pause = self.longest_pause.max(pause);
    }
}

/// The longest pauses.
#[derive(Debug)]
pub struct Outage {
    pub service: Duration,
    pub plain_client: Duration,
}

impl Outage {
    /// Keeps events coming while `fault` runs, and until events from after it have matched.
    pub fn of(shop: &mut Shop, fault: impl FnOnce() + Send) -> Self {
        let (kafka, topic) = (shop.app.kafka.clone(), format!("plain-{}", fastrand::u32(..)));
        kafka.create_topic_on(&topic, &[&[1, 2, 3], &[2, 3, 1], &[3, 1, 2]], &[]);
        let (committing, done) = (AtomicBool::new(false), AtomicBool::new(false));
        std::thread::scope(|threads| {
            let _ends_the_client = SetOnDrop(&done);
            let plain = threads.spawn(|| run_plain_client(&kafka, &topic, &committing, &done));
            let mut pulse = Pulse::new();
            wait_until("both to be at work", || {
                trickle(shop, &mut pulse).is_some() && committing.load(Ordering::Relaxed)
            });
            let (mut pulse, started, fault) = (Pulse::new(), Instant::now(), threads.spawn(fault));
            while !fault.is_finished() || started.elapsed() < NOTICED {
                trickle(shop, &mut pulse);
            }
            let after = Some(shop.time);
            wait_until("events from after the fault to match", || {
                trickle(shop, &mut pulse) >= after
            });
            done.store(true, Ordering::Relaxed);
            let outage = Self { service: pulse.longest_pause, plain_client: plain.join().unwrap() };
            println!("{outage:.1?}");
            outage
        })
    }

    /// For a test that has the machine to itself.
    #[track_caller]
    pub fn assert_short(&self) {
        self.assert_within(Duration::from_secs(12));
    }

    /// `margin` is how much longer than the plain client the service may be silent.
    #[track_caller]
    pub fn assert_within(&self, margin: Duration) {
        assert!(self.service <= self.plain_client + margin, "{self:?}");
    }
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Sends a few events. Returns the latest time among the new matches that needed every task's clock.
fn trickle(shop: &mut Shop, pulse: &mut Pulse) -> Option<i64> {
    shop.send(40);
    shop.writer.0.poll(Duration::from_millis(100));
    let known = shop.alerts().records.len();
    let new = shop.alerts().poll()[known..].iter();
    new.filter_map(|record| record.json()["paid"].as_i64()).max().inspect(|_| pulse.beat())
}

/// Commits to every broker, again and again, with the service's time-out for a transaction.
/// Returns its longest pause.
fn run_plain_client(
    kafka: &Kafka,
    topic: &str,
    committing: &AtomicBool,
    done: &AtomicBool,
) -> Duration {
    const WAIT: Duration = Duration::from_secs(10);
    let mut config = kafka.config();
    config.set("transactional.id", topic).set("transaction.timeout.ms", "10000");
    let (mut pulse, deadline) = (None, Instant::now() + Duration::from_secs(600));
    let mut work = || -> KafkaResult<()> {
        let producer: BaseProducer = config.create()?;
        producer.init_transactions(WAIT)?;
        loop {
            producer.begin_transaction()?;
            for partition in 0..3 {
                let record = BaseRecord::<(), _>::to(topic).partition(partition).payload("");
                producer.send(record).map_err(|(error, _)| error)?;
            }
            producer.commit_transaction(WAIT)?;
            pulse.get_or_insert_with(Pulse::new).beat();
            committing.store(true, Ordering::Relaxed);
            if done.load(Ordering::Relaxed) {
                return Ok(());
            }
        }
    };
    while let Err(error) = work() {
        assert!(Instant::now() < deadline, "the plain client never recovered: {error}");
    }
    pulse.expect("it has committed").longest_pause
}
