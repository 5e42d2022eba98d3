//! Exact remedies. A rule gives general advice; this proposes edits, replays the drain with each,
//! and recommends the first that clears the cause and makes nothing worse.

mod budgets;
mod edit;
mod proposals;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;

use self::proposals::{Proposal, Proposer};
use super::{
    Disruption, NodeForecast, Request, Rules, SimulatedCluster, context::Context,
    eviction::BudgetCache, owners,
};
use crate::api::{Eviction, Finding, PodReport, Reason, Verdict};
use crate::cluster::{Pod, Snapshot, Text};
use crate::wording::{node_word, shell_word};

/// One answer replays at most about this many evictions. The rest keep their general advice.
const MOST_EVICTIONS: usize = 20_000;
/// The same for the operator, which answers again at every change.
const MOST_EVICTIONS_LIVE: usize = 2_000;
/// What a replay costs before its first eviction, in evictions.
const REPLAY_COST: usize = 100;

pub(crate) struct Remedies<'a> {
    proposer: Proposer<'a>,
    /// Those that send a command to the same cluster.
    kubectl_flags: &'a [String],
    /// Made for the first replay, and put back as it was after each.
    cluster: Option<SimulatedCluster<'a>>,
    tried: BTreeMap<(WorkloadKey, Reason, String), Option<Remedy>>,
    evictions_left: usize,
}

/// A namespace, and `Kind/name`.
type WorkloadKey = (String, String);

#[derive(Clone)]
struct Remedy {
    advice: String,
    commands: Vec<String>,
}

impl<'a> Remedies<'a> {
    pub(crate) fn new(
        (snapshot, rules, now): (&'a Snapshot, &'a Rules, Timestamp),
        kubectl_flags: &'a [String],
    ) -> Self {
        Self {
            proposer: Proposer {
                context: Context::new(snapshot, rules, now.into()),
                budgets: BudgetCache::default(),
                is_made_up: false,
            },
            kubectl_flags,
            cluster: None,
            tried: BTreeMap::new(),
            evictions_left: MOST_EVICTIONS,
        }
    }

    /// For the operator's reports.
    pub(crate) fn live(facts: (&'a Snapshot, &'a Rules, Timestamp)) -> Self {
        Self {
            evictions_left: MOST_EVICTIONS_LIVE,
            ..Self::new(facts, &[])
        }
    }

    /// For pods and nodes that were made up from templates, where only a template can be edited.
    pub(crate) fn of_templates(mut self) -> Self {
        self.proposer.is_made_up = true;
        self
    }

    /// Makes exact the remedy for the main finding of each wanted row that a gate counts, the
    /// worst first. `forecasts` answer `request`.
    pub(crate) fn refine(
        &mut self,
        request: &Request<'_, 'a, impl AsRef<str>>,
        forecasts: &mut [NodeForecast],
        is_wanted: impl Fn(&PodReport) -> bool,
    ) {
        let counts = |row: &PodReport| row.gate_verdict() > Verdict::Safe && is_wanted(row);
        let all = || forecasts.iter().flat_map(|node| &node.pods);
        if matches!(request.disruption, Disruption::Failure) || !all().any(counts) {
            return;
        }
        let (before, cost) = (harms(all()), REPLAY_COST + all().count());
        let rows = forecasts.iter_mut().flat_map(|node| &mut node.pods);
        let mut rows = Vec::from_iter(rows.filter(|row| counts(row)));
        rows.sort_by_key(|row| Reverse((row.gate_verdict(), row.dependent())));
        for row in rows {
            let Some(cause) = cause_of(row) else {
                continue;
            };
            // These remedies name the node.
            let place = if matches!(cause, Reason::Unschedulable | Reason::BarePod) {
                &*row.node
            } else {
                ""
            };
            let key = (workload_key(row), cause, place.to_owned());
            if !self.tried.contains_key(&key) {
                let remedy = self.find(request, row, cause, &before, cost);
                self.tried.insert(key.clone(), remedy);
            }
            let main = row.unaccepted().main_finding().map(|it| it.reason);
            let is_told = |reason| Some(reason) == main || (is_outage(cause) && is_outage(reason));
            if let Some(remedy) = &self.tried[&key] {
                for finding in row.findings.iter_mut().filter(|it| is_told(it.reason)) {
                    finding.remedy.clone_from(&remedy.advice);
                    finding.commands.clone_from(&remedy.commands);
                }
            }
        }
    }

