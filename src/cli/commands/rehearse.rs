//! `rehearse`: a whole upgrade, played step by step.

use std::process::ExitCode;

use anyhow::Result;
use jiff::SignedDuration;

use crate::api::Trigger;
use crate::cli::flags::connection::Connection;
use crate::cli::flags::drain::DrainFlags;
use crate::cli::input::LoadedInput;
use crate::cli::progress;
use crate::cli::{json, view};
use crate::cluster::Text;
use crate::forecast::{Disruption, DrainerChoice, NodeCount};
use crate::rolling::{self, Baseline, Seconds, Upgrade};

#[derive(clap::Args)]
#[command(after_help = "\
Named nodes go in the order given, and others in their drainer's. The drainer is
the one that each node's labels show, unless --drainer names one.

Examples:
  # Will the upgrade of this node group finish, and who gets hurt?
  kubectl drainsight rehearse -l eks.amazonaws.com/nodegroup=general

  # Patch three nodes in place, with a reboot of 8 minutes each
  kubectl drainsight rehearse worker-1 worker-2 worker-3 --node-time 8m

  # Replace every node, two at a time, and fail if the roll would stop
  kubectl drainsight rehearse --max-surge 2 --max-unavailable 0 --fail-on blocked

  # A page for the change ticket, with a section for each team
  kubectl drainsight rehearse -l pool=general --group-by team --accept accept.yaml -o html")]
pub(crate) struct Args {
    #[command(flatten)]
    drain: DrainFlags,

    /// How many nodes of a step get a new node first, and are then deleted: a number or a
    /// percentage [default: the drainer's]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    max_surge: Option<NodeCount>,

    /// How many more nodes a step drains, with no new node first: a number or a percentage
    /// [default: the drainer's]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    max_unavailable: Option<NodeCount>,

    /// How long a node takes to be patched or replaced, such as 90s or 8m [default: 2m to 10m]
    #[arg(long, value_name = "DURATION", value_parser = node_time, allow_hyphen_values = true)]
    node_time: Option<Seconds>,
}

fn node_time(text: &str) -> Result<Seconds, &'static str> {
    match text.parse::<SignedDuration>() {
        Ok(time) if !time.is_negative() => Ok(Seconds::exactly(time.as_secs())),
        _ => Err("expected a duration such as 90s, 8m or 1h30m"),
    }
}

/// The nodes that `--with` makes drift, unless the flags ask about another roll than Karpenter's.
fn drifted_nodes<'a>(
    args: &Args,
    input: &'a LoadedInput,
    drainer: DrainerChoice,
) -> Option<&'a [Text]> {
    let is_of_drift = args.drain.selection.is_empty()
        && matches!(args.drain.occasion.trigger(), None | Some(Trigger::Drift))
        && !matches!(drainer, DrainerChoice::Named(drainer) if !drainer.has_triggers());
    Some(input.drifted_nodes()).filter(|nodes| is_of_drift && !nodes.is_empty())
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let input = args.drain.load(connection)?;
    let mut names = args.drain.selection.resolve_in_order(&input)?;
    args.drain.narrow(&input, &mut names)?;
    let drainer = args.drain.choice(&input, DrainerChoice::Auto)?;
    if let Some(drifted) = drifted_nodes(args, &input, drainer) {
        names = drifted.iter().map(Text::as_str).collect();
    }
    let upgrade = Upgrade {
        nodes: &names,
        keeps_order: args.drain.selection.names_nodes(),
        drainer,
        max_surge: args.max_surge,
        max_unavailable: args.max_unavailable,
    };
    let node_work = args.node_time.unwrap_or(Seconds::NODE_WORK);
    let baseline = Baseline::new(input.facts(), node_work);
    let rehearsal = progress::while_rehearsing(&baseline.drains_played, || {
        rolling::rehearse(&baseline, &upgrade)
    })?;
    let mut assessment = rehearsal.evidence.judge(input.policy());
    input.advise(
        &mut assessment,
        Disruption::Drain(upgrade.drainer),
        None,
        connection,
    );
    input.warn_of_unused_acceptances(upgrade.nodes);

    let answer = args.drain.answer(&assessment, &input, connection);
    let body = || json::rehearsal::Rehearsal::new(input.context(), &rehearsal, &assessment);
    let page = || view::rehearsal::page(&answer, &rehearsal, input.drainers(), &input.origin);
    answer.print(body, page)
}
