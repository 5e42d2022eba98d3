//! NodeResourcesFit.

use super::{
    cache::SchedulerCache,
    pod_info::{Amount, PodInfo},
};
use crate::cluster::NodeId;

/// The requests that the node has no room for.
pub(super) fn lacking<'s>(
    cache: &SchedulerCache,
    pod_info: &'s PodInfo,
    node: NodeId,
) -> impl Iterator<Item = &'s Amount> {
    pod_info
        .amounts
        .iter()
        .filter(move |amount| amount.units > cache.free(amount.column, node))
}
