//! `plan`: batches for a rolling upgrade, and the nodes that need somebody first.

mod batches;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::Result;
use serde::Serialize;

use super::connection::Connection;
use super::gate::Gate;
use super::input::{Basis, ForecastInput, RETAIN_NOTHING};
use super::nodes::main_reason;
use super::output::{self, Format, Syntax};
use super::selection::Selection;
use crate::api::{Fate, Finding, Gap, PodReport, Verdict};
use crate::forecast::{Forecaster, NodeForecast, NodeOutline};

const ASSUMPTIONS: [&str; 3] = [
    "Before the next batch, every node of this one is uncordoned and Ready, or replaced by an equal node, and every evicted pod's replacement is Ready.",
    "Each batch is judged on where the pods run now. Earlier batches move pods, so gate each batch with `forecast --fail-on` when its turn comes.",
    "Control-plane nodes go first and one at a time, since their static pods go down with them.",
];

const CONTROL_PLANE_LABELS: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/etcd",
];

#[derive(clap::Args)]
#[command(after_help = "\
No batch is worse than its nodes are alone. A node whose drain would lose, strand
or block a pod is in no batch: somebody must act first.

Examples:
  # Up to three workers at a time
  kubectl drainsight plan -l pool=workers --max-unavailable 3

  # One batch a line, for a script
  kubectl drainsight plan --max-unavailable 10% -o json |
    jq -r '.batches[].nodes | join(\" \")'")]
pub(super) struct Args {
    #[command(flatten)]
    selection: Selection,

    /// The most nodes in a batch: a number, or a percentage of those chosen
    #[arg(long, value_name = "N", default_value = "1")]
    max_unavailable: Limit,

    #[command(flatten)]
    input: ForecastInput,

    /// The format; wide lists every problem that holds a node back
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    gate: Gate,
}

#[derive(Clone, Copy)]
enum Limit {
    Nodes(usize),
    Percent(usize),
}

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text.strip_suffix('%').map(str::parse), text.parse()) {
            (Some(Ok(percent @ 1..=100)), _) => Ok(Self::Percent(percent)),
            (None, Ok(nodes @ 1..)) => Ok(Self::Nodes(nodes)),
            _ => Err("expected a number from 1, or a percentage from 1% to 100%"),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Plan<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    max_unavailable: usize,
    batches: Vec<Batch<'a>>,
    needs_action: Vec<HeldNode<'a>>,
    assumptions: &'static [&'static str],
    gaps: BTreeSet<&'a Gap>,
}

#[derive(Serialize)]
struct Batch<'a> {
    nodes: Vec<&'a str>,
    /// As a gate sees it: without the fates of disposable pods.
    verdict: Verdict,
    /// The main reason for a verdict other than `Safe`.
    #[serde(skip)]
    reason: String,
}

#[derive(Serialize)]
struct HeldNode<'a> {
    name: &'a str,
    verdict: Verdict,
    pods: Vec<HeldPod>,
}

#[derive(Serialize)]
struct HeldPod {
    namespace: String,
    name: String,
    #[serde(flatten)]
    finding: Option<Finding>,
}

pub(super) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let basis = args.input.load(connection, RETAIN_NOTHING)?;
    let names = args.selection.resolve(&basis)?;
    let max_unavailable = match args.max_unavailable {
        Limit::Nodes(nodes) => nodes,
        Limit::Percent(percent) => (names.len() * percent / 100).max(1),
    };
    let mut forecaster = basis.forecaster();
    let alone: Vec<NodeOutline> = names
        .iter()
        .flat_map(|name| forecaster.outline(&[name]))
        .collect();
    let plan = Planner {
        forecaster: &mut forecaster,
        troubled_alone: BTreeMap::new(),
    }
    .plan(&basis, &alone, max_unavailable);

    match args.output {
        Format::Json => output::print_as(Syntax::Json, &plan)?,
        Format::Yaml => output::print_as(Syntax::Yaml, &plan)?,
        Format::Text | Format::Wide => {
            output::print_page(&plan.page(&basis.origin, args.output == Format::Wide))?
        }
        Format::Markdown => output::print(|out| plan.markdown(&basis.origin).write(out))?,
    }
    args.gate.judge(
        &basis,
        alone
            .iter()
            .map(|node| (node.verdict_ignoring_disposable, &node.gaps[..])),
    )
}

struct Planner<'f, 'a> {
    forecaster: &'f mut Forecaster<'a>,
    /// For the nodes that are disruptive alone, how many of their pods make them so.
    troubled_alone: BTreeMap<String, usize>,
}

