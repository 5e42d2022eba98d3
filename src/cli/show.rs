//! `show`: a stored DrainReport, once or as it changes.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use futures::StreamExt;
use kube::api::ListParams;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};

use super::connection::Connection;
use super::output::{self, Format, List, Syntax};
use super::render::report::Reports;
use super::selection::nearest;
use crate::api::DrainReport;
use crate::source::files;
use crate::source::live::Live;

const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[2J";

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
pub(super) struct Args {
    /// The report; one that the operator made is named after its node
    #[arg(value_parser = report_name)]
    name: String,

    /// Show it again whenever it changes, until interrupted
    #[arg(short, long)]
    watch: bool,

    /// Read saved reports, not the cluster: a JSON or YAML file, or - for standard input
    #[arg(
        short = 'f',
        long = "filename",
        value_name = "FILE",
        conflicts_with = "watch"
    )]
    path: Option<PathBuf>,

    /// The format; wide adds a row for every pod
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// Fold nothing away: give every finding of every pod
    #[arg(long)]
    all: bool,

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

pub(super) fn run(args: &Args, connection: &Connection) -> Result<()> {
    if let Some(path) = &args.path {
        let report = saved(path, &args.name)?;
        return output::print(|out| write(&report, &files::name_of(path), args, out));
    }
    let live = connection.connect()?;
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
            return follow(&live, api, &origin, args);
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
        follow(&live, api, &origin, args)
    } else {
        output::print(|out| write(&report, &origin, args, out))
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

fn follow(live: &Live, api: Api<DrainReport>, origin: &str, args: &Args) -> Result<()> {
    let redraws = io::stdout().is_terminal() && matches!(args.output, Format::Text | Format::Wide);
    let separator: &[u8] = match args.output {
        _ if redraws => CLEAR_SCREEN,
        Format::Json => b"",
        Format::Yaml | Format::Text | Format::Wide => b"---\n",
        Format::Markdown => b"\n",
    };
    let config = watcher::Config::default().fields(&format!("metadata.name={}", args.name));
    live.run(async {
        let mut events = std::pin::pin!(watcher(api, config).default_backoff());
        let (mut shown, mut is_broken) = (Vec::new(), false);
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Apply(report) | watcher::Event::InitApply(report)) => {
                    let mut frame = separator.to_vec();
                    write(&report, origin, args, &mut frame)?;
                    if (frame != shown || is_broken)
                        && !output::try_print(|out| out.write_all(&frame))?
                    {
                        break;
                    }
                    (shown, is_broken) = (frame, false);
                }
                Ok(watcher::Event::Delete(_)) => {
                    output::note("The report was deleted; waiting for the next.")
                }
                Ok(watcher::Event::Init | watcher::Event::InitDone) => {}
                Err(
                    watcher::Error::InitialListFailed(kube::Error::Api(status))
                    | watcher::Error::WatchStartFailed(kube::Error::Api(status))
                    | watcher::Error::WatchError(status),
                ) if status.is_forbidden() => {
                    bail!("cannot watch reports in {origin}: {}", status.message)
                }
                Err(_) if is_broken => {}
                Err(_) => {
                    output::warning("the watch broke, so this may be out of date; trying again");
                    is_broken = true;
                }
            }
        }
        Ok(())
    })
}

fn write(report: &DrainReport, origin: &str, args: &Args, out: &mut dyn Write) -> io::Result<()> {
    let mut report = report.clone();
    report.metadata.managed_fields = None;
    if !matches!(args.output, Format::Json | Format::Yaml) {
        for pod in report.status.iter_mut().flat_map(|status| &mut status.pods) {
            let remedies = Vec::from_iter(pod.findings.iter().map(|f| pod.remedy_now(f)));
            for (finding, remedy) in pod.findings.iter_mut().zip(remedies) {
                finding.remedy = remedy;
            }
        }
    }
    let view = report
        .status
        .as_ref()
        .map(|status| Reports::stored(&report, status, origin, args.all));
    match (args.output, view) {
        (Format::Json, _) => Syntax::Json.write(&List::of(&[&report]), out),
        (Format::Yaml, _) => Syntax::Yaml.write(&List::of(&[&report]), out),
        (_, None) => writeln!(
            out,
            "Report {} has no status yet. Is the operator running?",
            args.name
        ),
        (Format::Markdown, Some(view)) => view.markdown().write(out),
        (_, Some(view)) if args.timeline => view.timeline_screen().write(out),
        (format, Some(view)) => view.screen(format == Format::Wide).write(out),
    }
}
