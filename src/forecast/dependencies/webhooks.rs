//! The webhooks that a drain finds down, or takes down.

use super::{Endpoints, ServiceId};
use crate::cluster::{Coverage, Kind, Object, Webhook};
use crate::forecast::admission::{ApiCall, policy, policy::Match};
use crate::forecast::{context::Context, notes::Notes};

/// A webhook that has no Ready pod, or only pods on the drained nodes.
pub(in crate::forecast) struct ExposedWebhook<'a> {
    pub(in crate::forecast) name: &'a str,
    pub(in crate::forecast) service: ServiceId,
    configuration: &'a Object,
    webhook: &'a Webhook,
}

/// Notes the kinds that tell what depends on a pod, and what may refuse it.
pub(in crate::forecast) fn consult_kinds(context: &Context, notes: &mut Notes) {
    let cluster = context.snapshot;
    notes.consulted(Kind::MutatingWebhookConfiguration);
    notes.consulted(Kind::ValidatingWebhookConfiguration);
    notes.consulted(Kind::Service);
    notes.consulted(Kind::APIService);
    if *cluster.coverage(Kind::Service) == Coverage::Unseen
        && cluster
            .webhooks()
            .any(|(_, webhook)| webhook.client_config.service.is_some())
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

    /// What is not known is taken to match.
    pub(in crate::forecast) fn matches(&self, context: &Context, call: &ApiCall) -> bool {
        self.is_called(context, call) != Match::No
    }

    fn is_called(&self, context: &Context, call: &ApiCall) -> Match {
        policy::of_webhook(context, (self.configuration.kind(), self.webhook), call)
    }

    /// Why it may not be called for a request that it is taken to match, as a sentence.
    pub(in crate::forecast) fn doubt(&self, context: &Context, call: &ApiCall) -> Option<String> {
        match self.is_called(context, call) {
            Match::Unknown(why) => Some(format!("It is taken to be called, though {why}.")),
            _ => None,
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
