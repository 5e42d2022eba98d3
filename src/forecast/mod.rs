//! The forecast: `(snapshot, nodes, rules, now) -> reports`. No I/O and no clock.
//!
//! ```text
//! World ──> Scenario ──────────> simulation ──> sampling ──> report
//! indexes   kubectl, budgets,    one order of    the typical   rows
//!           workloads, admission events, on the  run, and what
//!           (fixed for a drain)  scheduler       is in doubt
//! ```

mod admission;
mod budgets;
mod costs;
mod garbage;
mod index;
mod kubectl;
mod notes;
pub(crate) mod owners;
mod report;
mod rules;
mod sampling;
mod scenario;
mod scheduler;
mod signs;
mod simulation;
mod termination;
mod workloads;
mod world;

use std::{cmp::Reverse, rc::Rc};

use jiff::Timestamp;

use self::{
    notes::Notes,
    scenario::Scenario,
    scheduler::{Ledger, Pending},
    simulation::Detail,
    world::World,
};
use crate::api::{DrainReportStatus, Gap, PodReport, Reason, Summary, Verdict};
use crate::cluster::{Key, Pod, Snapshot};

pub(crate) use rules::Rules;
pub(crate) use signs::{DEFAULT_DRAIN_TAINTS, DrainSigns, Sign};

/// Between drains. Keeps the memory of forecasting every node from growing with the cluster.
const MOST_WORKLOADS_KEPT: usize = 256;

/// What a drain does to the pods of one node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeForecast {
    pub(crate) node: String,
    /// Worst first.
    pub(crate) pods: Vec<PodReport>,
    pub(crate) required_flags: Vec<String>,
    pub(crate) gaps: Vec<Gap>,
}

impl NodeForecast {
    /// A status with the forecast's fields filled in, in phase `Preview`.
    pub(crate) fn into_status(self) -> DrainReportStatus {
        DrainReportStatus {
            verdict: Verdict::of(&self.pods, &self.gaps),
            summary: Summary::of(&self.pods),
            required_flags: self.required_flags,
            gaps: self.gaps,
            pods: self.pods,
            ..DrainReportStatus::default()
        }
    }
}

/// A node's verdict without the rows behind it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeOutline {
    pub(crate) node: String,
    pub(crate) verdict: Verdict,
    pub(crate) verdict_ignoring_disposable: Verdict,
    pub(crate) summary: Summary,
    /// The main cause of a verdict other than `Safe`, and the pod that has it.
    pub(crate) cause: Option<(Reason, Key)>,
    pub(crate) gaps: Vec<Gap>,
}

impl From<NodeForecast> for NodeOutline {
    fn from(
        NodeForecast {
            node, pods, gaps, ..
        }: NodeForecast,
    ) -> Self {
        // Of the pods that are equally bad, one that somebody would miss.
        let harmed = pods.iter().filter(|pod| pod.verdict() > Verdict::Safe);
        let worst = harmed.min_by_key(|pod| (Reverse(pod.verdict()), pod.disposable));
        let key = |pod: &PodReport| Key {
            namespace: (&pod.namespace).into(),
            name: (&pod.name).into(),
        };
        Self {
            verdict: Verdict::of(&pods, &gaps),
            verdict_ignoring_disposable: Verdict::ignoring_disposable(&pods, &gaps),
            summary: Summary::of(&pods),
            cause: worst.and_then(|pod| Some((pod.main_finding()?.reason, key(pod)))),
            node,
            gaps,
        }
    }
}

/// Answers any number of questions about one snapshot, sharing the work between them.
pub(crate) struct Forecaster<'a> {
    world: Rc<World<'a>>,
    /// Made for the first drain.
    stage: Option<(Ledger<'a>, Vec<Rc<Pending<'a>>>)>,
}

impl<'a> Forecaster<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, rules: &'a Rules, now: Timestamp) -> Self {
        Self {
            world: Rc::new(World::new(snapshot, rules, now.into())),
            stage: None,
        }
    }

    /// Forecasts the nodes drained together, in name order. Names of no node are passed over.
    pub(crate) fn drain(&mut self, nodes: &[impl AsRef<str>]) -> Vec<NodeForecast> {
        self.forecast(nodes, Detail::Full)
    }

    /// The verdicts that `drain` would give, at a fraction of the cost.
    pub(crate) fn outline(&mut self, nodes: &[impl AsRef<str>]) -> Vec<NodeOutline> {
        self.forecast(nodes, Detail::Causes)
            .into_iter()
            .map(NodeOutline::from)
            .collect()
    }

    fn forecast(&mut self, names: &[impl AsRef<str>], detail: Detail) -> Vec<NodeForecast> {
        let world = &self.world;
        let mut nodes: Vec<_> = names
            .iter()
            .filter_map(|name| world.snapshot.node_id(name.as_ref()))
            .collect();
        nodes.sort_unstable();
        nodes.dedup();
        if nodes.is_empty() {
            return Vec::new();
        }
        let (ledger, pending) = self.stage.get_or_insert_with(|| {
            let ledger = Ledger::new(world.clone());
            let pending = Pending::all(&ledger);
            (ledger, pending)
        });
        world.workloads.bound(MOST_WORKLOADS_KEPT);
        world.foreign_workloads.bound(MOST_WORKLOADS_KEPT);
        ledger.drain(&nodes);
        let scenario = Scenario::new(world, &nodes, pending);
        let playout = sampling::forecast(ledger, &scenario, detail);
        report::by_node(world, &nodes, scenario, playout)
    }

    /// Scheduled bare pods whose eviction no budget would refuse, but for the disposable ones and
    /// those already being deleted.
    pub(crate) fn unprotected_bare_pods(&mut self) -> Vec<&'a Pod> {
        let (world, snapshot) = (&self.world, self.world.snapshot);
        let pods = snapshot.pods().iter().map(|pod| &**pod);
        let at_risk = pods.filter(|pod| {
            pod.is_bare() && pod.is_active() && !pod.node.is_empty() && !snapshot.is_disposable(pod)
        });
        at_risk
            .filter(|pod| {
                !budgets::gate(world, pod, |_| true, &mut Notes::default()).refuses_now(pod)
            })
            .collect()
    }
}
