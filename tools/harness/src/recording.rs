//! `observed.json`: what a real drain, node failure or rolling upgrade did.
//! `tests/drains/README.md` describes the format.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use drainsight::api::{Eviction, Fate};
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, Serialize)]
pub struct Observed {
    pub about: String,
    pub nodes: Vec<String>,
    /// What Drainsight needs to be told, beside the nodes, to forecast the same event.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    /// What went wrong that no row shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub harm: Option<String>,
    /// How long a timed roll took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
    #[serde(flatten)]
    pub rows: Rows,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Rows {
    Roll {
        stops_at: Option<String>,
        workloads: Vec<ObservedWorkload>,
    },
    /// Of a drain, or with no `kubectl` of a failure.
    Pods {
        pods: Vec<ObservedPod>,
        #[serde(default)]
        scheduler_said: Vec<String>,
        #[serde(flatten)]
        kubectl: Option<Kubectl>,
    },
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Kubectl {
    pub required_flags: BTreeSet<String>,
    pub completed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dry_run_said: Vec<String>,
}

/// An eviction or a fate of `None` could not be observed.
#[derive(Debug, Deserialize, Serialize)]
pub struct ObservedPod {
    pub pod: String,
    pub group: String,
    pub status: String,
    pub eviction: Option<Eviction>,
    pub fate: Option<Fate>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct ObservedWorkload {
    pub workload: String,
    pub outage: bool,
    pub end: End,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum End {
    Running,
    Stranded,
    Lost,
}

impl Observed {
    pub fn read(folder: &Path) -> Self {
        let path = folder.join("observed.json");
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// The command that forecasts this event, less its input and its format.
    pub fn arguments(&self) -> Vec<&str> {
        let command = match self.rows {
            Rows::Roll { .. } => "rehearse",
            Rows::Pods { .. } => "forecast",
        };
        let words = self.nodes.iter().chain(&self.flags).map(String::as_str);
        [command].into_iter().chain(words).collect()
    }

    /// Whether `Safe` would be the wrong verdict.
    pub fn did_harm(&self) -> bool {
        let shows_harm = match &self.rows {
            Rows::Roll {
                stops_at,
                workloads,
            } => {
                let is_harmed = |row: &ObservedWorkload| row.outage || row.end != End::Running;
                stops_at.is_some() || workloads.iter().any(is_harmed)
            }
            Rows::Pods { pods, .. } => pods.iter().any(|pod| {
                matches!(pod.eviction, Some(Eviction::Blocked | Eviction::Hangs))
                    || matches!(pod.fate, Some(Fate::Lost | Fate::Stranded | Fate::Returns))
            }),
        };
        shows_harm || self.harm.is_some()
    }
}

/// The recordings in a folder, in order of name.
pub fn recordings_in(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).expect("a folder of recordings");
    let paths = entries.map(|entry| entry.expect("a readable folder").path());
    paths
        .filter(|path| path.join("observed.json").exists())
        .collect()
}
