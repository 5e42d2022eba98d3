//! What one roll has done to each workload so far.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Workload;
use super::report::{End, Meanwhile, Outcome, StepReport, Verdicts, WorkloadReport};
use crate::api::{Confidence, Eviction, Fate, Finding, PodReport, Reason, Verdict};
use crate::cluster::{Key, Pod, Snapshot, Text};
use crate::forecast::Effects;

pub(super) struct Ledger<'a> {
    /// The cluster before the roll.
    snapshot: &'a Snapshot,
    ready_before: &'a HashMap<Workload, usize>,
    entries: HashMap<Workload, Entry>,
    /// The node that is being drained, which harm to pods elsewhere is put down to.
    node: Text,
    /// The worst since the step began.
    step: Worst<(Reason, String)>,
    /// Of this step.
    meanwhile: BTreeMap<Workload, Meanwhile>,
    steps_begun: usize,
}

#[derive(Default)]
pub(super) struct Entry {
    pub(super) ready_before: usize,
    ready: usize,
    /// The last step that touched it, and how many were Ready when that began.
    last_step: (usize, usize),
    evictions: usize,
    had_outage: bool,
    is_lost: bool,
    is_disposable: bool,
    is_likely: bool,
    /// The budget of its evicted pods.
    pub(super) budget: Option<Key>,
    /// One for each reason.
    findings: Vec<Finding>,
    worst: Worst<(Finding, Text)>,
    /// Why its replacement last found no node, and at which drain.
    pub(super) stranded_by: Option<(Vec<Finding>, Text)>,
}

/// The worst verdicts so far, and the first cause of them.
struct Worst<Cause> {
    verdicts: Verdicts,
    cause: Option<Cause>,
}

impl<Cause> Default for Worst<Cause> {
    fn default() -> Self {
        Self {
            verdicts: Verdicts::SAFE,
            cause: None,
        }
    }
}

impl<Cause> Worst<Cause> {
    fn raise(&mut self, verdicts: Verdicts, cause: impl FnOnce() -> Option<Cause>) {
        if verdicts.rank() > self.verdicts.rank() {
            self.cause = cause();
        }
        self.verdicts.raise(verdicts);
    }
}

