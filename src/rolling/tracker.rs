//! Follows the workloads through one roll, and gathers the evidence of its steps.
//!
//! Each step's forecast tells of nearly all harm. What happens between steps, or adds up over
//! them, is found here by counting Ready replicas.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::group_state::GroupState;
use super::replica_group::KnownGroups;
use super::report::{End, StepReport, Unavailable, WorkloadReport};
use super::{Baseline, ReplicaGroup};
use crate::api::{Confidence, Effect, Eviction, Fate, Finding, PodReport, Reason, Workload};
use crate::assess::{self, Evidence, Harm, Subject, When};
use crate::cluster::{Budget, Pod, Snapshot, Text};
use crate::forecast::{Effects, NodeForecast};

pub(super) struct WorkloadTracker<'a> {
    baseline: &'a Baseline<'a>,
    pub(super) evidence: Evidence,
    /// `OnceFixed` after the roll has stopped.
    when: When,
    /// Set while blocked pods are forced out, which the roll does only to find later causes.
    pub(super) is_forcing: bool,
    groups: KnownGroups,
    states: HashMap<ReplicaGroup, GroupState>,
    /// The effects that the evidence has of each workload, with the last step that had one.
    told: HashMap<Workload, (usize, HashSet<Effect>)>,
    steps_begun: usize,
    /// The step's first node, which harm to pods elsewhere is put down to.
    node: Text,
    unavailable: BTreeMap<ReplicaGroup, Unavailable>,
    /// The groups that have lost their last Ready pod, with that pod, until the roll takes them.
    pub(super) gone_down: Vec<(ReplicaGroup, Arc<Pod>)>,
}

impl<'a> WorkloadTracker<'a> {
    pub(super) fn new(baseline: &'a Baseline<'a>) -> Self {
        Self {
            baseline,
            evidence: Evidence::default(),
            when: When::Now,
            is_forcing: false,
            groups: KnownGroups::default(),
            states: HashMap::default(),
            told: HashMap::default(),
            steps_begun: 0,
            node: Text::default(),
            unavailable: BTreeMap::new(),
            gone_down: Vec::new(),
        }
    }

    pub(super) fn begin_step(&mut self, node: &Text) {
        self.steps_begun += 1;
        self.node = node.clone();
        self.unavailable.clear();
    }

    /// Fills in what the step has done so far.
    pub(super) fn sum_up(&self, step: StepReport) -> StepReport {
        let meanwhile = self.unavailable.iter().map(|(group, each)| {
            let state = &self.states[group];
            Unavailable {
                recovers: state.ready >= state.ready_before_step,
                ..each.clone()
            }
        });
        StepReport {
            meanwhile: meanwhile.collect(),
            ..step
        }
    }

    pub(super) fn group_of(&self, pod: &Pod) -> ReplicaGroup {
        self.groups.of_pod(self.baseline.snapshot, pod)
    }

    pub(super) fn states(&self) -> impl Iterator<Item = (&ReplicaGroup, &GroupState)> {
        self.states.iter()
    }

    fn state(&mut self, group: &ReplicaGroup) -> &mut GroupState {
        let state = self.states.entry(group.clone());
        let state = state.or_insert_with(|| GroupState::new(self.baseline.ready_before(group)));
        state.touch_in(self.steps_begun);
        state
    }

    fn unavailable(&mut self, group: &ReplicaGroup) -> &mut Unavailable {
        let entry = self.unavailable.entry(group.clone());
        entry.or_insert_with(|| Unavailable {
            workload: group.workload.clone(),
            waiting: 0,
            outage: false,
            recovers: false,
        })
    }

    fn add(&mut self, mut harm: Harm) {
        let (step, effects) = self.told.entry(harm.subject.workload.clone()).or_default();
        *step = self.steps_begun;
        if !harm.possible || harm.effect == Effect::Lost {
            effects.insert(harm.effect);
        }
        harm.when = harm.when.max(self.when);
        self.evidence.harms.push(harm);
    }

    fn has_told(&self, workload: &Workload, effect: Effect) -> bool {
        self.told
            .get(workload)
            .is_some_and(|(_, effects)| effects.contains(&effect))
    }

    /// Takes what concerns the node and none of its pods. Of a node that the drainer passes over,
    /// only what keeps it away counts.
    pub(super) fn note_node(&mut self, forecast: &NodeForecast, has_started: bool) {
        let mut findings = forecast.findings.clone();
        findings.retain(|finding| has_started || finding.reason.blocks());
        let mut evidence = Evidence::default();
        evidence.add_node(&forecast.node, &findings);
        for harm in std::mem::take(&mut evidence.harms) {
            self.add(harm);
        }
        evidence.gaps.extend(forecast.gaps.iter().cloned());
        self.evidence.append(evidence);
    }

