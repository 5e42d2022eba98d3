//! `show`: a stored DrainReport, once or as it changes.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::StreamExt;
use jiff::Timestamp;
use kube::api::ListParams;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};

use crate::api::{DrainReport, DrainReportStatus, Gap};
use crate::assess::{Assessment, Evidence, Policy};
use crate::cli::answer::{Answer, AnswerFlags};
use crate::cli::flags::accept::AcceptFlag;
use crate::cli::flags::connection::Connection;
use crate::cli::freshness;
use crate::cli::input::{self, RETAIN_NOTHING};
use crate::cli::output::{self, Format, List};
use crate::cli::teams::Teams;
use crate::cli::view::{self, reports::Stored};
use crate::cluster::{Cluster, Kind};
use crate::source::files;
use crate::source::live::Live;
use crate::wording::{nearest, some_of};

const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[2J";
/// A watch hears nothing when the operator dies, so the Lease is read this often.
const LEASE_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "\
Reports are kept by the operator. Without it, use `forecast`.

Examples:
  # What did the drain cost?
  kubectl drainsight show worker-1

  # Where did the time go?
  kubectl drainsight show worker-1 --timeline

  # Follow a drain, starting before it does
  kubectl drainsight show worker-1 --watch")]
pub(crate) struct Args {
    /// The report; one that the operator made is named after its node
    #[arg(value_parser = report_name)]
    name: String,

    /// Show it again whenever it changes, until interrupted
    #[arg(short, long, conflicts_with = "fail_on")]
    watch: bool,

    /// Read saved reports, not the cluster: a JSON or YAML file, or - for standard input
    #[arg(
        short = 'f',
        long = "filename",
        value_name = "FILE",
        conflicts_with = "watch"
    )]
    path: Option<PathBuf>,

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

