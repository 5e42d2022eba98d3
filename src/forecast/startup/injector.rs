//! A container that admission added to the running pod, and that nothing will add again.

use crate::api::Reason;
use crate::cluster::{Container, Coverage, Kind, Labels, PodSpec, Text, Webhook};
use crate::forecast::admission::{ApiCall, Call, mutations::Precedent, policy};
use crate::forecast::{context::Context, notes::Notes};
use crate::wording::some_of;

/// `labels` are the template's. `stored` is the replacement, as admission is taken to leave it.
pub(in crate::forecast) fn explain(
    context: &Context,
    precedent: Precedent,
    (labels, template): (&Labels, &PodSpec),
    stored: &PodSpec,
    notes: &mut Notes,
) {
    let namespace = &precedent.pod.meta.namespace;
    // Only a dry run leaves an injected container out of what is stored.
    let is_dropped = |name: &Text| stored.all_containers().all(|it| it.name != *name);
    let is_orphaned = |container: &&Container| {
        is_dropped(&container.name) || !may_inject(context, namespace, labels, &container.name)
    };
    let orphaned = precedent.added_containers(template).filter(is_orphaned);
    let names = some_of(orphaned.map(|container| &container.name));
    if !names.is_empty() {
        notes.add_uncertain(
            Reason::InjectorGone,
            format!(
                "Container {names} was injected into it, and no webhook that would do so matches \
                 it any more. The replacement starts without that container."
            ),
            format!(
                "Compare the labels of namespace {namespace} and of the template with the \
                 selectors of the injector's MutatingWebhookConfiguration, or install the injector \
                 again."
            ),
        );
    }
}

/// True too where what would tell was not read.
fn may_inject(context: &Context, namespace: &str, labels: &Labels, container: &str) -> bool {
    let snapshot = context.snapshot;
    let were_read = match snapshot.coverage(Kind::MutatingWebhookConfiguration) {
        Coverage::Complete => true,
        Coverage::Unseen => snapshot.unseen_kinds_are_empty,
        Coverage::Incomplete(_) => false,
    };
    let policies = Kind::MutatingAdmissionPolicy;
    let may_have_policy = snapshot.count(policies) > 0
        || matches!(snapshot.coverage(policies), Coverage::Incomplete(_));
    if !were_read || may_have_policy {
        return true;
    }
    let kind = Kind::MutatingWebhookConfiguration;
    let mutating = snapshot
        .webhooks()
        .filter(|(configuration, _)| configuration.kind() == kind);
    let for_pods = mutating
        .map(|(_, webhook)| webhook)
        .filter(|webhook| webhook.sees_creation_of(""));
    let (namesakes, others): (Vec<_>, Vec<_>) =
        for_pods.partition(|webhook| is_named_after(container, webhook));
    let candidates = if namesakes.is_empty() {
        others
    } else {
        namesakes
    };
    let creation = ApiCall::about(Call::Create, namespace, labels);
    candidates.iter().any(|&webhook| {
        policy::of_webhook(context, (kind, webhook), &creation) != policy::Match::No
    })
}

/// Many clusters have a webhook that sees every pod and injects nothing. It is ruled out where
/// another has the container's name in its domain, as `namespace.sidecar-injector.istio.io` has
/// that of `istio-proxy`.
fn is_named_after(container: &str, webhook: &Webhook) -> bool {
    let product = webhook.name.rsplit('.').nth(1);
    product.is_some_and(|product| product.len() > 3 && container.starts_with(product))
}
