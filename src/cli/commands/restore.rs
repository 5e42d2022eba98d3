//! `restore`: the manifest of a pod that the operator rescued. It applies nothing.

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::ListParams;

use super::backup::tell_caveats;
use crate::cli::flags::connection::{self, Connection};
use crate::cli::output::{self, Existing, Syntax};
use crate::manifest::rescue;
use crate::wording::nearest;

#[derive(clap::Args)]
#[command(after_help = "\
The operator saves bare pods only while its rescue is on. Reading one takes the
right to list Secrets in the operator's namespace.

Examples:
  kubectl drainsight restore shop/debug | kubectl apply -f -")]
pub(crate) struct Args {
    /// The pod, as NAMESPACE/POD, or as POD with -n
    #[arg(value_name = "NAMESPACE/POD", value_parser = pod_name)]
    pod: (Option<String>, String),

    /// The namespace in which the operator runs
    #[arg(long, value_name = "NAME", default_value = "drainsight", value_parser = connection::namespace)]
    operator_namespace: String,

    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Syntax,
}

fn pod_name(text: &str) -> Result<(Option<String>, String), &'static str> {
    Ok(match text.split_once('/') {
        Some((namespace, name)) => (Some(connection::namespace(namespace)?), name.to_owned()),
        None => (None, text.to_owned()),
    })
}

pub(crate) fn run(args: &Args, connection: &Connection) -> Result<()> {
    let live = connection.connect()?;
    let (namespace, name) = match (&args.pod, connection.namespace.as_deref()) {
        // With -n, `pod/NAME` is kubectl's way to name a pod.
        ((Some(kind), name), Some(namespace)) if kind == "pod" => (namespace, name),
        ((namespace, name), flag) => (
            namespace
                .as_deref()
                .or(flag)
                .unwrap_or(live.client.default_namespace()),
            name,
        ),
    };
    let place = format!(
        "namespace {} of cluster {}",
        args.operator_namespace, live.name
    );
    let api: Api<Secret> = Api::namespaced(live.client.clone(), &args.operator_namespace);
    let from_namespace =
        ListParams::default().labels(&format!("{}={namespace}", rescue::NAMESPACE_LABEL));
    let secrets = live
        .call(api.list(&from_namespace))
        .with_context(|| format!("cannot read the rescued pods in {place}"))?;

    let saved: Vec<_> = secrets
        .iter()
        .filter_map(|secret| Some((secret, rescue::manifest_in(secret)?)))
        .collect();
    let copies = saved.iter().filter(|(_, manifest)| manifest.name() == name);
    let Some((secret, manifest)) =
        copies.max_by_key(|(secret, _)| &secret.metadata.creation_timestamp)
    else {
        let names: std::collections::BTreeSet<_> =
            saved.iter().map(|(_, manifest)| manifest.name()).collect();
        let hint = match names.is_empty() {
            true => ". Rescue must be on before the drain, and --operator-namespace right".into(),
            false => nearest(name, names.into_iter()),
        };
        bail!("no manifest of {namespace}/{name} is saved in {place}{hint}");
    };

    output::write_private(None, Existing::Keep, |out| args.output.write(manifest, out))?;
    let node = rescue::node_of(secret).unwrap_or("its node");
    let when = secret
        .metadata
        .creation_timestamp
        .as_ref()
        .map(|time| time.0.strftime(" at %F %R UTC").to_string());
    output::note(&format!(
        "{namespace}/{name} was saved from {node}{}. Nothing was applied, and emptyDir data is \
         never saved.",
        when.unwrap_or_default()
    ));
    tell_caveats(manifest);
    Ok(())
}
