//! `check`: what any drain would do to each workload.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::ValueEnum;

use crate::api::Gap;
use crate::assess::Baseline;
use crate::check::{self, Question, is_stored, retain_template};
use crate::cli::answer::AnswerFlags;
use crate::cli::emit::{repository::Repository, sarif};
use crate::cli::flags::baseline::{self, BaselineFlag};
use crate::cli::flags::connection::Connection;
use crate::cli::flags::drainer::DrainerFlag;
use crate::cli::flags::fleet::FleetFlags;
use crate::cli::fleet::{self, Outlet};
use crate::cli::input::{ForecastInput, Input, LoadedInput};
use crate::cli::output::{self, Syntax};
use crate::cli::{WrongUsage, json, view};
use crate::cluster::{Cluster, Coverage, CustomKind, Kind};
use crate::forecast::{DrainerChoice, Occasion};
use crate::source::{Loaded, Manifests, Retain, files};
use crate::wording::some_of;

#[derive(clap::Args)]
#[command(after_help = "\
With -f it needs no cluster. It judges every manifest, and puts those that name no namespace
in that of -n. In a cluster or a dump, it judges only the namespace of -n.

Examples:
  # Before it is merged
  helm template . | kubectl drainsight check -f - --fail-on blocked

  # Fail only on what is new since main.json, which an earlier -o json wrote
  helm template . | kubectl drainsight check -f - --baseline main.json --fail-on disruptive

  # For code scanning
  kubectl drainsight check -f deploy/ -o sarif > drainsight.sarif

  # One team's workloads, with rights in that namespace alone
  kubectl drainsight check -n shop

  # A page for each team, without the risks that are known
  kubectl drainsight check -A --group-by team --accept accept.yaml -o html

  # Every team's, as GKE would drain them
  kubectl drainsight check -A --drainer gke")]
pub(crate) struct Args {
    #[command(flatten)]
    input: ForecastInput,

    #[command(flatten)]
    drainer: DrainerFlag,

    /// The format; wide adds a row for every workload
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    answer: AnswerFlags,

    #[command(flatten)]
    baseline: BaselineFlag,

    /// The committed file that SARIF points at for an object that has none, such as a live one. In
    /// GitHub Actions the default is the workflow's file
    #[arg(long, value_name = "FILE")]
    sarif_fallback: Option<PathBuf>,

    #[command(flatten)]
    fleet: FleetFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Wide,
    Json,
    Yaml,
    #[value(alias = "md")]
    Markdown,
    Html,
    Fixes,
    Sarif,
}

impl Format {
    /// SARIF is data, as JSON is.
    fn of_answer(self) -> output::Format {
        match self {
            Self::Text => output::Format::Text,
            Self::Wide => output::Format::Wide,
            Self::Json | Self::Sarif => output::Format::Json,
            Self::Yaml => output::Format::Yaml,
            Self::Markdown => output::Format::Markdown,
            Self::Html => output::Format::Html,
            Self::Fixes => output::Format::Fixes,
        }
    }
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    if args.output == Format::Sarif && args.fleet.is_asked_for(connection) {
        bail!(WrongUsage(
            "-o sarif is for one cluster; ask each in turn, or use -o json"
        ));
    }
    let baseline = args.baseline.load(&args.input)?;
    let question = fleet::Question {
        subject: "the workloads of",
        fleet: &args.fleet,
        input: &args.input,
        answer: &args.answer,
        format: args.output.of_answer(),
    };
    question.put(connection, &|member, outlet| {
        ask(args, baseline.as_ref(), member, outlet)
    })
}