    /// The same, for findings that were gathered on a workload over several drains. The replay is
    /// of one node that has a pod of it now, and one of `nodes` if it can be.
    pub(crate) fn refine_workload(
        &mut self,
        (namespace, kind, name): (&str, &str, &str),
        nodes: &[Text],
        disruption: Disruption<'a>,
        findings: &mut [Finding],
    ) -> Option<()> {
        let snapshot = self.proposer.context.snapshot;
        let own = snapshot.all_in::<Pod>(namespace).filter(|pod| {
            let top = owners::chain(snapshot, &pod.meta).pop();
            top.is_some_and(|it| it.reference.kind == kind && it.reference.name == name)
        });
        let pod = own.max_by_key(|pod| (nodes.contains(&pod.node), !pod.node.is_empty()))?;
        self.evictions_left = self.evictions_left.checked_sub(REPLAY_COST)?;
        let request = Request::new(std::slice::from_ref(&pod.node), disruption);
        let mut forecasts = self.cluster().causes(&request);
        let is_own = |row: &PodReport| row.namespace == namespace && row.workload() == (kind, name);
        self.refine(&request, &mut forecasts, is_own);
        let rows = (forecasts.iter().flat_map(|node| &node.pods)).filter(|row| is_own(row));
        for exact in (rows.flat_map(|row| &row.findings)).filter(|it| !it.commands.is_empty()) {
            for finding in findings.iter_mut().filter(|it| it.reason == exact.reason) {
                (finding.remedy, finding.commands) = (exact.remedy.clone(), exact.commands.clone());
            }
        }
        Some(())
    }

