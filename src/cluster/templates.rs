//! What the workload kinds have in common: a pod template, and a number of replicas.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Autoscaler, Cluster, Kind, Meta, Object, ReplicaSet, Template, annotation};

impl Kind {
    /// The kind whose fact holds all that matters of this kind's spec. The facts of Deployments and
    /// CronJobs have no template, and a DaemonSet's has no selector.
    pub(crate) fn maker(self) -> Self {
        match self {
            Self::CronJob => Self::Job,
            Self::Deployment | Self::DaemonSet => Self::ReplicaSet,
            kind => kind,
        }
    }

    /// A whole workload as an object of its [`Self::maker`], annotated as its pods are.
    pub(crate) fn as_maker(self, whole: &Value) -> Vec<u8> {
        let spec = match self {
            Self::CronJob => &whole["spec"]["jobTemplate"]["spec"],
            _ => &whole["spec"],
        };
        let metadata = json!({
            "name": whole["metadata"]["name"],
            "namespace": whole["metadata"]["namespace"],
            "annotations": spec["template"]["metadata"]["annotations"],
        });
        let maker = json!({"metadata": metadata, "spec": spec});
        maker.to_string().into_bytes()
    }
}

impl Object {
    /// A pod is its own template.
    pub(crate) fn template(&self) -> Option<Template> {
        let template = match self {
            Self::ReplicaSet(set) | Self::ReplicationController(set) => set.spec.template.clone(),
            Self::StatefulSet(set) => set.spec.template.clone(),
            Self::Job(job) => job.spec.template.clone(),
            Self::Pod(pod) => Template {
                labels: pod.meta.labels.clone(),
                annotations: pod.meta.annotations.clone(),
                spec: pod.spec.clone(),
                policy_view: pod.policy_view.clone(),
            },
            _ => return None,
        };
        (!template.spec.containers.is_empty()).then_some(template)
    }

    /// `None` for a kind that cannot be scaled.
    pub(crate) fn replicas(&self) -> Option<i32> {
        match self {
            Self::Deployment(deployment) => Some(deployment.replicas()),
            Self::ReplicaSet(set) | Self::ReplicationController(set) => Some(set.replicas()),
            Self::StatefulSet(set) => Some(set.replicas()),
            _ => None,
        }
    }

    pub(crate) fn scaled(mut self, replicas: i32) -> Self {
        match &mut self {
            Self::Deployment(deployment) => {
                Arc::make_mut(deployment).spec.replicas = Some(replicas);
            }
            Self::ReplicaSet(set) | Self::ReplicationController(set) => {
                Arc::make_mut(set).spec.replicas = Some(replicas);
            }
            Self::StatefulSet(set) => Arc::make_mut(set).spec.replicas = Some(replicas),
            _ => {}
        }
        self
    }
}

impl Autoscaler {
    pub(crate) fn min_replicas(&self) -> i32 {
        self.spec.min_replicas.unwrap_or(1).max(1)
    }
}

impl ReplicaSet {
    pub(crate) fn revision(&self) -> Option<i64> {
        let text = self.meta.annotations.get(annotation::REVISION)?;
        text.parse().ok()
    }

    /// Of a Deployment's sets, the newest compares greatest.
    pub(crate) fn recency(&self) -> impl Ord + use<> {
        let created = self.meta.creation_timestamp;
        (self.revision(), self.replicas(), created)
    }
}

impl Cluster {
    pub(crate) fn autoscaler_of(&self, workload: &Object) -> Option<&Autoscaler> {
        let meta = workload.meta();
        self.all_in::<Autoscaler>(&meta.namespace).find(|each| {
            let target = &each.spec.scale_target_ref;
            target.name == meta.name && target.kind == workload.kind().name()
        })
    }

    /// The newest is last.
    pub(crate) fn replica_sets_of(&self, deployment: &Meta) -> Vec<Arc<ReplicaSet>> {
        let all = self.all_in::<ReplicaSet>(&deployment.namespace);
        let own = all.filter(|set| set.meta.is_controlled_by(deployment));
        let mut sets = Vec::from_iter(own.cloned().map(Arc::new));
        sets.sort_by_key(|set| set.recency());
        sets
    }
}
