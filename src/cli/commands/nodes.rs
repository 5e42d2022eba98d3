//! `nodes`: every node's verdict, were it drained alone.

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::Result;

use crate::assess;
use crate::cli::answer::AnswerFlags;
use crate::cli::flags::connection::Connection;
use crate::cli::flags::drainer::DrainerFlag;
use crate::cli::flags::selection::Selection;
use crate::cli::input::{ForecastInput, RETAIN_NOTHING};
use crate::cli::output::{self, Format};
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
    selection: Selection,

    #[command(flatten)]
    input: ForecastInput,

    #[command(flatten)]
    drainer: DrainerFlag,

    /// The format; wide counts the pods by fate
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    answer: AnswerFlags,
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let input = args
        .input
        .load(&connection.without_namespace(), RETAIN_NOTHING)?;
    let drain = Disruption::Drain(args.drainer.choice(&input, DrainerChoice::AtWork)?);
    let names = args.selection.resolve(&input)?;
    let (mut nodes, evidence) =
        assess::each_alone(&mut input.forecaster(), &names, drain, input.policy());
    nodes.sort_by_key(|node| Reverse(node.assessment.verdict()));
    let mut assessment = evidence.judge(input.policy());
    input.advise(&mut assessment, drain, None, connection);
    input.warn_of_unused_acceptances(&names);

    let teams = args
        .answer
        .group_by
        .teams(&input.snapshot, connection, args.output);
    let answer = args
        .answer
        .on(&assessment, &input.snapshot, &teams, args.output);
    let body = || json::nodes::Nodes::new(input.loaded.context.as_deref(), &nodes);
    let page = || view::nodes::page(&answer, &nodes, &input.origin);
    output::print(|out| answer.write(body, page, out))?;
    args.answer.fail_on.exit_code(&answer)
}
