//! What `rehearse` or `plan` foresaw, from its saved JSON or YAML. Only the fields that a comparison
//! needs are read, so that the output of earlier and later releases opens too.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use crate::api::{Effect, Workload};
use crate::source::{document, files};

const HOW_TO_SAVE: &str = "Save one before the roll, with `kubectl drainsight rehearse -o json`";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rehearsal {
    /// How its file is named in a message.
    #[serde(skip)]
    pub(crate) file: String,
    cluster: Option<String>,
    pub(super) problems: Vec<Foreseen>,
    pub(super) stops_at: Option<String>,
    #[serde(default)]
    steps: Vec<Step>,
    /// A plan has these in place of steps.
    #[serde(default)]
    batches: Vec<Step>,
    seconds: Option<Range>,
    after_fixes: Option<AfterFixes>,
}

#[derive(Deserialize)]
struct AfterFixes {
    steps: Vec<Step>,
    /// Of the whole roll.
    seconds: Option<Range>,
}

#[derive(Deserialize)]
pub(super) struct Step {
    pub(super) nodes: Vec<String>,
    pub(super) seconds: Option<Range>,
    #[serde(default)]
    pub(super) meanwhile: Vec<Unavailable>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Range {
    pub(super) least: u32,
    pub(super) most: u32,
}

#[derive(Deserialize)]
pub(super) struct Name {
    kind: String,
    #[serde(default)]
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
pub(super) struct Unavailable {
    #[serde(flatten)]
    pub(super) name: Name,
    #[serde(default)]
    pub(super) waiting: usize,
    #[serde(default)]
    pub(super) outage: bool,
}

/// One of its problems.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Foreseen {
    #[serde(flatten)]
    pub(super) name: Name,
    pub(super) effect: Effect,
    #[serde(default)]
    possible: bool,
    #[serde(default)]
    once_fixed: bool,
    #[serde(default)]
    pub(super) nodes: Vec<String>,
    #[serde(default)]
    pub(super) reason: String,
}

impl Name {
    pub(super) fn workload(&self) -> Workload {
        Workload::new(&self.kind, &self.namespace, &self.name)
    }
}

impl Foreseen {
    /// A loss beyond the stop is marked as possible, but is expected of a roll that gets there.
    pub(super) fn is_expected(&self) -> bool {
        !self.possible || self.once_fixed
    }
}

impl Rehearsal {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let file = files::name_of(path);
        let parsed = document::read(path).and_then(Self::from_document);
        let parsed = parsed.with_context(|| format!("cannot use {file} as a rehearsal"))?;
        Ok(Self { file, ..parsed })
    }

    fn from_document(document: Value) -> Result<Self> {
        let has = |list| document[list].is_array();
        if has("clusters") {
            bail!("it is of a fleet. Take this cluster's entry out of its `clusters`");
        }
        if !has("problems") || !(has("steps") || has("batches")) {
            bail!("it is not the JSON or YAML of `rehearse` or `plan`. {HOW_TO_SAVE}");
        }
        let rehearsal: Self = serde_json::from_value(document)?;
        if rehearsal.nodes().next().is_none() {
            bail!("it drains no node");
        }
        Ok(rehearsal)
    }

    /// Nodes of different clusters often have the same names.
    pub(crate) fn insist_on_cluster(&self, context: Option<&str>) -> Result<()> {
        match self.cluster.as_deref().zip(context) {
            Some((own, context)) if own != context => bail!(
                "the rehearsal in {} is of cluster {own}, and these records are of cluster \
                 {context}. Choose the cluster with --context. If it only has another name in your \
                 kubeconfig, change the file's `cluster`",
                self.file
            ),
            _ => Ok(()),
        }
    }

    /// Those after the stop too.
    pub(super) fn steps(&self) -> impl Iterator<Item = &Step> {
        let later = self.after_fixes.iter().flat_map(|it| &it.steps);
        self.steps.iter().chain(later).chain(&self.batches)
    }

    /// In order.
    pub(super) fn nodes(&self) -> impl Iterator<Item = &str> {
        self.steps()
            .flat_map(|step| &step.nodes)
            .map(String::as_str)
    }

    /// The time of all the steps, where it is given.
    pub(super) fn whole_time(&self) -> Option<Range> {
        self.after_fixes
            .as_ref()
            .map_or(self.seconds, |it| it.seconds)
    }
}
