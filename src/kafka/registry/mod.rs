//! The schema registry's client. Requests run on threads of their own, a few for each subject, so
//! that a slow answer holds up only those who need it.

mod http;
mod memory;
mod protocol;
mod settings;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use memory::Memory;
use protocol::{Answer, Client, Question};
pub use settings::Settings;

use crate::format::{DecodeError, NoRegistry, Registered, SchemaId, Schemas};

const REQUESTS_A_SUBJECT: usize = 8;

/// Two ways to call one registry.
pub struct Callers {
    /// Its calls wait for the answer.
    pub blocking: Arc<dyn Schemas>,
    /// Its calls return at once, with `Unavailable` until the answer is back.
    pub polling: Arc<dyn Schemas>,
}

/// Checks the settings. It makes no request yet.
pub fn callers(settings: Option<&Settings>) -> Result<Callers, String> {
    let Some(settings) = settings else {
        return Ok(Callers { blocking: Arc::new(NoRegistry), polling: Arc::new(NoRegistry) });
    };
    let client = Arc::new(Client::new(settings.http()?));
    let caller = |blocks| {
        let (client, (subjects, answered, answers)) = (client.clone(), Default::default());
        Arc::new(Caller(Arc::new(Registry { client, blocks, subjects, answered, answers })))
    };
    Ok(Callers { blocking: caller(true), polling: caller(false) })
}

/// The blocking one of the [`callers`].
pub fn connect(settings: Option<&Settings>) -> Result<Arc<dyn Schemas>, String> {
    callers(settings).map(|callers| callers.blocking)
}

struct Caller(Arc<Registry>);

struct Registry {
    client: Arc<Client>,
    blocks: bool,
    subjects: Mutex<HashMap<String, Subject>>,
    answered: Condvar,
    answers: AtomicU64,
}

struct Subject {
    memory: Memory,
    threads: usize,
}

impl Schemas for Caller {
    fn by_id(&self, id: SchemaId, subject: &str) -> Result<Arc<Registered>, DecodeError> {
        let found = self.0.look_up(subject, &Question::Schema(id))?.schema;
        found.ok_or_else(|| self.0.client.failure("its answer has no schema"))
    }

    fn latest(&self, subject: &str) -> Result<Option<Arc<Registered>>, DecodeError> {
        Ok(self.0.look_up(subject, &Question::Latest)?.schema)
    }

    fn register(&self, subject: &str, schema: &str) -> Result<u32, DecodeError> {
        let id = self.0.look_up(subject, &Question::Register(schema.into()))?.id;
        id.ok_or_else(|| self.0.client.failure("its answer has no id"))
    }

    fn answers(&self) -> u64 {
        self.0.answers.load(Ordering::Acquire)
    }
}

impl Registry {
    fn subjects(&self) -> MutexGuard<'_, HashMap<String, Subject>> {
        self.subjects.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn look_up(self: &Arc<Self>, name: &str, question: &Question) -> Result<Answer, DecodeError> {
        let mut subjects = self.subjects();
        loop {
            let now = Instant::now();
            // A caller that blocks writes no dead letters, so it takes the first "no" for an answer.
            let new = || Subject { memory: Memory::new(!self.blocks, now), threads: 0 };
            let subject = subjects.entry(name.into()).or_insert_with(new);
            let known = subject.memory.recall(question, now);
            if subject.memory.has_queue() && subject.threads < REQUESTS_A_SUBJECT {
                let (registry, name) = (self.clone(), name.to_owned());
                let thread = std::thread::Builder::new().name("registry".into());
                // References nest, and are followed by recursion.
                let spawned = thread.stack_size(16 << 20).spawn(move || registry.serve(&name));
                spawned.map_err(|why| self.client.failure(&format!("no thread to ask: {why}")))?;
                subject.threads += 1;
            }
            match known {
                Some(Ok(answer)) => return Ok(answer),
                Some(Err(bad @ DecodeError::Bad { .. })) => return Err(bad),
                _ if self.blocks && subject.memory.is_asking(question) => {}
                Some(Err(trouble)) => return Err(trouble),
                None => return Err(self.client.failure("it has not answered yet")),
            }
            subjects = self.answered.wait(subjects).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Asks the subject's questions until none is left.
    fn serve(&self, name: &str) {
        let mut subjects = self.subjects();
        while let Some(subject) = subjects.get_mut(name) {
            let Some((question, is_final)) = subject.memory.next(Instant::now()) else {
                subject.threads -= 1;
                return;
            };
            drop(subjects);
            let reply = self.client.ask(name, &question, is_final);
            subjects = self.subjects();
            let Some(subject) = subjects.get_mut(name) else { return };
            if subject.memory.note(&question, is_final, reply, Instant::now()) {
                self.answers.fetch_add(1, Ordering::Release);
            }
            self.answered.notify_all();
        }
    }
}
