//! What any drain would do to each workload. This makes up the clusters that the input implies, and
//! gathers what the forecast says of them.
//!
//! Each workload is forecast at rest, from its template. Where it has running pods, those are
//! forecast too, one node at a time.

mod at_rest;
mod declared;
mod definitions;
mod remarks;
mod shared_claims;
mod spacious_nodes;
mod unseen_room;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use self::at_rest::AtRest;
use crate::api::{Eviction, Gap, Reason, Topic, Workload};
use crate::assess::{Assessment, Comparison, Evidence, Policy, Remedies};
use crate::cluster::{
    Autoscaler, Budget, Cluster, Coverage, Key, Kind, Labels, Pod, Snapshot, Text,
};
use crate::forecast::{Disruption, DrainerChoice, Forecaster, NodeForecast, Request, Rules};
use crate::source::{Location, Manifests};

pub(crate) use declared::{is_stored, retain_template};

pub(crate) struct Question<'a> {
    pub(crate) snapshot: &'a Snapshot,
    /// Whether the input is a cluster or a dump of one, and not manifests.
    pub(crate) is_cluster: bool,
    /// False where only the objects of `namespace` were read, so that nodes seem to have room.
    pub(crate) sees_every_namespace: bool,
    /// False for a snapshot of a release that did not keep them.
    pub(crate) shows_readiness_gates: bool,
    /// What the input leaves out, beside whole kinds.
    pub(crate) unread: &'a [Gap],
    /// What [`retain_template`] kept.
    pub(crate) templates: &'a BTreeMap<(Kind, Key), Vec<u8>>,
    pub(crate) manifests: &'a Manifests,
    /// The one namespace to judge, or all.
    pub(crate) namespace: Option<&'a str>,
    pub(crate) drainer: DrainerChoice<'a>,
    /// Those that send a remedy's command to the same cluster.
    pub(crate) kubectl_flags: &'a [String],
    pub(crate) rules: &'a Rules,
    pub(crate) policy: Policy<'a>,
    pub(crate) now: Timestamp,
}

pub(crate) struct Check {
    pub(crate) basis: Basis,
    /// Whether the input is a cluster or a dump of one, and not manifests.
    pub(crate) is_of_cluster: bool,
    pub(crate) drainers: BTreeSet<String>,
    /// Every one that was judged.
    pub(crate) workloads: BTreeMap<Workload, CheckedWorkload>,
    pub(crate) evidence: Evidence,
    pub(crate) assessment: Assessment,
    /// How it differs from the baseline, if the policy has one.
    pub(crate) baseline: Option<Comparison>,
}

/// How much of the forecast cluster is real.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Basis {
    /// Pods and nodes are made up.
    Templates,
    /// Running pods, on nodes whose room is not known.
    Pods,
    /// Running pods, on their own nodes.
    Cluster,
}

/// What is known of a top controller, a bare pod or a budget, beside its problems.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct CheckedWorkload {
    /// The number that it is judged at, for a kind that has replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replicas: Option<i32>,
    /// The HorizontalPodAutoscaler whose minimum that number is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) autoscaler: Option<Text>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) disposable: bool,
    /// Whether a drain hangs unless another node has room for it, which could not be read.
    #[serde(rename = "needsRoom", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) needs_room: bool,
    /// The Services that other teams depend on, and that may go down with it.
    #[serde(rename = "sharedServices", skip_serializing_if = "BTreeSet::is_empty")]
    shared_services: BTreeSet<Text>,
    /// Whether there is a cause to think that no node takes its replacement.
    #[serde(skip)]
    may_find_no_node: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) location: Option<Location>,
    /// Where its budget is written.
    #[serde(skip)]
    budget_location: Option<Location>,
    /// Its own, and then those of its pods.
    #[serde(skip)]
    pub(crate) labels: Labels,
}

impl CheckedWorkload {
    /// The object to change for a finding: the budget, or else the workload.
    pub(crate) fn location_of(&self, reason: Reason) -> Option<&Location> {
        let of_budget = self.budget_location.as_ref();
        of_budget
            .filter(|_| reason.topic() == Topic::Budget)
            .or(self.location.as_ref())
    }
}

