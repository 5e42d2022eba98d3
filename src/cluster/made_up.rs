//! Facts that no API server has sent: what objects become in a simulated cluster.

use std::sync::{Arc, LazyLock};

use super::{
    Claim, Health, Job, Kind, List, Meta, Node, NodeClaim, NodeImages, NodePool, Object, OwnerRef,
    PersistentVolume, Pod, PodSpec, Quantities, Shared, Text, annotation,
    fields::Condition,
    pod::{PodFields, PodState},
    storage::ClaimRef,
};

impl Pod {
    /// As its controller creates it, before it has a node.
    pub(crate) fn unscheduled(meta: Meta, spec: &Shared<PodSpec>) -> Self {
        static BLANK: LazyLock<Pod> = LazyLock::new(|| PodFields::default().into());
        let spec = match spec.node_name.is_empty() {
            true => spec.clone(),
            false => Shared::new(PodSpec {
                node_name: Text::default(),
                ..PodSpec::clone(spec)
            }),
        };
        Self {
            meta,
            spec,
            ..BLANK.clone()
        }
    }

    /// The same pod on that node, or on none if the name is empty.
    pub(crate) fn placed(&self, node: &Text, health: Health) -> Self {
        let has_started =
            health == Health::Ready || (health == Health::Failing && !node.is_empty());
        let phase = Text::new_static(if has_started { "Running" } else { "Pending" });
        let state = PodState {
            column: phase.clone(),
            phase,
            health,
            nominated_node: Text::default(),
            missing_images: List::default(),
            is_being_created: false,
            may_await_config: false,
            ..PodState::clone(&self.state)
        };
        Self {
            node: node.clone(),
            state: Shared::new(state),
            ..self.clone()
        }
    }

    /// A replacement is taken to be configured, and to start, as the pod that it replaces.
    pub(crate) fn inherit_evidence(&mut self, origin: &Self) {
        self.state = Shared::new(PodState {
            time_to_ready: origin.state.time_to_ready,
            mentions: origin.state.mentions.clone(),
            config_maps: origin.state.config_maps.clone(),
            ..PodState::clone(&self.state)
        });
    }
}

impl Claim {
    /// The claim and the volume, once they are bound to each other.
    pub(crate) fn bound_to(&self, volume: &PersistentVolume) -> [Object; 2] {
        let (mut claim, mut volume) = (self.clone(), volume.clone());
        claim.spec.volume_name = volume.meta.name.clone();
        claim.meta.annotations =
            (claim.meta.annotations).with(annotation::BIND_COMPLETED, "yes".into());
        volume.spec.claim_ref = Some(ClaimRef {
            namespace: claim.meta.namespace.clone(),
            name: claim.meta.name.clone(),
        });
        (claim.status.phase, volume.status.phase) = ("Bound".into(), "Bound".into());
        [
            Object::PersistentVolumeClaim(Arc::new(claim)),
            Object::PersistentVolume(Arc::new(volume)),
        ]
    }
}

impl Job {
    pub(crate) fn mark_failed(&mut self) {
        self.status.conditions = Condition::only("Failed", "True");
    }
}

impl Node {
    /// A new node like this one. It has none of `passing_taints`, nor the taints that follow a
    /// node's conditions.
    pub(crate) fn twin(&self, name: Text, passing_taints: &[String]) -> Self {
        let mut twin = self.relabelled(&name, |key, value| self.is_named_by(key, value));
        let taints = self.spec.taints.iter().filter(|taint| {
            !taint.key.starts_with("node.kubernetes.io/")
                && passing_taints.iter().all(|key| taint.key != key)
        });
        twin.spec.taints = taints.cloned().collect();
        twin.spec.unschedulable = false;
        twin.set_readiness("True");
        twin.status.volumes_attached.clear();
        twin.status.addresses.clear();
        twin.status.images = NodeImages::of_new_node();
        twin.meta.deletion_timestamp = None;
        twin.meta.name = name;
        twin
    }

    /// A copy in which the labels that `changes` picks have that value.
    pub(crate) fn relabelled(&self, value: &Text, changes: impl Fn(&str, &str) -> bool) -> Self {
        let changed = (self.meta.labels.iter()).filter(|(key, value)| changes(key, value));
        let mut copy = self.clone();
        copy.meta.labels =
            (self.meta.labels).with(changed.map(|(key, _)| (key.clone(), value.clone())));
        copy
    }
}

impl NodeClaim {
    /// The reference that the Node of that name holds, where its claim is named after it.
    pub(crate) fn reference(node: &Text) -> OwnerRef {
        OwnerRef {
            api_version: Kind::NodeClaim.api_version().into(),
            kind: Kind::NodeClaim.name().into(),
            name: node.clone(),
            ..OwnerRef::default()
        }
    }

    /// The claim of a node that the pool has just added.
    pub(crate) fn initialized(pool: &NodePool, node: &Node, capacity: &Quantities) -> Self {
        let mut claim = Self::default();
        claim.meta.name = node.meta.name.clone();
        claim.spec = pool.spec.template.spec.clone();
        claim.status.capacity = capacity.clone();
        claim.status.conditions = Condition::only("Initialized", "True");
        claim
    }
}

impl Object {
    /// The reference that the objects which it controls hold.
    pub(crate) fn as_controller(&self) -> OwnerRef {
        OwnerRef {
            api_version: Text::new_static(self.kind().api_version()),
            kind: Text::new_static(self.kind().name()),
            name: self.meta().name.clone(),
            uid: self.meta().uid.clone(),
            controller: true,
        }
    }
}
