//! Pods that mount what a drained pod serves. Their reads and writes wait while it is away, and so
//! does the unmount that lets them finish terminating.

use super::{
    slot::{ReplicaSlot, SlotState},
    state::Run,
};
use crate::api::{Fate, Reason};
use crate::cluster::{Pod, PodId, Service, VolumeServer};
use crate::forecast::{
    dependencies::volume_clients::{self, name_of},
    eviction::EvictionCheck,
    notes::Notes,
    scenario::DrainedPod,
    workloads::AfterEviction,
};
use crate::wording::some_of;

impl Run<'_, '_> {
    pub(super) fn explain_served_volumes(&self, drained: &DrainedPod, notes: &mut Notes) {
        if !self.context.snapshot.volume_servers().is_empty() && drained.pod.is_active() {
            let servers = self.servers_lost_with(drained);
            let is_other = |pod: &Pod| !std::ptr::eq(pod, drained.pod);
            let stall = volume_clients::stall(self.context, "It", &servers, is_other);
            notes.findings.extend(stall);
            self.explain_unmount(drained, notes);
        }
    }

    fn servers_lost_with(&self, drained: &DrainedPod) -> Vec<VolumeServer> {
        // An operator moves the traffic before it lets such a pod go.
        let hands_over = matches!(drained.eviction_check, Some(EvictionCheck::AwaitsOperator));
        if hands_over || !drained.pod.is_ready() {
            return Vec::new();
        }
        let dependencies = &self.scenario.dependencies;
        let services = match drained.eviction_check {
            Some(_) => {
                let services = dependencies.services_of(drained.id).iter().copied();
                services.filter(|&service| self.was_down(service)).collect()
            }
            None => self.services_lost_with(drained),
        };
        let services = services
            .into_iter()
            .filter_map(|it| dependencies.services[it].service);
        let services = services.map(|service| VolumeServer::Service(service.meta.key()));
        services.chain(VolumeServer::all_of(drained.pod)).collect()
    }

    /// The kubelet removes a pod only once its volumes are unmounted.
    fn explain_unmount(&self, drained: &DrainedPod, notes: &mut Notes) {
        let (snapshot, pod) = (self.context.snapshot, drained.pod);
        let is_awaited = drained.eviction_check.is_some()
            && drained.drain().is_some_and(|it| it.waits_for_stuck_pods());
        if !is_awaited || pod.is_pending() {
            return;
        }
        for volume in &pod.spec.volumes {
            let server = snapshot.volume_servers().of_volume(snapshot, pod, volume);
            let pods = server.map_or_else(Vec::new, |server| self.pods_serving(&server));
            if pods.is_empty()
                || pods
                    .iter()
                    .any(|&id| id == drained.id || self.may_serve(id))
            {
                continue;
            }
            let message = format!(
                "It mounts {} from {}, which stays down. The unmount may then hang and keep this \
                 pod Terminating, and a replacement cannot mount the volume.",
                name_of(pod, volume),
                some_of(pods.iter().map(|&id| &self.context.pod(id).meta))
            );
            notes.doubt(Reason::UnmountMayHang, message);
        }
    }

    /// The active pods that are the server, Ready or not.
    fn pods_serving(&self, server: &VolumeServer) -> Vec<PodId> {
        let snapshot = self.context.snapshot;
        let is_server = |&id: &PodId| {
            let pod = self.context.pod(id);
            pod.is_active() && VolumeServer::all_of(pod).any(|it| it == *server)
        };
        match server {
            VolumeServer::Service(key) => (snapshot.get::<Service>(&key.namespace, &key.name))
                .map_or_else(Vec::new, |it| self.context.pods_behind(it).to_vec()),
            VolumeServer::Pod(key) => snapshot.pods_in(&key.namespace).filter(is_server).collect(),
            VolumeServer::Node(_) => Vec::new(),
            VolumeServer::Exporter(_) => {
                let drained = self.scenario.drained_pods.iter().map(|drained| drained.id);
                drained.filter(is_server).collect()
            }
        }
    }

    /// Whether it or its replacement is Ready at the end of the run, or may well be.
    fn may_serve(&self, id: PodId) -> bool {
        let is_replaced = |slot: &ReplicaSlot| {
            matches!(slot.state, SlotState::Filled(new) if self.is_healthy(new))
                || self.gets_new_node(slot)
        };
        let is_not_played = match self.scenario.drained(id) {
            Some(drained) => matches!(
                drained.plan.after_eviction,
                AfterEviction::Unknown(_) | AfterEviction::Settled(Fate::Unknown | Fate::Moves)
            ),
            None => self.context.is_starting(self.context.pod(id)),
        };
        self.is_healthy(id) || is_not_played || self.slot(id).is_some_and(is_replaced)
    }
}
