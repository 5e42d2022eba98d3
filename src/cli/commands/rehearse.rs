//! `rehearse`: a whole upgrade, played step by step.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::ValueHint;

use super::rehearse_plan;
use crate::api::Trigger;
use crate::cli::flags::connection::Connection;
use crate::cli::flags::drain::DrainFlags;
use crate::cli::flags::fleet::FleetFlags;
use crate::cli::flags::node_time::NodeTimeFlag;
use crate::cli::fleet::Outlet;
use crate::cli::input::LoadedInput;
use crate::cli::progress;
use crate::cli::{WrongUsage, json, view};
use crate::cluster::Text;
use crate::forecast::{Disruption, DrainerChoice, NodeCount};
use crate::rolling::{self, Baseline, Upgrade};

#[derive(clap::Args)]
#[command(after_help = "\
Named nodes go in the order given. Otherwise the drainer decides the order. The drainer is
the one that each node's labels show, unless --drainer names one.

Examples:
  # Will the upgrade of this node group finish, and who gets hurt?
  kubectl drainsight rehearse -l eks.amazonaws.com/nodegroup=general

  # Patch three nodes in place, with a reboot of 8 minutes each
  kubectl drainsight rehearse worker-1 worker-2 worker-3 --node-time 8m

  # Replace every node, two at a time, and fail if the roll would stop
  kubectl drainsight rehearse --max-surge 2 --max-unavailable 0 --fail-on blocked

  # Play the batches that plan -o json wrote
  kubectl drainsight rehearse --plan plan.json

  # A page for the change ticket, with a section for each team
  kubectl drainsight rehearse -l pool=general --group-by team --accept accept.yaml -o html")]
pub(crate) struct Args {
    #[command(flatten)]
    drain: DrainFlags,

    /// Rehearse the batches that plan wrote as JSON or YAML: a file, or - for standard input
    #[arg(
        long,
        value_name = "FILE",
        value_hint = ValueHint::FilePath,
        conflicts_with_all = ["nodes", "selector", "max_surge", "max_unavailable"]
    )]
    plan: Option<PathBuf>,

    /// How many nodes of a step get a new node first, and are then deleted: a number or a
    /// percentage [default: the drainer's]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    max_surge: Option<NodeCount>,

    /// How many nodes a step drains without adding a new node first: a number or a percentage
    /// [default: the drainer's]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    max_unavailable: Option<NodeCount>,

    #[command(flatten)]
    node_time: NodeTimeFlag,

    #[command(flatten)]
    fleet: FleetFlags,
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
    if let Some(path) = &args.plan {
        if args.fleet.is_asked_for(connection) {
            bail!(WrongUsage(
                "a plan is for one cluster, so --plan cannot be used with a fleet"
            ));
        }
        return rehearse_plan::run(path, &args.drain, &args.node_time, connection);
    }
    let question = args.drain.question("a roll in each of", &args.fleet);
    question.put(connection, &|member, outlet| ask(args, member, outlet))
}

fn ask(args: &Args, connection: &Connection, outlet: Outlet) -> Result<ExitCode> {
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
    let (past_drains, node_time) = (input.past_drains(), args.node_time.seconds());
    let baseline = Baseline::new(input.facts(), &past_drains, node_time);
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
    let drain = Disruption::Drain(upgrade.drainer);
    (args.drain).settle_fixes(&mut assessment, (&input, connection), drain, |facts| {
        let again = rolling::rehearse(&Baseline::new(facts, &past_drains, node_time), &upgrade);
        Some(again.ok()?.evidence)
    });

    let answer = args.drain.answer(&assessment, &input, connection);
    let body = || json::rehearsal::Rehearsal::new(input.context(), &rehearsal, &assessment);
    let page = || view::rehearsal::page(&answer, &rehearsal, input.drainers(), &input.origin);
    let body = || json::times::WithTimes::new(body(), &rehearsal.times, &answer.teams);
    let page = || page().with_times(&answer, &rehearsal.times, view::times::Unit::Step);
    let outlet = outlet.timed(rehearsal.seconds());
    outlet.deliver(&answer, body, page)
}
