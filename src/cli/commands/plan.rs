//! `plan`: batches for a rolling upgrade, and the nodes that need somebody first.

use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Result, bail};

use crate::assess;
use crate::cli::flags::connection::Connection;
use crate::cli::flags::drain::DrainFlags;
use crate::cli::progress;
use crate::cli::{json, view};
use crate::forecast::{Disruption, DrainerChoice, OldNode};
use crate::rolling::{self, Baseline, PlanOptions, Seconds};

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
pub(crate) struct Args {
    #[command(flatten)]
    drain: DrainFlags,

    /// The most nodes in a batch: a number, or a percentage of those chosen
    #[arg(long, value_name = "N", default_value = "1")]
    max_unavailable: Limit,

    /// Also batch the nodes whose pods only wait for the node to come back, such as those with
    /// local disks, and say what is down meanwhile
    #[arg(long)]
    in_place: bool,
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

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let input = args.drain.load(connection)?;
    let names = args.drain.selection.resolve(&input)?;
    let max_unavailable = match args.max_unavailable {
        Limit::Nodes(nodes) => nodes,
        Limit::Percent(percent) => (names.len() * percent / 100).max(1),
    };
    let drainer = args.drain.choice(&input, DrainerChoice::AtWork)?;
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
    let (drain, policy) = (Disruption::Drain(drainer), input.policy());
    let (alone, evidence) = assess::each_alone(&mut forecaster, &names, drain, policy);
    let plan = progress::while_rehearsing(&baseline.drains_played, || {
        rolling::plan(
            &baseline,
            &mut forecaster,
            (&alone, evidence),
            policy,
            options,
        )
    });
    let mut assessment = plan.evidence.judge(policy);
    input.advise(&mut assessment, drain, None, connection);
    input.warn_of_unused_acceptances(&names);

    let answer = args.drain.answer(&assessment, &input, connection);
    let body = || json::plan::Plan::new(input.context(), &plan, options, &assessment);
    let page = || view::plan::page(&answer, &plan, options, &input.origin);
    answer.print(body, page)
}
