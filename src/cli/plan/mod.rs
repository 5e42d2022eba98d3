//! `plan`: batches for a rolling upgrade, and the nodes that need somebody first.

mod view;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Result, bail};
use serde::Serialize;

use super::connection::Connection;
use super::drainer::DrainerFlag;
use super::fail_on::FailOn;
use super::input::{ForecastInput, RETAIN_NOTHING};
use super::output::{self, Format, Syntax};
use super::progress;
use super::selection::Selection;
use crate::api::Gap;
use crate::forecast::{Disruption, DrainerChoice, NodeOutline, OldNode, Request};
use crate::rolling::{self, Baseline, Batch, HeldNode, PlanOptions, Seconds};

const ASSUMPTIONS: [&str; 3] = [
    "Before the next batch, every node of this one is uncordoned and Ready, or replaced by an \
     equal node, and every evicted pod's replacement is Ready.",
    "The batches were rehearsed in turn. The scheduler may choose other nodes, so gate each batch \
     with `forecast --fail-on` when its turn comes.",
    "Control-plane nodes go first and one at a time, since their static pods go down with them.",
];

#[derive(clap::Args)]
#[command(after_help = "\
No batch is worse than its nodes are alone. A node whose drain would lose, strand
or block a pod is in no batch: somebody must act first.

Examples:
  # Up to three workers at a time
  kubectl drainsight plan -l pool=workers --max-unavailable 3

  # Also the nodes whose pods wait for them to reboot
  kubectl drainsight plan --in-place

  # One batch a line, for a script
  kubectl drainsight plan --max-unavailable 10% -o json |
    jq -r '.batches[].nodes | join(\" \")'")]
pub(super) struct Args {
    #[command(flatten)]
    selection: Selection,

    /// The most nodes in a batch: a number, or a percentage of those chosen
    #[arg(long, value_name = "N", default_value = "1")]
    max_unavailable: Limit,

    /// Also batch the nodes whose pods only wait for the node to come back, such as those with
    /// local disks, and say what is down meanwhile
    #[arg(long)]
    in_place: bool,

    #[command(flatten)]
    drainer: DrainerFlag,

    #[command(flatten)]
    input: ForecastInput,

    /// The format; wide lists every problem that holds a node back
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    fail_on: FailOn,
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
struct PlanReport<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    max_unavailable: usize,
    in_place: bool,
    batches: Vec<Batch<'a>>,
    needs_action: Vec<HeldNode<'a>>,
    assumptions: &'static [&'static str],
    gaps: BTreeSet<&'a Gap>,
}

pub(super) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let input = args.input.load(connection, RETAIN_NOTHING)?;
    let names = args.selection.resolve(&input)?;
    let max_unavailable = match args.max_unavailable {
        Limit::Nodes(nodes) => nodes,
        Limit::Percent(percent) => (names.len() * percent / 100).max(1),
    };
    let drainer = args.drainer.choice(&input, DrainerChoice::AtWork)?;
    if let DrainerChoice::Named(drainer) = drainer
        && args.in_place
        && drainer.old_node != OldNode::Returns
    {
        bail!(
            "--in-place is for nodes that come back as they were, and under {} they do not",
            drainer.title
        );
    }
    let options = PlanOptions {
        max_unavailable,
        in_place: args.in_place,
        drainer,
    };
    let baseline = Baseline::new(input.facts(), Seconds::NODE_WORK);
    let mut forecaster = input.forecaster();
    let alone: Vec<NodeOutline> = names
        .iter()
        .flat_map(|name| forecaster.outline_of(&Request::new(&[name], Disruption::Drain(drainer))))
        .collect();
    let planned = progress::while_rehearsing(&baseline.drains_played, || {
        rolling::plan(&baseline, &mut forecaster, &alone, options)
    });
    input.warn_of_unused_acceptances(&names);
    let plan = PlanReport {
        cluster: input.loaded.context.as_deref(),
        max_unavailable,
        in_place: args.in_place,
        batches: planned.batches,
        needs_action: planned.needs_action,
        assumptions: &ASSUMPTIONS[..if planned.has_control_plane { 3 } else { 2 }],
        gaps: alone.iter().flat_map(|node| &node.gaps).collect(),
    };

    match args.output {
        Format::Json => output::print_as(Syntax::Json, &plan)?,
        Format::Yaml => output::print_as(Syntax::Yaml, &plan)?,
        Format::Text | Format::Wide => {
            output::print_screen(&plan.screen(&input.origin, args.output == Format::Wide))?
        }
        Format::Markdown | Format::Html => output::print_document(
            args.output,
            &plan.document(&input.origin, &planned.timeline),
        )?,
    }
    let nodes = (alone.iter()).map(|node| (node.gate_verdict, &node.gaps[..]));
    let batches = plan.batches.iter().map(|batch| (batch.verdict, &[][..]));
    args.fail_on.judge(&input, nodes.chain(batches))
}
