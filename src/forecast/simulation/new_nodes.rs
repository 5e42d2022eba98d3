//! The nodes that a drainer adds, for the replacements that fit no existing one.

use super::{
    slot::ReplicaSlot,
    state::{Queued, Run},
};
use crate::api::Reason;
use crate::forecast::{
    drainer::NodeDrain,
    notes::Notes,
    scenario::DrainedPod,
    scheduler::{Attempt, NewNode, NewPod},
};

impl<'a> Run<'_, 'a> {
    /// Says whether a new node takes the pod.
    pub(super) fn place_on_new_node(&mut self, queued: &Queued<'a>) -> bool {
        let Some(&slot) = self.slot_of.get(&queued.id) else {
            return false;
        };
        let origin = (self.slots[slot].origin).and_then(|pod| self.scenario.drained(pod));
        let drain = origin.and_then(DrainedPod::drain);
        let adding = drain.filter(|drain| drain.surges() || drain.provisions());
        let Some(index) = adding.and_then(|drain| self.new_node_for(&queued.pod, drain)) else {
            return false;
        };
        self.new_nodes[index].pods.push(queued.id);
        self.slots[slot].new_node = Some(index);
        self.start(queued.id, queued.readiness);
        true
    }

    /// One like the pod's old node is tried first, which keeps replicas in their zones.
    fn new_node_for(&mut self, pod: &NewPod<'a>, drain: NodeDrain) -> Option<usize> {
        let (cache, snapshot, drainer) = (&*self.cache, self.context.snapshot, drain.drainer);
        let (attempt, added) = (Attempt::new(cache, pod), &mut self.new_nodes);
        let own = snapshot.node_id(&drain.node.meta.name)?;
        let pool = drainer.pool_of(drain.node);
        let others = match drain.provisions() {
            true => cache.node_ids().collect(),
            false => cache.drained().to_vec(),
        };
        let others = others.into_iter();
        let others = others.filter(|&id| id != own && drainer.pool_of(cache.node(id)) == pool);
        for like in [own].into_iter().chain(others) {
            if !attempt.may_fit_one_like(like) {
                continue;
            }
            let fits = |new: &NewNode| new.like == like && attempt.fits_new(new);
            if let Some(index) = added.iter().position(fits) {
                return Some(index);
            }
            if drain.provisions() || added.iter().all(|new| new.like != like) {
                let new = NewNode::new(cache, like, &drainer.taints);
                if attempt.fits_new(&new) {
                    added.push(new);
                    return Some(added.len() - 1);
                }
            }
        }
        None
    }

    pub(super) fn explain_new_node(
        &self,
        drained: &DrainedPod,
        slot: &ReplicaSlot,
        pod: &NewPod<'a>,
        notes: &mut Notes,
    ) {
        let (Some(drain), Some(index)) = (drained.drain(), slot.new_node) else {
            return;
        };
        let (new, title) = (&self.new_nodes[index], &drain.drainer.title);
        let message = format!(
            "No existing node can take the replacement. It waits for a new one like {}, which \
                 {title} adds.",
            self.cache.node(new.like).meta.name
        );
        notes.doubt(Reason::WaitsForNewNode, message);
        if drain.drainer.surges_in_any_zone && Attempt::new(self.cache, pod).needs_zone_of(new) {
            notes.add(
                Reason::HarmPossible,
                format!("If {title} adds the node in another zone, the replacement finds no node."),
                "Surge by a multiple of the number of zones, or add room in this zone first.",
            );
        }
    }
}
