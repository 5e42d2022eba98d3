//! What an upgrade does to the Nodes themselves. Nothing reacts until the cluster settles.

use std::sync::Arc;

use smol_str::format_smolstr;

use super::SimulatedCluster;
use crate::cluster::{
    CsiNode, Health, Key, Kind, Node, NodeImages, Object, Pod, Taint, Text, VolumeAttachment,
};
use crate::forecast::{
    Drainer, OldNode, Terms,
    autoscalers::{self, Offer, Supplier},
    context::grouped,
    scheduler,
};

/// Stands for the soft taint that a drainer puts on the nodes still to go.
const SHUNNED: &str = "drainsight.io/still-to-go";

impl SimulatedCluster<'_> {
    pub(crate) fn node(&self, name: &str) -> &Node {
        (self.snapshot.get("", name)).expect("a node is named only while it exists")
    }

    pub(crate) fn pods_on(&self, node: &str) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        let ids = (self.snapshot.node_id(node)).map(|id| self.snapshot.pods_on(id));
        (ids.into_iter().flatten()).map(|&id| &self.snapshot.pods()[id])
    }

    /// Adds a node with this one's taints and devices, and its pool's labels. Returns its name.
    pub(crate) fn add_twin(&mut self, old: &str, drainer: &Drainer) -> Text {
        let name = Offer::names_after(old).find(|name| self.snapshot.node_id(name).is_none());
        let name = name.expect("there is no last name");
        let passing = [&drainer.taints[..], &[SHUNNED.to_owned()]].concat();
        let like = self.stray_labels.as_pool_makes(self.node(old));
        let twin = Offer::twin(&like, &passing, Supplier::Drainer);
        self.add_node(&twin.named(name.clone()));
        name
    }

    pub(super) fn add_node(&mut self, offer: &Offer) {
        self.put(Object::Node(Arc::new(offer.node.clone())));
        self.furnish(&offer.node, &offer.like, |_| true);
        for object in autoscalers::after_adding(&self.snapshot, &self.rules.drainers, offer) {
            self.put(object);
        }
    }

    /// Gives a new node the storage drivers of an old one, and those of its own pods that `suit`.
    pub(super) fn furnish(&mut self, node: &Node, like: &str, suits: impl Fn(&Pod) -> bool) {
        let name = &node.meta.name;
        if let Some(mut drivers) = self.snapshot.get::<CsiNode>("", like).cloned() {
            drivers.meta.name = name.clone();
            self.put(Object::CSINode(Arc::new(drivers)));
        }
        self.publish_for(node, like);
        let daemons = scheduler::daemons_on(&self.snapshot, node, like);
        for pod in daemons.iter().filter(|pod| suits(pod)) {
            let mut copy = pod.placed(name, Health::Ready);
            let suffix = name.strip_prefix(like).filter(|_| !pod.node.is_empty());
            let suffix = suffix.unwrap_or(name).trim_start_matches('-');
            copy.meta.name = format_smolstr!("{}-{suffix}", pod.meta.name);
            self.put(Object::Pod(Arc::new(copy)));
        }
    }

    /// From here on the drainer is past refusing the node.
    pub(crate) fn begin_drain(&mut self, name: &str, drainer: &Drainer, terms: Terms) {
        self.cordon(name);
        if let Some(key) = drainer
            .taints
            .first()
            .filter(|_| !drainer.refuses_over.is_empty())
        {
            self.taint(name, key, "NoSchedule");
        }
        if terms.trigger.is_some() && drainer.old_node == OldNode::Deleted {
            for object in autoscalers::as_deleting(&self.snapshot, self.node(name), terms.starts_at)
            {
                self.put(object);
            }
        }
    }

    /// Has the scheduler prefer other nodes, until this one is back.
    pub(crate) fn shun(&mut self, name: &str) {
        self.taint(name, SHUNNED, "PreferNoSchedule");
    }

    fn taint(&mut self, name: &str, key: &str, effect: &str) {
        if self.node(name).has_taint(key) {
            return;
        }
        let taint = Taint {
            key: key.into(),
            effect: effect.into(),
            ..Taint::default()
        };
        self.edit_node(name, |node| {
            node.spec.taints = node.spec.taints.iter().cloned().chain([taint]).collect();
        });
    }

    pub(crate) fn cordon(&mut self, name: &str) {
        self.edit_node(name, |node| node.set_unschedulable(true));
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
        let stray_labels = self.stray_labels.clone();
        self.edit_node(name, |node| {
            if drainer.old_node == OldNode::Reimaged {
                *node = stray_labels.as_pool_makes(node);
                node.status.images = NodeImages::of_new_node();
            }
            let lasts = |taint: &&Taint| {
                taint.key != SHUNNED && drainer.taints.iter().all(|key| taint.key != key)
            };
            node.spec.taints = node.spec.taints.iter().filter(lasts).cloned().collect();
            node.set_unschedulable(false);
        });
    }

    /// Its pods go with it, but for `displaced`, which are for [`Self::settle`] to replace.
    pub(crate) fn delete_node(&mut self, name: &Text, displaced: &[Key]) {
        let pods = Vec::from_iter(self.pods_on(name).cloned());
        for pod in pods
            .iter()
            .filter(|pod| !displaced.contains(&pod.meta.key()))
        {
            self.remove(Kind::Pod, &pod.meta.key());
            self.release(pod);
        }
        self.detach_volumes(name);
        let (node, drainers) = (self.node(name).clone(), &self.rules.drainers);
        for object in autoscalers::after_deleting(&self.snapshot, drainers, &node, self.clock) {
            self.put(object);
        }
        self.remove(Kind::Node, &node.meta.key());
        self.last_deleted = Some(node);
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
