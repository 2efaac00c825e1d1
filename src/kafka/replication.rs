//! What a commit is worth: how many copies a topic is created with, and warnings of too few.

use super::admin_requests::Described;
use super::topic_creation::Wish;
use super::topic_rules::number;

const MIN_IN_SYNC: &str = "min.insync.replicas";
const UNCLEAN: &str = "unclean.leader.election.enable";

fn elects_uncleanly(settings: &Described) -> bool {
    settings.get(UNCLEAN).is_some_and(|value| value == "true")
}

/// Stock Kafka keeps one copy however many brokers it has. These raise what a broker's `defaults`
/// show to be unsafe, and never lower what an operator chose. `asked` is the user's own count.
pub fn wishes(brokers: usize, defaults: &Described, asked: Option<i32>) -> Vec<Wish> {
    let usual = number(defaults, "default.replication.factor").map(|count| count as i32);
    let raised = (asked.is_none() && usual == Some(1)).then_some(brokers.min(3) as i32);
    let copies = asked.or(raised).or(usual).unwrap_or(1);
    let wishes = [
        raised.filter(|count| *count > 1).map(Wish::Replicas),
        (copies >= 3 && number(defaults, MIN_IN_SYNC) == Some(1))
            .then_some(Wish::Setting(MIN_IN_SYNC, &["2"])),
        elects_uncleanly(defaults).then_some(Wish::Setting(UNCLEAN, &["false"])),
    ];
    wishes.into_iter().flatten().collect()
}

/// How one broker's loss could undo commits to a topic, or stop them. Each completes a sentence
/// whose subject is the topic.
pub fn risks(brokers: usize, copies: usize, settings: &Described) -> Vec<String> {
    let in_sync = number(settings, MIN_IN_SYNC).map(|count| count as usize);
    let mut risks = Vec::new();
    if copies == 1 && brokers > 1 {
        risks.push(format!(
            "has a single copy, though the cluster has {brokers} brokers: commits stop while that \
             broker is away, and are lost with its disk. Give it more replicas, and set \
             `topics.replication_factor` for new topics"
        ));
    }
    if copies > 1 && in_sync == Some(1) {
        risks.push(format!(
            "has `{MIN_IN_SYNC}=1`: a commit may reach only one broker, and be lost with it. Use \
             2, with three replicas"
        ));
    }
    if copies > 1 && in_sync.is_some_and(|in_sync| in_sync >= copies) {
        risks.push(format!(
            "needs all its {copies} replicas in sync (`{MIN_IN_SYNC}`): commits stop while any of \
             their brokers is away"
        ));
    }
    if copies > 1 && elects_uncleanly(settings) {
        risks.push(format!(
            "has `{UNCLEAN}=true`: a replica that is behind may become its leader, and commits \
             are then lost"
        ));
    }
    risks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(copies: i32, in_sync: i32, unclean: bool) -> Described {
        Described::from([
            ("default.replication.factor".into(), copies.to_string()),
            (MIN_IN_SYNC.into(), in_sync.to_string()),
            (UNCLEAN.into(), unclean.to_string()),
        ])
    }

    #[test]
    fn only_unsafe_defaults_are_raised() {
        let (stock, two) = (settings(1, 1, false), Wish::Setting(MIN_IN_SYNC, &["2"]));
        assert_eq!(wishes(1, &stock, None), []);
        assert_eq!(wishes(2, &stock, None), [Wish::Replicas(2)]);
        assert_eq!(wishes(9, &stock, None), [Wish::Replicas(3), two]);
        assert_eq!(wishes(9, &stock, Some(2)), []);
        assert_eq!(wishes(9, &stock, Some(4)), [two]);
        assert_eq!(wishes(9, &settings(4, 3, false), None), []);
        assert_eq!(wishes(3, &settings(3, 2, true), None), [Wish::Setting(UNCLEAN, &["false"])]);
        assert_eq!(wishes(3, &Described::new(), None), []);
    }

    #[test]
    fn each_risk_is_named_alone() {
        assert_eq!(risks(1, 1, &settings(1, 1, true)), [""; 0]);
        assert_eq!(risks(3, 3, &settings(3, 2, false)), [""; 0]);
        assert_eq!(risks(3, 3, &Described::new()), [""; 0]);
        for (copies, in_sync, unclean, named) in [
            (1, 1, false, "a single copy"),
            (3, 1, false, "only one broker"),
            (2, 2, false, "all its 2 replicas"),
            (3, 2, true, UNCLEAN),
        ] {
            let found = risks(3, copies, &settings(1, in_sync, unclean));
            assert!(found.len() == 1 && found[0].contains(named), "{found:?}");
        }
    }
}