impl<'a> Ledger<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, ready_before: &'a HashMap<Workload, usize>) -> Self {
        Self {
            snapshot,
            ready_before,
            entries: HashMap::default(),
            node: Text::default(),
            step: Worst::default(),
            meanwhile: BTreeMap::new(),
            steps_begun: 0,
        }
    }

    pub(super) fn begin_step(&mut self, node: &Text) {
        self.node = node.clone();
        self.step = Worst::default();
        self.meanwhile.clear();
        self.steps_begun += 1;
    }

    /// Fills in what the step has done so far.
    pub(super) fn sum_up(&self, step: StepReport) -> StepReport {
        let meanwhile = self.meanwhile.values().map(|each| {
            let entry = &self.entries[&each.workload];
            Meanwhile {
                recovers: entry.ready >= entry.last_step.1,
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

    fn meanwhile(&mut self, workload: &Workload) -> &mut Meanwhile {
        (self.meanwhile.entry(workload.clone())).or_insert_with(|| Meanwhile {
            workload: workload.clone(),
            waiting: 0,
            outage: false,
            recovers: false,
        })
    }

    /// A pod that the roll has made has no name that anybody would know.
    fn name_for(snapshot: &Snapshot, pod: (&str, &str), workload: &Workload) -> String {
        match snapshot.get::<Pod>(pod.0, pod.1) {
            Some(pod) => pod.meta.to_string(),
            None => format!("{}/{}", workload.namespace, workload.name),
        }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&Workload, &Entry)> {
        self.entries.iter()
    }

    fn entry(&mut self, workload: &Workload) -> &mut Entry {
        let entry = self.entries.entry(workload.clone()).or_insert_with(|| {
            let ready = self.ready_before.get(workload).copied().unwrap_or(0);
            Entry {
                ready_before: ready,
                ready,
                ..Entry::default()
            }
        });
        if entry.last_step.0 != self.steps_begun {
            entry.last_step = (self.steps_begun, entry.ready);
        }
        entry
    }

    /// For harm that is no workload's.
    pub(super) fn raise_step(&mut self, verdict: Verdict, reason: Reason, subject: &str) {
        (self.step).raise(Verdicts::both(verdict), || {
            Some((reason, subject.to_owned()))
        });
    }

    /// Takes what the forecast of one step says of a pod.
    pub(super) fn note_row(&mut self, row: &PodReport) {
        let verdicts = Verdicts {
            verdict: row.verdict(),
            at_gate: Verdict::ignoring_disposable(std::slice::from_ref(row), &[]),
        };
        let is_idle = matches!(row.fate, Fate::Stays | Fate::Finished | Fate::Leaving);
        if is_idle && verdicts == Verdicts::SAFE && !row.has_finding(Reason::DrainerSkips) {
            return;
        }
        let (workload, main) = (Workload::of_row(row), row.main_finding());
        let name = || Self::name_for(self.snapshot, (&row.namespace, &row.name), &workload);
        (self.step).raise(verdicts, || Some((main?.reason, name())));
        let (entry, node) = (self.entry(&workload), Text::from(&row.node));
        (entry.worst).raise(verdicts, || Some((main?.clone(), node.clone())));
        entry.is_disposable = row.disposable;
        entry.is_likely |= row.confidence == Confidence::Likely;
        // The other findings of a blocked pod say what forcing it out would do.
        let is_blocked = row.eviction == Eviction::Blocked;
        let findings = row.findings.iter();
        for finding in findings.filter(|each| !is_blocked || each.reason.is_about_eviction()) {
            entry.add(finding);
        }
        // Its replacement counts for the controller that adopts it.
        if row.has_finding(Reason::AwaitsAdoption) && workload.kind == "Pod" {
            entry.ready_before = 0;
        }
        if row.fate == Fate::Stranded && !is_blocked {
            let causes = row.findings.iter().filter(|each| each.reason.strands());
            entry.stranded_by = Some((causes.cloned().collect(), node));
            self.meanwhile(&workload).waiting += 1;
        }
    }

    /// Takes a finding that only the roll can make.
    pub(super) fn note(&mut self, pod: &Pod, verdict: Verdict, finding: Finding) {
        let workload = Workload::of_pod(self.snapshot, pod);
        let is_disposable = self.snapshot.is_disposable(pod);
        let verdicts = Verdicts::of_fate(verdict, is_disposable && verdict != Verdict::Blocked);
        let name = || {
            Self::name_for(
                self.snapshot,
                (&pod.meta.namespace, &pod.meta.name),
                &workload,
            )
        };
        (self.step).raise(verdicts, || Some((finding.reason, name())));
        let (node, entry) = (self.node.clone(), self.entry(&workload));
        entry.is_disposable = is_disposable;
        entry.is_likely |= verdict == Verdict::Unknown;
        entry.add(&finding);
        entry.worst.raise(verdicts, || Some((finding, node)));
    }

    /// Call it after the rows, whose findings say more than those made here.
    pub(super) fn note_effects(&mut self, effects: &Effects) {
        for departure in &effects.departures {
            let entry = self.entry(&Workload::of_pod(self.snapshot, &departure.pod));
            entry.evictions += 1;
            if let Some((budget, _)) = &departure.turn {
                entry.budget = Some(budget.clone());
            }
            if departure.is_lost
                && !std::mem::replace(&mut entry.is_lost, true)
                && entry.worst.verdicts.verdict < Verdict::Lossy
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

    pub(super) fn note_readiness(&mut self, pod: &Pod, is_ready: bool) {
        let workload = Workload::of_pod(self.snapshot, pod);
        let entry = self.entry(&workload);
        entry.ready = if is_ready {
            entry.ready + 1
        } else {
            entry.ready.saturating_sub(1)
        };
        if entry.ready == 0 && entry.ready_before > 0 {
            entry.had_outage = true;
            self.meanwhile(&workload).outage = true;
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
    }

    /// Each workload that has been touched.
    pub(super) fn reports(&self) -> BTreeMap<Workload, WorkloadReport> {
        let touched = self.entries.iter().filter(|(_, entry)| {
            entry.evictions > 0 || entry.is_likely || entry.is_short() || !entry.findings.is_empty()
        });
        (touched.map(|(workload, entry)| (workload.clone(), entry.report(workload)))).collect()
    }
}

impl Entry {
    fn add(&mut self, finding: &Finding) {
        if (self.findings.iter()).all(|known| known.reason != finding.reason) {
            self.findings.push(finding.clone());
        }
    }

    /// Whether it has fewer Ready replicas than before the roll.
    pub(super) fn is_short(&self) -> bool {
        self.ready < self.ready_before
    }

    fn report(&self, workload: &Workload) -> WorkloadReport {
        let end = match self.is_lost {
            true if self.is_short() || self.ready == 0 => End::Lost,
            _ if self.is_short() => End::Stranded,
            _ => End::Running,
        };
        let (mut verdicts, mut cause) = (self.worst.verdicts, self.worst.cause.clone());
        if end == End::Stranded && verdicts.verdict <= Verdict::Disruptive {
            verdicts.raise(Verdicts::of_fate(Verdict::Disruptive, self.is_disposable));
            cause = self.why_short().or(cause);
        }
        let (main, node) = cause.unzip();
        let mut findings = self.findings.clone();
        findings.sort();
        if let Some(main) = main {
            findings.retain(|other| other.reason != main.reason);
            findings.insert(0, main);
        }
        WorkloadReport {
            workload: workload.clone(),
            evictions: self.evictions,
            outcome: Outcome {
                end,
                outage: self.had_outage,
            },
            verdicts,
            confidence: if self.is_likely {
                Confidence::Likely
            } else {
                Confidence::Certain
            },
            node: node.filter(|node| !node.is_empty()),
            disposable: self.is_disposable,
            findings,
        }
    }

    fn why_short(&self) -> Option<(Finding, Text)> {
        if let Some((findings, node)) = &self.stranded_by {
            return Some((findings.first()?.clone(), node.clone()));
        }
        let is_explained = (self.worst.cause.as_ref()).is_some_and(|(cause, _)| {
            cause.reason.disrupts() && cause.reason != Reason::NoReadyReplica
        });
        (!is_explained).then(|| {
            let finding = Finding::new(
                Reason::Unschedulable,
                "Some of its pods are preempted or go down with a node, and their replacements \
                 do not turn Ready.",
                "Add room first, or raise its priority.",
            );
            (finding, Text::default())
        })
    }
}
