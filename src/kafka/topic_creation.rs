//! Finds the best topic that a cluster will create.
//!
//! Managed clusters cap retention, and refuse some settings or counts of replicas. None says what
//! it allows in a form that a program can read. So after a refusal, each wish is rehearsed by itself.

use rdkafka::error::RDKafkaErrorCode;

use super::admin_requests::{NewTopic, Refusal};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wish {
    Replicas(i32),
    /// A setting's name, and its values from the best down.
    Setting(&'static str, &'static [&'static str]),
    /// The first setting, or else the second. The topic isn't made without one of them.
    Either([(&'static str, &'static str); 2]),
}

impl Wish {
    /// The ways to grant it, from the best down.
    fn choices<'a>(self, topic: &NewTopic<'a>) -> Vec<NewTopic<'a>> {
        let with = |(name, value)| {
            let others = topic.settings.iter().copied().filter(|(other, _)| *other != name);
            NewTopic { settings: others.chain([(name, value)]).collect(), ..topic.clone() }
        };
        match self {
            Self::Replicas(replicas) => vec![NewTopic { replicas, ..topic.clone() }],
            Self::Setting(name, values) => values.iter().map(|it| with((name, *it))).collect(),
            Self::Either(settings) => settings.map(with).into(),
        }
    }
}

/// Whether asking for something else could help.
fn is_bargaining((code, _): &Refusal) -> bool {
    use RDKafkaErrorCode::*;
    matches!(code, PolicyViolation | InvalidConfig | InvalidRequest | InvalidReplicationFactor)
}

/// Creates `least` with as many of the wishes as the cluster grants. `request` creates a topic, or
/// with `true` only rehearses that. Returns what the cluster said, if it refused any.
pub fn create(
    least: NewTopic,
    wishes: &[Wish],
    request: impl Fn(&NewTopic, bool) -> Result<(), Refusal>,
) -> Result<Option<String>, Refusal> {
    let best = wishes.iter().fold(least.clone(), |topic, wish| wish.choices(&topic).remove(0));
    let refusal = match request(&best, false) {
        Err(refusal) if is_bargaining(&refusal) && best != least => refusal,
        other => return other.map(|()| None),
    };
    let mut granted = least;
    for wish in wishes {
        let mut unmet = None;
        for choice in wish.choices(&granted) {
            unmet = request(&choice, true).err();
            match unmet.take_if(|refusal| !is_bargaining(refusal)) {
                Some(failure) => return Err(failure),
                None if unmet.is_some() => continue,
                None => granted = choice,
            }
            break;
        }
        if let (Wish::Either(_), Some(refusal)) = (wish, unmet) {
            return Err(refusal);
        }
    }
    request(&granted, false).map(|()| Some(refusal.1))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    const WISHES: [Wish; 4] = [
        Wish::Either([("a", "1"), ("policy", "compact")]),
        Wish::Setting("b", &["1", "2", "3"]),
        Wish::Replicas(2),
        Wish::Setting("c", &["1"]),
    ];

    /// What a cluster creates that refuses these, and how many requests it took.
    fn created(refused: &[&str], code: RDKafkaErrorCode) -> (Option<String>, usize) {
        let (made, requests) = (RefCell::new(None), RefCell::new(0));
        let settings = vec![("policy", "delete")];
        let least = NewTopic { name: "t", partitions: 1, replicas: -1, settings };
        let outcome = create(least, &WISHES, |topic, rehearsal| {
            *requests.borrow_mut() += 1;
            let settings = topic.settings.iter().map(|(name, value)| format!("{name}={value}"));
            let words: Vec<_> = settings.chain([format!("x{}", topic.replicas)]).collect();
            if words.iter().any(|word| refused.contains(&word.as_str())) {
                return Err((code, "no".into()));
            }
            *made.borrow_mut() = Some(words.join(" ")).filter(|_| !rehearsal);
            Ok(())
        });
        assert_eq!(outcome.is_ok(), made.borrow().is_some());
        (made.take(), requests.take())
    }

    #[test]
    fn only_what_is_refused_is_given_up() {
        for (refused, expected) in [
            (&[][..], Some("policy=delete a=1 b=1 c=1 x2")),
            (&["b=1"], Some("policy=delete a=1 b=2 c=1 x2")),
            (&["b=1", "b=2", "b=3", "x2"], Some("policy=delete a=1 c=1 x-1")),
            (&["a=1"], Some("policy=compact b=1 c=1 x2")),
            (&["a=1", "policy=compact"], None),
        ] {
            assert_eq!(created(refused, RDKafkaErrorCode::PolicyViolation).0.as_deref(), expected);
        }
    }

    #[test]
    fn an_outage_gives_nothing_up() {
        assert_eq!(created(&["b=1"], RDKafkaErrorCode::OperationTimedOut), (None, 1));
    }
}
