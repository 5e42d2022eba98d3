//! Services lose their last endpoint, and StatefulSets their majority.

use super::state::Run;
use crate::api::Reason;
use crate::cluster::PodId;
use crate::forecast::{
    dependencies::{ServiceId, outage},
    eviction::EvictionCheck,
    notes::Notes,
    scenario::DrainedPod,
    workloads::WorkloadKind,
};

/// What has gone down at some moment of a run.
#[derive(Default)]
pub(super) struct Outages {
    services: foldhash::HashSet<ServiceId>,
    /// Indexes into the scenario's majorities.
    majorities: foldhash::HashSet<usize>,
}

impl Run<'_, '_> {
    fn has_endpoint(&self, service: ServiceId, counts: impl Fn(PodId) -> bool) -> bool {
        let endpoints = &self.scenario.dependencies.services[service];
        let serves = |&pod: &PodId| self.is_healthy(pod) && counts(pod);
        endpoints.pods.iter().any(serves)
            || endpoints.selector.iter().any(|selector| {
                let new_pods = self.cache.new_pods_matching(endpoints.namespace, selector);
                new_pods.iter().any(serves)
            })
    }

    pub(super) fn is_serving(&self, service: ServiceId) -> bool {
        self.has_endpoint(service, |_| true)
    }

    /// Whether it had no endpoint at some moment, the first included.
    pub(super) fn was_down(&self, service: ServiceId) -> bool {
        !self.scenario.dependencies.services[service].was_serving
            || self.scenario.is_failure()
            || self.outages.services.contains(&service)
    }

    /// Call it once a Ready pod has stopped serving.
    pub(super) fn note_outages(&mut self, pod: PodId) {
        let dependencies = &self.scenario.dependencies;
        for &service in dependencies.services_of(pod) {
            if !self.is_serving(service) {
                self.outages.services.insert(service);
            }
        }
        let Some(drained) = self.scenario.drained(pod) else {
            return;
        };
        for (index, majority) in dependencies.majorities.iter().enumerate() {
            if !majority.members.contains(&pod) {
                continue;
            }
            let groups = (self.scenario.with_other_sets(drained.group))
                .filter(|&group| majority.spans_sets || group == drained.group);
            let new_pods = groups.flat_map(|group| &self.groups[group].new_pods);
            let pods = majority.members.iter().chain(new_pods);
            if pods.filter(|&&pod| self.is_healthy(pod)).count() < majority.needed {
                self.outages.majorities.insert(index);
            }
        }
    }

    /// The Services that go down for want of this pod.
    pub(super) fn services_lost_with(&self, drained: &DrainedPod) -> Vec<ServiceId> {
        let dependencies = &self.scenario.dependencies;
        let kind = drained.plan.workload.as_ref().map(|each| &each.kind);
        // An operator moves the traffic before it lets such a pod go.
        let hands_over = matches!(kind, Some(WorkloadKind::Other))
            || matches!(drained.eviction_check, Some(EvictionCheck::AwaitsOperator));
        if (hands_over && !self.scenario.is_failure())
            || !drained.pod.is_ready()
            || !drained.pod.is_active()
        {
            return Vec::new();
        }
        let stays_up = |pod| (self.cache.node_of(pod)).is_none_or(|n| !self.cache.is_drained(n));
        let group = (drained.plan.workload.as_ref()).and_then(|it| it.stateful_group.as_ref());
        let is_lost = |&service: &ServiceId| {
            let endpoints = &dependencies.services[service];
            let is_address = (group.zip(endpoints.service))
                .is_some_and(|(group, service)| group.is_address_of_member(service));
            // The API server does not try another member's address.
            let has_webhook = || (dependencies.webhooks.iter()).any(|it| it.service == service);
            match drained.eviction_check {
                _ if is_address && !has_webhook() => false,
                Some(_) => self.was_down(service) && !endpoints.names_one_replica(),
                None => !endpoints.is_per_node() && !self.has_endpoint(service, stays_up),
            }
        };
        let services = dependencies.services_of(drained.id).iter().copied();
        services.filter(is_lost).collect()
    }

    pub(super) fn explain_outages(&self, drained: &DrainedPod, notes: &mut Notes) {
        self.explain_served_volumes(drained, notes);
        let dependencies = &self.scenario.dependencies;
        let lost = self.services_lost_with(drained);
        let stays = drained.eviction_check.is_none();
        for &service in &lost {
            outage::explain(self.context, dependencies, service, stays, notes);
        }
        // The verdict comes from one reason, whatever depends on the pods.
        let workload_is_down =
            self.groups[drained.group].had_outage || drained.notes.has(Reason::NoReadyReplica);
        if let Some(&service) = lost.first().filter(|_| !workload_is_down) {
            let service = &dependencies.services[service];
            let message = format!("No ready replica is left among those that {service} selects.");
            notes.tell(Reason::NoReadyReplica, message);
        }
        for (index, majority) in dependencies.majorities.iter().enumerate() {
            let is_lost = self.scenario.is_failure() || self.outages.majorities.contains(&index);
            if is_lost
                && !workload_is_down
                && drained.pod.is_ready()
                && majority.members.contains(&drained.id)
            {
                majority.explain(notes);
            }
        }
    }
}
