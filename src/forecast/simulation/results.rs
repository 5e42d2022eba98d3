//! Reads each pod's fate, and the reasons for it, off a run that has come to rest.

use std::rc::Rc;

use super::{
    slot::{Seat, SeatState, blueprint},
    state::Run,
};
use crate::api::{Eviction, Fate, Reason};
use crate::cluster::PodId;
use crate::forecast::{
    eviction::{explain_budget, termination},
    notes::Notes,
    scenario::{GroupId, Subject},
    scheduler::{self, Attempt},
    workloads::{self, Manner, Succession},
    world::grouped,
};
use crate::wording::{counted, some_of};

/// How much a run explains.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forecast) enum Detail {
    None,
    /// Every reason that bears on the verdict, without asking every node.
    Causes,
    Full,
}

pub(in crate::forecast) struct Playout {
    /// By subject.
    pub(in crate::forecast) results: Vec<(Eviction, Fate)>,
    /// By subject. Empty without detail.
    pub(in crate::forecast) notes: Vec<Notes>,
    pub(in crate::forecast) contended: Vec<GroupId>,
}

impl<'a> Run<'_, 'a> {
    /// The blocked pods are forced out only after the others are read, so they take nothing from them.
    pub(super) fn conclude(mut self, blocked: &[usize], detail: Detail) -> Playout {
        let subjects = &self.scenario.subjects;
        let mut results: Vec<_> = subjects
            .iter()
            .zip(&self.evictions)
            .map(|(subject, &eviction)| (eviction, self.fate(subject)))
            .collect();
        let mut notes = Vec::new();
        if detail != Detail::None {
            notes.resize_with(subjects.len(), Notes::default);
            for (index, subject) in subjects.iter().enumerate().filter(|&(index, _)| {
                !matches!(results[index].0, Eviction::Blocked | Eviction::Skipped)
            }) {
                self.explain_fate(subject, detail, &mut notes[index]);
            }
            self.explain_budgets(&mut notes);
        }
        self.force_out(blocked);
        self.explanations.bound(0);
        for &index in blocked {
            results[index].1 = self.fate(&subjects[index]);
            if let Some(notes) = notes.get_mut(index) {
                self.explain_fate(&subjects[index], detail, notes);
            }
        }
        // Where pods leave in turn and do not all fare alike, it matters which goes first.
        for (members, state) in self.scenario.groups.iter().zip(&mut self.groups) {
            let took_turns = members
                .iter()
                .any(|&index| results[index].0 != results[members[0]].0);
            state.contended |= took_turns
                && members
                    .iter()
                    .any(|&index| results[index].1 != results[members[0]].1);
        }
        let contended = (0..self.groups.len())
            .filter(|&group| self.groups[group].contended)
            .collect();
        Playout {
            results,
            notes,
            contended,
        }
    }

    fn seat(&self, pod: PodId) -> Option<&Seat<'a>> {
        self.seat_of.get(&pod).map(|&seat| &self.seats[seat])
    }

    /// The pod with which the garbage collector took this one.
    fn collected_with(&self, subject: &Subject) -> Option<PodId> {
        let found = self.collected.iter().find(|(pod, _)| *pod == subject.id);
        found
            .filter(|_| subject.pod.is_active() && subject.gate.is_some())
            .map(|(_, owner)| *owner)
    }

    fn fate(&self, subject: &Subject) -> Fate {
        match (
            &subject.plan.succession,
            self.seat(subject.id).map(|seat| seat.state),
        ) {
            _ if self.collected_with(subject).is_some() => Fate::Lost,
            (Succession::Settled(fate), _) => *fate,
            (Succession::Unknown(_), _) => Fate::Unknown,
            (_, Some(SeatState::Unwanted | SeatState::JobFailed | SeatState::Collected)) => {
                Fate::Lost
            }
            (_, Some(SeatState::Filled(pod))) => match self.ledger.node_of(pod) {
                Some(node) if self.ledger.is_drained(node) => Fate::Returns,
                Some(_) => Fate::Moves,
                None => Fate::Stranded,
            },
            _ => Fate::Stranded,
        }
    }

    fn explain_budgets(&self, notes: &mut [Notes]) {
        let subjects = &self.scenario.subjects;
        let under_budget = subjects
            .iter()
            .enumerate()
            .filter_map(|(index, subject)| Some((Rc::as_ptr(subject.budget()?), index)));
        for members in grouped(under_budget).into_values() {
            let model = subjects[members[0]].budget().expect("grouped by budget");
            let (blocked, left): (Vec<usize>, Vec<usize>) = members
                .iter()
                .partition(|&&index| self.evictions[index] == Eviction::Blocked);
            let is_replaced = |pod| matches!(self.seat(pod).map(|seat| seat.state), Some(SeatState::Filled(new)) if self.is_healthy(new));
            let unreplaced = left
                .iter()
                .map(|&index| &subjects[index])
                .filter(|subject| subject.pod.is_ready() && !is_replaced(subject.id));
            let unreplaced: Vec<_> = unreplaced.map(|subject| subject.id).collect();
            let unsure = left
                .iter()
                .copied()
                .find(|&index| subjects[index].notes.doubtful || notes[index].doubtful);
            let relabelled = left
                .iter()
                .any(|&index| self.rejoining(model, subjects[index].id).is_some());
            let waited = left
                .iter()
                .copied()
                .filter(|&index| self.evictions[index] == Eviction::Waits);
            for index in waited.chain(blocked) {
                let notes = &mut notes[index];
                match self.evictions[index] {
                    Eviction::Waits => explain_budget::waits(self.world, model, notes),
                    _ => explain_budget::blocked(
                        self.world,
                        model,
                        subjects[index].pod,
                        &unreplaced,
                        notes,
                    ),
                }
                if relabelled {
                    notes.doubt(
                        Reason::InjectedAtAdmission,
                        "Its budget selects a label that the template lacks. Whatever put it on the running pods is taken to put it on their replacements.",
                        "Put the label in the template, or check that its operator is running.",
                    );
                }
                if let Some(other) =
                    unsure.filter(|_| !subjects[index].notes.doubtful && !notes.doubtful)
                {
                    hangs_on("its budget reopens", &subjects[other], notes);
                }
            }
        }
    }

    fn explain_fate(&self, subject: &Subject<'a>, detail: Detail, notes: &mut Notes) {
        self.explain_garbage(subject, notes);
        let Some(seat) = self
            .seat(subject.id)
            .filter(|_| subject.replacement().is_some())
        else {
            return;
        };
        let (workload, blueprint) = (
            &seat.workload,
            blueprint(&seat.replacement.design, self.style.twist),
        );
        let title = workload.title();
        match seat.state {
            SeatState::Collected => return,
            SeatState::Unwanted => {
                let message = format!(
                    "{title} wants {} fewer than it has, so it replaces none of those.",
                    counted(workload.surplus, "pod")
                );
                return notes.say(
                    Reason::NotWanted,
                    message,
                    "None needed, if it is scaling down or out of work.",
                );
            }
            SeatState::JobFailed => return self.explain_failed_job(seat, notes),
            SeatState::Vacant => notes.say(
                Reason::PredecessorRemains,
                format!("{title} makes no replacement until this pod has ended, and it will not."),
                "Make sure that the pod has really stopped, then clear what keeps it Terminating.",
            ),
            SeatState::Refused => {}
            SeatState::AwaitsOrdinal(ordinal) => {
                let earlier = format!("{}-{ordinal}", workload.service.2);
                notes.say(
                    Reason::EarlierOrdinalNotReady,
                    format!("{title} recreates pods in order, and {earlier} is not Ready or will not be."),
                    format!("Make sure that {earlier} is Ready, or can move, before draining."),
                );
                let mut peers = self.scenario.groups[subject.group]
                    .iter()
                    .map(|&index| &self.scenario.subjects[index]);
                if let Some(unsure) =
                    peers.find(|peer| peer.pod.meta.name == earlier && peer.notes.doubtful)
                {
                    hangs_on("it is recreated", unsure, notes);
                }
            }
            SeatState::OverQuota(charge) => {
                notes.findings.push(self.accounts.refusal(&charge));
                // The quota stops charging for a stuck pod some time after its grace period.
                notes.doubtful |= subject.hangs;
            }
            SeatState::Filled(pod) => self.explain_replacement(subject, seat, pod, detail, notes),
        }
        notes.findings.extend(blueprint.as_ref().err().cloned());
        if subject.pod.is_ready() && self.groups[subject.group].went_down {
            notes.say(
                Reason::NoReadyReplica,
                format!("{title} has no ready replica from this eviction until a replacement is Ready."),
                "Run a replica on a node that is not drained, under a PodDisruptionBudget, or accept the outage.",
            );
        }
        if matches!(workload.manner, Manner::Job(_) | Manner::Restarts) && !subject.pod.is_pending()
        {
            notes.say(
                Reason::WorkRestarts,
                format!("The work that this pod has done for {title} starts over."),
                "Let it finish first, if the work is long or cannot be repeated.",
            );
        }
    }

    fn explain_replacement(
        &self,
        subject: &Subject,
        seat: &Seat<'a>,
        id: PodId,
        detail: Detail,
        notes: &mut Notes,
    ) {
        let pod = self
            .ledger
            .newcomer(id)
            .expect("a seat is filled by a newcomer");
        let spec = pod.spec();
        match self.ledger.node_of(id) {
            None if !spec.scheduling_gates.is_empty() => {}
            None => {
                let attempt = Attempt::new(self.ledger, pod);
                let explain = || scheduler::explain::unschedulable(&attempt, detail == Detail::Full);
                notes.include(&self.explanations.get_or(attempt.likeness(), || Rc::new(explain())));
            }
            Some(node) if !self.ledger.is_drained(node) && termination::kubelet_is_down(self.ledger.node(node)) => notes.say(
                Reason::LandsOnDeadNode,
                "The replacement tolerates a node whose kubelet does not answer, and is placed where it never starts.",
                "Repair or delete the dead node first, or narrow the tolerations.",
            ),
            Some(node) if !self.ledger.is_drained(node) => scheduler::explain_shared_volumes(self.ledger, subject.id, pod, notes),
            Some(_) if spec.node_name.is_empty() => notes.say(
                Reason::ToleratesCordon,
                "The replacement tolerates the cordon, and lands on a drained node. kubectl does not look again, and reports success.",
                "Narrow its tolerations so that none covers node.kubernetes.io/unschedulable.",
            ),
            Some(_) if matches!(seat.workload.manner, Manner::Other) => {}
            Some(_) => notes.say(
                Reason::PinnedByNodeName,
                format!("The template sets nodeName: {}, which bypasses the scheduler and the cordon.", spec.node_name),
                "Take nodeName out of the template, or expect it to go down with the node.",
            ),
        }
        let running = seat
            .victims
            .iter()
            .filter_map(|&victim| self.world.snapshot.pods().get(victim))
            .filter(|victim| !victim.node.is_empty());
        let victims = some_of(running.map(|victim| &victim.meta));
        if !victims.is_empty() {
            notes.say(Reason::PreemptsPods, format!("No node has room, so the replacement preempts pods of lower priority, such as {victims}."), "Add a node first, or accept that they are evicted too, whatever their budgets say.");
        }
        if let Some(charge) = seat.delayed_by {
            let name = &charge.quota.meta.name;
            notes.say(Reason::QuotaDelays, format!("ResourceQuota {name} is full, so the replacement is made only once an old pod is gone."), "None needed. Headroom in the quota would shorten the gap.");
            let (_, own_kind, own_name) = seat.workload.key;
            if let Some(rival) = workloads::short_of_pods(self.world, pod.namespace)
                .find(|rival| rival.kind().name() != own_kind || rival.meta().name != own_name)
            {
                notes.doubt(
                    Reason::OrderDependent,
                    format!(
                        "{} is short of pods too, and may take the quota that this pod frees.",
                        rival.meta().name
                    ),
                    format!("Raise ResourceQuota {name}."),
                );
            }
        }
    }

    fn explain_failed_job(&self, seat: &Seat<'a>, notes: &mut Notes) {
        let title = seat.workload.title();
        let Some(allowance) = self.crews[&Rc::as_ptr(&seat.workload)].allowance else {
            return;
        };
        notes.findings.push(allowance.explain_loss(&title));
        if allowance.is_spent() {
            self.explain_bystanders(
                seat.workload.members.iter().copied(),
                &format!("When {title} fails it deletes"),
                notes,
            );
        }
    }

    fn explain_garbage(&self, subject: &Subject, notes: &mut Notes) {
        if let Some(owner) = self.collected_with(subject) {
            let message = format!(
                "Pod {}, which owns it, is evicted too, and the garbage collector takes what that pod owns.",
                self.world.pod(owner).meta.name
            );
            notes.say(Reason::OwnerGone, message, "Let their work finish first.");
        }
        if !subject.pod.meta.is_deleting() {
            let dependents = self
                .collected
                .iter()
                .filter(|(_, owner)| *owner == subject.id)
                .map(|(pod, _)| *pod);
            self.explain_bystanders(
                dependents,
                "With this pod the garbage collector deletes",
                notes,
            );
        }
    }

    /// Names the running pods on other nodes that go too.
    fn explain_bystanders(
        &self,
        pods: impl Iterator<Item = PodId>,
        cause: &str,
        notes: &mut Notes,
    ) {
        let elsewhere = pods
            .filter(|&pod| self.scenario.subject(pod).is_none())
            .map(|pod| self.world.pod(pod));
        let names = some_of(
            elsewhere
                .filter(|pod| pod.is_active() && !pod.node.is_empty())
                .map(|pod| format!("{} (on {})", pod.meta.name, pod.node)),
        );
        if !names.is_empty() {
            notes.say(
                Reason::DependentsDeleted,
                format!("{cause} {names}."),
                "Let their work finish first.",
            );
        }
    }
}

fn hangs_on(whether: &str, other: &Subject, notes: &mut Notes) {
    let name = &other.pod.meta.name;
    notes.doubt(
        Reason::ReadinessUncertain,
        format!("Whether {whether} hangs on the replacement of {name}, which is not certain."),
        format!("See the findings of {name}."),
    );
}