fn ask(
    args: &Args,
    baseline: Option<&Baseline>,
    connection: &Connection,
    outlet: Outlet,
) -> Result<ExitCode> {
    let mut namespace = (connection.namespace.clone()).filter(|_| !connection.all_namespaces);
    let mut manifests = Manifests::new(connection.namespace.as_deref());
    let (mut is_dump, mut sees_every_namespace) = (false, true);
    let read = |input: &Input, custom: &[CustomKind], retain: Retain<'_>| {
        if input.paths.is_empty() {
            let loaded;
            (loaded, sees_every_namespace) =
                read_cluster(input, connection, &mut namespace, custom, retain)?;
            return Ok(loaded);
        }
        let loaded = read_files(input, &mut manifests, custom, retain)?;
        is_dump = is_from_server(&loaded);
        Ok(loaded)
    };
    let mut input = args.input.load_by(connection, &retain_template, read)?;
    input.set_occasion(Occasion::IN_GENERAL);
    manifests.include(&input.manifests);
    let (snapshot, rules, now) = input.facts();
    let is_saved = args.input.is_saved();
    let is_cluster = !is_saved || is_dump;
    let asked_about = namespace.as_deref();
    // On manifests, -n only says where the objects that name no namespace go.
    let namespace = asked_about.filter(|_| is_cluster);
    if let Some(namespace) = namespace.filter(|_| is_saved) {
        insist_on_namespace(snapshot, namespace, &input.origin)?;
    }
    let baseline = baseline.map(|whole| baseline::of_cluster(whole, input.context()));
    let check = check::check(&Question {
        snapshot,
        is_cluster,
        sees_every_namespace,
        shows_readiness_gates: !input.loaded.lacks_readiness_gates,
        unread: &unread(
            &input,
            is_cluster,
            namespace.filter(|_| !sees_every_namespace),
        ),
        templates: &input.loaded.retained,
        manifests: &manifests,
        namespace,
        drainer: args.drainer.choice(&input, DrainerChoice::AtWork)?,
        kubectl_flags: &connection.kubectl_flags(),
        rules,
        policy: input.policy().with_baseline(baseline.as_ref()),
        now,
    })?;
    for warning in input.policy().unused_in(asked_about) {
        output::warning_of_unused(&warning);
    }

    let format = args.output.of_answer();
    let labelled = check
        .workloads
        .iter()
        .map(|(name, facts)| (name, &facts.labels));
    // Here `-n` narrows the question, and not only what is shown.
    let teams = args.answer.group_by.teams(labelled, snapshot, None, format);
    let mut answer = args.answer.on(&check.assessment, snapshot, teams, format);
    answer.destination = view::fixes::Destination {
        kubectl_flags: connection.kubectl_flags(),
        is_files: !is_cluster,
        has_guessed_namespace: !is_cluster && manifests.has_guessed_namespace(),
    };
    if args.output == Format::Sarif {
        let repository = Repository::open(args.sarif_fallback.as_deref())?;
        output::print_as(Syntax::Json, &sarif::log(&check, &repository))?;
        return answer.exit_code();
    }
    let page = || view::check::page(&answer, &check, namespace, &input.origin);
    let body = || json::check::Check::new(input.context(), &check);
    outlet.deliver(&answer, body, page)
}

/// Whether it comes from an API server, which gives every object a UID.
fn is_from_server(loaded: &Loaded) -> bool {
    let kinds = Kind::WORKLOADS.into_iter().chain([Kind::Pod, Kind::Node]);
    let mut objects = kinds.flat_map(|kind| loaded.cluster.objects(kind));
    loaded.taken_at.is_some() || objects.any(|object| is_stored(object.meta()))
}