/// How a report is shown.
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
    if args.watch && args.output == Format::Html {
        bail!("a page is written once, so -o html cannot be used with --watch");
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
    match &args.path {
        Some(path) => {
            let report = saved(path, &args.name)?;
            show_once(&as_shown(report, None), &files::name_of(path), &view)
        }
        None => show_live(&connection.connect()?, &view),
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
    let loaded = input::read(RETAIN_NOTHING, |request| match &args.path {
        Some(path) if path == Path::new("-") => {
            bail!("--accept and --group-by LABEL read the input twice: save it in a file")
        }
        Some(path) => files::load(std::slice::from_ref(path), &[], request),
        None => connection.connect()?.load(&kinds, None, request),
    })?;
    if loaded.cluster.count(Kind::Namespace) == 0 {
        output::warning("no Namespace was read, so none has labels to select or group it by");
    }
    Ok(loaded.cluster)
}

fn show_live(live: &Live, view: &View) -> Result<ExitCode> {
    let args = view.args;
    let origin = format!("cluster {}", live.name);
    let api: Api<DrainReport> = Api::all(live.client.clone());
    let found = live
        .call(api.get_opt(&args.name))
        .with_context(|| format!("cannot read reports in {origin}"))?;
    let Some(report) = found else {
        let known = live.call(api.list_metadata(&ListParams::default()));
        let known = known.with_context(|| {
            format!(
                "cannot list reports in {origin}; is the operator installed? `forecast` needs none"
            )
        })?;
        if args.watch {
            output::note(&format!("Waiting for report {} in {origin}.", args.name));
            return follow(live, api, &origin, view);
        }
        let names = known
            .iter()
            .filter_map(|report| report.metadata.name.as_deref());
        bail!(
            "there is no report {} in {origin}{}",
            args.name,
            nearest(&args.name, names)
        );
    };
    if args.watch {
        follow(live, api, &origin, view)
    } else {
        let doubt = live.run(freshness::operator_doubt(live, &report));
        show_once(&as_shown(report, doubt), &origin, view)
    }
}

fn saved(path: &Path, name: &str) -> Result<DrainReport> {
    let file = files::name_of(path);
    let parse = |json: &Vec<u8>| {
        serde_json::from_slice(json)
            .map_err(|error| anyhow!("{file}: a DrainReport cannot be read: {error}"))
    };
    let reports = files::objects_of_kind(path, "DrainReport")?
        .iter()
        .map(parse)
        .collect::<Result<Vec<DrainReport>>>()?;
    let hint = nearest(
        name,
        reports
            .iter()
            .filter_map(|report| report.metadata.name.as_deref()),
    );
    reports
        .into_iter()
        .rfind(|report| report.name_any() == name)
        .with_context(|| format!("there is no report {name} in {file}{hint}"))
}

fn follow(live: &Live, api: Api<DrainReport>, origin: &str, view: &View) -> Result<ExitCode> {
    let args = view.args;
    let redraws = io::stdout().is_terminal() && matches!(args.output, Format::Text | Format::Wide);
    let separator: &[u8] = match args.output {
        _ if redraws => CLEAR_SCREEN,
        Format::Json => b"",
        Format::Yaml | Format::Text | Format::Wide => b"---\n",
        Format::Markdown | Format::Html => b"\n",
    };
    let config = watcher::Config::default().fields(&format!("metadata.name={}", args.name));
    live.run(async {
        let mut events = std::pin::pin!(watcher(api, config).default_backoff());
        let (mut shown, mut is_broken) = (Vec::new(), false);
        let mut latest = None;
        loop {
            let event = match tokio::time::timeout(LEASE_INTERVAL, events.next()).await {
                Ok(None) => break,
                Ok(Some(event)) => Some(event),
                Err(_) => None,
            };
            match event {
                None => {}
                Some(Ok(watcher::Event::Apply(report) | watcher::Event::InitApply(report))) => {
                    latest = Some(report);
                    if std::mem::take(&mut is_broken) {
                        shown.clear();
                    }
                }
                Some(Ok(watcher::Event::Delete(_))) => {
                    latest = None;
                    output::note("The report was deleted; waiting for the next.")
                }
                Some(Ok(watcher::Event::Init | watcher::Event::InitDone)) => {}
                Some(Err(
                    watcher::Error::InitialListFailed(kube::Error::Api(status))
                    | watcher::Error::WatchStartFailed(kube::Error::Api(status))
                    | watcher::Error::WatchError(status),
                )) if status.is_forbidden() => {
                    bail!("cannot watch reports in {origin}: {}", status.message)
                }
                Some(Err(_)) if is_broken => {}
                Some(Err(_)) => {
                    output::warning("the watch broke, so this may be out of date; trying again");
                    is_broken = true;
                }
            }
            let Some(report) = &latest else {
                continue;
            };
            let doubt = freshness::operator_doubt(live, report).await;
            let report = as_shown(report.clone(), doubt);
            let mut frame = separator.to_vec();
            let assessment = judge(&report, view);
            write(&report, &view.answer(&assessment), origin, view, &mut frame)?;
            if frame != shown && !output::try_print(|out| out.write_all(&frame))? {
                break;
            }
            shown = frame;
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// `doubt` is what the operator's Lease has against the report, where there is one to ask.
fn as_shown(mut report: DrainReport, doubt: Option<String>) -> DrainReport {
    report.metadata.managed_fields = None;
    let (nodes, own_doubt) = (nodes_of(&report), freshness::own_doubt(&report));
    if let Some(status) = &mut report.status {
        for doubt in doubt.into_iter().chain(own_doubt) {
            freshness::mark_out_of_date(&nodes, status, doubt);
        }
    }
    report
}

fn nodes_of(report: &DrainReport) -> String {
    let names = report.spec.node_names.as_ref();
    names.map_or_else(|| report.name_any(), some_of)
}

fn show_once(report: &DrainReport, origin: &str, view: &View) -> Result<ExitCode> {
    let assessment = judge(report, view);
    let answer = view.answer(&assessment);
    output::print(|out| write(report, &answer, origin, view, out))?;
    answer.exit_code()
}

fn judge(report: &DrainReport, view: &View) -> Assessment {
    let Some(status) = &report.status else {
        let mut evidence = Evidence::default();
        evidence.gaps.insert(Gap::new(
            "DrainReport",
            format!(
                "Report {} has no status yet. Is the operator running?",
                view.args.name
            ),
            "Nothing is judged.",
        ));
        return evidence.judge(view.policy);
    };
    let nodes = nodes_of(report);
    Evidence::of_status(&nodes, status)
        .with_stored_verdict(&nodes, status)
        .judge(view.policy)
}

fn write(
    report: &DrainReport,
    answer: &Answer,
    origin: &str,
    view: &View,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (reports, no_status) = ([report], DrainReportStatus::default());
    let stored = Stored {
        report,
        status: report.status.as_ref().unwrap_or(&no_status),
        origin,
        kubectl_flags: &view.kubectl_flags,
        with_timeline: view.args.timeline,
    };
    let page = || view::reports::of_stored(answer, &stored);
    answer.write(|| List::of(&reports), page, out)
}
