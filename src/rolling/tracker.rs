//! Follows the workloads through one roll, and sums up each step.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::report::{End, StepReport, Timeline, Unavailable, WorkloadReport};
use super::workload_state::WorkloadState;
use super::{Baseline, Verdicts, Workload};
use crate::api::{Confidence, Eviction, Fate, Finding, PodReport, Reason, Verdict};
use crate::cluster::{Pod, Text};
use crate::forecast::Effects;

pub(super) struct WorkloadTracker<'a> {
    baseline: &'a Baseline<'a>,
    /// Whether the roll is played only for comparison, so that its harm is reported as
    /// `HarmPossible`, and accepted under that name too.
    is_alternative: bool,
    states: HashMap<Workload, WorkloadState>,
    /// For each workload, the last of its pods that stopped being Ready.
    last_down: HashMap<Workload, Arc<Pod>>,
    steps_begun: usize,
    step: CurrentStep,
}

struct CurrentStep {
    /// Its first node, which harm to pods elsewhere is put down to.
    node: Text,
    verdicts: Verdicts,
    cause: Option<(Reason, String)>,
    unavailable: BTreeMap<Workload, Unavailable>,
}

impl CurrentStep {
    fn new(node: Text) -> Self {
        Self {
            node,
            verdicts: Verdicts::SAFE,
            cause: None,
            unavailable: BTreeMap::new(),
        }
    }

    fn raise(&mut self, verdicts: Verdicts, cause: impl FnOnce() -> Option<(Reason, String)>) {
        if verdicts > self.verdicts {
            self.cause = cause();
        }
        self.verdicts.raise(verdicts);
    }

    fn unavailable(&mut self, workload: &Workload) -> &mut Unavailable {
        (self.unavailable.entry(workload.clone())).or_insert_with(|| Unavailable {
            workload: workload.clone(),
            waiting: 0,
            outage: false,
            recovers: false,
        })
    }
}

impl<'a> WorkloadTracker<'a> {
    pub(super) fn new(baseline: &'a Baseline<'a>, is_alternative: bool) -> Self {
        Self {
            baseline,
            is_alternative,
            states: HashMap::default(),
            last_down: HashMap::default(),
            steps_begun: 0,
            step: CurrentStep::new(Text::default()),
        }
    }

    pub(super) fn begin_step(&mut self, node: &Text) {
        self.step = CurrentStep::new(node.clone());
        self.steps_begun += 1;
    }

    /// Fills in what the step has done so far.
    pub(super) fn sum_up(&self, step: StepReport) -> StepReport {
        let meanwhile = self.step.unavailable.values().map(|each| {
            let state = &self.states[&each.workload];
            Unavailable {
                recovers: state.ready >= state.ready_before_step,
                ..each.clone()
            }
        });
        StepReport {
            verdicts: self.step.verdicts,
            cause: self.step.cause.clone(),
            meanwhile: meanwhile.collect(),
            ..step
        }
    }

    pub(super) fn states(&self) -> impl Iterator<Item = (&Workload, &WorkloadState)> {
        self.states.iter()
    }

    fn state(&mut self, workload: &Workload) -> &mut WorkloadState {
        let ready = || self.baseline.ready_replicas.get(workload).copied();
        let state = (self.states.entry(workload.clone()))
            .or_insert_with(|| WorkloadState::new(ready().unwrap_or(0)));
        state.touch_in(self.steps_begun - 1);
        state
    }

    /// Whether the pod was on its node before the roll.
    pub(super) fn ran_there_before(&self, row: &PodReport) -> bool {
        let pod = self.baseline.snapshot.get::<Pod>(&row.namespace, &row.name);
        pod.is_some_and(|pod| pod.node == row.node)
    }

    /// For harm that is no workload's.
    pub(super) fn raise_step(&mut self, verdict: Verdict, reason: Reason, subject: &str) {
        (self.step).raise(Verdicts::all(verdict), || {
            Some((reason, subject.to_owned()))
        });
    }

    /// Takes what the forecast of one step says of a pod.
    pub(super) fn note_row(&mut self, row: &PodReport) {
        let (baseline, mut verdicts) = (self.baseline, Verdicts::of_row(row));
        let is_idle = matches!(row.fate, Fate::Stays | Fate::Finished | Fate::Leaving);
        if is_idle && verdicts == Verdicts::SAFE && !row.has_finding(Reason::DrainerSkips) {
            return;
        }
        if self.is_alternative && verdicts.unaccepted > Verdict::Safe {
            let is_accepted = (baseline.acceptor()).accepts_of_row(row, Reason::HarmPossible);
            verdicts = verdicts.accepted_if(is_accepted);
        }
        let (workload, rest) = (Workload::of_row(row), row.unaccepted());
        let main = [row.main_finding(), rest.main_finding()];
        self.step.raise(verdicts, || {
            let finding = main[usize::from(verdicts.unaccepted > Verdict::Safe)]?;
            Some((finding.reason, name_for(baseline, &row.name, &workload)))
        });
        let state = self.state(&workload);
        state.raise(verdicts, main, &row.node);
        state.stake = state.stake.max(Some(rest.stake()));
        state.accepted.extend(&row.accepted);
        // That a bare pod or a Job is down is part of its being lost or starting over.
        let goes_down =
            row.has_finding(Reason::NoReadyReplica) || matches!(&*workload.kind, "Pod" | "Job");
        state.outage_is_accepted |=
            goes_down && !row.accepted.is_empty() && !rest.has_finding(Reason::NoReadyReplica);
        state.is_disposable = row.disposable;
        state.is_likely |= row.confidence == Confidence::Likely;
        // The other findings of a blocked pod say what forcing it out would do.
        let is_blocked = row.eviction == Eviction::Blocked;
        let findings = row.findings.iter();
        for finding in findings.filter(|each| !is_blocked || each.reason.is_about_eviction()) {
            state.add(finding);
        }
        // Its replacement counts for the controller that adopts it.
        if row.has_finding(Reason::AwaitsAdoption) && workload.kind == "Pod" {
            state.ready_before = 0;
        }
        if row.fate == Fate::Stranded && !is_blocked {
            let causes = row.findings.iter().filter(|each| each.reason.strands());
            state.stranded_by = Some((causes.cloned().collect(), Text::from(&row.node)));
            state.stranding_is_accepted = rest.fate != Fate::Stranded;
            self.step.unavailable(&workload).waiting += 1;
        }
    }

