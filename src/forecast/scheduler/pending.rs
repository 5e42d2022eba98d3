//! Pods that are already waiting for a node, and compete with the replacements for room.

use std::rc::Rc;

use foldhash::HashSet;

use super::{
    attempt::{Attempt, Filter},
    cache::SchedulerCache,
    new_pod::NewPod,
    volume_binding::ClaimSource,
};
use crate::api::{Finding, Reason};
use crate::cluster::{NodeId, PodId, PodSpec, Shared, Taint};
use crate::forecast::{admission, notes::Notes};
use crate::wording::some_of;

pub(in crate::forecast) struct Pending<'a> {
    pub(in crate::forecast) id: PodId,
    pub(in crate::forecast) pod: Rc<NewPod<'a>>,
    /// Its `status.nominatedNodeName`.
    pub(in crate::forecast) nominated: Option<NodeId>,
    /// Whether it might be scheduled whichever nodes are drained. If not, it can be only when one
    /// of the `watched` nodes is.
    may_schedule: bool,
    watched: HashSet<NodeId>,
}

impl<'a> Pending<'a> {
    /// Oldest first. The cache must have no node drained.
    pub(in crate::forecast) fn all(cache: &SchedulerCache<'a>) -> Vec<Rc<Self>> {
        let context = &cache.context;
        let mut ids = context.snapshot.unbound_pods().to_vec();
        ids.sort_by_key(|&id| context.pod(id).meta.creation_timestamp);
        ids.into_iter()
            .filter_map(|id| Self::new(cache, id))
            .map(Rc::new)
            .collect()
    }

    fn new(cache: &SchedulerCache<'a>, id: PodId) -> Option<Self> {
        let (context, existing) = (&cache.context, cache.context.pod(id));
        if !existing.node.is_empty()
            || !existing.is_active()
            || existing.is_ready()
            || !existing.spec.scheduling_gates.is_empty()
            || existing.spec.other_scheduler().is_some()
        {
            return None;
        }
        let mut spec = PodSpec::clone(&existing.spec);
        // Before 1.34 the scheduler, not the API server, did this for spread constraints.
        admission::merge_label_keys(&mut spec, &existing.meta.labels);
        let claims = ClaimSource::existing_in(&existing.meta.namespace);
        let (labels, spec) = (existing.meta.labels.clone(), Shared::new(spec));
        let notes = &mut Notes::default();
        let pod = NewPod::new(context, &cache.nodes, labels, &spec, claims, notes).ok()?;
        let nominated = context.snapshot.node_id(&existing.state.nominated_node);
        let attempt = Attempt::new(cache, &pod);
        let counted = attempt.counted_pods();
        let watched = counted.filter_map(|other| cache.node_of(other)).collect();
        let mut spread = spec.hard_spread();
        let may_schedule = nominated.is_some()
            || pod.tolerates_cordon
            || pod.devices.reach_beyond_node(context)
            || spread.any(|constraint| constraint.node_taints_policy == "Honor")
            || !attempt.feasible(0, 1).is_empty();
        Some(Self {
            id,
            pod: Rc::new(pod),
            nominated,
            may_schedule,
            watched,
        })
    }

    /// Whether it fits no node, and would fit this one if that were not cordoned.
    pub(in crate::forecast) fn waits_for(&self, cache: &SchedulerCache<'a>, id: NodeId) -> bool {
        let node = cache.node(id);
        if self.may_schedule || !node.spec.unschedulable {
            return false;
        }
        let attempt = Attempt::new(cache, &self.pod);
        attempt.filters.iter().all(|&filter| match filter {
            Filter::Cordon => true,
            Filter::Taints => node.spec.taints.iter().all(|taint| {
                taint.key == Taint::CORDON.key
                    || taint.effect == "PreferNoSchedule"
                    || self.pod.spec().tolerates(taint)
            }),
            _ => attempt.passes(filter, id),
        })
    }

    /// Names the pods that fit no node, and would fit this one if it were not cordoned already.
    pub(in crate::forecast) fn explain_cordon(
        cache: &SchedulerCache<'a>,
        all: &[Rc<Self>],
        id: NodeId,
    ) -> Option<Finding> {
        let waiting = all.iter().filter(|each| each.waits_for(cache, id));
        let names = some_of(waiting.map(|each| &cache.context.pod(each.id).meta));
        (!names.is_empty()).then(|| {
            Finding::of(
                Reason::PendingOnCordon,
                format!("Only the cordon keeps {names} Pending: no other node can take it."),
            )
        })
    }

    pub(in crate::forecast) fn may_schedule_after_draining(&self, drained: &[NodeId]) -> bool {
        self.may_schedule || drained.iter().any(|node| self.watched.contains(node))
    }
}
