//! Whether some nodes do as well together as each does alone, and if not, why.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::api::{Finding, PodReport, Reason, Verdict};
use crate::cluster::Snapshot;
use crate::forecast::{
    Disruption, DrainerChoice, Forecaster, NodeForecast, NodeOutline, Request, etcd_quorum_loss,
};

/// Why a batch takes no further node.
#[derive(Serialize)]
pub(crate) struct Limit<'a> {
    /// One that was tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) node: Option<&'a str>,
    /// What would do worse with it, as `namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<Reason>,
    pub(crate) message: String,
}

impl Limit<'_> {
    pub(super) fn control_plane() -> Self {
        Self {
            node: None,
            pod: None,
            reason: None,
            message: "A control-plane node goes alone.".to_owned(),
        }
    }
}

pub(super) struct Trials<'t, 'a> {
    forecaster: &'t mut Forecaster<'a>,
    snapshot: &'a Snapshot,
    drain: Disruption<'a>,
    /// The `disruptions` of the nodes that are disruptive alone.
    alone: BTreeMap<String, usize>,
}

impl<'t, 'a> Trials<'t, 'a> {
    pub(super) fn new(
        forecaster: &'t mut Forecaster<'a>,
        snapshot: &'a Snapshot,
        drainer: DrainerChoice<'a>,
    ) -> Self {
        Self {
            forecaster,
            snapshot,
            drain: Disruption::Drain(drainer),
            alone: BTreeMap::new(),
        }
    }

    /// In name order.
    pub(super) fn forecast(&mut self, nodes: &[&str]) -> Vec<NodeForecast> {
        self.forecaster.forecast(&Request::new(nodes, self.drain))
    }

    /// For each node, whether it does no worse in the batch than alone.
    pub(super) fn fares_as_alone(&mut self, batch: &[&NodeOutline]) -> Vec<bool> {
        if self.quorum_loss(batch).is_some() {
            return vec![false; batch.len()];
        }
        let mut names = names_of(batch);
        names.sort_unstable();
        let place = |node: &NodeOutline| names.partition_point(|name| *name < node.node.as_str());

        let together = (self.forecaster).outline_of(&Request::new(&names, self.drain));
        let fine = batch
            .iter()
            .map(|alone| is_no_worse(&together[place(alone)], alone));
        let fine = Vec::from_iter(fine);
        let is_mild = |node: &&NodeOutline| node.gate_verdict < Verdict::Disruptive;
        if fine.contains(&false) || batch.iter().all(is_mild) {
            return fine;
        }

        // A verdict that was Disruptive already hides a further outage, so look at the pods.
        let together = self.forecast(&names);
        let disrupts_no_more = |alone: &&NodeOutline| match together[place(alone)]
            .pods
            .iter()
            .map(disruptions)
            .sum()
        {
            0 => true,
            count => count <= self.disruptions_alone(&alone.node),
        };
        batch.iter().map(disrupts_no_more).collect()
    }

    fn quorum_loss(&self, batch: &[&NodeOutline]) -> Option<Finding> {
        let ids = batch
            .iter()
            .filter_map(|node| self.snapshot.node_id(&node.node));
        Some(etcd_quorum_loss(self.snapshot, &Vec::from_iter(ids))?.finding)
    }

    fn disruptions_alone(&mut self, node: &str) -> usize {
        if !self.alone.contains_key(node) {
            let rows = self
                .forecast(&[node])
                .into_iter()
                .flat_map(|alone| alone.pods);
            let count = rows.map(|row| disruptions(&row)).sum();
            self.alone.insert(node.to_owned(), count);
        }
        self.alone[node]
    }

    /// What `next` would do to the batch.
    pub(super) fn limit<'n>(&mut self, batch: &[&NodeOutline], next: &'n NodeOutline) -> Limit<'n> {
        let larger = [batch, &[next]].concat();
        let (pod, finding) = match self.quorum_loss(&larger) {
            Some(finding) => (None, Some(finding)),
            None => self.new_harm(&larger).unzip(),
        };
        Limit {
            node: finding.as_ref().map(|_| next.node.as_str()),
            pod,
            reason: finding.as_ref().map(|finding| finding.reason),
            message: finding.map_or_else(
                || "The search for more nodes was cut short, to keep planning quick.".to_owned(),
                |finding| finding.message,
            ),
        }
    }

    /// A pod that does worse in the batch than with its node alone, and why.
    fn new_harm(&mut self, batch: &[&NodeOutline]) -> Option<(String, Finding)> {
        let fine = self.fares_as_alone(batch);
        let node = &batch[fine.iter().position(|&is_fine| !is_fine)?].node;
        let alone = self.forecast(&[node]).pop()?.pods;
        let mut together = self.forecast(&names_of(batch)).into_iter();
        let together = together.find(|forecast| forecast.node == *node)?.pods;
        together.iter().find_map(|row| {
            let before = alone
                .iter()
                .find(|other| other.uid == row.uid && other.name == row.name)?;
            let is_new =
                |finding: &&Finding| disrupts(finding) && !before.has_finding(finding.reason);
            let finding = match row.verdict() > before.verdict() || row.fate < before.fate {
                true => row.main_finding(),
                false => row.findings.iter().find(is_new),
            };
            Some((row.full_name(), finding?.clone()))
        })
    }
}

fn names_of<'n>(batch: &[&'n NodeOutline]) -> Vec<&'n str> {
    batch.iter().map(|node| node.node.as_str()).collect()
}

fn is_no_worse(together: &NodeOutline, alone: &NodeOutline) -> bool {
    let harm = |NodeOutline { summary, .. }: &NodeOutline| {
        [
            summary.lost,
            summary.stranded,
            summary.returns,
            summary.blocked,
        ]
    };
    together.gate_verdict <= alone.gate_verdict
        && (harm(together).into_iter().zip(harm(alone))).all(|(together, alone)| together <= alone)
}

fn disrupts(finding: &Finding) -> bool {
    finding.reason.disrupts() || finding.reason == Reason::MajorityLost
}

/// Grows with each further harm, as when a pod that waits anyway also takes its workload down.
fn disruptions(row: &PodReport) -> usize {
    let row = row.unaccepted();
    match !row.disposable && row.verdict() >= Verdict::Disruptive {
        true => 1 + row.findings.iter().filter(|each| disrupts(each)).count(),
        false => 0,
    }
}
