//! What depends on the drained pods: Services, the webhooks and APIs behind them, and majorities.
//!
//! Only what a drain can bring down is kept, so for an ordinary drain there is nothing to play.

mod control_plane;
mod majority;
pub(super) mod outage;
mod services;
pub(super) mod volume_clients;
pub(crate) mod volumes;
mod webhooks;

pub(super) use control_plane::outage as control_plane_outage;
pub(super) use majority::Majority;
pub(super) use services::{Endpoints, explain_traffic_policy};
pub(super) use webhooks::{ExposedWebhook, consult_kinds};

use foldhash::HashMap;

use super::{
    admission::{ApiCall, policy},
    context::Context,
    drainer::NodeDrain,
};
use crate::api::{Finding, Reason};
use crate::cluster::{NodeId, PodId};

/// An index into [`Dependencies::services`].
pub(super) type ServiceId = usize;
/// An index into [`Dependencies::webhooks`].
pub(super) type WebhookId = usize;

#[derive(Default)]
pub(super) struct Dependencies<'a> {
    /// The Services that have no Ready pod on a node that stays up.
    pub(super) services: Vec<Endpoints<'a>>,
    /// The webhooks behind those Services.
    pub(super) webhooks: Vec<ExposedWebhook<'a>>,
    /// The StatefulSets whose majority needs a drained pod.
    pub(super) majorities: Vec<Majority>,
    pub(super) control_plane: Option<control_plane::ControlPlaneOutage>,
    service_ids: HashMap<(&'a str, &'a str), Option<ServiceId>>,
    services_by_pod: HashMap<PodId, Vec<ServiceId>>,
}

impl<'a> Dependencies<'a> {
    /// `nodes` are those that go down, sorted.
    pub(super) fn new(context: &Context<'a>, nodes: &[NodeId], have_failed: bool) -> Self {
        let pods = nodes
            .iter()
            .flat_map(|&node| context.snapshot.pods_on(node));
        Self {
            control_plane: control_plane::outage(context.snapshot, nodes, have_failed),
            ..Self::of_pods(context, nodes, pods.copied())
        }
    }

    /// The Services of these pods, and the webhooks, that have no Ready pod outside `nodes`.
    fn of_pods(context: &Context<'a>, nodes: &[NodeId], pods: impl Iterator<Item = PodId>) -> Self {
        let mut found = Self::default();
        for id in pods {
            let meta = &context.pod(id).meta;
            for service in context
                .snapshot
                .services_selecting(&meta.namespace, &meta.labels)
            {
                let name = (meta.namespace.as_str(), service.meta.name.as_str());
                if let Some(service) = found.expose(context, nodes, name) {
                    found.services_by_pod.entry(id).or_default().push(service);
                }
            }
        }
        for (configuration, webhook) in context.snapshot.webhooks() {
            let Some(target) = &webhook.client_config.service else {
                continue;
            };
            let name = (target.namespace.as_str(), target.name.as_str());
            if let Some(service) = found.expose(context, nodes, name) {
                (found.webhooks).push(ExposedWebhook::new(configuration, webhook, service));
            }
        }
        found
    }

    /// Takes the Service in, unless a pod on another node keeps it up.
    fn expose(
        &mut self,
        context: &Context<'a>,
        nodes: &[NodeId],
        name: (&'a str, &'a str),
    ) -> Option<ServiceId> {
        *self.service_ids.entry(name).or_insert_with(|| {
            self.services
                .push(Endpoints::if_exposed(context, nodes, name)?);
            Some(self.services.len() - 1)
        })
    }

    /// The webhook that refuses to let the node be cordoned. The cordon comes before any eviction,
    /// so it is one that is down already.
    pub(super) fn refuses_cordon(&self, context: &Context, drain: NodeDrain) -> Option<WebhookId> {
        let node = drain.node;
        self.webhooks.iter().position(|webhook| {
            !node.spec.unschedulable
                && webhook.fails_closed()
                && !self.services[webhook.service].was_serving
                && webhook.matches(context, &ApiCall::cordon(node))
        })
    }

    /// kubectl prints that error, evicts from the open node all the same, and exits 0.
    pub(super) fn refused_cordon(&self, context: &Context, drain: NodeDrain) -> Option<Finding> {
        let webhook = self.refuses_cordon(context, drain);
        let Some(webhook) = webhook.filter(|_| drain.drainer.is_kubectl()) else {
            return policy::findings::refused_cordon(context, drain.node);
        };
        let webhook = &self.webhooks[webhook];
        let endpoints = &self.services[webhook.service];
        let message = format!(
            "Webhook {} {}, so it refuses the cordon. kubectl evicts all the same and exits 0, \
             while new pods can land on the node.",
            webhook.name,
            webhook.cause(endpoints)
        );
        Some(Finding::new(
            Reason::CordonRefused,
            message,
            webhook.remedy(endpoints),
        ))
    }

    /// Those of the exposed Services that select a drained pod.
    pub(super) fn services_of(&self, pod: PodId) -> &[ServiceId] {
        self.services_by_pod.get(&pod).map_or(&[], Vec::as_slice)
    }
}
