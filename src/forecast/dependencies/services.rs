//! A Service's endpoints, worked out from its selector as the EndpointSlice controller does.

use std::{fmt, rc::Rc};

use crate::api::Reason;
use crate::cluster::{Coverage, Kind, NodeId, Pod, PodId, Selector, Service};
use crate::forecast::{context::Context, notes::Notes};

/// Labels that a StatefulSet gives to one pod alone.
const IDENTITY_LABELS: [&str; 2] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
];

pub(in crate::forecast) struct Endpoints<'a> {
    pub(in crate::forecast) namespace: &'a str,
    pub(in crate::forecast) name: &'a str,
    /// None if a webhook names a Service that does not exist.
    pub(in crate::forecast) service: Option<&'a Service>,
    pub(in crate::forecast) selector: Option<Selector>,
    /// The active pods that it selects, Ready or not.
    pub(in crate::forecast) pods: Rc<[PodId]>,
    /// Whether one of them was Ready before the drain.
    pub(in crate::forecast) was_serving: bool,
}

impl<'a> Endpoints<'a> {
    /// None if it has a Ready pod outside `nodes`, or if its pods cannot be told.
    pub(super) fn if_exposed(
        context: &Context<'a>,
        nodes: &[NodeId],
        (namespace, name): (&'a str, &'a str),
    ) -> Option<Self> {
        let snapshot = context.snapshot;
        let is_complete = |kind| *snapshot.coverage(kind) == Coverage::Complete;
        let service = snapshot.get::<Service>(namespace, name);
        let (selector, pods) = match service {
            Some(service) => (Some(service.selector()?), context.pods_behind(service)),
            None if is_complete(Kind::Service) => (None, Rc::default()),
            None => return None,
        };
        let ready = || (pods.iter().map(|&id| context.pod(id))).filter(|pod| pod.is_ready());
        let stays_up = |pod: &Pod| {
            (snapshot.node_id(&pod.node)).is_none_or(|node| nodes.binary_search(&node).is_err())
        };
        let was_serving = ready().next().is_some();
        if ready().any(stays_up) || !(was_serving || is_complete(Kind::Pod)) {
            return None;
        }
        Some(Self {
            namespace,
            name,
            service,
            selector,
            pods,
            was_serving,
        })
    }

    /// Why it may answer although it has no Ready pod, as a sentence.
    pub(in crate::forecast) fn doubt(&self) -> Option<String> {
        let publishes = self.service?.spec.publish_not_ready_addresses;
        (publishes && !self.pods.is_empty())
            .then(|| "It has publishNotReadyAddresses, so a pod may answer all the same.".into())
    }

    /// Whether it is the address of one replica, which its clients expect to come and go.
    pub(in crate::forecast) fn names_one_replica(&self) -> bool {
        let selects_by = |key| self.service.is_some_and(|s| s.spec.selector.has(key));
        IDENTITY_LABELS.into_iter().any(selects_by)
    }

    /// Whether, over a DaemonSet's or static pods, it only reaches each node's own: to scrape it,
    /// or to serve that node.
    pub(in crate::forecast) fn is_per_node(&self) -> bool {
        self.service.is_some_and(|service| {
            let spec = &service.spec;
            spec.cluster_ip == "None"
                || (spec.internal_traffic_policy == "Local" && !is_external(service))
        })
    }
}

impl fmt::Display for Endpoints<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Service {}/{}", self.namespace, self.name)
    }
}

fn is_external(service: &Service) -> bool {
    matches!(service.spec.r#type.as_str(), "LoadBalancer" | "NodePort")
}

/// Under `Local`, kube-proxy passes no outside traffic on from a node that has no endpoint.
pub(in crate::forecast) fn explain_traffic_policy(context: &Context, pod: &Pod, notes: &mut Notes) {
    if !pod.is_ready() || !pod.is_active() {
        return;
    }
    for service in context
        .snapshot
        .services_selecting(&pod.meta.namespace, &pod.meta.labels)
    {
        if is_external(service) && service.spec.external_traffic_policy == "Local" {
            notes.tell(
                Reason::LocalTrafficPolicy,
                format!(
                    "Service {} has externalTrafficPolicy: Local. Once its pods have left {}, \
                     what is still sent to that node is dropped.",
                    service.meta, pod.node
                ),
            );
        }
    }
}
