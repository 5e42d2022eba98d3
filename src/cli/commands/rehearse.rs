//! `rehearse`: a whole upgrade, played step by step.

use std::process::ExitCode;

use anyhow::Result;
use jiff::SignedDuration;

use crate::cli::answer::AnswerFlags;
use crate::cli::flags::connection::Connection;
use crate::cli::flags::drainer::DrainerFlag;
use crate::cli::flags::selection::Selection;
use crate::cli::input::{ForecastInput, RETAIN_NOTHING};
use crate::cli::output::{self, Format};
use crate::cli::progress;
use crate::cli::{json, view};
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
    selection: Selection,

    #[command(flatten)]
    drainer: DrainerFlag,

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

    #[command(flatten)]
    input: ForecastInput,

    /// The format; wide adds a row for every step and workload
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    answer: AnswerFlags,
}

fn node_time(text: &str) -> Result<Seconds, &'static str> {
    match text.parse::<SignedDuration>() {
        Ok(time) if !time.is_negative() => Ok(Seconds::exactly(time.as_secs())),
        _ => Err("expected a duration such as 90s, 8m or 1h30m"),
    }
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let input = args
        .input
        .load(&connection.without_namespace(), RETAIN_NOTHING)?;
    let upgrade = Upgrade {
        nodes: &args.selection.resolve_in_order(&input)?,
        keeps_order: args.selection.names_nodes(),
        drainer: args.drainer.choice(&input, DrainerChoice::Auto)?,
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

    let teams = args
        .answer
        .group_by
        .teams(&input.snapshot, connection, args.output);
    let answer = args
        .answer
        .on(&assessment, &input.snapshot, &teams, args.output);
    let body = || {
        json::rehearsal::Rehearsal::new(input.loaded.context.as_deref(), &rehearsal, &assessment)
    };
    let page = || view::rehearsal::page(&answer, &rehearsal, input.drainers(), &input.origin);
    output::print(|out| answer.write(body, page, out))?;
    args.answer.fail_on.exit_code(&answer)
}
