//! Tells whether a plan's work falls apart by key, so that engines can share it with no shuffle.

use crate::event::{Column, Event, stable_hash};

use super::Plan;
use super::expr::Expr;
use super::pattern::Feed;

/// By stream, the slots of the key that every pattern gives it.
#[derive(Debug)]
pub struct CommonKeys(Vec<Vec<usize>>);

impl CommonKeys {
    /// None unless every pattern needs order, reads no other's matches, and keys each stream by
    /// the same fields as all others do.
    pub fn of(plan: &Plan) -> Option<Self> {
        let mut keys = vec![Vec::new(); plan.streams.len()];
        for pattern in &plan.patterns {
            for feed in &pattern.needs.feeds {
                let slots = key_slots(feed, plan).filter(|_| pattern.ordered)?;
                let known = &mut keys[feed.stream.index()];
                if slots.is_empty() || (!known.is_empty() && *known != slots) {
                    return None;
                }
                *known = slots;
            }
        }
        Some(Self(keys))
    }

    /// Which of `count` engines takes the event.
    #[inline]
    pub fn owner(&self, event: &Event, count: usize) -> usize {
        let parts = self.0[event.stream.index()].iter().map(|slot| stable_hash(event.value(*slot)));
        let hash = parts.fold(0u64, |hash, part| hash.rotate_left(21) ^ part);
        // A multiplication in place of a slower division.
        (((hash >> 32) * count as u64) >> 32) as usize
    }
}

fn key_slots(feed: &Feed, plan: &Plan) -> Option<Vec<usize>> {
    let stream = &plan.streams[feed.stream.index()];
    let decoded = |slot: &usize| !matches!(stream.projection.columns[*slot], Column::Derived(_));
    let slots = feed.key.iter().map(|part| match &part.expr {
        Expr::Field(field) => Some(field.slot as usize).filter(decoded),
        _ => None,
    });
    slots.collect::<Option<_>>().filter(|_| !stream.definition.fed_by_patterns)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{Catalog, Sources};
    use crate::plan::Rules;

    fn falls_apart(patterns: &[&str]) -> bool {
        let texts =
            patterns.iter().enumerate().map(|(n, text)| format!("  - PATTERN p{n} := {text}\n"));
        let file = format!(
            "tables: {{t: {{key: k, rows: [{{k: 1, v: 2}}]}}}}\npatterns:\n{}",
            String::from_iter(texts)
        );
        let catalog = Catalog::build(&Sources::of_file("p.yaml", &file)).into_result().unwrap();
        CommonKeys::of(&Plan::new(&catalog, Rules::default())).is_some()
    }

    #[test]
    fn only_one_key_for_each_stream_lets_work_be_shared() {
        let pair =
            |clause: &str| format!("A SEQ B FROM a AS A, b AS B {clause} WITHIN 1s INTO out");
        let by_id = &*pair("PARTITION BY id");
        assert!(falls_apart(&[by_id, &pair("WHERE A.id = B.id")]));
        assert!(falls_apart(&[&pair("PARTITION BY (A.id, B.owner) AS id, site")]));
        assert!(falls_apart(&[by_id, "C[2] FROM c AS C PARTITION BY site WITHIN 1s INTO out"]));
        for other in [
            &*pair(""),
            &pair("PARTITION BY site"),
            "C[2] FROM c AS C PARTITION BY LOWER(site) AS site WITHIN 1s INTO out",
            "C[2] FROM c AS C PARTITION BY LOOKUP(t, site) AS site WITHIN 1s INTO out",
            "C SEQ D FROM c AS C, c AS D PARTITION BY (C.payee, D.payer) AS id WITHIN 1s INTO out",
            "A FROM a AS A PARTITION BY id INTO out",
            "O[2] FROM out AS O PARTITION BY key WITHIN 1s INTO more",
        ] {
            assert!(!falls_apart(&[by_id, other]), "{other}");
        }
    }
}
