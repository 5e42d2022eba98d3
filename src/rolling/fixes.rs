//! The causes that would stop a roll, each once, however many nodes it would stop at.

use super::Workload;
use super::report::Fix;
use super::tracker::WorkloadTracker;
use crate::api::{Confidence, Eviction, Finding, PodReport, Reason};
use crate::cluster::{Budget, Pod, Snapshot, Text};
use crate::forecast::NodeForecast;

/// In the order in which the roll meets them.
#[derive(Clone, Default)]
pub(super) struct Fixes(pub(super) Vec<Fix>);

impl Fixes {
    /// Says whether anything keeps the node from being drained.
    pub(super) fn note_node(
        &mut self,
        forecast: &NodeForecast,
        snapshot: &Snapshot,
        tracker: &WorkloadTracker,
    ) -> bool {
        let node = Text::from(&forecast.node);
        let opted_out = |finding: &&Finding| finding.reason == Reason::NodeOptedOut;
        let opt_out = forecast.findings.iter().find(opted_out);
        if let Some(finding) = opt_out {
            self.note(&node, None, finding.clone(), false);
        }
        let stuck = || {
            forecast
                .pods
                .iter()
                .filter(|row| row.eviction.stops_drain())
        };
        for row in stuck() {
            let own = row
                .findings
                .iter()
                .filter(|each| each.reason.is_about_eviction());
            let mut findings = Vec::from_iter(own.filter(|each| !opted_out(each)).cloned());
            if findings.is_empty() && opt_out.is_some() {
                continue;
            }
            findings.extend(root_causes(row, snapshot, tracker));
            if findings.is_empty() {
                findings.extend(row.main_finding().cloned());
            }
            // A pod that was forced out would not have been here.
            let is_news = tracker.ran_there_before(row) || !self.covers(row);
            self.add(Fix {
                nodes: Vec::from_iter(is_news.then(|| node.clone())),
                workload: Some(Workload::of_row(row)),
                confidence: row.confidence,
                findings,
                is_accepted: !row.unaccepted().eviction.stops_drain(),
                stake: Some(row.stake()),
            });
        }
        opt_out.is_some() || stuck().next().is_some()
    }

    /// Whether all that blocks the pod is listed already.
    pub(super) fn covers(&self, row: &PodReport) -> bool {
        let workload = Some(Workload::of_row(row));
        let mut causes = row.findings.iter().filter(|each| each.reason.blocks());
        let known = self.0.iter().find(|fix| fix.workload == workload);
        row.eviction == Eviction::Blocked
            && known.is_some_and(|fix| causes.all(|cause| fix.has(cause.reason)))
    }

    pub(super) fn note(
        &mut self,
        node: &Text,
        workload: Option<Workload>,
        finding: Finding,
        is_accepted: bool,
    ) {
        self.add(Fix {
            nodes: vec![node.clone()],
            workload,
            confidence: Confidence::Certain,
            findings: vec![finding],
            is_accepted,
            stake: None,
        });
    }

    fn add(&mut self, fix: Fix) {
        let Some(known) = self
            .0
            .iter_mut()
            .find(|known| known.workload == fix.workload)
        else {
            return self.0.push(fix);
        };
        known.confidence = known.confidence.min(fix.confidence);
        known.is_accepted &= fix.is_accepted;
        known.stake = known.stake.max(fix.stake);
        for node in fix.nodes {
            if !known.nodes.contains(&node) {
                known.nodes.push(node);
            }
        }
        for finding in fix.findings {
            if !known.has(finding.reason) {
                known.findings.push(finding);
            }
        }
    }
}

impl Fix {
    pub(super) fn has(&self, reason: Reason) -> bool {
        self.findings.iter().any(|finding| finding.reason == reason)
    }
}

/// Why the replacements that the pod waits for do not run: those under its budget, or its own.
fn root_causes(row: &PodReport, snapshot: &Snapshot, tracker: &WorkloadTracker) -> Vec<Finding> {
    let strands = |finding: &&Finding| finding.reason.strands();
    if row.has_finding(Reason::NoRoom) {
        return row.findings.iter().filter(strands).cloned().collect();
    }
    let Some(pod) = snapshot.get::<Pod>(&row.namespace, &row.name) else {
        return Vec::new();
    };
    let selects = |budget: &Budget| budget.selects(&pod.meta.labels);
    let short = tracker.states().filter(|(workload, state)| {
        let budget = state
            .budget
            .as_ref()
            .filter(|_| state.is_short() && workload.namespace == row.namespace);
        budget.is_some_and(|key| snapshot.get(&key.namespace, &key.name).is_some_and(selects))
    });
    let first = short.filter_map(|(workload, state)| Some((workload, state.stranded_by.as_ref()?)));
    let Some((workload, (findings, node))) = first.min_by_key(|(workload, _)| *workload) else {
        return Vec::new();
    };
    let told = |finding: &Finding| Finding {
        message: format!(
            "{} {} is short of a pod from {node}. {}",
            workload.kind, workload.name, finding.message
        ),
        ..finding.clone()
    };
    let causes = findings
        .iter()
        .filter(|each| findings.len() == 1 || each.reason != Reason::Unschedulable);
    causes.map(told).collect()
}
