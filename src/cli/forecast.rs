//! `forecast`: some nodes, drained together or failing together.

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::connection::Connection;
use super::drainer::DrainerFlag;
use super::fail_on::FailOn;
use super::input::{ForecastInput, LoadedInput, RETAIN_NOTHING};
use super::output::{self, Format, List, Syntax};
use super::render::report::Reports;
use super::selection::Selection;
use super::teams::GroupBy;
use crate::api::{DrainReport, DrainReportSpec, Phase, PodReport};
use crate::dry_run::DryRun;
use crate::forecast::{
    Disruption, DrainSigns, DrainerChoice, NodeForecast, Remedies, Request, ServerAnswers,
};

/// Names the cluster in a report that is printed and not stored.
const CLUSTER_ANNOTATION: &str = "drainsight.io/cluster";

#[derive(clap::Args)]
#[command(after_help = "\
With no node and no selector, it takes the nodes that are being drained now.

Examples:
  # One node
  kubectl drainsight forecast worker-1

  # A whole zone at once, for a change ticket
  kubectl drainsight forecast -l topology.kubernetes.io/zone=b -o markdown

  # A section for each team, without the risks that are known
  kubectl drainsight forecast -l pool=general --group-by team --accept accept.yaml

  # Do not drain if a pod is known to be lost or blocked
  kubectl drainsight forecast worker-1 --fail-on blocked &&
    kubectl drain worker-1 --ignore-daemonsets

  # As GKE would drain it in an upgrade
  kubectl drainsight forecast worker-1 --drainer gke

  # Do we survive losing a zone?
  kubectl drainsight forecast -l topology.kubernetes.io/zone=b --failure

  # Also ask the API server whether it would admit each replacement
  kubectl drainsight forecast worker-1 --server-dry-run

  # Would this fix help?
  kubectl drainsight forecast worker-1 --with fix.yaml

  # From a dump
  kubectl drainsight forecast worker-1 -f cluster.json")]
pub(super) struct Args {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    input: ForecastInput,

    #[command(flatten)]
    drainer: DrainerFlag,

    /// The nodes stop without warning and stay down, in place of being drained
    #[arg(long, conflicts_with = "drainer")]
    failure: bool,

    /// The format; wide adds a row for every pod
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    group_by: GroupBy,

    /// Fold nothing away: give every finding of every pod
    #[arg(long)]
    all: bool,

    /// Ask the API server to admit each distinct replacement, with dryRun=All, and whether its
    /// ConfigMaps and Secrets exist. Nothing is stored or evicted
    #[arg(long)]
    server_dry_run: bool,

    #[command(flatten)]
    fail_on: FailOn,
}

