//! The one way to a status, for a record and for a preview alike.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::conditions::{self, Context};
use super::power_off::BeyondRows;
use super::size;
use crate::api::{
    Drain, DrainReportStatus, Finding, Gap, LeaseReference, Outcome, Phase, PodReport, Summary,
    Verdict,
};
use crate::assess::{self, Accepted, Evidence, Policy};
use crate::cluster::Cluster;
use crate::controller::cache::Staleness;
use crate::controller::drain::{Holdup, Record};
use crate::forecast::{KUBECTL, NodeForecast};
use crate::wording::some_of;

/// Keeps a preview of a large pool small enough to store.
const MAX_NODE_FINDINGS: usize = 20;

/// What the operator's flags put into every status.
#[derive(Clone)]
pub(crate) struct StatusSettings {
    pub(crate) lease: LeaseReference,
    /// A report keeps the plain facts. Only its power-off gates leave these risks out.
    pub(crate) accepted: Arc<Accepted>,
}

#[derive(Default)]
pub(super) struct StatusBuilder {
    pub(super) nodes: Vec<String>,
    pub(super) phase: Phase,
    pub(super) message: String,
    pub(super) drain: Option<Drain>,
    pub(super) gaps: BTreeSet<Gap>,
    /// For a preview that has the name of a node that it does not select: that name.
    pub(super) misleading_name: Option<String>,
    /// By node.
    drainers: BTreeMap<String, String>,
    /// Each with the nodes that it is about.
    findings: BTreeMap<Finding, BTreeSet<String>>,
    /// By UID.
    pods: BTreeMap<String, PodReport>,
    dropped_pods: Summary,
    flags: BTreeSet<String>,
    holdups: Vec<Holdup>,
    beyond_rows: BeyondRows,
}

impl StatusBuilder {
    pub(super) fn new(nodes: Vec<String>, phase: Phase, message: String) -> Self {
        Self {
            nodes,
            phase,
            message,
            ..Self::default()
        }
    }

    pub(super) fn add_record(&mut self, record: &Record) {
        (self.pods).extend(record.pods().map(|pod| (pod.uid.clone(), pod.clone())));
        self.dropped_pods = self.dropped_pods.plus(record.dropped);
        self.flags.extend(record.flags.iter().cloned());
        self.gaps.extend(record.gaps().cloned());
        self.holdups.extend(record.holdup.clone());
        let beyond_rows = &mut self.beyond_rows;
        beyond_rows
            .earlier_pods
            .extend_from_slice(&record.awaited_from_earlier);
        beyond_rows
            .short_workloads
            .extend(record.short_workloads().cloned());
        beyond_rows.has_unseen_evictions |= record.may_have_unseen_evictions();
        if let Some(gap) = record.gap_in_forecast().filter(|_| record.is_open()) {
            beyond_rows.unread = Some(gap.message.clone());
        }
        let (node, drainer) = (&record.drain.node, record.drainer());
        self.drainers.insert(node.clone(), drainer.to_owned());
        self.add_findings(node, &record.findings);
    }

    fn add_findings(&mut self, node: &str, findings: &[Finding]) {
        for finding in findings {
            let nodes = self.findings.entry(finding.clone()).or_default();
            nodes.insert(node.to_owned());
        }
    }

    /// Add records first. A record's row stands, unless its pod is yet to leave and either fares
    /// worse here or is forecast for another drainer.
    pub(super) fn add_forecast(&mut self, forecast: NodeForecast) {
        let node = &forecast.node;
        let is_other_drainer = forecast.drainer.is_some_and(|drainer| {
            let recorded = self.drainers.insert(node.clone(), drainer.clone());
            recorded.is_some_and(|recorded| recorded != drainer)
        });
        if is_other_drainer {
            self.findings.retain(|_, nodes| {
                nodes.remove(node);
                !nodes.is_empty()
            });
        }
        for pod in forecast.pods {
            let gives_way = |row: &PodReport| {
                row.outcome == Outcome::Present
                    && (is_other_drainer || assess::row::verdict(&pod) > assess::row::verdict(row))
            };
            if self.pods.get(&pod.uid).is_none_or(gives_way) {
                self.pods.insert(pod.uid.clone(), pod);
            }
        }
        self.flags.extend(forecast.required_flags);
        self.gaps.extend(forecast.gaps);
        self.add_findings(&forecast.node, &forecast.findings);
    }

    pub(super) fn build(
        mut self,
        cluster: &Cluster,
        staleness: &Staleness,
        settings: &StatusSettings,
        now: Timestamp,
    ) -> DrainReportStatus {
        // A forecast's gap for a kind whose watch is broken says the same, less firmly.
        let outages = &staleness.outages;
        (self.gaps).retain(|gap| outages.iter().all(|outage| outage.kind != gap.kind));
        self.gaps.extend(outages.iter().cloned());
        let gaps = Vec::from_iter(self.gaps);
        let mut pods = Vec::from_iter(self.pods.into_values());
        assess::row::sort(&mut pods);

        let named = |(mut finding, nodes): (Finding, _)| {
            if self.nodes.len() > 1 {
                finding.message = format!("{}: {}", some_of(nodes), finding.message);
            }
            finding
        };
        let findings = Vec::from_iter(self.findings.into_iter().take(MAX_NODE_FINDINGS).map(named));
        let drainers = BTreeSet::from_iter(self.drainers.into_values());
        if !drainers.contains(KUBECTL) {
            self.flags.clear();
        }
        let drainers = Vec::from_iter(drainers).join(",");

        let holdup = self.holdups.iter().max_by_key(|holdup| holdup.verdict);
        let stuck = self.holdups.iter().filter_map(Holdup::stuck);
        let mut status = DrainReportStatus {
            lease: (self.phase != Phase::Ended).then(|| settings.lease.clone()),
            phase: self.phase,
            message: self.message,
            drainer: (!drainers.is_empty()).then_some(drainers),
            findings,
            drain: self.drain,
            stuck: stuck.min_by_key(|stuck| stuck.since.0),
            summary: Summary::of(&pods).plus(self.dropped_pods),
            required_flags: Vec::from_iter(self.flags),
            gaps,
            pods,
            ..DrainReportStatus::default()
        };
        let evidence = Evidence::of_status(&some_of(&self.nodes), &status);
        let assessment = evidence.judge(Policy::NOTHING_ACCEPTED);
        let held_up = holdup.map_or(Verdict::Safe, |it| it.verdict);
        status.verdict = assessment.verdict().max(held_up);
        let context = Context {
            assessment: &assessment,
            cluster,
            staleness,
            nodes: &self.nodes,
            holdup,
            beyond_rows: &self.beyond_rows,
            policy: settings.accepted.in_cluster(cluster, now),
            misleading_name: self.misleading_name.as_deref(),
        };
        status.conditions = conditions::all(&status, &context, now);
        assess::retrospect::withdraw_advice(&mut status);
        size::fit(&mut status);
        status
    }
}
