//! What an upgrade does to the Nodes themselves. Nothing reacts until the cluster settles.

use std::sync::Arc;

use smol_str::format_smolstr;

use super::SimulatedCluster;
use crate::cluster::{
    CsiNode, Health, Key, Kind, Node, Object, Pod, Taint, Text, VolumeAttachment,
};
use crate::forecast::{Drainer, context::grouped};

impl SimulatedCluster<'_> {
    pub(crate) fn node(&self, name: &str) -> &Node {
        (self.snapshot.get("", name)).expect("a node is named only while it exists")
    }

    pub(crate) fn pods_on(&self, node: &str) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        let ids = (self.snapshot.node_id(node)).map(|id| self.snapshot.pods_on(id));
        (ids.into_iter().flatten()).map(|&id| &self.snapshot.pods()[id])
    }

    /// Adds a node with this one's labels, taints, devices and DaemonSet pods. Returns its name.
    pub(crate) fn add_twin(&mut self, old: &str, drainer: &Drainer) -> Text {
        let names = (1..).map(|number| match number {
            1 => format_smolstr!("{old}-new"),
            _ => format_smolstr!("{old}-new{number}"),
        });
        let name = { names }.find(|name| self.snapshot.node_id(name).is_none());
        let name = name.expect("there is no last name");
        let twin = self.node(old).twin(name.clone(), &drainer.taints);
        self.put(Object::Node(Arc::new(twin)));
        self.copy_node_pods(old, &name, |_| true);
        name
    }

    /// Gives a new node the storage drivers of an old one, and those of its own pods that suit.
    pub(super) fn copy_node_pods(&mut self, old: &str, new: &Text, suits: impl Fn(&Pod) -> bool) {
        let mut objects = Vec::new();
        if let Some(mut drivers) = self.snapshot.get::<CsiNode>("", old).cloned() {
            drivers.meta.name = new.clone();
            objects.push(Object::CSINode(Arc::new(drivers)));
        }
        let own = (self.pods_on(old)).filter(|pod| pod.belongs_to_node() && pod.is_active());
        for pod in own.filter(|pod| suits(pod)) {
            let mut copy = pod.placed(new, Health::Ready);
            let suffix = new.strip_prefix(old).unwrap_or(new).trim_start_matches('-');
            copy.meta.name = format_smolstr!("{}-{suffix}", pod.meta.name);
            objects.push(Object::Pod(Arc::new(copy)));
        }
        objects.into_iter().for_each(|object| self.put(object));
    }

    pub(crate) fn cordon(&mut self, name: &str) {
        self.edit_node(name, |node| node.spec.unschedulable = true);
    }

    /// The pods that waited for the node are then placed on it.
    pub(crate) fn uncordon(&mut self, name: &str) {
        self.bring_back(name, self.rules.drainers.kubectl());
        self.settle(&[], super::TYPICAL);
    }

    pub(crate) fn move_to_zone(&mut self, name: &str, zone: &Text) {
        self.edit_node(name, |node| {
            *node = node.relabelled(zone, |key, _| key.ends_with("/zone"));
        });
    }

    /// The node has been down, and is schedulable again.
    pub(crate) fn bring_back(&mut self, name: &str, drainer: &Drainer) {
        self.detach_volumes(name);
        self.edit_node(name, |node| {
            let lasts = |taint: &&Taint| {
                taint.key != Taint::CORDON.key && drainer.taints.iter().all(|key| taint.key != key)
            };
            node.spec.taints = node.spec.taints.iter().filter(lasts).cloned().collect();
            node.spec.unschedulable = false;
        });
    }

    /// Its pods go with it, but for `displaced`, which are for [`Self::settle`] to replace.
    pub(crate) fn delete_node(&mut self, name: &Text, displaced: &[Key]) {
        let pods = Vec::from_iter(self.pods_on(name).map(|pod| pod.meta.key()));
        for pod in pods.iter().filter(|pod| !displaced.contains(pod)) {
            self.remove(Kind::Pod, pod);
        }
        self.detach_volumes(name);
        let key = self.node(name).meta.key();
        self.remove(Kind::Node, &key);
    }

    fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut Node)) {
        let mut node = self.node(name).clone();
        edit(&mut node);
        self.put(Object::Node(Arc::new(node)));
    }

    fn detach_volumes(&mut self, node: &str) {
        let by_node = self.attachments.get_or_insert_with(|| {
            let all = self.snapshot.all::<VolumeAttachment>();
            grouped(all.map(|each| (each.spec.node_name.clone(), each.meta.key())))
        });
        for key in by_node.remove(node).unwrap_or_default() {
            self.remove(Kind::VolumeAttachment, &key);
        }
    }
}
