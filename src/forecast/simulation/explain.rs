//! The findings that explain each pod's eviction and fate, once a run has no events left.

use std::rc::Rc;

use super::{
    slot::{ReplicaSlot, SlotState, variant_for},
    state::Run,
};
use crate::api::{Eviction, Reason};
use crate::cluster::PodId;
use crate::forecast::{
    context::grouped,
    eviction::{explain_budget, termination},
    notes::Notes,
    scenario::DrainedPod,
    scheduler::{self, Attempt},
    workloads::{self, WorkloadKind},
};
use crate::wording::counted;

/// How much a run explains.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forecast) enum Detail {
    None,
    /// Every reason that bears on the verdict, without asking or counting every node.
    Causes,
    Full,
}

impl<'a> Run<'_, 'a> {
    pub(super) fn explain_budgets(&self, notes: &mut [Notes]) {
        let drained_pods = &self.scenario.drained_pods;
        let under_budget = drained_pods
            .iter()
            .enumerate()
            .filter(|(_, drained)| !self.refusals.evictions.contains_key(&drained.id))
            .filter(|(index, _)| !self.behind.contains(index))
            .filter_map(|(index, drained)| Some((Rc::as_ptr(drained.budget()?), index)));
        for members in grouped(under_budget).into_values() {
            let model = drained_pods[members[0]]
                .budget()
                .expect("grouped by budget");
            let (blocked, left): (Vec<usize>, Vec<usize>) = members
                .iter()
                .partition(|&&index| self.evictions[index] == Eviction::Blocked);
            let is_replaced = |pod| {
                let state = self.slot(pod).map(|slot| slot.state);
                matches!(state, Some(SlotState::Filled(new)) if self.is_healthy(new))
            };
            let gone = || left.iter().map(|&index| &drained_pods[index]);
            let unreplaced = gone().filter(|it| it.pod.is_ready() && !is_replaced(it.id));
            let unreplaced = Vec::from_iter(unreplaced.map(|drained| drained.id));
            let is_unsure =
                |&index: &usize| drained_pods[index].notes.uncertain || notes[index].uncertain;
            let unsure = left.iter().copied().find(is_unsure);
            let relabelled =
                gone().any(|it| self.replacement_missing_labels(model, it.id).is_some());
            let gained = self.gained_by(model).first().map(|it| it.title());
            let gained = gained.filter(|_| model.initial.allowed > 0);
            let waited = left
                .iter()
                .copied()
                .filter(|&index| self.evictions[index] == Eviction::Waits);
            for index in waited.chain(blocked) {
                let (pod, notes) = (drained_pods[index].pod, &mut notes[index]);
                match self.evictions[index] {
                    Eviction::Waits => explain_budget::waits(self.context, model, notes),
                    _ if let Some(gained) = &gained => {
                        explain_budget::widened(model, gained, notes)
                    }
                    _ => explain_budget::blocked(self.context, model, pod, &unreplaced, notes),
                }
                if relabelled {
                    notes.add_uncertain(
                        Reason::InjectedAtAdmission,
                        "Its budget selects a label that the template lacks. Whatever put it on \
                         the running pods is taken to put it on their replacements.",
                        "Put the label in the template, or check that its operator is running.",
                    );
                }
                if let Some(other) =
                    unsure.filter(|_| !drained_pods[index].notes.uncertain && !notes.uncertain)
                {
                    depends_on("its budget reopens", &drained_pods[other], notes);
                }
            }
        }
    }

    pub(super) fn explain_fate(&self, drained: &DrainedPod<'a>, detail: Detail, notes: &mut Notes) {
        self.explain_garbage(drained, notes);
        self.explain_webhooks(drained, notes);
        self.explain_outages(drained, notes);
        self.explain_preemptions(drained, notes);
        let (Some(slot), Some(_)) = (self.slot(drained.id), drained.replacement()) else {
            return;
        };
        let admitted = variant_for(&slot.replacement.variants, self.variation.assumption);
        let (workload, title) = (&slot.workload, slot.workload.title());
        if matches!(workload.kind, WorkloadKind::Job(_)) {
            self.explain_sibling_exit_code(drained, &title, notes);
        }
        match slot.state {
            SlotState::Collected => return,
            SlotState::Unwanted => {
                let message = format!(
                    "{title} wants {} fewer than it has, so it replaces none of those.",
                    counted(workload.surplus, "pod")
                );
                return notes.tell(Reason::NotWanted, message);
            }
            SlotState::JobFailed => return self.explain_failed_job(slot, notes),
            SlotState::Vacant => notes.add(
                Reason::PredecessorRemains,
                format!("{title} makes no replacement until this pod has ended, and it will not."),
                match drained.failure() {
                    Some(_) => termination::once_powered_off(),
                    None => Reason::PredecessorRemains.meaning().advice.to_owned(),
                },
            ),
            SlotState::Refused | SlotState::AwaitsWebhook(_) => {}
            SlotState::SyncFails(error) => {
                let error = &workload.sync_errors[error];
                notes.add_uncertain(
                    Reason::ControllerFailing,
                    format!(
                        "{title} fails before it gets to this pod, because {}.",
                        error.cause
                    ),
                    error.remedy,
                );
            }
            SlotState::AwaitsOrdinal(ordinal) => {
                let earlier = format!("{}-{ordinal}", workload.top_owner.2);
                notes.add(
                    Reason::EarlierOrdinalNotReady,
                    format!(
                        "{title} recreates pods in order, and {earlier} is not Ready or will not \
                         be."
                    ),
                    format!("Make sure that {earlier} is Ready, or can move, before draining."),
                );
                let mut peers = self.scenario.pods_in_group(drained.group);
                if let Some(unsure) =
                    peers.find(|peer| peer.pod.meta.name == earlier && peer.notes.uncertain)
                {
                    depends_on("it is recreated", unsure, notes);
                }
            }
            SlotState::OverQuota(charge) => {
                notes.findings.push(self.quota_usage.refusal(&charge));
                // The quota stops charging for a stuck pod some time after its grace period.
                notes.uncertain |= drained.hangs;
            }
            SlotState::Filled(pod) => self.explain_replacement(drained, slot, pod, detail, notes),
        }
        notes.findings.extend(admitted.as_ref().err().cloned());
        if drained.pod.is_ready()
            && self.groups[drained.group].had_outage
            && !drained.notes.has(Reason::NoReadyReplica)
        {
            if (drained.plan.workload.as_ref()).is_some_and(|it| it.has_primary) {
                notes.add(
                    Reason::NoReadyReplica,
                    format!(
                        "{title} has its group's primary, so there is none from this eviction \
                         until another member takes over."
                    ),
                    "Switch over to a member on another node first, or accept the outage.",
                );
            } else {
                let message = format!(
                    "{title} has no ready replica from this eviction until a replacement is Ready."
                );
                notes.tell(Reason::NoReadyReplica, message);
            }
        }
        if matches!(workload.kind, WorkloadKind::Job(_) | WorkloadKind::Restarts)
            && !drained.pod.is_pending()
            && !drained.notes.has(Reason::WorkRestarts)
        {
            let message = format!("The work that this pod has done for {title} starts over.");
            notes.tell(Reason::WorkRestarts, message);
        }
    }

    fn explain_replacement(
        &self,
        drained: &DrainedPod,
        slot: &ReplicaSlot<'a>,
        id: PodId,
        detail: Detail,
        notes: &mut Notes,
    ) {
        let pod = self
            .cache
            .new_pod(id)
            .expect("a seat is filled by a newcomer");
        let spec = pod.spec();
        match self.cache.node_of(id) {
            None if self.refusals.bindings.contains_key(&id) => {}
            None if !spec.scheduling_gates.is_empty() || pod.gets_own_node() => {}
            None if let Some(new) = slot.new_node => {
                self.explain_new_node(drained, new, pod, notes)
            }
            None => {
                let attempt = Attempt::new(self.cache, pod);
                let explain = || {
                    let mut notes =
                        scheduler::explain::unschedulable(&attempt, detail == Detail::Full);
                    self.explain_dead_pod_in_the_way(&attempt, &mut notes);
                    if !drained.keeps_drainer_away {
                        self.explain_no_new_node(slot, pod, &mut notes);
                    }
                    notes
                };
                let key = attempt.equivalence_key();
                notes.include(&self.explanations.get_or(key, || Rc::new(explain())));
                self.explain_stray_labels(drained, pod, notes);
            }
            Some(_)
                if (self.setback(drained))
                    .is_some_and(|it| it.obstacle.reason == Reason::LandsOnDeadNode) => {}
            Some(node) if !self.cache.is_drained(node) => {
                scheduler::explain_host_path_volumes(pod, &drained.pod.node, notes);
                scheduler::explain_shared_volumes(self.cache, drained.id, pod, notes)
            }
            Some(_) if spec.node_name.is_empty() => {
                let mut message =
                    "The replacement tolerates the cordon, and lands on a drained node.".to_owned();
                if !self.keeps_returning(drained) {
                    message += " The drain does not look again, and reports success.";
                }
                notes.tell(Reason::ToleratesCordon, message);
            }
            Some(_) if matches!(slot.workload.kind, WorkloadKind::Other) => {}
            Some(_) => notes.tell(
                Reason::PinnedByNodeName,
                format!(
                    "The template sets nodeName: {}, which bypasses the scheduler and the cordon.",
                    spec.node_name
                ),
            ),
        }
        if let Some(doubt) = self.cache.doubt_about(id) {
            notes.add_risk(doubt.clone());
        }
        scheduler::explain_device_quota(self.context, pod, drained.hangs, notes);
        self.explain_start(drained, notes);
        if let Some(cause) = &slot.replacement.variants.cannot_start
            && self.never_turns_ready(drained, slot)
        {
            notes.findings.push(cause.clone());
        } else if self.never_turns_ready(drained, slot)
            && !drained.notes.has(Reason::ReplacementNotReady)
        {
            let message = format!(
                "{} replaces it from another revision, whose pods are failing.",
                slot.workload.title()
            );
            notes.doubt(Reason::ReplacementNotReady, message);
        }
        if let Some(charge) = slot.delayed_by {
            let name = &charge.quota.meta.name;
            let message = format!(
                "ResourceQuota {name} is full, so the replacement is made only once an old \
                     pod is gone."
            );
            notes.tell(Reason::QuotaDelays, message);
            let (_, own_kind, own_name) = slot.workload.key;
            if let Some(rival) = workloads::short_of_pods(self.context, pod.namespace)
                .find(|rival| rival.kind().name() != own_kind || rival.meta().name != own_name)
            {
                notes.add_uncertain(
                    Reason::HarmPossible,
                    format!(
                        "{} is short of pods too, and may take the quota that this pod frees.",
                        rival.meta().name
                    ),
                    format!("Raise ResourceQuota {name}."),
                );
            }
        }
    }

    /// A Job's pods share its counts of failures and successes, so the fate of one that never
    /// started still depends on how another evicted one exits.
    fn explain_sibling_exit_code(&self, drained: &DrainedPod, title: &str, notes: &mut Notes) {
        let exit_code_decides = |pod: &DrainedPod| pod.notes.has(Reason::ExitCodeDecides);
        if exit_code_decides(drained) {
            return;
        }
        let mut siblings = self.scenario.pods_in_group(drained.group);
        if let Some(sibling) = siblings.find(|sibling| exit_code_decides(sibling)) {
            let name = &sibling.pod.meta.name;
            notes.add_uncertain(
                Reason::ExitCodeDecides,
                format!("What {title} does depends on how {name} exits, which is evicted too."),
                format!("See the findings of {name}."),
            );
        }
    }

    fn explain_failed_job(&self, slot: &ReplicaSlot<'a>, notes: &mut Notes) {
        let title = slot.workload.title();
        let Some(failures) = self.workload_states[&Rc::as_ptr(&slot.workload)].failures else {
            return;
        };
        notes.findings.push(failures.explain_loss(&title));
        if failures.job_has_failed() {
            let cause = format!("When {title} fails it deletes");
            self.explain_deleted_elsewhere(slot.workload.members.iter().copied(), &cause, notes);
        }
    }

    fn explain_garbage(&self, drained: &DrainedPod, notes: &mut Notes) {
        if let Some(owner) = self.collected_with(drained) {
            let message = format!(
                "Pod {}, which owns it, is evicted too, and the garbage collector takes what that \
                 pod owns.",
                self.context.pod(owner).meta.name
            );
            notes.add(Reason::OwnerGone, message, "Let their work finish first.");
        }
        if !drained.pod.meta.is_deleting() {
            let dependents = self
                .collected
                .iter()
                .filter(|(_, owner)| *owner == drained.id);
            let cause = "With this pod the garbage collector deletes";
            self.explain_deleted_elsewhere(dependents.map(|(pod, _)| *pod), cause, notes);
        }
    }
}

fn depends_on(whether: &str, other: &DrainedPod, notes: &mut Notes) {
    let name = &other.pod.meta.name;
    notes.add_uncertain(
        Reason::ReadinessUncertain,
        format!("Whether {whether} hangs on the replacement of {name}, which is not certain."),
        format!("See the findings of {name}."),
    );
}
