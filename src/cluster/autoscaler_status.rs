//! What the cluster autoscaler writes of itself into its status ConfigMap.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Cluster, Meta, Text, fields::from_text};

const DOCUMENT: &str = "the YAML that the cluster autoscaler writes since 1.30";

fields! {
    /// The one ConfigMap that is read.
    struct AutoscalerConfigMap: Meta {
        data: AutoscalerData,
    }

    struct AutoscalerData {
        status: StatusDocument,
    }

    struct AutoscalerStatus {
        /// `Running`, or `Initializing`.
        autoscaler_status: Text,
        cluster_wide: ClusterWide,
        node_groups: Vec<NodeGroup>,
    }

    struct ClusterWide {
        health: Activity,
    }

    struct NodeGroup {
        name: Text,
        health: GroupHealth,
        scale_up: Activity,
    }

    struct GroupHealth {
        /// `Healthy` or `Unhealthy`.
        status: Text,
        node_counts: NodeCounts,
        cloud_provider_target: i64,
        /// Always written, so a status without it is of a format that is not known.
        min_size: Option<i64>,
        max_size: i64,
    }

    struct NodeCounts {
        registered: RegisteredNodes,
    }

    struct RegisteredNodes {
        total: i64,
    }

    struct Activity {
        /// Such as `Healthy` for health, or `Backoff` for a scale-up.
        status: Text,
    }
}

/// The YAML document in the ConfigMap's `status` key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct StatusDocument(pub(crate) AutoscalerStatus);

impl GroupHealth {
    pub(crate) fn least(&self) -> i64 {
        self.min_size.unwrap_or_default()
    }
}

impl AutoscalerConfigMap {
    pub(crate) const NAMESPACE: &str = "kube-system";
    pub(crate) const NAME: &str = "cluster-autoscaler-status";

    pub(crate) fn of(cluster: &Cluster) -> Option<&Self> {
        cluster.get(Self::NAMESPACE, Self::NAME)
    }

    pub(crate) fn status(&self) -> &AutoscalerStatus {
        &self.data.status.0
    }

    /// Nearly any text is YAML of some sort, so a status is known by the fields that it must have.
    pub(super) fn check(&self) -> Result<(), String> {
        let status = self.status();
        let is_whole = |group: &NodeGroup| {
            let health = &group.health;
            let counts = [
                health.min_size,
                Some(health.max_size),
                Some(health.cloud_provider_target),
                Some(health.node_counts.registered.total),
            ];
            let is_count = |count: Option<i64>| count.is_some_and(|it| u32::try_from(it).is_ok());
            !group.name.is_empty() && counts.into_iter().all(is_count)
        };
        match matches!(&*status.autoscaler_status, "Running" | "Initializing")
            && status.node_groups.iter().all(is_whole)
        {
            true => Ok(()),
            false => Err(format!("data.status must be {DOCUMENT}")),
        }
    }
}

impl<'de> Deserialize<'de> for StatusDocument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |yaml: &str| serde_saphyr::from_str(yaml).ok().map(Self);
        from_text(deserializer, DOCUMENT, parse)
    }
}

impl Serialize for StatusDocument {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // JSON is YAML too.
        serializer.collect_str(&serde_json::json!(self.0))
    }
}
