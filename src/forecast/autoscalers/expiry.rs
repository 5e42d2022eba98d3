//! When Karpenter's nodes expire, and which of them go together.

use serde::Serialize;

use crate::cluster::{NodeClaim, Snapshot, Text, Time};
use crate::forecast::context::LONGEST_WAIT_SECONDS;

/// Nodes that expire so close together that the pods of one have no time to recover before the
/// next is drained.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Expiry {
    /// When the first of them expires.
    pub(crate) at: Time,
    pub(crate) nodes: Vec<Text>,
}

/// Of the named nodes, those that expire, soonest first.
pub(crate) fn expiries<'n>(
    snapshot: &Snapshot,
    nodes: impl IntoIterator<Item = &'n str>,
) -> Vec<Expiry> {
    let expiry_of = |name| {
        let claim = NodeClaim::of(snapshot, snapshot.get("", name)?)?;
        Some((claim.expires_at()?, name))
    };
    let mut expiring = Vec::from_iter(nodes.into_iter().filter_map(expiry_of));
    expiring.sort_unstable();
    let mut groups: Vec<Expiry> = Vec::new();
    for (at, name) in expiring {
        match groups.last_mut() {
            Some(group) if at.seconds_since(group.at) <= LONGEST_WAIT_SECONDS => {
                group.nodes.push(name.into());
            }
            _ => groups.push(Expiry {
                at,
                nodes: vec![name.into()],
            }),
        }
    }
    groups
}
