//! PersistentVolumes that live on one node, and are lost when it is deleted or reimaged.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{NodeDrain, policy::OldNode};
use crate::api::{Fate, Finding, Reason};
use crate::cluster::{Claim, Kind, Node, PersistentVolume, Pod, Snapshot, Text};
use crate::forecast::{
    context::{Context, grouped},
    notes::Notes,
    owners,
};

fn index(snapshot: &Snapshot) -> HashMap<&str, Vec<&PersistentVolume>> {
    let bound = (snapshot.all::<PersistentVolume>()).filter(|v| v.status.phase == "Bound");
    grouped(bound.flat_map(|volume| pins(volume).map(move |(_, value)| (value.as_str(), volume))))
}

fn pins(volume: &PersistentVolume) -> impl Iterator<Item = (&Text, &Text)> {
    let required = volume.required_nodes().into_iter();
    (required.flat_map(|required| required.anchors())).filter_map(|(key, values)| match values {
        [only] => Some((key, only)),
        _ => None,
    })
}

/// Drivers have labels of their own for a node's name, beside `kubernetes.io/hostname`.
fn lives_on(volume: &PersistentVolume, node: &Node) -> bool {
    pins(volume).any(|(key, value)| node.meta.labels.is(key, value) && node.is_named_by(key, value))
}

impl<'a> NodeDrain<'a> {
    fn loss(self, snapshot: &Snapshot, claim: &Claim, volume: &PersistentVolume) -> Finding {
        let verb = match self.drainer.old_node {
            OldNode::Reimaged => "reimages",
            _ => "deletes",
        };
        let message = format!(
            "The data of claim {} is lost: volume {} lives on the node, which {} {verb}.",
            claim.meta, volume.meta.name, self.drainer.title
        );
        let kind = Kind::PersistentVolumeClaim;
        Finding {
            victims: vec![owners::victim(snapshot, kind, &claim.meta, Fate::Lost)],
            ..Finding::of(Reason::VolumeLost, message)
        }
    }

    /// For the volumes of one of the node's pods.
    pub(in crate::forecast) fn explain_lost_volumes(
        self,
        context: &Context,
        pod: &Pod,
        notes: &mut Notes,
    ) {
        if !self.wipes_node() {
            return;
        }
        let snapshot = context.snapshot;
        for name in pod.spec.volumes.iter().filter_map(|v| v.claim_name()) {
            let claim = snapshot.get::<Claim>(&pod.meta.namespace, name);
            let volume = claim.and_then(|claim| snapshot.get("", claim.bound_volume()?));
            match (claim, volume) {
                (Some(claim), Some::<&PersistentVolume>(volume)) => {
                    if volume.spec.host_path.is_some() || lives_on(volume, self.node) {
                        notes.findings.push(self.loss(snapshot, claim, volume));
                    }
                }
                (Some(_), None) => notes.missed(Kind::PersistentVolume),
                (None, _) => notes.missed(Kind::PersistentVolumeClaim),
            }
        }
    }

    /// For the volumes that no pod on the node uses, as of a StatefulSet that is scaled down.
    pub(in crate::forecast) fn lost_idle_volumes(self, context: &Context<'a>) -> BTreeSet<Finding> {
        if !self.wipes_node() {
            return BTreeSet::new();
        }
        let (snapshot, node) = (context.snapshot, self.node);
        let pinned = context.pinned_volumes.get_or_init(|| index(snapshot));
        let labels = node.meta.labels.iter();
        let names = labels.filter(|(key, value)| node.is_named_by(key, value));
        let volumes = names.filter_map(|(_, name)| pinned.get(name.as_str()));
        let loss = |volume: &&PersistentVolume| {
            let claim = volume.spec.claim_ref.as_ref()?;
            let claim = snapshot.get::<Claim>(&claim.namespace, &claim.name)?;
            let mut users = context.pods_claiming(claim).iter();
            // A claim that a pod owns is its scratch space.
            let is_idle = (claim.meta.controller()).is_none_or(|owner| owner.kind != "Pod")
                && users.all(|&id| context.pod(id).node != node.meta.name);
            (is_idle && lives_on(volume, node)).then(|| self.loss(snapshot, claim, volume))
        };
        volumes.flatten().filter_map(loss).collect()
    }
}
