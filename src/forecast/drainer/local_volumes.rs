//! PersistentVolumes that live on one node, and are lost when it is deleted or reimaged.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{NodeDrain, policy::OldNode};
use crate::api::{Fate, Finding, Reason};
use crate::cluster::{Claim, Key, Kind, Node, NodePool, PersistentVolume, Pod, Snapshot, Text};
use crate::forecast::{
    autoscalers,
    context::{Context, grouped},
    eviction::local_state,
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
    fn loss(self, context: &Context, claim: &Claim, volume: &PersistentVolume) -> Finding {
        let fate = match (self.drainer.old_node, context.rules.occasion.old_node) {
            (OldNode::Reimaged, Some(_)) => "is reimaged".to_owned(),
            (_, Some(_)) => "is deleted".to_owned(),
            (OldNode::Reimaged, None) => format!("{} reimages", self.drainer.title),
            (_, None) => format!("{} deletes", self.drainer.title),
        };
        let message = format!(
            "The data of claim {} is lost: volume {} lives on the node, which {fate}.",
            claim.meta, volume.meta.name
        );
        let snapshot = context.snapshot;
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
                        notes.findings.push(self.loss(context, claim, volume));
                    }
                }
                (Some(_), None) => notes.missed(Kind::PersistentVolume),
                (None, _) => notes.missed(Kind::PersistentVolumeClaim),
            }
        }
    }

    /// The bound volumes that live on the node, each with its claim.
    fn local_volumes(
        self,
        context: &Context<'a>,
    ) -> BTreeMap<Key, (&'a Claim, &'a PersistentVolume)> {
        let (snapshot, node) = (context.snapshot, self.node);
        let pinned = context.pinned_volumes.get_or_init(|| index(snapshot));
        let labels = node.meta.labels.iter();
        let names = labels.filter(|(key, value)| node.is_named_by(key, value));
        let volumes = names.filter_map(|(_, name)| pinned.get(name.as_str()));
        let with_claim = |&volume: &&'a PersistentVolume| {
            let claim = volume.spec.claim_ref.as_ref()?;
            let claim = snapshot.get::<Claim>(&claim.namespace, &claim.name)?;
            // A claim that a pod owns is its scratch space.
            let is_kept = (claim.meta.controller()).is_none_or(|owner| owner.kind != "Pod");
            (is_kept && lives_on(volume, node)).then(|| (claim.meta.key(), (claim, volume)))
        };
        volumes.flatten().filter_map(with_claim).collect()
    }

    /// Whether its NodePool decides if the node's volumes outlast a drain that leaves it in place.
    pub(super) fn data_hangs_on_node_pool(self, context: &Context<'a>) -> bool {
        self.node.meta.labels.has(NodePool::LABEL)
            && !context.rules.occasion.is_in_general
            && !self.wipes_node()
            && !self.local_volumes(context).is_empty()
    }

    /// What becomes of the data on the node, beside what the rows of its pods tell.
    pub(super) fn explain_local_data(self, context: &Context<'a>) -> Vec<Finding> {
        if self.wipes_node() {
            return self.lost_idle_volumes(context);
        }
        if let Some(removal) = autoscalers::removal_when_empty(context, self.node) {
            return self.explain_removal(context, &removal);
        }
        let has_state = |pod: &Pod| {
            let mut state = local_state::of(context.snapshot, pod).into_iter();
            pod.is_active() && state.any(|it| it.volume.host_path.is_some())
        };
        let is_at_stake = self.drainer.is_fallback
            && (!self.local_volumes(context).is_empty()
                || context.pods_on(self.node).any(has_state));
        let message = "Nothing shows who drains this node, so it is assumed to come back with the \
                       data on its disks.";
        Vec::from_iter(is_at_stake.then(|| Finding::of(Reason::NodeAssumedToReturn, message)))
    }

    /// For the volumes that no pod on the node uses, as of a StatefulSet that is scaled down.
    fn lost_idle_volumes(self, context: &Context<'a>) -> Vec<Finding> {
        let is_idle = |claim| {
            let mut users = context.pods_claiming(claim);
            users.all(|id| context.pod(id).node != self.node.meta.name)
        };
        let volumes = self.local_volumes(context).into_values();
        let idle = volumes.filter(|(claim, _)| is_idle(claim));
        idle.map(|(claim, volume)| self.loss(context, claim, volume))
            .collect()
    }

    /// The drainer leaves the node in place, and an autoscaler then finds it empty.
    fn explain_removal(self, context: &Context<'a>, removal: &str) -> Vec<Finding> {
        let note = Finding::of(Reason::NodeRemovedAfterwards, removal);
        let risks = self
            .local_volumes(context)
            .into_values()
            .map(|(claim, volume)| Finding {
                reason: Reason::HarmPossible,
                message: format!("{removal} The data of claim {} is then lost.", claim.meta),
                remedy: note.remedy.clone(),
                ..self
                    .loss(context, claim, volume)
                    .leading_to(Reason::VolumeLost)
            });
        risks.chain([note.clone()]).collect()
    }
}
