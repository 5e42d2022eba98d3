//! The forecast: `(snapshot, request, rules, now) -> reports`. No I/O and no clock.
//!
//! Each layer imports only from those below it:
//!
//! ```text
//! remedies             edits that clear a finding, each replayed
//! simulated            a cluster that keeps what each drain does, and settles
//! report               a row for each pod, and a verdict for each node
//! simulation           plays the drain in many orders, and picks the typical one
//! scenario             what is known about one drain before any order is chosen
//! failure              when the pods of a failed node are deleted
//! dependencies         the Services, webhooks and quorums that a drain can bring down
//! workloads            whether a replacement is made, and what it looks like
//! scheduler            where a pod fits
//! admission, eviction  what the API server allows
//! drainer              which pods a drainer evicts, and how patiently
//! context              the snapshot and its indexes; beside it owners, rules and notes
//! ```

mod accept;
mod admission;
mod context;
mod dependencies;
mod drained_pod;
mod drainer;
mod eviction;
mod failure;
mod index;
mod memo;
mod notes;
pub(crate) mod owners;
mod release;
mod remedies;
mod report;
mod request;
mod requests;
mod rules;
mod scenario;
mod scheduler;
mod simulated;
mod simulation;
mod workloads;

use std::rc::Rc;

use jiff::Timestamp;

use self::{
    context::Context,
    drainer::NodeDrain,
    eviction::BudgetCache,
    failure::NodeFailure,
    notes::Notes,
    scenario::{NodeEvent, Scenario},
    scheduler::{NodeTable, Pending, SchedulerCache},
    simulation::Detail,
    workloads::WorkloadContext,
};
use crate::cluster::{NodeId, Pod, Snapshot};

pub(crate) use accept::{Accepted, Acceptor};
pub(crate) use admission::server::{Admission, Answer, Question, ServerAnswers};
pub(crate) use context::LONGEST_WAIT_SECONDS;
pub(crate) use dependencies::{etcd_quorum_loss, volumes};
pub(crate) use drainer::{
    AtClosedBudget, DEFAULT_DRAIN_TAINTS, DrainSigns, Drainer, DrainerChoice, Drainers, KUBECTL,
    NodeCount, NodeOrder, OldNode, Refusal, Sign,
};
pub(crate) use remedies::Remedies;
pub(crate) use report::{NodeForecast, NodeOutline};
pub(crate) use request::{Disruption, Request};
pub(crate) use rules::Rules;
pub(crate) use simulated::SimulatedCluster;
pub(crate) use simulation::{Departure, Effects, Probing, StepVariation};
pub(crate) use workloads::wants_replacement;

/// Answers any number of questions about one snapshot, sharing the work between them.
pub(crate) struct Forecaster<'a> {
    context: Rc<WorkloadContext<'a>>,
    budgets: BudgetCache<'a>,
    /// The scheduler's view of the cluster, and the Pending pods. Built for the first drain.
    scheduler: Option<(SchedulerCache<'a>, Vec<Rc<Pending<'a>>>)>,
}

