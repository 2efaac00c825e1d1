//! The settings that each kind of topic is created with, and those that it must have.

use std::collections::HashMap;

use crate::runtime::Purpose;

/// A topic's settings, as the broker reports them.
pub type Described = HashMap<String, String>;

/// No internal record is larger.
const INTERNAL_RECORD_BYTES: i64 = 640 << 10;

/// None leaves it to the settings, or else the broker.
pub fn partitions(purpose: Purpose) -> Option<u32> {
    match purpose {
        Purpose::Output => None,
        Purpose::Shuffle { tasks } | Purpose::Changelog { tasks } => Some(tasks),
        Purpose::Catalog | Purpose::Status => Some(1),
    }
}

pub fn needed(purpose: Purpose) -> &'static [(&'static str, &'static str)] {
    match purpose {
        Purpose::Output => &[],
        Purpose::Shuffle { .. } | Purpose::Catalog => {
            &[("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")]
        }
        Purpose::Changelog { .. } | Purpose::Status => &[("cleanup.policy", "compact")],
    }
}

/// Only closed segments are purged or compacted, so small ones keep topics small and restores short.
pub fn tuning(purpose: Purpose, exactly_once: bool) -> Vec<(&'static str, &'static str)> {
    // Without transactions a checkpoint can be torn, and the one before it must still be there.
    let tears = !exactly_once && matches!(purpose, Purpose::Changelog { .. });
    match purpose {
        Purpose::Output | Purpose::Catalog => Vec::new(),
        Purpose::Shuffle { .. } => vec![("segment.bytes", "52428800"), ("segment.ms", "180000")],
        Purpose::Changelog { .. } | Purpose::Status => vec![
            ("segment.bytes", "52428800"),
            ("segment.ms", "180000"),
            ("min.compaction.lag.ms", if tears { "3600000" } else { "60000" }),
            // A restore must end within this, or it could miss a tombstone.
            ("delete.retention.ms", "7200000"),
        ],
    }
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
    match purpose {
        Purpose::Output => return Ok(()),
        Purpose::Shuffle { .. } => need("cleanup.policy", "delete").and(kept_for_ever())?,
        Purpose::Changelog { .. } | Purpose::Status => need("cleanup.policy", "compact")?,
        Purpose::Catalog => need("cleanup.policy", "compact").or(kept_for_ever())?,
    }
    match number(described, "max.message.bytes") {
        Some(most) if most < INTERNAL_RECORD_BYTES => Err(format!(
            "has `max.message.bytes={most}`, and needs at least {INTERNAL_RECORD_BYTES}"
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHUFFLE: Purpose = Purpose::Shuffle { tasks: 1 };
    const CHANGELOG: Purpose = Purpose::Changelog { tasks: 1 };

    fn checked(purpose: Purpose, changes: &[(&str, &str)]) -> Result<(), String> {
        let settings = needed(purpose).iter().chain(changes).copied();
        check(purpose, &settings.map(|(name, value)| (name.into(), value.into())).collect())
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
            (SHUFFLE, "retention.ms", "604800000", "`-1`"),
            (SHUFFLE, "retention.bytes", "1000", "`-1`"),
            (CHANGELOG, "cleanup.policy", "compact,delete", "`compact`"),
            (CHANGELOG, "max.message.bytes", "1000", "at least 655360"),
            (Purpose::Catalog, "retention.ms", "1", "`-1`"),
        ] {
            let expected = format!("has `{name}={value}`, and needs {wanted}");
            assert_eq!(checked(purpose, &[(name, value)]), Err(expected));
        }
    }
}
