//! The webhooks that are up and are asked about evictions. Each may deny one, unless a rule says
//! what it answers. One that is down is played by the simulation.

use crate::api::Reason;
use crate::cluster::{Kind, Labels, Meta, Object, Pod, Webhook};
use crate::forecast::{
    context::Context,
    notes::Notes,
    rules::{Circumstances, Interception, Rule, Subject},
};

use super::operators;

/// The API server puts it on every namespace.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub(in crate::forecast) struct LiveWebhook<'a> {
    configuration: &'a Object,
    webhook: &'a Webhook,
    rule: Option<&'a Rule>,
    /// False where its Service's pods cannot be told.
    is_surely_up: bool,
}

/// The strictest of their answers: `ForGood`, `UntilMoved` or none.
pub(super) fn interception<'a>(
    context: &Context<'a>,
    pod: &'a Pod,
    circumstances: Circumstances,
    notes: &mut Notes,
) -> Option<Interception> {
    let webhooks = context.eviction_webhooks.get_or_init(|| find(context));
    let mut strictest = None;
    for live in webhooks {
        if !is_asked(context, live.webhook, &pod.meta) {
            continue;
        }
        let Some(rule) = live.rule else {
            live.explain_undescribed(pod, notes);
            continue;
        };
        let subject = Subject {
            webhook: Some(&live.webhook.name),
            ..Subject::new(context, rule, pod, circumstances)
        };
        let answer = operators::intercepts(&subject, live.is_surely_up, notes);
        strictest = strictest.max(answer);
    }
    strictest
}

/// For a webhook that has a rule for evictions. Its match conditions are taken to hold, and a
/// namespace that was not read to be selected. An Eviction does not get its pod's labels.
fn is_asked(context: &Context, webhook: &Webhook, pod: &Meta) -> bool {
    let selector = &webhook.namespace_selector;
    let name = [(NAME_LABEL.into(), pod.namespace.clone())];
    let selects_namespace = match context.namespace(&pod.namespace) {
        Some(namespace) if namespace.labels.has(NAME_LABEL) => selector.matches(&namespace.labels),
        Some(namespace) => selector.matches(&namespace.labels.with(name)),
        None => {
            let exact = selector.match_labels.iter().map(|(key, _)| key);
            let mut keys = exact.chain(selector.match_expressions.iter().map(|each| &each.key));
            keys.any(|key| key != NAME_LABEL) || selector.matches(&Labels::from_iter(name))
        }
    };
    selects_namespace && webhook.object_selector.matches(&Labels::default())
}

fn find<'a>(context: &Context<'a>) -> Vec<LiveWebhook<'a>> {
    let kinds = [
        Kind::MutatingWebhookConfiguration,
        Kind::ValidatingWebhookConfiguration,
    ];
    let mut found = Vec::new();
    for configuration in (kinds.into_iter()).flat_map(|kind| context.snapshot.objects(kind)) {
        let (Object::MutatingWebhookConfiguration(each)
        | Object::ValidatingWebhookConfiguration(each)) = configuration
        else {
            continue;
        };
        let on_evictions = |webhook: &&Webhook| webhook.has_rule("CREATE", Kind::Pod, "eviction");
        for webhook in each.webhooks.iter().filter(on_evictions) {
            let is_up = match webhook.client_config.url {
                Some(_) => Some(true),
                None => context.has_ready_backend(webhook),
            };
            if is_up != Some(false) {
                found.push(LiveWebhook {
                    configuration,
                    webhook,
                    rule: context.rules.for_webhook(&each.meta, webhook),
                    is_surely_up: is_up.is_some(),
                });
            }
        }
    }
    found
}

impl LiveWebhook<'_> {
    fn explain_undescribed(&self, pod: &Pod, notes: &mut Notes) {
        let (kind, meta) = (self.configuration.kind(), self.configuration.meta());
        let message = format!(
            "Webhook {} of {kind} {} may deny the eviction of {}. No rule says what that webhook \
             answers.",
            self.webhook.name, meta.name, pod.meta.name
        );
        notes.doubt(Reason::EvictionMayBeDenied, message);
    }
}
