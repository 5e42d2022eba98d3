//! A container that admission added to the running pod, and that nothing will add again.

use crate::api::Reason;
use crate::cluster::{Container, Coverage, Kind, Labels, Object, PodSpec, Text, Webhook};
use crate::forecast::{admission::mutations::Precedent, context::Context, notes::Notes};
use crate::wording::some_of;

/// The API server puts it on every namespace.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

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
    let configurations = snapshot.objects(Kind::MutatingWebhookConfiguration);
    let webhooks = configurations.flat_map(|object| match object {
        Object::MutatingWebhookConfiguration(each) => &each.webhooks[..],
        _ => &[],
    });
    let for_pods = webhooks.filter(|webhook| webhook.has_rule("CREATE", Kind::Pod, ""));
    let (namesakes, others): (Vec<_>, Vec<_>) =
        for_pods.partition(|webhook| is_named_after(container, webhook));
    let candidates = if namesakes.is_empty() {
        others
    } else {
        namesakes
    };
    (candidates.iter()).any(|webhook| is_called_for(context, webhook, namespace, labels))
}

/// Many clusters have a webhook that sees every pod and injects nothing. It is ruled out where
/// another has the container's name in its domain, as `namespace.sidecar-injector.istio.io` has
/// that of `istio-proxy`.
fn is_named_after(container: &str, webhook: &Webhook) -> bool {
    let product = webhook.name.rsplit('.').nth(1);
    product.is_some_and(|product| product.len() > 3 && container.starts_with(product))
}

/// Match conditions are taken to hold, and a namespace that was not read to be selected.
fn is_called_for(context: &Context, webhook: &Webhook, namespace: &str, labels: &Labels) -> bool {
    webhook.object_selector.matches(labels)
        && context.namespace(namespace).is_none_or(|meta| {
            let labels = meta.labels.with([(NAME_LABEL.into(), namespace.into())]);
            webhook.namespace_selector.matches(&labels)
        })
}
