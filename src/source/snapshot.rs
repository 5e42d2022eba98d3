//! The snapshot file: a list of trimmed objects, under a head that says what was collected.
//!
//! This is a stored format. Every version that was ever written must stay readable.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::text::{ListHead, TextError};
use super::{Loaded, PastDrains};
use crate::cluster::{
    Coverage, CustomKind, DecodeError, Kind, Object, Params, ServerVersion, Text, Time, annotation,
    mentions::ConfigMapMentions,
};

const API_VERSION: &str = "drainsight.io/v1alpha1";
const KIND: &str = "ClusterSnapshot";
const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Head {
    api_version: String,
    kind: String,
    format_version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) cluster: Option<String>,
    pub(super) taken_at: Timestamp,
    /// By the name of the kind.
    collected: BTreeMap<String, Collected>,
    /// Whether it was made from a dump with `--complete`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) unseen_kinds_are_empty: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) server_version: Option<ServerVersion>,
    /// Only where it was made from a dump, which may be older than `takenAt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) last_heartbeat: Option<Time>,
    /// The fields that were kept of each custom resource that was read in full.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    custom_resources: BTreeMap<String, BTreeSet<Text>>,
    /// What admission policies take as parameters, as far as that was read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) policy_params: Vec<Params>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) config_map_mentions: ConfigMapMentions,
    /// Whether pods' readiness gates were kept, which earlier releases did not do.
    #[serde(default)]
    pub(super) has_readiness_gates: bool,
    #[serde(default, skip_serializing_if = "PastDrains::is_empty")]
    pub(super) past_drains: PastDrains,
    /// The annotations that were kept because rules named them.
    #[serde(default = "keys_of_the_first_release")]
    annotations: BTreeSet<Text>,
}

/// What the drainers named while snapshots did not yet record it. Each was kept, or is only ever a
/// label. This list is part of the stored format, and never changes.
fn keys_of_the_first_release() -> BTreeSet<Text> {
    let keys = [
        "alpha.eksctl.io/nodegroup-name",
        "cloud.google.com/gke-nodepool",
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
        "cluster-autoscaler.kubernetes.io/scale-down-disabled",
        "cluster.x-k8s.io/drain",
        "cluster.x-k8s.io/machine",
        "cluster.x-k8s.io/owner-name",
        "eks.amazonaws.com/nodegroup",
        "karpenter.sh/do-not-disrupt",
        "karpenter.sh/nodepool",
        "kubernetes.azure.com/agentpool",
        "machineconfiguration.openshift.io/currentConfig",
        "talos.dev/cordoned",
    ];
    keys.map(Text::new_static).into()
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "state", content = "why")]
enum Collected {
    Complete,
    Unseen,
    Incomplete(String),
    Forbidden(String),
}

impl Head {
    /// Refuses a snapshot that a later release wrote, before its items are misread.
    pub(super) fn check_version(list: ListHead<'_>) -> Result<(), TextError> {
        match list.0.get("formatVersion").and_then(Value::as_u64) {
            Some(version) if is_snapshot(list) && version > FORMAT_VERSION => {
                Err(TextError::Unusable(format!(
                    "it is a snapshot of format version {version}, and this release reads up to version {FORMAT_VERSION}; upgrade drainsight"
                )))
            }
            _ => Ok(()),
        }
    }

    /// `None` for any other list.
    pub(super) fn of(list: ListHead<'_>) -> Result<Option<Self>, TextError> {
        Self::check_version(list)?;
        let head = is_snapshot(list).then(|| Self::deserialize(list.0));
        let problem = "it is a snapshot whose formatVersion, takenAt or collected is damaged";
        head.transpose()
            .or(Err(TextError::Unusable(problem.into())))
    }

