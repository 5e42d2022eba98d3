//! Nodes.

use std::fmt;

use super::{Meta, NodeImages, Quantities, Text, Time, fields::Condition, shared::List};

fields! {
    struct Node: Meta {
        spec: NodeSpec,
        status: NodeStatus,
    }

    struct NodeSpec {
        unschedulable: bool,
        taints: List<Taint>,
    }

    struct NodeStatus {
        allocatable: Quantities,
        conditions: List<Condition>,
    } lenient {
        volumes_attached: Vec<AttachedVolume>,
        node_info: NodeInfo,
        images: NodeImages,
        addresses: Vec<NodeAddress>,
    }

    struct NodeAddress {
        address: Text,
    }

    struct NodeInfo {
        os_image: Text,
    }

    struct AttachedVolume {
        name: Text,
    }

    struct Taint {
        key: Text,
        value: Text,
        effect: Text,
    } lenient {
        time_added: Option<Time>,
    }
}

impl Node {
    pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";
    pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
    pub(crate) const REGION: &str = "topology.kubernetes.io/region";
    pub(crate) const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
    pub(crate) const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";
    /// The status of the Ready condition: `True`, `False`, or `Unknown` once the kubelet is silent.
    pub(crate) fn readiness(&self) -> Option<&str> {
        let mut conditions = self.status.conditions.iter();
        Some(&conditions.find(|each| each.r#type == "Ready")?.status)
    }

    /// Makes Ready its only condition.
    pub(crate) fn set_readiness(&mut self, status: &str) {
        self.status.conditions = Condition::only("Ready", status);
    }

    /// Whether that label of it holds its name. Storage drivers have such labels of their own.
    pub(crate) fn is_named_by(&self, key: &str, value: &str) -> bool {
        !key.ends_with("/zone")
            && (self.meta.name == value || self.meta.labels.is(Self::HOSTNAME, value))
    }

    pub(crate) fn zone(&self) -> Option<&Text> {
        self.meta.labels.get(Self::ZONE)
    }

    /// Whether its role is to run an API server. RKE spells the role without a dash.
    pub(crate) fn has_server_role(&self) -> bool {
        const ROLES: [&str; 3] = [
            "node-role.kubernetes.io/control-plane",
            "node-role.kubernetes.io/controlplane",
            "node-role.kubernetes.io/master",
        ];
        ROLES.iter().any(|role| self.meta.labels.has(role))
    }

    /// The nodes of k3s and RKE have this role, since etcd is not a pod there.
    pub(crate) fn has_etcd_role(&self) -> bool {
        self.meta.labels.has("node-role.kubernetes.io/etcd")
    }

    pub(crate) fn is_control_plane(&self) -> bool {
        self.has_server_role() || self.has_etcd_role()
    }

    /// Cordons or uncordons it, with the taint that the node lifecycle controller keeps in step.
    pub(crate) fn set_unschedulable(&mut self, unschedulable: bool) {
        self.spec.unschedulable = unschedulable;
        if self.has_taint(&Taint::CORDON.key) != unschedulable {
            let others = (self.spec.taints.iter()).filter(|it| it.key != Taint::CORDON.key);
            let cordon = unschedulable.then_some(Taint::CORDON);
            self.spec.taints = others.cloned().chain(cordon).collect();
        }
    }

    pub(crate) fn has_taint(&self, key: &str) -> bool {
        self.spec.taints.iter().any(|taint| taint.key == key)
    }
}

impl Taint {
    /// The taint that follows a cordon.
    pub(crate) const CORDON: Self = Self {
        key: Text::new_static("node.kubernetes.io/unschedulable"),
        value: Text::new_static(""),
        effect: Text::new_static("NoSchedule"),
        time_added: None,
    };
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.value.as_str() {
            "" => write!(f, "{}:{}", self.key, self.effect),
            value => write!(f, "{}={value}:{}", self.key, self.effect),
        }
    }
}
