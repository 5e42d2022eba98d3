//! Chooses a problem's advice once the result is known. A rule gives only general advice. This
//! proposes edits, replays the drain with each, and recommends the first that clears the problem
//! and makes nothing worse.

mod budgets;
mod edit;
mod fix;
mod managers;
mod proposals;
mod rescue;
mod together;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use jiff::Timestamp;

use self::fix::Manifest;
use self::proposals::{Proposal, Proposer};
use super::{Assessment, Evidence, Policy, Problem};
use crate::api::{Effect, Reason, Topic, Verdict, Workload};
use crate::cluster::{Pod, Snapshot, Text};
use crate::forecast::{
    BudgetCache, Context, Disruption, Forecaster, NodeForecast, Request, Rules, ServerAnswers,
    SimulatedCluster, owners,
};

pub(crate) use self::fix::{Change, Fix};
pub(crate) use self::together::{Together, WithFixes};

/// One answer replays at most about this many evictions. The rest keep their general advice.
const MOST_EVICTIONS: usize = 20_000;
/// The same for the operator, which answers again at every change.
const MOST_EVICTIONS_LIVE: usize = 2_000;
/// What a replay costs before its first eviction, in evictions.
const REPLAY_COST: usize = 100;

pub(crate) struct Remedies<'a> {
    proposer: Proposer<'a>,
    disruption: Disruption<'a>,
    /// Those that send a command to the same cluster. `None` where there is no cluster.
    kubectl_flags: Option<&'a [String]>,
    /// Made for the first replay, and put back as it was after each.
    cluster: Option<SimulatedCluster<'a>>,
    /// What each drain does with no edit, by its nodes.
    unedited: BTreeMap<Vec<Text>, Assessment>,
    /// For each namespace that has been looked into, its active pods that have a node.
    pods_by_workload: HashMap<Text, HashMap<Workload, Vec<&'a Pod>>>,
    evictions_left: usize,
    server: Option<&'a ServerAnswers>,
}

#[derive(Default)]
struct Remedy {
    advice: String,
    commands: Vec<String>,
    fix: Fix,
}

impl<'a> Remedies<'a> {
    pub(crate) fn new(
        (snapshot, rules, now): (&'a Snapshot, &'a Rules, Timestamp),
        disruption: Disruption<'a>,
        kubectl_flags: Option<&'a [String]>,
    ) -> Self {
        Self {
            proposer: Proposer {
                context: Context::new(snapshot, rules, now.into()),
                budgets: BudgetCache::default(),
                forecaster: Forecaster::new(snapshot, rules, now).into(),
                is_made_up: false,
            },
            disruption,
            kubectl_flags,
            cluster: None,
            unedited: BTreeMap::new(),
            pods_by_workload: HashMap::default(),
            evictions_left: MOST_EVICTIONS,
            server: None,
        }
    }

    /// Has each replay take the API server's word on the replacements.
    pub(crate) fn consulting(mut self, server: Option<&'a ServerAnswers>) -> Self {
        self.server = server;
        self
    }

    /// For pods and nodes that were made up from templates, where only a template can be edited.
    pub(crate) fn of_templates(mut self) -> Self {
        self.proposer.is_made_up = true;
        self
    }

    /// Gives the rows of the operator's reports their advice. The nodes are drained together.
    pub(crate) fn advise_reports(
        facts: (&'a Snapshot, &'a Rules, Timestamp),
        disruption: Disruption<'a>,
        forecasts: &mut [NodeForecast],
    ) {
        let mut assessment = Evidence::of_forecasts(&*forecasts).judge(Policy::NOTHING_ACCEPTED);
        if assessment.problems.is_empty() {
            return;
        }
        let mut remedies = Self {
            evictions_left: MOST_EVICTIONS_LIVE,
            ..Self::new(facts, disruption, Some(&[]))
        };
        let nodes = Vec::from_iter(forecasts.iter().map(|forecast| Text::from(&forecast.node)));
        remedies.advise(&mut assessment, Some(&nodes));
        assessment.advise_rows(forecasts.iter_mut().flat_map(|forecast| &mut forecast.pods));
    }

    /// Advises on the problems that a gate counts, worst first, and then on the others. Each is
    /// replayed on the nodes that are drained `together`, or else on one node that has it.
    pub(crate) fn advise(&mut self, assessment: &mut Assessment, together: Option<&[Text]>) {
        let mut problems = Vec::from_iter(&mut assessment.problems);
        problems.sort_by_key(|problem| !problem.counts_at_gate());
        for problem in problems {
            if let Some(pod) = self.pod_behind(problem) {
                self.advise_on(problem, pod, together);
            }
        }
    }