    /// Takes what the forecast of one step says of a pod. `cluster` is as the step found it.
    pub(super) fn note_row(&mut self, row: &PodReport, cluster: &Snapshot) {
        let harms = assess::row::harms(row);
        let is_idle = matches!(row.fate, Fate::Stays | Fate::Finished | Fate::Leaving);
        if is_idle && harms.is_empty() && !row.has_finding(Reason::DrainerSkips) {
            return;
        }
        let (group, is_blocked) = (ReplicaGroup::of_row(row), row.eviction == Eviction::Blocked);
        let real = self.baseline.snapshot.get::<Pod>(&row.namespace, &row.name);
        let was_there = real.is_some_and(|pod| pod.node == row.node);
        // A pod that was forced out at an earlier stop would not have been here.
        if is_blocked && !was_there && self.has_told(&group.workload, Effect::Stops) {
            return;
        }
        for mut harm in harms {
            if harm.finding.reason == Reason::BudgetExhausted {
                self.trace_to_earlier_step(&mut harm, row, cluster);
            }
            self.add(harm);
        }
        self.evidence.add_notes(row);
        let state = self.state(&group);
        state.is_disposable = row.disposable;
        state.is_likely |= row.confidence == Confidence::Likely;
        // The other findings of a blocked pod say what forcing it out would do.
        for finding in &row.findings {
            if !is_blocked || finding.reason.is_about_eviction() {
                state.add(finding);
            }
        }
        // Its replacement counts for the controller that adopts it.
        if row.has_finding(Reason::AwaitsAdoption) && group.workload.kind == "Pod" {
            state.ready_before = 0;
        }
        if !is_blocked {
            self.note_fate(row);
        }
    }

    /// For a pod that has left, or has been forced to.
    pub(super) fn note_fate(&mut self, row: &PodReport) {
        let stops_start = |it: &Finding| it.reason.stops_start();
        if row.fate == Fate::Stranded || row.findings.iter().any(stops_start) {
            let group = ReplicaGroup::of_row(row);
            let causes = (row.findings.iter()).filter(|it| it.reason.strands() || stops_start(it));
            self.state(&group).stranded_by =
                Some((causes.cloned().collect(), Text::from(&row.node)));
            self.unavailable(&group).waiting += 1;
        }
    }

    /// A budget may be used up by a pod that an earlier step stranded. That is the cause to clear.
    fn trace_to_earlier_step(&self, harm: &mut Harm, row: &PodReport, cluster: &Snapshot) {
        let Some(pod) = cluster.get::<Pod>(&row.namespace, &row.name) else {
            return;
        };
        let shares_budget = |state: &GroupState| {
            let key = state
                .budget
                .as_ref()
                .filter(|key| key.namespace == row.namespace);
            let budget = key.and_then(|key| cluster.get::<Budget>(&key.namespace, &key.name));
            budget.is_some_and(|budget| budget.selects(&pod.meta.labels))
        };
        let short = self
            .states()
            .filter(|(_, state)| state.is_short() && shares_budget(state));
        let stranded =
            short.filter_map(|(group, state)| Some((group, state.stranded_by.as_ref()?)));
        let Some((group, (findings, node))) = stranded.min_by_key(|(group, _)| *group) else {
            return;
        };
        if let Some(root) = findings.first() {
            let Workload { kind, name, .. } = &group.workload;
            harm.finding.message += &format!(
                " {kind} {name} is short of a pod from {node}. {}",
                root.message
            );
            harm.finding.remedy.clone_from(&root.remedy);
        }
        harm.details.extend(findings.iter().cloned());
    }

    /// Takes a finding that only the roll can make.
    pub(super) fn note(&mut self, pod: &Pod, node: &str, finding: Finding) {
        let snapshot = self.baseline.snapshot;
        let subject = Subject::of_pod(snapshot, pod);
        let state = self.state(&self.group_of(pod));
        state.is_disposable = subject.is_disposable;
        state.add(&finding);
        if let Some(harm) = Harm::new(subject, node, finding) {
            state.is_likely |= harm.possible;
            self.add(harm);
        }
    }

