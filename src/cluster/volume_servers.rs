//! Which volumes are served from within the cluster, and by what.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::{
    Claim, Key, Kind, Node, PersistentVolume, Pod, Service, Snapshot, Text, Volume,
    server_address::host_of,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum VolumeServer {
    /// The volume names one of its IP addresses, or its DNS name.
    Service(Key),
    /// The volume names it, or one of its addresses.
    Node(Text),
    /// The volume names it under a headless Service.
    Pod(Key),
    /// The pod of a custom resource with this name, which is the handle of a ReadWriteMany volume.
    /// That is how a driver exports a disk, as Longhorn does with a ShareManager.
    Exporter(Text),
}

/// Made once for a snapshot. Its edits put pods in the place of their like, which leaves this true.
#[derive(Debug, Default)]
pub(crate) struct VolumeServers {
    /// By the addresses that volumes name.
    by_address: HashMap<Text, VolumeServer>,
    exporters: HashSet<Text>,
    /// The namespaces that may have clients of each.
    namespaces: HashMap<VolumeServer, BTreeSet<Text>>,
}

impl VolumeServers {
    pub(super) fn new(snapshot: &Snapshot) -> Self {
        let mut servers = Self::default();
        let cohorts = snapshot
            .cohorts()
            .filter(|&it| !snapshot.pods_of(it).is_empty());
        let samples = cohorts.map(|cohort| snapshot.sample_of(cohort));
        let inline = Vec::from_iter(samples.clone().flat_map(|pod| {
            let hosts = pod.spec.volumes.iter().filter_map(Volume::host);
            hosts.map(|host| (host, &pod.meta.namespace))
        }));
        let volumes = || snapshot.all::<PersistentVolume>();
        let hosts = volumes().filter_map(PersistentVolume::host);
        let hosts = HashSet::from_iter(hosts.chain(inline.iter().map(|(host, _)| host.as_str())));
        let handles = HashSet::from_iter(volumes().filter_map(shared_handle));
        if hosts.is_empty() && handles.is_empty() {
            return servers;
        }
        let is_named = |address: &&Text| hosts.contains(address.as_str());
        for node in snapshot.all::<Node>() {
            let addresses = node.status.addresses.iter().map(|it| &it.address);
            for address in addresses.chain([&node.meta.name]).filter(is_named) {
                let server = VolumeServer::Node(node.meta.name.clone());
                servers.by_address.insert(address.clone(), server);
            }
        }
        // Some load balancers have the addresses of all the nodes, so a node's own comes first.
        for service in snapshot.all::<Service>() {
            for address in service.addresses().filter(is_named) {
                let server = VolumeServer::Service(service.meta.key());
                servers.by_address.entry(address.clone()).or_insert(server);
            }
        }
        let exporters = samples
            .filter_map(exporter_name)
            .filter(|it| handles.contains(it));
        servers.exporters = exporters.cloned().collect();

        let of_pods = (inline.into_iter()).filter_map(|(host, namespace)| {
            Some((servers.at(snapshot, &host, namespace)?, namespace))
        });
        let of_claims = (snapshot.all::<Claim>())
            .filter_map(|claim| Some((servers.of_claim(snapshot, claim)?, &claim.meta.namespace)));
        for (server, namespace) in Vec::from_iter(of_pods.chain(of_claims)) {
            servers
                .namespaces
                .entry(server)
                .or_default()
                .insert(namespace.clone());
        }
        servers
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.namespaces.is_empty()
    }

    pub(crate) fn namespaces_using(&self, server: &VolumeServer) -> impl Iterator<Item = &Text> {
        self.namespaces.get(server).into_iter().flatten()
    }

    /// What serves one of the pod's volumes.
    pub(crate) fn of_volume(
        &self,
        snapshot: &Snapshot,
        pod: &Pod,
        volume: &Volume,
    ) -> Option<VolumeServer> {
        let namespace = &pod.meta.namespace;
        match volume.claim_name_in(&pod.meta.name) {
            Some(claim) => self.of_claim(snapshot, snapshot.get(namespace, &claim)?),
            None => self.at(snapshot, &volume.host()?, namespace),
        }
    }

    fn of_claim(&self, snapshot: &Snapshot, claim: &Claim) -> Option<VolumeServer> {
        let volume = snapshot.get::<PersistentVolume>("", &claim.spec.volume_name)?;
        match volume.host() {
            Some(host) => self.at(snapshot, host, &claim.meta.namespace),
            None => {
                (self.exporters.get(shared_handle(volume)?).cloned()).map(VolumeServer::Exporter)
            }
        }
    }

    /// A name without a namespace is taken to be in that of the client.
    fn at(&self, snapshot: &Snapshot, host: &str, own_namespace: &str) -> Option<VolumeServer> {
        if let Some(server) = self.by_address.get(host) {
            return Some(server.clone());
        }
        let labels = Vec::from_iter(host.split('.').take_while(|label| *label != "svc"));
        let (pod, name, namespace) = match labels[..] {
            [name] => (None, name, own_namespace),
            [name, namespace] => (None, name, namespace),
            [pod, name, namespace] => (Some(pod), name, namespace),
            _ => return None,
        };
        let service = snapshot
            .object(Kind::Service, namespace, name)?
            .meta()
            .key();
        Some(match pod {
            Some(pod) => VolumeServer::Pod(Key {
                name: pod.into(),
                ..service
            }),
            None => VolumeServer::Service(service),
        })
    }
}

impl VolumeServer {
    /// What the pod may be to a volume by itself, with no Service between.
    pub(crate) fn all_of(pod: &Pod) -> impl Iterator<Item = Self> {
        let exporter = exporter_name(pod).cloned().map(Self::Exporter);
        exporter.into_iter().chain([Self::Pod(pod.meta.key())])
    }
}

fn exporter_name(pod: &Pod) -> Option<&Text> {
    let owner = pod.meta.controller()?;
    owner.known_kind().is_none().then_some(&owner.name)
}

fn shared_handle(volume: &PersistentVolume) -> Option<&Text> {
    let is_shared = (volume.spec.access_modes.iter()).any(|mode| mode == "ReadWriteMany");
    let csi = volume.spec.csi.as_ref().filter(|_| is_shared)?;
    Some(&csi.volume_handle)
}

impl PersistentVolume {
    fn host(&self) -> Option<&str> {
        let spec = &self.spec;
        let of_csi = || spec.csi.as_ref()?.volume_attributes.host();
        spec.nfs.host().or(spec.iscsi.host()).or_else(of_csi)
    }
}

impl Volume {
    fn host(&self) -> Option<Text> {
        if let Some(disk) = &self.iscsi {
            return host_of(&disk.target_portal);
        }
        let address = self.nfs.as_ref().unwrap_or(&self.csi.volume_attributes);
        address.host().map(Text::from)
    }
}
