//! Which requests of a drain a webhook is called for (apiserver, `admission/plugin/webhook`).

use super::{Endpoints, ServiceId};
use crate::cluster::{Cluster, Coverage, Kind, Labels, Object, Selector, Webhook};
use crate::forecast::{context::Context, notes::Notes, scheduler::NewPod};

const KINDS: [Kind; 2] = [
    Kind::MutatingWebhookConfiguration,
    Kind::ValidatingWebhookConfiguration,
];

/// The API server puts it on every namespace.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// A request that a drain needs the API server to accept.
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
    /// The requests between a pod's creation and its having a node, in order.
    pub(in crate::forecast) fn to_place(pod: &NewPod) -> Vec<Self> {
        let mut calls = Vec::from_iter(pod.creates_claim().then_some(Self::CreateClaim));
        if pod.binds_claim() {
            calls.extend([Self::BindVolume, Self::BindClaim]);
        }
        calls.push(Self::Bind);
        calls
    }

    fn has_rule_in(self, webhook: &Webhook) -> bool {
        let updates = |kind| {
            ["", "status"]
                .iter()
                .any(|part| webhook.has_rule("UPDATE", kind, part))
        };
        let (operation, kind, subresource) = match self {
            Self::Cordon => ("UPDATE", Kind::Node, ""),
            Self::Evict => ("CREATE", Kind::Pod, "eviction"),
            Self::SpendBudget => ("UPDATE", Kind::PodDisruptionBudget, "status"),
            Self::Delete => ("DELETE", Kind::Pod, ""),
            Self::RemoveFinalizer => ("UPDATE", Kind::Pod, ""),
            Self::Create => ("CREATE", Kind::Pod, ""),
            Self::CreateClaim => ("CREATE", Kind::PersistentVolumeClaim, ""),
            Self::ChargeQuota => ("UPDATE", Kind::ResourceQuota, "status"),
            Self::CountJobPod => ("UPDATE", Kind::Job, "status"),
            Self::BindClaim => return updates(Kind::PersistentVolumeClaim),
            Self::BindVolume => return updates(Kind::PersistentVolume),
            Self::Bind => ("CREATE", Kind::Pod, "binding"),
            Self::ReportStatus => ("UPDATE", Kind::Pod, "status"),
            Self::Preempt => {
                return Self::ReportStatus.has_rule_in(webhook)
                    || Self::Delete.has_rule_in(webhook);
            }
        };
        webhook.has_rule(operation, kind, subresource)
    }
}

/// A webhook that has no Ready pod, or only pods on the drained nodes.
pub(in crate::forecast) struct ExposedWebhook<'a> {
    pub(in crate::forecast) name: &'a str,
    pub(in crate::forecast) service: ServiceId,
    configuration: &'a Object,
    webhook: &'a Webhook,
}

/// Every webhook, with its configuration.
pub(super) fn all(cluster: &Cluster) -> impl Iterator<Item = (&Object, &Webhook)> {
    let objects = KINDS.into_iter().flat_map(|kind| cluster.objects(kind));
    objects.flat_map(|object| {
        let webhooks = match object {
            Object::MutatingWebhookConfiguration(each)
            | Object::ValidatingWebhookConfiguration(each) => &each.webhooks[..],
            _ => &[],
        };
        webhooks.iter().map(move |webhook| (object, webhook))
    })
}

/// Notes the kinds that tell what depends on a pod, and what may refuse it.
pub(in crate::forecast) fn consult_kinds(cluster: &Cluster, notes: &mut Notes) {
    for kind in KINDS.into_iter().chain([Kind::Service, Kind::APIService]) {
        notes.consulted(kind);
    }
    if *cluster.coverage(Kind::Service) == Coverage::Unseen
        && all(cluster).any(|(_, webhook)| webhook.client_config.service.is_some())
    {
        notes.missed(Kind::Service);
    }
}

impl<'a> ExposedWebhook<'a> {
    pub(super) fn new(configuration: &'a Object, webhook: &'a Webhook, service: ServiceId) -> Self {
        Self {
            name: &webhook.name,
            service,
            configuration,
            webhook,
        }
    }

    pub(in crate::forecast) fn fails_closed(&self) -> bool {
        self.webhook.failure_policy != "Ignore"
    }

    pub(in crate::forecast) fn mutates(&self) -> bool {
        self.configuration.kind() == Kind::MutatingWebhookConfiguration
    }

    /// `labels` are those of the object that is written. What is not known is taken to match.
    pub(in crate::forecast) fn matches(
        &self,
        context: &Context,
        call: Call,
        (namespace, labels): (&str, &Labels),
    ) -> bool {
        let objects = &self.webhook.object_selector;
        call.has_rule_in(self.webhook)
            && match call {
                // An Eviction, a Binding or a claim does not get its pod's labels.
                Call::Evict
                | Call::Bind
                | Call::CreateClaim
                | Call::BindClaim
                | Call::BindVolume => objects.matches(&Labels::default()),
                _ => objects.matches(labels),
            }
            && (matches!(call, Call::Cordon | Call::BindVolume)
                || self.selects_namespace(context, namespace) != Some(false))
    }

    /// None if that hangs on the labels of a namespace that was not read.
    fn selects_namespace(&self, context: &Context, name: &str) -> Option<bool> {
        let selector = &self.webhook.namespace_selector;
        let labels = match context.namespace(name) {
            Some(namespace) if namespace.labels.has(NAME_LABEL) => {
                return Some(selector.matches(&namespace.labels));
            }
            Some(namespace) => namespace.labels.clone(),
            None if reads_only_name(selector) => Labels::default(),
            None => return None,
        };
        Some(selector.matches(&labels.with([(NAME_LABEL.into(), name.into())])))
    }

    /// Why it may not be called for a pod that it is taken to match, as a sentence.
    pub(in crate::forecast) fn doubt(&self, context: &Context, namespace: &str) -> Option<String> {
        match self.webhook.match_conditions.first() {
            Some(condition) => Some(format!(
                "Its match condition {} is not evaluated, and is taken to hold.",
                condition.name
            )),
            None => (self.selects_namespace(context, namespace).is_none()).then(|| {
                format!("Namespace {namespace} was not read, and is taken to be selected.")
            }),
        }
    }

    /// Why it refuses, as a clause that follows its name.
    pub(in crate::forecast) fn cause(&self, endpoints: &Endpoints) -> String {
        match endpoints.service {
            None => format!("fails closed, and its {endpoints} does not exist"),
            Some(_) if endpoints.was_serving => {
                format!("fails closed, and its {endpoints} loses its last Ready pod")
            }
            Some(_) => format!("fails closed, and its {endpoints} already has no Ready pod"),
        }
    }

    pub(in crate::forecast) fn remedy(&self, endpoints: &Endpoints) -> String {
        let (kind, name) = (self.configuration.kind(), &self.configuration.meta().name);
        match endpoints.service {
            None => format!("Delete {kind} {name} if it is left over, or install its server."),
            Some(_) if endpoints.was_serving => format!(
                "First run a pod of {endpoints} on a node that is not drained. {kind} {name} \
                 should also exempt the webhook's own pods."
            ),
            Some(_) => format!(
                "Get a pod of {endpoints} Ready before draining, or set failurePolicy: Ignore in \
                 {kind} {name}."
            ),
        }
    }
}

fn reads_only_name(selector: &Selector) -> bool {
    let exact = selector.match_labels.iter().map(|(key, _)| key);
    let mut keys = exact.chain(selector.match_expressions.iter().map(|each| &each.key));
    keys.all(|key| key == NAME_LABEL)
}