    /// Takes a finding that only the roll can make. Says whether it is accepted.
    pub(super) fn note(&mut self, pod: &Pod, verdict: Verdict, finding: Finding) -> bool {
        let (baseline, reason) = (self.baseline, finding.reason);
        let workload = Workload::of_pod(baseline.snapshot, pod);
        let is_disposable = baseline.snapshot.is_disposable(pod);
        let (mut is_accepted, node) = (self.accepts(pod, reason), self.step.node.clone());
        let state = self.state(&workload);
        state.accepted.extend(is_accepted.then_some(reason));
        if reason == Reason::NoReadyReplica {
            state.outage_is_accepted |= is_accepted;
            is_accepted = state.outage_is_accepted;
        }
        let verdicts = Verdicts::of_fate(verdict, is_disposable && verdict != Verdict::Blocked)
            .accepted_if(is_accepted);
        state.is_disposable = is_disposable;
        state.is_likely |= verdict == Verdict::Unknown;
        state.add(&finding);
        state.raise(verdicts, [Some(&finding); 2], &node);
        let subject = || name_for(baseline, &pod.meta.name, &workload);
        self.step.raise(verdicts, || Some((reason, subject())));
        is_accepted
    }

    fn accepts(&self, pod: &Pod, reason: Reason) -> bool {
        let accepts = |reason| self.baseline.acceptor().accepts_of_pod(pod, reason);
        accepts(reason) || (self.is_alternative && accepts(Reason::HarmPossible))
    }

    /// Whether the reason is accepted for a workload that has lost a Ready pod.
    pub(super) fn accepts_of(&self, workload: &Workload, reason: Reason) -> bool {
        (self.last_down.get(workload)).is_some_and(|pod| self.accepts(pod, reason))
    }

    /// Call it after the rows, whose findings say more than those made here.
    pub(super) fn note_effects(&mut self, effects: &Effects) {
        for departure in &effects.departures {
            let state = self.state(&Workload::of_pod(self.baseline.snapshot, &departure.pod));
            state.evictions += 1;
            if let Some((budget, _)) = &departure.turn {
                state.budget = Some(budget.clone());
            }
            if departure.is_lost
                && !std::mem::replace(&mut state.is_lost, true)
                && state.verdicts.verdict < Verdict::Lossy
            {
                let finding = Finding::new(
                    Reason::DependentsDeleted,
                    "It is preempted or deleted because of another pod, and nothing replaces it.",
                    "Add room first, or let its work finish.",
                );
                self.note(&departure.pod, Verdict::Lossy, finding);
            }
        }
        for (pod, is_ready) in &effects.readiness {
            self.note_readiness(pod, *is_ready);
        }
    }

    pub(super) fn note_readiness(&mut self, pod: &Arc<Pod>, is_ready: bool) {
        let workload = Workload::of_pod(self.baseline.snapshot, pod);
        let state = self.state(&workload);
        if is_ready {
            state.ready += 1;
            return;
        }
        state.ready = state.ready.saturating_sub(1);
        if state.ready == 0 && state.ready_before > 0 {
            state.had_outage = true;
            self.step.unavailable(&workload).outage = true;
            let finding = Finding::new(
                Reason::NoReadyReplica,
                format!(
                    "{} {} has no ready replica for a while.",
                    workload.kind, workload.name
                ),
                "Run a replica on another node, under a PodDisruptionBudget, or accept the outage.",
            );
            self.note(pod, Verdict::Disruptive, finding);
        }
        self.last_down.insert(workload, pod.clone());
    }

    /// Each workload that has been touched.
    pub(super) fn reports(&self) -> BTreeMap<Workload, WorkloadReport> {
        let report = |(workload, state): (&Workload, &WorkloadState)| {
            let reason = || state.why_short().map(|cause| cause.finding.reason);
            let end_is_accepted = state.end() == End::Stranded
                && (state.stranding_is_accepted
                    || reason().map_or(state.verdicts.unaccepted == Verdict::Safe, |reason| {
                        self.accepts_of(workload, reason)
                    }));
            (workload.clone(), state.report(workload, end_is_accepted))
        };
        let touched = self.states().filter(|(_, state)| state.is_touched());
        touched.map(report).collect()
    }

    pub(super) fn timeline(&self) -> Timeline {
        let touched = self.states().filter(|(_, state)| state.is_touched());
        (touched.map(|(workload, state)| (workload.clone(), state.timeline()))).collect()
    }
}

/// A pod that the roll has made has no name that anybody would know.
fn name_for(baseline: &Baseline, pod: &str, workload: &Workload) -> String {
    let is_real = (baseline.snapshot.get::<Pod>(&workload.namespace, pod)).is_some();
    let name = if is_real { pod } else { &workload.name };
    format!("{}/{name}", workload.namespace)
}
