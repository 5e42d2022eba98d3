//! `backup`: manifests of the pods that a drain would lose.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::api::{Effect, Reason};
use crate::assess::Evidence;
use crate::cli::flags::connection::Connection;
use crate::cli::flags::selection::{self, node_name};
use crate::cli::input::PlainInput;
use crate::cli::output::{self, Existing, List, Syntax};
use crate::cluster::{Coverage, Key, Kind, Object, Pod};
use crate::forecast::{Disruption, Request};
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
pub(crate) struct Args {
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

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<()> {
    connection.warn_of_ignored_namespace();
    // A pod on any node may be preempted. Those that ReplicaSets, StatefulSets and DaemonSets make
    // are most of a cluster, and are always replaced.
    let is_wanted = |pod: &Pod| {
        let controller = pod.meta.controller().map(|owner| owner.kind.as_str());
        args.nodes.iter().any(|node| pod.node == *node)
            || !matches!(controller, Some("ReplicaSet" | "StatefulSet" | "DaemonSet"))
    };
    let input = args.input.load(connection, &|object, json| {
        Ok(matches!(object, Object::Pod(pod) if is_wanted(pod)).then(|| json.to_vec()))
    })?;
    if input.loaded.taken_at.is_some() {
        bail!("a snapshot holds too little of a pod to run it again; use the cluster or a dump");
    }
    if input.loaded.forbidden.contains(&Kind::Pod) {
        bail!("listing pods in {} is forbidden", input.origin);
    }
    if let Coverage::Incomplete(why) = input.snapshot.coverage(Kind::Pod) {
        bail!("a backup could miss pods, so none was made. {why}");
    }
    let nodes = selection::named(&args.nodes, &input)?;
    let forecasts = input
        .forecaster()
        .forecast(&Request::new(&nodes, Disruption::default()));
    let evidence = Evidence::of_forecasts(&forecasts);
    let (mut lost, mut unknown) = (BTreeSet::new(), BTreeSet::new());
    for harm in evidence
        .harms
        .iter()
        .filter(|harm| harm.effect == Effect::Lost)
    {
        let key = harm.subject.pod.clone().map(|name| Key {
            namespace: harm.subject.workload.namespace.clone(),
            name,
        });
        let is_of_unknown_fate = harm.finding.reason == Reason::UnknownController
            || harm.aliases.contains(&Reason::UnknownController);
        match harm.finding.reason {
            // The pod itself is replaced, and no manifest holds its data.
            Reason::VolumeLost | Reason::HostPathStateLost => {}
            _ if is_of_unknown_fate => unknown.extend(key),
            _ => lost.extend(key),
        }
    }
    let mut manifests = Vec::new();
    for key in lost {
        match input.loaded.retained.get(&(Kind::Pod, key.clone())) {
            Some(json) => {
                manifests.push(Manifest::from_pod(json).with_context(|| key.to_string())?)
            }
            None => output::warning(&format!(
                "{key} is not saved, since its owner has a template of it"
            )),
        }
    }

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
    if let unknown @ 1.. = unknown.len() {
        output::warning(&format!(
            "{} of unknown fate not saved; see `forecast`",
            counted(unknown, "pod")
        ));
    }
    for gap in &evidence.gaps {
        output::warning(&format!("{} {}", gap.message, gap.effect));
    }
    Ok(())
}

pub(crate) fn tell_caveats(manifest: &Manifest) {
    for caveat in manifest.caveats() {
        output::warning(&format!(
            "{}/{}: {caveat}",
            manifest.namespace(),
            manifest.name()
        ));
    }
}
