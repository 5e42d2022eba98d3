//! NodeResourcesFit.

use super::{
    ledger::Ledger,
    pod_info::{Amount, Shape},
};
use crate::cluster::NodeId;

/// The requests that the node has no room for.
pub(super) fn lacking<'s>(
    ledger: &Ledger,
    shape: &'s Shape,
    node: NodeId,
) -> impl Iterator<Item = &'s Amount> {
    shape
        .amounts
        .iter()
        .filter(move |amount| amount.units > ledger.free(amount.column, node))
}
