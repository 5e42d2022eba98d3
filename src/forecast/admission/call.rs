//! The requests that a drain needs the API server to accept, and which rules and selectors match them.

use super::draft::PodDraft;
use crate::cluster::{Kind, Labels, Node, Pod, ResourceRule, Selector, Shared, Webhook};
use crate::forecast::context::Context;

/// The API server puts it on every namespace.
pub(super) const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::forecast) enum Call {
    Cordon,
    Evict,
    /// The Eviction API writes the status of the budget that allows it.
    SpendBudget,
    /// The kubelet's, once the pod has stopped. An eviction itself deletes without admission.
    Delete,
    RemoveFinalizer,
    /// A Job counts a pod in its status before it takes its finalizer off.
    CountJobPod,
    Create,
    /// Admitting a pod writes the status of each quota that counts it.
    ChargeQuota,
    /// For an ephemeral volume, or a StatefulSet's that is missing.
    CreateClaim,
    /// Binding a claim writes both it and its volume.
    BindClaim,
    BindVolume,
    /// The scheduler marks its victim's status, and deletes it.
    Preempt,
    Bind,
    ReportStatus,
}

impl Call {
    /// The operation, the kind and the subresource of each write that it makes.
    pub(super) fn writes(self) -> &'static [(&'static str, Kind, &'static str)] {
        match self {
            Self::Cordon => &[("UPDATE", Kind::Node, "")],
            Self::Evict => &[("CREATE", Kind::Pod, "eviction")],
            Self::SpendBudget => &[("UPDATE", Kind::PodDisruptionBudget, "status")],
            Self::Delete => &[("DELETE", Kind::Pod, "")],
            Self::RemoveFinalizer => &[("UPDATE", Kind::Pod, "")],
            Self::CountJobPod => &[("UPDATE", Kind::Job, "status")],
            Self::Create => &[("CREATE", Kind::Pod, "")],
            Self::ChargeQuota => &[("UPDATE", Kind::ResourceQuota, "status")],
            Self::CreateClaim => &[("CREATE", Kind::PersistentVolumeClaim, "")],
            Self::BindClaim => &[
                ("UPDATE", Kind::PersistentVolumeClaim, ""),
                ("UPDATE", Kind::PersistentVolumeClaim, "status"),
            ],
            Self::BindVolume => &[
                ("UPDATE", Kind::PersistentVolume, ""),
                ("UPDATE", Kind::PersistentVolume, "status"),
            ],
            Self::Preempt => &[("DELETE", Kind::Pod, ""), ("UPDATE", Kind::Pod, "status")],
            Self::Bind => &[("CREATE", Kind::Pod, "binding")],
            Self::ReportStatus => &[("UPDATE", Kind::Pod, "status")],
        }
    }
}

/// One request.
#[derive(Clone, Copy)]
pub(in crate::forecast) struct ApiCall<'r> {
    pub(in crate::forecast) call: Call,
    pub(in crate::forecast) namespace: &'r str,
    /// Those of its subject.
    pub(in crate::forecast) labels: &'r Labels,
    pub(in crate::forecast) subject: Subject<'r>,
}

/// The object that a request is about.
#[derive(Clone, Copy)]
pub(in crate::forecast) enum Subject<'r> {
    Pod(&'r Pod),
    Replacement(&'r Shared<PodDraft>),
    Node(&'r Node),
    /// Nothing is known of it but its namespace and its labels.
    Other,
}

impl<'r> ApiCall<'r> {
    pub(in crate::forecast) fn about_pod(call: Call, pod: &'r Pod) -> Self {
        Self {
            subject: Subject::Pod(pod),
            ..Self::about(call, &pod.meta.namespace, &pod.meta.labels)
        }
    }

    pub(in crate::forecast) fn about(call: Call, namespace: &'r str, labels: &'r Labels) -> Self {
        Self {
            call,
            namespace,
            labels,
            subject: Subject::Other,
        }
    }

    pub(in crate::forecast) fn cordon(node: &'r Node) -> Self {
        Self {
            subject: Subject::Node(node),
            ..Self::about(Call::Cordon, "", &node.meta.labels)
        }
    }

    /// The name of the object that is written, where that is its subject.
    pub(super) fn name(&self) -> Option<&'r str> {
        match self.subject {
            _ if self.is_for_storage() => None,
            Subject::Pod(pod) => Some(&pod.meta.name),
            Subject::Replacement(draft) => Some(&draft.name),
            Subject::Node(node) => Some(&node.meta.name),
            Subject::Other => None,
        }
    }

    pub(super) fn is_for_storage(&self) -> bool {
        matches!(
            self.call,
            Call::CreateClaim | Call::BindClaim | Call::BindVolume
        )
    }

    pub(super) fn is_covered_by(&self, rules: &[ResourceRule]) -> bool {
        rules.iter().any(|rule| {
            let mut writes = self.call.writes().iter();
            let mut names = rule.resource_names.iter();
            writes.any(|&(operation, kind, part)| rule.covers(operation, kind, part))
                && (names.len() == 0 || names.any(|name| self.name() == Some(name)))
        })
    }

    /// `None` if that hangs on the labels of a namespace that was not read.
    pub(super) fn is_selected_by(
        &self,
        context: &Context,
        namespaces: &Selector,
        objects: &Selector,
    ) -> Option<bool> {
        // An Eviction, a Binding or a claim does not get its pod's labels.
        let is_unlabelled = matches!(self.call, Call::Evict | Call::Bind) || self.is_for_storage();
        let none = Labels::default();
        if !objects.matches(if is_unlabelled { &none } else { self.labels }) {
            return Some(false);
        }
        if matches!(self.call, Call::Cordon | Call::BindVolume) || namespaces.is_empty() {
            return Some(true);
        }
        let labels = match context.namespace(self.namespace) {
            Some(namespace) if namespace.labels.has(NAME_LABEL) => {
                return Some(namespaces.matches(&namespace.labels));
            }
            Some(namespace) => &namespace.labels,
            None if reads_only_name(namespaces) => &none,
            None => return None,
        };
        Some(namespaces.matches(&labels.with([(NAME_LABEL.into(), self.namespace.into())])))
    }

    /// Whether a webhook's rules and selectors match, whatever its match conditions say. `None` if
    /// that hangs on the labels of a namespace that was not read.
    pub(super) fn is_in_scope_of(&self, context: &Context, webhook: &Webhook) -> Option<bool> {
        if !self.is_covered_by(&webhook.rules) {
            return Some(false);
        }
        self.is_selected_by(
            context,
            &webhook.namespace_selector,
            &webhook.object_selector,
        )
    }
}

fn reads_only_name(selector: &Selector) -> bool {
    let exact = selector.match_labels.iter().map(|(key, _)| key);
    let mut keys = exact.chain(selector.match_expressions.iter().map(|each| &each.key));
    keys.all(|key| key == NAME_LABEL)
}