    /// The drained pod that has the problem's finding. In a roll that may be a replacement, which
    /// does not exist yet, and then another pod of its workload stands in.
    fn pod_behind(&mut self, problem: &Problem) -> Option<&'a Pod> {
        let (snapshot, origin) = (self.proposer.context.snapshot, problem.origin.as_ref()?);
        let own = snapshot.get::<Pod>(&origin.namespace, &origin.name);
        own.filter(|pod| snapshot.node_id(&pod.node).is_some())
            .or_else(|| self.placed_pods(&problem.workload).first().copied())
    }

    /// In order of name.
    fn placed_pods(&mut self, workload: &Workload) -> &[&'a Pod] {
        let snapshot = self.proposer.context.snapshot;
        let by_workload = self
            .pods_by_workload
            .entry(workload.namespace.as_str().into());
        let by_workload = by_workload.or_insert_with_key(|namespace| {
            let mut by_workload: HashMap<_, Vec<_>> = HashMap::default();
            for pod in snapshot.all_in::<Pod>(namespace) {
                if pod.is_active() && snapshot.node_id(&pod.node).is_some() {
                    let workload = owners::workload_of(snapshot, pod);
                    by_workload.entry(workload).or_default().push(pod);
                }
            }
            by_workload
        });
        by_workload.get(workload).map_or(&[], Vec::as_slice)
    }

    fn nodes_with(&mut self, workload: &Workload) -> Vec<Text> {
        let nodes = self
            .placed_pods(workload)
            .iter()
            .map(|pod| pod.node.clone());
        BTreeSet::from_iter(nodes).into_iter().collect()
    }

    /// `pod` is the one to evict in the replay.
    pub(crate) fn advise_on(
        &mut self,
        problem: &mut Problem,
        pod: &'a Pod,
        together: Option<&[Text]>,
    ) {
        if matches!(self.disruption, Disruption::Failure) {
            return;
        }
        let alone = [pod.node.clone()];
        let nodes = together.unwrap_or(&alone);
        let cause = cause_of(problem);
        let replayed = self.find(problem, cause, pod, nodes).or_else(|| {
            // In a roll, replicas may first pile up on one node. Draining the nodes that they are on
            // now, together, takes them all in the same way.
            let may_pile_up = cause == Reason::NoReadyReplica && together.is_none();
            let hosts = may_pile_up.then(|| self.nodes_with(&problem.workload));
            self.find(problem, cause, pod, &hosts.filter(|it| it.len() > 1)?)
        });
        if let Some(remedy) = replayed {
            (problem.finding.remedy, problem.finding.commands) = (remedy.advice, remedy.commands);
            problem.fix = Some(remedy.fix);
        } else if let Some(advice) = self.proposer.without_edit(pod, cause, problem, nodes) {
            (problem.finding.remedy, problem.finding.commands) = (advice, Vec::new());
        }
        if let Some(flags) = self.kubectl_flags.filter(|_| !self.proposer.is_made_up) {
            rescue::advise(self.proposer.context.snapshot, problem, nodes, flags);
        }
    }

    fn find(
        &mut self,
        problem: &Problem,
        cause: Reason,
        pod: &'a Pod,
        nodes: &[Text],
    ) -> Option<Remedy> {
        if self.evictions_left < REPLAY_COST {
            return None;
        }
        let (mut remedy, mut first_outcome) = (Remedy::default(), None);
        for proposal in self.proposer.for_cause(pod, cause, nodes) {
            if first_outcome.is_some() && !proposal.is_additional {
                continue;
            }
            if let Some(outcome) = self.replay(problem, &proposal, nodes) {
                first_outcome.get_or_insert(outcome);
                self.add(proposal, pod, &mut remedy);
            }
        }
        let replayed = format!("Replayed: {}.", first_outcome?);
        remedy.advice += &replayed;
        remedy.fix.advice += &replayed;
        if cause == Reason::NoReadyReplica && self.kubectl_flags.is_some() {
            remedy.advice.extend(self.proposer.restart_instead(pod));
        }
        Some(remedy)
    }

    /// Each sentence that it adds ends in a space.
    fn add(&self, proposal: Proposal, pod: &'a Pod, remedy: &mut Remedy) {
        let (snapshot, workload) = (
            self.proposer.context.snapshot,
            self.proposer.workload_of(pod),
        );
        let manager_of = |edit: &edit::Edit| edit.manager(snapshot, workload);
        let advice = format!("{} ", proposal.advice);
        remedy.advice += &advice;
        remedy.fix.advice += &advice;
        if let Some(flags) = self.kubectl_flags {
            // A command on an object that another tool manages would be undone, or would break that tool.
            match proposal.edits.iter().find_map(manager_of) {
                Some(place) => remedy.advice += &format!("{place} "),
                None => {
                    let commands = proposal.edits.iter().filter_map(|edit| edit.command(flags));
                    remedy.commands.extend(commands);
                }
            }
        }
        for edit in proposal.edits {
            let manager = manager_of(&edit);
            match edit.manifest(snapshot) {
                Some(manifest) => remedy.fix.manifests.push(Manifest {
                    manager,
                    ..manifest
                }),
                None => remedy.fix.by_hand.push((edit, manager)),
            }
        }
    }

    /// The drain with these edits, or `None` if they cannot be made or afforded.
    fn play(&mut self, edits: &[edit::Edit], nodes: &[Text]) -> Option<Assessment> {
        let context = &self.proposer.context;
        let ids = nodes
            .iter()
            .filter_map(|node| context.snapshot.node_id(node));
        let evictions: usize = ids.map(|id| context.snapshot.pods_on(id).len()).sum();
        self.evictions_left = self.evictions_left.checked_sub(REPLAY_COST + evictions)?;
        let cluster = self.cluster.get_or_insert_with(|| {
            SimulatedCluster::new(context.snapshot.clone(), context.rules, context.now.into())
        });
        cluster.server = self.server;
        let request = Request::new(nodes, self.disruption);
        let forecasts = cluster.try_out(|cluster| {
            let are_made = edits.iter().all(|edit| edit.make(cluster));
            are_made.then(|| cluster.causes(&request))
        })?;
        Some(Evidence::of_forecasts(&forecasts).judge(Policy::NOTHING_ACCEPTED))
    }

    /// What then becomes of the workload, if the proposal works.
    fn replay(&mut self, problem: &Problem, proposal: &Proposal, nodes: &[Text]) -> Option<String> {
        if !self.unedited.contains_key(nodes) {
            let unedited = self.play(&[], nodes)?;
            self.unedited.insert(nodes.to_vec(), unedited);
        }
        let is_same = |other: &Problem| {
            (&other.workload, other.effect) == (&problem.workload, problem.effect)
                && (problem.possible || !other.possible)
        };
        // Only `check` finds that a budget is missing. Any other problem must show in this drain.
        let is_shown = self.unedited[nodes].problems.iter().any(is_same);
        if !is_shown && problem.finding.reason != Reason::NoBudget {
            return None;
        }
        let after = self.play(&proposal.edits, nodes)?;
        let before = &self.unedited[nodes];
        let own = Vec::from_iter(
            after
                .problems
                .iter()
                .filter(|it| it.workload == problem.workload),
        );
        let is_cleared = !own
            .iter()
            .any(|other| is_same(other) || other.stops_drain());
        if !is_cleared || after.problems.iter().any(|other| is_worse(other, before)) {
            return None;
        }
        Some(match own.first() {
            None => "it is then Safe".to_owned(),
            Some(left) if left.finding.reason == Reason::WorkRestarts => {
                "its work then only starts over".to_owned()
            }
            Some(left) => format!("it is then {} ({})", left.verdict(), left.finding.reason),
        })
    }
}

