//! Turns forecasts of nodes into findings on workloads.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::at_rest::AtRest;
use super::declared::is_stored;
use super::{Basis, Check, CheckedFinding, CheckedWorkload, Question};
use crate::api::{Eviction, Finding, Gap, PodReport, Reason, Verdict};
use crate::cluster::{Budget, Coverage, Key, Kind, Labels, Pod, Snapshot};
use crate::forecast::NodeForecast;
use crate::source::Location;

/// Without these a workload, or what blocks it, can go unnoticed.
const NEEDED: [Kind; 5] = [
    Kind::Pod,
    Kind::Deployment,
    Kind::StatefulSet,
    Kind::CronJob,
    Kind::PodDisruptionBudget,
];

pub(super) struct Gathered<'a> {
    question: &'a Question<'a>,
    /// By name and kind.
    workloads: BTreeMap<(Key, String), CheckedWorkload>,
    drainers: BTreeSet<String>,
    gaps: BTreeSet<Gap>,
}

impl<'a> Gathered<'a> {
    pub(super) fn new(question: &'a Question<'a>) -> Self {
        Self {
            question,
            workloads: BTreeMap::new(),
            drainers: BTreeSet::new(),
            gaps: BTreeSet::new(),
        }
    }

    fn workload(&mut self, kind: &str, key: Key) -> &mut CheckedWorkload {
        let manifests = self.question.manifests;
        let entry = self.workloads.entry((key, kind.to_owned()));
        entry.or_insert_with_key(|(key, kind)| CheckedWorkload {
            kind: kind.clone(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            location: manifests.location(kind, key).cloned(),
            ..CheckedWorkload::default()
        })
    }

    /// Lists every workload, and says which have no pods to forecast.
    pub(super) fn add_declared(&mut self, at_rest: &AtRest) {
        let question = self.question;
        for declared in &at_rest.declared {
            let (kind, meta) = (declared.object.kind(), declared.object.meta());
            if question.covers(&meta.namespace) {
                let workload = self.workload(kind.name(), meta.key());
                workload.replicas = declared.object.replicas().map(|_| declared.pods);
                workload.labels = meta.labels.or(&declared.template().labels);
                workload.autoscaler = declared.autoscaler.map(ToString::to_string);
            }
        }
        for object in &at_rest.without_template {
            let (kind, meta) = (object.kind(), object.meta());
            // A snapshot keeps no template of a DaemonSet or a CronJob, whose pods speak for it.
            if question.covers(&meta.namespace) && !is_stored(meta) {
                let finding = Finding::new(
                    Reason::DataMissing,
                    "It has no pod template with a container, so it cannot be judged.",
                    "If it is a patch, check the rendered result instead.",
                );
                self.add_unknown(kind.name(), meta.key(), finding);
            }
        }
        for (kind, key) in &question.manifests.custom_workloads {
            if question.covers(&key.namespace) {
                let finding = Finding::new(
                    Reason::UnknownController,
                    "An operator makes its pods, so a manifest does not show them.",
                    "Run check on a cluster where it is installed.",
                );
                self.add_unknown(kind, key.clone(), finding);
            }
        }
        for budget in question.snapshot.all::<Budget>() {
            if question.covers(&budget.meta.namespace) && self.is_idle(budget, at_rest) {
                let kind = Kind::PodDisruptionBudget.name();
                let selected = budget.spec.selector.as_ref().map(|it| &it.match_labels);
                let labels = budget
                    .meta
                    .labels
                    .or(selected.unwrap_or(&Labels::default()));
                self.workload(kind, budget.meta.key()).labels = labels;
                self.add_unknown(kind, budget.meta.key(), selects_nothing(budget));
            }
        }
    }

    /// Whether it selects no pod that runs or that could be made, as far as that can be known.
    fn is_idle(&self, budget: &Budget, at_rest: &AtRest) -> bool {
        let (input, namespace) = (self.question.snapshot, &budget.meta.namespace);
        let selects_in = |snapshot: &Snapshot| {
            let mut cohorts = snapshot.cohorts_in(namespace);
            cohorts.any(|cohort| budget.selects(&snapshot.sample_of(cohort).meta.labels))
        };
        let mut scaled_to_zero = (at_rest.declared.iter())
            .filter(|each| each.pods == 0 && each.object.meta().namespace == *namespace);
        let mut custom = self.question.manifests.custom_workloads.iter();
        let mut without_template = at_rest.without_template.iter();
        let is_unread = |kind: &Kind| matches!(input.coverage(*kind), Coverage::Incomplete(_));
        // An operator may keep a budget ready for pods that it labels later.
        budget.meta.owner_references.is_empty()
            && !selects_in(input)
            && !selects_in(&at_rest.snapshot)
            && !scaled_to_zero.any(|each| budget.selects(&each.template().labels))
            && !custom.any(|(_, key)| key.namespace == *namespace)
            && !without_template.any(|object| object.meta().namespace == *namespace)
            && !NEEDED.iter().any(is_unread)
    }

    fn add_unknown(&mut self, kind: &str, key: Key, finding: Finding) {
        let acceptor = self.question.acceptor();
        let is_accepted = acceptor.accepts_of_object(kind, &key, finding.reason);
        let workload = self.workload(kind, key);
        workload.findings.push(CheckedFinding {
            reason: finding.reason,
            verdict: Verdict::Unknown,
            message: finding.message,
            remedy: finding.remedy,
            commands: Vec::new(),
            is_accepted,
            node: None,
            location: workload.location.clone(),
        });
    }

    pub(super) fn add_forecast(&mut self, snapshot: &Snapshot, forecast: NodeForecast, of: Basis) {
        let input = self.question.snapshot;
        // A made-up cluster lacks kinds on purpose, and so do manifests.
        let is_real = |gap: &Gap| {
            let kind = Kind::ALL.iter().find(|kind| kind.name() == gap.kind);
            kind.is_none_or(|&kind| match input.coverage(kind) {
                Coverage::Complete => false,
                Coverage::Unseen => of != Basis::Templates,
                Coverage::Incomplete(_) => true,
            })
        };
        self.gaps.extend(forecast.gaps.into_iter().filter(is_real));
        self.drainers.extend(forecast.drainer);
        for row in forecast.pods {
            if self.question.covers(&row.namespace) {
                self.add_row(snapshot, row, of);
            }
        }
    }

    fn add_row(&mut self, snapshot: &Snapshot, mut row: PodReport, basis: Basis) {
        if row.has_finding(Reason::AlreadyFinished) && row.verdict() == Verdict::Safe {
            return;
        }
        // Every Job starts over when it is evicted, and no change to it can help that.
        if row.job().is_some() && row.eviction != Eviction::Skipped {
            (row.findings).retain(|finding| finding.reason != Reason::WorkRestarts);
        }
        let pod = snapshot.get::<Pod>(&row.namespace, &row.name);
        let budget = pod.and_then(|pod| self.budget_location(&row.namespace, &pod.meta.labels));
        let (kind, name) = row.workload();
        let key = Key {
            namespace: (&row.namespace).into(),
            name: name.into(),
        };
        let input = self.question.snapshot;
        let mut declared = Kind::WORKLOADS.into_iter().filter(|own| own.name() == kind);
        let declared = declared.find_map(|kind| input.object(kind, &key.namespace, &key.name));
        let is_in_cluster = declared.is_none_or(|object| is_stored(object.meta()));
        let workload = self.workload(kind, key);
        workload.disposable = row.disposable;

        let (mut found, rest) = (Vec::new(), row.unaccepted());
        for (finding, verdict) in weighed(&row) {
            let is_accepted = !rest.has_finding(finding.reason);
            let commands = match is_in_cluster {
                true => finding.commands.clone(),
                false => Vec::new(),
            };
            // The same cause is said once, of the drain in which it is worst.
            let is_same = |known: &CheckedFinding| known.reason == finding.reason;
            let is_as_bad = |known: &CheckedFinding| {
                is_same(known) && (!known.is_accepted, known.verdict) >= (!is_accepted, verdict)
            };
            if let Some(known) = workload.findings.iter_mut().find(|it| is_as_bad(it)) {
                // What was replayed on the real nodes is the better advice.
                if !commands.is_empty() {
                    (known.remedy, known.commands) = (finding.remedy.clone(), commands);
                }
                continue;
            }
            workload.findings.retain(|known| !is_same(known));
            let of_budget = budget.filter(|_| is_about_budget(finding.reason));
            let finding = reworded(finding.clone(), basis, workload);
            found.push(CheckedFinding {
                reason: finding.reason,
                verdict,
                message: finding.message,
                remedy: finding.remedy,
                commands,
                is_accepted,
                node: (basis != Basis::Templates).then(|| row.node.clone()),
                location: of_budget.or(workload.location.as_ref()).cloned(),
            });
        }
        workload.findings.append(&mut found);
    }

    fn budget_location(&self, namespace: &str, labels: &Labels) -> Option<&'a Location> {
        let mut budgets = self.question.snapshot.all_in::<Budget>(namespace);
        let key = budgets.find(|budget| budget.selects(labels))?.meta.key();
        (self.question.manifests).location(Kind::PodDisruptionBudget.name(), &key)
    }