pub(crate) fn check(question: &Question) -> Result<Check> {
    let (input, at_rest) = (question.snapshot, AtRest::new(question)?);
    let running = input
        .all::<Pod>()
        .filter(|pod| meets_a_drain(pod) && question.covers(&pod.meta.namespace));
    // A finished pod can outlive its node by months, and no drain meets it then.
    let has_lost_its_node =
        |pod: &Pod| !input.nodes().is_empty() && input.node_id(&pod.node).is_none();
    let running = running.filter(|pod| is_running(pod) || !has_lost_its_node(pod));
    let mut real_nodes = BTreeSet::from_iter(running.map(|pod| pod.node.as_str()));
    let has_real_nodes = real_nodes.iter().all(|node| input.node_id(node).is_some());
    let mut check = Check {
        basis: match real_nodes.len() {
            0 => Basis::Templates,
            _ if has_real_nodes && question.sees_every_namespace => Basis::Cluster,
            _ => Basis::Pods,
        },
        is_of_cluster: question.is_cluster,
        drainers: BTreeSet::new(),
        workloads: BTreeMap::new(),
        evidence: definitions::evidence(question, &at_rest),
        assessment: Assessment::default(),
        baseline: None,
    };
    let pods = at_rest
        .first_pods
        .keys()
        .filter_map(|it| at_rest.first_pod(it));
    let made_up_nodes = BTreeSet::from_iter(pods.map(|pod| pod.node.as_str()));
    check.drain_each(
        question,
        &at_rest.snapshot,
        &made_up_nodes,
        Basis::Templates,
    );
    if check.basis == Basis::Cluster && question.namespace.is_none() {
        // A node with no pod may still be a member of the control plane, or hold a volume.
        real_nodes.extend(input.nodes().iter().map(|node| node.meta.name.as_str()));
    }
    let in_unseen_room = (check.basis == Basis::Pods).then(|| {
        let mut cluster = Cluster::clone(input);
        unseen_room::keep_pending(&mut cluster);
        if has_real_nodes {
            cluster.snapshot()
        } else {
            spacious_nodes::with_running_pods(cluster)
        }
    });
    let running = in_unseen_room.as_ref().unwrap_or(input);
    let basis = if has_real_nodes {
        Basis::Cluster
    } else {
        Basis::Pods
    };
    check.drain_each(question, running, &real_nodes, basis);
    definitions::name_shared_services(question, &at_rest, &mut check.evidence);

    check.assessment = check.evidence.judge(question.policy);
    check.baseline = (question.policy.baseline)
        .map(|baseline| baseline.compare(&check.assessment, |name| question.covers(name)));
    check.describe_workloads(question, &at_rest);
    let flags = question.is_cluster.then_some(question.kubectl_flags);
    let remedies = |snapshot, basis| {
        let drain = question.drain(basis);
        Remedies::new((snapshot, question.rules, question.now), drain, flags)
    };
    // What is replayed on the running pods is the better advice.
    let problems = check.assessment.problems.iter().enumerate();
    let doubted = problems.filter(|(_, it)| check.workloads[&it.workload].may_find_no_node);
    let doubted = Vec::from_iter(doubted.map(|(place, problem)| (place, problem.clone())));
    remedies(running, basis).advise(&mut check.assessment, None);
    // A replay would find these workloads a node, and call the result Safe.
    for (place, problem) in doubted {
        check.assessment.problems[place] = problem;
    }
    let mut of_templates = remedies(&at_rest.snapshot, Basis::Templates).of_templates();
    for problem in &mut check.assessment.problems {
        let is_advised = problem.fix.is_some() || !problem.nodes.is_empty();
        if let Some(pod) = at_rest.first_pod(&problem.workload).filter(|_| !is_advised) {
            of_templates.advise_on(problem, pod, None);
        }
    }
    Ok(check)
}

impl Check {
    /// `basis` says how much of `snapshot` is real.
    fn drain_each(
        &mut self,
        question: &Question,
        snapshot: &Snapshot,
        nodes: &BTreeSet<&str>,
        basis: Basis,
    ) {
        let mut forecaster = Forecaster::new(snapshot, question.rules, question.now);
        let drain = question.drain(basis);
        forecaster.answer_each(
            &Vec::from_iter(nodes),
            |forecaster, node| {
                let node = [node];
                let request = Request::new(&node, drain);
                // To count made-up nodes would tell nothing.
                match basis {
                    Basis::Cluster => forecaster.forecast(&request),
                    Basis::Pods | Basis::Templates => forecaster.causes(&request),
                }
            },
            |forecasts| {
                for forecast in forecasts {
                    self.add(question, forecast, basis);
                }
            },
        );
    }

    fn add(&mut self, question: &Question, mut forecast: NodeForecast, basis: Basis) {
        for row in &mut forecast.pods {
            // Every Job starts over when it is evicted, and no change to it can help that.
            if row.job().is_some() && row.eviction != Eviction::Skipped {
                row.findings
                    .retain(|finding| finding.reason != Reason::WorkRestarts);
            }
            if question.covers(&row.namespace) && !row.has_finding(Reason::AlreadyFinished) {
                let workload = self.workloads.entry(row.workload()).or_default();
                workload.disposable = row.disposable;
                if self.basis == Basis::Pods && basis != Basis::Templates {
                    workload.needs_room |= unseen_room::needs_room(question.snapshot, row);
                    let doubt = unseen_room::doubt(question.snapshot, row);
                    workload.may_find_no_node |= doubt.is_some();
                    row.findings.extend(doubt);
                }
            }
            if basis == Basis::Templates {
                row.node.clear();
            }
        }
        let mut evidence = Evidence::default();
        evidence.add_rows(&forecast.pods);
        if basis == Basis::Cluster {
            forecast
                .findings
                .retain(|finding| finding.reason.effect().is_some());
            evidence.add_node(&forecast.node, &forecast.findings);
        }
        evidence.retain(|workload| question.covers(&workload.namespace));
        // The evidence that an operator's rule lacks may be that of another namespace's pod.
        let lacks_data = (forecast.pods.iter())
            .any(|row| question.covers(&row.namespace) && row.has_finding(Reason::DataMissing));
        (forecast.gaps).retain(|gap| lacks_data || gap.kind != "CustomResource");
        evidence.gaps.extend(
            forecast
                .gaps
                .into_iter()
                .filter_map(|gap| question.real_gap(gap, basis)),
        );
        self.evidence.append(evidence);
        self.drainers.extend(forecast.drainer);
    }

