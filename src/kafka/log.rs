//! A worker's log: a member of the group, a fetcher, and a committer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use super::client::Client;
use super::cluster::Cluster;
use super::committer::{Commit, Committer};
use super::error::Error;
use super::fencing::{fence_departed_owners, signature};
use super::fetcher::Bell;
use super::group_offsets::GroupOffsets;
use super::member::Member;
use crate::runtime::{
    Config, InternalTopics, Log, LogError, Notice, Outcome, Question, Seek, Transaction,
};

pub type WorkerLog = Client<Working>;

pub struct Working {
    cluster: Arc<Cluster>,
    member: Arc<Member>,
    transactional_id: Option<String>,
    transactions: Sender<Commit>,
    committing: bool,
    closing: Arc<AtomicBool>,
    mailbox: Mailbox,
    mail: Receiver<Notice>,
    notices: VecDeque<Notice>,
}

/// How background threads reach the worker.
#[derive(Clone)]
struct Mailbox(Sender<Notice>, Arc<Bell>);

impl Mailbox {
    fn post(&self, notice: Notice) {
        // A worker that has ended wants no more notices.
        self.0.send(notice).ok();
        self.1.ring();
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = thread::Builder::new().name(name.into()).spawn(work);
    spawned.map(drop).map_err(|error| Error::Lasting(format!("cannot start a thread: {error}")))
}

impl WorkerLog {
    /// Joins the application's group. The shuffle topic should exist by now.
    pub fn join(
        cluster: &Arc<Cluster>,
        config: &Config,
        worker: usize,
        exactly_once: bool,
    ) -> Result<Self, Error> {
        let group = &config.application_id;
        let fetcher = cluster.fetcher()?;
        let shuffle = InternalTopics::of(group).shuffle;
        let name = config.member_name(worker);
        let member =
            Member::join(&cluster.connection, group, &shuffle, (&name, worker), fetcher.bell())?;
        let (transactions, inbox) = mpsc::channel();
        let (sender, mail) = mpsc::channel();
        let role = Working {
            cluster: cluster.clone(),
            member: Arc::new(member),
            transactional_id: exactly_once.then_some(name),
            transactions,
            committing: false,
            closing: Arc::default(),
            mailbox: Mailbox(sender, fetcher.bell()),
            mail,
            notices: VecDeque::new(),
        };
        let committer = Committer {
            cluster: cluster.clone(),
            member: role.member.clone(),
            transactional_id: role.transactional_id.clone(),
            closing: role.closing.clone(),
            inputs_denied: Default::default(),
        };
        let mailbox = role.mailbox.clone();
        spawn("committer", move || committer.run(inbox, |notice| mailbox.post(notice)))?;
        Ok(Self { role, fetcher })
    }
}

impl Working {
    fn take_over(&self, tasks: Vec<u32>) {
        let Some(id) = self.transactional_id.clone() else { return };
        let (cluster, member) = (self.cluster.clone(), self.member.clone());
        let fence = move || {
            if let Err(error) = fence_departed_owners(&cluster, &member, &id, &tasks) {
                tracing::debug!("a former owner's transaction is left to time out: {error}");
            }
        };
        spawn("fencing", fence).ok();
    }
}

impl Log for WorkerLog {
    type History = Client<()>;

    fn history(&mut self) -> Result<Client<()>, LogError> {
        let fetcher = self.role.cluster.fetcher()?.ringing(self.fetcher.bell());
        Ok(Client { role: (), fetcher })
    }

    fn notice(&mut self) -> Option<Notice> {
        let role = &mut self.role;
        if role.notices.is_empty() {
            self.fetcher.serve();
            role.notices.extend(role.mail.try_iter());
            role.committing &= !role.notices.iter().any(|it| matches!(it, Notice::Outcome(_)));
            // The broker checks a commit's generation, and not who owns a partition. So no task is
            // given up while a commit that holds it is under way.
            if !role.committing {
                role.notices.extend(role.member.poll());
            }
        }
        let notice = role.notices.pop_front()?;
        if let Notice::Assigned(tasks) = &notice
            && !tasks.is_empty()
        {
            role.take_over(tasks.clone());
        }
        Some(notice)
    }

    fn ask(&mut self, ticket: u64, question: Question) {
        let Working { cluster, member, mailbox, transactional_id, .. } = &self.role;
        let ours = transactional_id.as_deref().map(signature);
        let (cluster, member, reply) = (cluster.clone(), member.clone(), mailbox.clone());
        let asked = spawn("question", move || {
            let answer = match question {
                Question::Offsets(partitions, seek) => cluster.offsets(&partitions, seek),
                Question::Start(partitions, seek) => GroupOffsets::new(&cluster, &member.group)
                    .and_then(|offsets| offsets.starts(&partitions, seek)),
                Question::TrueEnd { task, changelog, .. } => member
                    .await_settled(task)
                    .and_then(|_| cluster.offsets(&[(changelog, task as i32)], Seek::End)),
                Question::Untouched { task } => {
                    member.await_settled(task).map(|last| vec![(Some(last) == ours).into()])
                }
            };
            reply.post(Notice::Answer(ticket, answer.map_err(LogError::from)));
        });
        if let Err(error) = asked {
            mailbox.post(Notice::Answer(ticket, Err(error.into())));
        }
    }

    fn commit(&mut self, transaction: Transaction) {
        self.role.committing = true;
        let generation = self.role.member.generation();
        if self.role.transactions.send(Commit { transaction, generation }).is_err() {
            self.role
                .mailbox
                .post(Notice::Outcome(Outcome::Stop("the committer has ended".into())));
        }
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        self.closing.store(true, Ordering::Relaxed);
        if !self.member.leave() {
            std::mem::forget(self.member.clone());
        }
    }
}
