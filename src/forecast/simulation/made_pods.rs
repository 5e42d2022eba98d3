//! Turns the replacements of a run into pods, with a name and an owner, that can be evicted again.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use smol_str::format_smolstr;

use super::{effects::Effects, slot::ReplicaSlot, state::Run};
use crate::cluster::{Health, Kind, Labels, Meta, Object, Pod, PodId, ReplicaSet, Uid, annotation};
use crate::forecast::{
    scenario::RollStep,
    scheduler::{Lifecycle, NewPod},
    workloads::FailureEffect,
};

impl<'a> Run<'_, 'a> {
    /// Returns every pod that the run has made, those too that it has deleted again.
    pub(super) fn made_pods(
        &self,
        roll_step: &RollStep,
        effects: &mut Effects,
    ) -> HashMap<PodId, Arc<Pod>> {
        let mut made = HashMap::default();
        let mut scaled: BTreeMap<_, (&ReplicaSet, i32)> = BTreeMap::new();
        for id in self.cache.changed_pods() {
            let (Some(new), Some(slot)) = (self.cache.new_pod(id), self.slot(id)) else {
                continue;
            };
            let mut owner = self.controller_of(slot);
            let successor = owner.and_then(|owner| self.set_that_selects(owner, &new.labels));
            let is_active = self.cache.lifecycle(id) == Lifecycle::Active;
            if let (Some(Object::ReplicaSet(old)), Some(Object::ReplicaSet(new))) =
                (owner, successor)
            {
                owner = successor;
                for (set, change) in [(old, -1), (new, 1)].into_iter().filter(|_| is_active) {
                    scaled.entry(set.meta.key()).or_insert((set, 0)).1 += change;
                }
            }
            let meta = self.meta_of(slot, new, owner, roll_step.pods_made + made.len());
            let waiting = match self.variation.turns_ready(slot.replacement.readiness) {
                true => Health::Starting,
                false => Health::Failing,
            };
            let mut unscheduled = Pod {
                policy_view: new.draft.as_ref().and_then(|draft| draft.view.clone()),
                ..Pod::unscheduled(meta, new.shared_spec())
            };
            if let Some(origin) = slot.origin {
                unscheduled.inherit_evidence(self.context.pod(origin));
            }
            let mut pod = self.placed(id, &unscheduled, waiting);
            // A roll adds its twins itself, so each new node here is an autoscaler's.
            if let Some(index) = slot.new_node {
                let health = if pod.is_ready() {
                    Health::Ready
                } else {
                    Health::Failing
                };
                pod = Arc::new(pod.placed(&effects.new_nodes[index].node.meta.name, health));
            }
            effects.after.extend(is_active.then(|| pod.clone()));
            made.insert(id, pod);
        }
        effects.pods_made = made.len();
        for (set, change) in scaled.into_values() {
            let mut set = set.clone();
            set.spec.replicas = Some(set.replicas().saturating_add(change));
            effects.objects.push(Object::ReplicaSet(Arc::new(set)));
        }
        made
    }

    /// The built-in controller whose slot it is.
    pub(super) fn controller_of(&self, slot: &ReplicaSlot) -> Option<&'a Object> {
        let (namespace, kind, name) = slot.workload.key;
        let origin = slot.origin.map(|id| &self.context.pod(id).meta);
        let kind = match origin.and_then(Meta::controller) {
            Some(owner) => owner.known_kind(),
            None => Kind::workload_named(kind),
        };
        self.context.snapshot.object(kind?, namespace, name)
    }

    /// In a rollout the replacement may come from another ReplicaSet of the same Deployment.
    fn set_that_selects(&self, owner: &Object, labels: &Labels) -> Option<&'a Object> {
        let selects = |object: &Object| {
            let Object::ReplicaSet(set) = object else {
                return false;
            };
            (set.spec.selector.as_ref()).is_none_or(|selector| selector.matches(labels))
        };
        let parent = owner.meta().controller().filter(|_| !selects(owner))?;
        let family = self
            .context
            .snapshot
            .workloads_owned_by(&owner.meta().namespace, &parent.uid);
        family.iter().find(|set| selects(set))
    }

    fn meta_of(
        &self,
        slot: &ReplicaSlot,
        new: &NewPod,
        owner: Option<&Object>,
        number: usize,
    ) -> Meta {
        let origin = slot.origin.map(|id| &self.context.pod(id).meta);
        let sibling = || Some(&self.context.pod(*slot.workload.members.first()?).meta);
        let mut meta = origin.or_else(sibling).cloned().unwrap_or_default();
        meta.namespace = new.namespace.into();
        meta.uid = Uid::Uuid(uuid::Uuid::from_u64_pair(u64::MAX, number as u64));
        meta.deletion_timestamp = None;
        // Pending pods are scheduled oldest first.
        meta.creation_timestamp = Some(self.context.now.later(number));
        // Whatever added labels to the old pod is taken to add them again.
        if origin.is_none() || !meta.labels.includes(&new.labels) {
            meta.labels = new.labels.clone();
        }
        if let Some(owner) = owner {
            let reference = owner.as_controller();
            meta.name = match slot.replacement.ordinal {
                Some(ordinal) => format_smolstr!("{}-{ordinal}", reference.name),
                None => format_smolstr!("{}-new{}", reference.name, number + 1),
            };
            if meta.controller() != Some(&reference) {
                meta.owner_references = vec![reference].into();
            }
        }
        let failures = meta.annotations.get(annotation::INDEX_FAILURES);
        if let Some(failures) = failures.and_then(|count| count.parse::<u16>().ok())
            && slot.replacement.failure_effect == FailureEffect::Retry
        {
            let count = format_smolstr!("{}", u32::from(failures) + 1);
            meta.annotations = meta.annotations.with(annotation::INDEX_FAILURES, count);
        }
        meta
    }
}
