//! What a drainer does about room before its first eviction: it looks for a place for each pod,
//! launches the nodes that this takes, and stays away if a pod has none.
//!
//! It looks at the pods as they run, whether or not anything replaces them, and never preempts.

use std::{cmp::Reverse, collections::BTreeMap, rc::Rc};

use super::{
    added_nodes::{AddedNodes, Circumstances},
    autoscalers::{self, Certainty, Denial, Supplier},
    drainer::{NodeDrain, RoomCheck},
    notes::Notes,
    resource_requests::{Side, total},
    scenario::Scenario,
    scheduler::{Attempt, ClaimSource, Lifecycle, NewPod, SchedulerCache},
};
use crate::api::{Finding, Reason, Trigger};
use crate::cluster::{Node, NodeId, Pod, PodId, PodSpec, Shared};
use crate::wording::at_most;

/// Why a pod has no place.
struct Misfit {
    denials: Vec<Denial>,
    /// Whether another order of pods, or an instance type that is not known, may give it one.
    is_guess: bool,
}

enum Place {
    /// On an existing node.
    Found,
    /// On an existing node that some releases of the drainer would not count. Holds why.
    Doubtful(String),
    /// On the new node of that number.
    New(usize),
}

struct Check<'c, 'a> {
    cache: &'c mut SchedulerCache<'a>,
    added: AddedNodes,
    leaving: &'c [&'a Node],
}

/// Leaves the cache as it found it.
pub(super) fn apply<'a>(cache: &mut SchedulerCache<'a>, scenario: &mut Scenario<'a>) {
    let context = cache.context.clone();
    let drains = scenario.events.iter().zip(cache.drained()).enumerate();
    let drains = drains.filter_map(|(place, (event, &node))| Some((place, node, event.drain()?)));
    let drains = Vec::from_iter(drains);
    let mut launches = Vec::new();
    for &(_, _, drain) in &drains {
        if drain.terms.has_templates && !drain.terms.has_started {
            launches.extend(autoscalers::static_replacement(&context, drain.node));
        }
    }
    let leaving = scenario.leaving.clone();
    let mut check = Check {
        cache,
        added: AddedNodes::default(),
        leaving: &leaving,
    };
    let mut checking = drains
        .into_iter()
        .filter(|(.., it)| it.needs_room_first())
        .peekable();
    let stuck = (checking.peek()).and_then(|&(.., drain)| check.pods_of_deleted_nodes(drain));
    for (place, node, drain) in checking {
        let is_taken_as_empty = drain.terms.trigger == Some(Trigger::Consolidation)
            && check.displaced(node, drain).is_empty();
        if let Some(stuck) = stuck.as_ref().filter(|_| !is_taken_as_empty) {
            scenario.refuse_node(place, stuck.clone());
        }
        check.node(scenario, (place, node), drain);
    }
    let offers = check.added.nodes.into_iter().map(|new| new.offer);
    launches.extend(offers.filter(|offer| offer.supplier != Supplier::Drainer));
    cache.revert();
    scenario.launched = AddedNodes::launched(cache, launches);
}