/// What the input leaves out, beside whole kinds. `live_namespace` is the only one that was read.
fn unread(input: &LoadedInput, is_cluster: bool, live_namespace: Option<&str>) -> Vec<Gap> {
    let (loaded, mut gaps) = (&input.loaded, Vec::new());
    for folder in &loaded.charts {
        let message = format!("{folder} is a Helm chart. Check what helm template makes of it.");
        gaps.push(Gap::new(
            "Chart",
            message,
            "Its templates cannot be judged.",
        ));
    }
    // A bundle holds files of every sort, and the reader tells which kinds a broken one may hide.
    if !is_cluster && loaded.charts.is_empty() {
        for problem in &loaded.unreadable {
            gaps.push(Gap::new(
                "File",
                format!("{problem}."),
                "It may hold a workload or a budget.",
            ));
        }
    }
    if !is_cluster && !loaded.has_objects && loaded.charts.is_empty() {
        let message = format!("There are no Kubernetes objects in {}.", input.origin);
        gaps.push(Gap::new("File", message, "Nothing is judged."));
    }
    if live_namespace.is_some() {
        let (message, effect) = if input.snapshot.nodes().is_empty() {
            (
                "The nodes were not read.",
                "They are taken to have room, and to reach every volume.",
            )
        } else {
            (
                "The pods of other namespaces were not read.",
                "The nodes may have less room than it seems.",
            )
        };
        gaps.push(Gap {
            affects_verdict: false,
            ..Gap::new("Cluster", message, effect)
        });
    }
    gaps
}

fn read_files(
    input: &Input,
    manifests: &mut Manifests,
    custom: &[CustomKind],
    retain: Retain<'_>,
) -> Result<Loaded> {
    let mut loaded = input.read(retain, |request| {
        files::load_with(&input.paths, custom, request, Some(manifests))
    })?;
    for autoscaler in &manifests.autoscalers {
        loaded.cluster.insert(autoscaler.clone());
    }
    Ok(loaded)
}

/// As in kubectl, the namespace is the context's unless one is given, or all are asked for.
/// Other namespaces take room and serve webhooks, so they are read too where the user may read
/// them. The flag says whether they were.
fn read_cluster(
    input: &Input,
    connection: &Connection,
    namespace: &mut Option<String>,
    custom: &[CustomKind],
    retain: Retain<'_>,
) -> Result<(Loaded, bool)> {
    let live = connection.connect()?;
    if !connection.all_namespaces {
        namespace.get_or_insert_with(|| live.client.default_namespace().to_owned());
    }
    let namespace = namespace.as_deref();
    let mut only = None;
    let loaded = input.read(retain, |request| {
        let mut loaded = live.load(Kind::ALL, None, request)?;
        let is_needed =
            |kind: &Kind| (kind.is_of_teams() && !kind.is_optional()) || *kind == Kind::Node;
        only = namespace.filter(|_| loaded.forbidden.iter().any(is_needed));
        if only.is_some() {
            loaded = live.load(Kind::ALL, only, request)?;
            // A webhook whose Service is in another namespace must not be taken to have none.
            if *loaded.cluster.coverage(Kind::Service) == Coverage::Complete {
                loaded.cluster.set_coverage(Kind::Service, Coverage::Unseen);
            }
        }
        live.load_custom(custom, only, &mut loaded);
        if let Some(name) = namespace {
            live.load_namespace(name, &mut loaded)?;
        }
        Ok(loaded)
    })?;
    if loaded.forbidden.contains(&Kind::Pod) && loaded.forbidden.contains(&Kind::Deployment) {
        let place = namespace.map_or("all namespaces".into(), |it| format!("namespace {it}"));
        bail!("you may list neither pods nor deployments in {place}; name your own with -n");
    }
    Ok((loaded, only.is_none()))
}

/// A mistyped `-n` must not pass a gate.
fn insist_on_namespace(dump: &Cluster, namespace: &str, origin: &str) -> Result<()> {
    let kinds = Kind::WORKLOADS.into_iter().chain([Kind::Pod]);
    let names = BTreeSet::from_iter(
        kinds
            .flat_map(|kind| dump.namespaces_with(kind))
            .map(|it| it.as_str()),
    );
    if !names.is_empty() && !names.contains(namespace) {
        bail!(
            "{origin} has no workload in namespace {namespace}, only in {}",
            some_of(names)
        );
    }
    Ok(())
}
