//! The forecast: `(snapshot, request, rules, now) -> reports`. No I/O and no clock. It states
//! facts, and `assess` judges them.
//!
//! Each layer imports only from those below it:
//!
//! ```text
//! simulated_cluster    a cluster that keeps what each drain does, and settles
//! report               a row for each pod, and the gaps of each node
//! simulation           plays the drain in many orders, and picks the typical one
//! room_check           the room that a drainer looks for before it starts
//! scenario             what is known about one drain before any order is chosen
//! failure              when the pods of a failed node are deleted
//! dependencies         the Services, webhooks and quorums that a drain can bring down
//! workloads            whether a replacement is made, and what it looks like
//! added_nodes          the nodes that drainers and autoscalers add
//! startup              whether a pod starts on the node that it gets
//! scheduler            where a pod fits
//! context              the snapshot and its indexes, and the rules about one pod, which use one
//!                      another: admission, eviction, drainer, autoscalers, rules, owners and notes
//! cel                  evaluates the expressions of policies and device selectors
//! ```

mod added_nodes;
mod admission;
mod autoscalers;
mod cel;
mod context;
mod dependencies;
pub(crate) mod dice;
mod drained_pod;
mod drainer;
mod eviction;
mod failure;
mod many_questions;
mod memo;
mod notes;
pub(crate) mod owners;
mod pool_labels;
mod release;
mod report;
mod request;
mod resource_requests;
mod room_check;
mod rules;
mod scenario;
mod scheduler;
mod simulated_cluster;
mod simulation;
mod startup;
mod stateful_groups;
mod workloads;

use std::{collections::BTreeSet, rc::Rc};

use jiff::Timestamp;

use self::{
    drainer::NodeDrain,
    failure::NodeFailure,
    notes::Notes,
    scenario::{NodeEvent, Scenario},
    scheduler::{NodeTable, Pending, SchedulerCache},
    simulation::{Detail, Effort},
    workloads::WorkloadContext,
};
use crate::cluster::{Node, NodeId, Pod, PodId, Snapshot};

pub(crate) use admission::quota::lacking_room_for;
pub(crate) use admission::server::{Admission, Answer, OpenQuestion, Question, ServerAnswers};
pub(crate) use autoscalers::{Expiry, expiries, nodes_at_once};
pub(crate) use context::{Context, LONGEST_WAIT_SECONDS};
pub(crate) use dependencies::outage::{losses_with, shared_services_lost_with};
pub(crate) use dependencies::volumes;
pub(crate) use drainer::{
    AtClosedBudget, DEFAULT_DRAIN_TAINTS, DrainSigns, Drainer, DrainerChoice, Drainers, KUBECTL,
    NodeCount, NodeOrder, Occasion, OldNode, Refusal, Sign, Terms,
};
pub(crate) use eviction::{BudgetCache, BudgetModel, local_state};
pub(crate) use notes::gap_of;
pub(crate) use report::NodeForecast;
pub(crate) use request::{Disruption, Request};
pub(crate) use rules::Rules;
pub(crate) use simulated_cluster::{Attempted, SimulatedCluster};
pub(crate) use simulation::{Departure, Effects, Probing, StepVariation};
pub(crate) use startup::injector::is_placeholder;
pub(crate) use stateful_groups::StatefulGroups;
pub(crate) use workloads::wants_replacement;

/// Answers any number of questions about one snapshot, sharing the work between them.
pub(crate) struct Forecaster<'a> {
    context: Rc<WorkloadContext<'a>>,
    budgets: BudgetCache<'a>,
    /// The scheduler's view of the cluster, and the Pending pods. Built for the first drain.
    scheduler: Option<(SchedulerCache<'a>, Vec<Rc<Pending<'a>>>)>,
    effort: Effort,
}

