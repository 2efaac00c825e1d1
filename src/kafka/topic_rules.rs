//! The settings that each kind of topic is created with, and those that it must have.

use super::admin_requests::Described;
use super::topic_creation::Wish;
use crate::event::{MILLISECOND, Spelled};
use crate::runtime::Purpose;

/// No internal record is larger.
const INTERNAL_RECORD_BYTES: i64 = 640 << 10;

/// Under these, a shuffle could lose records to an outage or a backlog of ordinary length.
const LEAST_SHUFFLE_RETENTION: [(&str, i64); 2] =
    [("retention.ms", 3_600_000), ("retention.bytes", 1 << 30)];

/// For ever; 365, 90, 30, 14, 7, 5, 3, 2 and 1 days; 6 hours and 1.
const RETENTIONS_MS: &[&str] = &[
    "-1",
    "31536000000",
    "7776000000",
    "2592000000",
    "1209600000",
    "604800000",
    "432000000",
    "259200000",
    "172800000",
    "86400000",
    "21600000",
    "3600000",
];

/// None leaves it to the settings, or else the broker.
pub fn partitions(purpose: Purpose) -> Option<u32> {
    match purpose {
        Purpose::Output => None,
        Purpose::Shuffle { tasks } | Purpose::Changelog { tasks } => Some(tasks),
        Purpose::Catalog | Purpose::Status => Some(1),
    }
}

/// The topic isn't created without these.
pub fn needed(purpose: Purpose) -> &'static [(&'static str, &'static str)] {
    match purpose {
        Purpose::Output => &[],
        Purpose::Shuffle { .. } | Purpose::Catalog => &[("cleanup.policy", "delete")],
        Purpose::Changelog { .. } | Purpose::Status => &[("cleanup.policy", "compact")],
    }
}

/// What it is created with besides, as far as the cluster allows.
pub fn wishes(purpose: Purpose, exactly_once: bool) -> Vec<Wish> {
    use Wish::{Either, Setting};
    // Only closed segments are purged or compacted, so small ones keep topics small and restores
    // short.
    let segments = [
        Setting("segment.bytes", &["52428800"]),
        Setting("segment.ms", &["180000", "600000", "14400000"]),
    ];
    // Without transactions a checkpoint can be torn, and the one before it must still be there.
    let tears = !exactly_once && matches!(purpose, Purpose::Changelog { .. });
    let own = match purpose {
        Purpose::Output => return Vec::new(),
        // Its keys are unique, so compaction keeps for ever what retention may not.
        Purpose::Catalog => {
            let or_compacted = |limit| Either([(limit, "-1"), ("cleanup.policy", "compact")]);
            return ["retention.ms", "retention.bytes"].map(or_compacted).into();
        }
        Purpose::Shuffle { .. } => {
            [Setting("retention.ms", RETENTIONS_MS), Setting("retention.bytes", &["-1"])]
        }
        Purpose::Changelog { .. } | Purpose::Status => [
            Setting("min.compaction.lag.ms", if tears { &["3600000"] } else { &["60000"] }),
            // A restore must end within this, or it could miss a tombstone.
            Setting("delete.retention.ms", &["7200000"]),
        ],
    };
    [own, segments].concat()
}

pub fn number(described: &Described, name: &str) -> Option<i64> {
    described.get(name)?.parse().ok()
}