pub(super) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    if args.server_dry_run && args.input.is_saved() {
        bail!("--server-dry-run asks the cluster's API server, so it cannot be used with -f");
    }
    if args.failure && args.selection.is_empty() {
        bail!("--failure needs the nodes that fail: name them, or select them with -l");
    }
    let input = args
        .input
        .load(&connection.without_namespace(), RETAIN_NOTHING)?;
    let disruption = match args.failure {
        true => Disruption::Failure,
        false => Disruption::Drain(args.drainer.choice(&input, DrainerChoice::AtWork)?),
    };
    let signs = DrainSigns::default();
    let draining = input
        .snapshot
        .nodes()
        .iter()
        .filter(|node| signs.on(node).is_some());
    let draining: Vec<&str> = draining.map(|node| node.meta.name.as_str()).collect();
    let nodes = if args.selection.is_empty() {
        draining.clone()
    } else {
        args.selection.resolve(&input)?
    };
    if nodes.is_empty() {
        output::note(&format!(
            "No node in {} is being drained. Name one, or see them all with `nodes`.",
            input.origin
        ));
    }

    let report = |forecast: NodeForecast| {
        let is_draining = draining.binary_search(&forecast.node.as_str()).is_ok();
        report_of(
            args,
            forecast,
            if is_draining && !args.failure {
                Phase::Cordoned
            } else {
                Phase::Preview
            },
            &input,
        )
    };
    let mut dry_run = match args.server_dry_run {
        true => Some(DryRun::new(connection.connect()?, &input.snapshot)),
        false => None,
    };
    let request = Request::new(&nodes, disruption);
    let mut forecasts = match &mut dry_run {
        Some(dry_run) => drain_with_server(&input, &request, dry_run),
        None => input.forecaster().forecast(&request),
    };
    // A replay cannot ask the API server again.
    if dry_run.is_none() {
        let flags = connection.kubectl_flags();
        match args.output.is_data() {
            true => refine_plainly(&input, &flags, &request, &mut forecasts),
            false => (input.remedies(&flags)).refine(&request, &mut forecasts, |_| true),
        }
    }
    let reports: Vec<DrainReport> = forecasts.into_iter().map(report).collect();
    input.warn_of_unused_acceptances(&nodes);
    let teams = (args.group_by).teams(&input.snapshot, connection, args.output);
    let view = Reports::forecast(
        &reports,
        &input.origin,
        connection.kubectl_flags(),
        &teams,
        args.all,
    );
    match args.output {
        Format::Json => output::print_as(Syntax::Json, &List::of(&reports))?,
        Format::Yaml => output::print_as(Syntax::Yaml, &List::of(&reports))?,
        _ if reports.is_empty() => {}
        Format::Text | Format::Wide => {
            output::print_screen(&view.screen(args.output == Format::Wide))?
        }
        Format::Markdown | Format::Html => output::print_document(args.output, &view.document())?,
    }

    let statuses = reports.iter().filter_map(|report| report.status.as_ref());
    let mut gaps = statuses.clone().flat_map(|status| &status.gaps);
    if let Some(dry_run) = dry_run.filter(|_| args.fail_on.is_set())
        && let Some(gap) = gaps.find(|gap| dry_run.is_denied(gap))
    {
        bail!("--fail-on cannot judge. {}", gap.message);
    }
    args.fail_on.judge(
        &input,
        statuses.map(|status| (status.gate_verdict(), &status.gaps[..])),
    )
}

/// Forecasts until every replacement has its answer: one answer can bring another pod into play.
fn drain_with_server(
    input: &LoadedInput,
    request: &Request<&str>,
    dry_run: &mut DryRun,
) -> Vec<NodeForecast> {
    let mut answers = ServerAnswers::default();
    loop {
        let mut forecaster = input.forecaster();
        forecaster.consult(&answers);
        let mut forecasts = forecaster.forecast(request);
        let questions = answers.take_questions();
        if questions.is_empty() {
            forecasts.iter_mut().for_each(|node| dry_run.add_gaps(node));
            return forecasts;
        }
        for (question, running) in questions {
            let answer = dry_run.ask(&question, running.as_deref());
            answers.insert(question, answer);
        }
    }
}

/// Makes the remedies exact as if nothing were accepted, since a report keeps the plain facts.
fn refine_plainly(
    input: &LoadedInput,
    kubectl_flags: &[String],
    request: &Request<'_, '_, impl AsRef<str>>,
    forecasts: &mut [NodeForecast],
) {
    fn rows(forecasts: &mut [NodeForecast]) -> impl Iterator<Item = &mut PodReport> {
        forecasts.iter_mut().flat_map(|node| &mut node.pods)
    }
    let (snapshot, rules, now) = input.facts();
    let mut rules = rules.clone();
    rules.accepted = Default::default();
    let marks = Vec::from_iter(rows(forecasts).map(|row| std::mem::take(&mut row.accepted)));
    Remedies::new((snapshot, &rules, now), kubectl_flags).refine(request, forecasts, |_| true);
    (rows(forecasts).zip(marks)).for_each(|(row, marks)| row.accepted = marks);
}

fn report_of(
    args: &Args,
    forecast: NodeForecast,
    phase: Phase,
    input: &LoadedInput,
) -> DrainReport {
    let spec = DrainReportSpec {
        drainer: args.drainer.drainer.clone(),
        failure: args.failure,
        ..DrainReportSpec::for_node(&forecast.node)
    };
    let mut report = DrainReport::new(&forecast.node, spec);
    report.metadata.annotations = input
        .loaded
        .context
        .clone()
        .map(|name| [(CLUSTER_ANNOTATION.to_owned(), name)].into());
    report.status.insert(forecast.into_status()).phase = phase;
    report
}