impl Planner<'_, '_> {
    fn plan<'a>(
        &mut self,
        basis: &'a Basis,
        alone: &'a [NodeOutline],
        max_unavailable: usize,
    ) -> Plan<'a> {
        let (mut needs_action, mut control_plane, mut workers) =
            (Vec::new(), Vec::new(), Vec::new());
        for node in alone {
            let pods = self.pods_that_hold(node);
            let labels = basis
                .snapshot
                .node_id(&node.node)
                .map(|id| &basis.snapshot.nodes()[id].meta.labels);
            if !pods.is_empty() {
                needs_action.push(HeldNode {
                    name: &node.node,
                    verdict: node.verdict,
                    pods,
                });
            } else if labels
                .is_some_and(|labels| CONTROL_PLANE_LABELS.iter().any(|role| labels.has(role)))
            {
                control_plane.push(vec![node]);
            } else {
                workers.push(node);
            }
        }
        needs_action.sort_by_key(|node| std::cmp::Reverse(node.verdict));

        let packed = batches::pack(&workers, max_unavailable, |batch| self.trial(batch));
        Plan {
            cluster: basis.loaded.context.as_deref(),
            max_unavailable,
            assumptions: &ASSUMPTIONS[..if control_plane.is_empty() { 2 } else { 3 }],
            batches: control_plane
                .into_iter()
                .chain(packed)
                .map(Batch::of)
                .collect(),
            needs_action,
            gaps: alone.iter().flat_map(|node| &node.gaps).collect(),
        }
    }

    /// The pods that the node's drain would lose, strand or never get rid of.
    fn pods_that_hold(&mut self, node: &NodeOutline) -> Vec<HeldPod> {
        if node.summary.lost + node.summary.stranded + node.summary.blocked == 0 {
            return Vec::new();
        }
        let holds = |pod: &PodReport| {
            pod.eviction.stops_drain()
                || (!pod.disposable && matches!(pod.fate, Fate::Lost | Fate::Stranded))
        };
        let pods = self
            .forecaster
            .drain(&[&node.node])
            .into_iter()
            .flat_map(|forecast| forecast.pods);
        let held = |pod: PodReport| HeldPod {
            finding: pod.main_finding().cloned(),
            namespace: pod.namespace,
            name: pod.name,
        };
        pods.filter(holds).map(held).collect()
    }

    /// For each node, whether it does no worse in the batch than alone.
    fn trial(&mut self, batch: &[&NodeOutline]) -> Vec<bool> {
        let mut names: Vec<&str> = batch.iter().map(|node| node.node.as_str()).collect();
        names.sort_unstable();
        // Forecasts come in name order.
        let place = |node: &NodeOutline| names.partition_point(|name| *name < node.node.as_str());

        let together = self.forecaster.outline(&names);
        let fine: Vec<bool> = batch
            .iter()
            .map(|alone| is_no_worse(&together[place(alone)], alone))
            .collect();
        if fine.contains(&false)
            || batch
                .iter()
                .all(|node| node.verdict_ignoring_disposable < Verdict::Disruptive)
        {
            return fine;
        }

        // A verdict that was Disruptive already hides a further outage, so look at the pods.
        let together = self.forecaster.drain(&names);
        let has_no_more_trouble = |alone: &&NodeOutline| match troubled(&together[place(alone)]) {
            0 => true,
            pods => pods <= self.troubled_alone(&alone.node),
        };
        batch.iter().map(has_no_more_trouble).collect()
    }

    fn troubled_alone(&mut self, node: &str) -> usize {
        let count = || self.forecaster.drain(&[node]).iter().map(troubled).sum();
        *self
            .troubled_alone
            .entry(node.to_owned())
            .or_insert_with(count)
    }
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
    together.verdict_ignoring_disposable <= alone.verdict_ignoring_disposable
        && harm(together)
            .into_iter()
            .zip(harm(alone))
            .all(|(together, alone)| together <= alone)
}

fn troubled(forecast: &NodeForecast) -> usize {
    forecast
        .pods
        .iter()
        .filter(|pod| !pod.disposable && pod.verdict() >= Verdict::Disruptive)
        .count()
}

impl<'a> Batch<'a> {
    fn of(mut nodes: Vec<&'a NodeOutline>) -> Self {
        nodes.sort_unstable_by_key(|node| &node.node);
        let worst = nodes
            .iter()
            .rev()
            .max_by_key(|node| (node.verdict_ignoring_disposable, node.verdict));
        Self {
            verdict: worst.map_or(Verdict::Safe, |node| node.verdict_ignoring_disposable),
            reason: worst.map(|node| main_reason(node)).unwrap_or_default(),
            nodes: nodes.iter().map(|node| node.node.as_str()).collect(),
        }
    }
}