    /// Call it after the rows, whose findings say more than those made here.
    pub(super) fn note_effects(&mut self, effects: &Effects) {
        for departure in &effects.departures {
            let group = self.group_of(&departure.pod);
            let state = self.state(&group);
            state.evictions += 1;
            state.is_lost |= departure.is_lost;
            if let Some((budget, _)) = &departure.turn {
                state.budget = Some(budget.clone());
            }
            if departure.is_lost
                && !self.is_forcing
                && !self.has_told(&group.workload, Effect::Lost)
            {
                let finding = Finding::new(
                    Reason::PreemptsPods,
                    "It is preempted or deleted because of another pod, and nothing replaces it.",
                    "Add room first, or let its work finish.",
                );
                let subject = Subject::of_pod(self.baseline.snapshot, &departure.pod);
                let mut harm = Harm::with_effect(Effect::Lost, subject, &self.node, finding);
                harm.aliases.push(Reason::DependentsDeleted);
                harm.aliases
                    .extend(departure.pod.is_bare().then_some(Reason::BarePod));
                self.add(harm);
            }
        }
        for (pod, is_ready) in &effects.readiness {
            self.note_readiness(pod, *is_ready);
        }
    }

    pub(super) fn note_readiness(&mut self, pod: &Arc<Pod>, is_ready: bool) {
        let (group, node) = (self.group_of(pod), self.node.clone());
        let state = self.state(&group);
        if is_ready {
            state.ready += 1;
            return;
        }
        state.ready = state.ready.saturating_sub(1);
        state.last_down = Some((pod.clone(), node.clone()));
        if state.ready > 0 || state.ready_before == 0 {
            return;
        }
        // A StatefulSet's own row tells of its pods, even where other sets make that harmless.
        let is_served = self.is_served(&group);
        self.state(&group).had_outage |= !is_served || group.workload.kind == "StatefulSet";
        if is_served {
            return;
        }
        self.unavailable(&group).outage = true;
        if !self.is_forcing {
            self.gone_down.push((group.clone(), pod.clone()));
        }
        let told = self.told.get(&group.workload);
        let is_told = told.is_some_and(|(step, _)| *step == self.steps_begun);
        if !is_told && !self.is_forcing {
            self.note(pod, &node, Finding::general(Reason::NoReadyReplica));
        }
    }

    /// Whether it, or a StatefulSet that stands in for it, has a Ready replica.
    pub(super) fn is_served(&self, group: &ReplicaGroup) -> bool {
        let ready = |group| match self.states.get(group) {
            Some(state) => state.ready,
            None => self.baseline.ready_before(group),
        };
        (self.baseline.with_other_sets(group).iter()).any(|group| ready(group) > 0)
    }

    /// Ends the part of the roll that is played as things stand, or the whole of it.
    pub(super) fn close(&mut self) {
        let short = self.states().filter(|(group, state)| {
            let explains = |effect| self.has_told(&group.workload, effect);
            state.end() == End::Stranded
                && ![Effect::Lost, Effect::Stranded].into_iter().any(explains)
        });
        let mut short = Vec::from_iter(short);
        short.sort_by_key(|(group, _)| *group);
        let harms = short
            .into_iter()
            .filter_map(|(_, state)| self.shortfall(state));
        for harm in Vec::from_iter(harms) {
            self.add(harm);
        }
        self.when = When::OnceFixed;
    }

    /// The harm to a group that ends short of replicas, although no forecast stranded one.
    fn shortfall(&self, state: &GroupState) -> Option<Harm> {
        let (pod, node) = state.last_down.as_ref()?;
        let known = state
            .findings
            .iter()
            .find(|it| it.reason.strands() && it.reason.effect().is_some());
        let finding = known.cloned().unwrap_or_else(|| {
            Finding::new(
                Reason::Unschedulable,
                "Some of its pods are preempted or go down with a node, and their replacements do \
                 not turn Ready.",
                "Add room first, or raise its priority.",
            )
        });
        let subject = Subject::of_pod(self.baseline.snapshot, pod);
        Some(Harm::with_effect(Effect::Stranded, subject, node, finding))
    }

    /// Each workload that has been touched, with the harms that `count`.
    pub(super) fn reports(
        &self,
        counts: impl Fn(&Harm) -> bool,
    ) -> BTreeMap<Workload, WorkloadReport> {
        let mut reports = BTreeMap::new();
        for (group, state) in self.states().filter(|(_, state)| state.is_touched()) {
            state.add_to(WorkloadReport::within(&mut reports, &group.workload));
        }
        for harm in self.evidence.harms.iter().filter(|harm| counts(harm)) {
            if harm.subject.pod.is_some() {
                WorkloadReport::within(&mut reports, &harm.subject.workload).add(harm);
            }
        }
        reports
    }
}
