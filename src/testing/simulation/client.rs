//! The log interface, on the model. Commits and questions make progress only in [`Client::tick`],
//! so a process can be frozen or killed between any two of their steps.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::broker::{Broker, Sabotage, Stored};
use super::group::Membership;
use crate::event::{Micros, Text};
use crate::runtime::{
    Admin, Batch, Fetch, Log, LogError, Notice, Outcome, Outgoing, Purpose, Question, Records,
    Seek, TopicInfo, TopicRefusal, Transaction,
};

pub const SHUFFLE: &str = "app-shuffle";
pub const CHANGELOG: &str = "app-changelog";

#[derive(Clone)]
pub struct Client {
    broker: Rc<RefCell<Broker>>,
    pub background: Rc<RefCell<Background>>,
    positions: BTreeMap<(Text, i32), i64>,
    taken: Vec<Rc<Stored>>,
}

/// What a real client's own threads hold.
#[derive(Default)]
pub struct Background {
    pub exactly_once: bool,
    pub membership: Membership,
    /// It learns nothing from the group before this time, as after a long pause.
    pub deaf_until: Micros,
    /// Whether the last step ended in a wait.
    pub waited: bool,
    /// The most questions that were ever out at once.
    pub most_questions: usize,
    notices: VecDeque<Notice>,
    questions: Vec<(u64, Question)>,
    commit: Option<Commit>,
}

struct Commit {
    batch: Transaction,
    membership: Membership,
    transaction: Option<usize>,
    /// What is left to do, last first.
    steps: Vec<Step>,
}

enum Step {
    /// From this record on.
    Records(usize),
    State(usize),
    Offsets,
    End,
}

impl Client {
    pub fn new(broker: &Rc<RefCell<Broker>>, exactly_once: bool) -> Self {
        let background =
            Rc::new(RefCell::new(Background { exactly_once, ..Background::default() }));
        Self { broker: broker.clone(), background, positions: BTreeMap::new(), taken: Vec::new() }
    }

    pub fn tick(&self) {
        let (broker, own) = (&mut *self.broker.borrow_mut(), &mut *self.background.borrow_mut());
        broker.group.heartbeat(&own.membership, broker.now);
        own.questions.retain(|(ticket, question)| {
            let answer = if broker.mishap(3) {
                None
            } else {
                answer(question, &own.membership.client_id, broker)
            };
            answer.map(|answer| own.notices.push_back(Notice::Answer(*ticket, answer))).is_none()
        });
        while let Some(commit) = own
            .commit
            .as_mut()
            .filter(|commit| broker.reachable && !commit.must_wait(broker) && !broker.mishap(4))
        {
            broker.last_commit = broker.now;
            if let Some(outcome) = commit.step(broker) {
                own.notices.push_back(Notice::Outcome(outcome));
                own.commit = None;
            }
        }
    }

    fn reach(&self) -> Result<std::cell::RefMut<'_, Broker>, LogError> {
        Some(self.broker.borrow_mut()).filter(|broker| broker.reachable).ok_or_else(unreachable)
    }
}

fn unreachable() -> LogError {
    LogError::Retry("the broker is out of reach".into())
}

/// None if it must wait.
fn answer(
    question: &Question,
    client_id: &str,
    broker: &mut Broker,
) -> Option<Result<Vec<i64>, LogError>> {
    Some(match question {
        _ if !broker.reachable || broker.mishap(40) => Err(unreachable()),
        Question::Offsets(places, seek) | Question::Start(places, seek) => {
            Ok(places.iter().map(|(topic, at)| broker.offset(topic, *at, *seek)).collect())
        }
        Question::TrueEnd { task, changelog, .. } if broker.sabotage == Sabotage::NoTrueEnd => {
            Ok(vec![broker.partition(changelog, *task as i32).last_stable_offset()])
        }
        Question::TrueEnd { task, .. } | Question::Untouched { task }
            if broker.group.pending.iter().any(|it| it.1 == *task) =>
        {
            return None;
        }
        Question::Untouched { task } => {
            let ours = broker.group.last_committers.get(task).is_some_and(|last| last == client_id);
            Ok(vec![(ours || broker.sabotage == Sabotage::AlwaysUntouched).into()])
        }
        Question::TrueEnd { task, changelog, .. } => {
            Ok(vec![broker.offset(changelog, *task as i32, Seek::End)])
        }
    })
}

impl Commit {
    fn has_timed_out(&self, broker: &Broker) -> bool {
        self.transaction.is_some_and(|id| !broker.is_open(id))
    }