impl<'a> Check<'_, 'a> {
    /// Those that it looks for a place for, the largest first.
    fn displaced(&self, node: NodeId, drain: NodeDrain) -> Vec<PodId> {
        let context = &self.cache.context;
        let is_past_refusing = !self.cache.is_drained(node) || drain.terms.overrides_pods();
        let is_displaced = |pod: &Pod| {
            let stays = || drain.is_opted_out(pod) || autoscalers::is_immovable(context, pod);
            let is_left_out =
                pod.belongs_to_node() || drain.needs_no_place(pod) || (is_past_refusing && stays());
            pod.is_active() && !is_left_out
        };
        let mut pods = context.snapshot.pods_on(node).to_vec();
        pods.retain(|&id| is_displaced(context.pod(id)));
        let size = |id, resource| total(&context.pod(id).spec, resource, Side::Requests);
        pods.sort_by_cached_key(|&id| Reverse((size(id, "cpu"), size(id, "memory"))));
        pods
    }

    /// Places the pods of the other nodes that are being deleted. One that has no place is a refusal.
    fn pods_of_deleted_nodes(&mut self, drain: NodeDrain) -> Option<Finding> {
        if !drain.terms.has_templates || !drain.checks_room(RoomCheck::CountsLeavingPods) {
            return None;
        }
        let context = self.cache.context.clone();
        let mut refusal = None;
        for &node in autoscalers::nodes_being_deleted(&context) {
            let pods = (!self.cache.is_drained(node)).then(|| self.displaced(node, drain));
            for id in pods.into_iter().flatten() {
                let pod = context.pod(id);
                if self.place(id, drain).is_err() {
                    let message = format!(
                        "{} is on {}, which is being deleted, and no node can take that pod. \
                         Until it has gone, {} takes no other node.",
                        pod.meta, pod.node, drain.drainer.title
                    );
                    refusal.get_or_insert(Finding::of(Reason::OtherNodeStuck, message));
                }
            }
        }
        refusal
    }

    fn node(
        &mut self,
        scenario: &mut Scenario<'a>,
        (place, node): (usize, NodeId),
        drain: NodeDrain,
    ) {
        let pods = self.displaced(node, drain);
        for &id in &pods {
            self.cache.set_lifecycle(id, Lifecycle::Gone);
        }
        let (mut on_new_nodes, mut is_guess) = (BTreeMap::new(), false);
        let mut is_sure_to_refuse = scenario.is_refused(place);
        for id in pods {
            match self.place(id, drain) {
                Ok(Place::Found) => {}
                Ok(Place::Doubtful(why)) => {
                    is_guess = true;
                    let remedy =
                        "Make room for the pod on another node, or expect the node to stay.";
                    let risk = Finding::new(Reason::HarmPossible, why, remedy);
                    scenario.doubt_pod(id, risk.leading_to(Reason::NoRoom));
                }
                Ok(Place::New(index)) => {
                    let new = &self.added.nodes[index];
                    is_guess |= new.offer.certainty == Certainty::SizeGuessed;
                    on_new_nodes.insert(index, new.would_halve(self.cache, node));
                }
                Err(misfit) => {
                    is_guess |= misfit.is_guess;
                    is_sure_to_refuse |= !misfit.is_guess;
                    let finding = misfit.finding(self.cache.context.pod(id), drain);
                    match finding.reason.keeps_node() {
                        true => scenario.refuse_node(place, finding),
                        false => scenario.refuse_pod(id, finding),
                    }
                }
            }
        }
        let needs_price = drain.terms.trigger == Some(Trigger::Consolidation)
            && drain.terms.has_templates
            && !on_new_nodes.is_empty()
            && !scenario.is_refused(place);
        if needs_price {
            let would_halve = on_new_nodes.values().all(|&halves| halves);
            let (context, count) = (&self.cache.context, on_new_nodes.len());
            let guess = autoscalers::consolidation_onto(context, drain.node, count, would_halve);
            match guess.reason.keeps_node() {
                true => scenario.refuse_node(place, guess),
                false => scenario.stances[place].notes.findings.push(guess),
            }
        }
        if (is_guess || needs_price) && !is_sure_to_refuse {
            scenario.doubt_start(place);
        }
    }

    fn place(&mut self, id: PodId, drain: NodeDrain) -> Result<Place, Misfit> {
        let pod = self.cache.context.pod(id);
        self.cache.set_lifecycle(id, Lifecycle::Gone);
        let strict = (drain.checks_room(RoomCheck::KeepsPreferences))
            .then(|| pod.spec.with_preferences_required())
            .flatten();
        let placed = strict.and_then(|spec| self.place_as(pod, &Shared::new(spec), drain).ok());
        let placed = placed.map_or_else(|| self.place_as(pod, &pod.spec, drain), Ok);
        let may_forget = placed.is_err() && drain.checks_room(RoomCheck::MayForgetNode);
        let unspread = may_forget.then(|| pod.spec.with_spread_honouring_taints());
        if let Some(spec) = unspread.flatten()
            && self.place_as(pod, &Shared::new(spec), drain).is_ok()
        {
            return Ok(Place::Doubtful(format!(
                "It has a place only once this node no longer counts for its spread constraint, \
                 so some releases of {} do not start.",
                drain.drainer.title
            )));
        }
        placed
    }

    fn place_as(
        &mut self,
        pod: &'a Pod,
        spec: &Shared<PodSpec>,
        drain: NodeDrain,
    ) -> Result<Place, Misfit> {
        let (context, cache) = (self.cache.context.clone(), &mut *self.cache);
        let claims = ClaimSource::existing_in(&pod.meta.namespace);
        let (labels, notes) = (pod.meta.labels.clone(), &mut Notes::default());
        let Ok(mut new) = NewPod::new(&context, cache.table(), labels, spec, claims, notes) else {
            // No node is at fault. The pod's own row tells of its claim.
            return Ok(Place::Found);
        };
        new.tolerates_cordon = false;
        if drain.checks_room(RoomCheck::IgnoresLocalVolumes) {
            new.forget_local_volumes();
        }
        let attempt = Attempt::new(cache, &new);
        let is_settling = |&node: &NodeId| {
            drain.terms.trigger == Some(Trigger::Consolidation)
                && autoscalers::is_settling(&context, &context.snapshot.nodes()[node])
        };
        let mut feasible = attempt.feasible(0, 1);
        if feasible
            .iter()
            .any(|node| is_settling(node) || cache.node(*node).meta.name == pod.node)
        {
            feasible = attempt.feasible(0, usize::MAX);
        }
        feasible.retain(|&node| cache.node(node).meta.name != pod.node);
        let settled = feasible.iter().find(|node| !is_settling(node));
        if let Some(&node) = settled.or(feasible.first()) {
            let new = Rc::new(new);
            let id = cache.create(&new);
            cache.bind(id, &new, node);
            return Ok(match settled {
                Some(_) => Place::Found,
                None => Place::Doubtful(format!(
                    "It fits only nodes such as {} that are still within their consolidateAfter, \
                     onto which later releases of Karpenter do not consolidate.",
                    cache.node(node).meta.name
                )),
            });
        }
        let is_crowded_out = !attempt.could_never_fit();
        let circumstances = Circumstances {
            old: context.node_of(pod),
            leaving: self.leaving,
            is_ahead: true,
        };
        let added = match drain.terms.has_templates {
            true => self.added.place_on_supplied(cache, &new, circumstances),
            false => (self.added.place_on_twin(cache, &new, drain)).ok_or_else(Vec::new),
        };
        if let Ok(number) = added {
            let new = Rc::new(new);
            let id = cache.create(&new);
            cache.bind_to_new(id, &new, &self.added.nodes[number].offer, number);
        }
        added.map(Place::New).map_err(|denials| Misfit {
            is_guess: is_crowded_out || denials.iter().any(|denial| denial.is_guess),
            denials,
        })
    }
}

impl Misfit {
    fn finding(&self, pod: &Pod, drain: NodeDrain) -> Finding {
        let (title, denials) = (&drain.drainer.title, at_most(3, &self.denials));
        if self.denials.iter().any(|denial| denial.is_at_limit) {
            let message = format!(
                "{} needs a new node, and {denials}. So {title} does not start.",
                pod.meta
            );
            return Finding::of(Reason::NodePoolLimit, message);
        }
        let mut finding = drain.objection_to_no_room();
        if !denials.is_empty() {
            finding.message += &format!(" It can add none: {denials}.");
        }
        finding
    }
}
