//! `nodes`: every node's verdict, were it drained alone.

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::Result;

use crate::assess;
use crate::cli::flags::connection::Connection;
use crate::cli::flags::drain::DrainFlags;
use crate::cli::{json, view};
use crate::forecast::{Disruption, DrainerChoice};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Every node, the worst first
  kubectl drainsight nodes

  # Why does Karpenter never remove some of them?
  kubectl drainsight nodes --drainer karpenter

  # Would Saturday's upgrade hang, in any cluster?
  for c in $(kubectl config get-contexts -o name); do
    kubectl drainsight nodes --context \"$c\" --fail-on blocked
  done")]
pub(crate) struct Args {
    #[command(flatten)]
    drain: DrainFlags,
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let input = args.drain.load(connection)?;
    let drain = Disruption::Drain(args.drain.drainer.choice(&input, DrainerChoice::AtWork)?);
    let names = args.drain.selection.resolve(&input)?;
    let (mut nodes, evidence) =
        assess::each_alone(&mut input.forecaster(), &names, drain, input.policy());
    nodes.sort_by_key(|node| Reverse(node.assessment.verdict()));
    let mut assessment = evidence.judge(input.policy());
    input.advise(&mut assessment, drain, None, connection);
    input.warn_of_unused_acceptances(&names);

    let answer = args.drain.answer(&assessment, &input, connection);
    let body = || json::nodes::Nodes::new(input.context(), &nodes);
    let page = || view::nodes::page(&answer, &nodes, &input.origin);
    answer.print(body, page)
}
