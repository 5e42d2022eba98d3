//! `nodes`: every node's verdict, were it drained alone.

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::Result;

use crate::api::Trigger;
use crate::assess;
use crate::cli::flags::connection::Connection;
use crate::cli::flags::drain::DrainFlags;
use crate::cli::flags::fleet::FleetFlags;
use crate::cli::fleet::Outlet;
use crate::cli::{json, view};
use crate::forecast::{self, Disruption, DrainerChoice};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Every node, the worst first
  kubectl drainsight nodes

  # Why does Karpenter never remove some of them?
  kubectl drainsight nodes --drainer karpenter

  # Which nodes expire next, and what is forced out then?
  kubectl drainsight nodes --trigger expiry

  # Would Saturday's upgrade hang, in any cluster?
  kubectl drainsight nodes --all-contexts --fail-on blocked")]
pub(crate) struct Args {
    #[command(flatten)]
    drain: DrainFlags,

    #[command(flatten)]
    fleet: FleetFlags,
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let question = args
        .drain
        .question("each node drained alone, in", &args.fleet);
    question.put(connection, &|member, outlet| ask(args, member, outlet))
}

fn ask(args: &Args, connection: &Connection, outlet: Outlet) -> Result<ExitCode> {
    let mut input = args.drain.load(connection)?;
    let mut occasion = args.drain.occasion.occasion();
    occasion.fallback_trigger = Some(Trigger::Consolidation);
    input.set_occasion(occasion);
    let drain = Disruption::Drain(args.drain.choice(&input, DrainerChoice::AtWork)?);
    let mut names = args.drain.selection.resolve(&input)?;
    args.drain.narrow(&input, &mut names)?;
    let every_node = input
        .snapshot
        .nodes()
        .iter()
        .map(|it| it.meta.name.as_str());
    let expiries = match occasion.trigger {
        Some(Trigger::Expiry) => forecast::expiries(&input.snapshot, every_node),
        _ => Vec::new(),
    };
    let (mut nodes, evidence) = assess::each_with(
        &mut input.forecaster(),
        &names,
        &expiries,
        drain,
        input.policy(),
    );
    nodes.sort_by_key(|node| {
        let expiry = node.expiry.as_ref().map(|expiry| expiry.at);
        (expiry.is_none(), expiry, Reverse(node.assessment.verdict()))
    });
    let mut assessment = evidence.judge(input.policy());
    input.advise(&mut assessment, drain, None, connection);
    input.warn_of_unused_acceptances(&names);
    (args.drain).settle_fixes(
        &mut assessment,
        (&input, connection),
        drain,
        |(snapshot, rules, now)| {
            let forecaster = &mut forecast::Forecaster::new(snapshot, rules, now);
            Some(assess::each_with(forecaster, &names, &expiries, drain, input.policy()).1)
        },
    );

    let answer = args.drain.answer(&assessment, &input, connection);
    let body = || json::nodes::Nodes::new(input.context(), &nodes);
    let page = || view::nodes::page(&answer, &nodes, &input.origin);
    outlet.deliver(&answer, body, page)
}
