//! `backup`: manifests of the pods that a drain would lose.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::connection::Connection;
use super::input::PlainInput;
use super::output::{self, Existing, List, Syntax};
use super::selection::{self, node_name};
use crate::api::{Fate, PodReport};
use crate::cluster::{Coverage, Key, Kind, Object};
use crate::manifest::Manifest;
use crate::wording::counted;

#[derive(clap::Args)]
#[command(after_help = "\
Manifests hold environment values, so a file is made readable by its owner alone.
The data in a pod's volumes is not saved.

Examples:
  kubectl drainsight backup worker-1 --output-file lost.yaml
  kubectl drain worker-1 --force --ignore-daemonsets --delete-emptydir-data
  kubectl apply -f lost.yaml")]
pub(super) struct Args {
    /// Nodes, as NAME or node/NAME, taken as drained together
    #[arg(value_name = "NODE", required = true, value_parser = node_name)]
    nodes: Vec<String>,

    #[command(flatten)]
    input: PlainInput,

    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Syntax,

    /// Write to this new file, not to standard output
    #[arg(long, value_name = "FILE")]
    output_file: Option<PathBuf>,
}

pub(super) fn run(args: &Args, connection: &Connection) -> Result<()> {
    let is_wanted = |object: &Object| matches!(object, Object::Pod(pod) if args.nodes.iter().any(|node| pod.node == *node));
    let input = args.input.load(connection, &|object, json| {
        Ok(is_wanted(object).then(|| json.to_vec()))
    })?;
    if input.loaded.taken_at.is_some() {
        bail!("a snapshot holds too little of a pod to run it again; use the cluster or a dump");
    }
    if input.forbidden().contains(&Kind::Pod) {
        bail!("listing pods in {} is forbidden", input.origin);
    }
    if let Coverage::Incomplete(why) = input.snapshot.coverage(Kind::Pod) {
        bail!("a backup could miss pods, so none was made. {why}");
    }
    let forecasts = input
        .forecaster()
        .drain(&selection::named(&args.nodes, &input)?);
    let with_fate = |fate| {
        forecasts
            .iter()
            .flat_map(|forecast| &forecast.pods)
            .filter(move |pod| pod.fate == fate)
    };
    let manifest = |pod: &PodReport| {
        let key = Key {
            namespace: pod.namespace.as_str().into(),
            name: pod.name.as_str().into(),
        };
        let json = input
            .loaded
            .retained
            .get(&(Kind::Pod, key))
            .map_or(&[][..], Vec::as_slice);
        Manifest::from_pod(json).with_context(|| format!("{}/{}", pod.namespace, pod.name))
    };
    let manifests = with_fate(Fate::Lost)
        .map(manifest)
        .collect::<Result<Vec<_>>>()?;

    output::write_private(args.output_file.as_deref(), Existing::Keep, |out| {
        args.output.write(&List::of(&manifests), out)
    })?;
    let is_on_screen = args.output_file.is_none() && std::io::stdout().is_terminal();
    output::note(&format!(
        "{} {} that the drain would lose in {}.",
        if is_on_screen {
            "Printed, and did not save,"
        } else {
            "Saved"
        },
        counted(manifests.len(), "pod"),
        input.origin
    ));
    manifests.iter().for_each(tell_caveats);
    if let unknown @ 1.. = with_fate(Fate::Unknown).count() {
        output::warning(&format!(
            "{} of unknown fate not saved; see `forecast`",
            counted(unknown, "pod")
        ));
    }
    let gaps: std::collections::BTreeSet<_> = forecasts
        .iter()
        .flat_map(|forecast| &forecast.gaps)
        .filter(|gap| gap.affects_verdict)
        .collect();
    gaps.iter()
        .for_each(|gap| output::warning(&format!("{} {}", gap.message, gap.effect)));
    Ok(())
}

pub(super) fn tell_caveats(manifest: &Manifest) {
    for caveat in manifest.caveats() {
        output::warning(&format!(
            "{}/{}: {caveat}",
            manifest.namespace(),
            manifest.name()
        ));
    }
}
