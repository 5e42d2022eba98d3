//! What it means that a Service loses its last endpoint.

use std::collections::BTreeSet;

use super::{Dependencies, ServiceId};
use crate::api::{Reason, Topic};
use crate::cluster::{ApiService, PodId, Service, Text};
use crate::forecast::{
    admission::{ApiCall, Call},
    context::Context,
    notes::Notes,
};
use crate::wording::some_of;

/// `stays` says that the pod is not evicted, and goes down with its node.
pub(in crate::forecast) fn explain(
    context: &Context,
    dependencies: &Dependencies,
    id: ServiceId,
    stays: bool,
    notes: &mut Notes,
) {
    let endpoints = &dependencies.services[id];
    let (when, remedy) = match stays {
        true => (
            " when the drained nodes go down",
            "Take fewer of its nodes down at a time, or first run one of its pods on another node.",
        ),
        false => (
            "",
            "Run a pod that it selects on a node that is not drained, under a \
             PodDisruptionBudget, or accept the outage.",
        ),
    };
    let loses = format!("{endpoints} loses its last endpoint{when}");
    let meanings = meanings(context, dependencies, id);
    if meanings.is_empty() {
        notes.add(Reason::ServiceDown, format!("{loses}."), remedy);
    }
    for (reason, meaning) in meanings {
        notes.add(reason, format!("{loses}. {meaning}"), remedy);
    }
}

/// The reasons that [`explain`] gives.
pub(in crate::forecast) fn reasons(
    context: &Context,
    dependencies: &Dependencies,
    id: ServiceId,
) -> Vec<Reason> {
    let meanings = meanings(context, dependencies, id);
    if meanings.is_empty() {
        return vec![Reason::ServiceDown];
    }
    meanings.into_iter().map(|(reason, _)| reason).collect()
}

/// What the cluster loses with this pod, if the pods that are `gone` stop at the same moment. The
/// outage of an ordinary Service is its workload's own, and is left out.
pub(crate) fn losses_with(context: &Context, id: PodId, gone: &[PodId]) -> Vec<Reason> {
    let pod = context.pod(id);
    let (dependencies, services) = lost_with(context, id, gone);
    let mut losses = BTreeSet::new();
    for service in services {
        losses.extend(
            meanings(context, &dependencies, service)
                .into_iter()
                .map(|(reason, _)| reason),
        );
        let locks_out = dependencies.webhooks.iter().any(|webhook| {
            webhook.service == service
                && webhook.fails_closed()
                && webhook.matches(context, &ApiCall::about_pod(Call::Create, pod))
        });
        losses.extend(locks_out.then_some(Reason::WebhookLockout));
    }
    losses.into_iter().collect()
}

/// The names of the Services behind those losses that other teams depend on.
pub(crate) fn shared_services_lost_with(
    context: &Context,
    id: PodId,
    gone: &[PodId],
) -> BTreeSet<Text> {
    let (dependencies, services) = lost_with(context, id, gone);
    let shared = services.into_iter().filter(|&service| {
        let mut reasons = reasons(context, &dependencies, service).into_iter();
        reasons.any(|reason| reason.topic() == Topic::SharedService)
    });
    shared
        .map(|service| dependencies.services[service].name.into())
        .collect()
}

/// The pod's Services that have no endpoint without the pods that are `gone`.
fn lost_with<'a>(
    context: &Context<'a>,
    id: PodId,
    gone: &[PodId],
) -> (Dependencies<'a>, Vec<ServiceId>) {
    let nodes = gone
        .iter()
        .filter_map(|&id| context.snapshot.node_id(&context.pod(id).node));
    let nodes = Vec::from_iter(BTreeSet::from_iter(nodes));
    let dependencies = Dependencies::of_pods(context, &nodes, [id].into_iter());
    let stays_up = |id: &PodId| context.pod(*id).is_ready() && !gone.contains(id);
    let mut services = dependencies.services_of(id).to_vec();
    services.retain(|&service| {
        context.pod(id).is_ready() && !dependencies.services[service].pods.iter().any(stays_up)
    });
    (dependencies, services)
}

/// What the Service is to the cluster, each as a sentence.
fn meanings(
    context: &Context,
    dependencies: &Dependencies,
    id: ServiceId,
) -> Vec<(Reason, String)> {
    let endpoints = &dependencies.services[id];
    let mut meanings = Vec::new();
    if endpoints.service.is_some_and(is_cluster_dns) {
        let meaning = "It is the cluster's DNS, so lookups fail in every pod.";
        meanings.push((Reason::ClusterDnsDown, meaning.to_owned()));
    }
    if (endpoints.service).is_some_and(|service| service.spec.r#type == "LoadBalancer") {
        let meaning = "Its load balancer has nowhere to send traffic from outside.";
        meanings.push((Reason::LoadBalancerDown, meaning.to_owned()));
    }
    for fails_closed in [true, false] {
        let (reason, effect) = match fails_closed {
            true => (
                Reason::WebhookDown,
                "the API server refuses every request that it matches",
            ),
            false => (
                Reason::FailOpenWebhookDown,
                "requests pass without its checks and changes",
            ),
        };
        let behind = (dependencies.webhooks.iter())
            .filter(|webhook| webhook.service == id && webhook.fails_closed() == fails_closed);
        // A mutating and a validating one often share a name.
        let names = some_of(BTreeSet::from_iter(behind.map(|webhook| webhook.name)));
        if !names.is_empty() {
            let meaning = format!("It serves webhook {names}, so {effect}.");
            meanings.push((reason, meaning));
        }
    }
    let apis = context.snapshot.all::<ApiService>().filter(|api| {
        let mut target = api.spec.service.iter();
        target.any(|to| to.namespace == endpoints.namespace && to.name == endpoints.name)
    });
    let apis = Vec::from_iter(apis);
    if !apis.is_empty() {
        let feeds_autoscalers = |api: &&ApiService| api.spec.group.ends_with("metrics.k8s.io");
        let meaning = format!(
            "It serves aggregated API {}, which then answers 503: no namespace can be deleted{}.",
            some_of(apis.iter().map(|api| &api.meta.name)),
            match apis.iter().any(feeds_autoscalers) {
                true => ", and autoscalers lose those metrics",
                false => "",
            }
        );
        meanings.push((Reason::AggregatedApiDown, meaning));
    }
    meanings
}

/// CoreDNS keeps kube-dns's label in every common distribution but OpenShift.
fn is_cluster_dns(Service { meta, .. }: &Service) -> bool {
    match meta.namespace.as_str() {
        "kube-system" => {
            meta.labels.is("k8s-app", "kube-dns") || matches!(&*meta.name, "kube-dns" | "coredns")
        }
        "openshift-dns" => meta.name == "dns-default",
        _ => false,
    }
}
