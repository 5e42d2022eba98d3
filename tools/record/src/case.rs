//! `case.yaml`: a cluster to build, and what to do to it. `tests/drains/README.md` has the format.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use harness::kubelets::PodState;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(crate) enum Event {
    /// The nodes are drained together.
    #[default]
    Drain,
    /// They stop without warning.
    Failure,
    /// Each in turn is drained and uncordoned.
    Roll,
    /// Each in turn gets a new twin, and is drained and deleted.
    RollWithSurge,
}

/// How a timed roll is run. It has no pauses but these.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Timed {
    /// How long each drained node is away.
    pub(crate) node_seconds: u64,
    /// Whether the node's work begins only once the replacements that have a node are Ready.
    #[serde(default)]
    pub(crate) awaits_replacements: bool,
}

/// Workloads are named `Kind/namespace/name`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Case {
    pub(crate) about: String,
    #[serde(default)]
    pub(crate) event: Event,
    pub(crate) nodes: Vec<String>,
    /// The nodes of a workload's pods, which are bound without the scheduler.
    #[serde(default)]
    pub(crate) place: BTreeMap<String, Vec<String>>,
    /// What a workload's first pods turn into once they run. Their replacements are not affected.
    #[serde(default)]
    pub(crate) states: BTreeMap<String, Vec<PodState>>,
    pub(crate) timed: Option<Timed>,
    #[serde(skip)]
    pub(crate) manifests: Vec<Value>,
}

impl Case {
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("case.yaml");
        let read = || Self::parse(&fs::read_to_string(&path)?);
        read().with_context(|| path.display().to_string())
    }

    fn parse(yaml: &str) -> Result<Self> {
        let mut documents = serde_saphyr::from_multiple::<Value>(yaml)?.into_iter();
        let settings = documents.next().context("it is empty")?;
        let mut case = Self::deserialize(settings).context("the first document, its settings")?;
        case.manifests = documents.collect();
        for (number, manifest) in (2..).zip(&case.manifests) {
            let fields = ["/apiVersion", "/kind", "/metadata/name"];
            let is_set = |field: &&str| manifest.pointer(field).is_some_and(Value::is_string);
            ensure!(
                fields.iter().all(is_set),
                "document {number} needs an apiVersion, a kind and a metadata.name"
            );
        }
        ensure!(!case.nodes.is_empty(), "`nodes` names no node");
        for node in case.nodes.iter().chain(case.place.values().flatten()) {
            let is_it = |m: &Value| m["kind"] == "Node" && m["metadata"]["name"] == **node;
            ensure!(case.manifests.iter().any(is_it), "there is no Node {node}");
        }
        Ok(case)
    }
}
