//! What the registry has said about one subject, and what to ask it next. `docs/formats.md` states
//! these times and limits.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::protocol::{Answer, Question};
use crate::format::DecodeError;

/// How long an answer holds that may change: a refusal, or a subject's newest schema.
const KEPT: Duration = Duration::from_secs(10);
/// An older answer holds while it is renewed, if it is wanted again within this time. So a busy
/// caller never stops for a renewal, and a rare one never acts on old news.
const IN_USE: Duration = Duration::from_secs(2);
/// The least time between two requests for one thing.
const REST: Duration = Duration::from_millis(500);
/// A follower of the registry may lag, so an id is unknown only once it has been for this long.
const DOUBT: Duration = Duration::from_secs(5);
/// Past this many unknown ids in a minute, the topic holds junk and not new schemas.
const DOUBTS_A_MINUTE: usize = 16;
const MAX_QUESTIONS: usize = 10_000;

type Reply = Result<Answer, DecodeError>;

pub struct Memory {
    /// The answers that never change.
    lasting: HashMap<Question, Answer>,
    open: HashMap<Question, Open>,
    queue: VecDeque<Question>,
    has_doubts: bool,
    /// When the minute began, and how many ids it has doubted.
    doubts: (Instant, usize),
    swept: Instant,
}

struct Open {
    /// With until when it holds.
    answer: Option<(Reply, Instant)>,
    /// Why the last request gave no answer.
    trouble: Option<DecodeError>,
    missing_since: Option<Instant>,
    /// When to ask again. None while it is queued or being asked.
    due: Option<Instant>,
}

impl Memory {
    pub fn new(has_doubts: bool, now: Instant) -> Self {
        let (lasting, open, queue) = Default::default();
        Self { lasting, open, queue, has_doubts, doubts: (now, 0), swept: now }
    }

    /// The answer, or else why the last request gave none. Queues the question if that is due.
    pub fn recall(&mut self, question: &Question, now: Instant) -> Option<Reply> {
        if let Some(answer) = self.lasting.get(question) {
            return Some(Ok(answer.clone()));
        }
        if !self.open.contains_key(question) && self.has_room(now) {
            let open = Open { answer: None, trouble: None, missing_since: None, due: Some(now) };
            self.open.insert(question.clone(), open);
        }
        let open = self.open.get_mut(question)?;
        if open.due.take_if(|due| *due <= now).is_some() {
            self.queue.push_back(question.clone());
        }
        match &mut open.answer {
            Some((answer, until)) if now < *until => {
                *until = (now + IN_USE).max(*until);
                Some(answer.clone())
            }
            _ => open.trouble.clone().map(Err),
        }
    }

    fn has_room(&mut self, now: Instant) -> bool {
        if self.open.len() >= MAX_QUESTIONS && now >= self.swept + REST {
            self.open.retain(|_, open| open.due.is_none_or(|due| now < due + IN_USE));
            self.swept = now;
        }
        self.open.len() < MAX_QUESTIONS
    }

    pub fn has_queue(&self) -> bool {
        !self.queue.is_empty()
    }

    pub fn is_asking(&self, question: &Question) -> bool {
        self.open.get(question).is_some_and(|open| open.due.is_none())
    }

    /// The question to ask now, and whether a refusal of it will be final.
    pub fn next(&mut self, now: Instant) -> Option<(Question, bool)> {
        if now >= self.doubts.0 + Duration::from_secs(60) {
            self.doubts = (now, 0);
        }
        let question = self.queue.pop_front()?;
        let open = self.open.get(&question)?;
        let is_doubted = match (&question, open.missing_since) {
            (Question::Schema(_), Some(since)) => now < since + DOUBT,
            (Question::Schema(_), None) => open.answer.is_none() && self.doubts.1 < DOUBTS_A_MINUTE,
            _ => false,
        };
        Some((question, !(self.has_doubts && is_doubted)))
    }

