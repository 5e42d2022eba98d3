//! The default scheduler: one file for each family of filter, and the ledger that they read.

mod anti_affinity_index;
mod attachments;
mod attempt;
pub(super) mod explain;
mod full_nodes;
mod host_ports;
mod ledger;
mod newcomer;
mod node_affinity;
mod nodes;
mod pending;
mod pod_affinity;
mod pod_info;
pub(super) mod preemption;
mod resources;
pub(super) mod scoring;
mod taints;
mod topology_spread;
pub(super) mod unmodelled;
mod volume_binding;
mod volume_limits;
mod volume_restrictions;

pub(super) use attempt::Attempt;
pub(super) use ledger::{Ledger, Life};
pub(super) use newcomer::Newcomer;
pub(super) use nodes::NodeTable;
pub(super) use pending::Pending;
pub(super) use volume_binding::ClaimSource;
pub(super) use volume_restrictions::explain_shared_volumes;