    pub(super) fn coverage(&self, kind: Kind) -> Coverage {
        match self.collected.get(kind.name()) {
            Some(Collected::Complete) => Coverage::Complete,
            Some(Collected::Incomplete(why) | Collected::Forbidden(why)) => {
                Coverage::Incomplete(why.clone())
            }
            Some(Collected::Unseen) | None => Coverage::Unseen,
        }
    }

    pub(super) fn fields_kept(&self, kind: &CustomKind) -> Option<&BTreeSet<Text>> {
        self.custom_resources.get(&kind.to_string())
    }

    pub(super) fn unread_annotations(&self) -> BTreeSet<Text> {
        &*annotation::named_by_rules() - &self.annotations
    }

    pub(super) fn was_forbidden(&self, kind: Kind) -> bool {
        let collected = self.collected.get(kind.name());
        matches!(collected, Some(Collected::Forbidden(_)))
    }
}

fn is_snapshot(list: ListHead<'_>) -> bool {
    list.0.get("kind").is_some_and(|kind| kind == KIND)
}

/// What `write` needs to have retained.
pub(crate) fn trimmed(object: &Object, json: &[u8]) -> Result<Option<Vec<u8>>, DecodeError> {
    let mut line = object.kind().trim(json)?.to_string().into_bytes();
    line.shrink_to_fit();
    Ok(Some(line))
}

/// Writes one object a line, sorted, so that two snapshots can be compared with `diff`.
pub(crate) fn write(
    loaded: &Loaded,
    custom: &[CustomKind],
    now: Timestamp,
    out: &mut dyn Write,
) -> io::Result<()> {
    let collected = |&kind: &Kind| {
        let collected = match loaded.cluster.coverage(kind).clone() {
            Coverage::Complete => Collected::Complete,
            Coverage::Unseen => Collected::Unseen,
            Coverage::Incomplete(why) if loaded.forbidden.contains(&kind) => {
                Collected::Forbidden(why)
            }
            Coverage::Incomplete(why) => Collected::Incomplete(why),
        };
        (kind.name().to_owned(), collected)
    };
    // An object is written once, so one that is here as a fact is no evidence for a rule.
    let is_fact = |kind: &CustomKind| {
        kind.as_known()
            .is_some_and(|it| loaded.cluster.count(it) > 0)
    };
    let custom = (custom.iter()).filter(|kind| !is_fact(kind));
    let custom = custom.filter_map(|kind| Some((kind, loaded.cluster.custom(kind)?)));
    let fields = |(kind, _): (&CustomKind, _)| (kind.to_string(), kind.fields.clone());
    let head = serde_json::to_string(&Head {
        api_version: API_VERSION.into(),
        kind: KIND.into(),
        format_version: FORMAT_VERSION,
        cluster: loaded.context.clone(),
        taken_at: loaded.taken_at.unwrap_or(now),
        collected: Kind::ALL.iter().map(collected).collect(),
        unseen_kinds_are_empty: loaded.cluster.unseen_kinds_are_empty,
        server_version: loaded.cluster.server_version,
        last_heartbeat: loaded.cluster.last_heartbeat,
        custom_resources: custom.clone().map(fields).collect(),
        policy_params: loaded
            .cluster
            .policy_params
            .iter()
            .map(|it| it.for_storage(&loaded.cluster))
            .collect(),
        config_map_mentions: ConfigMapMentions::clone(&loaded.cluster.config_map_mentions),
        has_readiness_gates: !loaded.lacks_readiness_gates,
        past_drains: loaded.past_drains.clone(),
        annotations: &*annotation::named_by_rules() - &loaded.unread_annotations,
    })?;
    write!(out, "{},\"items\":[", &head[..head.len() - 1])?;
    let custom = custom.flat_map(|(kind, objects)| objects.values().map(|each| kind.encode(each)));
    let custom = Vec::from_iter(custom.map(|object| object.to_string().into_bytes()));
    for (index, object) in loaded.retained.values().chain(&custom).enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        out.write_all(object)?;
    }
    out.write_all(b"\n]}\n")
}