    /// Takes the reply to what [`Self::next`] gave. Returns whether a waiting caller can go on.
    pub fn note(
        &mut self,
        question: &Question,
        is_final: bool,
        reply: Reply,
        now: Instant,
    ) -> bool {
        let Some(open) = self.open.get_mut(question) else { return false };
        match reply {
            Ok(answer) if *question != Question::Latest => {
                self.open.remove(question);
                self.lasting.insert(question.clone(), answer);
                true
            }
            Err(trouble @ DecodeError::Unavailable(_)) => {
                // The rest of the queue would fail too, and an ailing registry is spared it.
                for question in self.queue.drain(..).chain([question.clone()]) {
                    let Some(open) = self.open.get_mut(&question) else { continue };
                    (open.trouble, open.due) = (Some(trouble.clone()), Some(now + REST));
                }
                false
            }
            Err(refusal) if !is_final => {
                self.doubts.1 += usize::from(open.missing_since.is_none());
                let since = *open.missing_since.get_or_insert(now);
                open.due = Some((now + REST.max(now - since)).min(since + DOUBT));
                open.trouble = Some(DecodeError::Unavailable(format!("{refusal}; asking again")));
                false
            }
            answer => {
                let (answer, due) = (Some((answer, now + KEPT + REST)), Some(now + KEPT));
                *open = Open { answer, due, trouble: None, missing_since: None };
                true
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{Reason, SchemaId};

    /// Recalls `question` at each of these seconds from a registry that replies at once. Gives a
    /// letter for each: `w`ait, `r`efused or `a`nswered, in upper case if a request followed.
    fn course(
        (memory, start): &mut (Memory, Instant),
        question: &Question,
        seconds: impl IntoIterator<Item = u64>,
        reply: impl Fn(u64) -> Reply,
    ) -> String {
        let step = |second| {
            let now = *start + Duration::from_secs(second);
            let letter = match memory.recall(question, now) {
                Some(Ok(_)) => 'a',
                Some(Err(DecodeError::Bad { .. })) => 'r',
                _ => 'w',
            };
            let Some((asked, is_final)) = memory.next(now) else { return letter };
            memory.note(&asked, is_final, reply(second), now);
            letter.to_ascii_uppercase()
        };
        seconds.into_iter().map(step).collect()
    }

    fn new() -> (Memory, Instant) {
        let start = Instant::now();
        (Memory::new(true, start), start)
    }

    fn id(number: usize) -> Question {
        Question::Schema(SchemaId::Number(number as u32))
    }

    fn refused_until(mended: u64) -> impl Fn(u64) -> Reply {
        move |second| match second < mended {
            true => Err(Reason::UnknownSchema.because("no")),
            false => Ok(Answer::default()),
        }
    }

    #[test]
    fn an_unknown_id_is_doubted_then_remembered_then_asked_for_again() {
        assert_eq!(course(&mut new(), &id(1), 0..7, refused_until(3)), "WWWwWaa");
        assert_eq!(course(&mut new(), &id(1), 0..18, refused_until(9)), "WWWwWWrrrrrrrrrRaa");
    }

    #[test]
    fn a_refused_schema_is_offered_again_and_an_old_refusal_is_not_acted_on() {
        let question = Question::Register("x".into());
        assert_eq!(course(&mut new(), &question, 0..12, refused_until(5)), "WrrrrrrrrrRa");
        assert_eq!(course(&mut new(), &question, [0, 1, 60, 61], refused_until(5)), "WrWa");
    }

    #[test]
    fn an_outage_refuses_nothing_and_costs_one_request_for_the_whole_queue() {
        let (outage, mut both) = (|_| Err(DecodeError::Unavailable("down".into())), new());
        assert_eq!(course(&mut both, &id(1), [0, 0, 1, 100], outage), "WwWW");
        (2..100).for_each(|number| assert!(both.0.recall(&id(number), both.1).is_none()));
        assert_eq!(course(&mut both, &id(2), [0, 0], outage), "Ww");
    }

    #[test]
    fn a_flood_of_junk_is_not_doubted_and_is_forgotten() {
        let mut both = new();
        for number in 0..MAX_QUESTIONS + 100 {
            let expected = match number {
                ..DOUBTS_A_MINUTE => "Ww",
                DOUBTS_A_MINUTE..MAX_QUESTIONS => "Wr",
                _ => "ww",
            };
            assert_eq!(course(&mut both, &id(number), [0, 0], refused_until(9)), expected);
        }
        assert_eq!(both.0.open.len(), MAX_QUESTIONS);
        assert_eq!(course(&mut both, &id(1 << 20), [13, 13], refused_until(9)), "Wa");
        assert!(both.0.open.is_empty());
    }
}
