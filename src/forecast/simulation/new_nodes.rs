//! The replacements that fit no existing node, and the new nodes that take them.

use std::collections::BTreeSet;

use smol_str::format_smolstr;

use super::{
    slot::{ReplicaSlot, SlotId},
    state::{Queued, Run},
};
use crate::api::{Finding, Reason};
use crate::cluster::{Node, Text};
use crate::forecast::{
    added_nodes::Circumstances,
    autoscalers::{self, Certainty, Offer, Supplier},
    notes::Notes,
    scenario::DrainedPod,
    scheduler::{Attempt, NewPod},
};
use crate::wording::at_most;

impl<'r, 'a> Run<'r, 'a> {
    /// Says whether a node that the drainer adds ahead takes the pod.
    pub(super) fn place_on_drainers_node(&mut self, queued: &Queued<'a>) -> bool {
        let Some(&slot) = self.slot_of.get(&queued.id) else {
            return false;
        };
        let origin = (self.slots[slot].origin).and_then(|pod| self.scenario.drained(pod));
        let (cache, added) = (&*self.cache, &mut self.added);
        let launched = added.place_on_launched(cache, &queued.pod);
        let index = launched.or_else(|| added.place_on_twin(cache, &queued.pod, origin?.drain()?));
        self.start_on_new_node(queued, slot, index)
    }

    /// Says whether an autoscaler adds a node for the pod, which it does only for a Pending one.
    pub(super) fn place_on_autoscalers_node(&mut self, queued: &Queued<'a>) -> bool {
        let Some(&slot) = self.slot_of.get(&queued.id) else {
            return false;
        };
        let circumstances = self.circumstances(&self.slots[slot]);
        let index = (self.added).place_on_supplied(self.cache, &queued.pod, circumstances);
        self.start_on_new_node(queued, slot, index.ok())
    }

    fn start_on_new_node(
        &mut self,
        queued: &Queued<'a>,
        slot: SlotId,
        index: Option<usize>,
    ) -> bool {
        if let Some(index) = index {
            let offer = &self.added.nodes[index].offer;
            self.cache.bind_to_new(queued.id, &queued.pod, offer, index);
            self.slots[slot].new_node = Some(index);
            let node = offer.node.clone();
            self.arrive(queued, &node, false);
        }
        index.is_some()
    }