/// Refuses settings under which an internal topic could lose records. What the broker doesn't
/// report passes.
pub fn check(purpose: Purpose, described: &Described) -> Result<(), String> {
    let need = |name: &str, wanted: &str| match described.get(name) {
        Some(value) if value != wanted => {
            Err(format!("has `{name}={value}`, and needs `{wanted}`"))
        }
        _ => Ok(()),
    };
    let kept_for_ever = || need("retention.ms", "-1").and(need("retention.bytes", "-1"));
    let kept_long = |(name, least)| match number(described, name) {
        Some(limit) if (0..least).contains(&limit) => {
            Err(format!("has `{name}={limit}`, and needs `-1`, or at least {least}"))
        }
        _ => Ok(()),
    };
    match purpose {
        Purpose::Output => return Ok(()),
        Purpose::Shuffle { .. } => {
            need("cleanup.policy", "delete")?;
            LEAST_SHUFFLE_RETENTION.into_iter().try_for_each(kept_long)?
        }
        Purpose::Changelog { .. } | Purpose::Status => need("cleanup.policy", "compact")?,
        Purpose::Catalog => need("cleanup.policy", "compact")
            .or_else(|_| kept_for_ever().map_err(|why| why + ", or `cleanup.policy=compact`"))?,
    }
    match number(described, "max.message.bytes") {
        Some(most) if most < INTERNAL_RECORD_BYTES => Err(format!(
            "has `max.message.bytes={most}`, and needs at least {INTERNAL_RECORD_BYTES}"
        )),
        _ => Ok(()),
    }
}

/// What a limited retention means for a shuffle. It completes a sentence whose subject is the topic.
pub fn risk(purpose: Purpose, described: &Described) -> Option<String> {
    let limit = |name| number(described, name).filter(|limit| *limit >= 0);
    let time = limit("retention.ms").map(|ms| Spelled(ms.saturating_mul(MILLISECOND)).to_string());
    let size = limit("retention.bytes").map(|bytes| format!("{bytes} bytes a partition"));
    let limits: Vec<_> = time.into_iter().chain(size).collect();
    (matches!(purpose, Purpose::Shuffle { .. }) && !limits.is_empty()).then(|| {
        format!(
            "keeps records for only {}. If the application is stopped or behind for longer, events \
             on their way to their task expire: it then stops, and needs `sequela reset`",
            limits.join(" or ")
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHUFFLE: Purpose = Purpose::Shuffle { tasks: 1 };
    const CHANGELOG: Purpose = Purpose::Changelog { tasks: 1 };

    fn described(purpose: Purpose, changes: &[(&str, &str)]) -> Described {
        let settings = needed(purpose).iter().chain(changes).copied();
        settings.map(|(name, value)| (name.into(), value.into())).collect()
    }

    fn checked(purpose: Purpose, changes: &[(&str, &str)]) -> Result<(), String> {
        check(purpose, &described(purpose, changes))
    }

    #[test]
    fn a_shuffle_with_a_long_retention_passes_with_a_warning() {
        for retention in RETENTIONS_MS {
            let settings = described(SHUFFLE, &[("retention.ms", retention)]);
            assert_eq!(check(SHUFFLE, &settings), Ok(()));
            assert_eq!(risk(SHUFFLE, &settings).is_none(), *retention == "-1");
            assert_eq!(risk(CHANGELOG, &settings), None);
        }
    }

    #[test]
    fn what_is_created_passes() {
        for purpose in [Purpose::Output, SHUFFLE, CHANGELOG, Purpose::Catalog, Purpose::Status] {
            assert_eq!(checked(purpose, &[]), Ok(()));
        }
        let compacted = [("cleanup.policy", "compact"), ("retention.ms", "1")];
        assert_eq!(checked(Purpose::Catalog, &compacted), Ok(()));
    }

    #[test]
    fn what_could_lose_records_is_named() {
        for (purpose, name, value, wanted) in [
            (SHUFFLE, "cleanup.policy", "compact", "`delete`"),
            (SHUFFLE, "retention.ms", "3599999", "`-1`, or at least 3600000"),
            (SHUFFLE, "retention.bytes", "1000", "`-1`, or at least 1073741824"),
            (CHANGELOG, "cleanup.policy", "compact,delete", "`compact`"),
            (CHANGELOG, "max.message.bytes", "1000", "at least 655360"),
            (Purpose::Catalog, "retention.ms", "31536000000", "`-1`, or `cleanup.policy=compact`"),
        ] {
            let expected = format!("has `{name}={value}`, and needs {wanted}");
            assert_eq!(checked(purpose, &[(name, value)]), Err(expected));
        }
    }
}
