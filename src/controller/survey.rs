//! Forecasts nodes, each drained alone, for the metrics and the notice. That is slow, so it runs on
//! another thread.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::containment;
use super::metrics::{Metrics, SurveyReadings};
use super::notice::{NodeWarning, Warnings};
use crate::assess::{Accepted, Assessment, Evidence, Policy};
use crate::cluster::{Cluster, Text};
use crate::forecast::{Disruption, Forecaster, Request, Rules};

pub(super) struct Survey {
    pub(super) cluster: Cluster,
    pub(super) rules: Arc<Rules>,
    pub(super) accepted: Arc<Accepted>,
    pub(super) now: Timestamp,
}

impl Survey {
    /// Fills in the metrics too. With `has_outage`, they show no node as safe.
    pub(super) fn of_all_nodes(self, has_outage: bool, metrics: &Metrics) -> Warnings {
        let snapshot = self.cluster.snapshot();
        let policy = self.accepted.in_cluster(&snapshot, self.now);
        let mut forecaster = Forecaster::new(&snapshot, &self.rules, self.now);
        if let Ok(pods) = containment::contain(|| forecaster.unprotected_bare_pods()) {
            SurveyReadings::show_bare_pods(&pods, &snapshot, policy, metrics);
        }
        let mut readings = SurveyReadings::new(has_outage);
        let nodes = Vec::from_iter(snapshot.nodes().iter().map(|node| &node.meta.name));
        let warnings = each_alone(forecaster, &nodes, policy, |node, assessment| {
            readings.add_node(node, assessment);
        });
        readings.show(metrics);
        warnings
    }

    pub(super) fn of_nodes(self, nodes: &BTreeSet<Text>) -> Warnings {
        let snapshot = self.cluster.snapshot();
        let policy = self.accepted.in_cluster(&snapshot, self.now);
        let forecaster = Forecaster::new(&snapshot, &self.rules, self.now);
        each_alone(forecaster, &Vec::from_iter(nodes), policy, |_, _| {})
    }
}

fn each_alone(
    mut forecaster: Forecaster,
    nodes: &[&Text],
    policy: Policy,
    mut visit: impl FnMut(&Text, &Assessment),
) -> Warnings {
    let mut warnings = Warnings::new();
    let renewal = nodes.len().div_ceil(12).max(50);
    let mut has_failed = false;
    for (done, &node) in nodes.iter().enumerate() {
        // What a forecaster remembers grows with each node, and would set the operator's peak.
        if has_failed || done > 0 && done % renewal == 0 {
            forecaster.forget();
        }
        let forecasts = containment::forecasts_or_gap(&[node], || {
            forecaster.forecast(&Request::new(&[node], Disruption::default()))
        });
        let assessment = Evidence::of_forecasts(&forecasts).judge(policy);
        has_failed = assessment.missing().any(containment::is_failure);
        visit(node, &assessment);
        let pods = forecasts.iter().flat_map(|forecast| &forecast.pods);
        if let Some(warning) = NodeWarning::new(&assessment, pods, policy) {
            warnings.insert(node.clone(), warning);
        }
    }
    warnings
}