    fn circumstances(&self, slot: &ReplicaSlot) -> Circumstances<'r> {
        let origin = slot.origin.and_then(|pod| self.context.existing(pod));
        let old = origin.and_then(|pod| self.context.node_of(pod));
        Circumstances {
            old: old.or(self.context.last_deleted),
            leaving: &self.scenario.leaving,
            is_ahead: false,
        }
    }

    /// Each new node with a name of its own, after the node that it is like.
    pub(super) fn named_new_nodes(&self) -> Vec<Offer> {
        let mut taken = BTreeSet::new();
        let offers = self.added.nodes.iter().map(|new| {
            let mut names = Offer::names_after(&new.offer.like);
            let is_free = |name: &Text| self.context.snapshot.node_id(name).is_none();
            let name = names.find(|name| is_free(name) && taken.insert(name.clone()));
            new.offer
                .clone()
                .named(name.expect("there is no last name"))
        });
        offers.collect()
    }

    pub(super) fn explain_new_node(
        &self,
        drained: &DrainedPod,
        index: usize,
        pod: &NewPod<'a>,
        notes: &mut Notes,
    ) {
        let (new, drain) = (&self.added.nodes[index], drained.drain());
        let (offer, like) = (&new.offer, &new.offer.like);
        let title = drain.map_or("", |drain| &drain.drainer.title);
        let which = match &offer.supplier {
            Supplier::Drainer => format_smolstr!("like {like}, which {title} adds"),
            Supplier::NodePool(pool) => format_smolstr!("of NodePool {pool}, which Karpenter adds"),
            Supplier::NodeGroup(group) => {
                format_smolstr!("of node group {group}, which the cluster autoscaler adds")
            }
        };
        let is_ahead = self.added.is_launched(index);
        let verb = if is_ahead { "goes to" } else { "waits for" };
        let mut message =
            format!("No existing node can take the replacement. It {verb} a new one {which}.");
        if offer.certainty == Certainty::Assumed {
            message += " No node shows that the cloud has such an instance.";
        }
        // Nothing hangs on the node if the drainer does not start.
        if drained.keeps_drainer_away || (is_ahead && offer.certainty == Certainty::Seen) {
            return notes.tell(Reason::GoesToNewNode, message);
        }
        notes.doubt(Reason::WaitsForNewNode, message);
        if offer.certainty == Certainty::SizeGuessed {
            let refuses = drain.is_some_and(|drain| drain.needs_room_first());
            let harm = if refuses {
                Reason::NoRoom
            } else {
                Reason::InsufficientResources
            };
            notes.add_risk(size_guess(offer, "fit").leading_to(harm));
        }
        if drain.is_some_and(|drain| drain.drainer.surges_in_any_zone)
            && offer.supplier == Supplier::Drainer
            && Attempt::new(self.cache, pod).needs_zone_of(new)
        {
            notes.add(
                Reason::HarmPossible,
                format!("If {title} adds the node in another zone, the replacement finds no node."),
                "Surge by a multiple of the number of zones, or add room in this zone first.",
            );
        }
    }

    /// Where a new node might have taken the pod, says which label that node would lack.
    pub(super) fn explain_stray_labels(
        &self,
        drained: &DrainedPod,
        pod: &NewPod<'a>,
        notes: &mut Notes,
    ) {
        let is_replaced = drained.drain().is_some_and(|drain| drain.wipes_node());
        if let Some(node) = self.context.node_of(drained.pod)
            && (is_replaced || autoscalers::may_add_nodes(self.context))
        {
            self.context.stray_labels().explain(pod.spec(), node, notes);
        }
    }

    /// Adds to the reasons why no node takes the pod why no autoscaler adds one.
    pub(super) fn explain_no_new_node(
        &self,
        slot: &ReplicaSlot,
        pod: &NewPod<'a>,
        notes: &mut Notes,
    ) {
        let needed = pod.needed_labels();
        if needed
            .iter()
            .flatten()
            .any(|it| it.key == Node::HOSTNAME && it.operator == "In")
        {
            return;
        }
        let mut offers = self.added.nodes.iter().map(|new| &new.offer);
        if let Some(offer) = offers.find(|offer| offer.certainty == Certainty::SizeGuessed) {
            notes.add_risk(size_guess(offer, "be too large for"));
        }
        let asked = self.added.ask(self.cache, pod, self.circumstances(slot));
        let mut denials = asked.err().unwrap_or_default();
        denials.sort_by_key(|denial| !denial.is_at_limit);
        let Some(first) = denials.first() else { return };
        let causes = notes.findings.iter_mut().filter(|it| it.reason.strands());
        if let Some(cause) = causes.min_by_key(|finding| finding.reason) {
            cause.message += &format!(" No node is added: {}.", at_most(3, &denials));
            if first.is_at_limit {
                cause.remedy = format!("Let the autoscaler add a node. {}", cause.remedy);
            }
        }
        if denials.iter().any(|denial| denial.is_guess) {
            notes.doubt(
                Reason::AutoscalerMayAddNode,
                "The cluster does not show every instance type, so an autoscaler may add a node \
                 for the replacement after all.",
            );
        }
    }
}

fn size_guess(offer: &Offer, verb: &str) -> Finding {
    let cpu = offer.node.status.allocatable.amount("cpu").display("cpu");
    let message = format!(
        "No node shows the size of the instance type that is added. The replacement is taken to \
         {verb} one with about {cpu} CPUs."
    );
    Finding::of(Reason::InstanceTypeGuessed, message)
}