    pub(super) fn finish(mut self, basis: Basis) -> Check {
        for kind in NEEDED.into_iter().chain([Kind::HorizontalPodAutoscaler]) {
            if let Coverage::Incomplete(why) = self.question.snapshot.coverage(kind) {
                self.gaps.retain(|gap| gap.kind != kind.name());
                self.gaps.insert(unread(kind, why));
            }
        }
        let mut workloads = Vec::from_iter(self.workloads.into_values());
        for workload in &mut workloads {
            (workload.findings).sort_by_key(|finding| (Reverse(finding.verdict), finding.reason));
        }
        workloads.sort_by_key(|workload| (Reverse(workload.verdict()), workload.disposable));
        Check {
            basis,
            drainers: self.drainers,
            workloads,
            gaps: self.gaps.into_iter().collect(),
        }
    }
}

/// The findings that bear on the row's verdict, each with its share of it.
fn weighed(row: &PodReport) -> impl Iterator<Item = (&Finding, Verdict)> {
    let mut evicted = row.clone();
    evicted.eviction = Eviction::Allowed;
    let cost = evicted.verdict();
    let cause = evicted.main_finding().map(|finding| finding.reason);
    let refusal = match row.eviction {
        Eviction::Forced => Some(Verdict::Disruptive),
        eviction => eviction.stops_drain().then_some(Verdict::Blocked),
    };
    row.findings.iter().filter_map(move |finding| {
        let verdict = match finding.reason {
            reason if Some(reason) == cause && cost > Verdict::Safe => cost,
            reason if reason.is_risk() => Verdict::Unknown,
            reason if reason.is_about_eviction() => refusal?,
            Reason::VolumeLost => Verdict::Lossy,
            reason if reason.disrupts() || reason.names_dependent() => Verdict::Disruptive,
            Reason::LongGracePeriod | Reason::MajorityLost => Verdict::Safe,
            _ => return None,
        };
        Some((finding, verdict.min(row.verdict())))
    })
}

