//! `wait`: blocks until a condition holds for the drains that some nodes are in now.
//!
//! A stored True proves nothing by itself, since its operator may be dead or just back. So the
//! gate opens only when a report says True both before and after a steady operator renews its
//! Lease. No clock of this machine is held against the cluster's.

mod progress;
mod pulse;
mod records;
mod waiter;

use std::process::ExitCode;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;

use crate::cli::flags::accept::AcceptFlag;
use crate::cli::flags::connection::{self, Connection};
use crate::cli::flags::selection::node_name;
use crate::cli::input::RETAIN_NOTHING;
use crate::cli::output;
use crate::cluster::{Cluster, Kind};
use crate::source::Request;
use crate::source::live::{Live, Unreachable};
use waiter::Waiter;

/// How long a server may be away at the start. After that, the address is taken to be wrong.
const CONTACT_PATIENCE: Duration = Duration::from_secs(30);
const CONTACT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = "\
It needs the operator, and the rights to get nodes, to get and list drainreports,
and to get the operator's Lease. It may be started before the cordon.

Examples:
  kubectl drain worker-1 --ignore-daemonsets && kubectl drainsight wait worker-1

  # For nodes that come back, so that pods with local volumes may wait for them
  kubectl drainsight wait worker-1 worker-2 --for SafeToReboot --timeout 30m

  # Afterwards, until the pods that waited are Ready
  kubectl uncordon worker-1 && kubectl drainsight wait worker-1 --for Recovered

Exit codes:
  0 the condition holds, 1 no operator keeps the report current or it cannot be read,
  2 wrong usage, 3 timed out")]
pub(crate) struct Args {
    /// Nodes, as NAME or node/NAME. The condition must hold for all of them at once
    #[arg(value_name = "NODE", required = true, value_parser = node_name)]
    nodes: Vec<String>,

    /// The condition of each node's record to wait for
    #[arg(
        long = "for",
        value_name = "CONDITION",
        default_value = "SafeToPowerOff",
        ignore_case = true
    )]
    condition: Condition,

    /// How long to wait, such as 90s or 1h; 0 asks only whether it holds now
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = connection::duration)]
    timeout: Duration,

    #[command(flatten)]
    accept: AcceptFlag,
}

/// The aliases are as `kubectl wait` spells them.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[value(rename_all = "verbatim")]
enum Condition {
    #[value(alias = "condition=SafeToPowerOff")]
    SafeToPowerOff,
    #[value(alias = "condition=SafeToReboot")]
    SafeToReboot,
    #[value(alias = "condition=Drained")]
    Drained,
    #[value(alias = "condition=Safe")]
    Safe,
    #[value(alias = "condition=Current")]
    Current,
    // No report holds this one, since it is of a drain that has ended.
    #[value(alias = "condition=Recovered")]
    Recovered,
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let started = Instant::now();
    let accepted = args.accept.load()?;
    let (live, has_failed) = connect(connection, args.timeout.min(CONTACT_PATIENCE))?;
    let namespaces = args
        .accept
        .is_set()
        .then(|| namespaces(&live))
        .transpose()?;
    let policy = namespaces
        .as_ref()
        .map(|cluster| accepted.in_cluster(cluster, Timestamp::now()));
    live.run(Waiter::new(&live, args, policy, started, has_failed).run())
}

/// An accepted risk may select namespaces by their labels.
fn namespaces(live: &Live) -> Result<Cluster> {
    let request = Request {
        retain: RETAIN_NOTHING,
        planned: &[],
        objects_read: &AtomicUsize::default(),
    };
    Ok(live.load(&[Kind::Namespace], None, &request)?.cluster)
}

/// Also says whether an attempt failed.
fn connect(connection: &Connection, patience: Duration) -> Result<(Live, bool)> {
    let (started, mut has_failed) = (Instant::now(), false);
    loop {
        match connection.connect() {
            Err(error) if error.is::<Unreachable>() && started.elapsed() < patience => {
                if !std::mem::replace(&mut has_failed, true) {
                    output::warning(&format!("{error}; trying again"));
                }
                std::thread::sleep(CONTACT_INTERVAL);
            }
            result => return Ok((result?, has_failed)),
        }
    }
}
