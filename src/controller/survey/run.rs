//! Forecasts nodes, each drained alone. That is slow, so it runs on another thread.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::{expiry, forecasts};
use crate::assess::{Accepted, Assessment, Evidence, Policy};
use crate::cluster::{Cluster, Text};
use crate::controller::containment;
use crate::controller::metrics::{Metrics, SurveyReadings};
use crate::controller::notice::{NodeWarning, Warnings};
use crate::forecast::{Disruption, Forecaster, Rules};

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
        let nodes = Vec::from_iter(snapshot.nodes().iter().map(|node| node.meta.name.clone()));
        let warnings = each_alone(forecaster, &nodes, policy, |node, assessment| {
            readings.add_node(node, assessment);
        });
        expiry::read(&snapshot, &self.rules, policy, self.now, &mut readings);
        readings.show(metrics);
        warnings
    }

    pub(super) fn of_nodes(self, nodes: &BTreeSet<Text>) -> Warnings {
        let snapshot = self.cluster.snapshot();
        let policy = self.accepted.in_cluster(&snapshot, self.now);
        let forecaster = Forecaster::new(&snapshot, &self.rules, self.now);
        each_alone(
            forecaster,
            &Vec::from_iter(nodes.iter().cloned()),
            policy,
            |_, _| {},
        )
    }
}

fn each_alone(
    forecaster: Forecaster,
    nodes: &[Text],
    policy: Policy,
    mut visit: impl FnMut(&Text, &Assessment),
) -> Warnings {
    let mut warnings = Warnings::new();
    let forecasts = forecasts::of_each(forecaster, nodes.chunks(1), Disruption::default());
    for (forecasts, node) in forecasts.zip(nodes) {
        let assessment = Evidence::of_forecasts(&forecasts).judge(policy);
        visit(node, &assessment);
        let pods = forecasts.iter().flat_map(|forecast| &forecast.pods);
        if let Some(warning) = NodeWarning::new(&assessment, pods, policy) {
            warnings.insert(node.clone(), warning);
        }
    }
    warnings
}