    fn cluster(&mut self) -> &mut SimulatedCluster<'a> {
        let context = &self.proposer.context;
        self.cluster.get_or_insert_with(|| {
            SimulatedCluster::new(context.snapshot.clone(), context.rules, context.now.into())
        })
    }

    fn find(
        &mut self,
        request: &Request<'_, 'a, impl AsRef<str>>,
        row: &PodReport,
        cause: Reason,
        before: &BTreeMap<WorkloadKey, Harm>,
        cost: usize,
    ) -> Option<Remedy> {
        if cause == Reason::BarePod && !self.proposer.is_made_up {
            return Some(self.backup(&row.node));
        }
        let context = &self.proposer.context;
        let pod = context.snapshot.get::<Pod>(&row.namespace, &row.name)?;
        let mut found: Option<(Remedy, String)> = None;
        for proposal in self.proposer.for_cause(pod, cause) {
            if found.is_some() && !proposal.is_additional {
                continue;
            }
            self.evictions_left = self.evictions_left.checked_sub(cost)?;
            let Some(outcome) = self.replay(request, &proposal, row, cause, before) else {
                continue;
            };
            let commands = proposal.edits.iter();
            let commands = commands.filter_map(|edit| edit.command(self.kubectl_flags));
            match &mut found {
                Some((remedy, _)) => {
                    remedy.advice += &format!(" {}", proposal.advice);
                    remedy.commands.extend(commands);
                }
                None => {
                    let (advice, commands) = (proposal.advice.clone(), commands.collect());
                    found = Some((Remedy { advice, commands }, outcome));
                }
            }
        }
        let (mut remedy, outcome) = found?;
        remedy.advice += &format!(" Replayed: {outcome}.");
        Some(remedy)
    }

    /// It changes nothing, so there is nothing to replay.
    fn backup(&self, node: &str) -> Remedy {
        let file = shell_word(&format!("--output-file=lost-{node}.yaml"));
        let mut command = format!("kubectl drainsight backup {} {file}", node_word(node));
        (self.kubectl_flags.iter()).for_each(|flag| command += &format!(" {}", shell_word(flag)));
        Remedy {
            advice: "If it matters, save it first, or run it under a Deployment.".to_owned(),
            commands: vec![command],
        }
    }

    /// What then becomes of the workload, if the proposal works.
    fn replay(
        &mut self,
        request: &Request<'_, 'a, impl AsRef<str>>,
        proposal: &Proposal,
        row: &PodReport,
        cause: Reason,
        before: &BTreeMap<WorkloadKey, Harm>,
    ) -> Option<String> {
        let forecasts = self.cluster().try_out(|cluster| {
            let mut edits = proposal.edits.iter();
            (edits.all(|edit| edit.make(cluster))).then(|| cluster.causes(request))
        })?;
        let rows = || forecasts.iter().flat_map(|node| &node.pods);
        let is_no_worse = |(workload, after): (WorkloadKey, Harm)| {
            let before = before.get(&workload).copied().unwrap_or(Harm::NONE);
            after.verdict <= before.verdict.max(Verdict::Unknown)
                && (before.loses_quorum || !after.loses_quorum)
        };
        let own = Vec::from_iter(rows().filter(|other| workload_key(other) == workload_key(row)));
        let remains = |other: &&PodReport| {
            let is_held = other.eviction.stops_drain() || other.eviction == Eviction::Forced;
            let mut reasons = other.findings.iter().map(|finding| finding.reason);
            (cause.blocks() && is_held)
                || (cause == Reason::Unschedulable && other.has_finding(Reason::PreemptsPods))
                || reasons.any(|it| it == cause || (is_outage(cause) && is_outage(it)))
        };
        if own.iter().any(remains) || !harms(rows()).into_iter().all(is_no_worse) {
            return None;
        }
        let rest = own.iter().map(|other| other.unaccepted());
        let worst = rest.max_by_key(|other| other.verdict());
        let worst = worst.filter(|worst| worst.verdict() > Verdict::Safe);
        let left = worst.and_then(|it| Some((it.verdict(), it.main_finding()?.reason)));
        Some(match left {
            Some((_, Reason::WorkRestarts)) => "its work then only starts over".to_owned(),
            Some((verdict, reason)) => format!("it is then {verdict} ({reason})"),
            None if own.iter().all(|it| it.verdict() == Verdict::Safe) => "it is then Safe".into(),
            None => "only accepted risks are then left".to_owned(),
        })
    }
}

/// The finding to clear, under one name for an outage and one for want of a node.
fn cause_of(row: &PodReport) -> Option<Reason> {
    let rest = row.unaccepted();
    let blocker = rest.findings.iter().find(|it| it.reason.blocks());
    Some(match rest.main_finding()?.reason {
        Reason::DrainerForces => blocker?.reason,
        reason if is_outage(reason) => Reason::NoReadyReplica,
        Reason::PreemptsPods => Reason::Unschedulable,
        reason if reason.strands() && rest.has_finding(Reason::Unschedulable) => match reason {
            Reason::TopologySpread => reason,
            _ => Reason::Unschedulable,
        },
        reason => reason,
    })
}

fn is_outage(reason: Reason) -> bool {
    reason == Reason::NoReadyReplica || reason.is_endpoint_loss()
}

fn workload_key(row: &PodReport) -> WorkloadKey {
    (row.namespace.clone(), row.workload_name())
}

#[derive(Clone, Copy)]
struct Harm {
    verdict: Verdict,
    loses_quorum: bool,
}

impl Harm {
    const NONE: Self = Self {
        verdict: Verdict::Safe,
        loses_quorum: false,
    };
}

fn harms<'r>(rows: impl Iterator<Item = &'r PodReport>) -> BTreeMap<WorkloadKey, Harm> {
    let mut harms = BTreeMap::new();
    for row in rows {
        let harm = harms.entry(workload_key(row)).or_insert(Harm::NONE);
        harm.verdict = harm.verdict.max(row.verdict());
        harm.loses_quorum |= row.eviction != Eviction::Blocked
            && (row.has_finding(Reason::MajorityLost) || row.has_finding(Reason::QuorumLost));
    }
    harms
}
