//! What any drain would do to each workload. There are no rules here: this makes up the clusters
//! that the input implies, and gathers what the forecast says of them.
//!
//! Each workload is forecast at rest, from its template. Where it has running pods, those are
//! forecast too, one node at a time.

mod at_rest;
mod declared;
mod findings;
mod result;
mod roomy;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;

use self::{at_rest::AtRest, findings::Gathered};
use crate::cluster::{Cluster, Key, Kind, Pod, Snapshot};
use crate::forecast::{Acceptor, Disruption, DrainerChoice, Forecaster, Remedies, Request, Rules};
use crate::source::Manifests;

pub(crate) use declared::retain_template;
pub(crate) use result::{Basis, Check, CheckedFinding, CheckedWorkload};

pub(crate) struct Question<'a> {
    pub(crate) snapshot: &'a Snapshot,
    /// What [`retain_template`] kept.
    pub(crate) templates: &'a BTreeMap<(Kind, Key), Vec<u8>>,
    pub(crate) manifests: &'a Manifests,
    /// The one namespace to judge, or all.
    pub(crate) namespace: Option<&'a str>,
    pub(crate) drainer: DrainerChoice<'a>,
    /// Those that send a remedy's command to the same cluster.
    pub(crate) kubectl_flags: &'a [String],
    pub(crate) rules: &'a Rules,
    pub(crate) now: Timestamp,
}

pub(crate) fn check(question: &Question) -> Result<Check> {
    let snapshot = question.snapshot;
    let mut gathered = Gathered::new(question);
    let at_rest = AtRest::new(question)?;
    gathered.add_declared(&at_rest);
    let nodes = Vec::from_iter(at_rest.nodes.iter().map(|name| name.as_str()));
    question.drain_each(&at_rest.snapshot, &nodes, Basis::Templates, &mut gathered);

    let running = snapshot.all::<Pod>().filter(|pod| is_running(pod));
    let running = running.filter(|pod| question.covers(&pod.meta.namespace));
    let nodes = BTreeSet::from_iter(running.map(|pod| pod.node.as_str()));
    let nodes = Vec::from_iter(nodes);
    let basis = match nodes.iter().all(|node| snapshot.node_id(node).is_some()) {
        _ if nodes.is_empty() => Basis::Templates,
        true => Basis::Cluster,
        false => Basis::Pods,
    };
    match basis {
        Basis::Templates => {}
        Basis::Pods => {
            let on_roomy_nodes = roomy::with_running_pods(Cluster::clone(snapshot));
            question.drain_each(&on_roomy_nodes, &nodes, basis, &mut gathered);
        }
        Basis::Cluster => question.drain_each(snapshot, &nodes, basis, &mut gathered),
    }
    Ok(gathered.finish(basis))
}

impl Question<'_> {
    fn covers(&self, namespace: &str) -> bool {
        self.namespace.is_none_or(|own| own == namespace)
    }

    fn drain_each(&self, snapshot: &Snapshot, nodes: &[&str], basis: Basis, into: &mut Gathered) {
        // A made-up node has no labels to show its drainer, so the real ones speak for it.
        let managing = |node| self.rules.drainers.managing(node);
        let shown = self.snapshot.all().find_map(managing);
        let drainer = match (self.drainer, shown) {
            (DrainerChoice::Auto, Some(shown)) if basis != Basis::Cluster => {
                DrainerChoice::Named(shown)
            }
            (drainer, _) => drainer,
        };
        let mut forecaster = Forecaster::new(snapshot, self.rules, self.now);
        let mut remedies = Remedies::new((snapshot, self.rules, self.now), self.kubectl_flags);
        if basis == Basis::Templates {
            remedies = remedies.of_templates();
        }
        for node in nodes.chunks(1) {
            let request = Request::new(node, Disruption::Drain(drainer));
            let mut forecasts = forecaster.forecast(&request);
            // A made-up namespace has none of the labels that an entry may ask about.
            let rows = forecasts.iter_mut().flat_map(|node| &mut node.pods);
            rows.for_each(|row| self.acceptor().mark(row));
            remedies.refine(&request, &mut forecasts, |row| self.covers(&row.namespace));
            for forecast in forecasts {
                into.add_forecast(snapshot, forecast, basis);
            }
        }
    }

    fn acceptor(&self) -> Acceptor<'_> {
        self.rules.accepted.in_cluster(self.snapshot, self.now)
    }
}

/// A manifest has no phase, even if it names its node.
fn is_running(pod: &Pod) -> bool {
    !pod.node.is_empty() && !pod.state.phase.is_empty() && !pod.is_finished()
}
