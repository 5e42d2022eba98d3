//! The few flags of the cluster autoscaler that decide whether it takes a node.

use super::Cluster;

/// Each field is named for its flag.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AutoscalerFlags {
    pub(crate) scale_down_enabled: bool,
    pub(crate) scale_down_utilization_threshold: f64,
    pub(crate) scale_down_gpu_utilization_threshold: f64,
    pub(crate) ignore_daemonsets_utilization: bool,
    pub(crate) ignore_mirror_pods_utilization: bool,
    pub(crate) skip_nodes_with_system_pods: bool,
    pub(crate) skip_nodes_with_local_storage: bool,
    pub(crate) skip_nodes_with_custom_controller_pods: bool,
    pub(crate) expendable_pods_priority_cutoff: i32,
    pub(crate) max_graceful_termination_sec: u32,
    /// At 0 there is no limit.
    pub(crate) max_nodes_total: usize,
}

impl Default for AutoscalerFlags {
    fn default() -> Self {
        Self {
            scale_down_enabled: true,
            scale_down_utilization_threshold: 0.5,
            scale_down_gpu_utilization_threshold: 0.5,
            ignore_daemonsets_utilization: false,
            ignore_mirror_pods_utilization: false,
            skip_nodes_with_system_pods: true,
            skip_nodes_with_local_storage: true,
            skip_nodes_with_custom_controller_pods: true,
            expendable_pods_priority_cutoff: -10,
            max_graceful_termination_sec: 600,
            max_nodes_total: 0,
        }
    }
}

impl AutoscalerFlags {
    /// `None` where its pod cannot be seen, as in a managed cluster.
    pub(crate) fn of(_cluster: &Cluster) -> Option<Self> {
        None
    }
}
