//! A container that admission added to the running pod, and that nothing will add again.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::api::Reason;
use crate::cluster::{Container, Coverage, Image, Kind, Labels, PodSpec, Text, Webhook};
use crate::forecast::admission::{ApiCall, Call, mutations::Precedent, policy};
use crate::forecast::{context::Context, notes::Notes};
use crate::wording::some_of;

/// `injectors.yaml` says what each field is.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Knowledge {
    non_injectors: Vec<Text>,
    common_words: Vec<Text>,
    placeholder_images: Vec<Image>,
}

static KNOWN: LazyLock<Knowledge> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("injectors.yaml")).expect("the built-in data is valid")
});

/// Whether an injector fills the container in, so that its template says little of it.
pub(crate) fn is_placeholder(container: &Container) -> bool {
    KNOWN.placeholder_images.contains(&container.image)
}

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
        .filter(|it| it.sees_creation_of("") && !KNOWN.non_injectors.contains(&it.name));
    let mut candidates = Vec::from_iter(for_pods);
    // A webhook that sees every pod may inject nothing. It is ruled out where another is named
    // after the container's product, which is its first word.
    let words = || container.split('-');
    let product = words().next().unwrap_or_default();
    if candidates.iter().any(|it| is_named_after(product, it)) {
        candidates.retain(|it| words().any(|word| is_named_after(word, it)));
    }
    let creation = ApiCall::about(Call::Create, namespace, labels);
    candidates.iter().any(|&webhook| {
        policy::of_webhook(context, (kind, webhook), &creation) != policy::Match::No
    })
}

/// As `vault.hashicorp.com` is after `vault`, and `sidecar-injector.dapr.io` after `daprd`.
fn is_named_after(word: &str, webhook: &Webhook) -> bool {
    webhook.name.split(['.', '-']).any(|own| {
        own.len() > 3 && word.starts_with(own) && KNOWN.common_words.iter().all(|it| it != own)
    })
}
