//! Pods: the most numerous fact, so the smallest.

use super::{
    Health, Image, Kind, List, Meta, PodSpec, PolicyView, Shared, TOKEN_VOLUME, Text, TimeToReady,
    Volume, annotation, pod_status::PodStatus,
};

fields! {
    /// A pod as it is read, before it is reduced.
    struct PodFields {
        metadata: Meta,
        spec: PodSpec,
        status: PodStatus,
        policy_view: Option<PolicyView>,
    } lenient {
        // Not a field of Kubernetes. It stands in for the times in the status.
        time_to_ready: TimeToReady,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pod {
    pub(crate) meta: Meta,
    /// Empty until it is scheduled.
    pub(crate) node: Text,
    /// Without the node's name, so that replicas share it.
    pub(crate) spec: Shared<PodSpec>,
    pub(crate) state: Shared<PodState>,
    pub(crate) policy_view: Option<PolicyView>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodState {
    pub(crate) phase: Text,
    /// The STATUS column of `kubectl get pods`.
    pub(crate) column: Text,
    pub(crate) health: Health,
    pub(crate) restarts: i32,
    pub(crate) nominated_node: Text,
    /// The reason of its DisruptionTarget condition, such as `EvictionByEvictionAPI`, or empty.
    pub(crate) disruption: Text,
    /// Why no node takes it, in the scheduler's words, or empty.
    pub(crate) scheduler_message: Text,
    pub(crate) time_to_ready: TimeToReady,
    /// The topics that its containers [mention](super::mentions), if a topic selects it.
    pub(crate) mentions: List<Text>,
    /// The ConfigMaps that it mounts, if a topic selects it.
    pub(crate) config_maps: List<Text>,
    /// The images that its kubelet fails to pull, or lacks and may not pull.
    pub(crate) missing_images: List<Image>,
    /// Whether no kubelet has got as far as its first container.
    pub(crate) is_being_created: bool,
    /// Whether it is being created, and mounts a Secret or a ConfigMap, which may not exist.
    pub(crate) may_await_config: bool,
}

impl PodFields {
    /// Whether `Pod::from` makes the same spec and state of both, if their specs are the same, but
    /// for their time to turn Ready.
    pub(crate) fn reduces_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.metadata, &other.metadata);
        self.status == other.status
            && ours.generation == theirs.generation
            && ours.is_deleting() == theirs.is_deleting()
            && ours.owner_references == theirs.owner_references
    }
}

impl From<PodFields> for Pod {
    fn from(fields: PodFields) -> Self {
        let time_to_ready = fields.known_time_to_ready();
        let (meta, mut spec, status) = (fields.metadata, fields.spec, fields.status);
        let is_being_created = status.is_being_created();
        let is_config = |it: &Volume| it.is_name_only() && !it.name.starts_with(TOKEN_VOLUME);
        let state = PodState {
            phase: status.phase.clone(),
            column: status.column(&spec, meta.is_deleting()),
            health: status.health(&spec),
            restarts: status.restarts(),
            nominated_node: status.nominated_node_name.clone(),
            disruption: status.disruption(),
            scheduler_message: status.scheduler_message(),
            time_to_ready,
            mentions: status.mentions.clone(),
            config_maps: status.config_maps.clone(),
            missing_images: status.missing_images(&spec),
            is_being_created,
            may_await_config: is_being_created && spec.volumes.iter().any(is_config),
        };
        // An update of its spec raises a pod's generation.
        spec.may_be_resized = status.apply_resize(&mut spec) || meta.generation > 1;
        let node = std::mem::take(&mut spec.node_name);
        // A DaemonSet pins each pod by an affinity of its own, which has done its work once bound.
        if !node.is_empty()
            && meta.controller_kind() == Some(Kind::DaemonSet)
            && let Some(affinity) = &mut spec.affinity
        {
            let mut unpinned = (**affinity).clone();
            unpinned.node_affinity.required = None;
            *affinity = Shared::new(unpinned);
        }
        Self {
            meta,
            node,
            spec: spec.share(),
            state: Shared::new(state),
            policy_view: fields.policy_view,
        }
    }
}

impl Pod {
    /// The state of a replica that differs from this pod in nothing else.
    pub(crate) fn state_with(&self, time_to_ready: TimeToReady) -> Shared<PodState> {
        if time_to_ready == self.state.time_to_ready {
            return self.state.clone();
        }
        Shared::new(PodState {
            time_to_ready,
            ..PodState::clone(&self.state)
        })
    }

    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.state.phase.as_str(), "Succeeded" | "Failed")
    }

    /// Whether it ended because its kubelet shut down or ran short, or because its Node is gone.
    pub(crate) fn was_killed(&self) -> bool {
        let reason = self.state.disruption.as_str();
        self.is_finished() && matches!(reason, "TerminationByKubelet" | "DeletionByPodGC")
    }

    /// Neither finished nor being deleted: a pod that its controller counts.
    pub(crate) fn is_active(&self) -> bool {
        !self.is_finished() && !self.meta.is_deleting()
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.state.health == Health::Ready
    }

    /// Ready and not being deleted: a pod that its budget counts.
    pub(crate) fn is_healthy(&self) -> bool {
        self.is_ready() && !self.meta.is_deleting()
    }

    /// For a pod that is not Ready: its STATUS column, unless that hides the trouble.
    pub(crate) fn unready_state(&self) -> &str {
        match self.state.column.as_str() {
            "Running" => "not Ready",
            column => column,
        }
    }

    /// Whether its containers have run, and so its node has their images and gave it a sandbox.
    pub(crate) fn has_started(&self) -> bool {
        let state = &self.state;
        state.phase == "Running"
            && state.missing_images.is_empty()
            && (state.health != Health::Failing || state.restarts > 0)
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.state.phase == "Pending"
    }

    /// The mirror of a pod that the kubelet runs from a file.
    pub(crate) fn is_static(&self) -> bool {
        self.meta.annotations.has(annotation::MIRROR)
    }

    /// A static or DaemonSet pod, of which every node like its own has one.
    pub(crate) fn belongs_to_node(&self) -> bool {
        self.is_static() || (self.meta.controller()).is_some_and(|owner| owner.kind == "DaemonSet")
    }

    /// Unfinished, not static, and with no controlling owner.
    pub(crate) fn is_bare(&self) -> bool {
        !self.is_finished() && !self.is_static() && self.meta.controller().is_none()
    }
}