    fn records(&self) -> impl Iterator<Item = Outgoing<'_>> {
        self.batch.records.iter().flat_map(|part| part.iter()).map(|(record, _)| record)
    }

    /// For the quota, or for a topic that is gone and may be made again.
    fn must_wait(&self, broker: &Broker) -> bool {
        let writing = matches!(self.steps.last(), Some(Step::Records(_) | Step::State(_)));
        let gone = |topic| {
            !broker.topics.contains_key(topic)
                && !broker.rules.get(topic).is_some_and(|it| it.denied)
        };
        let throttled = broker.quota.is_some_and(|(_, allowed)| allowed <= 0);
        writing
            && !self.has_timed_out(broker)
            && (throttled || self.records().any(|record| gone(record.topic)))
    }

    fn refusals(&self, broker: &Broker) -> Vec<TopicRefusal> {
        let by_topic: BTreeMap<_, _> = self
            .records()
            .filter_map(|record| Some((record.topic, broker.objection_to(&record)?)))
            .collect();
        let refusal = |(topic, objection): (&str, _)| TopicRefusal {
            topic: topic.into(),
            objection,
            why: format!("{topic} refuses: {objection:?}"),
        };
        by_topic.into_iter().map(refusal).collect()
    }

    fn step(&mut self, broker: &mut Broker) -> Option<Outcome> {
        let refusals = if matches!(self.steps.last(), Some(Step::Records(_))) {
            self.refusals(broker)
        } else {
            Vec::new()
        };
        if self.has_timed_out(broker) {
            broker.timeouts += 1;
            let why = "the transaction timed out".into();
            return Some(match self.steps.len() {
                1 => Outcome::Fatal(why),
                _ => Outcome::TimedOut { why, broker_failed: broker.mishap(2) },
            });
        } else if !refusals.is_empty() {
            self.abort(broker, "");
            return Some(Outcome::Refused(refusals));
        } else if broker.mishap(100) {
            return self.abort(broker, "a broker moved");
        }
        match self.steps.pop()? {
            Step::Records(from) => {
                let rest = self.write(&self.batch.records, from, broker);
                self.steps.extend(rest.map(Step::Records));
            }
            Step::State(from) => {
                let rest = self.write(&self.batch.state, from, broker);
                self.steps.extend(rest.map(Step::State));
            }
            Step::Offsets => {
                let fenced = self.batch.offsets.iter().filter(|(topic, ..)| topic == SHUFFLE);
                let tasks: Vec<_> = fenced.map(|(_, task, _)| *task as u32).collect();
                let checked = !tasks.is_empty() && broker.sabotage != Sabotage::NoFence;
                if checked && !broker.group.accepts_offsets_from(&self.membership) {
                    return self.abort(broker, "the generation has moved on");
                }
                let pending = self.transaction.iter().flat_map(|id| {
                    tasks.iter().map(|task| (*id, *task, self.membership.client_id.clone()))
                });
                broker.group.pending.extend(pending);
            }
            Step::End => {
                let unknown = broker.mishap(60);
                let commits = !unknown || broker.random.bool();
                self.transaction.into_iter().for_each(|id| broker.end(id, commits));
                return Some(if unknown {
                    Outcome::Fatal("no answer".into())
                } else {
                    Outcome::Committed
                });
            }
        }
        None
    }

    /// Returns where to go on, if it wrote only some.
    fn write(
        &self,
        parts: &[std::sync::Arc<Records>],
        from: usize,
        broker: &mut Broker,
    ) -> Option<usize> {
        for (index, (record, headers)) in
            parts.iter().flat_map(|part| part.iter()).enumerate().skip(from)
        {
            if index > from && broker.mishap(16) || !broker.admits(record.bytes(&[])) {
                return Some(index);
            }
            broker.append(record, headers, self.transaction);
        }
        None
    }

    fn abort(&self, broker: &mut Broker, why: &str) -> Option<Outcome> {
        self.transaction.into_iter().for_each(|id| broker.end(id, false));
        Some(Outcome::Aborted(why.into()))
    }
}

impl Fetch for Client {
    type Record = Rc<Stored>;

    fn start(&mut self, topic: &str, partition: i32, offset: Option<i64>) -> Result<(), LogError> {
        let offset =
            offset.unwrap_or_else(|| self.broker.borrow().offset(topic, partition, Seek::Earliest));
        self.positions.insert((topic.into(), partition), offset);
        Ok(())
    }

    fn stop(&mut self, topic: &str, partition: i32) {
        self.positions.remove(&(topic.into(), partition));
    }