impl<'a> Forecaster<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, rules: &'a Rules, now: Timestamp) -> Self {
        let context = Rc::new(Context::new(snapshot, rules, now.into()));
        let nodes = Rc::new(NodeTable::new(snapshot));
        Self {
            context: Rc::new(WorkloadContext::new(context, nodes)),
            budgets: BudgetCache::default(),
            scheduler: None,
        }
    }

    /// Takes the API server's word on each replacement. Call it before the first drain.
    pub(crate) fn consult(&mut self, server: &'a ServerAnswers) {
        self.context.server.get_or_init(|| server);
    }

    /// A forecast for each node, in name order.
    pub(crate) fn forecast(
        &mut self,
        request: &Request<'_, 'a, impl AsRef<str>>,
    ) -> Vec<NodeForecast> {
        self.answer(request, Detail::Full)
    }

    /// The verdicts that `forecast` would give, at a fraction of the cost.
    pub(crate) fn outline_of(
        &mut self,
        request: &Request<'_, 'a, impl AsRef<str>>,
    ) -> Vec<NodeOutline> {
        let forecasts = self.causes(request).into_iter();
        forecasts.map(NodeOutline::from).collect()
    }

    /// The rows behind an outline. Their reasons are right, but not all is put in words.
    pub(crate) fn causes(
        &mut self,
        request: &Request<'_, 'a, impl AsRef<str>>,
    ) -> Vec<NodeForecast> {
        self.answer(request, Detail::Causes)
    }

    /// `forecast`, for kubectl or the drainer that is at work on each node.
    pub(crate) fn drain(&mut self, nodes: &[impl AsRef<str>]) -> Vec<NodeForecast> {
        self.forecast(&Request::new(nodes, Disruption::default()))
    }

    fn answer(
        &mut self,
        request: &Request<'_, 'a, impl AsRef<str>>,
        detail: Detail,
    ) -> Vec<NodeForecast> {
        let (snapshot, rules) = (self.context.snapshot, self.context.rules);
        let nodes = self.node_ids(request.nodes);
        match request.disruption {
            _ if nodes.is_empty() => Vec::new(),
            Disruption::Drain(choice) => {
                let drains = nodes.iter().map(|&id| {
                    let node = &snapshot.nodes()[id];
                    let drainer = rules.drainers.for_node(choice, node);
                    NodeEvent::Drain(NodeDrain::new(drainer, node, request.may_add_nodes))
                });
                self.play(&nodes, drains.collect(), detail)
            }
            Disruption::Failure => {
                let after = failure::cluster_after(snapshot, &nodes);
                let failures = NodeFailure::of_each(snapshot, &after, &nodes).into_iter();
                let mut forecaster = Forecaster::new(&after, rules, self.context.now.into());
                if let Some(server) = self.context.server.get() {
                    forecaster.consult(server);
                }
                forecaster.play(&nodes, failures.map(NodeEvent::Failure).collect(), detail)
            }
        }
    }

    /// Sorted, and each once.
    fn node_ids(&self, names: &[impl AsRef<str>]) -> Vec<NodeId> {
        let snapshot = self.context.snapshot;
        let known = names
            .iter()
            .filter_map(|name| snapshot.node_id(name.as_ref()));
        let mut nodes = Vec::from_iter(known);
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    /// Cordons the nodes in the scheduler's cache, and works out what needs no run.
    fn scenario(&mut self, nodes: &[NodeId], events: Vec<NodeEvent<'a>>) -> Scenario<'a> {
        let context = &self.context;
        let (cache, pending) = self.scheduler.get_or_insert_with(|| {
            let cache = SchedulerCache::new(context.base.clone(), context.nodes.clone());
            let pending = Pending::all(&cache);
            (cache, pending)
        });
        context.trim_caches();
        cache.drain(nodes);
        Scenario::new(context, &self.budgets, nodes, events, pending)
    }

    fn play(
        &mut self,
        nodes: &[NodeId],
        events: Vec<NodeEvent<'a>>,
        detail: Detail,
    ) -> Vec<NodeForecast> {
        let (scenario, context) = (self.scenario(nodes, events), &self.context);
        let (cache, pending) = self.scheduler.as_mut().expect("a scenario builds it");
        let run_result = simulation::forecast(cache, &scenario, detail);
        let mut forecasts = report::by_node(context, nodes, scenario, run_result);
        if detail == Detail::Full {
            for (forecast, &node) in forecasts.iter_mut().zip(nodes) {
                let attached = volumes::explain(context.snapshot, &forecast.node, &forecast.pods);
                let kept_off = Pending::explain_cordon(cache, pending, node);
                forecast
                    .findings
                    .extend(attached.into_iter().chain(kept_off));
            }
        }
        forecasts
    }

    /// Scheduled bare pods whose eviction no budget would refuse, but for the disposable ones and
    /// those already being deleted.
    pub(crate) fn unprotected_bare_pods(&mut self) -> Vec<&'a Pod> {
        let (context, snapshot) = (&self.context, self.context.snapshot);
        let pods = snapshot.pods().iter().map(|pod| &**pod);
        let at_risk = pods.filter(|pod| {
            pod.is_bare() && pod.is_active() && !pod.node.is_empty() && !snapshot.is_disposable(pod)
        });
        at_risk
            .filter(|pod| {
                !eviction::check(context, &self.budgets, pod, |_| true, &mut Notes::default())
                    .refuses_now(pod)
            })
            .collect()
    }
}
