//! What the manifests of `--with` change. The API server knows only how things are without them.

use std::collections::BTreeSet;

use super::references::Reference;
use crate::cluster::{Kind, Meta, ParamQuery, Params};
use crate::source::Manifests;

/// Beside workloads, the kinds that have no say in whether a pod is admitted.
const WITHOUT_SAY: [&str; 12] = [
    "ConfigMap",
    "HorizontalPodAutoscaler",
    "Ingress",
    "Node",
    "NodePool",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Pod",
    "PodDisruptionBudget",
    "Secret",
    "Service",
    "StorageClass",
];
/// The kinds that have a say only in their own namespace.
const WITH_LOCAL_SAY: [&str; 3] = ["LimitRange", "ResourceQuota", "ServiceAccount"];

/// The namespace, kind and name of each manifest.
pub(super) struct Changes<'a>(BTreeSet<(&'a str, &'a str, &'a str)>);

impl<'a> Changes<'a> {
    pub(super) fn new(manifests: &'a Manifests) -> Self {
        let written = manifests.written().iter().map(|manifest| {
            let field = |name| manifest.json["metadata"][name].as_str();
            let namespace = field("namespace").unwrap_or(manifests.namespace());
            (
                namespace,
                &*manifest.kind,
                field("name").unwrap_or_default(),
            )
        });
        Self(written.collect())
    }

    /// Whether the object or its controller is changed.
    pub(super) fn include(&self, kind: Kind, meta: &Meta) -> bool {
        let owner = meta.controller().map(|it| (&*it.kind, &*it.name));
        let mut names = owner.into_iter().chain([(kind.name(), &*meta.name)]);
        names.any(|(kind, name)| self.0.contains(&(&meta.namespace, kind, name)))
    }

    pub(super) fn provide(&self, namespace: &str, reference: &Reference) -> bool {
        (self.0).contains(&(namespace, reference.kind, &reference.name))
    }

    /// A kind that is not known may be a webhook's policy, and any kind may be a policy's parameter.
    pub(super) fn bear_on_admission(&self, namespace: &str, params: &[Params]) -> bool {
        self.0
            .iter()
            .any(|&(own_namespace, kind, name)| match kind {
                _ if params
                    .iter()
                    .any(|it| may_ask_for(&it.query, (own_namespace, kind, name), namespace)) =>
                {
                    true
                }
                "Namespace" => name == namespace,
                _ if WITH_LOCAL_SAY.contains(&kind) => own_namespace == namespace,
                _ => !WITHOUT_SAY.contains(&kind) && Kind::workload_named(kind).is_none(),
            })
    }
}

/// Whether a policy may read that object for a pod in `pod_namespace`. Labels are not looked at,
/// since a manifest may be what takes them away.
fn may_ask_for(
    query: &ParamQuery,
    (namespace, kind, name): (&str, &str, &str),
    pod_namespace: &str,
) -> bool {
    let is_namespaced = Kind::ALL
        .iter()
        .any(|it| it.name() == kind && it.is_namespaced());
    let wanted_namespace = match query.namespace.as_str() {
        "" => pod_namespace,
        named => named,
    };
    query.kind == kind
        && (query.name.is_empty() || query.name == name)
        && (!is_namespaced || wanted_namespace == namespace)
}