    fn describe_workloads(&mut self, question: &Question, at_rest: &AtRest) {
        let location = |kind: &str, key: &Key| question.manifests.location(kind, key).cloned();
        for harm in &self.evidence.harms {
            self.workloads
                .entry(harm.subject.workload.clone())
                .or_default();
        }
        for note in self.assessment.notes.iter().filter(|it| it.is_listed()) {
            self.workloads.entry(note.workload.clone()).or_default();
        }
        for declared in at_rest
            .declared
            .iter()
            .filter(|it| question.covers(&it.object.meta().namespace))
        {
            let (meta, template) = (declared.object.meta(), declared.template());
            let mut budgets = question.snapshot.all_in::<Budget>(&meta.namespace);
            let budget = budgets.find(|budget| budget.selects(&template.labels));
            let workload = self.workloads.entry(declared.name()).or_default();
            workload.replicas = declared.object.replicas().map(|_| declared.pods);
            workload.autoscaler = declared.autoscaler.cloned();
            workload.labels = meta.labels.or(&template.labels);
            workload.budget_location =
                budget.and_then(|it| location(Kind::PodDisruptionBudget.name(), &it.meta.key()));
        }
        for (name, workload) in &mut self.workloads {
            let key = Key {
                namespace: name.namespace.clone(),
                name: name.name.clone(),
            };
            workload.location = location(&name.kind, &key);
            let services = self.evidence.shared_services.get(name);
            workload.shared_services = services.cloned().unwrap_or_default();
            if name.kind == Kind::HorizontalPodAutoscaler.name()
                && let Some(own) = question
                    .snapshot
                    .get::<Autoscaler>(&key.namespace, &key.name)
            {
                workload.labels = own.meta.labels.clone();
            }
            if name.kind == Kind::PodDisruptionBudget.name()
                && let Some(budget) = question.snapshot.get::<Budget>(&key.namespace, &key.name)
            {
                let selected = budget
                    .spec
                    .selector
                    .as_ref()
                    .map(|it| it.match_labels.clone());
                workload.labels = budget.meta.labels.or(&selected.unwrap_or_default());
            }
        }
    }
}

impl<'a> Question<'a> {
    fn covers(&self, namespace: &str) -> bool {
        self.namespace.is_none_or(|own| own == namespace)
    }

    /// A made-up node has no labels to show its drainer, so the real ones speak for it.
    fn drain(&self, basis: Basis) -> Disruption<'a> {
        let shown = || {
            self.snapshot
                .all()
                .find_map(|node| self.rules.drainers.managing(node))
        };
        Disruption::Drain(match self.drainer {
            DrainerChoice::Auto if basis != Basis::Cluster => {
                shown().map_or(self.drainer, DrainerChoice::Named)
            }
            drainer => drainer,
        })
    }

    /// The gap as it bears on this question, unless it is only of a made-up cluster.
    fn real_gap(&self, mut gap: Gap, basis: Basis) -> Option<Gap> {
        let Some(&kind) = Kind::ALL.iter().find(|kind| kind.name() == gap.kind) else {
            return Some(gap);
        };
        let coverage = self.snapshot.coverage(kind);
        let is_made_up =
            basis == Basis::Templates || !self.sees_every_namespace && kind == Kind::Service;
        let is_optional = *coverage == Coverage::Unseen || kind.is_optional();
        if *coverage == Coverage::Complete || (is_optional && is_made_up) {
            return None;
        }
        // One namespace is judged by its own kinds.
        gap.affects_verdict &= self.namespace.is_none() || kind.is_of_teams();
        Some(gap)
    }
}

/// A drain also waits for a pod that has finished, if its deletion is held up.
fn meets_a_drain(pod: &Pod) -> bool {
    is_running(pod) || (!pod.node.is_empty() && pod.meta.is_deleting())
}

/// A manifest has no phase, even if it names its node.
fn is_running(pod: &Pod) -> bool {
    !pod.node.is_empty() && !pod.state.phase.is_empty() && !pod.is_finished()
}
