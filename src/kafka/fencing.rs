//! Ends the transaction that a dead worker left open.
//!
//! Until it ends, every `read_committed` reader of its partitions waits, and the broker would take
//! `transaction.timeout.ms` and up to ten seconds more. So each commit signs its offsets, and a
//! task's new owner takes over the signer's `transactional.id` if the signer has left the group,
//! which aborts the transaction at once. This only saves time: no guarantee rests on it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rdkafka::producer::Producer as _;

use super::cluster::{Cluster, PATIENCE};
use super::group_offsets::GroupOffsets;
use super::member::Member;
use super::producer::Producer;

const VERSION: &str = "1 ";

/// The metadata of a committed shuffle offset.
pub fn signature(transactional_id: &str) -> String {
    format!("{VERSION}{transactional_id}")
}

pub fn fence_departed_owners(
    cluster: &Arc<Cluster>,
    member: &Member,
    own_id: &str,
    tasks: &[u32],
) -> Result<(), Box<dyn std::error::Error>> {
    let shuffle = |task: &u32| (member.shuffle.as_str().into(), *task as i32);
    let partitions: Vec<_> = tasks.iter().map(shuffle).collect();
    let committed = GroupOffsets::new(cluster, &member.group)?.committed(&partitions)?;
    let signatures = committed.iter().flatten().map(|(_, signature)| signature);
    let mut signers: BTreeSet<_> = signatures.filter_map(|it| it.strip_prefix(VERSION)).collect();
    let prefix = format!("{}-", member.group);
    signers.retain(|id| *id != own_id && id.starts_with(&prefix));
    if signers.is_empty() {
        return Ok(());
    }
    let members = cluster.members(&member.group)?;
    // We are a member ourselves, so an empty list is no answer.
    for id in signers.into_iter().filter(|_| !members.is_empty()) {
        if !members.iter().any(|client_id| client_id.ends_with(id)) {
            Producer::new(cluster, Some(id))?.client.init_transactions(PATIENCE)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_signature_is_pinned() {
        assert_eq!(super::signature("fraud-host-0"), "1 fraud-host-0");
    }
}
