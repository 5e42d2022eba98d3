//! The webhooks that are up and are asked about evictions. Each may deny one, unless a rule says
//! what it answers. One that is down is played by the simulation.

use crate::api::Reason;
use crate::cluster::{Object, Pod, Webhook};
use crate::forecast::{
    admission::{ApiCall, Call, policy},
    context::Context,
    notes::Notes,
    rules::{Circumstances, Interception, Rule, Subject},
};

use super::operators;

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
    let eviction = ApiCall::about_pod(Call::Evict, pod);
    let mut strictest = None;
    for live in webhooks {
        let webhook = (live.configuration.kind(), live.webhook);
        if policy::of_webhook(context, webhook, &eviction) == policy::Match::No {
            continue;
        }
        let Some(rule) = live.rule else {
            live.explain_undescribed(pod, notes);
            continue;
        };
        let subject = Subject {
            webhook: Some(live.webhook),
            ..Subject::new(context, rule, pod, circumstances)
        };
        let answer = operators::intercepts(&subject, live.is_surely_up, notes);
        strictest = strictest.max(answer);
    }
    strictest
}

fn find<'a>(context: &Context<'a>) -> Vec<LiveWebhook<'a>> {
    let mut found = Vec::new();
    let all = context.snapshot.webhooks();
    for (configuration, webhook) in all.filter(|(_, webhook)| webhook.sees_creation_of("eviction"))
    {
        let is_up = match webhook.client_config.url {
            Some(_) => Some(true),
            None => context.has_ready_backend(webhook),
        };
        if is_up != Some(false) {
            found.push(LiveWebhook {
                configuration,
                webhook,
                rule: context.rules.for_webhook(configuration.meta(), webhook),
                is_surely_up: is_up.is_some(),
            });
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
