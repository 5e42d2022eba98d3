//! `forecast`: some nodes, drained together or failing together.

use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::api::{DrainReport, DrainReportSpec, DrainReportStatus, Gap, Phase, Summary};
use crate::assess::{self, Evidence};
use crate::cli::flags::connection::Connection;
use crate::cli::flags::drain::DrainFlags;
use crate::cli::input::LoadedInput;
use crate::cli::output::{self, List};
use crate::cli::view;
use crate::cluster::Text;
use crate::dry_run::{Asking, DryRun};
use crate::forecast::{
    Disruption, DrainSigns, DrainerChoice, Forecaster, NodeForecast, Request, ServerAnswers,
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

  # Drain only if it is ruled out that a pod is lost or blocks the drain
  kubectl drainsight forecast worker-1 --fail-on blocked &&
    kubectl drain worker-1 --ignore-daemonsets

  # As GKE would drain it in an upgrade
  kubectl drainsight forecast worker-1 --drainer gke

  # Do we survive losing a zone?
  kubectl drainsight forecast -l topology.kubernetes.io/zone=b --failure

  # Insist that the API server says whether it would admit each replacement
  kubectl drainsight forecast worker-1 --server-dry-run

  # Would this fix help?
  kubectl drainsight forecast worker-1 --with fix.yaml

  # From a dump
  kubectl drainsight forecast worker-1 -f cluster.json")]
pub(crate) struct Args {
    #[command(flatten)]
    drain: DrainFlags,

    /// Forecast a sudden failure of the nodes in place of a drain
    #[arg(long, conflicts_with_all = ["drainer", "trigger", "old_node"])]
    failure: bool,

    /// Ask the API server whether it would admit every replacement; with =false, ask nothing.
    /// Nothing is stored or evicted [default: ask about the replacements in doubt, as far as you
    /// have the rights]
    #[arg(
        long,
        value_name = "BOOL",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "true",
        hide_possible_values = true
    )]
    server_dry_run: Option<bool>,

    /// The same as --server-dry-run=false
    #[arg(long, conflicts_with = "server_dry_run")]
    no_server_dry_run: bool,
}

impl Args {
    /// `None` if the API server is not to be asked.
    fn asking(&self) -> Option<Asking> {
        match self.server_dry_run {
            Some(true) => Some(Asking::Insist),
            None if !self.no_server_dry_run => Some(Asking::WherePossible),
            _ => None,
        }
    }
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    if args.asking() == Some(Asking::Insist) && args.drain.input.is_saved() {
        bail!("--server-dry-run asks the cluster's API server, so it cannot be used with -f");
    }
    if args.failure && args.drain.selection.is_empty() {
        bail!("--failure needs the nodes that fail: name them, or select them with -l");
    }
    let input = args.drain.load(connection)?;
    let disruption = if args.failure {
        Disruption::Failure
    } else {
        Disruption::Drain(args.drain.choice(&input, DrainerChoice::AtWork)?)
    };
    let signs = DrainSigns::default();
    let draining = input
        .snapshot
        .nodes()
        .iter()
        .filter(|node| signs.on(node).is_some());
    let draining = Vec::from_iter(draining.map(|node| node.meta.name.as_str()));
    let nodes = if args.drain.selection.is_empty() {
        draining.clone()
    } else {
        args.drain.selection.resolve(&input)?
    };
    let request = Request::new(&nodes, disruption);
    let (mut forecasts, answers) = match input.live.as_ref().zip(args.asking()) {
        Some((live, asking)) => {
            let dry_run = DryRun::new(live, &input.snapshot, &input.manifests, asking);
            let (forecasts, answers) = drain_with_server(&input, &request, dry_run);
            (forecasts, Some(answers))
        }
        None => (input.forecaster().forecast(&request), None),
    };
    let mut evidence = Evidence::of_forecasts(&forecasts);
    evidence
        .gaps
        .extend(nodes.is_empty().then(|| no_node_to_judge(&input)));
    let mut assessment = evidence.judge(input.policy());
    let together = Vec::from_iter(nodes.iter().copied().map(Text::from));
    input.advise_with(
        answers.as_ref(),
        &mut assessment,
        disruption,
        Some(&together),
        connection,
    );
    assessment.advise_rows(forecasts.iter_mut().flat_map(|forecast| &mut forecast.pods));
    input.warn_of_unused_acceptances(&nodes);
    (args.drain).settle_fixes(
        &mut assessment,
        (&input, connection),
        disruption,
        |(snapshot, rules, now)| {
            let mut forecaster = Forecaster::new(snapshot, rules, now);
            answers.iter().for_each(|it| forecaster.consult(it));
            Some(Evidence::of_forecasts(&forecaster.forecast(&request)))
        },
    );

    let reports = Vec::from_iter(forecasts.into_iter().map(|forecast| {
        let is_draining = !args.failure && draining.binary_search(&forecast.node.as_str()).is_ok();
        report_of(args, forecast, is_draining, &input)
    }));
    let answer = args.drain.answer(&assessment, &input, connection);
    let page = || {
        view::reports::of_forecast(
            &answer,
            &reports,
            &input.origin,
            &connection.kubectl_flags(),
        )
    };
    answer.print(|| List::of(&reports), page)
}

fn no_node_to_judge(input: &LoadedInput) -> Gap {
    Gap::new(
        "Selection",
        format!(
            "No node in {} is being drained. Name one, or see them all with `nodes`.",
            input.origin
        ),
        "Nothing is forecast.",
    )
}

/// Forecasts until the answers hold no news: one answer can bring another pod into play.
fn drain_with_server(
    input: &LoadedInput,
    request: &Request<&str>,
    mut dry_run: DryRun,
) -> (Vec<NodeForecast>, ServerAnswers) {
    let mut answers = ServerAnswers::default();
    loop {
        let mut forecaster = input.forecaster();
        forecaster.consult(&answers);
        let mut forecasts = forecaster.forecast(request);
        drop(forecaster);
        let questions = answers.take_questions();
        let replies = dry_run.ask(&questions);
        let mut has_news = false;
        for (question, answer) in questions.into_iter().zip(replies) {
            has_news |= answers.insert(question, answer);
        }
        if !has_news {
            for forecast in &mut forecasts {
                dry_run.unasked.add_gaps(forecast);
            }
            if let Some(line) = dry_run.unasked.in_one_line() {
                output::note(&line);
            }
            answers.close();
            return (forecasts, answers);
        }
    }
}

fn report_of(
    args: &Args,
    mut forecast: NodeForecast,
    is_draining: bool,
    input: &LoadedInput,
) -> DrainReport {
    let spec = DrainReportSpec {
        drainer: args.drain.drainer.drainer.clone(),
        failure: args.failure,
        ..DrainReportSpec::for_node(&forecast.node)
    };
    let mut report = DrainReport::new(&forecast.node, spec);
    report.metadata.annotations = input
        .loaded
        .context
        .clone()
        .map(|name| [(CLUSTER_ANNOTATION.to_owned(), name)].into());
    assess::row::sort(&mut forecast.pods);
    report.status = Some(DrainReportStatus {
        phase: if is_draining {
            Phase::Cordoned
        } else {
            Phase::Preview
        },
        verdict: Evidence::of_forecasts([&forecast]).verdict(),
        drainer: forecast.drainer,
        findings: forecast.findings,
        summary: Summary::of(&forecast.pods),
        required_flags: forecast.required_flags,
        gaps: forecast.gaps,
        pods: forecast.pods,
        ..DrainReportStatus::default()
    });
    report
}
