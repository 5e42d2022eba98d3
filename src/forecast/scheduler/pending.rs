//! Pods that are already waiting for a node, and compete with the replacements for room.

use std::rc::Rc;

use super::{attempt::Attempt, ledger::Ledger, newcomer::Newcomer, volume_binding::ClaimSource};
use crate::cluster::{NodeId, PodId, PodSpec, Shared};
use crate::forecast::{admission, notes::Notes};

pub(in crate::forecast) struct Pending<'a> {
    pub(in crate::forecast) id: PodId,
    pub(in crate::forecast) pod: Rc<Newcomer<'a>>,
    /// The node that preemption has promised it.
    pub(in crate::forecast) nominated: Option<NodeId>,
    /// Whether it may find a node in any drain. Otherwise only draining a `watched` node can help.
    restless: bool,
    watched: Vec<NodeId>,
}

impl<'a> Pending<'a> {
    /// Oldest first. The ledger must have no node drained.
    pub(in crate::forecast) fn all(ledger: &Ledger<'a>) -> Vec<Rc<Self>> {
        let world = &ledger.world;
        let mut ids = world.snapshot.homeless_pods().to_vec();
        ids.sort_by_key(|&id| world.pod(id).meta.creation_timestamp);
        ids.into_iter()
            .filter_map(|id| Self::new(ledger, id))
            .map(Rc::new)
            .collect()
    }

    fn new(ledger: &Ledger<'a>, id: PodId) -> Option<Self> {
        let (world, existing) = (&ledger.world, ledger.world.pod(id));
        if !existing.node.is_empty()
            || !existing.is_active()
            || !existing.spec.scheduling_gates.is_empty()
            || existing.spec.other_scheduler().is_some()
        {
            return None;
        }
        let mut spec = PodSpec::clone(&existing.spec);
        // Before 1.34 the scheduler, not the API server, did this for spread constraints.
        admission::merge_label_keys(&mut spec, &existing.meta.labels);
        let claims = ClaimSource {
            namespace: &existing.meta.namespace,
            templates: &[],
        };
        let pod = Newcomer::new(
            world,
            &ledger.nodes,
            existing.meta.labels.clone(),
            &Shared::new(spec),
            claims,
            &mut Notes::default(),
        )
        .ok()?;
        let nominated = world.snapshot.node_id(&existing.state.nominated_node);
        let attempt = Attempt::new(ledger, &pod);
        let mut watched: Vec<_> = attempt
            .counted_pods()
            .filter_map(|other| ledger.node_of(other))
            .collect();
        watched.sort_unstable();
        let restless = nominated.is_some()
            || pod.tolerates_cordon
            || pod
                .spec()
                .hard_spread()
                .any(|constraint| constraint.node_taints_policy == "Honor")
            || !attempt.feasible(0, 1).is_empty();
        Some(Self {
            id,
            pod: Rc::new(pod),
            nominated,
            restless,
            watched,
        })
    }

    pub(in crate::forecast) fn is_stirred_by(&self, drained: &[NodeId]) -> bool {
        self.restless
            || drained
                .iter()
                .any(|node| self.watched.binary_search(node).is_ok())
    }
}