/// A forecast speaks to whoever drains a real node, and this to whoever owns the workload.
fn reworded(mut finding: Finding, basis: Basis, workload: &CheckedWorkload) -> Finding {
    if let Some((cause, _)) = finding.message.split_once("; that rules out ")
        && basis != Basis::Cluster
    {
        finding.message = format!("{cause}.");
    }
    let is_outage = finding.reason == Reason::NoReadyReplica || finding.reason.names_dependent();
    let remedy = match (finding.reason, &workload.autoscaler) {
        _ if basis != Basis::Templates || !finding.commands.is_empty() => return finding,
        (Reason::BarePod, _) => "Run it under a Deployment or a Job.",
        _ if !is_outage || workload.replicas != Some(1) => return finding,
        (_, Some(_)) => {
            "If it can run twice, raise the autoscaler's minimum to 2 under a PodDisruptionBudget. \
             Otherwise accept the outage."
        }
        (_, None) => {
            "If it can run twice, run 2 replicas under a PodDisruptionBudget. Otherwise accept the \
             outage."
        }
    };
    finding.remedy = remedy.to_owned();
    finding
}

fn is_about_budget(reason: Reason) -> bool {
    (Reason::MultipleBudgets..=Reason::BudgetDeadlock).contains(&reason)
}

fn selects_nothing(budget: &Budget) -> Finding {
    let namespace = &budget.meta.namespace;
    let message = match &budget.spec.selector {
        Some(selector) => format!(
            "No pod of namespace {namespace} has {}, so it protects nothing.",
            **selector
        ),
        None => "It has no selector, so it protects nothing.".to_owned(),
    };
    Finding::new(
        Reason::BudgetSelectsNothing,
        message,
        "Give it the labels of the workload's pod template, or delete it.",
    )
}

fn unread(kind: Kind, why: &str) -> Gap {
    let effect = match kind {
        Kind::HorizontalPodAutoscaler => "A workload may shrink below the size that is judged.",
        Kind::PodDisruptionBudget => "A budget that was not read may block a drain.",
        _ => "Workloads may be missing from the answer.",
    };
    Gap {
        kind: kind.to_string(),
        message: why.to_owned(),
        effect: effect.to_owned(),
        affects_verdict: NEEDED.contains(&kind),
    }
}
