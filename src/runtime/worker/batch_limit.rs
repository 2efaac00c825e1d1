//! How large a worker's transactions may grow: to about what the broker takes in a second or two.
//!
//! The limit follows the bytes committed over the last ten seconds, and not the speed of the last
//! commit. Kafka measures a quota over about that long and lets a burst through at full speed, so a
//! fast commit proves nothing, and the transaction that meets the quota must still be small.

use crate::event::{MINUTE, Micros, SECOND};

const MEMORY: Micros = 10 * SECOND;
const USUAL_FLOOR: usize = 512 << 10;
const CONGESTED_FLOOR: usize = 16 << 10;
/// How long a slow commit keeps transactions small.
const CONGESTION: Micros = MINUTE;

pub struct BatchLimit {
    most: usize,
    /// The bytes committed, each fading over [`MEMORY`], as of `at`.
    taken: f64,
    at: Micros,
    /// The quickest commit so far, which is the cluster's latency and not its bandwidth.
    fastest: Option<Micros>,
    /// When a commit was last slow, if that was lately.
    congested: Option<Micros>,
}

impl BatchLimit {
    pub fn new(most: usize) -> Self {
        Self { most, taken: 0.0, at: 0, fastest: None, congested: None }
    }

    pub fn bytes(&self) -> usize {
        let (floor, length) = match self.congested {
            Some(_) => (CONGESTED_FLOOR, self.usual_commit() / 2),
            None => (USUAL_FLOOR, 2 * self.usual_commit()),
        };
        ((self.taken * length as f64 / MEMORY as f64) as usize).max(floor).min(self.most)
    }

    /// No commit takes longer on a broker that keeps up.
    fn usual_commit(&self) -> Micros {
        self.fastest.unwrap_or(0).saturating_mul(3).max(SECOND)
    }

    /// A transaction has ended, and committed so many bytes.
    pub fn ended(&mut self, bytes: usize, took: Micros, now: Micros) {
        let age = (now - std::mem::replace(&mut self.at, now)).max(0);
        self.taken = self.taken * (-age as f64 / MEMORY as f64).exp() + bytes as f64;
        self.congested.take_if(|at| !(0..CONGESTION).contains(&(now - *at)));
        if self.fastest.is_some() && took > self.usual_commit() {
            self.congested = Some(now);
        }
        if bytes > 0 {
            self.fastest = Some(self.fastest.map_or(took, |fastest| fastest.min(took)));
        }
    }

    /// The next transactions will be a fraction of this one.
    pub fn timed_out(&mut self, bytes: usize, now: Micros) {
        self.taken = self.taken.min(bytes as f64);
        self.congested = Some(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::MILLISECOND;

    /// The limit after a minute of full transactions, each of which takes `latency` and its bytes.
    fn settled(latency: Micros, bytes_a_second: i64) -> usize {
        let (mut limit, mut now) = (BatchLimit::new(16 << 20), 0);
        while now < MINUTE {
            let took = latency + limit.bytes() as i64 * SECOND / bytes_a_second;
            now += took;
            limit.ended(limit.bytes(), took, now);
        }
        limit.bytes()
    }

    #[test]
    fn it_grows_to_the_most_on_a_fast_cluster_however_far_away() {
        assert_eq!(settled(10 * MILLISECOND, 100 << 20), 16 << 20);
        assert_eq!(settled(1_500 * MILLISECOND, 100 << 20), 16 << 20);
    }

    #[test]
    fn each_time_out_cuts_it_down() {
        let mut limit = BatchLimit::new(16 << 20);
        limit.ended(100 << 20, MILLISECOND, 0);
        for expected in [(16 << 20) / 20, (16 << 20) / 400, CONGESTED_FLOOR] {
            limit.timed_out(limit.bytes(), SECOND);
            assert_eq!(limit.bytes(), expected);
        }
    }
}