    fn take(
        &mut self,
        topic: &str,
        partition: i32,
        most: usize,
    ) -> Result<Batch<'_, Rc<Stored>>, LogError> {
        let position = self.positions.get_mut(&(topic.into(), partition)).expect("not started");
        let broker = &mut *self.broker.borrow_mut();
        let most = if broker.mishap(3) { broker.random.usize(..3) } else { most };
        let source = &broker.topics[topic][partition as usize];
        self.taken.clear();
        if !(source.start..=source.end).contains(position) {
            return Err(LogError::OutOfRange(format!("offset {position} of {topic} is gone")));
        } else if broker.reachable && broker.now >= source.slow_until {
            *position = broker.fetch(source, *position, most, &mut self.taken);
        }
        if broker.sabotage == Sabotage::EarlyGate && topic == "app-status" {
            self.taken.clear();
        }
        Ok(Batch { records: &self.taken, position: *position })
    }

    fn wait(&mut self, _: Micros) {
        self.background.borrow_mut().waited = true;
    }
}

impl Log for Client {
    type History = Self;

    fn history(&mut self) -> Result<Self, LogError> {
        Ok(Self::new(&self.broker, false))
    }

    fn notice(&mut self) -> Option<Notice> {
        let (broker, own) = (&mut *self.broker.borrow_mut(), &mut *self.background.borrow_mut());
        // Without transactions nothing else keeps a commit from overlapping the next owner's restore.
        let held = !own.exactly_once && own.commit.is_some();
        own.notices.pop_front().or_else(|| {
            match held || !broker.reachable || broker.now < own.deaf_until {
                true => None,
                false => broker.group.serve(&mut own.membership, broker.now, &mut broker.random),
            }
        })
    }

    fn ask(&mut self, ticket: u64, question: Question) {
        let own = &mut *self.background.borrow_mut();
        own.questions.push((ticket, question));
        own.most_questions = own.most_questions.max(own.questions.len());
    }

    fn commit(&mut self, batch: Transaction) {
        let (broker, own) = (&mut *self.broker.borrow_mut(), &mut *self.background.borrow_mut());
        assert!(own.commit.is_none() && own.notices.is_empty(), "a commit out of turn");
        let steps = match own.exactly_once {
            true => vec![Step::End, Step::Offsets, Step::State(0), Step::Records(0)],
            false => vec![Step::End, Step::State(0), Step::Offsets, Step::Records(0)],
        };
        let bytes = batch.records.iter().chain(&batch.state).map(|part| part.bytes()).sum();
        broker.largest_commit = broker.largest_commit.max(bytes);
        let transaction = own.exactly_once.then(|| broker.begin());
        own.commit = Some(Commit { batch, membership: own.membership.clone(), transaction, steps });
        broker.last_commit = broker.now;
    }
}

impl Admin for Client {
    fn describe(&mut self, topics: &[Text]) -> Result<Vec<Option<TopicInfo>>, LogError> {
        let broker = self.reach()?;
        Ok(topics.iter().map(|topic| broker.describe(topic)).collect())
    }

    fn ensure(&mut self, topic: &str, purpose: Purpose) -> Result<TopicInfo, LogError> {
        let mut broker = self.reach()?;
        match purpose {
            _ if broker.topics.contains_key(topic) => {}
            _ if broker.rules.get(topic).is_some_and(|rules| rules.denied) => {
                return Err(LogError::Stop(format!("{topic} may not be created")));
            }
            Purpose::Shuffle { tasks } | Purpose::Changelog { tasks } => {
                broker.group.tasks = tasks;
                broker.create(topic, tasks);
            }
            Purpose::Output | Purpose::Catalog | Purpose::Status => broker.create(topic, 1),
        }
        Ok(broker.describe(topic).expect("it was just made"))
    }

    fn offsets(&mut self, places: &[(Text, i32)], seek: Seek) -> Result<Vec<i64>, LogError> {
        let broker = self.reach()?;
        Ok(places.iter().map(|(topic, partition)| broker.offset(topic, *partition, seek)).collect())
    }

    fn members(&mut self, _: &str) -> Result<Vec<String>, LogError> {
        let broker = self.reach()?;
        Ok(if broker.sabotage == Sabotage::EarlyGate {
            Vec::new()
        } else {
            broker.group.client_ids()
        })
    }

    fn append(&mut self, records: &Records) -> Result<(), LogError> {
        let mut broker = self.reach()?;
        records.iter().for_each(|(record, headers)| broker.append(record, headers, None));
        // Written, but the writer doesn't learn it.
        if broker.mishap(20) { Err(unreachable()) } else { Ok(()) }
    }

    fn purge(&mut self, topic: &str, below: &[(i32, i64)]) -> Result<(), LogError> {
        let mut broker = self.reach()?;
        below.iter().for_each(|(partition, offset)| {
            broker.partition(topic, *partition).delete_below(*offset)
        });
        Ok(())
    }
}
