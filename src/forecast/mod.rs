//! The forecast: `(snapshot, nodes, rules, now) -> reports`. No I/O and no clock.
//!
//! Each layer imports only from those below it:
//!
//! ```text
//! report               a row for each pod, and a verdict for each node
//! simulation           plays the drain in many orders, and picks the typical one
//! scenario             what is known about one drain before any order is chosen
//! workloads            whether a replacement is made, and what it looks like
//! scheduler            where a pod fits
//! admission, eviction  what the API server allows
//! drainer              which pods kubectl evicts
//! context              the snapshot and its indexes; beside it owners, rules and notes
//! ```

mod admission;
mod context;
mod drainer;
mod eviction;
mod index;
mod memo;
mod notes;
pub(crate) mod owners;
mod report;
mod requests;
mod rules;
mod scenario;
mod scheduler;
mod simulation;
mod workloads;

use std::rc::Rc;

use jiff::Timestamp;

use self::{
    context::Context,
    eviction::BudgetCache,
    notes::Notes,
    scenario::Scenario,
    scheduler::{NodeTable, Pending, SchedulerCache},
    simulation::Detail,
    workloads::WorkloadContext,
};
use crate::cluster::{Pod, Snapshot};

pub(crate) use admission::server::{Admission, Answer, Question, ServerAnswers};
pub(crate) use drainer::{DEFAULT_DRAIN_TAINTS, DrainSigns, Sign};
pub(crate) use report::{NodeForecast, NodeOutline};
pub(crate) use rules::Rules;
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
        let context = &self.context;
        let mut nodes: Vec<_> = names
            .iter()
            .filter_map(|name| context.snapshot.node_id(name.as_ref()))
            .collect();
        nodes.sort_unstable();
        nodes.dedup();
        if nodes.is_empty() {
            return Vec::new();
        }
        let (cache, pending) = self.scheduler.get_or_insert_with(|| {
            let cache = SchedulerCache::new(context.base.clone(), context.nodes.clone());
            let pending = Pending::all(&cache);
            (cache, pending)
        });
        context.trim_caches();
        cache.drain(&nodes);
        let scenario = Scenario::new(context, &self.budgets, &nodes, pending);
        let run_result = simulation::forecast(cache, &scenario, detail);
        report::by_node(context, &nodes, scenario, run_result)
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
