//! `check`: what any drain would do to each workload.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::connection::Connection;
use super::drainer::DrainerFlag;
use super::fail_on::FailOn;
use super::input::{self, ForecastInput, Input};
use super::output::{self, Syntax};
use super::render::{check::CheckView, sarif};
use super::teams::GroupBy;
use crate::check::{self, Question, retain_template};
use crate::cluster::{Cluster, CustomKind, Kind};
use crate::forecast::DrainerChoice;
use crate::source::{Loaded, Manifests, Retain, files};
use crate::wording::some_of;

#[derive(clap::Args)]
#[command(after_help = "\
With -f it needs no cluster, and judges every namespace in the files unless -n names one.

Examples:
  # Before it is merged
  helm template . | kubectl drainsight check -f - --fail-on blocked

  # For code scanning
  kubectl drainsight check -f deploy/ -o sarif > drainsight.sarif

  # One team's workloads, with rights in that namespace alone
  kubectl drainsight check -n shop

  # A page for each team, without the risks that are known
  kubectl drainsight check -A --group-by team --accept accept.yaml -o html

  # Every team's, as GKE would drain them
  kubectl drainsight check -A --drainer gke")]
pub(super) struct Args {
    #[command(flatten)]
    input: ForecastInput,

    #[command(flatten)]
    drainer: DrainerFlag,

    /// The format; wide adds a row for every workload
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    group_by: GroupBy,

    /// Fold nothing away: give every finding of every workload
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    fail_on: FailOn,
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
    Sarif,
}

pub(super) fn run(args: &Args, connection: &Connection) -> Result<ExitCode> {
    let mut namespace = (connection.namespace.clone()).filter(|_| !connection.all_namespaces);
    let mut manifests = Manifests::new(connection.namespace.as_deref());
    let read = |input: &Input, custom: &[CustomKind], retain: Retain<'_>| match input.paths[..] {
        [] => read_cluster(connection, &mut namespace, custom, retain),
        _ => read_files(input, &mut manifests, custom, retain),
    };
    let input = args.input.load_by(connection, &retain_template, read)?;
    manifests.include(&input.manifests);
    let (snapshot, rules, now) = input.facts();
    let check = check::check(&Question {
        snapshot,
        templates: &input.loaded.retained,
        manifests: &manifests,
        namespace: namespace.as_deref(),
        drainer: args.drainer.choice(&input, DrainerChoice::AtWork)?,
        kubectl_flags: &connection.kubectl_flags(),
        rules,
        now,
    })?;
    if let Some(namespace) = namespace.as_deref().filter(|_| args.input.is_saved()) {
        let others = other_namespaces(&input.snapshot, namespace);
        match others.as_str() {
            "" => {}
            _ if check.workloads.is_empty() => bail!(
                "{} has no workload in namespace {namespace}, only in {others}",
                input.origin
            ),
            _ => output::note(&format!("Not judged, because of -n: {others}.")),
        }
    }

    input.warn_of_acceptances_unused_in(namespace.as_deref());

    let format = match args.output {
        Format::Json | Format::Yaml | Format::Sarif => output::Format::Json,
        Format::Text | Format::Wide => output::Format::Text,
        Format::Markdown => output::Format::Markdown,
        Format::Html => output::Format::Html,
    };
    let labelled = check.workloads.iter().map(|it| (it.key(), &it.labels));
    // Here `-n` narrows the question, and not only what is shown.
    let unnarrowed = connection.without_namespace();
    let teams = (args.group_by).teams_of(labelled, snapshot, &unnarrowed, format);
    let view = CheckView {
        teams: &teams,
        check: &check,
        namespace: namespace.as_deref(),
        origin: &input.origin,
        all: args.all,
    };
    match args.output {
        Format::Json => output::print_as(Syntax::Json, &check)?,
        Format::Yaml => output::print_as(Syntax::Yaml, &check)?,
        Format::Sarif => output::print_as(Syntax::Json, &sarif::log(&check))?,
        Format::Text | Format::Wide => {
            output::print_screen(&view.screen(args.output == Format::Wide))?
        }
        Format::Markdown | Format::Html => output::print_document(format, &view.document())?,
    }
    let gated = (check.gate_verdict(), &check.gaps[..]);
    args.fail_on.judge(&input, [gated].into_iter())
}

fn read_files(
    input: &Input,
    manifests: &mut Manifests,
    custom: &[CustomKind],
    retain: Retain<'_>,
) -> Result<Loaded> {
    let mut loaded = input::read(retain, |request| {
        files::load_with(&input.paths, custom, request, Some(manifests))
    })?;
    for autoscaler in &manifests.autoscalers {
        loaded.cluster.insert(autoscaler.clone());
    }
    manifests.warning().inspect(|it| output::warning(it));
    Ok(loaded)
}

/// As in kubectl, the namespace is the context's unless one is given, or all are asked for.
fn read_cluster(
    connection: &Connection,
    namespace: &mut Option<String>,
    custom: &[CustomKind],
    retain: Retain<'_>,
) -> Result<Loaded> {
    let live = connection.connect()?;
    if !connection.all_namespaces {
        namespace.get_or_insert_with(|| live.client.default_namespace().to_owned());
    }
    let namespace = namespace.as_deref();
    // Without the other namespaces' pods, nodes would seem to have room that they have not.
    let is_wanted = |kind: &Kind| {
        use Kind::{APIService, MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
        let callers = [
            APIService,
            MutatingWebhookConfiguration,
            ValidatingWebhookConfiguration,
        ];
        namespace.is_none() || kind.is_namespaced() || callers.contains(kind)
    };
    let kinds = Vec::from_iter(Kind::ALL.iter().copied().filter(is_wanted));
    let loaded = input::read(retain, |request| {
        let mut loaded = live.load(&kinds, namespace, request)?;
        live.load_custom(custom, namespace, &mut loaded);
        if let Some(name) = namespace {
            live.load_namespace(name, &mut loaded)?;
        }
        Ok(loaded)
    })?;
    if loaded.forbidden.contains(&Kind::Pod) && loaded.forbidden.contains(&Kind::Deployment) {
        let place = namespace.map_or("all namespaces".into(), |it| format!("namespace {it}"));
        bail!("you may list neither pods nor deployments in {place}; name your own with -n");
    }
    Ok(loaded)
}

/// Those with a workload or a pod.
fn other_namespaces(cluster: &Cluster, own: &str) -> String {
    let kinds = Kind::WORKLOADS.into_iter().chain([Kind::Pod]);
    let names = kinds.flat_map(|kind| cluster.objects(kind).map(|it| &it.meta().namespace));
    some_of(std::collections::BTreeSet::from_iter(
        names.filter(|name| *name != own),
    ))
}