impl<'a> Forecaster<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, rules: &'a Rules, now: Timestamp) -> Self {
        let context = Rc::new(Context::new(snapshot, rules, now.into()));
        let nodes = Rc::new(NodeTable::new(snapshot));
        Self {
            context: Rc::new(WorkloadContext::new(context, nodes)),
            budgets: BudgetCache::default(),
            scheduler: None,
            effort: Effort::default(),
        }
    }

    /// Frees what it remembers of earlier questions, which grows with each of them.
    pub(crate) fn forget(&mut self) {
        let context = &self.context;
        *self = Self {
            effort: self.effort,
            ..Self::new(context.snapshot, context.rules, context.now.into())
        };
    }

    /// It changes only with a drain in which pods compete. While it stays the same, so does the
    /// answer to a question that is asked again.
    pub(crate) fn runs_spent(&self) -> usize {
        self.effort.runs_since(Effort::default())
    }

    /// Takes the API server's word on each replacement. Call it before the first drain.
    pub(crate) fn consult(&mut self, server: &'a ServerAnswers) {
        self.context.server.get_or_init(|| server);
    }

    /// A forecast for each node, in name order. The first questions are answered in full, and
    /// later ones as far as the [`Effort`] that is left allows.
    pub(crate) fn forecast(
        &mut self,
        request: &Request<'_, 'a, impl AsRef<str>>,
    ) -> Vec<NodeForecast> {
        self.answer(request, self.effort.detail())
    }

    /// The same rows, without the counts of nodes that make a full explanation slow.
    pub(crate) fn causes(
        &mut self,
        request: &Request<'_, 'a, impl AsRef<str>>,
    ) -> Vec<NodeForecast> {
        self.answer(request, Detail::Causes)
    }

    /// As [`Self::causes`] for a drain, but without the harm that is only possible, and so at a
    /// fraction of the cost. `None` where pods compete, since one run then shows too little.
    pub(crate) fn expected_causes(
        &mut self,
        nodes: &[impl AsRef<str>],
        drainer: DrainerChoice<'a>,
    ) -> Option<Vec<NodeForecast>> {
        let nodes = self.node_ids(nodes);
        let scenario = self.scenario(&nodes, self.drains(&nodes, drainer));
        let run_result = simulation::first_run(&mut self.scheduler().0, &scenario, Detail::Causes)?;
        Some(report::by_node(&self.context, &nodes, scenario, run_result))
    }

    fn drains(&self, nodes: &[NodeId], choice: DrainerChoice<'a>) -> Vec<NodeEvent<'a>> {
        let drain = |&id: &NodeId| {
            let node = &self.context.snapshot.nodes()[id];
            let drainer = self.context.rules.drainers.for_node(choice, node);
            NodeEvent::Drain(NodeDrain::new(&self.context, drainer, node, true))
        };
        nodes.iter().map(drain).collect()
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
            Disruption::Drain(choice) => self.play(&nodes, self.drains(&nodes, choice), detail),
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
        Vec::from_iter(BTreeSet::from_iter(known))
    }

    /// Builds the scheduler's view of the cluster, unless an earlier question has.
    fn scheduler(&mut self) -> &mut (SchedulerCache<'a>, Vec<Rc<Pending<'a>>>) {
        let context = &self.context;
        self.scheduler.get_or_insert_with(|| {
            let cache = SchedulerCache::new(context.base.clone(), context.nodes.clone());
            let pending = Pending::all(&cache);
            (cache, pending)
        })
    }

    /// The cordoned nodes that could take a Pending pod, which no other node can.
    pub(crate) fn nodes_awaited_by(&mut self, pod: PodId) -> Vec<&'a Node> {
        let nodes = self.context.snapshot.nodes();
        let (cache, pending) = self.scheduler();
        let Some(pending) = pending.iter().find(|pending| pending.id == pod) else {
            return Vec::new();
        };
        let awaited = (0..nodes.len()).filter(|&node| pending.waits_for(cache, node));
        awaited.map(|node| &*nodes[node]).collect()
    }

    /// Cordons the nodes in the scheduler's cache, and works out what needs no run.
    fn scenario(&mut self, nodes: &[NodeId], events: Vec<NodeEvent<'a>>) -> Scenario<'a> {
        let context = self.context.clone();
        let (cache, pending) = self.scheduler();
        context.trim_caches();
        cache.drain(nodes);
        let pending = pending.clone();
        let mut scenario = Scenario::new(&context, &self.budgets, nodes, events, &pending);
        room_check::apply(&mut self.scheduler().0, &mut scenario);
        scenario
    }

    fn play(
        &mut self,
        nodes: &[NodeId],
        events: Vec<NodeEvent<'a>>,
        detail: Detail,
    ) -> Vec<NodeForecast> {
        let (scenario, context) = (self.scenario(nodes, events), &self.context);
        let (cache, pending) = self.scheduler.as_mut().expect("a scenario builds it");
        let run_result = simulation::forecast(cache, &scenario, detail, &mut self.effort);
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
            pod.is_bare()
                && pod.is_active()
                && !pod.node.is_empty()
                && !snapshot.is_disposable(&pod.meta)
        });
        at_risk
            .filter(|pod| {
                let (kubectl, notes) = (context.rules.drainers.kubectl(), &mut Notes::default());
                !eviction::check(context, &self.budgets, pod, kubectl, |_| true, notes)
                    .refuses_now(pod)
            })
            .collect()
    }
}