/// Whether an edit has made this problem, and it is graver than its workload's were.
fn is_worse(problem: &Problem, before: &Assessment) -> bool {
    let mut earlier = before
        .problems
        .iter()
        .filter(|it| it.workload == problem.workload);
    let gives_up_majority = |it: &Problem| {
        it.has_finding(Reason::MajorityLost) || it.finding.reason.topic() == Topic::Dependent
    };
    if gives_up_majority(problem) {
        return !earlier.any(gives_up_majority);
    }
    problem.verdict()
        > earlier
            .map(Problem::verdict)
            .fold(Verdict::Unknown, Verdict::max)
}

/// The finding to clear, under one name for an outage and one for want of a node.
fn cause_of(problem: &Problem) -> Reason {
    let mut reasons = problem.findings().map(|finding| finding.reason);
    let budget = reasons.find(|it| it.topic() == Topic::Budget && *it != Reason::BudgetDeadlock);
    let lead = problem.finding.harm();
    if let Some(budget) = budget {
        budget
    } else if problem
        .findings()
        .any(|it| it.harm() == Reason::PreemptsPods)
    {
        Reason::Unschedulable
    } else if lead.is_outage() {
        Reason::NoReadyReplica
    } else if problem.effect <= Effect::Stranded && problem.has_finding(Reason::Unschedulable) {
        if problem.has_finding(Reason::TopologySpread) {
            Reason::TopologySpread
        } else {
            Reason::Unschedulable
        }
    } else {
        lead
    }
}

#[cfg(test)]
mod tests;
