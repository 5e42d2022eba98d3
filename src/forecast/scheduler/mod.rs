//! The default scheduler: one file for each filter plugin, and the cache that they read.

mod anti_affinity_index;
mod attachments;
mod attempt;
mod cache;
mod csi_migration;
pub(super) mod explain;
mod full_nodes;
pub(super) mod hazards;
mod host_ports;
mod new_nodes;
mod new_pod;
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
pub(super) mod unexplained;
mod unknown_fields;
pub(super) mod unmodelled;
mod volume_binding;
mod volume_limits;
mod volume_restrictions;

pub(super) use attempt::Attempt;
pub(super) use cache::{Lifecycle, SchedulerCache, Tables};
pub(super) use new_nodes::{NewNode, runs_daemon};
pub(super) use new_pod::NewPod;
pub(super) use nodes::NodeTable;
pub(super) use pending::Pending;
pub(super) use volume_binding::ClaimSource;
pub(super) use volume_restrictions::{explain_host_path_volumes, explain_shared_volumes};
