//! `show`: a stored DrainReport, once or as it changes, or the story of a whole roll.

mod report;
mod roll;
mod since;
mod stored;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use jiff::Timestamp;

use self::since::Since;
use crate::assess::{Assessment, Policy};
use crate::cli::WrongUsage;
use crate::cli::answer::{Answer, AnswerFlags};
use crate::cli::flags::accept::AcceptFlag;
use crate::cli::flags::connection::Connection;
use crate::cli::flags::selection::LabelQuery;
use crate::cli::input::{self, RETAIN_NOTHING};
use crate::cli::output::{self, Format};
use crate::cli::teams::Teams;
use crate::cluster::{Cluster, Kind};
use crate::source::{files, is_stdin};

#[derive(clap::Args)]
#[command(after_help = "\
Reports are kept by the operator. Without it, use `forecast`. One name shows that
report. Several, or -l, --since or --rehearsal, tell one story for the roll.

Examples:
  # What did the drain cost, and where did the time go?
  kubectl drainsight show worker-1 --timeline

  # Follow a drain, starting before it does
  kubectl drainsight show worker-1 --watch

  # What happened in tonight's roll?
  kubectl drainsight show -l pool=general --since 8h

  # A page for the ticket, with what went otherwise than rehearsed
  kubectl drainsight show --rehearsal rehearsal.json -o html")]
pub(crate) struct Args {
    /// Nodes or reports; a report that the operator made is named after its node
    #[arg(
        value_name = "NAME",
        value_parser = report_name,
        required_unless_present_any = ["selector", "since", "rehearsal"]
    )]
    names: Vec<String>,

    /// Choose nodes by label, such as pool=blue; those that the roll has deleted count too
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<LabelQuery>,

    /// Take the drains since then: a duration such as 2h or 1d, or a time such as
    /// 2026-01-31T22:00:00Z [default: those of the latest roll]
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    since: Option<Since>,

    /// Compare the roll with this JSON or YAML of rehearse or plan. With no names, it also chooses
    /// the nodes
    #[arg(long, value_name = "FILE")]
    rehearsal: Option<PathBuf>,

    /// Show one report again whenever it changes, until interrupted
    #[arg(short, long, conflicts_with = "fail_on")]
    watch: bool,

    /// Read saved reports, not the cluster: a JSON or YAML file, a folder, or - for standard
    /// input; may be repeated
    #[arg(
        short = 'f',
        long = "filename",
        value_name = "FILE",
        conflicts_with = "watch"
    )]
    paths: Vec<PathBuf>,

    /// The format; wide adds a row for every pod, and all that a stuck report leaves out
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    accept: AcceptFlag,

    #[command(flatten)]
    answer: AnswerFlags,

    /// Tell what happened, in order, with durations
    #[arg(long)]
    timeline: bool,
}

impl Args {
    /// The report's name, unless a roll is asked about.
    fn only_report(&self) -> Option<&str> {
        let is_plain = self.selector.is_none() && self.since.is_none() && self.rehearsal.is_none();
        match &self.names[..] {
            [name] if is_plain => Some(name),
            _ => None,
        }
    }
}

/// Takes `drainreport/NAME` and `node/NAME` too.
fn report_name(text: &str) -> Result<String, &'static str> {
    let name = text.rsplit('/').next().unwrap_or(text);
    let is_valid = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    is_valid
        .then(|| name.to_owned())
        .ok_or("a report's name has only letters, digits, hyphens and dots")
}

/// How reports are shown.
struct View<'a> {
    args: &'a Args,
    policy: Policy<'a>,
    /// The objects whose labels select and group its pods.
    labelled: &'a Cluster,
    teams: Teams<'a>,
    /// For the commands that it suggests.
    kubectl_flags: Vec<String>,
}

impl View<'_> {
    fn answer<'a>(&'a self, assessment: &'a Assessment) -> Answer<'a> {
        let (flags, format) = (&self.args.answer, self.args.output);
        flags.on(assessment, self.labelled, self.teams.clone(), format)
    }
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    if args.output == Format::Fixes {
        bail!(
            "show replays no remedy, so it has no -o fixes; ask forecast, nodes, plan, rehearse or check"
        );
    }
    if args.watch && args.output == Format::Html {
        bail!("a page is written once, so -o html cannot be used with --watch");
    }
    if args.watch && args.only_report().is_none() {
        bail!(WrongUsage(
            "--watch follows one report. For a roll, run this again as it goes on, or follow its \
             nodes with `kubectl get drainreports --watch`"
        ));
    }
    let inputs = args.paths.iter().chain(&args.rehearsal);
    if inputs.filter(|path| is_stdin(path)).count() > 1 {
        bail!("standard input can be read only once; give -f or --rehearsal a file");
    }
    let accepted = args.accept.load()?;
    let labelled = labelled_objects(args, connection)?;
    let view = View {
        args,
        labelled: &labelled,
        policy: accepted.in_cluster(&labelled, Timestamp::now()),
        teams: args.answer.group_by.teams(
            [],
            &labelled,
            connection.namespace.as_deref(),
            args.output,
        ),
        kubectl_flags: connection.kubectl_flags(),
    };
    match (args.only_report(), &args.paths[..]) {
        (None, _) => roll::show(connection, &view),
        (Some(name), []) => report::show_live(&connection.connect()?, name, &view),
        (Some(name), paths) => report::show_saved(&stored::from_files(paths)?, name, &view),
    }
}

/// A report has no labels of namespaces or workloads, so those are read beside it where needed.
fn labelled_objects(args: &Args, connection: &Connection) -> Result<Cluster> {
    let mut kinds = vec![Kind::Namespace];
    if args.answer.group_by.needs_labels() {
        kinds.extend(Kind::WORKLOADS.into_iter().chain([Kind::Pod]));
    } else if !args.accept.is_set() {
        return Ok(Cluster::default());
    }
    let loaded = input::read(RETAIN_NOTHING, |request| match &args.paths[..] {
        [] => connection.connect()?.load(&kinds, None, request),
        paths if paths.iter().any(|path| is_stdin(path)) => {
            bail!("--accept and --group-by LABEL read the input twice: save it in a file")
        }
        paths => files::load(paths, &[], request),
    })?;
    if loaded.cluster.count(Kind::Namespace) == 0 {
        output::warning("no Namespace was read, so none has labels to select or group it by");
    }
    Ok(loaded.cluster)
}
